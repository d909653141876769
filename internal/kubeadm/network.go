package kubeadm

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	netutils "k8s.io/utils/net"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// kubeadm's defaults and limits.
const (
	defaultPort         = 6443
	defaultServiceRange = profile.DefaultServiceCIDR
	defaultDomain       = profile.DefaultClusterDomain

	// A range holds at least 16 addresses, and a service range at most 2^20.
	fewestHostBits, mostServiceBits = 4, 20
	// A pod range is split into at most 2^16 nodes' ranges.
	mostNodeBits = 16
)

var (
	rangeInList = regexp.MustCompile(`[^,\s]+`)
	// Unlike input.IsSubdomain, Kubernetes does not limit the length of a label.
	subdomain = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
)

func isSubdomain(name string, orWildcard bool) bool {
	rest, wildcard := strings.CutPrefix(name, "*.")
	return (orWildcard || !wildcard) && len(name) <= 253 && subdomain.MatchString(rest)
}

// sloppyAddress reads an address as kubeadm and Terraform do, which allow leading zeros.
func sloppyAddress(text string) netip.Addr {
	address, _ := netip.AddrFromSlice(netutils.ParseIPSloppy(text))
	return address.Unmap()
}

func (c *cluster) readEndpoint() input.Value {
	given := c.settings.Get("endpoint")
	if !given.IsGiven() {
		return given
	}
	authority, err := authorityOf(given.Text())
	if err != nil {
		c.refuse("endpoint", "%v", err)
	}
	return input.TextValue(authority)
}

func authorityOf(text string) (string, error) {
	endpoint, err := input.ParseEndpoint(text)
	if endpoint.Port == 0 {
		endpoint.Port = defaultPort
	}
	return endpoint.Authority(), err
}

func (c *cluster) checkPort() {
	given := c.settings.Get("api_port")
	if port, err := strconv.ParseUint(given.Text(), 10, 16); given.IsGiven() && (err != nil || port == 0) {
		c.refuse("api_port", "%s is not a port; use a whole number from 1 to 65535", input.Quote(given.Text()))
	}
}

// joinRanges writes a list of ranges as kubeadm takes it.
func (c *cluster) joinRanges(given input.Value) input.Value {
	if !given.IsWhollyKnown() {
		return input.UnknownValue()
	}
	var ranges []string
	for _, item := range rangeInList.FindAllString(strings.ToLower(strings.Join(given.Texts(), ",")), -1) {
		if c.revision > 1 {
			item = input.Trim(item)
			if prefix, err := netip.ParsePrefix(item); err == nil {
				item = prefix.Masked().String()
			}
		}
		// A third is refused anyway, and looking for repeats among many is slow.
		if item != "" && (len(ranges) > 2 || !slices.Contains(ranges, item)) {
			ranges = append(ranges, item)
		}
	}
	return input.TextValue(strings.Join(ranges, ","))
}

// readRanges checks what is common to the ranges of services and of pods.
func (c *cluster) readRanges(where string, joined input.Value, example string) []netip.Prefix {
	if joined.Text() == "" {
		return nil
	}
	var ranges []netip.Prefix
	for item := range strings.SplitSeq(joined.Text(), ",") {
		_, network, err := netutils.ParseCIDRSloppy(item)
		if err != nil {
			c.refuse(where, "%s is not a range of addresses; write one such as %q", input.Quote(item), example)
			return nil
		}
		if strict, err := netip.ParsePrefix(item); err != nil || strict.Addr().Is4In6() {
			c.refuse(where, "programs read %s in different ways; write %q", input.Quote(item), network)
		}
		prefix, _ := netip.ParsePrefix(network.String())
		if slices.ContainsFunc(ranges, func(other netip.Prefix) bool { return other.Addr().Is4() == prefix.Addr().Is4() }) {
			c.refuse(where, "%q is a second range of the same family; give one range, or one IPv4 and one IPv6", item)
			return nil
		}
		if longest := prefix.Addr().BitLen() - fewestHostBits; prefix.Bits() > longest {
			c.refuse(where, "%q is too small for kubeadm; use /%d or a shorter prefix", item, longest)
		}
		ranges = append(ranges, prefix)
	}
	return ranges
}

func (c *cluster) checkServiceRanges(joined input.Value) {
	const where = "service_cidrs"
	if isEmpty(joined) {
		c.refuse(where, "the list is empty; give the cluster's service range, or leave the variable out for %s", defaultServiceRange)
	}
	for _, prefix := range c.readRanges(where, joined, defaultServiceRange) {
		if shortest := prefix.Addr().BitLen() - mostServiceBits; prefix.Bits() < shortest {
			c.refuse(where, "%q is too large for kubeadm; use /%d or a longer prefix, such as %q", prefix, shortest, netip.PrefixFrom(prefix.Addr(), shortest))
		}
	}
}

// checkPodRanges also takes the controller manager's flags, which say how it splits them among nodes.
func (c *cluster) checkPodRanges(where string, joined, flags input.Value) {
	for _, prefix := range c.readRanges(where, joined, "10.244.0.0/16") {
		if prefix.Bits() < 2 {
			c.refuse(where, "%q is too large for kubeadm; use a longer prefix", prefix)
		}
		if !flags.IsWhollyKnown() || lastValue(flags, "allocate-node-cidrs") == "false" {
			continue
		}
		flag, nodeBits := nodeRangeFlag(prefix)
		if given := lastValue(flags, flag); given != "" {
			var err error
			if nodeBits, err = strconv.Atoi(given); err != nil {
				c.refuse("cluster_configuration.controllerManager.extraArgs", "%s is not a whole number; give one such as \"24\"", flag)
				continue
			}
		}
		if prefix.Bits() > nodeBits || prefix.Bits() < nodeBits-mostNodeBits {
			c.refuse(where, "kubeadm cannot split %q into a /%d for each node; use a prefix from /%d to /%[2]d, or set %[4]s in cluster_configuration.controllerManager.extraArgs",
				prefix, nodeBits, max(nodeBits-mostNodeBits, 2), flag)
		}
	}
}

// canonicalDomain spells a DNS domain as the certificates do, or returns "" if it is none.
func canonicalDomain(domain string) string {
	const service = "kubernetes.default.svc."
	host, err := input.ParseHost("DNS:" + service + strings.TrimPrefix(input.Trim(domain), "."))
	if canonical, found := strings.CutPrefix(host.DNS, service); err == nil && found {
		return canonical
	}
	return ""
}

func (c *cluster) readDomain() input.Value {
	given := c.settings.Get("cluster_domain")
	if !given.IsGiven() {
		return given
	}
	canonical, domain := canonicalDomain(given.Text()), strings.Trim(strings.ToLower(strings.TrimSpace(given.Text())), ".")
	if c.revision > 1 && canonical != "" {
		domain = canonical
	}
	if canonical == "" || !isSubdomain(domain, false) {
		c.refuse("cluster_domain", "%s is not a DNS domain; give one such as %q", input.Quote(given.Text()), defaultDomain)
	}
	return input.TextValue(domain)
}

// readSANs returns the further names of the API.
func (c *cluster) readSANs() input.Value {
	given := c.settings.Get("extra_sans")
	names, err := input.ParseNames(given.Texts())
	if err != nil {
		c.refuse("extra_sans", "%v", err)
	}
	if !given.IsWhollyKnown() {
		return input.UnknownValue()
	}
	return input.TextsValue(names.Strings()...)
}
