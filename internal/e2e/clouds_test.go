package e2e

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// The real AWS provider checks the configuration, and mocks answer for AWS itself.
func TestTheAWSExample(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform, "aws", "kubernetes")
	c.Example("aws", nil)
	fixture.Says(t, c.Must("test"), "2 passed, 0 failed")
}

// conda-forge has no Hetzner provider, so a stand-in gives the load balancer's address.
func TestTheK8spkiHalfOfTheHetznerExample(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		c.Example("hetzner", map[string]string{"hcloud.tf": acctest.ExposeModule + `
			resource "terraform_data" "lb" { input = "192.0.2.1" }
			locals { endpoint = terraform_data.lb.output }`})
		c.Apply()
		module := c.Module()
		for name, command := range map[string]string{"cp-1": "init", "cp-3": "join", "worker-2": "join"} {
			files, rest := consumer.CloudInit(t, module.UserData[name])
			fixture.Says(t, rest, `["kubeadm", "`+command+`", "--config", "/etc/kubernetes/kubeadm.yaml"]`)
			fixture.Says(t, files["/etc/kubernetes/kubelet.conf"].Content, "server: https://192.0.2.1:6443")
			fixture.Equal(t, "it fits", len(module.UserData[name]) <= 32768, true)
		}
	})
}
