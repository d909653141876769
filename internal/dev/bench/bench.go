// Package bench builds the same PKI and user-data with the cluster module in its three forms,
// with hashicorp/tls, and with a replay of our provider that does no work, and compares them.
package bench

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

//go:embed configs
var configs embed.FS

// Size is one cluster: three control planes and some workers.
type Size struct {
	Workers int
	RSA     bool
	// Remote keeps the state in a remote backend.
	Remote bool
	// CompactOnly leaves out the contenders that have instances for each worker, and OnNodesOnly the compact one too.
	CompactOnly, OnNodesOnly bool
}

// Options say what to measure.
type Options struct {
	Sizes []Size
	// Runs is how often each is measured; the median counts. Clusters of more than 100
	// workers are measured once, unless they are compact only.
	Runs int
	// Cap is the longest that one command may take.
	Cap time.Duration
}

// contender is one way to build the PKI.
type contender struct {
	name, config, mirror string
	// replays marks the floor, which needs an untimed run to record its answers.
	replays          bool
	compact, onNodes bool
}

// The contenders, in the order of the report.
const (
	separate = iota
	compact
	onNodes
	theirs
	floor
)

// result is one contender's figures. A step that was not reached is zero.
type result struct {
	apply, plan, addNode usage
	stateBytes           int64
	// renewalLines and renewalWarnings are what the plan prints once every leaf is due.
	renewalLines, renewalWarnings int
	capped                        bool
	// paths are the files in the user-data of a control plane and a worker.
	paths []string
}

// Run measures, and writes a Markdown table for each size.
func Run(ctx context.Context, out io.Writer, options Options) error {
	tls, err := toolbox.Require("terraform-provider-tls", "terraform")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "k8spki-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	contenders := []contender{
		separate: {name: "k8spki", config: "k8spki.tf", mirror: filepath.Join(dir, "ours")},
		compact:  {name: "compact", config: "k8spki.tf", mirror: filepath.Join(dir, "ours"), compact: true},
		onNodes:  {name: "keys on nodes", config: "k8spki.tf", mirror: filepath.Join(dir, "ours"), onNodes: true},
		theirs:   {name: "hashicorp/tls", config: "tls.tf", mirror: tls[0]},
		floor:    {name: "floor", config: "k8spki.tf", mirror: filepath.Join(dir, "floor"), replays: true},
	}
	for mirror, source := range map[string]string{contenders[separate].mirror: checkout.Path(), contenders[floor].mirror: checkout.Path("internal/dev/cmd/replay")} {
		if err := (install.Build{Source: source, Version: "0.0.1", Platform: install.Platform}).Into(ctx, mirror); err != nil {
			return err
		}
	}
	for _, size := range options.Sizes {
		runs := options.Runs
		if size.Workers > 100 && !size.CompactOnly && !size.OnNodesOnly {
			runs = 1
		}
		results, err := compare(ctx, contenders, dir, size, runs, options.Cap)
		if err != nil {
			return err
		}
		report(out, size, runs, options.Cap, results)
	}
	return nil
}

// compare returns each contender's medians. They take turns, so that a slow minute of the machine hits them alike.
func compare(ctx context.Context, contenders []contender, dir string, size Size, runs int, limit time.Duration) ([]result, error) {
	answers, err := os.MkdirTemp(dir, "answers-")
	if err != nil {
		return nil, err
	}
	all, medians := make([][]result, len(contenders)), make([]result, len(contenders))
	for run := range runs {
		for i, c := range contenders {
			if size.CompactOnly && !c.compact && !c.onNodes || size.OnNodesOnly && !c.onNodes {
				continue
			}
			env := []string{"K8SPKI_ANSWERS=" + answers}
			if c.replays && run == 0 {
				if _, err := c.measure(ctx, dir, size, limit, append(env, "K8SPKI_RECORD=1")); err != nil {
					return nil, err
				}
			}
			r, err := c.measure(ctx, dir, size, limit, env)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			all[i] = append(all[i], r)
			medians[i] = median(all[i])
		}
	}
	for i, r := range medians {
		if want := medians[compact].paths; r.paths != nil && want != nil && !slices.Equal(r.paths, want) {
			return nil, fmt.Errorf("%s delivers other files than the compact module:\n%v\n%v", contenders[i].name, r.paths, want)
		}
	}
	return medians, nil
}

func (c contender) measure(ctx context.Context, scratch string, size Size, limit time.Duration, env []string) (r result, err error) {
	dir, err := os.MkdirTemp(scratch, "run-")
	if err != nil {
		return r, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	w, err := tfrun.New(tfrun.Terraform, dir, c.mirror)
	if err != nil {
		return r, err
	}
	w.Env = append(append(w.Env, env...), fmt.Sprint("TF_VAR_rsa=", size.RSA), fmt.Sprint("TF_VAR_compact=", c.compact), fmt.Sprint("TF_VAR_on_nodes=", c.onNodes))
	files := []string{"inputs.tf", c.config}
	if c.onNodes {
		files = append(files, "rollout.tf")
		defer serveNodes(ctx, w, size)()
	}
	for _, name := range files {
		text, err := configs.ReadFile("configs/" + name)
		if err := errors.Join(err, w.Write(name, strings.Replace(string(text), "MODULE", checkout.Module(), 1))); err != nil {
			return r, err
		}
	}
	if size.Remote {
		stop, err := w.UseRemoteState()
		defer stop()
		if err != nil {
			return r, err
		}
	}
	if _, err := w.Run(ctx, "init"); err != nil {
		return r, err
	}
	for _, step := range []struct {
		into    *usage
		workers int
		args    []string
	}{
		{&r.apply, size.Workers, []string{"apply", "-auto-approve"}},
		{&r.plan, size.Workers, []string{"plan", "-detailed-exitcode"}},
		{&r.addNode, size.Workers + 1, []string{"apply", "-auto-approve"}},
	} {
		*step.into, err = watch(ctx, w, limit, append(step.args, fmt.Sprint("-var=workers=", step.workers))...)
		if r.capped = errors.Is(err, context.DeadlineExceeded); r.capped {
			return r, nil
		}
		if err != nil {
			return r, err
		}
	}
	if !c.replays {
		plan, err := w.Run(ctx, "plan", "-var=due=true", fmt.Sprint("-var=workers=", size.Workers+1))
		if err != nil {
			return r, err
		}
		r.renewalLines, r.renewalWarnings = strings.Count(plan, "\n"), strings.Count(plan, "\nWarning: ")
	}
	state, err := w.Command(ctx, "state", "pull").Output()
	if err != nil {
		return r, err
	}
	if r.stateBytes = int64(len(state)); c.onNodes {
		return r, nil // no user-data has the files
	}
	r.paths, err = deliveredPaths(w)
	return r, err
}

func deliveredPaths(w *tfrun.Workspace) ([]string, error) {
	userData, err := tfrun.Output[map[string]string](w, "user_data")
	if err != nil {
		return nil, err
	}
	root, names := filepath.Join(w.Dir, "nodes"), slices.Sorted(maps.Keys(userData))
	for _, name := range []string{names[0], names[len(names)-1]} {
		if err := controlplane.Unpack(userData[name], filepath.Join(root, name)); err != nil {
			return nil, err
		}
	}
	var paths []string
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	return paths, err
}
