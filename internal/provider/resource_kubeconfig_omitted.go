package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// omittable is a kubeconfig that can hold nothing. A count would do the same, but would change the address
// of the module's administrator, which users give to -replace when it has leaked.
type omittable struct {
	lifecycle[kubeconfigModel, *kubeconfigModel]
}

const omittedArgument = "omitted"

// mayBeOmitted is true while that is unknown.
func mayBeOmitted(object tftypes.Value) (omitted bool) {
	value, found := rawAttributes(object)[omittedArgument]
	return found && (!value.IsKnown() || value.As(&omitted) == nil && omitted)
}

func (o omittable) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if !mayBeOmitted(req.Config.Raw) {
		o.lifecycle.ValidateConfig(ctx, req, resp)
	}
}

func (o omittable) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	omitted := mayBeOmitted(req.Plan.Raw)
	switch {
	case req.Plan.Raw.IsNull() && mayBeOmitted(req.State.Raw):
	case !req.Plan.Raw.IsNull() && !req.State.Raw.IsNull() && omitted != mayBeOmitted(req.State.Raw):
		resp.RequiresReplace.Append(path.Root(omittedArgument))
	case !omitted:
		o.lifecycle.ModifyPlan(ctx, req, resp)
	case rawAttributes(req.Plan.Raw)[omittedArgument].IsKnown():
		planned, config := rawAttributes(req.Plan.Raw), rawAttributes(req.Config.Raw)
		for name, value := range planned {
			if !value.IsKnown() && config[name].IsNull() {
				planned.makeNull(name)
			}
		}
		resp.Plan.Raw = planned.value(req.Plan.Raw)
	}
}

func (o omittable) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	if resp.State.Raw = req.Plan.Raw; !mayBeOmitted(req.Plan.Raw) {
		resp.State.RemoveResource(ctx)
		o.lifecycle.Create(ctx, req, resp)
	}
}
