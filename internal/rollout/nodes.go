package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

// compareNodes lists the cluster's Nodes, and adds a visit to each machine that its Node says may not
// be the one on record. It returns nil where the API is not at hand, as when only workers change.
func (r *run) compareNodes(ctx context.Context) []kube.Node {
	if len(r.joinedControlPlanes()) == 0 {
		return nil
	}
	// A cluster that has expired is not waited for.
	impatient := &kube.Client{Servers: r.apiServers, Clock: r.clock, Timeout: r.Timeout}
	objects, err := impatient.Nodes(ctx)
	if err != nil {
		return nil
	}
	byName := map[string]kube.Node{}
	for _, object := range objects {
		byName[object.Name] = object
	}
	for _, m := range slices.Concat(r.controlPlanes, r.workers) {
		object, found := byName[m.name]
		if m.inPool {
			at := slices.IndexFunc(objects, func(object kube.Node) bool { return slices.Contains(object.Addresses, m.address.Value) })
			if found = at >= 0; !found {
				continue // it may be reached at an address that its Node does not have
			}
			object = objects[at]
		}
		if found {
			m.identity = digest(input.Known(object.UID), input.Known(object.MachineID)).Value
		}
		last := r.prior.Nodes[m.name]
		switch {
		case m.visited:
		case !found:
			m.suspicion = "the cluster has no Node of its name"
		case last.Machine != "" && last.Machine != m.identity, last.Machine == "" && object.Created.After(last.DeliveredAt):
			m.suspicion = rebuilt
		case !object.Ready:
			m.suspicion = "its Node is not Ready"
		}
		m.visited = m.visited || m.suspicion != ""
	}
	return objects
}

const rebuilt = "its Node is on another machine than at the last apply"

// checkSuspects is about the machines that compareNodes doubts, and that could not be observed. One that is merely down holds nothing up.
func (r *run) checkSuspects() (refusals change.Refusals) {
	for _, m := range r.machines() {
		switch {
		case m.suspicion == "" || m.lookErr == nil || r.previewing && (errors.Is(m.lookErr, ErrUnreachable) || errors.Is(m.lookErr, errBusy)):
		case errors.Is(m.lookErr, ErrUnreachable) && m.suspicion != rebuilt:
			m.visited = false
			r.warn("The rollout skipped node %s: %s, and %v", m.title(), m.suspicion, m.lookErr)
		case !errors.Is(m.lookErr, errBusy):
			refusals = append(refusals, change.Refusal{Node: m.title(), Cause: fmt.Sprintf("%s, and it cannot be looked at: %v. If it was rebuilt, give it a new entry in triggers, such as its VM's id", m.suspicion, m.lookErr)})
		}
	}
	return refusals
}

// unknownNodes are those that the rollout does not manage. It cannot tell, and returns none, while some
// pool's member has not been seen.
func (r *run) unknownNodes(objects []kube.Node) []kube.Node {
	managed := map[string]bool{}
	for _, m := range r.machines() {
		switch {
		case !m.inPool:
			managed[m.name] = true
		case m.state != nil:
			managed[m.state.Name()] = true
		default:
			return nil
		}
	}
	return filter(objects, func(object kube.Node) bool {
		return !r.openEnded && !managed[object.Name] && !r.accept.Allows(change.NodeKind.Of(object.Name))
	})
}

// refuseNodes makes one refusal for each Node, so that each can be accepted by its own id.
func refuseNodes(objects []kube.Node, harm, remedy string) (refusals change.Refusals) {
	for _, object := range objects {
		refusals = append(refusals, change.Refusal{
			ID: change.NodeKind.Of(object.Name), Cause: fmt.Sprintf("the rollout does not manage the Node %s, which %s; %s", object.Name, harm, remedy),
		})
	}
	return refusals
}

// checkUnknownNodes refuses a change that would cut off Nodes which the rollout does not manage. A rotation has a check of its own.
func (r *run) checkUnknownNodes(objects []kube.Node, decided review) change.Refusals {
	const remedy = "add it to workers or pool_addresses, or delete the Node if its machine is gone"
	switch unknown := r.unknownNodes(objects); {
	case decided.removesCAKeys:
		return refuseNodes(unknown, "gets its certificates from the signer that is to be turned off", "add it to workers, or delete the Node")
	case decided.renewsCA && !r.rotates():
		return refuseNodes(unknown, "would keep the old certificate of the CA, and lose the cluster when that expires", remedy)
	case decided.movesEndpoint && len(unknown) > 0:
		r.warn("The rollout does not manage the Nodes %s, which go on using the old endpoint. Keep that working until they are replaced.", input.Some(nodeNames(unknown), 50))
	}
	return nil
}

// checkNodesSince refuses a phase while a Node that the rollout does not manage is from before the last one.
func (r *run) checkNodesSince(ctx context.Context, since time.Time) error {
	objects, err := r.api.Nodes(ctx)
	old := filter(r.unknownNodes(objects), func(object kube.Node) bool { return object.Created.Before(since) })
	if err != nil {
		return err
	}
	return refuseNodes(old, "joined before the last phase ("+since.Format(time.RFC3339)+"), so this phase would cut it off", "replace it, or delete the Node if its machine is gone").Err()
}

func (r *run) warnOfUnknownNodes(ctx context.Context) error {
	objects, err := r.api.Nodes(ctx)
	if unknown := r.unknownNodes(objects); len(unknown) > 0 {
		r.warn("The rollout does not manage the Nodes %s. Replace them after this phase and again after the next, or list them in pool_addresses.", input.Some(nodeNames(unknown), 50))
	}
	return err
}

func nodeNames(objects []kube.Node) []string {
	var list []string
	for _, object := range objects {
		list = append(list, object.Name)
	}
	return list
}
