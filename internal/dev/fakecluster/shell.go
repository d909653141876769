package fakecluster

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

//go:embed prelude.sh
var prelude string

// programs are all that a script finds on its PATH. No script has one of them open a connection or send a signal.
const programs = `awk base64 basename cat chmod chown cmp cp cut dirname flock grep head id ln ls mkdir mktemp mv od openssl readlink rm rmdir
	sed sha256sum sort stat tail touch tr uniq wc`

func linkPrograms(dir string) error {
	errs := []error{os.Mkdir(dir, 0o755)}
	for name := range strings.FieldsSeq(programs) {
		path, err := exec.LookPath(name)
		errs = append(errs, err, os.Symlink(path, dir+"/"+name))
	}
	return errors.Join(errs...)
}

// ReplaceProgram has every node run some commands before the real program, or lack it if there are none.
func (c *Cluster) ReplaceProgram(name, commands string) (restore func()) {
	path := c.dir + "/bin/" + name
	target, err := os.Readlink(path)
	must(errors.Join(err, os.Remove(path)))
	if commands != "" {
		must(os.WriteFile(path, []byte("#!/bin/sh\n"+commands+"\nexec "+target+` "$@"`), 0o755))
	}
	return func() { must(errors.Join(os.RemoveAll(path), os.Symlink(target, path))) }
}

// output is what a stand-in for a program prints, and its exit status.
type output struct {
	stdout, stderr string
	status         int
}

func failed(status int, format string, args ...any) output {
	return output{status: status, stderr: fmt.Sprintf(format+"\n", args...)}
}

// Sh runs commands on the node, as an operator would.
func (n *Node) Sh(ctx context.Context, commands string) (rollout.Result, error) {
	return n.run(ctx, Script{Text: commands})
}

func (n *Node) run(ctx context.Context, script Script) (rollout.Result, error) {
	exchange, err := os.MkdirTemp(n.cluster.dir, "exchange")
	must(err)
	defer func() { _ = os.RemoveAll(exchange) }()
	must(os.WriteFile(exchange+"/script", []byte(prelude+script.Text), 0o600))
	if script.Name == "join" {
		defer n.standInForKubeadmScript()()
	}
	calls, callsEnd, err := os.Pipe()
	must(err)
	answersEnd, answers, err := os.Pipe()
	must(err)

	var stdout, stderr bytes.Buffer
	sh := exec.CommandContext(ctx, "/bin/sh", exchange+"/script")
	sh.Env = []string{"PATH=" + n.cluster.dir + "/bin", "K8SPKI_ROOT=" + n.Root, "FAKE_EXCHANGE=" + exchange, "TMPDIR=" + exchange}
	sh.Dir, sh.Stdout, sh.Stderr, sh.WaitDelay = n.Root, &stdout, &stderr, time.Minute
	sh.ExtraFiles = []*os.File{3: callsEnd, 4: answersEnd} // descriptors 6 and 7
	n.locked(n.settle)
	err = sh.Start()
	_, _ = callsEnd.Close(), answersEnd.Close()
	n.answerCalls(calls, answers, exchange)
	_, _ = calls.Close(), answers.Close()
	if err != nil {
		return rollout.Result{}, err
	}
	_ = sh.Wait()
	n.locked(func() { n.stampFiles(); n.settle() })
	if sh.ProcessState.ExitCode() < 0 {
		return rollout.Result{}, errors.Join(errors.New("the connection was lost"), ctx.Err())
	}
	return rollout.Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: sh.ProcessState.ExitCode()}, nil
}

func (n *Node) locked(do func()) {
	n.cluster.mutex.Lock()
	defer n.cluster.mutex.Unlock()
	do()
}

// answerCalls serves prelude.sh until the script has ended.
func (n *Node) answerCalls(calls, answers *os.File, exchange string) {
	reader := bufio.NewReader(calls)
	word := func() string {
		text, _ := reader.ReadString(0)
		return strings.TrimSuffix(text, "\x00")
	}
	for {
		count, err := strconv.Atoi(word())
		if err != nil {
			return
		}
		args := make([]string, count)
		for i := range args {
			args[i] = word()
		}
		out, done := fileCommand(args[0], args[1:])
		if args[0] == "openssl" {
			out = n.cluster.openssl(args[1:])
		} else if !done {
			n.locked(func() { out = n.call(args[0], args[1:], exchange+"/input") })
		}
		prints := ""
		if out.stdout+out.stderr != "" {
			// A new file each time, since truncating one makes ext4 write it out.
			_ = os.Remove(exchange + "/answer")
			commands := "printf %s " + userdata.QuoteShell(out.stdout) + "\nprintf %s " + userdata.QuoteShell(out.stderr) + " >&2\n"
			must(os.WriteFile(exchange+"/answer", []byte(commands), 0o600))
			prints = "yes"
		}
		_, _ = fmt.Fprintln(answers, out.status, prints)
	}
}

// standInForKubeadmScript is needed because a function cannot take the place of a path, and the
// real script works on the real /etc/kubernetes.
func (n *Node) standInForKubeadmScript() (restore func()) {
	if !n.Has(kubeadmScript) {
		return func() {}
	}
	original, mode := n.Read(kubeadmScript), n.Mode(kubeadmScript)
	n.WriteWithMode(kubeadmScript, "#!/bin/sh\n"+prelude+"fake_call kubeadm.sh \"${K8SPKI_ETCD_MEMBERS:-}\"\nexit\n"+original, mode)
	return func() { n.WriteWithMode(kubeadmScript, original, mode) }
}
