package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func TestAChangeTouchesOnlyTheNodesThatItConcerns(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		current := arguments{"deliver_ca_keys": "true", "worker_pools": `{ pool = { token_validity = "24h" } }`}
		addresses := "[]" // those that are known only after apply
		plan := func(change arguments, args ...string) acctest.Plan {
			maps.Copy(current, change)
			c.Config(cluster(current), `resource "terraform_data" "address" {
				for_each = toset(`+addresses+`)
				input    = each.key
			}
			resource "terraform_data" "vm" {
				for_each         = toset(keys(module.cluster.fingerprints))
				triggers_replace = module.cluster.user_data_base64[each.key]
			}`)
			return c.Plan(args...)
		}
		vms := func(p acctest.Plan, want map[string]string) {
			t.Helper()
			actions := acctest.Actions{}
			for name, action := range want {
				actions[fmt.Sprintf("terraform_data.vm[%q]", name)] = action
			}
			fixture.Equal(t, "VMs", only(p.Actions, ".vm["), actions)
			p.Apply()
		}
		plan(nil).Apply()

		addresses = `["192.0.2.20"]`
		vms(plan(arguments{"workers": `{ w-0 = { addresses = [terraform_data.address["192.0.2.20"].output] }, w-1 = { addresses = ["192.0.2.21"] } }`}), map[string]string{"w-0": "create"})
		addresses = `["192.0.2.10"]`
		vms(plan(arguments{
			"workers": `{ w-0 = { addresses = ["192.0.2.20"] } }`, "allow_layout_change": "true",
			"control_planes": `{ cp-0 = { addresses = [terraform_data.address["192.0.2.10"].output, "fd00::10"] }, cp-1 = { addresses = ["192.0.2.11"] } }`,
		}), map[string]string{"cp-0": "create", "cp-2": "delete", "w-1": "delete"})

		delete(current, "allow_layout_change")
		c.Clock.Advance(20 * time.Hour)
		vms(plan(nil), map[string]string{"pool": "replace"})

		named := plan(arguments{"extra_sans": `["lb.example.com"]`})
		fixture.Equal(t, "certificates", only(named.Actions, "k8spki_"), acctest.Actions{
			`module.cluster.k8spki_leaf_cert.control_plane["cp-0/apiserver"]`: "replace", `module.cluster.k8spki_leaf_cert.control_plane["cp-1/apiserver"]`: "replace",
		})
		fixture.Says(t, named.Text, "Replacing apiserver certificate: SANs changed: + lb.example.com", "more similar warning")
		fixture.Omits(t, named.Text, "Check block")
		vms(named, map[string]string{"cp-0": "replace", "cp-1": "replace"})

		vms(plan(arguments{
			"extra_sans": `["https://LB.example.com:443, lb.example.com.", ""]`, "endpoint": `"https://API.example.com:6443/"`,
			"service_cidrs": `[" 10.96.0.1/12"]`, "cluster_domain": `"Cluster.Local."`, "validity_period": `"1y"`, "key_algorithm": `"ecdsa-p256"`,
			"control_planes": `{ cp-0 = { addresses = ["192.0.2.10", "FD00:0::10"] }, cp-1 = { addresses = [" 192.0.2.11", "192.0.2.11"] } }`,
		}), nil)

		const admin = "module.cluster.k8spki_kubeconfig.admin"
		plan(nil, "-replace="+admin).Does(acctest.Actions{admin: "replace"}).Apply()
		vms(plan(arguments{"init_node": "null"}), map[string]string{"cp-1": "replace"})
		files := c.Module().Files["cp-1"]
		fixture.Omits(t, strings.Join(slices.Collect(maps.Keys(files)), " "), "super-admin.conf")
		fixture.Says(t, files["/etc/kubernetes/kubeadm.sh"], "run join")

		fixture.Equal(t, "CAs under another algorithm", only(plan(arguments{"key_algorithm": `"ECDSA-P384"`}).Actions, "k8spki_ca"), acctest.Actions{})
	})
}

