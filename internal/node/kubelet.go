package node

import (
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// kubeletFields are the fields of a KubeletConfiguration that matter here, by the names of their flags.
func kubeletFields() map[string]string {
	return map[string]string{
		"address": "address", "port": "port", "healthz-bind-address": "healthzBindAddress", "healthz-port": "healthzPort",
		"tls-cert-file": "tlsCertFile", "tls-private-key-file": "tlsPrivateKeyFile", "client-ca-file": "authentication.x509.clientCAFile",
		"rotate-certificates": "rotateCertificates", "rotate-server-certificates": "serverTLSBootstrap", "cluster-domain": "clusterDomain",
	}
}

var kubeadmArgs = regexp.MustCompile(`(?m)^KUBELET_KUBEADM_ARGS=["']?(.*?)["']?[ \t\r]*$`)

// KubeadmFlagWords are the kubelet's flags in the file that kubeadm writes.
func (s *State) KubeadmFlagWords() []string {
	if match := kubeadmArgs.FindStringSubmatch(s.Files[layout.KubeletFlags].Public); match != nil {
		return strings.Fields(match[1])
	}
	return nil
}

// KubeletConfigPath is the configuration file that the kubelet reads.
func (s *State) KubeletConfigPath() string { return s.kubeletConfigOf(s.Service(layout.Kubelet).Flags) }

func (s *State) kubeletConfigOf(flags Flags) string {
	if named := flags.Last("config"); named != "" {
		return named
	}
	if own := s.Layout.Running.KubeletConfig; s.Has(own) {
		return own
	}
	return layout.KubeletConfig
}

// kubeletFlags lays its flags over its drop-ins, and those over its configuration file.
func (s *State) kubeletFlags(kubelet *Service) Flags {
	given := kubelet.Flags
	if !kubelet.Running {
		given = ParseFlags(s.KubeadmFlagWords())
	}
	files := []string{s.kubeletConfigOf(given)}
	if dir := given.Last("config-dir"); dir != "" {
		files = append(files, slices.DeleteFunc(slices.Sorted(maps.Keys(s.Files)), func(file string) bool { return path.Dir(file) != path.Clean(dir) })...)
	}
	// Its unit names the kubeconfig, which so is missing from the flags of one that does not run.
	flags, fields := Flags{{"kubeconfig", KubeletKubeconfig}}, kubeletFields()
	for _, file := range files {
		var document yaml.Node
		if yaml.Unmarshal([]byte(s.Files[file].Public), &document) != nil || len(document.Content) == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			value := document.Content[0]
			for key := range strings.SplitSeq(fields[name], ".") {
				value = child(value, key)
			}
			if value == nil || value.Kind != yaml.ScalarNode || value.Value == "" {
				continue
			}
			if strings.HasSuffix(name, "-file") && !path.IsAbs(value.Value) {
				value.Value = path.Join(path.Dir(files[0]), value.Value)
			}
			flags = append(flags, Flag{name, value.Value})
		}
	}
	return append(flags, given...)
}

// WithKubeletFlags returns the file that gives the kubelet flags in the place of those that match,
// and its new content. kubeadm's file of flags outlives an upgrade. A kubelet that does not read
// that one gets them as fields of its configuration.
func (s *State) WithKubeletFlags(match func(Flag) bool, flags Flags) (file, content string, err error) {
	if file = s.KubeletConfigPath(); file == s.Layout.Running.KubeletConfig {
		content, err = withKubeletFields(s.Files[file].Public, flags)
		return file, content, err
	}
	line := `KUBELET_KUBEADM_ARGS="` + strings.Join(withFlags(s.KubeadmFlagWords(), match, flags), " ") + `"`
	content = s.Files[layout.KubeletFlags].Public
	if !kubeadmArgs.MatchString(content) {
		return layout.KubeletFlags, "", errors.New("it does not set KUBELET_KUBEADM_ARGS")
	}
	return layout.KubeletFlags, kubeadmArgs.ReplaceAllLiteralString(content, line), nil
}

func withKubeletFields(config string, flags Flags) (string, error) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(config), &document) != nil || len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return "", errors.New("it is not a KubeletConfiguration")
	}
	for _, flag := range flags {
		field, mapping := kubeletFields()[flag.Name], document.Content[0]
		value := child(mapping, field)
		if value == nil {
			value = &yaml.Node{}
			mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: field}, value)
		}
		*value = yaml.Node{Kind: yaml.ScalarNode, Value: flag.Value}
	}
	return encodeYAML(&document)
}
