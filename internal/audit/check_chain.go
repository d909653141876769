package audit

import (
	"crypto/x509"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// missingOrDamaged finds a file without which a component does not start again.
func missingOrDamaged(m *machine) (found []Finding) {
	for _, u := range m.uses {
		remedy, readers := m.makeAnew(u), input.List(m.readers(u))
		switch {
		case !m.s.Has(u.path):
			found = append(found, m.finding(u.path, remedy, "it is missing, and %s needs it", readers))
		case u.certs == nil:
			found = append(found, m.finding(u.path, remedy, "it holds no certificate that can be read"))
		case u.keyPath != "" && !m.s.Has(u.keyPath):
			found = append(found, m.finding(u.keyPath, remedy, "it is missing, and %s is of no use without it", u.path))
		}
	}
	for _, place := range []layout.File{m.s.Layout.AccountKey, m.s.Layout.AccountPublicKeys} {
		paths, _ := m.named(place)
		for _, path := range paths {
			if !m.s.Has(path) {
				found = append(found, m.finding(path, m.reissue(use{kind: trusted}), "it is missing, and service-account tokens need it"))
			}
		}
	}
	return found
}

// leafAsCA finds a file that is given as a CA, and holds a certificate that cannot sign.
func leafAsCA(m *machine) (found []Finding) {
	for _, u := range m.uses {
		at := slices.IndexFunc(u.certs, func(cert *x509.Certificate) bool { return !pki.IsCA(cert) })
		if u.isLeaf() || at < 0 {
			continue
		}
		place := m.s.Layout.CA(u.ca).Cert.Path
		remedy := "name " + place + " in its place"
		if u.path == place {
			remedy = m.reissue(u)
		}
		found = append(found, m.finding(u.path, remedy, "it should hold the %s CA, but the certificate %s is a leaf", u.ca, title(u.certs[at])))
	}
	return found
}

func brokenChain(m *machine) (found []Finding) {
	for _, u := range m.uses {
		trust := m.trust(u.ca)
		if u.certs == nil || u.kind == trusted || u.kind == selfSigned || len(trust) == 0 {
			continue // other checks tell of a CA's file that is missing or wrong
		}
		// Whoever scrapes a kubelet may trust another CA, and kubeletRefused looks at the API servers.
		if slot, _ := m.s.Layout.Slot(u.name); u.name == node.KubeletServerProfile && u.kind == issued && u.path != slot.File.Path {
			continue
		}
		leaf := u.certs[0]
		switch anchor := trust.Anchor(u.certs); {
		case anchor == nil && pki.WeakSignature(leaf):
			found = append(found, m.finding(u.path, m.reissue(u), "the certificate %s is signed with %s, which Kubernetes refuses", title(leaf), leaf.SignatureAlgorithm))
		case anchor == nil:
			found = append(found, m.finding(u.path, m.reissue(u), "the certificate %s does not verify: the node's %s CA did not sign it, nor any chain in the file that leads there", title(leaf), u.ca))
		case u.isLeaf():
			if err := (pki.Issuer{Certs: append(slices.Clone(u.certs[1:]), anchor)}).Paths().CheckForKubernetes(pki.SpecOf(leaf)); err != nil {
				cause, _, _ := strings.Cut(err.Error(), "; ")
				found = append(found, m.finding(u.path, "issue it under a CA that allows it", "the certificate %s does not verify: %s", title(leaf), cause))
			}
		}
	}
	return found
}

func keyMismatch(m *machine) (found []Finding) {
	for _, p := range m.unfitPairs() {
		remedy := m.reissue(use{kind: trusted})
		if at := slices.IndexFunc(m.uses, func(u use) bool { return u.path == p.publicPath && u.isLeaf() }); at >= 0 {
			remedy = m.makeAnew(m.uses[at])
		}
		if p.key == p.publicPath {
			found = append(found, m.finding(p.key, remedy, "its key does not fit its certificate"))
		} else {
			found = append(found, m.finding(p.key, remedy, "the key does not fit %s", p.publicPath))
		}
	}
	return found
}

// wrongUsage finds a leaf that TLS refuses on the side where it is used. etcd's peers are on both.
func wrongUsage(m *machine) (found []Finding) {
	for _, u := range m.leaves() {
		slot, _ := m.s.Layout.Slot(u.name)
		needs := pki.Client
		switch {
		case slices.ContainsFunc(u.flags, isPeerFlag):
			needs = pki.Server | pki.Client
		case slices.ContainsFunc(slot.File.Flags, layout.Flag.Serves):
			needs = pki.Server
		}
		if !pki.Allows(u.certs[0], needs) {
			found = append(found, m.finding(u.path, m.makeAnew(u), "the certificate %s lacks an extended key usage; it needs: %s", title(u.certs[0]), input.List(needs.Strings())))
		}
	}
	return found
}

func isPeerFlag(flag layout.Flag) bool { return flag.Name == "peer-cert-file" }

// wrongIdentity finds a client whose name gives it no rights, or those of another.
func wrongIdentity(m *machine) (found []Finding) {
	for _, u := range m.leaves() {
		leaf := u.certs[0]
		if flag, refuses := change.TurnsAway(m.s, u.name, leaf.Subject.CommonName); refuses {
			found = append(found, m.finding(u.path, "add that name to the flag", "%s turns the certificate %s away, by its --%s", flag.Component, title(leaf), flag.Name))
		}
		// misplacedMasters and wrongUsage have the other cases.
		if u.kubeconfig == "" || u.flags == nil || isMaster(leaf) || !pki.Allows(leaf, pki.Client) {
			continue
		}
		row, _ := profile.Lookup(u.name, profile.Kubeconfig)
		if row.Check(leaf) != nil {
			found = append(found, m.finding(u.path, m.makeAnew(u), "%s logs in as %s, which is not its own identity", u.flags[0].Component, pki.Name(leaf)))
		}
	}
	return found
}

// signerWithManyCAs finds the file that stops a controller manager in the middle of a rotation by hand.
func signerWithManyCAs(m *machine) (found []Finding) {
	for _, u := range m.uses {
		if u.kind == signing && len(u.certs) > 1 {
			found = append(found, m.finding(u.path, "point --"+change.SigningCertFlag+" at a file with only the CA that signs",
				"it holds %d certificates, and the controller manager's signer exits unless it is given one", len(u.certs)))
		}
	}
	return found
}

// sharedCA finds a server that lets in the cluster's own clients where it should not.
func sharedCA(m *machine) (found []Finding) {
	consequences := map[profile.CAName]string{
		profile.EtcdCA:       "so every kubelet's certificate can read and write all of etcd (CIS 2.7)",
		profile.FrontProxyCA: "so the API server takes ordinary clients for its proxy, and either refuses them or lets them act as anyone",
	}
	for _, u := range m.uses {
		shares := func(cert *x509.Certificate) bool { return holds(m.trust(profile.ClusterCA).WithoutIssuers(), cert) }
		if u.kind == trusted && consequences[u.ca] != "" && slices.ContainsFunc(u.certs, shares) {
			found = append(found, m.finding(u.path, m.rotate(), "the %s CA is the cluster's own, %s", u.ca, consequences[u.ca]))
		}
	}
	return found
}

// holds reports whether a CA is among some, perhaps renewed.
func holds(cas pki.Certificates, ca *x509.Certificate) bool {
	return slices.ContainsFunc(cas, func(other *x509.Certificate) bool { return pki.SameCA(ca, other) })
}
