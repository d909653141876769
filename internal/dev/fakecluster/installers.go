package fakecluster

import (
	"fmt"
	"slices"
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

// Kubespray is the playbook, on machines that have their files. etcd is a unit on each control
// plane, and every node has a proxy to the API on its own port 6443.
func (c *Cluster) Kubespray() {
	c.t.Helper()
	const etcdDir = "/etc/ssl/etcd/ssl/"
	controlPlanes := slices.DeleteFunc(c.machines(), func(n *Node) bool { return !n.Has(configDir + "/ssl/apiserver.crt") })
	var members []string
	for _, n := range controlPlanes {
		c.AddMember(n.Name, n.url("2380"))
		fixture.OK(c.t, n.startMember("/var/lib/etcd"))
		n.Write(etcdSettings, strings.NewReplacer("{own}", etcdDir+"member-"+n.Name, "{ca}", etcdDir+"ca.pem", "{client}", n.url("2379"), "{peer}", n.url("2380"), "{name}", n.Name).Replace(
			"ETCD_DATA_DIR=/var/lib/etcd\nETCD_NAME={name}\nETCD_ADVERTISE_CLIENT_URLS={client}\nETCD_INITIAL_ADVERTISE_PEER_URLS={peer}\n"+
				"ETCD_LISTEN_CLIENT_URLS={client},https://127.0.0.1:2379\nETCD_LISTEN_PEER_URLS={peer}\n"+
				"ETCD_TRUSTED_CA_FILE={ca}\nETCD_CERT_FILE={own}.pem\nETCD_KEY_FILE={own}-key.pem\n"+
				"ETCD_PEER_TRUSTED_CA_FILE={ca}\nETCD_PEER_CERT_FILE={own}.pem\nETCD_PEER_KEY_FILE={own}-key.pem\n"))
		n.settle()
		members = append(members, n.url("2379"))
	}
	first := controlPlanes[0]
	node := parse[nodeConfiguration]("nodeRegistration: {kubeletExtraArgs: [{name: rotate-certificates, value: 'false'}]}")
	fixture.OK(c.t, first.init(node, overlay(first.impliedConfiguration(), c.Founding, fmt.Sprintf(
		"certificatesDir: %s/ssl\nnetworking: {serviceSubnet: 10.233.0.0/18}\netcd: {external: {endpoints: %s, caFile: %sca.pem, certFile: %[3]snode-%s.pem, keyFile: %[3]snode-%s-key.pem}}",
		configDir, toJSON(members), etcdDir, first.Name)), nil))
	c.Balancer = append(c.Balancer, "localhost:6443")
	for _, n := range c.machines() {
		if n != first {
			if node.ControlPlane = nil; slices.Contains(controlPlanes, n) {
				node.ControlPlane = parse[nodeConfiguration]("controlPlane: {}").ControlPlane
			}
			fixture.OK(c.t, n.join(node))
		}
		n.link(configDir+"/pki", "ssl")
	}
}
