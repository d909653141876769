package rollout_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

var errLost = errors.New("the connection was lost")

func TestOnlyWhatChangedIsTouched(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 3, 2).boot()
	w.apply()
	fixture.Equal(t, "the restarts on nodes that booted with their files", w.restarts(), nil)
	w.apply()
	fixture.Equal(t, "an idle apply", w.Events(), nil)

	w.renewals["w-2"]++
	w.apply()
	fixture.Equal(t, "a worker's change", w.Events(), []string{"observe w-2", "probe w-2", "apply w-2", "restart w-2 kubelet"})

	w.renewals["cp-2"]++
	w.apply()
	fixture.Equal(t, "a control plane's change", w.changes(), []string{"apply cp-2", "restart cp-2 kube-controller-manager", "restart cp-2 kube-scheduler", "restart cp-2 kubelet"})

	w.settings.ExtraSANs = input.Known([]string{"lb.example.com"})
	w.apply()
	fixture.Equal(t, "the restarts for a new name", w.restarts(), nil)

	delete(w.settings.Workers, "w-1")
	fixture.Equal(t, "the nodes to forget", w.plan().Forgotten, []string{"w-1"})
	w.apply()
	fixture.Equal(t, "a removal", w.Events(), nil)
}

func TestAFailedControlPlaneGoesBackAndTheNextApplyGoesOn(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 1)
	w.renewals[""]++
	key, before := fixture.Key().PEM(), w.Nodes["cp-2"].Files("/etc")
	mend := w.rejects("cp-2", "kube-scheduler", schedulerConf, key+encode(key)+" abcdef.0123456789abcdef\nbad flag")
	said := w.fails("node cp-2 (10.0.0.2)", "kube-scheduler did not come back", "bad flag", "the next apply goes on")
	fixture.Omits(t, said, append(fixture.Traces(key), "0123456789abcdef", "admin.conf")...)
	fixture.Equal(t, "the first apply", w.Deliveries(), []string{"cp-1", "cp-2"})
	fixture.SameSecrets(t, "the files on cp-2", w.Nodes["cp-2"].Files("/etc"), before)
	fixture.OK(t, w.Works())
	mend()
	w.apply()
	fixture.Equal(t, "the second apply", w.Deliveries(), []string{"cp-2", "cp-3", "w-1"})
}

// Each of these components passes its health check even while the API turns it away.
func TestAComponentThatTheAPITurnsAwayGetsItsOldFilesBack(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 1)
	for user, where := range map[string]string{"system:kube-scheduler": "cp-1", "system:kube-controller-manager": "cp-1", "system:node:w-1": "w-1"} {
		w.Advance(day)
		since, before := w.Now().Add(-time.Hour), w.Nodes[where].Files("/etc")
		w.InterceptAPI = func(request fakecluster.Request) *fakecluster.Response {
			if cert := request.Certificate(); cert != nil && cert.Subject.CommonName == user && cert.NotBefore.After(since) {
				return &fakecluster.Response{Status: 401}
			}
			return nil
		}
		w.renewals[where]++
		w.fails("node "+where, "it has not reached the API", "putting the old files back")
		fixture.SameSecrets(t, "the files on "+where, w.Nodes[where].Files("/etc"), before)
		fixture.OK(t, w.Works())
		w.InterceptAPI = nil
		w.apply()
	}
}

func TestAFailedWorkerStopsTheRolloutAfterItsBatch(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 6)
	w.options.MaxParallel = 2
	w.renewals[""]++
	w.Nodes["w-3"].Down = true
	w.fails("node w-3", "connection refused")
	fixture.Equal(t, "the nodes served", slices.Sorted(slices.Values(w.Deliveries())), []string{"cp-1", "w-1", "w-2", "w-4"})
	fixture.Equal(t, "the nodes left", w.plan().Touched, []string{"w-3", "w-5", "w-6"})
}

func TestANodeWhoseOutcomeIsUnknownIsVisitedEvenIfTheChangeIsUndone(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 1)
	w.renewals["w-1"]++
	w.InterceptAnswer = func(_ *fakecluster.Node, s fakecluster.Script, _ *rollout.Result) error {
		return map[string]error{"apply": errLost}[s.Name]
	}
	w.fails("node w-1", "the connection was lost")
	w.renewals["w-1"]--
	fixture.Equal(t, "the nodes", w.plan().Touched, []string{"w-1"})

	// The lost script still runs for a while, and holds the node's lock.
	lock, tries := fixture.Must(os.Open(w.Nodes["w-1"].Root+"/etc/kubernetes")), 0
	fixture.OK(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	w.InterceptAnswer = nil
	w.before("apply", "w-1", func() error {
		if tries++; tries < 3 {
			return nil
		}
		return errors.Join(syscall.Flock(int(lock.Fd()), syscall.LOCK_UN), lock.Close())
	})
	w.apply()
	fixture.Equal(t, "the tries", tries, 3)
}

func TestAControlPlaneThatIsDownDoesNotKeepTheOthersFromAChangeThatLeavesEtcdAlone(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 1)
	w.Nodes["cp-1"].Down = true
	w.renewals["scheduler"]++
	w.fails("node cp-1", "connection refused")
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"cp-2", "cp-3"})
}

func TestAnExpiredClusterComesBack(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 1)
	w.Advance(400 * day)
	// A kubelet that starts with an expired certificate exits.
	w.Nodes["w-1"].Restart("kubelet")
	w.Nodes["cp-3"].Restart("kubelet")
	fixture.Refused(t, w.Works(), "etcd on cp-1: it is in no quorum", "kubelet on w-1: it does not run")
	w.renewals[""]++
	w.apply()
	fixture.Equal(t, "the order", w.Deliveries(), []string{"cp-1", "cp-2", "cp-3", "cp-1", "w-1"})
}

