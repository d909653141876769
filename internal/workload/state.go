package workload

import (
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

// State is a cluster's running pods, by their owners.
type State struct{ Workloads []Workload }

// The kinds of owner that this package tells apart.
const (
	Deployment  = "Deployment"
	DaemonSet   = "DaemonSet"
	StatefulSet = "StatefulSet"
	BarePod     = "Pod"
)

// Workload is the pods of one owner, or one pod that has none. A ReplicaSet's or a Job's own owner,
// if it has one, stands in its place.
type Workload struct {
	Namespace, Name, Kind, UID string
	// Controller is nil unless the owner is one of Kubernetes' own Deployments, DaemonSets or StatefulSets.
	Controller *Controller
	Pods       []Pod
}

// Title is NAMESPACE/NAME.
func (w Workload) Title() string { return w.Namespace + "/" + w.Name }

// ID is the entry of accept that is about the workload.
func (w Workload) ID() change.ID { return change.PodKind.Of(w.Title()) }

// Strategy is how a controller replaces its pods once their template has changed.
type Strategy string

// The strategies.
const (
	RollingUpdate Strategy = "RollingUpdate"
	Recreate      Strategy = "Recreate"
	OnDelete      Strategy = "OnDelete"
)

// Controller is what matters of a Deployment, a DaemonSet or a StatefulSet.
type Controller struct {
	// Selector finds its pods, and ResourceVersion is the one that was read.
	Selector, ResourceVersion string
	Strategy                  Strategy
	Paused                    bool
	// Surge is how many pods its strategy adds, and Unavailable how many it takes down at once.
	// Partition is how many it leaves out.
	Surge, Unavailable, Partition int
	// Desired pods should run, and Total do. Available ones are ready, and Updated ones are from today's template.
	Desired, Total, Available, Updated int
	// Behind says that those counts are from before its last edit.
	Behind bool
	// RestartedAt is its template's restartAnnotation.
	RestartedAt string
}

// followsTemplate reports whether an edit of the template replaces all pods.
func (c Controller) followsTemplate() bool {
	return !c.Paused && c.Strategy != OnDelete && c.Partition == 0
}

// updating reports pods from more than one template, unless that is how the strategy leaves them.
func (c Controller) updating() bool {
	return c.Behind || c.Total > c.Desired || c.followsTemplate() && c.Updated < c.Total
}

func (c Controller) settled() bool { return !c.updating() && c.Available >= c.Desired }

// Pod is what matters of a pod.
type Pod struct {
	Name, UID string
	Created   time.Time
	// RestartedAt is its restartAnnotation.
	RestartedAt string
	// Ending is a pod that was deleted, and whose grace period still runs.
	Scheduled, Ready, Ending bool
	// HoldsCredentials says that it has the cluster's CA, a token, or a node's PKI.
	HoldsCredentials bool
	// RunsToEnd is a task, which a new pod would not take up where it stopped.
	RunsToEnd bool
	// SafeToEvict and NotSafeToEvict are the two values of Cluster Autoscaler's annotation.
	SafeToEvict, NotSafeToEvict bool
	// Scratch names a volume that ends with the pod, and NodeData a directory that it writes to on
	// its node. Those that an annotation gives up are left out.
	Scratch, NodeData string
	// ExclusiveClaim names a persistent volume that only one node can attach.
	ExclusiveClaim string
	HostPort       bool
	// Critical has one of the system's priority classes, or is the cluster's DNS. Network is on its
	// node's network, and InstallsCNI mounts a directory of network plugins.
	Critical, Network, InstallsCNI bool
	Budgets                        []Budget
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Name string
	// Allowed is how many pods may go now. Forbids says that none may, even with all of them ready.
	Allowed int
	Forbids bool
}

// firstOf is the first value that is not zero.
func firstOf[V comparable](pods []Pod, value func(Pod) V) (zero V) {
	for _, p := range pods {
		if found := value(p); found != zero {
			return found
		}
	}
	return zero
}

func (w Workload) budgets() []Budget {
	var all []Budget
	for _, p := range w.Pods {
		for _, budget := range p.Budgets {
			if !slices.Contains(all, budget) {
				all = append(all, budget)
			}
		}
	}
	return all
}

// isClusters reports the cluster's own parts, which keep nothing in their pods and are made to be
// restarted. A namespace or a priority alone does not say so: people put their own programs into
// kube-system, and Ceph runs at the system's priority.
func (w Workload) isClusters() bool {
	// Calico's operator has a namespace of its own.
	system := w.Namespace == kube.SystemNamespace || w.Namespace == "calico-system"
	return w.Controller != nil && !slices.ContainsFunc(w.Pods, func(p Pod) bool {
		agent := w.Kind == DaemonSet && (system || p.InstallsCNI || p.Critical && p.Network)
		addOn := w.Kind == Deployment && system && p.Critical && p.ExclusiveClaim == ""
		return !agent && !addOn
	})
}
