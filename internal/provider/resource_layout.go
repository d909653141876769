package provider

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// layoutResource remembers the settings that a running cluster cannot follow.
type layoutResource struct{}

func newLayout() resource.Resource { return layoutResource{} }

type layoutModel struct {
	Layout        types.String `tfsdk:"layout"`
	ControlPlanes types.Map    `tfsdk:"control_planes"`
	EtcdNodes     types.Map    `tfsdk:"etcd_nodes"`
	EtcdEndpoints types.List   `tfsdk:"etcd_endpoints"`
	ServiceCIDRs  types.List   `tfsdk:"service_cidrs"`
	ClusterDomain types.String `tfsdk:"cluster_domain"`
	APIPort       types.Int64  `tfsdk:"api_port"`
	DeliverCAKeys types.Bool   `tfsdk:"deliver_ca_keys"`
	IssueOnNode   types.Bool   `tfsdk:"issue_on_node"`
	Issuer        types.String `tfsdk:"service_account_issuer"`
	OtherIssuers  types.List   `tfsdk:"other_service_account_issuers"`
	Founding      types.Map    `tfsdk:"founding_settings"`
	Running       types.Bool   `tfsdk:"running"`
	AllowChange   types.Bool   `tfsdk:"allow_layout_change"`
	HadDefaults   types.Bool   `tfsdk:"had_defaults"`
	guardModel
}

func (layoutResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + "layout"
}

