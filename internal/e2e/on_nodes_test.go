package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Package rollout tests what happens on nodes that make their keys. These tests are about the module and the state.

// emptySite is newSite with machines that boot with none of the cluster's files.
func emptySite(t *testing.T, c *acctest.Case, names map[string]string) *site {
	t.Helper()
	s := newSite(t, c, names)
	c.File("cloud.tf", "")
	for _, n := range s.Nodes {
		n.Write(cloudInitEnded, "{}")
	}
	return s
}

func vaultKeys(vault *storetest.Vault, generations ...string) string {
	var entries []string
	for _, generation := range generations {
		for _, ca := range []string{"cluster", "etcd", "front-proxy"} {
			entries = append(entries, fmt.Sprintf("%q = %q", ca+generation, vault.NewKey(ca+strings.TrimPrefix(generation, "/"), pki.ECDSAP256)))
		}
	}
	return "{ " + strings.Join(entries, ", ") + " }"
}

const rolloutOutputs = `
output "inventory" { value = nonsensitive(k8spki_rollout.this.inventory) }
output "times" { value = [k8spki_rollout.this.next_renew_at, k8spki_rollout.this.expires_at] }
output "oidc" { value = k8spki_rollout.this.oidc }
`

func TestAStateWithKeysOnNodesHoldsNoSecret(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		s, vault := emptySite(t, c, twoNodes()), storetest.NewVault(t)
		c.Clock.Set(time.Now())
		module := arguments{
			"keys_on_nodes": "true", "init_node": `"cp-1"`, "allow_trust_change": "false", "validity_period": `"30d"`, "ca_key_uris": vaultKeys(vault, "", "/1"),
			"control_planes": `{ cp-1 = { addresses = ["192.0.2.11"], extra_files = { "/etc/motd" = "hello" } } }`,
			"workers":        `{ w-1 = { addresses = [terraform_data.vm.output] } }`,
		}
		configure := func(changes arguments) {
			maps.Copy(module, changes)
			c.Config(vault.ProviderBlock(), `resource "terraform_data" "vm" { input = "192.0.2.21" }`, acctest.ExposeWholeModule, rolloutOutputs, rolledOut(module, arguments{"bootstrap": "true"}))
		}
		configure(nil)
		c.Apply()
		fixture.OK(t, s.Works())
		first := c.Module()
		fixture.Says(t, first.UserData["cp-1"], "/etc/motd")
		fixture.Omits(t, first.UserData["cp-1"]+first.UserData["w-1"], "kube")
		fixture.Equal(t, "the outputs that would need keys", fmt.Sprint(first.Files == nil, first.RenewScripts == nil, first.Admin, first.AccountKey.Private, first.ExpiresAt), fmt.Sprint(true, true, "", "", ""))
		fixture.Equal(t, "the server", first.Server, "https://api.example.com:6443")
		inventory := acctest.Output[map[string][]struct{ Path, Subject string }](c, "inventory")
		fixture.Equal(t, "w-1's inventory", fmt.Sprint(inventory["w-1"]), "[{/etc/kubernetes/kubelet.conf CN=system:node:w-1,O=system:nodes} {"+pkiDir+"ca.crt CN=kubernetes} {"+pkiDir+"kubelet.crt CN=system:node:w-1,O=system:nodes}]")

		connections, requests := s.bastion.Connections.Load(), vault.Requests()
		c.Clock.Advance(19 * 24 * time.Hour)
		c.Settled()
		fixture.Equal(t, "the connections and requests of an idle plan", []int{int(s.bastion.Connections.Load() - connections), vault.Requests() - requests}, []int{0, 0})
		c.Clock.Advance(2 * 24 * time.Hour)
		s.Advance(21 * 24 * time.Hour)
		c.Plan().Does(acctest.Actions{theRollout: "update"}, "w-1 kubelet-server, kubelet: renewed kubelet")

		configure(arguments{"ca_rotation": `{ generation = 1, phase = "finish" }`})
		plan := c.Plan()
		fixture.Says(t, plan.Text, "The same apply goes on to sign and finish")
		plan.Apply()
		fixture.OK(t, s.Works())
		fixture.Equal(t, "w-1's CA", s.Nodes["w-1"].Read(pkiDir+"ca.crt"), c.Module().CAs["cluster"].Cert)
		fixture.Equal(t, "the user-data", c.Module().UserData, first.UserData)
		stored := c.Read(acctest.StateFile) + plan.JSON()
		fixture.Omits(t, stored, "PRIVATE KEY", "client-key-data")
		for _, content := range s.Files("/etc/kubernetes") {
			if strings.Contains(content, "PRIVATE KEY") {
				fixture.Omits(t, stored, fixture.Traces(content)...)
			}
		}
	})
}

