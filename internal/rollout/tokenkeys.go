package rollout

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// With keys on nodes, the service-account key is made on a control plane, and passes through this process's memory on its way to the others.

// planTokenKeys finds out from the control planes which keys they should all have.
func (r *run) planTokenKeys(context.Context) error {
	holders := r.joinedControlPlanes()
	if len(holders) == 0 {
		holders = observed(r.controlPlanes)
	}
	// Without openssl a node cannot say what it has, and its own decision is refused for that.
	if r.KeysOnNodes == nil || len(holders) == 0 || slices.ContainsFunc(holders, func(m *machine) bool { return m.state.LacksOpenSSL }) {
		return nil
	}
	given := r.KeysOnNodes.givenTokenKeys()
	for generation, key := range r.madeTokenKeys {
		given.ByGeneration[generation] = input.Known(key.Public())
	}
	plan, refusals := change.PlanTokenKeys(r.cluster, given, states(holders), r.prior.Formed || holders[0].joined())
	// One that is out of reach may have the key.
	if unseen := filter(r.controlPlanes, func(m *machine) bool { return m.state == nil }); len(unseen) > 0 && (refusals != nil || plan.ToMake != nil) {
		if r.previewing {
			return nil
		}
		return unseen[0].blame(unseen[0].lookErr)
	}
	r.cluster.TokenKeyPlan, r.cluster.TokenKeys, r.AccountKeyIDs = plan, plan.IDs(), plan.IDs()
	return refusals.Err()
}

// spreadTokenKeys makes the key that is missing, and puts it on every control plane's disk before any trusts it.
func (r *run) spreadTokenKeys(ctx context.Context) error {
	if r.KeysOnNodes == nil {
		return nil
	}
	for _, generation := range r.cluster.TokenKeyPlan.ToMake {
		key, err := r.makeTokenKey(ctx, observed(r.controlPlanes)[0])
		if err != nil {
			return err
		}
		r.madeTokenKeys[generation] = key
	}
	if err := r.planTokenKeys(ctx); err != nil {
		return err
	}
	return oneByOne(observed(toVisit(r.controlPlanes)), func(m *machine) error {
		return r.carryOutPart(ctx, m, change.SpreadTokenKeys)
	})
}

func (r *run) makeTokenKey(ctx context.Context, m *machine) (pki.Key, error) {
	const algorithm = pki.RSA2048 // as kubeadm's, and the one that every verifier of tokens takes
	r.progress(m.name, "making a service-account key")
	text, err := r.ask(ctx, m, "making the service-account key with openssl", node.NewSecretScript(algorithm))
	var key pki.Key
	if err == nil {
		text, err = node.ParseSecret(text)
	}
	if err == nil {
		key, err = pki.ParseKey(text)
	}
	if err == nil {
		err = pki.CheckMadeKey(key.Public(), algorithm)
	}
	if err != nil {
		return key, m.blame(fmt.Errorf("it made no service-account key that can be used: %w", err))
	}
	return key, nil
}

// tokenKey finds a private half: in the module, among those that this run has made, or on a control plane.
func (r *run) tokenKey(ctx context.Context, public crypto.PublicKey) (pki.Key, error) {
	for _, key := range r.KeysOnNodes.TokenKeys {
		if key.Value.Fits(public) {
			return key.Value, nil
		}
	}
	for _, key := range r.madeTokenKeys {
		if key.Fits(public) {
			return key, nil
		}
	}
	for _, m := range observed(r.controlPlanes) {
		for _, path := range change.TokenKeyPaths(m.state.Layout, r.step) {
			if !pki.SameKey(public, m.state.PublicHalf(path)) {
				continue
			}
			text, _ := r.readSecret(ctx, m, path) // another may have it
			if keys, err := pki.ParseKeys(text); err == nil && keys[0].Fits(public) {
				return keys[0], nil
			}
		}
	}
	return pki.Key{}, cmp.Or(ctx.Err(), errors.New("no control plane that can be reached has the service-account key any more; apply again"))
}
