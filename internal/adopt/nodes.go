package adopt

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// findNodes asks the first control plane's API server for the cluster's Nodes and settings, and looks at each machine.
func (a *adoption) findNodes(ctx context.Context) (err error) {
	if a.first, err = audit.Observe(ctx, a.Shell(a.Host)); err != nil {
		return fmt.Errorf("%s: %w", a.Host, err)
	}
	if !a.first.Service(layout.APIServer).Exists() {
		return fmt.Errorf("%s runs no API server; give one of the cluster's control planes", a.Host)
	}
	objects, err := a.readAPI(ctx)
	if err != nil {
		return fmt.Errorf("%w\n`k8spki check %s` may tell why", err, a.Host)
	}
	for _, object := range objects {
		if system := cmp.Or(object.Labels["kubernetes.io/os"], "linux"); system != "linux" {
			a.left.add(object.Name, "it is left out, since it runs %s and a rollout needs Linux; its kubelet keeps its own certificates", system)
			continue
		}
		n := &Node{Name: object.Name, Role: layout.Worker, object: object}
		if _, labelled := object.Labels[controlPlaneLabel]; labelled {
			n.Role = layout.ControlPlane
		}
		a.nodes = append(a.nodes, n)
	}
	// A control plane whose kubelet has not registered still has certificates.
	if name := a.first.Name(); name != "" && !slices.ContainsFunc(a.nodes, func(n *Node) bool { return n.Name == name }) {
		a.nodes = append(a.nodes, &Node{Name: name})
	} else if name == "" {
		return fmt.Errorf("%s does not tell its node's name; `k8spki check %[1]s` may tell why", a.Host)
	}

	var (
		group errgroup.Group
		done  atomic.Int64
		errs  = make([]error, len(a.nodes))
	)
	group.SetLimit(a.Parallel)
	for i, n := range a.nodes {
		group.Go(func() error {
			errs[i] = a.reach(ctx, n)
			a.Progress(int(done.Add(1)), len(a.nodes))
			return nil
		})
	}
	_ = group.Wait() // each node has its own error
	for i, n := range a.nodes {
		if errs[i] != nil {
			a.obstacles.add(n.Name, "it was not reached (%v). Give its host in the rollout's addresses, or take it out of the module", errs[i])
		}
		a.place(n)
	}
	return nil
}

func (a *adoption) readAPI(ctx context.Context) ([]kube.Node, error) {
	server := kube.Server{Name: a.Host, Send: func(ctx context.Context, given kube.Request) (answer kube.Response, err error) {
		request := a.first.APIRequest(given.Method, given.Path)
		request.Accept = given.Accept
		output, err := a.Shell(a.Host)(ctx, request.Script())
		if err == nil {
			answer.Status, answer.Body, answer.At, err = node.ParseResponse(output)
		}
		return answer, err
	}}
	api := &kube.Client{Servers: func() []kube.Server { return []kube.Server{server} }, Clock: a.Clock, Patience: 5 * time.Second}
	config, found, err := api.KubeadmConfig(ctx)
	if err != nil {
		return nil, err
	}
	if a.kubeadm = config; !found {
		a.kubeadm.Document, _ = yamldoc.Parse("{}")
		a.left.add("", "the cluster has no ConfigMap kubeadm-config, so its settings are taken from %s alone", a.Host)
	}
	for _, c := range []struct {
		into      **yamldoc.Document
		name, key string
	}{{&a.kubelet, "kubelet-config", "kubelet"}, {&a.proxy, "kube-proxy", "config.conf"}} {
		configMap, _, err := api.ReadConfigMap(ctx, kube.SystemNamespace, c.name)
		if err != nil {
			return nil, err
		}
		if *c.into, err = yamldoc.Parse(configMap.Data[c.key]); err != nil && configMap.Data != nil {
			a.left.add("", "the ConfigMap %s is left out, since its %s cannot be read", c.name, c.key)
		}
	}
	return api.Nodes(ctx)
}

// reach tries a Node's addresses and its name. A user who gave Host as a name probably has the other nodes in ssh's configuration too.
func (a *adoption) reach(ctx context.Context, n *Node) (err error) {
	if n.Name == a.first.Name() {
		n.Host, n.state = a.Host, a.first
		return nil
	}
	hosts := append(ipsAmong(n.object.Addresses), n.Name)
	if !isIP(a.Host) {
		hosts = append([]string{n.Name}, ipsAmong(n.object.Addresses)...)
	}
	for _, host := range hosts {
		state, failure := a.observe(ctx, host, profile.ClusterCA)
		if failure == nil && state.Name() != n.Name {
			failure = fmt.Errorf("%s leads to the node %s", host, input.Quote(state.Name()))
		}
		if failure == nil {
			n.Host, n.state = host, state
			return nil
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// observe refuses a machine of another cluster, to which a common name such as "node1" may well lead.
func (a *adoption) observe(ctx context.Context, host string, by profile.CAName) (*node.State, error) {
	state, err := audit.Observe(ctx, a.Shell(host))
	if err != nil {
		return nil, err
	}
	if own, ours := state.Trust(by), a.trust(by); own != nil && ours != nil && ours.Anchor(own) == nil && own.Anchor(ours) == nil {
		return nil, fmt.Errorf("%s leads to a machine with another %s CA", host, by)
	}
	return state, nil
}

// trust is the first control plane's file of a CA: the layout's, or else the one that its API server reads.
func (a *adoption) trust(name profile.CAName) pki.Certificates {
	if certs := a.first.Trust(name); certs != nil {
		return certs
	}
	for _, flag := range a.first.Layout.CA(name).Cert.Flags {
		for _, file := range a.first.Service(flag.Component).Reads(flag.Name) {
			return a.first.Certificates(file)
		}
	}
	return nil
}

// place gives a Node its role and its first address, which are best known from its machine.
func (a *adoption) place(n *Node) {
	addresses := n.object.Addresses
	if s := n.state; s != nil {
		n.Role = audit.RolesOf(s)[0]
		addresses = slices.Concat([]string{s.Service(layout.APIServer).Flag("advertise-address"), s.Service(layout.Kubelet).FirstOf("node-ip")}, addresses)
		if s.Fingerprint() != "" {
			a.left.add(n.Name, "a configuration with k8spki has renewed it before; stop applying that one, or the two will undo each other's work")
		}
	}
	if ips := ipsAmong(addresses); len(ips) > 0 {
		n.addresses = ips[:1]
	}
	n.Host = cmp.Or(n.Host, strings.Join(n.addresses, ""), n.Name)
}

func isIP(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && !address.IsUnspecified()
}

func ipsAmong(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !isIP(host) })
}