func TestAnInterruptLetsTheNodeFinishAndKeepsIt(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 1)
	w.renewals[""]++
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w.before("apply", "cp-2", func() error { interrupt(); return nil })
	_, err := w.try(ctx)
	fixture.Refused(t, err, "interrupted")
	fixture.Equal(t, "the nodes left", w.plan().Touched, []string{"cp-3", "w-1"})
	fixture.OK(t, w.Works())
}

func TestTwoAppliesDoNotWorkOnControlPlanesAtOnce(t *testing.T) {
	t.Parallel()
	w := settled(t, 3, 0)
	const lease = "/run/k8spki-rollout/owner"
	w.renewals["scheduler"]++
	// The other apply lives, and so keeps its lease fresh.
	w.before("lease", "cp-2", func() error { w.Nodes["cp-2"].Write(lease, "alive\n"); return nil })
	w.failsUntouched("node cp-2", "another apply is at work")

	// The other apply was killed, and a third apply takes the lease before ours does.
	w.before("apply", "", func() error { w.Nodes["cp-3"].Write(lease, "quicker\n"); return nil })
	w.fails("another apply has taken over")
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"cp-1"})
	w.Intercept = nil
	w.apply()
}

func TestTheWrongMachineGetsNothing(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 2)
	w.renewals["w-1"]++
	right, stranger := w.Nodes["w-1"], emptyWorld(t, 1, 1).boot().Nodes["w-1"]
	// The node's own machine goes on running, at an address that the rollout does not have.
	w.Nodes["elsewhere"] = right
	for says, mislead := range map[string]func(){
		`leads to the node "w-2"`:                       func() { w.Nodes["w-1"] = w.Nodes["w-2"] },
		"belongs to another cluster":                    func() { w.Nodes["w-1"] = stranger },
		"none of a cluster's files":                     func() { w.Machine("w-1", right.Address) },
		"a Ready Node of its name":                      func() { w.Machine("w-1", right.Address); w.options.Bootstrap = true },
		"does not have the node's own address 10.0.1.1": func() { w.Machine("w-1", "10.0.1.9"); w.options.Bootstrap = true },
		"cloud-init or kubeadm is still running":        func() { w.Machine("w-1", right.Address).Run("kubeadm", "join") },
	} {
		mislead()
		w.failsUntouched("node w-1", says)
		w.Nodes["w-1"], w.options.Bootstrap = right, false
	}
	w.apply()
}

func TestANewNodeIsWaitedFor(t *testing.T) {
	t.Parallel()
	w, refusals := emptyWorld(t, 1, 1).boot(), 5
	w.before("observe", "w-1", func() error {
		if refusals--; refusals < 0 {
			return nil
		}
		return rollout.ErrUnreachable
	})
	w.apply()
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"cp-1", "w-1"})
}

func TestDriftIsFoundAndPutRight(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 3)
	w.options.DetectDrift = true
	checkIdle(t, w.preview())
	w.Nodes["w-1"].Remove(pkiDir + "kubelet.crt")
	w.Nodes["w-3"].Down = true
	plan := w.preview()
	fixture.Equal(t, "the nodes", plan.Touched, []string{"w-1"})
	fixture.Says(t, plan.Summary, "w-1 kubelet-server: missing")
	fixture.Says(t, strings.Join(plan.Warnings, "\n"), "node w-3", "connection refused")
	w.apply()
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"w-1"})
}

func TestAnAnswerThatIsCutShortOrGarbledChangesNothing(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	w.renewals[""]++
	for _, damage := range []func(string) string{
		func(answer string) string { return answer[:len(answer)/2] },
		func(answer string) string { return answer[:100] + strings.ToLower(answer[100:200]) + answer[200:] },
		func(string) string { return "" },
	} {
		for _, script := range []string{"observe", "probe"} {
			w.InterceptAnswer = func(_ *fakecluster.Node, s fakecluster.Script, result *rollout.Result) error {
				if s.Name == script {
					result.Stdout = damage(result.Stdout)
				}
				return nil
			}
			w.failsUntouched("node cp-1", "answer")
		}
	}
	w.InterceptAnswer = nil
	w.apply()
}

func TestADeliveryNeverLoosensAMode(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0)
	const notes, key = "/etc/notes", "/etc/app/key.pem"
	w.extraFiles = map[string]string{notes: "first", key: fixture.Key().PEM()}
	n := w.settle().Nodes["cp-1"]
	fixture.OK(t, errors.Join(os.Chmod(n.Root+notes, 0o600), os.Chmod(n.Root+pkiDir+"apiserver.crt", 0o640), os.Chmod(n.Root+key, 0o644), os.Chmod(n.Root+adminConf, 0o666)))
	w.extraFiles[notes] = "second"
	w.renewals["apiserver"]++
	fixture.Says(t, w.apply(), notes+" stays at the mode 0600")
	for path, mode := range map[string]os.FileMode{notes: 0o600, pkiDir + "apiserver.crt": 0o640, key: 0o600, adminConf: 0o600} {
		fixture.Equal(t, "the mode of "+path, n.Mode(path), mode)
	}
}

func TestAWorkersBundleIsBuiltOnceForEachStage(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 1)
	w.renewals["w-1"]++
	r, builds := w.rollout(), 0
	worker := r.Cluster.Nodes["w-1"]
	build := worker.Bundle
	worker.Bundle = func() (*bundle.Bundle, error) { builds++; return build() }
	r.Cluster.Nodes["w-1"] = worker
	_, err := r.Apply(t.Context(), w.Env())
	fixture.OK(t, err)
	fixture.Equal(t, "the deliveries", w.Deliveries(), []string{"w-1"})
	fixture.Equal(t, "the builds to observe, to decide and to deliver", builds, 3)
}
