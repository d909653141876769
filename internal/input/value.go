package input

import (
	"maps"
	"slices"
	"strconv"
)

// Kind tells what a Value holds.
type Kind int

// The kinds. A Value that is null, or not known yet, holds nothing: IsNull and IsUnknown tell the two apart.
const (
	KindNone Kind = iota
	KindText
	KindNumber
	KindBool
	KindList
	KindMap
)

// Value is a setting or a document of any form: a tree, each node of which is a Maybe. The zero Value is null.
// Nothing changes a Value once it is made, so trees can share their parts.
type Value struct{ node Maybe[node] }

type node struct {
	kind   Kind
	text   string
	items  []Value
	fields Fields
}

// Fields are the entries of a map, or the attributes of an object.
type Fields = map[string]Value

// UnknownValue stands for whatever a plan cannot tell yet.
func UnknownValue() Value { return Value{Unknown[node]()} }

// TextValue holds a string.
func TextValue(text string) Value { return Value{Known(node{kind: KindText, text: text})} }

// NumberValue holds a number, given in decimal digits so that none is lost.
func NumberValue(digits string) Value { return Value{Known(node{kind: KindNumber, text: digits})} }

// BoolValue holds true or false.
func BoolValue(is bool) Value {
	return Value{Known(node{kind: KindBool, text: strconv.FormatBool(is)})}
}

// ListValue holds a list, a set or a tuple.
func ListValue(items ...Value) Value { return Value{Known(node{kind: KindList, items: items})} }

// TextsValue holds a list of strings.
func TextsValue(texts ...string) Value {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = TextValue(text)
	}
	return ListValue(items...)
}

// MapValue holds a map or an object.
func MapValue(fields Fields) Value { return Value{Known(node{kind: KindMap, fields: fields})} }

// Kind tells what the value holds.
func (v Value) Kind() Kind { return v.node.Value.kind }

// Text is a string, a number's digits, or "true" or "false". It is empty for every other value.
func (v Value) Text() string { return v.node.Value.text }

// Items are those of a list. The caller must not change them.
func (v Value) Items() []Value { return v.node.Value.items }

// Fields are those of a map. The caller must not change them.
func (v Value) Fields() Fields { return v.node.Value.fields }

// Names lists a map's fields in order.
func (v Value) Names() []string { return slices.Sorted(maps.Keys(v.Fields())) }

// IsUnknown reports whether nothing of the value is known yet.
func (v Value) IsUnknown() bool { return v.node.Unknown }

// IsNull reports whether the value is known to be null.
func (v Value) IsNull() bool { return !v.IsUnknown() && !v.IsGiven() }

// IsGiven reports whether the value is neither null nor unknown. Its parts may be either.
func (v Value) IsGiven() bool { return v.Kind() != KindNone }

// IsWhollyKnown reports whether no part of the value is unknown.
func (v Value) IsWhollyKnown() bool {
	for _, field := range v.Fields() {
		if !field.IsWhollyKnown() {
			return false
		}
	}
	return !v.IsUnknown() && !slices.ContainsFunc(v.Items(), func(item Value) bool { return !item.IsWhollyKnown() })
}

// IsTrue reports whether the value is known to be true.
func (v Value) IsTrue() bool { return v.Text() == strconv.FormatBool(true) }

// Differs reports whether two scalars are both given, and not the same.
func (v Value) Differs(other Value) bool {
	return v.IsGiven() && other.IsGiven() && v.Text() != other.Text()
}

// Texts returns the texts of those of a list's items that are given.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.Items() {
		if item.IsGiven() {
			texts = append(texts, item.Text())
		}
	}
	return texts
}

// Get follows a path of field names. Below an unknown value, everything is unknown.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		if v.IsUnknown() {
			break
		}
		v = v.Fields()[name]
	}
	return v
}

// With returns a copy that has value at a path.
func (v Value) With(value Value, path ...string) Value {
	if len(path) == 0 {
		return value
	}
	if v.IsUnknown() {
		return v
	}
	fields := Fields{}
	maps.Copy(fields, v.Fields())
	fields[path[0]] = fields[path[0]].With(value, path[1:]...)
	return MapValue(fields)
}

// WithDefault is With, unless the path is taken already, even by a null.
func (v Value) WithDefault(value Value, path ...string) Value {
	last := len(path) - 1
	if _, taken := v.Get(path[:last]...).Fields()[path[last]]; taken {
		return v
	}
	return v.With(value, path...)
}
