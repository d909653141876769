package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

const progress = "kube-system/k8spki-rollout"

func TestNodesThatAreNotManagedStopAPhaseUntilTheyAreReplaced(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	const stranger = "/api/v1/nodes/stranger"
	w.Put(stranger, "{}")
	w.Advance(time.Minute)
	w.step = trust
	fixture.Says(t, w.apply(), "does not manage the Nodes stranger")
	w.step = sign
	w.isRefused("the Node stranger, which joined before the last phase")
	w.Put(stranger, "{}")
	w.Advance(time.Minute)
	w.apply()
	w.step = finish
	w.isRefused("the Node stranger, which joined before the last phase", `accept = ["node:stranger"]`)
	w.options.Accept = []string{"node:stranger"}
	w.apply()
}

func TestAPhaseIsRefusedWithoutAStateToo(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 1).boot()
	w.step = trust
	w.before("apply", "w-1", func() error { return errLost })
	w.fails("w-1")
	w.state, w.step, w.Intercept = rollout.State{}, sign, nil
	w.isRefused("node w-1", "more than one phase")

	w.step = trust
	db := w.Deploy(fakecluster.Workload{Kind: "Deployment", Name: "db", Replicas: 4, Startup: day})
	w.fails("default/db")
	w.state, w.step = rollout.State{}, sign
	w.isRefused(`phase = "trust" } has not reached every node and pod`)
	w.ReplacePods(db)
	w.rotate(trust)
	w.step = sign
	w.preview()
}

func TestACAKeyThatTheModuleDoesNotDeliverStopsARotation(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 0, "")
	w.settings.DeliverCAKeys = false
	w.apply()
	w.step = trust
	w.isRefused("node cp-1", "the CA's key is on it", "set deliver_ca_keys = true")
	w.settings.DeliverCAKeys = true
	w.apply()
}

func TestWorkloadsRestartThroughTheirTemplatesAndTheRestHoldUpTheNextPhase(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	web := w.Deploy(fakecluster.Workload{Kind: "Deployment", Name: "web", Replicas: 600, Startup: time.Minute})
	db := w.Deploy(fakecluster.Workload{Kind: "StatefulSet", Name: "db", Replicas: 3})
	quiet := w.Deploy(fakecluster.Workload{Kind: "Deployment", Name: "quiet", Tokenless: true})
	cache := w.Deploy(fakecluster.Workload{Kind: "Deployment", Name: "cache", EmptyDir: true})
	bare, batch := w.Deploy(fakecluster.Workload{Name: "bare"}), w.Deploy(fakecluster.Workload{Kind: "Job", Name: "batch"})
	restarts := func() string { return fmt.Sprint(web.Restarts, db.Restarts, quiet.Restarts, cache.Restarts) }
	w.Advance(time.Minute)

	w.step = trust
	left := []string{"default/bare", "default/batch", "default/cache"}
	fixture.Says(t, w.preview().Summary, append(left, "default/web", "accept = [")...)
	fixture.Says(t, w.apply(), left...)
	fixture.Equal(t, "the restarts of web, db, quiet and cache", restarts(), "1 1 0 0")
	fixture.Equal(t, "the evictions", fakecluster.Only(w.Events(), "evict"), nil)

	w.step = sign
	w.isRefused(left...)
	w.ReplacePods(bare)
	w.ReplacePods(batch)
	fixture.Omits(t, w.isRefused("pod:default/cache"), left[:2]...)
	w.options.Accept = []string{"pod:default/cache"}
	w.apply()
	fixture.Equal(t, "the restarts of web, db, quiet and cache", restarts(), "2 2 0 2")
}

func TestAReplacementThatIsNeverReadyStopsTheRestartsForGood(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	web := w.Deploy(fakecluster.Workload{Kind: "Deployment", Name: "web", Replicas: 4, Startup: day})
	w.step = trust
	w.fails("default/web", "3 of its 4 pods are ready")
	w.fails("default/web", "3 of its 4 pods are ready")
	fixture.Equal(t, "the restarts", web.Restarts, 0)
	w.Advance(day)
	w.apply()
}

