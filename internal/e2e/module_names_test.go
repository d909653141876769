package e2e

import (
	"encoding/json"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// plannedOutput decodes a root output as far as a plan knows it.
func plannedOutput[V any](t *testing.T, plan acctest.Plan, name string) V {
	t.Helper()
	var parsed tfjson.Plan
	var value V
	fixture.OK(t, json.Unmarshal([]byte(plan.JSON()), &parsed))
	fixture.OK(t, json.Unmarshal(fixture.Must(json.Marshal(parsed.OutputChanges[name].After)), &value))
	return value
}

func TestAFirstPlanKnowsTheNamesThatNodesWillServe(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	c.Config(cluster(arguments{"extra_sans": `["LB.example.com"]`, "etcd_nodes": `{ e-1 = { addresses = ["192.0.2.31"] } }`}), `output "rollout" {
		value     = module.cluster.rollout
		sensitive = true
	}`)
	rollout := plannedOutput[struct {
		ServiceCIDRs  []string `json:"service_cidrs"`
		ClusterDomain string   `json:"cluster_domain"`
		APIPort       int      `json:"api_port"`
		Nodes         map[string]struct{ Names map[string][]string }
	}](t, c.Plan(), "rollout")

	fixture.Equal(t, "service_cidrs", rollout.ServiceCIDRs, []string{"10.96.0.0/12"})
	fixture.Equal(t, "cluster_domain", rollout.ClusterDomain, "cluster.local")
	fixture.Equal(t, "api_port", rollout.APIPort, 6443)
	fixture.Equal(t, "a control plane's", rollout.Nodes["cp-1"].Names, map[string][]string{
		"apiserver": {
			"api.example.com", "cp-1", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local", "lb.example.com",
			"10.96.0.1", "192.0.2.11",
		},
		"kubelet-server": {"cp-1", "192.0.2.11"},
	})
	member := []string{"e-1", "localhost", "127.0.0.1", "192.0.2.31", "::1"}
	fixture.Equal(t, "an etcd host's", rollout.Nodes["e-1"].Names, map[string][]string{"etcd-server": member, "etcd-peer": member})
	fixture.Equal(t, "a worker's", len(rollout.Nodes["w-1"].Names), 0)
}

func TestNodesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.OpenTofu)
	const secret = "only-for-the-node"
	// A control plane's files may come from the module's own roots and tokens.
	c.Config(cluster(arguments{
		"deliver_ca_keys": "true", "worker_pools": "{ pool = {} }",
		"control_planes": `{ cp-1 = {
			addresses   = toset(["192.0.2.11."])
			base_config = sensitive("packages: [` + secret + `]")
			extra_files = {
				"/ca" = module.cluster.cas.cluster.cert_pem, "/token" = module.cluster.bootstrap_tokens.pool.secret_manifest, "/id" = module.cluster.service_account_key.key_id
			}
		} }`,
		"workers": `{ w-1 = { addresses = ["", "192.0.2.21"], extra_files = { "/n" = 5 }, file_modes = { "/n" = 0640 } }, w-2 = { addresses = null, extra_files = null } }`,
	}), `output "addresses" { value = nonsensitive(join(" ", [for node in module.cluster.rollout.nodes : coalesce(node.address, "none")])) }`)
	fixture.Omits(t, c.Must("apply", "-auto-approve"), secret)

	module := c.Module()
	const config = "/etc/kubernetes/kubeadm.yaml"
	fixture.Equal(t, "the rollout's addresses", acctest.Output[string](c, "addresses"), "192.0.2.11 192.0.2.21 none")
	fixture.Says(t, module.Files["cp-1"]["/etc/kubernetes/scheduler.conf"], "https://192.0.2.11:6443")
	fixture.Says(t, module.Files["cp-1"][config], `"advertiseAddress": "192.0.2.11"`)
	fixture.Says(t, module.UserData["cp-1"], secret)
	fixture.Says(t, module.Files["w-1"][config], `"name": "node-ip" "value": "192.0.2.21"`)
	fixture.Equal(t, "a number as a file", module.Files["w-1"]["/n"], "5")
	fixture.Says(t, module.UserData["w-1"], "0640")
}
