//go:build nodes

package nodes

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const theirServices = "172.20.0.0/16"

// reader is a static pod that, like kube-vip, mounts admin.conf and reads it once.
const reader = `cat >/etc/kubernetes/manifests/reader.yaml <<END
apiVersion: v1
kind: Pod
metadata: {name: reader, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
  - name: reader
    image: ` + lab.ToolsImage + `
    imagePullPolicy: Never
    command: [sh, -c, 'cat /admin.conf >/out/read; trap exit TERM; sleep infinity & wait']
    volumeMounts: [{name: admin, mountPath: /admin.conf}, {name: out, mountPath: /out}]
  volumes:
  - {name: admin, hostPath: {path: /etc/kubernetes/admin.conf}}
  - {name: out, hostPath: {path: /run/reader, type: DirectoryOrCreate}}
END`

// installWithKubeadm makes a cluster as someone else would have: with a name, a service range, an older
// key for tokens and a static pod of its own. It returns the arguments that give the module its roots.
func (r *rolled) installWithKubeadm() arguments {
	roots := arguments{"cluster_name": `"kubernetes"`, "init_node": "null", "service_account_key_pem": `file("pki/sa.key")`}
	r.stage("plain kubeadm", func(*testing.T) {
		r.startEmpty()
		for _, n := range r.Nodes() {
			n.WaitForCloudInit()
		}
		older := fixture.Must(pki.EncodePublicKeys(fixture.Key().Public()))
		r.tf.File("pki/older.pub", older)
		first, key := r.node("cp-1"), r.node("cp-1").Run("kubeadm certs certificate-key")
		first.Run("kubeadm init phase certs sa; printf %s '" + older + "' >>/etc/kubernetes/pki/sa.pub")
		first.Run(fmt.Sprintf("kubeadm init --kubernetes-version=%s --control-plane-endpoint=%s:6443 --apiserver-cert-extra-sans=%s --service-cidr=%s --skip-phases=addon/coredns --upload-certs --certificate-key=%s",
			lab.KubernetesVersion, lab.APIName, lab.OtherAPIName, theirServices, key))
		join := first.Run("kubeadm token create --print-join-command")
		r.node("w-1").Run(join)
		for _, name := range r.inOrder()[:len(r.controlPlanes)] {
			if name != "cp-1" {
				r.node(name).Run(join + " --control-plane --certificate-key=" + key)
			}
			r.node(name).Run(reader)
		}
		var cas []string
		for name, file := range map[string]string{"cluster": "ca", "etcd": "etcd/ca", "front-proxy": "front-proxy-ca"} {
			for _, suffix := range []string{".crt", ".key"} {
				r.tf.File("pki/"+file+suffix, first.Run("cat /etc/kubernetes/pki/"+file+suffix))
			}
			cas = append(cas, fmt.Sprintf(`%s = { cert_pem = file("pki/%s.crt"), private_key_pem = file("pki/%[2]s.key") }`, name, file))
		}
		r.tf.File("pki/sa.key", first.Run("cat /etc/kubernetes/pki/sa.key"))
		roots["existing_cas"] = "{ " + strings.Join(cas, ", ") + " }"
		r.provesReaders()
	})
	return roots
}

// provesReaders asserts that each static pod has read its node's present admin.conf.
func (r *rolled) provesReaders() {
	r.t.Helper()
	for name := range r.controlPlanes {
		r.eventually("the static pod on "+name+" to read admin.conf", func() error {
			return r.node(name).Try("cmp /run/reader/read /etc/kubernetes/admin.conf").Err()
		})
	}
}

// takesOver forgets what the cluster has of its own, and then pastes the lines of the refusal.
func (r *rolled) takesOver(roots, more arguments) {
	maps.Copy(roots, more)
	names, services := "["+acctest.Quote(lab.OtherAPIName)+"]", "["+acctest.Quote(theirServices)+"]"
	r.stage("what the configuration forgot is refused", func(*testing.T) {
		r.isRefused(roots, "extra_sans = "+names, "service_cidrs = "+services, `service_account_public_keys = ["-----BEGIN PUBLIC KEY-----`, "(name:172.20.0.1)", "(token-key:")
	})
	r.stage("an endpoint that leads nowhere is refused", func(*testing.T) {
		r.isRefused(arguments{
			"endpoint": acctest.Quote("apii.lab.test"), "extra_sans": fmt.Sprintf("[%q, %q]", lab.APIName, lab.OtherAPIName),
			"service_cidrs": services, "service_account_public_keys": `[file("pki/older.pub")]`,
		}, "https://apii.lab.test:6443", "the name does not resolve")
	})
	r.stage("the takeover", func(t *testing.T) {
		first := r.node("cp-1")
		theirs := acctest.SaveKubeconfig(t, first.Run("cat /etc/kubernetes/admin.conf"))
		plan := r.roll("the takeover", arguments{"endpoint": acctest.Quote(lab.APIName), "extra_sans": names})
		_, table, _ := strings.Cut(plan, "NODES ")
		fixture.Says(t, table, "taken over", "reader")
		t.Logf("%.1000s", table)
		r.provesFiles()
		r.provesReaders()
		r.provePods("w-1")
		fixture.Equal(t, "kubeadm's administrator", fixture.Must(theirs.WhoAmI(t, "--server=https://"+lab.OtherAPIName+":6443")), "kubernetes-admin")
		fixture.Says(t, first.Run("ls /etc/kubernetes /etc/kubernetes/pki; cat /etc/kubernetes/pki/sa.pub"), "super-admin.conf", "ca.key", r.tf.Read("pki/older.pub"))
	})
}

