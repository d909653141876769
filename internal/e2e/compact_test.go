package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
)

func TestCompactWorkers(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		current := arguments{
			"control_planes": `{ cp-1 = { addresses = ["192.0.2.11"] } }`,
			"workers":        `{ w-1 = { addresses = ["192.0.2.21"] }, w-2 = {} }`,
		}
		// change applies a plan that touches exactly these VMs.
		change := func(to arguments, vms string) string {
			t.Helper()
			maps.Copy(current, to)
			c.Config(cluster(current), `resource "terraform_data" "vm" {
				for_each         = toset(keys(module.cluster.fingerprints))
				triggers_replace = module.cluster.user_data_base64[each.key]
			}`)
			plan := c.Plan()
			var touched []string
			for _, address := range slices.Sorted(maps.Keys(only(plan.Actions, ".vm["))) {
				touched = append(touched, strings.Split(address, `"`)[1])
			}
			fixture.Equal(t, "the VMs that change", strings.Join(touched, " "), vms)
			c.Must("apply", acctest.PlanFile)
			return plan.Text
		}
		paths := func() []string { return slices.Sorted(maps.Keys(c.Module().Files["w-1"])) }
		change(nil, "cp-1 w-1 w-2")
		separate := paths()

		fixture.Says(t, change(arguments{"compact_workers": "true"}, "w-1 w-2"), "Reissuing every named worker's credentials: compact_workers changed")
		fixture.Equal(t, "a worker's paths", paths(), separate)
		fixture.Omits(t, change(arguments{"workers": `{ w-0 = {}, w-1 = { addresses = ["192.0.2.21"] } }`}, "w-0 w-2"), "Warning")

		c.Clock.Advance(250 * day)
		renewal := change(nil, "cp-1 w-0 w-1")
		fixture.Says(t, renewal, "The kubelet-server certificate and kubelet kubeconfig of: w-0, w-1.")
		fixture.Equal(t, "warnings about admin kubeconfigs", strings.Count(renewal, "Warning: Replacing admin kubeconfig: due for renewal"), 1)

		change(arguments{"ca_rotation": `{ generation = 1, phase = "trust" }`}, "cp-1 w-0 w-1")
		change(arguments{"ca_rotation": `{ generation = 1, phase = "sign" }`}, "cp-1 w-0 w-1")
		module := c.Module()
		file := fixture.Must(kubeconfig.Parse(module.Files["w-1"]["/etc/kubernetes/kubelet.conf"]))
		fixture.Equal(t, "what a worker trusts", file.Trusted.PEM(), module.CAs["cluster"].Trusted)
		fixture.OK(t, file.Chain[0].CheckSignatureFrom(file.Trusted[0]))
		c.Settled()
	})
}
