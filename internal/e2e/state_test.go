package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Each directory of testdata/releases is named after a released commit, and holds a
// configuration that was written against it.
func TestEveryReleasesStateOpensWhole(t *testing.T) {
	t.Parallel()
	configs := fixture.Must(filepath.Glob("testdata/releases/*/main.tf"))
	if len(configs) == 0 {
		t.Fatal("testdata/releases holds no release")
	}
	today := buildToday(t)
	for _, path := range configs {
		commit, config := filepath.Base(filepath.Dir(path)), string(fixture.Must(os.ReadFile(path)))
		t.Run(commit[:8], func(t *testing.T) {
			t.Parallel()
			then, releasedModule := buildRelease(t, commit)
			for _, engine := range acctest.AtLeast(tfrun.Terraform) {
				t.Run(string(engine), func(t *testing.T) {
					t.Parallel()
					c := acctest.Installed(t, engine)
					if strings.Contains(config, `variable "key_uris"`) {
						keepKeysElsewhere(t, c)
					}
					use := func(provider, version, module string) {
						fixture.OK(t, c.UseMirrors(provider))
						c.File("main.tf", strings.ReplaceAll(config, "MODULE", module))
						fixture.Says(t, c.Init("-upgrade"), "k8spki/k8spki v"+version)
					}
					use(then, "0.0.1", releasedModule)
					c.Must("apply", "-auto-approve")

					// Users upgrade the provider and the module apart.
					use(today, "0.0.2", releasedModule)
					c.Settled()
					c.Settled("-refresh=false")

					use(today, "0.0.2", checkout.Module())
					plan := c.Plan()
					fixture.Omits(t, plan.Text, "Changes to Outputs")
					for address, action := range plan.Actions {
						if holdsCredential(address) || action != "create" && action != "update" {
							t.Errorf("today's module would %s %s", action, address)
						}
					}
					plan.Apply()

					finish := c.Plan("-var=phase=finish")
					fixture.Equal(t, "the rotation goes on", finish.Actions[`module.cluster["signing"].k8spki_ca.this["cluster/0"]`], "delete")
				})
			}
		})
	}
}

// keepKeysElsewhere gives a release's configuration a key in every kind of store, and ephemeral ones.
func keepKeysElsewhere(t *testing.T, c *acctest.Case) {
	t.Helper()
	vault, etcd := storetest.NewVault(t), fixture.CA("etcd-ca")
	uris := map[string]string{"transit": vault.NewKey("transit", pki.ECDSAP256)}
	uris["issuer"], _ = vault.NewIssuer("pki", pki.ECDSAP256, 2*365*day)
	var blocks []string
	for name, store := range map[string]storetest.Store{"aws": storetest.NewAWS(t), "gcp": storetest.NewGCP(t), "azure": storetest.NewAzure(t)} {
		uris[name] = store.NewKey(name, pki.ECDSAP256)
		_, block, _ := strings.Cut(strings.TrimSuffix(store.ProviderBlock(), "}\n"), "\n")
		blocks = append(blocks, block)
	}
	c.File("stores.tf", vault.ProviderBlock(blocks...))
	c.Env = append(c.Env, "TF_VAR_key_uris="+hclMap(uris), "TF_VAR_etcd_ca_pem="+etcd.Certs.PEM(),
		"TF_VAR_signing_keys="+hclMap(map[string]string{"cluster": fixture.Key().PEM(), "etcd": etcd.Key.PEM()}))
}

// holdsCredential is true of every kind of resource but those that are known to hold none.
func holdsCredential(address string) bool {
	return !strings.Contains(address, ".k8spki_rotation.") && !strings.Contains(address, ".k8spki_roots.") && !strings.Contains(address, ".k8spki_layout.") &&
		!strings.Contains(address, ".terraform_data.")
}
