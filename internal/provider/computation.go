package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	datasourceschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	ephemeralschema "github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// computationModel is the model M of something that is worked out afresh in every run.
type computationModel[M any] interface {
	*M
	// precheck reports the faults that show while parts of the configuration are unknown.
	precheck(*report)
	// compute sets every output, from a configuration that is wholly known.
	compute(ctx context.Context, env environment, r *report)
}

// computation can be a data source, which Terraform stores, and an
// ephemeral resource, which it does not.
type computation[M any, P computationModel[M]] struct {
	name, description string
	attributes        func() attributes
	environment
}

func (c computation[M, P]) dataSource() datasource.DataSource      { return asDataSource[M, P]{c} }
func (c computation[M, P]) ephemeral() ephemeral.EphemeralResource { return asEphemeral[M, P]{c} }

func (computation[M, P]) validate(ctx context.Context, config tfsdk.Config) diag.Diagnostics {
	m := P(new(M))
	r := report{config.Get(ctx, m)}
	if !r.HasError() {
		m.precheck(&r)
	}
	return r.Errors()
}

func (c computation[M, P]) run(ctx context.Context, config tfsdk.Config, set func(context.Context, any) diag.Diagnostics) diag.Diagnostics {
	m := P(new(M))
	r := report{config.Get(ctx, m)}
	if !r.HasError() {
		m.compute(ctx, c.environment, &r)
	}
	if !r.HasError() {
		r.Append(set(ctx, m)...)
	}
	return r.Diagnostics
}

type asDataSource[M any, P computationModel[M]] struct{ computation[M, P] }

func (c asDataSource[M, P]) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = typePrefix + c.name
}

func (c asDataSource[M, P]) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = datasourceschema.Schema{
		MarkdownDescription: c.description + " Terraform stores its inputs and outputs, keys included; the ephemeral resource of the same name stores nothing.",
		Attributes:          map[string]datasourceschema.Attribute{},
	}
	for name, attribute := range c.attributes() {
		resp.Schema.Attributes[name] = attribute
	}
}

func (c asDataSource[M, P]) ValidateConfig(ctx context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	resp.Diagnostics = c.validate(ctx, req.Config)
}

func (c asDataSource[M, P]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	resp.Diagnostics = c.run(ctx, req.Config, resp.State.Set)
}

type asEphemeral[M any, P computationModel[M]] struct{ computation[M, P] }

func (c asEphemeral[M, P]) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = typePrefix + c.name
}

func (c asEphemeral[M, P]) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = ephemeralschema.Schema{
		MarkdownDescription: c.description + " Nothing of it is stored in the state or in a plan file.",
		Attributes:          map[string]ephemeralschema.Attribute{},
	}
	for name, attribute := range c.attributes() {
		if resp.Schema.Attributes[name] = attribute; holdsObjects(attribute) {
			resp.Schema.Attributes[name] = strict(attribute)
		}
	}
}

// typed is the configuration as the model reads it.
func (c asEphemeral[M, P]) typed(ctx context.Context, config tfsdk.Config, r *report) tfsdk.Config {
	declared, values := schema.Schema{Attributes: c.attributes()}, attributeValues(config.Raw)
	for name, attribute := range declared.Attributes {
		if holdsObjects(attribute) {
			var value types.Dynamic
			r.Append(config.GetAttribute(ctx, path.Root(name), &value)...)
			raw, err := decodeStrictly(ctx, name, attribute, value)
			values[name] = raw
			r.check(name, err)
		}
	}
	return tfsdk.Config{Schema: declared, Raw: tftypes.NewValue(declared.Type().TerraformType(ctx), values)}
}

func (c asEphemeral[M, P]) ValidateConfig(ctx context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	var r report
	if config := c.typed(ctx, req.Config, &r); !r.HasError() {
		r.Append(c.validate(ctx, config)...)
	}
	resp.Diagnostics = r.Diagnostics
}

func (c asEphemeral[M, P]) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	var r report
	defer func() { resp.Diagnostics = r.Diagnostics }()
	config := c.typed(ctx, req.Config, &r)
	result := tfsdk.EphemeralResultData(config)
	if !r.HasError() {
		r.Append(c.run(ctx, config, result.Set)...)
	}
	if r.HasError() {
		return
	}
	// Terraform wants each argument back as it was written.
	values, written := attributeValues(result.Raw), attributeValues(req.Config.Raw)
	for name, attribute := range c.attributes() {
		if holdsObjects(attribute) {
			values[name] = written[name]
		}
	}
	resp.Result.Raw = tftypes.NewValue(resp.Result.Schema.Type().TerraformType(ctx), values)
}

// attributeValues returns a copy of those of a whole configuration or result.
func attributeValues(object tftypes.Value) map[string]tftypes.Value {
	var values map[string]tftypes.Value
	_ = object.As(&values) // it is an object
	return maps.Clone(values)
}
