package audit

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// kubeconfigWithOtherCA finds what `kubeadm certs renew` has left after a change of CA (kubernetes/kubeadm#2027).
func kubeconfigWithOtherCA(m *machine) (found []Finding) {
	for _, u := range m.uses {
		if u.kubeconfig == "" {
			continue
		}
		config, cas := m.s.Kubeconfig(u.kubeconfig), m.trust(profile.ClusterCA)
		trust := config.Trusted
		if config.CAPath != "" {
			trust = m.s.Certificates(config.CAPath)
		}
		remedy := "put the base64 of " + m.trustPath(profile.ClusterCA) + " into its certificate-authority-data" + m.thenRestart(u)
		if m.managed() {
			remedy = byTerraform
		}
		// If the node has a sound API server certificate, check the kubeconfig's CA against that.
		served := m.useOf(profile.APIServerCert).certs
		isSound := cas.Anchor(served) != nil
		switch {
		case trust == nil || len(cas) == 0:
		case isSound && trust.Anchor(served) == nil, !isSound && !shareCA(trust, cas) && trust.Anchor(cas) == nil:
			found = append(found, m.finding(u.kubeconfig, remedy, "it does not trust the CA that signs the API server's certificate"))
		case !slices.ContainsFunc(trust, m.isUnexpired) && slices.ContainsFunc(cas, m.isUnexpired):
			found = append(found, m.finding(u.kubeconfig, remedy, "its copy of the cluster's CA expired on %s", day(trust[0].NotAfter)))
		}
	}
	return found
}

func (m *machine) isUnexpired(cert *x509.Certificate) bool { return !m.Now.After(cert.NotAfter) }

func isMaster(cert *x509.Certificate) bool {
	return slices.Contains(cert.Subject.Organization, profile.Masters)
}

// misplacedMasters finds the group that no authorizer can stop, in any kubeconfig but super-admin.conf.
func misplacedMasters(m *machine) (found []Finding) {
	const cause = "it logs in with the group " + profile.Masters + ", which passes every authorizer and cannot be revoked (CIS 5.1.7)"
	superAdmin, _ := m.s.Layout.Slot(superAdminProfile)
	judged := []string{superAdmin.File.Path}
	for _, u := range m.leaves() {
		if judged = append(judged, u.path); u.kubeconfig != "" && u.name != superAdminProfile && isMaster(u.certs[0]) {
			found = append(found, m.finding(u.path, m.makeAnew(u), cause))
		}
	}
	for _, file := range m.kubeconfigs() {
		if isMaster(m.s.Kubeconfig(file).Chain[0]) && !slices.Contains(judged, file) {
			found = append(found, m.finding(file, "delete it, and give its user a certificate with only the rights that it needs", cause))
		}
	}
	return found
}

// kubeconfigs are those with a client's certificate, in use or not.
func (m *machine) kubeconfigs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.s.Files)), func(file string) bool {
		return path.Dir(file) != layout.ConfigDir || path.Ext(file) != ".conf" || m.s.Kubeconfig(file).Chain == nil
	})
}

// guarded is a file whose mode and owner matter.
type guarded struct {
	path string
	// widest is the mode with all that may be allowed.
	widest fs.FileMode
	// owner may have it, beside root.
	owner string
	// modeRule and ownerRule are numbers of the CIS Kubernetes Benchmark 1.12, or empty where it has none.
	modeRule, ownerRule string
}

// guardedFiles are all in the PKI's directories, every kubeconfig, and whatever else is in use.
func (m *machine) guardedFiles() (files []guarded) {
	l := m.s.Layout
	// Only the keys in a CA's directory, and the files in use, are known to be secret.
	secret := map[string]bool{}
	for _, file := range slices.Collect(maps.Keys(m.s.Files)) {
		if slices.ContainsFunc(l.CAs, func(ca layout.CA) bool { return path.Dir(ca.Key.Path) == path.Dir(file) }) {
			secret[file] = path.Ext(file) == ".key" || strings.HasSuffix(file, "-key.pem")
		}
	}
	for _, u := range m.uses {
		secret[u.path] = secret[u.path] || u.path == u.keyPath
		secret[u.keyPath], secret[u.kubeconfig] = true, true
	}
	for _, file := range m.kubeconfigs() {
		secret[file] = true
	}
	for _, file := range slices.Sorted(maps.Keys(secret)) {
		if !m.s.Has(file) {
			continue
		}
		g := guarded{path: file, widest: layout.PublicMode}
		if secret[file] {
			g.widest = layout.SecretMode
		}
		for _, ca := range l.CAs {
			if path.Dir(ca.Key.Path) == path.Dir(file) {
				g.widest, g.owner = g.widest|ca.Key.Mode, ca.Key.Owner
			}
		}
		g.modeRule, g.ownerRule = m.cisRules(file, secret[file])
		files = append(files, g)
	}
	return files
}

