package rollout_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func (w *world) withSettings() *world {
	w.tellsSettings = true
	return w
}

// set gives one of the module's variables a value in YAML.
func (w *world) set(variable, value string) { w.variables[variable] = fixture.Value(value) }

func (w *world) setAPIFlags(items string) {
	w.set("cluster_configuration", "{apiServer: {extraArgs: ["+items+"]}}")
}

func TestSettingsReachTheComponentsTheirConfigMapsAndALaterJoin(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 1).withSettings()
	w.setAPIFlags("{name: event-ttl, value: 2h}")
	w.set("kubelet_configuration", "{podsPerCore: 9}")
	w.settings.InitNode = "cp-1"
	w.boot().apply()
	w.settings.InitNode = ""
	fixture.Equal(t, "the restarts of nodes that booted with their settings", w.restarts(), nil)

	w.setAPIFlags("{name: request-timeout, value: 77s}")
	fixture.Equal(t, "the nodes to visit for a flag", w.plan().Touched, []string{"cp-1"})
	w.set("kubelet_configuration", "{maxPods: 50}")
	w.set("kube_proxy_configuration", "{mode: nftables}")
	summary := w.preview().Summary
	fixture.Says(t, summary, "--request-timeout", "--event-ttl", "maxPods")
	fixture.Omits(t, summary, "77s")

	w.settings.ControlPlanes["cp-2"], w.options.Bootstrap = cluster.Addresses{input.Known("10.0.0.2")}, true
	w.Machine("cp-2", "10.0.0.2")
	w.apply()
	fixture.Omits(t, strings.Join(w.restarts(), "\n"), "cp-2 kube-apiserver")
	for _, name := range []string{"cp-1", "cp-2"} {
		fixture.Equal(t, "the new flag on "+name, w.Nodes[name].Flags("kube-apiserver", "request-timeout"), []string{"77s"})
		fixture.Equal(t, "the old flag on "+name, w.Nodes[name].Flags("kube-apiserver", "event-ttl"), nil)
	}
	configs := []string{w.ConfigMap("kube-system/kubelet-config")["kubelet"]}
	for _, n := range w.Nodes {
		configs = append(configs, n.Loaded("kubelet", fakecluster.KubeletConfig))
	}
	for _, config := range configs {
		fixture.Says(t, config, "maxPods: 50")
		fixture.Omits(t, config, "podsPerCore")
	}
	fixture.Says(t, w.kubeadmConfig(), "request-timeout")
	fixture.Omits(t, w.kubeadmConfig(), "event-ttl")
	fixture.Says(t, w.ConfigMap("kube-system/kube-proxy")["config.conf"], "mode: nftables")
	fixture.Omits(t, string(fixture.Must(json.Marshal(w.state))), "77s", "nftables")
}

func TestARejectedFlagGoesBackAndHoldsUpNoRenewal(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 2, 1).withSettings().settle()
	w.BadFlags = []string{"--event-ttl"}
	w.setAPIFlags("{name: event-ttl, value: 2h}")
	w.renewals[""]++
	w.fails("node cp-1", "kube-apiserver's --event-ttl", "unknown flag: --event-ttl", "has reached every node")
	fixture.OK(t, w.Works())
	for name, n := range w.Nodes {
		fixture.SameSecret(t, "the kubeconfig of "+name, n.Read(kubeletConf), w.userData(name)[kubeletConf])
		fixture.Omits(t, n.Read(fakecluster.Manifest("kube-apiserver"))+n.Read("/var/lib/k8spki/settings"), "event-ttl")
	}
	fixture.Equal(t, "the turns", w.Deliveries(), []string{"cp-1", "cp-1", "cp-2", "w-1"})
	fixture.Omits(t, w.kubeadmConfig(), "event-ttl")
	fixture.Equal(t, "the nodes still to visit", w.plan().Touched, []string{"cp-1", "cp-2"})

	w.BadFlags = nil
	w.apply()
	fixture.Equal(t, "the flag at last", w.Nodes["cp-2"].Flags("kube-apiserver", "event-ttl"), []string{"2h"})
}

func TestARejectedFlagDoesNotStayWhereTheOldFilesHaveExpired(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withSettings().settle()
	w.Advance(400 * day)
	w.BadFlags = []string{"--event-ttl"}
	w.setAPIFlags("{name: event-ttl, value: 2h}")
	w.renewals[""]++
	w.fails("kube-apiserver's --event-ttl", "has reached every node")
	fixture.OK(t, w.Works())
}

func TestAKubeProxyThatExitsGetsItsOldConfigurationBack(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withSettings().settle()
	before := w.ConfigMap("kube-system/kube-proxy")["config.conf"]
	w.InterceptAPI = func(request fakecluster.Request) *fakecluster.Response {
		if strings.HasSuffix(request.URL.Path, "/log") {
			return &fakecluster.Response{Status: 200, Body: "can't use the IPVS proxier"}
		}
		if strings.HasSuffix(request.URL.Path, "/pods") {
			annotations := w.Get("/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy").Text("spec", "template", "metadata", "annotations")
			return &fakecluster.Response{Status: 200, Body: `{"items": [{"metadata": {"name": "p", "annotations": ` + annotations + `}, "status": {"containerStatuses": [{"restartCount": 1}]}}]}`}
		}
		return nil
	}
	w.set("kube_proxy_configuration", "{mode: ipvs}")
	w.fails("kube-proxy did not take the change of mode", "can't use the IPVS proxier")
	fixture.Equal(t, "its configuration", w.ConfigMap("kube-system/kube-proxy")["config.conf"], before)
	fixture.Equal(t, "whether the next plan is idle", w.plan().Idle(), false)
}

