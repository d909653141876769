package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// schema is the form that kubeadm, or a component, wants of a document's part. The zero schema takes any value.
type schema struct {
	kind input.Kind
	// fields are all that an Object may have. Without them, each is the schema of every field,
	// as it is of a List's items.
	fields map[string]schema
	each   *schema
	// gone holds, for fields that an earlier release or another document has, what to do instead.
	gone map[string]string
	// example shows the form, where users often write another.
	example string
	// check looks at a value that has the form, though parts of it may be unknown.
	check func(c *cluster, where string, value input.Value)
}

type members = map[string]schema

func listOf(item schema) schema     { return schema{kind: input.KindList, each: &item} }
func mapOf(entry schema) schema     { return schema{kind: input.KindMap, each: &entry} }
func objectOf(known members) schema { return schema{kind: input.KindMap, fields: known} }

func (s schema) checked(check func(*cluster, string, input.Value)) schema {
	s.check = check
	return s
}

// without names fields, with spaces between them, that no later release will bring.
func (s schema) without(names, remedy string) schema {
	gone := map[string]string{}
	maps.Copy(gone, s.gone)
	for name := range strings.FieldsSeq(names) {
		gone[name] = remedy
	}
	s.gone = gone
	return s
}

// use is what becomes of a value, which decides the forms that it may have.
type use int

const (
	// converted is for what goes into a document in the form that conform returns.
	converted use = iota
	// unconverted is for what goes into a document as it was given, as in revision 1.
	unconverted
)

// conform reports where a value departs from a schema, and returns it without nulls and with
// scalars converted as Terraform would convert them. A message never holds a value, which
// could be a secret; a schema's check may quote the values that it knows are none.
func (c *cluster) conform(value input.Value, wanted schema, where string, by use) input.Value {
	if !value.IsGiven() || wanted.kind == input.KindNone {
		return value
	}
	if value.Kind() != wanted.kind {
		other, ok := input.Convert(value, wanted.kind)
		if !ok || by == unconverted {
			c.refuse(where, "kubeadm cannot read it; write %s", wanted.describe())
		}
		if value = other; !ok {
			return value
		}
	}
	switch value.Kind() {
	case input.KindList:
		value = c.conformItems(value, wanted, where, by)
	case input.KindMap:
		value = c.conformFields(value, wanted, where, by)
	}
	if wanted.check != nil {
		wanted.check(c, where, value)
	}
	return value
}

func (c *cluster) conformItems(value input.Value, wanted schema, where string, by use) input.Value {
	items := make([]input.Value, 0, len(value.Items()))
	for i, item := range value.Items() {
		at := fmt.Sprintf("%s[%d]", where, i)
		if !item.IsNull() {
			items = append(items, c.conform(item, *wanted.each, at, by))
		} else if by == unconverted {
			c.refuse(at, "kubeadm reads a null item as an empty one; remove it")
		}
	}
	return input.ListValue(items...)
}

func (c *cluster) conformFields(value input.Value, wanted schema, where string, by use) input.Value {
	all := make(input.Fields, len(value.Fields()))
	for _, name := range value.Names() {
		field := value.Fields()[name]
		if wanted.each != nil {
			if !field.IsNull() {
				all[name] = c.conform(field, *wanted.each, entry(where, name), by)
			}
			continue
		}
		if field.IsNull() {
			continue
		}
		at := fmt.Sprintf("%s.%.64s", where, name)
		member, exists := wanted.fields[name]
		switch {
		case exists:
		case wanted.gone[name] != "":
			c.refuse(at, "%s", wanted.gone[name])
		default:
			c.reportUnheardOf(at, "kubeadm", "ignores a field of this name", input.Suggest(name, slices.Collect(maps.Keys(wanted.fields))))
		}
		all[name] = c.conform(field, member, at, by)
	}
	return input.MapValue(all)
}

// entry names one entry of a map.
func entry(where, key string) string { return where + "[" + input.Quote(key) + "]" }

func (s schema) describe() string {
	form := map[input.Kind]string{input.KindText: "a string in quotes", input.KindNumber: "a number", input.KindBool: "true or false, without quotes", input.KindList: "a list in brackets", input.KindMap: "an object in braces"}[s.kind]
	if s.example != "" {
		return form + ", such as " + s.example
	}
	return form
}
