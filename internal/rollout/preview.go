package rollout

import (
	"context"
	"fmt"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// Preview is Plan with a look at the nodes that it would touch, or with DetectDrift at all. It changes
// nothing, and refuses what an apply would. A node that it cannot reach is a warning. An idle plan opens no connection.
func (r Rollout) Preview(ctx context.Context, env Env) (Plan, error) {
	if r.Cluster.KeysOnNodes != nil {
		resumed, step, err := r.resume(ctx, env)
		if err != nil {
			return Plan{}, err
		}
		r = resumed.at(step)
	}
	run, err := r.start(env, true)
	if err != nil {
		return Plan{}, err
	}
	if plan := run.plan(); plan.Idle() && !run.DetectDrift {
		return plan, nil
	}
	decided, err := run.check(ctx)
	plan := run.plan()
	if err == nil {
		plan.Summary = run.summary(ctx, decided)
		run.warnOfOutages(decided)
		run.warnOfFixedInputs()
	}
	run.warnOfUnseen(toVisit(run.machines()), "The apply makes its checks before it changes a node, but this plan could not look at")
	if run.DetectDrift || run.rotates() {
		run.warnOfUnseen(filter(run.machines(), func(m *machine) bool { return !m.visited }), "This plan could not look at")
	}
	plan.Warnings = run.allWarnings()
	return plan, err
}

func (r *run) summary(ctx context.Context, decided review) string {
	var (
		rows       []change.Row
		paragraphs []string
	)
	for _, m := range toVisit(r.machines()) {
		rows = append(rows, r.row(m, decided))
	}
	if rows != nil {
		paragraphs = append(paragraphs, r.order()+"\n\n"+change.Table(rows))
	}
	if r.openEnded {
		paragraphs = append(paragraphs, "Pools' members that are known only at apply get their files too.")
	}
	if r.inCluster() && r.byPlaybook() {
		paragraphs = append(paragraphs, "In the cluster, once there is one: the CAs in cluster-info, where they differ.")
	} else if r.inCluster() {
		paragraphs = append(paragraphs, "In the cluster: cluster-info, kubeadm-config, kube-proxy's configuration and pools' tokens, where they differ. kube-proxy restarts for a new endpoint.")
	}
	if r.clusterSettingsChange() && r.digestOf(r.selectForCluster()) != input.Known(r.prior.Settings) {
		paragraphs = append(paragraphs, "Once the nodes run with them, the settings go into kubeadm-config and kubelet-config. kube-proxy restarts if its own differ.")
	}
	paragraphs = append(paragraphs, r.hardeningNotes...)
	if r.rotates() {
		paragraphs = append(paragraphs, r.describePhase(ctx))
	}
	if r.walksOn() {
		paragraphs = append(paragraphs, r.describeWalk())
	}
	return strings.Join(paragraphs, "\n\n")
}

func (r *run) row(m *machine, decided review) change.Row {
	row, known := decided.rows[m]
	row.Changes = append(row.Changes, r.nodeRow(m)...)
	switch {
	case !known && m.isNew && r.Bootstrap && !r.byPlaybook():
		return change.Row{Node: m.name, Changes: []change.Change{{What: "not seen yet", Why: "runs kubeadm, unless it has joined"}}, Restarts: []string{"(known at apply)"}}
	case !known:
		return change.Row{Node: m.name, Changes: append(r.changesOnRecord(m), change.Change{What: "not seen yet", Why: "gets the files that differ"}), Restarts: []string{"(known at apply)"}}
	case r.mustJoin(m):
		return change.Row{Node: m.name, Changes: []change.Change{{What: "all its files", Why: "it runs kubeadm, and joins"}}}
	case len(row.Changes) == 0 && m.fingerprint.Unknown:
		row.Changes = []change.Change{{What: "no credential", Why: "other files are known at apply"}}
	}
	return row
}

func (r *run) order() string {
	var parts []string
	if len(toVisit(r.etcdNodes)) > 0 {
		parts = append(parts, "etcd hosts, one at a time")
	}
	if len(toVisit(r.controlPlanes)) > 0 {
		parts = append(parts, "control planes, one at a time")
	}
	if len(toVisit(r.workers)) > 0 {
		parts = append(parts, fmt.Sprintf("workers, %d at a time, whose pods keep running", r.MaxParallel))
	}
	return "It goes through " + strings.Join(parts, "; then ") + "."
}

func (r *run) warnOfOutages(decided review) {
	affected := func(machines []*machine, component layout.Component) (verb, where string) {
		verb = "restarts"
		list := filter(toVisit(machines), func(m *machine) bool {
			restarts, known := decided.restarts(m, component)
			if !known && r.prior.Formed {
				verb = "may restart"
			}
			return restarts || !known && r.prior.Formed
		})
		return verb, input.List(names(list))
	}
	if verb, where := affected(r.etcdMembers(), layout.Etcd); where != "" && len(r.etcdMembers()) < 3 {
		r.warn("etcd %s on %s. With fewer than three members it then has no quorum, so expect a short outage of the API. Pods keep running.", verb, where)
	}
	if verb, where := affected(r.controlPlanes, layout.APIServer); where != "" && len(r.controlPlanes) == 1 {
		r.warn("The only API server %s, on %s, so expect a short outage of the API. Pods keep running.", verb, where)
	}
}
