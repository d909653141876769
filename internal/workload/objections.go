package workload

import "fmt"

// objection is a reason not to restart a workload unasked. Its id in accept overrules each.
type objection struct {
	reason string
	// ownerMayWaive says that safe-to-evict: "true" overrules it, and sparesClusters that it does not
	// hold for the cluster's own pods.
	ownerMayWaive, sparesClusters bool
	// passing says that it may end by itself within moments.
	passing bool
}

// check returns the zero objection if it has none. The workload has a Controller, and no pod that is ending.
type check func(Workload) objection

func checks() []check {
	return []check{checkAnnotation, checkScratch, checkNodeData, checkTemplate, checkHealth, checkOutage, checkSurge, checkBudgets}
}

func checkAnnotation(w Workload) objection {
	if !firstOf(w.Pods, func(p Pod) bool { return p.NotSafeToEvict }) {
		return objection{}
	}
	return objection{reason: `it is annotated safe-to-evict: "false"`}
}

func checkScratch(w Workload) objection {
	name := firstOf(w.Pods, func(p Pod) string { return p.Scratch })
	if name == "" {
		return objection{}
	}
	return objection{reason: fmt.Sprintf("a restart loses the data in its emptyDir or ephemeral volume %q", name), ownerMayWaive: true, sparesClusters: true}
}

// checkNodeData passes a DaemonSet, whose new pod is on the same node.
func checkNodeData(w Workload) objection {
	dir := firstOf(w.Pods, func(p Pod) string { return p.NodeData })
	if dir == "" || w.Kind == DaemonSet {
		return objection{}
	}
	return objection{reason: fmt.Sprintf("a new pod may run on another node, without the data in its hostPath %q", dir), ownerMayWaive: true, sparesClusters: true}
}

// checkTemplate respects each way of saying that someone else chooses when the pods are replaced.
func checkTemplate(w Workload) objection {
	switch c := w.Controller; {
	case c.Paused:
		return objection{reason: "it is paused"}
	case c.Strategy == OnDelete:
		return objection{reason: "its strategy is OnDelete, and a new pod would take any update that is waiting"}
	case c.Partition > 0:
		return objection{reason: "its update is held at a partition"}
	}
	return objection{}
}

func checkHealth(w Workload) objection {
	switch c := w.Controller; {
	case c.Available < c.Desired:
		return objection{reason: fmt.Sprintf("%d of its %d pods are ready", c.Available, c.Desired), passing: true}
	case c.updating():
		return objection{reason: "it is in the middle of an update", passing: true}
	}
	return objection{}
}

func checkOutage(w Workload) objection {
	if c := w.Controller; c.Unavailable < c.Desired || c.Desired == 0 {
		return objection{}
	}
	return objection{reason: "its strategy would leave it with no ready pod", ownerMayWaive: true, sparesClusters: true}
}

// checkSurge finds a new pod that cannot, or must not, run beside the old one.
func checkSurge(w Workload) objection {
	reason := ""
	switch claim := firstOf(w.Pods, func(p Pod) string { return p.ExclusiveClaim }); {
	case w.Controller.Surge == 0:
	case claim != "":
		reason = fmt.Sprintf("a new pod cannot share its volume %q with the old one", claim)
	case w.Controller.Unavailable == 0 && firstOf(w.Pods, func(p Pod) bool { return p.HostPort }):
		reason = "a new pod cannot start beside the old one, which holds its host port"
	}
	return objection{reason: reason, ownerMayWaive: true, sparesClusters: true}
}

func checkBudgets(w Workload) objection {
	for _, budget := range w.budgets() {
		if budget.Forbids {
			return objection{reason: fmt.Sprintf("its disruption budget %q allows no disruption", budget.Name), sparesClusters: true}
		}
	}
	return objection{}
}
