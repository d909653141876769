package adopt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// field is a scalar or a list in a YAML document.
type field struct {
	path  []string
	value any
}

// name is as in kubeadm.Fields.
func (f field) name() string  { return strings.Join(f.path, " ") }
func (f field) title() string { return strings.Join(f.path, ".") }

func (f field) in(variable string) setting {
	return setting{title: variable + "." + f.title(), path: append([]string{variable}, f.path...), value: valueOf(f.value)}
}

// fieldsOf lists a document's fields in order, but for its kind and for the zeros that kubeadm writes for what nobody has set.
func fieldsOf(document *yamldoc.Document) (fields []field) {
	var walk func(path []string, value any)
	walk = func(path []string, value any) {
		mapping, isMapping := value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			walk(append(slices.Clone(path), key), mapping[key])
		}
		if !isMapping && path[0] != "apiVersion" && path[0] != "kind" && !slices.Contains([]string{"<nil>", "", "0", "0s", "[]"}, fmt.Sprint(value)) {
			fields = append(fields, field{path, value})
		}
	}
	if document != nil {
		all, _ := yamldoc.Field[map[string]any](document)
		walk(nil, all)
	}
	return fields
}

func valueOf(decoded any) input.Value {
	switch decoded := decoded.(type) {
	case nil:
		return input.Value{}
	case bool:
		return input.BoolValue(decoded)
	case int, int64, uint64, float64:
		return input.NumberValue(fmt.Sprint(decoded))
	case []any:
		items := make([]input.Value, len(decoded))
		for i, item := range decoded {
			items[i] = valueOf(item)
		}
		return input.ListValue(items...)
	case map[string]any:
		fields := input.Fields{}
		for name, value := range decoded {
			fields[name] = valueOf(value)
		}
		return input.MapValue(fields)
	}
	return input.TextValue(fmt.Sprint(decoded))
}

func (a *adoption) basis() kubeadm.Basis {
	return kubeadm.Basis{
		Name: a.variables.Get("cluster_name").Text(), Domain: a.first.Service(layout.Kubelet).Flag("cluster-domain"),
		Services: strings.Join(a.variables.Get("service_cidrs").Texts(), ","), Pods: a.configured("networking", "podSubnet"),
	}
}

// clusterFields are those of the ClusterConfiguration that no other step takes, and that are not kubeadm's defaults.
func (a *adoption) clusterFields() (settings []setting) {
	taken := strings.Fields(`clusterName controlPlaneEndpoint networking.serviceSubnet networking.dnsDomain apiServer.certSANs
		certificateValidityPeriod encryptionAlgorithm extraArgs extraVolumes extraEnvs etcd.external`)
	defaults := map[string]string{
		"certificatesDir": layout.PKIDir, "imageRepository": "registry.k8s.io", "etcd.local.dataDir": "/var/lib/etcd",
		"caCertificateValidityPeriod": "87600h0m0s", "apiServer.timeoutForControlPlane": "4m0s",
	}
	for _, f := range fieldsOf(a.kubeadm.Document) {
		text := fmt.Sprint(f.value)
		switch {
		case defaults[f.title()] == text, slices.ContainsFunc(taken, func(name string) bool { return strings.Contains("."+f.title()+".", "."+name+".") }):
		case f.title() == "kubernetesVersion":
			settings = append(settings, setting{title: "the version " + text, path: []string{"kubernetes_version"}, value: input.TextValue(text)})
		case f.title() == "networking.podSubnet":
			settings = append(settings, setting{title: "the pod range " + text, path: []string{"pod_cidrs"}, value: input.TextsValue(strings.Split(text, ",")...)})
		default:
			settings = append(settings, f.in("cluster_configuration"))
		}
	}
	return settings
}

func isOwn(f field, own kubeadm.Fields) bool { return fmt.Sprint(own[f.name()]) == fmt.Sprint(f.value) }

// kubeletFields are those of the cluster's KubeletConfiguration that every node has.
func (a *adoption) kubeletFields() (settings []setting) {
	own, shared := a.basis().OwnKubeletFields(true), fieldsOf(a.kubelet)
	// kubeadm sets this one on each node.
	isNodes := func(f field) bool { return isOwn(f, own) || f.name() == "containerRuntimeEndpoint" }
	differs := map[string]bool{}
	for _, n := range a.reached(layout.ControlPlane, layout.Worker, layout.EtcdNode) {
		config, err := yamldoc.Parse(n.state.Files[n.state.KubeletConfigPath()].Public)
		if err != nil {
			continue
		}
		var others []string
		for _, f := range fieldsOf(config) {
			if !isNodes(f) && !slices.ContainsFunc(shared, func(other field) bool { return other.name() == f.name() }) && n.Role != layout.EtcdNode {
				others = append(others, f.title())
			}
		}
		for _, f := range shared {
			if edit := (kubeadm.Fields{f.name(): f.value}).Edit(layout.Kubelet, config, nil, nil); !isNodes(f) && len(edit.Set)+len(edit.Fixed) > 0 {
				differs[f.name()], others = true, append(others, f.title())
			}
		}
		if others != nil {
			a.left.add(n.Name, "its kubelet differs from the ConfigMap kubelet-config in %s; that stays so, and is not in the module", input.List(input.Set(others)))
		}
	}
	for _, f := range shared {
		if !isNodes(f) && !differs[f.name()] {
			settings = append(settings, f.in("kubelet_configuration"))
		}
	}
	return settings
}

// proxyFields passes over the switches that are off, all of which kubeadm writes out.
func (a *adoption) proxyFields() (settings []setting) {
	for _, f := range fieldsOf(a.proxy) {
		if !isOwn(f, a.basis().OwnProxyFields()) && (f.value != false || f.path[0] == "featureGates") {
			settings = append(settings, f.in("kube_proxy_configuration"))
		}
	}
	return settings
}
