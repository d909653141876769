package workload_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

const (
	leave, roll, evict = workload.Leave, workload.Roll, workload.Evict
	mark               = "2030-01-01T00:00:00Z"
)

var since = fixture.Must(time.Parse(time.RFC3339, mark))

type option func(*workload.Workload)

// healthy is a workload with stale pods, and its kind's default strategy.
func healthy(kind string, replicas int, options ...option) workload.Workload {
	w := workload.Workload{Namespace: "apps", Name: "web", Kind: kind}
	for i := range replicas {
		w.Pods = append(w.Pods, workload.Pod{Name: fmt.Sprint("web-", i), Created: since.Add(-time.Second), Scheduled: true, Ready: true, HoldsCredentials: true})
	}
	c := &workload.Controller{Strategy: workload.RollingUpdate, Unavailable: 1, Desired: replicas, Total: replicas, Available: replicas, Updated: replicas}
	switch kind {
	case workload.Deployment:
		c.Surge, c.Unavailable, w.Controller = (replicas+3)/4, replicas/4, c
	case workload.DaemonSet, workload.StatefulSet:
		w.Controller = c
	}
	for _, apply := range options {
		apply(&w)
	}
	return w
}

func pods(edit func(*workload.Pod)) option {
	return func(w *workload.Workload) {
		for i := range w.Pods {
			edit(&w.Pods[i])
		}
	}
}

func controller(edit func(*workload.Controller)) option {
	return func(w *workload.Workload) {
		if w.Controller != nil {
			edit(w.Controller)
		}
	}
}

func named(namespace, name string) option {
	return func(w *workload.Workload) { w.Namespace, w.Name = namespace, name }
}

func budget(allowed int, forbids bool) option {
	return pods(func(p *workload.Pod) {
		p.Budgets = []workload.Budget{{Name: "pdb", Allowed: allowed, Forbids: forbids}}
	})
}

var (
	scratch    = pods(func(p *workload.Pod) { p.Scratch = "data" })
	nodeData   = pods(func(p *workload.Pod) { p.NodeData = "/srv" })
	claim      = pods(func(p *workload.Pod) { p.ExclusiveClaim = "disk" })
	hostPort   = pods(func(p *workload.Pod) { p.HostPort = true })
	safe       = pods(func(p *workload.Pod) { p.SafeToEvict, p.NotSafeToEvict = true, false })
	notSafe    = pods(func(p *workload.Pod) { p.SafeToEvict, p.NotSafeToEvict = false, true })
	task       = pods(func(p *workload.Pod) { p.RunsToEnd = true })
	critical   = pods(func(p *workload.Pod) { p.Critical = true })
	network    = pods(func(p *workload.Pod) { p.Network = true })
	ending     = pods(func(p *workload.Pod) { p.Ending = true })
	paused     = controller(func(c *workload.Controller) { c.Paused = true })
	recreate   = controller(func(c *workload.Controller) { c.Strategy, c.Surge, c.Unavailable = workload.Recreate, 0, c.Desired })
	onDelete   = controller(func(c *workload.Controller) { c.Strategy = workload.OnDelete })
	partition  = controller(func(c *workload.Controller) { c.Partition = 1 })
	noSurge    = controller(func(c *workload.Controller) { c.Surge, c.Unavailable = 0, 1 })
	allAtOnce  = controller(func(c *workload.Controller) { c.Unavailable = c.Desired })
	oneDown    = controller(func(c *workload.Controller) { c.Available-- })
	midUpdate  = controller(func(c *workload.Controller) { c.Total, c.Updated = c.Desired+1, 1 })
	begun      = controller(func(c *workload.Controller) { c.RestartedAt = mark })
	kubeSystem = named("kube-system", "web")
)

func decide(since time.Time, mode workload.Mode, accept []string, workloads ...workload.Workload) workload.Decision {
	return workload.Decide(workload.State{Workloads: workloads}, workload.Wanted{Since: since, Mode: mode, Accept: fixture.Must(change.ParseAccept(accept))})
}

