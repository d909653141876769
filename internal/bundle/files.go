package bundle

import (
	"crypto/x509"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

func newFile(place layout.File, content string, certs ...*x509.Certificate) File {
	return File{File: userdata.File{Path: place.Path, Content: content, Mode: place.Mode, Owner: place.Owner}, Flags: place.Flags, Certs: certs}
}

// withCopies is newFile for a place that may have copies.
func withCopies(place layout.File, content string, certs ...*x509.Certificate) []File {
	files := []File{newFile(place, content, certs...)}
	for _, path := range place.Copies {
		files = append(files, newFile(layout.File{Path: path, Mode: place.Mode, Owner: place.Owner}, content, certs...))
	}
	return files
}

// layOut encodes everything afresh, so that how an input was spelled never reaches a node.
func (m *Material) layOut(role layout.Role, extras []userdata.File) ([]File, error) {
	files := m.caFiles(role)
	if key := m.ServiceAccountKey; !key.IsZero() {
		public, err := pki.EncodePublicKeys(m.ServiceAccountPublicKeys...)
		if err != nil {
			return nil, err
		}
		files = append(files, newFile(m.layout.AccountKey, key.PEM()), newFile(m.layout.AccountPublicKeys, public))
	}
	for _, c := range m.Credentials {
		if c.Config == nil {
			files = slices.Concat(files, withCopies(c.Slot.File, c.Chain.PEM(), c.Chain...), withCopies(c.Slot.Key, c.Key.PEM()))
			continue
		}
		text, err := c.Config.Encode()
		if err != nil {
			return nil, refuse(InputKubeconfigs, c.Slot.File.Path, err)
		}
		files = append(files, newFile(c.Slot.File, text, c.Chain...))
	}
	return addExtras(files, extras)
}

// addExtras returns all files, sorted by path.
func addExtras(files []File, extras []userdata.File) ([]File, error) {
	placed := plain(files)
	for _, extra := range extras {
		if other, found := userdata.Clash(placed, extra.Path); found {
			return nil, input.Blame("extra_files", "%q clashes with the bundle's %q; remove it, or give it another path", extra.Path, other.Path)
		}
		placed, files = append(placed, extra), append(files, File{File: extra})
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func (m *Material) caFiles(role layout.Role) []File {
	var files []File
	for _, ca := range m.layout.CAs {
		if !slices.Contains(ca.Roles, role) {
			continue
		}
		pair := m.CAs[ca.Name]
		ca.Cert.Flags = slices.DeleteFunc(slices.Clone(ca.Cert.Flags), func(f layout.Flag) bool { return !m.runs(f.Component, role) })
		files = append(files, newFile(ca.Cert, pair.Certs.PEM(), pair.Certs...))
		if pair.Key.IsZero() {
			continue
		}
		files = append(files, newFile(ca.Key, pair.Key.PEM()))
		if ca.Name == profile.ClusterCA {
			files = append(files, newFile(m.layout.SigningCert, pair.Certs[:1].PEM(), pair.Certs[0]))
		}
	}
	return files
}

// runs reports whether a node of this role runs component.
func (m *Material) runs(component layout.Component, role layout.Role) bool {
	switch role {
	case layout.Worker:
		return component == layout.Kubelet
	case layout.EtcdNode:
		return component == layout.Etcd
	default:
		return component != layout.Etcd || !m.ExternalEtcd
	}
}

// preflightErrors names the checks by which `kubeadm join` objects to files that are already there.
func (m *Material) preflightErrors(files []File, role layout.Role) []string {
	checked := []string{layout.ConfigDir + "/bootstrap-kubelet.conf", layout.ConfigDir + "/kubelet.conf"}
	if role == layout.Worker {
		checked = append(checked, m.layout.PKIDir+"/ca.crt")
	}
	var names []string
	for _, file := range files {
		if slices.Contains(checked, file.Path) {
			names = append(names, layout.FileCheck(file.Path))
		}
	}
	return names
}
