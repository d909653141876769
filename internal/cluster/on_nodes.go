package cluster

import (
	"maps"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// Described is a cluster whose nodes make their keys. The module then has no resource and no bundle for
// a node, and hands the rollout its variables, from which this works out the same.
type Described struct {
	*Cluster
	variables input.Value
	files     kubeadm.Files
}

// ReadVariables takes each variable as JSON under its name, and each node under VARIABLE/NAME, so that
// one which is not known yet hides no other.
func ReadVariables(encoded map[string]input.Maybe[string]) (input.Value, error) {
	variables, groups := input.Fields{}, map[string]input.Fields{}
	for key, text := range encoded {
		value := input.UnknownValue()
		if !text.Unknown {
			var err error
			if value, err = input.ParseJSON(text.Value); err != nil {
				return input.Value{}, input.Blame(key, "%w", err)
			}
		}
		variable, name, isNode := strings.Cut(key, "/")
		switch {
		case isNode && groups[variable] == nil:
			groups[variable] = input.Fields{name: value}
		case isNode:
			groups[variable][name] = value
		// Their number is known, or the module would have refused them.
		case key == "etcd_endpoints" && text.Unknown:
			variables[key] = input.ListValue(value)
		default:
			variables[key] = value
		}
	}
	for variable, nodes := range groups {
		variables[variable] = input.MapValue(nodes)
	}
	return input.MapValue(variables), nil
}

// Describe takes the result of ReadVariables. Only a cluster that is founding has an init_node.
func Describe(variables input.Value, founding bool) (*Described, error) {
	if !founding {
		variables = variables.With(input.Value{}, "init_node")
	}
	settings, err := ReadSettings(pick(variables, SettingsType().Names(), nodeVariables()[workersVariable].Names()))
	if err != nil {
		return nil, err
	}
	if settings.Unknown {
		return nil, input.Blame("cluster", "which nodes and credentials there are must be known at plan time")
	}
	d := &Described{variables: variables}
	if d.Cluster, err = New(settings.Value); err != nil {
		return nil, err
	}
	names, ofNode := kubeadm.SettingNames()
	d.files, err = kubeadm.Render(pick(variables, names, ofNode).With(input.Value{}, "keys_on_nodes"))
	return d, err
}

// pick keeps some variables, and some attributes of each node.
func pick(variables input.Value, names, ofNode []string) input.Value {
	picked := Only(variables, names)
	for _, role := range Roles() {
		nodes := input.Fields{}
		for name, node := range variables.Get(VariableOf(role)).Fields() {
			nodes[name] = input.MapValue(Only(node, ofNode))
		}
		picked[VariableOf(role)] = input.MapValue(nodes)
	}
	return input.MapValue(picked)
}

// Only is those of an object's attributes that have one of the names, and are not null.
func Only(value input.Value, names []string) input.Fields {
	fields := make(input.Fields, len(names))
	for _, name := range names {
		if part := value.Get(name); !part.IsNull() {
			fields[name] = part
		}
	}
	return fields
}

// VariableOf is the module's variable for the nodes of a role.
func VariableOf(role layout.Role) string {
	return map[layout.Role]string{layout.ControlPlane: controlPlanesVariable, layout.EtcdNode: etcdNodesVariable, layout.Worker: workersVariable}[role]
}

// Request is that of a node's bundle, but for the CAs.
func (d *Described) Request(node Node) input.Maybe[bundle.Request] {
	own := d.variables.Get(VariableOf(node.Role), node.Name)
	files, known := d.files.NodeFiles(node.Name).Get()
	if !known || !own.Get("extra_files").IsWhollyKnown() || !own.Get("file_modes").IsWhollyKnown() {
		return input.Unknown[bundle.Request]()
	}
	request := bundle.Request{Role: string(node.Role), Layout: d.Layout.Name, KeysOnNode: true, ExtraFiles: map[string]string{}, FileModes: map[string]string{}}
	// k8spki_roots refuses CAs that share a key, unless the cluster is so already.
	request.AllowSharedCAs = true
	if files != nil {
		request.ExtraFiles, request.FileModes = files, kubeadm.FileModes()
	}
	maps.Copy(request.ExtraFiles, Texts(own.Get("extra_files")))
	maps.Copy(request.FileModes, Texts(own.Get("file_modes")))
	if node.Role == layout.ControlPlane && d.ExternalEtcd {
		request.Etcd = "external"
	}
	if d.Layout.Naming.EtcdFilesByNode && node.Role != layout.Worker {
		if request.NodeName = node.Name; node.Role == layout.ControlPlane {
			request.ControlPlaneNames = d.Names(layout.ControlPlane)
		}
	}
	return input.Known(request)
}

// Texts are a map's entries, without those that are null.
func Texts(entries input.Value) map[string]string {
	texts := map[string]string{}
	for key, entry := range entries.Fields() {
		if !entry.IsNull() {
			texts[key] = entry.Text()
		}
	}
	return texts
}

// Leaves are a node's credentials, and those that it keeps only while something on it reads them.
func (d *Described) Leaves(node Node) (always, whileRead []Credential) {
	if node.Role == layout.ControlPlane && node.Name != d.settings.InitNode {
		whileRead = []Credential{{Profile: profilesByName()[superAdminProfile], Server: d.Endpoint}}
	}
	return node.Credentials, whileRead
}
