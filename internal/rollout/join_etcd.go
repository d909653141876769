package rollout

import (
	"context"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/etcd"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// foundEtcd starts the hosts of an etcd that has never worked. They go side by side, since none
// is healthy alone.
func (r *run) foundEtcd(ctx context.Context) error {
	founders := filter(r.etcdNodes, r.mustJoin)
	if len(founders) == 0 || r.state.Formed || r.etcdAnswers(ctx) {
		return nil
	}
	// One that is out of reach may hold the data of an earlier cluster.
	if err := oneByOne(r.etcdNodes, func(m *machine) error { return m.lookErr }); err != nil {
		return err
	}
	return allAtOnce(founders, func(m *machine) error { return m.steps(ctx, r.join, r.awaitMember) })
}

// joinEtcdNodes adds hosts to a running etcd. Each is a learner until it has caught up, so that
// one which does not start costs no quorum.
func (r *run) joinEtcdNodes(ctx context.Context, joiners []*machine) error {
	return oneByOne(joiners, func(m *machine) error {
		return m.steps(ctx, r.renewLeases, r.forgetOldMachine, r.joinAsLearner, r.promoteLearner, r.awaitMember)
	})
}

func (r *run) joinAsLearner(ctx context.Context, m *machine) error {
	host, members, err := r.askOtherMember(ctx, m)
	if err != nil {
		return err
	}
	if len(members.OwnedBy(m.etcdMachine())) == 0 {
		r.progress(host.name, "adding %s to etcd", m.name)
		if err := r.etcdOn(host).AddLearner(ctx, m.etcdMachine().PeerURL()); err != nil {
			return err
		}
	}
	return r.joinWith(ctx, m, members.InitialCluster(m.etcdMachine()))
}

// promoteLearner also finishes the join that an earlier apply began.
func (r *run) promoteLearner(ctx context.Context, m *machine) error {
	if m.role != EtcdNode || !r.Bootstrap || r.byPlaybook() || !m.isNew || len(r.etcdHosts()) < 2 {
		return nil
	}
	host, members, err := r.askOtherMember(ctx, m)
	own := members.OwnedBy(m.etcdMachine())
	at := slices.IndexFunc(own, func(member etcd.Member) bool { return member.IsLearner })
	if err != nil || at < 0 {
		return err
	}
	r.progress(host.name, "giving %s its vote in etcd", m.name)
	return r.etcdOn(host).Promote(ctx, own[at])
}

func (r *run) awaitMember(ctx context.Context, m *machine) error {
	return r.clock.Until(ctx, r.Timeout, func() error {
		if r.etcdIsHealthy(ctx, m) {
			return nil
		}
		return poll.NotYet("its etcd has no quorum after %s; look at its log in /var/log/pods, and see that the hosts reach each other's port %v", r.Timeout, etcd.PeerPort)
	})
}

// removeStaleMember takes out the member that m's earlier machine left, which would stop its join.
func (r *run) removeStaleMember(ctx context.Context, m *machine) error {
	if m.role == ControlPlane && len(r.etcdHosts()) == 0 {
		return nil // the control planes' own settings name an etcd elsewhere
	}
	host, members, err := r.askOtherMember(ctx, m)
	if err != nil {
		return err
	}
	answers := func(url string) bool {
		answer, err := r.send(ctx, host, host.state.EtcdRequest("GET", url+"/health"))
		return err == nil && answer.OK()
	}
	for _, member := range members.OwnedBy(m.etcdMachine()) {
		r.progress(host.name, "removing the stale etcd member of %s", m.name)
		if err := r.etcdOn(host).Remove(ctx, member, answers); err != nil {
			return err
		}
	}
	return nil
}

// askOtherMember finds a healthy member that is not m's, and the members that it lists.
func (r *run) askOtherMember(ctx context.Context, m *machine) (host *machine, members etcd.Members, err error) {
	others := filter(r.etcdHosts(), func(other *machine) bool { return other != m })
	if len(others) == 0 {
		return nil, nil, refuse("it cannot join, because no other host of etcd is left, and an empty one would lose the cluster; restore etcd from a snapshot")
	}
	err = r.clock.Until(ctx, r.atMost(settleTime), func() (err error) {
		for _, host = range others {
			if !r.etcdIsHealthy(ctx, host) {
				continue
			}
			if members, err = r.etcdOn(host).Members(ctx); err == nil {
				return nil
			}
		}
		return poll.NotYet("it cannot join, because etcd has no quorum on %s; bring its members back, or restore it from a snapshot", input.List(names(others)))
	})
	return host, members, err
}
