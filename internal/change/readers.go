package change

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// checkReaders refuses to renew a credential while its component reads another file in its place.
func (d *draft) checkReaders() {
	for _, file := range d.Files {
		for _, flag := range file.Flags {
			reader := d.s.Service(flag.Component)
			if !reader.Exists() || flag.Name == "bootstrap-kubeconfig" {
				continue
			}
			if config := reader.Flag("config-file"); reader.Name == layout.Etcd && config != "" {
				d.readsOther(file, reader.HostPath(config), "etcd takes all its settings from "+config+", which the rollout cannot follow; give them as flags")
				continue
			}
			named := reader.Reads(flag.Name)
			if len(named) > 0 && !slices.ContainsFunc(named, func(other string) bool { return d.standsFor(other, file) }) {
				d.readsOther(file, named[0], fmt.Sprintf("%s reads %s%s in place of %s, so nothing would renew what it uses; point its --%s at the latter",
					reader.Name, named[0], d.expiry(named[0]), file.Path, flag.Name))
			}
		}
	}
}

func (d *draft) readsOther(ours File, other, cause string) {
	// A certificate and its key are one decision.
	for _, flag := range d.places[ours.CertPath].Flags {
		if slices.ContainsFunc(d.s.Service(flag.Component).Reads(flag.Name), func(cert string) bool { return d.Accept.Allows(FileKind.Of(cert)) }) {
			return
		}
	}
	if d.Accept.Allows(FileKind.Of(ours.Path)) || d.Accept.Allows(FileKind.Of(ours.CertPath)) || d.refuseUnlessAccepted(Refusal{Cause: cause, ID: FileKind.Of(other)}) {
		if ours.CertPath == "" {
			d.warn("nothing renews %s%s, which is read in place of %s, and expires_at does not count it", other, d.expiry(other), ours.Path)
		}
	}
}

// standsFor reports whether reading a path is as good as reading one of our files.
func (d *draft) standsFor(path string, ours File) bool {
	paths := append([]string{ours.Path}, d.places[ours.Path].Copies...)
	if ours.Path == d.Layout.SigningCert.Path { // decideSigner points the flag at our file when a rotation needs that
		paths = append(paths, d.Layout.CA(profile.ClusterCA).Cert.Path)
	}
	return slices.ContainsFunc(paths, func(target string) bool { return d.s.Leads(path, target) })
}

func (d *draft) expiry(path string) string {
	if certs := d.s.Certificates(path); certs != nil {
		return " (valid until " + certs[0].NotAfter.UTC().Format(time.DateOnly) + ")"
	}
	return ""
}

// allowList is a flag by which a server takes only clients of some names.
type allowList struct {
	layout.Flag
	profiles []string
}

func allowLists() []allowList {
	return []allowList{
		{layout.Flag{Component: layout.APIServer, Name: "requestheader-allowed-names"}, []string{"front-proxy-client"}},
		{layout.Flag{Component: layout.Etcd, Name: "peer-cert-allowed-cn"}, []string{"etcd-peer", profile.EtcdMemberCert}},
	}
}

// TurnsAway finds the flag by which a server on the node would refuse a profile's certificate for its common name.
func TurnsAway(s *node.State, profileName, commonName string) (layout.Flag, bool) {
	for _, list := range allowLists() {
		allowed := slices.Collect(input.SplitList(strings.Join(s.Service(list.Component).Flags.All(list.Name), ",")))
		if len(allowed) > 0 && slices.Contains(list.profiles, profileName) && !slices.Contains(allowed, commonName) {
			return list.Flag, true
		}
	}
	return layout.Flag{}, false
}

// checkAllowedClients refuses a certificate that a running server would turn away for its common name.
func (d *draft) checkAllowedClients() {
	for _, file := range d.Files {
		name := file.commonName()
		if list, refuses := TurnsAway(d.s, file.Profile, name); refuses && name != "" {
			d.refuse("%s would turn away the new %s; add %s to its --%s", list.Component, file.Path, name, list.Name)
		}
	}
}

// commonName is empty while it is unknown.
func (f File) commonName() string {
	switch {
	case f.Certs != nil:
		return f.Certs[0].Subject.CommonName
	case f.leaf != nil:
		return f.leaf.Spec.Value.CommonName
	}
	return ""
}
