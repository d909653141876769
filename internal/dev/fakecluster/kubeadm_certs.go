package fakecluster

import (
	"cmp"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// leaf is a credential that kubeadm issues.
type leaf struct {
	// name is kubeadm's for it. file is a kubeconfig's path, or a pair's without .crt and .key.
	name, file, ca string
	subject
}

func (l leaf) isKubeconfig() bool { return strings.HasSuffix(l.file, ".conf") }

func (n *Node) leaves(cluster clusterConfiguration) []leaf {
	dir, admins := cluster.CertificatesDir, []string{"kubeadm:cluster-admins"}
	services, _, _ := strings.Cut(cluster.Networking.ServiceSubnet, ",")
	apiNames := append([]string{
		n.Name, n.Address, hostOf(cluster.ControlPlaneEndpoint), netip.MustParsePrefix(services).Addr().Next().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + cluster.Networking.DNSDomain,
	}, cluster.APIServer.CertSANs...)
	member := subject{n.Name, nil, asBoth, []string{n.Name, "localhost", n.Address, "127.0.0.1", "::1"}}
	pair := func(file, ca string, s subject) leaf {
		return leaf{strings.ReplaceAll(file, "/", "-"), dir + "/" + file, dir + "/" + ca, s}
	}
	config := func(file, user string, groups ...string) leaf {
		return leaf{file, configDir + "/" + file, dir + "/ca", subject{user, groups, asClient, nil}}
	}
	return []leaf{
		pair("apiserver", "ca", subject{"kube-apiserver", nil, asServer, slices.Compact(slices.Sorted(slices.Values(apiNames)))}),
		pair("apiserver-kubelet-client", "ca", subject{"kube-apiserver-kubelet-client", admins, asClient, nil}),
		pair("front-proxy-client", "front-proxy-ca", subject{"front-proxy-client", nil, asClient, nil}),
		pair("apiserver-etcd-client", "etcd/ca", subject{"kube-apiserver-etcd-client", nil, asClient, nil}),
		pair("etcd/server", "etcd/ca", member),
		pair("etcd/peer", "etcd/ca", member),
		pair("etcd/healthcheck-client", "etcd/ca", subject{"kube-etcd-healthcheck-client", nil, asClient, nil}),
		config("admin.conf", "kubernetes-admin", admins...),
		config("super-admin.conf", "kubernetes-super-admin", "system:masters"),
		config("controller-manager.conf", "system:kube-controller-manager"),
		config("scheduler.conf", "system:kube-scheduler"),
	}
}

func (n *Node) hasLeaf(l leaf) bool { return n.Has(l.file) || n.Has(l.file+".crt") }

// writeLeaf leaves only the signer in a kubeconfig, as kubeadm does.
func (n *Node) writeLeaf(l leaf, server string) error {
	ca := n.readPair(l.ca)
	issued, err := n.cluster.issue(ca, l.subject, year)
	switch {
	case err != nil:
		return err
	case l.isKubeconfig():
		n.Write(l.file, kubeconfigText(server, pki.Certificates(certificates(ca.chain)[:1]).PEM(), l.subject.name, embedded(issued)))
	default:
		n.writePair(l.file, issued)
	}
	return nil
}

// makeRoots makes the CAs and the service-account key that the node lacks.
func (n *Node) makeRoots(cluster clusterConfiguration) {
	dir := cluster.CertificatesDir + "/"
	for stem, name := range map[string]string{"ca": "kubernetes", "etcd/ca": "etcd-ca", "front-proxy-ca": "front-proxy-ca"} {
		if !n.Has(dir+stem+".crt") && (stem != "etcd/ca" || cluster.Etcd.External == nil) {
			n.writePair(dir+stem, fixture.Must(n.cluster.issue(pair{}, subject{name: name}, 10*year)))
		}
	}
	if !n.Has(dir + "sa.key") {
		key := fixture.Key()
		n.Write(dir+"sa.key", key.PEM())
		n.WriteWithMode(dir+"sa.pub", fixture.Must(pki.EncodePublicKeys(key.Public())), 0o600)
	}
}

// kubeadm is the program, as far as it renews certificates.
func (n *Node) kubeadm(args []string) output {
	var err error
	switch words := strings.Join(args, " "); {
	case len(args) == 3 && strings.HasPrefix(words, "certs renew "):
		err = n.renewLeaves(args[2])
	case len(args) == 6 && strings.HasPrefix(words, "init phase certs apiserver --config "):
		text, _ := os.ReadFile(args[5])
		cluster := parse[clusterConfiguration](overlay(defaultClusterConfiguration, documents(string(text))["ClusterConfiguration"]))
		cluster.CertificatesDir = strings.TrimPrefix(cluster.CertificatesDir, n.Root)
		if l := n.leaves(cluster)[0]; !n.hasLeaf(l) {
			err = n.writeLeaf(l, "")
		}
	default:
		return n.unknown("kubeadm", args)
	}
	if err != nil {
		return failed(1, "error: %v", err)
	}
	return output{}
}

// renewLeaves copies each one's subject and names from the certificate that is there.
func (n *Node) renewLeaves(name string) error {
	for _, l := range n.leaves(n.cluster.configuration()) {
		if !n.hasLeaf(l) || name != "all" && name != l.name {
			continue
		}
		old, _ := n.loadKubeconfig(n.Read(l.file))
		if !n.Has(l.ca + ".key") {
			continue // kubeadm says that its CA is external
		}
		l.subject = subjectOf(cmp.Or(old.pair.chain, n.Read(l.file+".crt")))
		if err := n.writeLeaf(l, old.server); err != nil {
			return err
		}
	}
	return nil
}
