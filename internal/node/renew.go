package node

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// RenewScript returns the script by which people bring a running node to a bundle themselves.
func RenewScript(b *bundle.Bundle) string {
	var (
		given                                shellText
		paths, files, certificates, expiring []string
	)
	for _, file := range b.Files {
		restarts, reloads := layout.Readers(file.Flags)
		paths = append(paths, file.Path)
		files = append(files, userdata.ShellArguments(file.File)+" "+words(spaced(restarts), spaced(reloads), file.Owner))
		if len(file.Certs) == 0 {
			continue
		}
		cert, tail := file.Certs[0], ""
		if pki.IsCA(cert) {
			tail = KeyTail(cert.PublicKey)
		}
		certificates = append(certificates, words(file.Path, stamp(cert.NotBefore), stamp(cert.NotAfter), tail))
		if len(file.Flags) > 0 {
			expiring = append(expiring, file.Path)
		}
	}
	node, commonName := identity(b)
	copies, backups := installersFiles(b)
	cluster := b.Material.CAs[profile.ClusterCA].Certs
	given.variable("fingerprint", b.Fingerprint())
	given.variable("paths", pathLines(paths))
	given.variable("signers", spaced(Signers(b)))
	given.variable("components", spaced(layout.Components()))
	given.variable("kubelet_pki", layout.KubeletPKIDir)
	given.variable("role", string(b.Role))
	given.variable("pki", b.Layout.PKIDir)
	given.variable("installers_kubelet_config", b.Layout.Running.KubeletConfig)
	given.variable("playbook", b.Layout.Running.Playbook)
	given.variable("names_files", yesIf(b.Layout.Naming.EtcdFilesByNode))
	given.variable("node", node)
	given.variable("common_name", fmt.Sprintf("%02x%x", len(commonName), commonName))
	given.variable("signer_id", keyIDs(cluster[:min(1, len(cluster))]))
	given.variable("trusted_ids", keyIDs(cluster))
	given.variable("expiring", pathLines(expiring))
	given.variable("admin_stand_in", adminStandIn(b))
	given.variable("installers_files", pathLines(slices.Concat(copies, slices.Sorted(maps.Values(backups)))))
	given.list("each_admin_copy", quotedRows(copies))
	given.list("each_backup", backupRows(backups))
	given.list("each_file", files)
	given.list("each_certificate", certificates)
	given.list("each_trust", trustRows(b))
	given.list("each_served", servedRows(b))
	given.list("each_kubeadm_file", kubeadmRows(b))
	given.list("each_other_layout", otherLayoutRows(b.Layout))
	return assemble("renew.sh", &given)
}

func delivers(b *bundle.Bundle, path string) bool {
	return slices.ContainsFunc(b.Files, func(file bundle.File) bool { return file.Path == path })
}

// installersFiles are the copies and backups that an installer makes of a control plane's credentials.
func installersFiles(b *bundle.Bundle) (adminCopies []string, backups map[string]string) {
	if b.Role != layout.ControlPlane {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Clone(b.Layout.Running.AdminCopies), func(path string) bool { return delivers(b, path) }), b.Layout.Running.Backups
}

// adminStandIn is empty unless the node needs one.
func adminStandIn(b *bundle.Bundle) string {
	if path := b.Layout.Running.AdminStandIn; b.Role == layout.ControlPlane && !delivers(b, path) && !delivers(b, b.Layout.CA(profile.ClusterCA).Key.Path) {
		return path
	}
	return ""
}

func backupRows(backups map[string]string) []string {
	var rows []string
	for _, path := range slices.Sorted(maps.Keys(backups)) {
		rows = append(rows, words(path, backups[path]))
	}
	return rows
}

func stamp(at time.Time) string { return at.UTC().Format("20060102150405") }

// Signers are the tails of the keys that sign in a bundle.
func Signers(b *bundle.Bundle) []string {
	var tails []string
	for _, ca := range trustedCAs(b) {
		tails = append(tails, KeyTail(b.Material.CAs[ca.Name].Certs[0].PublicKey))
	}
	if keys := b.Material.ServiceAccountPublicKeys; len(keys) > 0 {
		tails = append(tails, KeyTail(keys[0]))
	}
	return tails
}

func trustedCAs(b *bundle.Bundle) []layout.CA {
	return slices.DeleteFunc(slices.Clone(b.Layout.CAs), func(ca layout.CA) bool { return !slices.Contains(ca.Roles, b.Role) })
}