func TestWhatBecomesOfAWorkload(t *testing.T) {
	const deployment, daemonSet, statefulSet = workload.Deployment, workload.DaemonSet, workload.StatefulSet
	for name, test := range map[string]struct {
		workload.Workload
		byDefault, ifAccepted workload.Action
		reason                string
	}{
		"one replica, by a surge":       {healthy(deployment, 1), roll, roll, ""},
		"a DaemonSet":                   {healthy(daemonSet, 2, nodeData, hostPort), roll, roll, ""},
		"a StatefulSet":                 {healthy(statefulSet, 3, claim), roll, roll, ""},
		"no surge":                      {healthy(deployment, 2, noSurge), roll, roll, ""},
		"no surge, one replica":         {healthy(deployment, 1, noSurge), leave, roll, "no ready pod"},
		"Recreate, one replica":         {healthy(deployment, 1, recreate, claim), leave, roll, "no ready pod"},
		"Recreate":                      {healthy(deployment, 3, recreate), leave, evict, "no ready pod"},
		"all at once":                   {healthy(daemonSet, 3, allAtOnce), leave, evict, "no ready pod"},
		"a StatefulSet of one":          {healthy(statefulSet, 1), leave, roll, "no ready pod"},
		"a DaemonSet of one":            {healthy(daemonSet, 1), leave, roll, "no ready pod"},
		"OnDelete":                      {healthy(statefulSet, 3, onDelete), leave, evict, "OnDelete"},
		"a partition":                   {healthy(statefulSet, 3, partition), leave, evict, "partition"},
		"paused":                        {healthy(deployment, 3, paused, safe), leave, evict, "paused"},
		"unhealthy":                     {healthy(deployment, 3, oneDown, safe), leave, evict, "2 of its 3 pods are ready"},
		"stuck in an update":            {healthy(deployment, 3, midUpdate), leave, evict, "middle of an update"},
		"begun by an earlier apply":     {healthy(deployment, 3, midUpdate, begun), roll, roll, ""},
		"begun, and then paused":        {healthy(deployment, 3, begun, paused), leave, evict, "paused"},
		"a volume in a surge's way":     {healthy(deployment, 1, claim), leave, evict, `volume "disk"`},
		"a host port in a surge's way":  {healthy(deployment, 2, hostPort), leave, evict, "host port"},
		"a host port that is let go":    {healthy(deployment, 4, hostPort), roll, roll, ""},
		"an emptyDir":                   {healthy(deployment, 2, scratch), leave, roll, `emptyDir or ephemeral volume "data"`},
		"every reason is given":         {healthy(deployment, 2, scratch, paused), leave, evict, `"data"; it is paused`},
		"data on its node":              {healthy(deployment, 1, nodeData), leave, evict, `hostPath "/srv"`},
		"an emptyDir, safe to evict":    {healthy(deployment, 2, scratch, safe), roll, roll, ""},
		"one pod, safe to evict":        {healthy(statefulSet, 1, safe), roll, roll, ""},
		"not safe to evict":             {healthy(deployment, 2, notSafe), leave, roll, "safe-to-evict"},
		"a budget that the roll keeps":  {healthy(statefulSet, 3, budget(1, false)), roll, roll, ""},
		"a budget below the strategy":   {healthy(deployment, 20, budget(1, false)), evict, evict, ""},
		"a budget that forbids":         {healthy(statefulSet, 3, budget(0, true), safe), leave, leave, `budget "pdb"`},
		"a surge within such a budget":  {healthy(deployment, 1, budget(0, true)), leave, roll, `budget "pdb"`},
		"a bare pod":                    {healthy(workload.BarePod, 1), leave, leave, "no owner"},
		"a Job":                         {healthy("Job", 1, task), leave, leave, "its task"},
		"an unknown owner":              {healthy("Rollout", 2), leave, leave, "does not know"},
		"such an owner, safe to evict":  {healthy("Rollout", 2, safe), evict, evict, ""},
		"such an owner, with a budget":  {healthy("Rollout", 2, safe, budget(0, true)), leave, leave, `budget "pdb"`},
		"pods that are ending":          {healthy(deployment, 2, ending), leave, leave, "still ending"},
		"kube-proxy on a single node":   {healthy(daemonSet, 1, kubeSystem, critical, network), roll, roll, ""},
		"DNS on a single node":          {healthy(deployment, 1, kubeSystem, critical, noSurge), roll, roll, ""},
		"a network plugin elsewhere":    {healthy(daemonSet, 1, critical, network, scratch), roll, roll, ""},
		"a plugin that takes all down":  {healthy(daemonSet, 2, kubeSystem, scratch, allAtOnce), evict, evict, ""},
		"a plugin's budget":             {healthy(daemonSet, 2, kubeSystem, budget(0, true)), leave, leave, `budget "pdb"`},
		"a plugin not safe to evict":    {healthy(daemonSet, 2, kubeSystem, notSafe), leave, roll, "safe-to-evict"},
		"a user's data in kube-system":  {healthy(deployment, 2, kubeSystem, scratch), leave, roll, "emptyDir"},
		"storage at a system priority":  {healthy(deployment, 1, critical, recreate, nodeData), leave, roll, "no ready pod"},
		"a user's DaemonSet's emptyDir": {healthy(daemonSet, 2, scratch), leave, roll, "emptyDir"},
	} {
		t.Run(name, func(t *testing.T) {
			id := string(test.ID())
			byDefault, accepted := decide(since, workload.RestartMode, nil, test.Workload), decide(since, workload.RestartMode, []string{id}, test.Workload)
			fixture.Equal(t, "the actions", []workload.Action{byDefault.Verdicts[0].Action, accepted.Verdicts[0].Action}, []workload.Action{test.byDefault, test.ifAccepted})
			fixture.Says(t, byDefault.Text(), test.Title(), test.reason)
			fixture.Refused(t, byDefault.Gate(), test.reason, `accept = ["`+id+`"]`)
			fixture.OK(t, accepted.Gate())
		})
	}
}

