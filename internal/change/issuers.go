package change

import (
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// Issuers are the API servers' flags about the issuers of their tokens. The zero Issuers leaves those to the user.
type Issuers struct {
	Flags input.Maybe[node.Flags]
	// WereManaged says that the last apply set them.
	WereManaged bool
}

// Managed reports whether the module names the issuers, or did at the last apply.
func (i Issuers) Managed() bool { return i.WereManaged || i.Flags.Unknown || len(i.Flags.Value) > 0 }

// issuersIn lists the issuers among an API server's flags. The first signs.
func issuersIn(flags node.Flags) []string { return flags.All(kubeadm.IssuerFlag) }

func issuerFlagsOf(s *node.State) node.Flags {
	if m := s.Service(layout.APIServer).Manifest; m != nil {
		return node.ParseFlags(m.Words()).Named(kubeadm.IsIssuerFlag)
	}
	return nil
}

// target returns the wanted flags. Once the module names no issuer, that is kubeadm's own, which the API servers always accept.
func (i Issuers) target(have node.Flags) node.Flags {
	if len(i.Flags.Value) > 0 {
		return i.Flags.Value
	}
	for _, issuer := range issuersIn(have) {
		if strings.HasPrefix(issuer, "https://"+serviceNamePrefix) {
			return node.Flags{{Name: kubeadm.IssuerFlag, Value: issuer}}
		}
	}
	return have
}

// refusedBy reports whether an API server would turn away tokens of the issuer that is to sign.
func (i Issuers) refusedBy(s *node.State) bool {
	have := issuerFlagsOf(s)
	return i.Managed() && !i.Flags.Unknown && len(issuersIn(have)) > 0 && !slices.Contains(issuersIn(have), issuersIn(i.target(have))[0])
}

// decideIssuers takes two turns, since no API server may sign as an issuer that another would refuse.
func (d *draft) decideIssuers() {
	have := issuerFlagsOf(d.s)
	if !d.Issuers.Managed() || len(issuersIn(have)) == 0 {
		return
	}
	if d.Issuers.Flags.Unknown {
		d.change("kube-apiserver's flags", "the issuers of tokens, if they differ")
		return
	}
	want, match := d.Issuers.target(have), func(flag node.Flag) bool { return kubeadm.IsIssuerFlag(flag.Name) }
	// The module cannot know of an issuer that was set by other means.
	if signer := issuersIn(have)[0]; !d.Issuers.WereManaged && !slices.Contains(issuersIn(want), signer) {
		d.refuse("its API server issues tokens as %s, and would refuse them all; add that to other_service_account_issuers", input.Quote(signer))
	}
	if !d.Peers.IssuerBehind {
		d.setFlags(layout.APIServer, "other issuers of tokens", match, want)
		return
	}
	d.Deferred = true
	if d.Issuers.refusedBy(d.s) {
		d.setFlags(layout.APIServer, "it accepts the new issuer", match, append(have, node.Flag{Name: kubeadm.OtherIssuerFlag, Value: issuersIn(want)[0]}))
	}
}
