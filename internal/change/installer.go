package change

import (
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

const superAdminProfile = "super-admin"

// followInstallersFiles is about the credentials that kubeadm or the kubelet made, and that the bundle lacks.
// A kubeconfig that stays with the node's own key follows the CAs and the endpoint as those do.
func (d *draft) followInstallersFiles() {
	for _, slot := range d.Layout.Slots {
		path := slot.File.Path
		ours, _ := d.file(path)
		kept := path == node.KubeletKubeconfig && d.keepsKubeletConf || ours.stays
		if !slices.Contains(slot.Roles, d.Role) || !d.s.Has(path) || d.has(path) && !kept || slices.Contains(d.Orders.Removals, path) || path == node.BootstrapKubeconfig {
			continue
		}
		if d.copiesAdmin(path) {
			continue
		}
		if !d.reissue(slot) && slot.Key.Path == "" {
			d.followKubeconfig(slot)
		}
		d.checkUnrenewed(slot)
	}
}

// reissues reports whether the rollout renews the slot's credential in kubeadm's place. After a takeover,
// super-admin.conf is the one that no bundle replaces.
func (d *draft) reissues(slot layout.Slot) bool {
	isKubelets := slot.Profile == profile.KubeletConfig || slot.Profile == node.KubeletServerProfile
	return !d.has(slot.File.Path) && d.CAKeys && d.Role == layout.ControlPlane && !isKubelets && (d.IssueOnNode || slot.Profile == superAdminProfile) && d.s.Certificates(slot.File.Path) != nil
}

// reissue replaces a credential that is in the last third of its life, is not the signer's, or has other names.
func (d *draft) reissue(slot layout.Slot) (replaced bool) {
	if !d.reissues(slot) {
		return false
	}
	old := d.s.Certificates(slot.File.Path)
	spec, life, why := pki.SpecOf(old[0]), d.installerLife(), ""
	names, known := d.wantedNames(slot).Get()
	switch drift := namesDrift(hostsOf(old), names); {
	case !known:
		why = "its names, if they differ"
	case names != nil && drift != "":
		why = drift
		spec.Names, _ = input.ParseSANs(names) // they are from a certificate, or from the module's check
	case d.expired(old):
		why = "expired"
	case !d.underSigner(signerOf(slot), old):
		why = d.phase()
	// kubeadm starts some leaves when their CA starts, which says nothing about their age.
	case d.Now.After(old[0].NotAfter.Add(-min(pki.SpanOf(old[0]).Life(), life)/3)) && d.outlives(signerOf(slot), old):
		why = renewed
	default:
		return false
	}
	d.change(slot.Profile, why)
	d.issue(slot, old, spec, life)
	return true
}

// outlives reports whether a new certificate could end later than the old one, which its CA limits.
func (d *draft) outlives(ca profile.CAName, old pki.Certificates) bool {
	trust, known := d.Trust[ca].Get()
	return !known || trust[0].NotAfter.After(old[0].NotAfter)
}

func signerOf(slot layout.Slot) profile.CAName {
	row, _ := profile.Lookup(slot.Profile, profile.Leaf|profile.Kubeconfig) // a layout has only profiles of the catalogue
	return row.Signer
}

// installerLife is the life that kubeadm gives its leaves here, which the API server's shows unless its CA cut it short.
func (d *draft) installerLife() time.Duration {
	slot, _ := d.Layout.Slot(profile.APIServerCert)
	certs, ca := d.s.Certificates(slot.File.Path), d.s.Trust(profile.ClusterCA)
	if !d.IssueOnNode || certs == nil || ca == nil || !certs[0].NotAfter.Before(ca[0].NotAfter) {
		return renewal.Year
	}
	return pki.SpanOf(certs[0]).Life()
}

// serverFor is where one of the installer's kubeconfigs should lead.
func (d *draft) serverFor(slot layout.Slot) string {
	have := d.s.Kubeconfig(slot.File.Path).Server
	ours, given := d.file(slot.File.Path)
	// kubeadm may have pointed it at the API server beside it, and a playbook at a proxy on the node.
	local := d.Role == layout.ControlPlane && sameServer(have, "https://"+d.s.Service(layout.APIServer).Authority())
	switch isAdmins := slot.File.Path == node.AdminKubeconfig || slot.Profile == superAdminProfile; {
	case ours.stays && !ours.Server.Unknown:
		return ours.Server.Value
	case d.Layout.Running.Playbook != "" || d.Endpoint.Unknown || !isAdmins && (local || slot.Profile != profile.KubeletConfig):
		return have
	case given && ours.Server.Value != "":
		return ours.Server.Value
	}
	return "https://" + d.Endpoint.Value
}

// followKubeconfig gives it the trusted CAs and the endpoint, and leaves its credential alone.
func (d *draft) followKubeconfig(slot layout.Slot) {
	path, trust := slot.File.Path, d.Trust[profile.ClusterCA]
	have, server := d.s.Kubeconfig(path), d.serverFor(slot)
	// A kubeconfig that trusts none of the cluster's CAs points at a proxy, so leave it alone.
	if have.Trusted != nil && !trust.Unknown && len(without(have.Trusted, trust.Value)) == len(have.Trusted) && path != node.KubeletKubeconfig {
		return
	}
	edit := node.Edit{Path: path, Mode: d.modeFor(slot.File)}
	if !sameServer(have.Server, server) {
		edit.Server = server
		d.change(slot.Profile, "leads to "+server)
		d.switchServer(path, server)
	}
	if have.CAPath == "" && (trust.Unknown || have.Trusted.PEM() != trust.Value.PEM()) {
		edit.CAData, d.Recheck = base64.StdEncoding.EncodeToString([]byte(trust.Value.PEM())), true
		d.change(slot.Profile, d.whyCA(profile.ClusterCA))
	} else if have.CAPath != "" && !d.s.Leads(have.CAPath, d.Layout.CA(profile.ClusterCA).Cert.Path) && len(slot.File.Flags) > 0 {
		d.refuseUnlessAccepted(Refusal{ID: FileKind.Of(have.CAPath), Cause: fmt.Sprintf("%s takes its CA from %s, which nothing would renew; point it at %s",
			path, have.CAPath, d.Layout.CA(profile.ClusterCA).Cert.Path)})
	}
	switch {
	case edit.Server != "" || edit.CAData != "" || have.CAPath == "" && trust.Unknown:
		d.replaced[path] = slot.File.Flags
	case edit.Mode != d.s.Files[path].Mode:
		d.change(slot.Profile, "another mode")
	default:
		return
	}
	d.Orders.Edits = append(d.Orders.Edits, edit)
}

// checkUnrenewed refuses to renew admin.conf while a static pod, such as kube-vip, logs in with a
// super-admin.conf that nothing renews.
func (d *draft) checkUnrenewed(slot layout.Slot) {
	if slot.Profile != superAdminProfile || d.reissues(slot) || d.has(slot.File.Path) {
		return
	}
	if _, replaced := d.replaced[node.AdminKubeconfig]; !replaced {
		return
	}
	if user := d.userOf(slot.File.Path); user != "" {
		d.readsOther(d.places[node.AdminKubeconfig], slot.File.Path,
			fmt.Sprintf("%s reads %s%s, which nothing renews; point it at %s", user, slot.File.Path, d.expiry(slot.File.Path), node.AdminKubeconfig))
	}
}

func (d *draft) issue(slot layout.Slot, old pki.Certificates, spec pki.Spec, life time.Duration) {
	issue := Issue{CA: signerOf(slot), Spec: spec, Algorithm: AlgorithmLike(old), Life: life, File: d.placed(slot.File), Key: d.placed(slot.Key)}
	d.replace(slot.File)
	if slot.Key.Path != "" {
		d.replace(slot.Key)
	} else {
		server := d.serverFor(slot)
		d.switchServer(slot.File.Path, server)
		issue.Config = kubeconfig.Config{ClusterName: kubeconfig.DefaultClusterName, UserName: spec.CommonName, Trusted: d.Trust[profile.ClusterCA].Value}
		var err error
		if issue.Config.Server, err = input.ParseEndpoint(server); err != nil {
			d.refuse("%s names no server; mend it", slot.File.Path)
		}
	}
	d.Issues = append(d.Issues, issue)
}
