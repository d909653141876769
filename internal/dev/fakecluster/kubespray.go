package fakecluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const (
	sprayedPKIDir  = configDir + "/ssl"
	sprayedEtcdDir = "/etc/ssl/etcd/ssl/"
	// RootsKubeconfig is where Kubespray copies admin.conf.
	RootsKubeconfig = "/root/.kube/config"
)

func (c *Cluster) sprayedControlPlanes() []*Node {
	return slices.DeleteFunc(c.machines(), func(n *Node) bool { return !n.Has(sprayedPKIDir + "/apiserver.crt") })
}

// Kubespray is the playbook cluster.yml, on machines that have their files. etcd is a unit on each control
// plane, and every node has a proxy to the API on its own port 6443.
func (c *Cluster) Kubespray() {
	c.t.Helper()
	controlPlanes := c.sprayedControlPlanes()
	var members []string
	for _, n := range controlPlanes {
		c.AddMember(n.Name, n.url("2380"))
		fixture.OK(c.t, n.startMember("/var/lib/etcd"))
		n.startEtcdUnit(etcdSettings, "/var/lib/etcd", "2379", "2380")
		members = append(members, n.url("2379"))
	}
	first := controlPlanes[0]
	rotates := first.Has(sprayedPKIDir+"/ca.key") && first.Has(sprayedPKIDir+"/kubelet.crt") // kubespray_vars says so with deliver_ca_keys
	node := parse[nodeConfiguration](fmt.Sprintf("nodeRegistration: {kubeletExtraArgs: [{name: rotate-certificates, value: '%t'}]}", rotates))
	fixture.OK(c.t, first.init(node, overlay(first.impliedConfiguration(), c.Founding, fmt.Sprintf(
		"certificatesDir: %s\nnetworking: {serviceSubnet: 10.233.0.0/18}\netcd: {external: {endpoints: %s, caFile: %sca.pem, certFile: %[3]snode-%s.pem, keyFile: %[3]snode-%s-key.pem}}",
		sprayedPKIDir, toJSON(members), sprayedEtcdDir, first.Name)), nil))
	c.Balancer = append(c.Balancer, "localhost:6443")
	for _, n := range c.machines() {
		isControlPlane, settings := slices.Contains(controlPlanes, n), overlay(c.stored("kube-system/kubelet-config", "kubelet"), fmt.Sprint("rotateCertificates: ", rotates))
		// Only k8spki gives a kubelet this pair. A worker that has its files is never joined by kubeadm.
		hasOurFiles := n.Has(sprayedPKIDir + "/kubelet.crt")
		if hasOurFiles {
			settings = overlay(settings, fmt.Sprintf("tlsCertFile: %s/kubelet.crt\ntlsPrivateKeyFile: %[1]s/kubelet.key", sprayedPKIDir))
		}
		if node.ControlPlane = nil; isControlPlane {
			node.ControlPlane = parse[nodeConfiguration]("controlPlane: {}").ControlPlane
		}
		if n != first && (isControlPlane || !hasOurFiles) {
			fixture.OK(c.t, n.join(node))
		}
		n.Write(sprayedKubeletConfig, settings)
		n.Restart(kubelet)
		n.link(configDir+"/pki", "ssl")
		if isControlPlane {
			n.WriteWithMode(RootsKubeconfig, n.Read(configDir+"/admin.conf"), 0o600)
		}
	}
}

func (n *Node) startEtcdUnit(settings, dataDir, clientPort, peerPort string) {
	n.Write(settings, strings.NewReplacer(
		"{own}", sprayedEtcdDir+"member-"+n.Name, "{ca}", sprayedEtcdDir+"ca.pem", "{client}", n.url(clientPort), "{peer}", n.url(peerPort), "{name}", n.Name,
	).Replace("ETCD_DATA_DIR="+dataDir+"\nETCD_NAME={name}\nETCD_ADVERTISE_CLIENT_URLS={client}\nETCD_INITIAL_ADVERTISE_PEER_URLS={peer}\n"+
		"ETCD_LISTEN_CLIENT_URLS={client},https://127.0.0.1:"+clientPort+"\nETCD_LISTEN_PEER_URLS={peer}\n"+
		"ETCD_TRUSTED_CA_FILE={ca}\nETCD_CERT_FILE={own}.pem\nETCD_KEY_FILE={own}-key.pem\n"+
		"ETCD_PEER_TRUSTED_CA_FILE={ca}\nETCD_PEER_CERT_FILE={own}.pem\nETCD_PEER_KEY_FILE={own}-key.pem\n"))
	n.settle()
}

// KubesprayEvents adds the second etcd that Kubespray can run for events.
func (c *Cluster) KubesprayEvents() {
	for _, n := range c.sprayedControlPlanes() {
		n.startEtcdUnit(eventsSettings, "/var/lib/etcd-events", "2383", "2382")
	}
}

// KubesprayAgain does with the credentials what scale.yml and upgrade-cluster.yml do, and says why either would stop.
func (c *Cluster) KubesprayAgain() error {
	var faults []error
	for _, n := range c.sprayedControlPlanes() {
		logsIn := func(file string) {
			config, err := n.loadKubeconfig(n.Read(file))
			if err == nil {
				err = config.reachesAPI()
			}
			if err != nil {
				faults = append(faults, fmt.Errorf("%s on %s: %w", file, n.Name, err))
			}
		}
		logsIn(RootsKubeconfig) // for `kubeadm token create`
		if !n.Has(sprayedPKIDir + "/ca.key") {
			logsIn(configDir + "/super-admin.conf") // for `kubeadm init phase`
		}
		for _, file := range []string{sprayedPKIDir + "/apiserver.key", sprayedPKIDir + "/front-proxy-client.key", configDir + "/admin.conf", kubeletKubeconfig} {
			n.WriteWithMode(file+".old", n.Read(file), n.Mode(file))
		}
	}
	return errors.Join(faults...)
}
