package layout

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// FixedSettings are those that new files alone cannot change on nodes that run. What is not known
// yet counts as changed.
type FixedSettings struct {
	Layout input.Maybe[string]
	// ControlPlanes and EtcdNodes hold each node's address, which may be empty, by its name. Without
	// EtcdNodes or EtcdEndpoints, etcd is stacked.
	ControlPlanes, EtcdNodes input.Maybe[map[string]input.Maybe[string]]
	EtcdEndpoints            input.Maybe[[]string]
	// ServiceCIDR is the first range. It, Domain and APIPort are in canonical form, or empty where they are not recorded.
	ServiceCIDR, Domain, APIPort input.Maybe[string]
	// Issuer is that of new service-account tokens, if not the API's own name. OtherIssuers are accepted too.
	Issuer       input.Maybe[string]
	OtherIssuers []string
	// Founding holds, by name, a digest of each setting that only `kubeadm init` and a rollout read.
	Founding map[string]string
}

// Changes says how s differs from the settings that a cluster has, and what that takes.
func (s FixedSettings) Changes(from FixedSettings) []string {
	var changes []string
	for _, rule := range []func(from FixedSettings) string{s.layoutChange, s.etcdChange, s.serviceChange, s.domainChange, s.portChange, s.issuerChange} {
		if change := rule(from); change != "" {
			changes = append(changes, change)
		}
	}
	return changes
}

// notKnown is how a plan shows a value that is not known yet.
const notKnown = "(known after apply)"

func show(text input.Maybe[string]) string {
	if text.Unknown {
		return notKnown
	}
	return text.Value
}

// changeOf tells of a setting that both record, if it may differ.
func changeOf(name string, from, to input.Maybe[string], consequence string) string {
	if from.Value == "" || !input.MayDiffer(to, from.Value) || show(to) == "" {
		return ""
	}
	return fmt.Sprintf("%s would change from %s to %s. %s", name, from.Value, show(to), consequence)
}

func (s FixedSettings) layoutChange(from FixedSettings) string {
	return changeOf("layout", from.Layout, s.Layout, "The components would go on reading the old files, which nothing renews; point them at the new ones yourself")
}

func (s FixedSettings) serviceChange(from FixedSettings) string {
	return changeOf("the first of service_cidrs", from.ServiceCIDR, s.ServiceCIDR,
		"The cluster would go on with the old range, and pods would lose the API if its address left the certificates; put the old range back")
}

func (s FixedSettings) domainChange(from FixedSettings) string {
	return changeOf("cluster_domain", from.Domain, s.Domain,
		"The kubelets and the cluster's DNS would go on with the old domain, whose name for the API would leave the certificates; put the old domain back")
}

func (s FixedSettings) portChange(from FixedSettings) string {
	return changeOf("api_port", from.APIPort, s.APIPort,
		"The API servers would go on listening on the old port, and the controllers would be sent to the new one; put the old port back")
}

func (s FixedSettings) issuerChange(from FixedSettings) string {
	if issuer := from.Issuer.Value; issuer != "" && input.MayDiffer(s.Issuer, issuer) && !slices.Contains(s.OtherIssuers, issuer) {
		return fmt.Sprintf("the API servers would refuse every pod's token, since %s issued them; "+
			"keep that in other_service_account_issuers until they are refreshed", input.Quote(issuer))
	}
	return ""
}

// The places of etcd, as messages name them.
const (
	onEtcdNodes     = "etcd_nodes"
	atEndpoints     = "etcd_endpoints"
	onControlPlanes = "the control planes"
)

func (s FixedSettings) etcdPlace() string {
	switch {
	case len(s.EtcdNodes.Value) > 0 || s.EtcdNodes.Unknown:
		return onEtcdNodes
	case len(s.EtcdEndpoints.Value) > 0 || s.EtcdEndpoints.Unknown:
		return atEndpoints
	}
	return onControlPlanes
}

func (s FixedSettings) externalMembers() []string {
	members := slices.Clone(s.EtcdEndpoints.Value)
	for _, name := range slices.Sorted(maps.Keys(s.EtcdNodes.Value)) {
		members = append(members, name+" at "+show(s.EtcdNodes.Value[name]))
	}
	if s.EtcdNodes.Unknown || s.EtcdEndpoints.Unknown {
		members = append(members, notKnown)
	}
	return members
}

