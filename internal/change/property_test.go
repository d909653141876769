package change_test

import (
	"crypto"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// A decision that is no refusal drops no name and no key that is in use, and leaves nothing to do.
func TestADecisionTakesNothingAwayAndSettles(t *testing.T) {
	names, keys := []string{"a.example.com", "b.example.com", "198.51.100.1"}, []string{publicKey(), publicKey()}
	applied, refused := 0, 0
	fixture.Property(t, func(t *rapid.T) {
		maybe := func(what string) bool { return rapid.Bool().Draw(t, what) }
		some := func(what string, all []string) []string {
			return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return !maybe(what + " " + item[:5]) })
		}
		c := newScene(t, layout.ControlPlane)
		if maybe("the node has CA keys") {
			c.wantCAKeys(true)
			c.apply()
		}

		// What was observed.
		served, inUse, theirs := some("serves", names), some("in use", names), maybe("kubeadm issued it")
		certificate := c.apiCertificate(served...)
		if theirs {
			certificate.Certs = reissued(certificate, c.cas[profile.ClusterCA], byKubeadm)
		}
		c.put(pkiDir+"apiserver.crt", certificate.Certs.PEM())
		for _, key := range some("trusts", keys) {
			c.put(pkiDir+"sa.pub", c.read(pkiDir+"sa.pub")+key)
		}
		if maybe("the kubelet rotates") {
			c.rotatesOwn(c.cas)
		}
		if maybe("a static pod") {
			c.putPod("kube-vip", nil, node.AdminKubeconfig)
		}
		if maybe("hardened") {
			c.files[pkiDir[1:]+"ca.crt"].Mode = 0o600
		}
		before := c.observe(c.whole())

		// What is wanted. Most users name what they have.
		wanted := some("wants", names)
		if maybe("all that it serves") {
			wanted, c.request.ServiceAccountPublicKeys = append(wanted, served...), keys
		}
		c.wantAPINames(wanted...)
		c.wantCAKeys(maybe("wants CA keys"))
		for _, name := range inUse {
			c.wanted.Peers = c.wanted.Peers.WithClient("https://"+name, "which a client uses")
		}
		if maybe("a rotation begins") {
			c.wantPhase("trust", c.cas, fixture.NewCluster())
		} else if maybe("a renewal") {
			c.renewAll()
		}

		if len(c.decide().Refusals) > 0 {
			refused++
			return
		}
		applied++
		c.settles()
		after := c.observe(c.whole())
		for _, name := range served {
			if theirs || slices.Contains(inUse, name) {
				fixture.OK(t, after.Certificates(pkiDir + "apiserver.crt")[0].VerifyHostname(name))
			}
		}
		for _, key := range before.PublicKeys(pkiDir + "sa.pub") {
			if !slices.ContainsFunc(after.PublicKeys(pkiDir+"sa.pub"), func(other crypto.PublicKey) bool { return pki.SameKey(key, other) }) {
				t.Fatalf("the key %s has left sa.pub", change.KeyID(key))
			}
		}
		for path, file := range after.Files {
			if old, found := before.Files[path]; found && file.Mode&^old.Mode&0o077 != 0 {
				t.Fatalf("%s has the mode %s, and had %s", path, file.Mode, old.Mode)
			}
		}
	})
	if applied < 20 || refused < 10 {
		t.Errorf("%d decisions were applied and %d refused, want at least 20 and 10", applied, refused)
	}
}
