package provider

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// inventoryKey holds every node's certificates in private state, as gzipped JSON. An idle plan does not unpack it.
const inventoryKey = "inventory"

func storeInventory(ctx context.Context, private privateState, inventory rollout.Inventory, r *report) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	r.checkBlamed(errors.Join(json.NewEncoder(writer).Encode(inventory), writer.Close()))
	r.Append(setPrivate(ctx, private, inventoryKey, packed.Bytes())...)
}

func recallInventory(ctx context.Context, private privateState, r *report) (inventory rollout.Inventory) {
	if !hasPrivate(ctx, private, inventoryKey) {
		return nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(getPrivate[[]byte](ctx, private, inventoryKey)))
	if err != nil || json.NewDecoder(reader).Decode(&inventory) != nil {
		refuseDamagedState(r)
	}
	return inventory
}

// inventoryValue is null for a node whose list is nil.
func inventoryValue(inventory rollout.Inventory) types.Map {
	itemType, nodes := inventoryItem().Type(), map[string]attr.Value{}
	for name, certs := range inventory {
		items := make([]attr.Value, len(certs))
		for i, cert := range certs {
			items[i] = inventoryItemValue(cert)
		}
		if nodes[name] = types.ListValueMust(itemType, items); certs == nil {
			nodes[name] = types.ListNull(itemType)
		}
	}
	return types.MapValueMust(types.ListType{ElemType: itemType}, nodes)
}
