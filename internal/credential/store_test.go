package credential_test

import (
	"crypto"
	"crypto/x509"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// inStore gives a credential a key that a store has answered with.
func inStore(start func() credential.Wanted) func() credential.Wanted {
	return func() credential.Wanted {
		wanted := start()
		wanted.Key.Argument, wanted.Key.URI.Value, wanted.Key.Signer = credential.KeyURIArgument, "hashivault://ca", fixture.Key()
		return wanted
	}
}

func vaultIssuer() credential.Wanted {
	wanted := keptCA()
	wanted.Spec.Value = pki.CASpec("", nil)
	wanted.Key.Argument, wanted.Key.URI.Value, wanted.Key.IsIssuer, wanted.Key.Certificate = credential.KeyURIArgument, "vaultpki://pki/ca", true, theCA.Certs[0]
	return wanted
}

func TestKeysInAStore(t *testing.T) {
	check(t, []row{
		{"a renewal", inStore(keptCA), func(w *world) { w.wait(9 * year) }, update, "The key stays"},
		{"the same key elsewhere", inStore(keptCA), func(w *world) { w.Key.URI.Value = "awskms:///alias/ca" }, keep, ""},
		{"from state to a store", keptCA, func(w *world) {
			w.Key.Argument, w.Key.URI.Value, w.Key.Signer = credential.KeyURIArgument, "hashivault://ca", w.storedKey()
		}, keep, ""},
		{"another key", inStore(keptCA), func(w *world) { w.Key.URI.Value, w.Key.Signer = "hashivault://other", fixture.Key() }, replace, "key_uri is another key"},
		{"an unknown URI", inStore(keptCA), func(w *world) { w.Key.URI, w.Key.Signer = input.Unknown[string](), nil }, replace, "key_uri is not known"},
		{"no URI any more", inStore(keptCA), func(w *world) { w.Key = keptCA().Key }, refused, "the key is in hashivault://ca|put key_uri back"},
		{"another algorithm", inStore(keptCA), func(w *world) { w.Key.Algorithm.Value, w.Key.Signer = pki.RSA2048, nil }, refused, "is ECDSA-P256, not RSA-2048"},
		{"a CA request's name", inStore(caRequest), func(w *world) { w.Spec.Value = pki.CASpec("other", nil) }, update, "The key stays"},
		{"a leaf's request leaves the store", inStore(request), func(w *world) { w.Key = usualKey }, replace, "no longer to be in a key store"},

		{"an issuer", vaultIssuer, func(w *world) { w.Key.Certificate = nil }, keep, ""},
		{"an issuer under another name", vaultIssuer, func(w *world) { w.Spec.Value = pki.CASpec("other", nil) }, refused, `set it to "kubernetes"`},
		{"an issuer that is due", vaultIssuer, func(w *world) { w.wait(9 * year) }, keep, "Not renewing|Only Vault can renew vaultpki://pki/ca"},
		{"an issuer that was reissued", vaultIssuer, func(w *world) {
			w.wait(9 * year)
			w.Key.Certificate = fixture.CAWithKey("kubernetes", theCA.Key).Certs[0]
		}, update, "has another certificate|verify against the old and the new"},
	})
}

func TestOnlyAPlanThatIssuesOrMovesAKeyNeedsTheStore(t *testing.T) {
	signedInStore := func() credential.Wanted { w := leaf(); w.IssuerURI = "hashivault://ca"; return w }
	var asked []string
	for _, test := range []struct {
		name   string
		start  func() credential.Wanted
		change func(*world)
	}{
		{"idle CA", inStore(keptCA), func(w *world) { w.wait(year) }},
		{"idle issuer", vaultIssuer, func(w *world) { w.wait(year) }},
		{"idle leaf", signedInStore, func(w *world) { w.IssuerURI = "hashivault://moved" }},
		{"local leaf", leaf, func(w *world) { w.wait(year) }},
		{"moved CA", inStore(keptCA), func(w *world) { w.Key.URI.Value = "hashivault://moved" }},
		{"due issuer", vaultIssuer, func(w *world) { w.wait(9 * year) }},
		{"due leaf", signedInStore, func(w *world) { w.wait(year) }},
	} {
		w := apply(test.start(), nil, fixture.Now)
		w.Key.Signer, w.Key.Certificate = nil, nil
		if test.change(w); credential.Decide(w.Wanted, &w.stored, w.now).NeedsStore(w.Wanted, &w.stored) {
			asked = append(asked, test.name)
		}
	}
	fixture.Equal(t, "who needs the store", asked, []string{"moved CA", "due issuer", "due leaf"})
}

// stingy signs for at most 32 days, as a mount of Vault's does by default.
type stingy struct{ pki.SignerAuthority }

func (s stingy) Certify(template, ca *x509.Certificate, subject crypto.Signer) (*x509.Certificate, error) {
	template.NotAfter = fixture.Now.Add(32 * day)
	return s.SignerAuthority.Certify(template, ca, subject)
}

func TestALifeThatTheStoreCutsShort(t *testing.T) {
	inVault := func() credential.Wanted {
		w := leaf()
		w.IssuerURI, w.MayBeCut, w.Life.Value, w.Early.Value = "vaultpki://pki/ca", true, year, new(90*day)
		return w
	}
	cut := inVault()
	cut.Issuer.Value.Authority = stingy{pki.SignerAuthority{Signer: theCA.Key}}
	_, err := credential.Issue(cut, nil, fixture.Now)
	fixture.Refused(t, err, "vaultpki://pki/ca cuts certificates short", "max_lease_ttl")

	// Releases stored such a certificate, and only warned.
	after := func(days time.Duration) func(*world) {
		return func(w *world) {
			short := leaf()
			short.Life.Value = 32 * day
			w.stored = apply(short, nil, fixture.Now).stored
			w.stored.ValidityPeriod = "365d"
			w.wait(days * day)
		}
	}
	check(t, []row{
		{"is not renewed at once", inVault, after(21), keep, ""},
		{"is renewed with a third left", inVault, after(22), replace, "due for renewal"},
	})
}

func TestOnlyVaultRenewsItsIssuer(t *testing.T) {
	underEnding := func() credential.Wanted {
		w := leaf()
		w.Issuer.Value, w.IssuerURI, w.MayBeCut = new(fixture.ThirdPartyCA(fixture.EndsIn(30)).Issuer()), "vaultpki://pki/ca", true
		return w
	}
	const remedy = "Only Vault can renew vaultpki://pki/ca|same key|!validity_period"
	check(t, []row{
		{"about to end", underEnding, func(*world) {}, keep, remedy},
		{"ended", underEnding, func(w *world) { w.wait(31 * day) }, refused, remedy},
	})
}
