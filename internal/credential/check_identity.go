package credential

import (
	"errors"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func kindChanged(s checkInput) findings {
	switch {
	case !s.exists || s.sameKind():
		return nil
	case s.want.Kind.Unknown, s.want.identityUnknown():
		return reason("cert_pem", "the identity is not known until apply")
	case s.is(BootstrapToken):
		return reason("token", "the token in state is damaged")
	}
	return reason(s.want.IdentityArguments[0], "the identity changed to %s", s.want.IdentityArguments[0])
}

// damaged replaces what cannot be read, unless a cluster's trust may rest on it.
func damaged(s checkInput) findings {
	blamed, isDamaged := errors.AsType[*input.Error](s.damage)
	switch {
	case !isDamaged:
		return nil
	case s.isRoot():
		return damagedRoot(blamed.Input, blamed)
	}
	return reason(blamed.Input, "%s", blamed)
}

func identityChanged(s checkInput) findings {
	want := s.want
	switch {
	case s.have == nil || s.stored.Adopted || want.Key.IsIssuer:
		return nil
	case want.identityUnknown():
		return unknown(want.IdentityArguments...)
	case s.hasHostsForURIs():
		kept := want.Spec.Value
		kept.Names = s.have.spec.Names
		return append(reasons(kept.Drift(s.have.spec), want.IdentityArguments...), warning("A certificate lacks its URI",
			"The %s has only the host of %s. It is kept, and gets the URI when it is next replaced; -replace does that now. "+
				"If a client connects to that host, add the host to sans first.", s.label(), input.List(want.Spec.Value.Names.URIs)).on(Keep)...)
	case s.is(Leaf, Request):
		return reasons(want.Spec.Value.Drift(s.have.spec), want.IdentityArguments...)
	case s.is(CA):
		return reasons(s.subjectDrift(), want.IdentityArguments...)
	case s.is(AccountToken):
		return reasons(want.Account.Value.Drift(s.have.account), want.IdentityArguments...)
	case s.is(GivenToken) && want.Token.Value != s.have.Token:
		return reason("token", "the token changed")
	case s.is(GivenCertificate) && !want.Certificate.Value.Certs[0].Equal(s.have.Chain[0]):
		return reason("client_certificate", "the client certificate changed")
	}
	return nil
}

// hasHostsForURIs recognises what a release that knew no URIs made of the same names.
func (s checkInput) hasHostsForURIs() bool {
	want, have := s.want.Spec.Value.Names, s.have.spec.Names
	if !s.is(Leaf, Request) || len(want.URIs) == 0 || len(have.URIs) > 0 {
		return false
	}
	before, _ := input.ParseSANs(s.stored.SANs)
	return slices.Equal(before.URIs, want.URIs) && slices.Equal(want.AsHosts().Strings(), have.Strings())
}

// adoptedAnotherCA refuses a configuration that describes another CA than the one it takes over.
func adoptedAnotherCA(s checkInput) findings {
	if !s.holds(CA) || !s.stored.Adopted {
		return nil
	}
	var found findings
	cert := s.have.Chain[0]
	if len(s.subjectDrift()) > 0 && !s.want.Key.IsIssuer {
		found = refusal("common_name", "the imported certificate's subject is %s; set common_name = %q, and leave organization out", pki.Name(cert), cert.Subject.CommonName)
	}
	if s.issuerKnown() && !pki.IssuedBy(cert, s.want.Issuer.Value.Certs[0]) {
		found = append(found, refusal("ca", "CA %s did not sign the imported certificate, whose issuer is %q; give that CA, or remove ca",
			pki.Name(s.want.Issuer.Value.Certs[0]), cert.Issuer.String())...)
	}
	return found
}

// nameIsEmpty lets an imported CA that never had a common name renew without one.
func nameIsEmpty(s checkInput) findings {
	if !s.is(CA) || s.want.Key.IsIssuer || s.want.Key.IsUnknown() || s.want.Spec.Value.CommonName != "" || s.want.awaits("common_name") || s.keepsKey() && s.have.spec.CommonName == "" {
		return nil
	}
	return refusal("common_name", "the name is empty; give one such as %q", "kubernetes").onIssue()
}
