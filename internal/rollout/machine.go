package rollout

import (
	"fmt"
	"sync"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/etcd"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// machine is a named node or a pool's member.
type machine struct {
	name string
	role Role
	// address is where to reach it, and ownAddress the one that it has itself, if the configuration says.
	address    input.Maybe[string]
	ownAddress string
	inPool     bool

	fingerprint, trigger, apiNames input.Maybe[string]
	bundle                         func() (*bundle.Bundle, error)
	credentials                    map[string]change.Planned
	// leaves are the credentials whose keys the node makes. held has their certificates by path, as of its last update.
	leaves []change.Leaf
	held   map[string]pki.Certificates

	settings machineSettings

	// planned says that the plan has it get its files, and visited that it gets them, planned or not.
	planned, visited bool
	// isNew says that it has no record, or that its trigger has changed, so that it may still be booting.
	// isReplaced is the second of those.
	isNew, isReplaced bool
	// suspicion says why the cluster's Node suggests a visit that the plan did not.
	suspicion string
	// identity is the Delivery.Machine of its Node, if that was looked up.
	identity string

	// state is nil until it has been observed, and stays so if that gave lookErr.
	state   *node.State
	lookErr error
	// probed says that state has the outcomes of its checks, and outdated that the cluster has changed since.
	probed, outdated bool
	// waits says that it needs another turn, and unproven that it has yet to be seen working.
	waits, unproven bool
}

func (g *goal) readNodes() error {
	for _, name := range sortedKeys(g.Nodes) {
		given := g.Nodes[name]
		m := &machine{
			name: name, role: given.Role, address: entry(g.Addresses, name), ownAddress: input.Trim(given.Address.Value),
			fingerprint: given.Fingerprint, trigger: digest(entry(g.Triggers, name)), bundle: given.Bundle, credentials: given.Credentials, leaves: given.Leaves,
			settings: machineSettings{key: name},
		}
		if m.address.Value = input.Trim(m.address.Value); m.address == input.Known("") {
			m.address = input.Maybe[string]{Value: m.ownAddress, Unknown: given.Address.Unknown}
		}
		switch given.Role {
		case EtcdNode:
			m.bundle = sync.OnceValues(m.bundle)
			g.etcdNodes = append(g.etcdNodes, g.compared(m))
		case ControlPlane:
			// kubeadm issues the API's certificate, so no file of the bundle need change with its names.
			if m.bundle = sync.OnceValues(m.bundle); g.IssueOnNode {
				m.apiNames = digest(append([]input.Maybe[string]{g.Endpoint}, each(g.SANs)...)...)
			}
			g.controlPlanes = append(g.controlPlanes, g.compared(m))
		case Worker:
			if g.KeysOnNodes == nil {
				m.credentials = g.workersCredentials()
			}
			g.workers = append(g.workers, g.compared(m))
		default:
			return input.Blame("cluster", "node %s has the role %s, which a rollout does not serve; give it the module's rollout output", input.Quote(name), input.Quote(string(given.Role)))
		}
	}
	if len(g.controlPlanes) == 0 {
		return input.Blame("cluster", "the cluster has no control plane; give the module's rollout output")
	}
	return nil
}

// workersCredentials stand for those of a worker whose bundle is unknown. The module does not tell
// them apart, which would cost every plan time.
func (g *goal) workersCredentials() map[string]change.Planned {
	unknown := change.Planned{Digest: input.Unknown[string](), Names: input.Unknown[[]string]()}
	if g.IssueOnNode {
		return map[string]change.Planned{profile.KubeletConfig: unknown}
	}
	return map[string]change.Planned{profile.KubeletConfig: unknown, node.KubeletServerProfile: unknown}
}

func (g *goal) readPools() error {
	g.openEnded = g.PoolAddresses.Unknown
	for _, name := range sortedKeys(g.Pools) {
		members := g.PoolAddresses.Value[name]
		g.openEnded = g.openEnded || members.Unknown
		for _, address := range input.Set(members.Value) {
			g.workers = append(g.workers, g.compared(&machine{
				name: name + "/" + address, address: input.Known(address), role: Worker, inPool: true, settings: machineSettings{key: name},
				fingerprint: g.Pools[name].Fingerprint, trigger: digest(entry(g.Triggers, name)), bundle: g.Pools[name].Bundle,
			}))
		}
	}
	return nil
}

// compared notes how m differs from its record.
func (g *goal) compared(m *machine) *machine {
	last, found := g.prior.Nodes[m.name]
	m.isReplaced = found && input.MayDiffer(m.trigger, "") && input.MayDiffer(m.trigger, last.Trigger)
	m.isNew = !found || m.isReplaced
	m.planned = g.compareSettings(m, last.Parts) || m.isNew || last.Unfinished || g.isDue(last) || input.MayDiffer(m.fingerprint, last.Fingerprint) || input.MayDiffer(m.apiNames, last.Parts.Names) ||
		m.role == ControlPlane && g.issuersChange() ||
		// Record the kubelet's certificates now, so that they can be revoked when the node leaves.
		m.role != EtcdNode && !m.inPool && last.Logins == nil && g.prior.Hardened.Revocation == "" && g.revocationDigest() != input.Known("") ||
		// Without a signer, each kubelet needs a certificate of ours.
		m.role != EtcdNode && g.prior.CAKeys && !g.CAKeys
	m.visited = m.planned
	return m
}

// wanted is what package change needs to know of m.
func (g *goal) wanted(m *machine, cluster change.Cluster) (change.Wanted, error) {
	w := change.Wanted{Cluster: cluster, Address: m.ownAddress, Role: m.role, IssuedNames: g.prior.Nodes[m.name].Names}
	if !m.inPool {
		w.Name = m.name
	}
	var err error
	if w.Settings, err = g.settingsFor(m); err != nil {
		return w, err
	}
	if m.fingerprint.Unknown {
		w.Layout = g.layoutOf(m)
		w = w.WithPlanned(m.credentials)
	} else if b, err := m.bundle(); err == nil {
		w = w.WithBundle(b)
	} else {
		return w, err
	}
	if m.leaves != nil {
		w = w.WithLeaves(m.leaves)
	}
	return w, nil
}

func (g *goal) layoutOf(m *machine) layout.Layout {
	places, _ := layout.Lookup(g.Layout, layout.Node{Name: m.name, ControlPlanes: names(g.controlPlanes)}) // readCluster has checked the name
	return places
}

func (m *machine) target() Target { return Target{Name: m.name, Address: m.address.Value} }

func (m *machine) etcdMachine() etcd.Machine {
	return etcd.Machine{Name: m.name, Address: m.ownAddress}
}

func (m *machine) joined() bool { return m.state != nil && m.state.Joined(m.role) }

// title is the node's name, and its address unless the name holds that.
func (m *machine) title() string {
	if m.address.Value == "" || m.inPool {
		return m.name
	}
	return fmt.Sprintf("%s (%s)", m.name, m.address.Value)
}

// blame names the node in an error.
func (m *machine) blame(err error) error {
	if err == nil {
		return nil
	}
	if refusals, isRefusal := err.(change.Refusals); isRefusal { //nolint:errorlint // a wrapped one has its node
		return refusals.On(m.title())
	}
	return fmt.Errorf("node %s: %w", m.title(), err)
}

func toVisit(machines []*machine) []*machine {
	return filter(machines, func(m *machine) bool { return m.visited })
}

func observed(machines []*machine) []*machine {
	return filter(machines, func(m *machine) bool { return m.state != nil })
}

func names(machines []*machine) []string {
	var list []string
	for _, m := range machines {
		list = append(list, m.name)
	}
	return list
}

func states(machines []*machine) []*node.State {
	var list []*node.State
	for _, m := range machines {
		list = append(list, m.state)
	}
	return list
}
