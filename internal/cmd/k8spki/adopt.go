package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k8spki/terraform-provider-k8spki/examples/modules"
	"github.com/k8spki/terraform-provider-k8spki/internal/adopt"
	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/command"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

type adoptFlags struct {
	reach
	out string
}

func (a app) adoptCommand() *cobra.Command {
	var flags adoptFlags
	c := &cobra.Command{
		Use:   "adopt HOST --out DIR",
		Short: "Write the Terraform configuration that takes a running cluster over",
		Long: `Adopt asks one control plane for the cluster's nodes and settings, looks at each node with the same
login, and writes a configuration whose first apply takes the certificates over. It changes nothing
on a node, and overwrites no file. What it cannot express, it lists.

It copies the keys of the cluster's CAs into DIR/keys, with mode 0600, and has git ignore them.

` + hostHelp + `

Exit status: 0 if the configuration is ready, 1 if it lists something to do first, 2 if none was written.`,
		Example: `  k8spki adopt ubuntu@10.0.0.11 --out prod
  terraform -chdir=prod init
  terraform -chdir=prod apply`,
		RunE: func(c *cobra.Command, hosts []string) error { return a.adopt(c.Context(), hosts, flags) },
	}
	flags.register(c)
	c.Flags().StringVar(&flags.out, "out", "", "write the configuration into `DIR`, which is made if need be")
	_ = c.MarkFlagDirname("out")
	return c
}

func (a app) adopt(ctx context.Context, hosts []string, flags adoptFlags) error {
	if len(hosts) != 1 || flags.out == "" {
		return errors.New("give one control plane, from which adopt finds the other nodes, and a directory: k8spki adopt HOST --out DIR")
	}
	to, err := command.ParseSSH(hosts[0])
	if err = errors.Join(err, flags.check(), checkIsFree(flags.out)); err != nil {
		return err
	}
	options := adopt.Options{
		Host: to.Host, Shell: func(host string) audit.Shell { return flags.shell(to.To(host)) }, Command: to.ForRollout(),
		Parallel: flags.parallel, Progress: a.progress(), Clock: poll.Clock{Now: a.now}, Module: modules.Files,
	}
	if version != unreleased {
		options.Version = version
	}
	result, err := adopt.Run(ctx, options)
	if err != nil {
		return err
	}
	if err := save(flags.out, result.Files); err != nil {
		return err
	}
	p := pageFor(a.stdout)
	p.adopted(result, flags.out, to)
	if err := p.writeTo(a.stdout); err != nil || result.Obstacles == nil {
		return err
	}
	return exitStatus(statusFaults)
}

// checkIsFree comes before any node is asked for a key. Another configuration in the directory would become a part of ours.
func checkIsFree(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--out: %w; give a directory", err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{adopt.CertDir, adopt.KeyDir, adopt.ModuleDir}, name) || regexp.MustCompile(`\.(tf|tofu)(\.json)?$|\.tfstate$`).MatchString(name) {
			return fmt.Errorf("%s exists, and adopt overwrites nothing; give --out a new directory", filepath.Join(dir, name))
		}
	}
	return nil
}

// save writes all files or none.
func save(dir string, files []adopt.File) (err error) {
	var made []string
	defer func() {
		for _, path := range slices.Backward(made) {
			if err != nil {
				_ = os.Remove(path)
			}
		}
	}()
	for _, file := range files {
		path, mode, dirMode := filepath.Join(dir, filepath.FromSlash(file.Path)), layout.PublicMode, fs.FileMode(0o755)
		if strings.HasPrefix(file.Path, adopt.KeyDir+"/") {
			mode, dirMode = layout.SecretMode, 0o700
		}
		if err := errors.Join(makeDir(dir, 0o755, &made), makeDir(filepath.Dir(path), dirMode, &made)); err != nil {
			return err
		}
		opened, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		made = append(made, path)
		_, err = opened.WriteString(file.Content)
		if err = errors.Join(err, opened.Close()); err != nil {
			return err
		}
	}
	return nil
}

// makeDir is os.MkdirAll, and adds what it makes to a list.
func makeDir(dir string, mode fs.FileMode, made *[]string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir {
		return err
	}
	if err := errors.Join(makeDir(filepath.Dir(dir), mode, made), os.Mkdir(dir, mode)); err != nil {
		return err
	}
	*made = append(*made, dir)
	return nil
}

func (p *page) adopted(result adopt.Result, dir string, login command.SSH) {
	var keys, hosts []string
	roles := map[layout.Role]int{}
	for _, n := range result.Nodes {
		roles[n.Role]++
		hosts = append(hosts, shellWord(login.To(n.Host).String()))
	}
	nodes := []string{count(roles[layout.ControlPlane], "control plane")}
	if roles[layout.EtcdNode] > 0 {
		nodes = append(nodes, count(roles[layout.EtcdNode], "etcd host"))
	}
	p.paragraph("", fmt.Sprintf("Wrote %s, for %s and %s.", filepath.Join(dir, adopt.MainFile), input.List(nodes), count(roles[layout.Worker], "worker")))
	for _, file := range result.Files {
		if file.IsKey {
			keys = append(keys, filepath.Join(dir, filepath.FromSlash(file.Path)))
		}
	}
	if keys != nil {
		p.line(plain, "")
		p.paragraph("", "These are the keys of the cluster's CAs, and whoever reads them controls the cluster. They have mode 0600, and git ignores them. Every plan needs them:")
		for _, key := range keys {
			p.line(plain, "  "+printable(key))
		}
	}
	p.list(yellow, "Not in the configuration:", result.Left)
	p.list(red, "To do before the first apply:", result.Obstacles)

	p.line(plain, "")
	p.line(bold, "Next:")
	for _, verb := range []string{"init", "apply"} {
		p.line(plain, printable("  terraform -chdir="+shellWord(dir)+" "+verb))
	}
	p.line(plain, printable("  k8spki check "+strings.Join(hosts, " ")))
}

func (p *page) list(c colour, heading string, sentences []string) {
	if sentences != nil {
		p.line(plain, "")
		p.line(c, heading)
	}
	for _, sentence := range sentences {
		p.paragraph("  - ", sentence+".")
	}
}

// shellWord quotes only what needs it, since people read these commands too.
func shellWord(word string) string {
	if regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString(word) {
		return word
	}
	return userdata.QuoteShell(word)
}
