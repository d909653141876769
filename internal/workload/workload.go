// Package workload decides which pods restart in a rotation, and how, and carries that out.
//
// A pod reads the cluster's CAs when it starts, and may never read its token again. So each pod that
// has either is stale after the phase trust, and again after sign, until another has replaced it.
//
// Observe reads the cluster, and Decide is a pure function of that. The plan prints the Decision,
// Restart runs it, and its Gate refuses the next phase. What keeps a workload from restarting is one
// list, checks in objections.go. Static pods are not this package's business.
package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Mode is the rollout's argument workloads.
type Mode string

// The modes.
const (
	// RestartMode restarts what can be without harm, and waits for the rest.
	RestartMode Mode = "restart"
	// WaitMode restarts nothing, and waits for all.
	WaitMode Mode = "wait"
	// IgnoreMode does neither.
	IgnoreMode Mode = "ignore"
)

// ParseMode reads a mode. The empty text is RestartMode.
func ParseMode(text string) (Mode, error) {
	mode := cmp.Or(Mode(strings.ToLower(input.Trim(text))), RestartMode)
	if !slices.Contains([]Mode{RestartMode, WaitMode, IgnoreMode}, mode) {
		return "", fmt.Errorf("%s is not a way to treat pods; use restart, wait or ignore", input.Quote(text))
	}
	return mode, nil
}

// Wanted is what the rollout asks for.
type Wanted struct {
	// Since is the time, on the API's clock, from which a new pod gets the phase's CAs and tokens.
	// It is zero for a phase that has not begun, after which all of today's pods will be stale.
	Since  time.Time
	Mode   Mode
	Accept change.Accept
}

// restartedAt is the value of restartAnnotation that tells this phase's restart from any other.
func (w Wanted) restartedAt() string {
	if w.Since.IsZero() {
		return ""
	}
	return w.Since.UTC().Format(time.RFC3339)
}

// isThisRestart reports whether a template or a pod with that annotation is from this phase's restart.
func (w Wanted) isThisRestart(value string) bool { return value != "" && value == w.restartedAt() }

// isStale leaves out a pod that has no node, since it has read nothing yet.
func (w Wanted) isStale(p Pod) bool {
	if w.Since.IsZero() {
		return p.HoldsCredentials && p.Scheduled && !p.Ending
	}
	// The annotation outranks the time, since the control planes' clocks may differ.
	return p.HoldsCredentials && p.Scheduled && p.Created.Before(w.Since) && !w.isThisRestart(p.RestartedAt)
}

// toReplace lists the stale pods that are not ending already.
func (w Wanted) toReplace(pods []Pod) []Pod {
	return where(pods, func(p Pod) bool { return w.isStale(p) && !p.Ending })
}

func where[V any](items []V, keep func(V) bool) []V {
	return slices.DeleteFunc(slices.Clone(items), func(item V) bool { return !keep(item) })
}
