package change

import (
	"net/netip"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// WrongMachine is the part of Decide that needs nothing but the node's name, role and address.
func WrongMachine(w Wanted, s *node.State) Refusals {
	d := newDraft(w, s)
	d.checkMachine()
	return d.Refusals
}

// checkMachine refuses a machine that is not the node's, or that keeps its files elsewhere.
func (d *draft) checkMachine() {
	name, role := d.s.Name(), d.s.Role()
	own, _ := netip.ParseAddr(d.Address)
	switch {
	case d.Name == "" && d.Named[name], d.Name != "" && name != "" && name != d.Name:
		d.refuse("the address leads to the node %s; correct the address", input.Quote(name))
	case d.s.Empty() && own.IsValid() && len(d.s.Addresses) > 0 && !slices.Contains(d.s.Addresses, own):
		d.refuse("the machine does not have the node's own address %s, so it is another one; correct the address", d.Address)
	case role != "" && role != d.Role:
		d.refuse("the machine has the files of the role %s, and the module gives it the role %s; correct the address, or replace the machine", role, d.Role)
	}
	for _, other := range d.Layout.Others() {
		if d.s.Service(layout.APIServer).Flag("client-ca-file") == other.CA(profile.ClusterCA).Cert.Path ||
			d.s.Service(layout.Etcd).Flag("trusted-ca-file") == other.CA(profile.EtcdCA).Cert.Path {
			d.refuse("%s", other.Advice())
		}
	}
}

// checkClock refuses a new certificate that the node would not take for valid.
func (d *draft) checkClock() {
	for _, file := range d.Files {
		if len(file.Certs) == 0 || d.s.Now.IsZero() || !d.differs(file) {
			continue
		}
		if cert := file.Certs[0]; d.s.Now.Before(cert.NotBefore) {
			d.refuse("its clock says %s, so its new certificates are not valid yet; check that clock, and the one where Terraform runs", d.s.Now.Format(time.RFC3339))
		} else if d.s.Now.After(cert.NotAfter) {
			d.refuse("its clock says %s, so its new %s has expired there; check that clock, and plan again", d.s.Now.Format(time.RFC3339), file.Path)
		}
	}
}

// checkPort compares api_port with the API server beside the controllers, which their kubeconfigs lead to.
func (d *draft) checkPort() {
	server := d.s.Service(layout.APIServer)
	running, err := netip.ParseAddrPort(server.Authority())
	if port, known := d.APIPort.Get(); known && port != 0 && err == nil && server.Exists() && int(running.Port()) != port {
		d.refuseUnlessAccepted(Refusal{
			Cause:   "its API server does not listen on api_port, where its controllers would look for it",
			Setting: Setting{Variable: "api_port", Literal: portOf(server)},
		})
	}
}

func portOf(server *node.Service) string {
	if port := server.Flag("secure-port"); port != "" {
		return port
	}
	return "6443"
}
