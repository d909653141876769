package kubeadm

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// addresses is where a named node is. Each is null if the node has none.
type addresses struct {
	// first is the one that it advertises.
	first input.Value
	// own is what its kubelet reports: the first, and on a dual-stack node one of the other family.
	own input.Value
}

func (c *cluster) readAddresses(where string, given input.Value) addresses {
	first := given
	if given.Kind() == input.KindList && len(given.Items()) > 0 {
		first = given.Items()[0]
	}
	if _, err := input.ParseNames(given.Texts()); err != nil {
		c.report(harmful, where, "%v", err)
	}
	if first.IsUnknown() {
		return addresses{first, first}
	}
	if c.revision == 1 {
		address := addressList(sloppyAddress(strings.TrimSpace(first.Text())))
		return addresses{address, address}
	}

	var own []netip.Addr
	for _, host := range hostsIn(given) {
		if own == nil || len(own) == 1 && own[0].IsValid() && host.IP.IsGlobalUnicast() && host.IP.Is4() != own[0].Is4() {
			own = append(own, host.IP)
		}
	}
	if len(own) == 0 || own[0].IsUnspecified() || own[0].IsLoopback() {
		own = append(own, netip.Addr{})[:1] // the kubelet takes a pair only of real addresses
	}
	found := addresses{addressList(own[0]), addressList(own...)}
	if !given.IsWhollyKnown() {
		found.own = input.UnknownValue()
	}
	return found
}

// hostsIn reads a list of SANs, in the order in which they were given.
func hostsIn(given input.Value) []input.Host {
	var hosts []input.Host
	for item := range input.SplitList(strings.Join(given.Texts(), ",")) {
		host, _ := input.ParseHost(item)
		hosts = append(hosts, host)
	}
	return hosts
}

// addressList writes addresses as the kubelet's node-ip takes them. It is null if the first is none.
func addressList(all ...netip.Addr) input.Value {
	if !all[0].IsValid() {
		return input.Value{}
	}
	parts := make([]string, len(all))
	for i, address := range all {
		parts[i] = address.String()
	}
	return input.TextValue(strings.Join(parts, ","))
}

// checkAdvertised looks at one control plane's addresses. taken holds the others' names, by address.
func (c *cluster) checkAdvertised(name string, given input.Value, found addresses, taken map[netip.Addr]string) {
	where, address := entry("control_planes", name)+".addresses", sloppyAddress(found.first.Text())
	other, isTaken := taken[address]
	switch {
	case found.first.IsUnknown(), c.issueOnNode && (len(given.Items()) == 0 || address.IsUnspecified()):
		return // kubeadm takes the address of the default route
	case !address.IsValid() || address.IsUnspecified():
		c.report(harmful, where, `it must begin with the node's IP address, as in ["10.0.0.11"]; if that is known only after boot, set issue_on_node = true and leave it empty`)
		return
	case !address.IsGlobalUnicast() && !address.IsLoopback():
		c.report(fatal, where, "an API server cannot advertise %s; put first an address at which the other nodes reach this one", address)
	case isTaken:
		c.report(fatal, where, "%q has the same first address, %s, at which both would run %s; give each its own", other, address, map[bool]layout.Component{false: layout.Etcd, true: layout.APIServer}[c.externalEtcd])
	}
	taken[address] = name

	sans := c.settings.Get("extra_sans")
	if c.issueOnNode && input.ListValue(sans, given, c.endpoint).IsWhollyKnown() && !covers(append(sans.Texts(), c.endpoint.Text(), name, found.own.Text()), given.Texts()) {
		c.report(harmful, where, "with issue_on_node, kubeadm puts only the first address into certificates; move the others to extra_sans")
	}
}

// checkFamilies warns of a control plane whose API server will exit at once. That is no reason
// to stop, since the others may run.
func (c *cluster) checkFamilies(taken map[netip.Addr]string, services input.Value) {
	first, _, _ := strings.Cut(services.Text(), "/")
	service := sloppyAddress(first)
	var names []string
	for address, name := range taken {
		if service.IsValid() && address.Is4() != service.Is4() {
			names = append(names, name)
		}
	}
	if slices.Sort(names); names != nil {
		c.report(doubtful, "service_cidrs", "an API server starts only if the first range is of the family of its node's first address, and on %s it is not; reorder the ranges or the addresses", input.List(names))
	}
}