func TestLabelsAndTaintsReachTheNodeAndOthersStay(t *testing.T) {
	t.Parallel()
	const path = "/api/v1/nodes/w-1"
	w := emptyWorld(t, 1, 2).withSettings().settle()
	w.Patch(path, `{"metadata": {"labels": {"theirs": "1"}}, "spec": {"taints": [{"key": "theirs", "effect": "NoSchedule"}]}}`)
	name := func(fields string) {
		w.set("workers", "{w-1: {addresses: [10.0.1.1], "+fields+"}, w-2: {addresses: [10.0.1.2]}}")
		fixture.Equal(t, "the nodes to visit", w.plan().Touched, []string{"w-1"})
		w.apply()
	}
	const taints = "taints: [{key: ours, value: a, effect: NoExecute}, {key: example.com/agent-not-ready, effect: NoExecute}]"
	name("labels: {tier: a}, kubelet_extra_args: {v: 3}, " + taints)
	fixture.Says(t, w.Get(path).Text("metadata", "labels"), `"tier":"a"`, `"theirs":"1"`)
	fixture.Equal(t, "the taints", w.Get(path).Text("spec", "taints"), `[{"effect":"NoSchedule","key":"theirs"},{"effect":"NoExecute","key":"ours","value":"a"}]`)
	fixture.Equal(t, "the flag", w.Nodes["w-1"].Flags("kubelet", "v"), []string{"3"})

	w.Patch(path, `{"spec": {"taints": [{"key": "theirs", "effect": "NoSchedule"}]}}`)
	name("labels: {zone: b}, " + taints)
	fixture.Omits(t, w.Get(path).Text("spec", "taints")+w.Get(path).Text("metadata", "labels"), "ours", "tier")

	name("taints: [{key: next, effect: NoSchedule}]")
	name("")
	fixture.Equal(t, "the taints at the end", w.Get(path).Text("spec", "taints"), `[{"effect":"NoSchedule","key":"theirs"}]`)
	fixture.Equal(t, "the labels at the end", w.Get(path).Map("metadata", "labels"), map[string]string{"kubernetes.io/hostname": "w-1", "theirs": "1"})
}

func TestAControlPlanesTaintsReplaceKubeadms(t *testing.T) {
	t.Parallel()
	const path, own = "/api/v1/nodes/cp-1", `[{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane"}]`
	w := emptyWorld(t, 1, 0).withSettings().settle()
	w.Patch(path, `{"spec": {"taints": `+own+`}}`)
	w.set("node_registration", "{taints: []}")
	w.apply()
	fixture.Omits(t, w.Get(path).Text("spec"), "control-plane")
	w.set("node_registration", "{}")
	w.apply()
	fixture.Equal(t, "the taints", w.Get(path).Text("spec", "taints"), own)
	fixture.Equal(t, "the restarts", w.restarts(), nil)
}

func TestANewEtcdHostReachesTheAPIServers(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withSettings().withEtcdHosts(1).settle()
	w.settings.EtcdNodes["etcd-2"], w.options.Bootstrap = cluster.Addresses{input.Known("10.0.2.9")}, true
	w.Machine("etcd-2", "10.0.2.9")
	w.apply()
	fixture.Equal(t, "the servers", w.Nodes["cp-1"].Flags("kube-apiserver", "etcd-servers"), []string{"https://" + w.Nodes["etcd-1"].Address + ":2379,https://10.0.2.9:2379"})
	fixture.Says(t, w.kubeadmConfig(), "https://10.0.2.9:2379")
}

func TestAPlanSaysWhatNoRunningClusterTakes(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withSettings().settle()
	w.set("pod_cidrs", "[10.244.0.0/16]")
	w.set("cluster_configuration", "{imageRepository: example.com/k8s}")
	r := w.rollout()
	r.Cluster.FirstBoot = rollout.KnownTexts(map[string]string{"format": "shell", "base_config.cp-1": "a", "base_config.new-pool": "a", "addresses.cp-1": "192.0.2.99"})
	warnings := strings.Join(w.previewOf(r).Warnings, "\n")
	fixture.Says(t, warnings, "cannot take the change of pod_cidrs. Each Node keeps", "of cluster_configuration.imageRepository.", "of format.", "of base_config of cp-1.", "of addresses of cp-1. The certificates get")
	fixture.Omits(t, warnings, "new-pool")
	w.apply()
	fixture.Equal(t, "the scripts that the apply sent", w.Events(), nil)
}

func TestAModuleThatTellsNoSettingsLeavesThemAlone(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 1).withSettings().boot()
	released := func() rollout.Rollout {
		r := w.rollout()
		r.Cluster.Settings = input.Maybe[kubeadm.Settings]{}
		return r
	}
	w.state = fixture.Must(released().Apply(t.Context(), w.Env())).State
	w.Advance(time.Minute)
	if plan := w.plan(); plan.Touched != nil || plan.InCluster {
		t.Errorf("with today's module the plan is %+v, want no visit", plan)
	}
	w.set("kubelet_configuration", "{maxPods: 50}")
	fixture.Equal(t, "whether the released module's plan is idle", fixture.Must(released().Plan()).Idle(), true)
	w.apply()
	fixture.Equal(t, "whether it is after today's has named one", fixture.Must(released().Plan()).Idle(), true)
}
