package adopt

import (
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// kubeletFlags are each node's in kubeadm's file, but for those that kubeadm or the module gives, and those that listNodesOwn tells of.
func (a *adoption) kubeletFlags() (settings []setting) {
	given := append(strings.Fields("pod-infra-container-image container-runtime-endpoint hostname-override tls-cert-file tls-private-key-file rotate-certificates"),
		kubeadm.LabelsFlag, kubeadm.TaintsFlag)
	for _, n := range a.reached(layout.ControlPlane, layout.Worker) {
		flags := node.ParseFlags(n.state.KubeadmFlagWords())
		for _, flag := range flags {
			isAddress := flag.Is("node-ip") && slices.Index(n.addresses, flag.Value) == 0
			switch title := "the kubelet's --" + flag.Name + " on " + n.Name; {
			case slices.Contains(given, flag.Name) || isAddress:
			case len(flags.All(flag.Name)) != 1 || node.EscapeKubeletValue(flag.Value) != flag.Value:
				a.left.add("", "%s stays as it is, and is not in the module, which would write it otherwise", title)
			default:
				settings = append(settings, setting{title: title, path: []string{cluster.VariableOf(n.Role), n.Name, "kubelet_extra_args", flag.Name}, value: input.TextValue(flag.Value)})
			}
		}
	}
	return settings
}

// listNodesOwn tells of what a node has that its replacement would lack. Controllers set labels and
// taints too, so naming those would have the rollout fight them.
func (a *adoption) listNodesOwn() {
	isKubernetes := func(key string) bool {
		domain, _, hasDomain := strings.Cut(key, "/")
		return key == controlPlaneLabel || hasDomain && domain != "node-role.kubernetes.io" && strings.HasSuffix("."+domain, ".kubernetes.io")
	}
	for _, n := range a.nodes {
		keys := slices.Collect(maps.Keys(n.object.Labels))
		for _, taint := range n.object.Taints {
			keys = append(keys, taint.Key)
		}
		if keys = slices.DeleteFunc(keys, isKubernetes); len(keys) > 0 {
			a.left.add(n.Name, "its Node keeps the labels and taints %s; name in labels and taints those that a new machine should get", input.List(input.Set(keys)))
		}
		if n.state == nil {
			continue
		}
		for _, service := range n.state.InOrder() {
			if service.IsOtherPod() {
				a.left.add(n.Name, "the static pod %s stays; a new machine needs %s in its extra_files", service.Title(), service.Manifest.Path)
			}
		}
		kubelet, inFile := n.state.Service(layout.Kubelet), node.ParseFlags(n.state.KubeadmFlagWords())
		if socket := inFile.Last("container-runtime-endpoint"); socket != "" && !strings.HasSuffix(socket, "/containerd/containerd.sock") && kubelet.Exists() {
			a.left.add(n.Name, "its kubelet keeps the runtime at %s; a new machine with several needs that as criSocket in node_registration", socket)
		}
	}
}
