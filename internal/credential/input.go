package credential

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// checkInput is all that a check may look at. Its methods derive the facts that checks share.
type checkInput struct {
	want Wanted
	now  time.Time
	// stored is zero unless exists is set.
	stored Stored
	exists bool
	// have is nil where there is nothing to compare with: the credential is new, of another
	// kind, or has the given damage.
	have   *parsedStored
	damage error
	// paths are the issuer's, and nil while it is not known. usable are those that allow what is
	// wanted, or all if ruledOut says why none does.
	paths, usable pki.Paths
	ruledOut      error
}

func newCheckInput(wanted Wanted, stored *Stored, now time.Time) checkInput {
	s := checkInput{want: wanted, now: now}
	if s.issuerKnown() {
		s.paths = wanted.Issuer.Value.Paths()
		s.usable, s.ruledOut = s.paths.Usable(wanted.Spec.Value)
	}
	if stored == nil {
		return s
	}
	s.stored, s.exists = *stored, true
	if s.sameKind() {
		s.have, s.damage = parse(wanted, *stored)
	}
	// An imported CA keeps its organization until the user names one.
	if s.have != nil && wanted.AnyOrganization && !stored.HasOrganization {
		s.want.Spec.Value.Organizations = s.have.spec.Organizations
	}
	return s
}

func (s checkInput) is(kinds ...Kind) bool {
	return !s.want.Kind.Unknown && slices.Contains(kinds, s.want.Kind.Value)
}

// holds reports whether a credential of one of these kinds is there to compare with.
func (s checkInput) holds(kinds ...Kind) bool { return s.have != nil && s.is(kinds...) }

// sameKind only distinguishes tokens from other credentials. A change from one kind of token to another shows in the token's content.
func (s checkInput) sameKind() bool {
	return !s.want.Kind.Unknown && s.is(AccountToken, BootstrapToken, GivenToken) == (s.stored.Token != nil)
}

// label is unique to the credential.
func (s checkInput) label() string {
	if s.have == nil || s.have.id == "" {
		return s.want.Title
	}
	return fmt.Sprintf("%s (%s)", s.want.Title, s.have.id)
}

// isRoot reports whether a cluster's trust may rest on the key. A request for a CA may have
// been signed by now.
func (s checkInput) isRoot() bool {
	return s.is(CA, AccountKey) || s.is(Request) && s.want.Spec.Value.Usage == pki.CA
}

func (s checkInput) holdsCARequest() bool { return s.holds(Request) && s.have.spec.Usage == pki.CA }

// meansToKeepKey reports whether the key is to outlive the certificate or the request.
func (s checkInput) meansToKeepKey() bool {
	return s.holds(CA) && (s.want.Key.Keep.Value || s.want.Key.Keep.Unknown && s.stored.KeepKey) || s.isRoot() && s.holdsCARequest()
}

// keepsKey reports whether a new certificate or request would have the stored key.
func (s checkInput) keepsKey() bool {
	callsForNewKey := func(f finding) bool { return f.kind == reasonKind }
	return s.meansToKeepKey() && !slices.ContainsFunc(slices.Concat(keyChanged(s), algorithmChanged(s)), callsForNewKey)
}

func (s checkInput) subjectDrift() []string {
	if cert := s.want.Key.Certificate; cert != nil {
		return pki.SpecOf(cert).SubjectDrift(s.have.spec)
	}
	if s.want.identityUnknown() || s.want.Key.IsIssuer {
		return nil
	}
	return s.want.Spec.Value.SubjectDrift(s.have.spec)
}

func (s checkInput) issuerKnown() bool { return s.want.Issuer.Value != nil && !s.want.Issuer.Unknown }

// issuerEndsBy reports whether the issuer's chain is known to end at or before a time.
func (s checkInput) issuerEndsBy(at time.Time) bool {
	return s.issuerKnown() && !s.usable.Limit().NotAfter.After(at)
}

// expires reports whether the stored credential is known to have an end.
func (s checkInput) expires() bool { return s.have != nil && !s.have.Span.End.IsZero() }

// endSlack is how much sooner than it was asked to a signer may end a certificate. One in a
// store counts from its own clock, and keeps a margin to its own end.
func (s checkInput) endSlack() time.Duration {
	if s.want.MayBeCut {
		return 2 * time.Minute
	}
	return 0
}

// wasCutShort reports whether the stored certificate ends with the CA that signed it, or with one above that.
func (s checkInput) wasCutShort() bool {
	return s.holds(Leaf, CA) && s.want.Issuer.Value != nil && slices.ContainsFunc(s.have.issuers, func(ca *x509.Certificate) bool {
		return ca.NotAfter.Sub(s.have.Span.End).Abs() <= s.endSlack()
	})
}

func (s checkInput) lacksParent() bool {
	return s.holds(CA) && !s.want.Key.IsIssuer && s.want.Issuer.Value == nil && s.stored.IssuerPEM == nil && !pki.IsRoot(s.have.Chain[0])
}

// renewedElsewhere says what to do about a credential that the provider cannot renew. It is
// empty for any other.
func (s checkInput) renewedElsewhere() string {
	switch {
	case s.holds(GivenCertificate):
		return "It was signed elsewhere; have it signed again, and give the new client_certificate."
	case s.want.Key.Certificate != nil:
		return reissueInVault(s.want.Key.URI.Value) + "."
	case s.lacksParent():
		return "It is an intermediate whose parent is not given; set ca, or import the certificate that its parent renews."
	}
	return ""
}

// nextLife is how long a credential issued now would live.
func (s checkInput) nextLife() time.Duration {
	if s.keepsEnd() {
		return s.storedSpan().End.Sub(s.now.Truncate(time.Second))
	}
	if s.want.Life.Value == 0 && s.keepsKey() && !s.wasCutShort() {
		return s.have.Span.Life()
	}
	return s.want.Policy().NewLife()
}
