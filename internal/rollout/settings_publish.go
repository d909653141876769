package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// The cluster's record of what the module has named has a ConfigMap of its own, since `kubeadm upgrade` writes kubeadm's anew.
const (
	settingsRecordName = "k8spki-settings"
	settingsRecordKey  = "names"
)

func (g *goal) selectForCluster() kubeadm.Selection {
	return g.Settings.Value.ForCluster(!g.ExternalEtcd)
}

// clusterSettingsChange reports whether the ConfigMaps have to be looked at. A first apply does not know what a failed one left.
func (g *goal) clusterSettingsChange() bool {
	return g.setsSettings() && (g.prior.Reached == nil || input.MayDiffer(g.digestOf(g.selectForCluster()), g.prior.Settings))
}

func (r *run) readSettingsRecord(ctx context.Context) (kubeadm.Names, error) {
	record, _, err := r.api.ReadConfigMap(ctx, kube.SystemNamespace, settingsRecordName)
	return kubeadm.ParseNames(record.Data[settingsRecordKey]), err
}

// beginSettings reads the record before anything is published. A cluster that has expired does not tell it.
func (r *run) beginSettings(ctx context.Context) error {
	if !r.clusterSettingsChange() {
		return nil
	}
	r.state.Settings = unfinished
	if len(r.joinedControlPlanes()) > 0 && r.api.Answers(ctx) {
		r.cluster.Published, _ = r.readSettingsRecord(ctx) // publishing reports that
	}
	return ctx.Err()
}

// publishSettings has edit bring some components' settings to their ConfigMap. The record names a setting
// from before it is set until after it has gone, so that an apply may end anywhere.
func (r *run) publishSettings(ctx context.Context, edit func(kubeadm.Named, kubeadm.Names) error, components ...layout.Component) error {
	if goesOn := r.settingsFailure() == nil; !goesOn || !r.clusterSettingsChange() {
		return nil
	}
	write := func(have, want kubeadm.Names) error {
		if have.Equal(want) {
			return nil
		}
		return r.api.PutConfigMap(ctx, kube.SystemNamespace, settingsRecordName, map[string]string{settingsRecordKey: want.Text()})
	}
	named, err := r.readSettings(r.selectForCluster())
	if err != nil {
		return err
	}
	before, err := r.readSettingsRecord(ctx)
	after, now := maps.Clone(before), named.Value.Names()
	for _, component := range components {
		for _, kind := range []kubeadm.Kind{kubeadm.FlagKind, kubeadm.VolumeKind, kubeadm.VariableKind, kubeadm.FieldKind} {
			after.Set(component, kind, now.Of(component, kind))
		}
	}
	if err == nil {
		err = write(before, before.With(after))
	}
	if err == nil {
		err = edit(named.Value, before)
	}
	if err == nil {
		err = write(before.With(after), after)
	}
	if err != nil {
		r.failSettings(err)
	}
	return ctx.Err()
}

// publishPodSettings waits until every control plane of the cluster has proved them.
func (r *run) publishPodSettings(ctx context.Context) error {
	if slices.ContainsFunc(r.controlPlanes, func(m *machine) bool { return m.visited && !r.mustJoin(m) && !m.settings.done }) {
		return nil
	}
	return r.publishSettings(ctx, func(named kubeadm.Named, before kubeadm.Names) error {
		return r.api.EditKubeadmConfig(ctx, func(config kube.ClusterConfiguration) error {
			var errs []error
			for _, component := range kubeadm.Pods() {
				if component != layout.Etcd || !r.ExternalEtcd {
					errs = append(errs, r.setPodArgs(config, component, named.Pods[component], before), setPodLists(config, component, named.Pods[component], before))
				}
			}
			path := []string{"etcd", "external", "endpoints"}
			if have, _ := yamldoc.Field[[]string](config.Document, path...); kubeadm.MayMoveEtcd(have, named.EtcdServers) {
				yamldoc.SetField(config.Document, named.EtcdServers, path...)
			}
			return errors.Join(errs...)
		})
	}, kubeadm.Pods()...)
}

func (r *run) setPodArgs(config kube.ClusterConfiguration, component layout.Component, pod kubeadm.Pod, before kubeadm.Names) error {
	flags := pod.Flags()
	for _, name := range input.Set(slices.Concat(before.Of(component, kubeadm.FlagKind), sortedKeys(flags))) {
		values := flags[name]
		if r.cluster.IsManaged(component, name) || kubeadm.WhyFixed(component, kubeadm.FlagKind, name, strings.Join(values, "")) != "" {
			continue
		}
		if err := config.SetArg(kube.Component(component), name, values...); err != nil {
			return err
		}
	}
	return nil
}

