package node_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const sprayedEtcd = layout.KubesprayEtcdDir + "/"

// sprayed is a bundle in Kubespray's layout, for a control plane beside "other" or for an etcd host.
func sprayed(t *testing.T, cluster fixture.Cluster, role layout.Role, name string) *bundle.Bundle {
	t.Helper()
	request := cluster.Node(role)
	request.Layout, request.NodeName = layout.KubesprayName, name
	request.Certificates = slices.DeleteFunc(request.Certificates, func(c bundle.Certificate) bool { return strings.Contains(c.Profile, "etcd") })
	request.Certificates = append(request.Certificates, cluster.Leaf(profile.EtcdMemberCert), cluster.Leaf(profile.EtcdAdminCert))
	if role == layout.ControlPlane {
		request.ControlPlaneNames, request.Certificates = []string{name, "other"}, append(request.Certificates, cluster.Leaf(profile.EtcdNodeCert))
	}
	return build(t, request)
}

func (n *machine) withEtcdUnit(name string) {
	member := sprayedEtcd + "member-" + name + ".pem"
	n.put("/etc/etcd.env", "ETCD_LISTEN_CLIENT_URLS=https://10.0.0.1:2379,https://127.0.0.1:2379\nETCD_LISTEN_PEER_URLS=https://10.0.0.1:2380\n"+
		"ETCD_TRUSTED_CA_FILE="+sprayedEtcd+"ca.pem\nETCD_CERT_FILE="+member+"\nETCD_PEER_CERT_FILE="+member+"\n")
}

func TestKubespraysControlPlaneIsRenewedThroughItsLinks(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	n := newMachine(t, sprayed(t, cluster, layout.ControlPlane, "a"))
	n.withEtcdUnit("a")
	for _, suffix := range []string{".pem", "-key.pem"} {
		link := n.root + sprayedEtcd + "node-other" + suffix
		fixture.OK(t, os.Remove(link))
		fixture.OK(t, os.Symlink("node-a"+suffix, link))
	}
	n.put("/etc/passwd", "etcd:x:999:999::/:/sbin/nologin\n")
	n.standIn("chown", `echo "$1" >>"$K8SPKI_ROOT/owners"`)

	next := sprayed(t, cluster, layout.ControlPlane, "a")
	fixture.Equal(t, "restarted", n.renew(next), "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet")
	for _, file := range next.Files {
		fixture.SameSecret(t, file.Path, n.read(file.Path), file.Content)
	}
	fixture.Equal(t, "the owners given", n.read("/owners"), strings.Repeat("etcd:root\n", 9))
	fixture.Says(t, n.ends(3, node.RenewScript(next), "K8SPKI_CHECK=1").stdout, sprayedEtcd+"ca.pem has another owner than etcd:root")
	_, err := os.Lstat(n.root + layout.PKIDir)
	fixture.Equal(t, "whether pki is free for Kubespray's link", os.IsNotExist(err), true)
}

func TestFilesThatNothingWouldReadAreRefused(t *testing.T) {
	t.Parallel()
	cluster := fixture.NewCluster()
	n := newMachine(t, sprayed(t, cluster, layout.EtcdNode, "a"))
	n.withEtcdUnit("a")
	n.refuses(sprayed(t, cluster, layout.EtcdNode, "b"), "etcd reads "+sprayedEtcd+"member-a.pem", "inventory")
	n.refuses(build(t, cluster.Node(layout.EtcdNode)), `set layout = "kubespray"`)

	n.put("/etc/etcd-events.env", "")
	request := cluster.Node(layout.EtcdNode)
	request.Layout, request.NodeName = layout.KubesprayName, "a"
	request.Certificates = []bundle.Certificate{cluster.Leaf(profile.EtcdMemberCert), cluster.Leaf(profile.EtcdAdminCert)}
	request.CACerts["etcd"] += fixture.CA("etcd-ca").Certs.PEM()
	n.refuses(build(t, request), "etcd-events")

	n = newMachine(t, build(t, cluster.Node(layout.ControlPlane)))
	n.withStaticPod("kube-apiserver", "client-ca-file="+pkiDir+"ca.crt")
	n.refuses(sprayed(t, cluster, layout.ControlPlane, "a"), "leave layout out")
}

func TestAnEtcdUnitThatShowsAnotherKeyToItsPeersIsNoSuccess(t *testing.T) {
	t.Parallel()
	b := sprayed(t, fixture.NewCluster(), layout.EtcdNode, "a")
	n := newMachine(t, b)
	n.withEtcdUnit("a")
	n.env = []string{"K8SPKI_RESTART=true"}
	n.standIn("curl", `case $* in *--key*member-a-key.pem*:2380/*) exit 90 ;; *--key*member-a-key.pem*) ;; *) exit 56 ;; esac`)
	fixture.Says(t, n.ends(1, node.RenewScript(b)).stderr, "healthy: it does not serve "+sprayedEtcd+"member-a.pem")
}

func TestKubespraysCopiesOfCredentialsFollowARenewal(t *testing.T) {
	t.Parallel()
	const admin, superAdmin, roots = configDir + "admin.conf", configDir + "super-admin.conf", "/root/.kube/config"
	cluster := fixture.NewCluster()
	first := sprayed(t, cluster, layout.ControlPlane, "a")
	n := newMachine(t, first)
	n.put(roots, n.read(admin))
	n.put(admin+".old", n.read(admin))
	fixture.Says(t, n.ends(3, node.RenewScript(first), "K8SPKI_CHECK=1").stdout, superAdmin+" is to be a copy of admin.conf")
	n.renew(first)
	fixture.SameSecret(t, "the stand-in that kubeadm asks for", n.read(superAdmin), n.read(admin))
	fixture.SameSecret(t, "the backup of a file that has stayed", n.read(admin+".old"), n.read(admin))

	next := sprayed(t, cluster, layout.ControlPlane, "a")
	n.renew(next)
	for _, path := range []string{superAdmin, roots} {
		fixture.SameSecret(t, path, n.read(path), n.read(admin))
	}
	_, err := os.Stat(n.root + admin + ".old")
	fixture.Equal(t, "whether the backup of the old key is gone", os.IsNotExist(err), true)
	n.ends(0, node.RenewScript(next), "K8SPKI_CHECK=1")

	n.put(roots, "someone's own")
	n.renew(sprayed(t, cluster, layout.ControlPlane, "a"))
	fixture.Equal(t, "root's own kubeconfig", n.read(roots), "someone's own")
}
