//go:build nodes

package nodes

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// vaultKeys are the module's ca_key_uris for the first two generations.
func (r *rolled) vaultKeys() string {
	vault := storetest.NewVault(r.root)
	r.tf.File("vault.tf", vault.ProviderBlock())
	var uris []string
	for _, entry := range []string{"cluster", "etcd", "front-proxy", "cluster/1", "etcd/1", "front-proxy/1", "cluster/2", "etcd/2", "front-proxy/2"} {
		uris = append(uris, fmt.Sprintf("%q = %q", entry, vault.NewKey(strings.Replace(entry, "/", "-", 1), pki.ECDSAP256)))
	}
	return "{ " + strings.Join(uris, ", ") + " }"
}

// keysOnNodes is three control planes and two workers that one apply has made a cluster of, with the CA keys in Vault.
func keysOnNodes(t *testing.T, settings arguments) *rolled {
	r := withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11", "cp-2": "10.0.0.12", "cp-3": "10.0.0.13"}, addresses{"w-1": "10.0.0.21", "w-2": "10.0.0.22"}))
	r.stage("one apply forms the cluster", func(t *testing.T) {
		r.rollout["bootstrap"] = "true"
		maps.Copy(r.arguments, arguments{
			"keys_on_nodes": "true", "ca_key_uris": r.vaultKeys(), "control_planes": r.controlPlanes.hcl("null"), "workers": r.workers.hcl("null"),
		})
		r.startEmpty()
		r.write(settings)
		env := r.tf.Env
		r.tf.Env = append(slices.Clone(env), "TF_LOG=TRACE", "TF_LOG_PATH=trace.log")
		r.roll("the bootstrap", nil)
		r.tf.Env = env
		r.waitUntilReady()
		fixture.Omits(t, r.node("cp-1").Run("ls /etc/kubernetes"), "super-admin.conf")
	})
	return r
}

// provesNoSecret searches the state, a saved plan, the trace log and the user-data for pieces of every key on the nodes.
func (r *rolled) provesNoSecret(changes arguments) {
	r.t.Helper()
	r.write(changes)
	r.tf.Must("plan", "-out=saved.plan")
	saved := fixture.Must(zip.OpenReader(filepath.Join(r.tf.Dir, "saved.plan")))
	defer func() { _ = saved.Close() }()
	places := map[string]string{"the state": r.tf.Read(acctest.StateFile), "the trace log": r.tf.Read("trace.log"), "the user-data": fmt.Sprint(r.module.UserData)}
	for _, file := range saved.File {
		if !strings.HasPrefix(file.Name, "tfconfig/") {
			places["the plan's "+file.Name] = string(fixture.Must(io.ReadAll(fixture.Must(file.Open()))))
		}
	}
	const keys = `cd /etc/kubernetes; find . -name '*.key' -exec cat {} +; for file in *.conf; do sed -n 's/ *client-key-data: //p' $file | base64 -d; done`
	count := 0
	for name, text := range r.onEach(keys) {
		for _, key := range fixture.Must(pki.ParseKeys(text + "\n")) {
			count++
			for place, content := range places {
				if slices.ContainsFunc(append(fixture.Traces(key.PEM()), fixture.Traces(fixture.PKCS8(key))...), func(trace string) bool { return strings.Contains(content, trace) }) {
					r.t.Errorf("a key of %s is in %s", name, place)
				}
			}
		}
	}
	for _, content := range places {
		fixture.Omits(r.t, content, "PRIVATE KEY-----\n", `PRIVATE KEY-----\n`, "client-key-data: LS0")
	}
	fixture.Equal(r.t, "the keys that were looked for", count, 13*len(r.controlPlanes)+2*len(r.workers))
}

func (r *rolled) fingerprintOf(name, path string) string {
	return r.node(name).Run("sha256sum " + path)
}

