// Package node is what a rollout knows of one machine, and the scripts that it runs there.
//
// A State is a machine as it was observed: read one from the answer to Questions.Script with Parse,
// or from a file tree with Read. Orders.Script changes a machine, and RenewScript does so for people
// who have no rollout. Both run the library in shell/. Package change decides the Orders, and nothing
// here runs a script.
package node

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// The node's records of what bundles have done there, and the marks that others leave.
const (
	RecordDir         = "/var/lib/k8spki"
	filesRecord       = RecordDir + "/files"
	fingerprintRecord = RecordDir + "/fingerprint"
	pendingDir        = RecordDir + "/pending"
	joiningMark       = RecordDir + "/joining"
	unfinishedMark    = "/var/lib/kubelet/k8spki-unfinished"
	cloudInitStarted  = "/run/cloud-init/status.json"
	cloudInitEnded    = "/run/cloud-init/result.json"
	hostnameFile      = "/proc/sys/kernel/hostname"
)

// HardeningPrefix begins the names of the files that a rollout gives an API server beside its bundle.
const HardeningPrefix = "k8spki-"

// State is a machine as it was observed. It holds no key.
type State struct {
	Layout layout.Layout
	// Files has those that were asked for and exist, by path.
	Files map[string]File
	// Services are the components of Kubernetes that the machine runs or is set up to, and its other static pods.
	Services map[layout.Component]*Service

	// The rest is empty for a file tree.

	// Now is the time on the machine's clock.
	Now       time.Time
	Addresses []netip.Addr
	// Users are those of the layout's owners that exist.
	Users []string
	// KubeadmRuns says that kubeadm is at work, and HasEtcdData that /var/lib/etcd holds a member.
	KubeadmRuns, HasEtcdData bool
	// SetAside names the kubelet's links that an unfinished run has taken away.
	SetAside []string
	// Fits holds, for a private key's path, the KeyTails of the public keys that it was found to belong to.
	Fits map[string][]string
	// Outcomes holds curl's status for each Check that was made, by its ID.
	Outcomes map[string]int
	// LacksOpenSSL is set only if Questions.PrivateKeys names a file.
	LacksOpenSSL bool

	// halves holds, for a private key's path, its public half in PEM.
	halves map[string]string
}

// File is a file on a machine.
type File struct {
	Mode    fs.FileMode
	Owner   string
	ModTime time.Time
	// Digest is the SHA-256 of all its content, in hex.
	Digest string
	// Public is the part of its content that holds no secret.
	Public string
	// IsLink says that the path is a symbolic link. The other fields are about its target.
	IsLink bool
	// inode is empty if it is not known, or if the file has several hard links.
	inode string
}

// Digest is the File.Digest of some content.
func Digest(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:])
}

// KeyTail is the end of a public key in hex: of an RSA modulus and its exponent, or of a curve's point.
// A private key's encodings hold the same bytes, so a node can match the two without openssl.
func KeyTail(key crypto.PublicKey) string {
	info, _ := x509.MarshalPKIXPublicKey(key) // a key of no known kind has none
	return hex.EncodeToString(info[max(0, len(info)-24):])
}

