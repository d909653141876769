package adopt

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// root is one of the cluster's CAs.
type root struct {
	name profile.CAName
	// The Key is zero if no node has it.
	pki.Pair
}

func (r root) certFile() string { return CertDir + "/" + string(r.name) + ".crt" }
func (r root) keyFile() string  { return KeyDir + "/" + string(r.name) + ".key" }

// fetchRoots takes each CA's key from the first machine that has it. The service-account key stays on the nodes.
func (a *adoption) fetchRoots(ctx context.Context) error {
	for _, ca := range profile.CAs() {
		trust := a.trust(ca.Name)
		if trust == nil || !pki.IsCA(trust[0]) {
			return fmt.Errorf("%s has no %s CA that can be read; `k8spki check %[1]s` tells more", a.Host, ca.Name)
		}
		r := root{name: ca.Name}
		signer, key, err := a.fetchKey(ctx, ca.Name, trust)
		if err != nil {
			return err
		}
		if r.Certs, r.Key = withIssuers(signer, trust), key; key.IsZero() {
			a.obstacles.add("", "no node that was reached has the key of the %s CA. Put it into %s, or give the CA a key_uri in place of its private_key_pem", ca.Name, r.keyFile())
		}
		a.roots = append(a.roots, r)
	}
	return nil
}

// fetchKey returns the first of the CAs, and no key, if it finds none.
func (a *adoption) fetchKey(ctx context.Context, name profile.CAName, trust pki.Certificates) (*x509.Certificate, pki.Key, error) {
	for _, n := range slices.Concat(a.reached(layout.ControlPlane), a.etcdHosts) {
		place := n.state.Layout.CA(name)
		if !n.state.Has(place.Key.Path) {
			continue
		}
		text, err := a.Shell(n.Host)(ctx, node.SecretScript(place.Key.Path))
		if err == nil {
			text, err = node.ParseSecret(text)
		}
		if err != nil {
			return nil, pki.Key{}, fmt.Errorf("reading %s on %s: %w", place.Key.Path, n.Host, err)
		}
		key, err := pki.ParseKey(text)
		if at := slices.IndexFunc(trust, func(ca *x509.Certificate) bool { return err == nil && key.Fits(ca.PublicKey) }); at >= 0 {
			return trust[at], key, nil
		}
	}
	return trust[0], pki.Key{}, nil
}

// withIssuers is a CA, followed by those of the others that stand above it.
func withIssuers(ca *x509.Certificate, others pki.Certificates) pki.Certificates {
	chain := pki.Certificates{ca}
	for i := 0; i < len(chain); i++ {
		for _, other := range others {
			if !slices.Contains(chain, other) && !pki.IsRoot(chain[i]) && pki.IssuedBy(chain[i], other) {
				chain = append(chain, other)
			}
		}
	}
	return chain
}

// hasSigner reports whether a control plane holds the cluster CA's key, with which kubelets are renewed.
func (a *adoption) hasSigner() bool {
	return slices.ContainsFunc(a.reached(layout.ControlPlane), func(n *Node) bool { return n.state.Has(n.state.Layout.CA(profile.ClusterCA).Key.Path) })
}
