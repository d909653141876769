package adopt

import (
	"regexp"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// podSettings are the flags, volumes and variables of kubeadm-config that every manifest has.
func (a *adoption) podSettings() (settings []setting) {
	for _, component := range kubeadm.Pods() {
		section := kube.Component(component)
		add := func(title, list string, value input.Value, has func(*node.Manifest) bool) {
			title = string(component) + "'s " + title
			agreed := true
			for _, n := range a.reached(layout.ControlPlane) {
				if manifest := n.state.Service(component).Manifest; manifest != nil && !has(manifest) {
					agreed = false
					a.left.add(n.Name, "%s is not as in the ConfigMap kubeadm-config; both stay as they are, and it is not in the module", title)
				}
			}
			if agreed && maySecret(value) {
				a.left.add("", "%s stays as it is, and is not in the module, since its value may be a secret", title)
			} else if agreed {
				settings = append(settings, setting{title, append([]string{"cluster_configuration"}, section.Path(list)...), true, value})
			}
		}
		for _, arg := range a.kubeadm.Args(section) {
			add("--"+arg.Name, "extraArgs", valueOf(map[string]any{"name": arg.Name, "value": arg.Value}), func(m *node.Manifest) bool {
				return slices.Equal(input.Set(node.ParseFlags(m.Words()).All(strings.ReplaceAll(arg.Name, "_", "-"))), input.Set(a.allValues(section, arg.Name)))
			})
		}
		volumes, written := itemsOf[kubeadm.Volume](a.kubeadm, section.Path("extraVolumes"))
		for i, volume := range volumes {
			add("volume "+volume.Name, "extraVolumes", written[i], func(m *node.Manifest) bool { have, _ := m.Volume(volume.Name); return have == volume })
			a.left.add("", "the files in %s, which %s mounts, stay on the nodes; a new machine needs them in its extra_files", volume.HostPath, component)
		}
		variables, written := itemsOf[kubeadm.Variable](a.kubeadm, section.Path("extraEnvs"))
		for i, variable := range variables {
			add("variable "+variable.Name, "extraEnvs", written[i], func(m *node.Manifest) bool { have, _ := m.Variable(variable.Name); return have.Same(variable) })
		}
		a.listHandMadeFlags(component)
	}
	return settings
}

// allValues are those of a flag in kubeadm-config, however its name is spelled.
func (a *adoption) allValues(section kube.Component, name string) (values []string) {
	for _, arg := range a.kubeadm.Args(section) {
		if (node.Flag{Name: arg.Name}).Is(strings.ReplaceAll(name, "_", "-")) {
			values = append(values, arg.Value)
		}
	}
	return values
}

// itemsOf reads a list both as the rollout compares it, and as it was written.
func itemsOf[T any](config kube.ClusterConfiguration, path []string) ([]T, []input.Value) {
	items, _ := yamldoc.Field[[]T](config.Document, path...)
	written, _ := yamldoc.Field[any](config.Document, path...)
	return items, valueOf(written).Items()
}

var (
	secretName  = regexp.MustCompile(`(?i)(secret|password|passwd|token|(access|api|secret)[-_]key)$`)
	passwordURL = regexp.MustCompile(`://[^/@\s]*:[^/@\s]*@`)
)

// maySecret is for a flag or a variable, whose value would otherwise end up in version control.
func maySecret(item input.Value) bool {
	value := item.Get("value").Text()
	isSwitch := value == "true" || value == "false"
	return value != "" && !isSwitch && (secretName.MatchString(item.Get("name").Text()) || passwordURL.MatchString(value) || input.Redact(value) != value)
}

// listHandMadeFlags tells of those that only a manifest has.
func (a *adoption) listHandMadeFlags(component layout.Component) {
	// These follow from the module's other variables.
	derived := strings.Fields("advertise-address secure-port service-cluster-ip-range etcd-servers cluster-signing-cert-file cluster-signing-key-file")
	for _, n := range a.reached(layout.ControlPlane, layout.EtcdNode) {
		manifest := n.state.Service(component).Manifest
		if manifest == nil {
			continue
		}
		own := a.basis().OwnFlags(component, strings.Join(n.addresses[:min(1, len(n.addresses))], ""))
		own[kubeadm.IssuerFlag] = "https://kubernetes.default.svc." + a.basis().Domain
		var names []string
		for _, flag := range node.ParseFlags(manifest.Words()) {
			value, isOwn := own[flag.Name]
			isMembers := component == layout.Etcd && kubeadm.WhyFixed(component, kubeadm.FlagKind, flag.Name, "") != ""
			if (!isOwn || value != flag.Value) && !isMembers && !slices.Contains(derived, flag.Name) && a.allValues(kube.Component(component), flag.Name) == nil {
				names = append(names, "--"+flag.Name)
			}
		}
		if names != nil {
			a.left.add(n.Name, "only the manifest of %s has %s. A rollout leaves that alone, but `kubeadm upgrade` and a new machine do not know it; add it to cluster_configuration",
				component, input.List(input.Set(names)))
		}
	}
}
