package input

import (
	"slices"
	"testing"
)

func TestValueKeepsNullAndUnknownApart(t *testing.T) {
	tree := MapValue(Fields{"later": UnknownValue(), "none": {}, "names": ListValue(TextValue("a"), UnknownValue(), Value{})})
	for _, test := range []struct {
		path []string
		want [4]bool // null, unknown, given, wholly known
	}{
		{nil, [4]bool{false, false, true, false}},
		{[]string{"none"}, [4]bool{true, false, false, true}},
		{[]string{"missing", "below"}, [4]bool{true, false, false, true}},
		{[]string{"later", "below"}, [4]bool{false, true, false, false}},
		{[]string{"names"}, [4]bool{false, false, true, false}},
	} {
		v := tree.Get(test.path...)
		if got := [4]bool{v.IsNull(), v.IsUnknown(), v.IsGiven(), v.IsWhollyKnown()}; got != test.want {
			t.Errorf("%q: null, unknown, given and wholly known are %v, want %v", test.path, got, test.want)
		}
	}
	if got := tree.Get("names").Texts(); !slices.Equal(got, []string{"a"}) {
		t.Errorf("texts are %q, want only a", got)
	}
}

func TestWithLeavesTheOriginalAlone(t *testing.T) {
	before := MapValue(Fields{"a": MapValue(Fields{"b": TextValue("old"), "none": {}})})
	after := before.With(TextValue("new"), "a", "b").WithDefault(TextValue("default"), "a", "none").WithDefault(TextValue("default"), "a", "c")
	got := []string{before.Get("a", "b").Text(), after.Get("a", "b").Text(), after.Get("a", "none").Text(), after.Get("a", "c").Text()}
	if want := []string{"old", "new", "", "default"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