func (layoutResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	// Write-only, so that only another layout shows in a plan.
	condition := func(description string) schema.Attribute {
		return schema.BoolAttribute{Optional: true, WriteOnly: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Remembers a cluster's installer, its etcd's members, its network and who issues its tokens, and stops a plan that would change those under running nodes, which new files alone cannot do. " +
			"A value that is not known yet counts as changed. The cluster module has one.",
		Attributes: merge(guardAttributes(), attributes{
			"layout":                        argument("`kubeadm` (default) or `kubespray`."),
			"control_planes":                mapArgument("By name: the address of each control plane, or null. While etcd runs on them, a plan must keep more than half, with their names and addresses."),
			"service_cidrs":                 listArgument("The service ranges, of which the first must stay."),
			"cluster_domain":                argument("The cluster's DNS domain."),
			"api_port":                      schema.Int64Attribute{Optional: true, MarkdownDescription: "The port on which each API server listens."},
			"deliver_ca_keys":               schema.BoolAttribute{Optional: true, MarkdownDescription: "Whether the configuration asks for the CAs' keys on the control planes."},
			"issue_on_node":                 schema.BoolAttribute{Optional: true, MarkdownDescription: "Whether kubeadm issues the control planes' certificates. The plan warns when that puts the CAs' keys on them."},
			"etcd_nodes":                    mapArgument("By name: the address of each host that runs only etcd."),
			"etcd_endpoints":                listArgument("The URLs of an etcd that others run."),
			"service_account_issuer":        argument("The issuer of new tokens. When it changes, the old one must be in `other_service_account_issuers`."),
			"other_service_account_issuers": listArgument("Further issuers whose tokens are accepted."),
			"founding_settings":             mapArgument("By name: a digest of each setting that only `kubeadm init` and `k8spki_rollout` read. A change on a running cluster draws a warning."),
			"running":                       condition("Whether the cluster is running. While it is not, a change only draws a warning. Default `true`."),
			"allow_layout_change":           condition("Turns the refusal of a change into a warning. Default `false`."),
			"had_defaults":                  condition("Set this for a cluster that was made before this resource was added. The first plan then compares the arguments with their defaults."),
		}),
	}
}

func (m layoutModel) fixed(r *report) layout.FixedSettings {
	places, err := layout.Lookup(m.Layout.ValueString(), layout.Node{})
	r.check("layout", err)
	endpoints, services := maybeItems(m.EtcdEndpoints), maybeItems(m.ServiceCIDRs)
	endpoints.Value, err = layout.EtcdURLs(endpoints.Value)
	r.check("etcd_endpoints", err)
	// Only the first range counts, so a second may be unknown.
	if ranges := m.ServiceCIDRs.Elements(); len(ranges) > 0 && given(ranges[0]) {
		services.Unknown = false
	}
	var port string
	if given(m.APIPort) {
		port = strconv.FormatInt(m.APIPort.ValueInt64(), 10)
	}
	return layout.FixedSettings{
		Layout:        input.Maybe[string]{Value: places.Name, Unknown: m.Layout.IsUnknown()},
		ControlPlanes: nodeAddresses(m.ControlPlanes),
		EtcdNodes:     nodeAddresses(m.EtcdNodes),
		EtcdEndpoints: endpoints,
		ServiceCIDR:   input.Maybe[string]{Value: layout.FirstServiceCIDR(services.Value), Unknown: services.Unknown},
		Domain:        input.Maybe[string]{Value: layout.CanonicalDomain(m.ClusterDomain.ValueString()), Unknown: m.ClusterDomain.IsUnknown()},
		APIPort:       input.Maybe[string]{Value: port, Unknown: m.APIPort.IsUnknown()},
		Issuer:        input.Maybe[string]{Value: input.Trim(m.Issuer.ValueString()), Unknown: m.Issuer.IsUnknown()},
		OtherIssuers:  input.Set(maybeItems(m.OtherIssuers).Value),
		Founding:      entries(m.Founding),
	}
}

// nodeAddresses keeps a node whose address is null, and is nil for a null map.
func nodeAddresses(nodes types.Map) input.Maybe[map[string]input.Maybe[string]] {
	if !given(nodes) {
		return input.Maybe[map[string]input.Maybe[string]]{Unknown: nodes.IsUnknown()}
	}
	addresses := map[string]input.Maybe[string]{}
	for name, element := range nodes.Elements() {
		address, _ := element.(types.String)
		addresses[name] = cluster.Addresses{{Value: address.ValueString(), Unknown: address.IsUnknown()}}.First()
	}
	return input.Known(addresses)
}

// deliversKeysUnasked reports whether issue_on_node is what now puts the CAs' keys into user-data. Of a
// cluster that is older than these attributes, nothing can be said.
func (m layoutModel) deliversKeysUnasked(prior layoutModel, isNew bool) bool {
	hadNone := isNew || given(prior.IssueOnNode) && !prior.IssueOnNode.ValueBool() && !prior.DeliverCAKeys.ValueBool()
	return hadNone && m.IssueOnNode.ValueBool() && !m.DeliverCAKeys.ValueBool()
}

func (layoutResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var m, prior layoutModel
	r := report{req.Config.Get(ctx, &m)}
	defer func() { resp.Diagnostics = r.Diagnostics }()
	exists := !req.State.Raw.IsNull()
	if exists {
		r.Append(req.State.Get(ctx, &prior)...)
	}
	isNew, running := !exists && !m.HadDefaults.ValueBool(), !m.Running.Equal(types.BoolValue(false))
	wanted, had := m.fixed(&r), prior.fixed(&report{})
	var changes string
	if !isNew {
		changes = strings.Join(wanted.Changes(had), ".\n\n")
	}
	if !isNew && running {
		r.warnAll("No node's files carry this change", wanted.Notes(had))
	}
	if m.deliversKeysUnasked(prior, isNew) {
		r.AddWarning("issue_on_node puts the CAs' private keys into user-data",
			"Whoever can read a control plane's user-data or its disk can then sign any certificate, until the CAs are rotated. "+
				"To keep the keys off the nodes, give each control plane its addresses and leave issue_on_node out.")
	}
	var objection error
	switch {
	case r.HasError():
		return
	case changes == "":
	case running && !m.AllowChange.ValueBool():
		objection = fmt.Errorf("on a running cluster, %s.\n\nIf no node has booted yet, or to go on with that, set allow_layout_change = true for one apply", changes)
	default:
		r.AddWarning("Running nodes do not follow this change", changes+".")
	}
	if m.object(&r, "layout", objection); !r.HasError() {
		r.Append(setPlan(ctx, &resp.Plan, m)...)
	}
}

func (layoutResource) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (layoutResource) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (layoutResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (layoutResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
