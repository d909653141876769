package rollout

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// sign completes a decision's orders. If the node makes the keys and anything fails, it is left with none of them.
func (r *run) sign(ctx context.Context, m *machine, d change.Decision) (orders node.Orders, held map[string]pki.Certificates, err error) {
	with := change.Signing{
		Issuer:   func(ca profile.CAName) (pki.Issuer, error) { return r.issuer(ctx, ca) },
		TokenKey: func(public crypto.PublicKey) (pki.Key, error) { return r.tokenKey(ctx, public) },
	}
	if r.KeysOnNodes != nil && len(d.Issues) > 0 {
		defer func() {
			if err != nil {
				r.discardKeys(ctx, m)
			}
		}()
		with.KeyBatch = rand.Text()
		if with.Requests, err = r.requestKeys(ctx, m, with.KeyBatch, d.KeyOrders()); err != nil {
			return orders, nil, err
		}
	}
	with.Now = r.env.Now()
	return d.Sign(m.state, with)
}

func (r *run) requestKeys(ctx context.Context, m *machine, batch string, orders []node.KeyOrder) ([]pki.Request, error) {
	r.progress(m.name, "making %d keys", len(orders))
	answer, err := r.ask(ctx, m, "making its keys with openssl", node.KeysScript(batch, orders))
	if err != nil {
		return nil, err
	}
	requests, now, err := node.ParseKeys(answer, orders)
	for _, request := range requests {
		err = cmp.Or(err, r.claimKey(m, request.Public()))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("nothing was signed for it, since %w; check its openssl, or replace the machine", err)
	case now.Before(r.env.Now().Add(-renewal.Backdate + time.Minute)):
		return nil, fmt.Errorf("its clock says %s, so its new certificates would not be valid yet; check that clock, and the one where Terraform runs", now.Format(time.RFC3339))
	}
	return requests, nil
}

// discardKeys ignores a failure: the keys are on a tmpfs, and the next request for keys or the next boot removes them.
func (r *run) discardKeys(ctx context.Context, m *machine) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseLife)
	defer cancel()
	_, _ = r.ask(ctx, m, "discarding its new keys", node.KeysScript("", nil))
}

// keyMark is short, since the state has one for each key of each node.
func keyMark(key crypto.PublicKey) string { return change.KeyID(key)[:12] }

// claimKey refuses a key that is not new.
func (r *run) claimKey(m *machine, key crypto.PublicKey) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.keyOwners == nil {
		r.keyOwners = map[string]string{}
		for name, delivery := range r.prior.Nodes {
			for _, mark := range delivery.Keys {
				r.keyOwners[mark] = "node " + name
			}
		}
		for name, root := range r.KeysOnNodes.Roots {
			for _, cert := range root.Certs.Value {
				r.keyOwners[keyMark(cert.PublicKey)] = "the CA " + name.String()
			}
		}
	}
	mark := keyMark(key)
	if owner := cmp.Or(r.keyOwners[mark], r.seenKeys[mark]); owner != "" {
		return fmt.Errorf("it asked for a certificate for a key that is not new, but belongs to %s", owner)
	}
	r.keyOwners[mark] = "node " + m.name
	return nil
}

// noteKeys is for those that a node was seen with, which the state may not know. The caller holds the mutex.
func (r *run) noteKeys(m *machine) {
	for _, slot := range m.state.Layout.Slots {
		if certs := m.state.Certificates(slot.File.Path); certs != nil {
			r.seenKeys[keyMark(certs[0].PublicKey)] = "node " + m.name
		}
	}
}

// issuer is a CA that signs at this step. Where nodes do not make their keys, it is one that the control planes get.
func (r *run) issuer(ctx context.Context, ca profile.CAName) (pki.Issuer, error) {
	if r.KeysOnNodes == nil {
		b, err := r.controlPlanes[0].bundle()
		if err != nil {
			return pki.Issuer{}, err
		}
		if b.Material.CAs[ca].Key.IsZero() {
			return pki.Issuer{}, fmt.Errorf("the control planes' bundles lack the key of the %s CA; set deliver_ca_keys = true", ca)
		}
		return b.Material.CAs[ca].Issuer(), nil
	}
	name, root := r.KeysOnNodes.signer(ca, r.step)
	issuer := pki.Pair{Certs: root.Certs.Value, Key: root.Key.Value}.Issuer()
	var err error
	switch {
	case !root.canSign():
		err = fmt.Errorf("%s has to sign a certificate, %s. If it is a key from signing_keys, give it to the rollout too", name, lacksOldKey(r.step))
	case root.Open != nil && !root.Certs.Unknown:
		issuer.Authority, err = root.Open(ctx)
	}
	return issuer, err
}

// checkIssuers has each CA that will be needed show that it can sign all that it must, before any node changes.
func (r *run) checkIssuers(ctx context.Context, decided review) (refusals change.Refusals) {
	if r.KeysOnNodes == nil {
		return nil
	}
	unseen := slices.ContainsFunc(toVisit(r.machines()), func(m *machine) bool { return m.state == nil })
	for _, ca := range profile.CAs() {
		// The phase after this one needs the new CAs, whatever this one does.
		if name, next := r.KeysOnNodes.signer(ca.Name, *r.walksTo); r.walksOn() && next.Open != nil && !next.Certs.Unknown {
			if _, err := next.Open(ctx); err != nil {
				refusals = append(refusals, change.Refusal{Cause: fmt.Sprintf("%s cannot sign: %v", name, err)})
			}
		}
		if _, root := r.KeysOnNodes.signer(ca.Name, r.step); decided.issues[ca.Name] == nil && (!unseen || root.Open == nil) {
			continue
		}
		issuer, err := r.issuer(ctx, ca.Name)
		if err == nil && issuer.Certs != nil {
			err = issuer.Paths().CheckTime(r.env.Now())
			for _, spec := range decided.issues[ca.Name] {
				err = cmp.Or(err, issuer.CheckSpec(spec))
			}
		}
		if err != nil {
			refusals = append(refusals, change.Refusal{Cause: err.Error()})
		}
	}
	return refusals
}