func TestKeysOnNodesThroughAClustersLife(t *testing.T) {
	r := keysOnNodes(t, arguments{"validity_period": `"30d"`})
	userData := r.module.UserData
	r.stage("no secret is outside the nodes", func(*testing.T) {
		r.provesNoSecret(arguments{"validity_period": `"29d"`})
		r.arguments["validity_period"] = `"30d"`
		r.provePods("w-2")
	})
	r.servesOtherName()
	r.stage("a worker leaves, and a new one comes", func(*testing.T) {
		r.dropNode("w-2")
		r.Start("w-3", "", "10.0.0.23")
		r.roll("a new worker", arguments{"workers": addresses{"w-1": "10.0.0.21", "w-3": "10.0.0.23"}.hcl("null")})
		r.provePods("w-3")
		r.dropNode("w-3")
		r.workers = addresses{"w-1": "10.0.0.21"}
		r.roll("its removal", arguments{"workers": r.workers.hcl("null")})
	})
	r.stage("a replaced control plane rejoins", func(t *testing.T) {
		key := r.fingerprintOf("cp-2", "/etc/kubernetes/pki/sa.key")
		r.replace("cp-1")
		r.roll("the rejoin", nil)
		r.waitUntilReady()
		r.provesMembers("cp-1")
		fixture.Equal(t, "the service-account key", r.fingerprintOf("cp-1", "/etc/kubernetes/pki/sa.key"), key)
	})
	r.stage("every copy of the service-account key is lost", func(*testing.T) {
		for name := range r.controlPlanes {
			r.node(name).Run("mv /etc/kubernetes/pki/sa.key /root/")
		}
		r.rollout["detect_drift"] = "true"
		r.isRefused(nil, "every copy of the service-account key is lost", "from a backup", `accept = ["token-key:`)
		delete(r.rollout, "detect_drift")
		for name := range r.controlPlanes {
			r.node(name).Run("mv /root/sa.key /etc/kubernetes/pki/")
		}
	})
	r.stage("the state is lost", func(t *testing.T) {
		key := r.fingerprintOf("cp-1", "/etc/kubernetes/pki/apiserver.key")
		r.startTraffic()
		fixture.OK(t, os.Remove(filepath.Join(r.tf.Dir, acctest.StateFile)))
		r.roll("the recovery", nil)
		r.provesTraffic()
		fixture.Equal(t, "the API server's key", r.fingerprintOf("cp-1", "/etc/kubernetes/pki/apiserver.key"), key)
	})
	r.stage("what is due is renewed", func(t *testing.T) {
		r.rollUnsettled("short lives", arguments{"validity_period": `"3m0s"`, "early_renewal": `"2m30s"`})
		r.eventually("a renewal to come due", func() error {
			if plan, _ := r.try("plan"); !strings.Contains(strings.Join(strings.Fields(plan), " "), "w-1 kubelet-server, kubelet: renewed kubelet") {
				return errors.New("the plan does not renew w-1")
			}
			return nil
		})
		before := r.fingerprintOf("w-1", "/etc/kubernetes/pki/kubelet.key")
		r.rollUnsettled("a renewal", nil)
		fixture.Differs(t, "w-1's key", r.fingerprintOf("w-1", "/etc/kubernetes/pki/kubelet.key"), before)
	})
	r.outlivesExpiry(nil, arguments{"validity_period": `"30d"`, "early_renewal": "null"})
	fixture.Equal(t, "the user-data", r.module.UserData["cp-1"], userData["cp-1"])
}

func TestKeysOnNodesRotatesInOneApply(t *testing.T) {
	r := keysOnNodes(t, nil)
	r.rotatesBy(func() {
		r.stage("finish", func(*testing.T) { r.roll("a whole rotation", r.inPhase("finish")) })
	})
	r.stage("Terraform is killed in each phase, and its backend gets no write", func(t *testing.T) {
		r.startTraffic()
		old, state := r.module, r.tf.Read(acctest.StateFile)
		r.write(arguments{"ca_rotation": `{ generation = 2, phase = "finish" }`})
		for _, phase := range []string{"trust", "sign", "finish"} {
			apply := r.start()
			r.node("cp-1").Run(`timeout 600 sh -c 'until kubectl get configmap k8spki-rollout -n kube-system -o yaml | grep -q "2 ` + phase + `"; do sleep 2; done' 2>/dev/null`)
			r.midScript("cp-2")
			fixture.OK(t, syscall.Kill(-apply.Process.Pid, syscall.SIGKILL))
			fixture.Refused(t, apply.Wait())
			r.tf.File(acctest.StateFile, state)
			_ = os.Remove(filepath.Join(r.tf.Dir, ".terraform.tfstate.lock.info"))
		}
		r.roll("the apply after three kills", nil)
		r.provesTraffic()
		r.provesAbsent(old)
	})
}

func TestKeysOnNodesIsTurnedOn(t *testing.T) {
	r := newRolled(t)
	r.bootFromUserData(nil)
	r.stage("one apply moves the keys", func(t *testing.T) {
		r.roll("the first rollout", arguments{"init_node": "null"})
		old := r.module
		r.startTraffic()
		fixture.Says(t, r.roll("keys on nodes", arguments{"keys_on_nodes": "true"}), "user-data changes, this once")
		r.provesTraffic()
		for name, files := range old.Files {
			for path, content := range files {
				if strings.HasSuffix(path, ".key") && !strings.HasSuffix(path, "sa.key") {
					fixture.Omits(t, r.tf.Read(acctest.StateFile)+r.node(name).Run("cat "+path), fixture.Traces(content)...)
				}
			}
		}
		r.provePods("w-1")
	})
}
