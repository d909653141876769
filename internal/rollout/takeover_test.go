package rollout_test

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// These begin with nodes that plain kubeadm made, and a configuration that a hurried user wrote.

func (w *world) apiNames(node string) []string {
	cert := fixture.Must(pki.ParseCertificates(w.Nodes[node].Read(pkiDir + "apiserver.crt")))[0]
	names := cert.DNSNames
	for _, address := range cert.IPAddresses {
		names = append(names, address.String())
	}
	return names
}

func TestOneRefusalListsEveryNameThatTheConfigurationForgot(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 2, 1, "apiServer: {certSANs: [lb.example.com, 203.0.113.7]}\nnetworking: {serviceSubnet: 172.20.0.0/16, dnsDomain: corp.example}")
	w.isRefused("cp-1", "cp-2", `extra_sans = ["lb.example.com", "203.0.113.7"]`, `service_cidrs = ["172.20.0.0/16"]`, `cluster_domain = "corp.example"`)

	w.settings.ExtraSANs.Value, w.settings.ServiceCIDRs.Value, w.settings.ClusterDomain.Value = []string{"lb.example.com", "203.0.113.7"}, []string{"172.20.0.0/16"}, "corp.example"
	w.apply()
	fixture.Says(t, strings.Join(w.apiNames("cp-2"), " "), "lb.example.com", "203.0.113.7", "172.20.0.1", "kubernetes.default.svc.corp.example")
	fixture.Says(t, w.kubeadmConfig(), "lb.example.com", "203.0.113.7")
}

func TestAcceptLetsExactlyItsRefusalsThrough(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 0, "apiServer: {certSANs: [a.example.com, b.example.com, c.example.org]}")
	w.isRefused(`accept = ["name:a.example.com", "name:b.example.com", "name:c.example.org"]`)
	w.options.Accept = []string{"name:a.example.com", "file:*", "token-key:*"}
	fixture.Omits(t, w.isRefused("name:b.example.com", "name:c.example.org"), "a.example.com")
	w.options.Accept = []string{"name:*.example.com"}
	fixture.Omits(t, w.isRefused("name:c.example.org"), "a.example.com", "b.example.com")
	w.options.Accept = []string{"name:*"}
	w.apply()
	fixture.Omits(t, strings.Join(w.apiNames("cp-1"), " ")+w.kubeadmConfig(), "a.example.com", "c.example.org")
}

func TestAnOlderServiceAccountKeyIsNotDroppedUnasked(t *testing.T) {
	t.Parallel()
	w, key := byKubeadm(t, 1, 0, ""), fixture.Key().Public()
	n, older := w.Nodes["cp-1"], fixture.Must(pki.EncodePublicKeys(key))
	n.Write(pkiDir+"sa.pub", n.Read(pkiDir+"sa.pub")+older)
	n.Restart("kube-apiserver")
	w.isRefused("node cp-1", "sa.pub holds a further key", "service_account_public_keys", strings.Split(older, "\n")[1], "token-key:"+change.KeyID(key))

	w.olderTokenKeys = []string{older}
	w.apply()
	fixture.Says(t, n.Loaded("kube-apiserver", pkiDir+"sa.pub"), older)

	w.olderTokenKeys = nil
	w.isRefused("token-key:" + change.KeyID(key))
	w.options.Accept = []string{"token-key:" + change.KeyID(key)}
	w.apply()
	fixture.Omits(t, n.Loaded("kube-apiserver", pkiDir+"sa.pub"), older)
}

func TestACredentialIsJudgedByTheFileThatItsComponentReads(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0)
	const ours, theirs = pkiDir + "apiserver-etcd-client", pkiDir + "custom/etcd-client"
	n, manifest := w.Nodes["cp-1"], fakecluster.Manifest("kube-apiserver")
	n.Reissue(ours, theirs, w.signer().cas[profile.EtcdCA], 5*day)
	n.Edit(manifest, ours, theirs)
	expires := w.Now().Add(5 * day).Format("2006-01-02")
	refusal := []string{"node cp-1", theirs + ".crt (valid until " + expires + ")", "--etcd-certfile", `"file:` + theirs + `.crt"`}

	w.options.DetectDrift = true
	w.isRefused(refusal...)
	w.options.DetectDrift = false
	w.renewals[""]++
	w.isRefused(refusal...)

	w.options.Accept = []string{"file:" + theirs + ".crt"}
	fixture.Says(t, w.apply(), "nothing renews "+theirs+".crt", expires)

	w.options.Accept = nil
	n.Edit(manifest, theirs, ours)
	w.renewals[""]++
	w.apply()
	w.Advance(6 * day)
	fixture.OK(t, w.Works())
}

