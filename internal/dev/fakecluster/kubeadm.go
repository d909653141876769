package fakecluster

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// Boot writes a node's user-data, and runs its kubeadm.sh. The first control plane founds the
// cluster even if its files say to join one, so that a test can begin with a cluster that exists.
func (n *Node) Boot(files map[string]string) {
	c := n.cluster
	c.t.Helper()
	n.WriteAll(files)
	if join := parse[nodeConfiguration](documents(n.Read(kubeadmFile))["JoinConfiguration"]); join.ControlPlane != nil && !c.founded() {
		fixture.OK(c.t, n.init(join, overlay(n.impliedConfiguration(), c.Founding), documents(c.Founding)))
		return
	}
	fixture.OK(c.t, n.install(""))
}

// impliedConfiguration is what a control plane's files tell of the cluster that they are for.
func (n *Node) impliedConfiguration() string {
	admin, _ := n.loadKubeconfig(n.Read(configDir + "/admin.conf"))
	text := fmt.Sprintf("controlPlaneEndpoint: %q\n", strings.TrimPrefix(admin.server, "https://"))
	if signer := configDir + "/pki/ca-signing.crt"; n.Has(signer) {
		text += "controllerManager: {extraArgs: [{name: cluster-signing-cert-file, value: " + signer + "}]}\n"
	}
	return text
}

func (c *Cluster) founded() bool { return c.objects[pathOf("configmaps", KubeadmConfig)] != nil }

func (c *Cluster) stored(title, key string) string {
	return c.objects[pathOf("configmaps", title)].Text("data", key)
}

func (c *Cluster) configuration() clusterConfiguration {
	return parse[clusterConfiguration](overlay(defaultClusterConfiguration, c.stored(KubeadmConfig, "ClusterConfiguration")))
}

// install is kubeadm.sh. members are those of the running etcd that an etcd host joins, if it does.
func (n *Node) install(members string) error {
	if n.Has(KubeletFlags) {
		return nil
	}
	given := documents(n.Read(kubeadmFile))
	node := parse[nodeConfiguration](given["InitConfiguration"] + given["JoinConfiguration"])
	switch {
	case given["JoinConfiguration"] != "":
		return n.join(node)
	case given["InitConfiguration"] == "":
		return errors.New(kubeadmFile + " is missing")
	case slices.Contains(node.NodeRegistration.KubeletExtraArgs, argument{Name: "kubeconfig"}):
		return n.startEtcdHost(node, given, members)
	case n.cluster.balance() != nil:
		return errors.New("a cluster answers at the endpoint; set init_node = null")
	}
	return n.init(node, given["ClusterConfiguration"], given)
}

func (n *Node) init(node nodeConfiguration, settings string, given map[string]string) error {
	c := n.cluster
	settings = overlay(defaultClusterConfiguration, settings)
	cluster := parse[clusterConfiguration](settings)
	cluster.ControlPlaneEndpoint = cmp.Or(cluster.ControlPlaneEndpoint, n.Address)
	if _, _, err := net.SplitHostPort(cluster.ControlPlaneEndpoint); err != nil {
		cluster.ControlPlaneEndpoint += ":6443"
	}
	c.Balancer = append(c.Balancer, cluster.ControlPlaneEndpoint)
	n.makeRoots(cluster)
	if cluster.Etcd.External == nil {
		c.Members = nil
		c.AddMember(n.Name, n.url("2380"))
	}
	// An etcd elsewhere may have kept the objects of an earlier control plane.
	if !c.founded() || cluster.Etcd.External == nil {
		c.publish(cluster, settings, given, n.Read(cluster.CertificatesDir+"/ca.crt"))
	}
	if err := n.startControlPlane(cluster, node, true); err != nil {
		return err
	}
	if !n.Has(kubeletKubeconfig) {
		who := subject{name: "system:node:" + n.Name, groups: []string{"system:nodes"}, usages: asClient}
		if err := n.writeLeaf(leaf{file: kubeletKubeconfig, ca: cluster.CertificatesDir + "/ca", subject: who}, "https://"+cluster.ControlPlaneEndpoint); err != nil {
			return err
		}
	}
	err := n.startKubelet(node, c.stored("kube-system/kubelet-config", "kubelet"))
	// This is the phase kubelet-finalize.
	if config, _ := n.loadKubeconfig(n.Read(kubeletKubeconfig)); n.Has(KubeletClientPair) {
		n.Write(kubeletKubeconfig, kubeconfigText(config.server, config.trust, "system:node:"+n.Name, ownPair))
	}
	return err
}

// publish makes the objects that `kubeadm init` leaves behind.
func (c *Cluster) publish(cluster clusterConfiguration, settings string, given map[string]string, trust string) {
	c.objects, c.workloads = map[string]Object{}, nil
	for _, namespace := range []string{"default", "kube-public", "kube-system"} {
		c.Put("/api/v1/namespaces/"+namespace, `{"status": {"phase": "Active"}}`)
	}
	server := "    server: https://" + cluster.ControlPlaneEndpoint + "\n"
	defaults := strings.NewReplacer("PKI", cluster.CertificatesDir, "DOMAIN", cluster.Networking.DNSDomain).Replace(defaultKubeletConfiguration)
	c.SetConfigMap(KubeadmConfig, "ClusterConfiguration", settings)
	c.SetConfigMap("kube-system/kubelet-config", "kubelet", overlay(defaults, given["KubeletConfiguration"]))
	c.SetConfigMap("kube-public/cluster-info", "kubeconfig", "apiVersion: v1\nclusters:\n- cluster:\n    certificate-authority-data: "+encode(trust)+"\n"+server+"  name: \"\"\nkind: Config\n")
	c.SetConfigMap("kube-system/kube-proxy", "kubeconfig.conf", "apiVersion: v1\nkind: Config\nclusters:\n- cluster:\n    certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt\n"+server+"  name: default\n")
	c.SetConfigMap("kube-system/kube-proxy", "config.conf", overlay("apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\nmode: ''", given["KubeProxyConfiguration"]))
	c.Deploy(Workload{Kind: "DaemonSet", Namespace: "kube-system", Name: "kube-proxy", Replicas: 2})
}

