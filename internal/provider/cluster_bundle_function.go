package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// clusterBundleFunction is the bundle without an instance in state. Terraform copies the
// whole state for every instance that it reads, which is what makes large clusters slow.
// And unlike a data source, a function is also called while some of its input is unknown.
func clusterBundleFunction() function.Function {
	arguments, results := newShape[bundleInputs](merge(partsAttributes(), bundleArguments())), newShape[bundleResult](bundleOutputs())
	return pureFunction[types.Object, types.Object]{
		name:    "cluster_bundle",
		summary: "Bundle one node's files, storing nothing",
		description: "Does what the data source `k8spki_cluster_bundle` does, and returns its outputs as one object. It adds nothing to the state, " +
			"which keeps plans fast with hundreds of nodes, and it checks the rest of its input while certificates are still unknown. " +
			"A function cannot warn, so check its `warnings`; and its whole result is sensitive if any input is.",
		parameter: function.ObjectParameter{
			Name: "node", AttributeTypes: arguments.object.AttrTypes, AllowUnknownValues: true,
			MarkdownDescription: "Every argument of the data source, with `null` for those that are not needed.",
		},
		result: function.ObjectReturn{AttributeTypes: results.object.AttrTypes},
		call: func(ctx context.Context, node types.Object) (types.Object, error) {
			result, err := callBundle(ctx, node, arguments, results)
			if blamed, ok := errors.AsType[*pki.InputError](err); ok {
				err = fmt.Errorf("%s: %w", blamed.Input, err)
			}
			return result, err
		},
	}
}

func callBundle(ctx context.Context, node types.Object, arguments shape[bundleInputs], results shape[bundleResult]) (types.Object, error) {
	unknown := types.ObjectUnknown(results.object.AttrTypes)
	raw, err := node.ToTerraformValue(ctx)
	if err != nil || node.IsUnknown() {
		return unknown, err
	}
	var in bundleInputs
	if arguments.fill(&in, node.Attributes()); !raw.IsFullyKnown() {
		return unknown, in.knownPart().Precheck()
	}
	b, err := bundle.Build(in.request())
	if err != nil {
		return unknown, err
	}
	result := newBundleResult(b)
	return types.ObjectValueMust(results.object.AttrTypes, results.values(&result)), nil
}
