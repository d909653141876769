package workload

import (
	"cmp"
	"slices"
)

// Action is what is done to a workload's stale pods.
type Action string

// The actions.
const (
	Leave Action = "leave"
	// Roll edits the template, so that the workload follows its own strategy.
	Roll Action = "roll"
	// Evict takes a few pods at a time, within their disruption budgets, and waits for their replacements.
	Evict Action = "evict"
)

// Verdict is the decision about one workload that has stale pods.
type Verdict struct {
	Workload
	Action Action
	// Reasons say why it is left, and IfAccepted what its id in accept would bring about.
	Reasons    []string
	IfAccepted Action
	// Accepted says that the user has allowed harm to it, so that it holds up no phase.
	Accepted bool

	// begun is a restart that an earlier apply started. passing says that all Reasons may soon end by themselves.
	begun, passing bool
}

// Decision has a Verdict for each workload with stale pods, in the order in which they restart.
type Decision struct {
	Verdicts []Verdict

	wanted Wanted
}

// Decide says what becomes of each stale pod.
//
// An id in accept lets a Deployment, a DaemonSet or a StatefulSet restart, in the gentlest way that
// works and never against a disruption budget. Any other pod is still left, since nothing may bring it
// back, and no longer holds up the next phase.
func Decide(state State, wanted Wanted) Decision {
	decision := Decision{wanted: wanted}
	for _, w := range state.Workloads {
		if verdict, stale := decideOne(w, wanted); stale {
			decision.Verdicts = append(decision.Verdicts, verdict)
		}
	}
	// Other pods need the network and DNS, and so those come first.
	rank := func(v Verdict) int { return slices.Index([]bool{v.begun, v.isClusters(), true}, true) }
	slices.SortFunc(decision.Verdicts, func(a, b Verdict) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return decision
}

func decideOne(w Workload, wanted Wanted) (v Verdict, stale bool) {
	if wanted.Mode == IgnoreMode || !slices.ContainsFunc(w.Pods, wanted.isStale) {
		return v, false
	}
	v = Verdict{Workload: w, Action: Leave, IfAccepted: Leave, Accepted: wanted.Accept.Allows(w.ID())}
	w.Pods = wanted.toReplace(w.Pods)
	switch {
	case len(w.Pods) == 0:
		v.Reasons, v.passing = []string{"its old pods are still ending"}, true
	case wanted.Mode == WaitMode:
		v.Reasons = []string{`workloads is "wait"`}
	case w.Controller == nil:
		v.decideOther(w)
	case wanted.isThisRestart(w.Controller.RestartedAt) && w.Controller.followsTemplate():
		v.Action, v.begun = Roll, true
	default:
		// A new template replaces the pods that are not stale too.
		w.Pods = where(v.Pods, func(p Pod) bool { return !p.Ending })
		v.decideController(w)
	}
	return v, true
}

// safeToEvict reports that the owner has allowed it for every pod.
func (w Workload) safeToEvict() bool {
	return !slices.ContainsFunc(w.Pods, func(p Pod) bool { return !p.SafeToEvict })
}

func (w Workload) budgetForbids() bool {
	return slices.ContainsFunc(w.budgets(), func(b Budget) bool { return b.Forbids })
}

// decideOther is for a workload that has no template to edit, given with only its stale pods.
func (v *Verdict) decideOther(w Workload) {
	// Charts put the annotation on Jobs and bare pods too. For those it only lets the next phase go ahead; the pod is not ended.
	switch {
	case w.Kind == BarePod:
		v.Reasons, v.Accepted = []string{"it has no owner that would make it again"}, v.Accepted || w.safeToEvict()
	case firstOf(w.Pods, func(p Pod) bool { return p.RunsToEnd }):
		v.Reasons, v.Accepted = []string{"it is still running its task"}, v.Accepted || w.safeToEvict()
	case !w.safeToEvict():
		v.Reasons = []string{"the rollout does not know how this kind of owner restarts its pods"}
	case w.budgetForbids():
		v.Reasons = []string{checkBudgets(w).reason}
	default:
		v.Action = Evict
	}
}

func (v *Verdict) decideController(w Workload) {
	v.IfAccepted, v.passing = gentlestAction(w), true
	for _, check := range checks() {
		o := check(w)
		if waived := o.ownerMayWaive && w.safeToEvict() || o.sparesClusters && w.isClusters(); o.reason != "" && !waived {
			v.Reasons, v.passing = append(v.Reasons, o.reason), v.passing && o.passing
		}
	}
	switch {
	case v.IfAccepted == Leave:
		if reason := checkBudgets(w).reason; !slices.Contains(v.Reasons, reason) {
			v.Reasons, v.passing = append(v.Reasons, reason), false
		}
	case v.Accepted || v.Reasons == nil:
		v.Action, v.Reasons, v.passing = v.IfAccepted, nil, false
	}
}

// gentlestAction prefers the template, but not where that would hang, take more pods down than it
// must, or overrun a disruption budget, which controllers do not look at.
func gentlestAction(w Workload) Action {
	c := w.Controller
	twoWriters := c.Surge > 0 && checkNodeData(w).reason != "" && !w.isClusters()
	rolls := c.followsTemplate() && c.settled() && checkSurge(w).reason == "" && !twoWriters &&
		(c.Unavailable < c.Desired || c.Desired <= 1) &&
		!slices.ContainsFunc(w.budgets(), func(b Budget) bool { return b.Allowed < c.Unavailable })
	switch {
	case rolls:
		return Roll
	case w.budgetForbids():
		return Leave
	}
	return Evict
}
