package rollout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

// run is one apply, or one preview.
type run struct {
	*goal
	env   Env
	clock poll.Clock
	api   *kube.Client
	// previewing says that nothing may change, and that nothing is waited for.
	previewing bool
	// cluster is what all decisions share.
	cluster change.Cluster

	// id tells this run's leases from another's.
	id     string
	leased []*machine
	// restartedKubeProxy says that its DaemonSet was told to replace its pods.
	restartedKubeProxy bool
	// lastPodsSince is when the last phase began to replace pods, if this one has yet to begin.
	lastPodsSince time.Time
	// pods are the cluster's, once the checks have listed them.
	pods     *workload.State
	settings settingsRun
	// hardeningNotes are paragraphs for a plan.
	hardeningNotes []string
	// madeTokenKeys are the service-account keys that a control plane has made in this run, by generation.
	madeTokenKeys map[int64]pki.Key

	mutex    sync.Mutex // for what follows, since workers are served side by side
	state    State
	warnings []string
	// warned holds, for each warning about nodes, their names.
	warned map[string][]string
	// keyOwners and seenKeys say whose a key is, by its keyMark: from the state and this run's requests, and from observations.
	keyOwners, seenKeys map[string]string
}

func (r Rollout) start(env Env, previewing bool) (*run, error) {
	g, err := r.read()
	if err != nil {
		return nil, err
	}
	run := &run{goal: g, env: env, clock: poll.Clock{Now: env.Now, Pause: env.Sleep}, previewing: previewing, id: rand.Text(), state: r.Prior, warned: map[string][]string{}}
	run.state.Nodes, run.state.Inventory = map[string]Delivery{}, Inventory{}
	maps.Copy(run.state.Nodes, r.Prior.Nodes)
	maps.Copy(run.state.Inventory, r.Prior.Inventory)
	run.madeTokenKeys, run.seenKeys = map[int64]pki.Key{}, map[string]string{}
	run.api = &kube.Client{
		Servers: run.apiServers, Clock: run.clock, Patience: run.atMost(time.Minute), Timeout: g.Timeout,
		Progress: func(message string) { run.progress("", "%s", message) }, Warn: func(message string) { run.warn("%s", message) },
	}
	run.cluster = change.Cluster{
		Now: env.Now(), Accept: g.accept, Step: g.step, EndsRotation: g.rotates() && !g.step.Rotating(), Trust: g.trust, TokenKeys: g.AccountKeyIDs,
		Endpoint: g.Endpoint, SANs: g.SANs, APIPort: g.APIPort, CAKeys: g.CAKeys, IssueOnNode: g.IssueOnNode, Issuers: g.issuers(), Issuing: g.issuing(), Named: map[string]bool{},
	}
	for name := range g.Nodes {
		run.cluster.Named[name] = true
	}
	return run, nil
}

// atMost is how long to wait for something that should take no longer than limit.
func (r *run) atMost(limit time.Duration) time.Duration {
	if r.previewing {
		return 0
	}
	return min(r.Timeout, limit)
}

func (r *run) progress(node, format string, args ...any) {
	if r.env.Progress != nil {
		r.env.Progress(node, fmt.Sprintf(format, args...))
	}
}

func (r *run) warn(format string, args ...any) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// warnOf folds the same warning about several nodes into one.
func (r *run) warnOf(m *machine, warnings ...string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, warning := range warnings {
		r.warned[warning] = append(r.warned[warning], m.name)
	}
}

func (r *run) allWarnings() []string {
	all := slices.Clone(r.warnings)
	for warning, nodes := range r.warned {
		all = append(all, "On "+change.OnNodes(input.Set(nodes), warning))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// quickLimit is for a script that only reads a few files, or makes a few requests.
const quickLimit = 2 * time.Minute

func (r *run) exec(ctx context.Context, m *machine, limit time.Duration, script string) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := r.env.Transport.Run(limited, m.target(), script)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("no answer within %s (%w); look at the node, or raise timeout", limit, err)
	}
	return result, err
}

// execToEnd is for a script that restarts components, which an interrupt had better not cut short.
func (r *run) execToEnd(ctx context.Context, m *machine, script string) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	return r.exec(context.WithoutCancel(ctx), m, r.Timeout, script)
}

// ask runs a quick script that must succeed, and returns its output.
func (r *run) ask(ctx context.Context, m *machine, purpose, script string) (string, error) {
	result, err := r.exec(ctx, m, min(r.Timeout, quickLimit), script)
	return result.Stdout, failure(purpose, result, err)
}

// patience is how long a script waits for one component. It leaves the script time to put the old
// files back, and to say why.
func (r *run) patience() time.Duration { return min(r.Timeout/3, 3*time.Minute) }

func failure(what string, result Result, err error) error {
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("%s failed (exit status %d):\n%s", what, result.ExitCode, tail(result.Stderr))
	}
	return err
}

// tail is the end of a log, indented, and without any key or token that a program let slip.
func tail(log string) string {
	lines := strings.Split(strings.TrimSpace(input.Redact(log)), "\n")
	lines = lines[max(0, len(lines)-50):]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("  %.400s", line)
	}
	return strings.Join(lines, "\n")
}

func refuse(format string, args ...any) error {
	return change.Refusals{{Cause: fmt.Sprintf(format, args...)}}
}

// inBatches serves nodes side by side, and stops after a batch in which one fails.
func inBatches(machines []*machine, size int, serve func(*machine) error) error {
	for batch := range slices.Chunk(machines, max(1, size)) {
		errs := make([]error, len(batch))
		var group sync.WaitGroup
		for i, m := range batch {
			group.Go(func() { errs[i] = m.blame(serve(m)) })
		}
		group.Wait()
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return nil
}

func oneByOne(machines []*machine, serve func(*machine) error) error {
	return inBatches(machines, 1, serve)
}

func allAtOnce(machines []*machine, serve func(*machine) error) error {
	return inBatches(machines, len(machines), serve)
}

// steps runs each in turn, until one fails.
func steps(ctx context.Context, list ...func(context.Context) error) error {
	for _, step := range list {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// steps runs each in turn for the node, until one fails.
func (m *machine) steps(ctx context.Context, list ...func(context.Context, *machine) error) error {
	for _, step := range list {
		if err := step(ctx, m); err != nil {
			return err
		}
	}
	return nil
}