func TestWorkloadsMayBeWaitedForOrIgnored(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	w.Delete("/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy")
	for _, pod := range w.List("/api/v1/pods") {
		w.Delete(pod)
	}
	web := w.Deploy(fakecluster.Workload{Kind: "Deployment", Name: "web"})
	w.options.Workloads, w.step = input.Known(" Wait"), trust
	fixture.Says(t, w.apply(), "default/web")
	w.step = sign
	w.isRefused("default/web")
	w.ReplacePods(web)
	w.apply()
	w.step = finish
	w.isRefused("default/web")
	w.options.Workloads = input.Known("ignore")
	w.apply()
	fixture.Equal(t, "the restarts, with the one by hand", web.Restarts, 1)
}

// The service-account key changes all the same, and old tokens are about to die.
func TestTheGatesHoldInARotationThatKeepsTheClusterCA(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	w.generation(1).cas[profile.ClusterCA] = w.generation(0).cas[profile.ClusterCA]
	bare := w.Deploy(fakecluster.Workload{Name: "bare"})
	w.rotate(trust)
	for _, w.step = range []int{sign, finish} {
		w.isRefused("default/bare")
		w.ReplacePods(bare)
		w.apply()
	}
}

func TestTheProgressOfAnotherRotationWithTheSameNumberCountsForNothing(t *testing.T) {
	t.Parallel()
	other := settled(t, 1, 0)
	other.rotate(trust)
	fixture.Says(t, other.ConfigMap(progress)["rotation"], "podsSince", `"done":true`)

	w := settled(t, 1, 0)
	w.Advance(30 * day)
	w.SetConfigMap(progress, "rotation", other.ConfigMap(progress)["rotation"])
	w.before("apply", "", func() error {
		fixture.Omits(t, w.ConfigMap(progress)["rotation"], "podsSince", `"done":true`)
		return errLost
	})
	w.step = trust
	w.fails("node cp-1", "the connection was lost")
}

func TestAGenerationThatAKilledApplyLeftOnTheNodesIsReplaced(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 1)
	before := w.state
	w.step = trust
	w.before("apply", "w-1", func() error { return errLost })
	w.fails("node w-1")
	w.state, w.Intercept = before, nil
	delete(w.generations, 1)
	w.rotate(trust)
}

func TestANodeThatHasFinishedDoesNotGoBack(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 1)
	w.step, w.options.Workloads = sign, input.Known("ignore")
	w.settle().step = finish

	// The module is at finish and no node is, so sign can be reached again.
	w.before("apply", "cp-1", func() error { return errLost })
	w.fails("node cp-1")
	w.Intercept = nil
	w.rotate(sign)

	w.step = finish
	w.before("apply", "w-1", func() error { return errLost })
	w.fails("node w-1")
	w.step, w.Intercept = sign, nil
	fixture.Omits(t, w.isRefused("node cp-1", "has finished the rotation", `set phase = "finish"`), "w-1")
	w.rotate(finish)
}

// Whatever script fails and whatever becomes of the state, and whichever phase the user asks for
// next, the cluster works, and an apply without faults then gets there.
func TestNodesAlwaysTrustEachOther(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, w := rand.New(rand.NewPCG(seed, 0)), emptyWorld(t, 2, 1)
			if w.settings.DeliverCAKeys = seed%2 == 0; seed == 3 {
				w.withEtcdHosts(1)
			}
			w.settle()
			for range 6 {
				w.step = max(0, min(7, w.step+[]int{1, 1, 1, 0, -1, 2}[random.IntN(6)]))
				before, left := w.state, random.IntN(120)
				w.Intercept = func(*fakecluster.Node, fakecluster.Script) (*rollout.Result, error) {
					if left--; left < 0 {
						return nil, errLost
					}
					return nil, nil
				}
				_, err := w.try(t.Context())
				t.Logf("step %d: %v", w.step, err)
				w.state = []rollout.State{w.state, w.state, before, {}}[random.IntN(4)]
				fixture.OK(t, w.Works())
				if w.step != 0 && strings.Contains(fmt.Sprint(err), "set ca_rotation") {
					w.step = w.stepOf("cp-1")
				}
			}
			w.Intercept, w.state, w.step = nil, rollout.State{}, w.stepOf("cp-1")
			if seed == 3 {
				w.step = w.stepOf("etcd-1")
			}
			w.apply()
		})
	}
}

// stepOf is the one that a server's files are at.
func (w *world) stepOf(name string) (step int) {
	for w.trusted(step, profile.EtcdCA).PEM() != w.Nodes[name].Read(pkiDir+"etcd/ca.crt") {
		step++
	}
	return step
}
