package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// observe reads the node as it is now.
func (r *run) observe(ctx context.Context, m *machine) error {
	w, err := r.wanted(m, r.cluster)
	if err != nil {
		return err
	}
	answer, err := r.ask(ctx, m, "observing it", w.Questions().Script())
	if err != nil {
		return err
	}
	if m.role == Worker {
		w.Layout = r.layout // no worker's files bear its name, so hundreds can share one
	}
	state, err := node.Parse(answer, w.Layout)
	if err == nil {
		err = r.followUp(ctx, m, state, nil)
	}
	if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	m.state, m.lookErr, m.probed, m.outdated = state, nil, false, false
	if r.KeysOnNodes != nil {
		r.noteKeys(m)
	}
	return nil
}

// followUp makes checks from the node, and adds their outcomes to its state.
func (r *run) followUp(ctx context.Context, m *machine, state *node.State, checks []node.Check) error {
	script := state.FollowUp(checks)
	if script == "" {
		return nil
	}
	answer, err := r.ask(ctx, m, "observing it", script)
	if err != nil {
		return err
	}
	return state.Complete(answer)
}

// probe finds out what works on the node, unless that is known and nothing has happened since.
func (r *run) probe(ctx context.Context, m *machine) error {
	if m.state == nil || m.outdated {
		if err := r.observe(ctx, m); err != nil {
			return err
		}
	}
	if m.probed {
		return nil
	}
	w, err := r.wanted(m, r.cluster)
	if err == nil {
		err = r.followUp(ctx, m, m.state, change.Baseline(w, m.state))
	}
	m.probed = err == nil
	return err
}

var errBusy = errors.New("cloud-init or kubeadm is still running")

// observeBooted waits until a new node answers, and until any has finished booting. With patient
// unset it looks once.
func (r *run) observeBooted(ctx context.Context, m *machine, patient bool) error {
	limit, announced := r.atMost(r.Timeout), false
	if !patient {
		limit = 0
	}
	err := r.clock.Until(ctx, limit, func() error {
		err := r.observe(ctx, m)
		switch {
		case m.isNew && errors.Is(err, ErrUnreachable):
			err = poll.NotYet("%w", err)
		case err == nil && m.state.Busy(m.role):
			if m.role == ControlPlane && r.prior.Hardened != (Hardened{}) {
				_ = r.supply(ctx, m) // kubeadm may be waiting for these; its turn reports a failure
			}
			err = poll.NotYet("%w; look at its log, or raise timeout", errBusy)
		default:
			return err
		}
		if !announced && limit > 0 {
			announced = true
			r.progress(m.name, "waiting for the node to boot")
		}
		return err
	})
	if err != nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		m.state, m.lookErr = nil, err
	}
	return err
}

// observeAll leaves each failure in the node's lookErr, and returns only an interrupt. It gives up once
// a whole batch is out of reach: a firewall that drops would cost minutes for many workers.
func (r *run) observeAll(ctx context.Context, machines []*machine, size int, patient bool) error {
	machines = filter(machines, func(m *machine) bool { return m.state == nil && m.lookErr == nil && r.canObserve(m) })
	for seen := 0; seen < len(machines); seen += size {
		batch := machines[seen:min(len(machines), seen+size)]
		_ = allAtOnce(batch, func(m *machine) error {
			err := r.observeBooted(ctx, m, patient)
			if err == nil && r.DetectDrift {
				_ = r.probe(ctx, m) // the files can be compared all the same
			}
			return err
		})
		away := filter(batch, func(m *machine) bool { return errors.Is(m.lookErr, ErrUnreachable) })
		noRoute := slices.IndexFunc(batch, func(m *machine) bool { return errors.Is(m.lookErr, ErrNoRoute) })
		if noRoute < 0 && len(away) < max(len(batch), 3) {
			continue
		}
		for _, m := range machines[seen+len(batch):] {
			if m.lookErr = errNotTried; noRoute >= 0 {
				m.lookErr = batch[noRoute].lookErr
			}
		}
		break
	}
	return ctx.Err()
}

var errNotTried = fmt.Errorf("not tried, after so many other nodes that %w", ErrUnreachable)

// canObserve is false in a plan for a node that has no address yet, or is about to be another machine.
func (r *run) canObserve(m *machine) bool {
	return !m.address.Unknown && (!r.previewing || !m.isReplaced)
}

// observeServers looks at all of them, visited or not, since any may hold the quorum or the lease.
func (r *run) observeServers(ctx context.Context) error {
	return r.observeAll(ctx, r.servers(), len(r.servers()), true)
}

// observeWorkers waits for none unless a phase begins, in which one that is left behind would lose the
// cluster. Otherwise a worker may be waiting for the control planes, and has its turn after them.
func (r *run) observeWorkers(ctx context.Context) error {
	workers := filter(r.workers, func(m *machine) bool { return m.visited || r.rotates() || r.DetectDrift })
	return r.observeAll(ctx, workers, r.MaxParallel, r.rotates())
}

func (r *run) joinedControlPlanes() []*machine { return filter(r.controlPlanes, (*machine).joined) }

// apiServers sends each request from a control plane to its own API server.
func (r *run) apiServers() []kube.Server {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var servers []kube.Server
	for _, m := range r.joinedControlPlanes() {
		state := m.state
		servers = append(servers, kube.Server{Name: "node " + m.title(), Send: func(ctx context.Context, given kube.Request) (kube.Response, error) {
			request := state.APIRequest(given.Method, given.Path)
			request.Body, request.ContentType, request.Accept = given.Body, given.ContentType, given.Accept
			return r.send(ctx, m, request)
		}})
	}
	return servers
}

func (r *run) send(ctx context.Context, m *machine, request node.Request) (answer kube.Response, err error) {
	output, err := r.ask(ctx, m, "the request", request.Script())
	if errors.Is(err, ErrTooLarge) {
		return answer, fmt.Errorf("%w: %w", kube.ErrTooLarge, err)
	}
	if err == nil {
		answer.Status, answer.Body, answer.At, err = node.ParseResponse(output)
	}
	return answer, err
}

// warnOfUnseen is for the nodes that a preview, or the search for drift, could not look at.
func (r *run) warnOfUnseen(machines []*machine, consequence string) {
	var causes []string
	nodes := map[string][]string{}
	for _, m := range machines {
		if m.lookErr == nil || errors.Is(m.lookErr, errBusy) {
			continue
		}
		cause := m.lookErr.Error()
		if nodes[cause] == nil {
			causes = append(causes, cause)
		}
		nodes[cause] = append(nodes[cause], m.name)
	}
	for _, cause := range causes {
		r.warn("%s %s", consequence, change.OnNodes(input.Set(nodes[cause]), cause))
	}
}
