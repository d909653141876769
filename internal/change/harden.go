package change

import (
	"maps"
	"net"
	"path"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/revocation"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// The API server's flags that hardening sets.
const (
	AuthorizationModeFlag = "authorization-mode"
	AuthorizationFileFlag = "authorization-config"
	EncryptionFileFlag    = "encryption-provider-config"
	EncryptionReloadFlag  = "encryption-provider-config-automatic-reload"
	KubeletCAFlag         = node.KubeletCAFlag
)

// Hardening is one step of revocation, encryption or verify_kubelets on one API server. Its files are in no bundle.
type Hardening struct {
	Change
	Files    []userdata.File
	Removals []string
	// Flags holds the empty text for one that goes.
	Flags map[string]string
	// Restarts says that the server does not reload these Files, or would not show that it has.
	Restarts bool
	// Proof is what the server must pass afterwards, or the old files come back.
	Proof []node.Check
}

// Decide is the whole decision for a control plane that is otherwise as it is wanted.
func (h Hardening) Decide(w Wanted, s *node.State) Decision {
	w.Files, w.Issuing = nil, nil
	d := newDraft(w, s)
	if s.Service(layout.APIServer).Manifest == nil {
		d.refuse("its API server is no static pod whose manifest can be read, so the rollout cannot set up %s", h.What)
		return d.Decision
	}
	for _, file := range h.Files {
		if have := s.Files[file.Path]; have.Digest != node.Digest(file.Content) || have.Mode != neverLooser(file.Mode, have.Mode) {
			d.change(h.What, h.Why)
			if d.Orders.Writes = append(d.Orders.Writes, file); h.Restarts && path.Dir(file.Path) != node.RecordDir {
				d.order(layout.APIServer, node.Restart)
			}
		}
	}
	for _, file := range h.Removals {
		if s.Has(file) {
			d.change(h.What, h.Why)
			d.Orders.Removals = append(d.Orders.Removals, file)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.Flags)) {
		var flags node.Flags
		if h.Flags[name] != "" {
			flags = node.Flags{{Name: name, Value: h.Flags[name]}}
		}
		d.setFlags(layout.APIServer, h.Why, func(flag node.Flag) bool { return flag.Is(name) }, flags)
	}
	decision := d.partial()
	decision.Orders.Record.Fingerprint = s.Fingerprint()
	decision.Orders.Checks = append(decision.Orders.Checks, h.Proof...)
	return decision
}

// ServesKubeletAt reports whether the certificate that a node's kubelet is to get is valid for an address. given is false
// if it gets none of ours, or its names are not known yet.
func (w Wanted) ServesKubeletAt(address string) (valid, given bool) {
	slot, _ := w.Layout.Slot(node.KubeletServerProfile)
	file, found := w.file(slot.File.Path)
	return covers(file.Names.Value, hostOf(net.JoinHostPort(address, "443"))), found && !file.Names.Unknown
}

func (c Cluster) isRevoked(certs pki.Certificates) bool {
	return certs != nil && slices.Contains(c.Revoked, revocation.Fingerprint(certs[0]))
}
