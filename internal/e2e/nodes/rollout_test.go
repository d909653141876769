//go:build nodes

package nodes

import (
	"strings"
	"testing"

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
		fixture.Says(t, text, "cp-1, cp-2, cp-3 apiserver: SANs changed: + "+lab.OtherAPIName+" nothing")
		for _, address := range r.controlPlanes {
			r.admin.Must(t, "", "get", "--raw=/readyz", "--server=https://"+address+":6443", "--tls-server-name="+lab.OtherAPIName)
		}
		fixture.Says(t, r.kubectl("", "get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml"), lab.OtherAPIName)
		fixture.Equal(t, "the processes", r.processes(), processes)
		fixture.Equal(t, "the logins to w-1", r.logins()["w-1"], logins["w-1"])
	})
}

// outlivesExpiry shortens lives unless short is nil, waits until all is expired and nothing works, and applies once.
func (r *rolled) outlivesExpiry(short, long arguments) {
	r.stage("every certificate expires", func(t *testing.T) {
		if short != nil {
			r.rollUnsettled("short lives", short)
		}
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
		r.isRefused(arguments{"endpoint": acctest.Quote(lab.OtherAPIName), "extra_sans": "[]"}, "would lose the name "+lab.APIName, `extra_sans = ["`+lab.APIName+`"]`)
		// The API servers lose the name, so that they have to get it before any kubeconfig leads to it.
		r.roll("a name less", arguments{"endpoint": acctest.Quote(lab.APIName)})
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