// keyIDs lists the bytes by which certificates name these issuers (RFC 5280, 4.2.1.1).
func keyIDs(cas pki.Certificates) string {
	var ids []string
	for _, ca := range cas {
		id := "-"
		if len(ca.SubjectKeyId) > 0 {
			id = fmt.Sprintf("80%02x%x", len(ca.SubjectKeyId), ca.SubjectKeyId)
		}
		ids = append(ids, id)
	}
	return strings.Join(ids, " ")
}

func trustRows(b *bundle.Bundle) []string {
	var rows []string
	for _, ca := range trustedCAs(b) {
		var keys []string
		for _, cert := range b.Material.CAs[ca.Name].Certs {
			keys = append(keys, KeyTail(cert.PublicKey)+":"+stamp(cert.NotBefore))
		}
		rows = append(rows, words(ca.Cert.Path, ca.Key.Path, spaced(keys)))
	}
	var keys []string
	for _, key := range b.Material.ServiceAccountPublicKeys {
		keys = append(keys, KeyTail(key)+":")
	}
	if keys == nil {
		return rows
	}
	return append(rows, words(b.Layout.AccountPublicKeys.Path, b.Layout.AccountKey.Path, spaced(keys)))
}

func servedRows(b *bundle.Bundle) []string {
	var rows []string
	for _, slot := range b.Layout.Slots {
		credential, given := b.Material.Credential(slot.Profile)
		for _, flag := range slot.File.Flags {
			if given && flag.Serves() {
				rows = append(rows, words(string(flag.Component), slot.File.Path, Pin(credential.Chain[0]), flag.Name))
			}
		}
	}
	return rows
}

func kubeadmRows(b *bundle.Bundle) []string {
	var rows []string
	for _, slot := range b.LeftToInstaller() {
		row, _ := profile.Lookup(slot.Profile, profile.Leaf|profile.Kubeconfig) // a layout has only profiles of the catalogue
		restarts, _ := layout.Readers(slot.File.Flags)
		for _, path := range []string{slot.File.Path, slot.Key.Path} {
			if path != "" {
				rows = append(rows, words(path, yesIf(!slot.Optional), spaced(restarts), b.Layout.CA(row.Signer).Cert.Path, keyIDs(b.Material.CAs[row.Signer].Certs)))
			}
		}
	}
	return rows
}

func otherLayoutRows(l layout.Layout) []string {
	var rows []string
	for _, other := range l.Others() {
		rows = append(rows, words(other.CA(profile.ClusterCA).Cert.Path, other.CA(profile.EtcdCA).Cert.Path, other.Advice()))
	}
	return rows
}

// identity is the name of the one node that the bundle is for, and its certificates' common name.
// Both are empty if nothing tells, as for a pool.
func identity(b *bundle.Bundle) (node, commonName string) {
	m, files, role := b.Material, b.Files, b.Role
	if peer, given := m.Credential("etcd-peer"); given && role == layout.EtcdNode {
		return peer.Chain[0].Subject.CommonName, peer.Chain[0].Subject.CommonName
	}
	if member, given := m.Credential(profile.EtcdMemberCert); given && role == layout.EtcdNode {
		return b.Layout.Node, member.Chain[0].Subject.CommonName
	}
	for _, credential := range m.Credentials {
		if credential.Chain == nil {
			continue
		}
		if node, isNode := profile.NodeOf(credential.Chain[0]); isNode {
			return node, credential.Chain[0].Subject.CommonName
		}
	}
	// Where kubeadm issues everything, only its configuration has the name.
	at := slices.IndexFunc(files, func(file bundle.File) bool { return file.Path == layout.ConfigDir+"/kubeadm.yaml" })
	if at < 0 || role == layout.EtcdNode {
		return "", ""
	}
	for document := range strings.SplitSeq(files[at].Content, "\n---\n") {
		var config struct{ NodeRegistration struct{ Name string } }
		// A name with braces is for cloud-init or a script to fill in.
		if yaml.Unmarshal([]byte(document), &config) == nil && config.NodeRegistration.Name != "" && !strings.ContainsAny(config.NodeRegistration.Name, "{$") {
			return config.NodeRegistration.Name, "system:node:" + config.NodeRegistration.Name
		}
	}
	return "", ""
}
