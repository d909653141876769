package cluster

import (
	"maps"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Variables holds, by name, the type of each of the module's variables that has objects in it.
// The module declares them as `any`, since Terraform would drop a misspelt attribute.
func Variables() input.Attributes {
	variables := nodeVariables()
	variables["existing_cas"], variables["ca_rotation"] = ExistingCAsType(), RotationType()
	return variables
}

// The variables that hold nodes and pools.
const (
	controlPlanesVariable = "control_planes"
	etcdNodesVariable     = "etcd_nodes"
	workersVariable       = "workers"
	poolsVariable         = "worker_pools"
)

func nodeVariables() input.Attributes {
	// A null item or entry stands for none, or takes a kubelet's flag out.
	text, none := input.String().Optional(), input.MapValue(nil)
	with := func(more input.Attributes) input.Type {
		maps.Copy(more, input.Attributes{
			"base_config":        text,
			"extra_files":        input.MapOf(text).Default(none),
			"file_modes":         input.MapOf(text).Default(none),
			"kubelet_extra_args": input.MapOf(text).Optional(),
			"labels":             input.MapOf(text).Optional(),
			"taints":             input.ListOf(input.Object(input.Attributes{"key": input.String(), "value": text, "effect": input.String()}).Optional()).Optional(),
		})
		return input.MapOf(input.Object(more))
	}
	nodes := with(input.Attributes{"addresses": input.ListOf(text).Default(input.ListValue())})
	return input.Attributes{
		controlPlanesVariable: nodes,
		etcdNodesVariable:     nodes.Default(none),
		workersVariable:       nodes.Default(none),
		poolsVariable:         with(input.Attributes{"token_validity": text}).Default(none),
	}
}

// NodeDefaults holds what each attribute of a node or a pool is when it is left out.
func NodeDefaults() input.Value {
	defaults := input.Fields{}
	for _, variable := range nodeVariables() {
		blank, _ := input.Object(variable.Attributes()).Decode("", input.MapValue(nil)) // every attribute is optional
		maps.Copy(defaults, blank.Fields())
	}
	return input.MapValue(defaults)
}

// SettingsType is that of ReadSettings' argument: an object of the module's variables.
func SettingsType() input.Type {
	text, flag := input.String().Optional(), input.Bool().Optional()
	texts := input.ListOf(text).Optional()
	attributes := nodeVariables()
	maps.Copy(attributes, input.Attributes{
		"layout": text, "endpoint": input.String(), "api_port": input.Number().Optional(), "init_node": text,
		"cluster_domain": text, "service_cidrs": texts, "extra_sans": texts, "etcd_endpoints": texts,
		"deliver_ca_keys": flag, "issue_on_node": flag, "compact_workers": flag, "keys_on_nodes": flag, "kubelet_extra_args": input.MapOf(text).Optional(),
	})
	return input.Object(attributes)
}
