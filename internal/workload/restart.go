package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

const (
	// maxParallel is how many workloads restart at once.
	maxParallel = 5
	// settleTime is how long pods may take to end, or to be ready again after their nodes' restarts.
	settleTime = time.Minute
	// maxTurns limits the attempts on a workload that looks restartable in every survey, but never is when its turn comes.
	maxTurns = 3
)

// Restart carries out the decision, and returns the one about the pods that are stale in the end.
// It is safe to repeat: what an earlier call began is read from the cluster.
//
// A workload that cannot restart without harm is left, with the reason. If one is worse off for its
// restart, no other is begun, since the cause may be common to all, and the error says so.
func Restart(ctx context.Context, c *kube.Client, wanted Wanted) (left Decision, err error) {
	if wanted.Mode == IgnoreMode {
		return Decision{wanted: wanted}, nil
	}
	if err := awaitSince(ctx, c, wanted.Since); err != nil {
		return left, err
	}
	r := &restarter{wanted: wanted, turns: map[string]int{}, failures: map[string]failure{}}
	for {
		var due []Verdict
		err := c.Clock.Until(ctx, min(c.Timeout, settleTime), func() error {
			state, o, err := observeAll(ctx, c)
			r.observer, left = o, Decide(state, wanted)
			due = where(left.Verdicts, func(v Verdict) bool { return v.Action != Leave && r.turns[v.UID] < maxTurns })
			if err == nil && len(due) == 0 && slices.ContainsFunc(left.Verdicts, func(v Verdict) bool { return v.passing }) {
				return poll.NotYet("%w", errUnsettled)
			}
			return err
		})
		if err != nil && !errors.Is(err, errUnsettled) {
			return Decision{}, err
		}
		if len(due) == 0 {
			return r.withFailures(left), nil
		}
		if err := r.run(ctx, due); err != nil {
			return Decision{}, err
		}
	}
}

var errUnsettled = errors.New("some workloads have not settled")

// awaitSince keeps a replacement from being stale itself.
func awaitSince(ctx context.Context, c *kube.Client, since time.Time) error {
	if since.IsZero() {
		return errors.New("no pod can be restarted for a phase that has not begun")
	}
	return c.Clock.Until(ctx, max(c.Timeout, settleTime), func() error {
		now, err := c.Now(ctx)
		if err == nil && now.Before(since) {
			return poll.NotYet("the API's clock says %s, which is before this phase began; set the control planes' clocks", now.Format(time.RFC3339))
		}
		return err
	})
}

// restarter is one call of Restart. Its maps are by a workload's UID.
type restarter struct {
	observer
	wanted   Wanted
	turns    map[string]int
	failures map[string]failure
}

// failure is why a restart was given up.
type failure struct {
	reason string
	// ifAccepted is what another try would do with the workload's id in accept.
	ifAccepted Action
}

// withFailures marks as left each workload whose restart was tried, and that is still stale.
func (r *restarter) withFailures(d Decision) Decision {
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		if f, failed := r.failures[v.UID]; failed || v.Action != Leave {
			v.Action, v.Reasons, v.IfAccepted = Leave, []string{cmp.Or(f.reason, "it did not stay healthy for long enough to restart")}, cmp.Or(f.ifAccepted, Leave)
		}
	}
	return d
}

// run takes one step for each active workload in turn, until all have ended.
func (r *restarter) run(ctx context.Context, queue []Verdict) error {
	var (
		active []*task
		harms  []error
	)
	for {
		for len(active) < maxParallel && harms == nil {
			at := slices.IndexFunc(queue, func(v Verdict) bool { return mayJoin(v, active) })
			if at < 0 {
				break
			}
			active, queue = append(active, r.newTask(queue[at])), slices.Delete(queue, at, at+1)
		}
		if len(active) == 0 {
			return errors.Join(harms...)
		}
		for _, t := range active {
			if err := t.step(ctx); err != nil {
				return err
			}
			if t.harm != "" {
				harms = append(harms, t.harmError())
			}
		}
		if active = where(active, func(t *task) bool { return !t.done }); len(active) > 0 {
			if err := r.client.Clock.Sleep(ctx, poll.Interval); err != nil {
				return err
			}
		}
	}
}

// mayJoin lets what an earlier apply began end first, since that may be stuck for a common cause.
// Workloads that share a disruption budget go one after the other.
func mayJoin(v Verdict, active []*task) bool {
	return !slices.ContainsFunc(active, func(t *task) bool {
		return t.begun && !v.begun || t.Namespace == v.Namespace && slices.ContainsFunc(t.budgets(), func(theirs Budget) bool {
			return slices.ContainsFunc(v.budgets(), func(ours Budget) bool { return ours.Name == theirs.Name })
		})
	})
}

func (t *task) harmError() error {
	return fmt.Errorf("the %s %s did not come back from its restart, so no other workload was begun: %s; mend it, or raise timeout if it is only slow. To go on without it, add to the rollout:\n  %s",
		t.Kind, t.Title(), t.harm, change.AcceptLine([]change.ID{t.ID()}))
}
