package node

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

func manifestPath(component layout.Component) string {
	return layout.ManifestDir + "/" + string(component) + ".yaml"
}

// Manifest is a static pod's file. An edit leaves the other fields, their order and their comments alone.
type Manifest struct {
	Path            string
	Namespace, Name string
	// Mounts are those of all its containers that show something of the host.
	Mounts []Mount

	document yaml.Node
}

// Mount is a file or folder of the host, and where a container sees it.
type Mount struct{ Host, Container string }

// podFields is what is read of a pod.
type podFields struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		Containers []struct {
			VolumeMounts []struct {
				Name      string
				MountPath string `yaml:"mountPath"`
				SubPath   string `yaml:"subPath"`
			} `yaml:"volumeMounts"`
		}
		Volumes []struct {
			Name     string
			HostPath struct{ Path string } `yaml:"hostPath"`
		}
	}
}

// ParseManifest reads a pod in YAML or JSON.
func ParseManifest(file, text string) (*Manifest, error) {
	m := &Manifest{Path: file}
	var pod podFields
	if yaml.Unmarshal([]byte(text), &m.document) != nil || m.document.Decode(&pod) != nil || len(pod.Spec.Containers) == 0 {
		return nil, errors.New("it is not the manifest of a pod") // the parser's own error could quote a secret
	}
	m.Namespace, m.Name = pod.Metadata.Namespace, pod.Metadata.Name
	if m.Namespace == "" {
		m.Namespace = "default"
	}
	for _, container := range pod.Spec.Containers {
		for _, mount := range container.VolumeMounts {
			for _, volume := range pod.Spec.Volumes {
				if volume.Name == mount.Name && volume.HostPath.Path != "" {
					m.Mounts = append(m.Mounts, Mount{path.Join(volume.HostPath.Path, mount.SubPath), path.Clean(mount.MountPath)})
				}
			}
		}
	}
	return m, nil
}

// container is the first one's mapping.
func (m *Manifest) container() *yaml.Node {
	if containers := child(child(m.document.Content[0], "spec"), "containers"); containers != nil && len(containers.Content) > 0 {
		return containers.Content[0]
	}
	return &yaml.Node{} // it is behind an alias
}

// child finds a key's value in what may be a mapping.
func child(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func textsOf(list *yaml.Node) []string {
	var texts []string
	if list != nil {
		for _, item := range list.Content {
			texts = append(texts, item.Value)
		}
	}
	return texts
}

// Words is the command line of the first container, with the program if the manifest names it.
func (m *Manifest) Words() []string {
	return slices.Concat(textsOf(child(m.container(), "command")), textsOf(child(m.container(), "args")))
}

var imageVersion = regexp.MustCompile(`:v?1\.(\d+)\.\d+[^/]*$`)

// Minor is that of the Kubernetes release in a static pod's image tag, or zero if the tag does not say.
func (v *Service) Minor() (minor int) {
	if v.Manifest == nil {
		return 0
	}
	if image := child(v.Manifest.container(), "image"); image != nil {
		if match := imageVersion.FindStringSubmatch(image.Value); match != nil {
			minor, _ = strconv.Atoi(match[1]) // it is digits
		}
	}
	return minor
}

// SetFlags puts flags in the place of the first container's that match.
func (m *Manifest) SetFlags(match func(Flag) bool, flags Flags) {
	command, args := child(m.container(), "command"), child(m.container(), "args")
	lists := slices.DeleteFunc([]*yaml.Node{command, args}, func(list *yaml.Node) bool { return list == nil })
	if len(lists) == 0 {
		return
	}
	at := slices.IndexFunc(lists, func(list *yaml.Node) bool { return slices.ContainsFunc(ParseFlags(textsOf(list)), match) })
	if at < 0 {
		at = len(lists) - 1
	}
	for i, list := range lists {
		if i == at {
			setTexts(list, withFlags(textsOf(list), match, flags))
		} else {
			setTexts(list, withFlags(textsOf(list), match, nil))
		}
	}
}

// setTexts keeps the items that stay as they were written.
func setTexts(list *yaml.Node, texts []string) {
	items := make([]*yaml.Node, len(texts))
	for i, text := range texts {
		if at := slices.IndexFunc(list.Content, func(item *yaml.Node) bool { return item.Value == text }); at >= 0 {
			items[i] = list.Content[at]
		} else {
			items[i] = &yaml.Node{}
			items[i].SetString(text)
		}
	}
	list.Content = items
}

// Text writes the manifest as kubeadm would.
func (m *Manifest) Text() (string, error) { return encodeYAML(&m.document) }

func encodeYAML(document *yaml.Node) (string, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(document), encoder.Close())
	return text.String(), err
}

// within reports whether file is dir or below it, and returns the rest of its path.
func within(file, dir string) (rest string, found bool) {
	rest, found = strings.CutPrefix(file, strings.TrimSuffix(dir, "/"))
	return rest, found && (rest == "" || rest[0] == '/')
}

// Shows reports whether the mount shows a file of the host.
func (m Mount) Shows(file string) bool {
	_, found := within(file, m.Host)
	return found
}
