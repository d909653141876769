package change

import (
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// A node gets what the module names, loses what the module named before, and keeps what others have set.
// A value may be a secret, so nothing here prints one.

// The reasons that a plan gives.
const (
	settingSet     = "set"
	settingRemoved = "no longer set"
)

// decideSettings runs after the steps that set the kubelet's flags, since those take precedence.
// It runs before the steps that edit manifests, so that they see its result.
func (d *draft) decideSettings() {
	if d.Settings == nil || d.FilesOnly || !d.s.Joined(d.Role) {
		return
	}
	named, known := d.Settings.Get()
	if !known {
		d.change("settings", "known at apply")
		return
	}
	recorded := kubeadm.ParseNames(d.s.Files[node.SettingsRecord].Public)
	before := recorded
	if d.Role == layout.EtcdNode {
		named = named.ForEtcdHost()
	} else if !d.s.Has(node.SettingsRecord) {
		before = d.Published
	}
	for _, component := range kubeadm.Pods() {
		if d.Role.Runs(component) {
			d.decidePod(component, named, before)
		}
	}
	d.decideEtcdServers(named.EtcdServers)
	d.decideKubeletFields(named, before)
	d.decideKubeletFlags(named, before)
	// It is staged with the other files, and so goes back with them.
	if names := named.Names(); !names.Equal(recorded) {
		d.Orders.Writes = append(d.Orders.Writes, userdata.File{Path: node.SettingsRecord, Content: names.Text(), Mode: layout.PublicMode})
		d.StaleRecord = true
	}
}

// settingTitle is what a plan and an error call a setting.
func settingTitle(component layout.Component, kind kubeadm.Kind, name string) string {
	return string(component) + "'s " + map[kubeadm.Kind]string{
		kubeadm.FlagKind: "--" + name, kubeadm.VolumeKind: "volume " + name, kubeadm.VariableKind: "variable " + name, kubeadm.FieldKind: kubeadm.FieldTitle(name),
	}[kind]
}

// changeSetting is for one that differs. It reports false, and warns, if a running node cannot take that.
func (d *draft) changeSetting(component layout.Component, kind kubeadm.Kind, name, value, why string) bool {
	title := settingTitle(component, kind, name)
	if reason := kubeadm.WhyFixed(component, kind, name, value); reason != "" {
		d.warn("%s", CannotChange(title, reason))
		return false
	}
	d.change(title, why)
	d.ChangedSettings = append(d.ChangedSettings, title)
	return true
}

// CannotChange is the warning about a setting that stays as it is.
func CannotChange(title, reason string) string {
	return fmt.Sprintf("%s stays as it is, since a running cluster cannot take that change: %s", title, reason)
}

// dropped lists the names of one kind that the module no longer has.
func dropped(before, now kubeadm.Names, component layout.Component, kind kubeadm.Kind) []string {
	return slices.DeleteFunc(slices.Clone(before.Of(component, kind)), func(name string) bool { return slices.Contains(now.Of(component, kind), name) })
}
