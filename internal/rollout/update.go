package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// errNeedsOthers says that a node keeps its new files, and cannot be healthy until others have theirs.
var errNeedsOthers = errors.New("it has its new files, but is not healthy while other members of etcd are not")

// takeTurn observes, decides, and has the node apply and prove the decision.
func (r *run) takeTurn(ctx context.Context, m *machine) error {
	var d change.Decision
	err := r.clock.Until(ctx, r.Timeout, func() (err error) {
		if err := r.probe(ctx, m); err != nil {
			return err
		}
		if d, err = r.decide(m, r.cluster); err != nil || len(d.Refusals) > 0 {
			return cmp.Or(err, d.Refusals.Err())
		}
		if m.held = d.Kept; d.Idle() && !d.StaleRecord {
			return nil
		}
		r.markUnfinished(m)
		return r.carryOut(ctx, m, d)
	})
	if err != nil {
		return err
	}
	r.warnOf(m, d.Warnings...)
	m.waits = d.Deferred
	m.unproven = m.unproven || d.Unproven || d.Idle() && len(change.Faults(m.role, m.state)) > 0
	if d.Recheck && !d.Deferred {
		return r.recheck(ctx, m)
	}
	return nil
}

func (r *run) carryOut(ctx context.Context, m *machine, d change.Decision) error {
	if m.role != Worker {
		if err := r.checkQuorum(ctx, m, d); err != nil {
			return err
		}
		if err := r.renewLeases(ctx, m); err != nil {
			return err
		}
	}
	orders, held, err := r.sign(ctx, m, d)
	if err != nil {
		return err
	}
	r.progress(m.name, "delivering its files")
	result, err := r.execToEnd(ctx, m, orders.Script(m.state, r.patience()))
	if m.outdated = true; m.role != Worker && len(d.Restarts) > 0 { // no other node is being updated at the same time
		for _, other := range r.machines() {
			other.outdated = true
		}
	}
	switch log := tail(result.Stderr); {
	case err != nil:
		// A script that has begun removes them itself.
		if orders.KeyBatch != "" && (errors.Is(err, ErrUnreachable) || errors.Is(err, ctx.Err())) {
			r.discardKeys(ctx, m)
		}
		return err
	case result.ExitCode == 0:
		if d.Kept != nil {
			m.held = held
		}
		r.progress(m.name, "%s", strings.TrimSpace(log))
		return nil
	case result.ExitCode == node.ExitLocked:
		return poll.NotYet("another renewal is still running on it; wait for that to end")
	case result.ExitCode == node.ExitOutdated:
		return poll.NotYet("something else keeps changing its files; stop that:\n%s", log)
	case result.ExitCode == node.ExitNoQuorum:
		return fmt.Errorf("%w; bring those back:\n%s", errNeedsOthers, log)
	default:
		return fmt.Errorf("its renewal failed (exit status %d); mend what the log names:\n%s", result.ExitCode, log)
	}
}

// carryOutPart is a turn for a decision about only some of a server's files. It does nothing if that has nothing to do.
func (r *run) carryOutPart(ctx context.Context, m *machine, decide func(change.Wanted, *node.State) change.Decision) error {
	return r.clock.Until(ctx, r.Timeout, func() error {
		w, err := r.wanted(m, r.cluster)
		if w.FilesOnly = !m.joined(); err != nil || !m.outdated && decide(w, m.state).Idle() {
			return err
		}
		if err := r.probe(ctx, m); err != nil {
			return err
		}
		d := decide(w, m.state)
		if d.Idle() || len(d.Refusals) > 0 {
			return d.Refusals.Err()
		}
		return r.carryOut(ctx, m, d)
	})
}

// recheck sees that the node now needs nothing.
func (r *run) recheck(ctx context.Context, m *machine) error {
	if err := r.observe(ctx, m); err != nil {
		return err
	}
	d, err := r.decide(m, r.cluster)
	if err != nil || d.Idle() {
		return err
	}
	var left []string
	for _, c := range d.Changes {
		left = append(left, c.What+" ("+c.Why+")")
	}
	return fmt.Errorf("it was brought up to date, and still needs a change of %s; see whether its kubelet's unit overrides its flags, and in `kubectl get csr` which CA answered it", strings.Join(left, ", "))
}

// prove waits for a node to work that did not before its turn, or that has just joined.
func (r *run) prove(ctx context.Context, m *machine) error {
	if m.unproven && m.joined() {
		err := r.clock.Until(ctx, r.patience(), func() error {
			m.outdated = true
			if err := r.probe(ctx, m); err != nil {
				return err
			}
			if faults := change.Faults(m.role, m.state); faults != nil {
				return poll.NotYet("it has its files, but does not work; look at the logs of these:\n%s", tail(strings.Join(faults, "\n")))
			}
			return nil
		})
		// The rollout came only because the Node looked wrong, and its files are not the cause.
		if err != nil && m.suspicion != "" && ctx.Err() == nil {
			r.warnOf(m, err.Error())
		} else if err != nil {
			r.markUnfinished(m)
			return err
		}
	}
	m.unproven = false
	return r.record(m)
}

func (r *run) markUnfinished(m *machine) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if last, found := r.state.Nodes[m.name]; found {
		last.Unfinished = true
		r.state.Nodes[m.name] = last
	}
}

