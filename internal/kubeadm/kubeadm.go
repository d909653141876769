// Package kubeadm checks a cluster's settings, and returns each node's kubeadm documents and
// the script that runs kubeadm on them.
//
// Render is the entry point. Its settings are the cluster module's variables, under the same
// names, so that a message can name the one to change. Any of them may be unknown: what is
// known is checked, and only the files that depend on the rest are unknown.
//
// The files are user-data, and other user-data replaces VMs. So a released revision never
// changes, and an improvement is a new one. Encoding the documents is left to Terraform's
// yamlencode, which wrote revision 1.
package kubeadm

import (
	"errors"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// LatestRevision is the revision of the files that a new cluster gets.
const LatestRevision = 2

// Where a node keeps its two files.
const (
	ConfigPath = layout.ConfigDir + "/kubeadm.yaml"
	ScriptPath = layout.ConfigDir + "/kubeadm.sh"
)

const apiVersion = "kubeadm.k8s.io/v1beta4"

// Files is what Render returns.
type Files struct {
	// Cluster is the ClusterConfiguration, also when no node is to run `kubeadm init`.
	Cluster input.Value
	// Nodes holds, by the name of a node or pool, its "documents" and its "script".
	Nodes input.Value
	// KubesprayVars are the inventory's settings in that layout, where Cluster and the nodes' files are null.
	KubesprayVars input.Value
	// IssuerFlags lists the API server's flags about its tokens' issuers as NAME=VALUE, if they are not kubeadm's.
	IssuerFlags input.Value
	// Warnings are about the settings that are known.
	Warnings []string
}

// cluster is the settings of one call, and what is wrong with them.
type cluster struct {
	findings
	settings input.Value
	revision int
	// issueOnNode says that kubeadm issues the control planes' leaves, and caKeys that it could.
	issueOnNode, caKeys bool
	// externalEtcd says that etcd_nodes or etcd_endpoints take etcd off the control planes.
	externalEtcd bool
	// minor is that of the Kubernetes version, or zero if the settings do not tell, or not yet.
	minor        int
	minorPending bool

	// endpoint is a host and a port.
	endpoint input.Value
	// flagFiles holds, by component and flag, the file that Terraform delivers for it.
	flagFiles map[layout.Flag]string
	// registration and kubeletFlags are what all nodes share.
	registration, kubeletFlags input.Value
	// kubelet and proxy are the user's documents for those two, or null.
	kubelet, proxy input.Value
}

// Render checks the settings and returns the files. Its error lists every fault, one a line.
func Render(settings input.Value) (Files, error) {
	c, files := render(settings)
	refused := c.leastRefused()
	if faults := c.messages(refused, malformed); faults != nil {
		return Files{}, errors.New(strings.Join(faults, ".\n"))
	}
	files.Warnings = c.messages(doubtful, refused-1)
	return files, nil
}

// leastRefused is the severity from which a plan stops. Revision 1 was released without these
// checks, so it stops only a cluster that is yet to be founded, and never could be.
func (c *cluster) leastRefused() severity {
	switch {
	case c.revision > 1:
		return harmful
	case c.settings.Get("init_node").IsGiven():
		return fatal
	}
	return malformed
}

func render(given input.Value) (*cluster, Files) {
	c, pending := &cluster{}, Files{Cluster: input.UnknownValue(), Nodes: input.UnknownValue(), KubesprayVars: input.UnknownValue(), IssuerFlags: input.UnknownValue()}
	if !c.read(given) {
		return c, pending
	}
	c.checkVerbatim()
	if c.settings.Get("layout").Text() == layout.KubesprayName {
		return c, c.leaveToKubespray()
	}
	c.endpoint, c.flagFiles = c.readEndpoint(), c.deliveredFiles()
	document := c.clusterConfiguration()
	c.registration, c.kubeletFlags = c.sharedRegistration(), c.sharedKubeletFlags()
	c.readComponents(document)
	shared := c.withIssuers(c.withExternalEtcd(document))
	return c, Files{Cluster: shared, IssuerFlags: c.issuerFlags(), Nodes: c.nodes(shared, c.etcdHosts(document))}
}

// read takes in the settings, and reports whether enough is known to tell what to write.
func (c *cluster) read(given input.Value) bool {
	if given.IsNull() {
		given = input.MapValue(nil)
	}
	c.settings = c.conform(given, settingsSchema(), "", strictly)
	if len(c.all) > 0 || c.settings.IsUnknown() {
		return false
	}
	for _, name := range []string{"files_revision", "cluster_name", "endpoint", "control_planes"} {
		if c.settings.Get(name).IsNull() {
			c.report(malformed, name, "it is missing; set it")
		}
	}
	c.settings = c.settings.
		WithDefault(input.NumberValue(strconv.Itoa(defaultPort)), "api_port").
		WithDefault(input.TextsValue(defaultServiceRange), "service_cidrs").
		WithDefault(input.TextValue(defaultDomain), "cluster_domain")

	revision, onNode, deliver := c.settings.Get("files_revision"), c.settings.Get("issue_on_node"), c.settings.Get("deliver_ca_keys")
	if !input.ListValue(revision, onNode, deliver, c.settings.Get("layout")).IsWhollyKnown() || !c.readEtcd() {
		return false
	}
	if places, err := layout.Lookup(c.settings.Get("layout").Text(), layout.Node{}); err != nil {
		c.report(malformed, "layout", "%v", err)
	} else {
		c.settings = c.settings.With(input.TextValue(places.Name), "layout")
	}
	if c.revision, _ = strconv.Atoi(revision.Text()); c.revision < 1 || c.revision > LatestRevision {
		c.report(malformed, "files_revision", "this provider writes revisions 1 to %d, and not %s; choose one of them, or upgrade the provider", LatestRevision, input.Quote(revision.Text()))
	}
	c.issueOnNode, c.caKeys = onNode.IsTrue(), onNode.IsTrue() || deliver.IsTrue()
	return len(c.all) == 0
}

// inEveryRevision checks settings that the first release did not have. No cluster runs in spite of
// a fault in them, so revision 1 has nothing to be lenient about.
func (c *cluster) inEveryRevision(check func(*cluster)) {
	latest := *c
	latest.findings, latest.revision = findings{}, LatestRevision
	check(&latest)
	for _, found := range latest.all {
		if found.severity > doubtful {
			found.severity = malformed
		}
		c.report(found.severity, found.where, "%s", found.problem)
	}
}

// userFields checks a setting that goes into a document whole. It returns the fields to write,
// and the same fields as kubeadm is meant to read them, for further checks.
func (c *cluster) userFields(name string, given input.Value, wanted schema) (written, meant input.Value) {
	if given.IsNull() {
		given = input.MapValue(nil)
	}
	meant = c.conform(given, wanted, name, asKubeadm)
	if c.revision == 1 {
		return given, meant
	}
	return meant, meant
}