func TestWhichPodsAreStale(t *testing.T) {
	fresh := pods(func(p *workload.Pod) { p.Created = since })
	marked := pods(func(p *workload.Pod) { p.RestartedAt = mark })
	for name, test := range map[string]struct {
		option
		since time.Time
		stale int
	}{
		"made since":            {fresh, since, 0},
		"from this restart":     {marked, since, 0},
		"from the last phase's": {marked, since.Add(time.Hour), 1},
		"all, before a phase":   {fresh, time.Time{}, 1},
		"gone by then":          {ending, time.Time{}, 0},
		"on no node yet":        {pods(func(p *workload.Pod) { p.Scheduled = false }), since, 0},
		"with no credential":    {pods(func(p *workload.Pod) { p.HoldsCredentials = false }), time.Time{}, 0},
	} {
		fixture.Equal(t, name, len(decide(test.since, workload.RestartMode, nil, healthy(workload.Deployment, 1, test.option)).Verdicts), test.stale)
	}
}

func TestThePlanForTrustNamesWhatRestartsAndWhatIsLeft(t *testing.T) {
	restarts := []workload.Workload{healthy(workload.Deployment, 1), healthy(workload.DaemonSet, 1, named("kube-system", "kube-proxy"))}
	fixture.OK(t, decide(time.Time{}, workload.RestartMode, nil, restarts...).Gate())
	decision := decide(time.Time{}, workload.RestartMode, []string{"pod:dev/*"}, append(restarts,
		healthy("Job", 1, task, named("ci", "b")), healthy("Job", 1, task, named("ci", "a")), healthy("Job", 1, task, safe, named("ci", "c")),
		healthy(workload.Deployment, 1, scratch, named("apps", "cache")), healthy(workload.BarePod, 1, named("dev", "shell")))...)
	fixture.Equal(t, "the text", decision.Text(), `These workloads restart, a few at a time: kube-system/kube-proxy, apps/web.
These are left running and hold up no phase, so they may lose the API: ci/c, dev/shell.
These are left running, and the next phase waits for them:
  apps/cache (Deployment): a restart loses the data in its emptyDir or ephemeral volume "data". If accepted, it restarts.
  ci/a, ci/b (Job): it is still running its task. If accepted, it keeps running and may lose the API.
Replace those pods or let them end. Or accept the consequence that is named for each, by adding to the rollout:
  accept = ["pod:apps/cache", "pod:ci/a", "pod:ci/b"]`)
	fixture.Refused(t, decision.Gate(), `accept = ["pod:apps/cache", "pod:ci/a", "pod:ci/b"]`)
}

