package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// strict gives an argument that holds objects no type in the schema, because Terraform drops an
// attribute that a type lacks. It is held to its declaration here instead; readStrictly reads it.
// Where that cannot be had, see mistakes.go.
func strict(declared schema.Attribute) schema.DynamicAttribute {
	writeOnly := anyPart(declared, schema.Attribute.IsWriteOnly)
	return schema.DynamicAttribute{
		Required: declared.IsRequired(), Optional: declared.IsOptional(), WriteOnly: writeOnly,
		// What is write-only is never shown, and Terraform would plan a new mark on it as a change.
		Sensitive:           declared.IsSensitive() || !writeOnly && anyPart(declared, schema.Attribute.IsSensitive),
		MarkdownDescription: declared.GetMarkdownDescription() + " Its type is `" + typeOf(declared).String() + "`." + describeAttributes(declared, "  "),
		Validators:          []validator.Dynamic{strictValidator{declared}},
	}
}

// nestedAttributes are those of an object, or of the objects in a list or a map. Other arguments have none.
func nestedAttributes(declared schema.Attribute) attributes {
	switch declared := declared.(type) {
	case schema.SingleNestedAttribute:
		return declared.Attributes
	case schema.ListNestedAttribute:
		return declared.NestedObject.Attributes
	case schema.MapNestedAttribute:
		return declared.NestedObject.Attributes
	}
	return nil
}

func anyPart(declared schema.Attribute, is func(schema.Attribute) bool) bool {
	for _, part := range nestedAttributes(declared) {
		if anyPart(part, is) {
			return true
		}
	}
	return is(declared)
}

// describeAttributes is the Markdown list that the reference page would have made of a typed argument.
func describeAttributes(declared schema.Attribute, indent string) string {
	var list strings.Builder
	for _, name := range typeOf(declared).Names() {
		part := nestedAttributes(declared)[name]
		fmt.Fprintf(&list, "\n%s- `%s`: %s%s", indent, name, part.GetMarkdownDescription(), describeAttributes(part, indent+"  "))
	}
	return list.String()
}

// typeOf takes nulls where the typed argument would, but for a map's objects: `name = null` reads
// as "leave it out", and would not be.
func typeOf(declared schema.Attribute) input.Type {
	var t input.Type
	switch parts := nestedAttributes(declared); declared.(type) {
	case schema.SingleNestedAttribute:
		t = objectOf(parts)
	case schema.ListNestedAttribute:
		t = input.ListOf(objectOf(parts).Optional())
	case schema.MapNestedAttribute:
		t = input.MapOf(objectOf(parts))
	default:
		t = plainType(declared.GetType())
	}
	if declared.IsRequired() {
		return t
	}
	return t.Optional()
}

func objectOf(set attributes) input.Type {
	parts := input.Attributes{}
	for name, part := range set {
		if _, isMistake := part.(mistake); !isMistake {
			parts[name] = typeOf(part)
		}
	}
	if set["cert_pem"] == nil && set["public_key_pem"] == nil && set["kubeconfig_raw"] == nil {
		return input.Object(parts)
	}
	// A credential may come as a whole resource, ours or the tls provider's; as the module's output
	// cas or service_account_key; or as an entry of its existing_cas.
	return input.Object(parts).OrResourceWith("validity_end_time", "key_id", "public_key_openssh", "trusted_ca_pem").PassingOver("public_key_pem", keyURIArgument)
}

func plainType(t attr.Type) input.Type {
	switch t := t.(type) {
	case types.ListType:
		return input.ListOf(plainType(t.ElemType).Optional())
	case types.MapType:
		return input.MapOf(plainType(t.ElemType).Optional())
	}
	switch {
	case t.Equal(types.StringType):
		return input.String()
	case t.Equal(types.BoolType):
		return input.Bool()
	case t.Equal(types.Int64Type):
		return input.Number()
	}
	panic("no strict argument has a part of type " + t.String())
}

type strictValidator struct{ declared schema.Attribute }

func (strictValidator) Description(context.Context) string { return "must have its declared type" }

func (v strictValidator) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v strictValidator) ValidateDynamic(_ context.Context, req validator.DynamicRequest, resp *validator.DynamicResponse) {
	var r report
	_, err := typeOf(v.declared).Decode(req.Path.String(), toInputValue(req.ConfigValue))
	r.check(req.Path.String(), err)
	resp.Diagnostics = r.Diagnostics
}

// decodeStrictly returns an argument as the framework would have, had it been typed.
func decodeStrictly(ctx context.Context, name string, declared schema.Attribute, value attr.Value) (tftypes.Value, error) {
	decoded, err := typeOf(declared).Decode(name, toInputValue(value))
	return toTerraform(decoded, declared.GetType().TerraformType(ctx)), err
}

// readStrictly is decodeStrictly for a model's field. After an error the result is null.
func readStrictly[T attr.Value](r *report, name string, declared schema.Attribute, value types.Dynamic) T {
	ctx := context.Background()
	raw, err := decodeStrictly(ctx, name, declared, value)
	r.check(name, err)
	typed, err := declared.GetType().ValueFromTerraform(ctx, raw)
	r.check(name, err)
	result, _ := typed.(T)
	return result
}

// toTerraform takes a value that was decoded as that type.
func toTerraform(value input.Value, to tftypes.Type) tftypes.Value {
	switch {
	case value.IsUnknown():
		return tftypes.NewValue(to, tftypes.UnknownValue)
	case value.IsNull():
		return tftypes.NewValue(to, nil)
	}
	parts := map[string]tftypes.Value{}
	switch to := to.(type) {
	case tftypes.List:
		items := make([]tftypes.Value, len(value.Items()))
		for i, item := range value.Items() {
			items[i] = toTerraform(item, to.ElementType)
		}
		return tftypes.NewValue(to, items)
	case tftypes.Map:
		for name, entry := range value.Fields() {
			parts[name] = toTerraform(entry, to.ElementType)
		}
		return tftypes.NewValue(to, parts)
	case tftypes.Object:
		for name, part := range to.AttributeTypes {
			parts[name] = toTerraform(value.Get(name), part)
		}
		return tftypes.NewValue(to, parts)
	}
	scalar, _ := fromInputValue(context.Background(), value).ToTerraformValue(context.Background()) // no scalar fails
	return scalar
}

// holdsObjects reports whether an attribute is an argument in which people write objects.
func holdsObjects(declared schema.Attribute) bool {
	return !declared.IsComputed() && nestedAttributes(declared) != nil
}