func (n *Node) startControlPlane(cluster clusterConfiguration, node nodeConfiguration, founds bool) error {
	endpoint := cmp.Or(node.LocalAPIEndpoint, &apiEndpoint{})
	if node.ControlPlane != nil {
		endpoint = &node.ControlPlane.LocalAPIEndpoint
	}
	port, stacked := fmt.Sprint(cmp.Or(endpoint.BindPort, 6443)), cluster.Etcd.External == nil
	for _, l := range n.leaves(cluster) {
		server := n.url(port)
		if strings.HasSuffix(l.name, "admin.conf") {
			server = "https://" + cluster.ControlPlaneEndpoint
		}
		unneeded := !stacked && strings.HasSuffix(l.ca, "/etcd/ca") || l.name == "super-admin.conf" && (!founds || node.ControlPlane != nil || !n.Has(l.ca+".key"))
		if n.hasLeaf(l) || unneeded {
			continue
		}
		if err := n.writeLeaf(l, server); err != nil {
			return err
		}
	}
	if stacked {
		if err := n.writeEtcd(cluster); err != nil {
			return err
		}
	}
	n.writeControlPlane(cluster, port)
	return nil
}

func (n *Node) join(node nodeConfiguration) error {
	c, cluster := n.cluster, n.cluster.configuration()
	if server := c.balance(); server == nil || server.works() != nil {
		return errors.New("gave up waiting for an API server")
	}
	name := cmp.Or(node.NodeRegistration.Name, n.Name)
	if c.objects[nodePath(name)] != nil && strings.Contains(c.Get(nodePath(name)).Text("status", "conditions"), "True") {
		return fmt.Errorf("a Node with name %q and status Ready already exists in the cluster", name)
	}
	if node.ControlPlane != nil {
		if cluster.Etcd.External == nil {
			if refusal := c.changeMembers("add", Member{PeerURLs: []string{n.url("2380")}}); refusal != "" {
				return errors.New("etcd cluster is not healthy: " + refusal)
			}
		}
		if err := n.startControlPlane(cluster, node, false); err != nil {
			return err
		}
	}
	defer n.Remove(bootstrapKubeconfig)
	if token := node.Discovery.BootstrapToken; token.Token != "" {
		trust := string(parseKubeconfig(c.stored("kube-public/cluster-info", "kubeconfig")).Clusters[0].Cluster.CertificateAuthorityData)
		n.Write(bootstrapKubeconfig, kubeconfigText("https://"+token.APIServerEndpoint, trust, "tls-bootstrap-token-user", "    token: "+token.Token+"\n"))
		if ca := cluster.CertificatesDir + "/ca.crt"; !n.Has(ca) {
			n.Write(ca, trust)
		}
	} else if !n.Has(kubeletKubeconfig) {
		n.Write(bootstrapKubeconfig, n.Read(configDir+"/admin.conf"))
	}
	return n.startKubelet(node, c.stored("kube-system/kubelet-config", "kubelet"))
}

func (n *Node) startKubelet(node nodeConfiguration, settings string) error {
	flags := "pod-infra-container-image=registry.k8s.io/pause:3.10"
	if name := node.NodeRegistration.Name; name != "" && name != n.Name {
		flags += " hostname-override=" + name
	}
	n.Write(KubeletConfig, settings)
	n.Write(KubeletFlags, fmt.Sprintf("KUBELET_KUBEADM_ARGS=%q\n", strings.Join(command("", flags, node.NodeRegistration.KubeletExtraArgs)[1:], " ")))
	n.settle()
	if p := n.processes[kubelet]; p.kubeconfig.token != "" || p.works() != nil {
		return errors.Join(errors.New("the kubelet did not register"), p.works())
	}
	return nil
}

func (n *Node) startEtcdHost(node nodeConfiguration, given map[string]string, members string) error {
	c, cluster := n.cluster, parse[clusterConfiguration](overlay(defaultClusterConfiguration, given["ClusterConfiguration"]))
	if members == "" && !slices.ContainsFunc(c.Members, func(m *Member) bool { return m.process() != nil }) {
		at := slices.IndexFunc(cluster.Etcd.Local.ExtraArgs, func(a argument) bool { return a.Name == "initial-cluster" })
		c.Members = nil
		for member := range strings.SplitSeq(cluster.Etcd.Local.ExtraArgs[at].Value, ",") {
			name, peerURL, _ := strings.Cut(member, "=")
			c.AddMember(name, peerURL)
		}
	}
	if members != "" && len(strings.Split(members, ",")) != len(c.Members) {
		return fmt.Errorf("member count is unequal: etcd has %d, and was told of %s", len(c.Members), members)
	}
	if err := n.writeEtcd(cluster); err != nil {
		return err
	}
	return n.startKubelet(node, overlay("rotateCertificates: false\nstaticPodPath: "+manifestDir, given["KubeletConfiguration"]))
}
