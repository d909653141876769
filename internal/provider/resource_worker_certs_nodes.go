package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

func workerNodesType() input.Type {
	return input.MapOf(input.Object(input.Attributes{"addresses": input.ListOf(input.String().Optional()).Optional()}))
}

// workerNodesAttribute makes each node a map, of which Terraform drops no key. Stored without a
// type, as strict would have it, the same nodes written another way would be a change.
func workerNodesAttribute() schema.Attribute {
	return schema.MapAttribute{
		Required: true, ElementType: types.MapType{ElemType: types.ListType{ElemType: types.StringType}},
		MarkdownDescription: fmt.Sprintf("The workers, at most %d, by their names in lower case. Its type is `%s`.\n"+
			"  - `addresses`: The IP addresses and further host names of its serving certificate.", maxWorkers, workerNodesType()),
	}
}

// workerAddresses takes an entry of nodes.
func workerAddresses(node types.Map) types.List {
	if node.IsUnknown() {
		return types.ListUnknown(types.StringType)
	}
	if addresses, ok := node.Elements()["addresses"].(types.List); ok {
		return addresses
	}
	return types.ListNull(types.StringType)
}

// UpgradeState reads format 0, in which a node was an object, and addresses that were left out were null.
func (workerCerts) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{0: upgradeAttribute("nodes", func(stored json.RawMessage) (json.RawMessage, error) {
		var nodes map[string]map[string][]*string
		if err := json.Unmarshal(stored, &nodes); err != nil {
			return nil, err
		}
		for _, node := range nodes {
			maps.DeleteFunc(node, func(_ string, addresses []*string) bool { return addresses == nil })
		}
		return json.Marshal(nodes)
	})}
}
