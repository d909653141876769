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
	acctest.Either(t, func(t *testing.T, c *testCase) {
		imported := fixture.ThirdPartyCA(func(cert *x509.Certificate) {
			cert.Subject = pkix.Name{CommonName: "kubernetes", Organization: []string{"a", "b"}, Country: []string{"CH"}}
			cert.PermittedDNSDomains = []string{"example.com"}
		})
		block, key := importing(theCA, imported.Certs.PEM()), "private_key_pem = "+acctest.Quote(imported.Key.PEM())+"\n"
		for body, phrase := range map[string]string{
			"":                         "neither in state nor in the configuration",
			key + `organization = "a"`: "leave organization out",
		} {
			c.Config(block, ca(body))
			c.Refuses(phrase)
		}
		c.Config(importing(theCA, fixture.Sign(fixture.CA("x"), pki.Spec{CommonName: "leaf", Usage: pki.Client}).Certs.PEM()), ca(key))
		c.Refuses("is a leaf")

		public := fixture.Must(pki.EncodePublicKeys(fixture.RSAKey().Public()))
		account := importing(theKey, public) + resource("service_account_key", "key", "private_key_pem_wo = "+acctest.Quote(fixture.RSAKey().PEM()))
		c.Config(block, ca(key+"validity_period = \"10y\""), account)
		c.Plan().Does(actions{theCA: "update", theKey: "update"}, "keeps its life").Apply()
		fixture.Equal(t, "certificate", c.Attribute(theCA, "cert_pem"), imported.Certs.PEM())
		fixture.Equal(t, "public key", c.Attribute(theKey, "public_key_pem"), public)

		c.Config(ca(key+"validity_period = \"20y\""), account)
		c.Plan().Does(actions{theCA: "update"}, "validity changed").Apply()
		fixture.SameCA(t, c.Cert(theCA), imported.Certs[0])
		fixture.Equal(t, "its constraints", c.Cert(theCA).PermittedDNSDomains, []string{"example.com"})
		fixture.Equal(t, "its expiry", c.Cert(theCA).NotAfter, c.Clock.Now().Add(20*365*day))
	})
}

func TestAnImportedIntermediateNeverSignsItself(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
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
