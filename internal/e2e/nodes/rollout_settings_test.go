//go:build nodes

package nodes

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
)

func TestRolloutBringsSettingsToARunningCluster(t *testing.T) {
	const (
		manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
		policy   = "/etc/kubernetes/audit/policy.yaml"
		audit    = `{ name = "audit-policy-file", value = "` + policy + `" }, { name = "audit-log-path", value = "/var/log/audit/api.log" }, `
		volumes  = `{ name = "policy", hostPath = "/etc/kubernetes/audit", mountPath = "/etc/kubernetes/audit", readOnly = true },
			{ name = "log", hostPath = "/var/log/audit", mountPath = "/var/log/audit", pathType = "DirectoryOrCreate" }`
		policyFile = `extra_files = { "` + policy + `" = yamlencode({ apiVersion = "audit.k8s.io/v1", kind = "Policy",
			rules = [{ level = "Metadata", resources = [{ group = "", resources = ["namespaces"] }] }] }) }`
		// systemd would take these quotes and the backslash away, and a shell the variable.
		oddValue = `/opt/a"b'c$d\e`
	)
	apiServer := func(flags, volumes string) string {
		return `{ dns = { disabled = true }, apiServer = { extraArgs = [` + flags + `], extraVolumes = [` + volumes + `] } }`
	}
	entry := func(name, address, more string) string {
		return fmt.Sprintf("%q = {\naddresses = [%q]\nbase_config = %s\n%s\n}\n", name, address, runKubeadm, more)
	}
	r := withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"}))
	commandOf := func(node, program string) string {
		return r.node(node).Run(`tr '\0' ' ' </proc/$(pidof -s ` + program + `)/cmdline`)
	}
	get := func(args ...string) string { return r.kubectl("", append([]string{"get"}, args...)...) }
	hasRoomFor := func(node, pods string) {
		r.eventually(node+" to report maxPods", func() error {
			if have := get("node", node, "--output=jsonpath={.status.capacity.pods}"); have != pods {
				return errors.New("it has room for " + have)
			}
			return nil
		})
	}
	r.bootFromUserData(arguments{
		"cluster_configuration": apiServer(`{ name = "event-ttl", value = "2h" }, { name = "max-requests-inflight", value = "300" }`, ""),
		"kubelet_configuration": `{ syncFrequency = "1m", readOnlyPort = 0 }`,
	})
	r.stage("nodes that booted with their settings restart nothing", func(t *testing.T) {
		processes := r.processes()
		r.rollUnsettled("the first rollout", arguments{"init_node": "null"})
		fixture.Equal(t, "the processes", r.processes(), processes)
	})
	r.stage("a flag that the only API server rejects goes back", func(t *testing.T) {
		before := r.node("cp-1").Run("cat " + manifest)
		r.rollout["timeout"] = `"4m"` // of which a component gets a third
		r.fails(arguments{"cluster_configuration": apiServer(`{ name = "enable-admission-plugins", value = "NodeRestriction,NoSuchPlugin" }`, "")},
			"node cp-1", "--enable-admission-plugins", `NoSuchPlugin\" is unknown`)
		delete(r.rollout, "timeout")
		fixture.Equal(t, "the manifest", r.node("cp-1").Run("cat "+manifest), before)
		fixture.Omits(t, get("configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml"), "NoSuchPlugin")
	})
	r.stage("one apply sets, changes and removes, and leaves what others set", func(t *testing.T) {
		r.kubectl("", "label", "node", "w-1", "--overwrite", "theirs=1")
		r.kubectl("", "taint", "node", "w-1", "--overwrite", "theirs:PreferNoSchedule")
		r.node("w-1").Run(`sed -i 's/^KUBELET_KUBEADM_ARGS="/&--v=1 /' /var/lib/kubelet/kubeadm-flags.env`)
		r.node("cp-1").Run(`sed 's/^    - kube-apiserver$/&\n    - --profiling=false/' ` + manifest + ` >/tmp/m && cat /tmp/m >` + manifest)
		r.eventually("the flag that was set by hand", func() error {
			return r.node("cp-1").Try(`grep -q profiling=false /proc/$(pidof -s kube-apiserver)/cmdline && kubectl get --raw=/readyz`).Err()
		})
		r.roll("the settings", arguments{
			"cluster_configuration":    apiServer(audit+`{ name = "event-ttl", value = "3h" }`, volumes),
			"kubelet_configuration":    "{ maxPods = 57 }",
			"kube_proxy_configuration": `{ iptables = { syncPeriod = "47s" } }`,
			"control_planes":           "{\n" + entry("cp-1", "10.0.0.11", policyFile) + "}",
			"workers": "{\n" + entry("w-1", "10.0.0.21", fmt.Sprintf(`labels = { tier = "batch" }
				taints = [{ key = "ours", effect = "PreferNoSchedule" }]
				kubelet_extra_args = { volume-plugin-dir = %q }`, oddValue)) + "}",
		})
		command := commandOf("cp-1", "kube-apiserver")
		fixture.Says(t, command, "--event-ttl=3h", "--profiling=false", "--audit-policy-file")
		fixture.Omits(t, command, "max-requests-inflight", "--event-ttl=2h")
		fixture.Says(t, r.node("cp-1").Run("head -n 1 /var/log/audit/api.log"), `"resource":"namespaces"`)
		hasRoomFor("cp-1", "57")
		hasRoomFor("w-1", "57")
		fixture.Says(t, commandOf("w-1", "kubelet"), "--v=1", "--volume-plugin-dir="+oddValue)
		fixture.Says(t, get("node", "w-1", "--output=jsonpath={.metadata.labels}{.spec.taints}"), `"tier":"batch"`, `"theirs":"1"`, `"key":"ours"`, `"key":"theirs"`)
		fixture.Says(t, get("configmap", "kube-proxy", "--namespace=kube-system", "--output=yaml"), "syncPeriod: 47s")
	})
	r.stage("kubeadm builds a later control plane with all of it", func(t *testing.T) {
		// Leave the rollout out, so that cp-2 gets its settings only from the ConfigMaps.
		r.beside = ""
		r.configure(arguments{"control_planes": "{\n" + entry("cp-1", "10.0.0.11", policyFile) + entry("cp-2", "10.0.0.12", policyFile) + "}"})
		_, err := r.try("apply", "-auto-approve")
		fixture.OK(t, err)
		r.readOutputs()
		r.Start("cp-2", r.module.UserData["cp-2"], "10.0.0.12").WaitForCloudInit()
		command := commandOf("cp-2", "kube-apiserver")
		fixture.Says(t, command, "--event-ttl=3h", "--audit-policy-file")
		fixture.Omits(t, command, "max-requests-inflight")
		hasRoomFor("cp-2", "57")

		// What an upgrade would write differs only by what was set by hand.
		diff := r.node("cp-1").Run("kubeadm upgrade diff --context-lines=0 " + lab.KubernetesVersion + " | grep '^[-+] *- --' | sed 's/^.//' | sort | uniq -u")
		fixture.Equal(t, "the flags that an upgrade changes", strings.Fields(diff), []string{"-", "--profiling=false"})
	})
}
