package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

// goal is a Rollout checked, with its defaults filled in and its nodes in order.
type goal struct {
	Cluster
	Options
	prior State
	now   time.Time
	step  renewal.Step
	// walksTo and followsAtOnce are as in Rollout.
	walksTo       *renewal.Step
	followsAtOnce bool
	layout        layout.Layout
	trust         map[profile.CAName]input.Maybe[pki.Certificates]
	accept        change.Accept
	workloads     input.Maybe[workload.Mode]

	etcdNodes, controlPlanes, workers []*machine
	// openEnded says that some pool's members are unknown.
	openEnded bool
}

func (r Rollout) read() (*goal, error) {
	if r.Cluster.KeysOnNodes != nil && r.walksTo == nil {
		first, _, err := r.firstStep()
		if err != nil {
			return nil, err
		}
		r = r.at(first)
	}
	g := &goal{Cluster: r.Cluster, Options: r.Options, prior: r.Prior, now: r.Now, walksTo: r.walksTo, followsAtOnce: r.followsAtOnce}
	for _, read := range []func() error{g.readOptions, g.readCluster, g.readNodes, g.readPools, g.checkNextStep, g.checkReplacements, g.checkSigners} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *goal) readOptions() (err error) {
	if g.workloads.Value, err = workload.ParseMode(g.Workloads.Value); err != nil {
		return input.Blame("workloads", "%w", err)
	}
	if g.accept, err = change.ParseAccept(g.Accept); err != nil {
		return input.Blame("accept", "%w", err)
	}
	switch g.workloads.Unknown = g.Workloads.Unknown; {
	case g.MaxParallel < 0:
		return input.Blame("max_parallel", "%d is not a number of workers; give 1 or more", g.MaxParallel)
	case g.Timeout < 0:
		return input.Blame("timeout", `the limit is negative; give one such as "10m"`)
	}
	g.MaxParallel, g.Timeout = cmp.Or(g.MaxParallel, 10), cmp.Or(g.Timeout, 10*time.Minute)
	isNode := func(name string) bool { _, found := g.Nodes[name]; return found }
	isPool := func(name string) bool { _, found := g.Pools[name]; return found }
	return cmp.Or(
		checkKeys("addresses", g.Addresses.Value, "node", isNode),
		checkKeys("pool_addresses", g.PoolAddresses.Value, "pool", isPool),
		checkKeys("triggers", g.Triggers.Value, "node or pool", func(name string) bool { return isNode(name) || isPool(name) }),
	)
}

func checkKeys[V any](attribute string, values map[string]V, kind string, exists func(string) bool) error {
	for _, name := range sortedKeys(values) {
		if !exists(name) {
			return input.Blame(attribute, "the cluster has no %s %s; use the name that the module has for it, or remove the entry", kind, input.Quote(name))
		}
	}
	return nil
}

func (g *goal) readCluster() (err error) {
	if g.layout, err = layout.Lookup(g.Layout, layout.Node{}); err != nil {
		return input.Blame("cluster", "%w", err)
	}
	if g.step, err = renewal.NewStep(g.Generation, g.Phase); err != nil {
		return input.Blame("cluster", "%w", err)
	}
	g.trust = map[profile.CAName]input.Maybe[pki.Certificates]{}
	for _, ca := range profile.CAs() {
		text := entry(g.CAs, string(ca.Name))
		certs := input.Maybe[pki.Certificates]{Unknown: text.Unknown}
		if !text.Unknown {
			if certs.Value, err = pki.ParseCAs(text.Value); err != nil {
				return input.Blame("cluster", "the %s CA: %w", ca.Name, err)
			}
		}
		g.trust[ca.Name] = certs
	}
	return nil
}

// byPlaybook says that a playbook joins the nodes, and owns their settings and the endpoint in the cluster's objects.
func (g *goal) byPlaybook() bool { return g.layout.Running.Playbook != "" }

func (g *goal) clusterTrust() pki.Certificates { return g.trust[profile.ClusterCA].Value }

// servers are the nodes that go one at a time, and under a lease.
func (g *goal) servers() []*machine { return slices.Concat(g.etcdNodes, g.controlPlanes) }

func (g *goal) machines() []*machine { return append(g.servers(), g.workers...) }

// etcdMembers are the nodes that should run a member. There are none if others run etcd.
func (g *goal) etcdMembers() []*machine {
	if g.ExternalEtcd {
		return g.etcdNodes
	}
	return g.controlPlanes
}

// published is a digest of all that goes into the cluster's own objects.
func (g *goal) published() input.Maybe[string] {
	values := []input.Maybe[string]{input.Known(g.step.String()), g.Endpoint, input.Known(strconv.FormatBool(g.CAKeys)), entry(g.CAs, string(profile.ClusterCA))}
	values = slices.Concat(values, each(g.SANs), each(g.IssuerFlags))
	for _, name := range sortedKeys(g.Pools) {
		values = append(values, input.Known(name), g.Pools[name].Fingerprint)
	}
	return digest(values...)
}

// inCluster reports whether there are steps inside the cluster.
func (g *goal) inCluster() bool {
	return g.prior.moves(g.step) || input.MayDiffer(g.published(), g.prior.Published) || g.clusterSettingsChange()
}

// involvesServers is false if only workers change, which then is all that is looked at.
func (g *goal) involvesServers() bool {
	return g.inCluster() || len(toVisit(g.servers())) > 0 || g.hardens()
}

// rotates reports whether the step changes, or may have. A first apply cannot tell, unless the
// CAs are still the first ones.
func (g *goal) rotates() bool {
	return g.prior.moves(g.step) && (g.step != renewal.Step{} || g.prior.Reached != nil)
}

func (g *goal) issuers() change.Issuers {
	if g.byPlaybook() {
		return change.Issuers{}
	}
	issuers := change.Issuers{WereManaged: g.prior.Issuers != ""}
	issuers.Flags.Unknown = g.IssuerFlags.Unknown
	for _, flag := range g.IssuerFlags.Value {
		name, value, _ := strings.Cut(flag, "=")
		issuers.Flags.Value = append(issuers.Flags.Value, node.Flag{Name: name, Value: value})
	}
	return issuers
}

func (g *goal) issuersDigest() input.Maybe[string] {
	if flags := each(g.IssuerFlags); len(flags) > 0 {
		return digest(flags...)
	}
	return input.Known("")
}

func (g *goal) issuersChange() bool {
	return g.issuers().Managed() && input.MayDiffer(g.issuersDigest(), g.prior.Issuers)
}

// entry looks into a map that may be unknown.
func entry(values Texts, key string) input.Maybe[string] {
	if values.Unknown {
		return input.Unknown[string]()
	}
	return values.Value[key]
}

func sortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }

func filter[V any](items []V, keep func(V) bool) []V {
	return slices.DeleteFunc(slices.Clone(items), func(item V) bool { return !keep(item) })
}
