package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

func (t *task) beginRoll(ctx context.Context) error {
	if t.begun {
		t.client.Progressf("following the restart of the %s %s", t.Kind, t.Title())
		t.continueWith(t.followRoll)
		return nil
	}
	answer, err := t.setRestartedAt(ctx, t.wanted.restartedAt())
	if refusal, refused := errors.AsType[*kube.RefusedError](err); refused {
		t.evictInstead("the API refused the edit of its template, with " + refusal.Message)
		return nil
	}
	switch {
	case err != nil:
	case answer.OK():
		t.client.Progressf("restarting the %s %s", t.Kind, t.Title())
		t.continueWith(t.followRoll)
	case t.idleFor(patience):
		t.giveUp(Roll, "something else keeps changing it")
	}
	return err
}

// setRestartedAt edits the template, unless the workload has changed since it was read. The empty value removes the annotation.
func (t *task) setRestartedAt(ctx context.Context, value string) (kube.Response, error) {
	annotation := []byte("null")
	if value != "" {
		annotation, _ = json.Marshal(value) // a string cannot fail
	}
	patch := fmt.Sprintf(`{"metadata":{"resourceVersion":%q},"spec":{"template":{"metadata":{"annotations":{%q:%s}}}}}`, t.Controller.ResourceVersion, restartAnnotation, annotation)
	return t.client.Patch(ctx, t.path(), patch, kube.StatusConflict, kube.StatusNotFound)
}

// followRoll reads only the controller while all goes well, since a DaemonSet may have thousands of pods.
func (t *task) followRoll(ctx context.Context) error {
	c, err := t.readController(ctx, t.Workload)
	if c == nil {
		t.finish()
		return err
	}
	t.Controller = c
	// The score rises with each new pod, and again when that is ready. A pod that flaps gains nothing.
	if score := 3*c.Updated + c.Available - c.Total + c.Desired; !c.Behind && score > t.best {
		t.best = score
		t.progressed()
	}
	switch {
	case !c.followsTemplate():
		t.giveUp(Evict, "it was paused, or given another strategy, during its restart")
	case !t.wanted.isThisRestart(c.RestartedAt):
		t.evictInstead("something, such as a GitOps controller or an operator, undid the edit of its template")
	case c.settled():
		t.finish()
	case t.idleFor(patience):
		return t.examineStall(ctx)
	}
	return nil
}

// examineStall ends a roll that has found no place for a new pod, or has run out of time.
func (t *task) examineStall(ctx context.Context) (err error) {
	if t.Workload, err = t.refresh(ctx, t.Workload); err != nil {
		return err
	}
	c, old := t.Controller, t.wanted.toReplace(t.Pods)
	fresh := where(t.Pods, func(p Pod) bool { return t.wanted.isThisRestart(p.RestartedAt) && !p.Ending })
	placed := slices.ContainsFunc(fresh, func(p Pod) bool { return p.Scheduled })
	harmless := c.Available >= c.Desired
	if c.settled() || !t.idleFor(t.client.Timeout) && (placed || !harmless) {
		return nil
	}
	if !harmless {
		t.giveUp(Leave, "%d of its %d pods are ready, and its restart made no progress for %s", c.Available, c.Desired, t.client.Timeout)
		if !t.begun || !t.Accepted {
			t.harm = t.failures[t.UID].reason
		}
		return nil
	}
	// While no new pod serves, the old template brings the workload back to just what it was.
	if len(old) > 0 && !slices.ContainsFunc(fresh, func(p Pod) bool { return p.Ready }) {
		if answer, err := t.setRestartedAt(ctx, old[0].RestartedAt); err != nil || answer.Status == kube.StatusConflict && !t.idleFor(t.client.Timeout) {
			return err
		}
	}
	switch {
	case len(fresh) == 0:
		t.giveUp(Leave, "no new pod could be made; look at its quota and its events")
	case placed:
		t.giveUp(Leave, "a new pod did not become ready within %s", t.client.Timeout)
	case t.mayGoDown() || t.isClusters() && c.Desired > 1:
		t.beginEvicting()
	default:
		t.giveUp(Evict, "no node has room for a new pod beside the old ones")
	}
	return nil
}

// evictInstead does not fight over the template. An eviction needs no edit, but takes a pod away before its replacement starts.
func (t *task) evictInstead(reason string) {
	if t.Controller.Desired > 1 || t.mayGoDown() || t.isClusters() {
		t.beginEvicting()
	} else {
		t.giveUp(Evict, "%s, and an eviction would leave it with no ready pod", reason)
	}
}