func (m *machine) cisRules(file string, isSecret bool) (mode, owner string) {
	switch inPKI := strings.HasPrefix(file, m.s.Layout.PKIDir+"/"); {
	case file == m.trustPath(profile.ClusterCA) && !m.is(layout.ControlPlane):
		return "4.1.7", "4.1.8"
	case inPKI && isSecret:
		return "1.1.21", "1.1.19"
	case inPKI:
		return "1.1.20", "1.1.19"
	}
	rules := map[string][2]string{
		"admin.conf": {"1.1.13", "1.1.14"}, "super-admin.conf": {"1.1.13", "1.1.14"}, "scheduler.conf": {"1.1.15", "1.1.16"},
		"controller-manager.conf": {"1.1.17", "1.1.18"}, "kube-proxy.conf": {"4.1.3", "4.1.4"}, "kubelet.conf": {"4.1.5", "4.1.6"},
	}[path.Base(file)]
	return rules[0], rules[1]
}

func byRule(number string) string {
	if number == "" {
		return ""
	}
	return " (CIS " + number + ")"
}

// looseMode passes over the owner's own rights, which open the file to nobody.
func looseMode(m *machine) (found []Finding) {
	for _, g := range m.guardedFiles() {
		// A tree without owners is on a file system that has no modes either.
		if file := m.s.Files[g.path]; file.Mode&0o066&^g.widest != 0 && file.Owner != "" {
			found = append(found, m.finding(g.path, fmt.Sprintf("run `chmod %o` on it", file.Mode&g.widest),
				"its mode is %o, and should be %o or stricter%s", file.Mode, g.widest, byRule(g.modeRule)))
		}
	}
	return found
}

func wrongOwner(m *machine) (found []Finding) {
	const root = "root:root"
	for _, g := range m.guardedFiles() {
		user, _, _ := strings.Cut(g.owner, ":")
		if owner := m.s.Files[g.path].Owner; !slices.Contains([]string{"", root, g.owner, user + ":" + user}, owner) {
			found = append(found, m.finding(g.path, "run `chown "+cmp.Or(g.owner, root)+"` on it", "it belongs to %s%s", owner, byRule(g.ownerRule)))
		}
	}
	return found
}

// strayKey finds a key whose job is on other kinds of node, as after a copy of the whole directory.
func strayKey(m *machine) (found []Finding) {
	l := m.s.Layout
	stray := func(file, what string, belongs bool) {
		if !belongs && m.s.Has(file) {
			found = append(found, m.finding(file, "delete it here; if others may have read it, "+m.rotate(), "this %s node holds %s, which it does not need", m.roles[0], what))
		}
	}
	for _, ca := range l.CAs {
		stray(ca.Key.Path, "the key of the "+string(ca.Name)+" CA", m.is(layout.ControlPlane) || ca.Name == profile.EtcdCA && m.is(layout.EtcdNode))
	}
	stray(l.AccountKey.Path, "the key that signs service-account tokens", m.is(layout.ControlPlane))
	for _, slot := range l.Slots {
		// Network plugins use etcd with the first. kubeadm's guide to external etcd leaves the second on its hosts.
		mayStay := slot.Profile == profile.EtcdNodeCert || slot.Profile == profile.EtcdClientCert && m.is(layout.EtcdNode)
		stray(cmp.Or(slot.Key.Path, slot.File.Path), "the key of "+slot.Profile, m.is(slot.Roles...) || mayStay || slot.Profile == node.KubeletServerProfile)
	}
	// Where files bear a node's name, it may have got another's (kubernetes-sigs/kubespray#3579).
	own, _ := l.Slot(profile.EtcdNodeCert)
	for _, file := range slices.Sorted(maps.Keys(m.s.Files)) {
		isPlaced := slices.ContainsFunc(l.Files(), func(place layout.File) bool { return place.Path == file })
		if path.Dir(file) == path.Dir(own.Key.Path) && strings.HasSuffix(file, "-key.pem") && !isPlaced {
			stray(file, "another node's key for etcd", m.is(layout.ControlPlane, layout.EtcdNode))
		}
	}
	return found
}
