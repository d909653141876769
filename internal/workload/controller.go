package workload

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

// controllerObject has the fields of a Deployment, a DaemonSet and a StatefulSet. The API server
// has filled in their defaults.
type controllerObject struct {
	Metadata kube.Metadata `json:"metadata"`
	Spec     struct {
		Replicas       int            `json:"replicas"`
		Paused         bool           `json:"paused"`
		Selector       selector       `json:"selector"`
		Template       kube.Object    `json:"template"`
		Strategy       strategyObject `json:"strategy"`
		UpdateStrategy strategyObject `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		Replicas           int   `json:"replicas"`
		Available          int   `json:"availableReplicas"`
		Updated            int   `json:"updatedReplicas"`
		NodesDesired       int   `json:"desiredNumberScheduled"`
		NodesTotal         int   `json:"currentNumberScheduled"`
		NodesAvailable     int   `json:"numberAvailable"`
		NodesUpdated       int   `json:"updatedNumberScheduled"`
	} `json:"status"`
}

type strategyObject struct {
	Type          Strategy `json:"type"`
	RollingUpdate struct {
		MaxSurge       amount `json:"maxSurge"`
		MaxUnavailable amount `json:"maxUnavailable"`
		Partition      int    `json:"partition"`
	} `json:"rollingUpdate"`
}

// amount is a number of pods, or a percentage of them.
type amount struct {
	value   int
	percent bool
}

func (a *amount) UnmarshalJSON(data []byte) (err error) {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, &a.value)
	}
	text, a.percent = strings.CutSuffix(text, "%")
	a.value, err = strconv.Atoi(cmp.Or(text, "0"))
	return err
}

func (a amount) roundedDown(total int) int {
	if a.percent {
		return a.value * total / 100
	}
	return a.value
}

func (a amount) roundedUp(total int) int {
	if a.percent {
		return (a.value*total + 99) / 100
	}
	return a.value
}

// read resolves the strategy as each kind's controller does.
func (o controllerObject) read(kind string) *Controller {
	strategy, status := cmp.Or(o.Spec.Strategy, o.Spec.UpdateStrategy), o.Status
	rolling := strategy.RollingUpdate
	c := &Controller{
		Selector: o.Spec.Selector.String(), ResourceVersion: o.Metadata.ResourceVersion,
		Strategy: cmp.Or(strategy.Type, RollingUpdate), Paused: o.Spec.Paused, Partition: rolling.Partition,
		Desired: o.Spec.Replicas, Total: status.Replicas, Available: status.Available, Updated: status.Updated,
		Behind: status.ObservedGeneration < o.Metadata.Generation, RestartedAt: o.Spec.Template.Metadata.Annotations[restartAnnotation],
	}
	if kind == DaemonSet {
		c.Desired, c.Total, c.Available, c.Updated = status.NodesDesired, status.NodesTotal, status.NodesAvailable, status.NodesUpdated
	}
	c.Surge, c.Unavailable = rolling.MaxSurge.roundedUp(c.Desired), rolling.MaxUnavailable.roundedUp(c.Desired)
	if kind == Deployment {
		c.Unavailable = rolling.MaxUnavailable.roundedDown(c.Desired)
	}
	switch {
	case c.Strategy == Recreate:
		c.Surge, c.Unavailable = 0, c.Desired
	case c.Surge == 0:
		c.Unavailable = max(1, c.Unavailable)
	}
	return c
}

// collectionPath is where the objects of a kind in the group apps are: in one namespace, or in all.
func collectionPath(kind, namespace string) string {
	return scoped("/apis/apps/v1", namespace, strings.ToLower(kind)+"s")
}

func scoped(group, namespace, resource string) string {
	if namespace == "" {
		return group + "/" + resource
	}
	return group + "/namespaces/" + namespace + "/" + resource
}

func (w Workload) path() string { return collectionPath(w.Kind, w.Namespace) + "/" + w.Name }
