package change

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

const byForce = "or, without keys_on_nodes, run its renewal script with K8SPKI_FORCE=1"

// KeyID identifies a CA's key, or a service-account key as a token's header does.
func KeyID(key crypto.PublicKey) string {
	if id, _, err := token.Publish(key); err == nil {
		return id
	}
	return node.KeyTail(key)
}

// without lists the certificates whose keys are not among those of others.
func without(certs, others pki.Certificates) pki.Certificates {
	return slices.DeleteFunc(slices.Clone(certs), func(cert *x509.Certificate) bool {
		return slices.ContainsFunc(others, func(other *x509.Certificate) bool { return pki.SameKey(cert.PublicKey, other.PublicKey) })
	})
}

// checkCAs allows one step of a rotation, either way: a CA joins or leaves those that are trusted, or
// another of them signs. Nodes that are one step apart trust each other.
func (d *draft) checkCAs() {
	for _, ca := range d.trustedCAs() {
		have, want := d.s.Trust(ca.Name), d.Trust[ca.Name].Value
		if have == nil || want == nil {
			continue
		}
		added := without(want, have)
		dropped := slices.DeleteFunc(without(have, want), func(cert *x509.Certificate) bool { return d.isSpare(cert, have, want) })
		switch {
		case len(added) == len(want):
			d.refuse("it trusts none of the cluster's CAs, so it belongs to another cluster or has missed a rotation; correct the address, replace the node, %s", byForce)
		case len(without(want[:1], have)) > 0 || slices.Contains(dropped, have[0]) || len(added) > 0 && len(dropped) > 0 && d.EndsRotation:
			d.refuse("it is more than one phase from the rotation's step %s, and would not trust nodes at that step; apply the phase between, replace the node, %s", d.Step, byForce)
		case len(added) > 0 && d.Step.Rotating() && !d.Step.BeginsRotation():
			d.refuse(`it has finished the rotation, and must not trust the old CAs again; set phase = "finish"`)
		case len(dropped) > 0 && !d.EndsRotation:
			d.refuseUnlessAccepted(Refusal{ID: FileKind.Of(ca.Cert.Path), Cause: fmt.Sprintf(
				"%s also trusts %s, whose certificates would stop working; replace those first", ca.Cert.Path, pki.Name(dropped[0]))})
		}
	}
}

// isSpare reports whether a CA can leave a file at any time: it has expired, has never signed, is retired, or only stood there as an issuer of ours.
func (d *draft) isSpare(cert *x509.Certificate, have, want pki.Certificates) bool {
	// A node that booted from older user-data may still trust the generation that has been retired.
	retired := d.Step != renewal.Step{} && !d.Step.Rotating() && bytes.Equal(cert.RawSubject, want[0].RawSubject)
	if cert != have[0] && (retired || d.Now.After(cert.NotAfter) || slices.Contains(d.Abandoned, KeyID(cert.PublicKey))) {
		return true
	}
	return slices.ContainsFunc(want, func(ours *x509.Certificate) bool {
		return pki.Certificates{cert}.Anchor(append(pki.Certificates{ours}, have...)) != nil
	})
}

// checkStrayKeys is about a CA's key that the module does not deliver, and that so would end up beside another's certificate.
func (d *draft) checkStrayKeys() {
	for _, ca := range d.trustedCAs() {
		if !d.s.Has(ca.Key.Path) || d.deliversKey(ca) || slices.Contains(d.delivered(), ca.Key.Path) {
			continue
		}
		have, want := d.s.Trust(ca.Name), d.Trust[ca.Name]
		signs := ca.Name == profile.ClusterCA && signsWith(d.s, ca.Key.Path)
		switch {
		case signs && d.Step.Rotating() && (want.Unknown || len(without(want.Value, want.Value[:1])) > 0):
			d.refuse("the CA's key is on it, and its controller manager would go on signing with the old one; set deliver_ca_keys = true in the module")
		case have != nil && want.Value != nil && len(without(want.Value[:1], have[:1])) > 0 && !d.fits(ca.Key.Path, want.Value[:1]):
			d.refuse("%s is not the key of the new %s; deliver the CA keys, or remove that file", ca.Key.Path, ca.Cert.Path)
		case signs && d.s.Fingerprint() == "":
			d.warn("the CA keys that kubeadm made stay on it. To take them off, apply with deliver_ca_keys = true, and then with false")
		}
	}
}