// servesOwnCertificate has the worker's kubelet ask the cluster for the certificate that it serves.
func (r *rolled) servesOwnCertificate() {
	worker := r.node("w-1")
	worker.Run("echo 'serverTLSBootstrap: true' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet")
	r.eventually("the kubelet's serving certificate", func() error {
		r.node("cp-1").Try("kubectl get csr --output=name | xargs kubectl certificate approve")
		return worker.Try("test -e /var/lib/kubelet/pki/kubelet-server-current.pem").Err()
	})
}

// provesKubeletsServe verifies each kubelet by the CA that signs, as metrics-server would.
func (r *rolled) provesKubeletsServe() {
	r.t.Helper()
	for name, address := range r.workers {
		served := fixture.Must(pki.ParseCertificates(r.servedBy(address, "10250")))
		fixture.SignedBy(r.t, served[0], fixture.Must(pki.ParseCAs(r.module.CAs["cluster"].Cert))[0])
		fixture.OK(r.t, served[0].VerifyHostname(name))
	}
}

func TestRolloutTakesOverAndRotatesWithCAKeys(t *testing.T) {
	r := newRolled(t)
	roots := r.installWithKubeadm()
	r.stage("a kubelet serves a certificate of its own", func(*testing.T) { r.servesOwnCertificate() })
	r.takesOver(roots, nil)
	r.stage("a rotation needs the CA keys that are on the nodes", func(t *testing.T) {
		fixture.Says(t, r.node("w-1").Run("cat /etc/kubernetes/kubelet.conf"), "kubelet-client-current.pem")
		r.isRefused(r.inPhase("trust"), "cp-1 (10.0.0.11), cp-2 (10.0.0.12), cp-3 (10.0.0.13): the CA's key is on it", "set deliver_ca_keys = true")
		delete(r.arguments, "ca_rotation")
	})
	r.stage("CA keys, a renewal and a pool", func(*testing.T) {
		r.startTraffic()
		r.roll("CA keys, a renewal and a pool", arguments{"deliver_ca_keys": "true", "worker_pools": onePool, "validity_period": `"300d"`})
		r.provesTraffic()
		r.addMember("member-1", "10.0.0.31")
		r.rollout["pool_addresses"] = oneMember
	})
	r.rotates()
	r.stage("what reads a file by other ways has followed", func(*testing.T) {
		r.provesReaders()
		r.provesKubeletsServe()
	})
	r.takesNewNodes()
}

func TestRolloutFromKubeadmToVault(t *testing.T) {
	r := newRolled(t)
	roots, vault := r.installWithKubeadm(), storetest.NewVault(t)
	r.tf.File("vault.tf", vault.ProviderBlock())
	r.stage("an old worker's kubelet.conf is a copy of admin.conf", func(*testing.T) {
		r.node("w-1").Run("rm /var/lib/kubelet/pki/kubelet-client-*; sed -i '/^rotateCertificates/d' /var/lib/kubelet/config.yaml\ncat >/etc/kubernetes/kubelet.conf <<END\n" +
			r.node("cp-1").Run("cat /etc/kubernetes/admin.conf") + "\nEND\nsystemctl restart kubelet")
	})
	r.takesOver(roots, arguments{"deliver_ca_keys": "true"})
	const keys = "find /etc/kubernetes -name '*ca.key' | wc -l"
	r.stage("the keys leave the nodes", func(t *testing.T) {
		r.startTraffic()
		r.roll("the keys off the nodes", arguments{"deliver_ca_keys": "false"})
		r.provesTraffic()
		r.provesFiles()
		for name, found := range r.onEach(keys + "; ls /var/lib/kubelet/pki | grep -c kubelet-client || :") {
			fixture.Equal(t, "the CA keys and the kubelet's own certificates on "+name, strings.Fields(found), []string{"0", "0"})
		}
	})
	var uris []string
	for _, name := range []string{"cluster", "etcd", "front-proxy"} {
		uris = append(uris, fmt.Sprintf(`"%s/1" = %q`, name, vault.NewKey(name, pki.ECDSAP256)))
	}
	r.arguments["ca_key_uris"] = "{ " + strings.Join(uris, ", ") + " }"
	r.rotates()
	r.stage("no CA key is left", func(t *testing.T) {
		r.provesReaders()
		r.provesKubeletsServe()
		for _, file := range []string{"ca", "etcd/ca", "front-proxy-ca"} {
			traces := fixture.Traces(r.tf.Read("pki/" + file + ".key"))
			fixture.Omits(t, r.tf.Read(acctest.StateFile), traces...)
			for name, found := range r.onEach(fmt.Sprintf("grep -rlsF '%s' /etc/kubernetes /var/lib/k8spki /var/lib/kubelet /run/k8spki-rollout || :", strings.Join(traces, "\n"))) {
				fixture.Equal(t, "the files with "+file+".key on "+name, found, "")
			}
		}
		fixture.Equal(t, "the CA keys on cp-1", r.node("cp-1").Run(keys), "0")
	})
}
