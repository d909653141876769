package change

import (
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// decideKubeletFields edits the kubelet's configuration file.
func (d *draft) decideKubeletFields(named kubeadm.Named, before kubeadm.Names) {
	path, had := d.s.KubeletConfigPath(), before.Of(layout.Kubelet, kubeadm.FieldKind)
	if len(named.Kubelet)+len(had) == 0 {
		return
	}
	config, err := yamldoc.Parse(d.s.Files[path].Public)
	if err != nil {
		d.warn("the kubelet gets nothing of kubelet_configuration, since %s is not a YAML mapping; mend it", path)
		return
	}
	edit := named.Kubelet.Edit(layout.Kubelet, config, had, named.Basis.OwnKubeletFields(d.s.Has(kubeadm.ResolvedConf)))
	for _, name := range slices.Concat(edit.Set, edit.Fixed) {
		d.changeSetting(layout.Kubelet, kubeadm.FieldKind, name, "", settingSet)
	}
	for _, name := range edit.Removed {
		d.changeSetting(layout.Kubelet, kubeadm.FieldKind, name, "", settingRemoved)
	}
	if edit.Changed() != nil {
		d.kubeletConfig, err = config.Text()
		d.rewrite(path, d.kubeletConfig, err)
		d.order(layout.Kubelet, node.Restart)
	}
}

// decideKubeletFlags edits kubeadm's file of flags.
func (d *draft) decideKubeletFlags(named kubeadm.Named, before kubeadm.Names) {
	inFile, kubelet := node.ParseFlags(d.s.KubeadmFlagWords()), d.s.Service(layout.Kubelet)
	// The module has flags of its own, such as node-ip, which come back when the user's go.
	config, _ := d.file(kubeadm.ConfigPath)
	for _, name := range dropped(before, named.Names(), layout.Kubelet, kubeadm.FlagKind) {
		if value, isOwn := kubeadm.KubeletFlagsIn(config.Content)[name]; isOwn {
			d.setNamedKubeletFlag(inFile, name, settingRemoved, value)
		} else {
			d.setNamedKubeletFlag(inFile, name, settingRemoved)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named.KubeletFlags)) {
		value := named.KubeletFlags[name]
		d.setNamedKubeletFlag(inFile, name, settingSet, value)
		if given := kubelet.Flags.All(name); kubelet.Running && len(given) > 1 && slices.Contains(given, inFile.Last(name)) && given[len(given)-1] != inFile.Last(name) {
			d.warn("the kubelet's unit gives it --%s again, which overrides kubelet_extra_args; take it out of KUBELET_EXTRA_ARGS, as in /etc/default/kubelet", name)
		}
	}
	if d.Role == layout.EtcdNode {
		return
	}
	// These matter if the Node is ever deleted, and registers again.
	registerWith := func(name, have, want string) {
		if want == "" && have != "" {
			d.setNamedKubeletFlag(inFile, name, settingRemoved)
		} else if want != have {
			d.setNamedKubeletFlag(inFile, name, settingSet, want)
		}
	}
	labels, taints := strings.Join(inFile.All(kubeadm.LabelsFlag), ","), inFile.Last(kubeadm.TaintsFlag)
	registerWith(kubeadm.LabelsFlag, labels, named.Node.LabelsIn(labels, before.Of(layout.Kubelet, kubeadm.LabelKind)))
	// kubeadm taints a control plane through the API.
	if d.Role == layout.Worker || taints != "" {
		registerWith(kubeadm.TaintsFlag, taints, named.Node.TaintsIn(taints, before.Of(layout.Kubelet, kubeadm.TaintKind)))
	}
}

// setNamedKubeletFlag takes one value, or none to remove the flag. kubeadm writes a value without escaping it.
func (d *draft) setNamedKubeletFlag(inFile node.Flags, name, why string, value ...string) {
	have, text := inFile.All(name), strings.Join(value, "")
	same := have == nil && value == nil || have != nil && value != nil && slices.Contains([]string{text, node.EscapeKubeletValue(text)}, inFile.Last(name))
	if same || slices.Contains(d.kubeletNames, name) {
		return
	}
	if file, _, err := d.s.WithKubeletFlags(d.isKubeletFlagReplaced, nil); err != nil {
		d.warn("the kubelet gets no --%s, since %s has to change, and %v; mend it", name, file, err)
		return
	}
	if !d.changeSetting(layout.Kubelet, kubeadm.FlagKind, name, text, why) {
		return
	}
	if d.kubeletNames = append(d.kubeletNames, name); value != nil {
		d.kubeletFlags = append(d.kubeletFlags, node.Flag{Name: name, Value: node.EscapeKubeletValue(text)})
	}
}
