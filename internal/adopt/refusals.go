package adopt

import (
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// foreseeRefusals asks the module's checks, and the rollout's decision for each node, what the first plan would be told.
func (a *adoption) foreseeRefusals() {
	described, err := a.described()
	if err != nil {
		a.obstacles.add("", "the module would refuse this: %v", err)
		return
	}
	for _, r := range refusalsOf(a.variables) {
		a.obstacles.add("", "the module would refuse %s: %s", r.where, r.problem)
	}
	shared := change.Cluster{
		Now: a.Clock.Now(), Trust: map[profile.CAName]input.Maybe[pki.Certificates]{}, TokenKeys: input.Unknown[[]string](),
		Endpoint: described.Endpoint.Authority, SANs: input.Known(a.variables.Get("extra_sans").Texts()), CAKeys: a.hasSigner(),
	}
	shared.Accept, _ = change.ParseAccept(a.accept) // an id that cannot be parsed overrules nothing, so its refusal is still reported
	for _, r := range a.roots {
		shared.Trust[r.name] = input.Known(r.Certs[:1])
		if end := r.Certs[0].NotAfter; shared.Now.After(end) {
			a.obstacles.add("", "the %s CA has expired, and the module does not renew one that it is given; import it into a k8spki_ca, as the guide to taking over shows", r.name)
		}
	}
	for _, n := range a.reached(cluster.Roles()...) {
		if n.state.LacksOpenSSL {
			a.obstacles.add(n.Name, "it lacks openssl, with which it is to make its keys; install that")
		}
		for _, r := range change.Decide(wantedOf(shared, described, n), n.state).Refusals {
			path, aboutFile := strings.CutPrefix(string(r.ID), string(change.FileKind.Of("")))
			// Accepting a refusal about someone else's file loses nothing. Accepting one about a CA file of the layout would drop the CAs in it.
			if aboutFile && !slices.ContainsFunc(n.state.Layout.CAs, func(ca layout.CA) bool { return ca.Cert.Path == path }) {
				a.accept = append(a.accept, string(r.ID))
				a.left.add(n.Name, "%s. Until then, the rollout's accept lets that pass", r.Cause)
			} else {
				a.obstacles.add(n.Name, "the rollout would refuse it: %s", r.Cause)
			}
		}
	}
}

// wantedOf is what a first plan knows of a node: its certificates' names, and nothing of their content.
func wantedOf(shared change.Cluster, described *cluster.Cluster, n *Node) change.Wanted {
	planned := map[string]change.Planned{}
	for _, credential := range credentialsOf(described, n) {
		spec, err := described.Spec(credential)
		planned[credential.Profile.Name] = change.Planned{Digest: input.Unknown[string](), Names: input.Maybe[[]string]{Value: spec.Value.Names.Strings(), Unknown: err != nil}}
	}
	wanted := change.Wanted{Cluster: shared, Name: n.Name, Role: n.Role}
	wanted.Layout, _ = layout.Lookup(described.Layout.Name, layout.Node{Name: n.Name, ControlPlanes: described.Names(layout.ControlPlane)})
	return wanted.WithPlanned(planned)
}
