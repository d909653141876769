// Package fakecluster is a cluster whose machines are directories, on which a rollout's real scripts
// run with the real sh. It models what a machine does, and knows nothing of the scripts but their
// first line: components load their files and fail on bad ones, etcd needs a quorum, and every
// request is judged as TLS would judge it. No packet is sent and no process is signalled.
//
// Start with New, add a Machine for each node and Boot it, and give Env to a rollout. Works then
// says whether the cluster still serves, and Events what was done to it.
package fakecluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// T is a test, a benchmark or a property's run.
type T interface {
	fixture.T
	Errorf(format string, args ...any)
	Cleanup(func())
}

// Cluster is a rollout.Transport. Change it only between applies, or inside Intercept.
type Cluster struct {
	// Nodes are by the name under which a rollout asks for them.
	Nodes map[string]*Node
	// Intercept sees each script first, and may answer in the node's place.
	Intercept func(n *Node, script Script) (*rollout.Result, error)
	// InterceptAnswer sees what a script has left behind, and may change it, or lose it with an error.
	InterceptAnswer func(n *Node, script Script, result *rollout.Result) error
	// InterceptAPI sees each request for which an API server needs a user, and may answer in its place.
	InterceptAPI func(request Request) *Response
	// Balancer lists each HOST:PORT that leads to an API server. The founding adds its endpoint.
	Balancer []string
	// BalancerPod is a static pod that holds the balancer's address, as kube-vip does.
	BalancerPod string
	// BadFlags make a component exit that has an argument which begins with one.
	BadFlags []string
	// Founding is YAML of a ClusterConfiguration, for a first control plane whose files have none.
	Founding string
	// Members are etcd's. While the list is empty, an etcd on another host counts as someone else's, and always works.
	Members []*Member
	// QuorumsLost counts the restarts of a member that left etcd without its quorum.
	QuorumsLost int
	// Clock is what the cluster's time follows. Every sleep puts it ahead of that.
	Clock func() time.Time

	t     T
	dir   string
	ahead atomic.Int64
	// rsaKeys counts those that its nodes have made.
	rsaKeys atomic.Int64

	mutex     sync.Mutex // for the whole model, since workers are served side by side
	events    []string
	serial    int
	objects   map[string]Object
	heads     map[string]string // how each encrypted Secret begins in etcd
	workloads []*Workload
	leader    *process
	verified  map[string]validity
}

// Script is one of a rollout's.
type Script struct{ Name, Text string }

// New is a cluster without nodes, whose clock moves only when someone sleeps.
func New(t T) *Cluster {
	t.Helper()
	dir, err := os.MkdirTemp("", "nodes")
	fixture.OK(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	fixture.OK(t, linkPrograms(dir+"/bin"))
	return &Cluster{
		Nodes: map[string]*Node{}, Clock: func() time.Time { return fixture.Now },
		t: t, dir: dir, objects: map[string]Object{}, heads: map[string]string{}, verified: map[string]validity{},
	}
}

// Env runs a rollout against the cluster, on its clock.
func (c *Cluster) Env() rollout.Env {
	return rollout.Env{Transport: c, Now: c.Now, Sleep: func(ctx context.Context, d time.Duration) error {
		c.pause(d)
		return ctx.Err()
	}}
}

// Now is the cluster's time.
func (c *Cluster) Now() time.Time {
	return c.Clock().Add(time.Duration(c.ahead.Load())).Truncate(time.Second).UTC()
}

// Advance moves the clock.
func (c *Cluster) Advance(by time.Duration) { c.ahead.Add(int64(by)) }

// pause moves the clock twenty times as far as asked, so that a wait times out in few rounds. Each round costs forks.
func (c *Cluster) pause(d time.Duration) { c.Advance(20 * d) }

// Files returns what every node has under some directories, by NODE:PATH.
func (c *Cluster) Files(dirs ...string) map[string]string {
	all := map[string]string{}
	for name, n := range c.Nodes {
		for path, content := range n.Files(dirs...) {
			all[name+":"+path] = content
		}
	}
	return all
}

// Events returns, and forgets, what has happened:
//
//	SCRIPT NODE              a script was sent
//	restart NODE COMPONENT   a process took another's place
//	METHOD PATH              a request changed an object
//	VERB-member NAME         etcd's members changed
func (c *Cluster) Events() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	events := c.events
	c.events = nil
	return events
}

// Only keeps the events of a kind, without that word.
func Only(events []string, kind string) (rest []string) {
	for _, event := range events {
		if after, found := strings.CutPrefix(event, kind+" "); found {
			rest = append(rest, after)
		}
	}
	return rest
}

// Deliveries is Events, but only the nodes that were told to change their files.
func (c *Cluster) Deliveries() []string { return Only(c.Events(), "apply") }

func (c *Cluster) note(words ...string) { c.events = append(c.events, strings.Join(words, " ")) }

func (c *Cluster) next() int {
	c.serial++
	return c.serial
}

// newUID has the form of a UUID.
func (c *Cluster) newUID() string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", c.next()) }

var scriptName = regexp.MustCompile(`^# k8spki rollout: (\w+)\n`)

// Run runs one script on a node.
func (c *Cluster) Run(ctx context.Context, target rollout.Target, text string) (rollout.Result, error) {
	script := Script{Name: "script", Text: text}
	if match := scriptName.FindStringSubmatch(text); match != nil {
		script.Name = match[1]
	}
	n, result, err := c.admit(target.Name, script)
	if result != nil || err != nil {
		return *cmp.Or(result, &rollout.Result{}), err
	}
	answer, err := n.run(ctx, script)
	if err == nil && c.InterceptAnswer != nil {
		n.locked(func() { err = c.InterceptAnswer(n, script, &answer) })
	}
	return answer, err
}

func (c *Cluster) admit(name string, script Script) (*Node, *rollout.Result, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.note(script.Name, name)
	n := c.Nodes[name]
	if n == nil || n.Down {
		return nil, nil, fmt.Errorf("connection refused: %w", rollout.ErrUnreachable)
	}
	if c.Intercept == nil {
		return n, nil, nil
	}
	result, err := c.Intercept(n, script)
	return n, result, err
}

// machines lists the nodes that are up, in the order of their names.
func (c *Cluster) machines() (up []*Node) {
	for _, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		if n := c.Nodes[name]; !n.Down {
			up = append(up, n)
		}
	}
	return up
}

// isUp is false of a machine that is switched off, or that another has replaced.
func (n *Node) isUp() bool {
	for _, other := range n.cluster.Nodes {
		if other == n {
			return !n.Down
		}
	}
	return false
}

// Works lists every component, on a node that is up, that does not run or cannot do its job.
func (c *Cluster) Works() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, n := range c.machines() {
		n.settle()
	}
	var faults []error
	for _, n := range c.machines() {
		for _, name := range slices.Sorted(maps.Keys(n.processes)) {
			if err := n.processes[name].works(); err != nil {
				faults = append(faults, fmt.Errorf("%s on %s: %w", name, n.Name, err))
			}
		}
	}
	return errors.Join(faults...)
}
