package credential

import (
	"fmt"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// NeedsStore reports whether a decision that was made without asking any store must be made
// again with its answers. An idle plan never does.
func (d Decision) NeedsStore(wanted Wanted, stored *Stored) bool {
	switch {
	case d.Refusals != nil:
		return false
	case d.Action == Keep:
		return wanted.Key.URI != "" && wanted.Key.URI != stored.KeyURI
	}
	return wanted.Key.URI != "" || wanted.IssuerURI != ""
}

// storeKeyUnfit refuses arguments that describe another key or CA than the store's.
func storeKeyUnfit(s checkInput) findings {
	key := s.want.Key
	public, cert := key.public(), key.Certificate
	if s.have != nil && public == nil && key.URI == s.stored.KeyURI {
		if public = s.have.Public; s.is(CA) {
			cert = s.have.Chain[0]
		}
	}
	switch name := s.want.Spec.CommonName; {
	case key.URI == "" || public == nil:
	case key.Algorithm != "" && key.Algorithm != pki.AlgorithmOf(public):
		return refusal(algorithmArgument, "the key in %s is %s, not %s; remove key_algorithm, or give another key", key.URI, pki.AlgorithmOf(public), key.Algorithm)
	case key.IsIssuer && name != "" && name != cert.Subject.CommonName:
		return refusal("common_name", "%s has the subject %s, which only its store can change; remove common_name, or set it to %q", key.URI, pki.Name(cert), cert.Subject.CommonName)
	}
	return nil
}

// storeRenewedCA takes over the certificate of a CA that runs in a store, once that has another.
func storeRenewedCA(s checkInput) findings {
	if cert := s.want.Key.Certificate; cert != nil && s.holds(CA) && !cert.Equal(s.have.Chain[0]) {
		return reason("cert_pem", "%s has another certificate, valid until %s", s.want.Key.URI, renewal.FormatTime(cert.NotAfter))
	}
	return nil
}

// cutByStore is nil unless a CA that runs in a store issued less life than it was asked for.
func (s checkInput) cutByStore(got renewal.Span) *Message {
	asked, reached := s.now.Add(s.nextLife()), got.End.Add(s.endSlack())
	if !s.want.Policy.MayBeCut || s.issuerEndsBy(reached) || !reached.Before(asked) {
		return nil
	}
	return &Message{Summary: s.want.IssuerURI + " cuts certificates short", Text: fmt.Sprintf(
		"The %s ends at %s and not at %s, so it comes due at %s. Raise the mount's max_lease_ttl, or lower validity_period.",
		s.want.Title, renewal.FormatTime(got.End), renewal.FormatTime(asked), renewal.FormatTime(s.want.Policy.RenewAt(got)))}
}
