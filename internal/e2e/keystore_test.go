package e2e

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// oneNode is a running cluster whose certificates Terraform issues.
func oneNode(changes ...arguments) string {
	return running(append([]arguments{{"issue_on_node": "false"}}, changes...)...)
}

func hclMap(entries map[string]string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		items = append(items, fmt.Sprintf("%q = %q", key, entries[key]))
	}
	return "{ " + strings.Join(items, ", ") + " }"
}

// caKeysInState lists the CAs whose private key the state holds.
func caKeysInState(c *acctest.Case) []string {
	keys := c.Attributes("private_key_pem")
	maps.DeleteFunc(keys, func(address, key string) bool { return key == "null" || !strings.Contains(address, "k8spki_ca.") })
	return slices.Sorted(maps.Keys(keys))
}

// The real binary runs here, with the token in its environment, since only its log lines pass through Terraform.
func TestAControlPlaneBootsFromCAsInVault(t *testing.T) {
	t.Parallel()
	mirror, server := buildToday(t), storetest.NewVault(t)
	for engine, uris := range map[tfrun.Engine]func(*storetest.Vault) map[string]string{
		tfrun.Terraform: func(v *storetest.Vault) map[string]string {
			return map[string]string{"cluster": v.NewKey("cluster", pki.RSA2048), "etcd": v.NewKey("etcd", pki.ECDSAP384), "front-proxy": v.NewKey("proxy", pki.ECDSAP256)}
		},
		tfrun.OpenTofu: func(v *storetest.Vault) map[string]string {
			uris := map[string]string{}
			for _, name := range []string{"cluster", "etcd", "front-proxy"} {
				uris[name], _ = v.NewIssuer(name, pki.ECDSAP256, 32*day)
			}
			return uris
		},
	} {
		t.Run(string(engine), func(t *testing.T) {
			c, vault, port := acctest.Installed(t, engine, mirror), server.View(t), fixture.Must(controlplane.FreePort(t.Context()))
			keys := uris(vault)
			c.Config(cluster(arguments{
				"ca_key_uris": hclMap(keys), "endpoint": fmt.Sprintf(`"127.0.0.1:%d"`, port), "api_port": fmt.Sprint(port), "early_renewal": `"90d"`,
				"control_planes": `{ cp-1 = { addresses = ["127.0.0.1"] } }`, "workers": "{}", "kubernetes_version": acctest.Quote(kubeadmVersion(t)),
			}))
			c.Env = slices.Concat(c.Env, vault.Env(), []string{"TF_LOG=TRACE", "TF_LOG_PATH=" + c.Dir + "/trace.log"})
			if strings.HasPrefix(keys["cluster"], "vaultpki:") {
				c.Refuses("from 365d to 32d", "`vault secrets tune -max-lease-ttl=8760h cluster`")
				for mount := range keys {
					vault.Write("sys/mounts/"+mount+"/tune", map[string]any{"max_lease_ttl": "8760h"})
				}
			}
			plan := c.Plan()
			said := c.Must("apply", acctest.PlanFile)
			c.Settled()
			fixture.Equal(t, "CA keys in state", caKeysInState(c), nil)
			fixture.Says(t, c.Read("trace.log"), `issued apiserver certificate of "cp-1"`)
			saved := shell(t, c.Dir, nil, "cat trace.log "+acctest.StateFile) + unzipped(t, c.Dir+"/"+acctest.PlanFile)
			fixture.Omits(t, saved+plan.Text+plan.JSON()+said, vault.Secret())

			module := c.Module()
			k := rootWith(t, module.Files["cp-1"])
			verifyChains(t, k, module.Files["cp-1"])
			_, generated := k.generate(t)
			fixture.Omits(t, generated, "Generating", "Writing")
			node := module.Unpack(t, "cp-1", "127.0.0.1", t.TempDir())
			acctest.Boot(t, port, []*controlplane.Node{node}, controlplane.Etcd, controlplane.APIServer)
			fixture.OK(t, node.GrantAdmins(t.Context()))
			fixture.Says(t, acctest.SaveKubeconfig(t, module.Admin).Must(t, "", "get", "namespaces"), "kube-system")
		})
	}
}

func unzipped(t *testing.T, path string) string {
	t.Helper()
	archive := fixture.Must(zip.OpenReader(path))
	defer func() { _ = archive.Close() }()
	var all strings.Builder
	for _, file := range archive.File {
		all.Write(fixture.Must(fs.ReadFile(archive, file.Name)))
	}
	return all.String()
}

