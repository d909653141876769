//go:build nodes

package nodes

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
)

// background is an apply that is under way.
type background struct {
	*exec.Cmd
	output strings.Builder
}

// start begins an apply, in a process group of its own with its provider.
func (r *rolled) start(flags ...string) *background {
	r.t.Helper()
	apply := &background{Cmd: r.tf.Command(r.t.Context(), append([]string{"apply", "-auto-approve"}, flags...)...)}
	apply.Stdout, apply.Stderr, apply.SysProcAttr = &apply.output, &apply.output, &syscall.SysProcAttr{Setpgid: true}
	fixture.OK(r.t, apply.Start())
	return apply
}

// midScript returns once a node's renewal script has begun to restart components.
func (r *rolled) midScript(node string) {
	r.t.Helper()
	r.node(node).Run(`timeout 300 sh -c 'until ls /var/lib/k8spki/pending/*.restarted; do sleep 0.1; done' 2>/dev/null`)
}

func (b *background) fails(t *testing.T, phrases ...string) {
	t.Helper()
	if b.Wait() == nil {
		t.Fatalf("the apply succeeded, but should say %q:\n%s", phrases, &b.output)
	}
	_, message, _ := strings.Cut(b.output.String(), "Error: ")
	t.Logf("Error: %.1500s", message)
	fixture.Says(t, b.output.String(), phrases...)
}

// finishes is the apply after a fault.
func (r *rolled) finishes() {
	r.t.Helper()
	r.roll("the next apply", nil)
	r.provesFiles()
}

func TestRolloutFaultsOnTheWayToAWorker(t *testing.T) {
	r := withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"}))
	r.bootFromUserData(nil)
	r.stage("the first rollout", func(*testing.T) { r.roll("the first rollout", nil) })
	r.stage("a worker cannot be served", func(t *testing.T) {
		worker := r.node("w-1")
		r.rollout["triggers"] = `{ w-1 = "again" }`
		r.rollout["addresses"] = `{ w-1 = "10.0.0.11:22" }`
		r.fails(nil, `"cp-1" and "w-1" are both at 10.0.0.11:22`)
		r.rollout["addresses"] = `{ w-1 = "10.0.0.11", cp-1 = "10.0.0.21" }`
		r.fails(nil, "node w-1", `leads to the node "cp-1"`)
		delete(r.rollout, "addresses")

		r.knownHosts = strings.Replace(r.KnownHosts(), worker.HostKey, r.node("cp-1").HostKey, 1)
		r.fails(nil, "node w-1", "host key")
		r.knownHosts = ""

		r.tf.File("id", sshtest.Ed25519().PEM())
		r.rollout["timeout"] = `"10s"` // a new machine's key may arrive late, so it is tried that long
		r.fails(nil, "node w-1", "refused the login")
		delete(r.rollout, "timeout")
		r.tf.File("id", r.PrivateKey())

		r.ssh["user"] = acctest.Quote(lab.SudoUser)
		worker.Run("sed -i 's/NOPASSWD://' /etc/sudoers.d/*")
		r.fails(nil, "node w-1", "sudo", "password")
		delete(r.ssh, "user")

		r.ssh["bastion"] = `{ host = "10.0.0.11", private_key_pem = file("id"), known_hosts = file("known_hosts") }`
		r.node("cp-1").Run("systemctl stop ssh")
		r.fails(nil, "bastion: cannot connect to 10.0.0.11", "check that the machine is up")
		r.node("cp-1").Run("systemctl start ssh")
		r.roll("through a bastion", nil)
		delete(r.ssh, "bastion")

		worker.Run(`mkdir /etc/kubernetes/pki/.k8spki; mount -t tmpfs -o size=4k full /etc/kubernetes/pki/.k8spki; echo >/etc/kubernetes/pki/.k8spki/ballast`)
		const files = "sha256sum /etc/kubernetes/*.conf /etc/kubernetes/pki/*.*"
		before := worker.Run(files)
		r.fails(arguments{"workers": strings.Replace(r.workers.hcl(runKubeadm), `"10.0.0.21"`, `"10.0.0.21", "w-1.lab.test"`, 1)}, "node w-1", "No space left on device")
		fixture.Equal(t, "the files on a full disk", worker.Run(files), before)
		worker.Run("umount /etc/kubernetes/pki/.k8spki")
		r.finishes()
	})
	r.stage("the connection hangs", func(t *testing.T) {
		worker := r.node("w-1")
		// The script restarts the kubelet, which cuts the node off at just that moment.
		worker.Run(`mkdir /run/systemd/system/kubelet.service.d; cd /run/systemd/system/kubelet.service.d
			printf '[Service]\nExecStartPre=iptables -I OUTPUT -p tcp --sport 22 -j DROP\n' >cut.conf; systemctl daemon-reload`)
		r.fails(arguments{"workers": r.workers.hcl(runKubeadm)}, "node w-1", "apply again")
		worker.Run("iptables -D OUTPUT -p tcp --sport 22 -j DROP; rm -r /run/systemd/system/kubelet.service.d; systemctl daemon-reload")
		processes := r.processes()
		r.finishes()
		fixture.Equal(t, "the processes, after a script that ended by itself", r.processes(), processes)
	})
}

