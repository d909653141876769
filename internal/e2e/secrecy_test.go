package e2e

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

const secretive = `
variable "pem" { type = map(string) }
variable "name" { type = string }
variable "life" { type = string }

import {
	to = k8spki_ca.imported
	id = var.pem.cert
}
resource "k8spki_ca" "imported" {
	common_name     = "kubernetes"
	private_key_pem = file("imported.key")
	keep_key        = true
	validity_period = var.life
}
resource "k8spki_ca" "write_only" {
	common_name        = var.name
	private_key_pem_wo = file("write-only.key")
}
resource "k8spki_leaf_cert" "leaf" {
	ca      = { cert_pem = var.pem.cert, private_key_pem = file("signing.key") }
	profile = "apiserver"
	sans    = [var.name]
}
resource "k8spki_cert_request" "request" {
	profile = "server"
	sans    = [var.name]
}
resource "k8spki_kubeconfig" "account" {
	ca              = k8spki_ca.imported
	server          = var.name
	validity_period = var.life
	service_account = { namespace = "hubs", name = "hub", uid = "11111111-2222-3333-4444-555555555555", signing_key = module.cluster.service_account_key }
}
data "k8spki_hub_registration" "hub" {
	target         = "argocd"
	cluster_name   = "edge"
	kubeconfig_raw = k8spki_kubeconfig.account.kubeconfig_raw
}
data "k8spki_cluster_secrets" "secrets" {
	target                  = "cluster-api"
	cluster_name            = "prod"
	ca_certs                = nonsensitive({ for name, ca in module.cluster.cas : name => ca.cert_pem })
	ca_keys                 = { for name, ca in module.cluster.cas : name => ca.private_key_pem }
	service_account_key_pem = module.cluster.service_account_key.private_key_pem
}
ephemeral "k8spki_kubeconfig" "short" {
	ca      = k8spki_ca.imported
	server  = var.name
	profile = "admin"
}
`

// The real binary runs here, since only its log lines pass through Terraform.
func TestNoSecretIsLoggedOrShown(t *testing.T) {
	t.Parallel()
	mirror := buildToday(t)
	for _, engine := range acctest.AtLeast(tfrun.Terraform) {
		t.Run(string(engine), func(t *testing.T) {
			c, ca, other := acctest.Installed(t, engine, mirror), fixture.CA("kubernetes"), fixture.Key().PEM()
			c.Config(secretive, cluster(arguments{
				"control_planes": `{ cp-1 = { addresses = ["192.0.2.11"] } }`, "deliver_ca_keys": "true", "worker_pools": "{ general = { token_validity = var.life } }",
				"extra_sans": "[var.name]", "validity_period": "var.life",
			}))
			c.Env = append(c.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+c.Dir+"/trace.log")
			var shown string
			secrets := fixture.Traces(other)
			apply := func(name, life string) {
				c.File("terraform.tfvars", "name = "+acctest.Quote(name)+"\nlife = "+acctest.Quote(life)+"\npem = { cert = "+acctest.Quote(ca.Certs.PEM())+" }\n")
				for name, key := range map[string]string{"imported.key": ca.Key.PEM(), "signing.key": ca.Key.PEM(), "write-only.key": other} {
					c.File(name, key)
				}
				shown += c.Must("apply", "-auto-approve")
				for _, key := range c.Attributes("private_key_pem") {
					if key != "null" {
						secrets = append(secrets, fixture.Traces(key)...)
					}
				}
				for _, token := range c.Attributes("token") {
					if token != "null" {
						secrets = append(secrets, token[strings.LastIndex(token, ".")+1:])
					}
				}
			}
			apply("a.example.com", "1y")
			apply("b.example.com", "2y")
			for phrase, key := range map[string]string{"does not match": other, "damaged": other[:len(other)-40], "not PEM": strings.Split(other, "\n")[1]} {
				c.File("signing.key", key)
				shown += c.Refuses(phrase)
			}
			c.File("signing.key", ca.Key.PEM())
			restore := c.Damage("k8spki_leaf_cert.leaf", "private_key_pem", other[:len(other)-40])
			shown += c.Plan().Does(acctest.Actions{"k8spki_leaf_cert.leaf": "replace"}, "the private key in state is damaged").Text
			restore()
			shown += c.Must("destroy", "-auto-approve")

			log := c.Read("trace.log")
			fixture.Says(t, log, `provider.terraform-provider-k8spki_v0.0.2: issued apiserver certificate of "cp-1"`, "tf_rpc=PlanResourceChange")
			fixture.Says(t, shown, "SANs changed", "validity changed", "(sensitive value)")
			// The ephemeral kubeconfig's key is never seen here, so no key at all may be there.
			fixture.Omits(t, shown+log, append(secrets, "PRIVATE KEY-----", "client-key-data")...)
		})
	}
}

func TestEachCAKeyIsInStateOnce(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		given := fixture.CA("etcd-ca")
		c.File("etcd.key", given.Key.PEM())
		c.Config(strings.TrimSuffix(cluster(arguments{
			"deliver_ca_keys": "true", "existing_cas": "{ etcd = { cert_pem = " + acctest.Quote(given.Certs.PEM()) + `, private_key_pem = file("etcd.key") } }`,
		}), acctest.ExposeModule), `resource "k8spki_ca" "intermediate" {
			ca          = module.cluster.cas.cluster
			common_name = "below"
		}`)
		c.Apply()
		state := c.Read(acctest.StateFile)
		copies := func(key string) (count int) {
			for _, trace := range fixture.Traces(key) {
				count += strings.Count(state, trace)
			}
			return count
		}
		counts := map[string]int{"given": copies(given.Key.PEM())}
		for address, key := range c.Attributes("private_key_pem") {
			if strings.Contains(address, "k8spki_ca.") || strings.Contains(address, "service_account_key") {
				counts[strings.TrimPrefix(address, "module.cluster.")] = copies(key)
			}
		}
		fixture.Equal(t, "copies", counts, map[string]int{
			"given": 0, "k8spki_ca.intermediate": 1, `k8spki_ca.this["cluster/0"]`: 1, `k8spki_ca.this["front-proxy/0"]`: 1, `k8spki_service_account_key.this["0"]`: 1,
		})
	})
}
