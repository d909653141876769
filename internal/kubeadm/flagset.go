package kubeadm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// flagSet is all that the user tells one component: flags, and what stands for one, which is
// etcd's environment and the kubelet's configuration.
type flagSet struct {
	component layout.Component
	// onWorker marks the kubelet of a node that runs no static pod of kubeadm's.
	onWorker bool
	// given holds each flag's uses, in order. It is nil while one of the names is unknown.
	given   map[string][]givenFlag
	volumes input.Value
}

type givenFlag struct {
	where string
	value input.Value
}

// canonicalFlag spells a flag's name as its component reads it. Only etcd tells an underscore from a hyphen.
func canonicalFlag(component layout.Component, name string) string {
	if component == layout.Etcd {
		return name
	}
	return strings.ReplaceAll(name, "_", "-")
}

// value is the flag's last, or null.
func (s flagSet) value(name string) input.Value {
	if s.given == nil {
		return input.UnknownValue()
	}
	if uses := s.given[name]; uses != nil {
		return uses[len(uses)-1].value
	}
	return input.Value{}
}

// lacks reports whether the flag is known to be unset, and has whether it is known to be set.
func (s flagSet) lacks(name string) bool { return isEmpty(s.value(name)) }
func (s flagSet) has(name string) bool   { return s.value(name).Text() != "" }

// items are those of a flag that takes a list, to which each use adds.
func (s flagSet) items(name string) []string {
	var items []string
	for _, use := range s.given[name] {
		items = append(items, strings.FieldsFunc(use.value.Text(), func(r rune) bool { return r == ',' })...)
	}
	return items
}

// amount reads a flag's number or duration, and reports whether it is known and readable.
func (s flagSet) amount(name, fallback string) (float64, bool) {
	if s.lacks(name) {
		return amountOf(fallback)
	}
	return amountOf(s.value(name).Text())
}

func amountOf(text string) (float64, bool) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number, true
	}
	duration, err := time.ParseDuration(text)
	return duration.Seconds(), err == nil
}

// is reports whether a flag is known to be set to true, or to false.
func (s flagSet) is(name string, wanted bool) bool {
	is, err := strconv.ParseBool(s.value(name).Text())
	return err == nil && is == wanted
}

// readFlagSets returns a set for each component of the control plane, one for what all kubelets
// share, and one for each kubelet that has flags of its own.
func (c *cluster) readFlagSets() []flagSet {
	sets := []flagSet{
		c.podFlags(layout.APIServer), c.podFlags(layout.ControllerManager),
		c.podFlags(layout.Scheduler), c.podFlags(layout.Etcd), c.kubeletFlagSet("", ""),
	}
	for _, group := range []string{"control_planes", "etcd_nodes", "workers", "worker_pools"} {
		for _, name := range c.settings.Get(group).Names() {
			if len(c.settings.Get(group, name, "kubelet_extra_args").Fields()) > 0 {
				sets = append(sets, c.kubeletFlagSet(group, name))
			}
		}
	}
	return sets
}

// flagsOf returns the set that all of a component's processes share.
func (c *cluster) flagsOf(component layout.Component) flagSet {
	return c.flagSets[slices.IndexFunc(c.flagSets, func(s flagSet) bool { return s.component == component })]
}

func (c *cluster) podFlags(component layout.Component) flagSet {
	fields, field := c.settings.Get(userCluster).Get(sectionOf(component)...), strings.Join(sectionOf(component), ".")
	set, given := flagSet{component: component, volumes: fields.Get("extraVolumes")}, map[string][]givenFlag{}
	lists := []string{"extraArgs"}
	if component == layout.Etcd {
		lists = []string{"extraEnvs", "extraArgs"}
	}
	for _, list := range lists {
		if fields.Get(list).IsUnknown() {
			return set
		}
		for i, item := range fields.Get(list).Items() {
			if item.Get("name").IsUnknown() {
				return set
			}
			name, isFlag := canonicalFlag(component, item.Get("name").Text()), true
			if list == "extraEnvs" {
				name, isFlag = etcdFlagOf(name)
			}
			if isFlag {
				given[name] = append(given[name], givenFlag{fmt.Sprintf("%s.%s.%s[%d]", userCluster, field, list, i), item.Get("value")})
			}
		}
	}
	set.given = given
	return set
}

