// Package foreign makes clusters that other installers have set up, on the directories of package
// fakecluster, for the tests of what finds a cluster as it is. No key in them is the provider's.
package foreign

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// Endpoint is where kubeadm's clusters have their API.
const Endpoint = "api.example.com:6443"

// Cluster has the control planes cp-1 and on from 192.0.2.11, the worker w-1 at 192.0.2.21, and perhaps etcd-1 and on from 192.0.2.41.
type Cluster struct{ *fakecluster.Cluster }

func newCluster(t fakecluster.T, controlPlanes int) (c Cluster, servers []*fakecluster.Node) {
	t.Helper()
	c = Cluster{fakecluster.New(t)}
	c.Clock = time.Now
	for i := 1; i <= controlPlanes; i++ {
		servers = append(servers, c.Machine(fmt.Sprint("cp-", i), fmt.Sprint("192.0.2.1", i)))
	}
	c.Machine("w-1", "192.0.2.21")
	return c, servers
}

// Kubeadm is plain kubeadm's. more goes on with its ClusterConfiguration, and may add other documents.
func Kubeadm(t fakecluster.T, controlPlanes int, more string) Cluster {
	t.Helper()
	c, servers := newCluster(t, controlPlanes)
	c.initAndJoin(servers, more)
	return c
}

// Bare is what `kubeadm init` makes without any setting: one control plane, whose address is the endpoint.
func Bare(t fakecluster.T) Cluster {
	t.Helper()
	c, servers := newCluster(t, 1)
	servers[0].KubeadmInit("kind: ClusterConfiguration")
	c.Nodes["w-1"].KubeadmJoin()
	return c
}

func (c Cluster) initAndJoin(servers []*fakecluster.Node, more string) {
	servers[0].KubeadmInit("kind: ClusterConfiguration\ncontrolPlaneEndpoint: " + Endpoint + "\n" + more)
	for _, n := range servers[1:] {
		n.KubeadmJoinControlPlane(servers[0])
	}
	c.Nodes["w-1"].KubeadmJoin()
}

func leaf(ca pki.Pair, commonName string, usage pki.Usage, names ...string) pki.Pair {
	return fixture.Sign(ca, pki.Spec{CommonName: commonName, Usage: usage, Names: fixture.Must(input.ParseNames(names))})
}

func writePair(n *fakecluster.Node, cert, key string, pair pki.Pair) {
	n.WriteAll(map[string]string{cert: pair.Certs.PEM(), key: pair.Key.PEM()})
}

// ExternalEtcd follows kubeadm's guide: one control plane, and hosts of etcd of which the first has the CA's key.
func ExternalEtcd(t fakecluster.T, members int) Cluster {
	t.Helper()
	const dir = layout.PKIDir + "/"
	c, servers := newCluster(t, 1)
	ca := fixture.CA("etcd-ca")
	var peers, clients []string
	for i := 1; i <= members; i++ {
		peers, clients = append(peers, fmt.Sprintf("etcd-%d=https://192.0.2.4%[1]d:2380", i)), append(clients, fmt.Sprintf(`"https://192.0.2.4%d:2379"`, i))
	}
	for i := 1; i <= members; i++ {
		n := c.Machine(fmt.Sprint("etcd-", i), fmt.Sprint("192.0.2.4", i))
		if n.Write(dir+"etcd/ca.crt", ca.Certs.PEM()); i == 1 {
			n.Write(dir+"etcd/ca.key", ca.Key.PEM())
		}
		for _, stem := range []string{"etcd/server", "etcd/peer"} {
			writePair(n, dir+stem+".crt", dir+stem+".key", leaf(ca, n.Name, pki.Server|pki.Client, n.Name, n.Name+".example.com", n.Address, "localhost", "127.0.0.1"))
		}
		writePair(n, dir+"apiserver-etcd-client.crt", dir+"apiserver-etcd-client.key", leaf(ca, "kube-apiserver-etcd-client", pki.Client))
		n.Boot(map[string]string{layout.ConfigDir + "/kubeadm.yaml": "kind: InitConfiguration\nnodeRegistration: {kubeletExtraArgs: [{name: kubeconfig}]}\n---\n" +
			fmt.Sprintf("kind: ClusterConfiguration\netcd: {local: {extraArgs: [{name: initial-cluster, value: %q}]}}", strings.Join(peers, ","))})
		n.Remove(layout.ConfigDir + "/kubeadm.yaml")
	}
	servers[0].Write(dir+"etcd/ca.crt", ca.Certs.PEM())
	writePair(servers[0], dir+"apiserver-etcd-client.crt", dir+"apiserver-etcd-client.key", leaf(ca, "kube-apiserver-etcd-client", pki.Client))
	c.initAndJoin(servers, fmt.Sprintf("etcd: {external: {endpoints: [%s], caFile: %setcd/ca.crt, certFile: %[2]sapiserver-etcd-client.crt, keyFile: %[2]sapiserver-etcd-client.key}}",
		strings.Join(clients, ", "), dir))
	return c
}

