package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// rotationResource remembers what a module has no other way to know: the step of a rotation
// that was last applied, the revision of the kubeadm files with which the cluster began, and which
// resources held its workers' credentials.
type rotationResource struct{}

const revisionKey = "files_revision"

func newRotation() resource.Resource { return rotationResource{} }

type rotationModel struct {
	Generation      types.Int64  `tfsdk:"generation"`
	Phase           types.String `tfsdk:"phase"`
	Revision        types.Int64  `tfsdk:"files_revision"`
	InitialRevision types.Int64  `tfsdk:"initial_files_revision"`
	CompactWorkers  types.Bool   `tfsdk:"compact_workers"`
	KeysOnNodes     types.Bool   `tfsdk:"keys_on_nodes"`
	rotationMemory
	guardModel
}

func (m rotationModel) step() (renewal.Step, error) {
	if anyUnknown(m.Generation, m.Phase) {
		return renewal.Step{}, errors.New("the step of a rotation must be known at plan time; write it out")
	}
	return renewal.NewStep(m.Generation.ValueInt64(), m.Phase.ValueString())
}

func (rotationResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + "rotation"
}

func (rotationResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Remembers how far a CA rotation has come, and stops a plan that would skip a phase and so leave nodes that do not trust each other. " +
			"The cluster module has one; use it if you rotate with resources of your own, and let the CAs depend on it so that `-target` cannot leave it out.",
		Attributes: merge(guardAttributes(), rotationMemoryAttributes(), attributes{
			"generation": schema.Int64Attribute{Required: true, MarkdownDescription: "The generation of CAs that the rotation leads to. The first CAs are generation 0, in phase `finish`."},
			"phase":      required("`trust`, `sign` or `finish`. Each apply may go one phase forward, or one back until `finish`."),
			"files_revision": schema.Int64Attribute{
				Optional: true, Computed: true,
				MarkdownDescription: "For the cluster module: the revision of the nodes' kubeadm files. Left unset, it stays what it was.",
			},
			"initial_files_revision": schema.Int64Attribute{
				Optional: true, WriteOnly: true,
				MarkdownDescription: "The `files_revision` with which a new cluster begins.",
			},
			"keys_on_nodes": flag("For the cluster module: whether the nodes make their keys. One apply may then go to any phase of the current rotation. This cannot be turned off."),
			"compact_workers": schema.BoolAttribute{
				Optional:            true,
				MarkdownDescription: "For the cluster module: whether one resource holds the named workers' credentials. A change draws a warning that says what is reissued.",
			},
		}),
	}
}

func (rotationResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var m, prior rotationModel
	r := report{req.Config.Get(ctx, &m)}
	defer func() { resp.Diagnostics = r.Diagnostics }()
	next, err := m.step()
	if !r.check("phase", err) {
		return
	}
	revision := m.InitialRevision
	if !req.State.Raw.IsNull() {
		r.Append(req.State.Get(ctx, &prior)...)
		revision = prior.Revision
		if !m.CompactWorkers.IsUnknown() && !m.KeysOnNodes.ValueBool() && m.CompactWorkers.ValueBool() != prior.CompactWorkers.ValueBool() {
			r.AddWarning("Reissuing every named worker's credentials: compact_workers changed",
				"Each gets a new kubelet kubeconfig and serving certificate, and so other files and other user-data. What it holds now works until it expires. "+
					"No CA, control plane or pool changes.")
		}
	}
	switch last, damaged := prior.step(); {
	case given(m.Module) && req.State.Raw.IsNull():
		err = m.planMemory(ctx, next, nil, &r)
	case given(m.Module):
		err = m.planMemory(ctx, next, &prior, &r)
	case damaged == nil:
		err = next.CheckAfter(last)
	}
	if m.Revision.IsNull() {
		m.Revision = revision
	}
	// Forcing a replacement, Terraform plans again without the state but with this.
	if req.State.Raw.IsNull() && hasPrivate(ctx, resp.Private, revisionKey) && (given(m.Module) || getPrivate[int64](ctx, resp.Private, revisionKey) != m.Revision.ValueInt64()) {
		r.refuse("files_revision", "a replacement would forget how far the rotations have come, and the revision of the nodes' files; leave this resource out of -replace")
	}
	r.Append(setPrivate(ctx, resp.Private, revisionKey, m.Revision.ValueInt64())...)
	if m.object(&r, "phase", err); !r.HasError() {
		r.Append(setPlan(ctx, &resp.Plan, m)...)
	}
}

func (rotationResource) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (rotationResource) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (rotationResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (rotationResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
