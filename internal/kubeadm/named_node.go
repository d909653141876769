package kubeadm

import (
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// The flags with which a kubelet registers its Node. It reads them at no other time.
const (
	LabelsFlag = "node-labels"
	TaintsFlag = "register-with-taints"
)

// NodeSettings are the labels and taints of a Node.
type NodeSettings struct {
	Labels map[string]string
	// Taints is nil if the module names none, and empty if it says that there are none.
	Taints []Taint
	// KeepsOwnTaint says that they come from the kubelet's flag, of which kubeadm knows nothing.
	KeepsOwnTaint bool `yaml:"keepsOwnTaint"`
}

// ReplacesOwnTaint reports whether kubeadm would not give a control plane its ControlPlaneTaint.
func (n NodeSettings) ReplacesOwnTaint() bool { return n.Taints != nil && !n.KeepsOwnTaint }

// Taint is one of a Node's.
type Taint struct{ Key, Value, Effect string }

// ControlPlaneTaint is kubeadm's own.
func ControlPlaneTaint() Taint {
	return Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}
}

// ID is the same for two taints of which a Node can have only one.
func (t Taint) ID() string { return t.Key + ":" + t.Effect }

// String is the taint as in TaintsFlag.
func (t Taint) String() string {
	if t.Value == "" {
		return t.ID()
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// IsForStartup reports whether the taint's name says that an agent takes it off once a new node is
// fit for pods, as those of Cilium, Istio, Karpenter and the clouds do. None would come for it again.
func (t Taint) IsForStartup() bool {
	return slices.ContainsFunc([]string{"not-ready", "uninitialized", "unregistered"}, func(end string) bool { return strings.HasSuffix(t.Key, end) })
}

// ParseTaints reads the value of TaintsFlag.
func ParseTaints(flag string) []Taint {
	var taints []Taint
	for text := range input.SplitList(flag) {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, Taint{key, value, effect})
	}
	return taints
}

// ParseLabels reads the value of LabelsFlag, in which the last of a key wins.
func ParseLabels(flag string) map[string]string {
	labels := map[string]string{}
	for pair := range input.SplitList(flag) {
		key, value, _ := strings.Cut(pair, "=")
		labels[key] = value
	}
	return labels
}

// LabelsIn returns LabelsFlag with the named labels, and without those named before. It is the same text if they are so.
func (n NodeSettings) LabelsIn(flag string, before []string) string {
	labels := ParseLabels(flag)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains(before, key) })
	if maps.Copy(labels, n.Labels); maps.Equal(labels, ParseLabels(flag)) {
		return flag
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}

// TaintsIn is LabelsIn for TaintsFlag.
func (n NodeSettings) TaintsIn(flag string, before []string) string {
	var have, want []string
	for _, taint := range ParseTaints(flag) {
		have = append(have, taint.String())
		if !slices.Contains(before, taint.ID()) && !slices.ContainsFunc(n.Taints, func(named Taint) bool { return named.ID() == taint.ID() }) {
			want = append(want, taint.String())
		}
	}
	for _, taint := range n.Taints {
		want = append(want, taint.String())
	}
	if slices.Equal(input.Set(have), input.Set(want)) {
		return flag
	}
	return strings.Join(want, ",")
}
