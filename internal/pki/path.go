package pki

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"
	"time"
)

// Path is a CA and those of its ancestors that were given, nearest first.
type Path []*x509.Certificate

// Paths are all those of one CA, and never none. A verifier needs one that ends in a CA it trusts.
type Paths []Path

// limit is the certificate that expires first.
func (p Path) limit() *x509.Certificate {
	return slices.MinFunc(p, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

// sameRoot reports whether two paths lead to one root, whether or not that was given.
func (p Path) sameRoot(other Path) bool {
	keyID := func(top *x509.Certificate) []byte {
		if IsRoot(top) {
			return top.SubjectKeyId
		}
		return top.AuthorityKeyId
	}
	a, b := p[len(p)-1], other[len(other)-1]
	return bytes.Equal(a.RawIssuer, b.RawIssuer) && (keyID(a) == nil || keyID(b) == nil || bytes.Equal(keyID(a), keyID(b)))
}

func (p Path) checkTime(now time.Time) error {
	for i, ca := range p {
		switch {
		case now.Before(ca.NotBefore):
			return fmt.Errorf("CA %s is not valid until %s; check this machine's clock, or wait until then", Name(ca), ca.NotBefore.Format(time.RFC3339))
		case now.Before(ca.NotAfter):
		case i == 0:
			return fmt.Errorf("CA %s expired on %s and issues nothing; renew it first (a k8spki_ca renews without changing any node's trust)",
				Name(ca), ca.NotAfter.Format(time.RFC3339))
		default:
			return fmt.Errorf("CA %s expired on %s, so CA %s below it issues nothing; put its renewed certificate in its place, or leave it out if no verifier relies on it",
				Name(ca), ca.NotAfter.Format(time.RFC3339), Name(p[0]))
		}
	}
	return nil
}

// Chain returns leaf followed by the intermediates of every path. Roots are left out: a peer must
// hold its own copy anyway (RFC 8446, 4.4.2). So are paths that ended before the leaf began,
// unless all did, since older verifiers give up at an expired certificate.
func (p Paths) Chain(leaf *x509.Certificate) Certificates {
	chain := Certificates{leaf}
	for _, path := range p {
		if path.limit().NotAfter.Before(leaf.NotBefore) && !p.Limit().NotAfter.Before(leaf.NotBefore) {
			continue
		}
		for _, ca := range path {
			if !IsRoot(ca) && !slices.Contains(chain, ca) {
				chain = append(chain, ca)
			}
		}
	}
	return chain
}

// Limit is the certificate with whose expiry the last of the paths ends.
func (p Paths) Limit() *x509.Certificate {
	return slices.MaxFunc(p, func(a, b Path) int { return a.limit().NotAfter.Compare(b.limit().NotAfter) }).limit()
}

// CheckTime refuses a CA that has no valid path at now.
func (p Paths) CheckTime(now time.Time) error {
	if slices.ContainsFunc(p, func(path Path) bool { return path.checkTime(now) == nil }) {
		return nil
	}
	return p[0].checkTime(now)
}

// Gaps says, one sentence each, which roots do not vouch for a certificate all the way from now to its end.
func (p Paths) Gaps(now, end time.Time) []string {
	lasts := func(path Path) bool { return path.checkTime(now) == nil && !path.limit().NotAfter.Before(end) }
	var gaps []string
	for _, path := range p {
		if slices.ContainsFunc(p, func(other Path) bool { return path.sameRoot(other) && lasts(other) }) {
			continue
		}
		ca := path.limit()
		gap := "from " + ca.NotAfter.Format(time.RFC3339) + ", when a certificate of CA " + Name(ca) + " ends"
		if early := slices.IndexFunc(path, func(ca *x509.Certificate) bool { return now.Before(ca.NotBefore) }); early >= 0 {
			ca = path[early]
			gap = "until " + ca.NotBefore.Format(time.RFC3339) + ", when a certificate of CA " + Name(ca) + " begins"
		}
		gaps = append(gaps, fmt.Sprintf("Verifiers that trust only %q reject it %s.", path[len(path)-1].Issuer.String(), gap))
	}
	return slices.Compact(gaps)
}

// Usable returns the paths that do not rule spec out. If all do, it returns them with the reason.
func (p Paths) Usable(spec Spec) (Paths, error) {
	return p.without(spec, func(f Fault) bool { return f.Fatal })
}

// CheckForKubernetes refuses a certificate that no Go program would accept, whatever it trusts.
func (p Paths) CheckForKubernetes(spec Spec) error {
	_, err := p.without(spec, func(f Fault) bool { return f.Fatal || f.Direct && f.Rejects&Go != 0 })
	return err
}

func (p Paths) without(spec Spec, bars func(Fault) bool) (Paths, error) {
	var (
		left  Paths
		first error
	)
	for _, path := range p {
		faults := p.faultsOn(path, spec)
		if at := slices.IndexFunc(faults, bars); at < 0 {
			left = append(left, path)
		} else if first == nil {
			first = fmt.Errorf("%s; %s", faults[at].Cause, faults[at].Remedy)
		}
	}
	if left == nil {
		return p, first
	}
	return left, nil
}

// Faults lists why a verifier would reject a certificate for spec on any of the paths. Dates play no part.
func (p Paths) Faults(spec Spec) []Fault {
	var faults []Fault
	for i, path := range p {
		for _, fault := range append(p.faultsOn(path, spec), p[:i].shadow(path)...) {
			if !slices.Contains(faults, fault) {
				faults = append(faults, fault)
			}
		}
	}
	return faults
}

// shadow finds a path that OpenSSL does not reach, because it takes the first certificate that it
// is sent for each CA and never turns back. No order serves both roots.
func (p Paths) shadow(later Path) []Fault {
	if slices.ContainsFunc(p, later.sameRoot) {
		return nil
	}
	for _, ca := range later {
		if !IsRoot(ca) && slices.ContainsFunc(slices.Concat(p...), func(first *x509.Certificate) bool { return first != ca && !IsRoot(first) && SameCA(first, ca) }) {
			return []Fault{{
				Rejects: anyOpenSSL,
				Cause:   fmt.Sprintf("CA %s is cross-signed, and OpenSSL tries only the first copy, so it finds no way to %q", Name(ca), ca.Issuer.String()),
				Remedy:  "put the copy first whose root such clients trust, or have them trust both roots",
			}}
		}
	}
	return nil
}

// Limited returns a CA on the paths that limits the names or usages of all below it, or nil.
func (p Paths) Limited() *x509.Certificate {
	for _, ca := range slices.Concat(p...) {
		if extension(ca, oidNameConstraints) != nil || !Allows(ca, Server|Client) {
			return ca
		}
	}
	return nil
}
