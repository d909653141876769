package audit

import (
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// A remedy depends on who makes the node's files: Terraform, kubeadm, a playbook or the kubelet.

const (
	byTerraform   = "run `terraform apply`, with detect_drift = true in the rollout"
	rotateWithUs  = "take the cluster over with `k8spki adopt`, and rotate its CAs with ca_rotation"
	copyFromOther = "copy the file from a control plane on which it is sound"
)

// reissue says how to get a sound file in the place of a use's.
func (m *machine) reissue(u use) string {
	switch name := m.kubeadmName(u); {
	case u.kind == selfSigned:
		return "delete it and its key, and restart the kubelet, which makes another"
	case u.kind == rotated && u.name == node.KubeletServerProfile:
		return "approve the kubelet's request, which `kubectl get csr` shows"
	case m.managed():
		return byTerraform
	case !u.isLeaf():
		return copyFromOther
	case u.name == profile.KubeletConfig:
		return "write a new kubelet.conf with `kubeadm kubeconfig user --org system:nodes --client-name system:node:NODE` on a control plane, " +
			"delete the kubelet-client files in " + m.s.KubeletFile("") + ", and restart the kubelet"
	case name != "" && u.certs == nil && u.kubeconfig != "":
		return "move it away, and run `kubeadm init phase kubeconfig " + u.name + "` with the cluster's --config" + m.thenRestart(u)
	case name != "" && u.certs == nil:
		return m.makeAnew(u)
	case name != "":
		return "run `kubeadm certs renew " + name + "`" + m.thenRestart(u)
	case m.s.Layout.Running.Playbook != "":
		return "reissue it with " + m.s.Layout.Running.Playbook
	}
	return "issue another under the " + string(u.ca) + " CA" + m.thenRestart(u)
}

// makeAnew is reissue for a fault that kubeadm's renewal would copy, such as a subject or a name.
func (m *machine) makeAnew(u use) string {
	switch name := m.kubeadmName(u); {
	case name == "" || m.managed() || u.name == profile.KubeletConfig:
		return m.reissue(u)
	case u.kubeconfig != "":
		u.certs = nil
		return m.reissue(u)
	default:
		return "move it and its key away, and run `kubeadm init phase certs " + name + "` with the cluster's --config" + m.thenRestart(u)
	}
}

// kubeadmName is what kubeadm's commands call a leaf, or empty if they cannot issue it here.
func (m *machine) kubeadmName(u use) string {
	slot, _ := m.s.Layout.Slot(u.name)
	switch {
	case u.path != slot.File.Path || u.name == node.KubeletServerProfile || !m.hasKeyOf(u.ca):
		return ""
	case u.kubeconfig != "":
		return path.Base(u.path)
	case strings.HasPrefix(u.path, m.s.Layout.PKIDir+"/"):
		return u.name
	}
	return ""
}

func (m *machine) hasKeyOf(name profile.CAName) bool {
	return slices.ContainsFunc(m.s.Layout.CAs, func(ca layout.CA) bool { return ca.Name == name && m.s.Has(ca.Key.Path) })
}

func (m *machine) thenRestart(u use) string {
	if restart, _ := layout.Readers(u.flags); restart != nil {
		return ", and then restart " + input.List(restart)
	}
	return ""
}

// restart says how to restart a component.
func (m *machine) restart(component layout.Component) string {
	if m.s.Service(component).Runner == node.StaticPod {
		return "restart it: move its manifest out of " + layout.ManifestDir + " until it has stopped, and then back"
	}
	return "run `systemctl restart " + string(component) + "`"
}

// inRollout says where a setting of the rollout goes.
func (m *machine) inRollout(argument string) string {
	if m.managed() {
		return "set " + argument + " in the rollout"
	}
	return "after `k8spki adopt`, set " + argument + " in the rollout"
}

// rotate says how the cluster gets new CAs.
func (m *machine) rotate() string {
	if m.managed() {
		return "rotate the CAs with ca_rotation"
	}
	return rotateWithUs
}
