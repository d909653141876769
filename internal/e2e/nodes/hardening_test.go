//go:build nodes

package nodes

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const (
	inPKI       = "cd /etc/kubernetes/pki; "
	etcdctl     = "cd /etc/kubernetes/pki/etcd; etcdctl --cacert ca.crt --cert peer.crt --key peer.key "
	revokedSays = "revoked-by-k8spki"
)

// encryptsWith sets a new key, and returns the start of every value under it.
func (r *rolled) encryptsWith(more string) (key, head string) {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret)
	key = base64.StdEncoding.EncodeToString(secret)
	r.tf.File("encryption.key", key)
	r.rollout["secrets_encryption"] = `{ key = file("encryption.key")` + more + ` }`
	return key, fmt.Sprintf("k8s:enc:secretbox:v1:k8spki-%.8x:", sha256.Sum256(secret))
}

// provesStored asks etcd itself, with etcdctl, how each Secret begins.
func (r *rolled) provesStored(head string) {
	r.t.Helper()
	var stored struct{ KVs []struct{ Key, Value []byte } }
	fixture.OK(r.t, json.Unmarshal([]byte(r.node("cp-1").Run(etcdctl+"get /registry/secrets/ --prefix --write-out=json")), &stored))
	for _, pair := range stored.KVs {
		if !strings.HasPrefix(string(pair.Value), head) {
			r.t.Errorf("%s begins with %.50q, want %q", pair.Key, pair.Value, head)
		}
	}
	fixture.Equal(r.t, "whether etcd has the Secrets", len(stored.KVs) >= 2, true)
	r.provesReadable()
}

// provesReadable lists all Secrets through each API server that is up.
func (r *rolled) provesReadable(down ...string) {
	r.t.Helper()
	for name, address := range r.controlPlanes {
		if !slices.Contains(down, name) {
			fixture.Says(r.t, r.kubectl("", "get", "secrets", "--all-namespaces", "--server=https://"+address+":6443", "--output=json"), base64.StdEncoding.EncodeToString([]byte("from before")))
		}
	}
}

// provesRefused tries a kubeconfig on every API server.
func (r *rolled) provesRefused(who acctest.Kubeconfig, refused bool) {
	r.t.Helper()
	for name, address := range r.controlPlanes {
		if _, err := who.Try(r.t, "", "get", "--raw=/api", "--server=https://"+address+":6443"); refused != (err != nil && strings.Contains(err.Error(), revokedSays)) || !refused && err != nil {
			r.t.Errorf("%s answers with %v, want a refusal: %t", name, err, refused)
		}
	}
}

// person is a kubeconfig from a CA whose key is in the state or in Vault.
func (r *rolled) person(name string) acctest.Kubeconfig {
	return acctest.SaveKubeconfig(r.root, acctest.Output[map[string]string](r.tf, "people")[name])
}

const people = `
resource "k8spki_kubeconfig" "people" {
  for_each = toset(["zoe \"z\" \\ o'neil", "max", "ann"])
  ca       = module.cluster.cas.cluster
  server   = module.cluster.server
  user     = each.key
}
output "people" {
  value     = { for name, config in k8spki_kubeconfig.people : substr(name, 0, 3) => config.kubeconfig_raw }
  sensitive = true
}
`

const refusingWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: guard.lab.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:1/"}
  objectSelector: {matchLabels: {guarded: "true"}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}]
