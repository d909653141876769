package kubeadm

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// Settings is what the module names for a running cluster, as Files.Running has it. It comes in parts,
// so that one which is unknown or changes concerns only the nodes that read it. Nil leaves all settings alone.
type Settings map[string]input.Maybe[string]

// Selection holds the texts of the parts that concern one reader, by the names of the parts.
type Selection map[string]input.Maybe[string]

func (s Settings) pick(names ...string) Selection {
	picked := Selection{}
	for _, name := range names {
		if s[name] != input.Known("") {
			picked[name] = s[name]
		}
	}
	return picked
}

// own adds a node's own part, or else the shared one.
func (s Settings) own(picked Selection, part, name string) Selection {
	text, found := s[part+"/"+name]
	if !found {
		text = s[part]
	}
	if text != input.Known("") {
		picked[part] = text
	}
	return picked
}

// ForMachine selects what goes into the files of a node, or of a pool's members.
func (s Settings) ForMachine(role layout.Role, name string, runsEtcd bool) Selection {
	names := []string{string(layout.Kubelet)}
	if runsEtcd {
		names = append(names, string(layout.Etcd))
	}
	if role == layout.ControlPlane {
		names = append(names, string(layout.APIServer), string(layout.ControllerManager), string(layout.Scheduler), etcdServersPart)
	}
	picked := s.own(s.pick(names...), flagsPart, name)
	if role != layout.EtcdNode {
		s.own(picked, nodePart, name)
	}
	return picked
}

// ForNode selects what goes onto the Node of a node, or of a pool's member.
func (s Settings) ForNode(name string) Selection { return s.own(Selection{}, nodePart, name) }

// ForCluster selects what goes into the cluster's ConfigMaps.
func (s Settings) ForCluster(stackedEtcd bool) Selection {
	picked := s.ForMachine(layout.ControlPlane, "", stackedEtcd)
	delete(picked, flagsPart)
	delete(picked, nodePart)
	maps.Copy(picked, s.pick(string(layout.KubeProxy)))
	return picked
}

// Fixed has a digest of each input that no running cluster takes, by the input's name.
func (s Settings) Fixed() map[string]input.Maybe[string] {
	fixed := map[string]input.Maybe[string]{}
	for part, text := range s {
		if name, isFixed := strings.CutPrefix(part, fixedPrefix); isFixed {
			fixed[name] = text
		}
	}
	return fixed
}

// Named is a Selection, read.
type Named struct {
	Pods map[layout.Component]Pod
	// EtcdServers are the URLs of an etcd that is not on the control planes.
	EtcdServers    []string
	Kubelet, Proxy Fields
	KubeletFlags   map[string]string
	Node           NodeSettings
	Basis          Basis
}

// Pod is the settings of a static pod.
type Pod struct {
	Args      []Arg      `yaml:"extraArgs"`
	Volumes   []Volume   `yaml:"extraVolumes"`
	Variables []Variable `yaml:"extraEnvs"`
}

// Arg is a flag, without its dashes.
type Arg struct{ Name, Value string }

// Volume is a path of the host, and where a static pod sees it.
type Volume struct {
	Name      string `yaml:"name"`
	HostPath  string `yaml:"hostPath"`
	MountPath string `yaml:"mountPath"`
	ReadOnly  bool   `yaml:"readOnly,omitempty"`
	PathType  string `yaml:"pathType,omitempty"`
}

// Variable is one of a container's environment.
type Variable struct {
	Name      string                    `yaml:"name"`
	Value     string                    `yaml:"value,omitempty"`
	ValueFrom map[string]map[string]any `yaml:"valueFrom,omitempty"`
}

// Same passes over the divisor of zero that kubeadm adds.
func (v Variable) Same(other Variable) bool {
	sameSource := func(a, b map[string]any) bool {
		return !slices.ContainsFunc(slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))), func(field string) bool {
			return textOf(a[field], "0") != textOf(b[field], "0")
		})
	}
	return v.Name == other.Name && v.Value == other.Value && maps.EqualFunc(v.ValueFrom, other.ValueFrom, sameSource)
}

// Flags holds each flag's values by its name. With an authorization-config, kubeadm gives the API
// server no authorization-mode, which so has none.
func (p Pod) Flags() map[string][]string {
	flags := map[string][]string{}
	for _, arg := range p.Args {
		flags[arg.Name] = append(flags[arg.Name], arg.Value)
	}
	if flags["authorization-config"] != nil && flags["authorization-mode"] == nil {
		flags["authorization-mode"] = nil
	}
	return flags
}

