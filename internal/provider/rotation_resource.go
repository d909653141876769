package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// rotationGuard holds no credential, and so stands outside the lifecycle. It remembers the
// step that was last applied, which a module has no other way to know.
type rotationGuard struct{}

func newRotation() resource.Resource { return rotationGuard{} }

type rotationModel struct {
	Generation types.Int64  `tfsdk:"generation"`
	Phase      types.String `tfsdk:"phase"`
}

func (m rotationModel) step() (renewal.Step, error) {
	if anyUnknown(m.Generation, m.Phase) {
		return renewal.Step{}, errors.New("the step of a rotation must be known at plan time; write it out")
	}
	return renewal.NewStep(m.Generation.ValueInt64(), m.Phase.ValueString())
}

func (rotationGuard) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + "rotation"
}

func (rotationGuard) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Remembers how far a CA rotation has come, and stops a plan that would skip a phase and so leave nodes that do not trust each other. " +
			"The cluster module has one; use it if you rotate with resources of your own.",
		Attributes: attributes{
			"generation": schema.Int64Attribute{Required: true, MarkdownDescription: "The generation of CAs that the rotation leads to. The first CAs are generation 0, in phase `finish`."},
			"phase":      required("`trust`, `sign` or `finish`. Each apply may go one phase forward, or one back until `finish`."),
		},
	}
}

func (rotationGuard) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var prior, planned rotationModel
	r := report{req.Plan.Get(ctx, &planned)}
	next, err := planned.step()
	if r.check("phase", err) && !req.State.Raw.IsNull() {
		r.Append(req.State.Get(ctx, &prior)...)
		if last, err := prior.step(); err == nil {
			r.check("phase", next.CheckAfter(last))
		}
	}
	resp.Diagnostics = r.Diagnostics
}

func (rotationGuard) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (rotationGuard) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

func (rotationGuard) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (rotationGuard) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
