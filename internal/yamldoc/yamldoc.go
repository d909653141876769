// Package yamldoc edits a YAML mapping that others own, such as a component's configuration. Start with Parse.
package yamldoc

import (
	"bytes"
	"errors"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Document is a YAML mapping. An edit leaves the other fields, their order and
// their comments alone.
type Document struct {
	text    string
	tree    yaml.Node
	changed bool
}

// Parse reads a YAML mapping.
func Parse(text string) (*Document, error) {
	d := &Document{text: text}
	if yaml.Unmarshal([]byte(text), &d.tree) != nil || len(d.tree.Content) != 1 || d.tree.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("it is not a YAML mapping")
	}
	return d, nil
}

// Text is the document, and the very text that was parsed if no edit changed a value.
func (d *Document) Text() (string, error) {
	if !d.changed {
		return d.text, nil
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&d.tree), encoder.Close())
	return out.String(), err
}

// Field reads the value at a path of keys. One that is missing, or of another type, is not found.
func Field[V any](d *Document, path ...string) (value V, found bool) {
	if node := d.find(path); node == nil || node.Decode(&value) != nil {
		return *new(V), false
	}
	return value, true
}

// SetField puts a value at a path of keys, and makes the mappings on the way to it.
func SetField[V any](d *Document, value V, path ...string) {
	var node yaml.Node
	_ = node.Encode(value) // only plain values come here
	if old := d.find(path); old != nil && sameValue(old, &node) {
		return
	}
	d.set(path, node)
}

// Remove takes out the field at a path of keys, if it is there.
func (d *Document) Remove(path ...string) {
	parent := d.find(path[:len(path)-1])
	if at := keyIndex(parent, path[len(path)-1]); at >= 0 {
		parent.Content, d.changed = slices.Delete(parent.Content, at, at+2), true
	}
}

func sameValue(a, b *yaml.Node) bool {
	var first, second any
	return a.Decode(&first) == nil && b.Decode(&second) == nil && reflect.DeepEqual(first, second)
}

func (d *Document) find(path []string) *yaml.Node {
	node := d.tree.Content[0]
	for _, key := range path {
		at := keyIndex(node, key)
		if at < 0 {
			return nil
		}
		node = node.Content[at+1]
	}
	return node
}

func (d *Document) set(path []string, value yaml.Node) {
	node := d.tree.Content[0]
	for _, key := range path {
		if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
			*node = yaml.Node{Kind: yaml.MappingNode} // not in the flow style of kubeadm's "{}"
		}
		if keyIndex(node, key) < 0 {
			var name yaml.Node
			name.SetString(key)
			node.Content = append(node.Content, &name, &yaml.Node{})
		}
		node = node.Content[keyIndex(node, key)+1]
	}
	value.LineComment = node.LineComment
	*node, d.changed = value, true
}

// keyIndex finds a key in what may be a mapping, whose keys and values alternate.
func keyIndex(mapping *yaml.Node, key string) int {
	if mapping != nil && mapping.Kind == yaml.MappingNode {
		for at := 0; at < len(mapping.Content); at += 2 {
			if mapping.Content[at].Value == key {
				return at
			}
		}
	}
	return -1
}
