package input

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Type is the form that a Value must have, as Terraform's type constraints would say it. Terraform
// drops an attribute that a constraint lacks, so objects arrive unconverted and go through Decode.
type Type struct {
	// kind is KindNone for any value.
	kind Kind
	// each is the type of a list's items or a map's entries. An object has attributes instead.
	each       *Type
	attributes Attributes
	// resourceMarks are attributes by which a whole resource is told from what a person wrote.
	resourceMarks []string
	passedOver    []string
	optional      bool
	fallback      Value
}

// Attributes are all that an object may have.
type Attributes = map[string]Type

// Any takes every value as it is.
func Any() Type { return Type{} }

// String also takes a number or a bool.
func String() Type { return Type{kind: KindText} }

// Number also takes a string of digits.
func Number() Type { return Type{kind: KindNumber} }

// Bool also takes the strings "true" and "false".
func Bool() Type { return Type{kind: KindBool} }

// ListOf refuses a null item, unless item is Optional.
func ListOf(item Type) Type { return Type{kind: KindList, each: &item} }

// MapOf refuses a null entry, unless entry is Optional.
func MapOf(entry Type) Type { return Type{kind: KindMap, each: &entry} }

// Object refuses any other attribute, and needs each one that is not Optional.
func Object(attributes Attributes) Type { return Type{kind: KindMap, attributes: attributes} }

// Optional lets the value be null, or an attribute be left out.
func (t Type) Optional() Type {
	t.optional = true
	return t
}

// Default is Optional, with what stands in for null.
func (t Type) Default(value Value) Type {
	t.optional, t.fallback = true, value
	return t
}

// OrResourceWith lets a whole resource stand for an object. A resource is known by one of these
// attributes, which must be outputs that nobody would write. Its further attributes are passed over.
func (t Type) OrResourceWith(marks ...string) Type {
	t.resourceMarks = marks
	return t
}

// PassingOver lets an object have these attributes too, which say nothing that its own do not.
func (t Type) PassingOver(names ...string) Type {
	t.passedOver = names
	return t
}

// Attributes are an object's, or those of the objects in a list or a map. The caller must not change them.
func (t Type) Attributes() Attributes {
	if t.each != nil {
		return t.each.Attributes()
	}
	return t.attributes
}

// Names lists Attributes in order.
func (t Type) Names() []string { return slices.Sorted(maps.Keys(t.Attributes())) }

// String writes the type on one line, in Terraform's syntax.
func (t Type) String() string {
	switch {
	case t.kind == KindList:
		return "list(" + t.each.String() + ")"
	case t.each != nil:
		return "map(" + t.each.String() + ")"
	case t.kind == KindMap:
		var attributes []string
		for _, name := range t.Names() {
			attributes = append(attributes, name+" = "+t.attributes[name].AsAttribute())
		}
		return "object({ " + strings.Join(attributes, ", ") + " })"
	}
	return map[Kind]string{KindNone: "any", KindText: "string", KindNumber: "number", KindBool: "bool"}[t.kind]
}

// AsAttribute is String, within optional(…) if the type is.
func (t Type) AsAttribute() string {
	switch {
	case t.fallback.IsGiven():
		return "optional(" + t.String() + ", " + literal(t.fallback) + ")"
	case t.optional:
		return "optional(" + t.String() + ")"
	}
	return t.String()
}

// literal writes a default as JSON, which Terraform reads too.
func literal(v Value) string {
	var parts []string
	switch v.Kind() {
	case KindNone:
		return "null"
	case KindText:
		quoted, _ := json.Marshal(v.Text()) // no string fails
		return string(quoted)
	case KindList:
		for _, item := range v.Items() {
			parts = append(parts, literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case KindMap:
		for _, name := range v.Names() {
			parts = append(parts, literal(TextValue(name))+": "+literal(v.Get(name)))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.Text()
}
