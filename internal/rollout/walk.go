package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

// With keys on nodes, one apply walks through all the phases up to the wanted one. Each is the rollout of that step, gates included.

// firstStep is the one after the last that the state knows to be done, and the wanted one.
func (r Rollout) firstStep() (first, wanted renewal.Step, err error) {
	if wanted, err = renewal.NewStep(r.Cluster.Generation, r.Cluster.Phase); err != nil {
		return first, wanted, input.Blame("cluster", "%w", err)
	}
	if reached := r.Prior.Reached; reached != nil && wanted.After(*reached) > 1 && reached.Towards(wanted).Generation() == wanted.Generation() {
		return reached.Towards(wanted), wanted, nil
	}
	return wanted, wanted, nil
}

// resume returns the step to begin with, and the rollout with the state that belongs to that. The cluster may
// be further than the state says, if Terraform was killed. Without an answer from it, the nodes' files refuse a wrong step.
func (r Rollout) resume(ctx context.Context, env Env) (Rollout, renewal.Step, error) {
	first, wanted, err := r.firstStep()
	if err != nil || first == wanted {
		return r, first, err
	}
	scout, err := r.at(first).start(env, true)
	if err != nil || scout.observeControlPlanes(ctx) != nil || len(scout.joinedControlPlanes()) == 0 {
		return r, first, err
	}
	last, _ := scout.readStoredProgress(ctx)
	if last == nil || last.Step.After(first) < 0 || last.Step.After(wanted) > 0 {
		return r, first, nil
	}
	resumed := r
	resumed.Prior.Reached, resumed.Prior.Partial = new(last.Step.Towards(renewal.Step{})), &last.Step
	if there, err := resumed.at(last.Step).start(env, true); err != nil || there.isOtherRotation(last) {
		return r, first, err
	}
	if last.Done && last.Step != wanted {
		resumed.Prior.Reached, resumed.Prior.Partial = &last.Step, nil
		return resumed, last.Step.Towards(wanted), nil
	}
	return resumed, last.Step, nil
}

// walk is Apply with keys on nodes.
func (r Rollout) walk(ctx context.Context, env Env) (Outcome, error) {
	r, step, err := r.resume(ctx, env)
	total := Outcome{State: r.Prior}
	for goesOn := err == nil; goesOn; {
		one := r.at(step)
		var outcome Outcome
		outcome, err = one.applyStep(ctx, env)
		total = Outcome{State: outcome.State, Warnings: input.Set(append(total.Warnings, outcome.Warnings...))}
		goesOn = err == nil && step != *one.walksTo
		r.Prior, r.followsAtOnce, step = outcome.State, true, step.Towards(*one.walksTo)
	}
	if reached := total.State.Reached; err != nil && reached != nil && reached.Rotating() {
		err = fmt.Errorf("%w. The nodes have reached %s, and ca_rotation may be set back to that", err, reached)
	}
	return total, err
}

// walksOn reports whether another phase follows in the same apply.
func (g *goal) walksOn() bool { return g.walksTo != nil && *g.walksTo != g.step }

// checkWalk refuses now what would stop the walk at a later gate.
func (r *run) checkWalk(ctx context.Context) error {
	if !r.walksOn() || !slices.ContainsFunc(r.joinedControlPlanes(), func(m *machine) bool { return !r.apiHasExpired(m) }) {
		return nil
	}
	objects, err := r.api.Nodes(ctx)
	if err != nil {
		return err
	}
	var since time.Time
	if last, _ := r.readProgress(ctx); last != nil && last.Step == r.step && r.step.Towards(*r.walksTo) == *r.walksTo {
		since = last.NodesSince
	}
	unmanaged := filter(r.unknownNodes(objects), func(object kube.Node) bool { return since.IsZero() || object.Created.Before(since) })
	refusals := refuseNodes(unmanaged, "would hold up the next phase", "add it to workers or pool_addresses, or replace it between the phases")
	if r.caresForWorkloads() {
		pods, err := r.observeWorkloads(ctx)
		if err != nil {
			return err
		}
		if err := workload.Decide(pods, r.workloadsSince(time.Time{})).Gate(); err != nil {
			refusals = append(refusals, change.Refusal{Cause: err.Error()})
		}
	}
	if refusals == nil {
		return nil
	}
	return append(change.Refusals{{Cause: fmt.Sprintf("the rotation cannot reach %s in one apply; set ca_rotation to %s, and take one phase in each", r.walksTo, r.step)}}, refusals...)
}

// describeWalk is for a plan, whose table shows the first phase alone.
func (r *run) describeWalk() string {
	var phases []string
	for step := r.step; step != *r.walksTo; step = step.Towards(*r.walksTo) {
		phases = append(phases, step.Towards(*r.walksTo).Phase())
	}
	return fmt.Sprintf("That is the phase %s. The same apply goes on to %s, with the same restarts, and checks the Nodes and pods before each. From sign on, the new CAs sign every certificate. At finish, what the old ones signed stops working.",
		r.step.Phase(), strings.Join(phases, " and "))
}
