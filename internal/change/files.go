package change

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// differs reports whether the node's file has other content, or may turn out to.
func (d *draft) differs(file File) bool {
	have, exists := d.s.Files[file.Path]
	switch digest, known := file.Digest.Get(); {
	case !exists:
		return true
	case file.leaf != nil || file.tokenKey != nil:
		return !file.stays
	case known:
		return have.Digest != digest
	case file.CertPath == d.Layout.AccountPublicKeys.Path || file.Path == d.Layout.AccountPublicKeys.Path:
		return d.tokenKeysDiffer(d.s, file.CertPath != "")
	case file.CertPath != "":
		cert, _ := d.file(file.CertPath)
		return d.differs(cert)
	}
	return true
}

// neverLooser returns the wanted mode without any right to read or write that the file does not grant now.
// Whoever cannot read the file may not run it either.
func neverLooser(wanted, present fs.FileMode) fs.FileMode {
	withheld := 0o066 &^ present
	return wanted &^ withheld &^ (withheld & 0o044 >> 2)
}

// modeFor is the one that a file gets.
func (d *draft) modeFor(place layout.File) fs.FileMode {
	if have, exists := d.s.Files[place.Path]; exists {
		return neverLooser(place.Mode, have.Mode)
	}
	return place.Mode
}

// ownerFor is empty until the installer has made the user.
func (d *draft) ownerFor(place layout.File) string {
	if user, _, _ := strings.Cut(place.Owner, ":"); slices.Contains(d.s.Users, user) {
		return place.Owner
	}
	return ""
}

func (d *draft) writeFiles() {
	for _, file := range d.Files {
		switch {
		// kubeadm deletes it once the node has joined.
		case file.Path == node.BootstrapKubeconfig && d.s.Has(node.KubeletKubeconfig):
		case file.Path == node.KubeletKubeconfig && d.keepsKubeletConf:
		case file.stays && file.Server != input.Known(""): // see followKubeconfig
		default:
			d.writeFile(file)
		}
	}
}

func (d *draft) writeFile(file File) {
	have, mode, owner := d.s.Files[file.Path], d.modeFor(file.File), d.ownerFor(file.File)
	if _, isCredential := d.places[file.Path]; mode != file.Mode && !isCredential && d.Bundle != nil && d.s.Fingerprint() != d.Bundle.Fingerprint() {
		d.warn("%s stays at the mode %04o, since a rollout never loosens a file's mode; for %04o, run chmod on the node", file.Path, uint32(mode), uint32(file.Mode))
	}
	switch {
	case d.differs(file):
		d.explain(file)
		d.replace(file.File)
		if server, known := file.Server.Get(); known && server != "" {
			d.switchServer(file.Path, server)
		}
	case have.Mode != mode:
		d.change(file.Title, "another mode")
	case owner != "" && have.Owner != owner:
		d.change(file.Title, "another owner")
	default:
		return
	}
	switch write := (userdata.File{Path: file.Path, Content: file.Content, Mode: mode, Owner: owner}); {
	case file.stays:
		d.Orders.Edits = append(d.Orders.Edits, node.Edit{Path: file.Path, Mode: mode, Owner: owner})
	case file.leaf != nil:
		d.issueLeaf(file)
	case file.tokenKey != nil:
		d.TokenKeyWrites = append(d.TokenKeyWrites, TokenKeyWrite{write, file.tokenKey})
	default:
		d.Orders.Writes = append(d.Orders.Writes, write)
	}
}

// replace notes that a file gets other content.
func (d *draft) replace(place layout.File) {
	d.replaced[place.Path] = place.Flags
	if len(place.Flags) > 0 && d.expired(d.s.Certificates(place.Path)) {
		d.Orders.Expired = true
	}
}

// switchServer notes where a kubeconfig that is in use will lead.
func (d *draft) switchServer(kubeconfig, server string) {
	old := d.s.Kubeconfig(kubeconfig).Server
	if old != "" && !sameServer(old, server) && d.s.Joined(d.Role) && !slices.Contains(d.servers, server) {
		d.servers = append(d.servers, server)
	}
}

// delivered lists what bundles have put on the node. One that has run no script has no record,
// and then only these files show by themselves that they came with its user-data.
func (d *draft) delivered() []string { return deliveredTo(d.s) }

func deliveredTo(s *node.State) []string {
	paths, recorded := s.Recorded()
	if recorded {
		return paths
	}
	booted := s.Has(startScript)
	if s.Has(s.Layout.SigningCert.Path) {
		paths = append(paths, s.Layout.SigningCert.Path)
		for _, ca := range s.Layout.CAs {
			if booted || ca.Name == profile.ClusterCA {
				paths = append(paths, ca.Key.Path)
			}
		}
	}
	// The module gives it to the founding node, unless kubeadm is to issue everything there.
	superAdmin, _ := s.Layout.Slot(superAdminProfile)
	serving, _ := s.Layout.Slot(node.KubeletServerProfile)
	if booted && s.Has(serving.File.Path) && s.Has(superAdmin.File.Path) {
		paths = append(paths, superAdmin.File.Path)
	}
	return paths
}

// removeFiles takes away what a bundle delivered and this one lacks.
func (d *draft) removeFiles() {
	for _, file := range d.delivered() {
		place, placed := d.places[file]
		isKey := slices.ContainsFunc(d.Layout.CAs, func(ca layout.CA) bool { return ca.Key.Path == file })
		// While the bundle is unknown, only these files are certain to be missing from it.
		leaves := d.Bundle != nil || isKey && !d.CAKeys
		if !leaves || d.has(file) || !d.s.Has(file) || d.installerNeeds(file) || d.copiesAdmin(file) {
			continue
		}
		switch user := d.userOf(file); {
		case user != "" && isKey:
			d.refuse("%s names %s, so that key cannot leave the node; remove that reference, or keep deliver_ca_keys", user, file)
		case user != "":
			d.Orders.Record.Retained = append(d.Orders.Record.Retained, file)
			d.warn("%s is no longer in the bundle, but stays while %s names it", file, user)
		default:
			if !placed {
				place.Title = strings.TrimPrefix(file, layout.ConfigDir+"/")
			}
			d.change(place.Title, "removed")
			d.Orders.Removals = append(d.Orders.Removals, file)
		}
	}
}

// installerNeeds is for a file that kubeadm is to issue from now on.
func (d *draft) installerNeeds(file string) bool {
	return slices.ContainsFunc(d.Layout.Slots, func(slot layout.Slot) bool {
		return !slot.Optional && slices.Contains(slot.Roles, d.Role) && (slot.File.Path == file || slot.Key.Path == file)
	})
}

// userOf names a service that will still be given the file, or is empty.
func (d *draft) userOf(file string) string {
	for _, service := range d.s.InOrder() {
		after := d.after(service)
		names := func(flag node.Flag) bool {
			return mentions(flag.Value, file) || path.IsAbs(flag.Value) && after.HostPath(flag.Value) == file
		}
		mounts := after.Manifest != nil && slices.ContainsFunc(after.Manifest.Mounts, func(m node.Mount) bool { return m.Host == file })
		if after.Exists() && (mounts || slices.ContainsFunc(after.Flags, names) && file != node.BootstrapKubeconfig) {
			return after.Title()
		}
	}
	if mentions(cmp.Or(d.kubeletConfig, d.s.Files[d.s.KubeletConfigPath()].Public), file) {
		return d.s.KubeletConfigPath()
	}
	return ""
}

// mentions reports whether a path stands in a flag's value or in settings, and not only as the start of a longer one.
func mentions(text, file string) bool {
	return slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n,:=\"'{}[]", r) }), file)
}
