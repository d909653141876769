// Package tfrun runs real Terraform or OpenTofu in a scratch directory, cut off from the
// user's own settings and from any registry.
package tfrun

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

// Engine is the name of a program that runs configurations.
type Engine string

// The engines.
const (
	Terraform Engine = "terraform"
	OpenTofu  Engine = "tofu"
	// OldestTerraform runs only those tests whose outcome depends most on the engine.
	OldestTerraform Engine = toolbox.OldestTerraform
)

// Requirements is the block that a configuration needs to use the provider.
const Requirements = `terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}
`

// Workspace is a working directory.
type Workspace struct {
	Dir string
	// Env holds further variables, which win over all others.
	Env []string

	program string
}

// New prepares dir for an engine that takes providers from these filesystem mirrors alone.
func New(engine Engine, dir string, mirrors ...string) (*Workspace, error) {
	program, err := toolbox.Program(string(engine))
	if err != nil {
		return nil, err
	}
	w := &Workspace{Dir: dir, program: program, Env: []string{"TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "cli.tfrc")}}
	return w, w.UseMirrors(mirrors...)
}

// UseMirrors sets where providers come from.
func (w *Workspace) UseMirrors(mirrors ...string) error {
	config := "provider_installation {\n"
	for _, mirror := range mirrors {
		config += fmt.Sprintf("  filesystem_mirror {\n    path = %q\n  }\n", mirror)
	}
	return w.Write("cli.tfrc", config+"}\n")
}

// Write puts a file into the directory.
func (w *Workspace) Write(name, content string) error {
	path := filepath.Join(w.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// Command prepares a command. If ctx ends, the engine is interrupted so that it stops its providers.
func (w *Workspace) Command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, w.program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TF_") || strings.HasPrefix(v, "KUBE") })
	command.Env = slices.Concat(inherited, []string{"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color"}, w.Env)
	command.Dir, command.WaitDelay = w.Dir, 10*time.Second
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	return command
}

// Run returns all that a command printed, also with its error.
func (w *Workspace) Run(ctx context.Context, args ...string) (string, error) {
	text, err := w.Command(ctx, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(w.program), strings.Join(args, " "), err, tail(text))
	}
	return string(text), err
}

func tail(text []byte) []byte {
	const most = 4000
	if at := bytes.Index(text, []byte("Error: ")); at >= 0 {
		return text[at:min(len(text), at+most)]
	}
	return text[max(0, len(text)-most):]
}

// Output decodes a root output from the state.
func Output[T any](w *Workspace, name string) (T, error) {
	var (
		value T
		state struct {
			Outputs map[string]struct{ Value json.RawMessage }
		}
	)
	text, err := os.ReadFile(filepath.Join(w.Dir, StateFile))
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return value, err
	}
	if err := json.Unmarshal(state.Outputs[name].Value, &value); err != nil {
		return value, fmt.Errorf("output %q: %w", name, err)
	}
	return value, nil
}
