package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// shortcuts stands before the framework's server, for the calls that a plan makes about
// every instance. The framework walks the schema a dozen times for each, and copies it at
// every step, which costs more than all of the provider's own work.
//
// A shortcut asks the same lifecycle that the framework would, and answers only if that has
// nothing to say. Anything else, and every apply, goes to the framework.
type shortcuts struct {
	tfprotov6.ProviderServer
	lifecycles map[string]anyLifecycle
}

// anyLifecycle is a lifecycle of whichever model.
type anyLifecycle interface {
	wireType() tftypes.Type
	version() int64
	conforms(config tftypes.Value) bool
	validate(ctx context.Context, config tftypes.Value) diag.Diagnostics
	refresh(ctx context.Context, state tftypes.Value, private privateState) (tftypes.Value, diag.Diagnostics)
	plan(ctx context.Context, config, state tftypes.Value, private privateState) (tftypes.Value, *review)
}

func withShortcuts(framework tfprotov6.ProviderServer, resources []resource.Resource) shortcuts {
	s := shortcuts{ProviderServer: framework, lifecycles: map[string]anyLifecycle{}}
	for _, r := range resources {
		var about resource.MetadataResponse
		r.Metadata(context.Background(), resource.MetadataRequest{}, &about)
		if l, ok := r.(anyLifecycle); ok {
			s.lifecycles[about.TypeName] = l
		}
	}
	return s
}

// decode reads a configuration or a state, if it is a lifecycle's.
func (s shortcuts) decode(typeName string, encoded *tfprotov6.DynamicValue) (value tftypes.Value, ok bool) {
	l, found := s.lifecycles[typeName]
	if !found || encoded == nil {
		return value, false
	}
	value, err := encoded.Unmarshal(l.wireType())
	return value, err == nil && value.IsKnown()
}

func (s shortcuts) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	modern := req.ClientCapabilities != nil && req.ClientCapabilities.WriteOnlyAttributesAllowed
	if config, ok := s.decode(req.TypeName, req.Config); ok && modern && !config.IsNull() {
		if l := s.lifecycles[req.TypeName]; l.conforms(config) && len(l.validate(ctx, config)) == 0 {
			return &tfprotov6.ValidateResourceConfigResponse{}, nil
		}
	}
	return s.ProviderServer.ValidateResourceConfig(ctx, req)
}

// UpgradeResourceState answers for state that is in the current format.
func (s shortcuts) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	if l, found := s.lifecycles[req.TypeName]; found && req.Version == l.version() && req.RawState != nil {
		if state, err := req.RawState.Unmarshal(l.wireType()); err == nil {
			if encoded, err := tfprotov6.NewDynamicValue(l.wireType(), state); err == nil {
				return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: &encoded}, nil
			}
		}
	}
	return s.ProviderServer.UpgradeResourceState(ctx, req)
}

func (s shortcuts) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	private, ours := parsePrivate(req.Private)
	if state, ok := s.decode(req.TypeName, req.CurrentState); ok && ours && !state.IsNull() {
		if refreshed, diags := s.lifecycles[req.TypeName].refresh(ctx, state, private); len(diags) == 0 && refreshed.Equal(state) {
			return &tfprotov6.ReadResourceResponse{NewState: req.CurrentState, Private: private.bytes()}, nil
		}
	}
	return s.ProviderServer.ReadResource(ctx, req)
}

// PlanResourceChange never answers for a replacement, which always comes with its reason.
func (s shortcuts) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	private, ours := parsePrivate(req.PriorPrivate)
	state, readable := s.decode(req.TypeName, req.PriorState)
	if config, ok := s.decode(req.TypeName, req.Config); ok && readable && ours && !config.IsNull() {
		if planned, v := s.lifecycles[req.TypeName].plan(ctx, config, state, private); len(v.Diagnostics) == 0 {
			if encoded, err := tfprotov6.NewDynamicValue(planned.Type(), planned); err == nil {
				return &tfprotov6.PlanResourceChangeResponse{PlannedState: &encoded, PlannedPrivate: req.PriorPrivate}, nil
			}
		}
	}
	return s.ProviderServer.PlanResourceChange(ctx, req)
}