// Read is unknown if one of the selected parts is.
func (s Settings) Read(picked Selection) (input.Maybe[Named], error) {
	n := Named{Pods: map[layout.Component]Pod{}}
	var (
		errs    []error
		unknown = s[basisPart].Unknown
	)
	decode := func(text input.Maybe[string], into any) {
		if unknown = unknown || text.Unknown; !text.Unknown && text.Value != "" {
			errs = append(errs, yaml.Unmarshal([]byte(text.Value), into))
		}
	}
	for _, component := range Pods() {
		var pod Pod
		decode(picked[string(component)], &pod)
		n.Pods[component] = pod
	}
	var kubelet, proxy map[string]any
	decode(picked[string(layout.Kubelet)], &kubelet)
	decode(picked[string(layout.KubeProxy)], &proxy)
	decode(picked[etcdServersPart], &n.EtcdServers)
	decode(picked[flagsPart], &n.KubeletFlags)
	decode(picked[nodePart], &n.Node)
	decode(s[basisPart], &n.Basis)
	n.Kubelet, n.Proxy = flatten(kubelet), flatten(proxy)
	if errors.Join(errs...) != nil { // their texts could quote a secret
		return input.Maybe[Named]{}, errors.New("the settings in cluster are damaged; give the module's rollout output unchanged")
	}
	return input.Maybe[Named]{Value: n, Unknown: unknown}, nil
}

// ForEtcdHost leaves out what the module overrules there, for a kubelet that knows no cluster.
func (n Named) ForEtcdHost() Named {
	n.Kubelet, n.KubeletFlags = maps.Clone(n.Kubelet), maps.Clone(n.KubeletFlags)
	maps.DeleteFunc(n.Kubelet, func(name string, _ any) bool {
		return slices.Contains([]string{"serverTLSBootstrap", "address", "authentication", "authorization"}, pathOf(name)[0])
	})
	for _, name := range slices.Concat(emptiedOnEtcdHosts(), droppedOnEtcdHosts()) {
		delete(n.KubeletFlags, name)
	}
	return n
}

func emptiedOnEtcdHosts() []string {
	return []string{"kubeconfig", "bootstrap-kubeconfig", "client-ca-file"}
}
func droppedOnEtcdHosts() []string {
	return []string{"tls-cert-file", "tls-private-key-file", "rotate-server-certificates"}
}

// Names is the record of what the module has named, without a value, by which a later apply knows
// what to remove. A key is a component and a Kind, as in "etcd flags".
type Names map[string][]string

// Kind is a kind of setting.
type Kind string

// The kinds.
const (
	FlagKind     Kind = "flags"
	VolumeKind   Kind = "volumes"
	VariableKind Kind = "variables"
	FieldKind    Kind = "fields"
	LabelKind    Kind = "labels"
	TaintKind    Kind = "taints"
)

func namesKey(component layout.Component, kind Kind) string {
	return string(component) + " " + string(kind)
}

// Of lists the names of one kind.
func (n Names) Of(component layout.Component, kind Kind) []string {
	return n[namesKey(component, kind)]
}

// Set replaces the names of one kind.
func (n Names) Set(component layout.Component, kind Kind, names []string) {
	if delete(n, namesKey(component, kind)); len(names) > 0 {
		n[namesKey(component, kind)] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
}

// With returns the names of both.
func (n Names) With(other Names) Names {
	both := Names{}
	for _, names := range []Names{n, other} {
		for key, list := range names {
			both[key] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(both[key], list))))
		}
	}
	return both
}

// Equal reports whether both hold the same names.
func (n Names) Equal(other Names) bool { return maps.EqualFunc(n, other, slices.Equal) }

// Text is what ParseNames reads.
func (n Names) Text() string {
	text, _ := yaml.Marshal(map[string][]string(n)) // texts always can be
	return string(text)
}

// ParseNames takes a damaged record for an empty one, which removes nothing.
func ParseNames(text string) Names {
	names := map[string][]string{}
	if yaml.Unmarshal([]byte(text), &names) != nil || names == nil {
		return Names{}
	}
	return names
}

// Names lists all that is named.
func (n Named) Names() Names {
	names := Names{}
	for component, pod := range n.Pods {
		var volumes, variables []string
		for _, volume := range pod.Volumes {
			volumes = append(volumes, volume.Name)
		}
		for _, variable := range pod.Variables {
			variables = append(variables, variable.Name)
		}
		names.Set(component, FlagKind, slices.Collect(maps.Keys(pod.Flags())))
		names.Set(component, VolumeKind, volumes)
		names.Set(component, VariableKind, variables)
	}
	names.Set(layout.Kubelet, FieldKind, slices.Collect(maps.Keys(n.Kubelet)))
	names.Set(layout.KubeProxy, FieldKind, slices.Collect(maps.Keys(n.Proxy)))
	names.Set(layout.Kubelet, FlagKind, slices.Collect(maps.Keys(n.KubeletFlags)))
	names.Set(layout.Kubelet, LabelKind, slices.Collect(maps.Keys(n.Node.Labels)))
	var taints []string
	for _, taint := range n.Node.Taints {
		taints = append(taints, taint.ID())
	}
	names.Set(layout.Kubelet, TaintKind, taints)
	return names
}
