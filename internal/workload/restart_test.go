package workload_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

// scene is one namespace of a real control plane. It is deleted afterwards, which hides it from the next scene.
type scene struct {
	*kubetest.Cluster
	*kubelet
	t         *testing.T
	namespace string
	apps      []string
	wanted    workload.Wanted
	// intercept sees each request of a restart before it is sent.
	intercept func(kube.Request)
}

func TestRestartsOnARealControlPlane(t *testing.T) {
	cluster := kubetest.Start(t, controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager)
	k := startKubelet(t, cluster)
	for _, test := range []struct {
		namespace string
		play      func(*scene)
	}{
		{"strategies", everyStrategyKeepsItsPods}, {"killed", aKilledApplyRestartsNothingTwice}, {"gitops", anUndoneEditIsNotFoughtOver},
		{"stalls", aStalledSurgeIsTakenBack}, {"harm", aWorkloadThatDoesNotComeBackStopsTheOthers},
	} {
		t.Run(test.namespace, func(t *testing.T) {
			s := &scene{Cluster: cluster, kubelet: k, t: t, namespace: test.namespace, intercept: func(kube.Request) {}}
			s.Create("/api/v1/namespaces", "{metadata: {name: "+s.namespace+"}}")
			defer func() { fixture.OK(t, s.client.Delete(t.Context(), "/api/v1/namespaces/"+s.namespace)) }()
			test.play(s)
		})
	}
}

func (s *scene) path(resource string) string {
	return "/apis/apps/v1/namespaces/" + s.namespace + "/" + resource
}

// add makes a workload. spec and podSpec are more of its fields, each followed by a comma.
func (s *scene) add(resource, name, spec, podSpec string) {
	s.apps = append(s.apps, s.namespace+"/"+name)
	s.Create(s.path(resource), fmt.Sprintf(`{metadata: {name: %[1]s}, spec: {%[2]s selector: {matchExpressions: [{key: app, operator: In, values: [%[1]s]}]},
 template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s containers: [{name: a, image: a}]}}}}`, name, spec, podSpec))
}

func (s *scene) addBudget(app, spec string) {
	s.Create("/apis/policy/v1/namespaces/"+s.namespace+"/poddisruptionbudgets", fmt.Sprintf("{metadata: {name: %s}, spec: {%s, selector: {matchLabels: {app: %[1]s}}}}", app, spec))
}

// begin waits for every workload to run, but for the pods of one, and then begins a phase.
func (s *scene) begin(unhealthy string) {
	s.Await(func() error {
		state, err := workload.Observe(s.t.Context(), s.client)
		if err != nil || len(state.Workloads) < len(s.apps) {
			return fmt.Errorf("%d workloads have pods: %w", len(state.Workloads), err)
		}
		for _, w := range state.Workloads {
			c := w.Controller
			if !w.Pods[0].Scheduled || c != nil && (c.Behind || c.Total < c.Desired || c.Desired == 0 || w.Name != unhealthy && c.Available < c.Desired) {
				return fmt.Errorf("%s has not started: %+v", w.Title(), c)
			}
		}
		return nil
	})
	s.wanted = workload.Wanted{Since: fixture.Must(s.client.Now(s.t.Context())).Add(time.Second), Mode: workload.RestartMode}
	s.reset(s.apps...)
}

func (s *scene) accept(names ...string) {
	for i, name := range names {
		names[i] = "pod:" + s.namespace + "/" + name
	}
	s.wanted.Accept = fixture.Must(change.ParseAccept(names))
}

// restart runs on a clock on which only pauses count, so that a slow request ends no wait. While hurry
// is true, each counts as a minute.
func (s *scene) restart(ctx context.Context, hurry func() bool) (workload.Decision, error) {
	c, now := s.Client(), time.Now()
	c.Servers = func() []kube.Server {
		return []kube.Server{{Send: func(ctx context.Context, request kube.Request) (kube.Response, error) {
			s.intercept(request)
			return s.Send(ctx, request)
		}}}
	}
	pause := c.Clock.Pause
	c.Clock.Now, c.Clock.Pause = func() time.Time { return now }, func(ctx context.Context, d time.Duration) error {
		if hurry() {
			now = now.Add(time.Minute)
		}
		return pause(ctx, d)
	}
	return workload.Restart(ctx, c, s.wanted)
}

func never() bool { return false }

// stuck reports that each of the apps has a pod that is not ready, and that its controller knows.
func (s *scene) stuck(names ...string) func() bool {
	return func() bool {
		workloads := fixture.Must(workload.Observe(s.t.Context(), s.client)).Workloads
		return !slices.ContainsFunc(workloads, func(w workload.Workload) bool {
			c := w.Controller
			return c != nil && slices.Contains(names, w.Name) != (c.Available < c.Total)
		})
	}
}

