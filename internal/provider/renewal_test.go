package provider_test

import (
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func TestEveryCredentialRenewsInItsWindow(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		const life = "validity_period = \"8h\"\n"
		c.Config(ca(""), accountKey, leaf(life), config(life+server+admin),
			resource("kubeconfig", "user", "ca = k8spki_ca.ca\n"+life+server+`user = "zoe"`),
			resource("kubeconfig", "account", "ca = k8spki_ca.ca\n"+life+server+account("argocd")),
			resource("bootstrap_token", "token", life))
		all := actions{theLeaf: "replace", theConfig: "replace", "k8spki_kubeconfig.user": "replace", "k8spki_kubeconfig.account": "replace", "k8spki_bootstrap_token.token": "replace"}
		c.Apply()
		const window = 320 * time.Minute
		fixture.Equal(t, "renew_at", c.Attribute(theLeaf, "renew_at"), c.Clock.Now().Add(window).Format(time.RFC3339))

		for _, refresh := range []string{"-refresh=true", "-refresh=false"} {
			c.Clock.Advance(window - time.Second)
			c.Settled(refresh)
			c.Clock.Advance(time.Second)
			c.Plan(refresh).Does(all, "Replacing admin kubeconfig: due for renewal", "Replacing kubeconfig: due for renewal", "has been due for renewal since").Apply()
			fixture.Equal(t, "expiry", c.Cert(theConfig).NotAfter, c.Clock.Now().Add(8*time.Hour))
		}
	})
}

func TestASavedPlanAppliesAfterRenewAtHasPassed(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		for _, refresh := range []string{"-refresh=true", "-refresh=false"} {
			c.Config(ca("keep_key = true"), leaf(""), config(server+admin))
			c.Apply()
			before := c.Attributes("serial_number")
			c.Config(ca("keep_key = true\nearly_renewal = \"300d\""), leaf(`early_renewal = "100d"`), config(admin+`server = "lb.example.com"`))
			c.Plan(refresh).Does(actions{theCA: "update", theLeaf: "update", theConfig: "update"})
			c.Clock.Advance(3400 * day)
			c.Must("apply", acctest.PlanFile)
			fixture.Equal(t, "serials", c.Attributes("serial_number"), before)

			c.Plan(refresh).Does(actions{theCA: "update", theLeaf: "replace", theConfig: "replace"}, `Renewing in place CA "kubernetes"`)
			c.Clock.Advance(day)
			c.Must("apply", acctest.PlanFile)
			c.Settled()
		}
	})
}

func TestEditingTheWindow(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		c.Config(ca(""), leaf(""))
		c.Apply()
		c.Clock.Advance(100 * day)
		c.Config(ca(""), leaf(`early_renewal = "264d"`))
		c.Plan().Does(actions{theLeaf: "update"}).Apply()
		fixture.Equal(t, "renew_at", c.Attribute(theLeaf, "renew_at"), c.Clock.Now().Add(day).Format(time.RFC3339))
		c.Config(ca(""), leaf(`early_renewal = "266d"`))
		c.Plan().Does(actions{theLeaf: "replace"}, "due for renewal").Apply()
	})
}

func TestWithoutAutoRenewACredentialRunsOut(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		colleague := server + "user = \"zoe\"\nvalidity_period = \"7d\"\n"
		const alarm = `check "renewal" {
			assert {
				condition = !k8spki_kubeconfig.config.ready_for_renewal
				error_message = "The alarm rings."
			}
		}`
		c.Config(ca(""), config(colleague+"auto_renew = false"), alarm)
		fixture.Omits(t, c.Apply(), "The alarm rings")
		c.Clock.Advance(8 * day)
		fixture.Says(t, c.Settled("-refresh=false"), `Not renewing kubeconfig of "zoe"`, "it expired at", "auto_renew is false")
		fixture.Says(t, c.Apply("-refresh-only"), "The alarm rings")

		ended := c.Attribute(theConfig, "cert_pem")
		renewedCA := ca(`validity_period = "20y"`)
		c.Config(renewedCA, config(colleague+"auto_renew = false"))
		c.Plan().Does(actions{theCA: "update", theConfig: "update"}, "auto_renew is false").Apply()
		fixture.Equal(t, "the certificate after its CA's renewal", c.Attribute(theConfig, "cert_pem"), ended)
		c.Config(renewedCA, config(colleague))
		c.Plan().Does(actions{theConfig: "replace"}).Apply()
	})
}
