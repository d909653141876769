package keystore

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// clockSkew is how far the dates of an issuer that runs elsewhere may lie ahead of ours.
const clockSkew = 5 * time.Minute

// issuer is the Authority of a CA that makes its certificates itself, from requests.
type issuer struct{ session }

// Certify implements pki.Authority. The issuer chooses the serial number and the start, and may
// end the certificate sooner than the template does. Any other difference is an error.
func (i issuer) Certify(template, ca *x509.Certificate, subject crypto.Signer) (*x509.Certificate, error) {
	// crypto/x509 encodes usages only for a certificate, so the request is copied from one.
	throwaway, err := pki.ECDSAP256.Generate()
	if err != nil {
		return nil, err
	}
	model, err := pki.SignerAuthority{Signer: throwaway}.Certify(template, template, subject)
	if err != nil {
		return nil, err
	}
	request, err := requestFor(model, subject)
	if err != nil {
		return nil, err
	}
	return call(i.session, func(ctx context.Context) (*x509.Certificate, error) {
		cert, err := i.version.certify(ctx, model, request)
		if err != nil {
			return nil, err
		}
		if !pki.IssuedBy(cert, ca) {
			return nil, otherKey(fmt.Sprintf("the certificate came from %q, and CA %s does not verify it", cert.Issuer, pki.Name(ca)))
		}
		changes := differences(model, cert)
		// A renewed CA is known to those below it by these bytes.
		if template.RawSubject != nil && !bytes.Equal(cert.RawSubject, template.RawSubject) {
			changes = append(changes, "the subject is encoded in another way")
		}
		if changes != nil {
			return nil, fmt.Errorf("the issuer did not sign what was asked for (%s); check its settings and both clocks, or keep the CA's key in Transit", strings.Join(changes, "; "))
		}
		return cert, nil
	})
}

func (i issuer) checkLife(life time.Duration) error {
	ca := i.version.certs[0]
	if !time.Now().Add(2 * endMargin).Before(ca.NotAfter) {
		return i.stores.report(i.uri, fmt.Errorf("the issuer ends on %s, and can sign nothing more; reissue it in Vault with the same key and name", ca.NotAfter.Format(time.RFC3339)))
	}
	cert, err := i.version.trials.get(i.ctx, life, func() (*x509.Certificate, error) {
		key, err := pki.ECDSAP256.Generate()
		if err != nil {
			return nil, err
		}
		now := time.Now()
		// The trial certificate has no name and is for servers only, so it is useless even to someone who has its key.
		return i.Certify(&x509.Certificate{
			Subject: pkix.Name{CommonName: "k8spki checks this issuer"}, NotBefore: now, NotAfter: now.Add(life),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}, ca, key)
	})
	if err != nil {
		return err
	}
	got := cert.NotAfter.Sub(cert.NotBefore)
	if got+clockSkew >= life || ca.NotAfter.Sub(cert.NotAfter) <= clockSkew {
		return nil
	}
	return i.stores.report(i.uri, fmt.Errorf("its mount cuts a certificate's life from %s to %s, so nodes would need renewing that much sooner; run `vault secrets tune -max-lease-ttl=%.0fh %s`. "+
		"If that limit is meant, set validity_period = %[2]q", renewal.FormatDuration(life), renewal.FormatDuration(got.Truncate(time.Minute)), math.Ceil(life.Hours()), i.uri.place))
}

func requestFor(model *x509.Certificate, subject crypto.Signer) (string, error) {
	// The issuer copies all that a request asks for, and only the holder of the key can write one.
	if theirs, isForeign := subject.(pki.Request); isForeign {
		return theirs.AsksFor(pki.SpecOf(model))
	}
	subjectKeyID, authorityKeyID := asn1.ObjectIdentifier{2, 5, 29, 14}, asn1.ObjectIdentifier{2, 5, 29, 35}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		RawSubject: model.RawSubject,
		ExtraExtensions: slices.DeleteFunc(slices.Clone(model.Extensions), func(e pkix.Extension) bool {
			return e.Id.Equal(subjectKeyID) || e.Id.Equal(authorityKeyID)
		}),
	}, subject)
	if err != nil {
		return "", fmt.Errorf("signing the request: %w", err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})), nil
}

// differences says, one phrase each, where cert would not serve for model.
func differences(model, cert *x509.Certificate) []string {
	changes := pki.SpecOf(cert).Drift(pki.SpecOf(model))
	if !pki.SameKey(cert.PublicKey, model.PublicKey) {
		changes = append(changes, "the key is another")
	}
	if cert.KeyUsage&model.KeyUsage != model.KeyUsage {
		changes = append(changes, "a key usage is missing")
	}
	if cert.NotAfter.After(model.NotAfter.Add(clockSkew)) {
		changes = append(changes, "it ends late, on "+cert.NotAfter.Format(time.RFC3339))
	}
	if now := time.Now(); cert.NotBefore.After(now.Add(clockSkew)) || !cert.NotAfter.After(now) {
		changes = append(changes, fmt.Sprintf("it is valid from %s to %s, and not now", cert.NotBefore.Format(time.RFC3339), cert.NotAfter.Format(time.RFC3339)))
	}
	return changes
}
