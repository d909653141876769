package rollout_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

var table = regexp.MustCompile(`(?m)^( +NODES +)(WHAT.*)RESTARTS\n((?:  .*\n?)+)`)

// restartsIn reads the first and the last column of a plan's table.
func restartsIn(summary string) map[string]string {
	match, restarts := table.FindStringSubmatch(summary), map[string]string{}
	if match == nil {
		return nil
	}
	var rows [][2]string
	for line := range strings.Lines(match[3]) {
		line += strings.Repeat(" ", len(match[1]+match[2]))
		nodes, components := strings.TrimSpace(line[:len(match[1])]), line[len(match[1]+match[2]):]
		if nodes != "" && (rows == nil || !strings.HasSuffix(strings.TrimSpace(rows[len(rows)-1][0]), ",")) {
			rows = append(rows, [2]string{})
		}
		rows[len(rows)-1][0] += " " + nodes
		rows[len(rows)-1][1] += " " + components
	}
	for _, row := range rows {
		restarts[strings.Join(strings.Fields(row[0]), " ")] = strings.Join(strings.Fields(row[1]), " ")
	}
	return restarts
}

// reissuing is a plan in which some credentials of every control plane are not known yet.
func reissuing(r *rollout.Rollout, profiles ...string) {
	for name, n := range r.Cluster.Nodes {
		if n.Role == rollout.ControlPlane {
			for _, profile := range profiles {
				n.Credentials[profile] = change.Planned{Digest: input.Unknown[string](), Names: n.Credentials[profile].Names}
			}
			n.Fingerprint = input.Unknown[string]()
			r.Cluster.Nodes[name] = n
		}
	}
}

func TestAPlanSaysWhatIsTouchedAndWhatRestarts(t *testing.T) {
	t.Parallel()
	w, later := settled(t, 3, 1), input.Unknown[string]()
	const all = "cp-1, cp-2, cp-3"
	for name, test := range map[string]struct {
		change            func(*rollout.Rollout)
		touched, restarts string
	}{
		"a serving certificate": {func(r *rollout.Rollout) { reissuing(r, "apiserver") }, all, "nothing"},
		"a kubeconfig":          {func(r *rollout.Rollout) { reissuing(r, "scheduler") }, all, "kube-scheduler"},
		"a renewed CA":          {func(r *rollout.Rollout) { reissuing(r, "etcd-peer"); r.Cluster.CAs.Value["etcd"] = later }, all, "etcd kube-apiserver"},
		"a trigger":             {func(r *rollout.Rollout) { r.Options.Triggers.Value["w-1"] = input.Known("i-2") }, "w-1", "(known at apply)"},
		"an unknown trigger":    {func(r *rollout.Rollout) { r.Options.Triggers.Value["cp-2"] = later }, "cp-2", "(known at apply)"},
		"another address":       {func(r *rollout.Rollout) { r.Options.Addresses.Value = map[string]input.Maybe[string]{"w-1": later} }, "", ""},
	} {
		r := w.rollout()
		test.change(&r)
		plan := w.previewOf(r)
		fixture.Equal(t, "the nodes for "+name, strings.Join(plan.Touched, ", "), test.touched)
		fixture.Equal(t, "the warnings for "+name, plan.Warnings, nil)
		fixture.Equal(t, "the restarts for "+name, restartsIn(plan.Summary)[test.touched], test.restarts)
	}
}

func TestAPlansTableIsWhatTheApplyDoes(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 3)
	w.settings.ExtraSANs.Value = []string{"lb.example.com"}
	for _, renewed := range []string{"scheduler", "w-1", "w-3"} {
		w.renewals[renewed]++
	}
	fixture.Equal(t, "the table", table.FindString(w.preview().Summary), ``+
		"  NODES        WHAT CHANGES, AND WHY                       RESTARTS\n"+
		"  cp-1, cp-2   apiserver: SANs changed: + lb.example.com   kube-scheduler\n"+
		"               scheduler: renewed\n"+
		"  w-1, w-3     kubelet, kubelet-server: renewed            kubelet\n")
	w.options.MaxParallel = 1
	w.apply()
	fixture.Equal(t, "the restarts", w.restarts(), []string{"cp-1 kube-scheduler", "cp-2 kube-scheduler", "w-1 kubelet", "w-3 kubelet"})

	for _, w.step = range []int{trust, sign} {
		promised, done := map[string]string{}, map[string]string{}
		for nodes, components := range restartsIn(w.preview().Summary) {
			for name := range strings.SplitSeq(nodes, ", ") {
				// An API server is stopped before its etcd, and here it comes back at once.
				promised[name] = strings.Replace(components, "etcd kube-apiserver", "kube-apiserver etcd", 1)
			}
		}
		w.apply()
		for _, restart := range w.restarts() {
			name, component, _ := strings.Cut(restart, " ")
			done[name] = strings.TrimSpace(done[name] + " " + component)
		}
		fixture.Equal(t, "the restarts of a phase", done, promised)
	}
}

