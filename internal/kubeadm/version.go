package kubeadm

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Minor versions of Kubernetes 1. A kubeadm runs its own and the one before.
const (
	// oldestMinor is the one before the first kubeadm that reads v1beta4.
	oldestMinor = 30
	// newestMinor is the last whose fields and feature gates this package knows.
	newestMinor = 34
	// p384Minor is the first whose kubeadm can make ECDSA-P384 keys.
	p384Minor = 34
)

// preRelease is one word after the hyphen of a semantic version, where a number has no leading zero.
const preRelease = `(?:0|[1-9]\d*|\d*[A-Za-z-][0-9A-Za-z-]*)`

var (
	wholeVersion = regexp.MustCompile(`^(?:ci/|release/)?v?1\.([1-9]\d*)\.(?:0|[1-9]\d*)(?:-` + preRelease + `(?:\.` + preRelease + `)*)?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?$`)
	versionLabel = regexp.MustCompile(`^(?:ci/|release/)?(?:stable|latest)(?:-1(?:\.([1-9]\d?))?)?$`)
)

// readVersion checks the Kubernetes version, and notes its minor.
func (c *cluster) readVersion() {
	where, version := "kubernetes_version", c.settings.Get("kubernetes_version")
	if own := c.settings.Get("cluster_configuration", "kubernetesVersion"); !isEmpty(own) {
		where, version = "cluster_configuration.kubernetesVersion", own
	}
	if c.minor.Unknown = version.IsUnknown(); !version.IsGiven() {
		return
	}
	match := wholeVersion.FindStringSubmatch(version.Text())
	if match == nil {
		match = versionLabel.FindStringSubmatch(version.Text())
	}
	if match != nil {
		c.minor.Value, _ = strconv.Atoi(match[1])
	}
	if match == nil || c.minor.Value != 0 && c.minor.Value < oldestMinor {
		c.refuse(where, `kubeadm cannot install %s; give a whole version such as "v1.34.3", of 1.%d or later, or a label such as "stable-1.34"`, input.Quote(version.Text()), oldestMinor)
	}
}

// reportUnheardOf is for a name that is a mistake, unless a later release has brought it.
func (c *cluster) reportUnheardOf(where string, program layout.Component, problem, remedy string) {
	if c.minor.Value > newestMinor || c.minor.Unknown {
		c.warn(where, "%s 1.%d %s, and it is passed on unchecked; unless your release has it, %s", program, newestMinor, problem, remedy)
		return
	}
	c.refuse(where, "%s 1.%d %s; %s, or set kubernetes_version to the later release that has it", program, newestMinor, problem, remedy)
}

func checkFeatureGates(c *cluster, where string, gates input.Value) {
	// The last minor that has each gate.
	last := map[string]int{
		"ControlPlaneKubeletLocalMode": newestMinor, "NodeLocalCRISocket": newestMinor, "PublicKeysECDSA": newestMinor,
		"RootlessControlPlane": newestMinor, "WaitForAllControlPlaneComponents": newestMinor, "EtcdLearnerMode": 32, "UpgradeAddonsBeforeControlPlane": 30,
	}
	for _, name := range gates.Names() {
		until, exists := last[name]
		switch {
		case slices.Contains([]string{"CoreDNS", "IPv6DualStack", "UnversionedKubeletConfigMap"}, name):
			c.refuse(entry(where, name), "it belongs to an earlier release, and what it turned on is now always on; remove it")
		case !exists:
			remedy := "give a component's gates in its feature-gates flag, use one of kubeadm's own (" + input.List(slices.Sorted(maps.Keys(last))) + ")"
			c.reportUnheardOf(entry(where, name), "kubeadm", "refuses this feature gate", remedy)
		// The oldest kubeadm that reads our documents is that of oldestMinor+1.
		case until < newestMinor && max(c.minor.Value, oldestMinor+1) > until:
			c.refuse(entry(where, name), "kubeadm lost this feature gate after 1.%d; remove it", until)
		}
	}
}

// checkAlgorithm looks at the algorithm of the keys that kubeadm makes.
func (c *cluster) checkAlgorithm(where string, algorithm input.Value) {
	known := slices.DeleteFunc(pki.Algorithms(), func(a pki.Algorithm) bool { return a == pki.Ed25519 })
	switch name := pki.Algorithm(algorithm.Text()); {
	case name == "":
	case !slices.Contains(known, name):
		c.refuse(where, "kubeadm cannot make keys of %s; use one of %s", input.Quote(algorithm.Text()), input.List(known))
	case name == pki.ECDSAP384 && c.minor.Value != 0 && c.minor.Value < p384Minor:
		report := c.refuse
		if c.minor.Value == p384Minor-1 {
			report = c.warn // the next release's kubeadm can install this one
		}
		report(where, "kubeadm makes %s keys only from 1.%d; use %s, or a later release", name, p384Minor, pki.ECDSAP256)
	}
}
