package node_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const awkwardPath = "/new dir/it's $(id)\n.x\\n*"

func TestRenewalTouchesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	request := cluster.Node(layout.ControlPlane)
	n := newMachine(t, build(t, request))
	untouched := fixture.Must(os.Stat(n.root + pkiDir + "ca.crt"))

	request.Certificates[0], request.Kubeconfigs[0], request.Kubeconfigs[2] = cluster.Leaf("apiserver"), cluster.Kubeconfig("admin"), cluster.Kubeconfig("scheduler")
	request.ExtraFiles = map[string]string{awkwardPath: "{{ é\x00", "/.hidden": "'\n. ./bundle.sh\n"}
	next := build(t, request)
	consumer.Shellcheck(t, node.RenewScript(next))
	fixture.Equal(t, "restarted", n.renew(next), "kube-apiserver kube-scheduler")
	n.holds("the new files", filesOf(next))
	if !os.SameFile(untouched, fixture.Must(os.Stat(n.root+pkiDir+"ca.crt"))) {
		t.Error("ca.crt was replaced, although it has not changed")
	}
	fixture.Equal(t, "a second run", n.ends(0, node.RenewScript(next)).stderr, "k8spki: up to date\n")
	fixture.Equal(t, "restarted on request", n.renew(next, "K8SPKI_ALSO_RESTART=kubelet etcd"), "etcd kubelet")
	n.holds("the files after it", filesOf(next))
}

func TestAModeArrivesAloneAndAnOwnerStays(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	request := cluster.Node(layout.Worker)
	request.ExtraFiles = map[string]string{"/etc/tool": "text"}
	n := newMachine(t, build(t, request))
	fixture.OK(t, os.Chmod(n.root+pkiDir+"kubelet.key", 0o644))
	request.FileModes = map[string]string{"/etc/tool": "0755"}
	fixture.Equal(t, "restarted", n.renew(build(t, request)), "")
	n.holds("the new modes", filesOf(build(t, request)))

	// Without root a file can only be given to another of the user's groups.
	owner := "12:34"
	if groups := fixture.Must(os.Getgroups()); os.Geteuid() != 0 {
		owner = fmt.Sprint(os.Geteuid(), ":", append([]int{os.Getegid()}, groups...)[len(groups)])
	}
	consumer.Run(t, "", "chown", owner, n.root+pkiDir+"kubelet.key")
	n.renew(build(t, cluster.Node(layout.Worker)))
	fixture.Equal(t, "the owner", consumer.Run(t, "", "stat", "--printf=%u:%g", n.root+pkiDir+"kubelet.key"), owner)
}

func TestOnlyDeliveredFilesAreRemoved(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	request := cluster.Node(layout.ControlPlane)
	plain := build(t, request)
	request.Kubeconfigs = append(request.Kubeconfigs, cluster.Kubeconfig("super-admin"))
	request.CAKeys = cluster.CAsOnly().CAKeys
	request.ExtraFiles = map[string]string{awkwardPath: "x", "/etc/audit.yaml": "x"}
	n := newMachine(t, nil)
	n.renew(build(t, request))

	want := filesOf(plain)
	for path, text := range map[string]string{"/new dir/theirs": "x", configDir + "manifests/kube-apiserver.yaml": "- --audit-policy-file=/etc/audit.yaml\n"} {
		n.put(path, text)
		want[path] = consumer.File{Content: text, Mode: 0o600}
	}
	want["/etc/audit.yaml"] = consumer.File{Content: "x", Mode: 0o644}
	fixture.Says(t, n.ends(0, node.RenewScript(plain)).stderr, "/etc/audit.yaml is no longer in the bundle, but stays", "kube-apiserver.yaml")
	n.holds("while a manifest names one", want)

	fixture.OK(t, os.RemoveAll(n.root+configDir+"manifests"))
	delete(want, configDir+"manifests/kube-apiserver.yaml")
	delete(want, "/etc/audit.yaml")
	n.renew(plain)
	n.holds("once it does not", want)

	// Where kubeadm is to issue everything from now on, it still needs what it has.
	n.renew(build(t, bundle.Request{Parts: cluster.CAsOnly()}))
	fixture.Equal(t, "files that are gone or new", differences(consumer.Read(t, n.root+pkiDir+"etcd"), consumer.Read(t, newMachine(t, plain).root+pkiDir+"etcd")), []string{"/ca.key"})
}

