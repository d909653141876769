package kubeadm

// The checks that the ranges, the nodes' addresses and the ports fit together.

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// namedNode is where a node is, as far as that is known.
type namedNode struct {
	group, name string
	found       addresses
}

func (n namedNode) where() string { return entry(n.group, n.name) + ".addresses" }

// addressesInUse are the one at which a control plane or an etcd host serves, and those that a kubelet reports.
// Further ones are only names in certificates, which nodes may share: a load balancer's, say.
func (c *cluster) addressesInUse(n namedNode) []netip.Addr {
	reported := n.found.own
	for _, flags := range []input.Value{c.settings.Get("kubelet_extra_args"), c.settings.Get(n.group, n.name, "kubelet_extra_args")} {
		if _, set := flags.Fields()["node-ip"]; set || flags.IsUnknown() {
			reported = flags.Get("node-ip")
		}
	}
	var all []netip.Addr
	if first := sloppyAddress(n.found.first.Text()); n.group != "workers" && first.IsValid() && !first.IsUnspecified() {
		all = append(all, first)
	}
	for text := range input.SplitList(reported.Text()) {
		if address := sloppyAddress(text); address.IsGlobalUnicast() && !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	return all
}

func addressesDiffer(c *cluster, report reporter) {
	taken := map[netip.Addr]string{}
	for _, node := range c.namedNodes {
		for _, address := range c.addressesInUse(node) {
			switch other, isTaken := taken[address]; {
			case !isTaken:
				taken[address] = node.name
			case address == sloppyAddress(node.found.first.Text()):
				report(node.where(), "%q has the same first address, %s; give each its own", other, address)
			default:
				report(node.where(), "its kubelet would report %s, as that of %q does; give each node an address of its own, also in node-ip", address, other)
			}
		}
	}
}

// prefixesOf reads a list of ranges that readRanges has checked.
func prefixesOf(joined input.Value) []netip.Prefix {
	var ranges []netip.Prefix
	for text := range input.SplitList(joined.Text()) {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges
}

func (c *cluster) serviceRanges() []netip.Prefix {
	return prefixesOf(c.joinRanges(c.settings.Get("service_cidrs")))
}

// podRanges are those that the controller manager splits among the nodes, with the setting that gives them.
func (c *cluster) podRanges() (where string, ranges input.Maybe[[]netip.Prefix]) {
	where, joined := "pod_cidrs", c.joinRanges(c.settings.Get("pod_cidrs"))
	if own := c.settings.Get(userCluster, "networking", "podSubnet"); !isEmpty(own) {
		where, joined = userCluster+".networking.podSubnet", own
	}
	if flags := c.flagsOf(layout.ControllerManager); flags.has("cluster-cidr") {
		where, joined = flags.given["cluster-cidr"][0].where, flags.value("cluster-cidr")
	} else if !flags.lacks("cluster-cidr") {
		joined = input.UnknownValue()
	}
	return where, input.Maybe[[]netip.Prefix]{Value: prefixesOf(joined), Unknown: joined.IsUnknown()}
}

func sameFamily(a, b netip.Addr) bool { return a.Is4() == b.Is4() }

func serviceFamilyFitsControlPlanes(c *cluster, report reporter) {
	// An API server that does not publish its address as the Service's endpoint may have any.
	services, reconciler := c.serviceRanges(), c.flagsOf(layout.APIServer).value("endpoint-reconciler-type")
	if services == nil || reconciler.IsUnknown() || reconciler.Text() == "none" {
		return
	}
	var names []string
	for _, node := range c.namedNodes {
		if first := sloppyAddress(node.found.first.Text()); node.group == "control_planes" && first.IsValid() && !sameFamily(first, services[0].Addr()) {
			names = append(names, node.name)
		}
	}
	example := map[bool]string{true: "fd00:96::/108", false: defaultServiceRange}[services[0].Addr().Is4()]
	if names != nil {
		report("service_cidrs", "the API server on %s would exit, since the first range, %s, is not of the family of that node's first address; put a range such as %q first, or another address",
			input.List(names), services[0], example)
	}
}

// podOverlap reports the pod ranges that overlap a service range: those that are wider than it, or the others.
func podOverlap(c *cluster, report reporter, wider bool) {
	where, pods := c.podRanges()
	for _, pod := range pods.Value {
		for _, service := range c.serviceRanges() {
			if pod.Overlaps(service) && (pod.Bits() < service.Bits()) == wider {
				report(where, "%s overlaps the service range %s, so a pod and a Service could get one address; choose another range for one of them", pod, service)
			}
		}
	}
}

func podsAreNotWithinServices(c *cluster, report reporter) { podOverlap(c, report, false) }

// podsDoNotContainServices is apart because the controller manager then leaves the service range out. A network plugin may not.
func podsDoNotContainServices(c *cluster, report reporter) { podOverlap(c, report, true) }

func podsHaveTheServicesFamily(c *cluster, report reporter) {
	where, pods := c.podRanges()
	services := c.serviceRanges()
	if pods.Value != nil && services != nil && !slices.ContainsFunc(pods.Value, func(pod netip.Prefix) bool { return sameFamily(pod.Addr(), services[0].Addr()) }) {
		report(where, "no range is of the family of the first service range, %s, so pods could reach neither DNS nor the API; add one", services[0])
	}
}

// nodeRangeFlag is the controller manager's flag for the size of a node's part of a pod range, with its default.
func nodeRangeFlag(pods netip.Prefix) (flag string, bits int) {
	if pods.Addr().Is4() {
		return "node-cidr-mask-size-ipv4", 24
	}
	return "node-cidr-mask-size-ipv6", 64
}

func podsHaveRoomForEveryNode(c *cluster, report reporter) {
	where, pods := c.podRanges()
	flags, nodes := c.flagsOf(layout.ControllerManager), len(c.settings.Get("control_planes").Fields())+len(c.settings.Get("workers").Fields())
	if !flags.lacks("allocate-node-cidrs") && !flags.is("allocate-node-cidrs", true) {
		return
	}
	for _, pod := range pods.Value {
		flag, fallback := nodeRangeFlag(pod)
		if !flags.lacks("node-cidr-mask-size") {
			flag = "node-cidr-mask-size"
		}
		bits, known := flags.amount(flag, strconv.Itoa(fallback))
		if spare := int(bits) - pod.Bits(); known && spare >= 0 && spare <= mostNodeBits && 1<<spare < nodes {
			report(where, "%s has a /%d for only %d of the %d nodes, and the others could run no pod; use a shorter prefix", pod, int(bits), 1<<spare, nodes)
		}
	}
}

func nodesAreOutsideTheRanges(c *cluster, report reporter) {
	podSetting, pods := c.podRanges()
	services := c.serviceRanges()
	check := func(address netip.Addr, owner string) {
		for _, service := range services {
			if service.Contains(address) {
				report("service_cidrs", "%s holds %s, the address of %s, which a Service could take from it; choose a range outside the nodes' network", service, address, owner)
			}
		}
		for _, pod := range pods.Value {
			if pod.Contains(address) {
				report(podSetting, "%s holds %s, the address of %s, which a pod could take from it; choose a range outside the nodes' network", pod, address, owner)
			}
		}
	}
	for _, node := range c.namedNodes {
		for _, address := range c.addressesInUse(node) {
			check(address, strconv.Quote(node.name))
		}
	}
	endpoint, _ := input.ParseEndpoint(c.endpoint.Text())
	check(endpoint.Host.IP, "the endpoint")
}

func apiPortIsFree(c *cluster, report reporter) {
	for _, other := range []struct {
		port      int
		component layout.Component
		// flag moves the component to another port.
		flag string
	}{
		{layout.EtcdPort, layout.Etcd, "listen-client-urls"}, {etcdPeerPort, layout.Etcd, "listen-peer-urls"}, {2381, layout.Etcd, "listen-metrics-urls"},
		{10248, layout.Kubelet, "healthz-port"}, {10250, layout.Kubelet, "port"},
		{10257, layout.ControllerManager, "secure-port"}, {10259, layout.Scheduler, "secure-port"},
	} {
		elsewhere := other.component == layout.Etcd && c.externalEtcd || !c.flagsOf(other.component).lacks(other.flag)
		if !elsewhere && c.settings.Get("api_port").Text() == strconv.Itoa(other.port) {
			report("api_port", "%s listens on %d on each control plane; use another port, such as %d", other.component, other.port, defaultPort)
		}
	}
}

func hasPodRange(f flagUse) string {
	_, pods := f.cluster.podRanges()
	return f.exitsIf(f.is(f.name, true) && !pods.Unknown && pods.Value == nil, "it has no range to split among the nodes; set pod_cidrs")
}

// fitsPodRanges is for the flags that size a node's range: one for each family, or one for a cluster of a single family.
func fitsPodRanges(f flagUse) string {
	const general = "node-cidr-mask-size"
	_, pods := f.cluster.podRanges()
	if pods.Value == nil || !f.lacks("allocate-node-cidrs") && !f.is("allocate-node-cidrs", true) {
		return ""
	}
	if f.name == general && (len(pods.Value) > 1 || f.has(general+"-ipv4") || f.has(general+"-ipv6")) {
		return f.exitsIf(true, "%s works only by itself, and only with one IP family; use %[1]s-ipv4 and %[1]s-ipv6", general)
	}
	for _, pod := range pods.Value {
		if flag, _ := nodeRangeFlag(pod); flag == f.name || f.name == general {
			least, most := strconv.Itoa(pod.Bits()), strconv.Itoa(pod.Addr().BitLen())
			return f.exitsIf(f.isBelow(least) || f.isAbove(most), "a node's range must be a part of %s; give a size from %s to %s", pod, least, most)
		}
	}
	return f.exitsIf(true, "no pod range is of this flag's family; remove it")
}

func isNodeIP(f flagUse) string {
	var all []netip.Addr
	for text := range strings.SplitSeq(f.text, ",") {
		all = append(all, sloppyAddress(strings.TrimSpace(text)))
	}
	valid := !slices.Contains(all, netip.Addr{}) && (len(all) == 1 || len(all) == 2 && !sameFamily(all[0], all[1]) && !slices.ContainsFunc(all, netip.Addr.IsUnspecified))
	return faultIf(!valid, "the kubelet would ignore this value, or exit; give one IP address, or an IPv4 and an IPv6 address with a comma between")
}

func isClusterDomain(f flagUse) string {
	return faultIf(f.cluster.readDomain().Differs(input.TextValue(canonicalDomain(f.text))), "pods would look for names that the API's certificate lacks; remove it, and set cluster_domain")
}
