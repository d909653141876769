package credential

import (
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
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
		return wanted.Key.URI.Value != "" && wanted.Key.URI.Value != stored.KeyURI
	}
	return wanted.Key.URI.Value != "" || wanted.IssuerURI != ""
}

// LifeToAsk is the life that the decision would ask its issuer for. It is zero if there is none, or none is known yet.
func (d Decision) LifeToAsk(wanted Wanted, stored *Stored, now time.Time) time.Duration {
	if d.Action == Keep || d.Refusals != nil || wanted.Life.Unknown {
		return 0
	}
	return newCheckInput(wanted, stored, now).nextLife()
}

// storeKeyUnfit refuses arguments that describe another key or CA than the store's.
func storeKeyUnfit(s checkInput) findings {
	key := s.want.Key
	public, cert := key.public(), key.Certificate
	if s.have != nil && public == nil && key.URI.Value == s.stored.KeyURI {
		if public = s.have.Public; s.is(CA) {
			cert = s.have.Chain[0]
		}
	}
	switch name := s.want.Spec.Value.CommonName; {
	case key.URI.Value == "" || public == nil:
	case key.Algorithm.Value != "" && key.Algorithm.Value != pki.AlgorithmOf(public):
		return refusal(algorithmArgument, "the key in %s is %s, not %s; remove key_algorithm, or give another key", key.URI.Value, pki.AlgorithmOf(public), key.Algorithm.Value)
	case key.IsIssuer && name != "" && name != cert.Subject.CommonName:
		return refusal("common_name", "%s has the subject %s, which only its store can change; remove common_name, or set it to %q", key.URI.Value, pki.Name(cert), cert.Subject.CommonName)
	}
	return nil
}

// storeRenewedCA takes over the certificate of a CA that runs in a store, once that has another.
func storeRenewedCA(s checkInput) findings {
	if cert := s.want.Key.Certificate; cert != nil && s.holds(CA) && !cert.Equal(s.have.Chain[0]) {
		return reason("cert_pem", "%s has another certificate, valid until %s", s.want.Key.URI.Value, renewal.FormatTime(cert.NotAfter))
	}
	return nil
}

// cutByStore is nil unless a CA that runs in a store issued less life than it was asked for.
// A plan has asked that CA already, but its limit may have changed since.
func (s checkInput) cutByStore(got renewal.Span) error {
	asked, reached := s.now.Add(s.nextLife()), got.End.Add(s.endSlack())
	if !s.want.MayBeCut || s.issuerEndsBy(reached) || !reached.Before(asked) {
		return nil
	}
	return input.Blame("validity_period", "%s cuts certificates short: the %s would end at %s and not at %s; raise the mount's max_lease_ttl",
		s.want.IssuerURI, s.want.Title, renewal.FormatTime(got.End), renewal.FormatTime(asked))
}

// reissueInVault is the remedy for an issuer of Vault's PKI engine that ends.
func reissueInVault(uri string) string {
	return "Only Vault can renew " + uri + ": reissue it there with the same key and common name (`vault pki reissue`, or MOUNT/root/generate/existing for a root), " +
		"and give the new issuer the old one's name. Then apply with -replace on its k8spki_ca, which takes the new certificate; in existing_cas, put that into cert_pem"
}
