//go:build linux

package command_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/command"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func run(ctx context.Context, script string, words ...string) (rollout.Result, error) {
	transport, err := command.New(words)
	if err != nil {
		return rollout.Result{}, err
	}
	return transport.Run(ctx, rollout.Target{Name: "a'b $(echo c)", Address: "`echo d`; e"}, script)
}

func TestNamesAndAddressesStayText(t *testing.T) {
	t.Parallel()
	got, err := run(t.Context(), `printf '%s|%s' "$K8SPKI_NODE" "$K8SPKI_ADDRESS"; echo note >&2; exit 4`, " sh\n", "-s")
	fixture.OK(t, err)
	fixture.Equal(t, "the result", got, rollout.Result{Stdout: "a'b $(echo c)|`echo d`; e", Stderr: "note\n", ExitCode: 4})
}

func TestTheScriptIsInNoCommandLineOrEnvironment(t *testing.T) {
	t.Parallel()
	got, err := run(t.Context(), "# a-secret-of-the-script\nread -r self _ _ parent _ </proc/self/stat; for p in $self $parent $$; do cat /proc/$p/cmdline /proc/$p/environ; done", "sh")
	fixture.OK(t, err)
	fixture.Says(t, got.Stdout, "K8SPKI_NODE=")
	fixture.Omits(t, got.Stdout, "a-secret-of-the-script")
}

func TestFaultsNameCauseAndRemedy(t *testing.T) {
	t.Parallel()
	text := filepath.Join(t.TempDir(), "text")
	fixture.OK(t, os.WriteFile(text, []byte("no program\n"), 0o700))
	for name, c := range map[string]struct {
		words       []string
		says        []string
		unreachable bool
	}{
		"empty":       {nil, []string{"the command is empty"}, false},
		"blank":       {[]string{" "}, []string{"the command is empty"}, false},
		"one string":  {[]string{"ssh host sh"}, []string{"whole command line", `["sh", "-c"`}, false},
		"NUL":         {[]string{"sh", "\x00"}, []string{"NUL"}, false},
		"missing":     {[]string{text + "-missing"}, []string{"cannot be started", "install it"}, false},
		"no program":  {[]string{text}, []string{"cannot be started", "#!"}, false},
		"does naught": {[]string{"true"}, []string{"did not start", "exit status 0", "must run its standard input"}, false},
		"no route":    {[]string{"sh", "-c", "echo TargetNotConnected >&2; exit 255"}, []string{"did not start", "exit status 255", "TargetNotConnected"}, true},
		"booting":     {[]string{"sh", "-c", "echo System is booting up >&2; exit 254"}, []string{"did not start", "System is booting up"}, true},
		"sudo":        {[]string{"sh", "-c", "echo a password is required >&2; exit 1"}, []string{"did not start", "a password is required"}, false},
		"drops":       {[]string{"sh", "-c", "sh | head -n 1; exit 255"}, []string{"exit status 255 while the script ran", "apply again"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := run(t.Context(), "echo done", c.words...)
			fixture.Refused(t, err, c.says...)
			if errors.Is(err, rollout.ErrUnreachable) != c.unreachable {
				t.Errorf("got %q, want it to be ErrUnreachable: %t", err, c.unreachable)
			}
		})
	}
}

func TestATerminalIsRefused(t *testing.T) {
	t.Parallel()
	// script(1) gives its command a terminal, as `ssh -t` does.
	_, err := run(t.Context(), "# a-secret-of-the-script", fixture.Program(t, "script"), "--quiet", "--command", "sh", os.DevNull)
	fixture.Refused(t, err, "was given a terminal", "ssh -T")
	fixture.Omits(t, err.Error(), "a-secret-of-the-script")
}

func TestAnInterruptEndsTheProgramsChildren(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	fixture.OK(t, syscall.Mkfifo(pipe, 0o600))
	ctx, interrupt := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := run(ctx, "", "sh", "-c", `sleep 3600 >"$0" & wait`, pipe)
		failed <- err
	}()
	held := fixture.Must(os.Open(pipe)) // returns once the child has opened it
	defer func() { _ = held.Close() }()
	interrupt()
	fixture.Must(io.ReadAll(held)) // returns once the child has ended
	err := <-failed
	fixture.Refused(t, err, "interrupted")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %q, want it to match context.Canceled", err)
	}
}
