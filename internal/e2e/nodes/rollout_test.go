//go:build nodes

package nodes

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
)

const (
	onePool   = "{ pool = { base_config = " + runKubeadm + " } }"
	oneMember = `{ pool = ["10.0.0.31"] }`
)

// bootFromUserData applies the module alone, and boots its named nodes.
func (r *rolled) bootFromUserData(settings arguments) {
	r.stage("boot", func(*testing.T) {
		r.apply(settings)
		r.boot()
		r.readOutputs()
	})
}

// startEmpty starts the named nodes without user-data.
func (r *rolled) startEmpty() {
	for _, group := range []addresses{r.etcdNodes, r.controlPlanes, r.workers} {
		for name, address := range group {
			r.Start(name, "", address)
		}
	}
}

// servesOtherName adds a name to the API, which restarts nothing and touches no worker.
func (r *rolled) servesOtherName() {
	r.stage("a new API name", func(t *testing.T) {
		processes, logins := r.processes(), r.logins()
		text := r.roll("a new API name", arguments{"extra_sans": "[" + acctest.Quote(lab.OtherAPIName) + "]"})
		fixture.Says(t, text, "cp-1: new files, no restart")
		for _, address := range r.controlPlanes {
			r.admin.Must(t, "", "get", "--raw=/readyz", "--server=https://"+address+":6443", "--tls-server-name="+lab.OtherAPIName)
		}
		fixture.Says(t, r.kubectl("", "get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml"), lab.OtherAPIName)
		fixture.Equal(t, "the processes", r.processes(), processes)
		fixture.Equal(t, "the logins to w-1", r.logins()["w-1"], logins["w-1"])
	})
}

// outlivesExpiry shortens lives, waits until all is expired and nothing works, and applies once.
func (r *rolled) outlivesExpiry(short, long arguments) {
	r.stage("every certificate expires", func(t *testing.T) {
		r.rollUnsettled("short lives", short)
		// The first ends a few seconds before the last.
		time.Sleep(time.Until(fixture.Must(time.Parse(time.RFC3339, r.module.ExpiresAt))))
		for _, n := range r.Nodes() {
			r.eventually("every certificate on "+n.Name+" to expire", func() error {
				return n.Try(`for file in $(find /etc/kubernetes /etc/ssl/etcd -name '*.crt' ! -name '*ca.crt' ! -name ca-signing.crt -o -name 'member-*[0-9].pem'); do
					if openssl x509 -checkend 0 -noout -in $file; then echo $file; exit 1; fi; done`).Err()
			})
			// Old connections would hide the damage.
			n.Stop()
			n.Boot()
		}
		_, err := r.admin.Try(t, "", "get", "nodes", "--request-timeout=5s")
		fixture.Refused(t, err)
	})
	r.stage("one apply brings it back", func(*testing.T) {
		r.roll("the rescue", long)
		r.waitUntilReady()
		r.provesFiles()
		r.provePods("w-1")
	})
}

func TestRolloutWithoutCAKeys(t *testing.T) {
	r := newRolled(t)
	r.ssh["user"] = acctest.Quote(lab.SudoUser)
	r.bootFromUserData(arguments{"compact_workers": "true"})
	r.stage("a first apply that fails halfway", func(t *testing.T) {
		r.knownHosts = strings.Replace(r.KnownHosts(), "10.0.0.21 ", "10.0.0.99 ", 1)
		r.fails(arguments{"init_node": "null"}, "node w-1 (10.0.0.21)", "known_hosts")
		r.knownHosts = ""
		processes := r.processes()
		r.roll("the first rollout", nil)
		fixture.Equal(t, "the processes", r.processes(), processes)
	})
	r.stage("an idle plan opens no connection", func(t *testing.T) {
		logins := r.logins()
		r.roll("nothing", nil)
		fixture.Equal(t, "the logins", r.logins(), logins)
	})
	r.stage("a change to one node touches no other", func(t *testing.T) {
		logins := r.logins()
		r.roll("a worker's new address", arguments{"workers": strings.Replace(r.workers.hcl(runKubeadm), `"10.0.0.21"`, `"10.0.0.21", "w-1.lab.test"`, 1)})
		after := r.logins()
		if after["w-1"] == logins["w-1"] {
			t.Errorf("w-1 counts %s logins before and after, want more", after["w-1"])
		}
		logins["w-1"] = after["w-1"]
		fixture.Equal(t, "the logins", after, logins)
	})
	r.servesOtherName()
	r.stage("renewals", func(*testing.T) {
		r.roll("a renewal of everything", arguments{"validity_period": `"300d"`, "workers": r.workers.hcl(runKubeadm)})
		r.provesFiles()
		r.roll("a renewal of the CAs", arguments{"ca_validity_period": `"9y"`})
		r.provesFiles()
	})
	r.rotates()
	r.takesNewNodes()
	r.stage("a new endpoint", func(t *testing.T) {
		r.roll("a new endpoint", arguments{"endpoint": acctest.Quote(lab.OtherAPIName), "extra_sans": "[" + acctest.Quote(lab.APIName) + "]"})
		for _, object := range [][2]string{{"kube-public", "cluster-info"}, {"kube-system", "kube-proxy"}} {
			fixture.Says(t, r.kubectl("", "get", "configmap", object[1], "--namespace="+object[0], "--output=yaml"), "https://"+lab.OtherAPIName+":6443")
		}
		r.provePods("w-1")
	})
	r.outlivesExpiry(arguments{"validity_period": `"3m0s"`}, arguments{"validity_period": `"365d"`})
}

