// Command k8spki is for what comes before a plan: it checks a cluster's certificates, writes the
// configuration that takes a cluster over, and lets people in with certificates from a key store.
//
// It holds only flags and output. The work is in packages audit, adopt and remote/login.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release.
var version = unreleased

const unreleased = "dev"

// The exit statuses.
const (
	statusSound = iota
	statusFaults
	statusFailed
)

// exitStatus is the error of a command that has said all that there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// app is what the commands have of the world around them.
type app struct {
	stdout, stderr io.Writer
	now            func() time.Time
}

func main() {
	// ssh runs in a session of its own, so an interrupt reaches it only through the context.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := app{os.Stdout, os.Stderr, time.Now}.run(ctx, os.Args[1:])
	stop()
	os.Exit(status)
}

func (a app) run(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:   "k8spki",
		Short: "Check a Kubernetes cluster's certificates, and hand them over to Terraform",
		Example: `  # What is wrong with this cluster's certificates?
  k8spki check cp-1 cp-2 cp-3 worker-1

  # Write the configuration that takes it over
  k8spki adopt cp-1 --out prod`,
		Version: version, SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(a.checkCommand(), a.adoptCommand(), a.kubeconfigCommand(), a.credentialCommand())
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.SetArgs(append([]string{}, args...))
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	err := root.ExecuteContext(ctx)
	if status, isStatus := errors.AsType[exitStatus](err); isStatus {
		return int(status)
	}
	if ctx.Err() != nil && err != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		a.warn(err)
		return statusFailed
	}
	return statusSound
}

func (a app) warn(err error) { _, _ = fmt.Fprintln(a.stderr, "k8spki:", printableLines(err.Error())) }
