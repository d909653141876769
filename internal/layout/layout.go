// Package layout says where an installer keeps a node's PKI: for each file its path, mode
// and owner, the nodes that hold it, and the components and flags that read it.
//
// Start with Lookup. Another installer is another file like kubespray.go. Who a certificate
// is belongs to package profile, and checking a node's parts to package bundle.
package layout

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// Role is a kind of node.
type Role string

// The kinds of node.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
	EtcdNode     Role = "etcd"
)

// Component is a program that reads files from a bundle.
type Component string

// The components, named as their programs are.
const (
	Etcd              Component = "etcd"
	APIServer         Component = "kube-apiserver"
	ControllerManager Component = "kube-controller-manager"
	Scheduler         Component = "kube-scheduler"
	Kubelet           Component = "kubelet"
	KubeProxy         Component = "kube-proxy"
)

// EtcdEvents is a second etcd, which holds only events. It is the systemd unit of that name, and
// reads the first one's files. Few nodes have it, so it is none of Components.
const EtcdEvents Component = "etcd-events"

// Program is the component whose program and flags it has.
func (c Component) Program() Component {
	if c == EtcdEvents {
		return Etcd
	}
	return c
}

// Flag is a command-line flag, without its dashes, that names a file.
type Flag struct {
	Component Component
	Name      string
}

// The modes of files that hold no secret, and of those that do.
const (
	PublicMode fs.FileMode = 0o644
	SecretMode fs.FileMode = 0o600
)

// File is the place of one file.
type File struct {
	Path string
	Mode fs.FileMode
	// Owner is "user:group", or empty for root.
	Owner string
	Flags []Flag
	// Copies are further paths with the same content.
	Copies []string
}

// CA is the place of a CA. Only its Cert carries flags that grant trust, so that such a flag
// can only ever name a CA.
type CA struct {
	Name      profile.CAName
	Cert, Key File
	// Roles are the nodes that trust it.
	Roles []Role
}

// Slot is the place of one profile's credential.
type Slot struct {
	Profile string
	// File holds the certificate or the kubeconfig. Key is zero for a kubeconfig.
	File, Key File
	// Roles are the nodes that may hold it. Unless it is Optional they must, or else hold
	// the signer's key, with which the installer makes it.
	Roles    []Role
	Optional bool
	// EtcdMember marks what a control plane holds only while it runs etcd itself.
	EtcdMember bool
}

// Layout is one installer's.
type Layout struct {
	Name string
	// Node is the name that some of the paths hold, if any do.
	Node string
	// ServiceCIDR is the service range of a cluster that was given none.
	ServiceCIDR string
	// Naming says which names its files and certificates bear.
	Naming Naming
	// PKIDir is kubeadm's certificatesDir.
	PKIDir string
	// EtcdUnit says that etcd is the systemd unit of that name, and nothing that kubeadm knows of.
	EtcdUnit bool
	// Running says how the installer runs a node.
	Running Running
	// Inventory is nil unless the installer writes kubeadm's files itself.
	Inventory *Inventory

	CAs   []CA
	Slots []Slot
	// SigningCert holds the one certificate with which the controller manager signs. It cannot
	// be the cluster CA's own file, which has two during a rotation: the signer exits on that.
	SigningCert File
	// AccountKey signs service-account tokens, and AccountPublicKeys verify them.
	AccountKey, AccountPublicKeys File
}

// The installers.
const (
	KubeadmName   = "kubeadm"
	KubesprayName = "kubespray"
)

// Node is what a layout may need to know of a node to name its files.
type Node struct {
	Name string
	// ControlPlanes are the names of all the cluster's.
	ControlPlanes []string
}

// Lookup finds a layout by its name. The empty name is kubeadm's.
func Lookup(name string, node Node) (Layout, error) {
	switch strings.ToLower(input.Trim(name)) {
	case "", KubeadmName:
		return Kubeadm(), nil
	case KubesprayName:
		return Kubespray(node), nil
	}
	return Layout{}, fmt.Errorf("%s is not a layout; use %s or %s", input.Quote(name), KubeadmName, KubesprayName)
}

// Slot finds the place of a profile. A free-form profile has none, nor has another installer's.
func (l Layout) Slot(profileName string) (Slot, bool) {
	at := slices.IndexFunc(l.Slots, func(s Slot) bool { return s.Profile == profileName })
	if at < 0 {
		return Slot{}, false
	}
	return l.Slots[at], true
}
