package provider_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

func TestACAsOnlyKeyDoesNotGoWithItsBlock(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.OpenTofu)
	c.Config(ca(""))
	c.Must("apply", "-auto-approve")
	c.Must("plan", "-destroy")
	renamed := strings.Replace(ca(""), `"ca" {`, `"renamed" {`, 1)
	c.Config(renamed)
	c.Refuses("A root of trust would be lost", `CA "kubernetes"`, "add a moved block")
	c.Config(renamed, "moved {\n from = k8spki_ca.ca\n to = k8spki_ca.renamed\n}")
	c.Must("apply", "-auto-approve")
	c.Config("")
	c.Refuses("A root of trust would be lost")

	c.Config(strings.Replace(renamed, "common_name", "deletion_protection = false\ncommon_name", 1))
	c.Must("apply", "-auto-approve")
	c.Config("")
	fixture.Says(t, c.Must("apply", "-auto-approve"), "Destroying a private key for good")
}

func TestANewCADoesNotProlongWhatRunsOut(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	const week = "validity_period = \"7d\"\nauto_renew = false\n"
	c.Config(ca(""), accountKey, config(week+server+admin),
		resource("kubeconfig", "account", "ca = k8spki_ca.ca\n"+week+server+account("argocd")),
		resource("worker_certs", "workers", "ca = k8spki_ca.ca\nnodes = { w-1 = {} }\n"+week+server))
	c.Must("apply", "-auto-approve")
	ends := func() map[string]string {
		all := c.Attributes("validity_end_time")
		delete(all, theCA)
		return all
	}
	want := ends()
	for _, ended := range []bool{false, true} {
		c.Clock.Advance(4 * day)
		before := c.Attributes("validity_start_time")
		c.Apply("-replace="+theCA, "-replace="+theKey)
		fixture.Equal(t, "the ends", ends(), want)
		for address := range want {
			fixture.Equal(t, "whether "+address+" stays as it was", c.Attribute(address, "validity_start_time") == before[address], ended)
		}
	}
}
