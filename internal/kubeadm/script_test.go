package kubeadm

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// standIns take the place of the node's programs, and a sleep moves the clock. Each of the files
// curl, published, ip and kubeadm lists the exit codes to come, the last of which repeats.
const standIns = `
next() { read -r code rest <"$ROOT/$1"; [ -z "$rest" ] || echo "$rest" >"$ROOT/$1"; return "$code"; }
curl() { case $* in */version) next curl ;; *) next published ;; esac; }
ip() { next ip && echo inet; }
systemctl() { :; }
now=0
date() { echo $now; }
sleep() { now=$((now + $1)); }
kubeadm() {
  [ "$1" = version ] && return
  echo "$*" | sed 's/ --co.*//' >>"$ROOT/calls"
  [ "$2" = phase ] && return
  next kubeadm
  code=$?
  # Code 2 is a failed preflight check, and 3 a failure before the kubelet has started.
  [ $code = 2 ] || { mkdir -p manifests; : >manifests/kube-apiserver.yaml; }
  [ $code -ge 2 ] || : >"$ROOT/var/lib/kubelet/kubeadm-flags.env"
  return $code
}
`

type machine struct {
	*testing.T
	root, script string
}

func newMachine(t *testing.T, node string, changes ...string) machine {
	m := machine{t, t.TempDir(), mustRender(t, changes...).Nodes.Get(node, "script").Text()}
	for _, path := range append((&cluster{caKeys: true, layout: layout.Kubeadm()}).roots(), kubeletConfig) {
		m.write(path, "content")
	}
	for _, program := range []string{"curl", "published", "ip", "kubeadm"} {
		m.write(program, "0")
	}
	if node == "cp-1" {
		m.write("curl", "7")
	}
	return m
}

func (m machine) write(path, content string) {
	path = filepath.Join(m.root, path)
	fixture.OK(m, os.MkdirAll(filepath.Dir(path), 0o755))
	fixture.OK(m, os.WriteFile(path, []byte(content+"\n"), 0o600))
}

// run asserts the script's exit code, a phrase that it says, and its calls of kubeadm.
func (m machine) run(code int, phrase string, calls ...string) {
	m.Helper()
	m.write("calls", "")
	moved := strings.NewReplacer("/etc/kubernetes", m.root+"/etc/kubernetes", "/var/lib/kubelet", m.root+"/var/lib/kubelet").Replace(m.script)
	command := exec.CommandContext(m.Context(), "sh", "-c", standIns+moved, "kubeadm.sh", "--v=1")
	command.Env = []string{"ROOT=" + m.root, "PATH=" + filepath.Dir(fixture.Program(m, "flock")) + ":" + os.Getenv("PATH")}
	said, _ := command.CombinedOutput()
	fixture.Equal(m, "the exit code after "+string(said), command.ProcessState.ExitCode(), code)
	fixture.Says(m, string(said), phrase)
	fixture.Equal(m, "kubeadm's arguments", strings.TrimSpace(string(fixture.Must(os.ReadFile(m.root+"/calls")))), strings.Join(calls, "\n"))
}

const founding, joining = "init --skip-token-print --v=1", "join --v=1"

func TestEveryScriptPassesShellcheck(t *testing.T) {
	for _, mode := range []string{withPool, "issue_on_node: true"} {
		nodes := mustRender(t, mode).Nodes
		for _, name := range nodes.Names() {
			consumer.Shellcheck(t, nodes.Get(name, "script").Text())
		}
	}
}

func TestTheScriptRunsKubeadmOnce(t *testing.T) {
	for node, call := range map[string]string{"cp-1": founding, "cp-2": joining, "w-1": joining, "pool": joining} {
		m := newMachine(t, node, withPool)
		m.run(0, "", call)
		m.write("curl", "0")
		m.run(0, "already in the cluster")
	}
	newMachine(t, "cp-2", "issue_on_node: true").run(0, "", "init phase kubeconfig admin", joining)
}

func TestTheScriptLetsKubeadmInventNoRoot(t *testing.T) {
	for _, path := range strings.Fields("ca.crt ca.key etcd/ca.crt etcd/ca.key front-proxy-ca.crt front-proxy-ca.key sa.key") {
		for _, node := range []string{"cp-1", "cp-2"} {
			m := newMachine(t, node, "issue_on_node: true")
			fixture.OK(t, os.Remove(m.root+"/etc/kubernetes/pki/"+path))
			m.run(2, path+" is gone")
		}
	}
}

func TestTheScriptFoundsNoSecondCluster(t *testing.T) {
	for _, answers := range []string{"0", "7 28 35 7 0 7", "6 6 0"} {
		m := newMachine(t, "cp-1")
		m.write("curl", answers)
		m.run(2, "a cluster answers at api.example.com:6443")
	}
	for _, blind := range []string{"6", "127"} {
		m := newMachine(t, "cp-1")
		m.write("curl", blind)
		m.run(3, "curl to resolve api.example.com")
	}
	// Another may have been founded since an attempt that started nothing.
	m := newMachine(t, "cp-1")
	m.write("kubeadm", "3")
	m.run(1, "", founding)
	m.write("curl", "0")
	m.run(2, "a cluster answers")
}

func TestTheScriptWaitsWithALimit(t *testing.T) {
	m := newMachine(t, "w-1", `workers.w-1.addresses: [192.0.2.21, "fd00::21"]`)
	m.write("ip", "0 1")
	m.run(3, "address fd00::21")
	m.write("ip", "1 1 0")
	m.write("curl", "7")
	m.run(3, "an API server at api.example.com:6443")
	m.write("curl", "6 7 28 0")
	m.run(0, "", joining)
}

func TestTheScriptGoesOnFromAFailure(t *testing.T) {
	const unchecked = " --skip-phases=preflight"
	m := newMachine(t, "cp-1")
	m.write("kubeadm", "2 1 0")
	m.run(1, "", founding)
	m.run(1, "", founding)
	m.write("curl", "0") // its own API server
	m.run(0, "", founding+unchecked)

	m = newMachine(t, "cp-1")
	m.write("kubeadm", "2")
	m.run(1, "", founding)
	m.write("/var/lib/kubelet/kubeadm-flags.env", "from a kubeadm that was run by hand")
	m.run(0, "already in the cluster")

	m = newMachine(t, "cp-2")
	m.write("kubeadm", "2 3 1 0")
	m.run(0, "trying again", joining, joining, joining+unchecked, joining+" --skip-phases=kubelet-start"+unchecked)

	// Failures count only once the cluster is ready for a join.
	m = newMachine(t, "w-1")
	m.write("kubeadm", "2")
	m.write("published", "22 22 0")
	m.run(1, "remove the cause", strings.TrimSpace(strings.Repeat(joining+"\n", 2+8)))
}
