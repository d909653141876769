package kubeadm

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const userCluster = "cluster_configuration"

// clusterConfiguration is the user's fields, and over them those that must agree with the certificates.
func (c *cluster) clusterConfiguration() input.Value {
	c.readVersion()
	c.checkPort()
	document, meant := c.userFields(userCluster, c.userClusterFields(), clusterSchema())
	c.meantCluster = meant

	name, services, sans := c.settings.Get("cluster_name"), c.joinRanges(c.settings.Get("service_cidrs")), c.readSANs()
	if c.revision > 1 {
		name = trimmed(name)
	}
	c.checkServiceRanges(services)
	for _, own := range []struct {
		field  string
		value  input.Value
		remedy string
		// respell brings the user's text into the form of the value.
		respell func(string) string
	}{
		{"apiVersion", input.TextValue(apiVersion), "write the other fields as " + apiVersion + " has them", input.Trim},
		{"kind", input.TextValue("ClusterConfiguration"), "give only a ClusterConfiguration's fields", input.Trim},
		{"clusterName", name, "set cluster_name", input.Trim},
		{"controlPlaneEndpoint", c.endpoint, "set endpoint", func(s string) string { s, _ = authorityOf(s); return s }},
		{"networking.serviceSubnet", services, "set service_cidrs", func(s string) string { return c.joinRanges(input.TextsValue(s)).Text() }},
		{"networking.dnsDomain", c.readDomain(), "set cluster_domain", canonicalDomain},
	} {
		if given := meant.Get(splitPath(own.field)...); given.Text() != "" && own.value.Differs(input.TextValue(own.respell(given.Text()))) {
			c.refuse(userCluster+"."+own.field, "it would not reach kubeadm; remove it, and %s", own.remedy)
		}
		document = document.With(own.value, splitPath(own.field)...)
	}
	c.checkCertificateFields(meant, sans)
	c.checkEtcdFields(meant.Get("etcd"))
	document = document.With(sans, "apiServer", "certSANs")
	document = document.With(c.controllerManagerArguments(document), "controllerManager", "extraArgs")
	return c.withAlgorithm(c.withPodRanges(c.withVersion(document, meant), meant), meant)
}

// checkCertificateFields refuses what would have kubeadm look elsewhere for our certificates, or expect others.
func (c *cluster) checkCertificateFields(meant, sans input.Value) {
	if dir := meant.Get("certificatesDir").Text(); dir != "" && path.Clean(dir) != c.layout.PKIDir {
		c.refuse(userCluster+".certificatesDir", "kubeadm would not find the CAs in %s, and would make its own; remove it", c.layout.PKIDir)
	}
	if given := meant.Get("apiServer", "certSANs"); sans.IsWhollyKnown() && c.endpoint.IsWhollyKnown() && !covers(append(sans.Texts(), c.endpoint.Text()), given.Texts()) {
		c.refuse(userCluster+".apiServer.certSANs", "it would reach neither kubeadm nor the certificates; move the names to extra_sans")
	}
	for _, field := range []string{"serverCertSANs", "peerCertSANs"} {
		if (!c.issueOnNode || c.externalEtcd) && len(meant.Get("etcd", "local", field).Items()) > 0 {
			c.refuse(userCluster+".etcd.local."+field, "Terraform issues etcd's certificates, so kubeadm could not add these names; move them to each node's addresses in %s", c.etcdGroup())
		}
	}
}

// covers reports whether every wanted SAN is among the others, however it is spelled.
func covers(sans, wanted []string) bool {
	have, _ := input.ParseNames(sans)
	both, err := input.ParseNames(slices.Concat(sans, wanted))
	return len(wanted) == 0 || err == nil && len(both.Strings()) == len(have.Strings())
}

// userClusterFields has strings for the numbers and booleans among the controller manager's flags.
// Revision 1, which converts nothing else, got those from Terraform's concat.
func (c *cluster) userClusterFields() input.Value {
	given := c.settings.Get(userCluster)
	items := slices.Clone(given.Get("controllerManager", "extraArgs").Items())
	for i, item := range items {
		if text, ok := input.Convert(item.Get("value"), input.KindText); ok {
			items[i] = item.With(text, "value")
			given = given.With(input.ListValue(items...), "controllerManager", "extraArgs")
		}
	}
	return given
}

func (c *cluster) controllerManagerArguments(document input.Value) input.Value {
	given := document.Get("controllerManager", "extraArgs")
	if !c.caKeys {
		return concat(nil, given)
	}
	// ca.crt holds two certificates during a rotation, and the signer takes only one.
	signer := c.layout.SigningCert
	return concat([]input.Value{argument(signer.Flags[0].Name, input.TextValue(signer.Path))}, given)
}

func (c *cluster) withVersion(document, meant input.Value) input.Value {
	version, own := c.settings.Get("kubernetes_version"), meant.Get("kubernetesVersion")
	if version.IsNull() {
		return document
	}
	if version.Differs(own) && strings.TrimPrefix(version.Text(), "v") != strings.TrimPrefix(own.Text(), "v") {
		c.refuse(userCluster+".kubernetesVersion", "it would override kubernetes_version; keep only that")
	}
	return document.WithDefault(version, "kubernetesVersion")
}

func (c *cluster) withPodRanges(document, meant input.Value) input.Value {
	const ownField = userCluster + ".networking.podSubnet"
	given, own, flags := c.settings.Get("pod_cidrs"), meant.Get("networking", "podSubnet"), meant.Get("controllerManager", "extraArgs")
	ranges := c.joinRanges(given)
	if own.IsNull() {
		c.checkPodRanges("pod_cidrs", ranges, flags)
	} else {
		c.checkPodRanges(ownField, own, flags)
	}
	if own.IsGiven() && ranges.Text() != "" && ranges.Differs(c.joinRanges(input.TextsValue(own.Text()))) {
		c.refuse(ownField, "it would override pod_cidrs; keep only that")
	}
	if !given.IsUnknown() && len(given.Items()) == 0 || c.revision > 1 && isEmpty(ranges) {
		return document
	}
	return document.WithDefault(ranges, "networking", "podSubnet")
}

func (c *cluster) keyAlgorithm() input.Value {
	given := c.settings.Get("key_algorithm")
	if given.IsUnknown() {
		return given
	}
	return input.TextValue(strings.ToUpper(input.Trim(cmp.Or(given.Text(), string(pki.ECDSAP256)))))
}

// withAlgorithm has kubeadm make keys as Terraform does: at first boot with issue_on_node, and
// in `kubeadm upgrade` wherever it has the CA keys.
func (c *cluster) withAlgorithm(document, meant input.Value) input.Value {
	own, algorithm := meant.Get("encryptionAlgorithm"), c.keyAlgorithm()
	c.checkAlgorithm(userCluster+".encryptionAlgorithm", own)
	switch {
	case !own.IsNull():
		return document
	case c.issueOnNode:
	case c.revision == 1 || !c.caKeys:
		return document
	case algorithm.Text() == string(pki.ECDSAP384) && c.minor.Unknown:
		algorithm = input.UnknownValue()
	case algorithm.Text() == string(pki.ECDSAP384) && c.minor.Value < p384Minor:
		// The nearest that every kubeadm takes. It is only for leaves that the next renewal replaces.
		algorithm = input.TextValue(string(pki.ECDSAP256))
	}
	c.checkAlgorithm("key_algorithm", algorithm)
	return document.WithDefault(algorithm, "encryptionAlgorithm")
}