`

// hardens proves all three on a cluster of three control planes and w-1, to which it adds w-2 for a while.
func (r *rolled) hardens(baseConfig string) {
	r.tf.File("people.tf", people)
	r.stage("a Node that could not be verified is named", func(*testing.T) {
		r.roll("people", nil)
		r.kubectl("", "create", "secret", "generic", "early", "--from-literal=text=from before")
		r.kubectl("{apiVersion: v1, kind: Secret, metadata: {name: guarded, labels: {guarded: 'true'}}}", "apply", "--filename=-")
		r.kubectl("{apiVersion: v1, kind: Node, metadata: {name: stranger}}", "apply", "--filename=-")
		r.rollout["verify_kubelets"] = "true"
		r.isRefused(nil, "node stranger: with verify_kubelets, logs and exec would fail there", "(node:stranger)")
		r.kubectl("", "delete", "node", "stranger")
		r.startTraffic()
	})
	var first, head string
	r.stage("all three in one apply", func(t *testing.T) {
		r.rollout["revocation"] = `{ users = ["zoe \"z\" \\ o'neil"] }`
		first, head = r.encryptsWith("")
		fixture.Omits(t, r.roll("hardening", nil)+r.tf.Read(acctest.StateFile), first)
		r.provesRefused(r.person("zoe"), true)
		r.provesRefused(r.person("max"), false)
		r.provesStored(head)
		r.provePods("w-1")
	})
	r.stage("a certificate is revoked, and nothing restarts", func(t *testing.T) {
		processes := r.processes()
		r.rollout["revocation"] = `{ users = ["zoe \"z\" \\ o'neil"], certificates = [k8spki_kubeconfig.people["max"].cert_pem] }`
		r.roll("a revocation", nil)
		r.provesRefused(r.person("max"), true)
		r.provesRefused(r.person("ann"), false)
		fixture.Equal(t, "the processes", r.processes(), processes)
	})
	r.stage("a worker leaves, and its name returns", func(t *testing.T) {
		both := addresses{"w-1": "10.0.0.21", "w-2": "10.0.0.22"}.hcl(baseConfig)
		if _, has := r.workers["w-2"]; !has {
			r.Start("w-2", "", "10.0.0.22")
			r.roll("a second worker", arguments{"workers": both})
		}
		old := acctest.SaveKubeconfig(t, r.node("w-2").Run("cat /etc/kubernetes/kubelet.conf"))
		r.provesRefused(old, false)
		r.workers = addresses{"w-1": "10.0.0.21"}
		r.roll("its removal", arguments{"workers": r.workers.hcl(baseConfig)})
		for _, request := range [][]string{{"get", "secret", "early"}, {"patch", "lease", "w-2", "--namespace=kube-node-lease", "--type=merge", "--patch={}"}} {
			_, err := old.Try(t, "", request...)
			fixture.Refused(t, err, revokedSays)
		}
		r.dropNode("w-2")
		r.Start("w-2", "", "10.0.0.22")
		r.roll("a new node of that name", arguments{"workers": both})
		r.provePods("w-2")
		r.provesRefused(old, true)
		r.dropNode("w-2")
		r.roll("its removal", arguments{"workers": r.workers.hcl(baseConfig)})
	})
	firstHead, snapshot := head, ""
	r.stage("a second key, through kills, a stopped server and a webhook", func(t *testing.T) {
		snapshot = r.node("cp-1").Run(etcdctl + "snapshot save /root/snapshot >&2; gzip </root/snapshot | base64")
		_, head = r.encryptsWith("")
		name := strings.Split(head, ":")[4]
		r.write(nil)
		killedOnce := func(condition string) {
			apply := r.start()
			r.node("cp-2").Run(`timeout 300 sh -c '` + inPKI + `until ` + condition + `; do sleep 0.1; done'`)
			fixture.OK(t, syscall.Kill(-apply.Process.Pid, syscall.SIGKILL))
			fixture.Refused(t, apply.Wait())
			_ = os.Remove(filepath.Join(r.tf.Dir, ".terraform.tfstate.lock.info"))
			r.provesReadable()
		}
		killedOnce("grep -q " + name + " k8spki-encryption.yaml")

		r.node("cp-3").Run("mv /etc/kubernetes/manifests/kube-apiserver.yaml /root/")
		r.rollout["timeout"] = `"4m"` // the apply waits a third of that for a server, which looks at its file once a minute
		r.fails(nil, "cp-3", "secrets_encryption")
		delete(r.rollout, "timeout")
		r.provesReadable("cp-3")
		r.node("cp-3").Run("mv /root/kube-apiserver.yaml /etc/kubernetes/manifests/")
		r.provesReadable()

		r.kubectl(refusingWebhook, "apply", "--filename=-")
		r.write(nil)
		killedOnce("grep -m1 name: k8spki-encryption.yaml | grep -q " + name)
		r.fails(nil, "1 secrets are not yet under", "default/guarded", "guard.lab.test")
		r.provesReadable()
		r.kubectl("", "delete", "validatingwebhookconfiguration", "guard")
		r.roll("the next apply", nil)
		r.provesStored(head)
	})
	r.stage("a later control plane has it all, also after a reboot", func(*testing.T) {
		r.replace("cp-3")
		r.roll("the rejoin", nil)
		r.node("cp-3").Reboot()
		r.waitUntilReady()
		r.provesReadable()
		r.provesRefused(r.person("zoe"), true)
		r.provesStored(head)
	})
	r.stage("no request failed and no write was lost", func(*testing.T) { r.provesTraffic() })
	r.stage("a snapshot from before the second key is restored, and can be read", func(*testing.T) {
		r.restore(snapshot)
		r.provesStored(firstHead)
		r.kubectl("", "delete", "deployment", "callers")
		r.waitUntilReady()
	})
}

// restore puts a snapshot, gzipped and in base64, in the place of every member's data, as etcd's manual has it.
func (r *rolled) restore(snapshot string) {
	var members []string
	for name, address := range r.controlPlanes {
		members = append(members, name+"=https://"+address+":2380")
		r.node(name).Run("systemctl stop kubelet; kill -KILL $(pidof kube-scheduler kube-controller-manager kube-apiserver etcd)")
	}
	for name, address := range r.controlPlanes {
		r.node(name).Run(fmt.Sprintf(`echo '%s' | base64 -d | gunzip >/root/snapshot
			etcdutl snapshot restore /root/snapshot --data-dir /root/restored --bump-revision 1000000 --mark-compacted \
				--name %s --initial-advertise-peer-urls https://%s:2380 --initial-cluster %s
			rm -r /var/lib/etcd/member; mv /root/restored/member /var/lib/etcd/; systemctl start kubelet`, snapshot, name, address, strings.Join(members, ",")))
	}
	r.kubectl("", "get", "--raw=/readyz")
}

// staysHardened renews, and rotates with one apply for each of the phases.
func (r *rolled) staysHardened(phases ...string) {
	r.stage("logs and exec work through a renewal and a whole rotation", func(*testing.T) {
		r.startTraffic()
		r.roll("a renewal", arguments{"validity_period": `"300d"`})
		r.provePods("w-1")
		r.rollout["revocation"] = `{ users = ["zoe \"z\" \\ o'neil"] }`
		for _, phase := range phases {
			r.kubectl("", "delete", "pods", "--selector=run") // one that is still ending would hold up the phase
			r.roll(phase, r.inPhase(phase))
			r.provePods("w-1")
		}
		r.provesTraffic()
		r.provesRefused(r.person("zoe"), true)
		r.provesReadable()
	})
}

func (r *rolled) endsHardening() {
	r.stage("without the arguments, all is as before", func(t *testing.T) {
		for _, name := range []string{"revocation", "secrets_encryption", "verify_kubelets"} {
			delete(r.rollout, name)
		}
		r.roll("the end of hardening", nil)
		r.provesStored("k8s\x00")
		r.provesRefused(r.person("zoe"), false)
		fixture.Omits(t, r.kubectl("", "get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml")+r.node("cp-2").Run("cat /etc/kubernetes/manifests/kube-apiserver.yaml"),
			"k8spki-", "kubelet-certificate-authority")
	})
}

func TestHardeningWithKeysOnNodes(t *testing.T) {
	r := keysOnNodes(t, nil)
	r.hardens("null")
	r.staysHardened("finish")
	r.endsHardening()
}

func TestHardeningWithKeysInUserData(t *testing.T) {
	r := newRolled(t)
	r.bootFromUserData(nil)
	r.rollout["bootstrap"], r.arguments["init_node"] = "true", "null"
	r.hardens(runKubeadm)
	r.stage("a control plane that joins from its user-data gets the files", func(*testing.T) {
		r.node("cp-1").Run(etcdctl + "member remove $(" + etcdctl + "member list | sed -n 's/, started, cp-3.*//p')")
		r.dropNode("cp-3")
		r.rollout["triggers"] = fmt.Sprintf("{ cp-3 = %q }", r.Start("cp-3", r.module.UserData["cp-3"], "10.0.0.13").HostKey)
		r.roll("the join", nil)
		r.provesMembers("cp-3")
		r.provesRefused(r.person("zoe"), true)
	})
	r.staysHardened("trust", "sign", "finish")
	r.endsHardening()
}
