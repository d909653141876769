package change

import (
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// With keys on nodes, a bundle lacks the node's credentials. They are among the wanted files all the
// same: each either stays as the node has it, or is issued for a key that the node makes.

// Issuing says how certificates are issued for the keys that nodes make.
type Issuing struct {
	ClusterName string
	// Algorithm is empty, and Policy has no Life, where the user has no opinion on what exists.
	Algorithm pki.Algorithm
	Policy    renewal.Policy
	// Ends holds the latest date that each CA can give a certificate, as far as that is known.
	Ends map[profile.CAName]time.Time
	// Postpones says that the next phase follows in the same apply, and will renew all that is merely due.
	Postpones bool
}

// Leaf is a certificate or a kubeconfig whose key the node makes.
type Leaf struct {
	Profile string
	Spec    input.Maybe[pki.Spec]
	// Server is a kubeconfig's URL.
	Server input.Maybe[string]
	// WhileRead says that the node is to have it only for as long as one of its services names it.
	WhileRead bool
}

// WithLeaves adds their files, and a control plane's keys for tokens.
func (w Wanted) WithLeaves(leaves []Leaf) Wanted {
	places := placesOf(w.Layout)
	w.Files = slices.DeleteFunc(slices.Clone(w.Files), func(file File) bool {
		return file.Path == w.Layout.AccountKey.Path || file.Path == w.Layout.AccountPublicKeys.Path
	})
	for i, leaf := range leaves {
		slot, _ := w.Layout.Slot(leaf.Profile)
		for _, path := range pathsOf(slot) {
			file := places[path]
			if file.Path != path {
				file.Path, file.Flags = path, nil
			}
			if file.Digest, file.leaf = input.Unknown[string](), &leaves[i]; file.CertPath == "" && slot.Key.Path != "" {
				file.Names = input.Maybe[[]string]{Value: leaf.Spec.Value.Names.AsHosts().Strings(), Unknown: leaf.Spec.Unknown}
			} else if file.CertPath == "" {
				file.Server = leaf.Server
			}
			w.Files = append(w.Files, file)
		}
	}
	if w.Role == layout.ControlPlane {
		w.Files = append(w.Files, w.tokenKeyFiles(places)...)
	}
	return w
}

func pathsOf(slot layout.Slot) []string {
	return slices.DeleteFunc(slices.Concat([]string{slot.File.Path, slot.Key.Path}, slot.File.Copies, slot.Key.Copies), func(path string) bool { return path == "" })
}

// privateKeys are the paths of those whose public halves Decide goes by.
func (w Wanted) privateKeys() []string {
	var paths []string
	for _, file := range w.Files {
		if file.leaf != nil && file.CertPath != "" && file.Path == w.keyPathOf(file.leaf) {
			paths = append(paths, file.Path)
		}
	}
	if w.Issuing != nil && w.Role == layout.ControlPlane {
		paths = append(paths, TokenKeyPaths(w.Layout, w.Step)...)
	}
	return paths
}

func (w Wanted) keyPathOf(leaf *Leaf) string {
	slot, _ := w.Layout.Slot(leaf.Profile)
	return slot.Key.Path
}

// compareOwnFiles settles, for each file whose key no bundle brings, whether it stays.
func (d *draft) compareOwnFiles() {
	if d.Issuing == nil {
		return
	}
	d.Files = slices.DeleteFunc(slices.Clone(d.Files), func(file File) bool {
		return file.leaf != nil && file.leaf.WhileRead && (!d.s.Has(file.Path) || d.userOf(file.Path) == "")
	})
	reasons := map[*Leaf]string{}
	for i, file := range d.Files {
		switch {
		case file.leaf != nil:
			if _, judged := reasons[file.leaf]; !judged {
				reasons[file.leaf] = d.whyIssue(file)
			}
			file.why = reasons[file.leaf]
			file.stays = file.why == ""
		case file.tokenKey != nil:
			file.stays = pki.SameKey(file.tokenKey, d.s.PublicHalf(file.Path))
		}
		if file.stays {
			file.Digest, file.Certs = input.Known(d.s.Files[file.Path].Digest), d.s.Certificates(file.Path)
		}
		d.Files[i] = file
	}
}

// whyIssue is empty for a certificate or a kubeconfig that can stay.
func (d *draft) whyIssue(file File) string {
	slot, _ := d.Layout.Slot(file.leaf.Profile)
	old, ca := d.s.Certificates(file.Path), signerOf(slot)
	spec, known := file.leaf.Spec.Get()
	file.Server = input.Maybe[string]{} // followKubeconfig edits that without a new certificate
	switch {
	case !d.s.Has(file.Path):
		return "missing"
	case old == nil || d.expired(old) || !d.underSigner(ca, old) || known && namesDrift(hostsOf(old), file.Names.Value) != "":
		return d.whyCredential(file)
	case !slices.Contains(d.ownKeys(), node.Pin(old[0])):
		if why := d.whyCredential(file); why != renewed {
			return why
		}
		return "its key is made on the node"
	case d.isRevoked(old):
		return "revoked"
	case !known:
		return "if its settings differ"
	case spec.Drift(pki.SpecOf(old[0])) != nil:
		return strings.Join(spec.Drift(pki.SpecOf(old[0])), "; ")
	case slot.Key.Path != "" && !pki.SameKey(old[0].PublicKey, d.s.PublicHalf(slot.Key.Path)):
		return "its key is missing, or is another"
	case !d.copiesAgree(slot.File) || !d.copiesAgree(slot.Key):
		return "a copy is missing, or differs"
	case d.Issuing.Postpones:
		return ""
	case d.Issuing.Algorithm != "" && pki.AlgorithmOf(old[0].PublicKey) != d.Issuing.Algorithm:
		return "another key algorithm"
	case d.Trust[ca].Unknown && d.Step.Rotating() && !d.Step.BeginsRotation():
		return d.phase()
	case renewal.Passed(d.Issuing.RenewAt(ca, old[0]), d.Now) || d.Issuing.hasOtherLife(ca, old[0]):
		return renewed
	}
	return ""
}

func (d *draft) copiesAgree(place layout.File) bool {
	return !slices.ContainsFunc(place.Copies, func(path string) bool { return d.s.Files[path].Digest != d.s.Files[place.Path].Digest })
}

func (d *draft) ownKeys() []string { return strings.Fields(d.s.Files[node.OwnKeysRecord].Public) }

// lifeTolerance covers an issuer that backdates in its own way, or ends a certificate just before its own end.
const lifeTolerance = renewal.Backdate + time.Minute

// endsWithCA reports whether a new certificate could last no longer.
func (i Issuing) endsWithCA(ca profile.CAName, cert *x509.Certificate) bool {
	end, known := i.Ends[ca]
	return known && end.Sub(cert.NotAfter) <= lifeTolerance
}

// RenewAt is when a certificate comes due. One that ends with its CA waits for the CA to be renewed.
func (i Issuing) RenewAt(ca profile.CAName, cert *x509.Certificate) time.Time {
	if i.endsWithCA(ca, cert) {
		return cert.NotAfter
	}
	policy := i.Policy
	policy.MayBeCut = true
	return policy.RenewAt(pki.SpanOf(cert))
}

func (i Issuing) hasOtherLife(ca profile.CAName, cert *x509.Certificate) bool {
	excess := cert.NotAfter.Sub(cert.NotBefore) - i.Policy.Life
	return i.Policy.Life != 0 && (excess > lifeTolerance || excess < 0 && !i.endsWithCA(ca, cert))
}

// issueLeaf is for the certificate or the kubeconfig itself. Its key and its copies come with it.
func (d *draft) issueLeaf(file File) {
	slot, _ := d.Layout.Slot(file.leaf.Profile)
	if file.Path != slot.File.Path {
		return
	}
	issue := Issue{CA: signerOf(slot), Spec: file.leaf.Spec.Value, Algorithm: d.Issuing.Algorithm, Life: d.Issuing.Policy.NewLife(), File: d.placed(slot.File), Key: d.placed(slot.Key)}
	if issue.Algorithm == "" {
		issue.Algorithm = AlgorithmLike(d.s.Certificates(file.Path))
	}
	if slot.Key.Path == "" {
		issue.Config = kubeconfig.Config{ClusterName: d.Issuing.ClusterName, UserName: issue.Spec.CommonName, Trusted: d.Trust[profile.ClusterCA].Value}
		issue.Config.Server, _ = input.ParseEndpoint(file.Server.Value) // the URL is unknown, or was validated earlier
	}
	d.Issues = append(d.Issues, issue)
}

// AlgorithmLike is that of a certificate's key, if kubeadm can load another such, and otherwise the default.
func AlgorithmLike(certs pki.Certificates) pki.Algorithm {
	if certs != nil {
		if algorithm := pki.AlgorithmOf(certs[0].PublicKey); algorithm != pki.Ed25519 && slices.Contains(pki.Algorithms(), algorithm) {
			return algorithm
		}
	}
	return pki.ECDSAP256
}

// placed has the mode and the owner that a file gets on this node.
func (d *draft) placed(place layout.File) layout.File {
	place.Mode, place.Owner = d.modeFor(place), d.ownerFor(place)
	return place
}

func (d *draft) checkOpenSSL() {
	if d.s.LacksOpenSSL {
		d.refuse("it has no openssl, with which it makes its keys; install that")
	}
}

// listKept notes the certificates of the node's own that stay, by their paths.
func (d *draft) listKept() {
	d.Kept = map[string]pki.Certificates{}
	for _, file := range d.Files {
		if file.leaf != nil && file.stays && file.Certs != nil {
			d.Kept[file.Path] = file.Certs
		}
	}
}
