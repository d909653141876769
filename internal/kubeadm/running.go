package kubeadm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// The names of the parts of Settings, beside those of the components.
const (
	basisPart       = "basis"
	etcdServersPart = "etcd-servers"
	// With a slash and its name after them, these two are a node's or a pool's own, and replace what all share.
	flagsPart = "flags"
	nodePart  = "node"
	// fixedPrefix comes before the name of an input that no running cluster takes. The text is its digest.
	fixedPrefix = "fixed/"
)

// Pods lists the static pods whose settings a ClusterConfiguration holds.
func Pods() []layout.Component {
	return []layout.Component{layout.Etcd, layout.APIServer, layout.ControllerManager, layout.Scheduler}
}

func sectionOf(pod layout.Component) []string {
	return map[layout.Component][]string{
		layout.APIServer: {"apiServer"}, layout.ControllerManager: {"controllerManager"}, layout.Scheduler: {"scheduler"}, layout.Etcd: {"etcd", "local"},
	}[pod]
}

func podLists() []string { return []string{"extraArgs", "extraVolumes", "extraEnvs"} }

// runningParts writes what Settings reads. A node that names nothing of its own costs nothing.
func (c *cluster) runningParts() input.Maybe[Settings] {
	parts := input.Fields{basisPart: encodePart(input.MapValue(input.Fields{
		"name": trimmed(c.settings.Get("cluster_name")), "domain": c.readDomain(),
		"services": c.joinRanges(c.settings.Get("service_cidrs")), "pods": c.podSubnet(),
	}))}
	put := func(name string, value input.Value) {
		if text := encodePart(value); !isEmpty(text) {
			parts[name] = text
		}
	}
	for _, pod := range Pods() {
		lists := input.Fields{}
		for _, list := range podLists() {
			if items := c.meantCluster.Get(sectionOf(pod)...).Get(list); items.IsUnknown() || len(items.Items()) > 0 {
				lists[list] = items
			}
		}
		put(string(pod), input.MapValue(lists))
	}
	if c.externalEtcd {
		put(etcdServersPart, c.etcdEndpoints())
	}
	put(string(layout.Kubelet), without(c.kubelet, "apiVersion", "kind"))
	put(string(layout.KubeProxy), without(c.proxy, "apiVersion", "kind"))

	flags, node := c.kubeletParts(input.Value{})
	put(flagsPart, flags)
	put(nodePart, node)
	for _, group := range []string{"control_planes", "etcd_nodes", "workers", "worker_pools"} {
		if c.settings.Get(group).IsUnknown() {
			return input.Unknown[Settings]()
		}
		for name, own := range c.settings.Get(group).Fields() {
			if !own.Get("kubelet_extra_args").IsNull() || !own.Get("labels").IsNull() || !own.Get("taints").IsNull() {
				flags, node := c.kubeletParts(own)
				parts[flagsPart+"/"+name], parts[nodePart+"/"+name] = encodePart(flags), encodePart(node)
			}
		}
	}
	for name, value := range c.fixedInputs() {
		if text := encodePart(value); text.IsUnknown() {
			parts[fixedPrefix+name] = text
		} else if !isEmpty(text) {
			parts[fixedPrefix+name] = input.TextValue(fmt.Sprintf("%.16x", sha256.Sum256([]byte(text.Text()))))
		}
	}
	settings := make(Settings, len(parts))
	for name, text := range parts {
		settings[name] = input.Maybe[string]{Value: text.Text(), Unknown: text.IsUnknown()}
	}
	return input.Known(settings)
}

func (c *cluster) podSubnet() input.Value {
	if own := c.meantCluster.Get("networking", "podSubnet"); !own.IsNull() {
		return c.joinRanges(input.ListValue(own))
	}
	return c.joinRanges(c.settings.Get("pod_cidrs"))
}

