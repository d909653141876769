package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func (g *goal) kubeletsDigest() input.Maybe[string] {
	if g.VerifyKubelets.Value {
		return input.Known("verified")
	}
	return input.Maybe[string]{Unknown: g.VerifyKubelets.Unknown}
}

func (g *goal) kubeletsChange() bool {
	return input.MayDiffer(g.kubeletsDigest(), g.prior.Hardened.Kubelets)
}

func (r *run) kubeletsStep() func(*machine) change.Hardening {
	flags := map[string]string{change.KubeletCAFlag: ""}
	if r.VerifyKubelets.Value {
		flags[change.KubeletCAFlag] = r.layout.CA(profile.ClusterCA).Cert.Path
	}
	return func(*machine) change.Hardening {
		return change.Hardening{Change: change.Change{What: "verify_kubelets", Why: "it changes"}, Flags: flags}
	}
}

func (r *run) checkKubelets(ctx context.Context) error {
	if r.VerifyKubelets.Unknown || !r.VerifyKubelets.Value && !r.kubeletsChange() {
		return nil
	}
	if restarted := r.restartedBy(r.joinedControlPlanes(), r.kubeletsStep()); r.kubeletsChange() && r.VerifyKubelets.Value {
		r.noteHardening("The API servers check each kubelet's certificate from now on.", restarted)
	} else if r.kubeletsChange() {
		r.noteHardening("The API servers no longer check the kubelets' certificates.", restarted)
	}
	if !r.VerifyKubelets.Value || !r.api.Answers(ctx) {
		return nil
	}
	if len(r.Pools) > 0 && r.kubeletsChange() {
		r.warn("With verify_kubelets, logs and exec work on a pool's new member only with serverTLSBootstrap, and once its request has been approved.")
	}
	return r.unverifiedKubelets(ctx, true)
}

// unverifiedKubelets refuses, by name, each Node that an API server could not verify. It goes through all of them if the
// check is being turned on, and otherwise through those that the rollout visits. With ahead, a certificate that is to come counts.
func (r *run) unverifiedKubelets(ctx context.Context, ahead bool) error {
	objects, err := r.api.Nodes(ctx)
	if err != nil {
		return err
	}
	var (
		refusals change.Refusals
		checks   []node.Check
		checked  []kube.Node
	)
	host, visited := r.joinedControlPlanes()[0], map[string]*machine{}
	for _, m := range toVisit(r.machines()) {
		visited[m.name] = m
	}
	turnDown := func(object kube.Node, cause string) {
		refusals = append(refusals, change.Refusal{Node: object.Name, ID: change.NodeKind.Of(object.Name), Cause: "with verify_kubelets, logs and exec would fail there: " + cause})
	}
	for _, object := range objects {
		m, address := visited[object.Name], object.KubeletAddress(host.apiFlag("kubelet-preferred-address-types"))
		if m == nil && !r.kubeletsChange() || r.accept.Allows(change.NodeKind.Of(object.Name)) || slices.Contains(r.forgotten(), object.Name) {
			continue
		}
		if m != nil && ahead {
			w, _ := r.wanted(m, r.cluster) // its own decision reports that
			valid, given := w.ServesKubeletAt(address)
			if given && !valid && !m.isReplaced {
				turnDown(object, "the API server reaches its kubelet at "+address+", which its certificate lacks; add that to the node's addresses")
			}
			if given || m.fingerprint.Unknown || !r.kubeletsChange() {
				continue
			}
		}
		checks, checked = append(checks, host.state.KubeletCheck(address, object.KubeletPort)), append(checked, object)
	}
	const atOnce = 20 // of which each may take five seconds
	for batch := range slices.Chunk(checks, atOnce) {
		if err := r.followUp(ctx, host, host.state, batch); err != nil {
			return host.blame(err)
		}
	}
	for i, check := range checks {
		if !host.state.Passes(check) {
			turnDown(checked[i], fmt.Sprintf("at %s, %s. Give the Node an entry in workers with that address, or a certificate through serverTLSBootstrap; or delete it if its machine is gone",
				strings.TrimSuffix(check.URL, "/healthz"), host.state.Explain(check)))
		}
	}
	return refusals.Err()
}

// verifyKubelets comes after the workers have their certificates.
func (r *run) verifyKubelets(ctx context.Context) error {
	if !r.VerifyKubelets.Value && !r.kubeletsChange() {
		return nil
	}
	if r.VerifyKubelets.Value {
		err := r.clock.Until(ctx, r.atMost(settleTime), func() error {
			if err := r.unverifiedKubelets(ctx, false); err != nil {
				return poll.NotYet("%w", err)
			}
			return nil
		})
		if err != nil {
			r.state.Hardened.Kubelets = unfinished
			return err
		}
	}
	if r.kubeletsChange() || len(toVisit(r.controlPlanes)) > 0 {
		r.state.Hardened.Kubelets = unfinished
		targets, err := r.hardeningTargets(ctx, "verify_kubelets")
		if err == nil {
			err = r.hardenAll(ctx, targets, r.kubeletsStep())
		}
		if err == nil {
			err = r.publishFlags(ctx, r.kubeletsStep()(nil).Flags)
		}
		if err != nil {
			return err
		}
	}
	r.state.Hardened.Kubelets = r.kubeletsDigest().Value
	return nil
}
