package audit

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// kind is what a file of certificates is for.
type kind int

const (
	// issued is a leaf that someone has to renew.
	issued kind = iota
	// rotated is a leaf that its kubelet renews through the cluster.
	rotated
	// selfSigned is the leaf that a kubelet serves for want of another, and that nobody verifies.
	selfSigned
	// trusted is a file of CAs, and signing the one CA with which the controller manager signs.
	trusted
	signing
)

// The names of uses that have a check of their own.
const (
	signerName        = "cluster-signer"
	superAdminProfile = "super-admin"
)

// use is a file of certificates that a machine uses, or should have.
type use struct {
	name string
	kind kind
	// ca is the one that it holds, or that signs it.
	ca profile.CAName
	// keyPath is path again for a file that holds both, and empty for a file of CAs.
	path, keyPath string
	// kubeconfig holds the certificate, or names its file.
	kubeconfig string
	// certs is nil if the file is missing or damaged.
	certs pki.Certificates
	// flags are those by which components read it.
	flags []layout.Flag
}

func (u use) isLeaf() bool { return u.kind != trusted && u.kind != signing }

// listed are the certificates whose dates count. A kubelet's file also holds the CA that it made for itself.
func (u use) listed() pki.Certificates {
	if u.kind == selfSigned {
		return u.certs[:min(1, len(u.certs))]
	}
	return u.certs
}

// leaves lists those that could be read.
func (m *machine) leaves() []use {
	return slices.DeleteFunc(slices.Clone(m.uses), func(u use) bool { return !u.isLeaf() || u.certs == nil })
}

func (m *machine) findUses() {
	l := m.s.Layout
	for _, ca := range l.CAs {
		m.addFiles(use{name: string(ca.Name) + "-ca", kind: trusted, ca: ca.Name}, ca.Cert, layout.File{})
	}
	m.addFiles(use{name: signerName, kind: signing, ca: profile.ClusterCA}, layout.File{Flags: l.SigningCert.Flags}, l.CA(profile.ClusterCA).Key)
	for _, slot := range l.Slots {
		row, _ := profile.Lookup(slot.Profile, profile.Leaf|profile.Kubeconfig) // a layout has only profiles of the catalogue
		switch u := (use{name: slot.Profile, ca: row.Signer}); {
		case row.Token || !m.is(slot.Roles...):
		case slot.Profile == node.KubeletServerProfile:
			m.addKubeletServer(u, slot)
		case row.Kind == profile.Kubeconfig:
			m.addKubeconfigs(u, slot)
		default:
			m.addFiles(u, slot.File, slot.Key)
		}
	}
}

// addFiles adds a use for each file that stands in a place.
func (m *machine) addFiles(u use, place, key layout.File) {
	paths, flags := m.named(place)
	for _, file := range paths {
		u.path, u.flags, u.keyPath = file, flags[file], key.Path
		u.certs, _ = pki.ParseCertificates(m.s.Files[file].Public)
		// A certificate's flags and its key's are in the same order.
		if u.flags != nil && key.Flags != nil {
			keyFlag := key.Flags[slices.Index(place.Flags, u.flags[0])]
			reader := m.s.Service(keyFlag.Component)
			u.keyPath = reader.HostPath(reader.Flag(keyFlag.Name))
		}
		m.uses = append(m.uses, u)
	}
}

func (m *machine) addKubeconfigs(u use, slot layout.Slot) {
	paths, flags := m.named(slot.File)
	for _, file := range paths {
		config := m.s.Kubeconfig(file)
		u.kubeconfig, u.path, u.keyPath, u.certs, u.flags, u.kind = file, file, file, config.Chain, flags[file], issued
		switch {
		case slot.Optional && !m.s.Has(file):
			continue // kube-proxy's is in its pod
		case m.s.IsAdminCopy(file):
			continue // its faults are those of admin.conf
		case path.IsAbs(config.CertPath):
			u.path, u.keyPath, u.certs = config.CertPath, cmp.Or(config.KeyPath, file), m.s.Certificates(config.CertPath)
		case config.Server != "" && !strings.Contains(m.s.Files[file].Public, "client-certificate-data"):
			continue // it logs in by other means
		case config.KeyPath != "":
			u.keyPath = config.KeyPath
		}
		// A kubelet with a certificate of its own still refuses to start once the one in its kubeconfig has expired (kubernetes/kubernetes#99645).
		if own := m.s.KubeletFile(node.KubeletClientLink); slot.Profile == profile.KubeletConfig && m.s.KubeletRotates() && (u.path == own || m.s.Has(own)) {
			if u.path != own {
				m.uses = append(m.uses, u)
			}
			u.kind, u.path, u.keyPath, u.certs = rotated, own, own, m.s.Certificates(own)
		}
		m.uses = append(m.uses, u)
	}
}

// addKubeletServer finds the certificate that the kubelet shows: one that it asked for, one that it was given, or one that it made.
func (m *machine) addKubeletServer(u use, slot layout.Slot) {
	kubelet, link := m.s.Service(layout.Kubelet), m.s.KubeletFile(node.KubeletServerLink)
	switch asks := kubelet.IsOn("rotate-server-certificates"); {
	case asks && m.s.Has(link):
		u.kind, u.path, u.keyPath = rotated, link, link
	case kubelet.Flag("tls-cert-file") != "" || !kubelet.Exists():
		m.addFiles(u, slot.File, slot.Key)
		return
	case asks:
		u.kind, u.path, u.keyPath = rotated, m.s.KubeletFile("kubelet-server.crt"), m.s.KubeletFile("kubelet-server.key")
	default:
		u.kind, u.path, u.keyPath = selfSigned, m.s.KubeletFile("kubelet.crt"), m.s.KubeletFile("kubelet.key")
	}
	if u.flags, u.certs = slot.File.Flags, m.s.Certificates(u.path); m.s.Has(u.path) {
		m.uses = append(m.uses, u)
	} else if u.kind == rotated && kubelet.Running {
		u.path, u.keyPath = link, link
		m.uses = append(m.uses, u)
	}
}

// readers names the programs that read a file. People's tools count for those that no component reads.
func (m *machine) readers(u use) []string {
	var names []string
	for _, flag := range u.flags {
		names = append(names, string(flag.Component))
	}
	for _, service := range m.s.InOrder() {
		mounts := func(mount node.Mount) bool { return mount.Host == cmp.Or(u.kubeconfig, u.path) }
		if service.IsOtherPod() && slices.ContainsFunc(service.Manifest.Mounts, mounts) {
			names = append(names, service.Title())
		}
	}
	if slot, isSlot := m.s.Layout.Slot(u.name); isSlot && slot.File.Flags == nil {
		names = append(names, map[profile.CAName]string{profile.ClusterCA: "kubectl", profile.EtcdCA: "etcdctl"}[u.ca])
	}
	return input.Set(names)
}