func TestSuperAdminGoesWithoutARecordOnlyIfItWasOurs(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	request := cluster.Node(layout.ControlPlane)
	request.ExtraFiles = map[string]string{configDir + "kubeadm.sh": "", configDir + "kubeadm.yaml": "kind: JoinConfiguration"}
	joined := build(t, request)
	theirs := cluster.Config("super-admin")
	theirs.Chain = reissued(theirs.Chain[0], cluster[profile.ClusterCA], byKubeadm)
	for name, test := range map[string]struct {
		file, kind string
		stays      bool
	}{
		"from user-data":            {cluster.Kubeconfig("super-admin").Raw, "InitConfiguration", false},
		"after an earlier release":  {cluster.Kubeconfig("super-admin").Raw, "JoinConfiguration", false},
		"reissued by an upgrade":    {fixture.Must(theirs.Encode()), "InitConfiguration", false},
		"kubeadm's, and taken over": {fixture.Must(theirs.Encode()), "JoinConfiguration", true},
	} {
		n := newMachine(t, joined)
		n.put(configDir+"super-admin.conf", test.file)
		n.put(configDir+"kubeadm.yaml", "kind: "+test.kind)
		n.renew(joined)
		fixture.Equal(t, name+": bytes left", len(n.read(configDir+"super-admin.conf")), map[bool]int{true: len(test.file)}[test.stays])
	}
}

func TestCheckReportsAndChangesNothing(t *testing.T) {
	t.Parallel()
	request := fixture.NewCluster().Node(layout.Worker)
	b := build(t, request)
	n := newMachine(t, b)
	fixture.Equal(t, "the report", n.ends(0, node.RenewScript(b), "K8SPKI_CHECK=1").stdout, "")
	n.put(pkiDir+"ca.crt", "damaged")
	fixture.OK(t, os.Chmod(n.root+pkiDir+"kubelet.key", 0o640))
	request.ExtraFiles = map[string]string{"/two\nlines": ""}
	before := consumer.Read(t, n.root)
	got := n.ends(3, "K8SPKI_CHECK=1\n"+node.RenewScript(build(t, request)))
	fixture.Equal(t, "the report", got.stdout, pkiDir+"ca.crt has other content\n"+pkiDir+"kubelet.key has another mode than 600\n/two lines is missing\n")
	fixture.Equal(t, "changed files", differences(consumer.Read(t, n.root), before), nil)
	n.renew(b)
	n.holds("put right", filesOf(b))
}

func TestAFailedHealthCheckPutsTheOldFilesBack(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	request := cluster.Node(layout.ControlPlane)
	request.ExtraFiles = map[string]string{"/etc/kubernetes/old": "old"}
	old := build(t, request)
	request = cluster.Node(layout.ControlPlane)
	request.ExtraFiles = map[string]string{"/etc/kubernetes/new": "new"}
	n := newMachine(t, old)
	n.renew(old)
	got := n.ends(1, node.RenewScript(build(t, request)), `K8SPKI_HEALTH=[ "$1" != kube-apiserver ] || [ ! -e "$K8SPKI_ROOT/etc/kubernetes/new" ]`)
	fixture.Says(t, got.stderr, "kube-apiserver did not come back healthy", "the journal of kube-apiserver")
	fixture.Omits(t, got.stderr, "old files either")
	fixture.Equal(t, "restarted", got.log, "etcd kube-apiserver etcd kube-apiserver")
	n.holds("the old files", filesOf(old))
	fixture.Equal(t, "the fingerprint", n.read(stateDir+"fingerprint"), old.Fingerprint()+"\n")
}

func TestExpiredFilesNeverComeBack(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	n, next := newMachine(t, build(t, cluster.Node(layout.Worker))), build(t, cluster.Node(layout.Worker))
	n.alter(pkiDir+"kubelet.crt", cluster[profile.ClusterCA], valid(-time.Hour, -time.Minute))
	fixture.Says(t, n.ends(1, node.RenewScript(next), "K8SPKI_HEALTH=false").stderr, "the new ones stay")
	fixture.Equal(t, "the certificate", n.read(pkiDir+"kubelet.crt"), content(next, "kubelet.crt"))
	fixture.Says(t, n.ends(3, node.RenewScript(next), "K8SPKI_CHECK=1").stdout, "kubelet waits for an earlier run")
	fixture.Equal(t, "restarted by the next run", n.renew(next), "kubelet")
	n.holds("the new files", filesOf(next))
}

// steps are the commands that change a directory.
var steps = []string{"mv", "ln", "cp"}

// killAt makes the script die before it runs one for the $STEP-th time.
func (n *machine) killAt() {
	for _, name := range steps {
		n.standIn(name, fmt.Sprintf(`{ read -r at <"$LOG.steps"; echo $((at + 1)) >"$LOG.steps"; } 2>/dev/null
			[ "$((at + 1))" != "$STEP" ] || { kill -9 "$SCRIPT"; exit 1; }; exec %s "$@"`, fixture.Must(exec.LookPath(name))))
	}
}

