package provider_test

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func TestOnlyRealDriftReplacesALeaf(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		c.Config(ca(""), leaf(`sans = ["api.example.com", "10.0.0.9"]`))
		c.Plan().Does(actions{theCA: "create", theLeaf: "create"}, `+ "kubernetes.default.svc.cluster.local"`).Apply()
		fixture.Equal(t, "addresses", c.Attribute(theLeaf, "ip_addresses"), `["10.0.0.9","10.96.0.1"]`)
		serial := c.Attribute(theLeaf, "serial_number")

		c.Config(ca(""), leaf(`sans = ["IP:10.0.0.9, https://API.example.com.:6443", "", null, "10.0.0.9", "kubernetes"]
			service_cidrs = ["10.96.0.0/16"]
			cluster_domain = "Cluster.Local"
			key_algorithm = "ecdsa-p256"
			validity_period = "8760h"`))
		plan := c.Plan().Does(actions{theLeaf: "update"})
		fixture.Omits(t, plan.Text, "known after apply", "Warning")
		plan.Apply()
		fixture.Equal(t, "serial", c.Attribute(theLeaf, "serial_number"), serial)

		c.Config(ca(""), leaf(`sans = ["api.example.com", "10.1.2.3api.example.com"]`))
		c.Refuses("Invalid sans", `glued together, "10.1.2.3" and "api.example.com"`)

		c.Config(ca(""), leaf(`sans = ["api.example.com", "api2.example.com"]`))
		c.Plan().Does(actions{theLeaf: "replace"}, "apiserver certificate (serial "+serial[:8], "Replacing apiserver certificate: SANs changed: + api2.example.com, - 10.0.0.9").Apply()
		fixture.OK(t, c.Cert(theLeaf).VerifyHostname("api2.example.com"))

		c.Config(ca(""), leaf("key_algorithm = \"ECDSA-P384\"\nvalidity_period = \"30d\"\nservice_cidrs = [\"fd01::/108\", \"10.43.0.0/16\"]"))
		c.Plan().Does(actions{theLeaf: "replace"}, "key algorithm changed: ECDSA-P256 to ECDSA-P384", "validity changed: 365d to 30d").Apply()
		fixture.Equal(t, "dual-stack", c.Attribute(theLeaf, "ip_addresses"), `["fd01::1"]`)

		c.Plan("-replace="+theCA).Does(actions{theCA: "replace", theLeaf: "replace"}, "ca.cert_pem is not known until apply").Apply()
		fixture.SignedBy(t, c.Cert(theLeaf), c.Cert(theCA))
	})
}

func TestIssuerDrift(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		use := func(issuer pki.Pair) {
			c.Config(resource("leaf_cert", "leaf", "profile = \"front-proxy-client\"\nca = "+pair(issuer)))
		}
		root, spec := fixture.CA("root"), pki.CASpec("intermediate", nil)
		first := fixture.Sign(root, spec)
		use(first)
		c.Apply()
		issued := pki.Certificates{c.Cert(theLeaf)}

		renewed := first
		renewed.Certs = pki.Certificates{fixture.Must(root.Issuer().Issue(pki.Order{Spec: spec, Key: first.Key, Now: fixture.Now, Life: 900 * day}))}
		use(renewed)
		c.Plan().Does(actions{theLeaf: "update"}).Apply()
		fixture.Equal(t, "the same leaf, and the renewed intermediate", c.Attribute(theLeaf, "cert_pem"), issued.PEM()+renewed.Certs.PEM())

		use(fixture.Sign(root, spec))
		c.Plan().Does(actions{theLeaf: "replace"}, "issuer changed").Apply()
	})
}

