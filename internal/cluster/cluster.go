// Package cluster knows what a cluster is made of: from its settings, each node's credentials,
// the CAs that sign them and the names that they bear, and what each phase of a rotation trusts.
//
// Start with New. ReadSettings makes its argument from the cluster module's variables, and refuses
// what cannot be meant. Nothing here issues a certificate: Credential.Spec says what to issue, and
// package bundle puts the results into files.
package cluster

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// DefaultPort is that of an API server, and of an endpoint that names none.
const DefaultPort = 6443

// Settings describe a cluster. What decides which credentials exist must be known; addresses and names need not be.
type Settings struct {
	// Layout names the installer. The empty name is kubeadm's.
	Layout   string
	Endpoint input.Maybe[string]
	// APIPort, ClusterDomain and ServiceCIDRs have their defaults where they are zero.
	APIPort       input.Maybe[int]
	ClusterDomain input.Maybe[string]
	ServiceCIDRs  input.Maybe[[]string]
	ExtraSANs     input.Maybe[[]string]

	// The nodes, by name.
	ControlPlanes, EtcdNodes, Workers map[string]Addresses
	// ForeignEtcd says that the API servers use an etcd that others run.
	ForeignEtcd bool
	// InitNode is the control plane that founds the cluster, if one is still to.
	InitNode string
	// DeliverCAKeys gives the control planes the CAs' keys. So does IssueOnNode, which also leaves their certificates to kubeadm.
	DeliverCAKeys, IssueOnNode bool
	// CompactWorkers has the module keep the workers' credentials together. They are the same credentials.
	CompactWorkers bool
	// KeysOnNodes has the nodes make their keys, and the module keep nothing of their credentials.
	KeysOnNodes bool
}

// Cluster is what follows from the Settings.
type Cluster struct {
	// Layout is the installer's, for no node in particular.
	Layout layout.Layout
	// Endpoint is where clients reach the API.
	Endpoint Server
	// ServiceCIDRs are the cluster's, or else the installer's.
	ServiceCIDRs input.Maybe[[]string]
	// ExternalEtcd says that etcd runs elsewhere than on the control planes.
	ExternalEtcd bool
	// Nodes are the control planes, the etcd hosts and the workers, each in the order of their names.
	Nodes []Node
	// Admin is an administrator's kubeconfig that is on no node.
	Admin Credential

	settings Settings
}

// Node is a machine with a name.
type Node struct {
	Name string
	Role layout.Role
	// Address is the first of Addresses, or empty if there is none.
	Address   input.Maybe[string]
	Addresses Hosts
	// Credentials are those that are issued for it, and so without the ones that kubeadm makes.
	Credentials []Credential
}

// Server is a place at which a kubeconfig finds the API.
type Server struct {
	// ControlPlane is the one whose own API server this is. It is empty for the endpoint.
	ControlPlane string
	// Authority is a host and a port.
	Authority input.Maybe[string]
}

// Roots are what a node holds of the roots of trust.
type Roots struct {
	// CAs are those that it trusts, and CAKeys those that it can sign with.
	CAs, CAKeys []profile.CAName
	// AccountKey says that it signs service-account tokens.
	AccountKey bool
}

// New works out a cluster. Its errors are input.Errors.
func New(settings Settings) (*Cluster, error) {
	places, err := layout.Lookup(settings.Layout, layout.Node{})
	if err != nil {
		return nil, input.Blame("layout", "%w", err)
	}
	settings.APIPort.Value = cmp.Or(settings.APIPort.Value, DefaultPort)
	c := &Cluster{Layout: places, ServiceCIDRs: settings.ServiceCIDRs, ExternalEtcd: settings.ForeignEtcd || len(settings.EtcdNodes) > 0, settings: settings}
	if given, known := c.ServiceCIDRs.Get(); known && given == nil {
		c.ServiceCIDRs.Value = []string{places.ServiceCIDR}
	}
	endpoint, err := settings.endpoint()
	if err != nil {
		return nil, err
	}
	endpoint.Value.Port = cmp.Or(endpoint.Value.Port, DefaultPort)
	c.Endpoint.Authority = ifKnown(endpoint.Value.Authority(), !endpoint.Unknown)

	profiles := profilesByName()
	for _, role := range Roles() {
		machines := settings.machines(role)
		for _, name := range slices.Sorted(maps.Keys(machines)) {
			node := Node{Name: name, Role: role, Address: machines[name].First(), Addresses: machines[name].hosts(name)}
			node.Credentials = c.credentials(node, profiles)
			c.Nodes = append(c.Nodes, node)
		}
	}

	c.Admin = Credential{Profile: profiles[adminProfile], Server: c.Endpoint}
	if names := c.Names(layout.ControlPlane); places.Naming.LocalBalancer && endpoint.Value.Host.DNS == "localhost" && names != nil {
		// The balancer on each node's localhost is of no use to a person.
		c.Admin.Server = c.serverOn(names[0])
	}
	return c, nil
}

// Roles lists the kinds of node in the order of Cluster.Nodes.
func Roles() []layout.Role { return []layout.Role{layout.ControlPlane, layout.EtcdNode, layout.Worker} }

// Names lists the nodes of a role in order.
func (c *Cluster) Names(role layout.Role) []string {
	return slices.Sorted(maps.Keys(c.settings.machines(role)))
}

// Roots says what the nodes of a role hold. A pool's members are workers.
func (c *Cluster) Roots(role layout.Role) Roots {
	var roots Roots
	for _, ca := range c.Layout.CAs {
		if slices.Contains(ca.Roles, role) {
			roots.CAs = append(roots.CAs, ca.Name)
		}
	}
	if role == layout.ControlPlane {
		roots.CAKeys, roots.AccountKey = c.deliveredCAKeys(), true
	}
	return roots
}

// deliveredCAKeys lists the CAs whose keys the control planes get. An external etcd's is not theirs to hold.
func (c *Cluster) deliveredCAKeys() []profile.CAName {
	var names []profile.CAName
	for _, ca := range profile.CAs() {
		if c.settings.caKeys() && (ca.Name != profile.EtcdCA || !c.ExternalEtcd) {
			names = append(names, ca.Name)
		}
	}
	return names
}

// serverOn is a control plane's own API server.
func (c *Cluster) serverOn(name string) Server {
	address, port := c.settings.ControlPlanes[name].First(), c.settings.APIPort
	return Server{name, ifKnown(net.JoinHostPort(address.Value, strconv.Itoa(port.Value)), !address.Unknown && !port.Unknown)}
}

func (s Settings) caKeys() bool { return s.DeliverCAKeys || s.IssueOnNode }

func (s Settings) machines(role layout.Role) map[string]Addresses {
	switch role {
	case layout.ControlPlane:
		return s.ControlPlanes
	case layout.EtcdNode:
		return s.EtcdNodes
	default:
		return s.Workers
	}
}

func (s Settings) endpoint() (input.Maybe[input.Endpoint], error) {
	if s.Endpoint.Unknown {
		return input.Unknown[input.Endpoint](), nil
	}
	endpoint, err := input.ParseEndpoint(s.Endpoint.Value)
	if err != nil {
		err = input.Blame("endpoint", "%w", err)
	}
	return input.Known(endpoint), err
}

func ifKnown[T any](value T, known bool) input.Maybe[T] {
	if !known {
		return input.Unknown[T]()
	}
	return input.Known(value)
}