// Kubespray has etcd as a unit on the control planes, and the name that its playbook gives every server.
func Kubespray(t fakecluster.T, controlPlanes int) Cluster {
	t.Helper()
	c, servers := newCluster(t, controlPlanes)
	cas, tokenKey := fixture.NewCluster(), fixture.Key()
	shared := []string{"localhost", "127.0.0.1", "lb-apiserver.kubernetes.local"}
	for _, n := range servers {
		shared = append(shared, n.Name, n.Address)
	}
	for _, n := range c.Nodes {
		l, isServer := layout.Kubespray(layout.Node{Name: n.Name}), slices.Contains(servers, n)
		n.Write(l.CA(profile.ClusterCA).Cert.Path, cas[profile.ClusterCA].Certs.PEM())
		kubelet := fixture.Sign(cas[profile.ClusterCA], pki.Spec{CommonName: "system:node:" + n.Name, Organizations: []string{"system:nodes"}, Usage: pki.Client})
		if !isServer || n != servers[0] {
			n.Write(layout.ConfigDir+"/kubelet.conf", fixture.Must(kubeconfig.Config{
				ClusterName: "default", UserName: "default", Server: fixture.Must(input.ParseEndpoint("localhost:6443")),
				Trusted: cas[profile.ClusterCA].Certs, Chain: kubelet.Certs, Key: kubelet.Key,
			}.Encode()))
		}
		if !isServer {
			continue
		}
		for _, ca := range l.CAs {
			writePair(n, ca.Cert.Path, ca.Key.Path, cas[ca.Name])
		}
		n.WriteAll(map[string]string{l.AccountKey.Path: tokenKey.PEM(), l.AccountPublicKeys.Path: fixture.Must(pki.EncodePublicKeys(tokenKey.Public()))})
		put := func(l layout.Layout, name string, pair pki.Pair) {
			slot, _ := l.Slot(name)
			writePair(n, slot.File.Path, slot.Key.Path, pair)
		}
		put(l, profile.APIServerCert, leaf(cas[profile.ClusterCA], "kube-apiserver", pki.Server,
			append(strings.Fields("kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc.cluster.local 10.233.0.1"), shared...)...))
		put(l, profile.EtcdMemberCert, leaf(cas[profile.EtcdCA], "etcd-member-"+n.Name, pki.Server|pki.Client, shared...))
		put(l, profile.EtcdAdminCert, leaf(cas[profile.EtcdCA], "etcd-admin-"+n.Name, pki.Server|pki.Client, shared...))
		for _, other := range servers {
			put(layout.Kubespray(layout.Node{Name: other.Name}), profile.EtcdNodeCert, leaf(cas[profile.EtcdCA], "etcd-node-"+other.Name, pki.Server|pki.Client, shared...))
		}
	}
	c.Founding = "controlPlaneEndpoint: 192.0.2.11:6443\nclusterName: cluster.local"
	c.Kubespray()
	return c
}

// asRoot shows the files of whoever runs the tests as root's.
const asRoot = `stat() { command stat "$@" | sed "s/^\([0-7]*\) $(id -un):$(id -gn) /\1 root:root /"; }` + "\n"

// Run is a rollout.Transport that finds a node by its name or its address.
func (c Cluster) Run(ctx context.Context, target rollout.Target, script string) (rollout.Result, error) {
	for name, n := range c.Nodes {
		if n.Address == target.Address {
			target.Name = name
		}
	}
	if title, rest, _ := strings.Cut(script, "\n"); os.Getuid() != 0 {
		script = title + "\n" + asRoot + rest
	}
	return c.Cluster.Run(ctx, target, script)
}

// Shell is that of the node with a name or an address.
func (c Cluster) Shell(host string) audit.Shell {
	return func(ctx context.Context, script string) (string, error) {
		result, err := c.Run(ctx, rollout.Target{Name: host, Address: host}, script)
		if err == nil && result.ExitCode != 0 {
			err = fmt.Errorf("status %d: %s", result.ExitCode, result.Stderr)
		}
		return result.Stdout, err
	}
}

// Names lists the nodes in order.
func (c Cluster) Names() []string { return slices.Sorted(maps.Keys(c.Nodes)) }

// Secrets are traces of every private key on the nodes.
func (c Cluster) Secrets() (traces []string) {
	for _, content := range c.Files("/etc", "/var/lib") {
		if key, err := pki.ParseKey(content); err == nil {
			traces = append(traces, fixture.Traces(key.PEM())...)
		} else if config, err := kubeconfig.Parse(content); err == nil && !config.Key.IsZero() {
			traces = append(traces, fixture.Traces(config.Key.PEM())...)
		}
	}
	return traces
}
