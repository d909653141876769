// Package kubeconfig writes and reads self-contained kubeconfig files: one cluster, one
// user, and no reference to any other file or program.
//
// Fill in a Config and call Encode, or Parse a file. Issuing the credential is left to
// packages pki and token.
package kubeconfig

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// DefaultClusterName is the name that kubeadm gives the cluster.
const DefaultClusterName = "kubernetes"

// Config is the content of a kubeconfig.
type Config struct {
	ClusterName, UserName, Namespace string

	Server                  input.Endpoint
	TLSServerName, ProxyURL string
	Trusted                 pki.Certificates

	// The credential is Chain with Key, or Token.
	Chain pki.Certificates
	Key   pki.Key
	Token string
}

// VerifiedHost is the name that a client looks for in the server's certificate.
func (c Config) VerifiedHost() string {
	if c.TLSServerName != "" {
		return c.TLSServerName
	}
	return c.Server.Host.String()
}

// Encode writes the file. Its bytes end up in user-data, so they must never change for
// the same Config; a test pins them.
func (c Config) Encode() (string, error) { return c.encode(c.Key.PEM()) }

// EncodeAroundKey is Encode for a key that is elsewhere, and whose base64 belongs between the two texts.
func (c Config) EncodeAroundKey() (before, after string, err error) {
	const field, standIn = "client-key-data: ", "a key of its node"
	text, err := c.encode(standIn)
	at := strings.LastIndex(text, field)
	if err != nil || at < 0 {
		return "", "", err
	}
	at += len(field)
	return text[:at], text[at+base64.StdEncoding.EncodedLen(len(standIn)):], nil
}

func (c Config) encode(keyPEM string) (string, error) {
	context := c.UserName + "@" + c.ClusterName
	text, err := yaml.Marshal(v1.Config{
		APIVersion: "v1",
		Kind:       "Config",
		Clusters: []v1.NamedCluster{{Name: c.ClusterName, Cluster: v1.Cluster{
			Server:                   c.Server.URL(),
			TLSServerName:            c.TLSServerName,
			ProxyURL:                 c.ProxyURL,
			CertificateAuthorityData: []byte(c.Trusted.PEM()),
		}}},
		AuthInfos: []v1.NamedAuthInfo{{Name: c.UserName, AuthInfo: v1.AuthInfo{
			ClientCertificateData: []byte(c.Chain.PEM()),
			ClientKeyData:         []byte(keyPEM),
			Token:                 c.Token,
		}}},
		Contexts:       []v1.NamedContext{{Name: context, Context: v1.Context{Cluster: c.ClusterName, AuthInfo: c.UserName, Namespace: c.Namespace}}},
		CurrentContext: context,
	})
	if err != nil {
		return "", errors.New("the kubeconfig cannot be written as YAML; remove control characters from its names")
	}
	return string(text), nil
}

// ParseProxyURL checks a proxy's address. Its errors leave the address out, since it may
// hold a password.
func ParseProxyURL(text string) (string, error) {
	text = input.Trim(text)
	proxy, err := url.Parse(text)
	if err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
		return "", fmt.Errorf("the proxy is not an http, https or socks5 URL; write one such as %q", "http://proxy.example.com:3128")
	}
	return text, nil
}
