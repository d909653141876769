package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// nodeRecordKey is the annotation of a Node that holds its nodeRecord.
const nodeRecordKey = "k8spki/settings"

// nodeRecord is what the module has named for a Node.
type nodeRecord struct {
	Labels []string `json:"labels,omitempty"`
	// Taints are as in the kubelet's flag.
	Taints []string `json:"taints,omitempty"`
	// ReplacesOwnTaint says that a control plane is without kubeadm's for the module's sake.
	ReplacesOwnTaint bool `json:"replaces_own_taint,omitempty"`
}

// registeredTaints are those with which a node that no rollout has given settings made its Node.
func registeredTaints(s *node.State) []kubeadm.Taint {
	if s.Has(node.SettingsRecord) {
		return nil
	}
	return kubeadm.ParseTaints(node.ParseFlags(s.KubeadmFlagWords()).Last(kubeadm.TaintsFlag))
}

// nodeChanges reports whether the Node's labels and taints have to be looked at.
func (r *run) nodeChanges(m *machine) bool {
	mayBeAnother := m.isNew || m.suspicion != ""
	return r.setsSettings() && (input.MayDiffer(m.settings.object, r.prior.Nodes[m.name].Parts.Node) || mayBeAnother && m.settings.object.Value != "")
}

// nodeRow is what a plan says of that.
func (r *run) nodeRow(m *machine) []change.Change {
	if !r.nodeChanges(m) {
		return nil
	}
	return []change.Change{{What: "its Node's labels and taints", Why: "set, where they differ"}}
}

// updateNode sets the labels and taints, which a kubelet does only when it registers.
func (r *run) updateNode(ctx context.Context, m *machine, registered []kubeadm.Taint) error {
	if !r.nodeChanges(m) {
		return nil
	}
	named, err := r.readSettings(r.Settings.Value.ForNode(m.settings.key))
	if err != nil {
		return err
	}
	r.settings.findAPI.Do(func() { _ = r.observeControlPlanes(ctx) }) // the request says what is missing
	found := false
	err = r.api.EditNode(ctx, m.state.Name(), func(object *kube.Node) {
		found = true
		editNode(object, named.Value.Node, m.role == ControlPlane, registered)
	})
	if err == nil && !found {
		return errors.New("the cluster has no Node of its name; look at its kubelet's log")
	}
	return err
}

// editNode adds a taint only once. Whoever has taken it off since then had a reason, and NoExecute would evict the node's pods.
func editNode(object *kube.Node, want kubeadm.NodeSettings, isControlPlane bool, registered []kubeadm.Taint) {
	var last nodeRecord
	_ = json.Unmarshal([]byte(object.Annotations[nodeRecordKey]), &last) // without a record, nothing is removed
	next := nodeRecord{Labels: slices.Sorted(maps.Keys(want.Labels)), ReplacesOwnTaint: isControlPlane && want.ReplacesOwnTaint()}

	for _, key := range last.Labels {
		delete(object.Labels, key)
	}
	maps.Copy(object.Labels, want.Labels)

	indexOf := func(taint kubeadm.Taint) int {
		return slices.IndexFunc(object.Taints, func(have kube.Taint) bool { return have.Key == taint.Key && have.Effect == taint.Effect })
	}
	var before []kubeadm.Taint
	for _, text := range last.Taints {
		before = append(before, kubeadm.ParseTaints(text)...)
	}
	taints, gone := slices.Clone(want.Taints), slices.Clone(before)
	if next.ReplacesOwnTaint && !last.ReplacesOwnTaint {
		gone = append(gone, kubeadm.ControlPlaneTaint())
	} else if last.ReplacesOwnTaint && !next.ReplacesOwnTaint {
		taints = append(taints, kubeadm.ControlPlaneTaint())
	}
	for _, taint := range gone {
		if at := indexOf(taint); at >= 0 && !slices.ContainsFunc(taints, func(named kubeadm.Taint) bool { return named.ID() == taint.ID() }) {
			object.Taints = slices.Delete(object.Taints, at, at+1)
		}
	}
	for _, taint := range taints {
		if at := indexOf(taint); at >= 0 {
			object.Taints[at].Value = taint.Value
		} else if !slices.Contains(before, taint) && !slices.Contains(registered, taint) && !taint.IsForStartup() {
			object.Taints = append(object.Taints, kube.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	for _, taint := range want.Taints {
		next.Taints = append(next.Taints, taint.String())
	}
	record, _ := json.Marshal(next) // it holds only texts
	if object.Annotations[nodeRecordKey] = string(record); string(record) == "{}" {
		delete(object.Annotations, nodeRecordKey)
	}
}
