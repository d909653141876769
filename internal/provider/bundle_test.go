package provider_test

import (
	"fmt"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

const (
	threeCAs = `
resource "k8spki_ca" "all" {
  for_each    = toset(["cluster", "etcd", "front-proxy"])
  common_name = each.key
}
locals {
  certs = { for name, ca in k8spki_ca.all : name => ca.cert_pem }
  keys  = { for name, ca in k8spki_ca.all : name => ca.private_key_pem }
}
`
	theBundle = "data.k8spki_cluster_bundle.node"
)

func TestTheBundleChecksWholeResources(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		use := func(host string) {
			const issuer = "ca = k8spki_ca.all[\"cluster\"]\n"
			c.Config(threeCAs, resource("leaf_cert", "leaf", issuer+"profile = \"apiserver\"\nsans = [\"api.example.com\"]"),
				resource("kubeconfig", "config", issuer+admin+fmt.Sprintf("server = %q", host)), `
				locals { kubeconfigs = [k8spki_kubeconfig.config, null] }
				data "k8spki_cluster_bundle" "node" {
					ca_certs     = local.certs
					ca_keys      = local.keys
					certificates = [k8spki_leaf_cert.leaf]
					kubeconfigs  = local.kubeconfigs
					extra_files  = {}
					base_config  = ""
				}
				output "bundle" {
					value     = data.k8spki_cluster_bundle.node
					sensitive = true
				}`)
		}
		use("api.example.com")
		c.Apply()
		type item struct {
			Path, Subject, Issuer, Expiry string
			Names                         []string
		}
		got := acctest.Output[struct {
			Files     map[string]string
			Flags     map[string]map[string]string
			Paths     []string
			Inventory []item
			UserData  string `json:"user_data"`
			ExpiresAt string `json:"expires_at"`
		}](c, "bundle")
		consumer.CheckSchema(t, got.UserData)
		fixture.Equal(t, "the client CA", got.Files[got.Flags["kube-apiserver"]["client-ca-file"]], c.Attribute(`k8spki_ca.all["cluster"]`, "cert_pem"))
		fixture.Equal(t, "paths", len(got.Paths), len(got.Files))
		fixture.Equal(t, "expiry", got.ExpiresAt, c.Attribute(theLeaf, "validity_end_time"))
		fixture.Equal(t, "inventory", got.Inventory[0], item{"/etc/kubernetes/admin.conf", "CN=kubernetes-admin,O=kubeadm:cluster-admins", "CN=cluster", got.ExpiresAt, []string{}})

		fingerprint := c.Attribute(theBundle, "fingerprint")
		c.Clock.Advance(100 * day)
		c.Apply()
		fixture.Equal(t, "the clock changes nothing", c.Attribute(theBundle, "fingerprint"), fingerprint)

		use("lb.example.com")
		c.Refuses(`admin.conf: it connects to "lb.example.com", which the API server's certificate lacks`)
	})
}

// An ephemeral value cannot be stored, so a postcondition compares it with the data source.
func TestDataSourcesAndEphemeralResourcesGiveTheSameResult(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		const parts = "ca_certs = local.certs\nca_keys = local.keys\nservice_account_key_pem = " + theKey + ".private_key_pem\n"
		both := func(operator string) string {
			text := threeCAs + accountKey + resource("kubeconfig", "config", "ca = k8spki_ca.all[\"cluster\"]\n"+server+admin)
			for _, form := range [][3]string{
				{"cluster_bundle", parts, "user_data_base64"},
				{"cluster_secrets", parts + "target = \"cluster-api\"\ncluster_name = \"a\"\n", "manifests"},
				{"hub_registration", "target = \"argocd\"\ncluster_name = \"a\"\nkubeconfig_raw = " + theConfig + ".kubeconfig_raw\n", "manifests"},
			} {
				text += fmt.Sprintf(`
					data "k8spki_%[1]s" "node" {
						%[2]s
					}
					ephemeral "k8spki_%[1]s" "node" {
						%[2]s
						lifecycle {
							postcondition {
								condition     = self.%[3]s %[4]s data.k8spki_%[1]s.node.%[3]s
								error_message = "The two forms of %[1]s fail the comparison."
							}
						}
					}`, form[0], form[1], form[2], operator)
			}
			return text + `
				output "script" {
					sensitive = true
					value = provider::k8spki::cluster_bundle({
						` + parts + `
						role = null, certificates = [], kubeconfigs = [null], extra_files = {}
					}).renew_script
				}`
		}
		c.Config(both("=="))
		fixture.Says(t, c.Apply(), "administrator's certificate")
		fixture.SameSecret(t, "the function's script", acctest.Output[string](c, "script"), c.Attribute(theBundle, "renew_script"))
		c.Config(both("!="))
		c.Refuses("two forms of cluster_bundle fail", "two forms of cluster_secrets fail", "two forms of hub_registration fail")
	})
}

func TestTheBundleFunctionChecksItsArgument(t *testing.T) {
	acctest.Either(t, func(_ *testing.T, c *testCase) {
		for argument, phrase := range map[string]string{
			`{ ca_cert = {} }`: "node.ca_cert: there is no such attribute; write ca_certs",
			`"worker"`:         "node: it must be an object",
			`{ ca_certs = { cluster = k8spki_ca.ca } }`:               `node.ca_certs["cluster"]: it must be a string`,
			`{ certificates = k8spki_ca.ca }`:                         "node.certificates: it must be a list",
			`{ kubeconfigs = [{ profile = [] }] }`:                    "node.kubeconfigs[0].profile: it must be a string",
			`{ role = "worker" }`:                                     `set ca_certs["cluster"]`,
			`{ role = "master", ca_certs = ` + theLater + `.output }`: "is not a role",
		} {
			c.Config(ca(""), later(1, "{}"), `resource "terraform_data" "node" { input = provider::k8spki::cluster_bundle(`+argument+`) }`)
			c.Refuses(phrase)
		}
	})
}

func TestAClusterFromBeforeLayoutsHasTheDefaults(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	c.Config(resource("layout", "this", "layout = \"kubespray\"\nhad_defaults = true"))
	c.Refuses("layout would change from kubeadm to kubespray", "allow_layout_change")
}
