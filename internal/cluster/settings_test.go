package cluster_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// valueOf takes decoded JSON, in which "?" is not known yet.
func valueOf(decoded any) input.Value {
	switch decoded := decoded.(type) {
	case string:
		if decoded == "?" {
			return input.UnknownValue()
		}
		return input.TextValue(decoded)
	case float64:
		return input.NumberValue(fmt.Sprint(decoded))
	case bool:
		return input.BoolValue(decoded)
	case []any:
		var items []input.Value
		for _, item := range decoded {
			items = append(items, valueOf(item))
		}
		return input.ListValue(items...)
	case map[string]any:
		fields := input.Fields{}
		for name, field := range decoded {
			fields[name] = valueOf(field)
		}
		return input.MapValue(fields)
	}
	return input.Value{}
}

// readSettings takes the variables that differ from those of one control plane, as the inside of a JSON object.
func readSettings(t *testing.T, variables string) (input.Maybe[cluster.Settings], error) {
	t.Helper()
	var all, changes map[string]any
	fixture.OK(t, json.Unmarshal([]byte(`{"endpoint": "api.example.com", "control_planes": {"cp-1": {"addresses": ["10.0.0.11", "cp-1.example.com"]}}}`), &all))
	fixture.OK(t, json.Unmarshal([]byte("{"+variables+"}"), &changes))
	maps.Copy(all, changes)
	return cluster.ReadSettings(valueOf(all))
}

func TestSettingsThatAreRefused(t *testing.T) {
	for variables, phrase := range map[string]string{
		`"control_planes": {}`:                                    "a cluster needs a control plane",
		`"control_planes": ["cp-1"]`:                              "control_planes: it must be a map",
		`"workers": {"w-1": null}`:                                `workers["w-1"]: it is null; leave it out, or write {}`,
		`"workers": {"w-1": {"addresses": "10.0.0.21"}}`:          `workers["w-1"].addresses: it must be a list`,
		`"workers": {"w-1": {"ip": "10.0.0.21"}}`:                 `workers["w-1"].ip: there is no such attribute; write addresses`,
		`"workers": {"w-1": {"user_data": "?"}}`:                  `workers["w-1"].user_data: there is no such attribute; write base_config`,
		`"workers": {"w-1": {"taint": []}}, "layout": "?"`:        "write taints",
		`"workers": {"w-1": {"taints": [{"key": "a"}]}}`:          "taints[0].effect: it is required",
		`"workers": {"cp-1": {}}`:                                 `workers["cp-1"]: control_planes has this name too`,
		`"etcd_nodes": {"cp-1": {}}`:                              "leave etcd_nodes out",
		`"workers": {"a": {}}, "worker_pools": {"a": {}}`:         `worker_pools["a"]: workers has this name too`,
		`"worker_pools": {"a": {}}`:                               "set deliver_ca_keys = true",
		`"init_node": "cp1"`:                                      "or null once the cluster exists; write cp-1",
		`"init_node": ""`:                                         "or null once the cluster exists",
		`"api_port": 6443.5`:                                      `"6443.5" is not a port`,
		`"api_port": 0`:                                           `"0" is not a port`,
		`"endpoint": "api.example.com/k8s"`:                       "cannot have a path",
		`"endpoint": "https://API.example.com/"`:                  `write "api.example.com:443", or "api.example.com:6443"`,
		`"endpoint": "https://[fd00::a]"`:                         `write "[fd00::a]:443"`,
		`"endpoint": "10.0.0.11", "api_port": 8443`:               `leads to "cp-1", whose API server listens on api_port; write "10.0.0.11:8443"`,
		`"endpoint": "CP-1.example.com", "api_port": 8443`:        `write "cp-1.example.com:8443"`,
		`"endpoint": "cp-1", "api_port": 8443`:                    `write "cp-1:8443"`,
		`"endpoint": "localhost", "api_port": 8443`:               `write "localhost:8443"`,
		`"control_planes": {"a": {}}`:                             "set issue_on_node = true",
		`"control_planes": {"a": {"addresses": ["a.example"]}}`:   "must begin with the node's IP address",
		`"control_planes": {"a": {"addresses": ["10.0.0.1:22"]}}`: "must begin with the node's IP address",
		`"control_planes": {"a": {"addresses": ["10.0.0.1/24"]}}`: `has a prefix length, and a certificate holds single addresses; write "10.0.0.1"`,

		`"workers": {"w-1": {"addresses": ["w-1.example.com", "10.0.0.21"]}}`:                                "could report a different one from 10.0.0.21; put that first",
		`"workers": {"w-1": {"addresses": ["w-1.example.com, fd00::21", "?"]}}`:                              "could report a different one from fd00::21",
		`"issue_on_node": true, "worker_pools": {"a": {"extra_files": {"/etc/kubernetes/kubeadm.sh": "?"}}}`: "which the module writes",
	} {
		_, err := readSettings(t, variables)
		fixture.Refused(t, err, phrase)
	}
}

func TestSettingsThatAreTaken(t *testing.T) {
	const nameFirst = `"addresses": ["w-1.example.com", "10.0.0.21"]`
	for _, variables := range []string{
		`"endpoint": "https://api.example.com:443"`,
		`"api_port": 8443`,
		`"endpoint": "10.0.0.11"`,
		`"endpoint": "10.0.0.11:6443", "api_port": 8443`,
		`"endpoint": "?", "api_port": "?", "extra_sans": "?", "service_cidrs": ["?"], "cluster_domain": "?"`,
		`"control_planes": {"a": {"addresses": ["10.0.0.11."]}, "b": {"addresses": ["", "10.0.0.12"]}, "c": "?", "d": {"addresses": "?"}}`,
		`"control_planes": {"a": {}}, "issue_on_node": true, "init_node": "?", "worker_pools": {"b": {}}`,
		`"workers": {"w-1": {"addresses": null, "extra_files": {"/a": null}, "file_modes": {"/a": 644}, "labels": null}}`,
		`"workers": {"w-1": {"addresses": ["w-1.example.com"]}, "w-2": {"addresses": ["", "10.0.0.22"]}, "w-3": {"addresses": ["?", "a.example", "10.0.0.23"]}}`,
		`"workers": {"w-1": {` + nameFirst + `, "kubelet_extra_args": {"node-ip": null}}}`,
		`"workers": {"w-1": {` + nameFirst + `}}, "kubelet_extra_args": {"node-ip": "::"}`,
		`"workers": {"w-1": {` + nameFirst + `, "extra_files": {"/etc/kubernetes/kubeadm.sh": ""}}}, "layout": "kubespray"`,
	} {
		settings, err := readSettings(t, variables)
		fixture.OK(t, err)
		fixture.Equal(t, "unknown, with "+variables, settings.Unknown, false)
	}
}

func TestNoCredentialIsPromisedWhileItIsOpenWhichThereAre(t *testing.T) {
	for _, name := range []string{"control_planes", "etcd_nodes", "workers", "layout", "init_node", "deliver_ca_keys", "issue_on_node", "etcd_endpoints", "compact_workers"} {
		fixture.Equal(t, "unknown, with "+name, fixture.Must(readSettings(t, `"`+name+`": "?"`)).Unknown, true)
	}
}
