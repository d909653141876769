package node

import (
	"path"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
)

// A manifest's volumes, environment and probes, as kubeadm writes them for the first container.

type volumeMount struct {
	MountPath string `yaml:"mountPath"`
	Name      string `yaml:"name"`
	ReadOnly  bool   `yaml:"readOnly,omitempty"`
}

type hostVolume struct {
	HostPath struct {
		Path string `yaml:"path"`
		Type string `yaml:"type"`
	} `yaml:"hostPath"`
	Name string `yaml:"name"`
}

func (m *Manifest) spec() *yaml.Node { return child(m.document.Content[0], "spec") }

// entries reads a list below a mapping. An item of another form is a zero one.
func entries[V any](mapping *yaml.Node, key string) []V {
	list := child(mapping, key)
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil
	}
	items := make([]V, len(list.Content))
	for i, item := range list.Content {
		_ = item.Decode(&items[i])
	}
	return items
}

// setEntries drops the items of a list that match, and puts others where the first of them stood, or else at the end.
func setEntries[V any](mapping *yaml.Node, key string, match func(V) bool, items ...V) {
	var kept, added []*yaml.Node
	for _, item := range items {
		added = append(added, encoded(item))
	}
	for i, old := range entries[V](mapping, key) {
		if match(old) {
			kept, added = append(kept, added...), nil
		} else {
			kept = append(kept, child(mapping, key).Content[i])
		}
	}
	if kept = append(kept, added...); len(kept) == 0 {
		setChild(mapping, key, nil)
	} else {
		setChild(mapping, key, &yaml.Node{Kind: yaml.SequenceNode, Content: kept})
	}
}

func encoded[V any](value V) *yaml.Node {
	var node yaml.Node
	_ = node.Encode(value) // only plain values come here
	return &node
}

// setChild removes the key if value is nil.
func setChild(mapping *yaml.Node, key string, value *yaml.Node) {
	switch at := slices.Index(mapping.Content, child(mapping, key)); {
	case at < 0 && value != nil:
		mapping.Content = append(mapping.Content, encoded(key), value)
	case at < 0:
	case value == nil:
		mapping.Content = slices.Delete(mapping.Content, at-1, at+1)
	default:
		mapping.Content[at] = value
	}
}

// Volume finds one that the first container mounts.
func (m *Manifest) Volume(name string) (kubeadm.Volume, bool) {
	for _, mount := range entries[volumeMount](m.container(), "volumeMounts") {
		for _, volume := range entries[hostVolume](m.spec(), "volumes") {
			if mount.Name == name && volume.Name == name {
				return kubeadm.Volume{Name: name, HostPath: volume.HostPath.Path, PathType: volume.HostPath.Type, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly}, true
			}
		}
	}
	return kubeadm.Volume{}, false
}

// SetVolume also replaces a mount of another name at the same place, since a container cannot have both.
func (m *Manifest) SetVolume(v kubeadm.Volume) {
	volume := hostVolume{Name: v.Name}
	volume.HostPath.Path, volume.HostPath.Type = v.HostPath, v.PathType
	setEntries(m.spec(), "volumes", func(old hostVolume) bool { return old.Name == v.Name }, volume)
	setEntries(m.container(), "volumeMounts", func(old volumeMount) bool {
		return old.Name == v.Name || path.Clean(old.MountPath) == path.Clean(v.MountPath)
	}, volumeMount{v.MountPath, v.Name, v.ReadOnly})
	m.rereadMounts()
}

// RemoveVolume removes its mount too.
func (m *Manifest) RemoveVolume(name string) {
	setEntries(m.spec(), "volumes", func(old hostVolume) bool { return old.Name == name })
	setEntries(m.container(), "volumeMounts", func(old volumeMount) bool { return old.Name == name })
	m.rereadMounts()
}

func (m *Manifest) rereadMounts() {
	text, _ := m.Text() // whoever writes the manifest meets that error again
	if edited, err := ParseManifest(m.Path, text); err == nil {
		m.Mounts = edited.Mounts
	}
}

// Variable finds the one of that name that counts.
func (m *Manifest) Variable(name string) (kubeadm.Variable, bool) {
	for _, variable := range slices.Backward(entries[kubeadm.Variable](m.container(), "env")) {
		if variable.Name == name {
			return variable, true
		}
	}
	return kubeadm.Variable{}, false
}

// SetVariables puts variables in the place of those with a name. None removes them.
func (m *Manifest) SetVariables(name string, variables ...kubeadm.Variable) {
	setEntries(m.container(), "env", func(old kubeadm.Variable) bool { return old.Name == name }, variables...)
}

// SetProbes points the HTTP probes elsewhere. From Kubernetes 1.34 they name a port of the container.
func (m *Manifest) SetProbes(to kubeadm.Probe) {
	number, _ := strconv.Atoi(to.Port) // the component exits on any other
	for _, kind := range []string{"livenessProbe", "readinessProbe", "startupProbe"} {
		request := child(child(m.container(), kind), "httpGet")
		port := child(request, "port")
		if port == nil {
			continue
		}
		if setChild(request, "scheme", encoded(to.Scheme)); to.Host == "" {
			setChild(request, "host", nil)
		} else {
			setChild(request, "host", encoded(to.Host))
		}
		at := slices.IndexFunc(entries[struct{ Name string }](m.container(), "ports"), func(p struct{ Name string }) bool { return p.Name == port.Value })
		if at < 0 {
			setChild(request, "port", encoded(number))
			continue
		}
		named := child(m.container(), "ports").Content[at]
		for _, field := range []string{"containerPort", "hostPort"} {
			if child(named, field) != nil {
				setChild(named, field, encoded(number))
			}
		}
	}
}
