package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// block is a resource, a data source or an ephemeral resource.
type block struct {
	name       string
	attributes attributes
	validate   func(*tfprotov6.DynamicValue) []*tfprotov6.Diagnostic
}

func asAttributes[A any](set map[string]A) attributes {
	all := attributes{}
	for name, attribute := range set {
		all[name], _ = any(attribute).(schema.Attribute)
	}
	return all
}

func everyBlock(ctx context.Context) []block {
	var blocks []block
	p, server := new(k8spki), New("test", time.Now)
	for _, construct := range p.Resources(ctx) {
		var (
			about    resource.MetadataResponse
			declared resource.SchemaResponse
		)
		construct().Metadata(ctx, resource.MetadataRequest{}, &about)
		construct().Schema(ctx, resource.SchemaRequest{}, &declared)
		blocks = append(blocks, block{about.TypeName, declared.Schema.Attributes, func(config *tfprotov6.DynamicValue) []*tfprotov6.Diagnostic {
			return fixture.Must(server.ValidateResourceConfig(ctx, &tfprotov6.ValidateResourceConfigRequest{
				TypeName: about.TypeName, Config: config, ClientCapabilities: &tfprotov6.ValidateResourceConfigClientCapabilities{WriteOnlyAttributesAllowed: true},
			})).Diagnostics
		}})
	}
	for _, construct := range p.DataSources(ctx) {
		var (
			about    datasource.MetadataResponse
			declared datasource.SchemaResponse
		)
		construct().Metadata(ctx, datasource.MetadataRequest{}, &about)
		construct().Schema(ctx, datasource.SchemaRequest{}, &declared)
		blocks = append(blocks, block{"data." + about.TypeName, asAttributes(declared.Schema.Attributes), func(config *tfprotov6.DynamicValue) []*tfprotov6.Diagnostic {
			return fixture.Must(server.ValidateDataResourceConfig(ctx, &tfprotov6.ValidateDataResourceConfigRequest{TypeName: about.TypeName, Config: config})).Diagnostics
		}})
	}
	for _, construct := range p.EphemeralResources(ctx) {
		var (
			about    ephemeral.MetadataResponse
			declared ephemeral.SchemaResponse
		)
		construct().Metadata(ctx, ephemeral.MetadataRequest{}, &about)
		construct().Schema(ctx, ephemeral.SchemaRequest{}, &declared)
		blocks = append(blocks, block{"ephemeral." + about.TypeName, asAttributes(declared.Schema.Attributes), func(config *tfprotov6.DynamicValue) []*tfprotov6.Diagnostic {
			return fixture.Must(server.ValidateEphemeralResourceConfig(ctx, &tfprotov6.ValidateEphemeralResourceConfigRequest{TypeName: about.TypeName, Config: config})).Diagnostics
		}})
	}
	return blocks
}

// errorsWith validates the block with one argument, and the other required ones unknown.
func (b block) errorsWith(ctx context.Context, name string, value input.Value) string {
	whole, _ := objectType(b.attributes).TerraformType(ctx).(tftypes.Object)
	values := map[string]tftypes.Value{}
	for other, attribute := range b.attributes {
		if values[other] = toTerraform(input.Value{}, whole.AttributeTypes[other]); attribute.IsRequired() {
			values[other] = toTerraform(input.UnknownValue(), whole.AttributeTypes[other])
		}
	}
	values[name] = toTerraform(value, whole.AttributeTypes[name])
	var text strings.Builder
	for _, d := range b.validate(new(fixture.Must(tfprotov6.NewDynamicValue(whole, tftypes.NewValue(whole, values))))) {
		text.WriteString(d.Summary + ": " + d.Detail + "\n")
	}
	return text.String()
}

// slip is a value in which one attribute has another name than the one that was meant.
type slip struct {
	value          input.Value
	written, meant string
}

func (s slip) check(t *testing.T, errors string) {
	t.Helper()
	fixture.Says(t, errors, "."+s.written+": there is no such attribute; ")
	if s.meant != "" {
		fixture.Says(t, errors, "write "+s.meant)
	}
}

// around puts an object where a type, in Terraform's syntax, has its own.
func around(typeName string, object input.Value) input.Value {
	switch {
	case strings.HasPrefix(typeName, "list("):
		return input.ListValue(object)
	case strings.HasPrefix(typeName, "map("):
		return input.MapValue(input.Fields{"a": object})
	}
	return object
}

// slipsIn doubles the first letter of each attribute, at every depth.
func slipsIn(of input.Type) []slip {
	var slips []slip
	for name, part := range of.Attributes() {
		written := name[:1] + name
		slips = append(slips, slip{around(of.String(), input.MapValue(input.Fields{written: input.UnknownValue()})), written, name})
		for _, below := range slipsIn(part) {
			below.value = around(of.String(), input.MapValue(input.Fields{name: below.value}))
			slips = append(slips, below)
		}
	}
	return slips
}

// mistakesIn sets, at every depth of a typed argument, each misspelt name that the schema declares in order to refuse
// it. Terraform drops undeclared names, so every optional attribute must have such a name.
func mistakesIn(t *testing.T, where string, declared schema.Attribute) []slip {
	t.Helper()
	parts := nestedAttributes(declared)
	with := func(name string, value input.Value) input.Value {
		fields := input.Fields{name: value}
		for other, part := range parts {
			if part.IsRequired() && other != name {
				fields[other] = input.UnknownValue()
			}
		}
		return around(typeOf(declared).String(), input.MapValue(fields))
	}
	var slips []slip
	for name, part := range parts {
		if m, is := part.(mistake); is {
			slips = append(slips, slip{with(name, input.TextValue("x")), name, m.meant})
			continue
		}
		// Beside a CA, profile is itself a mistake; a leaf or a kubeconfig without one is refused by package bundle.
		covered := part.IsRequired() || name == "profile" || slices.ContainsFunc(slices.Collect(maps.Values(parts)), func(other schema.Attribute) bool {
			m, _ := other.(mistake)
			return m.meant == name
		})
		if !covered {
			t.Errorf("%s.%s would vanish if it were misspelt; make the argument strict, or add mistakesFor it", where, name)
		}
		for _, below := range mistakesIn(t, where+"."+name, part) {
			below.value = with(name, below.value)
			slips = append(slips, below)
		}
	}
	return slips
}

