package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

// checkPhase refuses a rotation's next phase while a Node or a pod has missed the last one, since the next would cut it off.
func (r *run) checkPhase(ctx context.Context) error {
	behind := filter(r.joinedControlPlanes(), func(m *machine) bool { return r.cluster.TrustDiffers(m.state) })
	if !r.rotates() || len(behind) == 0 {
		return nil // the phase has begun, and stopping now would help nothing
	}
	if slices.ContainsFunc(behind, r.apiHasExpired) {
		r.warn("The cluster's certificates have expired, so its Nodes and pods could not be checked before the new phase.")
		return nil
	}
	last, err := r.readProgress(ctx)
	switch {
	case err != nil:
		return err
	case last != nil && last.Step == r.step:
		return nil
	case last != nil && r.step.After(last.Step) == 1 && !last.Done:
		return refuse("the rotation's step %s has not reached every node and pod yet; set ca_rotation back to it, and apply until that succeeds", last.Step)
	case r.step.BeginsRotation():
		return r.warnOfUnknownNodes(ctx)
	case last != nil && last.Step.After(r.step) == 1 && !last.Back:
		return nil // it gives up a CA that never signed
	case last != nil && last.Step.After(r.step) == 1 && !last.Done:
		return refuse("the way back to the rotation's step %s has not reached every node and pod yet; set ca_rotation to it, and apply until that succeeds", last.Step)
	case last == nil || last.Step.Towards(r.step) != r.step:
		// The last phase came by other means, and the files' age is all there is to go by.
		last = &progress{}
		for _, m := range behind {
			if changed := m.state.TrustChangedAt(); changed.After(last.NodesSince) {
				last.NodesSince, last.PodsSince = changed, changed
			}
		}
	}
	r.lastPodsSince = last.PodsSince
	return joinRefusals(r.checkNodesSince(ctx, last.NodesSince), r.checkWorkloads(ctx, last.PodsSince))
}

// joinRefusals lists them together. Any other error counts only where there is none.
func joinRefusals(errs ...error) error {
	var all change.Refusals
	for _, err := range errs {
		refusals, _ := errors.AsType[change.Refusals](err)
		all = append(all, refusals...)
	}
	if all != nil {
		return all
	}
	return errors.Join(errs...)
}

func (r *run) apiHasExpired(m *machine) bool {
	slot, _ := m.state.Layout.Slot(profile.APIServerCert)
	certs := m.state.Certificates(slot.File.Path)
	return certs != nil && r.env.Now().After(certs[0].NotAfter)
}

func (r *run) workloadsSince(since time.Time) workload.Wanted {
	return workload.Wanted{Since: since, Mode: r.workloads.Value, Accept: r.accept}
}

func (r *run) caresForWorkloads() bool {
	return r.workloads != input.Known(workload.IgnoreMode) && !r.workloads.Unknown
}

// observeWorkloads lists the pods once in a preview, which asks for the gate and for the plan.
func (r *run) observeWorkloads(ctx context.Context) (workload.State, error) {
	if r.pods == nil {
		pods, err := workload.Observe(ctx, r.api)
		if err != nil {
			return pods, err
		}
		r.pods = &pods
	}
	return *r.pods, nil
}

// checkWorkloads refuses a phase while pods from before the last one remain.
func (r *run) checkWorkloads(ctx context.Context, since time.Time) error {
	if !r.caresForWorkloads() || since.IsZero() {
		return nil
	}
	var patience time.Duration
	if r.followsAtOnce { // the pods that the last phase replaced may still be ending
		patience = r.Timeout
	}
	return r.clock.Until(ctx, patience, func() error {
		pods, err := r.observeWorkloads(ctx)
		if err != nil {
			return err
		}
		if err = workload.Decide(pods, r.workloadsSince(since)).Gate(); err == nil {
			return nil
		}
		if r.followsAtOnce {
			r.pods = nil
		}
		return poll.NotYet("%w", refuse("%v", err))
	})
}

// restartAcceptedWorkloads restarts the workloads that the last phase left alone, and that the user has since put into accept.
func (r *run) restartAcceptedWorkloads(ctx context.Context) error {
	if r.pods = nil; r.lastPodsSince.IsZero() || len(r.Accept) == 0 {
		return nil
	}
	_, err := workload.Restart(ctx, r.api, r.workloadsSince(r.lastPodsSince))
	return err
}

func (r *run) describePhase(ctx context.Context) string {
	if !r.step.Rotating() {
		return "The other generation's CAs leave the cluster; what they signed stops working."
	}
	const text = "Token Secrets and kubelets' own certificates are issued again if the key that signs them changes. "
	if r.workloads == input.Known(workload.IgnoreMode) {
		return text + "Pods that hold the old CAs or an old token are left alone."
	}
	if len(r.joinedControlPlanes()) > 0 && r.caresForWorkloads() {
		if pods, err := r.observeWorkloads(ctx); err == nil {
			// What an earlier apply of this phase has restarted is not restarted again.
			var since time.Time
			if last, _ := r.readProgress(ctx); last != nil && last.Step == r.step {
				since = last.PodsSince
			}
			return text + workload.Decide(pods, r.workloadsSince(since)).Text()
		}
	}
	return text + "The pods could not be listed; the argument workloads decides what happens to those that hold the old CAs or an old token."
}

// finishPhase updates the ConfigMaps, Secrets and pods that hold a CA or a token.
func (r *run) finishPhase(ctx context.Context) error {
	if !r.rotates() {
		return nil
	}
	if err := r.api.AwaitRootCAs(ctx, r.clusterTrust()); err != nil {
		return err
	}
	if err := r.api.ResignTokenSecrets(ctx, kube.Signing{KeyIDs: r.AccountKeyIDs.Value, SignerUnchanged: r.step.BeginsRotation(), Trust: r.clusterTrust()}); err != nil {
		return err
	}
	if !r.step.Rotating() {
		return r.api.PruneAuthentication(ctx, r.clusterTrust(), r.trust[profile.FrontProxyCA].Value)
	}
	return r.restartWorkloads(ctx)
}

// restartWorkloads comes last in trust and sign, when a new pod gets all that it needs.
func (r *run) restartWorkloads(ctx context.Context) error {
	now, err := r.api.Now(ctx)
	if err != nil {
		return err
	}
	since := now.Add(time.Second) // timestamps drop the fraction
	err = r.updateProgress(ctx, func(p *progress) {
		if p.PodsSince.IsZero() {
			p.PodsSince = since
		}
		since = p.PodsSince
	})
	if err != nil {
		return err
	}
	left, err := workload.Restart(ctx, r.api, r.workloadsSince(since))
	if text := left.Text(); err == nil && text != "" {
		r.warn("%s", text)
	}
	return err
}
