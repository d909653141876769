package adopt

import (
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// keepNames gives the module every name that a node serves and that the module would not issue by itself.
// The names of all API servers go into extra_sans, and any other into its node's addresses.
func (a *adoption) keepNames() {
	described, err := a.described()
	if err != nil {
		return // foreseeRefusals reports the error
	}
	var sans []string
	if a.first.Layout.Running.Playbook == "" { // the rollout writes extra_sans over these
		sans = a.usable("", a.kubeadm.CertSANs())
	}
	servers, count := a.reached(layout.ControlPlane), map[string]int{}
	for _, n := range servers {
		for _, name := range a.lostNames(described, n, func(name string) bool { return name == profile.APIServerCert }) {
			if count[name]++; count[name] == len(servers) {
				sans = append(sans, name)
			}
		}
	}
	if sans != nil {
		a.set(input.TextsValue(input.Set(sans)...), "extra_sans")
	}

	// Some layouts put one server's addresses into every server's certificate, so take into account what was added for the servers before.
	stale := true
	for _, n := range a.reached(cluster.Roles()...) {
		if stale {
			a.setNodes()
			if described, err = a.described(); err != nil {
				return
			}
		}
		lost := a.lostNames(described, n, func(string) bool { return true })
		n.addresses, stale = append(n.addresses, lost...), len(lost) > 0 && n.Role != layout.Worker
	}
	a.setNodes()
}

func credentialsOf(described *cluster.Cluster, n *Node) []cluster.Credential {
	return described.Nodes[slices.IndexFunc(described.Nodes, func(other cluster.Node) bool { return other.Name == n.Name })].Credentials
}

// lostNames are those that the node serves with some of its profiles, and that the module's certificates would lack.
func (a *adoption) lostNames(described *cluster.Cluster, n *Node, counts func(profileName string) bool) (lost []string) {
	for _, credential := range credentialsOf(described, n) {
		served := servedBy(n.state, credential.Profile.Name)
		spec, err := described.Spec(credential)
		if served == nil || err != nil || !counts(credential.Profile.Name) {
			continue
		}
		if served[0].URIs != nil || served[0].EmailAddresses != nil {
			a.left.add(n.Name, "the URIs and email addresses in its %s certificate are not kept", credential.Profile.Name)
		}
		names := input.NamesOf(served[0].DNSNames, served[0].IPAddresses).Strings()
		lost = append(lost, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(spec.Value.Names.Strings(), name) })...)
	}
	return a.usable(n.Name, input.Set(lost))
}

// servedBy is the certificate that a node shows in a profile's place, if anyone could verify it.
func servedBy(s *node.State, profileName string) pki.Certificates {
	slot, _ := s.Layout.Slot(profileName)
	at := slices.IndexFunc(slot.File.Flags, layout.Flag.Serves)
	if at < 0 {
		return nil
	}
	server := s.Service(slot.File.Flags[at].Component)
	certs := s.Certificates(server.HostPath(server.Flag(slot.File.Flags[at].Name)))
	if server.Name != layout.Kubelet {
		return certs
	}
	if own := s.Certificates(s.KubeletFile(node.KubeletServerLink)); own != nil {
		certs = own
	}
	if s.Trust(profile.ClusterCA).Anchor(certs) == nil {
		return nil
	}
	return certs
}

// usable leaves out what no client could dial, such as two names with a comma between them.
func (a *adoption) usable(nodeName string, names []string) (kept []string) {
	for _, name := range names {
		parsed, err := input.ParseNames([]string{name})
		if spelt := parsed.Strings(); err == nil && len(spelt) == 1 && (nodeName == "" || spelt[0] == name) {
			kept = append(kept, spelt[0])
			continue
		}
		a.left.add(nodeName, "the name %q is not a host name, so the new certificates leave it out", name)
		a.accept = append(a.accept, string(change.NameKind.Of(name)))
	}
	return kept
}