// hasObject reports whether Terraform would drop an attribute when it converts a value to a type.
func hasObject(of tftypes.Type) bool { return strings.Contains(of.String(), "tftypes.Object") }

func TestNoAttributeOfAnArgumentVanishes(t *testing.T) {
	t.Parallel()
	ctx, tried := t.Context(), map[string]bool{}
	for _, b := range everyBlock(ctx) {
		for name, attribute := range b.attributes {
			var slips []slip
			where, terraformType := b.name+"."+name, attribute.GetType().TerraformType(ctx)
			dynamic, _ := attribute.(schema.DynamicAttribute)
			switch {
			case !attribute.IsRequired() && !attribute.IsOptional(), where == "k8spki_rollout.cluster": // the module writes that
			case where == "k8spki_worker_certs.nodes":
				slips = slipsIn(workerNodesType())
			case len(dynamic.Validators) > 0:
				validator, _ := dynamic.Validators[0].(strictValidator)
				slips = slipsIn(typeOf(validator.declared))
				fixture.Says(t, dynamic.MarkdownDescription, typeOf(validator.declared).String())
			case nestedAttributes(attribute) != nil:
				slips = mistakesIn(t, where, attribute)
			case hasObject(terraformType), terraformType.Is(tftypes.DynamicPseudoType):
				t.Errorf("%s takes objects whose attributes nothing checks; declare them, and wrap the argument in strict", where)
			}
			for _, s := range slips {
				tried[where+" "+s.meant] = true
				t.Run(where+"/"+s.written, func(t *testing.T) { s.check(t, b.errorsWith(ctx, name, s.value)) })
			}
		}
	}
	for _, want := range []string{"k8spki_rollout.ssh host", "ephemeral.k8spki_kubeconfig.service_account public_key_pem", "data.k8spki_cluster_secrets.certificates cert_pem", "k8spki_ca.ca key_uri"} {
		fixture.Equal(t, "the walk came to "+want, tried[want], true)
	}
}

// Terraform refuses an unknown argument in a block, and drops one in an object.
func TestTheProvidersSettingsAreBlocks(t *testing.T) {
	t.Parallel()
	var walk func(*tfprotov6.SchemaBlock)
	walk = func(b *tfprotov6.SchemaBlock) {
		for _, attribute := range b.Attributes {
			fixture.Equal(t, attribute.Name+" takes an object", hasObject(attribute.ValueType()), false)
		}
		for _, nested := range b.BlockTypes {
			walk(nested.Block)
		}
	}
	walk(fixture.Must(New("test", time.Now).GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})).Provider.Block)
}

func TestNoAttributeOfAFunctionsArgumentVanishes(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), New("test", time.Now)
	// The tests of the module's variables go further into the functions that take those.
	declared := map[string]input.Type{"cluster_bundle": typeOf(bundleParameter()), "bundle_paths": typeOf(bundleParameter()), "oidc_documents": oidcTokensType()}
	for name, function := range fixture.Must(server.GetFunctions(ctx, &tfprotov6.GetFunctionsRequest{})).Functions {
		parameter := function.Parameters[0].Type
		if hasObject(parameter) || len(function.Parameters) > 1 {
			t.Errorf("%s must take one argument, and an object only as a dynamic value", name)
		}
		if !parameter.Is(tftypes.DynamicPseudoType) {
			continue
		}
		call := func(value input.Value) string {
			argument := fixture.Must(tfprotov6.NewDynamicValue(parameter, toTerraform(value, parameter)))
			return fmt.Sprint(fixture.Must(server.CallFunction(ctx, &tfprotov6.CallFunctionRequest{Name: name, Arguments: []*tfprotov6.DynamicValue{&argument}})).Error)
		}
		t.Run(name, func(t *testing.T) {
			fixture.Says(t, call(input.MapValue(input.Fields{"unheard_of": input.TextValue("x")})), "unheard_of")
			for _, s := range slipsIn(declared[name]) {
				s.check(t, call(s.value))
			}
		})
	}
}

func TestWhatPeopleKnowFromAConnectionBlockIsRefused(t *testing.T) {
	t.Parallel()
	const anyOther = "use one of accept_new_host_keys, agent, bastion, certificate, known_hosts, port, private_key_pem, user"
	for name, remedy := range map[string]string{
		"host_key": "write known_hosts", "known_host": "write known_hosts", "known_hosts_file": "write known_hosts", "username": "write user", "private_key": "write private_key_pem",
		"bastion_host": "write bastion", "bastion_user": "write bastion", "bastion_host_key": "write bastion", "bastion_private_key": "write bastion",
		"agent_identity": "write agent", "host": anyOther, "type": anyOther, "password": anyOther, "timeout": anyOther, "proxy_host": anyOther,
	} {
		written := fromInputValue(t.Context(), input.MapValue(input.Fields{name: input.TextValue("hunter2")}))
		_, err := decodeStrictly(t.Context(), "ssh", sshDeclaration(), written)
		fixture.Equal(t, name, fmt.Sprint(err), "ssh."+name+": there is no such attribute; "+remedy)
	}
}
