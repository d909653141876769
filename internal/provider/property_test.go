package provider_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// A run of Terraform costs far more than a resource, so each configuration holds many cases.

// settings draws valid lifetime arguments, from a minute to twenty years.
var settings = rapid.Custom(func(t *rapid.T) string {
	life := rapid.OneOf(rapid.IntRange(60, 7200), rapid.IntRange(7200, 20*365*86400), rapid.Just(3300), rapid.Just(365*86400)).Draw(t, "life")
	body := fmt.Sprintf("auto_renew = %t\n", rapid.IntRange(0, 5).Draw(t, "auto") != 3)
	if rapid.IntRange(0, 3).Draw(t, "has life") == 2 {
		return body
	}
	body += fmt.Sprintf("validity_period = \"%ds\"\n", life)
	if rapid.Bool().Draw(t, "has window") {
		body += fmt.Sprintf("early_renewal = \"%ds\"\n", life-rapid.IntRange(1, life).Draw(t, "until due"))
	}
	return body
})

func TestApplyThenPlanIsEmptyForAnySettingsAndClock(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		jump := rapid.OneOf(rapid.Int64Range(0, 7200), rapid.Int64Range(0, 12*365*86400))
		for round := range 4 {
			text := accountKey
			for i := range 8 {
				// Half of the cases keep their settings for two rounds, and so meet only the clock.
				draw := func(kind int) string { return settings.Example(1000*(round-round%2*(i%2)) + 10*i + kind) }
				name := fmt.Sprint("r", i)
				issuer := "ca = k8spki_ca." + name + "\n"
				parent := ""
				if i >= 6 {
					parent = fmt.Sprintf("ca = k8spki_ca.r%d\n", i-3)
				}
				// An expired CA is an error, so these always renew.
				text += resource("ca", name, parent+fmt.Sprintf("common_name = %q\nkeep_key = %t\n", name, i%4 != 0)+strings.Replace(draw(0), "false", "true", 1)) +
					resource("leaf_cert", name, issuer+"profile = \"apiserver\"\n"+draw(1)) +
					resource("kubeconfig", name, issuer+server+[]string{admin, account("a")}[i/2%2]+draw(2)) +
					resource("bootstrap_token", name, draw(3))
			}
			c.Config(text)
			c.Apply()
			c.Settled("-refresh=false")
			c.Clock.Advance(time.Duration(jump.Example(round)) * time.Second)
		}
		fixture.Equal(t, "credentials", len(c.Attributes("renew_at")), 32)
	})
}

func TestEveryPEMInputReadsTheSameHoweverItIsKept(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		issuer, signing := fixture.CA("ca"), fixture.Key()
		client := fixture.Sign(issuer, pki.Spec{CommonName: "zoe", Usage: pki.Client})
		clean := map[string]string{
			"ca": issuer.Certs.PEM(), "ca_key": issuer.Key.PEM(), "client": client.Certs.PEM(), "client_key": fixture.PKCS8(client.Key),
			"public": fixture.Must(pki.EncodePublicKeys(signing.Public())), "private": signing.PEM(),
		}
		const each, parent = "for_each = var.pem\n", "for_each = var.pem\nca = { cert_pem = each.value.ca, private_key_pem = each.value.ca_key }\n"
		c.Config(`variable "pem" { type = map(map(string)) }`,
			resource("ca", "stored", parent+"common_name = \"a\"\nprivate_key_pem = each.value.private"),
			resource("ca", "write_only", each+"common_name = \"a\"\nprivate_key_pem_wo = each.value.private"),
			resource("service_account_key", "key", each+"private_key_pem = each.value.private"),
			resource("leaf_cert", "leaf", parent+`profile = "apiserver"`),
			resource("kubeconfig", "admin", parent+server+admin+"trusted_ca_pem = each.value.ca"),
			resource("kubeconfig", "client", parent+server+"client_certificate = { cert_pem = each.value.client, private_key_pem = each.value.client_key }"),
			resource("kubeconfig", "account", parent+server+strings.Replace(account("a"), theKey, "{ public_key_pem = each.value.public, private_key_pem = each.value.private }", 1)))
		keep := func(respelled bool) {
			values := map[string]map[string]string{}
			for name, respell := range fixture.Respellings() {
				values[name] = maps.Clone(clean)
				for input, text := range clean {
					if respelled {
						values[name][input] = respell(text)
					}
				}
			}
			acctest.Variables(c, map[string]map[string]map[string]string{"pem": values})
		}
		outputs := func() []map[string]string {
			return []map[string]string{c.Attributes("cert_pem"), c.Attributes("kubeconfig_raw"), c.Attributes("jwks")}
		}
		keep(true)
		c.Apply()
		before := outputs()
		for _, respelled := range []bool{false, true} {
			keep(respelled)
			plan := c.Plan()
			fixture.Omits(t, plan.Text, "must be replaced", "known after apply")
			plan.Apply()
			for i, now := range outputs() {
				fixture.SameSecrets(t, "outputs", now, before[i])
			}
		}
	})
}
