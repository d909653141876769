package input

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Decode checks a value against the type, and returns it converted. Every object in the result has
// exactly the declared attributes, with defaults or nulls for those left out. What is unknown passes.
//
// The error has a line for each fault, which begins with its path below name. It shows names, never values.
func (t Type) Decode(name string, value Value) (Value, error) {
	d := decoder{root: name}
	value = d.decode(t, value)
	if more := len(d.faults) - maxFaultsShown; more > 0 {
		d.faults = append(d.faults[:maxFaultsShown], fmt.Sprintf("and %d more", more))
	}
	if d.faults != nil {
		return Value{}, errors.New(strings.Join(d.faults, "\n"))
	}
	return value, nil
}

// maxFaultsShown keeps one slip in a `for` over a thousand nodes readable.
const maxFaultsShown = 5

type decoder struct {
	root string
	// path is spelt out only for a fault, since nearly every value has none.
	path   []step
	faults []string
}

// step leads into a list by index, or else into a map or an object by name.
type step struct {
	into  Type
	name  string
	index int
}

var attributeName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)

func (d *decoder) refuse(fault string) {
	var path strings.Builder
	path.WriteString(d.root)
	for _, s := range d.path {
		switch {
		case s.into.kind == KindList:
			path.WriteString("[" + strconv.Itoa(s.index) + "]")
		case s.into.each == nil && attributeName.MatchString(s.name):
			path.WriteString("." + s.name)
		default:
			path.WriteString("[" + Quote(s.name) + "]")
		}
	}
	d.faults = append(d.faults, cmp.Or(strings.TrimPrefix(path.String(), "."), "the value")+": "+fault)
}

func (d *decoder) decodeAt(s step, t Type, value Value) Value {
	d.path = append(d.path, s)
	value = d.decode(t, value)
	d.path = d.path[:len(d.path)-1]
	return value
}

func (d *decoder) refuseAt(s step, fault string) {
	d.path = append(d.path, s)
	d.refuse(fault)
	d.path = d.path[:len(d.path)-1]
}

func (d *decoder) decode(t Type, value Value) Value {
	switch {
	case value.IsNull() && t.optional:
		return t.fallback
	case value.IsUnknown(), t.kind == KindNone:
		return value
	case value.IsNull():
		d.refuseNull(t)
		return value
	}
	value, ok := Convert(value, t.kind)
	switch {
	case !ok:
		d.refuse("it must be " + t.describe())
	case t.kind == KindList:
		items := make([]Value, len(value.Items()))
		for i, item := range value.Items() {
			items[i] = d.decodeAt(step{into: t, index: i}, *t.each, item)
		}
		return ListValue(items...)
	case t.each != nil:
		entries := make(Fields, len(value.Fields()))
		for _, name := range value.Names() {
			entries[name] = d.decodeAt(step{into: t, name: name}, *t.each, value.Get(name))
		}
		return MapValue(entries)
	case t.kind == KindMap:
		return d.decodeObject(t, value)
	}
	return value
}

func (d *decoder) refuseNull(t Type) {
	if len(d.path) == 0 || d.path[len(d.path)-1].into.each == nil {
		d.refuse("it is required; give " + t.describe())
		return
	}
	instead := t.describe()
	if t.attributes != nil && !slices.ContainsFunc(t.Names(), func(name string) bool { return !t.attributes[name].optional }) {
		instead = "{} for one with no settings"
	}
	d.refuse("it is null; leave it out, or write " + instead)
}

func (d *decoder) decodeObject(t Type, value Value) Value {
	names := t.Names()
	isResource := slices.ContainsFunc(t.resourceMarks, func(mark string) bool { _, has := value.Fields()[mark]; return has })
	var misspelt []string
	for _, name := range value.Names() {
		// merge() can add a misspelt attribute to a whole resource too. Allow only one edit, since two would match real attributes such as private_key_pem_wo.
		if _, declared := t.attributes[name]; declared || slices.Contains(t.passedOver, name) || isResource && nearest(name, names, 1) == "" {
			continue
		}
		d.refuseAt(step{into: t, name: name}, "there is no such attribute; "+Suggest(name, names))
		misspelt = append(misspelt, Meant(name, names))
	}
	fields := make(Fields, len(names))
	for _, name := range names {
		if !slices.Contains(misspelt, name) { // the misspelt name is reported already
			fields[name] = d.decodeAt(step{into: t, name: name}, t.attributes[name], value.Get(name))
		}
	}
	return MapValue(fields)
}

var decimal = regexp.MustCompile(`^(?:\+|(-))?0*(\d+(?:\.\d+)?)$`)

// Convert gives a value another kind where Terraform would. It returns null if there is no such form.
func Convert(value Value, to Kind) (Value, bool) {
	from, text := value.Kind(), value.Text()
	switch {
	case from == to:
		return value, true
	case to == KindText && (from == KindNumber || from == KindBool):
		return TextValue(text), true
	case to == KindBool && from == KindText && slices.Contains([]string{"true", "false", "1", "0"}, text):
		return BoolValue(text == "true" || text == "1"), true
	case to == KindNumber && from == KindText && decimal.MatchString(text):
		return NumberValue(decimal.ReplaceAllString(text, "$1$2")), true
	}
	return Value{}, false
}

func (t Type) describe() string {
	switch {
	case t.kind == KindText:
		return "a string in quotes"
	case t.kind == KindNumber:
		return "a number"
	case t.kind == KindBool:
		return "true or false"
	case t.kind == KindList:
		return "a list in brackets, of type " + t.outline()
	case t.each != nil:
		return "a map in braces, of type " + t.outline()
	}
	return "an object in braces, whose attributes are " + List(t.Names())
}

// outline is String without the attributes of objects.
func (t Type) outline() string {
	switch {
	case t.kind == KindList:
		return "list(" + t.each.outline() + ")"
	case t.each != nil:
		return "map(" + t.each.outline() + ")"
	case t.kind == KindMap:
		return "object"
	}
	return t.String()
}
