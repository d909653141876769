package kubeadm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// WhyFixed says why a running component cannot be given a setting, or lose it, and what to do
// instead. It is empty if it can. The value is that of a flag which is to be set.
func WhyFixed(component layout.Component, kind Kind, name, value string) string {
	switch kind {
	case FlagKind:
		name = canonicalFlag(component, name)
	case VariableKind:
		flag, isFlag := etcdFlagOf(name)
		if !isFlag || component != layout.Etcd {
			return ""
		}
		name = flag
	case FieldKind:
	default:
		return ""
	}
	is := func(owner layout.Component, names string) bool {
		return component == owner && slices.Contains(strings.Fields(names), name)
	}
	on, notSwitch := strconv.ParseBool(value)
	switch {
	case is(layout.Etcd, "data-dir wal-dir force-new-cluster"):
		return "etcd would lose its data or its peers; replace the members one at a time"
	case is(layout.Etcd, "name initial-cluster initial-cluster-state initial-cluster-token initial-advertise-peer-urls advertise-client-urls"):
		return "the other members know it by the value with which it joined; replace the members one at a time"
	case is(layout.Etcd, "listen-metrics-urls") && strings.HasPrefix(value, "https:"):
		return "the kubelet's probes have no certificate, so it would restart etcd again and again; put an http URL first"
	case is(layout.APIServer, "etcd-servers etcd-servers-overrides etcd-prefix"):
		return "the API server would no longer find the objects that it has stored; move them, and edit each manifest yourself"
	case is(layout.APIServer, "anonymous-auth") && notSwitch == nil && !on:
		return "the kubelet's probes have no credentials, so it would restart the API server again and again; allow their paths in an authentication-config instead"
	case component == layout.APIServer && IsIssuerFlag(name):
		return "pods' tokens would be refused; use " + userIssuer + " and " + userOtherIssuers
	case is(layout.APIServer, "advertise-address secure-port service-cluster-ip-range"), is(layout.ControllerManager, "service-cluster-ip-range"):
		return "the certificates and the cluster's Services depend on it; put the old value back"
	case is(layout.Kubelet, "cgroupDriver cgroup-driver cgroupRoot cgroup-root cgroupsPerQOS cgroups-per-qos"):
		return "the pods that run are in the old cgroups; " + byHand
	case is(layout.Kubelet, "cpuManagerPolicy cpu-manager-policy memoryManagerPolicy memory-manager-policy"):
		return "the kubelet would refuse its own record of what the pods hold; " + byHand
	case is(layout.Kubelet, "staticPodPath pod-manifest-path podLogsDir root-dir cert-dir container-runtime-endpoint config kubeconfig bootstrap-kubeconfig"):
		return "the kubelet would lose sight of its pods or its files; " + byHand
	case is(layout.Kubelet, "providerID provider-id"):
		return "a Node keeps the ID that it has; replace the node"
	case is(layout.Kubelet, "registerWithTaints"):
		return "only a kubelet that registers reads it; use taints"
	}
	return ""
}

const byHand = "drain each node and make the change there yourself; if it is a field, change it in the ConfigMap kubelet-config too"

// WhyInputIsFixed says what a running cluster does instead of following an input of Settings.Fixed, or
// one that only shapes user-data. The name may go on with a field, after a dot. It is empty for any other input.
func WhyInputIsFixed(name string) string {
	const userData = "It shapes the user-data, which a machine reads only at its first boot"
	variable, _, _ := strings.Cut(name, ".")
	return map[string]string{
		"cluster_name":       "Only kubeconfigs get the new name. Cloud controllers have tagged what they made with the old one, so the controller manager keeps it",
		"kubernetes_version": "Upgrade the cluster with `kubeadm upgrade`, which takes its own steps on each node",
		"pod_cidrs":          "Each Node keeps its part of the old range, and the network plugin has its own copy",
		"service_cidrs":      "The API servers keep their ranges, from which Services have their addresses",
		userRegistration:     "A node reads it only when it joins, so it reaches new nodes alone",
		userCluster: "kubeadm reads it only when it founds, joins or upgrades. Make the same change in the ConfigMap kubeadm-config, " +
			"and run `kubeadm upgrade`; etcd's data has to be moved by hand",
		"addresses": "The certificates get a new first address, but the kubelet, the API server and etcd keep the one with which the node joined. " +
			"Replace the machine, and give it a new entry in triggers",
		"format": userData, "platform": userData, "base_config": userData,
	}[variable]
}

// MayMoveEtcd reports whether API servers can go from one list of etcd's URLs to another. Without a
// member in common that may be another etcd, on which they would serve an empty cluster, and pass every check.
func MayMoveEtcd(from, to []string) bool {
	known, _ := layout.EtcdURLs(from)
	return slices.ContainsFunc(known, func(url string) bool { return slices.Contains(to, url) })
}
