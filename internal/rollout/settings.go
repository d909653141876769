package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
)

// Settings travel in a node's ordinary turn. After the first failure no further node gets any, the
// rest of the apply goes on without them, and only then does it fail: no setting holds up a renewal.

// machineSettings is where a node stands with its settings.
type machineSettings struct {
	// key is the name of the node, or of its pool.
	key string
	// files and object are digests of what goes into its files, and onto its Node.
	files, object input.Maybe[string]
	// withheld says that its present turn carries none, and done that it has them all.
	withheld, done bool
}

// settingsRun is what an apply knows of the settings as a whole.
type settingsRun struct {
	// findAPI observes the control planes, if only a worker's Node needs them.
	findAPI sync.Once
	// failure is under the run's mutex.
	failure error
}

// setsSettings is false with the output of a module that tells none.
func (g *goal) setsSettings() bool {
	return !g.byPlaybook() && (g.Settings.Unknown || g.Settings.Value != nil)
}

// digestOf is empty if nothing is named.
func (g *goal) digestOf(picked kubeadm.Selection) input.Maybe[string] {
	if g.Settings.Unknown || len(picked) == 0 {
		return input.Maybe[string]{Unknown: g.Settings.Unknown}
	}
	var values []input.Maybe[string]
	for _, name := range sortedKeys(picked) {
		values = append(values, input.Known(name), picked[name])
	}
	return digest(values...)
}

func (g *goal) selectFor(m *machine) kubeadm.Selection {
	return g.Settings.Value.ForMachine(m.role, m.settings.key, m.role == EtcdNode || m.role == ControlPlane && !g.ExternalEtcd)
}

func (g *goal) readSettings(picked kubeadm.Selection) (input.Maybe[kubeadm.Named], error) {
	named, err := g.Settings.Value.Read(picked)
	named.Unknown = named.Unknown || g.Settings.Unknown
	return named, err
}

// compareSettings reports whether the node's settings differ from those of its last delivery.
func (g *goal) compareSettings(m *machine, last Parts) bool {
	if !g.setsSettings() {
		m.settings.files, m.settings.object, m.settings.done = input.Known(last.Settings), input.Known(last.Node), true
		return false
	}
	if m.settings.files = g.digestOf(g.selectFor(m)); m.role != EtcdNode {
		m.settings.object = g.digestOf(g.Settings.Value.ForNode(m.settings.key))
	}
	return input.MayDiffer(m.settings.files, last.Settings) || input.MayDiffer(m.settings.object, last.Node)
}

// settingsFor is nil where a decision is to leave them alone.
func (g *goal) settingsFor(m *machine) (*input.Maybe[kubeadm.Named], error) {
	if !g.setsSettings() || m.settings.withheld {
		return nil, nil
	}
	named, err := g.readSettings(g.selectFor(m))
	return &named, err
}

// partsOf is what the node's record says.
func (r *run) partsOf(m *machine) Parts {
	last := r.prior.Nodes[m.name].Parts
	parts := Parts{Names: m.apiNames.Value, Settings: m.settings.files.Value, Node: m.settings.object.Value}
	if !m.settings.done && parts.Settings+last.Settings != "" {
		parts.Settings = unfinished
	}
	if !m.settings.done && parts.Node+last.Node != "" {
		parts.Node = unfinished
	}
	return parts
}

// update is one node's turn.
func (r *run) update(ctx context.Context, m *machine) error {
	if !r.setsSettings() {
		return r.takeTurn(ctx, m)
	}
	if m.settings.withheld = r.settingsFailure() != nil; m.settings.withheld {
		return r.takeTurn(ctx, m)
	}
	if err := r.probe(ctx, m); err != nil {
		return err
	}
	d, err := r.decide(m, r.cluster)
	if err != nil {
		return err
	}
	registered := registeredTaints(m.state)
	// The old files do not come back if they have expired, or if etcd has no quorum, and a bad setting would stay.
	if d.ChangedSettings != nil && (d.Orders.Expired || d.Orders.NoQuorum) {
		if err := r.updateWithoutSettings(ctx, m); err != nil {
			return err
		}
		m.settings.withheld = false
	}
	err = r.takeTurn(ctx, m)
	if err != nil && (d.ChangedSettings == nil || ctx.Err() != nil || errors.Is(err, errNeedsOthers)) {
		return err
	}
	if err != nil {
		r.failSettings(m.blame(fmt.Errorf("it did not take the change of %s: %w", input.Some(d.ChangedSettings, 20), err)))
		return r.updateWithoutSettings(ctx, m)
	}
	if !m.joined() {
		m.settings.done = !r.mustJoin(m) // kubeadm.sh will bring them, or else the turn after its join
		return nil
	}
	if err := r.updateNode(ctx, m, registered); err != nil {
		r.failSettings(m.blame(fmt.Errorf("its Node did not get its labels and taints: %w", err)))
		return ctx.Err()
	}
	// A control plane that waits may have had only a part of its turn.
	m.settings.done = !m.waits || m.role != ControlPlane
	return nil
}

func (r *run) updateWithoutSettings(ctx context.Context, m *machine) error {
	m.settings.withheld, m.settings.done = true, false
	return r.takeTurn(ctx, m)
}

func (r *run) failSettings(err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.settings.failure == nil {
		r.settings.failure = err
	}
}

func (r *run) settingsFailure() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.settings.failure
}

// endSettings takes the outcome of the rest of the apply.
func (r *run) endSettings(err error) error {
	if err == nil {
		r.state.Fixed = r.fixedDigests()
	}
	switch failure := r.settingsFailure(); {
	case failure == nil:
		return err
	case err != nil:
		return fmt.Errorf("%w\n\nThe rollout went on without settings, and stopped at this:\n\n%w", failure, err)
	default:
		return fmt.Errorf("%w\n\nNo further node got the new settings; correct or remove the one that failed. Everything else, renewed credentials included, has reached every node", failure)
	}
}

// joinsFirst lets new control planes wait for settings that the others have yet to prove, so that
// kubeadm builds them with those. One that replaces another goes first all the same, for etcd's sake.
func (r *run) joinsFirst(ctx context.Context) bool {
	replaces := func(m *machine) bool { _, recorded := r.prior.Nodes[m.name]; return recorded && r.mustJoin(m) }
	waits := r.clusterSettingsChange() && r.prior.Formed && !slices.ContainsFunc(r.controlPlanes, replaces) &&
		!slices.ContainsFunc(r.forgotten(), func(name string) bool { return r.prior.Nodes[name].Names != nil })
	return !waits && r.api.Answers(ctx)
}
