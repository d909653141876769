//go:build nodes

package nodes

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// rolled is a cluster that only `terraform apply` changes, through a k8spki_rollout. The provider
// is the real program, with the real clock, so that it can be killed.
type rolled struct {
	*cluster
	root   *testing.T
	mirror string
	// rollout and ssh are the resource's arguments, and those of its ssh.
	rollout, ssh arguments
	// knownHosts stands in for the lab's, unless it is empty.
	knownHosts string
	traffic    *traffic
}

// newRolled has three control planes and a worker.
func newRolled(t *testing.T) *rolled {
	t.Helper()
	return withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11", "cp-2": "10.0.0.12", "cp-3": "10.0.0.13"}, addresses{"w-1": "10.0.0.21"}))
}

func withRollout(c *cluster) *rolled {
	t := c.t
	t.Helper()
	r := &rolled{
		cluster: c, root: t, mirror: t.TempDir(),
		rollout: arguments{}, ssh: arguments{"private_key_pem": `file("id")`, "known_hosts": `file("known_hosts")`},
	}
	fixture.OK(t, install.Build{Source: checkout.Path(), Version: "0.0.1", Platform: install.Platform}.Into(t.Context(), r.mirror))
	r.tf = acctest.Installed(t, tfrun.Terraform, r.mirror)
	r.tf.KeepsBackend = true // the scenarios kill Terraform, and then work on its state file
	r.tf.File("id", r.PrivateKey())
	return r
}

// stage is a subtest on which all later ones build.
func (r *rolled) stage(name string, test func(t *testing.T)) {
	passed := r.root.Run(name, func(t *testing.T) {
		r.t = t
		test(t)
	})
	if r.t = r.root; !passed {
		r.root.FailNow()
	}
}

func (a arguments) block() (text string) {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		text += name + " = " + a[name] + "\n"
	}
	return text
}

// write writes the configuration, with changes to the module that stay.
func (r *rolled) write(changes arguments) {
	r.t.Helper()
	knownHosts := r.knownHosts
	if knownHosts == "" {
		knownHosts = r.KnownHosts()
	}
	r.tf.File("known_hosts", knownHosts)
	r.beside = fmt.Sprintf("resource \"k8spki_rollout\" \"this\" {\ncluster = module.cluster.rollout\nssh = {\n%s}\n%s}\n", r.ssh.block(), r.rollout.block())
	r.configure(changes)
}

// try runs Terraform, and asserts that no key shows in its output or in any process's arguments.
func (r *rolled) try(args ...string) (string, error) {
	r.t.Helper()
	ctx, stop := context.WithCancel(r.t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() { r.watchArguments(ctx) })
	text, err := r.tf.Run(r.t.Context(), args...)
	stop()
	watcher.Wait()
	fixture.Omits(r.t, text, "PRIVATE KEY", "LS0tLS1")
	return text, err
}

// watchArguments sees the nodes' processes too, which are in the test's own namespace.
func (r *rolled) watchArguments(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range files {
			if line, _ := os.ReadFile(file); bytes.Contains(line, []byte("PRIVATE KEY-----\n")) || bytes.Contains(line, []byte("LS0tLS1")) {
				r.t.Errorf("a key is among the arguments of %.60q", line)
			}
		}
	}
}

// roll is one apply, which must succeed and leave the next plan empty. It returns what Terraform printed.
func (r *rolled) roll(what string, changes arguments) string {
	r.t.Helper()
	text := r.rollUnsettled(what, changes)
	if plan, err := r.try("plan", "-detailed-exitcode"); err != nil {
		r.t.Fatalf("the plan after %s is not empty: %v\n%s", what, err, plan)
	}
	return text
}

func (r *rolled) rollUnsettled(what string, changes arguments) string {
	r.t.Helper()
	r.write(changes)
	start := time.Now()
	text, err := r.try("apply", "-auto-approve")
	fixture.OK(r.t, err)
	load, _ := os.ReadFile("/proc/loadavg")
	r.t.Logf("%s took %s, at a load of %s", what, time.Since(start).Round(time.Second), strings.Fields(string(load))[0])
	r.readOutputs()
	return text
}

func (r *rolled) readOutputs() {
	// With keys on nodes and the CA in a store, only the control planes have an administrator.
	if r.module = r.tf.Module(); r.module.Admin == "" {
		r.module.Admin = r.node("cp-1").Run("cat /etc/kubernetes/admin.conf")
	}
	r.admin = acctest.SaveKubeconfig(r.root, r.module.Admin)
	if r.traffic != nil {
		r.traffic.use(r.module.Admin)
	}
}

