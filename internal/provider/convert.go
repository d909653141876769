package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// objectType is the type of a function's argument or result that has these attributes.
func objectType(set attributes) types.ObjectType {
	object, _ := schema.Schema{Attributes: set}.Type().(types.ObjectType)
	return object
}

// readObject fills a model from a converted argument. It withholds the framework's messages,
// which could quote a key.
func readObject[M any](ctx context.Context, of types.ObjectType, raw tftypes.Value, model *M) error {
	value, err := of.ValueFromTerraform(ctx, raw)
	if object, ok := value.(types.Object); err != nil || !ok || object.As(ctx, model, basetypes.ObjectAsOptions{}).HasError() {
		return errors.New("the argument does not fit its model; report this as a bug")
	}
	return nil
}

// writeObject turns a model into a function's result.
func writeObject[M any](ctx context.Context, of types.ObjectType, model M) (types.Object, error) {
	object, diags := types.ObjectValueFrom(ctx, of.AttrTypes, model)
	if diags.HasError() {
		return object, errors.New("the result does not fit its model; report this as a bug")
	}
	return object, nil
}
