package kubeadm

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

const (
	userEtcd       = userCluster + ".etcd"
	etcdPeerPort   = 2380
	defaultEtcdDir = "/var/lib/etcd"
)

// readEtcd notes whether etcd is external, and reports whether that is known.
func (c *cluster) readEtcd() bool {
	hosts, endpoints := c.settings.Get("etcd_nodes"), c.settings.Get("etcd_endpoints")
	if len(hosts.Fields()) > 0 && len(endpoints.Items()) > 0 {
		c.refuse("etcd_endpoints", "it is for an etcd that others run, and etcd_nodes for one of the cluster's own; keep one")
	}
	c.externalEtcd = len(hosts.Fields())+len(endpoints.Items()) > 0
	return !hosts.IsUnknown() && !endpoints.IsUnknown()
}

// etcdGroup is the setting that lists the nodes on which etcd runs.
func (c *cluster) etcdGroup() string {
	if c.externalEtcd {
		return "etcd_nodes"
	}
	return "control_planes"
}

// checkEtcdFields refuses those of the user's that follow from etcd_nodes and etcd_endpoints.
func (c *cluster) checkEtcdFields(etcd input.Value) {
	if etcd.Get("external").IsGiven() {
		c.refuse(userEtcd+".external", "the control planes' files follow from etcd_nodes or etcd_endpoints, and would not fit it; remove it, and list an etcd that others run in etcd_endpoints")
	}
	if !c.externalEtcd {
		return
	}
	if etcd.Get("local").IsGiven() && len(c.settings.Get("etcd_nodes").Fields()) == 0 {
		c.refuse(userEtcd+".local", "with etcd_endpoints no node runs etcd; remove it")
	}
	for i, item := range etcd.Get("local", "extraArgs").Items() {
		if name := item.Get("name").Text(); slices.Contains([]string{"name", "initial-cluster", "initial-cluster-state", "initial-advertise-peer-urls", "advertise-client-urls"}, name) {
			c.refuse(fmt.Sprintf("%s.local.extraArgs[%d]", userEtcd, i), "%s follows from the names and addresses in etcd_nodes; remove it", name)
		}
	}
	for i, item := range c.settings.Get(userCluster, "apiServer", "extraArgs").Items() {
		if canonicalFlag(layout.APIServer, item.Get("name").Text()) == "etcd-servers" {
			c.refuse(fmt.Sprintf("%s.apiServer.extraArgs[%d]", userCluster, i), "etcd-servers would override etcd_nodes or etcd_endpoints; remove it")
		}
	}
}

// member is one of etcd_nodes. Its address is not valid while it is unknown, or refused.
type member struct {
	name    string
	address netip.Addr
}

func (m member) url(port uint16) string {
	return "https://" + netip.AddrPortFrom(m.address, port).String()
}

func (c *cluster) readEtcdMembers() (members input.Maybe[[]member]) {
	hosts := c.settings.Get("etcd_nodes")
	for _, name := range hosts.Names() {
		where, first := entry("etcd_nodes", name)+".addresses", c.readNode("etcd_nodes", name, hosts.Get(name, "addresses")).first
		address := sloppyAddress(first.Text())
		if first.IsUnknown() {
			members.Unknown = true
		} else if !address.IsGlobalUnicast() && !address.IsLoopback() {
			c.refuse(where, `it must begin with the IP address at which the other members reach this one, as in ["10.0.0.5"]`)
		}
		members.Value = append(members.Value, member{name, address})
	}
	return members
}

func (c *cluster) etcdEndpoints() input.Value {
	given := c.settings.Get("etcd_endpoints")
	urls, err := layout.EtcdURLs(given.Texts())
	members, known := c.etcdMembers.Get()
	for _, m := range members {
		urls = append(urls, m.url(layout.EtcdPort))
	}
	switch {
	case err != nil:
		c.refuse("etcd_endpoints", "%v", err)
	case !known || !given.IsWhollyKnown():
		return input.UnknownValue()
	case len(urls) == 0:
		c.refuse("etcd_endpoints", `its entries are empty; give URLs such as "https://10.0.0.5:2379", or leave it out`)
	}
	return input.TextsValue(urls...)
}

// withExternalEtcd returns the control planes' ClusterConfiguration.
func (c *cluster) withExternalEtcd(document input.Value) input.Value {
	if !c.externalEtcd {
		return document
	}
	client, _ := c.layout.Slot(profile.EtcdClientCert)
	return document.With(input.MapValue(input.Fields{"external": input.MapValue(input.Fields{
		"endpoints": c.etcdEndpoints(), "caFile": input.TextValue(etcdCA), "certFile": input.TextValue(client.File.Path), "keyFile": input.TextValue(client.Key.Path),
	})}), "etcd")
}