func TestARotationMovesAClusterIntoAStore(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		vault := storetest.NewVault(t)
		uris := map[string]string{}
		for _, name := range []string{"cluster", "etcd", "front-proxy"} {
			uris[name+"/1"] = vault.NewKey(name, pki.ECDSAP256)
		}
		current := arguments{}
		use := func(change arguments) {
			maps.Copy(current, change)
			c.Config(vault.ProviderBlock(`key_store_timeout = "2s"`), oneNode(current))
		}
		apply := func(change arguments) string { use(change); return c.Must("apply", "-auto-approve") }
		apply(nil)
		use(arguments{"ca_key_uris": hclMap(map[string]string{"cluster": uris["cluster/1"]})})
		c.Refuses("refused for cluster/0", "would get another key", "ca_rotation")

		apply(arguments{"ca_key_uris": hclMap(uris), "ca_rotation": `{ generation = 1, phase = "trust" }`})
		use(arguments{"ca_rotation": `{ generation = 1, phase = "sign" }`})
		vault.Seal()
		c.Refuses(uris["cluster/1"], "sealed")
		vault.Unseal()

		// The store fails halfway through an apply.
		before := c.Attributes("serial_number")
		c.Plan()
		vault.BreakFrom(8, storetest.Denying)
		_, err := c.Run(t.Context(), "apply", acctest.PlanFile)
		fixture.Refused(t, err, "hashivault://")
		fixture.Equal(t, "credentials in state", slices.Sorted(maps.Keys(c.Attributes("serial_number"))), slices.Sorted(maps.Keys(before)))
		vault.Break(storetest.Healthy)
		apply(nil)
		apply(arguments{"ca_rotation": `{ generation = 1, phase = "finish" }`})
		fixture.Equal(t, "CA keys in state", caKeysInState(c), nil)

		// The store rotates its key, and the CA stays with its version.
		roots := rootsOf(c)
		vault.Rotate("cluster")
		fixture.Says(t, apply(arguments{"ca_validity_period": `"20y"`}), "The key stays")
		fixture.Equal(t, "roots", rootsOf(c), roots)
		const theCA = `module.cluster.k8spki_ca.this["cluster/1"]`
		fixture.SignedBy(t, c.Cert("module.cluster.k8spki_kubeconfig.admin"), c.Cert(theCA))
		c.RefusesWith([]string{"-replace=" + theCA, "-target=" + theCA}, "allow_trust_change")
		c.Config(vault.ProviderBlock(), oneNode(current, arguments{"deliver_ca_keys": "true"}))
		c.Refuses("never leaves its store")

		use(nil)
		vault.Break(storetest.Down)
		requests := vault.Requests()
		c.Settled()
		c.Must("destroy", "-auto-approve")
		fixture.Equal(t, "requests of an idle plan and a destroy", vault.Requests()-requests, 0)
	})
}

func TestSigningKeysAreNeverStored(t *testing.T) {
	acctest.EachWithOldest(t, func(t *testing.T, c *acctest.Case) {
		given, own := fixture.CA("etcd-ca"), fixture.Key()
		c.Env = append(c.Env, "TF_VAR_keys="+hclMap(map[string]string{"etcd": given.Key.PEM(), "cluster": own.PEM()}))
		use := func(change arguments) {
			c.Config("variable \"keys\" {\n type = map(string)\n ephemeral = true\n}",
				oneNode(arguments{"signing_keys": "var.keys", "existing_cas": "{ etcd = { cert_pem = " + acctest.Quote(given.Certs.PEM()) + " } }"}, change))
		}
		use(nil)
		c.Must("apply", "-auto-approve")
		fixture.SignedBy(t, c.Cert(`module.cluster.k8spki_leaf_cert.control_plane["cp-1/etcd-peer"]`), given.Certs[0])

		use(arguments{"ca_validity_period": `"20y"`})
		c.Plan().Apply()
		fixture.Equal(t, "the renewed CA's key", fixture.PublicKey(c.Cert(theClusterCA)), fixture.Must(pki.EncodePublicKeys(own.Public())))
		fixture.Omits(t, c.Read(acctest.StateFile)+unzipped(t, c.Dir+"/"+acctest.PlanFile), slices.Concat(fixture.Traces(own.PEM()), fixture.Traces(given.Key.PEM()))...)
		use(arguments{"issue_on_node": "true"})
		c.Refuses("need the CAs' keys on the control planes")
	})
}