func TestUnknownInputs(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		issuer := fixture.CA("kubernetes")
		const values = `{ name = "api.example.com", names = ["api.example.com"], early = "30d", auto = true, life = "90d", profile = "admin", nothing = tostring(null), key = `
		text := func(run int) []string {
			ca := "ca = { cert_pem = " + acctest.Quote(issuer.Certs.PEM()) + ", private_key_pem = terraform_data.later.output.key }\n"
			server := ca + "profile = \"server\"\n"
			return []string{
				later(run, values+acctest.Quote(issuer.Key.PEM())+"}"),
				resource("leaf_cert", "key", server+`sans = ["a.example"]`),
				resource("leaf_cert", "name", server+`sans = ["a.example", terraform_data.later.output.name]`),
				resource("leaf_cert", "names", server+`sans = terraform_data.later.output.names`),
				resource("leaf_cert", "life", server+"sans = [\"a.example\"]\nvalidity_period = terraform_data.later.output.life"),
				resource("leaf_cert", "window", server+"sans = [\"a.example\"]\nearly_renewal = terraform_data.later.output.early\nauto_renew = terraform_data.later.output.auto"),
				resource("leaf_cert", "unused", server+"sans = [\"a.example\"]\nnode_name = terraform_data.later.output.nothing"),
				resource("kubeconfig", "server", ca+admin+"server = terraform_data.later.output.name"),
				resource("kubeconfig", "identity", ca+"server = \"a.example\"\nprofile = terraform_data.later.output.profile\ntoken = terraform_data.later.output.nothing"),
				resource("kubeconfig", "token", ca+"server = \"a.example\"\ntoken = terraform_data.later.output.name"),
				resource("cert_request", "name", "profile = \"client\"\ncommon_name = terraform_data.later.output.name"),
				resource("bootstrap_token", "description", "validity_period = \"1y\"\ndescription = terraform_data.later.output.name"),
			}
		}
		c.Config(text(1)...)
		c.Apply()
		before := c.Attributes("serial_number")
		c.Config(text(2)...)
		c.Plan().Does(actions{
			theLater: "replace", "k8spki_leaf_cert.name": "replace", "k8spki_leaf_cert.names": "replace", "k8spki_leaf_cert.life": "replace",
			"k8spki_kubeconfig.identity": "replace", "k8spki_kubeconfig.token": "replace", "k8spki_cert_request.name": "replace",
			"k8spki_leaf_cert.window": "replace", "k8spki_leaf_cert.unused": "update", "k8spki_kubeconfig.server": "update", "k8spki_bootstrap_token.description": "update",
		}, "sans is not known until apply", "validity_period is not known until apply", "the identity is not known until apply").Apply()
		for _, kept := range []string{"k8spki_leaf_cert.key", "k8spki_leaf_cert.unused", "k8spki_kubeconfig.server"} {
			fixture.Equal(t, kept, c.Attribute(kept, "serial_number"), before[kept])
		}
	})
}

func TestDamageInState(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		const request, token = "k8spki_cert_request.request", "k8spki_bootstrap_token.token"
		c.Config(ca("keep_key = true"), leaf(""), config(server+admin), accountKey,
			resource("cert_request", "request", admin), resource("bootstrap_token", "token", ""))
		c.Apply()
		for _, damage := range [][2]string{{theLeaf, "cert_pem"}, {theConfig, "private_key_pem"}, {request, "cert_request_pem"}, {token, "token"}} {
			c.Damage(damage[0], damage[1], "garbage")
		}
		c.Plan().Does(actions{theLeaf: "replace", theConfig: "replace", request: "replace", token: "replace"},
			"certificate in state is damaged", "private key in state is damaged", "request in state is damaged", "token in state is damaged").Apply()
		c.Damage(theConfig, "kubeconfig_raw", "garbage")
		c.Plan().Does(actions{theConfig: "update"}).Apply()

		restore := c.Damage(theCA, "cert_pem", "garbage")
		c.Damage(theKey, "private_key_pem", "garbage")
		c.Refuses("Damaged cert_pem in state", "Damaged private_key_pem in state", "Restore an earlier version")
		restore()
		c.Settled()

		// Two ways out: the key from a backup, and starting over on purpose.
		backup, before := c.Attribute(theCA, "private_key_pem"), c.Attributes("serial_number")
		c.Damage(theCA, "private_key_pem", "garbage")
		c.Config(ca("keep_key = true\nprivate_key_pem = "+acctest.Quote(backup)), accountKey, leaf(""), config(server+admin))
		c.Apply()
		fixture.Equal(t, "serials", c.Attributes("serial_number"), before)
		c.Damage(theCA, "cert_pem", "garbage")
		c.Must("taint", theCA)
		c.Plan().Does(actions{theCA: "replace", theLeaf: "replace", theConfig: "replace"}).Apply()
	})
}
