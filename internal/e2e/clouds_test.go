package e2e

import (
	"fmt"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// The real AWS provider checks the configuration, and mocks answer for AWS itself.
func TestTheAWSExample(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform, "aws")
	c.Example("aws", nil)
	fixture.Says(t, c.Must("test"), "1 passed, 0 failed")
}

// conda-forge has no Hetzner provider, so stand-ins give the addresses. One server on loopback
// takes the place of each VM's sshd.
func TestTheK8spkiHalfOfTheHetznerExample(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	s, servers := emptySite(t, c, map[string]string{"10.0.0.11": "cp-1", "10.0.0.12": "cp-2", "10.0.0.13": "cp-3", "10.0.0.21": "worker-1", "10.0.0.22": "worker-2"}), ""
	for name := range s.Nodes {
		servers += fmt.Sprintf("%s = { id = 1, ipv4_address = %q }\n", name, s.addressOf(name))
	}
	c.Example("hetzner", map[string]string{"hcloud.tf": tfrun.Requirements + `
		resource "terraform_data" "lb" { input = "192.0.2.1" }
		resource "terraform_data" "servers" {
			input = {` + servers + `}
		}
		locals {
			endpoint = terraform_data.lb.output
			api      = terraform_data.lb
			servers  = terraform_data.servers.output
		}`})
	c.Apply()
	fixture.OK(t, s.Works())
	fixture.Equal(t, "the Nodes", len(s.List("/api/v1/nodes")), 5)
	for _, n := range s.Nodes {
		fixture.Says(t, n.Read("/etc/kubernetes/kubelet.conf"), "server: https://192.0.2.1:6443")
		fixture.Omits(t, c.Read(acctest.StateFile), fixture.Traces(n.Read(pkiDir+"kubelet.key"))...)
	}
}

// This is the way for nodes that Terraform cannot reach. The override gives it a cloud's size limit.
func TestTheExampleWithKeysInUserData(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	c.Example("cluster", map[string]string{"rest.tf": acctest.ExposeModule + tfrun.Requirements, "test_override.tf": block(arguments{"platform": `"hetzner"`})})
	fixture.Omits(t, c.Apply(), "Warning:")
	module := c.Module()
	for name, kind := range map[string]string{"cp-1": "Init", "cp-3": "Join", "worker-1": "Join"} {
		files, rest := consumer.CloudInit(t, module.UserData[name])
		fixture.Says(t, rest, "/etc/kubernetes/kubeadm.sh")
		fixture.Says(t, files["/etc/kubernetes/kubeadm.yaml"].Content, kind+"Configuration")
		fixture.Says(t, files["/etc/kubernetes/kubelet.conf"].Content, "server: https://api.example.com:6443")
		if size := len(module.UserData[name]); size > 32768 {
			t.Errorf("the user-data of %s has %d bytes, want at most 32768", name, size)
		}
	}
}