func TestRolloutFaultsOfControlPlanes(t *testing.T) {
	r := newRolled(t)
	days := 365
	// renewal reissues every leaf.
	renewal := func() arguments {
		days--
		return arguments{"validity_period": fmt.Sprintf(`"%dd"`, days)}
	}
	r.bootFromUserData(nil)
	r.stage("the first rollout", func(*testing.T) {
		r.roll("the first rollout", arguments{"init_node": "null"})
		r.startTraffic()
	})

	r.stage("drift", func(t *testing.T) {
		r.rollout["detect_drift"] = "true"
		r.roll("turning on detect_drift", nil)
		r.node("cp-2").Run("echo '# edited' >>/etc/kubernetes/scheduler.conf")
		plan := r.tf.Plan().Does(acctest.Actions{"k8spki_rollout.this": "update"}, "cp-2 scheduler: other content kube-scheduler")
		plan.Apply()
		fixture.Omits(t, r.node("cp-2").Run("grep -F '#' /etc/kubernetes/scheduler.conf || :"), "edited")
		delete(r.rollout, "detect_drift")
	})
	r.stage("a component does not come back", func(t *testing.T) {
		const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
		node := r.node("cp-2")
		node.Run(`sed -i 's/--leader-elect=true/--leader-elect=banana/' ` + manifest)
		before := r.onEach("sha256sum /etc/kubernetes/pki/*.crt")
		r.rollout["timeout"] = `"120s"`
		r.fails(renewal(), "node cp-2", "kube-scheduler", "banana")
		after := r.onEach("sha256sum /etc/kubernetes/pki/*.crt")
		before["cp-1"] = after["cp-1"]
		fixture.Equal(t, "the certificates of the other nodes", after, before)
		node.Run(`sed -i 's/--leader-elect=banana/--leader-elect=true/' ` + manifest)
		delete(r.rollout, "timeout")
	})
	// The next two stages go on with the renewal that has just failed.
	r.stage("the connection drops", func(t *testing.T) {
		r.write(nil)
		apply := r.start()
		r.midScript("cp-2")
		r.node("cp-2").Run("ss --kill -t sport = :22 >/dev/null; kill $(grep -l '^sshd: root@' /proc/[0-9]*/cmdline | cut -d / -f 3) || :")
		apply.fails(t, "node cp-2", "apply again")
	})
	r.stage("Terraform is interrupted", func(t *testing.T) {
		apply := r.start()
		r.midScript("cp-3")
		fixture.OK(t, apply.Process.Signal(os.Interrupt))
		apply.fails(t, "interrupted")
		plan := r.tf.Plan().Text
		fixture.Says(t, plan, "workers, 10 at a time", "w-1")
		fixture.Omits(t, plan, "control planes, one at a time")
		r.finishes()
	})

	r.stage("etcd has a member down", func(t *testing.T) {
		node := r.node("cp-3")
		node.Run("mv /etc/kubernetes/manifests/etcd.yaml /root/; timeout 120 sh -c 'while pidof etcd; do sleep 1; done'")
		processes := r.processes()["cp-1"]
		r.write(arguments{"control_planes": strings.Replace(r.controlPlanes.hcl(runKubeadm), `"10.0.0.11"`, `"10.0.0.11", "cp-1.lab.test"`, 1)})
		r.fails(nil, "node cp-1", "quorum", "the member on cp-3")
		fixture.Equal(t, "the processes on cp-1", r.processes()["cp-1"], processes)
		node.Run("mv /root/etcd.yaml /etc/kubernetes/manifests/")
		r.eventually("cp-3 to serve", func() error { return node.Try("curl -fsk https://10.0.0.13:6443/readyz").Err() })
		r.finishes()
	})
	r.stage("Terraform is killed", func(t *testing.T) {
		r.write(renewal())
		apply := r.start()
		r.midScript("cp-1")
		fixture.OK(t, syscall.Kill(-apply.Process.Pid, syscall.SIGKILL))
		_ = apply.Wait()
	})
	r.stage("two applies race to finish its work", func(t *testing.T) {
		// The second apply has a state of its own, as with a backend that does not lock.
		r.tf.File("copy.tfstate", r.tf.Read("terraform.tfstate"))
		applies := []*background{r.start(), r.start("-state=" + filepath.Join(r.tf.Dir, "copy.tfstate"))}
		errs := []error{applies[0].Wait(), applies[1].Wait()}
		t.Logf("the applies ended with %v", errs)
		for i, err := range errs {
			if err != nil {
				fixture.Says(t, applies[i].output.String(), "another apply")
			}
		}
		if errs[0] != nil && errs[1] != nil {
			t.Errorf("both applies failed, want one to succeed:\n%s\n%s", &applies[0].output, &applies[1].output)
		}
		r.finishes()
	})
	r.stage("a node is down", func(*testing.T) {
		r.node("cp-3").Stop()
		r.fails(inPhase("trust"), "node cp-3 (10.0.0.13)")
		r.node("cp-3").Boot()
		r.eventually("cp-3 to serve", func() error { return r.node("cp-3").Try("curl -fsk https://10.0.0.13:6443/readyz").Err() })
	})
	r.stage("a disruption budget blocks a restart", func(*testing.T) {
		r.kubectl("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: callers}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: callers}}}}", "apply", "--filename=-")
		fixture.Says(r.t, r.roll("trust", nil), "default/callers", "disruption budget", `accept = ["pod:default/callers"]`)
	})
	r.stage("the next phase comes too early", func(*testing.T) {
		r.write(inPhase("sign"))
		r.tf.Refuses("default/callers", "from before the last phase")
		r.tf.Must("apply", "-auto-approve", "-target=module.cluster")
		r.tf.Refuses("default/callers", "from before the last phase")
		r.kubectl("", "delete", "poddisruptionbudget", "callers")
		r.roll("trust again", inPhase("trust"))
	})
	r.stage("the cluster served throughout", func(*testing.T) { r.provesTraffic() })
}
