package node_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// These tests give the default commands what real nodes seldom show. internal/e2e/nodes has the rest.

// otherProcess is beyond the kernel's numbers, so that a signal could reach no process.
const otherProcess = "/proc/90000001"

// withStaticPod gives a node a manifest, and a curl that logs its URL and succeeds.
func (n *machine) withStaticPod(component string, flags ...string) {
	n.env = nil
	n.standIn("curl", `for word; do case $word in http*) echo "$word" >>"$LOG" ;; esac; done`)
	n.put(configDir+"manifests/"+component+".yaml", "spec:\n  containers:\n  - command:\n    - --"+strings.Join(flags, "\n    - --")+"\n")
}

// withKubelet keeps a process of a component's name running, and shows it in the node's /proc.
func (n *machine) withKubelet(component string) {
	n.env = append(n.env, "K8SPKI_TIMEOUT=60")
	program := filepath.Join(n.t.TempDir(), component)
	fixture.OK(n.t, os.WriteFile(program, []byte("#!/bin/sh\nread -r _\n"), 0o755))
	fixture.OK(n.t, os.MkdirAll(n.root+"/proc", 0o755))
	fixture.OK(n.t, os.Symlink("/proc/self", n.root+"/proc/1"))
	start := func() (*exec.Cmd, error) {
		command := exec.CommandContext(n.t.Context(), program)
		if _, err := command.StdinPipe(); err != nil {
			return nil, err
		}
		if err := command.Start(); err != nil {
			return nil, err
		}
		process := fmt.Sprint("/proc/", command.Process.Pid)
		return command, os.Symlink(process, n.root+process)
	}
	command, err := start()
	fixture.OK(n.t, err)
	ended := make(chan struct{})
	n.t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for ; command != nil; command, _ = start() {
			_ = command.Wait()
		}
	}()
}

func TestAnOldProcessThatAnswersIsNoSuccess(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	old := build(t, cluster.Node(layout.ControlPlane))
	n := newMachine(t, old)
	n.withStaticPod("kube-scheduler", "leader-elect=true")
	n.put(otherProcess+"/comm", "kube-scheduler\n")
	n.put("/var/log/pods/kube-system_kube-scheduler-cp_1/kube-scheduler/0.log", "2026-01-01T00:00:00Z stderr F its last words\n")
	got := n.ends(1, node.RenewScript(build(t, cluster.Node(layout.ControlPlane))))
	fixture.Says(t, got.stderr, "kube-scheduler did not come back healthy: its old process still runs", "its last words")
	fixture.Equal(t, "the certificate", n.read(pkiDir+"apiserver.crt"), content(old, "apiserver.crt"))

	fixture.OK(t, os.RemoveAll(n.root+"/proc"))
	fixture.Says(t, n.ends(1, node.RenewScript(old), "K8SPKI_ALSO_RESTART=kube-scheduler").stderr, "no new process runs")
}

func TestAServerThatShowsAnotherKeyIsNoSuccess(t *testing.T) {
	t.Parallel()
	b := build(t, fixture.NewCluster().Node(layout.ControlPlane))
	n := newMachine(t, b)
	n.withStaticPod("kube-apiserver", "tls-cert-file="+pkiDir+"apiserver.crt")
	n.standIn("curl", `case $* in *--pinnedpubkey*) exit 90 ;; esac`)
	fixture.Equal(t, "the report", n.ends(3, node.RenewScript(b), "K8SPKI_CHECK=1").stdout, "kube-apiserver does not serve "+pkiDir+"apiserver.crt\n")
	fixture.Says(t, n.ends(1, node.RenewScript(b)).stderr, "restarting kube-apiserver")
	n.env = []string{"K8SPKI_RESTART=true"}
	fixture.Says(t, n.ends(1, node.RenewScript(b)).stderr, "healthy: it does not serve "+pkiDir+"apiserver.crt")
	fixture.Equal(t, "the fingerprint", n.read(stateDir+"fingerprint"), "")
}

func TestAComponentThatCannotBeRestartedIsRefused(t *testing.T) {
	t.Parallel()
	b := build(t, fixture.NewCluster().Node(layout.EtcdNode))
	n := newMachine(t, b)
	n.env = nil
	n.put(otherProcess+"/comm", "etcd\n")
	n.refuses(b, "etcd runs, but", "K8SPKI_RESTART")
}

func TestHealthAddressesComeFromTheManifests(t *testing.T) {
	t.Parallel()
	b := build(t, bundle.Request{Parts: fixture.NewCluster().CAsOnly()})
	for _, test := range []struct{ component, flags, url string }{
		{"etcd", "listen-metrics-urls=http://[::1]:2381,http://[fd00::1]:2381", "http://[::1]:2381/health"},
		{"etcd", "listen-client-urls=https://10.0.0.1:2379", "https://10.0.0.1:2379/health"},
		{"kube-apiserver", "advertise-address=fd00::1 bind-address=:: secure-port=1 secure-port=8443", "https://[fd00::1]:8443/readyz"},
		{"kube-apiserver", "advertise-address=192.0.2.1 bind-address=10.0.0.1", "https://10.0.0.1:6443/readyz"},
		{"kube-controller-manager", "bind-address=0.0.0.0", "https://127.0.0.1:10257/healthz"},
		{"kube-scheduler", "bind-address=::1 secure-port=1234", "https://[::1]:1234/healthz"},
	} {
		n := newMachine(t, b)
		n.withStaticPod(test.component, strings.Fields(test.flags)...)
		n.withKubelet(test.component)
		fixture.Equal(t, test.flags, slices.Compact(strings.Fields(n.renew(b, "K8SPKI_ALSO_RESTART="+test.component))), []string{test.url})
	}
}

func TestTheSignerLeavesAFileWithTwoCAsAndReturnsWithTheOldFiles(t *testing.T) {
	t.Parallel()
	const manifest, signer = configDir + "manifests/kube-controller-manager.yaml", "cluster-signing-cert-file=" + pkiDir
	cluster := fixture.NewCluster()
	request := cluster.Node(layout.ControlPlane)
	n := newMachine(t, build(t, request))
	n.withStaticPod("kube-controller-manager", signer+"ca.crt")
	request.CACerts["cluster"] += fixture.CA("kubernetes").Certs.PEM()
	n.refuses(build(t, request), "deliver the CA keys")

	request.CAKeys = cluster.CAsOnly().CAKeys
	n.standIn("journalctl", `cat "$K8SPKI_ROOT`+manifest+`"`)
	fixture.Says(t, n.ends(1, node.RenewScript(build(t, request))).stderr, signer+"ca-signing.crt")
	fixture.Says(t, n.read(manifest), signer+"ca.crt")
}
