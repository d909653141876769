package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/revocation"
)

// review is what was decided for all nodes before any is changed.
type review struct {
	// rows has what a plan prints, for each node that was observed and is visited.
	rows     map[*machine]change.Row
	refusals change.Refusals
	// unchecked holds the decisions that have preconditions.
	unchecked map[*machine]change.Decision
	// issues are the certificates that the rollout will sign, by their CAs.
	issues map[profile.CAName][]pki.Spec
	// renewsCA, movesEndpoint and removesCAKeys say what happens on the control planes.
	renewsCA, movesEndpoint, removesCAKeys bool
}

// check observes and decides, and changes nothing. Its error lists all that is in the way. A plan and
// its apply both make it: by the time of the second the module has moved on, and more is known.
func (r *run) check(ctx context.Context) (review, error) {
	if r.involvesServers() || r.DetectDrift {
		if err := steps(ctx, r.observeServers, r.requireServers, r.takeLeases, r.planTokenKeys, r.chooseFounder); err != nil {
			return review{}, err
		}
	}
	objects := r.compareNodes(ctx)
	if err := steps(ctx, r.observeWorkers, r.requireRotatingWorkers); err != nil {
		return review{}, err
	}
	decided, err := r.decideAll()
	if err == nil && r.needsMore(decided) {
		if err = r.consultCluster(ctx, decided); err == nil {
			decided, err = r.decideAll()
		}
	}
	if err != nil {
		return decided, err
	}
	refusals := slices.Concat(decided.refusals, r.checkSuspects(), r.checkUnknownNodes(objects, decided), r.checkIssuers(ctx, decided))
	for _, gate := range []func(context.Context) error{r.checkFounding, r.checkPhase, r.checkWalk, r.checkHardening} {
		err := gate(ctx)
		more, isRefusal := errors.AsType[change.Refusals](err)
		switch {
		case isRefusal:
			refusals = append(refusals, more...)
		case err != nil && r.previewing:
			r.warn("The cluster could not be checked for what this plan does: %v", err)
		case err != nil && len(refusals) == 0:
			return decided, err
		}
	}
	if len(refusals) == 0 {
		refusals = r.checkPreconditions(ctx, decided.unchecked)
	}
	if unseen := filter(r.machines(), func(m *machine) bool { return m.lookErr != nil }); len(refusals) > 0 && r.rotates() && len(unseen) > 0 {
		refusals = append(refusals, change.Refusal{Cause: change.OnNodes(names(unseen), "could not be looked at, and may be behind too")})
	}
	return decided, errors.Join(refusals.Err(), ctx.Err())
}

// requireServers lets an unreachable server stop the rollout only after the others are done, since their
// certificates may be expiring. A phase needs them all.
func (r *run) requireServers(context.Context) error {
	unseen := func(m *machine) error { return m.lookErr }
	switch {
	case r.previewing || !r.involvesServers():
		return nil
	case r.rotates():
		return allAtOnce(r.servers(), unseen)
	case len(observed(r.controlPlanes)) == 0:
		if at := slices.IndexFunc(r.controlPlanes, func(m *machine) bool { return errors.Is(m.lookErr, ErrNoRoute) }); at >= 0 {
			return r.controlPlanes[at].lookErr
		}
		return allAtOnce(r.controlPlanes, unseen)
	}
	return nil
}

func (r *run) requireRotatingWorkers(context.Context) error {
	if r.previewing || !r.rotates() {
		return nil
	}
	return inBatches(r.workers, r.MaxParallel, func(m *machine) error { return m.lookErr })
}

// updatePeers sums up the control planes as they were last observed.
func (r *run) updatePeers() {
	controlPlanes := r.joinedControlPlanes()
	if len(controlPlanes) == 0 {
		return
	}
	peers := change.PeersOf(r.cluster, states(controlPlanes), states(filter(r.workers, (*machine).joined)))
	for name, use := range r.cluster.Peers.Clients {
		peers = peers.WithClient(name, use)
	}
	r.cluster.Peers, r.cluster.Hardened = peers, r.hardenedFlags()
	if wanted := r.Revocation.Value; wanted != nil {
		r.cluster.Revoked = revocation.Wanted{}.With(r.revocationRecord()).Certificates
	}
	// One that is out of reach would refuse the new issuer's tokens when it comes back.
	if len(observed(r.controlPlanes)) < len(r.controlPlanes) && !r.previewing {
		r.cluster.Issuers = change.Issuers{}
	}
}

// decide is for a node that has been observed.
func (r *run) decide(m *machine, cluster change.Cluster) (change.Decision, error) {
	cluster.Now = r.env.Now()
	w, err := r.wanted(m, cluster)
	if err != nil {
		return change.Decision{}, err
	}
	w.FilesOnly = r.mustJoin(m)
	d := change.Decide(w, m.state)
	// In a plan, the VM that is to boot from the user-data may be yet to come.
	switch {
	case !m.state.Empty() || r.Bootstrap || len(d.Refusals) > 0:
	case m.leaves != nil:
		d.Refusals = change.Refusals{{Cause: "it has none of a cluster's files, and with keys_on_nodes no user-data brings them; set bootstrap = true, or correct the address"}}
	case !r.previewing || !m.isNew:
		d.Refusals = change.Refusals{{Cause: "it has none of a cluster's files, so either its user-data did not run or the address leads to another machine; correct that, or set bootstrap = true to give it its files"}}
	}
	return d, nil
}

