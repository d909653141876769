package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

const (
	kubeadmConfigName       = "kubeadm-config"
	clusterConfigurationKey = "ClusterConfiguration"
)

// ClusterConfiguration is the document from which kubeadm builds a control plane that joins or is
// upgraded, in v1beta3 or v1beta4.
type ClusterConfiguration struct{ *yamldoc.Document }

// KubeadmConfig reads the cluster's ClusterConfiguration, if it has one.
func (c *Client) KubeadmConfig(ctx context.Context) (ClusterConfiguration, bool, error) {
	m, _, err := c.ReadConfigMap(ctx, SystemNamespace, kubeadmConfigName)
	if err != nil || m.Data == nil {
		return ClusterConfiguration{}, false, err
	}
	d, err := m.document(clusterConfigurationKey)
	if err != nil {
		return ClusterConfiguration{}, false, fmt.Errorf("the ConfigMap %s: %w", m.Metadata.Title(), err)
	}
	return ClusterConfiguration{d}, true, nil
}

// EditKubeadmConfig writes what edit changes in the cluster's ClusterConfiguration, if it has one.
func (c *Client) EditKubeadmConfig(ctx context.Context, edit func(ClusterConfiguration) error) error {
	return c.EditConfigMap(ctx, SystemNamespace, kubeadmConfigName, func(m *ConfigMap) error {
		return m.editDocument(clusterConfigurationKey, func(d *yamldoc.Document) error { return edit(ClusterConfiguration{d}) })
	})
}

// Endpoint is controlPlaneEndpoint.
func (c ClusterConfiguration) Endpoint() string {
	endpoint, _ := yamldoc.Field[string](c.Document, "controlPlaneEndpoint")
	return endpoint
}

// SetEndpoint sets controlPlaneEndpoint.
func (c ClusterConfiguration) SetEndpoint(endpoint string) {
	yamldoc.SetField(c.Document, endpoint, "controlPlaneEndpoint")
}

// CertSANs are the API server's extra names.
func (c ClusterConfiguration) CertSANs() []string {
	names, _ := yamldoc.Field[[]string](c.Document, "apiServer", "certSANs")
	return names
}

// SetCertSANs sets the API server's extra names, unless only their order would change.
func (c ClusterConfiguration) SetCertSANs(names []string) {
	if want := input.Set(names); !slices.Equal(input.Set(c.CertSANs()), want) {
		yamldoc.SetField(c.Document, want, "apiServer", "certSANs")
	}
}

// Component is a static pod of a control plane, by the name of its manifest.
type Component string

// The components that have a section in a ClusterConfiguration.
const (
	APIServer         Component = "kube-apiserver"
	ControllerManager Component = "kube-controller-manager"
	Scheduler         Component = "kube-scheduler"
	Etcd              Component = "etcd"
)

// Path leads to a field of the component's section, such as extraVolumes.
func (c Component) Path(field string) []string {
	sections := map[Component][]string{APIServer: {"apiServer"}, ControllerManager: {"controllerManager"}, Scheduler: {"scheduler"}, Etcd: {"etcd", "local"}}
	return append(sections[c], field)
}

// Arg is an entry of extraArgs. Its name has no hyphens in front.
type Arg struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

// argsAreMapping reports v1beta3, which has a mapping of flags where v1beta4 has a list.
func (c ClusterConfiguration) argsAreMapping() bool {
	version, _ := yamldoc.Field[string](c.Document, "apiVersion")
	return version == "kubeadm.k8s.io/v1beta3"
}

// Args are a component's extraArgs.
func (c ClusterConfiguration) Args(component Component) []Arg {
	args, _ := yamldoc.Field[[]Arg](c.Document, component.Path("extraArgs")...)
	mapping, _ := yamldoc.Field[map[string]string](c.Document, component.Path("extraArgs")...)
	for _, name := range slices.Sorted(maps.Keys(mapping)) {
		args = append(args, Arg{name, mapping[name]})
	}
	return args
}

// Arg lists the values that a component's extraArgs have for one name.
func (c ClusterConfiguration) Arg(component Component, name string) []string {
	var values []string
	for _, arg := range c.Args(component) {
		if arg.Name == name {
			values = append(values, arg.Value)
		}
	}
	return values
}

// SetArg gives a flag these values, in this order. With none it removes the flag.
func (c ClusterConfiguration) SetArg(component Component, name string, values ...string) error {
	args := make([]Arg, len(values))
	for i, value := range values {
		args[i] = Arg{name, value}
	}
	return c.ReplaceArgs(component, func(other string) bool { return other == name }, args)
}

// ReplaceArgs puts args in the place of the flags whose names are ours, and keeps the others. A name in args is ours too.
func (c ClusterConfiguration) ReplaceArgs(component Component, ours func(name string) bool, args []Arg) error {
	replaced := func(arg Arg) bool {
		return ours(arg.Name) || slices.ContainsFunc(args, func(given Arg) bool { return given.Name == arg.Name })
	}
	have, path := c.Args(component), component.Path("extraArgs")
	if slices.Equal(slices.DeleteFunc(slices.Clone(have), func(arg Arg) bool { return !replaced(arg) }), args) {
		return nil
	}
	at := slices.IndexFunc(have, replaced)
	if at < 0 {
		at = len(have)
	}
	all := slices.Insert(slices.DeleteFunc(have, replaced), at, args...)
	switch {
	case len(all) == 0:
		c.Remove(path...)
	case !c.argsAreMapping():
		yamldoc.SetField(c.Document, all, path...)
	default:
		mapping := map[string]string{}
		for _, arg := range all {
			if _, repeated := mapping[arg.Name]; repeated {
				return fmt.Errorf("it is v1beta3, which cannot hold --%s more than once; upgrade the cluster with kubeadm 1.31 or later", arg.Name)
			}
			mapping[arg.Name] = arg.Value
		}
		yamldoc.SetField(c.Document, mapping, path...)
	}
	return nil
}
