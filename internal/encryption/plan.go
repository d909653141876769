package encryption

import (
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Stage is a file's state on the way to the wanted one.
type Stage int

// The stages. Every server must have loaded one before any gets the next.
const (
	// Readable has every key that any server has or will write with, and writes as before.
	Readable Stage = iota
	// Writing writes with the wanted key.
	Writing
	// Pruned lacks our keys that are not retained. It may come only once no object is under them.
	Pruned
)

// Plan is for the resources that are to be encrypted, and those that we have encrypted before.
type Plan struct {
	wanted Wanted
	// groups each have one entry of their own. They are single resources, unless several share a KMS plugin.
	groups [][]string
	// known are all files whose keys must stay: the servers', and earlier ones of ours.
	known []Config
}

// NewPlan refuses files that it cannot merge.
func NewPlan(wanted Wanted, known []Config) (Plan, error) {
	p, resources := Plan{wanted: wanted, known: known}, slices.Clone(wanted.Resources)
	for _, c := range known {
		for _, e := range c.entries {
			if slices.ContainsFunc(e.keys, Key.isOwn) {
				resources = append(resources, e.resources...)
			}
		}
	}
	resources = input.Set(resources)
	for _, resource := range resources {
		group, err := p.groupOf(resource)
		if err != nil {
			return p, err
		}
		if group[0] == resource {
			p.groups = append(p.groups, group)
		}
		keys := p.keysOf(resource)
		for i, key := range keys {
			if slices.ContainsFunc(keys[:i], func(other Key) bool { return other.Kind == key.Kind && other.Name == key.Name }) {
				return p, fmt.Errorf("the control planes have different keys under the name of %s; give them all the file that is right", key)
			}
		}
	}
	return p, nil
}

// groupOf keeps together the resources of a plugin, since a file may name a plugin only once.
func (p Plan) groupOf(resource string) ([]string, error) {
	for _, c := range p.known {
		e, _ := c.find(resource)
		if !e.hasPlugin() {
			continue
		}
		left := slices.DeleteFunc(slices.Clone(e.resources), func(name string) bool { return slices.Contains(p.wanted.Resources, name) })
		if len(left) > 0 && (len(left) < len(e.resources) || !slices.Contains(e.resources, resource)) {
			return nil, fmt.Errorf("the cluster's own file has one KMS plugin for %s, and the API server lets no second entry name it; list all of those in resources, or none", input.List(e.resources))
		}
		return input.Set(e.resources), nil
	}
	return []string{resource}, nil
}

// keysOf lists all that any of the files reads a resource with.
func (p Plan) keysOf(resource string) (keys []Key) {
	for _, c := range p.known {
		keys = withKeys(keys, c.Keys(resource)...)
	}
	return keys
}

func withKeys(keys []Key, more ...Key) []Key {
	for _, key := range more {
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Resources are those whose objects must be under their Writer in the end.
func (p Plan) Resources() []string { return slices.Concat(p.groups...) }

// Writer is the wanted key. For a resource that is no longer wanted it is what wrote before we came.
func (p Plan) Writer(resource string) Key {
	if slices.Contains(p.wanted.Resources, resource) {
		return p.wanted.Key
	}
	return append(slices.DeleteFunc(p.keysOf(resource), Key.isOwn), plainText())[0]
}

// At is a server's file at a stage. One without a file gets the entries that the others have for other resources.
func (p Plan) At(stage Stage, own Config) Config {
	var next Config
	for _, group := range p.groups {
		writer := p.Writer(group[0])
		keys := withKeys(withKeys(own.Keys(group[0]), p.keysOf(group[0])...), writer)
		if stage >= Writing {
			keys = withKeys([]Key{writer}, keys...)
		}
		if earlier := 0; stage >= Pruned && p.wanted.Retain != nil {
			keys = slices.DeleteFunc(keys, func(key Key) bool {
				if key.isOwn() && key != writer {
					earlier++
				}
				return key.isOwn() && key != writer && earlier > *p.wanted.Retain
			})
		}
		next.entries = append(next.entries, entry{group, keys})
	}
	for _, c := range p.known {
		if own.entries == nil {
			own = c
		}
	}
	ours := p.Resources()
	for _, e := range own.entries {
		if e.resources = slices.DeleteFunc(slices.Clone(e.resources), func(name string) bool { return slices.Contains(ours, name) }); len(e.resources) > 0 {
			next.entries = append(next.entries, e)
		}
	}
	return next
}
