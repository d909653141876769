package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/etcd"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// settleTime is how long a member that has just restarted may take to count as healthy.
const settleTime = 30 * time.Second

func (m *machine) holdsEtcd() bool {
	return m.state != nil && (m.state.RunsEtcd() || m.state.HasEtcdData)
}

// etcdHosts are the nodes that do run a member.
func (r *run) etcdHosts() []*machine { return filter(r.servers(), (*machine).holdsEtcd) }

func (m *machine) member() *node.Service { return m.state.Service(layout.Etcd) }

// etcdWasHealthy goes by the last check. A member is healthy if it is part of a quorum.
func (m *machine) etcdWasHealthy() bool {
	check, runs := m.state.HealthCheck(m.member())
	return runs && m.state.Passes(check)
}

func (r *run) etcdIsHealthy(ctx context.Context, m *machine) bool {
	return r.isHealthy(ctx, m, layout.Etcd)
}

func (r *run) isHealthy(ctx context.Context, m *machine, component layout.Component) bool {
	check, runs := m.state.HealthCheck(m.state.Service(component))
	return runs && r.followUp(ctx, m, m.state, []node.Check{check}) == nil && m.state.Passes(check)
}

func (r *run) etcdAnswers(ctx context.Context) bool {
	return slices.ContainsFunc(r.etcdHosts(), func(m *machine) bool { return r.etcdIsHealthy(ctx, m) })
}

// etcdOn talks to the member on a node.
func (r *run) etcdOn(m *machine) *etcd.Client {
	return &etcd.Client{Clock: r.clock, Patience: r.patience(), Post: func(ctx context.Context, path, body string) (string, error) {
		request := m.state.EtcdRequest("POST", m.member().FirstOf("advertise-client-urls")+path)
		request.Body = body
		answer, err := r.send(ctx, m, request)
		return answer.Body, err
	}}
}

// checkQuorum refuses to change a member's files unless the other members still form a quorum. That goes
// for files that etcd reloads too, since the script restarts a member that fails to reload them.
func (r *run) checkQuorum(ctx context.Context, m *machine, d change.Decision) error {
	if !d.Touches(layout.Etcd) && !d.Touches(layout.EtcdEvents) || !m.member().Exists() {
		return nil
	}
	// Members with expired certificates keep their quorum only through old connections. Any order of restarts ends those, so there is nothing to protect.
	if peer := m.state.Certificates(m.member().MemberLogin().Cert); peer != nil && r.env.Now().After(peer[0].NotAfter) {
		return nil
	}
	return r.clock.Until(ctx, r.atMost(settleTime), func() error {
		if down := r.membersInTheWay(ctx, m); len(down) > 0 {
			return poll.NotYet("new files may restart its etcd, which would cost the cluster its quorum, because the member on %s is down or out of reach; bring that back, or remove it from etcd", input.List(down))
		}
		if down := r.eventsMembersInTheWay(ctx, m); len(down) > 0 {
			return poll.NotYet("new files may restart its %s, which would cost that etcd its quorum, because the member on %s is down or out of reach; bring that back", layout.EtcdEvents, input.List(down))
		}
		return ctx.Err()
	})
}

// eventsMembersInTheWay is membersInTheWay for the etcd that holds events, which has a member wherever the first has one.
func (r *run) eventsMembersInTheWay(ctx context.Context, m *machine) []string {
	isHealthy := func(host *machine) bool { return r.isHealthy(ctx, host, layout.EtcdEvents) }
	if !isHealthy(m) {
		return nil
	}
	return etcd.Named(names(r.etcdMembers())...).InTheWay(m.name, names(filter(r.etcdHosts(), isHealthy)))
}

// membersInTheWay lists the members that are not healthy, if m's is one too many to lose.
func (r *run) membersInTheWay(ctx context.Context, m *machine) []string {
	hosts := r.etcdHosts()
	healthy := make([]bool, len(hosts))
	_ = allAtOnce(hosts, func(host *machine) error {
		healthy[slices.Index(hosts, host)] = r.etcdIsHealthy(ctx, host)
		return nil
	})
	if !healthy[slices.Index(hosts, m)] {
		return nil
	}
	// Where etcd lists its members, they go by their own names.
	title := func(host *machine) string { return cmp.Or(host.member().Flag("name"), host.name) }
	members, err := r.etcdOn(m).Members(ctx)
	if err != nil {
		members, title = etcd.Named(names(r.etcdMembers())...), func(host *machine) string { return host.name }
	}
	var titles []string
	for i, host := range hosts {
		if healthy[i] {
			titles = append(titles, title(host))
		}
	}
	return members.InTheWay(title(m), titles)
}
