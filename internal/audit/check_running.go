package audit

import (
	"crypto/x509"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// notLoaded finds a file that was renewed while its process goes on with the old one. A server shows
// what it has. Any other reader that does not reload has what was there when it started.
func notLoaded(m *machine) (found []Finding) {
	for _, u := range m.uses {
		var behind []layout.Component
		for _, check := range m.servedChecks(u) {
			if m.s.Outcomes[check.ID()] == node.OtherKey {
				behind = append(behind, check.Component)
				found = append(found, m.finding(u.path, m.restart(check.Component), "%s does not yet serve the certificate in this file", check.Component))
			}
		}
		restart, _ := layout.Readers(u.flags)
		for _, component := range restart {
			if u.kind != rotated && u.kind != selfSigned && !slices.Contains(behind, component) && m.renewedSince(u, m.s.Service(component).Started) {
				found = append(found, m.finding(u.path, m.restart(component), "it was renewed after %s started, which still has the old one", component))
			}
		}
	}
	return found
}

// renewedSince asks for both a newer file and a newer certificate, since a file may be copied or touched and stay the same.
func (m *machine) renewedSince(u use, started time.Time) bool {
	const rounding = 2 * time.Second // a start and a file's time are each cut to the second
	if started.IsZero() || !m.s.Files[u.path].ModTime.After(started.Add(rounding)) {
		return false
	}
	return slices.ContainsFunc(u.certs, func(cert *x509.Certificate) bool {
		// A CA from openssl starts when it is made, and its readers start seconds later.
		issuedAt := cert.NotBefore
		if u.isLeaf() {
			issuedAt = issuedAt.Add(renewal.Backdate)
		}
		// Older kubeadm starts a leaf when its CA starts, and gives it a year from its issue.
		if ca := m.trust(u.ca).Anchor(u.certs); u.isLeaf() && ca != nil && ca.NotBefore.Equal(cert.NotBefore) {
			issuedAt = cert.NotAfter.Add(-renewal.Year)
		}
		return issuedAt.After(started)
	})
}

// unhealthy finds a component that does not answer, or whose credential the API does not take.
func unhealthy(m *machine) (found []Finding) {
	for _, fault := range change.Faults(m.roles[0], m.s) {
		found = append(found, m.finding("", "mend the node's other faults, and read the component's log", "%s", fault))
	}
	return found
}

// strayManifest finds a backup from which the kubelet may start a component with its old flags and files.
func strayManifest(m *machine) (found []Finding) {
	for _, file := range slices.Sorted(maps.Keys(m.s.Files)) {
		if path.Dir(file) != layout.ManifestDir {
			continue
		}
		copied, err := node.ParseManifest(file, m.s.Files[file].Public)
		if err != nil {
			continue
		}
		if own := m.s.Service(layout.Component(copied.Name)).Manifest; own != nil && own.Path != file && own.Namespace == copied.Namespace {
			found = append(found, m.finding(file, "move it out of "+layout.ManifestDir, "it is a second manifest of %s, and the kubelet may run either, whatever their names end in", copied.Name))
		}
	}
	return found
}

// kubeletLinkIsFile finds what a copy of the node's files makes of a link (kubernetes/website#28312). In a tree, that may be the copy's doing.
func kubeletLinkIsFile(m *machine) (found []Finding) {
	for _, u := range m.leaves() {
		isCurrent := slices.Contains([]string{node.KubeletClientLink, node.KubeletServerLink}, path.Base(u.path))
		if u.kind == rotated && isCurrent && !m.s.Files[u.path].IsLink && !m.s.Now.IsZero() {
			found = append(found, m.finding(u.path, "give the file another name in that directory, and make this one a symbolic link to it",
				"it is a file where the kubelet expects a link, so the kubelet cannot renew it"))
		}
	}
	return found
}

// kubeletRefused finds a kubelet that API servers which verify kubelets do not accept, so that logs and exec fail there.
func kubeletRefused(all machines) (found []Finding) {
	servers := all.controlPlanes()
	for _, m := range all {
		u := m.useOf(node.KubeletServerProfile)
		refuses := func(server *machine) bool {
			files := server.s.Service(layout.APIServer).Reads(node.KubeletCAFlag)
			return files != nil && server.s.Certificates(files[0]).Anchor(u.certs) == nil
		}
		if u.certs != nil && slices.ContainsFunc(servers, refuses) {
			found = append(found, m.finding(u.path, "give the kubelet a certificate from the cluster's CA, with serverTLSBootstrap or by a rollout",
				"the API server verifies kubelets by its --%s, and that CA did not sign this one; logs and exec fail on this node", node.KubeletCAFlag))
		}
	}
	return found
}

// unfinishedRenewal finds what a script of ours has left for its next run.
func unfinishedRenewal(m *machine) []Finding {
	if _, found := m.s.Unfinished(); found {
		return []Finding{m.finding("", "run `terraform apply` or the node's renewal script again", "a renewal began here, and has not finished")}
	}
	return nil
}