// leaves runs a restart that succeeds, and asserts which workloads it leaves.
func (s *scene) leaves(hurry func() bool, names string) workload.Decision {
	s.t.Helper()
	left, err := s.restart(s.t.Context(), hurry)
	fixture.OK(s.t, err)
	var got []string
	for _, v := range left.Verdicts {
		got = append(got, v.Name)
	}
	fixture.Equal(s.t, "what is left in:\n"+left.Text(), strings.Join(got, " "), names)
	return left
}

// wentThrough asserts each app's record since the phase began.
func (s *scene) wentThrough(want map[string]record) (mostBusy int) {
	s.t.Helper()
	records, mostBusy := s.records(s.t.Context())
	for name, record := range want {
		fixture.Equal(s.t, "the record of "+name, records[s.namespace+"/"+name], record)
	}
	return mostBusy
}

func everyStrategyKeepsItsPods(s *scene) {
	s.add("deployments", "single", "", "")
	s.add("deployments", "no-surge", "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}},", "")
	s.add("deployments", "budgeted", "replicas: 3, strategy: {rollingUpdate: {maxUnavailable: 2}},", "")
	s.addBudget("budgeted", "maxUnavailable: 1")
	s.add("statefulsets", "db", "replicas: 2,", "")
	s.add("daemonsets", "cni", "", "hostNetwork: true, priorityClassName: system-node-critical, volumes: [{name: tmp, emptyDir: {}}],")
	s.add("deployments", "tokenless", "", "automountServiceAccountToken: false,")

	s.add("deployments", "cache", "", "volumes: [{name: data, emptyDir: {}}],")
	s.add("deployments", "disk", "", "volumes: [{name: data, persistentVolumeClaim: {claimName: disk}}],")
	s.add("deployments", "paused", "replicas: 2,", "")
	s.add("deployments", "recreate", "replicas: 2, strategy: {type: Recreate},", "")
	s.add("statefulsets", "forbidden", "replicas: 2,", "")
	s.addBudget("forbidden", "maxUnavailable: 0")
	s.add("statefulsets", "on-delete", "replicas: 2, updateStrategy: {type: OnDelete},", "")
	s.add("statefulsets", "partition", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}},", "")
	s.add("statefulsets", "solo", "", "")
	s.apps = append(s.apps, s.namespace+"/job")
	s.Create("/apis/batch/v1/namespaces/"+s.namespace+"/jobs", "{metadata: {name: job}, spec: {template: {metadata: {labels: {app: job}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}")
	s.begin("")
	fixture.Must(s.client.Patch(s.t.Context(), s.path("deployments/paused"), `{"spec":{"paused":true}}`))

	left := s.leaves(never, "cache disk forbidden job on-delete partition paused recreate solo")
	fixture.Refused(s.t, left.Gate(), `"pod:strategies/cache", "pod:strategies/disk"`)
	s.wentThrough(map[string]record{
		"single": {1, 1}, "no-surge": {1, 2}, "budgeted": {2, 3}, "db": {1, 2}, "cni": {0, 1}, "tokenless": {1, 0},
		"cache": {1, 0}, "disk": {1, 0}, "paused": {2, 0}, "recreate": {2, 0}, "on-delete": {2, 0}, "partition": {2, 0}, "solo": {1, 0},
	})

	s.accept("*")
	fixture.OK(s.t, s.leaves(never, "forbidden job").Gate())
	mostBusy := s.wentThrough(map[string]record{
		"single": {1, 1}, "forbidden": {2, 0},
		"cache": {1, 1}, "disk": {0, 1}, "paused": {1, 2}, "recreate": {1, 2}, "on-delete": {1, 2}, "partition": {1, 2}, "solo": {0, 1},
	})
	records, _ := s.records(s.t.Context())
	if fixture.Equal(s.t, "the Job's new pods", records["strategies/job"].NewPods, 0); mostBusy > 5 {
		s.t.Errorf("%d workloads restarted at once, want at most 5", mostBusy)
	}
}

func aKilledApplyRestartsNothingTwice(s *scene) {
	s.add("statefulsets", "db", "replicas: 3,", "")
	s.add("statefulsets", "manual", "replicas: 3, updateStrategy: {type: OnDelete},", "")
	s.begin("")
	s.accept("manual")
	// Each apply is killed once it has changed something.
	patches := 0
	for done := false; !done; {
		ctx, kill := context.WithCancel(s.t.Context())
		changed := false
		s.intercept = func(request kube.Request) {
			switch {
			case changed:
				kill()
			case request.Method == "PATCH":
				patches++
				fallthrough
			case request.Method == "POST":
				changed = true
			}
		}
		left, err := s.restart(ctx, never)
		if done = ctx.Err() == nil; done {
			fixture.OK(s.t, err)
			fixture.Equal(s.t, "what is left", left.Text(), "")
		}
		kill()
	}
	fixture.Equal(s.t, "the edits of a template", patches, 1)
	s.Await(func() error {
		if records, _ := s.records(s.t.Context()); records["killed/manual"].NewPods < 3 {
			return fmt.Errorf("the records are %v", records)
		}
		return nil
	})
	s.wentThrough(map[string]record{"db": {2, 3}, "manual": {2, 3}})
}

