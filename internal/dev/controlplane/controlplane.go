// Package controlplane runs real etcd, kube-apiserver, kube-controller-manager and
// kube-scheduler on loopback, from the files in a node's user-data and the bundle's flags.
//
// It stands in for the kubelet: a component that exits is started again, and a renewal
// script can restart one through RenewEnv.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

// The components, in the order in which they start.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// Flags is a bundle's flags output.
type Flags map[string]map[string]string

// Node is one control plane or etcd host, as its Flags tell.
type Node struct {
	Name string
	// Address is in 127.0.0.0/8.
	Address string
	// Root is the directory that stands for the node's "/".
	Root  string
	Flags Flags
	// Issuers are the API server's flags about its tokens' issuer, in place of kubeadm's default.
	Issuers []string
	// APIArgs are further flags of the API server, and APIProgram names another version of it.
	APIArgs    []string
	APIProgram string

	ports map[string]int
}

// Cluster is a set of running control planes.
type Cluster struct {
	Nodes []*Node

	stop    context.CancelFunc
	running sync.WaitGroup
}

// The ports of a node, other than those of the components themselves.
const (
	etcdPeer   = "etcd-peer"
	etcdHealth = "etcd-health"
)

var claimed sync.Map

// FreePort finds an unused port below the range from which the kernel picks for outgoing
// connections, so that none of those takes it while a component restarts.
func FreePort(ctx context.Context) (int, error) {
	for range 100 {
		port := 15000 + rand.IntN(15000)
		if _, taken := claimed.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on loopback")
}

// Start boots the nodes, whose API servers all listen on apiPort, and waits until they are
// healthy. The components must be in starting order. The caller must call Stop, even on error.
func Start(ctx context.Context, apiPort int, nodes []*Node, components ...string) (*Cluster, error) {
	ctx, stop := context.WithCancel(ctx)
	c := &Cluster{Nodes: nodes, stop: stop}
	for _, node := range nodes {
		if !net.ParseIP(node.Address).IsLoopback() {
			return c, fmt.Errorf("%s is not a loopback address", node.Address)
		}
		node.ports = map[string]int{APIServer: apiPort}
		for _, name := range []string{Etcd, etcdPeer, etcdHealth, ControllerManager, Scheduler} {
			port, err := FreePort(ctx)
			if err != nil {
				return c, err
			}
			node.ports[name] = port
		}
	}
	for _, component := range components {
		name := component
		if component == APIServer {
			name = cmp.Or(nodes[0].APIProgram, name)
		}
		program, err := toolbox.Program(name)
		if err != nil {
			return c, err
		}
		for _, node := range c.hosts(component) {
			_ = os.Remove(node.runFile(component, ".healthy")) // an earlier boot's
			p := process{node: node, component: component, program: program, args: c.args(node, component)}
			c.running.Go(func() { p.supervise(ctx) })
		}
		for _, node := range c.hosts(component) {
			if err := node.Await(ctx, component); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// hosts lists the nodes whose bundles have files for a component.
func (c *Cluster) hosts(component string) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Flags[component] == nil })
}

// Stop ends every process, and waits for them.
func (c *Cluster) Stop() {
	c.stop()
	c.running.Wait()
}

// Path is where a file of the node really is.
func (n *Node) Path(path string) string { return filepath.Join(n.Root, path) }

// Server is the URL of the node's API server.
func (n *Node) Server() string { return n.url(APIServer) }

// EtcdURL is where the node's etcd serves its clients.
func (n *Node) EtcdURL() string { return n.url(Etcd) }

func (n *Node) url(port string) string { return fmt.Sprintf("https://%s:%d", n.Address, n.ports[port]) }

// args are the bundle's flags, which name every file, and then the settings that kubeadm
// would add, which name none.
func (c *Cluster) args(n *Node, component string) []string {
	var args []string
	for _, flag := range slices.Sorted(maps.Keys(n.Flags[component])) {
		args = append(args, "--"+flag+"="+n.Path(n.Flags[component][flag]))
	}
	serving := []string{"--bind-address=" + n.Address, "--secure-port=" + strconv.Itoa(n.ports[component])}
	switch component {
	case Etcd:
		var members []string
		for _, member := range c.hosts(Etcd) {
			members = append(members, member.Name+"="+member.url(etcdPeer))
		}
		return append(args,
			"--name="+n.Name, "--data-dir="+n.Path("/var/lib/etcd"), "--logger=zap", "--client-cert-auth", "--peer-client-cert-auth",
			"--listen-client-urls="+n.url(Etcd), "--advertise-client-urls="+n.url(Etcd), "--listen-metrics-urls="+n.healthURL(Etcd, ""),
			"--listen-peer-urls="+n.url(etcdPeer), "--initial-advertise-peer-urls="+n.url(etcdPeer), "--initial-cluster="+strings.Join(members, ","))
	case APIServer:
		etcd, issuers := n, n.Issuers
		if n.Flags[Etcd] == nil {
			etcd = c.hosts(Etcd)[0]
		}
		if issuers == nil {
			issuers = []string{"--service-account-issuer=https://kubernetes.default.svc.cluster.local"}
		}
		if !strings.Contains(strings.Join(n.APIArgs, " "), "--authorization-config") {
			args = append(args, "--authorization-mode=Node,RBAC")
		}
		return slices.Concat(args, serving, issuers, n.APIArgs, []string{
			"--etcd-servers=" + etcd.url(Etcd), "--service-cluster-ip-range=10.96.0.0/12",
			// The endpoint reconciler would refuse to publish a loopback address.
			"--advertise-address=" + n.Address, "--endpoint-reconciler-type=none",
			"--enable-admission-plugins=NodeRestriction", "--enable-bootstrap-token-auth",
			"--requestheader-allowed-names=front-proxy-client", "--requestheader-username-headers=X-Remote-User",
			"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-",
		})
	case ControllerManager:
		return slices.Concat(args, serving, []string{
			"--use-service-account-credentials", "--controllers=*,bootstrapsigner,tokencleaner", "--flex-volume-plugin-dir=" + n.Path("/flex"),
		})
	}
	return append(args, serving...)
}

func (n *Node) healthURL(component, path string) string {
	if component == Etcd {
		return fmt.Sprintf("http://%s:%d%s", n.Address, n.ports[etcdHealth], path)
	}
	return n.url(component) + path
}
