package rollout

import (
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/etcd"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Plan is what an apply would do.
type Plan struct {
	// Touched are the nodes that get their files, or may while values are unknown.
	Touched []string
	// Forgotten are the nodes that only leave the state.
	Forgotten []string
	// OpenEnded says that some pool's members are not known yet.
	OpenEnded bool
	// InCluster says that there are steps inside the cluster.
	InCluster bool
	// Hardens says that revocation, encryption or the check of kubelets has to be looked at.
	Hardens bool
	// NotesInputs says that the state takes note of an input which no running cluster takes.
	NotesInputs bool
	// KeysMayChange says that the service-account keys on the control planes may, or may not be those on record.
	KeysMayChange bool
	// Summary and Warnings are filled in by Preview. Summary is empty if neither a node nor the cluster is touched.
	Summary  string
	Warnings []string
}

// Idle reports whether an apply would leave even the state as it is.
func (p Plan) Idle() bool {
	return len(p.Touched)+len(p.Forgotten) == 0 && !p.OpenEnded && !p.InCluster && !p.Hardens && !p.NotesInputs
}

// Plan compares what is wanted with the last apply, and opens no connection. It refuses bad input,
// and a phase that comes too early, with an input.Error.
func (r Rollout) Plan() (Plan, error) {
	g, err := r.read()
	if err != nil {
		return Plan{}, err
	}
	return g.plan(), nil
}

func (g *goal) plan() Plan {
	touched := filter(g.machines(), func(m *machine) bool { return m.planned })
	return Plan{
		Touched: names(touched), Forgotten: g.forgotten(), OpenEnded: g.openEnded, InCluster: g.inCluster(), Hardens: g.hardens(), NotesInputs: g.fixedInputsChange(),
		KeysMayChange: g.prior.moves(g.step) || g.DetectDrift || len(g.Accept) > 0 && g.involvesServers() || slices.ContainsFunc(g.controlPlanes, func(m *machine) bool {
			return m.isNew || input.MayDiffer(m.fingerprint, g.prior.Nodes[m.name].Fingerprint)
		}),
	}
}

func (g *goal) forgotten() []string {
	present := map[string]bool{}
	for _, m := range g.machines() {
		present[m.name] = true
	}
	return filter(sortedKeys(g.prior.Nodes), func(name string) bool { return !present[name] })
}

// Targets lists every node and every member of a pool whose address is known. An address may be
// empty. It is nil for a Rollout that Plan refuses.
func (r Rollout) Targets() []Target {
	g, err := r.read()
	if err != nil {
		return nil
	}
	var targets []Target
	for _, m := range g.machines() {
		if !m.address.Unknown {
			targets = append(targets, m.target())
		}
	}
	return targets
}

// checkNextStep refuses a step that is more than one phase from where a node may be.
func (g *goal) checkNextStep() error {
	const wayOut = "If the nodes were brought there by other means, remove the rollout from the state (terraform state rm)"
	reached, partial := g.prior.Reached, g.prior.Partial
	if partial != nil && g.step != *partial {
		back := reached != nil && g.step == *reached || reached == nil && partial.After(g.step) == 1
		if !back {
			return input.Blame("cluster", "the rotation's step %s has not reached every node and pod yet%s, so %s cannot follow; set ca_rotation back to the unfinished step, and apply until that succeeds. %s",
				partial, g.behind(*partial), g.step, wayOut)
		}
	}
	if reached != nil && reached.Towards(g.step) != g.step {
		next := reached.Towards(g.step)
		return input.Blame("cluster", "the nodes are at the rotation's step %s%s, and would not trust one at %s; set ca_rotation to %s, and apply that without -target. %s",
			reached, g.behind(next), g.step, next, wayOut)
	}
	return nil
}

// behind names, in brackets, the nodes that have not finished a step.
func (g *goal) behind(step renewal.Step) string {
	lagging := filter(g.machines(), func(m *machine) bool {
		last := g.prior.Nodes[m.name]
		return last.Step == nil || *last.Step != step || last.Unfinished
	})
	if len(lagging) == 0 {
		return ""
	}
	return " (behind: " + input.Some(names(lagging), 50) + ")"
}

// checkReplacements refuses a plan that replaces so many of etcd's machines that it is lost. A
// node's first trigger replaces nothing.
func (g *goal) checkReplacements() error {
	members := filter(g.etcdMembers(), func(m *machine) bool { _, recorded := g.prior.Nodes[m.name]; return recorded })
	replaced := filter(members, func(m *machine) bool { return m.isReplaced && g.prior.Nodes[m.name].Trigger != "" })
	id := change.QuorumKind.Of("etcd")
	if !g.prior.Formed || len(replaced) == 0 || g.accept.Allows(id) {
		return nil
	}
	var machines []etcd.Machine
	for _, m := range replaced {
		machines = append(machines, m.etcdMachine())
	}
	loss := etcd.Named(names(members)...).LossWithout(machines, nil)
	if loss == etcd.NoLoss {
		return nil
	}
	return input.Blame("triggers", "%w", change.Refusals{{ID: id, Cause: "the triggers say that the machines of " + input.List(names(replaced)) +
		" are replaced, which would cost etcd its " + string(loss) + "; replace one machine of three or more in each apply"}})
}
