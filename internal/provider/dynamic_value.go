package provider

import (
	"context"
	"math/big"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// toInputValue takes a value of any type, with its unknown parts.
func toInputValue(value attr.Value) input.Value {
	switch {
	case value.IsUnknown():
		return input.UnknownValue()
	case value.IsNull():
		return input.Value{}
	}
	switch value := value.(type) {
	case types.Dynamic:
		return toInputValue(value.UnderlyingValue())
	case types.String:
		return input.TextValue(value.ValueString())
	case types.Number:
		return input.NumberValue(value.ValueBigFloat().Text('f', -1))
	case types.Bool:
		return input.BoolValue(value.ValueBool())
	case types.Object:
		return toInputMap(value.Attributes())
	case types.Map:
		return toInputMap(value.Elements())
	case interface{ Elements() []attr.Value }:
		var items []input.Value
		for _, item := range value.Elements() {
			items = append(items, toInputValue(item))
		}
		return input.ListValue(items...)
	}
	panic("Terraform has no other kind of value")
}

func toInputMap(entries map[string]attr.Value) input.Value {
	fields := make(input.Fields, len(entries))
	for name, entry := range entries {
		fields[name] = toInputValue(entry)
	}
	return input.MapValue(fields)
}

// numberPrecision is that with which Terraform reads a number, in bits.
const numberPrecision = 512

// fromInputValue makes tuples of lists, and objects of maps, whose parts may differ in type.
func fromInputValue(ctx context.Context, value input.Value) attr.Value {
	if value.IsUnknown() {
		return types.DynamicUnknown()
	}
	switch value.Kind() {
	case input.KindText:
		return types.StringValue(value.Text())
	case input.KindNumber:
		number, _ := new(big.Float).SetPrec(numberPrecision).SetString(value.Text())
		return types.NumberValue(number)
	case input.KindBool:
		return types.BoolValue(value.IsTrue())
	case input.KindList:
		items, itemTypes := make([]attr.Value, len(value.Items())), make([]attr.Type, len(value.Items()))
		for i, item := range value.Items() {
			items[i] = fromInputValue(ctx, item)
			itemTypes[i] = items[i].Type(ctx)
		}
		return types.TupleValueMust(itemTypes, items)
	case input.KindMap:
		fields := make(map[string]attr.Value, len(value.Fields()))
		for name, field := range value.Fields() {
			fields[name] = fromInputValue(ctx, field)
		}
		return objectOfValues(ctx, fields)
	}
	return types.StringNull()
}

func objectOfValues(ctx context.Context, fields map[string]attr.Value) types.Object {
	fieldTypes := make(map[string]attr.Type, len(fields))
	for name, field := range fields {
		fieldTypes[name] = field.Type(ctx)
	}
	return types.ObjectValueMust(fieldTypes, fields)
}