func TestRenewingOnlyTheAdminKubeconfigLeavesTheNodesAlone(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		const admin = "module.cluster.k8spki_kubeconfig.admin"
		c.Config(cluster(), `resource "terraform_data" "nodes" { triggers_replace = [module.cluster.user_data, module.cluster.cas, module.cluster.ca_cert_hash] }`)
		c.Must("apply", "-auto-approve", "-target="+admin)
		due := c.Attribute(admin, "renew_at")
		c.Clock.Advance(200 * day)
		c.Apply()
		fixture.Equal(t, "next_renew_at", c.Module().NextRenewAt, due)
		fixture.Equal(t, "expires_at", c.Module().ExpiresAt, c.Attribute(admin, "validity_end_time"))
		c.Clock.Advance(50 * day)
		c.Plan().Does(acctest.Actions{admin: "replace"}, "due for renewal").Apply()
	})
}

func TestTheEndpointAndAnAddressMayBeUnknown(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		c.Config(`resource "terraform_data" "lb" { input = { name = "[fd00::a]:443", address = "2001:db8::11" } }`, cluster(arguments{
			"endpoint": "terraform_data.lb.output.name", "control_planes": `{ cp-1 = { addresses = [terraform_data.lb.output.address] } }`,
			"workers": `{ w-1 = { base_config = sensitive("packages: [curl]") } }`, "service_cidrs": `["fd01::/108, 10.43.0.0/16"]`,
		}))
		c.Apply()
		module := c.Module()
		fixture.Equal(t, "server", module.Server, "https://[fd00::a]:443")
		fixture.Equal(t, "addresses", c.Attribute(`module.cluster.k8spki_leaf_cert.control_plane["cp-1/apiserver"]`, "ip_addresses"), `["2001:db8::11","fd00::a","fd01::1"]`)
		fixture.Says(t, module.Files["cp-1"]["/etc/kubernetes/kubeadm.yaml"], `"serviceSubnet": "fd01::/108,10.43.0.0/16"`)
		fixture.Says(t, module.UserData["w-1"], "packages: [curl]")
	})
}

func TestTheModuleRefusesMistakesAtPlanTime(t *testing.T) {
	acctest.Either(t, func(_ *testing.T, c *acctest.Case) {
		for phrase, change := range map[string]arguments{
			`use "worker-1"`:                 {"workers": `{ Worker-1 = {} }`},
			`"https://[fd00::a]:6443"`:       {"endpoint": `"https://fd00::a:6443"`},
			"glued together":                 {"extra_sans": `["10.1.2.3api.example.com"]`},
			"one of control_planes, or null": {"init_node": `"cp1"`},
			"set issue_on_node = true":       {"control_planes": `{ cp-1 = {} }`},
			"not a valid IP address":         {"control_planes": `{ cp-1 = { addresses = ["192.0.2.256"] } }`},
			"set deliver_ca_keys = true":     {"worker_pools": `{ general = {} }`},
			"name of its own":                {"workers": `{ cp-1 = {} }`},
			"the same first address":         {"control_planes": `{ cp-1 = { addresses = ["fd00::11"] }, cp-2 = { addresses = ["fd00:0::11"] } }`},
			`["w-1"].address: there is no such attribute; write addresses`: {"workers": `{ w-1 = { address = "192.0.2.21" }, w-2 = {} }`},
			"10.244.0.0/16":                {"pod_cidrs": `["10.244.0.0"]`},
			"a whole version":              {"kubernetes_version": `"1.34"`},
			"too large for kubeadm":        {"service_cidrs": `["fd01::/64"]`},
			`"banana" is not a range`:      {"service_cidrs": `["banana"]`, "issue_on_node": "true"},
			`"70000" is not a port`:        {"api_port": "70000", "issue_on_node": "true"},
			"move the names to extra_sans": {"cluster_configuration": `{ apiServer = { certSANs = ["lb.example.com"] } }`},
			"revisions go from 1 to 2":     {"files_revision": "3"},
			"The name is empty":            {"cluster_name": `" "`},
			"without a unit":               {"validity_period": "365"},
			"refuses to load Ed25519":      {"key_algorithm": `"ed25519"`},
			"is not a platform":            {"platform": `"ec2"`},
			"is a file path":               {"existing_cas": `{ cluster = { cert_pem = "ca.crt", private_key_pem = "ca.key" } }`},
			"RSA keys do not fit":          {"platform": `"aws"`, "key_algorithm": `"RSA-2048"`},
			"clashes with the bundle's":    {"workers": `{ w-1 = { base_config = "write_files: [{path: /etc/kubernetes/pki/ca.crt}]" } }`},
			"over the limit of 16384":      {"platform": `"aws"`, "workers": `{ w-1 = { extra_files = { "/big" = join("", [for i in range(600) : sha256(i)]) } } }`},
			"which the module writes":      {"workers": `{ w-1 = { extra_files = { "/etc/kubernetes/kubeadm.yaml" = "" } } }`},
			`set format = "shell"`:         {"workers": `{ w-1 = { base_config = "#!/bin/sh\ntrue" } }`},
			"not the absolute path":        {"control_planes": `{ cp-1 = { addresses = ["192.0.2.11"], extra_files = { motd = "" } } }`},
		} {
			c.Config(cluster(change))
			c.Refuses(phrase)
		}
	})
}

