package input_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

func workersType() input.Type {
	text := input.String()
	return input.MapOf(input.Object(input.Attributes{
		"addresses":   input.ListOf(text).Default(input.ListValue()),
		"base_config": text.Optional(),
		"labels":      input.MapOf(text.Optional()).Optional(),
		"port":        input.Number().Default(input.NumberValue("22")),
		"spot":        input.Bool().Optional(),
		"taints":      input.ListOf(input.Object(input.Attributes{"key": text, "effect": text})).Optional(),
	}))
}

func object(name string, value input.Value) input.Value {
	return input.MapValue(input.Fields{name: value})
}

func TestDecodeConvertsAndFillsIn(t *testing.T) {
	got, err := workersType().Decode("workers", input.MapValue(input.Fields{
		"later": input.UnknownValue(),
		"plain": input.MapValue(nil),
		"full": input.MapValue(input.Fields{
			"addresses": input.ListValue(input.UnknownValue()), "base_config": input.NumberValue("1.50"), "port": input.TextValue("0022"), "spot": input.TextValue("true"),
			"labels": input.MapValue(input.Fields{"none": {}, "on": input.BoolValue(true)}), "taints": input.UnknownValue(),
		}),
	}))
	fixture.OK(t, err)
	want := input.MapValue(input.Fields{
		"later": input.UnknownValue(),
		"plain": input.MapValue(input.Fields{"addresses": input.ListValue(), "base_config": {}, "labels": {}, "port": input.NumberValue("22"), "spot": {}, "taints": {}}),
		"full": input.MapValue(input.Fields{
			"addresses": input.ListValue(input.UnknownValue()), "base_config": input.TextValue("1.50"), "port": input.NumberValue("22"), "spot": input.BoolValue(true),
			"labels": input.MapValue(input.Fields{"none": {}, "on": input.TextValue("true")}), "taints": input.UnknownValue(),
		}),
	})
	fixture.Equal(t, "the value", fmt.Sprint(got), fmt.Sprint(want))
}

func TestDecodeNamesThePathAndTheRemedy(t *testing.T) {
	secret := input.TextValue("hunter2")
	for want, node := range map[string]input.Value{
		`.base_confg: there is no such attribute; write base_config`:                                       object("base_confg", secret),
		`.user_data: there is no such attribute; write base_config`:                                        object("user_data", input.UnknownValue()),
		`.ip: there is no such attribute; write addresses`:                                                 object("ip", input.Value{}),
		`.zone: there is no such attribute; use one of addresses, base_config, labels, port, spot, taints`: object("zone", secret),
		`.taints[0].efect: there is no such attribute; write effect`:                                       object("taints", input.ListValue(input.MapValue(input.Fields{"key": secret, "efect": secret}))),
		`.taints[0].effect: it is required; give a string in quotes`:                                       object("taints", input.ListValue(object("key", secret))),
		`: it is null; leave it out, or write {} for one with no settings`:                                 {},
		`.addresses[1]: it is null; leave it out, or write a string in quotes`:                             object("addresses", input.ListValue(secret, input.Value{})),
		`.addresses: it must be a list in brackets, of type list(string)`:                                  object("addresses", secret),
		`.labels["a"]: it must be a string in quotes`:                                                      object("labels", object("a", input.ListValue(secret))),
		`.labels: it must be a map in braces, of type map(string)`:                                         object("labels", input.ListValue(secret)),
		`.port: it must be a number`:                                                                       object("port", secret),
		`.spot: it must be true or false`:                                                                  object("spot", secret),
		`.taints[0]: it must be an object in braces, whose attributes are effect, key`:                     object("taints", input.ListValue(secret)),
	} {
		_, err := workersType().Decode("workers", object("w-1", node))
		fixture.Equal(t, "the error", fmt.Sprint(err), `workers["w-1"]`+want)
	}
}

func TestDecodeShowsNoKeyThatStandsForAName(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\nc2VjcmV0"
	_, err := workersType().Decode("workers", object(key, object(key, input.Value{})))
	fixture.Refused(t, err, "not shown")
	fixture.Omits(t, err.Error(), "c2VjcmV0")
}

func manyWorkers(node input.Value) input.Value {
	workers := input.Fields{}
	for i := range 1000 {
		workers[fmt.Sprint("w-", i)] = node
	}
	return input.MapValue(workers)
}

func TestOneSlipInEveryNodeIsAShortError(t *testing.T) {
	_, err := workersType().Decode("workers", manyWorkers(object("ip", input.Value{})))
	fixture.Refused(t, err, `workers["w-0"].ip`, "and 995 more")
	fixture.Equal(t, "lines", strings.Count(err.Error(), "\n")+1, 6)
}

func TestAWholeResourceFits(t *testing.T) {
	ca := input.Object(input.Attributes{"cert_pem": input.String(), "key_uri": input.String().Optional()}).OrResourceWith("validity_end_time").PassingOver("public_key_pem")
	written := input.MapValue(input.Fields{"cert_pem": input.TextValue("x"), "ca_cert_pem": {}, "public_key_pem": {}})
	_, err := ca.Decode("ca", written)
	fixture.Equal(t, "the error", fmt.Sprint(err), "ca.ca_cert_pem: there is no such attribute; write cert_pem")
	whole := written.With(input.UnknownValue(), "validity_end_time")
	got, err := ca.Decode("ca", whole)
	fixture.OK(t, err)
	fixture.Equal(t, "attributes", got.Names(), []string{"cert_pem", "key_uri"})
	_, err = ca.Decode("ca", whole.With(input.TextValue("x"), "key_url"))
	fixture.Refused(t, err, "ca.key_url", "write key_uri")
}

func TestATypeInTerraformsSyntax(t *testing.T) {
	fixture.Equal(t, "the type", workersType().String(), "map(object({ addresses = optional(list(string), []), base_config = optional(string), labels = optional(map(string)), "+
		"port = optional(number, 22), spot = optional(bool), taints = optional(list(object({ effect = string, key = string }))) }))")
}

func TestTheNameThatWasMeant(t *testing.T) {
	known := []string{"addresses", "cert_pem", "extra_files", "file_modes", "kubelet_extra_args", "private_key_pem", "taints", "uid", "user"}
	for name, want := range map[string]string{
		"adresses": "addresses", "address": "addresses", "taint": "taints", "tiants": "taints", "kubeletExtraArgs": "kubelet_extra_args", "username": "user",
		"private_key": "private_key_pem", "extra_args": "kubelet_extra_args", "files": "extra_files", "pem": "", "cas": "", "": "",
	} {
		fixture.Equal(t, name, input.Meant(name, known), want)
	}
}

func BenchmarkDecodeAThousandWorkers(b *testing.B) {
	workers, wanted := manyWorkers(input.MapValue(input.Fields{"addresses": input.TextsValue("10.0.0.1"), "labels": object("a", input.TextValue("b"))})), workersType()
	for b.Loop() {
		_, err := wanted.Decode("workers", workers)
		fixture.OK(b, err)
	}
}
