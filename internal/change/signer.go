package change

import (
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// The flags of the controller manager's signer.
const (
	SigningCertFlag = "cluster-signing-cert-file"
	SigningKeyFlag  = "cluster-signing-key-file"
)

// signsWith reports whether the node's controller manager signs with the key at a path.
func signsWith(s *node.State, key string) bool {
	return slices.ContainsFunc(s.Service(layout.ControllerManager).Reads(SigningKeyFlag), func(path string) bool { return s.Leads(path, key) })
}

// decideSigner has the controller manager's signer follow the CA's key onto the node and off it.
func (d *draft) decideSigner() {
	if d.Role != layout.ControlPlane {
		return
	}
	ca, flags := d.Layout.CA(profile.ClusterCA), d.manifestFlags(layout.ControllerManager)
	trust, cert := d.Trust[profile.ClusterCA], flags.Last(SigningCertFlag)
	switch {
	// kubeadm leaves the flags empty where it finds no key.
	case d.CAKeys && cert == "":
		d.setSignerFlag("the signer is turned on", SigningCertFlag, d.Layout.SigningCert.Path)
		if flags.Last(SigningKeyFlag) == "" {
			d.setSignerFlag("the signer is turned on", SigningKeyFlag, ca.Key.Path)
		}
	// The signer exits on a file with two certificates, and plain kubeadm gives it ca.crt.
	case d.CAKeys && cert == ca.Cert.Path && (len(trust.Value) > 1 || trust.Unknown && d.Step.Rotating()):
		d.setSignerFlag("it cannot sign with two CAs", SigningCertFlag, d.Layout.SigningCert.Path)
	case !d.CAKeys && losesCAKeys(d.s):
		d.removeSigner()
	case !d.CAKeys && cert == ca.Cert.Path && len(trust.Value) > 1:
		d.refuse("its controller manager signs with %s, and would exit once that file holds two certificates; set deliver_ca_keys = true in the module", cert)
	}
}

// losesCAKeys reports whether a bundle without CA keys takes any off the node. Only those that a bundle delivered go.
func losesCAKeys(s *node.State) bool {
	delivered := deliveredTo(s)
	return slices.ContainsFunc(s.Layout.CAs, func(ca layout.CA) bool { return s.Has(ca.Key.Path) && slices.Contains(delivered, ca.Key.Path) })
}

// removeSigner comes before removeFiles, which takes the keys away once nothing names them. The module
// signs with each of its CAs, so a key that fits one of those is held elsewhere.
func (d *draft) removeSigner() {
	d.RemovesCAKeys = true
	for _, ca := range d.Layout.CAs {
		if want, known := d.Trust[ca.Name].Get(); known && d.s.Has(ca.Key.Path) && !d.fits(ca.Key.Path, want) {
			d.refuse("%s is not the key of a CA that the module has, so this may be its only copy; move it away yourself, or keep deliver_ca_keys", ca.Key.Path)
		}
	}
	if signsWith(d.s, d.Layout.CA(profile.ClusterCA).Key.Path) || d.manifestFlags(layout.ControllerManager).Last(SigningCertFlag) == d.Layout.SigningCert.Path {
		d.setSignerFlag("the signer is turned off", SigningCertFlag, "")
		d.setSignerFlag("the signer is turned off", SigningKeyFlag, "")
	}
	if d.s.Has(startScript) {
		d.warn("if it booted from user-data with the CA keys, copies of that stay at the cloud and in /var/lib/cloud; a rotation makes them worthless")
	}
}

func (d *draft) setSignerFlag(why, name, value string) {
	d.setFlags(layout.ControllerManager, why, func(flag node.Flag) bool { return flag.Is(name) }, node.Flags{{Name: name, Value: value}})
}
