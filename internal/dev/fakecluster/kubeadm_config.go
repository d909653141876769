package fakecluster

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	version = "v1.34.3"

	// KubeadmConfig is the ConfigMap from which every join takes the cluster's settings.
	KubeadmConfig = "kube-system/kubeadm-config"

	defaultClusterConfiguration = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
certificatesDir: /etc/kubernetes/pki
clusterName: kubernetes
kubernetesVersion: ` + version + `
networking: {dnsDomain: cluster.local, serviceSubnet: 10.96.0.0/12}
`
	defaultKubeletConfiguration = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {enabled: true}, x509: {clientCAFile: PKI/ca.crt}}
authorization: {mode: Webhook}
cgroupDriver: systemd
clusterDomain: DOMAIN
healthzBindAddress: 127.0.0.1
healthzPort: 10248
rotateCertificates: true
staticPodPath: /etc/kubernetes/manifests
`
)

type argument struct{ Name, Value string }

type componentSettings struct {
	ExtraArgs    []argument
	ExtraVolumes []Mount
}

type clusterConfiguration struct {
	CertificatesDir, ClusterName, ControlPlaneEndpoint string
	Networking                                         struct{ DNSDomain, ServiceSubnet, PodSubnet string }
	APIServer                                          struct {
		CertSANs     []string
		ExtraArgs    []argument
		ExtraVolumes []Mount
	}
	ControllerManager, Scheduler componentSettings
	Etcd                         struct {
		Local struct {
			DataDir   string
			ExtraArgs []argument
		}
		External *struct {
			Endpoints                 []string
			CAFile, CertFile, KeyFile string
		}
	}
}

type apiEndpoint struct{ BindPort int }

// nodeConfiguration is an InitConfiguration or a JoinConfiguration.
type nodeConfiguration struct {
	NodeRegistration struct {
		Name             string
		KubeletExtraArgs []argument
	}
	LocalAPIEndpoint *apiEndpoint
	ControlPlane     *struct{ LocalAPIEndpoint apiEndpoint }
	Discovery        struct {
		BootstrapToken struct{ APIServerEndpoint, Token string }
	}
}

func parse[V any](text string) (value V) {
	must(yaml.Unmarshal([]byte(text), &value))
	return value
}

// documents splits a file of kubeadm's, by kind.
func documents(text string) map[string]string {
	byKind := map[string]string{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		byKind[parse[Object](document).Text("kind")] = document + "\n"
	}
	return byKind
}

// overlay merges YAML documents, of which the last wins.
func overlay(documents ...string) string {
	var all map[string]any
	for _, document := range documents {
		all = merge(all, parse[Object](document))
	}
	text, err := yaml.Marshal(all)
	must(err)
	return string(text)
}

// command lays extra arguments over flags, which are NAME=VALUE words, and sorts them by name as kubeadm does.
func command(program, flags string, extra []argument) []string {
	var all []argument
	for flag := range strings.FieldsSeq(flags) {
		if name, value, _ := strings.Cut(flag, "="); !slices.ContainsFunc(extra, func(a argument) bool { return a.Name == name }) {
			all = append(all, argument{name, value})
		}
	}
	all = append(all, extra...)
	slices.SortStableFunc(all, func(a, b argument) int { return cmp.Compare(a.Name, b.Name) })
	words := []string{program}
	for _, a := range all {
		words = append(words, "--"+a.Name+"="+a.Value)
	}
	return words
}

func (n *Node) url(port string) string { return "https://" + net.JoinHostPort(n.Address, port) }

// hostOf is the host of HOST or HOST:PORT.
func hostOf(endpoint string) string {
	if host, _, err := net.SplitHostPort(endpoint); err == nil {
		return host
	}
	return endpoint
}
