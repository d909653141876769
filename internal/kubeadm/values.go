package kubeadm

import (
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// concat puts items before those of a list.
func concat(items []input.Value, rest input.Value) input.Value {
	if rest.IsUnknown() {
		return rest
	}
	return input.ListValue(slices.Concat(items, rest.Items())...)
}

func trimmed(text input.Value) input.Value {
	if !text.IsGiven() {
		return text
	}
	return input.TextValue(input.Trim(text.Text()))
}

// splitPath turns "a.b" into the path of Get and With.
func splitPath(dotted string) []string { return strings.Split(dotted, ".") }
