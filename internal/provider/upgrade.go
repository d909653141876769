package provider

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// upgradeAttribute reads an earlier format in which one attribute had another type. change turns
// that attribute's JSON into today's; attributes that came later are null.
func upgradeAttribute(name string, change func(json.RawMessage) (json.RawMessage, error)) resource.StateUpgrader {
	return resource.StateUpgrader{StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
		var stored map[string]json.RawMessage
		err := json.Unmarshal(req.RawState.JSON, &stored)
		if err == nil && stored[name] != nil {
			stored[name], err = change(stored[name])
		}
		var changed tfprotov6.RawState
		if err == nil {
			changed.JSON, err = json.Marshal(stored)
		}
		if err == nil {
			resp.State.Raw, err = changed.UnmarshalWithOpts(resp.State.Schema.Type().TerraformType(ctx),
				tfprotov6.UnmarshalOpts{ValueFromJSONOpts: tftypes.ValueFromJSONOpts{IgnoreUndefinedAttributes: true}})
		}
		if err != nil { // its text could quote a key
			var r report
			r.checkBlamed(errors.New("the resource's state is damaged; restore the state from a backup"))
			resp.Diagnostics = r.Diagnostics
		}
	}}
}