// deliversKey also answers while the bundle is unknown.
func (d *draft) deliversKey(ca layout.CA) bool {
	return d.has(ca.Key.Path) || d.Bundle == nil && d.CAKeys
}

func (d *draft) fits(keyPath string, certs pki.Certificates) bool {
	return slices.ContainsFunc(certs, func(cert *x509.Certificate) bool {
		return slices.Contains(d.s.Fits[keyPath], node.KeyTail(cert.PublicKey))
	})
}

func tokenKeyIDs(keys []crypto.PublicKey) []string {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = KeyID(key)
	}
	return ids
}

// checkTokenKeys refuses to turn a key's tokens away, unless a rotation ends.
func (d *draft) checkTokenKeys() {
	keys := d.s.PublicKeys(d.Layout.AccountPublicKeys.Path)
	have := tokenKeyIDs(keys)
	want, known := d.TokenKeys.Get()
	if d.Role != layout.ControlPlane || len(have) == 0 || !known || len(want) == 0 {
		return
	}
	switch isWanted := func(id string) bool { return slices.Contains(want, id) }; {
	// The node has lost its key, and will get the other control planes' key or a new one.
	case d.Issuing != nil && d.s.PublicHalf(d.Layout.AccountKey.Path) == nil:
		return
	case !slices.ContainsFunc(have, isWanted):
		d.refuse("it trusts none of the cluster's service-account keys, so every pod's token would stop working; set service_account_key_pem to its %s", d.Layout.AccountKey.Path)
		return
	case !slices.Contains(have, want[0]) || d.EndsRotation && !isWanted(have[0]):
		d.refuse("it is more than one phase from the rotation's step %s, and its tokens would stop working; apply the phase between, replace the node, %s", d.Step, byForce)
		return
	case d.EndsRotation:
		return
	}
	for i, id := range have {
		if slices.Contains(want, id) || i > 0 && slices.Contains(slices.Concat(d.Abandoned, d.TokenKeyPlan.Abandoned), id) {
			continue
		}
		text, _ := pki.EncodePublicKeys(keys[i]) // it was just read from PEM
		d.refuseUnlessAccepted(Refusal{
			Cause: d.Layout.AccountPublicKeys.Path + " holds a further key, whose tokens would stop working",
			ID:    TokenKeyKind.Of(id), Setting: Setting{Variable: "service_account_public_keys", Items: []string{text}},
		})
	}
}

// TrustDiffers reports whether a control plane is yet to get the wanted keys or their order, whichever of them rotate.
func (c Cluster) TrustDiffers(s *node.State) bool {
	for name, want := range c.Trust {
		if want.Unknown || !slices.EqualFunc(s.Trust(name), want.Value, pki.SameCA) {
			return true
		}
	}
	return c.tokenKeysDiffer(s, false)
}

// tokenKeysDiffer compares the service-account keys that are trusted, or only the one that signs.
func (c Cluster) tokenKeysDiffer(s *node.State, onlySigner bool) bool {
	have := tokenKeyIDs(s.PublicKeys(s.Layout.AccountPublicKeys.Path))
	want, known := c.TokenKeys.Get()
	if !known || len(have) == 0 || len(want) == 0 {
		return !onlySigner || !c.Step.BeginsRotation()
	}
	return have[0] != want[0] || !onlySigner && !slices.Equal(input.Set(have), input.Set(want))
}

// KeysNewTo lists the IDs of the wanted keys that a control plane does not trust yet.
func (c Cluster) KeysNewTo(s *node.State) []string {
	have := tokenKeyIDs(s.PublicKeys(s.Layout.AccountPublicKeys.Path))
	ids := slices.DeleteFunc(slices.Clone(c.TokenKeys.Value), func(id string) bool { return slices.Contains(have, id) })
	for name, want := range c.Trust {
		for _, cert := range without(want.Value, s.Trust(name)) {
			ids = append(ids, KeyID(cert.PublicKey))
		}
	}
	return ids
}
