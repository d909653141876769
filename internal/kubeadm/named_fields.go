package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// Fields are those of a component's configuration, each by its keys with a space between them, since a
// key may hold dots. A list is one field, and a mapping without entries is none, since kubeadm drops it.
type Fields map[string]any

func pathOf(name string) []string { return strings.Split(name, " ") }

// FieldTitle is a field's name as people write it.
func FieldTitle(name string) string { return strings.ReplaceAll(name, " ", ".") }

func flatten(document map[string]any) Fields {
	fields := Fields{}
	for key, value := range document {
		mapping, isMapping := value.(map[string]any)
		if !isMapping {
			fields[key] = value
		}
		for name, leaf := range flatten(mapping) {
			fields[key+" "+name] = leaf
		}
	}
	return fields
}

// FieldEdit is what Fields.Edit found, by the fields' names.
type FieldEdit struct {
	Set, Removed []string
	// Fixed would change, but no running node can take that.
	Fixed []string
}

// Changed lists the titles of the fields that changed.
func (e FieldEdit) Changed() []string {
	var titles []string
	for _, name := range slices.Concat(e.Set, e.Removed) {
		titles = append(titles, FieldTitle(name))
	}
	return titles
}

// Edit sets the fields in a component's configuration. Those that were named before get the value in own, or go.
func (f Fields) Edit(component layout.Component, d *yamldoc.Document, before []string, own Fields) (edit FieldEdit) {
	consider := func(name string, value any, list *[]string) {
		path := pathOf(name)
		switch have, _ := yamldoc.Field[any](d, path...); {
		case value == nil && have == nil, value != nil && sameField(name, have, value):
		case WhyFixed(component, FieldKind, name, "") != "":
			edit.Fixed = append(edit.Fixed, name)
		case value != nil:
			yamldoc.SetField(d, value, path...)
			*list = append(*list, name)
		default:
			removeField(d, path)
			*list = append(*list, name)
		}
	}
	for _, name := range before {
		if _, stays := f[name]; !stays {
			consider(name, own[name], &edit.Removed)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		consider(name, f[name], &edit.Set)
	}
	return edit
}

func hasEntries(value any) bool {
	mapping, _ := value.(map[string]any)
	return len(mapping) > 0
}

// removeField takes along the mappings that it empties: with an empty evictionHard, a kubelet has no thresholds at all.
func removeField(d *yamldoc.Document, path []string) {
	d.Remove(path...)
	if parent := path[:len(path)-1]; len(parent) > 0 {
		if rest, _ := yamldoc.Field[any](d, parent...); !hasEntries(rest) {
			removeField(d, parent)
		}
	}
}

// sameField allows for how kubeadm writes a value, so that a node which got it from kubeadm restarts nothing.
func sameField(name string, have, want any) bool {
	text := fmt.Sprint(want)
	if have == nil {
		return text == "[]" || text == "" && name != "resolvConf" || (text == "0" || text == "false") && slices.Contains(omittedIfZero(), name)
	}
	first, err := time.ParseDuration(fmt.Sprint(have))
	second, otherErr := time.ParseDuration(text)
	return fmt.Sprint(have) == text || err == nil && otherErr == nil && first == second
}

// omittedIfZero are the kubelet's numbers and switches for which zero and none are the same.
func omittedIfZero() []string {
	return strings.Fields(`readOnlyPort podsPerCore evictionMaxPodGracePeriod protectKernelDefaults serverTLSBootstrap
		enableContentionProfiling kernelMemcgNotification runOnce`)
}

func textOf(value any, ifMissing string) string {
	if value == nil {
		return ifMissing
	}
	return fmt.Sprint(value)
}
