package provider_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func TestKeepKey(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		c.Config(ca("validity_period = \"2y\"\nkey_algorithm = \"ECDSA-P384\""), leaf(""))
		c.Apply()
		oldCA, oldLeaf, key := c.Cert(theCA), c.Cert(theLeaf), c.Attribute(theCA, "private_key_pem")
		c.Config(ca("keep_key = true"), leaf(""))
		c.Plan().Does(actions{theCA: "update"}).Apply()
		fixture.Equal(t, "the certificate", c.Cert(theCA).Raw, oldCA.Raw)

		c.Clock.Advance(700 * day)
		c.Plan().Does(actions{theCA: "update", theLeaf: "replace"}, "The key stays").Apply()
		renewed := c.Cert(theCA)
		fixture.Equal(t, "it keeps its life", renewed.NotAfter, c.Clock.Now().Add(730*day))
		fixture.Equal(t, "key identifier", renewed.SubjectKeyId, oldCA.SubjectKeyId)
		fixture.SignedBy(t, oldLeaf, renewed)
		fixture.SignedBy(t, c.Cert(theLeaf), oldCA)

		c.Config(ca("keep_key = true\nearly_renewal = \"3y\""))
		c.Refuses("not shorter than the life (2y)")

		unknown := resource("ca", "ca", "keep_key = true\ncommon_name = terraform_data.later.output")
		c.Config(later(1, `"kubernetes"`), unknown)
		c.Plan().Does(actions{theCA: "update", theLater: "create", theLeaf: "delete"}, "common_name is not known").Apply()
		fixture.Equal(t, "the certificate under the same name", c.Cert(theCA).Raw, renewed.Raw)
		c.Config(later(2, `"renamed"`), unknown)
		c.Plan().Does(actions{theCA: "update", theLater: "replace"}).Apply()
		fixture.Equal(t, "names", c.Cert(theCA).DNSNames, []string{"renamed"})
		fixture.SameSecret(t, "the key throughout", c.Attribute(theCA, "private_key_pem"), key)

		c.Config(ca("keep_key = true\nkey_algorithm = \"ECDSA-P256\""))
		c.Plan().Does(actions{theCA: "replace", theLater: "delete"}, "despite keep_key").Apply()
	})
}

func TestAKeyOfOnesOwn(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		key := fixture.Key()
		both := func(body string) {
			c.Config(ca("keep_key = true\n"+body), resource("service_account_key", "key", body))
		}
		typed := fixture.Respellings()["CRLF"](fixture.PKCS8(key))
		both("private_key_pem = " + acctest.Quote(typed))
		c.Apply()
		fixture.SameSecret(t, "the stored key", c.Attribute(theCA, "private_key_pem"), typed)
		cert := c.Cert(theCA)
		both("")
		c.Settled()

		both("private_key_pem_wo = " + acctest.Quote(key.PEM()))
		c.Plan().Does(actions{theCA: "update", theKey: "update"}).Apply()
		fixture.Omits(t, c.Read(acctest.StateFile), "PRIVATE KEY")
		fixture.Equal(t, "the certificate", c.Cert(theCA).Raw, cert.Raw)
		c.Clock.Advance(3400 * day)
		c.Plan().Does(actions{theCA: "update"}).Apply()
		fixture.SameCA(t, c.Cert(theCA), cert)
		fixture.Differs(t, "the serial", c.Attribute(theCA, "serial_number"), cert.SerialNumber.String())
		fixture.Omits(t, c.Read(acctest.StateFile), "PRIVATE KEY")

		c.Config(ca("keep_key = true\nprivate_key_pem_wo = "+acctest.Quote(key.PEM())), leaf(""))
		c.Refuses("signing needs the CA's key")
		both("")
		c.Refuses("neither in state nor in the configuration")
		both("private_key_pem_wo = " + acctest.Quote(fixture.Key().PEM()))
		c.Refuses("not the key whose public half is in state")
		both("private_key_pem = " + acctest.Quote(fixture.Key().PEM()))
		c.Plan().Does(actions{theCA: "replace", theKey: "replace"}, "private_key_pem is another key", "Every token that the old key signed").Apply()
	})
}

func TestIntermediates(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		const root = "k8spki_ca.root"
		roots := resource("ca", "root", "common_name = \"Zürich 根\"\nkeep_key = true") + resource("ca", "other", "common_name = \"other\"\nkeep_key = false")
		c.Config(roots, ca("keep_key = true\nca = k8spki_ca.root"), leaf(""))
		fixture.Omits(t, c.Apply(), "Warning")
		fixture.Equal(t, "the leaf's file", c.Attribute(theLeaf, "cert_pem"), pki.Certificates{c.Cert(theLeaf), c.Cert(theCA)}.PEM())
		fixture.Equal(t, "the CA's file", strings.Count(c.Attribute(theCA, "cert_pem"), "BEGIN"), 1)
		fixture.SignedBy(t, c.Cert(theCA), c.Cert(root))
		first := c.Cert(theCA)

		c.Clock.Advance(3400 * day)
		c.Plan().Does(actions{root: "update", "k8spki_ca.other": "replace", theCA: "update", theLeaf: "replace"}).Apply()
		c.Config(roots, ca("keep_key = true\nca = k8spki_ca.other"))
		c.Plan().Does(actions{theCA: "update", theLeaf: "delete"}, "issuer changed").Apply()
		c.Config(roots, ca("keep_key = true"))
		c.Plan().Does(actions{theCA: "update"}, "sign itself").Apply()
		fixture.SignedBy(t, c.Cert(theCA), c.Cert(theCA))
		fixture.SameCA(t, c.Cert(theCA), first)
	})
}
