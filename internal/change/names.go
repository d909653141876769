package change

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const serviceNamePrefix = "kubernetes.default.svc."

// checkNames refuses to drop a name that the node serves, if the cluster uses it or we never issued it.
func (d *draft) checkNames() {
	for _, slot := range d.Layout.Slots {
		want, known := d.wantedNames(slot).Get()
		at := slices.IndexFunc(slot.File.Flags, layout.Flag.Serves)
		if !known || want == nil || at < 0 {
			continue
		}
		server := d.s.Service(slot.File.Flags[at].Component)
		served := d.servedFile(server, slot.File.Flags[at].Name)
		certs := d.s.Certificates(served)
		// No client can have verified a self-signed kubelet certificate, so its names do not matter.
		if !server.Exists() || certs == nil || server.Name == layout.Kubelet && (served != slot.File.Path && !d.switchesKubeletServer() || !d.underTrust(profile.ClusterCA, certs)) {
			continue
		}
		uses := NamesInUse(d.s, server)
		for _, name := range hostsOf(certs) {
			use := uses[name]
			if server.Name == layout.APIServer {
				use = cmp.Or(use, d.Peers.useOf(name))
			}
			if !covers(want, name) && (use != "" || !d.weIssued(name, certs[0])) {
				d.refuseUnlessAccepted(d.lostName(server, name, use))
			}
		}
	}
}

// servedFile is the one whose certificate a server shows for a flag.
func (d *draft) servedFile(server *node.Service, flag string) string {
	if own := d.ownServingFile(); server.Name == layout.Kubelet && own != "" {
		return own
	}
	return server.HostPath(server.Flag(flag))
}

// wantedNames is nil for a certificate that stays as it is.
func (d *draft) wantedNames(slot layout.Slot) input.Maybe[[]string] {
	if file, found := d.file(slot.File.Path); found {
		return file.Names
	}
	if slot.Profile != profile.APIServerCert || !d.IssueOnNode || d.Role != layout.ControlPlane {
		return input.Maybe[[]string]{}
	}
	// kubeadm adds these to the names in its configuration.
	names, server := d.apiNames(), d.s.Service(layout.APIServer)
	for _, name := range hostsOf(d.s.Certificates(slot.File.Path)) {
		own := []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", d.Name, hostOf(server.Flag("advertise-address")), serviceAddress(server)}
		if slices.Contains(own, name) || strings.HasPrefix(name, serviceNamePrefix) {
			names.Value = append(names.Value, name)
		}
	}
	names.Value = input.Set(names.Value)
	return names
}

// covers reports whether a certificate with these names is valid for name.
func covers(names []string, name string) bool {
	_, parent, _ := strings.Cut(name, ".")
	_, isAddress := netip.ParseAddr(name)
	return slices.Contains(names, name) || isAddress != nil && slices.Contains(names, "*."+parent)
}

// weIssued goes by the last apply's record. Without one, a certificate is ours if it is not kubeadm's
// and a bundle has reached the node.
func (d *draft) weIssued(name string, cert *x509.Certificate) bool {
	_, recorded := d.s.Recorded()
	return slices.Contains(d.IssuedNames, name) || d.IssuedNames == nil && !madeByKubeadm(cert) && (recorded || d.s.Has(startScript))
}

// madeByKubeadm goes by the serial number: kubeadm draws 63 bits, and the provider 159.
func madeByKubeadm(cert *x509.Certificate) bool { return cert.SerialNumber.BitLen() <= 64 }

// serviceAddress is that of the Service "kubernetes".
func serviceAddress(server *node.Service) string {
	services, err := netip.ParsePrefix(server.FirstOf("service-cluster-ip-range"))
	if err != nil {
		return ""
	}
	return services.Masked().Addr().Next().String()
}

// NamesInUse says for each name by which a server is reached, as far as its own node shows, who uses it.
func NamesInUse(s *node.State, server *node.Service) map[string]string {
	uses := map[string]string{}
	switch server.Name {
	case layout.APIServer:
		maps.Copy(uses, KubeconfigHosts(s))
		uses[hostOf(server.Flag("advertise-address"))] = "which it advertises"
		uses[serviceAddress(server)] = "by which pods reach it"
		uses["kubernetes.default.svc"] = "by which pods reach it"
		if domain := s.Service(layout.Kubelet).Flag("cluster-domain"); domain != "" {
			uses[serviceNamePrefix+strings.TrimSuffix(domain, ".")] = "by which pods reach it"
		}
	case layout.Etcd:
		urls := server.Flag("advertise-client-urls") + "," + server.Flag("initial-advertise-peer-urls")
		for url := range input.SplitList(urls) {
			uses[hostOf(url)] = "which it advertises"
		}
	}
	delete(uses, "")
	return uses
}

// KubeconfigHosts is NamesInUse for the API's names that any node's kubeconfigs lead to.
func KubeconfigHosts(s *node.State) map[string]string {
	hosts := map[string]string{}
	for _, slot := range s.Layout.Slots {
		if slot.Key.Path == "" && slot.File.Path != node.BootstrapKubeconfig {
			hosts[hostOf(s.Kubeconfig(slot.File.Path).Server)] = "which the nodes' kubeconfigs lead to"
		}
	}
	delete(hosts, "")
	return hosts
}

// lostName finds the variable that would keep a name.
func (d *draft) lostName(server *node.Service, name, use string) Refusal {
	refusal := Refusal{
		ID:    NameKind.Of(name),
		Cause: fmt.Sprintf("%s would lose the name %s, %s", server.Name, name, cmp.Or(use, "which the module never gave it")),
	}
	domain, isServiceName := strings.CutPrefix(name, serviceNamePrefix)
	switch {
	case server.Name != layout.APIServer || name == hostOf(server.Flag("advertise-address")):
		refusal.Cause += "; add it to the node's addresses"
	case name == serviceAddress(server):
		refusal.Setting = Setting{Variable: "service_cidrs", Items: slices.Collect(input.SplitList(server.Flag("service-cluster-ip-range")))}
	case isServiceName && use != "":
		refusal.Setting = Setting{Variable: "cluster_domain", Literal: hclText(domain)}
	default:
		refusal.Setting = Setting{Variable: "extra_sans", Items: append(slices.Clone(d.SANs.Value), name)}
	}
	return refusal
}

// DropsAPIName reports whether the node's API server would lose a name, so that Peers.Clients matter.
func DropsAPIName(w Wanted, s *node.State) bool {
	slot, _ := w.Layout.Slot(profile.APIServerCert)
	want, known := newDraft(w, s).wantedNames(slot).Get()
	return known && want != nil && slices.ContainsFunc(hostsOf(s.Certificates(slot.File.Path)), func(name string) bool { return !covers(want, name) })
}

// onlyAPINames gives the API server its certificate and nothing else. No kubeconfig may lead to a new
// endpoint before every API server behind it has that name.
func (d *draft) onlyAPINames() Decision {
	first := newDraft(d.Wanted, d.s)
	slot, _ := d.Layout.Slot(profile.APIServerCert)
	for _, path := range []string{slot.File.Path, slot.Key.Path} {
		if file, found := first.file(path); found {
			first.writeFile(file)
		}
	}
	if !d.has(slot.File.Path) {
		first.reissue(slot)
	}
	first.Deferred = true
	return first.partial()
}
