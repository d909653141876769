package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	datasourceschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
)

// computation is the model M of something that is worked out afresh in every run.
type computation[M any] interface {
	*M
	// precheck reports the faults that show while parts of the configuration are unknown.
	precheck(*report)
	// compute sets every output, from a configuration that is wholly known.
	compute(now time.Time, r *report)
}

// twin is a computation that can be a data source, which Terraform stores, and an
// ephemeral resource, which it does not.
type twin[M any, P computation[M]] struct {
	name, description string
	attributes        func() attributes
	clock             Clock
}

func (t twin[M, P]) stored() datasource.DataSource          { return storedTwin[M, P]{t} }
func (t twin[M, P]) ephemeral() ephemeral.EphemeralResource { return ephemeralTwin[M, P]{t} }

func (twin[M, P]) validate(ctx context.Context, config tfsdk.Config) diag.Diagnostics {
	m := P(new(M))
	r := report{config.Get(ctx, m)}
	if !r.HasError() {
		m.precheck(&r)
	}
	return r.Errors()
}

func (t twin[M, P]) run(ctx context.Context, config tfsdk.Config, set func(context.Context, any) diag.Diagnostics) diag.Diagnostics {
	m := P(new(M))
	r := report{config.Get(ctx, m)}
	if !r.HasError() {
		m.compute(t.clock(), &r)
	}
	if !r.HasError() {
		r.Append(set(ctx, m)...)
	}
	return r.Diagnostics
}

type storedTwin[M any, P computation[M]] struct{ twin[M, P] }

func (t storedTwin[M, P]) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = typePrefix + t.name
}

func (t storedTwin[M, P]) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = datasourceschema.Schema{
		MarkdownDescription: t.description + " Terraform stores its inputs and outputs, keys included; the ephemeral resource of the same name stores nothing.",
		Attributes:          map[string]datasourceschema.Attribute{},
	}
	for name, attribute := range t.attributes() {
		resp.Schema.Attributes[name] = attribute
	}
}

func (t storedTwin[M, P]) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	resp.Diagnostics = t.validate(ctx, req.Config)
}

func (t storedTwin[M, P]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	resp.Diagnostics = t.run(ctx, req.Config, resp.State.Set)
}

type ephemeralTwin[M any, P computation[M]] struct{ twin[M, P] }

func (t ephemeralTwin[M, P]) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = typePrefix + t.name
}

func (t ephemeralTwin[M, P]) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = ephemeralschema.Schema{
		MarkdownDescription: t.description + " Nothing of it is stored in the state or in a plan file.",
		Attributes:          map[string]ephemeralschema.Attribute{},
	}
	for name, attribute := range t.attributes() {
		resp.Schema.Attributes[name] = attribute
	}
}

func (t ephemeralTwin[M, P]) ValidateConfig(ctx context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	resp.Diagnostics = t.validate(ctx, req.Config)
}

func (t ephemeralTwin[M, P]) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	resp.Diagnostics = t.run(ctx, req.Config, resp.Result.Set)
}