func TestAClusterKeepsItsRevisionUntilItIsMovedOn(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		const script, remedy = "/etc/kubernetes/kubeadm.sh", "move the flags to kubelet_extra_args"
		dropped := arguments{"node_registration": `{ kubeletExtraArgs = [{ name = "v", value = sensitive("hush") }] }`}
		c.Config(cluster(arguments{"files_revision": "1"}))
		c.Must("apply", "-auto-approve")
		fixture.Says(t, c.Module().Files["w-1"][script], "exec kubeadm join")
		c.Config(cluster())
		c.Settled()

		c.Config(cluster(dropped))
		fixture.Omits(t, c.Refuses(remedy), "hush")
		c.Config(cluster(arguments{"files_revision": "2"}))
		plan := c.Plan()
		plan.Does(acctest.Actions{"module.cluster.k8spki_rotation.this": "update"}).Apply()
		fixture.Omits(t, plan.Text, "Check block")
		fixture.Says(t, c.Module().Files["w-1"][script], "K8SPKI_WAIT")
		c.Config(cluster())
		c.Settled()
	})
}

func TestACAIsTrustedWithoutItsIssuers(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		root := fixture.CA("company")
		below := fixture.Sign(root, pki.CASpec("kubernetes", nil))
		c.Config(cluster(arguments{"existing_cas": fmt.Sprintf("{ cluster = { cert_pem = %s, private_key_pem = %s } }", acctest.Quote(below.Certs.PEM()+root.Certs.PEM()), acctest.Quote(below.Key.PEM()))}))
		fixture.Omits(t, c.Apply(), "Warning")
		module := c.Module()
		for _, node := range []string{"cp-1", "w-1"} {
			fixture.Equal(t, "what "+node+" trusts", module.Files[node][pkiDir+"ca.crt"], below.Certs[:1].PEM())
			fixture.Equal(t, "what its kubelet trusts", fixture.Must(kubeconfig.Parse(module.Files[node]["/etc/kubernetes/kubelet.conf"])).Trusted.PEM(), below.Certs[:1].PEM())
		}
		fixture.Says(t, module.Files["cp-1"][pkiDir+"apiserver.crt"], below.Certs[:1].PEM())
	})
}

