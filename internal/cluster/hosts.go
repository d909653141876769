package cluster

import (
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// Addresses are a node's IP addresses and host names, as they were typed. A list whose length is
// not known yet has one unknown item.
type Addresses []input.Maybe[string]

// First is the first entry that is not blank, and in canonical form if it is an IP address.
func (a Addresses) First() input.Maybe[string] {
	for _, entry := range a {
		if entry.Unknown {
			return entry
		}
		for text := range input.SplitList(entry.Value) {
			// A port stays, since the rollout connects to this address.
			if host, err := input.ParseHost(text); err == nil && host.IP.IsValid() && !hasPort(text) {
				text = host.String()
			}
			return input.Known(text)
		}
	}
	return input.Known("")
}

func hasPort(text string) bool {
	endpoint, err := input.ParseEndpoint(text)
	return err == nil && endpoint.Port != 0
}

// parsed lists the entries that are known and well formed, in order.
func (a Addresses) parsed() []input.Host {
	var hosts []input.Host
	for text := range input.SplitList(strings.Join(a.list().Value, ",")) {
		if host, err := input.ParseHost(text); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (a Addresses) list() (all input.Maybe[[]string]) {
	for _, entry := range a {
		if all.Unknown = all.Unknown || entry.Unknown; !entry.Unknown {
			all.Value = append(all.Value, entry.Value)
		}
	}
	return all
}

func (a Addresses) hosts(node string) Hosts {
	return Hosts{Source: "addresses/" + node, Given: true, List: a.list()}
}

// Hosts are those of a certificate's names and addresses that have one source.
type Hosts struct {
	// Source tells them from the cluster's other Hosts, as in "extra_sans" or "addresses/cp-1".
	Source string
	// Given says that List is a setting, and not something that the installer adds.
	Given bool
	List  input.Maybe[[]string]
}

// IsEmpty reports whether the list is known to have no entry.
func (h Hosts) IsEmpty() bool { return !h.List.Unknown && len(h.List.Value) == 0 }

// EndpointSource is the Source of the endpoint's name.
const EndpointSource = "endpoint"

// apiHosts are the names that an API server has beside its own node's.
func (c *Cluster) apiHosts() []Hosts {
	endpoint := c.Endpoint.Authority
	all := []Hosts{
		{Source: EndpointSource, Given: true, List: ifKnown([]string{endpoint.Value}, !endpoint.Unknown)},
		{Source: "extra_sans", Given: true, List: c.settings.ExtraSANs},
	}
	if c.Layout.Naming.LocalBalancer {
		all = append(all, Hosts{Source: "localhost", List: input.Known([]string{"localhost", "127.0.0.1", "::1"})})
	}
	if !c.Layout.Naming.SharedSANs {
		return all
	}
	names := c.Names(layout.ControlPlane)
	withLabels := slices.Clone(names)
	for _, name := range names {
		withLabels = append(withLabels, firstLabel(name))
	}
	all = append(all, Hosts{Source: "control_plane_names", List: input.Known(withLabels)})
	for _, name := range names {
		all = append(all, c.settings.ControlPlanes[name].hosts(name))
	}
	return all
}

// sharedEtcdHosts are the names of etcd's Service and of every member.
func (c *Cluster) sharedEtcdHosts() []Hosts {
	domain, role := c.clusterDomain(), layout.ControlPlane
	if c.ExternalEtcd {
		role = layout.EtcdNode
	}
	service := "etcd.kube-system.svc." + strings.Trim(strings.TrimSpace(domain.Value), ".")
	all := []Hosts{{Source: "etcd_service", List: ifKnown([]string{service}, !domain.Unknown)}}
	for _, name := range c.Names(role) {
		all = append(all, Hosts{Source: "name/" + name, List: input.Known([]string{name})}, c.settings.machines(role)[name].hosts(name))
	}
	return all
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}
