package credential

import (
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// barred says why the issuer's chain allows no certificate that would do what is wanted.
func (s checkInput) barred() error {
	if s.ruledOut != nil || !s.is(Leaf) || s.want.FreeForm {
		return s.ruledOut
	}
	return s.paths.CheckForKubernetes(s.want.Spec.Value)
}

// chainHasFaults warns of every verifier that would reject the certificate. It never reissues
// one: that would mend nothing, and Kubernetes trusts the signing CA itself, whatever is above it.
func chainHasFaults(s checkInput) findings {
	var found findings
	if s.issuerKnown() && s.barred() == nil && s.usable.CheckTime(s.now) == nil {
		found = s.faultWarning(s.paths, s.want.Spec.Value, s.now.Add(s.nextLife())).onIssue()
	}
	switch {
	case s.holds(Leaf) && s.issuerKnown():
		found = append(found, s.faultWarning(s.paths, s.have.spec, s.have.Span.End).on(Keep)...)
	case s.holds(CA):
		own := pki.Issuer{Certs: s.have.Chain}
		if s.issuerKnown() {
			own.Certs = slices.Concat(own.Certs, s.want.Issuer.Value.Certs)
		}
		found = append(found, s.faultWarning(own.Paths(), pki.Spec{}, s.have.Span.End).on(Keep)...)
	}
	return found
}

func (s checkInput) faultWarning(paths pki.Paths, spec pki.Spec, end time.Time) findings {
	var sentences []string
	for _, fault := range paths.Faults(spec) {
		sentences = append(sentences, fault.String())
	}
	// That the whole chain ends is for the checks of expiry to say.
	if last := paths.Limit().NotAfter; last.After(s.now) {
		sentences = append(sentences, paths.Gaps(s.now, slices.MinFunc([]time.Time{end, last}, time.Time.Compare))...)
	}
	if sentences == nil {
		return nil
	}
	// The summary names the CA alone, so that Terraform folds the warnings of all its leaves.
	return warning("Some verifiers reject certificates of CA "+pki.Name(paths[0][0]), "This concerns the %s.\n\n%s", s.want.Title, strings.Join(sentences, "\n\n"))
}

// keepsFirstPath recognises the file of a release that followed one path only. While ca stays
// what it was, so does the file: other bytes would replace the VM that holds it.
func (s checkInput) keepsFirstPath() bool {
	same := func(a, b pki.Certificates) bool { return slices.EqualFunc(a, b, (*x509.Certificate).Equal) }
	return len(s.paths) > 1 && same(s.have.issuers, s.want.Issuer.Value.Certs) && same(s.have.Chain, s.paths[:1].Chain(s.have.Chain[0]))
}

func chainIsIncomplete(s checkInput) findings {
	if !s.holds(Leaf) || !s.keepsFirstPath() {
		return nil
	}
	for _, ca := range s.paths.Chain(s.have.Chain[0]) {
		if !slices.ContainsFunc(s.have.Chain, ca.Equal) {
			return warning("Certificates of CA "+pki.Name(s.paths[0][0])+" lack a cross-signed copy",
				"The %s does not carry the certificate that %q signed for %s, so verifiers that trust only that CA reject it. "+
					"It is kept for now, and gets that certificate when it is next replaced or ca.cert_pem changes; -replace does that now.",
				s.want.Title, ca.Issuer.String(), pki.Name(ca)).on(Keep)
		}
	}
	return nil
}

// limitsOutOfSight warns when a parent CA constrains an intermediate's leaves. Their plans
// cannot see that, because a CA's cert_pem leaves out its parents.
func limitsOutOfSight(s checkInput) findings {
	if !s.is(CA) || !s.issuerKnown() {
		return nil
	}
	limited := s.paths.Limited()
	if limited == nil {
		return nil
	}
	return warning("CA "+pki.Name(limited)+" limits what the CAs below it may sign",
		"Its name constraints or extended key usage also bind the certificates of %s. A plan checks those only if their ca.cert_pem has the parents after the CA's own certificate.", s.want.Title)
}
