package e2e

import (
	"fmt"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// The API server gets the issuer that real kubeadm derives from the module's files.
func TestAHubsTokenFollowsTheClusterDomain(t *testing.T) {
	t.Parallel()
	c, port := acctest.New(t, tfrun.Terraform), fixture.Must(controlplane.FreePort(t.Context()))
	member := cluster(arguments{
		"endpoint": fmt.Sprintf(`"127.0.0.1:%d"`, port), "api_port": fmt.Sprint(port), "kubernetes_version": acctest.Quote(kubeadmVersion(t)),
		"control_planes": `{ cp-1 = { addresses = ["192.0.2.11"] } }`, "workers": "{}", "cluster_domain": `"prod.local"`,
	})
	c.Config(member)
	c.Must("apply", "-auto-approve")
	module := c.Module()
	k := rootWith(t, map[string]string{"/etc/kubernetes/kubeadm.yaml": module.Files["cp-1"]["/etc/kubernetes/kubeadm.yaml"]})
	k.must(t, "init", "phase", "control-plane", "apiserver", kubeadmConfig)
	manifest := consumer.Read(t, k.root)["/etc/kubernetes/manifests/kube-apiserver.yaml"].Content

	// The test's etcd is on loopback, for which its certificate is valid too.
	node := module.Unpack(t, "cp-1", "127.0.0.1", t.TempDir())
	node.Issuers = captures(`(--service-account-issuer=\S+)`, manifest)
	acctest.Boot(t, port, []*controlplane.Node{node}, controlplane.Etcd, controlplane.APIServer)
	admin := acctest.SaveKubeconfig(t, module.Files["cp-1"]["/etc/kubernetes/super-admin.conf"])
	uid := admin.Must(t, "", "create", "serviceaccount", "hub", "--namespace=kube-system", "--output=jsonpath={.metadata.uid}")

	const address, whole = "k8spki_kubeconfig.hub", "module.cluster.service_account_key"
	use := func(key string) {
		c.Config(member, fmt.Sprintf(`resource "k8spki_kubeconfig" "hub" {
			ca              = { cert_pem = module.cluster.cas.cluster.cert_pem }
			server          = module.cluster.server
			service_account = { namespace = "kube-system", name = "hub", uid = %q, signing_key = %s }
		}`, uid, key))
	}
	whoAmI := func() (string, error) {
		return acctest.SaveKubeconfig(t, c.Attribute(address, "kubeconfig_raw")).WhoAmI(t)
	}
	use(fmt.Sprintf("{ public_key_pem = %s.public_key_pem, private_key_pem = %[1]s.private_key_pem }", whole))
	c.Must("apply", "-auto-approve")
	_, err := whoAmI()
	fixture.Refused(t, err, "Unauthorized")

	use(whole)
	c.Plan().Does(acctest.Actions{address: "replace"}, "issuer changed").Apply()
	fixture.Equal(t, "the user", fixture.Must(whoAmI()), "system:serviceaccount:kube-system:hub")
	c.Settled()
}
