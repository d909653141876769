package change

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

const etcdServersFlag = "etcd-servers"

// decidePod edits a static pod's manifest into the one that kubeadm would write.
func (d *draft) decidePod(component layout.Component, named kubeadm.Named, before kubeadm.Names) {
	pod, now := named.Pods[component], named.Names()
	if d.s.Service(component).Manifest == nil {
		if len(pod.Args)+len(pod.Volumes)+len(pod.Variables) > 0 {
			d.warn("%s gets none of its settings, since it is no static pod whose manifest can be read; set them there yourself", component)
		}
		return
	}
	probe := kubeadm.ProbeOf(component, d.manifestFlags(component).Last)

	own := named.Basis.OwnFlags(component, cmp.Or(hostOf(d.s.Service(layout.Etcd).FirstOf("initial-advertise-peer-urls")), d.Address))
	for _, name := range dropped(before, now, component, kubeadm.FlagKind) {
		if value, isOwn := own[name]; isOwn {
			d.setNamedFlag(component, name, settingRemoved, value)
		} else {
			d.setNamedFlag(component, name, settingRemoved)
		}
	}
	flags := pod.Flags()
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		d.setNamedFlag(component, name, settingSet, flags[name]...)
	}
	if moved := kubeadm.ProbeOf(component, d.manifestFlags(component).Last); moved != probe {
		d.manifestOf(component).SetProbes(moved)
	}
	d.decideVolumes(component, pod.Volumes, dropped(before, now, component, kubeadm.VolumeKind))
	d.decideVariables(component, pod.Variables, dropped(before, now, component, kubeadm.VariableKind))
}

// IsManaged reports whether other settings decide a flag, whatever extraArgs say or said.
func (c Cluster) IsManaged(component layout.Component, name string) bool {
	return component == layout.APIServer && (kubeadm.IsIssuerFlag(name) && c.Issuers.Managed() || slices.Contains(c.Hardened, name)) ||
		component == layout.ControllerManager && (name == SigningCertFlag || name == SigningKeyFlag) && c.CAKeys
}

// setNamedFlag goes by the very spelling, as kubeadm does, and not by the order of the values, which kubeadm may sort.
func (d *draft) setNamedFlag(component layout.Component, name, why string, values ...string) {
	match := func(flag node.Flag) bool { return flag.Name == name }
	var (
		have  []string
		flags node.Flags
	)
	for _, flag := range d.manifestFlags(component) {
		if match(flag) {
			have = append(have, flag.Value)
		}
	}
	for _, value := range values {
		flags = append(flags, node.Flag{Name: name, Value: value})
	}
	// If these flags only repeat values that kubeadm derives by itself, leave them to kubeadm.
	repeats := why == settingRemoved && slices.Contains([]string{"secure-port", "service-cluster-ip-range"}, name) && kubeadm.WhyFixed(component, kubeadm.FlagKind, name, "") != ""
	if slices.Equal(slices.Sorted(slices.Values(have)), slices.Sorted(slices.Values(values))) || d.IsManaged(component, name) || repeats {
		return
	}
	if d.changeSetting(component, kubeadm.FlagKind, name, flags.Last(strings.ReplaceAll(name, "_", "-")), why) {
		d.manifestOf(component).SetFlags(match, flags)
	}
}

func (d *draft) decideVolumes(component layout.Component, volumes []kubeadm.Volume, gone []string) {
	set := func(want kubeadm.Volume, why string) {
		if have, _ := d.after(d.s.Service(component)).Manifest.Volume(want.Name); have != want && d.changeSetting(component, kubeadm.VolumeKind, want.Name, "", why) {
			d.manifestOf(component).SetVolume(want)
		}
	}
	for _, name := range gone {
		if own, isOwn := kubeadm.OwnVolume(component, name); isOwn {
			set(own, settingRemoved)
		} else if _, has := d.s.Service(component).Manifest.Volume(name); has && d.changeSetting(component, kubeadm.VolumeKind, name, "", settingRemoved) {
			d.manifestOf(component).RemoveVolume(name)
		}
	}
	for i, volume := range volumes {
		if !slices.ContainsFunc(volumes[i+1:], func(later kubeadm.Volume) bool { return later.Name == volume.Name }) {
			set(volume, settingSet)
		}
	}
}

func (d *draft) decideVariables(component layout.Component, variables []kubeadm.Variable, gone []string) {
	observed := d.s.Service(component).Manifest
	for _, name := range gone {
		if _, has := observed.Variable(name); has && d.changeSetting(component, kubeadm.VariableKind, name, "", settingRemoved) {
			d.manifestOf(component).SetVariables(name)
		}
	}
	for i, want := range variables {
		have, _ := observed.Variable(want.Name)
		overridden := slices.ContainsFunc(variables[i+1:], func(later kubeadm.Variable) bool { return later.Name == want.Name })
		if !overridden && !have.Same(want) && d.changeSetting(component, kubeadm.VariableKind, want.Name, want.Value, settingSet) {
			d.manifestOf(component).SetVariables(want.Name, want)
		}
	}
}

// decideEtcdServers follows etcd_nodes or etcd_endpoints.
func (d *draft) decideEtcdServers(want []string) {
	have := d.manifestFlags(layout.APIServer).All(etcdServersFlag)
	urls, _ := layout.EtcdURLs(have)
	switch title := settingTitle(layout.APIServer, kubeadm.FlagKind, etcdServersFlag); {
	case want == nil || have == nil || slices.Equal(urls, slices.Sorted(slices.Values(want))):
	case !kubeadm.MayMoveEtcd(have, want):
		d.warn("%s", CannotChange(title, "none of its present URLs would stay, so the new ones may lead to another etcd; "+
			"keep one of them for one apply, or edit each manifest and the ConfigMap kubeadm-config yourself"))
	default:
		d.manifestOf(layout.APIServer).SetFlags(func(flag node.Flag) bool { return flag.Is(etcdServersFlag) }, node.Flags{{Name: etcdServersFlag, Value: strings.Join(want, ",")}})
		d.change(title, "etcd has other members")
		d.ChangedSettings = append(d.ChangedSettings, title)
	}
}