func TestAnIdlePlanOpensNoConnection(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 1).withPool().settle()
	for _, w.step = range []int{0, trust} {
		w.apply()
		w.Events()
		plan, err := w.rollout().Preview(t.Context(), w.Env())
		fixture.OK(t, err)
		checkIdle(t, plan)
		fixture.Equal(t, "what it sent", w.Events(), nil)
	}
}

func TestAPlanWarnsOfAnEtcdThatCannotSpareAMember(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 0)
	w.renewals[""]++
	fixture.Equal(t, "the warnings of a renewal", w.preview().Warnings, nil)
	w.step = trust
	fixture.Says(t, strings.Join(w.preview().Warnings, "\n"), "etcd restarts on cp-1", "short outage")
	w.apply()
}

func TestAPlanRefusesBadInput(t *testing.T) {
	t.Parallel()
	r := emptyWorld(t, 1, 1).rollout()
	for attribute, test := range map[string]struct {
		options rollout.Options
		says    string
	}{
		"workloads":      {rollout.Options{Workloads: input.Known("drain")}, "use restart, wait or ignore"},
		"max_parallel":   {rollout.Options{MaxParallel: -1}, "give 1 or more"},
		"timeout":        {rollout.Options{Timeout: -1}, "negative"},
		"accept":         {rollout.Options{Accept: []string{"lb.example.com"}}, "name:"},
		"addresses":      {rollout.Options{Addresses: rollout.KnownTexts(map[string]string{"cp1": "10.0.0.1"})}, `no node "cp1"`},
		"triggers":       {rollout.Options{Triggers: rollout.KnownTexts(map[string]string{"gone": "x"})}, `no node or pool "gone"`},
		"pool_addresses": {rollout.Options{PoolAddresses: input.Known(map[string]input.Maybe[[]string]{"w-1": {}})}, `no pool "w-1"`},
	} {
		r.Options = test.options
		_, err := r.Plan()
		fixture.Refused(t, err, test.says)
		blamed, _ := errors.AsType[*input.Error](err)
		fixture.Equal(t, "the attribute", blamed.Input, attribute)
	}
}

func TestAPlanRefusesAPhaseUntilTheLastHasArrived(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 1)
	planAt := func(step int) error {
		w.step = step
		_, err := w.rollout().Plan()
		return err
	}
	// As after an apply with -target.
	fixture.Refused(t, planAt(sign), `set ca_rotation to { generation = 1, phase = "trust" }`, "terraform state rm")

	w.rotate(trust)
	w.step = sign
	w.before("apply", "w-1", func() error { return errLost })
	w.fails("w-1")
	fixture.Refused(t, planAt(finish), `phase = "sign" } has not reached every node`, "(behind: w-1)")
	fixture.Refused(t, planAt(0), `phase = "sign" } has not reached every node`)

	// A step back that failed does not allow a further step back either.
	fixture.OK(t, planAt(trust))
	w.before("apply", "cp-2", func() error { return errLost })
	w.fails("cp-2")
	fixture.Refused(t, planAt(0), "has not reached every node", "(behind: cp-1, cp-2, w-1)")
	w.Intercept = nil
	w.rotate(trust, 0)
}

func TestThePlanThatRefusesTheNextPhaseNamesANodeThatWasDown(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 3)
	w.step, w.Nodes["w-2"].Down = trust, true
	fixture.Says(t, strings.Join(w.preview().Warnings, "\n"), "node w-2", "connection refused")
	w.failsUntouched("node w-2")
	w.step = sign
	_, err := w.rollout().Plan()
	fixture.Refused(t, err, "(behind: cp-1, w-1, w-2, w-3)")

	// This time it goes down in the middle of the phase.
	w.step, w.Nodes["w-2"].Down = trust, false
	w.before("apply", "cp-1", func() error { w.Nodes["w-2"].Down = true; return nil })
	w.fails("node w-2")
	w.step = sign
	_, err = w.rollout().Plan()
	fixture.Refused(t, err, "(behind: w-2)")

	// And the state is lost too.
	w.state = rollout.State{}
	_, err = w.rollout().Preview(t.Context(), w.Env())
	fixture.Refused(t, err, "has not reached every node", "node w-2")

	w.Intercept, w.Nodes["w-2"].Down = nil, false
	w.rotate(trust, sign)
}

func TestAPlanGivesUpOnceAWholeBatchIsOutOfReach(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 3, 40)
	for _, n := range w.Nodes {
		n.Down = true
	}
	plan, err := w.rollout().Preview(t.Context(), w.Env())
	fixture.OK(t, err)
	fixture.Equal(t, "the connections", len(fakecluster.Only(w.Events(), "observe")), 3+10)
	fixture.Says(t, strings.Join(plan.Warnings, "\n"), "and 20 more: not tried")
}
