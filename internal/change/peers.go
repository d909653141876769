package change

import (
	"maps"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// Peers is what a node's decision needs to know of the control planes. In the zero Peers all are ready, and the signer works.
type Peers struct {
	// SignerOff says that no controller manager will sign a kubelet's requests.
	SignerOff bool
	// These say that some control plane does not yet sign with the wanted CA, serve the endpoint's name,
	// or accept the wanted issuer of tokens.
	SignerBehind, NameBehind, IssuerBehind bool
	// APIKeys are the pins of the certificates that the API servers have now.
	APIKeys []string
	// Clients says, for each name by which something reaches the API, what that is.
	Clients map[string]string
}

// PeersOf sums up the control planes that have joined. Any other nodes add the names that they use.
func PeersOf(c Cluster, controlPlanes, others []*node.State) Peers {
	p := Peers{SignerOff: !c.CAKeys, Clients: map[string]string{}}
	for _, s := range slices.Concat(controlPlanes, others) {
		maps.Copy(p.Clients, KubeconfigHosts(s))
	}
	for _, s := range controlPlanes {
		manager, server := s.Service(layout.ControllerManager), s.Service(layout.APIServer)
		if key := manager.HostPath(manager.Flag(SigningKeyFlag)); key != "" && s.Has(key) && !losesCAKeys(s) {
			p.SignerOff = false
		}
		unfinished, _ := s.Unfinished()
		signing, want := s.Certificates(manager.HostPath(manager.Flag(SigningCertFlag))), c.Trust[profile.ClusterCA].Value
		if manager.Exists() && want != nil && (signing == nil || !pki.SameCA(signing[0], want[0]) || slices.Contains(unfinished, manager.Name)) {
			p.SignerBehind = true
		}
		if served := s.Certificates(server.HostPath(server.Flag("tls-cert-file"))); served != nil {
			p.APIKeys = append(p.APIKeys, node.Pin(served[0]))
			p.NameBehind = p.NameBehind || !c.Endpoint.Unknown && !covers(hostsOf(served), hostOf(c.Endpoint.Value))
		}
		p.IssuerBehind = p.IssuerBehind || len(controlPlanes) > 1 && c.Issuers.refusedBy(s)
	}
	p.SignerBehind = p.SignerBehind && !p.SignerOff
	return p
}

// AtTheEnd returns the peers as they will be once all are updated. A plan decides with that, so that it shows everything that a node will get.
func (p Peers) AtTheEnd() Peers {
	p.SignerBehind, p.NameBehind, p.IssuerBehind = false, false, false
	return p
}

// WithClient adds something that reaches the API at a URL.
func (p Peers) WithClient(url, use string) Peers {
	clients := map[string]string{hostOf(url): use}
	maps.Copy(clients, p.Clients)
	p.Clients = clients
	return p
}

func (p Peers) useOf(name string) string { return p.Clients[name] }

// NeedsPeers reports whether a worker's decision depends on whether the signer works.
func NeedsPeers(c Cluster, s *node.State) bool {
	return !c.CAKeys && (s.KubeletRotates() || s.Has(s.KubeletFile(node.KubeletClientLink)) || s.Service(layout.Kubelet).IsOn(bootstrapsServing))
}
