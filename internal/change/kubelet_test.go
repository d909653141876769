package change_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func TestAKubeletThatRenewsItsOwnCertificateIsLeftToDoSo(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.rotatesOwn(c.cas)
	c.renew(profile.KubeletConfig)
	fixture.Equal(t, "the changes of a renewal", changes(c.settles()), "")

	old, next := c.cas, fixture.NewCluster()
	c.wantPhase("trust", old, next)
	c.settles()
	fixture.Says(t, c.read(node.KubeletKubeconfig), "client-certificate: "+ownClient)

	c.wantPhase("sign", next, old)
	c.wanted.Peers.SignerBehind = true
	early := c.apply()
	fixture.Equal(t, "what it loses while a controller manager has the old CA", early.Orders.SetAside, nil)
	fixture.Equal(t, "whether it needs another turn", early.Deferred, true)
	c.wanted.Peers.SignerBehind = false
	fixture.Equal(t, "what it loses afterwards", c.settles().Orders.SetAside, []string{node.KubeletClientLink})
	fixture.Says(t, c.read(node.KubeletKubeconfig), "client-certificate-data")
}

func TestAPoolsMemberAsksForItsCertificate(t *testing.T) {
	for want, left := range map[node.Enrolment]time.Duration{node.WithOldCertificate: time.Hour, node.WithToken: -time.Hour} {
		c := newScene(t, layout.Worker)
		old, next := c.cas, fixture.NewCluster()
		c.wanted.Name, c.wanted.Named = "", nil
		c.request.Certificates, c.request.Kubeconfigs = nil, []bundle.Kubeconfig{old.Kubeconfig(profile.BootstrapKubelet)}
		c.rotatesOwn(old)
		c.wantPhase("trust", old, next)
		c.apply()
		c.put(ownClient, reissued(old.Issue(profile.KubeletConfig), old[profile.ClusterCA], endsIn(left)).PEM())
		c.wantPhase("sign", next, old)
		fixture.Equal(t, "how", c.settles().Orders.Enrol, want)
	}
}

func TestWithoutASignerAKubeletLosesItsOwnCertificate(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.rotatesOwn(c.cas)
	c.wantCAKeys(false)
	fixture.Equal(t, "the restarts", c.settles().Restarts, []string{"kubelet"})
	fixture.Equal(t, "its copies", c.read(ownClient)+c.read(kubeletPKI+"kubelet-client-2030.pem"), "")
	fixture.Says(t, c.read(layout.KubeletFlags), `kubelet.key --rotate-certificates=false"`)
	fixture.Says(t, c.read(node.KubeletKubeconfig), "client-certificate-data")
}

func TestAKubeletConfThatIsAnAdministratorsIsReplaced(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.put(node.KubeletKubeconfig, c.cas.Kubeconfig("admin").Raw)
	c.remove(pkiDir + "kubelet.crt")
	c.put("/proc/sys/kernel/hostname", "Node-2\n")
	c.isRefused(`leads to the node "node-2"`)
	c.put("/proc/sys/kernel/hostname", "Node-1\n")
	fixture.Says(t, changes(c.settles()), "kubelet: it is not a kubelet's")
}

func TestAKubeletThatSignedItsOwnGetsOursWithARenewal(t *testing.T) {
	c := newScene(t, layout.Worker)
	c.kubeletFlags("--rotate-certificates=false")
	fixture.Equal(t, "the changes without one", changes(c.settles()), "")
	c.renew(node.KubeletServerProfile)
	c.settles()
	fixture.Says(t, c.read(layout.KubeletFlags), "--tls-cert-file="+pkiDir+"kubelet.crt --tls-private-key-file="+pkiDir+"kubelet.key")
}

