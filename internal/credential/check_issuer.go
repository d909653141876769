package credential

import (
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func issuerChanged(s checkInput) findings {
	switch {
	case !s.holds(Leaf, CA) || s.stored.Adopted:
		return nil
	case s.want.Issuer.Value == nil && s.stored.IssuerPEM != nil:
		return reason("ca", "issuer changed: the CA is to sign itself")
	case s.want.Issuer.Value == nil:
		return nil
	case !s.issuerKnown():
		return unknown(issuerArgument)
	}
	switch issuer := s.want.Issuer.Value.Certs[0]; {
	case pki.IssuedBy(s.have.Chain[0], issuer):
		return nil
	case s.have.issuer != nil && pki.SameCA(s.have.issuer, issuer):
		return reason("cert_pem", "the certificate in state is damaged: its CA's signature does not verify")
	default:
		return reason("ca", "issuer changed: CA %s, with its present name and key, did not sign the certificate", pki.Name(issuer))
	}
}

// parentIsMissing keeps an imported intermediate from signing itself.
func parentIsMissing(s checkInput) findings {
	if !s.lacksParent() {
		return nil
	}
	return refusal("ca", "the CA needs a new certificate, but it is an intermediate whose parent is not given; set ca, or undo the change").onIssue()
}

func issuerCannotSign(s checkInput) findings {
	if !s.issuerKnown() {
		return nil
	}
	return slices.Concat(s.issuerOutOfTime(), refusalFor(issuerArgument, s.barred())).onIssue()
}

func (s checkInput) issuerOutOfTime() findings {
	err, issuer := s.usable.CheckTime(s.now), s.want.Issuer.Value.Certs[0]
	switch {
	case err == nil || !renewal.Passed(issuer.NotAfter, s.now):
		return refusalFor(issuerArgument, err)
	case s.want.MayBeCut:
		return refusal(issuerArgument, "CA %s expired on %s. %s", pki.Name(issuer), renewal.FormatTime(issuer.NotAfter), reissueInVault(s.want.IssuerURI))
	case pki.IsRoot(issuer):
		return refusal(issuerArgument, "CA %s expired on %s and issues nothing; renew it first. A k8spki_ca does that by itself, with the same key, unless its auto_renew is false. "+
			"A CA that is given as text is never renewed, so import it into one, as the guide \"Taking over a PKI\" shows", pki.Name(issuer), renewal.FormatTime(issuer.NotAfter))
	}
	return refusalFor(issuerArgument, err)
}

// issuerCutsShort warns of a new certificate that would end with its chain, and of a stored one
// that does once that end is near.
func issuerCutsShort(s checkInput) findings {
	var actions []Action
	if !s.want.Life.Unknown && s.issuerEndsBy(s.now.Add(s.nextLife()-renewal.Day)) {
		actions = append(actions, Create, Update, Replace)
	}
	if s.endsWithIssuer() && (s.renewAtPassed() || s.issuerEndsBy(s.now.Add(renewal.Year))) {
		actions = append(actions, Keep)
	}
	if actions == nil {
		return nil
	}
	limit, remedy := s.usable.Limit(), "Renew the CA: a k8spki_ca does so when its validity_period changes or its early_renewal is reached."
	if issuer := s.want.Issuer.Value.Certs[0]; !pki.SameCA(limit, issuer) {
		remedy = "That CA stands above " + pki.Name(issuer) + "; put its renewed certificate into ca.cert_pem, or leave it out if no verifier relies on it."
	} else if s.want.MayBeCut {
		remedy = reissueInVault(s.want.IssuerURI) + "."
	}
	// The summary names the CA alone, so that Terraform folds the warnings of all its leaves.
	return warning("CA "+pki.Name(limit)+" needs renewing", "The CA's expiry at %s cuts short the %s, which cannot be renewed past that date. %s",
		renewal.FormatTime(limit.NotAfter), s.want.Title, remedy).on(actions...)
}
