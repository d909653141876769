package kubeadm

import (
	"fmt"
	"slices"
)

type finding struct {
	refused bool
	// where names a setting as users write it, and problem says what is wrong and what to do.
	where, problem string
}

// findings keeps only the first refusal of each setting, or else its first warning, since later ones usually follow from that.
type findings struct {
	all   []finding
	index map[string]int
}

// refuse stops the plan. Use it if the setting would be dropped, would stop kubeadm or a component, or would make one read other files than ours.
func (f *findings) refuse(where, format string, args ...any) {
	f.record(finding{true, where, fmt.Sprintf(format, args...)})
}

// warn is for a setting that may be what the user wants.
func (f *findings) warn(where, format string, args ...any) {
	f.record(finding{false, where, fmt.Sprintf(format, args...)})
}

func (f *findings) record(found finding) {
	at, seen := f.index[found.where]
	switch {
	case f.index == nil:
		f.index = map[string]int{}
		fallthrough
	case !seen:
		f.index[found.where], f.all = len(f.all), append(f.all, found)
	case found.refused && !f.all[at].refused:
		f.all[at] = found
	}
}

func (f *findings) refusals() []string { return f.messages(true) }
func (f *findings) warnings() []string { return f.messages(false) }

// maxShown keeps a fault that a thousand nodes share readable.
const maxShown = 10

func (f *findings) messages(refused bool) []string {
	var messages []string
	for _, found := range f.all {
		if found.refused == refused {
			messages = append(messages, found.where+": "+found.problem)
		}
	}
	if len(messages) > maxShown {
		return append(slices.Clip(messages[:maxShown]), fmt.Sprintf("and %d more", len(messages)-maxShown))
	}
	return messages
}