func TestAServingCertificateFromTheSignerFollowsARotation(t *testing.T) {
	c := newScene(t, layout.Worker)
	old, next := c.cas, fixture.NewCluster()
	c.wantCAKeys(true)
	c.kubeletFlags("--rotate-server-certificates")
	spec := pki.SpecOf(old.Issue(node.KubeletServerProfile).Certs[0])
	spec.Names = spec.Names.With(fixture.Must(input.ParseHost("192.0.2.77")))
	c.put(ownServer, fixture.Sign(old[profile.ClusterCA], spec).Certs.PEM())
	c.wantPhase("trust", old, next)
	fixture.Equal(t, "what it loses in trust", c.settles().Orders.SetAside, nil)

	c.wantPhase("sign", next, old)
	fixture.Equal(t, "what it loses in sign", c.settles().Orders.SetAside, []string{node.KubeletServerLink})
	spare := fixture.Must(pki.ParseCertificates(c.read(kubeletPKI + "kubelet-server.crt")))
	fixture.SignedBy(t, spare[0], next[profile.ClusterCA].Certs[0])
	fixture.OK(t, spare[0].VerifyHostname("192.0.2.77"))
	fixture.OK(t, spare.CheckKey(fixture.Must(pki.ParseKey(c.read(kubeletPKI+"kubelet-server.key")))))

	// Our certificate lacks the address.
	c.wantCAKeys(false)
	c.wanted.IssuedNames = []string{}
	c.isRefused("kubelet would lose the name 192.0.2.77")
	c.accept("name:192.0.2.77")
	c.settles()
	fixture.Says(t, c.read(layout.KubeletFlags), "--tls-cert-file="+pkiDir+"kubelet.crt")
}

func TestTheSignerFollowsTheCAKeysOntoTheNodeAndOffIt(t *testing.T) {
	const signer = "cluster-signing-cert-file=" + pkiDir + "ca-signing.crt\n    - --cluster-signing-key-file=" + pkiDir + "ca.key"
	c := newScene(t, layout.ControlPlane)
	without := c.read(manifest("kube-controller-manager"))
	c.wantCAKeys(true)
	d := c.settles()
	fixture.Equal(t, "the restarts", d.Restarts, []string{"kube-controller-manager"})
	fixture.Equal(t, "what the orders expect", d.Orders.Expected, map[string]string{manifest("kube-controller-manager"): node.Digest(without)})
	fixture.Says(t, c.read(manifest("kube-controller-manager")), signer)

	c.wantCAKeys(false)
	key := c.read(pkiDir + "etcd/ca.key")
	c.put(pkiDir+"etcd/ca.key", fixture.Key().PEM())
	c.isRefused("etcd/ca.key is not the key of a CA that the module has")
	c.put(pkiDir+"etcd/ca.key", key)
	c.putPod("issuer", nil, pkiDir+"ca.key")
	c.isRefused("issuer names " + pkiDir + "ca.key, so that key cannot leave")
	c.remove(manifest("issuer"))

	fixture.Equal(t, "whether the peers have a signer afterwards", change.PeersOf(c.whole().Cluster, []*node.State{c.observe(c.whole())}, nil).SignerOff, true)
	d = c.settles()
	fixture.Equal(t, "the removals", slices.Sorted(slices.Values(d.Orders.Removals)), []string{pkiDir + "ca-signing.crt", pkiDir + "ca.key", pkiDir + "etcd/ca.key", pkiDir + "front-proxy-ca.key"})
	fixture.Equal(t, "the manifest", c.read(manifest("kube-controller-manager")), without)
}

func TestKeysThatNoBundleDeliveredStay(t *testing.T) {
	c := newScene(t, layout.ControlPlane)
	c.put(pkiDir+"ca.key", c.cas[profile.ClusterCA].Key.PEM())
	c.edit(manifest("kube-controller-manager"), "cert-file=\n    - --cluster-signing-key-file=", "cert-file="+pkiDir+"ca.crt\n    - --cluster-signing-key-file="+pkiDir+"ca.key")
	c.remove(node.RecordDir + "/fingerprint")
	fixture.Equal(t, "whether the signer is off", change.PeersOf(c.whole().Cluster, []*node.State{c.observe(c.whole())}, nil).SignerOff, false)
	d := c.settles()
	fixture.Equal(t, "the changes", changes(d), "")
	fixture.Says(t, strings.Join(d.Warnings, "\n"), "the CA keys that kubeadm made stay on it")

	c.wantCAKeys(true)
	fixture.Equal(t, "the restarts once they are delivered", c.settles().Restarts, nil)
	c.wantPhase("trust", c.cas, fixture.NewCluster())
	fixture.Says(t, changes(c.settles()), "kube-controller-manager's flags: it cannot sign with two CAs")
}

