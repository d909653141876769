package rollout_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func TestKubespraysNodesOnlyGetTheirFilesAndItsSettingsStayInARotation(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 3, 1)
	w.settings.Layout, w.settings.Endpoint.Value = "kubespray", "localhost:6443"
	w.failsUntouched("set bootstrap = true")
	w.options.Bootstrap = true
	fixture.Says(t, w.apply(), "run Kubespray's playbook")
	fixture.Equal(t, "the changes before the playbook", w.changes(), []string{"apply cp-1", "apply cp-2", "apply cp-3", "apply w-1"})

	w.Founding = "controlPlaneEndpoint: 10.0.0.1:6443"
	w.Kubespray()
	w.Advance(day)
	published := func() []string { return []string{w.kubeadmConfig(), w.ConfigMap(kubeProxy)["kubeconfig.conf"]} }
	before := published()
	w.Events()
	w.step = trust
	w.apply()
	fixture.Says(t, strings.Join(fakecluster.Only(w.Events(), "restart"), "\n"), "cp-1 etcd", "cp-3 etcd", "w-1 kubelet")
	w.rotate(sign)
	fixture.Says(t, w.ConfigMap(clusterInfo)["kubeconfig"], encode(w.trustedPEM(sign))+" server: https://10.0.0.1:6443")
	fixture.Equal(t, "the playbook's ConfigMaps", published(), before)
}

const superAdminConf = "/etc/kubernetes/super-admin.conf"

// sprayed is a cluster that the playbook has formed from our files, and whose init_node is null again.
func sprayed(w *world) *world {
	w.t.Helper()
	w.settings.Layout, w.settings.InitNode, w.options.Bootstrap, w.Founding = "kubespray", "cp-1", true, "controlPlaneEndpoint: api.example.com:6443\n"
	w.apply()
	w.Kubespray()
	w.Advance(day)
	if !w.settings.KeysOnNodes {
		w.settings.InitNode = ""
	}
	w.apply()
	w.Events()
	return w
}

func TestKubespraysLaterRunsFindTheirLoginsAndLeaveNoOldKeys(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*world){
		"without CA keys":    func(*world) {},
		"with CA keys":       func(w *world) { w.settings.DeliverCAKeys = true },
		"with keys on nodes": func(w *world) { w.ownKeys() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := emptyWorld(t, 2, 0)
			prepare(w)
			fixture.OK(t, sprayed(w).KubesprayAgain())
			fixture.Equal(t, "whether cp-2 has a super-admin.conf", w.Nodes["cp-2"].Has(superAdminConf), !w.settings.DeliverCAKeys)
			fixture.Equal(t, "whether the first kubelet has a certificate of its own", strings.Contains(w.Nodes["cp-1"].Read(kubeletConf), fakecluster.KubeletClientPair), w.settings.DeliverCAKeys)
			w.rotate(trust, sign, finish)
			for path := range w.files() {
				fixture.Omits(t, path, ".old")
			}
			fixture.OK(t, w.KubesprayAgain())
			// It is there for kubeadm's sake, and must grant no more than admin.conf.
			for name, n := range w.Nodes {
				if n.Has(superAdminConf) {
					fixture.SameSecret(t, "super-admin.conf on "+name, n.Read(superAdminConf), n.Read(adminConf))
				}
			}
		})
	}
}

func TestRootsOwnKubeconfigStays(t *testing.T) {
	t.Parallel()
	w := sprayed(emptyWorld(t, 1, 0))
	n := w.Nodes["cp-1"]
	own := n.Read(adminConf) + "# and another cluster\n"
	n.Write(fakecluster.RootsKubeconfig, own)
	w.rotate(trust)
	fixture.SameSecret(t, "root's kubeconfig", n.Read(fakecluster.RootsKubeconfig), own)
}

func TestKubeVIPFollowsTheCopyOfAdminConf(t *testing.T) {
	t.Parallel()
	w := sprayed(emptyWorld(t, 1, 0))
	w.Nodes["cp-1"].StaticPod("kube-vip", []string{"kube-vip"}, fakecluster.Mount{Name: "conf", HostPath: superAdminConf})
	w.rotate(trust, sign, finish)
	fixture.SameSecret(t, "what kube-vip has loaded", w.Nodes["cp-1"].Loaded("kube-vip", superAdminConf), w.Nodes["cp-1"].Read(adminConf))
}

func TestAWorkerThatKubesprayJoinedWithoutKubeadmIsChecked(t *testing.T) {
	t.Parallel()
	w := sprayed(emptyWorld(t, 1, 1))
	fixture.Equal(t, "whether kubeadm has run on w-1", w.Nodes["w-1"].Has(fakecluster.KubeletFlags), false)
	w.step = trust
	fixture.Omits(t, w.apply(), "have not joined")

	w.add(w.settings.Workers, "new", "10.0.2.", 1)
	fixture.Says(t, w.apply(), "have not joined", "scale.yml with --limit")
}

func TestARotationRestartsKubespraysEtcdForEvents(t *testing.T) {
	t.Parallel()
	const etcdCA = "/etc/ssl/etcd/ssl/ca.pem"
	w := sprayed(emptyWorld(t, 3, 0))
	w.KubesprayEvents()

	mend := w.stop("cp-3", "etcd-events")
	w.step = trust
	w.fails("cp-1", "etcd-events", "the member on cp-3 is down")
	mend()

	w.rotate(trust, sign, finish)
	for name, n := range w.Nodes {
		fixture.Equal(t, "what etcd-events trusts on "+name, n.Loaded("etcd-events", etcdCA), n.Read(etcdCA))
	}
}
