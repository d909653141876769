package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// adoptable is a resource that can take over what was made elsewhere, by import or by a
// move from hashicorp/tls. Adoption only stores what it is given. The plan that follows
// checks the key and the arguments against that, and never makes anything new.
type adoptable[M any, P credentialModel[M]] struct {
	lifecycle[M, P]
	movesFrom []string
	// adopt returns the string attributes of the new state.
	adopt func(adoptionSource) (map[string]string, error)
}

// adoptionSource is an import's ID, or the part of a hashicorp/tls state that matters.
type adoptionSource struct {
	id            string
	CertPEM       string `json:"cert_pem"`
	PublicKeyPEM  string `json:"public_key_pem"`
	PrivateKeyPEM string `json:"private_key_pem"`
}

// public is the ID of an import, or else the given attribute of a move.
func (f adoptionSource) public(moved string) string { return cmp.Or(f.id, moved) }

func (a adoptable[M, P]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resp.Diagnostics = a.store(ctx, adoptionSource{id: req.ID}, &resp.State)
}

func (a adoptable[M, P]) MoveState(context.Context) []resource.StateMover {
	return []resource.StateMover{{StateMover: func(ctx context.Context, req resource.MoveStateRequest, resp *resource.MoveStateResponse) {
		// Some OpenTofu releases send the bare name, and mirrors change the host.
		fromTLS := req.SourceProviderAddress == "tls" || strings.HasSuffix(req.SourceProviderAddress, "hashicorp/tls")
		var from adoptionSource
		if !fromTLS || !slices.Contains(a.movesFrom, req.SourceTypeName) || req.SourceRawState == nil || json.Unmarshal(req.SourceRawState.JSON, &from) != nil {
			resp.Diagnostics.AddError("Cannot move to "+typePrefix+a.name,
				"It takes over only "+strings.Join(a.movesFrom, " or ")+" of hashicorp/tls, not "+req.SourceTypeName+"; use an import block instead.")
			return
		}
		resp.Diagnostics = a.store(ctx, from, &resp.TargetState)
	}}}
}

func (a adoptable[M, P]) store(ctx context.Context, from adoptionSource, state *tfsdk.State) diag.Diagnostics {
	var diags diag.Diagnostics
	values, err := a.adopt(from)
	if err != nil {
		diags.AddError("Cannot take over as "+typePrefix+a.name, err.Error()+".")
		return diags
	}
	// hashicorp/tls before 4.0 stored only a hash of a certificate's key.
	if _, err := pki.ParseKey(from.PrivateKeyPEM); err == nil {
		values[storedKey] = from.PrivateKeyPEM
	}
	for name, value := range values {
		diags.Append(state.SetAttribute(ctx, path.Root(name), value)...)
	}
	return diags
}
