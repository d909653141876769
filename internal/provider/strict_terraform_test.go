package provider_test

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// strict_test.go tries every attribute. This proves that Terraform hands the slips over.
func TestTerraformDropsNoSlip(t *testing.T) {
	acctest.EachWithOldest(t, func(t *testing.T, c *testCase) {
		c.Config(ca(""), accountKey,
			resource("rollout", "this", `cluster = {}`+"\n"+`ssh = { agent = true, accept_new_host_keys = true, host_key = sensitive("hunter2"), bastion = { host = "127.0.0.1", usr = "ann" } }`),
			resource("worker_certs", "this", "ca = k8spki_ca.ca\n"+server+`nodes = { w-1 = { adresses = ["192.0.2.21"] }, w-2 = {}, w-3 = null }`),
			resource("roots", "this", "running = false\nroots = { cluster = { cert = k8spki_ca.ca.cert_pem } }"),
			config(server+`service_account = { namespace = "a", name = "b", uid = "`+testUID+`", audience = "vault", signing_key = k8spki_service_account_key.key }`),
			`data "k8spki_cluster_bundle" "this" {`+"\nca_certs = {}\n"+`certificates = [null, { profile = "apiserver", cert_pem = "x", privat_key_pem = "x" }]`+"\n}",
			`ephemeral "k8spki_kubeconfig" "this" {`+"\n"+server+admin+`ca = { cert_pem = k8spki_ca.ca.cert_pem, privat_key_pem = k8spki_ca.ca.private_key_pem }`+"\n}")
		text, err := c.Run(t.Context(), "validate")
		fixture.Refused(t, err)
		fixture.Says(t, text, "ssh.host_key: there is no such attribute; write known_hosts", "ssh.bastion.usr: there is no such attribute; write user",
			`nodes["w-1"].adresses: there is no such attribute; write addresses`, `nodes["w-3"]: it is null; leave it out`,
			`roots["cluster"].cert: there is no such attribute; write cert_pem`, "service_account.audience: there is no such attribute; write audiences",
			"certificates[1].private_key_pem: it is required", "ca.privat_key_pem: there is no such attribute; write private_key_pem")
	})
}

func TestWholeResourcesFitStrictArguments(t *testing.T) {
	acctest.Each(t, func(_ *testing.T, c *testCase) {
		c.Config(ca(""), accountKey, config(server+admin), `
			resource "tls_private_key" "this" {
				algorithm   = "ECDSA"
				ecdsa_curve = "P256"
			}
			resource "tls_self_signed_cert" "this" {
				private_key_pem       = tls_private_key.this.private_key_pem
				is_ca_certificate     = true
				validity_period_hours = 24
				allowed_uses          = ["cert_signing"]
				subject { common_name = "other" }
			}
			ephemeral "k8spki_kubeconfig" "this" {
				for_each = {
					ours   = { ca = k8spki_ca.ca, key = k8spki_service_account_key.key }
					theirs = { ca = tls_self_signed_cert.this, key = tls_private_key.this }
				}
				ca              = each.value.ca
				server          = "api.example.com"
				service_account = { namespace = "a", name = "b", uid = "`+testUID+`", signing_key = each.value.key }
			}
			ephemeral "k8spki_kubeconfig" "again" {
				ca                 = k8spki_ca.ca
				server             = "api.example.com"
				client_certificate = k8spki_kubeconfig.config
			}`,
			resource("roots", "this", "running = false\nroots = { a = k8spki_ca.ca, b = k8spki_service_account_key.key, c = tls_self_signed_cert.this, d = tls_private_key.this }"))
		c.Apply()
	}, "tls")
}
