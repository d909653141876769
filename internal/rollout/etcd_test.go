package rollout_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// withEtcdHosts puts etcd on etcd-1…, or with none on hosts of others.
func (w *world) withEtcdHosts(count int) *world {
	w.add(w.settings.EtcdNodes, "etcd", "10.0.2.", count)
	w.settings.ForeignEtcd = count == 0
	return w
}

func TestEtcdKeepsItsQuorum(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 0)
	mend := w.stop("cp-3", "etcd")
	w.renewals["scheduler"]++
	w.fails("node cp-3", "it has its files, but does not work", "etcd: it fails its health check")
	fixture.Equal(t, "a change to no file of etcd's", w.Deliveries(), []string{"cp-3", "cp-1", "cp-2"})
	mend()
	w.apply()

	w.renewals["etcd-peer"]++
	w.AddMember("gone-1", "https://10.0.0.8:2380")
	w.AddMember("gone-2", "https://10.0.0.9:2380")
	w.failsUntouched("would cost the cluster its quorum", "the member on gone-1, gone-2")
	w.Members = w.Members[:3]
	w.apply()
}

func TestAMemberThatIsDownGoesFirstAndKeepsTheOthersFromARestart(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 0)
	w.renewals["etcd-peer"]++
	w.Nodes["cp-3"].Down = true
	w.failsUntouched("node cp-1", "would cost the cluster its quorum", "the member on cp-3")

	w.Nodes["cp-3"].Down = false
	mend := w.stop("cp-3", "etcd")
	w.fails("node cp-3", "the disk has failed")
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"cp-3"})
	mend()
	w.apply()
}

func TestEtcdHostsGoFirstAndKeepTheirQuorum(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 2, 1).withEtcdHosts(3).settle()
	w.step = trust
	plan := w.preview()
	fixture.Says(t, plan.Summary, "etcd hosts, one at a time; then control planes")
	fixture.Equal(t, "the restarts", restartsIn(plan.Summary), map[string]string{
		"etcd-1, etcd-2, etcd-3": "etcd", "cp-1, cp-2": "kube-apiserver kube-controller-manager kube-scheduler kubelet", "w-1": "kubelet",
	})
	fixture.Equal(t, "the warnings", plan.Warnings, nil)

	mend := w.stop("etcd-3", "etcd")
	w.fails("node etcd-3", "the disk has failed")
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"etcd-3"})
	mend()
	w.apply()
	fixture.Equal(t, "the order", w.Deliveries(), []string{"etcd-1", "etcd-2", "etcd-3", "cp-1", "cp-2", "w-1"})

	w.step = sign
	w.Nodes["etcd-2"].Write(pkiDir+"etcd/ca.crt", w.trusted(0, profile.EtcdCA).PEM())
	w.isRefused("node etcd-2", "more than one phase")
}

func TestAnEtcdHostThatIsDownDoesNotKeepControlPlanesFromTheirRenewal(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 1).withEtcdHosts(3).settle()
	w.Nodes["etcd-1"].Down = true
	w.renewals["etcd-healthcheck-client"]++
	w.renewals["cp-1"]++
	w.fails("node etcd-1", "connection refused")
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"etcd-2", "etcd-3", "cp-1"})
}

func TestAnEtcdHostThatIsDownDoesNotKeepControlPlanesFromARenewalOfEverything(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withEtcdHosts(3).settle()
	w.Nodes["etcd-1"].Down = true
	w.renewals[""]++
	w.fails("would cost the cluster its quorum", "the member on etcd-1")
	w.Nodes["etcd-1"].Down = false
	w.apply()
}

func TestAPlanWarnsOfTheOutagesThatExternalEtcdLeaves(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withEtcdHosts(1).settle()
	w.step = trust
	fixture.Says(t, strings.Join(w.preview().Warnings, " "), "etcd restarts on etcd-1", "The only API server restarts, on cp-1")
}

func TestAnEtcdOfOthersIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 2, 0).withEtcdHosts(0).settle()
	w.step = trust
	fixture.Equal(t, "the warnings", w.preview().Warnings, nil)
	w.apply()
	w.replace("cp-2")
	w.options.Bootstrap = true
	w.apply()
	events := strings.Join(w.Events(), "\n")
	fixture.Says(t, events, "join cp-2")
	fixture.Omits(t, events, "etcd")
}

func TestTriggersMayNotReplaceEtcdsQuorum(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 3, 0)
	w.triggers = map[string]string{"cp-1": "vm-1", "cp-2": "vm-2", "cp-3": "vm-3"}
	w.settle()
	planWith := func(triggers map[string]input.Maybe[string], accept ...string) error {
		r := w.rollout()
		for name, trigger := range triggers {
			r.Options.Triggers.Value[name] = trigger
		}
		r.Options.Accept = accept
		_, err := r.Plan()
		return err
	}
	later := input.Unknown[string]()
	two := map[string]input.Maybe[string]{"cp-1": later, "cp-3": input.Known("vm-4")}
	fixture.Refused(t, planWith(two), "cp-1, cp-3", "quorum", "replace one machine", `accept = ["quorum:etcd"]`)
	fixture.Refused(t, planWith(map[string]input.Maybe[string]{"cp-1": later, "cp-2": later, "cp-3": later}), "its data")
	fixture.Refused(t, planWith(two, "name:*"), "quorum:etcd")
	fixture.OK(t, planWith(two, "quorum:etcd"))
	fixture.Equal(t, "what these plans sent", w.Events(), nil)

	w.options = rollout.Options{Bootstrap: true, Timeout: w.options.Timeout}
	for _, name := range []string{"cp-1", "cp-3"} {
		w.replace(name)
		w.apply()
	}
	fixture.Equal(t, "etcd's members", len(w.Members), 3)
}

// Its requests would otherwise hang, and its watches would keep etcd from ending.
func TestAnAPIServerStopsBeforeTheEtcdBesideIt(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	w.step = trust
	w.apply()
	fixture.Equal(t, "the restarts", w.restarts(),
		[]string{"cp-1 kube-apiserver", "cp-1 etcd", "cp-1 kube-controller-manager", "cp-1 kube-scheduler", "cp-1 kubelet"})
}
