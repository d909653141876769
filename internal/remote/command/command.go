// Package command reaches nodes through a program of the user's, such as ssh with a
// ProxyCommand, gcloud or tsh.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// lingering is how long a program's children may hold its output open after it has ended, as
// an ssh ControlMaster does.
const lingering = time.Second

// noConnection is the exit status by which ssh, and what wraps it, says so.
const noConnection = 255

const contract = "it must run its standard input with `sh`, as root, on the node in K8SPKI_NODE or K8SPKI_ADDRESS"

// Transport starts the program once for each script.
type Transport struct{ words []string }

// New takes a program and its arguments. It looks at no file.
func New(words []string) (*Transport, error) {
	if len(words) == 0 || input.Trim(words[0]) == "" {
		return nil, errors.New("the command is empty; give a program and its arguments: " + contract)
	}
	words = slices.Clone(words)
	words[0] = input.Trim(words[0])
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsRune(word, 0) }) {
		return nil, errors.New("the command holds a NUL character, which no program can be given; remove it")
	}
	if program, _, spaced := strings.Cut(words[0], " "); spaced && !strings.ContainsAny(program, `/\`) {
		return nil, errors.New(`the first item is a whole command line, and no shell splits it; give each word as an item, or write ["sh", "-c", "…"]`)
	}
	return &Transport{words}, nil
}

// Check reports whether the program can be started.
func (t *Transport) Check() error {
	if _, err := exec.LookPath(t.words[0]); err != nil {
		return fmt.Errorf("the program %s cannot be started (%w); install it where Terraform runs, or give its path", input.Quote(t.words[0]), errors.Unwrap(err))
	}
	return nil
}

// Run implements rollout.Transport.
func (t *Transport) Run(ctx context.Context, target rollout.Target, script string) (rollout.Result, error) {
	if err := t.Check(); err != nil {
		return rollout.Result{}, remote.NoRoute(err)
	}
	exchange := remote.NewExchange(script)
	program := exec.CommandContext(ctx, t.words[0], t.words[1:]...)
	program.Env = append(os.Environ(), "K8SPKI_NODE="+target.Name, "K8SPKI_ADDRESS="+target.Address)
	program.Stdin, program.Stdout, program.Stderr = exchange.Streams()
	program.WaitDelay = lingering
	detach(program)

	ran := program.Run()
	if ended := remote.Ended(ctx); ended != nil {
		return exchange.CutOff(ended)
	}
	if program.ProcessState == nil {
		return rollout.Result{}, remote.NoRoute(fmt.Errorf("the command cannot be started (%w); check that it is a program for this machine, or has a #! line", ran))
	}
	result, err := exchange.Outcome(fmt.Errorf("the command ended with %s", program.ProcessState))
	if errors.Is(err, remote.ErrNotStarted) {
		if err = fmt.Errorf("%w; %s", err, contract); slices.Contains([]int{noConnection, remote.NoLoginStatus}, program.ProcessState.ExitCode()) {
			err = remote.Unreachable(err)
		}
	}
	return result, err
}
