package provider

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

const (
	anySSH      = `"ssh": {"agent": true, "accept_new_host_keys": true}`
	unknownText = "UNKNOWN"
)

// readRollout reads arguments in JSON, beside a cluster of three nodes and a pool. The string
// UNKNOWN stands for one that is.
func readRollout(t *testing.T, arguments string) (rolloutModel, rollout.Rollout, *report) {
	t.Helper()
	ca := fixture.Must(json.Marshal(fixture.CA("kubernetes").Certs.PEM()))
	schema, typed := rolloutSchema(), rolloutSchema()
	typed.Attributes["ssh"] = sshDeclaration()
	raw := fixture.Must(tftypes.ValueFromJSONWithOpts([]byte(`{"cluster": {
		"generation": 0, "phase": "finish", "pools": {"general": {}}, "cas": {"cluster": `+string(ca)+`, "etcd": `+string(ca)+`, "front-proxy": `+string(ca)+`},
		"nodes": {"cp-1": {"role": "control-plane", "address": "192.0.2.11"}, "w-1": {"role": "worker", "address": "192.0.2.21"}, "w-2": {"role": "worker", "address": "2001:db8::2"}}
	}, `+arguments+`}`), typed.Type().TerraformType(t.Context()), tftypes.ValueFromJSONOpts{}))
	raw = fixture.Must(tftypes.Transform(raw, func(_ *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if value.Equal(tftypes.NewValue(tftypes.String, unknownText)) {
			return tftypes.NewValue(tftypes.String, tftypes.UnknownValue), nil
		}
		return value, nil
	}))
	var m rolloutModel
	r := &report{tfsdk.Config{Schema: schema, Raw: raw}.Get(t.Context(), &m)}
	return m, rollout.Rollout{Cluster: m.cluster(r), Options: m.options(r)}, r
}

func TestARolloutsArgumentsAreChecked(t *testing.T) {
	t.Parallel()
	for arguments, want := range map[string]string{
		anySSH: "",
		`"command": ["UNKNOWN", "-s"], "addresses": {"w-1": "i-1", "w-2": "i-1"}`:                         "",
		`"ssh": {"private_key_pem": "UNKNOWN", "known_hosts": "UNKNOWN", "bastion": {"host": "UNKNOWN"}}`: "",
		anySSH + `, "addresses": {"w-1": "UNKNOWN", "w-2": "UNKNOWN", "cp-1": null}`:                      "",
		anySSH + `, "addresses": {"w-1": "192.0.2.11:2222"}, "workloads": "UNKNOWN"`:                      "",

		`"bootstrap": true`:                                                   "Invalid ssh: there is no way to reach the nodes",
		anySSH + `, "command": ["sh"]`:                                        "Invalid command: ssh is set too",
		`"command": []`:                                                       "Invalid command: the command is empty",
		`"command": ["ssh", null, "sh"]`:                                      "Invalid command: an item is null",
		`"ssh": {"private_key_pem": "UNKNOWN"}`:                               "Invalid ssh.known_hosts: no host key is given",
		`"ssh": {"agent": true, "port": 0}`:                                   "Invalid ssh.port: 0 is not a port",
		anySSH + `, "max_parallel": 0`:                                        "Invalid max_parallel: 0 workers",
		anySSH + `, "timeout": "0s"`:                                          "Invalid timeout: the limit is zero, in which no node can be renewed",
		anySSH + `, "timeout": "600"`:                                         `Invalid timeout: "600" has a number without a unit`,
		anySSH + `, "addresses": {"w-1": "ann@w-1"}`:                          `Invalid addresses: the address of "w-1"`,
		anySSH + `, "addresses": {"w-1": "[2001:DB8:0::2]:22"}`:               `Invalid addresses: "w-1" and "w-2" are both at [2001:db8::2]:22`,
		anySSH + `, "pool_addresses": {"general": ["192.0.2.21"]}`:            `Invalid pool_addresses: "w-1" and "general/192.0.2.21" are both at`,
		`"ssh": {"agent": true, "accept_new_host_keys": true, "bastion": {}}`: "Invalid ssh: ssh.bastion.host: it is required",
	} {
		m, work, r := readRollout(t, arguments)
		_, err := m.route(nil)
		r.checkBlamed(err)
		_, err = m.sshAddresses(work)
		r.checkBlamed(err)
		got := ""
		for _, d := range r.Errors() {
			got += d.Summary() + ": " + d.Detail()
		}
		if want == "" {
			fixture.Equal(t, arguments, got, "")
		}
		fixture.Says(t, got, want)
	}
}

func TestADamagedBundleGivesNoScript(t *testing.T) {
	t.Parallel()
	pack := func(text string) string {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		fixture.Must(zipper.Write([]byte(text)))
		fixture.OK(t, zipper.Close())
		return base64.StdEncoding.EncodeToString(packed.Bytes())
	}
	ca := fixture.CA("etcd-ca")
	whole := string(fixture.Must(json.Marshal(map[string]map[string]string{"ca_certs": {"etcd": ca.Certs.PEM()}, "ca_keys": {"etcd": ca.Key.PEM()}})))
	whole = `{"role": "etcd", ` + whole[1:]
	for packed, says := range map[string]string{
		"": "not from base64gzip", pack(whole[:len(whole)-9]): "not the JSON", pack(whole): "do not have its fingerprint",
	} {
		_, err := lazyBundle(types.ObjectValueMust(
			map[string]attr.Type{"bundle": types.StringType}, map[string]attr.Value{"bundle": types.StringValue(packed)},
		))()
		fixture.Refused(t, err, says)
		fixture.Omits(t, err.Error(), fixture.Traces(ca.Key.PEM())...)
	}
}

func TestAPinIsForgottenWithItsMachine(t *testing.T) {
	t.Parallel()
	all := []string{"192.0.2.11:22", "192.0.2.21:22", "192.0.2.31:22", "gate:2222"}
	last := rolloutMemory{Pins: map[string]string{"192.0.2.99:22": "of a node that is gone"}, Triggers: map[string]string{"cp-1": "a", "general": "a"}}
	for _, address := range all {
		last.Pins[address] = "key"
	}
	for triggers, forgotten := range map[string]string{
		`{"cp-1": "a", "general": "a"}`: "",
		`{}`:                            "",
		`{"cp-1": "b"}`:                 "192.0.2.11:22",
		`{"w-1": "a"}`:                  "192.0.2.21:22",
		`{"general": "b"}`:              "192.0.2.31:22",
	} {
		m, work, _ := readRollout(t, `"ssh": {"bastion": {"host": "Gate", "port": 2222}}, "pool_addresses": {"general": ["192.0.2.31"]}, "triggers": `+triggers)
		kept := slices.Sorted(maps.Keys(fixture.Must(m.livePins(work, last))))
		fixture.Equal(t, "the pins with triggers "+triggers, kept, slices.DeleteFunc(slices.Clone(all), func(address string) bool { return address == forgotten }))
	}
}
