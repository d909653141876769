package provider

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func maybeOptional(value types.String) input.Maybe[*string] {
	return input.Maybe[*string]{Value: optional(value), Unknown: value.IsUnknown()}
}

func maybeItems(list types.List) input.Maybe[[]string] {
	known, more := items(list)
	return input.Maybe[[]string]{Value: known, Unknown: more}
}

// wantProfile sets who the certificate is, or which of the arguments that say so are unknown.
func wantProfile(w *credential.Wanted, p profile.Profile, in profile.Inputs) (err error) {
	w.Spec.Value, err = p.Spec(in)
	var awaited []string
	for _, argument := range p.Awaits(in) {
		awaited = append(awaited, string(argument))
	}
	awaitSpec(w, awaited...)
	return err
}

// awaitSpec says that who the certificate is depends on these arguments, if there are any, which are not known yet.
func awaitSpec(w *credential.Wanted, arguments ...string) {
	if len(arguments) > 0 {
		w.Spec.Unknown, w.IdentityArguments = true, arguments
	}
}

// profileArguments holds the arguments with which a profile shapes a certificate or a request.
type profileArguments struct {
	Profile       types.String `tfsdk:"profile"`
	NodeName      types.String `tfsdk:"node_name"`
	SANs          types.List   `tfsdk:"sans"`
	ServiceCIDRs  types.List   `tfsdk:"service_cidrs"`
	ClusterDomain types.String `tfsdk:"cluster_domain"`
	CommonName    types.String `tfsdk:"common_name"`
	Groups        types.List   `tfsdk:"groups"`
	DNSNames      types.List   `tfsdk:"dns_names"`
	IPAddresses   types.List   `tfsdk:"ip_addresses"`
}

func profileAttributes(names []string) attributes {
	return attributes{
		"profile":   required("Sets the subject, usages and default names: " + codeList(names) + ". An argument that the profile does not use is an error."),
		"node_name": argument("The node's name, in lower case. The `etcd-server`, `etcd-peer` and kubelet profiles need it, and `apiserver` takes it."),
		"sans": listArgument(fmt.Sprintf("Further host names and IP addresses, at most %d in all. Order, case, repeats, commas, URLs and ports make no difference. "+
			"`spiffe://…`, `urn:…` and `URI:…` give a URI, and `email:…` an email address.",
			input.MaxNames)),
		"service_cidrs": listArgument("For `apiserver`: the cluster's service range, or two for dual-stack. The first address of the first range becomes a SAN. " +
			"Default `" + profile.DefaultServiceCIDR + "`."),
		"cluster_domain": argument("For `apiserver`: the cluster's DNS domain. Default `" + profile.DefaultClusterDomain + "`."),
		"common_name":    argument("For the free-form profiles: the common name, which Kubernetes takes for the user. `server` and `peer` default to their first name in sorted order."),
		"groups":         listArgument("For the free-form profiles and `apiserver-kubelet-client`: the organizations, which Kubernetes takes for groups."),
		"dns_names":      listOutput("All DNS names, sorted."),
		"ip_addresses":   listOutput("All IP addresses, sorted."),
	}
}

func (p *profileArguments) wantSpec(w *credential.Wanted, kinds profile.Kind, r *report) {
	w.IdentityArguments = []string{"profile", "node_name", "sans", "service_cidrs", "cluster_domain", "common_name", "groups"}
	in := profile.Inputs{
		NodeName: maybeOptional(p.NodeName), ClusterDomain: maybeOptional(p.ClusterDomain), CommonName: maybeOptional(p.CommonName),
		SANs: maybeItems(p.SANs), ServiceCIDRs: maybeItems(p.ServiceCIDRs), Groups: maybeItems(p.Groups),
	}
	for _, sentence := range input.Shortened(in.SANs.Value) {
		r.AddAttributeWarning(attributePath("sans"), "A URL in sans gives only its host", sentence+".")
	}
	if p.Profile.IsUnknown() {
		_, err := input.ParseSANs(in.SANs.Value)
		r.check("sans", err)
		awaitSpec(w, "profile")
		return
	}
	row, err := profile.Lookup(p.Profile.ValueString(), kinds)
	if !r.check("profile", err) {
		return
	}
	if row.Token {
		r.refuse("profile", "profile %q has a token and no certificate; use a k8spki_kubeconfig with a k8spki_bootstrap_token", row.Name)
		return
	}
	w.FreeForm = row.Signer == ""
	r.checkBlamed(wantProfile(w, row, in))
}

func (p *profileArguments) withSANs(stored credential.Stored) credential.Stored {
	stored.SANs, _ = items(p.SANs)
	return stored
}

// publishNames sets the outputs that follow from the arguments alone, unless a credential is kept.
func (p *profileArguments) publishNames(w credential.Wanted, m credential.Material) {
	names := cmp.Or(m.Names, &w.Spec.Value.Names)
	p.DNSNames, p.IPAddresses = listValue(names.DNS), listValue(names.Addresses())
	if w.Spec.Unknown {
		p.DNSNames, p.IPAddresses = types.ListUnknown(types.StringType), types.ListUnknown(types.StringType)
	}
}

// describe writes a title such as `apiserver certificate of "cp-1"`.
func describe(kind, noun string, owners ...types.String) string {
	title := noun
	if kind = input.Trim(kind); kind != "" {
		title = kind + " " + noun
	}
	for _, owner := range owners {
		if given(owner) {
			return fmt.Sprintf("%s of %q", title, input.Trim(owner.ValueString()))
		}
	}
	return title
}
