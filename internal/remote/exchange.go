// Package remote holds what the transports below it share. They are the only part of the
// provider that opens a connection or starts a process.
//
// A transport starts `sh` on a node, connects it to an Exchange, and returns that one's Outcome.
package remote

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

const (
	// MaxStdout is the most that a script may print.
	MaxStdout = 32 << 20
	// MaxStderr is how much of the end of standard error is kept.
	MaxStderr = 64 << 10

	maxQuotedOutput = 600
)

// wrapper takes a nonce and a quoted script.
//
//   - The braces make sh read all of it first, so that input which is cut short runs nothing.
//   - eval is built in, which keeps the script out of the process list.
//   - The marks part the script's output from a login's banners, and tell how far it came. They
//     also carry its exit code, which many programs lose or mix up with their own.
//   - The relays go on reading once the connection is gone. Otherwise SIGPIPE would end a
//     renewal between stopping a component and seeing it come back.
const wrapper = `set +evx; k8spki_nonce=%s
if [ -t 0 ]; then echo "$k8spki_nonce:terminal"; exit 1; fi
{
trap '' HUP
k8spki_relay() { cat 2>/dev/null || cat >/dev/null; }
echo "$k8spki_nonce:out"
echo "$k8spki_nonce:err" >&2
{ { (eval %s) </dev/null; echo "$k8spki_nonce:exit:$?."; } 2>&1 >&3 3>&- | k8spki_relay >&2; } 3>&1 | k8spki_relay
exit
}
`

// ErrNotStarted is the Outcome of a script of which nothing ran.
var ErrNotStarted = errors.New("the script did not start")

// Exchange is one run of one script.
type Exchange struct {
	nonce, script string
	stdout        head
	stderr        tail
}

// NewExchange prepares a run.
func NewExchange(script string) *Exchange { return &Exchange{nonce: rand.Text(), script: script} }

// Streams are for the `sh` on the node.
func (e *Exchange) Streams() (stdin io.Reader, stdout, stderr io.Writer) {
	return strings.NewReader(fmt.Sprintf(wrapper, e.nonce, userdata.QuoteShell(e.script))), &e.stdout, &e.stderr
}

// Outcome may be called once nothing writes to the streams any more. ended says why that is;
// it matters only if the script was not seen to finish.
func (e *Exchange) Outcome(ended error) (rollout.Result, error) {
	all := e.stdout.kept.String()
	_, stdout, started := strings.Cut(all, e.nonce+":out\n")
	stdout, status, _ := strings.Cut(stdout, e.nonce+":exit:")
	status, _, finished := strings.Cut(status, ".")
	code, err := strconv.Atoi(status)
	stderr := string(e.stderr.end())
	if _, own, found := strings.Cut(stderr, e.nonce+":err\n"); found {
		stderr = own
	}
	switch {
	case strings.Contains(all, e.nonce+":terminal"):
		return rollout.Result{}, errors.New("the node's shell was given a terminal, which would echo keys; run it without one, as `ssh -T` does")
	case strings.Contains(all, e.nonce+":err\n"):
		return rollout.Result{}, errors.New("the node's standard error arrives mixed into its standard output; keep the two apart")
	case e.stdout.overflowed:
		return rollout.Result{}, classified{fmt.Errorf("the node printed more than the limit of %d MiB; check what its login shell prints", MaxStdout>>20), rollout.ErrTooLarge}
	case !started:
		return rollout.Result{}, fmt.Errorf("%w: %w%s", ErrNotStarted, ended, e.quote(all+"\n"+stderr))
	case !finished || err != nil:
		return rollout.Result{}, fmt.Errorf("%w while the script ran%s; it goes on by itself if the node is up, so apply again to learn its outcome", ended, e.quote(stderr))
	}
	return rollout.Result{Stdout: stdout, Stderr: stderr, ExitCode: code}, nil
}

// CutOff is the Outcome of a run whose output may not all have arrived. The script may then have
// started although nothing says so.
func (e *Exchange) CutOff(why error) (rollout.Result, error) {
	result, err := e.Outcome(why)
	if errors.Is(err, ErrNotStarted) {
		err = fmt.Errorf("%w before the node answered%s; the script may have started, so apply again to learn its outcome",
			why, e.quote(e.stdout.kept.String()+"\n"+string(e.stderr.end())))
	}
	return result, err
}

// encodedWord is as long as the shortest secret, that of a bootstrap token.
var encodedWord = regexp.MustCompile(`[A-Za-z0-9+/=]{16,}`)

// quote shows the end of some output. A program may repeat its input, so whatever could be a
// secret from the script is left out.
func (e *Exchange) quote(output string) string {
	output = encodedWord.ReplaceAllStringFunc(output[max(0, len(output)-4*maxQuotedOutput):], func(word string) string {
		if strings.Contains(e.script, word) {
			return "…"
		}
		return word
	})
	output = strings.Join(strings.Fields(strings.ReplaceAll(output, "PRIVATE KEY", "…")), " ")
	if output == "" {
		return ""
	}
	return fmt.Sprintf(" (last output: %q)", strings.ToValidUTF8(output[max(0, len(output)-maxQuotedOutput):], ""))
}

// head keeps the first MaxStdout bytes that are written to it.
type head struct {
	kept       bytes.Buffer
	overflowed bool
}

func (h *head) Write(data []byte) (int, error) {
	if h.overflowed = h.overflowed || h.kept.Len()+len(data) > MaxStdout; !h.overflowed {
		h.kept.Write(data)
	}
	return len(data), nil
}

// tail keeps the last MaxStderr bytes that are written to it.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	if t.kept = append(t.kept, data...); len(t.kept) > 2*MaxStderr {
		t.kept = append(t.kept[:0], t.end()...)
	}
	return len(data), nil
}

func (t *tail) end() []byte { return t.kept[max(0, len(t.kept)-MaxStderr):] }