// etcdFlagOf names the flag for which etcd reads an environment variable.
func etcdFlagOf(variable string) (string, bool) {
	name, isFlag := strings.CutPrefix(variable, "ETCD_")
	return strings.ReplaceAll(strings.ToLower(name), "_", "-"), isFlag
}

// kubeletFlagSet lays a node's flags over the shared ones, and those over the configuration.
func (c *cluster) kubeletFlagSet(group, node string) flagSet {
	set := flagSet{component: layout.Kubelet, onWorker: group == "workers" || group == "worker_pools"}
	shared, own := c.settings.Get("kubelet_extra_args"), c.settings.Get(group, node, "kubelet_extra_args")
	if c.kubelet.IsUnknown() || shared.IsUnknown() {
		return set
	}
	set.given = map[string][]givenFlag{}
	for _, field := range c.kubelet.Names() {
		set.given[kubeletFlagOf(field)] = []givenFlag{{userKubelet + "." + field, asFlagValue(c.kubelet.Get(field))}}
	}
	lay := func(setting, name string, value input.Value) {
		if !value.IsNull() {
			set.given[canonicalFlag(layout.Kubelet, name)] = []givenFlag{{entry(setting, name), value}}
		}
	}
	for _, name := range shared.Names() {
		if _, overridden := own.Fields()[name]; !overridden {
			lay("kubelet_extra_args", name, shared.Get(name))
		}
	}
	for _, name := range own.Names() {
		lay(entry(group, node)+".kubelet_extra_args", name, own.Get(name))
	}
	return set
}

// kubeletFlagOf names the flag that overrides a field. A field that has none, or that no rule reads, keeps its name.
func kubeletFlagOf(field string) string {
	if flag, found := kubeletFieldFlags[field]; found {
		return flag
	}
	return field
}

var kubeletFieldFlags = map[string]string{
	"cgroupDriver": "cgroup-driver", "cgroupRoot": "cgroup-root", "clusterDNS": "cluster-dns", "clusterDomain": "cluster-domain",
	"containerLogMaxFiles": "container-log-max-files", "cpuManagerPolicy": "cpu-manager-policy",
	"enforceNodeAllocatable": "enforce-node-allocatable", "eventBurst": "event-burst", "eventRecordQPS": "event-qps",
	"evictionSoft": "eviction-soft", "evictionSoftGracePeriod": "eviction-soft-grace-period", "hairpinMode": "hairpin-mode", "healthzPort": "healthz-port",
	"imageGCHighThresholdPercent": "image-gc-high-threshold", "imageGCLowThresholdPercent": "image-gc-low-threshold", "imageMinimumGCAge": "minimum-image-ttl-duration",
	"kubeAPIBurst": "kube-api-burst", "kubeAPIQPS": "kube-api-qps", "kubeReserved": "kube-reserved", "kubeReservedCgroup": "kube-reserved-cgroup",
	"maxOpenFiles": "max-open-files", "maxPods": "max-pods", "oomScoreAdj": "oom-score-adj", "podsPerCore": "pods-per-core", "readOnlyPort": "read-only-port",
	"registerNode": "register-node", "registryBurst": "registry-burst", "registryPullQPS": "registry-qps", "reservedSystemCPUs": "reserved-cpus",
	"serializeImagePulls": "serialize-image-pulls", "serverTLSBootstrap": "rotate-server-certificates", "staticPodPath": "pod-manifest-path",
	"systemCgroups": "system-cgroups", "systemReserved": "system-reserved", "systemReservedCgroup": "system-reserved-cgroup",
	"tlsCipherSuites": "tls-cipher-suites", "tlsMinVersion": "tls-min-version",
	"topologyManagerPolicy": "topology-manager-policy", "topologyManagerScope": "topology-manager-scope",
}

// asFlagValue writes a list as a,b and a map as a=1,b=2.
func asFlagValue(field input.Value) input.Value {
	if !field.IsWhollyKnown() {
		return input.UnknownValue()
	}
	var items []string
	for _, item := range field.Items() {
		items = append(items, asFlagValue(item).Text())
	}
	for _, name := range field.Names() {
		items = append(items, name+"="+field.Get(name).Text())
	}
	return input.TextValue(field.Text() + strings.Join(items, ","))
}