func TestKeysOnNodesIsTurnedOnOnceAndGuarded(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	s := newSite(t, c, twoNodes())
	module, resource := arguments{"service_account_issuer": `"https://oidc.example.com"`}, arguments{}
	configure := func(changes arguments) {
		maps.Copy(module, changes)
		c.Config(acctest.ExposeWholeModule, rolloutOutputs, rolledOut(module, resource))
	}
	configure(nil)
	c.Must("apply", "-auto-approve")
	before := c.Module()
	// A count must be known at plan time. So must any value whose change would make a cloud replace its objects.
	c.File("cloud.tf", `resource "terraform_data" "published" {
		count = k8spki_rollout.this.oidc == null ? 0 : length([for url in ["${k8spki_rollout.this.oidc.issuer}/${k8spki_rollout.this.oidc.jwks_path}"] : url if url != ""])
	}`)

	configure(arguments{"keys_on_nodes": "true", "issue_on_node": "true", "allow_trust_change": "false"})
	c.Refuses("with keys_on_nodes the rollout issues every certificate")
	configure(arguments{"issue_on_node": "false"})
	plan := c.Plan()
	fixture.Says(t, plan.Text, "Every named node's user-data changes, this once", "its key is made on the node")
	fixture.Equal(t, "what is published", plan.Actions["terraform_data.published[0]"], "create")
	plan.Apply()
	fixture.OK(t, s.Works())
	for name, files := range before.Files {
		for path, content := range files {
			if strings.HasSuffix(path, ".key") && !strings.HasSuffix(path, "sa.key") {
				fixture.Omits(t, c.Read(acctest.StateFile)+s.Nodes[name].Read(path), fixture.Traces(content)...)
			}
		}
	}
	fixture.Equal(t, "the admin kubeconfig, beside a CA key in the state", c.Module().Admin, before.Admin)
	fixture.Equal(t, "the published keys", acctest.Output[struct{ JWKS string }](c, "oidc").JWKS, before.OIDC.JWKS)

	configure(arguments{"keys_on_nodes": "false"})
	c.Refuses("keys_on_nodes cannot be turned off")
	configure(arguments{"keys_on_nodes": "true", "ca_rotation": `{ generation = 1, phase = "finish" }`})
	c.Refuses("with service_account_issuer", `apply { generation = 1, phase = "trust" } first`)
	configure(arguments{"service_account_issuer": "null", "other_service_account_issuers": `["https://oidc.example.com"]`})
	c.Refuses("the keys of cluster/1, etcd/1, front-proxy/1 would be made in this apply", `apply { generation = 1, phase = "trust" } first`)

	// Once an apply has saved the new keys, the rest of the rotation takes one apply.
	configure(arguments{"ca_rotation": `{ generation = 1, phase = "trust" }`})
	c.Must("apply", "-auto-approve")
	configure(arguments{"ca_rotation": `{ generation = 1, phase = "finish" }`})
	s.fail("w-1", diskFull)
	fails(t, c, "apply -auto-approve", `The nodes have reached { generation = 1, phase = "trust" }`)
	s.fail("", nil)
	configure(arguments{"ca_rotation": `{ generation = 1, phase = "sign" }`})
	c.Must("apply", "-auto-approve")
	configure(arguments{"ca_rotation": `{ generation = 1, phase = "finish" }`})
	c.Apply()
	fixture.OK(t, s.Works())
	fixture.Omits(t, c.Read(acctest.StateFile), fixture.Traces(before.AccountKey.Private)...)
	fixture.Equal(t, "the service-account keys in the state", c.Module().AccountKey.Private, "")
}

func TestTheRolloutSignsWithEphemeralKeysAndWithVaultsIssuer(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	s, vault := emptySite(t, c, twoNodes()), storetest.NewVault(t)
	c.Clock.Set(time.Now())
	issuer, certs := vault.NewIssuer("pki", pki.ECDSAP256, 2*renewal.Year)
	c.Env = append(c.Env, fmt.Sprintf("TF_VAR_keys={ etcd = %q, front-proxy = %q }", fixture.Must(pki.ECDSAP384.Generate()).PEM(), fixture.Must(pki.ECDSAP384.Generate()).PEM()))
	module := arguments{"keys_on_nodes": "true", "init_node": `"cp-1"`, "ca_key_uris": fmt.Sprintf("{ cluster = %q }", issuer), "signing_keys": "var.keys", "key_algorithm": `"ecdsa-p384"`}
	configure := func(resource arguments) {
		resource["bootstrap"] = "true"
		c.Config(vault.ProviderBlock(), "variable \"keys\" {\ntype = map(string)\nephemeral = true\n}", rolledOut(module, resource))
	}
	configure(arguments{})
	c.Refuses(`give the rollout's signing_keys the entry "etcd"`)
	configure(arguments{"signing_keys": "var.keys"})
	c.Apply()
	fixture.OK(t, s.Works())
	served := fixture.Must(pki.ParseCertificates(s.Nodes["cp-1"].Read(pkiDir + "apiserver.crt")))[0]
	fixture.SignedBy(t, served, certs[0])
	fixture.Equal(t, "the algorithm", pki.AlgorithmOf(served.PublicKey), pki.ECDSAP384)
	fixture.Omits(t, c.Read(acctest.StateFile), "PRIVATE KEY")
}
