package change_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// name wants the settings of a module with these variables.
func (c *scene) name(variables input.Fields) {
	c.t.Helper()
	all := maps.Clone(fixture.Value("{files_revision: 2, cluster_name: prod, endpoint: api.example.com, control_planes: {cp: {addresses: [192.0.2.1]}}}").Fields())
	all["deliver_ca_keys"] = input.BoolValue(c.wanted.CAKeys)
	maps.Copy(all, variables)
	files, err := kubeadm.Render(input.MapValue(all))
	fixture.OK(c.t, err)
	s := files.Running.Value
	named := fixture.Must(s.Read(s.ForMachine(c.wanted.Role, nodeName, c.wanted.Role != layout.Worker)))
	c.wanted.Settings = &named
}

func (c *scene) nameYAML(variables string) { c.name(fixture.Value("{" + variables + "}").Fields()) }

func TestASettingIsSetChangedAndRemoved(t *testing.T) {
	const byHand = "--by-hand=1"
	apiArgs := func(items string) string { return "cluster_configuration: {apiServer: {extraArgs: [" + items + "]}}" }
	worker := func(fields string) string { return "workers: {node-1: {" + fields + "}}" }
	for _, test := range []struct {
		role                    layout.Role
		file, title, restarts   string
		first, has, then, hasTo string
	}{
		{layout.ControlPlane, manifest("kube-apiserver"), "kube-apiserver's --event-ttl", "kube-apiserver",
			apiArgs("{name: event-ttl, value: 2h}"), "--event-ttl=2h", apiArgs("{name: event-ttl, value: 3h}"), "--event-ttl=3h"},
		{layout.ControlPlane, manifest("kube-scheduler"), "kube-scheduler's variable TOKEN", "kube-scheduler",
			"cluster_configuration: {scheduler: {extraEnvs: [{name: TOKEN, value: 'on'}]}}", `value: "on"`, "cluster_configuration: {scheduler: {extraEnvs: [{name: TOKEN, value: 1e3}]}}", `value: "1e3"`},
		{layout.EtcdNode, manifest("etcd"), "etcd's --quota-backend-bytes", "etcd",
			"cluster_configuration: {etcd: {local: {extraArgs: [{name: quota-backend-bytes, value: 4000000000}]}}}", "=4000000000",
			"cluster_configuration: {etcd: {local: {extraArgs: [{name: quota-backend-bytes, value: 5000000000}]}}}", "=5000000000"},
		{layout.Worker, layout.KubeletConfig, "kubelet's maxPods", "kubelet", "kubelet_configuration: {maxPods: 50}", "maxPods: 50", "kubelet_configuration: {maxPods: '60'}", "maxPods: 60"},
		{layout.Worker, layout.KubeletConfig, "kubelet's evictionHard.memory.available", "kubelet",
			"kubelet_configuration: {evictionHard: {memory.available: 5%}}", "evictionHard: memory.available: 5%", "kubelet_configuration: {evictionHard: {memory.available: '100'}}", `evictionHard: memory.available: "100"`},
		{layout.Worker, layout.KubeletFlags, "kubelet's --eviction-hard", "kubelet",
			"kubelet_extra_args: {eviction-hard: memory.available<5%}", "--eviction-hard=memory.available<5%", worker("kubelet_extra_args: {eviction_hard: memory.available<6%}"), "--eviction-hard=memory.available<6%"},
		{layout.Worker, layout.KubeletFlags, "kubelet's --volume-plugin-dir", "kubelet",
			"kubelet_extra_args: {volume-plugin-dir: '/a$b'}", "--volume-plugin-dir=/a$b", `kubelet_extra_args: {volume-plugin-dir: '/a"b''c\d'}`, `--volume-plugin-dir=/a\\\"b\\'c\\\\d`},
		{layout.Worker, layout.KubeletFlags, "kubelet's --node-labels", "kubelet", worker("labels: {a: b}"), "--node-labels=a=b", worker("labels: {c: d}"), "--node-labels=c=d"},
		{layout.Worker, layout.KubeletFlags, "kubelet's --register-with-taints", "kubelet",
			worker("taints: [{key: a, effect: NoSchedule}]"), "--register-with-taints=a:NoSchedule", worker("taints: [{key: a, value: b, effect: NoSchedule}]"), "--register-with-taints=a=b:NoSchedule"},
	} {
		t.Run(test.title, func(t *testing.T) {
			c := newScene(t, test.role)
			switch test.file {
			case layout.KubeletFlags:
				c.edit(test.file, `="`, `="`+byHand+" ")
			case layout.KubeletConfig:
				c.put(test.file, c.read(test.file)+"byHand: 1 # why\n")
			default:
				c.edit(test.file, "    volumeMounts:", "    - "+byHand+"\n    volumeMounts:")
			}
			before := c.read(test.file)
			for _, step := range [][2]string{{test.first, test.has}, {test.then, test.hasTo}} {
				c.nameYAML(step[0])
				d := c.settles()
				fixture.Equal(t, "the changes", changes(d), test.title+": set")
				fixture.Equal(t, "the restarts", d.Restarts, []string{test.restarts})
				fixture.Says(t, c.read(test.file), step[1])
			}
			fixture.Omits(t, c.read(test.file), test.has)
			c.nameYAML("")
			fixture.Equal(t, "the changes", changes(c.settles()), test.title+": no longer set")
			fixture.Equal(t, "the file at the end", inAnyOrder(t, c.read(test.file)), inAnyOrder(t, before))
		})
	}
}

