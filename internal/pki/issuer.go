package pki

import (
	"crypto/x509"
	"slices"
	"time"
)

// Issuer is a CA that signs.
type Issuer struct {
	// Certs begins with the CA's own certificate. Its parents may follow, and other certificates
	// for the same name and key, as cross-signing makes them.
	Certs Certificates
	// Authority is nil where the key is not at hand.
	Authority Authority
}

// Chain returns leaf followed by the intermediates that lead from it towards any root.
func (i Issuer) Chain(leaf *x509.Certificate) Certificates { return i.Paths().Chain(leaf) }

// End is the latest date that a certificate from this issuer can reach.
func (i Issuer) End() time.Time { return i.Paths().Limit().NotAfter }

// CheckSpec refuses a certificate that the issuer's chain rules out.
func (i Issuer) CheckSpec(spec Spec) error {
	_, err := i.Paths().Usable(spec)
	return err
}

// maxSteps ends the search for further paths, of which certificates that all sign each other
// have very many. Go's verifier gives up at the same number.
const maxSteps = 100

// Paths finds every way from the CA towards a root among the certificates. The first takes the
// first parent at each step. A root's own paths cost no signature check.
func (i Issuer) Paths() Paths {
	var (
		paths Paths
		steps int
		climb func(Path)
	)
	climb = func(path Path) {
		child, before := path[len(path)-1], len(paths)
		for _, ca := range i.Certs {
			if IsRoot(child) || paths != nil && steps > maxSteps {
				break
			}
			if !slices.Contains(path, ca) && IssuedBy(child, ca) {
				steps++
				climb(append(slices.Clip(path), ca))
			}
		}
		if len(paths) == before {
			paths = append(paths, path)
		}
	}
	for _, ca := range i.Certs {
		if ca == i.Certs[0] || SameCA(ca, i.Certs[0]) && steps <= maxSteps {
			steps++
			climb(Path{ca})
		}
	}
	return paths
}

// WithoutIssuers leaves out the CAs that stand above the first certificate. A component trusts
// every CA in its file for clients, so with those it would let in whatever they sign.
func (c Certificates) WithoutIssuers() Certificates {
	above := slices.Concat(Issuer{Certs: c}.Paths()...)
	return slices.DeleteFunc(slices.Clone(c), func(cert *x509.Certificate) bool {
		return !SameKey(cert.PublicKey, c[0].PublicKey) && slices.ContainsFunc(above, func(ca *x509.Certificate) bool { return SameCA(ca, cert) })
	})
}