// etcdHosts returns the files of etcd_nodes. Of the cluster's settings they hold only those about
// etcd and its image, so that a host learns no secret, and a new API name leaves it alone.
func (c *cluster) etcdHosts(clusterDocument input.Value) input.Value {
	members, known := c.etcdMembers.Get()
	var initial []string
	for _, m := range members {
		initial = append(initial, m.name+"="+m.url(etcdPeerPort))
	}
	local := clusterDocument.Get("etcd", "local")
	own := []input.Value{argument("initial-cluster", input.TextValue(strings.Join(initial, ","))), argument("initial-cluster-state", input.TextValue("new"))}
	shared := document("ClusterConfiguration", input.Fields{}).With(local.With(concat(own, local.Get("extraArgs")), "extraArgs"), "etcd", "local")
	for _, field := range []string{"kubernetesVersion", "imageRepository"} {
		if value := clusterDocument.Get(field); !value.IsNull() {
			shared = shared.With(value, field)
		}
	}
	if len(members) > 0 && len(members)%2 == 0 {
		c.warn("etcd_nodes", "%d members survive no more failures than %d do; use an odd number", len(members), len(members)-1)
	}

	hosts := input.Fields{}
	for _, m := range members {
		if !known {
			hosts[m.name] = nodeFiles(input.UnknownValue(), input.UnknownValue())
			continue
		}
		start := document("InitConfiguration", input.Fields{"nodeRegistration": c.standaloneRegistration(m)}).With(input.TextValue(m.address.String()), "localAPIEndpoint", "advertiseAddress")
		hosts[m.name] = nodeFiles(c.etcdHostScript(m, members, local.Get("dataDir")), shared, start, c.standaloneKubelet())
	}
	return input.MapValue(hosts)
}

// standaloneRegistration has kubeadm start a kubelet that knows no cluster. The kubelet's unit puts
// these flags after its own, which they empty.
func (c *cluster) standaloneRegistration(m member) input.Value {
	for _, setting := range []string{"labels", "taints"} {
		if given := c.settings.Get("etcd_nodes", m.name, setting); len(given.Fields())+len(given.Items()) > 0 {
			c.refuse(entry("etcd_nodes", m.name)+"."+setting, "an etcd host is no Node of the cluster; remove them")
		}
	}
	flags := c.ownKubelet("etcd_nodes", m.name, c.settings.Get("kubelet_extra_args")).flags
	for _, name := range emptiedOnEtcdHosts() {
		flags = flags.With(input.TextValue(""), name)
	}
	for _, name := range droppedOnEtcdHosts() {
		flags = flags.With(input.Value{}, name)
	}
	return c.registration.With(arguments(flags.WithDefault(input.TextValue(m.address.String()), "node-ip")), "kubeletExtraArgs").With(input.TextValue(m.name), "name")
}

// standaloneKubelet has no API server to ask who a client is, so it serves on loopback and knows no client.
func (c *cluster) standaloneKubelet() input.Value {
	off := input.MapValue(input.Fields{"enabled": input.BoolValue(false)})
	return kubeletKind.on(c.kubelet).
		With(input.BoolValue(false), "serverTLSBootstrap").
		With(input.TextValue("127.0.0.1"), "address").
		With(input.MapValue(input.Fields{"anonymous": off, "webhook": off}), "authentication").
		With(input.MapValue(input.Fields{"mode": input.TextValue("AlwaysAllow")}), "authorization")
}

func (c *cluster) etcdHostScript(own member, members []member, dataDir input.Value) input.Value {
	if dataDir.IsUnknown() {
		return dataDir
	}
	s := start{needs: []string{etcdCA}, addresses: input.TextsValue(own.address.String())}
	for _, slot := range c.layout.Slots {
		if slot.EtcdMember {
			s.needs = append(s.needs, slot.File.Path, slot.Key.Path)
		}
	}
	var others []string
	for _, m := range members {
		if m != own {
			others = append(others, m.url(layout.EtcdPort))
		}
	}
	// The brackets of an IPv6 address must not be read as a pattern.
	return input.TextValue(s.head("") + fmt.Sprintf("set -f\npeer='%s' others='%s' data=%s\n", own.url(etcdPeerPort), strings.Join(others, " "),
		userdata.QuoteShell(cmp.Or(input.Trim(dataDir.Text()), defaultEtcdDir))) + scriptBodies().etcd)
}
