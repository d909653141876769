package node

import (
	"encoding/base64"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// The kubeconfigs that a rollout logs in with, or treats in a way of their own.
const (
	AdminKubeconfig     = layout.ConfigDir + "/admin.conf"
	KubeletKubeconfig   = layout.ConfigDir + "/kubelet.conf"
	BootstrapKubeconfig = layout.ConfigDir + "/bootstrap-kubelet.conf"
)

// The links through which a kubelet finds the certificates that it got by itself.
const (
	KubeletClientLink = "kubelet-client-current.pem"
	KubeletServerLink = "kubelet-server-current.pem"
)

// KubeletServerProfile is that of the certificate which a bundle gives the kubelet to serve.
const KubeletServerProfile = "kubelet-server"

// publicFields finds the fields that may leave a node. Naming those, and not the secret ones, keeps
// a key safe however the file is written. It is for both grep -E and Go.
const publicFields = `(certificate-authority-data|certificate-authority|client-certificate-data|client-certificate|client-key|server)"?: *["']?[][A-Za-z0-9+/=:._-]+`

var publicField = regexp.MustCompile(publicFields)

// Kubeconfig is the public part of a kubeconfig. Of several clusters or users it has the first.
type Kubeconfig struct {
	Server string
	// Trusted and Chain are nil unless the file embeds them.
	Trusted, Chain pki.Certificates
	// CAPath, CertPath and KeyPath are empty unless it names files instead.
	CAPath, CertPath, KeyPath string
}

func isKubeconfig(file string) bool { return path.Ext(file) == ".conf" }

// Kubeconfig reads one. It is zero for a file that is missing.
func (s *State) Kubeconfig(path string) Kubeconfig {
	fields := map[string]string{}
	for line := range strings.Lines(s.Files[path].Public) {
		name, value, _ := strings.Cut(line, ":")
		if name = strings.Trim(name, `"`); fields[name] == "" {
			fields[name] = strings.Trim(value, " \"'\n")
		}
	}
	embedded := func(name string) pki.Certificates {
		text, _ := base64.StdEncoding.DecodeString(fields[name])
		certs, _ := pki.ParseCertificates(string(text))
		return certs
	}
	return Kubeconfig{
		Server: fields["server"], Trusted: embedded("certificate-authority-data"), Chain: embedded("client-certificate-data"),
		CAPath: fields["certificate-authority"], CertPath: fields["client-certificate"], KeyPath: fields["client-key"],
	}
}

// KubeletFile is the path of a file in the folder where the kubelet keeps its own certificates.
func (s *State) KubeletFile(name string) string {
	if dir := s.Service(layout.Kubelet).Flag("cert-dir"); dir != "" {
		return path.Join(dir, name)
	}
	return path.Join(layout.KubeletPKIDir, name)
}

// KubeletRotates reports whether the kubelet asks the cluster for its client certificates.
func (s *State) KubeletRotates() bool { return s.Service(layout.Kubelet).IsOn("rotate-certificates") }

// KubeletCredential is the path of the file with whose certificate the kubelet logs in. With
// rotation on, its own beats the one that its kubeconfig has.
func (s *State) KubeletCredential() string {
	if own := s.KubeletFile(KubeletClientLink); s.KubeletRotates() && s.Has(own) {
		return own
	}
	if named := s.Kubeconfig(KubeletKubeconfig).CertPath; named != "" {
		return named
	}
	return KubeletKubeconfig
}

// IsOn reports whether a flag is true.
func (v *Service) IsOn(name string) bool {
	on, _ := strconv.ParseBool(v.Flag(name))
	return on
}
