package change

import (
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const renewed = "renewed"

// explain says why a file gets other content.
func (d *draft) explain(file File) {
	if cert, paired := d.file(file.CertPath); paired && d.differs(cert) && cert.Title == file.Title {
		return // a key goes with its certificate
	}
	at := slices.IndexFunc(d.Layout.CAs, func(ca layout.CA) bool { return ca.Cert.Path == file.Path })
	_, placed := d.places[file.Path]
	switch {
	case file.why != "":
		d.change(file.Title, file.why)
	case file.isSpare:
		d.change(file.Title, d.phase())
	case !d.s.Has(file.Path):
		d.change(file.Title, "missing")
	case file.Profile != "":
		d.change(file.Title, d.whyCredential(file))
	case at >= 0:
		d.change(file.Title, d.whyCA(d.Layout.CAs[at].Name))
	case placed && (d.Step.Rotating() || d.EndsRotation):
		d.change(file.Title, d.phase())
	default:
		d.change(file.Title, "other content")
	}
}

func (d *draft) phase() string {
	switch {
	case d.Step.BeginsRotation():
		return "old and new CAs are trusted"
	case d.Step.Rotating():
		return "the new CAs sign"
	}
	return "the other CAs leave"
}

func (d *draft) whyCA(ca profile.CAName) string {
	have, want := d.s.Trust(ca), d.Trust[ca]
	sameKeys := slices.EqualFunc(have, want.Value, pki.SameCA)
	switch {
	case have == nil:
		return "damaged"
	case d.expired(have):
		return "expired"
	case (d.Step.Rotating() || d.EndsRotation) && !sameKeys:
		return d.phase()
	case !want.Unknown && (!sameKeys || have.PEM() == want.Value.PEM()):
		return "other content"
	}
	return renewed
}

func (d *draft) whyCredential(file File) string {
	old, config := d.s.Certificates(file.Path), d.s.Kubeconfig(file.Path)
	row, _ := profile.Lookup(file.Profile, profile.Leaf|profile.Kubeconfig) // a layout has only profiles of the catalogue
	names, server := namesDrift(hostsOf(old), file.Names.Value), file.Server.Value
	trust := d.Trust[profile.ClusterCA]
	switch {
	case config.CertPath != "":
		return "in place of the kubelet's own"
	case old == nil:
		return "other content"
	case file.Profile == profile.KubeletConfig && !isKubelets(old):
		return "it is not a kubelet's"
	case !file.Names.Unknown && file.Names.Value != nil && names != "":
		return names
	case server != "" && !sameServer(config.Server, server):
		return "leads to " + server
	case d.expired(old):
		return "expired"
	case !d.underSigner(row.Signer, old), config.Server != "" && (d.Step.Rotating() || d.EndsRotation) && (trust.Unknown || !slices.EqualFunc(config.Trusted, trust.Value, pki.SameCA)):
		return d.phase()
	case madeByKubeadm(old[0]):
		return "taken over from kubeadm"
	case file.Certs != nil && old[0].Equal(file.Certs[0]):
		return "other content"
	}
	return renewed
}

// namesDrift is empty if there is none.
func namesDrift(have, want []string) string {
	return strings.Join(pki.SetDrift("SANs", have, want), "")
}

// isKubelets reports whether the certificate names a node.
func isKubelets(certs pki.Certificates) bool {
	if certs == nil {
		return false
	}
	_, isNode := profile.NodeOf(certs[0])
	return isNode
}
