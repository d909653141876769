package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/command"
)

const hostHelp = `HOST is [USER@]HOST[:PORT], or a name in your ssh configuration. The system's ssh must log in
there without a prompt, as root or as a user who may use sudo without a password.`

// reach is the flags of a command that visits hosts.
type reach struct {
	parallel int
	timeout  time.Duration
}

func (r *reach) register(c *cobra.Command) {
	c.Flags().IntVar(&r.parallel, "parallel", 50, "how many hosts to look at at once")
	c.Flags().DurationVar(&r.timeout, "timeout", 2*time.Minute, "how long to wait for each answer of a host")
	withoutFiles(c, "parallel", "timeout")
	c.ValidArgsFunction = completeHosts
}

func (r *reach) check() error {
	if r.parallel < 1 {
		return fmt.Errorf("--parallel is %d; give 1 or more", r.parallel)
	}
	if r.timeout <= 0 {
		return errors.New(`--timeout is not above zero; give one such as "30s"`)
	}
	return nil
}

func (r *reach) shell(to command.SSH) audit.Shell {
	return func(ctx context.Context, script string) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		return to.Output(ctx, script)
	}
}

// withoutFiles keeps a shell from offering file names for some flags.
func withoutFiles(c *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = c.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions) // it fails only for a flag that is not there
	}
}

// completeHosts offers the names in the user's ssh configuration.
func completeHosts(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	home, _ := os.UserHomeDir()
	config, _ := os.ReadFile(filepath.Join(home, ".ssh", "config"))
	for _, line := range regexp.MustCompile(`(?im)^\s*Host[ \t=]+([^#\n]*)`).FindAllStringSubmatch(string(config), -1) {
		for name := range strings.FieldsSeq(line[1]) {
			if strings.HasPrefix(name, typed) && !strings.ContainsAny(name, "*?!") {
				names = append(names, name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
