package kubeadm_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// What becomes of a change of each of the module's inputs on a running cluster. A new input needs a line here.
const (
	// inFiles change a node's credentials or other files, which the rollout delivers.
	inFiles = `endpoint control_planes workers worker_pools extra_sans deliver_ca_keys issue_on_node keys_on_nodes key_algorithm validity_period early_renewal
		files_revision compact_workers ca_rotation ca_validity_period ca_key_uris existing_cas signing_keys service_account_key_pem service_account_public_keys
		service_account_issuer other_service_account_issuers addresses extra_files file_modes token_validity`
	// refusedByLayout stop the plan, in k8spki_layout.
	refusedByLayout = "layout cluster_domain api_port"
	// forTerraform decide only what a plan may do.
	forTerraform = "init_node allow_layout_change allow_trust_change deletion_protection"
	// inUserData reach no running node, which the rollout's plan says.
	inUserData = "format platform base_config"
)

// asSettings are examples of the changes that the rollout brings to the components.
func asSettings() []string {
	return []string{
		"cluster_configuration.scheduler.extraArgs: [{name: v, value: 2}]", "kubelet_configuration: {maxPods: 50}", "kube_proxy_configuration: {mode: nftables}",
		"kubelet_extra_args: {v: 2}", "etcd_nodes: {e: {addresses: [192.0.2.5]}}", "etcd_endpoints: [e.example.com]",
		"control_planes.cp-1.labels: {a: b}", "control_planes.cp-1.taints: []", "node_registration.taints: []",
	}
}

// asFixed are examples of changes that a running cluster cannot take. The rollout's plan says so.
func asFixed() []string {
	return []string{
		"cluster_name: other", "kubernetes_version: v1.34.4", "pod_cidrs: [10.244.0.0/16]", `service_cidrs: [10.96.0.0/12, "fd00::/112"]`,
		"node_registration.imagePullSerial: false", "cluster_configuration.imageRepository: example.com/k8s", "cluster_configuration.dns.disabled: true",
		"cluster_configuration.etcd.local.dataDir: /srv/etcd", "cluster_configuration.featureGates: {RootlessControlPlane: true}",
	}
}

func TestEveryInputTakesEffectOrThePlanSaysWhyNot(t *testing.T) {
	listed := strings.Fields(inFiles + " " + refusedByLayout + " " + forTerraform + " " + inUserData)
	list := func(change string) {
		path, _, _ := strings.Cut(change, ":")
		if names := strings.Split(path, "."); names[0] == "control_planes" {
			listed = append(listed, names[2])
		} else {
			listed = append(listed, names[0])
		}
	}
	before := kubeadm.RunningSettings(t)
	for _, change := range asSettings() {
		list(change)
		after := kubeadm.RunningSettings(t, change)
		if len(after.ForMachine(layout.ControlPlane, "cp-1", true))+len(after.ForCluster(true)) == 0 {
			t.Errorf("%s reaches neither a control plane nor the cluster", change)
		}
		fixture.Equal(t, "the fixed inputs after "+change, after.Fixed(), before.Fixed())
	}
	for _, change := range asFixed() {
		list(change)
		var reasons []string
		for name, digest := range kubeadm.RunningSettings(t, change).Fixed() {
			if digest != before.Fixed()[name] {
				reasons = append(reasons, kubeadm.WhyInputIsFixed(name))
			}
		}
		if len(reasons) != 1 || reasons[0] == "" {
			t.Errorf("of %s a plan says %q, want one reason", change, reasons)
		}
	}
	for name := range strings.FieldsSeq(inUserData) {
		fixture.Says(t, kubeadm.WhyInputIsFixed(name), "first boot")
	}

	inputs := cluster.NodeDefaults().Names()
	for _, file := range fixture.Must(filepath.Glob(checkout.Path("examples", "modules", "cluster", "*.tf"))) {
		for _, match := range regexp.MustCompile(`(?m)^variable "(\w+)"`).FindAllSubmatch(fixture.Must(os.ReadFile(file)), -1) {
			inputs = append(inputs, string(match[1]))
		}
	}
	fixture.Equal(t, "the inputs", input.Set(listed), input.Set(inputs))
}

func TestAModuleThatNamesNoSettingHasNoneForAnyNode(t *testing.T) {
	for _, change := range []string{"", kubeadm.WithPool, "CC.apiServer.extraArgs: []; workers.w-1.labels: {}; workers.w-1.kubelet_extra_args: {v: null}; kubelet_configuration: {maxPods: null}"} {
		s := kubeadm.RunningSettings(t, change)
		for role, name := range map[layout.Role]string{layout.ControlPlane: "cp-1", layout.Worker: "w-1"} {
			fixture.Equal(t, "the parts of "+name+" with "+change, len(s.ForMachine(role, name, true))+len(s.ForCluster(true)), 0)
		}
	}
}

func TestAnUnknownSettingLeavesTheOthersKnown(t *testing.T) {
	for change, want := range map[string][]string{
		"CC.apiServer.extraArgs: [{name: v, value: UNKNOWN}]":                    {"kube-apiserver"},
		"workers.w-1.labels: {a: UNKNOWN}":                                       {"node/w-1"},
		"kubelet_configuration: {maxPods: UNKNOWN}":                              {"kubelet"},
		"endpoint: UNKNOWN; extra_sans: UNKNOWN; workers.w-1.addresses: UNKNOWN": nil,
	} {
		s := kubeadm.RunningSettings(t, change)
		maps.DeleteFunc(s, func(_ string, text input.Maybe[string]) bool { return !text.Unknown })
		fixture.Equal(t, "the unknown parts with "+change, slices.Sorted(maps.Keys(s)), want)
	}
}
