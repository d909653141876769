package profile

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Argument names an input as users write it.
type Argument string

// The arguments that shape a certificate.
const (
	NodeName      Argument = "node_name"
	SANs          Argument = "sans"
	ServiceCIDRs  Argument = "service_cidrs"
	ClusterDomain Argument = "cluster_domain"
	CommonName    Argument = "common_name"
	Groups        Argument = "groups"
)

// kubeadm's defaults.
const (
	DefaultServiceCIDR   = "10.96.0.0/12"
	DefaultClusterDomain = "cluster.local"
)

// Inputs are a user's arguments. A known nil stands for one that was left out.
type Inputs struct {
	NodeName, ClusterDomain, CommonName input.Maybe[*string]
	SANs, ServiceCIDRs, Groups          input.Maybe[[]string]
}

// argumentState says whether an argument holds anything so far, and whether more may come.
type argumentState struct {
	name           Argument
	given, unknown bool
}

func (in Inputs) states() []argumentState {
	text := func(name Argument, m input.Maybe[*string]) argumentState {
		return argumentState{name, m.Value != nil, m.Unknown}
	}
	list := func(name Argument, m input.Maybe[[]string]) argumentState {
		given := slices.ContainsFunc(m.Value, func(item string) bool { return strings.Trim(input.Trim(item), ", \t\r\n") != "" })
		return argumentState{name, given, m.Unknown}
	}
	return []argumentState{
		text(NodeName, in.NodeName), list(SANs, in.SANs), text(ClusterDomain, in.ClusterDomain),
		list(ServiceCIDRs, in.ServiceCIDRs), text(CommonName, in.CommonName), list(Groups, in.Groups),
	}
}

// Awaits lists the unknown arguments on which the profile's certificate depends.
func (p Profile) Awaits(in Inputs) []Argument {
	var awaited []Argument
	for _, argument := range in.states() {
		if argument.unknown && slices.Contains(p.takes, argument.name) {
			awaited = append(awaited, argument.name)
		}
	}
	return awaited
}

// Spec describes the certificate for these inputs, or returns a input.Error. While
// Awaits is not empty it still checks what is known, but its result is incomplete.
func (p Profile) Spec(in Inputs) (pki.Spec, error) {
	if err := p.checkArguments(in); err != nil {
		return pki.Spec{}, err
	}
	spec := pki.Spec{CommonName: p.commonName, Organizations: p.groups, Usage: p.usage}
	names, err := input.ParseSANs(in.SANs.Value)
	if err != nil {
		return pki.Spec{}, input.Blame(SANs, "%w", err)
	}
	hosts := p.hosts
	if in.NodeName.Value != nil {
		node, err := parseNodeName(*in.NodeName.Value)
		if err != nil {
			return pki.Spec{}, input.Blame(NodeName, "%w", err)
		}
		spec.CommonName = strings.Replace(spec.CommonName, nodeMark, node.String(), 1)
		if p.usage&pki.Server != 0 {
			hosts = append(hosts, node)
		}
	}
	if slices.Contains(p.takes, ServiceCIDRs) {
		service, err := serviceHosts(in)
		if err != nil {
			return pki.Spec{}, err
		}
		hosts = append(hosts, service...)
	}
	spec.Names = names.With(hosts...)
	if err := spec.Names.CheckLimit(); err != nil {
		return pki.Spec{}, input.Blame(SANs, "with the profile's own names, %w", err)
	}
	if in.Groups.Value != nil && slices.Contains(p.takes, Groups) {
		spec.Organizations = input.Set(in.Groups.Value)
	}
	if in.CommonName.Value != nil {
		if spec.CommonName = input.Trim(*in.CommonName.Value); spec.CommonName == "" {
			return pki.Spec{}, input.Blame(CommonName, "the name is empty; give one")
		}
	} else if names := spec.Names.AsHosts(); spec.CommonName == "" {
		// A SPIFFE ID counts as its trust domain, since a common name has room for 64 characters only.
		spec.CommonName = cmp.Or(slices.Concat(names.DNS, names.Addresses(), names.Emails, names.URIs)...)
	}
	if p.usage == pki.CA {
		spec = pki.CASpec(spec.CommonName, spec.Organizations)
	}
	return spec, checkSubject(spec.CommonName, spec.Organizations, spec.Usage)
}

