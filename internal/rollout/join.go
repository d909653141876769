package rollout

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// nodeGrace is above the time after which the cluster sees that a machine has gone.
const nodeGrace = 2 * time.Minute

func (r *run) mustJoin(m *machine) bool {
	return r.Bootstrap && !r.byPlaybook() && m.visited && m.state != nil && !m.joined()
}

// founder is the init node, if it is to run `kubeadm init`. Where the nodes make their keys init_node may stay
// set, and means nothing once any control plane has joined.
func (r *run) founder() []*machine {
	if r.KeysOnNodes != nil && len(r.joinedControlPlanes()) > 0 {
		return nil
	}
	return filter(r.controlPlanes, func(m *machine) bool { return m.name == r.InitNode && r.mustJoin(m) })
}

// chooseFounder gives the init node the files for `kubeadm init`, with keys on nodes. In the other modes the module has done that.
func (r *run) chooseFounder(context.Context) error {
	if r.KeysOnNodes == nil || r.InitNode == "" || len(r.joinedControlPlanes()) > 0 {
		return nil
	}
	described, err := r.KeysOnNodes.founder()
	for _, m := range r.controlPlanes {
		if m.name == r.InitNode && err == nil {
			m.use(r.KeysOnNodes.nodeAt(described, r.step))
		}
	}
	return err
}

func (m *machine) use(n Node) { m.bundle, m.leaves = sync.OnceValues(n.Bundle), n.Leaves }

// checkFounding lets the init node run kubeadm only if there provably is no cluster.
func (r *run) checkFounding(context.Context) error {
	founds, joined := len(r.founder()) > 0, r.joinedControlPlanes()
	used := filter(r.controlPlanes, func(m *machine) bool { return m.holdsEtcd() && !m.state.Joining() })
	unseen := filter(r.controlPlanes, func(m *machine) bool { return m.state == nil })
	switch {
	case founds && len(joined) > 0:
		return refuse("node %s is the init_node and would found a second cluster beside the one on %s; set init_node = null, so that it joins", r.InitNode, input.List(names(joined)))
	// The VMs that found a new cluster from their user-data may be yet to come.
	case len(joined) > 0 || !r.involvesServers() || r.previewing && (len(unseen) > 0 || !r.prior.Formed):
		return nil
	case len(unseen) > 0:
		return unseen[0].blame(unseen[0].lookErr)
	case r.byPlaybook() && r.prior.Formed:
		return refuse("none of the control planes is part of the cluster any more; restore one from a backup. To give files to a new, empty cluster instead, replace the rollout (-replace)")
	case r.byPlaybook():
		return nil
	// Where etcd is elsewhere, it has kept the cluster, and the init node only serves it again.
	case r.prior.Formed && !r.ExternalEtcd && !r.previewing:
		return refuse("none of the control planes is part of the cluster any more; restore one from a backup. To found a new, empty cluster instead, set init_node and replace the rollout (-replace)")
	case founds && r.KeysOnNodes != nil && len(used) > 0:
		return refuse("no control plane is part of a cluster, but %s holds etcd's manifest or data, which a new cluster would leave behind; restore that node, or run `kubeadm reset` on it", input.List(names(used)))
	case !founds && r.KeysOnNodes != nil:
		return refuse("none of the control planes is part of a cluster; to found one, set bootstrap = true and the module's init_node")
	case !founds:
		return refuse("none of the control planes is part of a cluster; run /etc/kubernetes/kubeadm.sh from their user-data, or set bootstrap = true and the module's init_node")
	}
	return nil
}

// awaitsPlaybook says that there are only files to deliver, since the playbook has not formed the cluster yet.
func (r *run) awaitsPlaybook() bool { return r.byPlaybook() && len(r.joinedControlPlanes()) == 0 }

func (r *run) foundCluster(ctx context.Context) error {
	return oneByOne(r.founder(), func(m *machine) error {
		err := r.join(ctx, m)
		r.state.Formed = r.state.Formed || m.joined()
		return err
	})
}

func (r *run) joinControlPlanes(ctx context.Context, joiners []*machine) error {
	// kubeadm takes a joining control plane's names and flags from there.
	if err := steps(ctx, r.publishKubeadmConfig, r.publishPodSettings); err != nil {
		return err
	}
	return oneByOne(joiners, func(m *machine) error { return m.steps(ctx, r.awaitOldNode, r.renewLeases, r.forgetOldMachine, r.join) })
}

// awaitOldNode waits until no other machine holds the node's name.
func (r *run) awaitOldNode(ctx context.Context, m *machine) error {
	if m.inPool || m.state.Joining() {
		return nil
	}
	return r.clock.Until(ctx, r.atMost(nodeGrace), func() error {
		if old, found, err := r.api.Node(ctx, m.name); err != nil || !found || !old.Ready {
			return err
		}
		return poll.NotYet("it has not joined, yet the cluster has a Ready Node of its name; correct the address, or shut the other machine down")
	})
}

// forgetOldMachine removes what a replaced server left in the cluster.
func (r *run) forgetOldMachine(ctx context.Context, m *machine) error {
	if m.state.Joining() {
		return nil // they are from this machine's own earlier attempt
	}
	if m.holdsEtcd() {
		return refuse("it has not joined, yet holds etcd's manifest or data; run `kubeadm reset` on it, or give it an empty disk")
	}
	r.markUnfinished(m)
	if slices.Contains(r.etcdMembers(), m) {
		if err := r.removeStaleMember(ctx, m); err != nil {
			return err
		}
	}
	if m.role == EtcdNode {
		return nil
	}
	return r.api.DeleteNode(ctx, m.name)
}

// join gives a node its files, and runs the kubeadm command that is among them. It is recorded as
// done once it has been seen working.
func (r *run) join(ctx context.Context, m *machine) error { return r.joinWith(ctx, m, "") }

// joinWith tells an etcd host the members of a running etcd.
func (r *run) joinWith(ctx context.Context, m *machine, members string) error {
	if err := r.update(ctx, m); err != nil {
		return err
	}
	r.markUnfinished(m)
	r.progress(m.name, "running kubeadm")
	result, err := r.execToEnd(ctx, m, node.JoinScript(r.patience(), members))
	if err := failure("running kubeadm", result, err); err != nil {
		return err
	}
	if err := r.observe(ctx, m); err != nil {
		return err
	}
	if !m.joined() {
		return errors.New("kubeadm.sh succeeded, but left the node unconfigured; look at the node")
	}
	if m.unproven, m.identity = true, ""; m.role == EtcdNode {
		return nil
	}
	if r.KeysOnNodes != nil && m.name == r.InitNode {
		m.use(r.Nodes[m.name]) // and so without super-admin.conf
	}
	// What kubeadm has made may lack the second CA of a rotation, for one.
	return r.update(ctx, m)
}

// joinedBy names what people run so that a playbook joins the node.
func (r *run) joinedBy(m *machine) string {
	if m.role == Worker && len(r.prior.Nodes) > 0 {
		return r.layout.Running.JoinsWorkers
	}
	return r.layout.Running.Playbook
}