// kubeletParts lays a node's own settings over the shared ones, and parts the kubelet's flags from what goes onto its Node.
func (c *cluster) kubeletParts(own input.Value) (flags, node input.Value) {
	all, labels, known := input.Fields{}, input.Fields{}, true
	for _, given := range []input.Value{c.settings.Get("kubelet_extra_args"), own.Get("kubelet_extra_args")} {
		known = known && !given.IsUnknown()
		for name, value := range given.Fields() {
			all[canonicalFlag(layout.Kubelet, name)] = trimmed(value)
		}
	}
	taints := own.Get("taints")
	if taints.IsNull() {
		taints = c.meantRegistration.Get("taints")
	}
	if flag := all[TaintsFlag]; flag.IsGiven() {
		var items []input.Value
		for _, taint := range ParseTaints(flag.Text()) {
			items = append(items, input.MapValue(input.Fields{"key": input.TextValue(taint.Key), "value": input.TextValue(taint.Value), "effect": input.TextValue(taint.Effect)}))
		}
		if len(taints.Items()) == 0 {
			node = node.With(input.BoolValue(taints.IsNull()), "keepsOwnTaint")
		}
		taints = concat(items, taints)
	}
	for key, value := range ParseLabels(all[LabelsFlag].Text()) {
		labels[key] = input.TextValue(value)
	}
	for key, value := range own.Get("labels").Fields() {
		if !value.IsNull() {
			labels[input.Trim(key)] = trimmed(value)
		}
	}
	if len(labels) > 0 {
		node = node.With(input.MapValue(labels), "labels")
	}
	switch node = node.With(taints, "taints"); {
	case !known:
		return input.UnknownValue(), input.UnknownValue()
	case all[LabelsFlag].IsUnknown() || all[TaintsFlag].IsUnknown() || own.Get("labels").IsUnknown():
		node = input.UnknownValue()
	}
	return without(input.MapValue(all), LabelsFlag, TaintsFlag), node
}

// fixedInputs are those that kubeadm reads only when it founds a cluster or joins a node.
func (c *cluster) fixedInputs() input.Fields {
	version := c.settings.Get("kubernetes_version")
	if version.IsNull() {
		version = c.meantCluster.Get("kubernetesVersion")
	}
	if version.IsGiven() {
		version = input.TextValue(strings.TrimPrefix(input.Trim(version.Text()), "v"))
	}
	fixed := input.Fields{
		"cluster_name": trimmed(c.settings.Get("cluster_name")), "kubernetes_version": version,
		"pod_cidrs": c.podSubnet(), "service_cidrs": c.joinRanges(c.settings.Get("service_cidrs")),
	}
	add := func(prefix string, fields input.Value, others ...string) {
		if fields.IsUnknown() {
			fixed[prefix] = fields
		}
		for name, value := range without(fields, others...).Fields() {
			fixed[prefix+"."+name] = value
		}
	}
	add(userRegistration, c.meantRegistration, "taints", "name", "kubeletExtraArgs")
	// What is left out here reaches the cluster, or only repeats a variable.
	add(userCluster, c.meantCluster, "apiVersion", "kind", "clusterName", "controlPlaneEndpoint", "kubernetesVersion", "certificatesDir", "networking",
		"apiServer", "controllerManager", "scheduler", "etcd")
	add(userEtcd+".local", c.meantCluster.Get("etcd", "local"), podLists()...)
	return fixed
}

func without(fields input.Value, names ...string) input.Value {
	if fields.Kind() != input.KindMap {
		return fields
	}
	kept := maps.Clone(fields.Fields())
	maps.DeleteFunc(kept, func(name string, _ input.Value) bool { return slices.Contains(names, name) })
	return input.MapValue(kept)
}

// notInYAML matches the characters that JSON takes as they are, and YAML only escaped.
var notInYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{fffe}\x{ffff}]`)

// encodePart writes JSON that is YAML too. It is empty for a value that holds nothing.
func encodePart(value input.Value) input.Value {
	if !value.IsWhollyKnown() {
		return input.UnknownValue()
	}
	text, _ := json.Marshal(plain(value)) // it holds nothing that JSON lacks
	if slices.Contains([]string{"null", "{}", "[]", `""`}, string(text)) {
		return input.TextValue("")
	}
	return input.TextValue(notInYAML.ReplaceAllStringFunc(string(text), func(found string) string { return fmt.Sprintf(`\u%04x`, []rune(found)[0]) }))
}

// plain leaves out what is null.
func plain(value input.Value) any {
	switch value.Kind() {
	case input.KindMap:
		fields := map[string]any{}
		for name, field := range value.Fields() {
			if !field.IsNull() {
				fields[name] = plain(field)
			}
		}
		return fields
	case input.KindList:
		items := []any{}
		for _, item := range value.Items() {
			if !item.IsNull() {
				items = append(items, plain(item))
			}
		}
		return items
	case input.KindNumber, input.KindBool:
		return json.RawMessage(value.Text())
	case input.KindText:
		return value.Text()
	}
	return nil
}