// Pin is how curl names a certificate's key.
func Pin(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Has reports whether a file exists.
func (s *State) Has(path string) bool {
	_, found := s.Files[path]
	return found
}

// Leads reports whether the path from resolves to the file at the path to, and still will after that file is replaced.
func (s *State) Leads(from, to string) bool {
	target := s.Files[to]
	return from == to || target.inode != "" && !target.IsLink && s.Files[from].inode == target.inode
}

// IsAdminCopy reports whether a file is the installer's copy of admin.conf as that is now.
func (s *State) IsAdminCopy(path string) bool {
	return slices.Contains(s.Layout.Running.AdminCopies, path) && s.Has(path) && s.Files[path].Digest == s.Files[AdminKubeconfig].Digest
}

// Certificates are those in a PEM file, or the client's in a kubeconfig. They are nil for a file that is missing or damaged.
func (s *State) Certificates(path string) pki.Certificates {
	if isKubeconfig(path) {
		return s.Kubeconfig(path).Chain
	}
	certs, _ := pki.ParseCertificates(s.Files[path].Public)
	return certs
}

// PublicKeys are those in a PEM file.
func (s *State) PublicKeys(path string) []crypto.PublicKey {
	keys, _ := pki.ParsePublicKeys(s.Files[path].Public)
	return keys
}

// Trust is the CAs in the machine's file for one of the three.
func (s *State) Trust(ca profile.CAName) pki.Certificates {
	return s.Certificates(s.Layout.CA(ca).Cert.Path)
}

// TrustChangedAt is when a file of trusted CAs or service-account keys was last written.
func (s *State) TrustChangedAt() time.Time {
	newest := s.Files[s.Layout.AccountPublicKeys.Path].ModTime
	for _, ca := range s.Layout.CAs {
		if at := s.Files[ca.Cert.Path].ModTime; at.After(newest) {
			newest = at
		}
	}
	return newest
}

// Joining reports whether kubeadm has begun here and not finished.
func (s *State) Joining() bool { return s.Has(unfinishedMark) || s.Has(joiningMark) }

// RunsEtcd reports whether etcd is set up here.
func (s *State) RunsEtcd() bool {
	return s.Has(manifestPath(layout.Etcd)) || s.Has(layout.EtcdSettings)
}

// Joined reports whether the machine is part of a cluster, in that role.
func (s *State) Joined(role layout.Role) bool {
	if role == layout.EtcdNode {
		return s.RunsEtcd() && !s.Joining()
	}
	return (s.Has(layout.KubeletFlags) || role == layout.Worker && s.joinedWithoutKubeadm()) && !s.Joining()
}

// joinedWithoutKubeadm is about an installer that configures the kubelet itself. It does not run
// kubeadm on a worker that has a kubeconfig already, whose kubelet simply registers.
func (s *State) joinedWithoutKubeadm() bool {
	return s.Has(s.Layout.Running.KubeletConfig) && s.Has(KubeletKubeconfig) && s.Role() != layout.ControlPlane
}

// Empty reports whether the machine has nothing of any cluster.
func (s *State) Empty() bool {
	return !s.Joined(layout.Worker) && !s.Joined(layout.EtcdNode) && !slices.ContainsFunc(s.Layout.CAs, func(ca layout.CA) bool { return s.Has(ca.Cert.Path) })
}

// Busy reports whether kubeadm or the first boot is still at work.
func (s *State) Busy(role layout.Role) bool {
	return s.KubeadmRuns || !s.Joined(role) && s.Has(cloudInitStarted) && !s.Has(cloudInitEnded)
}

// Role is the one that the machine's files show, or empty.
func (s *State) Role() layout.Role {
	server, _ := s.Layout.Slot(profile.APIServerCert)
	hasAny := func(paths ...string) bool { return slices.ContainsFunc(paths, s.Has) }
	switch {
	case hasAny(manifestPath(layout.APIServer), server.File.Path, s.Layout.CA(profile.FrontProxyCA).Cert.Path, s.Layout.AccountKey.Path):
		return layout.ControlPlane
	case s.RunsEtcd():
		return layout.EtcdNode
	case hasAny(KubeletKubeconfig, BootstrapKubeconfig):
		return layout.Worker
	case hasAny(s.Layout.CA(profile.EtcdCA).Cert.Path):
		return layout.EtcdNode
	}
	return ""
}

// Name is that of the machine's Node, or of its etcd host. It is empty if the machine does not say.
func (s *State) Name() string {
	kubelet := s.Service(layout.Kubelet)
	serving, _ := s.Layout.Slot(KubeletServerProfile)
	for _, path := range []string{s.KubeletCredential(), serving.File.Path} {
		if certs := s.Certificates(path); certs != nil {
			if name, isNode := profile.NodeOf(certs[0]); isNode {
				return name
			}
		}
	}
	if name := kubelet.Flag("hostname-override"); name != "" {
		return strings.ToLower(name)
	}
	if s.Role() == layout.EtcdNode {
		if !s.Layout.Naming.EtcdFilesByNode {
			return s.Service(layout.Etcd).Flag("name")
		}
		// In this layout the members are called etcd1, etcd2 and so on, and only their files bear the node's name.
		if file, named := strings.CutPrefix(path.Base(s.Service(layout.Etcd).Flag("peer-cert-file")), "member-"); named {
			return strings.TrimSuffix(file, ".pem")
		}
		return ""
	}
	// A kubelet that logs in as an administrator registers under its host's name.
	if s.Has(layout.KubeletFlags) && s.Certificates(s.KubeletCredential()) != nil {
		return strings.ToLower(strings.TrimSpace(s.Files[hostnameFile].Public))
	}
	return ""
}

// Fingerprint is that of the last bundle whose run finished here.
func (s *State) Fingerprint() string { return strings.TrimSpace(s.Files[fingerprintRecord].Public) }

// Recorded lists the files that bundles have delivered, and reports whether the machine has that record.
func (s *State) Recorded() (paths []string, found bool) {
	return readPathLines(s.Files[filesRecord].Public), s.Has(filesRecord)
}

// Unfinished lists the components that an earlier run has still to restart or to check, and reports whether there is such a run.
func (s *State) Unfinished() (components []layout.Component, found bool) {
	for _, file := range slices.Sorted(maps.Keys(s.Files)) {
		if name, isPending := strings.CutPrefix(file, pendingDir+"/"); isPending {
			found = true
			if component, isCheck := strings.CutSuffix(name, ".check"); isCheck {
				components = append(components, layout.Component(component))
			}
		}
	}
	return components, found
}

// MustRestart reports whether an earlier run has still to restart the component.
func (s *State) MustRestart(component layout.Component) bool {
	return s.Has(pendingDir + "/" + string(component) + ".restart")
}
