package userdata

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const writeFiles = "write_files"

// mergeWriteFiles adds files to the body of a cloud-config. It inserts text and leaves the
// user's as it is. Decoding and encoding it again would mangle Jinja, and change values
// on which YAML 1.1, which cloud-init reads, and 1.2 disagree.
func mergeWriteFiles(body string, files []File, jinja bool) (string, error) {
	base, err := parseCloudConfig(body, jinja)
	if err != nil {
		return "", err
	}
	for _, name := range base.paths() {
		if err := checkClash(files, name); err != nil {
			return "", err
		}
	}
	if len(files) == 0 {
		return body, nil
	}
	from, to, text := base.insertion(files)
	if jinja && insideJinjaBlock(string(base.source[:from])) {
		return "", fmt.Errorf("%s is inside a Jinja block, so the bundle's files might never be written; move the key outside, and keep the condition around its items", writeFiles)
	}
	// A comment or a blank line of the user's that is indented deeply would continue our last literal
	// block. One of ours ends that, but only where needed, since other user-data replaces VMs.
	for _, end := range []string{"", "#\n"} {
		if merged := string(base.source[:from]) + text + end + string(base.source[to:]); body == "" || checkMerge(base, merged, files, jinja) {
			return merged, nil
		}
	}
	return "", fmt.Errorf("the files cannot be added to the configuration's %s without changing one; write it as a plain list under a top-level key", writeFiles)
}

// baseConfig is a cloud-config's text, and where things are in it.
type baseConfig struct {
	source []rune
	// root is nil for an empty document, key and list for one without write_files.
	root, key, list *yaml.Node
}

var yamlLine = regexp.MustCompile(`line \d+`)

func parseCloudConfig(body string, jinja bool) (baseConfig, error) {
	config := baseConfig{source: []rune(body)}
	if jinja {
		body = maskJinja(body)
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(body))
	err := decoder.Decode(&document)
	if err == nil {
		if err = decoder.Decode(&second); err == nil {
			return config, errors.New("the configuration holds several YAML documents, and cloud-init reads one; join them")
		}
	}
	if !errors.Is(err, io.EOF) {
		// Only the line is passed on: the rest of the message can quote a secret.
		return config, fmt.Errorf("the configuration is not valid YAML (%s below the header); %s", lineOf(err), yamlRemedy(body))
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return config, nil
	}
	config.root = document.Content[0]
	if config.root.Kind != yaml.MappingNode {
		return config, errors.New("the configuration is not a cloud-config, which is a YAML mapping; give its content, for a file with file(PATH)")
	}
	return config, config.findWriteFiles()
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t`)

// yamlRemedy names what copying from a page or an editor leaves behind, most of which cannot be seen.
func yamlRemedy(body string) string {
	switch {
	case strings.HasPrefix(body, "```"):
		return "remove the lines with ``` round it"
	case strings.Contains(body, "\u00a0"):
		return "it has non-breaking spaces, so replace them with plain ones, and check it with `cloud-init schema`"
	case tabIndent.MatchString(body):
		return "indent it with spaces, not tabs, and check it with `cloud-init schema`"
	}
	return "check it with `cloud-init schema`"
}

func lineOf(err error) string {
	if line := yamlLine.FindString(err.Error()); line != "" {
		return line
	}
	return "somewhere"
}

func (c *baseConfig) findWriteFiles() error {
	for i := 0; i < len(c.root.Content); i += 2 {
		key, value := c.root.Content[i], c.root.Content[i+1]
		switch {
		case key.Value == "ignition" && field(value, "version") != "":
			return errors.New(`the configuration is an Ignition config, but the format is cloud-init; set format = "ignition"`)
		case key.Value == "variant" && butaneConfig.MatchString("variant: "+value.Value):
			return errButane
		case key.Tag == "!!merge":
			return fmt.Errorf("the configuration has a merge key (<<) at its top level, which could hide a %s; write those keys out", writeFiles)
		case key.Value != writeFiles:
		case c.key != nil:
			return fmt.Errorf("the configuration has %s twice, and cloud-init keeps only the last; join the two lists", writeFiles)
		case value.Kind != yaml.SequenceNode && value.Tag != "!!null":
			return fmt.Errorf("the configuration's %s is not a list; write its items out under the key", writeFiles)
		default:
			c.key, c.list = key, value
		}
	}
	return nil
}

func (c baseConfig) entries() []*yaml.Node {
	if c.list == nil {
		return nil
	}
	return c.list.Content
}

func (c baseConfig) paths() []string {
	var paths []string
	for _, entry := range c.entries() {
		if name := field(entry, "path"); name != "" {
			paths = append(paths, name)
		}
	}
	return paths
}

// field is the scalar under name in a mapping.
func field(mapping *yaml.Node, name string) string {
	if mapping.Alias != nil {
		mapping = mapping.Alias
	}
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if value := mapping.Content[i+1]; mapping.Content[i].Value == name {
			if value.Alias != nil {
				value = value.Alias
			}
			return value.Value
		}
	}
	return ""
}

// insertion returns the text that adds files, and the range of the source that it replaces.
func (c baseConfig) insertion(files []File) (from, to int, text string) {
	flow := func(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }
	switch {
	case c.root != nil && c.key == nil && flow(c.root):
		from = min(c.offset(c.root)+1, len(c.source))
		return from, from, `"` + writeFiles + `": [` + flowEntries(files) + "], "
	case c.key == nil:
		// At the top, where no block scalar or Jinja block of the user's is open.
		indent := ""
		if c.root != nil {
			indent = strings.Repeat(" ", c.root.Column-1)
		}
		from = len([]rune(documentStart.FindString(string(c.source))))
		return from, from, indent + writeFiles + ":\n" + blockEntries(files, indent)
	case c.list.Kind != yaml.SequenceNode:
		from = c.offset(c.list)
		return from, min(from+len(c.list.Value), len(c.source)), " [" + flowEntries(files) + "]"
	case flow(c.list):
		from = min(c.offset(c.list)+1, len(c.source))
		return from, from, flowEntries(files)
	}
	from = c.offset(&yaml.Node{Line: c.key.Line + 1, Column: 1})
	return from, from, blockEntries(files, sequenceIndent(string(c.source[from:])))
}

var (
	documentStart = regexp.MustCompile(`^(?:(?:[#%].*)?\n)*--- *(?:#.*)?\n`)
	firstItem     = regexp.MustCompile(`(?m)^( *)-\s`)
)

func sequenceIndent(items string) string {
	if item := firstItem.FindStringSubmatch(items); item != nil {
		return item[1]
	}
	return ""
}

// offset turns a node's line and column into an index into the source.
func (c baseConfig) offset(node *yaml.Node) int {
	at := 0
	for line := 1; line < node.Line && at < len(c.source); at++ {
		// YAML 1.1 breaks lines at all of these.
		if strings.ContainsRune("\n\r\u0085\u2028\u2029", c.source[at]) {
			line++
		}
	}
	return min(at+node.Column-1, len(c.source))
}