func (p Profile) checkArguments(in Inputs) error {
	for _, argument := range in.states() {
		name := argument.name
		if argument.given && !slices.Contains(p.takes, name) {
			return input.Blame(name, "profile %q does not use %s; remove it, or choose a profile that does: %s", p.Name, name, input.List(takers(name, p.Kind)))
		}
		if !argument.given && slices.Contains(p.needs, name) && !argument.unknown {
			return input.Blame(name, "profile %q needs %s; set it", p.Name, name)
		}
	}
	return nil
}

func takers(argument Argument, kind Kind) []string {
	var names []string
	for _, p := range All(kind | Leaf) {
		if slices.Contains(p.takes, argument) {
			names = append(names, p.Name)
		}
	}
	return names
}

// checkSubject holds the rules that apply whatever the profile.
func checkSubject(commonName string, groups []string, usage pki.Usage) error {
	if strings.ContainsFunc(commonName, unicode.IsControl) {
		return input.Blame(CommonName, "the name %s holds a line break or another control character; remove it", input.Quote(commonName))
	}
	if node, isNode := strings.CutPrefix(commonName, nodePrefix); isNode && node != nodeMark {
		if _, err := parseNodeName(node); err != nil {
			return input.Blame(CommonName, "%w", err)
		}
	}
	for _, group := range groups {
		if strings.ContainsFunc(group, unicode.IsControl) {
			return input.Blame(Groups, "%s holds a line break or another control character; give each name as an item of its own", input.Quote(group))
		}
		if group == Masters && usage&pki.Server != 0 {
			return input.Blame(Groups, "a serving certificate must not carry %s, or its key would be the cluster's master key; remove the group, and give clients a certificate of their own", Masters)
		}
	}
	return nil
}

func parseNodeName(text string) (input.Host, error) {
	name := input.Trim(text)
	lower := strings.ToLower(name)
	switch {
	case name == "":
		return input.Host{}, errors.New("the node name is empty; give the name under which the kubelet registers")
	case !input.IsSubdomain(lower):
		return input.Host{}, fmt.Errorf("%s is not a valid node name; use lower-case letters, digits, hyphens and dots", input.Quote(name))
	case name != lower:
		return input.Host{}, fmt.Errorf("node name %q has capitals; the kubelet registers in lower case, so use %q", name, lower)
	}
	if address, err := netip.ParseAddr(name); err == nil {
		return input.Host{IP: address}, nil
	}
	return input.Host{DNS: name}, nil
}

// serviceHosts are the name and the address of the "kubernetes" Service.
func serviceHosts(in Inputs) ([]input.Host, error) {
	domain := DefaultClusterDomain
	if in.ClusterDomain.Value != nil {
		domain = *in.ClusterDomain.Value
	}
	name, err := input.ParseHost("DNS:kubernetes.default.svc." + strings.TrimPrefix(input.Trim(domain), "."))
	if err != nil || strings.Trim(input.Trim(domain), ".") == "" {
		return nil, input.Blame(ClusterDomain, "%s is not a DNS domain; give one such as %q", input.Quote(domain), DefaultClusterDomain)
	}
	cidrs := in.ServiceCIDRs.Value
	if cidrs == nil || in.ServiceCIDRs.Unknown && len(cidrs) == 0 {
		cidrs = []string{DefaultServiceCIDR}
	}
	address, err := serviceAddress(cidrs)
	if err != nil {
		return nil, input.Blame(ServiceCIDRs, "%w", err)
	}
	return []input.Host{name, {IP: address}}, nil
}

// serviceAddress is the first address of the first range. The "kubernetes" Service has
// one family even in a dual-stack cluster, so the order of the ranges matters.
func serviceAddress(entries []string) (netip.Addr, error) {
	var ranges []netip.Prefix
	for text := range input.SplitList(strings.Join(entries, ",")) {
		prefix, err := netip.ParsePrefix(text)
		if prefix = prefix.Masked(); err != nil || !prefix.Contains(prefix.Addr().Next()) {
			return netip.Addr{}, fmt.Errorf("%s is not a range of service addresses; write one such as %q", input.Quote(text), DefaultServiceCIDR)
		}
		if slices.Contains(ranges, prefix) {
			continue
		}
		if slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Addr().Is4() == prefix.Addr().Is4() }) {
			return netip.Addr{}, fmt.Errorf("%q is a second range of the same family; give one range, or one IPv4 and one IPv6", text)
		}
		ranges = append(ranges, prefix)
	}
	if ranges == nil {
		return netip.Addr{}, fmt.Errorf("the list is empty; give the cluster's service range, or leave the argument out for %s", DefaultServiceCIDR)
	}
	return ranges[0].Addr().Next(), nil
}