func (s FixedSettings) etcdChange(from FixedSettings) string {
	const servers = "set --etcd-servers on each API server, and the endpoints in the ConfigMap kubeadm-config"
	const byRollout = "k8spki_rollout tells the API servers, as long as one member stays. Without one, " + servers
	place, had, has := s.etcdPlace(), from.externalMembers(), s.externalMembers()
	members := fmt.Sprintf("%s would change from [%s] to [%s]. ", place, input.List(had), input.List(has))
	switch {
	case place != from.etcdPlace():
		return fmt.Sprintf("etcd would move from %s to %s. Its data does not, and nothing renews the old members' certificates; "+
			"move the data yourself, and %s", from.etcdPlace(), place, servers)
	case place == onControlPlanes:
		return s.majorityLoss(from)
	case slices.Equal(has, had):
		return ""
	case place == onEtcdNodes:
		return members + "That changes the user-data of every etcd host, so their VMs must ignore changes to it; change one member at a time. " + byRollout
	}
	return members + byRollout
}

// majorityLoss counts a member as lost if its name goes or its address changes, since etcd knows it by both.
// New members do not count: they can join only while a majority of the old ones runs.
func (s FixedSettings) majorityLoss(from FixedSettings) string {
	had, has := from.ControlPlanes.Value, s.ControlPlanes.Value
	if has == nil && !s.ControlPlanes.Unknown {
		return ""
	}
	var lost []string
	for _, name := range slices.Sorted(maps.Keys(had)) {
		switch address, stays := has[name]; {
		case !stays:
			lost = append(lost, name+" goes")
		case had[name].Value != "" && show(address) != "" && input.MayDiffer(address, had[name].Value):
			lost = append(lost, name+" moves to "+show(address))
		}
	}
	if len(lost) == 0 || len(had)-len(lost) > len(had)/2 {
		return ""
	}
	return fmt.Sprintf("control_planes would keep %d of etcd's %d members (%s), and machines that follow that map would take etcd's quorum with them. "+
		"Add any new control planes first, and let them join. Then take out one old one in each apply, after running `kubeadm reset` on it, which removes it from etcd. "+
		"Only the step from two members to one needs allow_layout_change", len(had)-len(lost), len(had), input.List(lost))
}

// FirstServiceCIDR is the first of a cluster's service ranges in canonical form. A text that is no range stays as it is.
func FirstServiceCIDR(entries []string) string {
	for text := range strings.FieldsSeq(strings.ReplaceAll(input.Trim(strings.Join(entries, " ")), ",", " ")) {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			return prefix.Masked().String()
		}
		return text
	}
	return ""
}

// CanonicalDomain spells a cluster's domain as its certificates do. A text that is no domain stays as it is.
func CanonicalDomain(text string) string {
	text = strings.TrimPrefix(input.Trim(text), ".")
	if host, err := input.ParseHost("DNS:" + text); err == nil {
		return host.DNS
	}
	return text
}

// Notes are about the differences that do no harm, but that no node's files carry.
func (s FixedSettings) Notes(from FixedSettings) []string {
	var notes []string
	if input.MayDiffer(s.Issuer, from.Issuer.Value) || !slices.Equal(s.OtherIssuers, from.OtherIssuers) {
		notes = append(notes, "The issuers of service-account tokens are flags of the API servers. k8spki_rollout sets them, one server at a time. "+
			"Without one, set the module's issuer_flags yourself; with Kubespray, run upgrade-cluster.yml with the new kubespray_vars")
	}
	for _, name := range input.Set(slices.Concat(slices.Collect(maps.Keys(s.Founding)), slices.Collect(maps.Keys(from.Founding)))) {
		if s.Founding[name] != from.Founding[name] {
			notes = append(notes, "k8spki_rollout brings "+name+" to the running cluster. Without one, make the same change in the ConfigMap kubelet-config or kube-proxy, and restart what reads it")
		}
	}
	return notes
}
