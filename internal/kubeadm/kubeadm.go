// Package kubeadm checks a cluster's settings, and returns each node's kubeadm documents and
// the script that runs kubeadm on them.
//
// Render is the entry point. Its settings are the cluster module's variables, under the same
// names, so that a message can name the one to change. Any of them may be unknown: what is
// known is checked, and only the files that depend on the rest are unknown.
//
// The form of each setting is in fields.go and components.go, and what must hold among them in rules.go.
//
// The files are user-data, and other user-data replaces VMs. So a released revision never
// changes, and an improvement is a new one. Encoding the documents is left to Terraform's
// yamlencode, which wrote revision 1.
package kubeadm

import (
	"bytes"
	"encoding/json"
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
	// InventoryVars are for an installer that writes kubeadm's files itself. Cluster and the nodes' files are then null.
	InventoryVars input.Value
	// IssuerFlags lists the API server's flags about its tokens' issuers as NAME=VALUE, if they are not kubeadm's.
	IssuerFlags input.Value
	// Running is what a rollout brings to a running cluster. It is nil where an installer owns the settings.
	Running input.Maybe[Settings]
	// Warnings are about the settings that are known.
	Warnings []string
}

// cluster is the settings of one call, and what is wrong with them.
type cluster struct {
	findings
	settings input.Value
	revision int
	layout   layout.Layout
	// issueOnNode says that kubeadm issues the control planes' leaves, and caKeys that it could.
	issueOnNode, caKeys bool
	// externalEtcd says that etcd_nodes or etcd_endpoints take etcd off the control planes.
	externalEtcd bool
	etcdMembers  input.Maybe[[]member]
	// minor is that of the Kubernetes version, or zero if the settings do not tell.
	minor input.Maybe[int]

	// endpoint is a host and a port.
	endpoint input.Value
	// flagFiles holds, by component and flag, the file that Terraform delivers for it.
	flagFiles map[layout.Flag]string
	// registration and kubeletFlags are what all nodes share.
	registration, kubeletFlags input.Value
	// kubelet and proxy are the user's documents for those two, or null.
	kubelet, proxy input.Value
	// meantCluster and meantRegistration are the user's fields as kubeadm reads them.
	meantCluster, meantRegistration input.Value
	// namedNodes and flagSets are what the rules look at.
	namedNodes []namedNode
	flagSets   []flagSet
}

// Render checks the settings and returns the files. Its error lists every fault, one a line.
func Render(given input.Value) (Files, error) {
	settings, err := settingsType().Decode("", given)
	if err != nil {
		return Files{}, err
	}
	c, files := render(settings)
	if refusals := c.refusals(); refusals != nil {
		return Files{}, errors.New(strings.Join(refusals, ".\n"))
	}
	files.Warnings = c.warnings()
	// The rollout makes the named nodes' files for itself.
	if settings.Get("keys_on_nodes").IsTrue() && !files.Nodes.IsUnknown() {
		pools := input.Fields{}
		for _, name := range settings.Get("worker_pools").Names() {
			pools[name] = files.Nodes.Get(name)
		}
		files.Nodes = input.MapValue(pools)
	}
	return files, nil
}

// render takes decoded settings, and makes what files it can even if it refuses some.
func render(settings input.Value) (*cluster, Files) {
	c := &cluster{settings: settings}
	if !c.read() {
		later := input.UnknownValue()
		return c, Files{Cluster: later, Nodes: later, InventoryVars: later, IssuerFlags: later, Running: input.Unknown[Settings]()}
	}
	c.checkVerbatim()
	c.etcdMembers, c.flagFiles = c.readEtcdMembers(), c.deliveredFiles()
	var files Files
	if inventory := c.layout.Inventory; inventory != nil {
		files = c.leaveToInstaller(inventory)
	} else {
		files = c.write()
	}
	files.IssuerFlags = c.issuerFlags()
	c.checkRules()
	return c, files
}

// write makes the files of a cluster that kubeadm.sh starts.
func (c *cluster) write() Files {
	c.endpoint = c.readEndpoint()
	document := c.clusterConfiguration()
	c.registration, c.kubeletFlags = c.sharedRegistration(), c.sharedKubeletFlags()
	c.readComponents()
	shared := c.withIssuers(c.withExternalEtcd(document))
	return Files{Cluster: shared, Nodes: c.nodes(shared, c.etcdHosts(document)), Running: c.runningParts()}
}

// read takes in the settings that decide what to write, and reports whether they are known and sound.
func (c *cluster) read() bool {
	revision, onNode, deliver := c.settings.Get("files_revision"), c.settings.Get("issue_on_node"), c.settings.Get("deliver_ca_keys")
	if !input.ListValue(revision, onNode, deliver, c.settings.Get("layout")).IsWhollyKnown() || !c.readEtcd() {
		return false
	}
	var err error
	if c.layout, err = layout.Lookup(c.settings.Get("layout").Text(), layout.Node{}); err != nil {
		c.refuse("layout", "%v", err)
	}
	if c.revision, _ = strconv.Atoi(revision.Text()); c.revision < 1 || c.revision > LatestRevision {
		c.refuse("files_revision", "this provider writes revisions 1 to %d, and not %s; choose one of them, or upgrade the provider", LatestRevision, input.Quote(revision.Text()))
	}
	c.issueOnNode, c.caKeys = onNode.IsTrue(), onNode.IsTrue() || deliver.IsTrue()
	return len(c.all) == 0
}

// userFields checks a setting that goes into a document whole. It returns the fields to write,
// and the same fields as kubeadm is meant to read them, for further checks.
func (c *cluster) userFields(name string, given input.Value, wanted schema) (written, meant input.Value) {
	if given.IsNull() {
		given = input.MapValue(nil)
	}
	if c.revision == 1 {
		return given, c.conform(given, wanted, name, unconverted)
	}
	meant = c.conform(given, wanted, name, converted)
	return meant, meant
}

// SettingNames lists the module's variables that Render takes, and the attributes that it takes of a node.
func SettingNames() (variables, ofNode []string) {
	return settingsType().Names(), settingsType().Attributes()["control_planes"].Names()
}

// NodeFiles are a node's two files by their paths, for a rollout that delivers them in place of user-data.
// Its documents are JSON, which kubeadm reads as YAML, and in which etcd.sh finds the same lines as in yamlencode's.
func (f Files) NodeFiles(name string) input.Maybe[map[string]string] {
	files := f.Nodes.Get(name)
	switch {
	case !files.IsWhollyKnown():
		return input.Unknown[map[string]string]()
	case !files.Get("script").IsGiven():
		return input.Maybe[map[string]string]{}
	}
	var config bytes.Buffer
	for _, document := range files.Get("documents").Items() {
		config.WriteString("---\n")
		_ = json.Indent(&config, []byte(encodePart(document).Text()), "", "  ") // it was just written as JSON
		config.WriteString("\n")
	}
	return input.Known(map[string]string{ConfigPath: config.String(), ScriptPath: files.Get("script").Text()})
}

// FileModes are those of a node's two files.
func FileModes() map[string]string { return map[string]string{ConfigPath: "0600", ScriptPath: "0755"} }
