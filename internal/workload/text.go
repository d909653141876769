package workload

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// maxNamed is how many workloads one row names, and how many rows a table has. The accept line is always whole.
const maxNamed = 30

// Text says what restarts, and what is left and why, with the accept line to paste. It is empty if no pod is stale.
func (d Decision) Text() string {
	var parts []string
	if restarts := where(d.Verdicts, func(v Verdict) bool { return v.Action != Leave }); len(restarts) > 0 {
		parts = append(parts, "These workloads restart, a few at a time: "+input.Some(titles(restarts), maxNamed)+".")
	}
	if accepted := where(d.Verdicts, func(v Verdict) bool { return v.Action == Leave && v.Accepted }); len(accepted) > 0 {
		parts = append(parts, "These are left running and hold up no phase, so they may lose the API: "+input.Some(titles(accepted), maxNamed)+".")
	}
	if holding := where(d.Verdicts, func(v Verdict) bool { return v.Action == Leave && !v.Accepted }); len(holding) > 0 {
		parts = append(parts, "These are left running, and the next phase waits for them:\n"+table(holding))
	}
	return strings.Join(parts, "\n")
}

// Gate refuses the next phase while a stale pod remains that is not accepted. For a phase that has
// not begun, the restarts are still to come, and only what would be left counts.
func (d Decision) Gate() error {
	holding := where(d.Verdicts, func(v Verdict) bool { return !v.Accepted && (v.Action == Leave || !d.wanted.Since.IsZero()) })
	switch {
	case len(holding) == 0:
		return nil
	case d.wanted.Since.IsZero():
		return errors.New("these workloads would be left running, and the next phase would wait for them:\n" + table(holding))
	}
	return fmt.Errorf("these workloads have pods from before the last phase (%s), so this one would cut them off from the API:\n%s",
		d.wanted.Since.UTC().Format(time.RFC3339), table(holding))
}

// table gives workloads that are alike one row, and ends with the ways on.
func table(verdicts []Verdict) string {
	var (
		rows []string
		ids  []change.ID
	)
	members := map[string][]Verdict{}
	for _, v := range verdicts {
		row := v.explanation()
		if members[row] == nil {
			rows = append(rows, row)
		}
		members[row], ids = append(members[row], v), append(ids, v.ID())
	}
	var text strings.Builder
	for _, row := range rows[:min(len(rows), maxNamed)] {
		fmt.Fprintf(&text, "  %s %s\n", input.Some(titles(members[row]), maxNamed), row)
	}
	if len(rows) > maxNamed {
		text.WriteString("  The others are named in the last line.\n")
	}
	return text.String() + "Replace those pods or let them end. Or accept the consequence that is named for each, by adding to the rollout:\n  " + change.AcceptLine(ids)
}

func (v Verdict) explanation() string {
	if v.Action != Leave {
		return fmt.Sprintf("(%s): it has not been restarted. If accepted, it restarts.", v.Kind)
	}
	effect := "it restarts"
	if v.IfAccepted == Leave {
		effect = "it keeps running and may lose the API"
	}
	return fmt.Sprintf("(%s): %s. If accepted, %s.", v.Kind, strings.Join(v.Reasons, "; "), effect)
}

func titles(verdicts []Verdict) []string {
	list := make([]string, len(verdicts))
	for i, v := range verdicts {
		list[i] = v.Title()
	}
	return list
}
