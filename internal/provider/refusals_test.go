package provider_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Each row is a resource or a data source with one mistake. The error must point at the
// last line of its body, and say the phrase.
func TestMistakesPointAtTheirAttribute(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		issuer := fixture.CA("ca")
		signed := fixture.Sign(issuer, pki.Spec{CommonName: "leaf", Usage: pki.Server})
		stranger := fixture.Sign(fixture.CA("other"), pki.Spec{CommonName: "leaf", Usage: pki.Client})
		c.File("ca.crt", issuer.Certs.PEM())
		c.File("ca.key", issuer.Key.PEM())
		c.File("leaf.crt", signed.Certs.PEM())
		const good = "ca = { cert_pem = file(\"ca.crt\"), private_key_pem = file(\"ca.key\") }\n"
		const apiserver, file = "profile = \"apiserver\"\n", good + server
		rows := [][3]string{
			{"ca", "common_name = \"a\"\nca = " + pair(signed), "is a leaf (CA:FALSE)"},
			{"ca", "common_name = \"a\"\nvalidity_period = \"10\"", "without a unit"},
			{"ca", "common_name = \"a\"\nvalidity_period = \"0d\"", "life of zero"},
			{"ca", "common_name = \"a\"\nvalidity_period = \"1d\"\nearly_renewal = \"24h\"", "not shorter than the life"},
			{"ca", "common_name = \"a\"\nkey_algorithm = \"RSA\"", "use one of ECDSA-P256"},
			{"ca", "common_name = \"a\"\nprivate_key_pem = file(\"ca.crt\")", "swapped"},
			{"ca", "common_name = \"a\"\nprivate_key_pem = file(\"ca.key\")\nprivate_key_pem_wo = file(\"ca.key\")", "given twice"},
			{"leaf_cert", apiserver + "ca = " + pair(signed), "is a leaf (CA:FALSE)"},
			{"leaf_cert", apiserver + "ca = " + pair(pki.Pair{Certs: issuer.Certs, Key: fixture.Key()}), "does not match"},
			{"leaf_cert", apiserver + `ca = { cert_pem = "ca.crt", private_key_pem = file("ca.key") }`, `write file("ca.crt")`},
			{"leaf_cert", apiserver + `ca = { cert_pem = file("ca.crt") }`, "signing needs the CA's key"},
			{"leaf_cert", good + `profile = ""`, "not a profile"},
			{"leaf_cert", good + `profile = "admin"`, "k8spki_kubeconfig"},
			{"leaf_cert", good + apiserver + `validity_period = ""`, "duration is empty"},
			{"leaf_cert", good + apiserver + `groups = ["system:masters"]`, "does not use groups"},
			{"leaf_cert", good + apiserver + `sans = ["10.0.0.0/24"]`, "is a range"},
			{"leaf_cert", good + "profile = \"kubelet-server\"\nnode_name = \"Worker-1\"", `use "worker-1"`},
			{"kubeconfig", file + "profile = \"kubelet\"\nnode_name = \"Worker-1\"", `use "worker-1"`},
			{"kubeconfig", file + `user = "system:node:Worker-1"`, `use "worker-1"`},
			{"kubeconfig", file + `user = ""`, "empty"},
			{"kubeconfig", good + admin + `server = "https://fd00::a:6443"`, `"https://[fd00::a]:6443"`},
			{"kubeconfig", file + admin + `user = "zoe"`, "has one identity"},
			{"kubeconfig", file + "token = \"abc\"\n" + strings.TrimSpace(account("a")), "has one identity"},
			{"kubeconfig", file + admin + `groups = ["dev"]`, "does not use groups"},
			{"kubeconfig", file + admin + `token = "abc"`, "only \"bootstrap-kubelet\" goes with a token"},
			{"kubeconfig", file + admin + `trusted_ca_pem = file("leaf.crt")`, "is a leaf (CA:FALSE)"},
			{"kubeconfig", file + admin + `proxy_url = "proxy:3128"`, "not an http"},
			{"kubeconfig", file + "token = \"abc\"\nvalidity_period = \"1d\"", "does not use validity_period"},
			{"kubeconfig", file + `token = "Bearer abc"`, "token alone"},
			{"kubeconfig", file + "profile = \"bootstrap-kubelet\"\ntoken = \"abc\"", "not a bootstrap token"},
			{"kubeconfig", file + "client_certificate = " + pair(stranger), "was not signed by"},
			{"kubeconfig", file + "client_certificate = " + pair(signed), "lacks the extended key usage"},
			{"kubeconfig", file + strings.TrimSpace(strings.Replace(account("a"), testUID, "", 1)), "metadata.uid"},
			{"service_account_key", `key_algorithm = "ed25519"`, "cannot use an Ed25519 key"},
			{"bootstrap_token", `groups = ["system:masters"]`, "system:bootstrappers:"},
			{"cert_request", `profile = "bootstrap-kubelet"`, "no certificate"},
			{"data.cluster_bundle", `ca_certs = { cluster = file("leaf.crt"), etcd = k8spki_ca.ca.cert_pem }`, "is a leaf (CA:FALSE)"},
			{"data.cluster_bundle", "ca_certs = {}\nrole = \"worker\"\nca_keys = { cluster = file(\"ca.key\") }", "must not hold"},
			{"data.cluster_bundle", "ca_certs = {}\nformat = \"ignition\"\nbase_config = \"#cloud-config\"", "not an Ignition config"},
			{"ephemeral.cluster_bundle", "ca_certs = {}\nformat = \"butane\"", "not a format"},
			{"data.cluster_secrets", "ca_certs = {}\ncluster_name = \"a\"\ntarget = \"flux\"", "use one of cluster-api, kamaji"},
			{"data.hub_registration", "kubeconfig_raw = \"\"\ntarget = \"flux\"\ncluster_name = \"Edge\"", "lower-case"},
		}
		text := ca("") + accountKey
		c.Config(text)
		text = c.Read("main.tf")
		wanted := map[int]string{}
		for i, row := range rows {
			mode, kind, found := strings.Cut(row[0], ".")
			if !found {
				mode, kind = "resource", row[0]
			}
			text += fmt.Sprintf("%s \"k8spki_%s\" \"r%d\" {\n%s\n", mode, kind, i, row[1])
			wanted[strings.Count(text, "\n")] = row[2]
			text += "}\n"
		}
		c.File("main.tf", text)
		report, _ := c.Command(t.Context(), "validate", "-json").Output()
		var result tfjson.ValidateOutput
		fixture.OK(t, json.Unmarshal(report, &result))
		for _, diagnostic := range result.Diagnostics {
			phrase, expected := wanted[diagnostic.Range.Start.Line]
			if !expected {
				t.Errorf("unexpected at line %d: %s", diagnostic.Range.Start.Line, diagnostic.Detail)
			}
			fixture.Says(t, diagnostic.Detail, phrase)
			fixture.Omits(t, diagnostic.Detail, fixture.Traces(issuer.Key.PEM())...)
			delete(wanted, diagnostic.Range.Start.Line)
		}
		fixture.Equal(t, "mistakes that went unnoticed", wanted, map[int]string{})
	})
}

func TestALeafInACAsPlaceStopsThePlan(t *testing.T) {
	acctest.Either(t, func(_ *testing.T, c *testCase) {
		misuse := resource("kubeconfig", "config", "ca = k8spki_leaf_cert.leaf\n"+server+admin)
		c.Config(ca(""), leaf(""), misuse)
		c.Refuses(`this is a leaf (CA:FALSE) of profile "apiserver"`)

		c.Config(ca(""), leaf(""))
		c.Apply()
		c.Config(ca(""), leaf(""), `data "k8spki_cluster_bundle" "node" {
			ca_certs = { cluster = k8spki_leaf_cert.leaf.cert_pem }
		}`)
		c.Refuses(`/etc/kubernetes/pki/ca.crt: certificate "CN=kube-apiserver" is a leaf (CA:FALSE)`)
		c.Config(resource("kubeconfig", "config", "ca = "+pair(fixture.CA("ca"))+"\n"+server))
		c.Refuses("has no identity")
		c.Config(resource("ca", "other", `common_name = " "`))
		c.Refuses("the name is empty")
	})
}
