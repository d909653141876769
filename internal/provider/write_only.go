package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// setPlan plans a model that was read from the configuration, without its write-only values.
// The framework drops those from a state, but not from a modified plan.
func setPlan[M any](ctx context.Context, plan *tfsdk.Plan, model M) diag.Diagnostics {
	r := report{plan.Set(ctx, model)}
	if r.HasError() {
		return r.Diagnostics
	}
	own, _ := plan.Schema.(schema.Schema)
	plan.Raw = withoutWriteOnly(plan.Raw, own.Attributes)
	return r.Diagnostics
}

// withoutWriteOnly follows the schema and not the value, which may have thousands of parts. No
// list or map in this provider has a write-only part unless it is write-only as a whole.
func withoutWriteOnly(object tftypes.Value, of attributes) tftypes.Value {
	var values map[string]tftypes.Value
	if object.IsNull() || object.As(&values) != nil {
		return object
	}
	values = maps.Clone(values)
	for name, attribute := range of {
		if attribute.IsWriteOnly() {
			values[name] = tftypes.NewValue(attribute.GetType().TerraformType(context.Background()), nil)
		} else if nested, is := attribute.(schema.SingleNestedAttribute); is {
			values[name] = withoutWriteOnly(values[name], nested.Attributes)
		}
	}
	return tftypes.NewValue(object.Type(), values)
}

// plannedArguments is what an apply works from: the plan, which unlike the configuration
// obeys ignore_changes, with the write-only values that only the configuration has. What is
// still unknown in it is an output, and reads as null.
func plannedArguments(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config) (tfsdk.Config, error) {
	raw, err := tftypes.Transform(plan.Raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if !value.IsKnown() {
			return tftypes.NewValue(value.Type(), nil), nil
		}
		if value.IsNull() && isWriteOnly(ctx, &plan, at) {
			// The walk fails where the configuration lacks the parent, and so the value.
			found, _, missing := tftypes.WalkAttributePath(config.Raw, at)
			if given, ok := found.(tftypes.Value); ok && missing == nil {
				return given, nil
			}
		}
		return value, nil
	})
	return tfsdk.Config{Schema: config.Schema, Raw: raw}, err
}

func isWriteOnly(ctx context.Context, plan *tfsdk.Plan, at *tftypes.AttributePath) bool {
	attribute, err := plan.Schema.AttributeAtTerraformPath(ctx, at)
	return err == nil && attribute.IsWriteOnly()
}
