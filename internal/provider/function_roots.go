package provider

import (
	"context"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

func caRotationFunction() function.Function {
	return moduleInputFunction("ca_rotation", "Say what a step of a rotation trusts",
		"Returns its `generation`, `phase`, `keep` and `new_keys_in_state`; the `generations` that nodes trust, of which the first signs; the `earlier_generations` among them, "+
			"which exist before this step; and `cas`, keyed as in `cluster/0`, each with its `name`, `generation`, `common_name`, and its `key` in the module's variables.",
		describeRotation)
}

func existingCAsFunction() function.Function {
	return moduleInputFunction("existing_cas", "Check the CAs that a cluster is given",
		"Returns each entry with all its attributes, with `cert_pem` as clean PEM, and with `trusted_ca_pem`, which is `cert_pem` without the CA's issuers.",
		cluster.ReadExistingCAs)
}

// moduleInputFunction reads the module's input of the same name. That comes within an object,
// because OpenTofu cannot pass a function a null that has no type.
func moduleInputFunction(name, summary, result string, read func(input.Value) (input.Value, error)) function.Function {
	return pureFunction[types.Dynamic, types.Dynamic]{
		name: name, summary: summary,
		description: "For the cluster module, whose `" + name + "` it reads strictly. " + result,
		parameter: function.DynamicParameter{
			Name: "inputs", AllowUnknownValues: true,
			MarkdownDescription: "An object with [the module's input](../guides/module-reference.md#inputs) `" + name + "`.",
		},
		result: function.DynamicReturn{},
		call: func(ctx context.Context, inputs types.Dynamic) (types.Dynamic, error) {
			value, err := input.Object(input.Attributes{name: input.Any().Optional()}).Decode("", toInputValue(inputs))
			if err == nil {
				value, err = read(value.Get(name))
			}
			if value.IsUnknown() {
				return types.DynamicUnknown(), err
			}
			return types.DynamicValue(fromInputValue(ctx, value)), err
		},
	}
}

func describeRotation(written input.Value) (input.Value, error) {
	read, err := cluster.ReadRotation(written)
	rotation, known := read.Get()
	if err != nil || !known {
		return input.UnknownValue(), err
	}
	number := func(n int64) input.Value { return input.NumberValue(strconv.FormatInt(n, 10)) }
	numbers := func(all []int64) input.Value {
		items := make([]input.Value, len(all))
		for i, n := range all {
			items[i] = number(n)
		}
		return input.ListValue(items...)
	}
	step, cas := rotation.Step, input.Fields{}
	for name, ca := range cluster.CAsInUse(step) {
		cas[name.String()] = input.MapValue(input.Fields{
			"name": input.TextValue(name.Purpose), "generation": number(name.Generation), "key": input.TextValue(name.Entry()), "common_name": input.TextValue(ca.CommonName),
		})
	}
	return input.MapValue(input.Fields{
		"generation": number(step.Generation()), "phase": input.TextValue(step.Phase()),
		"keep": input.TextsValue(rotation.Keep...), "new_keys_in_state": input.BoolValue(rotation.NewKeysInState),
		"generations": numbers(cluster.TrustedGenerations(step)), "earlier_generations": numbers(cluster.EarlierGenerations(step)), "cas": input.MapValue(cas),
	}), nil
}
