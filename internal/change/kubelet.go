package change

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// A kubelet can get its two certificates from the cluster's signer, and those beat any that it is given.

// bootstrapsServing is the flag of the field serverTLSBootstrap.
const bootstrapsServing = "rotate-server-certificates"

func (d *draft) hasKubelet() bool {
	return d.Role != layout.EtcdNode && d.s.Has(node.KubeletKubeconfig)
}

// decideKubeletClient leaves a kubelet to renew its own certificate while that works.
func (d *draft) decideKubeletClient() {
	if !d.hasKubelet() {
		return
	}
	ownPath := d.s.KubeletFile(node.KubeletClientLink)
	own, hasOurs := d.s.Certificates(ownPath), d.has(node.KubeletKubeconfig)
	pointsAtOwn := d.s.Kubeconfig(node.KubeletKubeconfig).CertPath == ownPath
	interrupted := own == nil && slices.Contains(d.s.SetAside, node.KubeletClientLink)
	// Until every controller manager has the signer, the one that leads may answer with the other CA.
	good := own != nil && !d.expired(own) && !d.isRevoked(own) && (d.underSigner(profile.ClusterCA, own) || d.Peers.SignerBehind && d.underTrust(profile.ClusterCA, own))
	d.Deferred = d.Deferred || d.Peers.SignerBehind && !d.Peers.SignerOff && d.s.KubeletRotates()
	switch {
	case d.Peers.SignerOff && hasOurs:
		d.endKubeletRotation()
	case good:
		d.keepsKubeletConf = pointsAtOwn
	case own != nil && (pointsAtOwn || d.s.KubeletRotates()), interrupted:
		d.setAside(node.KubeletClientLink, own)
		if !hasOurs {
			d.enrol(own)
		}
	}
}

// endKubeletRotation is for a cluster without a signer, where a kubelet would use its own certificate until that expires.
func (d *draft) endKubeletRotation() {
	const why = "nothing would renew it"
	if d.s.KubeletRotates() {
		d.setKubeletFlags("the kubelet's own certificate", why, node.Flag{Name: "rotate-certificates", Value: "false"})
	}
	link := d.s.KubeletFile(node.KubeletClientLink)
	for _, file := range slices.Sorted(maps.Keys(d.s.Files)) {
		if path.Dir(file) != path.Dir(link) || !strings.HasPrefix(path.Base(file), "kubelet-client") {
			continue
		}
		d.change("the kubelet's own certificate", why)
		if file == link {
			d.Orders.SetAside = append(d.Orders.SetAside, node.KubeletClientLink)
		} else {
			d.Orders.Removals = append(d.Orders.Removals, file)
		}
	}
	d.Orders.Expired = d.Orders.Expired || d.expired(d.s.Certificates(d.s.KubeletCredential()))
}

func (d *draft) setAside(link string, own pki.Certificates) {
	why := d.phase()
	switch {
	case d.expired(own):
		why, d.Orders.Expired = "expired", true
	case own == nil:
		why = "unfinished"
	case d.isRevoked(own):
		why = "revoked"
	case d.underSigner(profile.ClusterCA, own):
		why = "nothing would renew it"
	}
	d.change("the kubelet's own certificate", why)
	d.Orders.SetAside, d.Recheck = append(d.Orders.SetAside, link), true
	d.order(layout.Kubelet, node.Restart)
}

// enrol is for a kubelet that the bundle has no certificate for, and that so must ask for one.
func (d *draft) enrol(own pki.Certificates) {
	token, _ := d.file(node.BootstrapKubeconfig)
	switch {
	case own != nil && !d.expired(own) && d.underTrust(profile.ClusterCA, own):
		d.Orders.Enrol = node.WithOldCertificate
	case d.Role == layout.ControlPlane:
		d.Orders.Enrol = node.WithAdmin
	case token.Content != "":
		d.Orders.Enrol, d.Orders.TokenKubeconfig = node.WithToken, token.Content
	default:
		d.Orders.Enrol = node.WithBootstrapFile
	}
}

// ownServingFile is where a kubelet with serverTLSBootstrap has the certificate that it shows, or empty.
func (d *draft) ownServingFile() string {
	kubelet := d.s.Service(layout.Kubelet)
	if link := d.s.KubeletFile(node.KubeletServerLink); kubelet.IsOn(bootstrapsServing) && d.s.Has(link) {
		return link
	}
	if spare := d.spareServing().File.Path; kubelet.IsOn(bootstrapsServing) && kubelet.Flag("tls-cert-file") == "" && d.s.Has(spare) {
		return spare
	}
	return ""
}

// spareServing is the pair that such a kubelet falls back on, and renews by itself in time.
func (d *draft) spareServing() layout.Slot {
	return layout.Slot{
		Profile: node.KubeletServerProfile,
		File:    layout.File{Path: d.s.KubeletFile("kubelet-server.crt"), Mode: layout.PublicMode},
		Key:     layout.File{Path: d.s.KubeletFile("kubelet-server.key"), Mode: layout.SecretMode},
	}
}

// ownServingIsStale reports whether the kubelet shows a certificate of its own that has to go.
func (d *draft) ownServingIsStale() bool {
	own := d.s.Certificates(d.ownServingFile())
	return own != nil && (d.expired(own) || !d.underSigner(profile.ClusterCA, own) || d.Peers.SignerOff)
}

// switchesKubeletServer reports whether the kubelet is pointed at the bundle's certificate. One that
// signed its own is, with the next renewal. With a signer, one that asks the cluster goes on doing so.
func (d *draft) switchesKubeletServer() bool {
	slot, _ := d.Layout.Slot(node.KubeletServerProfile)
	ours, given := d.file(slot.File.Path)
	kubelet := d.s.Service(layout.Kubelet)
	if !given || !d.hasKubelet() || !kubelet.Exists() || kubelet.Flag("tls-cert-file") != "" {
		return false
	}
	if kubelet.IsOn(bootstrapsServing) {
		return d.Peers.SignerOff || !d.CAKeys && d.ownServingIsStale()
	}
	return d.differs(ours)
}

func (d *draft) decideKubeletServer() {
	slot, _ := d.Layout.Slot(node.KubeletServerProfile)
	switches := d.switchesKubeletServer()
	if switches {
		d.Changes = slices.DeleteFunc(d.Changes, func(c Change) bool { return c.What == slot.Profile }) // a more useful reason than "missing"
		d.setKubeletFlags(slot.Profile, "in place of the kubelet's own",
			node.Flag{Name: "tls-cert-file", Value: slot.File.Path}, node.Flag{Name: "tls-private-key-file", Value: slot.Key.Path})
	}
	if !d.hasKubelet() || !d.ownServingIsStale() {
		return
	}
	own := d.s.Certificates(d.ownServingFile())
	switch {
	case switches || d.s.Service(layout.Kubelet).Flag("tls-cert-file") != "":
	case d.CAKeys:
		// A new request would wait for someone to approve it.
		d.issue(d.spareServing(), own, pki.SpecOf(own[0]), cmp.Or(pki.SpanOf(own[0]).Life(), d.installerLife()))
	default:
		d.refuse("its kubelet shows %s, which the rollout cannot replace; delete that file, restart the kubelet, and approve its new request", d.ownServingFile())
	}
	d.setAside(node.KubeletServerLink, own)
}