func TestTheOtherModesRestartNothing(t *testing.T) {
	web := healthy(workload.Deployment, 2)
	wait, ignore := fixture.Must(workload.ParseMode(" Wait\n")), fixture.Must(workload.ParseMode("ignore"))
	fixture.Refused(t, decide(since, wait, nil, web).Gate(), "before the last phase ("+mark+")", `apps/web (Deployment): workloads is "wait"`)
	accepted := decide(since, wait, []string{"pod:*"}, web)
	fixture.OK(t, accepted.Gate())
	fixture.Equal(t, "the action", accepted.Verdicts[0].Action, leave)
	fixture.Equal(t, "what is said of ignored pods", decide(since, ignore, nil, web).Text(), "")
	fixture.Equal(t, "the default", fixture.Must(workload.ParseMode("")), workload.RestartMode)
	_, err := workload.ParseMode("evict")
	fixture.Refused(t, err, `"evict" is not a way to treat pods; use restart, wait or ignore`)
}

func TestNoDecisionDoesHarmUnasked(t *testing.T) {
	kinds := []string{workload.Deployment, workload.DaemonSet, workload.StatefulSet, workload.BarePod, "Job", "Rollout"}
	options := []option{
		scratch, nodeData, claim, hostPort, safe, notSafe, critical, paused, recreate, onDelete, partition, noSurge, allAtOnce, oneDown, midUpdate,
		budget(0, true), budget(0, false), budget(1, false),
	}
	fixture.Property(t, func(t *rapid.T) {
		var workloads []workload.Workload
		for i := range rapid.IntRange(1, 12).Draw(t, "workloads") {
			kind := rapid.SampledFrom(kinds).Draw(t, "kind")
			chosen := append(rapid.SliceOfN(rapid.SampledFrom(options), 0, 3).Draw(t, "options"), named("apps", fmt.Sprint("w", i)))
			if kind == "Job" {
				chosen = append(chosen, task)
			}
			workloads = append(workloads, healthy(kind, rapid.IntRange(1, 9).Draw(t, "replicas"), chosen...))
		}
		byDefault := decide(time.Time{}, workload.RestartMode, nil, workloads...)
		fixture.Equal(t, "the verdicts", len(byDefault.Verdicts), len(workloads))
		fixture.Equal(t, "the text, in another order", decide(time.Time{}, workload.RestartMode, nil, rapid.Permutation(workloads).Draw(t, "order")...).Text(), byDefault.Text())

		_, line, _ := strings.Cut(byDefault.Text(), "accept = ")
		pasted := decide(time.Time{}, workload.RestartMode, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(`[", ]`, r) }), workloads...)
		fixture.OK(t, pasted.Gate())
		for i, v := range byDefault.Verdicts {
			if v.Action == leave {
				fixture.Equal(t, "what accepting "+v.Title()+" does", pasted.Verdicts[i].Action, v.IfAccepted)
			}
		}
		for _, v := range slices.Concat(byDefault.Verdicts, pasted.Verdicts) {
			if fault := harm(v); fault != "" {
				t.Errorf("%s of %s %s %s: %+v, %+v", v.Action, v.Kind, v.Title(), fault, v.Controller, v.Pods[0])
			}
		}
	})
}

// harm says what carrying out a verdict would do that it must not.
func harm(v workload.Verdict) string {
	c, p := v.Controller, v.Pods[0]
	switch allowed := v.Accepted || p.SafeToEvict; {
	case v.Action == leave:
	case v.Kind == workload.BarePod || p.RunsToEnd:
		return "ends work for good"
	case p.NotSafeToEvict && !v.Accepted:
		return "ignores an annotation"
	case !allowed && (p.Scratch != "" || c == nil):
		return "loses data"
	case !allowed && c.Desired == 1 && (v.Action == evict || c.Unavailable > 0):
		return "leaves no ready pod"
	case v.Action != roll:
	case c.Desired > 1 && c.Unavailable >= c.Desired:
		return "takes all pods down at once"
	case c.Paused || c.Strategy == workload.OnDelete || c.Partition > 0 || c.Available < c.Desired || c.Surge > 0 && p.ExclusiveClaim != "":
		return "would hang"
	case len(p.Budgets) > 0 && c.Unavailable > p.Budgets[0].Allowed:
		return "overruns a budget"
	}
	return ""
}