func anUndoneEditIsNotFoughtOver(s *scene) {
	s.add("deployments", "pair", "replicas: 2,", "")
	s.add("deployments", "single", "", "")
	s.begin("")
	// No pod of an edited template gets as far as being ready.
	s.setFate("gitops/pair", neverReady)
	s.setFate("gitops/single", neverReady)
	var edited []string
	s.intercept = func(request kube.Request) {
		switch {
		case request.Method == "PATCH":
			edited = append(edited, request.Path)
		case request.Method == "POST":
			s.setFate("gitops/pair", starts)
		case slices.Contains(edited, request.Path):
			fixture.Must(s.client.Patch(s.t.Context(), request.Path, `{"spec":{"template":{"metadata":{"annotations":null}}}}`))
		}
	}
	fixture.Says(s.t, s.leaves(never, "single").Text(), "undid the edit of its template, and an eviction would leave it with no ready pod. If accepted, it restarts.")
	records, _ := s.records(s.t.Context())
	fixture.Equal(s.t, "the edits, and the fewest ready pods", []int{len(edited), records["gitops/pair"].FewestReady, records["gitops/single"].FewestReady}, []int{2, 1, 1})
}

func aStalledSurgeIsTakenBack(s *scene) {
	s.setFate("stalls/sick", neverReady)
	s.add("deployments", "broken", "", "")
	s.add("deployments", "crowded", "replicas: 2,", "")
	s.add("deployments", "sick", "replicas: 2,", "")
	s.begin("sick")
	s.setFate("stalls/broken", neverReady)
	s.setFate("stalls/crowded", noRoom)
	stalled, stuck := false, s.stuck("broken", "crowded", "sick")
	left := s.leaves(func() bool { stalled = stalled || stuck(); return stalled }, "broken crowded sick")
	fixture.Says(s.t, left.Text(), "broken (Deployment): a new pod did not become ready within 10m0s",
		"crowded (Deployment): no node has room for a new pod beside the old ones. If accepted, it restarts.", "sick (Deployment): 0 of its 2 pods are ready")
	s.Await(func() error {
		if !s.stuck("sick")() {
			return fmt.Errorf("the pods that did not start are still there")
		}
		return nil
	})
	s.wentThrough(map[string]record{"broken": {1, 1}, "crowded": {2, 1}, "sick": {0, 0}})

	fixture.OK(s.t, s.client.Delete(s.t.Context(), s.path("deployments/broken")))
	s.accept("crowded", "sick")
	patches, stuck := 0, s.stuck("crowded", "sick")
	s.intercept = func(request kube.Request) {
		if request.Method == "PATCH" && strings.HasSuffix(request.Path, "crowded") {
			patches++
		}
	}
	s.leaves(func() bool { return patches == 1 && stuck() }, "")
	records, _ := s.records(s.t.Context())
	fixture.Equal(s.t, "the fewest ready pods of crowded", records["stalls/crowded"].FewestReady, 1)
}

func aWorkloadThatDoesNotComeBackStopsTheOthers(s *scene) {
	// Their shared budget has them go one after the other.
	s.add("statefulsets", "db", "replicas: 2,", "")
	s.add("statefulsets", "queue", "replicas: 2,", "")
	s.Create("/apis/policy/v1/namespaces/harm/poddisruptionbudgets", "{metadata: {name: all}, spec: {maxUnavailable: 2, selector: {}}}")
	s.begin("")
	s.Await(func() error {
		if b := fixture.Must(workload.Observe(s.t.Context(), s.client)).Workloads[0].Pods[0].Budgets; b[0].Allowed != 2 {
			return fmt.Errorf("the budget is %+v", b)
		}
		return nil
	})
	s.setFate("harm/db", neverReady)
	for range 2 {
		_, err := s.restart(s.t.Context(), s.stuck("db"))
		fixture.Refused(s.t, err, "the StatefulSet harm/db did not come back", "1 of its 2 pods are ready", `accept = ["pod:harm/db"]`)
		s.wentThrough(map[string]record{"db": {1, 1}, "queue": {2, 0}})
	}
	s.accept("db")
	begun := false
	s.intercept = func(request kube.Request) { begun = begun || request.Method == "PATCH" }
	fixture.OK(s.t, s.leaves(func() bool { return !begun }, "db").Gate())
	s.wentThrough(map[string]record{"db": {1, 1}, "queue": {1, 2}})
}
