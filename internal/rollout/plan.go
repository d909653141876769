package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// Plan is what an apply would do.
type Plan struct {
	// Touched are the nodes that get their script, or may while values are unknown.
	Touched []string
	// Forgotten are the nodes that only leave the state.
	Forgotten []string
	// OpenEnded says that some pool's members are not known yet.
	OpenEnded bool
	// InCluster says that there are steps inside the cluster.
	InCluster bool
	// Summary tells the user. It is empty if neither a node nor the cluster is touched.
	Summary  string
	Warnings []string
}

// Idle reports whether an apply would leave even the state as it is.
func (p Plan) Idle() bool {
	return len(p.Touched)+len(p.Forgotten) == 0 && !p.OpenEnded && !p.InCluster
}

// Plan works out what an apply would do, given the nodes on which Drift found differences. It
// refuses bad input, and a phase that comes too early, with an input.Error.
func (r Rollout) Plan(drifted ...string) (Plan, error) {
	w, err := r.read()
	if err != nil {
		return Plan{}, err
	}
	for _, n := range w.nodes() {
		n.changed = n.changed || slices.Contains(drifted, n.Name)
	}
	return Plan{
		Touched: names(changed(w.nodes())), Forgotten: w.forgotten(), OpenEnded: w.openEnded, InCluster: w.inCluster(),
		Summary: w.summary(), Warnings: w.planWarnings(),
	}, nil
}

func (w *wanted) forgotten() []string {
	present := map[string]bool{}
	for _, n := range w.nodes() {
		present[n.Name] = true
	}
	return filter(sortedKeys(w.prior.Nodes), func(name string) bool { return !present[name] })
}

func (w *wanted) summary() string {
	var lines []string
	oneAtATime := func(title string, nodes []*node) {
		if len(nodes) > 0 {
			lines = append(lines, title+", one at a time:")
		}
		for _, n := range nodes {
			lines = append(lines, fmt.Sprintf("  %s: %s", n.Name, w.describe(n)))
		}
	}
	oneAtATime("etcd hosts", changed(w.etcdNodes))
	oneAtATime("Control planes", changed(w.controlPlanes))
	if workers := names(changed(w.workers)); len(workers) > 0 {
		lines = append(lines, fmt.Sprintf("Workers, %d at a time; a kubelet restarts if it must, and its pods keep running:", w.MaxParallel), "  "+someOf(workers, 50))
	}
	if w.openEnded {
		lines = append(lines, "Pools' members that are known only at apply get their files too.")
	}
	if w.Bootstrap && !w.byKubespray() && slices.ContainsFunc(w.nodes(), func(n *node) bool { return n.fresh }) {
		lines = append(lines, "Nodes that have not joined run kubeadm.")
	}
	if w.inCluster() && w.byKubespray() {
		lines = append(lines, "In the cluster, once there is one: the CAs in cluster-info, where they differ.")
	} else if w.inCluster() {
		lines = append(lines, "In the cluster: cluster-info, kubeadm-config, kube-proxy's configuration and pools' tokens, where they differ. kube-proxy restarts for a new endpoint.")
	}
	if w.issuersChange() {
		lines = append(lines, "API servers with other issuers of service-account tokens restart, one at a time and up to twice. With only one, the API is down meanwhile.")
	}
	if w.rotates() {
		lines = append(lines, w.describePhase())
	}
	return strings.Join(lines, "\n")
}

func (w *wanted) describe(n *node) string {
	components, known := w.restarts(n)
	switch {
	case !known:
		return "restarts what reads a file that differs, if any does"
	case len(components) == 0:
		return "new files, no restart"
	}
	return "restarts " + input.List(components)
}

func (w *wanted) describePhase() string {
	if !w.step.Rotating() {
		return "The other generation's CAs leave the cluster; what they signed stops working."
	}
	text := "Token Secrets and kubelets' own certificates follow the signer. Pods that hold the old trust or an old token "
	switch w.Workloads {
	case ignoreWorkloads:
		return text + "are left alone."
	case awaitWorkloads:
		return text + "are left for you to restart before the next phase."
	}
	return text + "are evicted, within their disruption budgets."
}

func (w *wanted) planWarnings() []string {
	var warnings []string
	members := w.etcdMembers()
	for _, n := range changed(w.servers()) {
		components, known := w.restarts(n)
		verb := "restarts"
		if !known {
			verb = "may restart"
		}
		switch {
		case len(members) < 3 && slices.Contains(members, n) && (!known || slices.Contains(components, layout.Etcd)):
			warnings = append(warnings, fmt.Sprintf("etcd %s on %s. With fewer than three members it then has no quorum, so expect a short outage of the API. Pods keep running.", verb, n.Name))
		case len(w.controlPlanes) == 1 && n.role == ControlPlane && (!known || slices.Contains(components, layout.APIServer)):
			warnings = append(warnings, fmt.Sprintf("The only API server %s, on %s, so expect a short outage of the API. Pods keep running.", verb, n.Name))
		}
	}
	return warnings
}

// someOf lists names, up to a limit.
func someOf(names []string, limit int) string {
	if len(names) <= limit {
		return input.List(names)
	}
	return fmt.Sprintf("%s and %d more", input.List(names[:limit]), len(names)-limit)
}

// Targets lists every node and every member of a pool whose address is known. It may be empty.
// It is nil for a Rollout that Plan refuses.
func (r Rollout) Targets() []Target {
	w, err := r.read()
	if err != nil {
		return nil
	}
	var targets []Target
	for _, n := range w.nodes() {
		if n.Address != Unknown {
			targets = append(targets, n.Target)
		}
	}
	return targets
}
