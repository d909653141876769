package kubeadm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// schema is the form that a value must have. The zero schema takes any value.
type schema struct {
	kind input.Kind
	// fields are all that an Object may have. Without them, each is the schema of every field,
	// as it is of a List's items.
	fields map[string]schema
	each   *schema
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

// reader is who will read a value, which decides how grave a wrong form is.
type reader int

const (
	// strictly is for the settings themselves. Null items and entries stay, since they mean something.
	strictly reader = iota
	// asKubeadm is for what goes into a document.
	asKubeadm
)

// conform reports where a value departs from a schema, and returns it without nulls and with
// scalars converted as Terraform would convert them. A message never holds a value, which
// could be a secret; a schema's check may quote the values that it knows are none.
func (c *cluster) conform(value input.Value, wanted schema, where string, by reader) input.Value {
	if !value.IsGiven() || wanted.kind == input.KindNone {
		return value
	}
	if value.Kind() != wanted.kind {
		converted, ok := convert(value, wanted.kind)
		switch {
		case !ok && by == strictly:
			c.report(malformed, cmp.Or(where, "settings"), "it must be %s", wanted.describe())
		case !ok, by == asKubeadm && c.revision == 1:
			c.report(fatal, where, "kubeadm cannot read it; write %s", wanted.describe())
		}
		if value = converted; !ok {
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

func (c *cluster) conformItems(value input.Value, wanted schema, where string, by reader) input.Value {
	items := make([]input.Value, 0, len(value.Items()))
	for i, item := range value.Items() {
		at := fmt.Sprintf("%s[%d]", where, i)
		if !item.IsNull() || by == strictly {
			items = append(items, c.conform(item, *wanted.each, at, by))
		} else if c.revision == 1 {
			c.report(harmful, at, "kubeadm reads a null item as an empty one; remove it")
		}
	}
	return input.ListValue(items...)
}

func (c *cluster) conformFields(value input.Value, wanted schema, where string, by reader) input.Value {
	all := make(input.Fields, len(value.Fields()))
	for _, name := range value.Names() {
		field := value.Fields()[name]
		if wanted.each != nil {
			if !field.IsNull() || by == strictly {
				all[name] = c.conform(field, *wanted.each, entry(where, name), by)
			}
			continue
		}
		if field.IsNull() {
			continue
		}
		at := strings.TrimPrefix(fmt.Sprintf("%s.%.64s", where, name), ".")
		member, exists := wanted.fields[name]
		switch {
		case exists:
		case by == strictly:
			c.report(malformed, at, "there is no such setting; %s", wanted.suggest(name))
		default:
			c.reportUnheardOf(at, "ignores a field of this name", wanted.suggest(name))
		}
		all[name] = c.conform(field, member, at, by)
	}
	return input.MapValue(all)
}

// entry names one entry of a map.
func entry(where, key string) string { return where + "[" + input.Quote(key) + "]" }

// convert returns null if the value has no form of that kind.
func convert(value input.Value, to input.Kind) (input.Value, bool) {
	ok := false
	switch to {
	case input.KindText:
		ok = value.Kind() == input.KindNumber || value.Kind() == input.KindBool
	case input.KindBool:
		ok = value.Kind() == input.KindText && (value.Text() == "true" || value.Text() == "false")
	case input.KindNumber:
		_, err := strconv.Atoi(value.Text())
		ok = value.Kind() == input.KindText && err == nil
	}
	if !ok {
		return input.Value{}, false
	}
	switch to {
	case input.KindBool:
		return input.BoolValue(value.IsTrue()), true
	case input.KindNumber:
		return input.NumberValue(value.Text()), true
	}
	return input.TextValue(value.Text()), true
}

func (s schema) describe() string {
	form := map[input.Kind]string{input.KindText: "a string in quotes", input.KindNumber: "a number", input.KindBool: "true or false, without quotes", input.KindList: "a list in brackets", input.KindMap: "an object in braces"}[s.kind]
	if s.example != "" {
		return form + ", such as " + s.example
	}
	return form
}

func (s schema) suggest(name string) string {
	names := slices.Sorted(maps.Keys(s.fields))
	for _, known := range names {
		if strings.EqualFold(strings.ReplaceAll(known, "_", ""), strings.NewReplacer("_", "", "-", "").Replace(name)) {
			return "write " + known
		}
	}
	return "use one of " + input.List(names)
}
