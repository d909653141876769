package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"regexp"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// kubeconfigLine is a line of a kubeconfig with one cluster, as kubeadm writes it.
type kubeconfigLine struct{ *regexp.Regexp }

var (
	serverLine = kubeconfigLine{regexp.MustCompile(`(?m)^( *server: *)["']?(\S*?)["']? *$`)}
	trustLine  = kubeconfigLine{regexp.MustCompile(`(?m)^( *certificate-authority-data: *)["']?(\S*?)["']? *$`)}
)

func (l kubeconfigLine) value(config string) string {
	if match := l.FindStringSubmatch(config); match != nil {
		return match[2]
	}
	return ""
}

func (l kubeconfigLine) set(config, value string) string {
	return l.ReplaceAllStringFunc(config, func(old string) string { return l.FindStringSubmatch(old)[1] + value })
}

// ClusterInfo is what a node that joins with a token learns of the cluster.
type ClusterInfo struct {
	// Server is a URL.
	Server string
	Trust  pki.Certificates
}

const (
	publicNamespace = "kube-public"
	clusterInfoName = "cluster-info"
	clusterInfoKey  = "kubeconfig"
)

// ClusterInfo reads the ConfigMap cluster-info. What it lacks is left empty.
func (c *Client) ClusterInfo(ctx context.Context) (ClusterInfo, error) {
	m, _, err := c.ReadConfigMap(ctx, publicNamespace, clusterInfoName)
	trust, _ := pki.ParseCertificates(trustLine.value(m.Data[clusterInfoKey]))
	return ClusterInfo{Server: serverLine.value(m.Data[clusterInfoKey]), Trust: trust}, err
}

// PublishClusterInfo keeps the present server if info names none. It leaves the tokens' signatures
// to the controller manager, which redoes them.
func (c *Client) PublishClusterInfo(ctx context.Context, info ClusterInfo) error {
	return c.EditConfigMap(ctx, publicNamespace, clusterInfoName, func(m *ConfigMap) error {
		config := m.Data[clusterInfoKey]
		if serverLine.value(config) == "" || trustLine.value(config) == "" {
			return errors.New("its kubeconfig lacks a server or a CA; copy the lines server and certificate-authority-data from admin.conf into it, with `kubectl -n kube-public edit configmap cluster-info`")
		}
		if info.Server != "" {
			config = serverLine.set(config, info.Server)
		}
		m.Data[clusterInfoKey] = trustLine.set(config, base64.StdEncoding.EncodeToString([]byte(info.Trust.PEM())))
		return nil
	})
}
