package workload

import (
	"context"

	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
)

type budgetObject struct {
	Metadata kube.Metadata `json:"metadata"`
	Spec     struct {
		// Selector matches no pod if it is nil.
		Selector *selector `json:"selector"`
	} `json:"spec"`
	Status struct {
		Allowed  int `json:"disruptionsAllowed"`
		Desired  int `json:"desiredHealthy"`
		Expected int `json:"expectedPods"`
	} `json:"status"`
}

type selectedBudget struct {
	Budget
	namespace string
	selector  *selector
}

// budgetIndex has each namespace's disruption budgets.
type budgetIndex map[string][]selectedBudget

func readBudgets(ctx context.Context, c *kube.Client, namespace string) (budgetIndex, error) {
	budgets, err := kube.Collect(ctx, c, kube.Query{Path: scoped("/apis/policy/v1", namespace, "poddisruptionbudgets")}, func(o budgetObject) (selectedBudget, bool) {
		// One that the controller manager has not counted yet forbids all, as it does for an eviction.
		budget := Budget{Name: o.Metadata.Name, Allowed: o.Status.Allowed, Forbids: o.Status.Allowed == 0 && o.Status.Desired >= o.Status.Expected}
		return selectedBudget{budget, o.Metadata.Namespace, o.Spec.Selector}, o.Spec.Selector != nil
	})
	index := budgetIndex{}
	for _, budget := range budgets {
		index[budget.namespace] = append(index[budget.namespace], budget)
	}
	return index, err
}

func (index budgetIndex) covering(pod kube.Metadata) []Budget {
	var budgets []Budget
	for _, budget := range index[pod.Namespace] {
		if budget.selector.matches(pod.Labels) {
			budgets = append(budgets, budget.Budget)
		}
	}
	return budgets
}