func TestRolloutBootstrapsAndIssuesOnNodes(t *testing.T) {
	r := newRolled(t)
	r.stage("nodes without user-data form a cluster", func(*testing.T) {
		r.startEmpty()
		r.Start("member-1", "", "10.0.0.31")
		r.rollout = arguments{"bootstrap": "true", "pool_addresses": oneMember}
		r.roll("the bootstrap", arguments{"issue_on_node": "true", "worker_pools": onePool})
		r.waitUntilReady()
	})
	r.stage("a replaced control plane rejoins", func(*testing.T) {
		r.replace("cp-1")
		r.fails(nil, "second cluster", "init_node = null")
		r.roll("the rejoin", arguments{"init_node": "null"})
		r.waitUntilReady()
		r.provesMembers("cp-1")
	})
	r.servesOtherName()
	r.rotates()
	r.takesNewNodes()
}

func TestRolloutTakesOverAndRotatesWithCAKeys(t *testing.T) {
	r := newRolled(t)
	takeover := arguments{"cluster_name": `"kubernetes"`, "init_node": "null", "service_account_key_pem": `file("pki/sa.key")`}
	r.stage("plain kubeadm", func(*testing.T) {
		r.startEmpty()
		for _, n := range r.Nodes() {
			n.WaitForCloudInit()
		}
		first, key := r.node("cp-1"), r.node("cp-1").Run("kubeadm certs certificate-key")
		first.Run(fmt.Sprintf("kubeadm init --kubernetes-version=%s --control-plane-endpoint=%s:6443 --skip-phases=addon/coredns --upload-certs --certificate-key=%s", lab.KubernetesVersion, lab.APIName, key))
		join := first.Run("kubeadm token create --print-join-command")
		r.node("w-1").Run(join)
		for _, name := range []string{"cp-2", "cp-3"} {
			r.node(name).Run(join + " --control-plane --certificate-key=" + key)
		}
		var cas []string
		for name, file := range map[string]string{"cluster": "ca", "etcd": "etcd/ca", "front-proxy": "front-proxy-ca"} {
			for _, suffix := range []string{".crt", ".key"} {
				r.tf.File("pki/"+file+suffix, first.Run("cat /etc/kubernetes/pki/"+file+suffix))
			}
			cas = append(cas, fmt.Sprintf(`%s = { cert_pem = file("pki/%s.crt"), private_key_pem = file("pki/%[2]s.key") }`, name, file))
		}
		r.tf.File("pki/sa.key", first.Run("cat /etc/kubernetes/pki/sa.key"))
		takeover["existing_cas"] = "{ " + strings.Join(cas, ", ") + " }"
	})
	r.stage("the takeover", func(t *testing.T) {
		first := r.node("cp-1")
		theirs := acctest.SaveKubeconfig(t, first.Run("cat /etc/kubernetes/admin.conf"))
		r.roll("the takeover", takeover)
		r.provesFiles()
		fixture.Equal(t, "kubeadm's administrator", fixture.Must(theirs.WhoAmI(t)), "kubernetes-admin")
		fixture.Says(t, first.Run("ls /etc/kubernetes /etc/kubernetes/pki"), "super-admin.conf", "ca.key")
		fixture.Says(t, r.node("w-1").Run("cat /etc/kubernetes/kubelet.conf"), "kubelet-client-current.pem")
	})
	r.stage("a rotation needs the CA keys that are on the nodes", func(*testing.T) {
		r.fails(inPhase("trust"), "the CA's key is on cp-1, cp-2, cp-3", "set deliver_ca_keys = true")
		delete(r.arguments, "ca_rotation")
	})
	r.stage("CA keys and a pool", func(*testing.T) {
		r.roll("CA keys and a pool", arguments{"deliver_ca_keys": "true", "worker_pools": onePool})
		r.addMember("member-1", "10.0.0.31")
		r.rollout["pool_addresses"] = oneMember
	})
	r.rotates()
	r.takesNewNodes()
}
