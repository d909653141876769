package kubeadm

import (
	"net/netip"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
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
		c.refuse(where, "%v", err)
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

// checkAdvertised looks at one control plane's addresses.
func (c *cluster) checkAdvertised(name string, given input.Value, found addresses) {
	where, address := entry("control_planes", name)+".addresses", sloppyAddress(found.first.Text())
	switch {
	case found.first.IsUnknown(), c.issueOnNode && (len(given.Items()) == 0 || address.IsUnspecified()):
		return // kubeadm takes the address of the default route
	case !address.IsValid() || address.IsUnspecified():
		c.refuse(where, `it must begin with the node's IP address, as in ["10.0.0.11"]; if that is known only after boot, set issue_on_node = true and leave it empty`)
		return
	case !address.IsGlobalUnicast() && !address.IsLoopback():
		c.refuse(where, "an API server cannot advertise %s; put first an address at which the other nodes reach this one", address)
	}

	sans := c.settings.Get("extra_sans")
	if c.issueOnNode && input.ListValue(sans, given, c.endpoint).IsWhollyKnown() && !covers(append(sans.Texts(), c.endpoint.Text(), name, found.own.Text()), given.Texts()) {
		c.refuse(where, "with issue_on_node, kubeadm puts only the first address into certificates; move the others to extra_sans")
	}
}
