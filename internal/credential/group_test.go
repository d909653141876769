package credential_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func member(node string, w world) *credential.Member {
	w.Title = fmt.Sprintf("leaf of %q", node)
	m := &credential.Member{Node: node, Wanted: w.Wanted, Stored: &w.stored}
	m.Decide(w.now)
	return m
}

func TestAGroupSaysEachReasonOnce(t *testing.T) {
	for name, test := range map[string]struct {
		change             func(*world)
		refusals, warnings []string
	}{
		"due":         {func(w *world) { w.wait(300 * day) }, nil, []string{"Reissuing workers' credentials: due for renewal"}},
		"running out": {func(w *world) { w.RunsOut = true; w.wait(300 * day) }, nil, []string{"Not renewing what is due"}},
		"two reasons": {func(w *world) { w.Life.Value = 30 * day; w.wait(300 * day) }, nil,
			[]string{"Reissuing workers' credentials: validity changed: 365d to 30d", "Reissuing workers' credentials: due for renewal"}},
		"an expired CA": {func(w *world) { w.wait(11 * year) }, []string{""}, nil},
	} {
		var group credential.Group
		for i, node := range []string{"a", "b"} {
			w := apply(leaf(), nil, fixture.Now.Add(time.Duration(i)*time.Hour))
			test.change(w)
			group = append(group, member(node, *w))
		}
		d := append(group, member("idle", *apply(leaf(), nil, fixture.Now))).Fold()
		summaries := func(messages []credential.Message) (all []string) {
			for _, message := range messages {
				fixture.Says(t, message.Text, "The leaf of: a, b.", `For "a": `)
				all = append(all, message.Summary)
			}
			return all
		}
		fixture.Equal(t, name+": refusals", summaries(d.Refusals), test.refusals)
		if test.refusals == nil {
			fixture.Equal(t, name+": warnings", summaries(d.Warnings), test.warnings)
		}
	}
}

// Terraform plans a group again during the apply, and fails if one more member is reissued then.
func TestAGroupRenewsTheSameMembersAtApply(t *testing.T) {
	var issued []*world
	for _, days := range []time.Duration{0, 0, 3, 6} {
		issued = append(issued, apply(leaf(), nil, fixture.Now.Add(days*day)))
	}
	fixture.Property(t, func(t *rapid.T) {
		days := func(name string) time.Duration { return time.Duration(rapid.IntRange(0, 10).Draw(t, name)) * day }
		refreshed := fixture.Now.Add(238*day + days("refresh"))
		planned, changes := refreshed.Add(days("plan")), rapid.Bool().Draw(t, "another change")
		renewed := func(now time.Time) (nodes []string) {
			var group credential.Group
			idle := !changes
			for i, w := range issued {
				w := *w
				w.stored.RefreshedAt, w.now = refreshed, now
				group = append(group, member(fmt.Sprint(i), w))
				idle = idle && group[i].Decision.Action == keep
			}
			if idle {
				group.RenewOverdue(now)
			}
			for _, m := range group {
				if m.Decision.Action != keep {
					nodes = append(nodes, m.Node)
				}
			}
			return nodes
		}
		atPlan := renewed(planned)
		if changes || atPlan != nil {
			fixture.Equal(t, "renewed at apply", renewed(planned.Add(days("apply"))), atPlan)
		} else if due := fixture.Now.Add(year - year/3); !planned.Before(due) {
			t.Fatalf("the plan at %s is empty, want a renewal of what came due at %s", planned, due)
		}
	})
}