// decideAll works out each node's whole change, even where the apply will deliver it in several parts.
func (r *run) decideAll() (review, error) {
	r.updatePeers()
	cluster := r.cluster
	cluster.Peers = cluster.Peers.AtTheEnd()
	decided := review{rows: map[*machine]change.Row{}, unchecked: map[*machine]change.Decision{}, issues: map[profile.CAName][]pki.Spec{}}
	clear(r.warned)
	for _, m := range observed(r.machines()) {
		if !m.visited && !r.DetectDrift && !r.rotates() && m.role == Worker {
			continue
		}
		d, err := r.decide(m, cluster)
		if err != nil {
			return decided, m.blame(err)
		}
		if r.DetectDrift && (!d.Idle() || len(d.Refusals) > 0) {
			m.planned, m.visited = true, true
		}
		// A server that needs no change is still asked about etcd's quorum and used to reach the API, so it must be the right machine.
		if !m.visited && !r.rotates() {
			decided.refusals = append(decided.refusals, d.WrongMachine().On(m.title())...)
			continue
		}
		decided.refusals = append(decided.refusals, d.Refusals.On(m.title())...)
		if r.warnOf(m, d.Warnings...); m.visited {
			decided.rows[m] = change.Row{Node: m.name, Changes: d.Changes, Restarts: d.Restarts}
		}
		for _, issue := range d.Issues {
			decided.issues[issue.CA] = append(decided.issues[issue.CA], issue.Spec)
		}
		if len(d.Preconditions) > 0 {
			decided.unchecked[m] = change.Decision{Preconditions: d.Preconditions}
		}
		if m.role == ControlPlane && m.joined() {
			decided.renewsCA = decided.renewsCA || d.ReplacesClusterCA
			decided.movesEndpoint = decided.movesEndpoint || len(d.Preconditions) > 0 && r.prior.Formed
			decided.removesCAKeys = decided.removesCAKeys || d.RemovesCAKeys
		}
	}
	return decided, nil
}

// needsMore reports whether the decisions depend on facts that are rarely needed, and so have not been read yet.
func (r *run) needsMore(decided review) bool {
	// A worker that joins has its old Node looked up.
	needsPeers := func(m *machine) bool {
		return m.state == nil && r.Bootstrap || m.state != nil && (change.NeedsPeers(r.cluster, m.state) || r.mustJoin(m))
	}
	return len(decided.refusals) > 0 || decided.removesCAKeys || r.cluster.EndsRotation || r.dropsAPIName() ||
		len(observed(r.controlPlanes)) == 0 && slices.ContainsFunc(toVisit(r.workers), needsPeers)
}

func (r *run) dropsAPIName() bool {
	return slices.ContainsFunc(toVisit(r.joinedControlPlanes()), func(m *machine) bool {
		w, err := r.wanted(m, r.cluster)
		return err == nil && change.DropsAPIName(w, m.state)
	})
}

// consultCluster reads the facts that needsMore is about. What the API does not answer stays unknown, as in a cluster that has expired.
func (r *run) consultCluster(ctx context.Context, decided review) error {
	if decided.removesCAKeys {
		for _, m := range r.workers {
			m.visited = true
		}
	}
	if err := steps(ctx, r.observeControlPlanes, r.observeWorkers); err != nil || len(r.joinedControlPlanes()) == 0 || !r.api.Answers(ctx) {
		return err
	}
	if last, err := r.readStoredProgress(ctx); err == nil && last != nil {
		r.cluster.Abandoned = last.Incoming
		r.cluster.EndsRotation = r.cluster.EndsRotation && (r.prior.Reached != nil || last.Step != r.step || !last.Done)
	}
	if r.dropsAPIName() {
		if server, err := r.api.KubeProxyServer(ctx); err == nil {
			r.cluster.Peers = r.cluster.Peers.WithClient(server, "by which kube-proxy reaches it")
		}
	}
	return ctx.Err()
}

func (r *run) observeControlPlanes(ctx context.Context) error {
	return r.observeAll(ctx, r.controlPlanes, len(r.controlPlanes), false)
}

// checkPreconditions gives a balancer that was made in this apply some time to come up.
func (r *run) checkPreconditions(ctx context.Context, decisions map[*machine]change.Decision) change.Refusals {
	var refusals change.Refusals
	machines := filter(r.machines(), func(m *machine) bool { return decisions[m].Preconditions != nil })
	for batch := range slices.Chunk(machines, max(r.MaxParallel, len(r.servers()))) {
		_ = allAtOnce(batch, func(m *machine) error {
			return r.clock.Until(ctx, max(r.atMost(2*time.Minute), 2*poll.Interval), func() error {
				if err := r.followUp(ctx, m, m.state, decisions[m].Preconditions); err != nil || len(decisions[m].Unmet(m.state)) == 0 {
					return err // the node's own turn reports that
				}
				return poll.NotYet("it does not reach the API")
			})
		})
		for _, m := range batch {
			refusals = append(refusals, decisions[m].Unmet(m.state).On(m.title())...)
		}
		if len(refusals) > 0 {
			break
		}
	}
	return refusals
}

// restarts reports whether a node restarts a component, and whether that is known.
func (v review) restarts(m *machine, component layout.Component) (restarts, known bool) {
	row, known := v.rows[m]
	return slices.Contains(row.Restarts, string(component)), known
}
