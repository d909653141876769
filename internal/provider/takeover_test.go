package provider_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func importing(address, id string) string {
	return fmt.Sprintf("import {\n to = %s\n id = %s\n}\n", address, acctest.Quote(id))
}

func TestImportKeepsWhatItIsGiven(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		foreign := fixture.ForeignCA(func(cert *x509.Certificate) {
			cert.Subject = pkix.Name{CommonName: "kubernetes", Organization: []string{"a", "b"}, Country: []string{"CH"}}
			cert.PermittedDNSDomains = []string{"example.com"}
		})
		block, key := importing(theCA, foreign.Certs.PEM()), "private_key_pem = "+acctest.Quote(foreign.Key.PEM())+"\n"
		for body, phrase := range map[string]string{
			"": "neither in state nor in the configuration",
			"private_key_pem = " + acctest.Quote(fixture.Key().PEM()):    "not the key of what was imported",
			"private_key_pem_wo = " + acctest.Quote(fixture.Key().PEM()): "not the key of what was imported",
			key + `organization = "a"`:                                   "leave organization out",
			key + `key_algorithm = "RSA-2048"`:                           "remove key_algorithm",
			key + "ca = " + pair(fixture.CA("other")):                    "did not sign the imported certificate",
		} {
			c.Config(block, ca(body))
			c.Refuses(phrase)
		}
		c.Config(importing(theCA, fixture.Sign(fixture.CA("x"), pki.Spec{CommonName: "leaf", Usage: pki.Client}).Certs.PEM()), ca(key))
		c.Refuses("is a leaf")

		public := fixture.Must(pki.EncodePublicKeys(fixture.RSAKey().Public()))
		account := importing(theKey, public) + resource("service_account_key", "key", "private_key_pem_wo = "+acctest.Quote(fixture.RSAKey().PEM()))
		c.Config(block, ca(key+"keep_key = true\nvalidity_period = \"10y\""), account)
		c.Plan().Does(actions{theCA: "update", theKey: "update"}, "keeps its life").Apply()
		fixture.Equal(t, "certificate", c.Attribute(theCA, "cert_pem"), foreign.Certs.PEM())
		fixture.Equal(t, "public key", c.Attribute(theKey, "public_key_pem"), public)

		c.Config(ca(key+"keep_key = true\nvalidity_period = \"20y\""), account)
		c.Plan().Does(actions{theCA: "update"}, "validity changed").Apply()
		fixture.Equal(t, "the same CA", pki.SameCA(c.Cert(theCA), foreign.Certs[0]), true)
		fixture.Equal(t, "its constraints", c.Cert(theCA).PermittedDNSDomains, []string{"example.com"})
		fixture.Equal(t, "its expiry", c.Cert(theCA).NotAfter, c.Clock.Now().Add(20*365*day))
	})
}

func TestAnImportedIntermediateNeverSignsItself(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		intermediate := fixture.Sign(fixture.CA("root"), pki.CASpec("kubernetes", nil))
		body := "keep_key = true\nprivate_key_pem = " + acctest.Quote(intermediate.Key.PEM()) + "\n"
		c.Config(ca(body))
		c.Must("import", theCA, intermediate.Certs.PEM())
		c.Plan().Does(actions{theCA: "update"}).Apply()
		c.Clock.Advance(360 * day)
		fixture.Says(t, c.Settled(), "Not renewing", "parent is not given")
		c.Config(ca(body + `validity_period = "5y"`))
		c.Refuses("parent is not given")
	})
}

func TestMovedFromHashicorpTLS(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		c.Config(`
			resource "tls_private_key" "ca" { algorithm = "RSA" }
			resource "tls_private_key" "sa" { algorithm = "RSA" }
			resource "tls_private_key" "old" {
				algorithm = "ECDSA"
				ecdsa_curve = "P256"
			}
			resource "tls_self_signed_cert" "ca" {
				private_key_pem = tls_private_key.ca.private_key_pem
				is_ca_certificate = true
				validity_period_hours = 8760
				allowed_uses = ["cert_signing", "digital_signature"]
				subject {
					common_name = "kubernetes"
					organization = "bootkube"
				}
			}
			resource "tls_cert_request" "old" {
				private_key_pem = tls_private_key.old.private_key_pem
				subject { common_name = "admin" }
			}
			resource "tls_locally_signed_cert" "old" {
				cert_request_pem = tls_cert_request.old.cert_request_pem
				ca_cert_pem = tls_self_signed_cert.ca.cert_pem
				ca_private_key_pem = tls_private_key.ca.private_key_pem
				validity_period_hours = 100
				allowed_uses = ["client_auth"]
			}`)
		c.Apply()
		c.Clock.Advance(day)
		oldCA, oldLeaf, keys := c.Cert("tls_self_signed_cert.ca"), c.Cert("tls_locally_signed_cert.old"), c.Attributes("private_key_pem")
		public := c.Attribute("tls_private_key.sa", "public_key_pem")

		moves := "moved {\n from = tls_self_signed_cert.ca\n to = k8spki_ca.ca\n}\nmoved {\n from = tls_private_key.sa\n to = " + theKey + "\n}\n"
		key := resource("service_account_key", "key", "")
		c.Config(moves, ca("keep_key = true"), key, leaf(""))
		c.Plan().Does(actions{
			theCA: "update", theKey: "update", theLeaf: "create",
			"tls_private_key.ca": "delete", "tls_private_key.old": "delete", "tls_cert_request.old": "delete", "tls_locally_signed_cert.old": "delete",
		}).Apply()
		fixture.Equal(t, "certificate", c.Cert(theCA).Equal(oldCA), true)
		fixture.Equal(t, "public key", c.Attribute(theKey, "public_key_pem"), public)

		c.Config(ca("keep_key = true\nvalidity_period = \"10y\""), key, leaf(""))
		c.Plan().Does(actions{theCA: "update", theLeaf: "replace"}, "validity changed: 365d to 10y").Apply()
		fixture.Equal(t, "old and new verify alike", pki.IssuedBy(oldLeaf, c.Cert(theCA)) && pki.IssuedBy(c.Cert(theLeaf), oldCA), true)
		fixture.Equal(t, "the same keys", c.Attribute(theCA, "private_key_pem") == keys["tls_private_key.ca"] && c.Attribute(theKey, "private_key_pem") == keys["tls_private_key.sa"], true)
	}, "tls")
}
