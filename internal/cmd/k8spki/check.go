package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/command"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/tree"
)

func formats() map[string]func(io.Writer, audit.Report) error {
	return map[string]func(io.Writer, audit.Report) error{"table": writeTable, "json": writeJSON, "prometheus": writePrometheus}
}

type checkFlags struct {
	reach
	roots                []string
	output, earlyRenewal string
}

func (a app) checkCommand() *cobra.Command {
	var flags checkFlags
	c := &cobra.Command{
		Use:   "check (HOST... | --root DIR)",
		Short: "List a cluster's certificates, and every fault with its remedy",
		Long: `Check lists each certificate that the nodes use, who reads it and how long it has left, and then
every fault with its remedy. Give it all nodes of one cluster, since it also compares them.
It changes nothing, and no key leaves a node.

` + hostHelp + fmt.Sprintf(`

DIR stands for a node's /. No link leads out of it, and a file over %d MiB is refused.

Exit status: 0 if all is sound, 1 if there are faults, 2 if a host could not be looked at.`, node.MaxFile>>20),
		Example: `  # A whole cluster
  k8spki check ubuntu@10.0.0.11 ubuntu@10.0.0.12 ubuntu@10.0.0.13 ubuntu@10.0.0.21

  # Every Node that kubectl knows
  k8spki check $(kubectl get nodes --output 'jsonpath={.items[*].metadata.name}')

  # A backup, or the disk of a node that does not boot
  k8spki check --root /mnt/cp-1

  # For node_exporter's textfile collector
  k8spki check --output prometheus cp-1 cp-2 cp-3 >k8spki.prom`,
		RunE: func(c *cobra.Command, hosts []string) error { return a.check(c.Context(), hosts, flags) },
	}
	flags.register(c)
	c.Flags().StringArrayVar(&flags.roots, "root", nil, "look at the files in `DIR`, in place of a host; may be repeated")
	c.Flags().StringVarP(&flags.output, "output", "o", "table", "the `format`: table, json or prometheus")
	c.Flags().StringVar(&flags.earlyRenewal, "early-renewal", "", "a leaf is due with this `duration` left, such as 30d (default: a third of its life, or of a year)")
	withoutFiles(c, "early-renewal")
	_ = c.MarkFlagDirname("root")
	_ = c.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(slices.Sorted(maps.Keys(formats())), cobra.ShellCompDirectiveNoFileComp))
	return c
}

// target is a host or a directory, and how to look at it.
type target struct {
	name string
	look func(context.Context) (*node.State, error)
}

func (a app) check(ctx context.Context, hosts []string, flags checkFlags) error {
	write := formats()[strings.ToLower(input.Trim(flags.output))]
	if write == nil {
		return fmt.Errorf("--output cannot be %s; use table, json or prometheus", input.Quote(flags.output))
	}
	var options audit.Options
	if flags.earlyRenewal != "" {
		early, err := input.ParseLife(flags.earlyRenewal)
		if err != nil {
			return fmt.Errorf("--early-renewal: %w", err)
		}
		options.EarlyRenewal = &early
	}
	targets, err := flags.targets(hosts)
	if err = errors.Join(err, flags.check()); err != nil {
		return err
	}

	observed := a.lookAtAll(ctx, targets, flags.parallel)
	if err := ctx.Err(); err != nil {
		return err
	}
	options.Now = a.now()
	report := audit.Run(observed, options)
	switch err := write(a.stdout, report); {
	case err != nil:
		return err
	case report.Incomplete():
		return exitStatus(statusFailed)
	case len(report.Faults) > 0:
		return exitStatus(statusFaults)
	}
	return nil
}

// targets has each once, in the order in which they were given.
func (f checkFlags) targets(hosts []string) (targets []target, _ error) {
	add := func(t target) {
		if !slices.ContainsFunc(targets, func(other target) bool { return other.name == t.name }) {
			targets = append(targets, t)
		}
	}
	for text := range input.SplitList(strings.Join(hosts, ",")) {
		to, err := command.ParseSSH(text)
		if err != nil && strings.ContainsAny(text, "/") {
			err = fmt.Errorf("%w; a directory goes after --root", err)
		}
		if err != nil {
			return nil, err
		}
		add(target{to.String(), func(ctx context.Context) (*node.State, error) { return audit.Observe(ctx, f.shell(to)) }})
	}
	for _, dir := range f.roots {
		add(target{dir, func(context.Context) (*node.State, error) { return readTree(dir) }})
	}
	if targets == nil {
		return nil, errors.New("name the cluster's hosts, or a directory with --root; see `k8spki check --help`")
	}
	return targets, nil
}

func readTree(dir string) (*node.State, error) {
	root, err := tree.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return audit.Read(root)
}

func (a app) lookAtAll(ctx context.Context, targets []target, parallel int) []audit.Host {
	var (
		hosts    = make([]audit.Host, len(targets))
		progress = a.progress()
		done     atomic.Int64
		group    errgroup.Group
	)
	progress(0, len(targets))
	group.SetLimit(parallel)
	for i, t := range targets {
		group.Go(func() error {
			hosts[i] = audit.Host{Name: t.name, SeenAt: a.now()}
			hosts[i].State, hosts[i].Err = t.look(ctx)
			progress(int(done.Add(1)), len(targets))
			return nil
		})
	}
	_ = group.Wait() // each host has its own error
	return hosts
}