// fails is an apply that must fail and say each of the phrases, and after which the API serves.
func (r *rolled) fails(changes arguments, phrases ...string) {
	r.t.Helper()
	r.write(changes)
	text, err := r.try("apply", "-auto-approve")
	if err == nil {
		r.t.Fatalf("the apply succeeded, but should say %q:\n%s", phrases, text)
	}
	_, message, _ := strings.Cut(text, "Error: ")
	r.t.Logf("Error: %.1500s", message)
	fixture.Says(r.t, message, phrases...)
	r.kubectl("", "get", "--raw=/readyz")
}

// isRefused is a plan that must be refused, after which no node has another file or process.
func (r *rolled) isRefused(changes arguments, phrases ...string) {
	r.t.Helper()
	const files = "find /etc/kubernetes /var/lib/k8spki -type f -exec sha256sum {} + 2>/dev/null | sort"
	before, processes := r.onEach(files), r.processes()
	r.write(changes)
	text, err := r.try("apply", "-auto-approve")
	fixture.Refused(r.t, err, append(phrases, "The rollout refuses this plan")...)
	_, message, _ := strings.Cut(text, "Error: ")
	r.t.Logf("Error: %.3000s", message)
	fixture.Equal(r.t, "the nodes' files", r.onEach(files), before)
	fixture.Equal(r.t, "the processes", r.processes(), processes)
	r.node("cp-1").Run("kubectl get --raw=/readyz")
}

// onEach runs a script on every node, and returns its output by node.
func (r *rolled) onEach(script string) map[string]string {
	r.t.Helper()
	outputs := map[string]string{}
	for _, n := range r.Nodes() {
		outputs[n.Name] = n.Run(script)
	}
	return outputs
}

// logins counts each node's SSH connections.
func (r *rolled) logins() map[string]string {
	return r.onEach("journalctl --sync; journalctl --unit ssh --output cat | grep -c -e '^Accepted' -e '^Connection closed by' || :")
}

func (r *rolled) processes() map[string]string {
	return r.onEach("echo $(pidof kubelet etcd kube-apiserver kube-controller-manager kube-scheduler)")
}

// provesFiles asserts that every node finds nothing to differ from its bundle.
func (r *rolled) provesFiles() {
	r.t.Helper()
	if r.arguments["keys_on_nodes"] == "true" {
		r.rollout["detect_drift"] = "true"
		r.write(nil)
		fixture.Omits(r.t, r.tf.Plan().Text, "What the rollout will do", "could not look")
		delete(r.rollout, "detect_drift")
		return
	}
	for _, n := range r.Nodes() {
		script, named := r.module.RenewScripts[n.Name]
		if !named {
			script = r.module.RenewScripts["pool"]
		}
		fixture.Equal(r.t, "the check of "+n.Name, n.SSH("K8SPKI_CHECK=1\n"+script), lab.Result{})
	}
}

// addMember boots a node from the pool's user-data, whose token only the rollout has made valid.
func (r *rolled) addMember(name, address string) {
	r.t.Helper()
	r.Start(name, r.module.UserData["pool"], address).WaitForCloudInit()
}

// replace gives a node an empty machine, and tells the rollout as a VM's id would.
func (r *rolled) replace(names ...string) {
	r.t.Helper()
	var triggers []string
	for _, name := range names {
		address := r.node(name).Address()
		r.node(name).Destroy()
		triggers = append(triggers, fmt.Sprintf("%s = %q", name, r.Start(name, "", address).HostKey))
	}
	r.rollout["triggers"] = "{ " + strings.Join(triggers, ", ") + " }"
}

// provesMembers asserts that all of etcd's members vote and are healthy.
func (r *rolled) provesMembers(host string) {
	r.t.Helper()
	health, members := r.node(host).Run(etcdctl+"endpoint health --cluster 2>&1"), r.node(host).Run(etcdctl+"member list")
	want := cmp.Or(len(r.etcdNodes), len(r.controlPlanes))
	fixture.Equal(r.t, "the healthy members in "+health, strings.Count(health, "is healthy"), want)
	fixture.Equal(r.t, "the voters in "+members, strings.Count(members, ", false"), want)
}

// dropNode takes away a node that a stage added, since two cores carry only so many.
func (r *rolled) dropNode(name string) {
	r.t.Helper()
	r.node(name).Destroy()
	r.kubectl("", "delete", "node", name, "--ignore-not-found")
}
