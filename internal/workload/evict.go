package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

func (t *task) beginEvicting() {
	t.client.Progressf("evicting the pods of the %s %s", t.Kind, t.Title())
	t.desired = len(where(t.Pods, func(p Pod) bool { return !p.Ending }))
	t.continueWith(t.evictSome)
}

// evictSome evicts what the workload can spare now. It reads all from the pods, so it also goes on
// safely from an earlier apply.
func (t *task) evictSome(ctx context.Context) (err error) {
	if t.Workload, err = t.refresh(ctx, t.Workload); err != nil {
		return err
	}
	stale := t.wanted.toReplace(t.Pods)
	ready := len(where(t.Pods, func(p Pod) bool { return p.Ready }))
	if t.Controller != nil {
		// Its own count also waits for minReadySeconds.
		t.desired, ready = t.Controller.Desired, min(ready, t.Controller.Available)
	}
	harmed := ready < min(t.desired, t.readyBefore)
	switch {
	case len(stale) == 0 && !harmed:
		t.finish()
		return nil
	case !t.Accepted && firstOf(stale, func(p Pod) bool { return p.NotSafeToEvict }):
		t.giveUp(t.IfAccepted, "%s", checkAnnotation(t.Workload).reason)
		return nil
	}
	obstacle := fmt.Sprintf("%d of its %d pods are ready", ready, t.desired)
	for _, p := range t.spare(stale, ready) {
		refusal, err := t.evict(ctx, p)
		if err != nil {
			return err
		}
		if refusal != "" {
			obstacle = "the API refused to evict " + p.Name + ", with " + refusal
			break
		}
		if p.Ready && t.readyBefore == 0 {
			t.readyBefore = ready
		}
		t.progressed()
		obstacle = ""
	}
	switch {
	case obstacle == "":
	case harmed && t.idleFor(t.client.Timeout):
		t.giveUp(Leave, "%s", obstacle)
		t.harm = fmt.Sprintf("%s after %s", obstacle, t.client.Timeout)
	case !harmed && t.idleFor(patience):
		t.giveUp(Leave, "%s", obstacle)
	}
	return nil
}

// spare lists the stale pods that may go now.
func (t *task) spare(stale []Pod, ready int) []Pod {
	// A quarter is a Deployment's own default. A StatefulSet's pods may hold a quorum, and so may an unknown owner's.
	width := 1
	if c := t.Controller; c != nil && t.Kind != StatefulSet {
		width = max(1, min(c.Unavailable, c.Desired/4))
	}
	ending := len(where(t.Pods, func(p Pod) bool { return p.Ending }))
	// A pod that is not ready serves nobody, and its replacement may never be ready either.
	if at := slices.IndexFunc(stale, func(p Pod) bool { return !p.Ready }); at >= 0 {
		return stale[at : at+max(0, min(1, width-ending))]
	}
	// A controller with pods too many is about to take some away itself.
	if c := t.Controller; c != nil && (c.Behind || c.Total > c.Desired) {
		return nil
	}
	away := max(ending, t.desired-ready)
	return stale[:max(0, min(len(stale), width-away))]
}

// evict returns the API's words if it refuses, as for a disruption budget.
func (t *task) evict(ctx context.Context, p Pod) (refusal string, err error) {
	// The UID keeps a repeated request from hitting a StatefulSet's new pod of the same name.
	body := fmt.Sprintf(`{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":%q,"namespace":%q},"deleteOptions":{"preconditions":{"uid":%q}}}`, p.Name, t.Namespace, p.UID)
	request := kube.Request{Method: "POST", Path: scoped("/api/v1", t.Namespace, "pods/"+p.Name+"/eviction"), Body: body, ContentType: kube.JSON}
	// An eviction's 429 and 500 are about the pod's disruption budgets, and not about the server.
	answer, err := t.client.Do(ctx, request, kube.StatusNotFound, kube.StatusConflict, kube.StatusTooManyRequests, kube.StatusServerError)
	if _, refused := errors.AsType[*kube.RefusedError](err); refused || err == nil && !answer.OK() {
		return answer.Message(), nil
	}
	return "", err
}