// The script is killed at each step, one run each, on its way forward and on its way back. The
// next run is of the same script or of the one before, in turns.
func TestAKilledRenewalLeavesPairsWholeAndFinishesLater(t *testing.T) {
	t.Parallel()
	request := fixture.NewCluster()
	old := request.Node(layout.Worker)
	next := old
	next.Certificates, next.ExtraFiles = []bundle.Certificate{request.Leaf("kubelet-server")}, map[string]string{pkiDir + "new": "new"}
	bundles := []*bundle.Bundle{build(t, old), build(t, next)}
	pairOf := func(b *bundle.Bundle) string { return content(b, "kubelet.crt") + content(b, "kubelet.key") }
	// Both ways begin with the same steps, up to the health check.
	step := 1
	for _, health := range []string{"true", "false"} {
		t.Run("healthy="+health, func(t *testing.T) {
			for from := step; ; step++ {
				n := newMachine(t, bundles[0])
				n.killAt()
				killed := n.run("export SCRIPT=$$\n"+node.RenewScript(bundles[1]), fmt.Sprint("STEP=", step), "K8SPKI_HEALTH="+health)
				if killed.code != -1 {
					if step < from+20 {
						t.Errorf("it ended after %d steps, want 20 or more:\n%s", step-from, killed.stderr)
					}
					step -= 4
					return
				}
				seen := n.read(pkiDir+"kubelet.crt") + n.read(pkiDir+"kubelet.key")
				if seen != pairOf(bundles[0]) && seen != pairOf(bundles[1]) {
					t.Fatalf("killed at step %d, a certificate stands beside another's key", step)
				}
				last := bundles[step%2]
				for _, name := range steps {
					fixture.OK(t, os.Remove(n.bin+"/"+name))
				}
				if restarted := n.renew(last); seen != pairOf(last) || last == bundles[1] {
					fixture.Says(t, killed.log+restarted, "kubelet")
				}
				n.holds(fmt.Sprint("finished after step ", step), filesOf(last))
			}
		})
	}
}

func TestAFailedCommandIsStatusOneAndTheNextRunFinishes(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	old, next := build(t, cluster.Node(layout.Worker)), build(t, cluster.Node(layout.Worker))
	n := newMachine(t, old)
	n.standIn("cp", "echo 'No space left on device' >&2; exit 2")
	fixture.Says(t, n.ends(1, node.RenewScript(next)).stderr, "No space left", "run the script again")
	fixture.Equal(t, "the certificate", n.read(pkiDir+"kubelet.crt"), content(old, "kubelet.crt"))
	fixture.OK(t, os.Remove(n.bin+"/cp"))
	n.renew(next)
	n.holds("the new files", filesOf(next))
}

func TestALostConnectionDoesNotStopIt(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	n, next := newMachine(t, build(t, cluster.Node(layout.Worker))), build(t, cluster.Node(layout.Worker))
	n.ends(0, "exec 2>&-\n"+node.RenewScript(next), "K8SPKI_RESTART=kill -HUP $PPID; kill -PIPE $PPID")
	n.holds("the new files", filesOf(next))
}

func TestAScriptCutShortDoesNothing(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	old, script := build(t, cluster.Node(layout.Worker)), node.RenewScript(build(t, cluster.Node(layout.Worker)))
	n := newMachine(t, old)
	n.ends(2, strings.TrimSuffix(script, "}\n"))
	n.holds("the old files", filesOf(old))
}

func TestTwoRenewalsDoNotRunAtOnce(t *testing.T) {
	t.Parallel()
	fixture.Program(t, "flock")
	cluster := fixture.NewCluster()
	n, next := newMachine(t, build(t, cluster.Node(layout.Worker))), build(t, cluster.Node(layout.Worker))
	n.put("/again", node.RenewScript(next))
	fixture.Says(t, n.renew(next, `K8SPKI_RESTART=sh "$K8SPKI_ROOT/again" 2>"$LOG"; echo "status $?" >>"$LOG"`), "another renewal is running", "status 4")
}

const ownKubeletConf = `clusters:
- cluster:
    certificate-authority-data: %s
    server: %s
users:
- user:
    client-certificate: /var/lib/kubelet/pki/kubelet-client-current.pem
    client-key: /var/lib/kubelet/pki/kubelet-client-current.pem
`

func kubeletsOwn(ca, server string) string {
	return fmt.Sprintf(ownKubeletConf, base64.StdEncoding.EncodeToString([]byte(ca)), server)
}

func TestAKubeletThatRotatesLearnsTheCAAndTheServerAlone(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	for _, kubeconfig := range []string{"kubelet", "bootstrap-kubelet"} {
		request := cluster.Node(layout.Worker)
		request.Certificates, request.Kubeconfigs = nil, []bundle.Kubeconfig{cluster.Kubeconfig(kubeconfig)}
		b := build(t, request)
		n := newMachine(t, nil)
		n.put(configDir+"kubelet.conf", kubeletsOwn("old", "https://old:6443"))
		fixture.Equal(t, "restarted", n.renew(b), "kubelet")
		n.holds(kubeconfig, consumer.Files{
			pkiDir + "ca.crt":          {Content: content(b, "ca.crt"), Mode: 0o644},
			configDir + "kubelet.conf": {Content: kubeletsOwn(content(b, "ca.crt"), "https://"+fixture.Host+":6443"), Mode: 0o600},
		})
		fixture.Equal(t, "restarted by a second run", n.renew(b), "")
	}
}
