//go:build nodes

package nodes

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const issuer = "https://issuer.lab.test"

func withEtcdHosts(t *testing.T, controlPlanes, workers addresses) *rolled {
	t.Helper()
	r := withRollout(newCluster(t, controlPlanes, workers))
	r.etcdNodes = addresses{"etcd-1": "10.0.0.41", "etcd-2": "10.0.0.42", "etcd-3": "10.0.0.43"}
	r.arguments["etcd_nodes"] = r.etcdNodes.hcl(runKubeadm)
	return r
}

// provesSeparation looks at every file with a key, as text or in a kubeconfig. The kubelet on a
// host of etcd makes one for itself, outside this folder.
func (r *rolled) provesSeparation() {
	r.t.Helper()
	for name, found := range r.onEach("cd /etc/kubernetes; grep -rl -e 'PRIVATE KEY' -e client-key-data -e 'token:' . | sort") {
		switch {
		case r.etcdNodes[name] != "":
			fixture.Equal(r.t, "the secrets on "+name, strings.Fields(found), []string{"./pki/etcd/healthcheck-client.key", "./pki/etcd/peer.key", "./pki/etcd/server.key"})
		case r.controlPlanes[name] != "":
			fixture.Says(r.t, found, "./pki/apiserver-etcd-client.key")
			fixture.Equal(r.t, "etcd's files on "+name, r.node(name).Run("ls /etc/kubernetes/pki/etcd; pidof etcd || :"), "ca.crt")
		}
	}
}

func (r *rolled) provesIssuer() {
	r.t.Helper()
	claims := strings.Split(r.kubectl("", "create", "token", "default"), ".")[1]
	fixture.Says(r.t, string(fixture.Must(base64.RawURLEncoding.DecodeString(claims))), `"iss":"`+issuer+`"`)
}

func TestRolloutWithEtcdHosts(t *testing.T) {
	r := withEtcdHosts(t, addresses{"cp-1": "10.0.0.11", "cp-2": "10.0.0.12"}, addresses{"w-1": "10.0.0.21"})
	r.bootFromUserData(arguments{
		"deliver_ca_keys": "true", "kubelet_configuration": "{ maxPods = 42 }",
		"workers": `{ w-1 = { addresses = ["10.0.0.21"], base_config = ` + runKubeadm + `,
			labels = { "lab.test/disk" = "fast" }, taints = [{ key = "lab.test/shy", value = "very", effect = "PreferNoSchedule" }] } }`,
	})
	r.stage("each node has its settings, and only its secrets", func(t *testing.T) {
		fixture.Equal(t, "the Nodes", strings.Fields(r.kubectl("", "get", "nodes", "--output=name")), []string{"node/cp-1", "node/cp-2", "node/w-1"})
		const settings = `{.metadata.labels.lab\.test/disk} {.spec.taints[?(@.key=="lab.test/shy")].value} {.status.capacity.pods}`
		fixture.Equal(t, "the worker's settings", r.kubectl("", "get", "node/w-1", "--output=jsonpath="+settings), "fast very 42")
		r.provesMembers("etcd-1")
		r.provesSeparation()
	})
	r.stage("a renewal restarts no member", func(t *testing.T) {
		members := r.onEach("pidof etcd || :")
		fixture.Says(t, r.roll("a renewal of everything", arguments{"init_node": "null", "validity_period": `"300d"`}), "etcd hosts, one at a time")
		r.provesFiles()
		fixture.Equal(t, "etcd's processes", r.onEach("pidof etcd || :"), members)
	})
	r.stage("two addresses are swapped", func(*testing.T) {
		r.rollout = arguments{"addresses": `{ w-1 = "10.0.0.41", etcd-1 = "10.0.0.21" }`, "triggers": `{ w-1 = "again" }`}
		r.fails(nil, "node w-1", `leads to the node "etcd-1"`)
		r.rollout["triggers"] = `{ etcd-1 = "again" }`
		r.fails(nil, "node etcd-1", `leads to the node "w-1"`)
		r.rollout = arguments{}
	})
	r.rotates()
	r.stage("the secrets stay apart", func(*testing.T) { r.provesSeparation() })
	r.stage("a new issuer keeps old tokens valid", func(t *testing.T) {
		old := r.withToken(r.kubectl("", "create", "token", "default"), r.module.CAs["cluster"].Trusted)
		r.roll("a new issuer", arguments{"service_account_issuer": acctest.Quote(issuer)})
		r.provesIssuer()
		fixture.Equal(t, "the old token's user", fixture.Must(old.WhoAmI(t)), "system:serviceaccount:default:default")
	})
}

func TestRolloutBootstrapsEtcdHosts(t *testing.T) {
	r := withEtcdHosts(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"})
	var identity string
	readIdentity := func() string {
		return r.kubectl("", "get", "namespace/kube-system", "--output=jsonpath={.metadata.uid}")
	}
	r.stage("nodes without user-data form a cluster", func(*testing.T) {
		r.startEmpty()
		r.rollout["bootstrap"] = "true"
		r.roll("the bootstrap", arguments{"service_account_issuer": acctest.Quote(issuer)})
		r.waitUntilReady()
		r.provesIssuer()
		r.provesSeparation()
		identity = readIdentity()
	})
	r.stage("a replaced host rejoins", func(*testing.T) {
		r.replace("etcd-1")
		r.roll("the rejoin", nil)
		r.provesMembers("etcd-1")
	})
	r.stage("the only control plane is replaced, and the cluster stays", func(t *testing.T) {
		r.replace("cp-1")
		r.roll("the replacement", nil)
		r.waitUntilReady()
		fixture.Equal(t, "the cluster's identity", readIdentity(), identity)
	})
	r.outlivesExpiry(arguments{"validity_period": `"2m0s"`, "init_node": "null"}, arguments{"validity_period": `"365d"`})
	r.stage("a further host reaches the API server's flags", func(t *testing.T) {
		r.etcdNodes["etcd-4"] = "10.0.0.44"
		r.Start("etcd-4", "", "10.0.0.44")
		r.roll("a further host", arguments{"etcd_nodes": r.etcdNodes.hcl(runKubeadm), "allow_layout_change": "true", "init_node": "null"})
		fixture.Says(t, r.node("cp-1").Run(`tr '\0' '\n' </proc/$(pidof -s kube-apiserver)/cmdline | grep -e --etcd-servers=`), "https://10.0.0.44:2379")
		fixture.Says(t, r.kubectl("", "get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml"), "https://10.0.0.44:2379")
		r.provesMembers("etcd-4")
	})
}