func TestEveryFormatFitsAWSAndArrivesWhole(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	for _, format := range []string{"cloud-init", "ignition", "shell"} {
		c.Config(cluster(arguments{"platform": `"aws"`, "format": acctest.Quote(format), "deliver_ca_keys": "true"}))
		c.Must("apply", "-auto-approve")
		t.Logf("%s: %d bytes with CA keys", format, len(fixture.Must(base64.StdEncoding.DecodeString(c.Module().UserDataBase64["cp-1"]))))

		c.Config(cluster(arguments{"platform": `"aws"`, "format": acctest.Quote(format)}))
		c.Apply()
		module := c.Module()
		sent := fixture.Must(base64.StdEncoding.DecodeString(module.UserDataBase64["cp-1"]))
		t.Logf("%s: %d bytes for the first control plane", format, len(sent))
		var arrived consumer.Files
		limit := 12 << 10
		switch format {
		case "cloud-init":
			consumer.CheckSchema(t, module.UserData["cp-1"])
			consumer.CheckSchema(t, module.UserData["w-1"])
			arrived, _ = consumer.CloudInit(t, string(sent))
		case "ignition":
			arrived, _ = consumer.Ignition(t, string(sent))
			limit = 15 << 10 // JSON can hold the gzipped config only as base64
		case "shell":
			consumer.Shellcheck(t, consumer.Gunzip(sent))
			arrived, _ = consumer.Shell(t, consumer.Gunzip(sent))
		}
		if len(sent) > limit {
			t.Errorf("%s: %d bytes, over %d", format, len(sent), limit)
		}
		fixture.Equal(t, "files", len(arrived), len(module.Files["cp-1"]))
		for path, content := range module.Files["cp-1"] {
			fixture.SameSecret(t, path, arrived[path].Content, content)
			if strings.HasSuffix(path, ".key") || strings.HasSuffix(path, ".conf") {
				fixture.Equal(t, path, arrived[path].Mode, 0o600)
			}
		}
	}
	c.Config(cluster(arguments{"platform": `"aws"`, "allow_layout_change": "true", "control_planes": `{ cp-1 = { addresses = ["192.0.2.11"], extra_files = { "/big" = join("", [for i in range(250) : sha256(i)]) } } }`}))
	c.Refuses("over the limit of 16384 on aws", "shorten base_config and extra_files", "issue_on_node")
}

func TestNodesOnePhaseApartTrustEachOther(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		given := fixture.CA("kubernetes")
		existing := fmt.Sprintf("{ cluster = { cert_pem = %s, private_key_pem = %s } }", acctest.Quote(fixture.Respellings()["base64"](given.Certs.PEM())), acctest.Quote(given.Key.PEM()))
		use := func(rotation string) {
			c.Config(cluster(arguments{"ca_rotation": rotation, "existing_cas": existing, "deliver_ca_keys": "true", "control_planes": `{ cp-1 = { addresses = ["192.0.2.11"] } }`}))
		}
		step := func(generation int, phase string) string {
			return fmt.Sprintf("{ generation = %d, phase = %q, new_keys_in_state = true }", generation, phase)
		}
		// distrusted lists the credentials among the files b that a node with the files a refuses.
		distrusted := func(a, b map[string]string) []string {
			var refused []string
			for ca, leaf := range map[string]string{"ca": "apiserver", "etcd/ca": "etcd/peer", "front-proxy-ca": "front-proxy-client"} {
				if fixture.Must(pki.ParseCAs(a[pkiDir+ca+".crt"])).Anchor(fixture.Must(pki.ParseCertificates(b[pkiDir+leaf+".crt"]))) == nil {
					refused = append(refused, leaf)
				}
			}
			if !strings.Contains(a[pkiDir+"sa.pub"], fixture.Must(pki.EncodePublicKeys(fixture.Must(pki.ParseKey(b[pkiDir+"sa.key"])).Public()))) {
				refused = append(refused, "sa")
			}
			slices.Sort(refused)
			return refused
		}
		use("null")
		c.Apply()
		history := []map[string]string{c.Module().Files["cp-1"]}
		fixture.Equal(t, "the given CA", history[0][pkiDir+"ca.crt"], given.Certs.PEM())
		for _, skip := range []string{step(1, "sign"), step(2, "trust")} {
			use(skip)
			c.Refuses("skips a phase", `apply { generation = 1, phase = "trust" } first`)
		}
		for generation := 1; generation <= 2; generation++ {
			for _, phase := range []string{"trust", "sign", "finish"} {
				use(step(generation, phase))
				c.Apply()
				last, next := history[len(history)-1], c.Module().Files["cp-1"]
				fixture.Equal(t, "refused at "+step(generation, phase), slices.Concat(distrusted(last, next), distrusted(next, last)), nil)
				fixture.Equal(t, "the signer's file", strings.Count(next[pkiDir+"ca-signing.crt"], "BEGIN"), 1)
				history = append(history, next)
			}
			fixture.Equal(t, "refused of the old generation after finish", distrusted(history[3*generation], history[3*generation-3]), []string{"apiserver", "etcd/peer", "front-proxy-client", "sa"})
		}
		use("null")
		c.Refuses("older CAs are gone")
	})
}
