// Package adopt writes the configuration whose first apply takes a running cluster over.
//
// Run is the entry point, and reads like its steps. It reaches nodes only through the shells that it
// is given, changes nothing on them, and leaves it to the caller to save the files.
//
// A rollout sets what the module names, and leaves all else alone. So a setting is named only where
// that changes nothing, and each other one is a line of Result.Left.
package adopt

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

// Where the parts of a configuration go.
const (
	MainFile  = "main.tf"
	CertDir   = "cas"
	KeyDir    = "keys"
	ModuleDir = "modules"
)

// Options say how to reach the cluster.
type Options struct {
	// Host leads to a control plane.
	Host string
	// Shell gives the shell of the machine at a host, and Command is the same way in for the rollout.
	Shell   func(host string) audit.Shell
	Command []string
	// Parallel is how many nodes are looked at at once.
	Parallel int
	// Progress is told of each node that has been looked at, from any goroutine.
	Progress func(done, total int)
	Clock    poll.Clock
	// Module has the cluster module in the directory "cluster". Version is that of the provider which fits it, or empty.
	Module  fs.FS
	Version string
}

// Result is a configuration, and what its user must know.
type Result struct {
	Files []File
	// Nodes are those in it.
	Nodes []Node
	// Left says, one sentence each, what the cluster has and the configuration does not.
	Left []string
	// Obstacles must be dealt with before the first apply can succeed.
	Obstacles []string
}

// File is one of a configuration. Its Path is relative, with slashes.
type File struct {
	Path, Content string
	IsKey         bool
}

// Node is one machine of the cluster.
type Node struct {
	Name string
	Role layout.Role
	// Host is where it was reached, or else where the rollout will try.
	Host string

	addresses []string
	// object is zero for a host of etcd, and state nil for a machine that was not reached.
	object kube.Node
	state  *node.State
}

// adoption is a Result in the making.
type adoption struct {
	Options
	// first is the control plane at Host.
	first *node.State
	nodes []*Node
	// etcdEndpoints are those of an etcd that stays with whoever runs it, and etcdHosts those of its machines that were reached.
	etcdEndpoints []string
	etcdHosts     []*Node
	// kubeadm, kubelet and proxy are the cluster's ConfigMaps. The last two are nil where it has none.
	kubeadm        kube.ClusterConfiguration
	kubelet, proxy *yamldoc.Document

	// variables are the module's, but for its CAs.
	variables input.Value
	roots     []root
	// accept holds the refusals that the rollout is to pass over.
	accept          []string
	left, obstacles remarks
}

// Run looks at a cluster, and returns its configuration.
func Run(ctx context.Context, options Options) (Result, error) {
	a := &adoption{Options: options}
	for _, look := range []func(context.Context) error{a.findNodes, a.findEtcd, a.fetchRoots} {
		if err := look(ctx); err != nil {
			return Result{}, err
		}
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	a.describeCluster()
	a.keepNames()
	a.nameSettings()
	a.foreseeRefusals()

	files, err := a.files()
	result := Result{Files: files, Left: a.left.sentences(), Obstacles: a.obstacles.sentences()}
	for _, n := range a.nodes {
		result.Nodes = append(result.Nodes, *n)
	}
	return result, err
}

// reached lists the nodes of some roles that were observed.
func (a *adoption) reached(roles ...layout.Role) []*Node {
	return slices.DeleteFunc(slices.Clone(a.nodes), func(n *Node) bool { return n.state == nil || !slices.Contains(roles, n.Role) })
}

// remarks are sentences, each with the nodes that it is about.
type remarks struct {
	texts []string
	nodes map[string][]string
}

// add takes an empty name for the cluster as a whole.
func (r *remarks) add(nodeName, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if r.nodes == nil {
		r.nodes = map[string][]string{}
	}
	if _, seen := r.nodes[text]; !seen {
		r.texts = append(r.texts, text)
	}
	r.nodes[text] = append(r.nodes[text], nodeName)
}

func (r *remarks) sentences() (all []string) {
	for _, text := range r.texts {
		if nodes := input.Set(r.nodes[text]); len(nodes) > 0 {
			text = input.List(nodes) + ": " + text
		}
		all = append(all, text)
	}
	return all
}