// record notes that the node is done.
func (r *run) record(m *machine) error {
	delivery := Delivery{
		Fingerprint: m.fingerprint.Value, DeliveredAt: r.env.Now().UTC().Truncate(time.Second), Step: &r.step,
		Trigger: m.trigger.Value, Machine: m.identity, Parts: r.partsOf(m),
	}
	// The plan has promised that this stays.
	if !m.planned {
		delivery.DeliveredAt = r.prior.Nodes[m.name].DeliveredAt
	}
	w, err := r.wanted(m, r.cluster)
	if err != nil {
		return err
	}
	if m.role != Worker {
		delivery.Names = w.ServedNames()
	}
	if m.role != EtcdNode && !m.inPool {
		delivery.Logins = r.logins(m, w)
	}
	var inventory []Certificate
	if r.KeysOnNodes != nil {
		inventory = r.recordCertificates(m, w, &delivery)
	}
	if !m.joined() && r.byPlaybook() {
		r.warn("Some nodes have their files, but have not joined the cluster; run %s.", r.joinedBy(m))
	} else if !m.joined() {
		r.warnOf(m, "the files are there, but the node has not joined the cluster; run /etc/kubernetes/kubeadm.sh on it")
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.state.Nodes[m.name] = delivery; inventory != nil {
		r.state.Inventory[m.name] = inventory
	}
	r.progress(m.name, "done")
	return nil
}

// updateServer records the node as done unless it needs another turn, or a later look.
func (r *run) updateServer(ctx context.Context, m *machine) error {
	if err := m.steps(ctx, r.update, r.promoteLearner); err != nil {
		return err
	}
	if m.waits || m.unproven && m.joined() {
		r.markUnfinished(m)
		return nil
	}
	return r.record(m)
}

func (r *run) updateEtcdNodes(ctx context.Context) error {
	return r.updateOneAtATime(ctx, r.etcdNodes, r.etcdAnswers, r.joinEtcdNodes)
}

func (r *run) updateControlPlanes(ctx context.Context) error {
	return r.updateOneAtATime(ctx, r.controlPlanes, r.joinsFirst, r.joinControlPlanes)
}

// updateOneAtATime takes first those whose etcd is down, since they cost no quorum and may be cured.
func (r *run) updateOneAtATime(ctx context.Context, servers []*machine, canJoin func(context.Context) bool, join func(context.Context, []*machine) error) error {
	joiners := filter(servers, r.mustJoin)
	members := filter(observed(toVisit(servers)), func(m *machine) bool { return !r.mustJoin(m) && !m.unproven })

	// A member that replaces a dead one gives etcd the margin that a restart needs.
	joinFirst := len(joiners) > 0 && canJoin(ctx)
	if joinFirst {
		if err := join(ctx, joiners); err != nil {
			return err
		}
	}
	if err := allAtOnce(members, func(m *machine) error { return r.probe(ctx, m) }); err != nil {
		return err
	}
	members = slices.Concat(filter(members, func(m *machine) bool { return !m.etcdWasHealthy() }), filter(members, (*machine).etcdWasHealthy))
	if err := r.updateMembers(ctx, members); err != nil || joinFirst || len(joiners) == 0 {
		return err
	}
	return join(ctx, joiners)
}

// updateMembers goes round twice if it must: in an expired cluster the first etcd member cannot
// be healthy until a second has its files.
func (r *run) updateMembers(ctx context.Context, members []*machine) error {
	var waiting []*machine
	err := oneByOne(members, func(m *machine) error {
		err := r.updateServer(ctx, m)
		if errors.Is(err, errNeedsOthers) {
			r.progress(m.name, "has its files, and waits for the other members of etcd")
			waiting = append(waiting, m)
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return oneByOne(waiting, func(m *machine) error {
		return r.clock.Until(ctx, r.Timeout, func() error {
			err := r.updateServer(ctx, m)
			if errors.Is(err, errNeedsOthers) {
				return poll.NotYet("%w", err)
			}
			return err
		})
	})
}

// giveFurtherTurns does on each control plane what had to wait until all had the endpoint's name, the
// signer or the new issuer of tokens.
func (r *run) giveFurtherTurns(ctx context.Context) error {
	const mostTurns = 3
	for turn := 0; ; turn++ {
		waiting := filter(r.controlPlanes, func(m *machine) bool { return m.waits })
		if len(waiting) == 0 {
			r.cluster.Peers = r.cluster.Peers.AtTheEnd()
			return nil
		}
		if turn == mostTurns {
			return oneByOne(waiting, func(*machine) error {
				return errors.New("its change has to wait until every control plane has the endpoint's name, the signing CA and the token issuer, and one of them still does not; set detect_drift = true, and plan again")
			})
		}
		err := allAtOnce(r.joinedControlPlanes(), func(m *machine) error { return r.observe(ctx, m) })
		if r.updatePeers(); err == nil {
			err = r.updateMembers(ctx, waiting)
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) proveServers(ctx context.Context) error {
	// Their keys have changed, and now verify by the endpoint's name.
	r.cluster.Peers.APIKeys = nil
	return allAtOnce(filter(r.servers(), func(m *machine) bool { return m.unproven }), func(m *machine) error { return r.prove(ctx, m) })
}

func (r *run) updateWorkers(ctx context.Context) error {
	return inBatches(toVisit(r.workers), r.MaxParallel, func(m *machine) error {
		// A worker's bundle and state are in memory only for its turn, since there may be a thousand workers.
		build := m.bundle
		m.bundle = sync.OnceValues(build)
		defer func() { m.bundle, m.state, m.held = build, nil, nil }()
		if m.state == nil || m.outdated {
			if err := r.observeBooted(ctx, m, true); err != nil {
				return err
			}
		}
		if r.mustJoin(m) {
			return m.steps(ctx, r.awaitOldNode, r.join, r.prove)
		}
		return m.steps(ctx, r.update, r.prove)
	})
}
