package kubeadm

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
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

var (
	wholeVersion = regexp.MustCompile(`^(?:ci/|release/)?v?1\.([1-9]\d*)\.(?:0|[1-9]\d*)(?:-[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?$`)
	versionLabel = regexp.MustCompile(`^(?:ci/|release/)?(?:stable|latest)(?:-1(?:\.([1-9]\d?))?)?$`)
)

// readVersion checks the Kubernetes version, and notes its minor.
func (c *cluster) readVersion() {
	where, version := "kubernetes_version", c.settings.Get("kubernetes_version")
	if own := c.settings.Get("cluster_configuration", "kubernetesVersion"); !isEmpty(own) {
		where, version = "cluster_configuration.kubernetesVersion", own
	}
	if c.minorPending = version.IsUnknown(); !version.IsGiven() {
		return
	}
	match := wholeVersion.FindStringSubmatch(version.Text())
	if match == nil {
		match = versionLabel.FindStringSubmatch(version.Text())
	}
	if match != nil {
		c.minor, _ = strconv.Atoi(match[1])
	}
	if match == nil || c.minor != 0 && c.minor < oldestMinor {
		c.report(fatal, where, `kubeadm cannot install %s; give a whole version such as "v1.34.3", of 1.%d or later, or a label such as "stable-1.34"`, input.Quote(version.Text()), oldestMinor)
	}
}

// reportUnheardOf is for a name that is a mistake, unless a later kubeadm has brought it.
func (c *cluster) reportUnheardOf(where, problem, remedy string) {
	if c.minor > newestMinor || c.minorPending {
		c.report(doubtful, where, "kubeadm 1.%d %s, and it is passed on unchecked; unless your release has it, %s", newestMinor, problem, remedy)
		return
	}
	c.report(harmful, where, "kubeadm 1.%d %s; %s, or set kubernetes_version to the later release that has it", newestMinor, problem, remedy)
}

func checkFeatureGates(c *cluster, where string, gates input.Value) {
	// The last minor that has each gate.
	last := map[string]int{
		"ControlPlaneKubeletLocalMode": newestMinor, "NodeLocalCRISocket": newestMinor, "PublicKeysECDSA": newestMinor,
		"RootlessControlPlane": newestMinor, "WaitForAllControlPlaneComponents": newestMinor, "EtcdLearnerMode": 32,
	}
	for _, name := range gates.Names() {
		until, exists := last[name]
		switch {
		case !exists:
			remedy := "give a component's gates in its feature-gates flag, use one of kubeadm's own (" + input.List(slices.Sorted(maps.Keys(last))) + ")"
			c.reportUnheardOf(entry(where, name), "refuses this feature gate", remedy)
		case until < newestMinor && c.minor > until:
			c.report(fatal, entry(where, name), "kubeadm lost this feature gate after 1.%d; remove it", until)
		}
	}
}

// checkAlgorithm looks at the algorithm of the keys that kubeadm makes.
func (c *cluster) checkAlgorithm(where string, algorithm input.Value) {
	known := slices.DeleteFunc(pki.Algorithms(), func(a pki.Algorithm) bool { return a == pki.Ed25519 })
	switch name := pki.Algorithm(algorithm.Text()); {
	case name == "":
	case !slices.Contains(known, name):
		c.report(fatal, where, "kubeadm cannot make keys of %s; use one of %s", input.Quote(algorithm.Text()), input.List(known))
	case name == pki.ECDSAP384 && c.minor != 0 && c.minor < p384Minor:
		severity := fatal
		if c.minor == p384Minor-1 {
			severity = doubtful
		}
		c.report(severity, where, "kubeadm makes %s keys only from 1.%d; use %s, or a later release", name, p384Minor, pki.ECDSAP256)
	}
}
