package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// clusterBundleFunction is the bundle without an instance in state. Terraform copies the
// whole state for every instance that it reads, which is what makes large clusters slow.
// And unlike a data source, a function is also called while some of its input is unknown.
func clusterBundleFunction() function.Function {
	typesOf := func(set attributes) map[string]attr.Type {
		object, _ := schema.Schema{Attributes: set}.Type().(types.ObjectType)
		return object.AttrTypes
	}
	results := typesOf(bundleOutputs())
	return pureFunction[types.Object, types.Object]{
		name:    "cluster_bundle",
		summary: "Bundle one node's files, storing nothing",
		description: "Does what the data source `k8spki_cluster_bundle` does, and returns its outputs as one object. It adds nothing to the state, " +
			"which keeps plans fast with hundreds of nodes, and it checks the rest of its input while certificates are still unknown. " +
			"A function cannot warn, so check its `warnings`; and its whole result is sensitive if any input is.",
		parameter: function.ObjectParameter{
			Name: "node", AttributeTypes: typesOf(merge(partsAttributes(), bundleArguments())), AllowUnknownValues: true,
			MarkdownDescription: "Every argument of the data source, with `null` for those that are not needed.",
		},
		result: function.ObjectReturn{AttributeTypes: results},
		call: func(ctx context.Context, node types.Object) (types.Object, error) {
			result, err := callBundle(ctx, node, results)
			if blamed, ok := errors.AsType[*pki.InputError](err); ok {
				err = fmt.Errorf("%s: %w", blamed.Input, err)
			}
			return result, err
		},
	}
}

func callBundle(ctx context.Context, node types.Object, results map[string]attr.Type) (types.Object, error) {
	unknown := types.ObjectUnknown(results)
	if node.IsUnknown() {
		return unknown, nil
	}
	var in bundleInputs
	raw, err := node.ToTerraformValue(ctx)
	if err != nil || node.As(ctx, &in, basetypes.ObjectAsOptions{}).HasError() {
		return unknown, errors.New("the argument does not have the type of a bundle's inputs")
	}
	if !raw.IsFullyKnown() {
		return unknown, in.knownPart().Precheck()
	}
	b, err := bundle.Build(in.request())
	if err != nil {
		return unknown, err
	}
	result, diags := types.ObjectValueFrom(ctx, results, newBundleResult(b))
	if diags.HasError() {
		return unknown, errors.New(diags.Errors()[0].Detail())
	}
	return result, nil
}
