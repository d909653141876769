package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Outcome is what an apply leaves, whether it succeeded or not.
type Outcome struct {
	State    State
	Warnings []string
}

// Apply carries the rollout out. With an error too, the Outcome holds the state to keep, from
// which the next apply goes on. A cancelled ctx stops it between two steps.
func (r Rollout) Apply(ctx context.Context, env Env) (Outcome, error) {
	if r.Cluster.KeysOnNodes != nil {
		return r.walk(ctx, env)
	}
	return r.applyStep(ctx, env)
}

func (r Rollout) applyStep(ctx context.Context, env Env) (Outcome, error) {
	run, err := r.start(env, false)
	if err != nil {
		return Outcome{State: r.Prior}, err
	}
	err = run.endSettings(run.apply(ctx))
	switch {
	case err == nil:
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		err = fmt.Errorf("the rollout was interrupted (%w). What was done is kept, and the next apply goes on from there", ctx.Err())
	default:
		err = fmt.Errorf("%w\n\nWhat was done is kept, and the next apply goes on from there", err)
	}
	return Outcome{State: run.state, Warnings: run.allWarnings()}, err
}

// apply is the runbook.
func (r *run) apply(ctx context.Context) error {
	if r.hasUnknowns() {
		return errors.New("some of the rollout's values are still unknown; apply without -target")
	}
	departed := r.departed()
	for _, name := range r.forgotten() {
		// One that is to be revoked stays on record until it is.
		if !slices.Contains(departed, name) {
			r.forget(name)
		}
	}
	defer r.releaseLeases(ctx)

	// Nothing changes until this has passed.
	if _, err := r.check(ctx); err != nil {
		if errors.As(err, new(change.Refusals)) {
			return fmt.Errorf("no node was changed.\n\n%w", err)
		}
		return err
	}
	r.warnOfUnseen(filter(r.machines(), func(m *machine) bool { return r.DetectDrift && !m.visited }), "Drift is unknown for")
	if !r.involvesServers() {
		return r.updateWorkers(ctx)
	}
	if r.awaitsPlaybook() {
		return steps(ctx, r.spreadTokenKeys, r.updateEtcdNodes, r.updateControlPlanes, r.stopAtUnreachable, r.updateWorkers, r.end)
	}
	return steps(ctx,
		r.restartAcceptedWorkloads,
		r.supplyControlPlanes,
		r.spreadTokenKeys,
		r.begin,
		r.beginSettings,
		r.foundEtcd,
		r.updateEtcdNodes,
		r.foundCluster,
		r.revokeForNewNodes,
		r.updateControlPlanes,
		r.stopAtUnreachable,
		r.giveFurtherTurns,
		r.proveServers,
		// Joins read these objects, so they come before the workers.
		r.publish,
		r.publishPodSettings,
		r.updateWorkers,
		r.awaitKubeProxy,
		r.finishPhase,
		r.end,
		r.finishSettings,
		r.harden,
	)
}

func (r *run) hasUnknowns() bool {
	return r.openEnded || r.published().Unknown || r.AccountKeyIDs.Unknown && r.KeysOnNodes == nil || r.workloads.Unknown || r.Settings.Unknown || r.Hardening.hasUnknowns() ||
		slices.ContainsFunc(r.machines(), func(m *machine) bool { return m.address.Unknown || m.fingerprint.Unknown || m.trigger.Unknown })
}

func (r *run) forget(name string) {
	delete(r.state.Nodes, name)
	delete(r.state.Inventory, name)
}

// begin notes, in the state and in the cluster, that nodes may be at two steps from now on.
func (r *run) begin(ctx context.Context) error {
	r.state.Formed = r.state.Formed || len(r.joinedControlPlanes()) > 0
	r.state.CAKeys = r.state.CAKeys || r.CAKeys
	if r.inCluster() {
		r.state.Published = ""
	}
	if r.issuersChange() && r.cluster.Issuers.Managed() {
		r.state.Issuers = unfinished
	}
	if r.state.Reached == nil || *r.state.Reached != r.step {
		r.state.Partial = &r.step
	}
	if !r.rotates() || !r.api.Answers(ctx) {
		return nil
	}
	return r.updateProgress(ctx, r.noteIncoming)
}

func (r *run) end(ctx context.Context) error {
	if r.rotates() && !r.awaitsPlaybook() {
		if err := r.updateProgress(ctx, func(p *progress) { p.Done = true }); err != nil {
			return err
		}
	}
	r.state.Reached, r.state.Partial, r.state.Published, r.state.CAKeys = &r.step, nil, r.published().Value, r.CAKeys
	r.state.Issuers = r.issuersDigest().Value
	if keys := r.cluster.TokenKeyPlan.Trusted; keys != nil {
		r.state.TokenKeys, _ = pki.EncodePublicKeys(keys...) // they were read from PEM
	}
	return nil
}

// stopAtUnreachable comes after the other servers, whose certificates may be expiring.
func (r *run) stopAtUnreachable(context.Context) error {
	return oneByOne(toVisit(r.servers()), func(m *machine) error { return m.lookErr })
}