func TestAStaticPodThatMountsAChangedFileRestartsOneNodeAtATime(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 2, 0, "")
	for _, name := range []string{"cp-1", "cp-2"} {
		w.Nodes[name].StaticPod("kube-vip", []string{"/kube-vip", "manager"}, fakecluster.Mount{Name: "kubeconfig", HostPath: adminConf, PathType: "File"})
		w.Nodes[name].StaticPod("haproxy", []string{"haproxy"}, fakecluster.Mount{Name: "config", HostPath: "/etc/haproxy"})
	}
	fixture.OK(t, w.Works())
	w.BalancerPod = "kube-vip"
	fixture.Says(t, w.preview().Summary, "kube-vip")
	for _, w.step = range []int{0, trust, sign} {
		w.apply()
		var others []string
		for _, restart := range w.restarts() {
			if strings.HasSuffix(restart, "kube-vip") || strings.HasSuffix(restart, "haproxy") {
				others = append(others, restart)
			}
		}
		fixture.Equal(t, "the restarts of the user's pods", others, []string{"cp-1 kube-vip", "cp-2 kube-vip"})
		fixture.SameSecret(t, "what kube-vip has read", w.Nodes["cp-2"].Loaded("kube-vip", adminConf), w.Nodes["cp-2"].Read(adminConf))
	}
}

// On the first control plane, the controller manager that leads still signs with the old CA, so that
// kubelet has to ask again after the last one.
func TestAKubeletsOwnCertificatesFollowARotation(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 2, 1, "\n---\nkind: KubeletConfiguration\nserverTLSBootstrap: true")
	// A pool's member has no serving certificate of ours to go to.
	w.withPool().Machine("general/10.0.3.1", "10.0.3.1").KubeadmJoin()
	w.members = []string{"10.0.3.1"}
	for _, w.step = range []int{0, trust, sign} {
		w.apply()
		for _, n := range w.Nodes {
			client, serving := n.KubeletCertificates()
			fixture.SignedBy(t, client, w.signer().cas[profile.ClusterCA].Certs[0])
			fixture.SignedBy(t, serving, w.signer().cas[profile.ClusterCA].Certs[0])
		}
	}
}

func TestWithoutASignerAKubeletGivesUpItsOwnCertificate(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 1, "")
	first := w.Nodes["cp-1"]
	for _, key := range []string{"ca", "etcd/ca", "front-proxy-ca"} {
		first.Remove(pkiDir + key + ".key")
	}
	first.Edit(fakecluster.Manifest("kube-controller-manager"), "signing-cert-file="+pkiDir+"ca.crt", "signing-cert-file=")
	first.Edit(fakecluster.Manifest("kube-controller-manager"), "signing-key-file="+pkiDir+"ca.key", "signing-key-file=")
	first.Remove("/etc/kubernetes/super-admin.conf")
	w.settings.DeliverCAKeys = false
	w.Advance(300 * day)
	w.apply()
	for name, n := range w.Nodes {
		fixture.Equal(t, "a certificate of its own on "+name, n.Has(fakecluster.KubeletClientPair), false)
	}
	// kubeadm's certificates expire, and ours do not.
	w.Advance(100 * day)
	fixture.OK(t, w.Works())
}

func TestWithASignerAKubeletKeepsItsOwnCertificate(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 1, "")
	before, _ := w.Nodes["w-1"].KubeletCertificates()
	w.apply()
	after, _ := w.Nodes["w-1"].KubeletCertificates()
	fixture.Equal(t, "the certificate's serial number", after.SerialNumber.String(), before.SerialNumber.String())
}

func TestAKubeletConfThatIsACopyOfAdminConfIsReplaced(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 1, "")
	for _, n := range w.Nodes {
		n.Write(kubeletConf, w.Nodes["cp-1"].Read(adminConf))
		n.Remove(fakecluster.KubeletClientPair)
		n.Edit(fakecluster.KubeletConfig, "rotateCertificates: true", "rotateCertificates: false")
		n.Restart("kubelet")
	}
	fixture.Says(t, w.preview().Summary, "it is not a kubelet's")
	w.apply()
	for name, n := range w.Nodes {
		client, _ := n.KubeletCertificates()
		fixture.Equal(t, "the kubelet's user", client.Subject.CommonName, "system:node:"+name)
	}
}

func TestTheCAKeysLeaveTheNodesAndComeBack(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 2, 1, "")
	w.apply()
	w.settings.DeliverCAKeys = false
	w.apply()
	var everything strings.Builder
	for _, content := range w.Files("/etc", "/run", "/var") {
		everything.WriteString(content)
	}
	for _, ca := range w.signer().cas {
		fixture.Omits(t, everything.String(), fixture.Traces(ca.Key.PEM())...)
	}
	fixture.Equal(t, "a certificate of its own on w-1", w.Nodes["w-1"].Has(fakecluster.KubeletClientPair), false)

	w.withPool().apply()
	w.scaleUp("10.0.3.1")
}

func TestNoKeyLeavesANode(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 1, "")
	var keys, said []string
	for _, content := range w.files() {
		for _, match := range regexp.MustCompile(`client-key-data: (\S+)`).FindAllStringSubmatch(content, -1) {
			content = string(fixture.Must(base64.StdEncoding.DecodeString(match[1])))
		}
		if at := regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE`).FindStringIndex(content); at != nil {
			keys = append(keys, fixture.Traces(content[at[0]:])...)
		}
	}
	w.InterceptAnswer = func(_ *fakecluster.Node, _ fakecluster.Script, result *rollout.Result) error {
		decoded, _ := base64.StdEncoding.DecodeString(result.Stdout) // as far as it is base64
		said = append(said, result.Stdout, result.Stderr, string(decoded))
		return nil
	}
	w.apply()
	fixture.Says(t, strings.Join(said, "\n"), w.trustedPEM(0))
	fixture.Omits(t, strings.Join(said, "\n"), keys...)
}
