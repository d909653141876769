package audit

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// reference is the machine that others are compared with for a CA: the first of the control planes
// with which the most agree. Without control planes any machine will do. It is nil if none has the CA.
func (all machines) reference(ca profile.CAName) *machine {
	lacks := func(m *machine) bool { return len(m.trust(ca)) == 0 }
	voters := slices.DeleteFunc(all.controlPlanes(), lacks)
	if len(voters) == 0 {
		voters = slices.DeleteFunc(slices.Clone(all), lacks)
	}
	votes, signer := map[string]int{}, func(m *machine) string { return string(m.trust(ca)[0].RawSubjectPublicKeyInfo) }
	for _, m := range voters {
		votes[signer(m)]++
	}
	var best *machine
	for _, m := range voters {
		if best == nil || votes[signer(m)] > votes[signer(best)] {
			best = m
		}
	}
	return best
}

// eachAgainstReference calls compare with every machine's CAs, and the reference's.
func (all machines) eachAgainstReference(compare func(m, reference *machine, ca profile.CAName)) {
	for _, ca := range profile.CAs() {
		reference := all.reference(ca.Name)
		for _, m := range all {
			if len(m.trust(ca.Name)) > 0 {
				compare(m, reference, ca.Name)
			}
		}
	}
}

func shareCA(some, others pki.Certificates) bool {
	return slices.ContainsFunc(some, func(ca *x509.Certificate) bool { return holds(others, ca) })
}

func (m *machine) trustPath(ca profile.CAName) string { return m.useOf(string(ca) + "-ca").path }

// differentCAs finds a node that has none of the others' CAs, as when kubeadm made new ones at its join.
func differentCAs(all machines) (found []Finding) {
	all.eachAgainstReference(func(m, reference *machine, ca profile.CAName) {
		if !shareCA(m.trust(ca), reference.trust(ca)) {
			found = append(found, m.finding(m.trustPath(ca), "if both are of one cluster, give this node the other's CA and reissue its certificates, or replace the node",
				"its %s CA differs from that of %s, so neither accepts what the other signs", ca, reference.host))
		}
	})
	return found
}

// unfinishedRotation finds two generations of a CA. They have one name, whether kubeadm or the provider made them.
func unfinishedRotation(all machines) (found []Finding) {
	all.eachAgainstReference(func(m, reference *machine, ca profile.CAName) {
		own, theirs := m.trust(ca), reference.trust(ca)
		remedy := "bring the new CA to every node, reissue all certificates under it, and then take the old one out"
		if m.managed() {
			remedy = `apply ca_rotation's phases up to "finish"`
		}
		switch {
		case hasGenerations(own):
			found = append(found, m.finding(m.trustPath(ca), remedy, "it holds two generations of the %s CA, so a rotation has begun and the old key still works", ca))
		case shareCA(own, theirs) && (hasGenerations(theirs) || !holds(own, theirs[0]) && m.is(layout.ControlPlane) || !holds(theirs, own[0])):
			found = append(found, m.finding(m.trustPath(ca), remedy, "it and %s have only some of the %s CAs in common, so they are at different steps of a rotation", reference.host, ca))
		}
	})
	return found
}

func hasGenerations(cas pki.Certificates) bool {
	return slices.ContainsFunc(cas, func(one *x509.Certificate) bool {
		return slices.ContainsFunc(cas, func(other *x509.Certificate) bool {
			return bytes.Equal(one.RawSubject, other.RawSubject) && !pki.SameKey(one.PublicKey, other.PublicKey)
		})
	})
}

// differentTokenKeys finds a control plane whose tokens another refuses, so that pods get status 401 now and then.
func differentTokenKeys(all machines) (found []Finding) {
	servers := all.controlPlanes()
	for _, m := range servers {
		paths, _ := m.named(m.s.Layout.AccountKey)
		_, own := m.tokenKeys()
		for _, path := range paths {
			signs := func(key crypto.PublicKey) bool { return m.fits(path, key) }
			if !slices.ContainsFunc(own, signs) {
				continue // keyMismatch reports that
			}
			var refusing []string
			for _, other := range servers {
				if _, accepted := other.tokenKeys(); accepted != nil && !slices.ContainsFunc(accepted, signs) {
					refusing = append(refusing, other.host)
				}
			}
			if refusing != nil {
				found = append(found, m.finding(path, "put every control plane's public key into each one's sa.pub, give all the same sa.key, and restart their API servers and controller managers",
					"the service-account tokens that it signs are refused by %s", input.List(refusing)))
			}
		}
	}
	return found
}
