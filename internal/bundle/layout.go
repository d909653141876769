package bundle

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

const (
	publicMode fs.FileMode = 0o644
	secretMode fs.FileMode = 0o600
)

func newFile(path, content string, mode fs.FileMode, flags []profile.Flag, certs ...pki.Certificates) File {
	return File{File: userdata.File{Path: path, Content: content, Mode: mode}, Flags: flags, Certs: slices.Concat(certs...)}
}

// layOut encodes everything afresh, so that how an input was spelled never reaches a node.
func (m *Material) layOut(role profile.Role, extras []userdata.File) ([]File, error) {
	files := m.caFiles(role)
	if key := m.ServiceAccountKey; !key.IsZero() {
		public, err := pki.EncodePublicKeys(m.ServiceAccountPublicKeys...)
		if err != nil {
			return nil, err
		}
		signing, verifying := profile.ServiceAccountKey(), profile.ServiceAccountPublicKeys()
		files = append(files, newFile(signing.Path, key.PEM(), secretMode, signing.Flags), newFile(verifying.Path, public, publicMode, verifying.Flags))
	}
	for _, c := range m.Credentials {
		p := c.Profile
		if c.Config == nil {
			files = append(files, newFile(p.File(), c.Chain.PEM(), publicMode, p.Flags, c.Chain), newFile(p.Path+".key", c.Key.PEM(), secretMode, p.KeyFlags))
			continue
		}
		text, err := c.Config.Encode()
		if err != nil {
			return nil, refuse(InputKubeconfigs, p.File(), err)
		}
		files = append(files, newFile(p.File(), text, secretMode, p.Flags, c.Chain))
	}
	return addExtras(files, extras)
}

// addExtras returns all files, sorted by path.
func addExtras(files []File, extras []userdata.File) ([]File, error) {
	placed := plain(files)
	for _, extra := range extras {
		if other, found := userdata.Clash(placed, extra.Path); found {
			return nil, pki.Blame("extra_files", "%q clashes with the bundle's %q; remove it, or give it another path", extra.Path, other.Path)
		}
		placed, files = append(placed, extra), append(files, File{File: extra})
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func (m *Material) caFiles(role profile.Role) []File {
	var files []File
	for _, ca := range profile.CAs() {
		if !slices.Contains(ca.Roles, role) {
			continue
		}
		issuer := m.CAs[ca.Name]
		flags := slices.DeleteFunc(ca.Flags, func(f profile.Flag) bool { return !m.runs(f.Component, role) })
		files = append(files, newFile(ca.Path+".crt", issuer.Certs.PEM(), publicMode, flags, issuer.Certs))
		switch {
		case issuer.Key.IsZero():
		case ca.Name == profile.ClusterCA:
			cert, key := profile.SigningCert(), profile.SigningKey()
			files = append(files,
				newFile(cert.Path, issuer.Certs[:1].PEM(), publicMode, cert.Flags, issuer.Certs[:1]),
				newFile(key.Path, issuer.Key.PEM(), secretMode, key.Flags))
		default:
			files = append(files, newFile(ca.Path+".key", issuer.Key.PEM(), secretMode, nil))
		}
	}
	return files
}

// runs reports whether a node of this role runs component.
func (m *Material) runs(component profile.Component, role profile.Role) bool {
	switch role {
	case profile.Worker:
		return component == profile.Kubelet
	case profile.EtcdNode:
		return component == profile.Etcd
	default:
		return component != profile.Etcd || !m.ExternalEtcd
	}
}

// preflightErrors names the checks by which `kubeadm join` objects to files that are already there.
func preflightErrors(files []File, role profile.Role) []string {
	checked := []string{profile.ConfigDir + "/bootstrap-kubelet.conf", profile.ConfigDir + "/kubelet.conf"}
	if role == profile.Worker {
		checked = append(checked, profile.PKIDir+"/ca.crt")
	}
	var names []string
	for _, file := range files {
		if slices.Contains(checked, file.Path) {
			names = append(names, "FileAvailable-"+strings.ReplaceAll(file.Path, "/", "-"))
		}
	}
	return names
}
