package provider_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func ignoring(what string) string { return "\nlifecycle {\n ignore_changes = " + what + "\n}" }

func TestAnApplyIssuesFromThePlan(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		use := func(name, algorithm, life string) {
			c.Config(resource("ca", "ca", fmt.Sprintf("keep_key = true\ncommon_name = %q\nkey_algorithm = %q\nvalidity_period = %q", name, algorithm, life)+
				ignoring("[common_name, key_algorithm]")))
		}
		use("kubernetes", "ECDSA-P256", "10y")
		c.Must("apply", "-auto-approve")
		public := c.Attribute(theCA, "public_key_pem")
		use("renamed", "ECDSA-P384", "20y")
		plan := c.Plan().Does(actions{theCA: "update"}, "The key stays")
		fixture.Omits(t, plan.Text, "public_key_pem")
		plan.Apply()
		renewed := c.Cert(theCA)
		fixture.Equal(t, "key", fixture.PublicKey(renewed), public)
		fixture.Equal(t, "subject", renewed.Subject.String(), "CN=kubernetes")
		fixture.Equal(t, "expiry", renewed.NotAfter, c.Clock.Now().Add(20*365*day))
	})
}

func TestIgnoredChangesLeaveThePlanEmpty(t *testing.T) {
	acctest.EachWithOldest(t, func(_ *testing.T, c *testCase) {
		const issuer = "ca = k8spki_ca.ca\n"
		text := ca("keep_key = true"+ignoring("all")) + accountKey + resource("bootstrap_token", "token", ignoring("all")) +
			resource("cert_request", "request", admin+ignoring("all")) + resource("service_account_key", "ignored", `key_algorithm = "ECDSA-P256"`+ignoring("all"))
		for name, what := range map[string]string{"all": "all", "ca": "[ca]"} {
			text += resource("leaf_cert", name, issuer+"profile = \"apiserver\"\nsans = [var.name]"+ignoring(what)) +
				resource("leaf_cert", name+"_manual", issuer+"profile = \"apiserver\"\nauto_renew = false"+ignoring(what)) +
				resource("ca", "below_"+name, issuer+"common_name = \"below\"\nkeep_key = true\nvalidity_period = \"1y\""+ignoring(what)) +
				resource("kubeconfig", name, issuer+server+admin+ignoring(what)) +
				resource("kubeconfig", name+"_token", issuer+server+`token = "abc"`+ignoring(what)) +
				resource("kubeconfig", name+"_account", issuer+server+account("hub")+ignoring(map[string]string{"all": "all", "ca": "[service_account]"}[name]))
		}
		c.Config(text, `variable "name" { default = "a.example" }`)
		c.Apply()
		c.Plan("-var=name=b.example").Does(actions{"k8spki_leaf_cert.ca": "replace"})

		c.Clock.Advance(340 * day)
		c.Plan().Does(actions{
			"k8spki_leaf_cert.all": "replace", "k8spki_leaf_cert.ca": "replace", "k8spki_kubeconfig.all": "replace", "k8spki_kubeconfig.ca": "replace",
			"k8spki_kubeconfig.all_account": "replace", "k8spki_kubeconfig.ca_account": "replace", "k8spki_bootstrap_token.token": "replace",
			"k8spki_ca.below_all": "update", "k8spki_ca.below_ca": "update",
		}).Apply()
	})
}

func TestAKeyThatIsNotKnownYetReplacesACA(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		const source = "tls_private_key.key"
		c.Config("resource \"tls_private_key\" \"key\" {\n algorithm = \"ECDSA\"\n ecdsa_curve = \"P256\"\n}", ca("keep_key = true\nprivate_key_pem = "+source+".private_key_pem"))
		c.Must("apply", "-auto-approve")
		c.Plan("-replace="+source).Does(actions{source: "replace", theCA: "replace"}, "private_key_pem is not known until apply", "despite keep_key").Apply()
		fixture.Equal(t, "the CA's key", fixture.PublicKey(c.Cert(theCA)), c.Attribute(source, "public_key_pem"))
	}, "tls")
}

func TestAPlanWithUnknownsAppliesAfterRenewAtHasPassed(t *testing.T) {
	acctest.Each(t, func(_ *testing.T, c *testCase) {
		use := func(run int, early string) {
			c.Config(later(run, `{ server = "api.example.com", early = "`+early+`" }`), ca(""),
				config(admin+"server = "+theLater+".output.server"), leaf("early_renewal = "+theLater+".output.early"))
		}
		use(1, "30d")
		c.Must("apply", "-auto-approve")
		c.Clock.Advance(365*day*2/3 - time.Hour)
		use(2, "200d")
		plan := c.Plan().Does(actions{theLater: "replace", theConfig: "replace", theLeaf: "replace"}, "perhaps before this plan is applied", "early_renewal is not known until apply")
		c.Clock.Advance(2 * time.Hour)
		plan.Apply()
	})
}

func TestDeletionProtection(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		const request = "k8spki_cert_request.request"
		use := func(body string) {
			c.Config(ca(body), resource("service_account_key", "key", "key_algorithm = \"ECDSA-P256\"\n"+body),
				resource("cert_request", "request", "profile = \"ca\"\ncommon_name = \"sub\"\n"+body))
		}
		use("deletion_protection = true")
		c.Must("apply", "-auto-approve")
		keys := c.Attributes("private_key_pem")
		c.RefusesWith([]string{"-destroy"}, "Refused by deletion_protection", "add a moved block")

		use("deletion_protection = false")
		c.RefusesWith([]string{"-replace=" + theCA, "-replace=" + theKey, "-replace=" + request},
			`forbids replacing the CA "kubernetes"`, "forbids replacing the service-account key", `forbids replacing the ca request of "sub"`)
		c.Must("taint", theCA)
		text, _ := c.Run(t.Context(), "apply", "-auto-approve", "-target="+theCA)
		fixture.Says(t, text, "Refused by deletion_protection", "terraform untaint")
		c.Must("untaint", theCA)

		c.Plan().Does(actions{theCA: "update", theKey: "update", request: "update"}).Apply()
		fixture.SameSecrets(t, "keys", c.Attributes("private_key_pem"), keys)
		fixture.Says(t, c.Must("destroy", "-auto-approve"), "Destroying a private key for good")
	})
}

func TestARequestForACAKeepsItsKey(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		const request = "k8spki_cert_request.request"
		c.Config(resource("cert_request", "request", "profile = \"ca\"\ncommon_name = \"old\""))
		c.Must("apply", "-auto-approve")
		keys := c.Attributes("private_key_pem")
		c.Config(resource("cert_request", "request", "profile = \"ca\"\ncommon_name = \"new\""))
		c.Plan().Does(actions{request: "update"}, `"old" to "new"`, "The key stays").Apply()
		fixture.SameSecrets(t, "keys", c.Attributes("private_key_pem"), keys)
		spec, _, err := pki.ParseRequest(c.Attribute(request, "cert_request_pem"))
		fixture.OK(t, err)
		fixture.Equal(t, "name", spec.CommonName, "new")
	})
}