func TestWhatNoRunningNodeTakesIsOnlyWarnedOf(t *testing.T) {
	for variables, want := range map[string]string{
		"kubelet_configuration: {cgroupDriver: cgroupfs}":                                                                   "kubelet's cgroupDriver stays as it is",
		"kubelet_extra_args: {root-dir: /srv/kubelet}":                                                                      "lose sight of its pods",
		"cluster_configuration: {etcd: {local: {extraArgs: [{name: wal-dir, value: /var/lib/etcd/w}]}}}":                    "lose its data",
		"cluster_configuration: {etcd: {local: {extraEnvs: [{name: ETCD_FORCE_NEW_CLUSTER, value: 'true'}]}}}":              "lose its data",
		"cluster_configuration: {apiServer: {extraArgs: [{name: etcd-prefix, value: /other}]}}":                             "no longer find the objects",
		"cluster_configuration: {apiServer: {extraArgs: [{name: anonymous-auth, value: false}]}}":                           "again and again",
		"cluster_configuration: {apiServer: {extraArgs: [{name: service-account-issuer, value: 'https://a.example.com'}]}}": "use service_account_issuer",
		"etcd_endpoints: [other.example.com]":                                                                               "another etcd",
	} {
		c := newScene(t, layout.ControlPlane)
		c.edit(manifest("kube-apiserver"), "    volumeMounts:", "    - --etcd-servers=https://192.0.2.5:2379\n    volumeMounts:")
		c.nameYAML(variables)
		d := c.settles()
		fixture.Equal(t, "the changes of "+variables, changes(d), "")
		fixture.Says(t, strings.Join(d.Warnings, "\n"), want)
	}
}

func TestTheKubeletIsCheckedWhereItWillListen(t *testing.T) {
	c := newScene(t, layout.Worker)
	for _, step := range [][2]string{
		{"kubelet_configuration: {healthzPort: 10300}", ":10300/"},
		{"kubelet_configuration: {healthzPort: 10300}, kubelet_extra_args: {healthz-port: 10400}", ":10400/"},
		{"kubelet_configuration: {healthzPort: 10300}", ":10300/"},
		{"", ":10248/"},
	} {
		c.nameYAML(step[0])
		var urls string
		for _, check := range c.settles().Orders.Checks {
			if check.Kind == node.Health {
				urls += check.URL
			}
		}
		fixture.Says(t, urls, step[1])
	}
}

func TestTheModulesOwnFlagsComeBack(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.request.ExtraFiles = map[string]string{kubeadm.ConfigPath: "kind: JoinConfiguration\nnodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: 192.0.2.11}]}\n"}
	c.put(kubeadm.ResolvedConf, "")
	c.nameYAML("kubelet_extra_args: {node-ip: 192.0.2.99}, kubelet_configuration: {resolvConf: /etc/other, clusterDNS: [169.254.20.10]}")
	c.settles()
	c.nameYAML("")
	c.settles()
	fixture.Says(t, c.read(layout.KubeletFlags), "--node-ip=192.0.2.11")
	fixture.Says(t, c.read(layout.KubeletConfig), "resolvConf: "+kubeadm.ResolvedConf, "clusterDNS: - 10.96.0.10")
}

func TestTheSignerIsLeftToItsOwnStep(t *testing.T) {
	c := newScene(t, layout.ControlPlane)
	c.wantCAKeys(true)
	c.nameYAML("cluster_configuration: {controllerManager: {extraArgs: [{name: " + change.SigningKeyFlag + ", value: " + pkiDir + "ca.key}]}}")
	c.settles()
	c.nameYAML("")
	fixture.Equal(t, "the changes", changes(c.settles()), "")
	fixture.Says(t, c.read(manifest("kube-controller-manager")), change.SigningKeyFlag+"="+pkiDir+"ca.key")
}

func TestAFileComesAndGoesWithItsVolumeAndFlag(t *testing.T) {
	const policy = "/etc/kubernetes/audit.yaml"
	c := newScene(t, layout.ControlPlane)
	c.request.ExtraFiles = map[string]string{policy: "kind: Policy\n"}
	c.nameYAML("cluster_configuration: {apiServer: {extraArgs: [{name: audit-policy-file, value: " + policy + "}, {name: audit-log-path, value: '-'}], extraVolumes: [{name: audit, hostPath: " + policy + ", mountPath: " + policy + "}]}}")
	fixture.Equal(t, "the restarts", c.settles().Restarts, []string{"kube-apiserver"})
	fixture.Equal(t, "the file", c.read(policy), "kind: Policy\n")
	c.request.ExtraFiles = nil
	c.nameYAML("")
	fixture.Equal(t, "the removals", c.settles().Orders.Removals, []string{policy})
}

func TestANodeWithoutARecordLosesWhatTheClusterHadFromTheModule(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.put(layout.KubeletConfig, c.read(layout.KubeletConfig)+"maxPods: 50\n")
	c.nameYAML("")
	fixture.Equal(t, "the changes while the module has named nothing", changes(c.decide()), "")
	c.wanted.Published = kubeadm.Names{}
	c.wanted.Published.Set(layout.Kubelet, kubeadm.FieldKind, []string{"maxPods"})
	fixture.Equal(t, "the changes", changes(c.settles()), "kubelet's maxPods: no longer set")
}

func TestProbesFollowAPortByItsNumberOrItsName(t *testing.T) {
	for probe, want := range map[string]string{
		"livenessProbe: {httpGet: {port: 10259}}":                                           "port: 10300",
		"livenessProbe: {httpGet: {port: p}}\n    ports: [{name: p, containerPort: 10259}]": "containerPort: 10300",
	} {
		c := newScene(t, layout.ControlPlane)
		c.edit(manifest("kube-scheduler"), "volumeMounts:", probe+"\n    volumeMounts:")
		c.nameYAML("cluster_configuration: {scheduler: {extraArgs: [{name: secure-port, value: 10300}]}}")
		c.settles()
		fixture.Says(t, c.read(manifest("kube-scheduler")), want)
	}
}