// issuedOnNode is a control plane whose leaves kubeadm made.
func issuedOnNode(t *testing.T) *scene {
	c := newScene(t, layout.ControlPlane)
	c.wantCAKeys(true)
	c.apply()
	c.rotatesOwn(c.cas)
	c.remove(pkiDir + "kubelet.crt")
	c.kubeletFlags("")
	c.wanted.IssueOnNode, c.request.Certificates, c.request.Kubeconfigs = true, nil, nil
	c.settles()
	return c
}

func TestKubeadmsLeavesAreReissuedWithNewKeys(t *testing.T) {
	c := issuedOnNode(t)
	c.wanted.SANs = input.Known([]string{"lb.example.com"})
	d := c.settles()
	fixture.Equal(t, "a new name", changes(d)+strings.Join(d.Restarts, " "), "apiserver: SANs changed: + lb.example.com")

	c.put(pkiDir+"etcd/peer.crt", reissued(c.cas.Issue("etcd-peer"), c.cas[profile.EtcdCA], endsIn(24*time.Hour)).PEM())
	fixture.Equal(t, "a leaf that is due", changes(c.settles()), "etcd-peer: renewed")

	old, next, key := c.cas, fixture.NewCluster(), c.read(pkiDir+"apiserver.key")
	c.wantPhase("trust", old, next)
	fixture.Equal(t, "what trust reissues", len(c.settles().Issues), 0)
	c.wantPhase("sign", next, old)
	d = c.settles()
	fixture.Equal(t, "what sign reissues", len(d.Issues), 10)
	fixture.Equal(t, "how the kubelet asks", d.Orders.Enrol, node.WithOldCertificate)
	fixture.Differs(t, "the API server's key", fixture.Digest(c.read(pkiDir+"apiserver.key")), fixture.Digest(key))
	scheduler := c.observe(c.whole()).Kubeconfig(configDir + "scheduler.conf")
	fixture.SignedBy(t, scheduler.Chain[0], next[profile.ClusterCA].Certs[0])
	fixture.Equal(t, "the scheduler's name and CAs", scheduler.Chain[0].Subject.CommonName+scheduler.Trusted.PEM(), "system:kube-scheduler"+c.read(pkiDir+"ca.crt"))
}

func TestEveryAPIServerAcceptsAnIssuerBeforeOneSignsAsIt(t *testing.T) {
	const own = "https://kubernetes.default.svc.cluster.local"
	c := newScene(t, layout.ControlPlane)
	issuers := func() []string {
		return c.observe(c.whole()).Service(layout.APIServer).Flags.All("service-account-issuer")
	}
	c.wanted.Issuers.Flags = input.Known(node.Flags{{Name: "service-account-issuer", Value: "https://new"}})
	c.isRefused("issues tokens as \""+own, "other_service_account_issuers")

	c.wanted.Issuers.Flags.Value = append(c.wanted.Issuers.Flags.Value, node.Flag{Name: "service-account_issuer", Value: own})
	s := c.observe(c.whole())
	c.wanted.Peers = change.PeersOf(c.whole().Cluster, []*node.State{s, s}, nil)
	fixture.Equal(t, "whether it needs another turn", c.apply().Deferred, true)
	fixture.Equal(t, "the issuers after the first", issuers(), []string{own, "https://new"})
	c.wanted.Peers = c.wanted.Peers.AtTheEnd()
	fixture.Equal(t, "the restarts", c.settles().Restarts, []string{"kube-apiserver"})
	fixture.Equal(t, "the issuers after the second", issuers(), []string{"https://new", own})

	c.wanted.Issuers = change.Issuers{WereManaged: true}
	c.settles()
	fixture.Equal(t, "the issuers once the module names none", issuers(), []string{own})
}
