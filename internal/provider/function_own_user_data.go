package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// ownUserDataFunction takes all nodes in one call, since Terraform makes calls one after another.
func ownUserDataFunction() function.Function {
	texts := types.MapType{ElemType: types.StringType}
	results := map[string]attr.Type{"user_data": texts, "user_data_base64": texts}
	return pureFunction[types.Map, types.Object]{
		name:        "own_user_data",
		summary:     "Make user-data that holds nothing of the cluster",
		description: "For the cluster module with `keys_on_nodes`. Returns `user_data` and `user_data_base64` by node, each unknown only if that node's entry is.",
		parameter: function.MapParameter{
			Name: "nodes", ElementType: types.StringType, AllowUnknownValues: true,
			MarkdownDescription: "By node: the `format`, `platform`, `base_config`, `extra_files` and `file_modes` of `k8spki_cluster_bundle`, through `jsonencode`.",
		},
		result: function.ObjectReturn{AttributeTypes: results},
		call: func(_ context.Context, nodes types.Map) (types.Object, error) {
			if nodes.IsUnknown() {
				return types.ObjectUnknown(results), nil
			}
			entries, plain, encoded := maybeMap(nodes).Value, map[string]attr.Value{}, map[string]attr.Value{}
			rendered := map[string]userdata.Result{} // most nodes are alike
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				text, known := entries[name].Get()
				if plain[name], encoded[name] = types.StringUnknown(), types.StringUnknown(); !known {
					continue
				}
				if _, done := rendered[text]; !done {
					var err error
					if rendered[text], err = ownUserData(text); err != nil {
						return types.ObjectUnknown(results), fmt.Errorf("node %s: %w", input.Quote(name), withBlame(err))
					}
				}
				plain[name], encoded[name] = types.StringValue(rendered[text].Text), types.StringValue(rendered[text].Base64)
			}
			return types.ObjectValueMust(results, map[string]attr.Value{
				"user_data": types.MapValueMust(types.StringType, plain), "user_data_base64": types.MapValueMust(types.StringType, encoded),
			}), nil
		},
	}
}

func ownUserData(encoded string) (userdata.Result, error) {
	text := input.String().Optional()
	node, err := input.ParseJSON(encoded)
	if err == nil {
		node, err = input.Object(input.Attributes{
			"format": text, "platform": text, "base_config": text, "extra_files": input.MapOf(text).Optional(), "file_modes": input.MapOf(text).Optional(),
		}).Decode("", node)
	}
	if err != nil {
		return userdata.Result{}, err
	}
	return bundle.Request{
		Format: node.Get("format").Text(), Platform: node.Get("platform").Text(), BaseConfig: node.Get("base_config").Text(),
		ExtraFiles: cluster.Texts(node.Get("extra_files")), FileModes: cluster.Texts(node.Get("file_modes")),
	}.OwnUserData()
}