// The adapters have their own tests. This proves each one's provider block, and every place that takes a key_uri.
func TestEveryStoreSignsForEveryResource(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) storetest.Store{
		"aws":   func(t testing.TB) storetest.Store { return storetest.NewAWS(t) },
		"gcp":   func(t testing.TB) storetest.Store { return storetest.NewGCP(t) },
		"azure": func(t testing.TB) storetest.Store { return storetest.NewAzure(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, store := acctest.New(t, tfrun.Terraform), start(t)
			root, sub := store.NewKey("root", pki.ECDSAP384), store.NewKey("sub", pki.RSA2048)
			use := func(life string) {
				c.Config(store.ProviderBlock(), fmt.Sprintf(everyPlace, root, sub, life))
			}
			use("10y")
			c.Must("apply", "-auto-approve")
			first := c.Cert("k8spki_ca.sub")
			_, requested, err := pki.ParseRequest(c.Attribute("k8spki_cert_request.sub", "cert_request_pem"))
			fixture.OK(t, err)
			fixture.Equal(t, "the request's key", fixture.Must(pki.EncodePublicKeys(requested)), fixture.PublicKey(first))

			use("9y")
			store.Break(storetest.Denying)
			c.Refuses("Cannot use the key in key_uri", sub)
			store.Break(storetest.Healthy)
			c.Plan().Does(acctest.Actions{"k8spki_ca.sub": "update", "k8spki_leaf_cert.leaf": "replace"}).Apply()
			fixture.SameCA(t, c.Cert("k8spki_ca.sub"), first)
			fixture.SignedBy(t, c.Cert("k8spki_ca.sub"), c.Cert("k8spki_ca.root"))
			fixture.SignedBy(t, c.Cert("k8spki_leaf_cert.leaf"), first)
			fixture.Equal(t, "CA keys in state", caKeysInState(c), nil)
		})
	}
}

const everyPlace = `
resource "k8spki_ca" "root" {
	common_name     = "root"
	key_uri         = %[1]q
	validity_period = "20y"
}
resource "k8spki_ca" "sub" {
	ca              = k8spki_ca.root
	common_name     = "sub"
	key_uri         = %[2]q
	validity_period = %[3]q
}
resource "k8spki_cert_request" "sub" {
	profile     = "ca"
	common_name = "sub"
	key_uri     = %[2]q
}
resource "k8spki_leaf_cert" "leaf" {
	ca      = k8spki_ca.sub
	profile = "apiserver"
}
ephemeral "k8spki_kubeconfig" "short" {
	ca      = { cert_pem = k8spki_ca.root.cert_pem, key_uri = k8spki_ca.root.key_uri }
	server  = "api.example.com"
	profile = "admin"
	lifecycle {
		postcondition {
			condition     = provider::k8spki::parse_certificate(self.cert_pem).issuer == "CN=root"
			error_message = "The store did not sign."
		}
	}
}
`

func TestAnExistingCARenewsInItsStore(t *testing.T) {
	t.Parallel()
	c, vault := acctest.New(t, tfrun.Terraform), storetest.NewVault(t)
	issuer, _ := vault.NewIssuer("pki", pki.ECDSAP256, 20*365*day)
	key := vault.NewKey("mine", pki.ECDSAP256)
	use := func(life string) {
		c.Config(vault.ProviderBlock(), oneNode(arguments{"existing_cas": "{ cluster = k8spki_ca.mine, etcd = k8spki_ca.issuer }"}),
			fmt.Sprintf("resource \"k8spki_ca\" \"mine\" {\n common_name = \"mine\"\n key_uri = %q\n validity_period = %q\n}", key, life),
			fmt.Sprintf("resource \"k8spki_ca\" \"issuer\" {\n key_uri = %q\n}", issuer))
	}
	use("10y")
	c.Must("apply", "-auto-approve")
	roots, first := rootsOf(c), c.Cert("k8spki_ca.issuer")

	// Vault reissues its issuer with the same key, and the name moves to the new one.
	old := vault.Write("pki/issuer/ca", map[string]any{"issuer_name": "old"})
	vault.Write("pki/root/generate/existing", map[string]any{"issuer_name": "ca", "key_ref": old["key_id"], "common_name": first.Subject.CommonName, "ttl": "150000h"})
	use("20y")
	c.Plan("-replace=k8spki_ca.issuer").Apply()
	fixture.Equal(t, "roots", rootsOf(c), roots)
	fixture.Differs(t, "the issuer's serial", c.Attribute("k8spki_ca.issuer", "serial_number"), first.SerialNumber.String())
	fixture.SignedBy(t, c.Cert(`module.cluster.k8spki_leaf_cert.control_plane["cp-1/etcd-peer"]`), first)
}

func TestTheKeyStoreExample(t *testing.T) {
	t.Parallel()
	c, vault := acctest.New(t, tfrun.Terraform), storetest.NewVault(t)
	c.Example("key-store", map[string]string{"provider.tf": tfrun.Requirements + vault.ProviderBlock()})
	c.Refuses("hashivault://prod-cluster")
	for _, name := range []string{"cluster", "etcd", "front-proxy"} {
		vault.NewKey("prod-"+name, pki.ECDSAP256)
	}
	c.File("provider.tf", tfrun.Requirements+vault.ProviderBlock())
	c.Must("apply", "-auto-approve")
	fixture.Equal(t, "CA keys in state", caKeysInState(c), nil)
}
