package rollout

import (
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Certificate is the public facts of one on a node.
type Certificate struct {
	Path, Subject, Issuer string
	Names                 []string
	Expiry                time.Time
}

// Inventory holds certificates by node.
type Inventory map[string][]Certificate

// MostListed is the number of nodes up to which an output lists the workers' certificates. The plugin framework's
// time grows with the square of a resource's values: with a thousand workers listed, an idle plan takes 20 seconds.
const MostListed = 200

// Listed is the inventory for an output. Past MostListed, each worker's list is nil.
func (s State) Listed() Inventory {
	listed := maps.Clone(s.Inventory)
	for name := range listed {
		if isWorker := s.Nodes[name].Names == nil; isWorker && len(listed) > MostListed {
			listed[name] = nil
		}
	}
	return listed
}

// CertificateAt describes one in a file.
func CertificateAt(path string, cert *x509.Certificate) Certificate {
	return Certificate{path, cert.Subject.String(), cert.Issuer.String(), pki.SpecOf(cert).Names.Strings(), cert.NotAfter}
}

// recordCertificates fills in what a plan needs to find a renewal without a connection, and returns the node's inventory.
func (r *run) recordCertificates(m *machine, w change.Wanted, delivery *Delivery) (inventory []Certificate) {
	files := map[string]pki.Certificates{}
	maps.Copy(files, m.held)
	for _, file := range w.Files {
		if file.Certs != nil {
			files[file.Path] = file.Certs
		}
	}
	for _, path := range sortedKeys(files) {
		for _, cert := range files[path] {
			inventory = append(inventory, CertificateAt(path, cert))
			delivery.ExpiresAt = Earliest(delivery.ExpiresAt, cert.NotAfter)
		}
	}
	for _, slot := range w.Layout.Slots {
		if certs := m.held[slot.File.Path]; certs != nil {
			row, _ := profile.Lookup(slot.Profile, profile.Leaf|profile.Kubeconfig) // a layout has only profiles of the catalogue
			delivery.RenewAt = Earliest(delivery.RenewAt, r.cluster.Issuing.RenewAt(row.Signer, certs[0]))
			delivery.Keys = append(delivery.Keys, keyMark(certs[0].PublicKey))
		}
	}
	return inventory
}

// Earliest passes over times that are zero.
func Earliest(times ...time.Time) (first time.Time) {
	for _, at := range times {
		if first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first
}

// Times are when the first of the nodes' own certificates comes due, and when the first of any on them expires.
func (s State) Times() (renewAt, expiresAt time.Time) {
	for _, delivery := range s.Nodes {
		renewAt, expiresAt = Earliest(renewAt, delivery.RenewAt), Earliest(expiresAt, delivery.ExpiresAt)
	}
	return renewAt, expiresAt
}

func (g *goal) isDue(last Delivery) bool {
	return !last.RenewAt.IsZero() && renewal.Passed(last.RenewAt, g.now)
}

// changesOnRecord says, for a node that a plan cannot look at, what the state shows to be wrong with its certificates.
func (r *run) changesOnRecord(m *machine) (changes []change.Change) {
	if r.KeysOnNodes == nil || m.isNew {
		return nil
	}
	inventory, places := r.prior.Inventory[m.name], r.layoutOf(m)
	for _, leaf := range m.leaves {
		slot, _ := places.Slot(leaf.Profile)
		at := slices.IndexFunc(inventory, func(cert Certificate) bool { return cert.Path == slot.File.Path })
		if at < 0 || leaf.Spec.Unknown {
			continue
		}
		if drift := pki.SetDrift("SANs", inventory[at].Names, leaf.Spec.Value.Names.Strings()); drift != nil {
			changes = append(changes, change.Change{What: leaf.Profile, Why: strings.Join(drift, "")})
		}
	}
	if r.isDue(r.prior.Nodes[m.name]) {
		changes = append(changes, change.Change{What: "its certificates", Why: "renewed"})
	}
	return changes
}
