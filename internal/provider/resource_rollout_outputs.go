package provider

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// The outputs are read and written as raw values, one by one, since the framework's own ways convert the whole resource each time.

func rolloutOutputs() attributes {
	const onNodes = "With the module's `keys_on_nodes`, and otherwise null: "
	return attributes{
		"nodes": schema.MapNestedAttribute{
			Computed: true, MarkdownDescription: "What each node and pool member has received. Null with the module's `keys_on_nodes`.",
			NestedObject: schema.NestedAttributeObject{Attributes: deliveryAttributes()},
		},
		"finished_at": output("When a rollout last succeeded (RFC 3339)."),
		"inventory": schema.MapAttribute{
			ElementType: types.ListType{ElemType: inventoryItem().Type()}, Computed: true, Sensitive: true,
			MarkdownDescription: onNodes + "by node, the `path`, `subject`, `issuer`, `names` and `expiry` of each certificate. " +
				fmt.Sprintf("In a cluster of more than %d nodes each worker's entry is null, because so many values would slow every plan; `k8spki check` lists them. ", rollout.MostListed) +
				"It holds no secret, and is sensitive only to keep hundreds of lines out of each renewal's plan; pass it through `nonsensitive`.",
		},
		"expires_at":    output(onNodes + "when the first certificate or token expires (RFC 3339)."),
		"next_renew_at": output(onNodes + "when the first certificate or token comes due (RFC 3339). A plan after that renews it."),
		"oidc": schema.ObjectAttribute{
			AttributeTypes: oidcTypes(), Computed: true,
			MarkdownDescription: "With the module's `keys_on_nodes` and `service_account_issuer`, and otherwise null: the documents to publish for [workload identity](../guides/integrations.md#workload-identity), in the form of the module's `oidc`.",
		},
	}
}

// rawObject is a resource's attributes.
type rawObject map[string]tftypes.Value

func rawAttributes(object tftypes.Value) rawObject {
	if object.Type() == nil {
		return nil
	}
	var values map[string]tftypes.Value
	_ = object.As(&values) // null has none
	return maps.Clone(values)
}

func (o rawObject) set(ctx context.Context, name string, value attr.Value) {
	o[name], _ = value.ToTerraformValue(ctx) // it has its attribute's type
}

func (o rawObject) makeUnknown(names ...string) {
	for _, name := range names {
		o[name] = tftypes.NewValue(o[name].Type(), tftypes.UnknownValue)
	}
}

func (o rawObject) makeNull(names ...string) {
	for _, name := range names {
		o[name] = tftypes.NewValue(o[name].Type(), nil)
	}
}

func (o rawObject) value(like tftypes.Value) tftypes.Value {
	return tftypes.NewValue(like.Type(), map[string]tftypes.Value(o))
}

func (o rawObject) text(name string) (text string) {
	if value, found := o[name]; found {
		_ = value.As(&text) // null is empty
	}
	return text
}

// summaries are the small outputs of keys on nodes, as they follow from a state.
func (m rolloutModel) summaries(state rollout.State, variables input.Value) map[string]attr.Value {
	renewAt, expiresAt := state.Times()
	earliest := func(nodes time.Time, name string) attr.Value {
		own := childString(m.onNodes(), name)
		if own.IsUnknown() {
			return own
		}
		at, _ := time.Parse(time.RFC3339, own.ValueString())
		return timeValue(rollout.Earliest(nodes, at))
	}
	return map[string]attr.Value{
		"next_renew_at": earliest(renewAt, "next_renew_at"), "expires_at": earliest(expiresAt, "expires_at"), "oidc": oidcOutput(variables, input.Known(state.TokenKeys)),
	}
}

// oidcOutput keeps the issuer and the paths known while the keys are not, since a cloud's objects are replaced when those change.
func oidcOutput(variables input.Value, tokenKeys input.Maybe[string]) types.Object {
	issuer, keys := variables.Get("service_account_issuer"), input.TextsValue(tokenKeys.Value)
	switch {
	case issuer.IsUnknown():
		return types.ObjectUnknown(oidcTypes())
	case !issuer.IsGiven() || tokenKeys == input.Known(""):
		return types.ObjectNull(oidcTypes())
	case tokenKeys.Unknown:
		keys = input.UnknownValue()
	}
	oidc, _ := oidcValue(issuer, keys) // the module has checked the issuer
	return oidc
}

// summariesDiffer reports whether an apply is needed for their sake alone, as when the module renews admin_kubeconfig.
func (m rolloutModel) summariesDiffer(ctx context.Context, prior rawObject, state rollout.State, variables input.Value) bool {
	now := rawObject{}
	for name, value := range m.summaries(state, variables) {
		if now.set(ctx, name, value); !now[name].Equal(prior[name]) {
			return true
		}
	}
	return false
}
