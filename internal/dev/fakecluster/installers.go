package fakecluster

import (
	"fmt"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const kubeadmToken = "abcdef.0123456789abcdef"

// KubeadmInit founds a cluster as plain kubeadm does, from a file with a ClusterConfiguration and
// perhaps a KubeletConfiguration. Every key is kubeadm's own.
func (n *Node) KubeadmInit(config string) {
	c, given := n.cluster, documents(config)
	c.t.Helper()
	fixture.OK(c.t, n.init(nodeConfiguration{}, given["ClusterConfiguration"], given))
	id, secret, _ := strings.Cut(kubeadmToken, ".")
	c.Put(pathOf("secrets", "kube-system/bootstrap-token-"+id), fmt.Sprintf(`{"data": {"token-secret": %q}}`, encode(secret)))
}

// KubeadmJoin joins a worker to the cluster of KubeadmInit.
func (n *Node) KubeadmJoin() { n.joinWithToken(nodeConfiguration{}) }

// KubeadmJoinControlPlane joins a control plane, with the roots of the first.
func (n *Node) KubeadmJoinControlPlane(first *Node) {
	for path, content := range first.Files(configDir + "/pki") {
		if strings.Contains(path, "ca.") || strings.Contains(path, "/sa.") {
			n.WriteWithMode(path, content, first.Mode(path))
		}
	}
	n.joinWithToken(parse[nodeConfiguration]("controlPlane: {}"))
}

func (n *Node) joinWithToken(node nodeConfiguration) {
	n.cluster.t.Helper()
	node.Discovery.BootstrapToken.APIServerEndpoint, node.Discovery.BootstrapToken.Token = n.cluster.Balancer[0], kubeadmToken
	fixture.OK(n.cluster.t, n.join(node))
}
