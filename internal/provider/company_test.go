package provider_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

func TestACrossSignedCAAndAURI(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		const id = "spiffe://cluster.local/ns/a/sa/b"
		issuer, _, _ := fixture.CrossSigned()
		configure := func(name string) {
			c.Config(resource("leaf_cert", "leaf", "ca = "+pair(issuer)+"\nprofile = \"peer\"\nsans = [\"grpc://db.example/a\", "+acctest.Quote(name)+"]"))
		}
		configure("cluster.local")
		fixture.Says(t, c.Must("apply", "-auto-approve"), "A URL in sans gives only its host", "Some verifiers reject")

		// What the first release stored: the host for the URI, and one copy of the CA.
		chain := fixture.Must(pki.ParseCertificates(c.Attribute(theLeaf, "cert_pem")))
		fixture.Equal(t, "what follows the leaf", chain[1:].PEM(), issuer.Certs.PEM())
		c.Damage(theLeaf, "cert_pem", chain[:2].PEM())
		before, sans, _ := strings.Cut(c.Read(acctest.StateFile), `"sans"`)
		c.File(acctest.StateFile, before+`"sans"`+strings.Replace(sans, "cluster.local", id, 1))
		configure(id)
		fixture.Says(t, c.Settled(), "lacks its URI", "lack a cross-signed copy")

		c.Apply("-replace=" + theLeaf)
		fixture.Equal(t, "names", pki.SpecOf(c.Cert(theLeaf)).Names.Strings(), []string{"db.example", "URI:" + id})

		file := "ca = " + pair(issuer) + "\n" + server
		c.Config("ephemeral \"k8spki_kubeconfig\" \"admin\" {\n"+file+admin+"}\n", resource("kubeconfig", "token", file+"token = \"abc\"\nauto_renew = false"))
		fixture.Says(t, c.Must("plan"), "This concerns the admin kubeconfig", "auto_renew has no effect")
	})
}

func TestOlderServiceAccountKeysStayTrusted(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		current, older := fixture.Key(), fixture.RSAKey()
		configure := func(keys string) {
			c.Config(ca(""), resource("service_account_key", "key", "private_key_pem = "+acctest.Quote(keys)), config(server+account("a")),
				resource("roots", "roots", "running = true\nroots = { account = k8spki_service_account_key.key }"))
		}
		configure(current.PEM() + fixture.Must(pki.EncodePublicKeys(older.Public())))
		fixture.Says(t, c.Must("apply", "-auto-approve"), "A public key in private_key_pem is not trusted")
		minted := c.Attribute(theConfig, "token")

		configure(current.PEM() + older.PEM())
		c.Apply()
		id, jwks, err := token.Publish(current.Public(), older.Public())
		fixture.OK(t, err)
		fixture.Equal(t, "public keys", c.Attribute(theKey, "public_key_pem"), fixture.Must(pki.EncodePublicKeys(current.Public(), older.Public())))
		fixture.Equal(t, "the signer and the set", [2]string{c.Attribute(theKey, "key_id"), c.Attribute(theKey, "jwks")}, [2]string{id, jwks})
		fixture.Equal(t, "keys in the set", strings.Count(jwks, `"kid"`), 2)
		fixture.SameSecret(t, "the token", c.Attribute(theConfig, "token"), minted)

		configure(current.PEM())
		c.Refuses("would lose one of its older keys")
	})
}
