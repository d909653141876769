package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// patience is how long a restart waits for a place or a permission, while it has taken no pod away.
// A cluster autoscaler adds a node in about that time.
const patience = 3 * time.Minute

// task is the restart of one workload.
type task struct {
	Verdict
	*restarter
	// next takes one step.
	next func(context.Context) error
	done bool
	// harm says how the workload is worse off.
	harm string

	// progressAt is the time of the last progress, and steps counts the steps since.
	progressAt time.Time
	steps      int
	// best is the most that a roll has reached.
	best int
	// desired is how many pods an evicted workload should have. readyBefore is how many were ready when
	// the first of those was evicted, and zero until then.
	desired, readyBefore int
}

func (r *restarter) newTask(v Verdict) *task {
	t := &task{Verdict: v, restarter: r}
	t.continueWith(t.begin)
	r.turns[v.UID]++
	return t
}

func (t *task) step(ctx context.Context) error {
	t.steps++
	return t.next(ctx)
}

func (t *task) continueWith(next func(context.Context) error) {
	t.next = next
	t.progressed()
}

func (t *task) progressed() { t.progressAt, t.steps = t.client.Clock.Now(), 0 }

// idleFor counts the steps too, as poll does, so that a clock which stands still ends the wait.
func (t *task) idleFor(limit time.Duration) bool {
	return max(t.client.Clock.Now().Sub(t.progressAt), time.Duration(t.steps-1)*poll.Interval) >= min(limit, t.client.Timeout)
}

// begin decides again, since much may have changed while the workload waited for its turn.
func (t *task) begin(ctx context.Context) error {
	w, err := t.refresh(ctx, t.Workload)
	if err != nil {
		return err
	}
	verdict, stale := decideOne(w, t.wanted)
	if !stale || verdict.Action == Leave {
		t.done = true
		return nil
	}
	t.Verdict = verdict
	if verdict.Action == Evict {
		t.beginEvicting()
		return t.next(ctx)
	}
	return t.beginRoll(ctx)
}

// finish ends the workload's last turn.
func (t *task) finish() { t.done, t.turns[t.UID] = true, maxTurns }

func (t *task) giveUp(ifAccepted Action, format string, args ...any) {
	t.finish()
	t.failures[t.UID] = failure{fmt.Sprintf(format, args...), ifAccepted}
	t.client.Progressf("leaving the %s %s: %s", t.Kind, t.Title(), t.failures[t.UID].reason)
}

// mayGoDown reports that the user, or the pods' owner, allows a moment with no ready pod.
func (t *task) mayGoDown() bool { return t.Accepted || t.safeToEvict() }
