// Package encryption reads and edits the file by which API servers encrypt objects in etcd.
//
// Start with NewPlan. Its stages lead from the files that the servers have to the wanted one, and between any two
// servers that are at most one stage apart each can read all that the other writes. Nothing here prints a key.
package encryption

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// The kinds of provider.
const (
	Secretbox = "secretbox"
	AESCBC    = "aescbc"
	identity  = "identity"
	kms       = "kms"
)

// ownPrefix begins the name of each key that we have added.
const ownPrefix = "k8spki-"

// Key is one way to store an object: a key of one of the providers, a KMS plugin, or plain text.
type Key struct {
	Kind, Name string
	// secret is the key in base64, or a plugin's settings in JSON.
	secret string
}

func plainText() Key { return Key{Kind: identity} }

func (k Key) isOwn() bool { return strings.HasPrefix(k.Name, ownPrefix) }

// String is what messages call the key. It also keeps the secret out of them.
func (k Key) String() string {
	if k.Kind == identity {
		return "plain text"
	}
	return "the " + k.Kind + " key " + k.Name
}

// Holds reports whether a value in etcd that begins with head is stored under the key. For plain text, head is empty.
func (k Key) Holds(head string) bool {
	if k.Kind == identity {
		return head == ""
	}
	rest, found := strings.CutPrefix(head, "k8s:enc:"+k.Kind+":")
	_, rest, _ = strings.Cut(rest, ":") // the version
	return found && strings.HasPrefix(rest, k.Name+":")
}

// entry is some resources, and the keys that read them. The first one writes.
type entry struct {
	resources []string
	keys      []Key
}

func (e entry) hasPlugin() bool {
	return slices.ContainsFunc(e.keys, func(k Key) bool { return k.Kind == kms })
}

// Config is one server's file. The zero Config stores everything in plain text.
type Config struct{ entries []entry }

// find is the first entry that covers a resource, as for the API server.
func (c Config) find(resource string) (entry, bool) {
	_, group, _ := strings.Cut(resource, ".")
	for _, e := range c.entries {
		if slices.ContainsFunc(e.resources, func(name string) bool { return name == resource || name == "*.*" || name == "*."+group }) {
			return e, true
		}
	}
	return entry{}, false
}

// Keys are those that read a resource. The first one writes.
func (c Config) Keys(resource string) []Key {
	if e, found := c.find(resource); found {
		return slices.Clone(e.keys)
	}
	return []Key{plainText()}
}

type document struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Resources  []documentEntry `json:"resources"`
}

type documentEntry struct {
	Resources []string                     `json:"resources"`
	Providers []map[string]json.RawMessage `json:"providers"`
}

type keyList struct {
	Keys []namedSecret `json:"keys"`
}

type namedSecret struct {
	Name   string `json:"name"`
	Secret string `json:"secret"`
}

// Parse takes the empty text for the zero Config.
func Parse(text string) (Config, error) {
	var (
		d document
		c Config
	)
	// The parser's own error could quote a key.
	damaged := errors.New("it is not an EncryptionConfiguration that can be read")
	if yaml.Unmarshal([]byte(text), &d) != nil || d.Resources == nil && strings.TrimSpace(text) != "" {
		return c, damaged
	}
	for _, given := range d.Resources {
		e := entry{resources: given.Resources}
		for _, provider := range given.Providers {
			for kind, settings := range provider {
				var read struct {
					keyList
					Name string `json:"name"`
				}
				if json.Unmarshal(settings, &read) != nil {
					return c, damaged
				}
				switch {
				case string(settings) == "null":
				case kind == identity:
					e.keys = append(e.keys, plainText())
				case kind == kms:
					e.keys = append(e.keys, Key{kms, read.Name, string(settings)})
				case read.Keys == nil:
					return c, damaged
				}
				for _, key := range read.Keys {
					e.keys = append(e.keys, Key{kind, key.Name, key.Secret})
				}
			}
		}
		if e.keys == nil {
			return c, damaged
		}
		c.entries = append(c.entries, e)
	}
	return c, nil
}

// Text is the file.
func (c Config) Text() string {
	d := document{APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration"}
	for _, e := range c.entries {
		written := documentEntry{Resources: e.resources}
		for keys := e.keys; len(keys) > 0; {
			first, count := keys[0], 1
			settings := json.RawMessage(cmp.Or(first.secret, "{}"))
			if first.Kind != identity && first.Kind != kms {
				var list keyList
				for count = 0; count < len(keys) && keys[count].Kind == first.Kind; count++ {
					list.Keys = append(list.Keys, namedSecret{keys[count].Name, keys[count].secret})
				}
				settings, _ = json.Marshal(list) // it holds only texts
			}
			written.Providers, keys = append(written.Providers, map[string]json.RawMessage{first.Kind: settings}), keys[count:]
		}
		d.Resources = append(d.Resources, written)
	}
	text, _ := yaml.Marshal(d) // all its parts were read as JSON
	return string(text)
}