func setPodLists(config kube.ClusterConfiguration, component layout.Component, pod kubeadm.Pod, before kubeadm.Names) error {
	isFixed := func(name, value string) bool {
		return kubeadm.WhyFixed(component, kubeadm.VariableKind, name, value) != ""
	}
	variables := filter(pod.Variables, func(v kubeadm.Variable) bool { return !isFixed(v.Name, v.Value) })
	if version, _ := yamldoc.Field[string](config.Document, "apiVersion"); strings.HasSuffix(version, "v1beta3") && len(variables) > 0 {
		return errors.New("it is v1beta3, which cannot hold extraEnvs; upgrade the cluster with kubeadm 1.31 or later")
	}
	setItems(config.Document, kube.Component(component).Path("extraVolumes"), pod.Volumes, before.Of(component, kubeadm.VolumeKind),
		func(v kubeadm.Volume) string { return v.Name },
		func(have, want kubeadm.Volume) bool { return have.MountPath == want.MountPath })
	setItems(config.Document, kube.Component(component).Path("extraEnvs"), variables,
		filter(before.Of(component, kubeadm.VariableKind), func(name string) bool { return !isFixed(name, "") }),
		func(v kubeadm.Variable) string { return v.Name },
		func(kubeadm.Variable, kubeadm.Variable) bool { return false })
	return nil
}

// setItems keeps, of a list's items, those that are not named, were not before, and clash with none that is.
func setItems[V any](d *yamldoc.Document, path []string, named []V, before []string, nameOf func(V) string, clash func(have, want V) bool) {
	have, _ := yamldoc.Field[[]V](d, path...)
	others := filter(have, func(item V) bool {
		return !slices.Contains(before, nameOf(item)) && !slices.ContainsFunc(named, func(want V) bool { return nameOf(want) == nameOf(item) || clash(item, want) })
	})
	switch all := slices.Concat(others, named); {
	case len(named) == 0 && len(others) == len(have):
	case len(all) == 0:
		d.Remove(path...)
	default:
		yamldoc.SetField(d, all, path...)
	}
}

// finishSettings comes last: the kubelets have proved theirs, and nothing that is due waits for kube-proxy.
func (r *run) finishSettings(ctx context.Context) error {
	err := steps(ctx, r.publishKubeletSettings, r.publishProxySettings)
	if err == nil && r.clusterSettingsChange() && r.settingsFailure() == nil {
		r.state.Settings = r.digestOf(r.selectForCluster()).Value
	}
	return err
}

func (r *run) publishKubeletSettings(ctx context.Context) error {
	return r.publishSettings(ctx, func(named kubeadm.Named, before kubeadm.Names) error {
		had := before.Of(layout.Kubelet, kubeadm.FieldKind)
		if len(named.Kubelet)+len(had) == 0 {
			return nil
		}
		return r.api.EditKubeletConfig(ctx, func(config *yamldoc.Document) error {
			named.Kubelet.Edit(layout.Kubelet, config, had, named.Basis.OwnKubeletFields(false))
			return nil
		})
	}, layout.Kubelet)
}

// publishProxySettings puts the old configuration back if kube-proxy does not run with the new one.
func (r *run) publishProxySettings(ctx context.Context) error {
	return r.publishSettings(ctx, func(named kubeadm.Named, before kubeadm.Names) error {
		had := before.Of(layout.KubeProxy, kubeadm.FieldKind)
		if len(named.Proxy)+len(had) == 0 {
			return nil
		}
		var (
			old     string
			changed []string
		)
		restarted, err := r.api.PublishKubeProxy(ctx, kube.Proxy{Trust: r.clusterTrust(), Edit: func(config *yamldoc.Document) (err error) {
			old, err = config.Text()
			changed = named.Proxy.Edit(layout.KubeProxy, config, had, named.Basis.OwnProxyFields()).Changed()
			return err
		}})
		if err == nil && old == "" {
			r.warn("The cluster has no ConfigMap kube-proxy, so nothing reads kube_proxy_configuration.")
		}
		if err != nil || !restarted {
			return err
		}
		if err = r.api.ProveKubeProxy(ctx); err == nil || changed == nil {
			return err
		}
		// An interrupt must not leave a DaemonSet to take down one node's Services after another's.
		_, undoErr := r.api.PublishKubeProxy(context.WithoutCancel(ctx), kube.Proxy{Trust: r.clusterTrust(), Edit: func(config *yamldoc.Document) error {
			parsed, err := yamldoc.Parse(old)
			if err == nil {
				*config = *parsed
			}
			return err
		}})
		if undoErr != nil {
			return fmt.Errorf("kube-proxy did not take the change of %s, and its old configuration could not be put back (%w): %w", input.List(changed), undoErr, err)
		}
		_ = r.api.AwaitKubeProxy(ctx) // it reports a failure as a warning
		return fmt.Errorf("kube-proxy did not take the change of %s, and has its old configuration back: %w", input.List(changed), err)
	}, layout.KubeProxy)
}
