package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const (
	theClusterCA  = `module.cluster.k8spki_ca.this["cluster/0"]`
	theAccountKey = `module.cluster.k8spki_service_account_key.this["0"]`
	theRotation   = "module.cluster.k8spki_rotation.this"
	theVM         = "terraform_data.vm"
)

// running is the smallest cluster, and a VM that gets its files.
// With issue_on_node those hold the roots alone, and so depend on the least.
func running(changes ...arguments) string {
	base := arguments{"control_planes": `{ cp-1 = { addresses = ["192.0.2.11"] } }`, "workers": "{}", "issue_on_node": "true"}
	return cluster(append([]arguments{base}, changes...)...) + `resource "terraform_data" "vm" { triggers_replace = module.cluster.files["cp-1"] }`
}

func existing(name string, ca pki.Pair) string {
	return fmt.Sprintf("{ %q = { cert_pem = %s, private_key_pem = %s } }", name, acctest.Quote(ca.Certs.PEM()), acctest.Quote(ca.Key.PEM()))
}

// rootsOf are the public keys that a control plane signs with.
func rootsOf(c *acctest.Case) map[string]string {
	module := c.Module()
	roots := map[string]string{"service-account": module.AccountKey.Public}
	for name, ca := range module.CAs {
		roots[name] = fixture.PublicKey(fixture.Must(pki.ParseCAs(ca.Cert))[0])
	}
	return roots
}

// init_node stays set throughout, as it does for everyone who stops after the first apply.
func TestARunningClusterKeepsItsRoots(t *testing.T) {
	acctest.EachWithOldest(t, func(t *testing.T, c *acctest.Case) {
		c.Config(running())
		c.Must("apply", "-auto-approve")
		roots := rootsOf(c)

		c.Config(running(arguments{"key_algorithm": `"ECDSA-P384"`, "ca_validity_period": `"20y"`}))
		fixture.Says(t, c.Must("apply", "-auto-approve"), "The key stays")
		fixture.Equal(t, "roots after a renewal under another algorithm", rootsOf(c), roots)

		own := c.Module().CAs["cluster"]
		key := fixture.Must(pki.ParseKey(own.Key))
		refused := func(change arguments, root string, options ...string) {
			t.Helper()
			c.Config(running(arguments{"ca_validity_period": `"20y"`}, change))
			fixture.Omits(t, c.RefusesWith(options, root, "ca_rotation", "allow_trust_change"), fixture.Traces(own.Key)...)
		}
		refused(arguments{"existing_cas": existing("etcd", fixture.CA("etcd-ca"))}, "etcd/0 would get another key", "-target="+theVM)
		refused(arguments{"existing_cas": existing("cluster", fixture.CAWithKey("renamed", key))}, `would become "CN=renamed"`)
		refused(arguments{"service_account_key_pem": acctest.Quote(fixture.Key().PEM())}, "refused for service-account/0")
		refused(nil, `CA "kubernetes"`, "-replace="+theClusterCA, "-target="+theClusterCA)
		refused(nil, "service-account key", "-replace="+theAccountKey)

		c.Config(running(arguments{"ca_rotation": `{ generation = 1, phase = "finish" }`}))
		for _, target := range []string{theVM, "module.cluster.k8spki_ca.this"} {
			c.RefusesWith([]string{"-target=" + target}, "skips a phase")
		}
		c.Must("plan", "-destroy")

		moved := existing("cluster", pki.Pair{Certs: fixture.Must(pki.ParseCAs(own.Cert)), Key: key})
		c.Config(running(arguments{"existing_cas": moved}))
		c.Must("apply", "-auto-approve")
		fixture.Equal(t, "roots after a move to existing_cas", rootsOf(c), roots)
		refused(nil, "put that entry back")

		c.Must("taint", theAccountKey)
		refused(arguments{"existing_cas": moved}, "terraform untaint", "-target="+theAccountKey)
		c.Must("plan", "-destroy")
		c.Must("untaint", theAccountKey)
		c.Config(running(arguments{"existing_cas": moved}))
		c.Settled()
		c.Must("taint", theAccountKey)
		c.Config(running(arguments{"allow_trust_change": "true"}))
		fixture.Says(t, c.Apply(), "Running nodes lose their roots of trust", "cluster/0", "service-account/0")
		c.Config(running())
		fixture.Omits(t, c.Must("plan"), "Warning")
	})
}

func TestRenamingOrRemovingTheModule(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		renamed := strings.NewReplacer(`module "cluster"`, `module "prod"`, "module.cluster", "module.prod").Replace
		c.Config(running())
		c.Must("apply", "-auto-approve")
		c.Config(renamed(running()))
		c.Refuses("A root of trust would be lost", "add a moved block")
		c.Config(renamed(running(arguments{"init_node": "null"})))
		c.Refuses(newRoots, "add a moved block", "The state is lost")

		state := c.Read(acctest.StateFile)
		c.Config("")
		c.Refuses("A root of trust would be lost", "`terraform apply -refresh=false`")
		c.Must("apply", "-auto-approve", "-refresh=false")
		fixture.Equal(t, "the keys that were given up on purpose", c.Attributes("private_key_pem"), map[string]string{})
		c.File(acctest.StateFile, state)

		protected := running(arguments{"deletion_protection": "true"})
		c.Config(protected)
		c.Must("apply", "-auto-approve")
		for _, options := range [][]string{{"-destroy"}, {"-destroy", "-target=" + theClusterCA}} {
			c.RefusesWith(options, "Refused by deletion_protection")
		}
		c.Config(renamed(protected))
		c.Refuses("Refused by deletion_protection", "moved block")
		c.Config(renamed(running()), "moved {\n from = module.cluster\n to = module.prod\n}")
		c.Plan().Does(acctest.Actions{"module.prod.k8spki_roots.this": "update"}).Apply()
		fixture.Says(t, c.Must("destroy", "-auto-approve"), "Destroying a private key for good")
	})
}

func TestACAOfOnesOwnRenewsUnderARunningCluster(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		use := func(name, life string) {
			c.Config(running(arguments{"existing_cas": "{ cluster = k8spki_ca.mine }"}),
				fmt.Sprintf("resource \"k8spki_ca\" \"mine\" {\n keep_key = true\n common_name = %q\n validity_period = %q\n}", name, life))
		}
		use("mine", "10y")
		c.Must("apply", "-auto-approve")
		roots := rootsOf(c)
		use("mine", "20y")
		c.Apply()
		fixture.Equal(t, "roots", rootsOf(c), roots)
		c.RefusesWith([]string{"-replace=k8spki_ca.mine"}, "cluster/0 would get a key that is not known")

		// The new subject is not known until the CA has it, so the apply stops before the module uses it.
		use("renamed", "20y")
		text, _ := c.Run(t.Context(), "apply", "-auto-approve")
		fixture.Says(t, text, "under a new subject, every node's trust changes", "differ from those that were planned")
		use("mine", "20y")
		c.Apply()
	})
}
