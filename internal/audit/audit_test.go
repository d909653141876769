package audit_test

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/foreign"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func TestANewClusterHasNoFault(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]foreign.Cluster{"kubeadm": foreign.Kubeadm(t, 1, ""), "external etcd": foreign.ExternalEtcd(t, 1), "Kubespray": foreign.Kubespray(t, 2)} {
		t.Run(name, func(t *testing.T) {
			s := siteOf(t, c)
			before := s.Files("/etc", "/var", "/run")
			files, running := s.files(), s.running(s.Names()...)
			fixture.Equal(t, "the faults of the files", told(files.Faults), "")
			fixture.Equal(t, "the faults of the running nodes", told(running.Faults), "")
			fixture.Equal(t, "what a script sees, beside what a tree shows", running.Hosts, files.Hosts)
			fixture.SameSecrets(t, "the nodes' files", s.Files("/etc", "/var", "/run"), before)
			fixture.Equal(t, "whether a script has made a directory", s.cp1.Has("/run/k8spki-rollout"), false)
		})
	}
}

func TestEachCertificateIsListedWithItsReaders(t *testing.T) {
	t.Parallel()
	s := siteOf(t, foreign.Kubeadm(t, 1, ""))
	s.cp1.StaticPod("kube-vip", []string{"kube-vip"}, fakecluster.Mount{Name: "conf", HostPath: confDir + "super-admin.conf"})
	report := s.files()
	var lines []string
	for _, host := range report.Hosts {
		for _, cert := range host.Certificates {
			lines = append(lines, fmt.Sprint(host.Node, " ", cert.Name, " ", cert.ReadBy))
		}
	}
	fixture.Equal(t, "the certificates", lines, []string{
		"cp-1 cluster-ca [kube-apiserver kube-controller-manager kubelet]", "cp-1 etcd-ca [etcd kube-apiserver]",
		"cp-1 front-proxy-ca [kube-apiserver kube-controller-manager]",
		"cp-1 apiserver [kube-apiserver]", "cp-1 apiserver-kubelet-client [kube-apiserver]", "cp-1 apiserver-etcd-client [kube-apiserver]",
		"cp-1 front-proxy-client [kube-apiserver]", "cp-1 etcd-server [etcd]", "cp-1 etcd-peer [etcd]", "cp-1 etcd-healthcheck-client [etcdctl]",
		"cp-1 kubelet-server [kubelet]", "cp-1 admin [kubectl]", "cp-1 super-admin [kube-vip kubectl]", "cp-1 controller-manager [kube-controller-manager]", "cp-1 scheduler [kube-scheduler]",
		"cp-1 kubelet [kubelet]", "w-1 cluster-ca [kubelet]", "w-1 kubelet-server [kubelet]", "w-1 kubelet [kubelet]",
	})
}

// planted is a fault, all that an audit then finds, and some of what it says.
type planted struct {
	name  string
	plant func(*site)
	finds []string
	says  string
}

func finds(lines ...string) []string { return lines }

func faultsOfDates() []planted {
	return []planted{
		{"an expired leaf", func(s *site) { reissue(s.cp2, "apiserver", "ca", days(-366, -1)) }, finds("expired cp-2 apiserver.crt"), "`kubeadm certs renew apiserver`"},
		{"an expired kubeconfig", func(s *site) { s.reissueConf("scheduler.conf", days(-366, -1)) },
			finds("expired cp-1 scheduler.conf"), "`kubeadm certs renew scheduler.conf`, and then restart kube-scheduler"},
		{"an expired kubelet", func(s *site) { s.reissueKubelets(days(-366, -1)) }, finds("expired w-1 kubelet-client-current.pem"), "kubeadm kubeconfig user"},
		{"an expired certificate in kubelet.conf, beside the kubelet's own", func(s *site) {
			s.reissueConf("scheduler.conf", days(-366, -1), func(c *x509.Certificate) {
				c.Subject.CommonName, c.Subject.Organization = "system:node:w-1", []string{"system:nodes"}
			})
			s.worker.Write(node.KubeletKubeconfig, s.cp1.Read(confDir+"scheduler.conf"))
			s.cp1.Write(confDir+"scheduler.conf", s.cp2.Read(confDir+"scheduler.conf"))
			s.cp1.Edit(confDir+"scheduler.conf", s.cp2.Address, s.cp1.Address)
		}, finds("expired w-1 kubelet.conf"), "write a new kubelet.conf"},
		{"a leaf that is due", func(s *site) { reissue(s.cp1, "etcd/peer", "etcd/ca", days(-245, 120)) }, finds("due cp-1 etcd/peer.crt"), "`kubeadm certs renew etcd-peer`"},
		{"a leaf that is not due yet", func(s *site) { reissue(s.cp1, "etcd/peer", "etcd/ca", days(-240, 125)) }, nil, ""},
		{"a leaf that starts when its old CA does", func(s *site) { reissue(s.cp1, "apiserver", "ca", days(-3000, 200)) }, nil, ""},
		{"a window of the user's", func(s *site) {
			reissue(s.cp1, "apiserver", "ca", days(-330, 35))
			reissue(s.cp2, "apiserver", "ca", days(-340, 25))
			s.options.EarlyRenewal = new(30 * renewal.Day)
		}, finds("due cp-2 apiserver.crt"), ""},
		{"a kubelet that may still renew", func(s *site) { s.reissueKubelets(days(-320, 45)) }, nil, ""},
		{"a kubelet that has not renewed", func(s *site) { s.reissueKubelets(days(-335, 30)) }, finds("due w-1 kubelet-client-current.pem"), "should have renewed it by now"},
		{"a CA that is due", func(s *site) {
			s.cp1.Write(pkiDir+"front-proxy-ca.crt", resign(pairOn(s.cp1, "front-proxy-ca"), pki.Pair{}, days(-3400, 250)).PEM())
		}, finds("due cp-1 front-proxy-ca.crt"), "kubeadm renews no CA"},
		{"a leaf that is not valid yet", func(s *site) { reissue(s.cp1, "apiserver", "ca", days(1, 366)) }, finds("not-yet-valid cp-1 apiserver.crt"), "set the clock"},
		{"a leaf that Terraform renews", func(s *site) {
			reissue(s.cp1, "apiserver", "ca", days(-366, -1))
			s.cp1.Write(node.RecordDir+"/fingerprint", "abc\n")
		}, finds("expired cp-1 apiserver.crt"), "`terraform apply`"},
	}
}

func faultsOfChains() []planted {
	return []planted{
		{"a missing key", func(s *site) { s.cp1.Remove(pkiDir + "apiserver.key") }, finds("missing cp-1 apiserver.key"), "kubeadm init phase certs apiserver"},
		{"a missing key that kubeadm could not replace", func(s *site) {
			s.cp1.Remove(pkiDir + "front-proxy-client.key")
			s.cp1.Remove(pkiDir + "front-proxy-ca.key")
		}, finds("missing cp-1 front-proxy-client.key"), "issue another under the front-proxy CA"},
		{"a missing kubeconfig", func(s *site) { s.cp1.Remove(confDir + "scheduler.conf") }, finds("missing cp-1 scheduler.conf"), "kube-scheduler needs it"},
		{"a kubelet's link to nothing", func(s *site) {
			fixture.OK(s.t, os.Remove(fixture.Must(filepath.EvalSymlinks(s.worker.Root+fakecluster.KubeletClientPair))))
		}, finds("missing w-1 kubelet-client-current.pem"), ""},
		{"a missing token key", func(s *site) { s.cp2.Remove(pkiDir + "sa.key") }, finds("missing cp-2 sa.key"), "copy the file"},
		{"an empty CA", func(s *site) { s.worker.Write(pkiDir+"ca.crt", "") }, finds("missing w-1 ca.crt"), "no certificate that can be read"},
		{"a leaf as a CA", func(s *site) {
			s.cp1.Edit(apiManifest, "client-ca-file="+pkiDir+"ca.crt", "client-ca-file="+pkiDir+"apiserver.crt")
		},
			finds("leaf-as-ca cp-1 apiserver.crt"), "name " + pkiDir + "ca.crt in its place"},
		{"a leaf in a CA's file", func(s *site) { s.worker.Write(pkiDir+"ca.crt", s.cp1.Read(pkiDir+"apiserver.crt")) }, finds("leaf-as-ca w-1 ca.crt"), `"kube-apiserver" is a leaf`},
		{"a leaf of the wrong CA", func(s *site) { reissue(s.cp1, "apiserver-etcd-client", "ca") }, finds("chain cp-1 apiserver-etcd-client.crt"), "etcd CA did not sign it"},
		{"a leaf without its intermediate", func(s *site) {
			s.cp1.Write(pkiDir+"apiserver.crt", resign(pairOn(s.cp1, "apiserver"), fixture.ThirdPartyChild(pairOn(s.cp1, "ca"), "middle", fixture.Key())).PEM())
		}, finds("chain cp-1 apiserver.crt"), ""},
		{"a leaf with its intermediate", func(s *site) {
			middle := fixture.ThirdPartyChild(pairOn(s.cp1, "ca"), "middle", fixture.Key())
			s.cp1.Write(pkiDir+"apiserver.crt", resign(pairOn(s.cp1, "apiserver"), middle).PEM()+middle.Certs[:1].PEM())
		}, nil, ""},
		{"an intermediate that forbids the names", func(s *site) {
			middle := fixture.ThirdPartyChild(pairOn(s.cp1, "ca"), "middle", fixture.Key(), func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.org"} })
			s.cp1.Write(pkiDir+"apiserver.crt", resign(pairOn(s.cp1, "apiserver"), middle).PEM()+middle.Certs[:1].PEM())
		}, finds("chain cp-1 apiserver.crt"), "name constraints"},
		{"SHA-1", func(s *site) {
			reissue(s.cp1, "apiserver", "ca", func(c *x509.Certificate) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 })
		}, finds("chain cp-1 apiserver.crt"), "ECDSA-SHA1"},
		{"another key", func(s *site) { s.cp1.Write(pkiDir+"etcd/server.key", fixture.Key().PEM()) }, finds("key-mismatch cp-1 etcd/server.key"), "does not fit " + pkiDir + "etcd/server.crt"},
		{"another key in a kubeconfig", func(s *site) { setField(s.cp1, "admin.conf", "client-key-data", fixture.Key().PEM()) }, finds("key-mismatch cp-1 admin.conf"), ""},
		{"another key of a CA", func(s *site) { s.cp2.Write(pkiDir+"front-proxy-ca.key", fixture.Key().PEM()) }, finds("key-mismatch cp-2 front-proxy-ca.key"), ""},
		{"another key for tokens", func(s *site) { s.cp2.Write(pkiDir+"sa.key", fixture.Key().PEM()) }, finds("key-mismatch cp-2 sa.key"), ""},
		{"a peer that is no client", func(s *site) {
			reissue(s.cp1, "etcd/peer", "etcd/ca", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} })
		}, finds("usage cp-1 etcd/peer.crt"), "server, client"},
		{"a proxy of another name", func(s *site) {
			reissue(s.cp1, "front-proxy-client", "front-proxy-ca", func(c *x509.Certificate) { c.Subject.CommonName = "aggregator" })
		}, finds("identity cp-1 front-proxy-client.crt"), "--requestheader-allowed-names"},
		{"a scheduler that is an administrator", func(s *site) { s.cp1.Write(confDir+"scheduler.conf", s.cp1.Read(confDir+"admin.conf")) },
			finds("identity cp-1 scheduler.conf"), "kubeadm init phase kubeconfig scheduler"},
		{"the cluster's CA for the proxy", func(s *site) {
			for _, n := range []*fakecluster.Node{s.cp1, s.cp2} {
				n.WriteAll(map[string]string{pkiDir + "front-proxy-ca.crt": n.Read(pkiDir + "ca.crt"), pkiDir + "front-proxy-ca.key": n.Read(pkiDir + "ca.key")})
				reissue(n, "front-proxy-client", "ca")
			}
		}, finds("shared-ca cp-1 front-proxy-ca.crt", "shared-ca cp-2 front-proxy-ca.crt"), "act as anyone"},
	}
}

func faultsOfNames() []planted {
	joined := func(name string) planted {
		return planted{name, func(s *site) { reissue(s.cp1, "apiserver", "ca", with(name)) }, finds("joined-names cp-1 apiserver.crt"), name}
	}
	return []planted{
		{"no endpoint", func(s *site) { reissue(s.cp2, "apiserver", "ca", without("api.example.com")) }, finds("missing-name cp-2 apiserver.crt"), "api.example.com, which the nodes' kubeconfigs lead to; put it in certSANs"},
		{"a wildcard for the endpoint", func(s *site) { reissue(s.cp2, "apiserver", "ca", without("api.example.com"), with("*.example.com")) }, nil, ""},
		{"another service range", func(s *site) { s.cp1.Edit(apiManifest, "10.96.0.0/12", "172.20.0.0/16") }, finds("missing-name cp-1 apiserver.crt"), "172.20.0.1, by which pods reach it"},
		{"a name that only a worker uses", func(s *site) { s.worker.Edit(node.KubeletKubeconfig, "api.example.com", "lb.example.com") },
			finds("missing-name cp-1 apiserver.crt", "missing-name cp-2 apiserver.crt"), "lb.example.com"},
		{"a worker that uses one control plane", func(s *site) { s.worker.Edit(node.KubeletKubeconfig, "api.example.com", s.cp1.Address) }, nil, ""},
		{"a member without its address", func(s *site) {
			reissue(s.cp1, "etcd/peer", "etcd/ca", func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv6loopback} })
		}, finds("missing-name cp-1 etcd/peer.crt"), "192.0.2.11, which it advertises"},
		{"a member without loopback", func(s *site) {
			reissue(s.cp1, "etcd/server", "etcd/ca", func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.ParseIP(s.cp1.Address)} })
		}, finds("missing-name cp-1 etcd/server.crt"), "127.0.0.1, by which the API server reaches it"},
		joined("192.0.2.12192.168.4.40"), joined("192.0.2.12lb"), joined("localhostcp-1"), joined("api.example.comlb.example.com"),
		joined("a.example.com,b.example.com"), joined("etcd.kube-system.svcDNS.10 = etcd"), joined("balancer192.0.2.11"),
		{"names that only look alike", func(s *site) {
			reissue(s.cp1, "apiserver", "ca", with("cp-10", "cp-1.example.com", "192.0.2.11.nip.io", "192.0.2.11", "192.0.2.111", "node-192.0.2.11", "api.example.com.au", "api.example.community", "kubernetes2", "localhost.localdomain"))
		}, nil, ""},
	}
}

func faultsBetweenNodes() []planted {
	next := fixture.CA("etcd-ca").Certs.PEM()
	return []planted{
		{"a control plane with a CA of its own", func(s *site) {
			ca := fixture.CA("front-proxy-ca")
			s.cp2.WriteAll(map[string]string{pkiDir + "front-proxy-ca.crt": ca.Certs.PEM(), pkiDir + "front-proxy-ca.key": ca.Key.PEM()})
			reissue(s.cp2, "front-proxy-client", "front-proxy-ca")
		}, finds("ca-mismatch cp-2 front-proxy-ca.crt"), "differs from that of cp-1"},
		{"a control plane with a token key of its own", func(s *site) {
			key := fixture.Key()
			s.cp2.WriteAll(map[string]string{pkiDir + "sa.key": key.PEM(), pkiDir + "sa.pub": fixture.Must(pki.EncodePublicKeys(key.Public())) + s.cp1.Read(pkiDir+"sa.pub")})
		}, finds("token-key-mismatch cp-2 sa.key"), "refused by cp-1"},
		{"an older token key", func(s *site) {
			s.cp2.Write(pkiDir+"sa.pub", s.cp1.Read(pkiDir+"sa.pub")+fixture.Must(pki.EncodePublicKeys(fixture.Key().Public())))
		}, nil, ""},
		{"a rotation that has reached one node", func(s *site) { s.cp1.Write(pkiDir+"etcd/ca.crt", s.cp1.Read(pkiDir+"etcd/ca.crt")+next) },
			finds("unfinished-rotation cp-1 etcd/ca.crt", "unfinished-rotation cp-2 etcd/ca.crt"), "different steps of a rotation"},
		{"two CAs for the signer", func(s *site) {
			s.cp2.Write(pkiDir+"ca.crt", s.cp2.Read(pkiDir+"ca.crt")+fixture.CA("people").Certs.PEM())
		}, finds("signer cp-2 ca.crt"), "--cluster-signing-cert-file"},
		{"a renewal that was cut off", func(s *site) { s.worker.Write(node.RecordDir+"/pending/kubelet.check", "") }, finds("unfinished-renewal w-1"), ""},
		{"a kubelet that the API server cannot verify", func(s *site) {
			addFlag(s.cp1, "--kubelet-certificate-authority="+pkiDir+"ca.crt")
			pair := fixture.Sign(pairOn(s.cp1, "ca"), pki.Spec{CommonName: "system:node:cp-1", Usage: pki.Server})
			s.cp1.WriteAll(map[string]string{layout.KubeletPKIDir + "/kubelet.crt": pair.Certs.PEM(), layout.KubeletPKIDir + "/kubelet.key": pair.Key.PEM()})
		}, finds("kubelet-refused cp-2 kubelet.crt", "kubelet-refused w-1 kubelet.crt"), "logs and exec fail"},
		{"a backup of a manifest", func(s *site) { s.cp1.Write(apiManifest+".bak", s.cp1.Read(apiManifest)) }, finds("stray-manifest cp-1 manifests/kube-apiserver.yaml.bak"), ""},
	}
}

func faultsOfFiles() []planted {
	owned := func(host, path string) func(*site) {
		return func(s *site) {
			s.seen = func(h *audit.Host) {
				if file := h.State.Files[path]; h.Name == host {
					file.Owner = "ubuntu:ubuntu"
					h.State.Files[path] = file
				}
			}
		}
	}
	copied := func(paths ...string) func(*site) {
		return func(s *site) {
			for _, path := range paths {
				s.worker.Write(path, s.cp1.Read(path))
			}
		}
	}
	return []planted{
		{"another CA in admin.conf", func(s *site) {
			setField(s.cp1, "admin.conf", "certificate-authority-data", fixture.CA("kubernetes").Certs.PEM())
		}, finds("kubeconfig-ca cp-1 admin.conf"), ""},
		{"another CA in a worker's kubelet.conf", func(s *site) {
			setField(s.worker, "kubelet.conf", "certificate-authority-data", fixture.CA("kubernetes").Certs.PEM())
		}, finds("kubeconfig-ca w-1 kubelet.conf"), "and then restart kubelet"},
		{"the CA from before its renewal", func(s *site) {
			setField(s.worker, "kubelet.conf", "certificate-authority-data", resign(pairOn(s.cp1, "ca"), pki.Pair{}, days(-3651, -1)).PEM())
		}, finds("kubeconfig-ca w-1 kubelet.conf"), "its copy of the cluster's CA expired"},
		{"system:masters in admin.conf", func(s *site) { s.cp1.Write(confDir+"admin.conf", s.cp1.Read(confDir+"super-admin.conf")) }, finds("masters cp-1 admin.conf"), "CIS 5.1.7"},
		{"system:masters for a kubelet", func(s *site) { s.worker.Write(node.KubeletKubeconfig, s.cp1.Read(confDir+"super-admin.conf")) }, finds("masters w-1 kubelet.conf"), ""},
		{"system:masters in a file of another name", func(s *site) { s.worker.Write(confDir+"backup.conf", s.cp1.Read(confDir+"super-admin.conf")) }, finds("masters w-1 backup.conf"), ""},
		{"a key for all", func(s *site) { s.chmod(s.cp1, pkiDir+"etcd/ca.key", 0o644) }, finds("mode cp-1 etcd/ca.key"), "644, and should be 600 or stricter (CIS 1.1.21); run `chmod 600`"},
		{"a certificate that others can write", func(s *site) { s.chmod(s.cp1, pkiDir+"apiserver.crt", 0o664) }, finds("mode cp-1 apiserver.crt"), "CIS 1.1.20"},
		{"admin.conf for a group", func(s *site) { s.chmod(s.cp1, confDir+"admin.conf", 0o640) }, finds("mode cp-1 admin.conf"), "CIS 1.1.13"},
		{"a kubelet's own key for all", func(s *site) { s.chmod(s.worker, fakecluster.KubeletClientPair, 0o644) }, finds("mode w-1 kubelet-client-current.pem"), ""},
		{"kubelet.conf for all", func(s *site) { s.chmod(s.worker, node.KubeletKubeconfig, 0o644) }, finds("mode w-1 kubelet.conf"), "CIS 4.1.5"},
		{"a webhook's kubeconfig for all", func(s *site) { s.cp1.WriteWithMode(confDir+"webhook.conf", "server: https://127.0.0.1:1\n", 0o644) }, nil, ""},
		{"stricter modes", func(s *site) { s.chmod(s.cp1, pkiDir+"ca.crt", 0o600); s.chmod(s.cp1, pkiDir+"ca.key", 0o400) }, nil, ""},
		{"a key of a user's", owned("cp-2", pkiDir+"sa.key"), finds("owner cp-2 sa.key"), "ubuntu:ubuntu (CIS 1.1.19); run `chown root:root`"},
		{"a worker's CA of a user's", owned("w-1", pkiDir+"ca.crt"), finds("owner w-1 ca.crt"), "CIS 4.1.8"},
		{"the roots on a worker", copied(pkiDir+"ca.key", pkiDir+"sa.key"), finds("stray-key w-1 ca.key", "stray-key w-1 sa.key"), "this worker node holds the key of the cluster CA"},
		{"admin.conf on a worker", copied(confDir + "admin.conf"), finds("stray-key w-1 admin.conf"), ""},
	}
}

func TestEachFaultIsFoundInANodesFiles(t *testing.T) {
	t.Parallel()
	cluster := foreign.Kubeadm(t, 2, "")
	sound := filesOf(cluster)
	for _, c := range slices.Concat(faultsOfDates(), faultsOfChains(), faultsOfNames(), faultsBetweenNodes(), faultsOfFiles()) {
		t.Run(c.name, func(t *testing.T) {
			s := siteOf(t, cluster)
			defer s.restore(sound)
			c.plant(s)
			faults := s.files().Faults
			fixture.Equal(t, "the faults ("+told(faults)+")", brief(faults), c.finds)
			fixture.Says(t, told(faults), c.says)
		})
	}
}

func TestKubespraysFilesHaveTheirOwnRules(t *testing.T) {
	t.Parallel()
	const dir = layout.KubesprayEtcdDir + "/"
	s := siteOf(t, foreign.Kubespray(t, 1))
	for _, file := range []string{"node-w-1-key.pem", "node-cp-1-key.pem"} {
		s.worker.Write(dir+file, fixture.Key().PEM())
	}
	s.chmod(s.cp1, dir+"ca-key.pem", 0o700)
	s.chmod(s.cp1, dir+"member-cp-1-key.pem", 0o644)
	s.cp1.Edit(layout.EtcdSettings, "ETCD_PEER_TRUSTED_CA_FILE="+dir+"ca.pem", "ETCD_PEER_TRUSTED_CA_FILE="+dir+"member-cp-1.pem")
	fixture.Equal(t, "the faults", brief(s.files().Faults),
		finds("leaf-as-ca cp-1 "+dir+"member-cp-1.pem", "mode cp-1 "+dir+"member-cp-1-key.pem", "stray-key w-1 "+dir+"node-cp-1-key.pem"))
}

// startedAgo gives every process of a node a start, as /proc tells it.
func startedAgo(n *fakecluster.Node, ago time.Duration) {
	n.Write("/proc/stat", fmt.Sprintf("cpu  1 2 3\nbtime %d\nprocesses 9\n", time.Now().Add(-ago-100*time.Second).Unix()))
	for path := range n.Files("/proc") {
		if dir, isProcess := strings.CutSuffix(path, "/comm"); isProcess {
			n.Write(dir+"/stat", "7 (a) b) S"+strings.Repeat(" 1", 18)+" 10000 5 6\n")
		}
	}
}

func TestEachFaultIsFoundOnARunningNode(t *testing.T) {
	t.Parallel()
	anHourLater := func(s *site) {
		startedAgo(s.cp1, 0)
		s.Advance(time.Hour)
	}
	for _, c := range []planted{
		{"controllers that kubeadm has renewed", func(s *site) {
			anHourLater(s)
			fixture.Must(s.cp1.Sh(t.Context(), "kubeadm certs renew all"))
		}, finds("not-loaded cp-1 controller-manager.conf", "not-loaded cp-1 scheduler.conf"), "renewed after kube-scheduler started, which still has the old one; restart it: move its manifest"},
		{"a kubeconfig that was only written again", func(s *site) {
			reissued := s.cp1.Read(confDir + "scheduler.conf")
			s.Advance(time.Hour)
			startedAgo(s.cp1, -time.Hour)
			s.Advance(time.Hour)
			s.cp1.Write(confDir+"scheduler.conf", reissued)
		}, nil, ""},
		{"a CA from just before the start that was only written again", func(s *site) {
			ca := pairOn(s.cp1, "etcd/ca")
			template := *ca.Certs[0]
			template.NotBefore = time.Now().Add(-10 * time.Second)
			made := fixture.Must(x509.ParseCertificate(fixture.Must(x509.CreateCertificate(rand.Reader, &template, &template, ca.Key.Public(), ca.Key))))
			anHourLater(s)
			s.cp1.Write(pkiDir+"etcd/ca.crt", pki.Certificates{made}.PEM())
		}, nil, ""},
		{"a kubelet that serves its old certificate", func(s *site) {
			serve := func() {
				pair := fixture.Sign(pairOn(s.cp1, "ca"), pki.Spec{CommonName: "system:node:cp-1", Usage: pki.Server})
				s.cp1.WriteAll(map[string]string{"/etc/kubelet/tls.crt": pair.Certs.PEM(), "/etc/kubelet/tls.key": pair.Key.PEM()})
			}
			serve()
			s.cp1.Write(fakecluster.KubeletConfig, s.cp1.Read(fakecluster.KubeletConfig)+"tlsCertFile: /etc/kubelet/tls.crt\ntlsPrivateKeyFile: /etc/kubelet/tls.key\n")
			fixture.Must(s.cp1.Sh(t.Context(), "systemctl restart kubelet"))
			serve()
		}, finds("not-loaded cp-1 /etc/kubelet/tls.crt"), "kubelet does not yet serve the certificate in this file; run `systemctl restart kubelet`"},
		{"keys that do not fit, beside one that only openssl can match", func(s *site) {
			pair := pki.Pair{Certs: pairOn(s.cp1, "front-proxy-client").Certs, Key: fixture.Must(pki.Ed25519.Generate())}
			s.cp1.WriteAll(map[string]string{pkiDir + "front-proxy-client.crt": resign(pair, pairOn(s.cp1, "front-proxy-ca")).PEM(), pkiDir + "front-proxy-client.key": pair.Key.PEM()})
			s.cp1.Write(pkiDir+"etcd/healthcheck-client.key", fixture.RSAKey().PEM())
			setField(s.cp1, "super-admin.conf", "client-key-data", fixture.Key().PEM())
		}, finds("key-mismatch cp-1 etcd/healthcheck-client.key", "key-mismatch cp-1 super-admin.conf"), ""},
		{"a component that is down, a wrong clock, and a link that became a file", func(s *site) {
			s.cp1.Fault = func(component string) string { return map[string]string{"kube-scheduler": "it crashes"}[component] }
			pair := s.cp1.Read(fakecluster.KubeletClientPair)
			s.cp1.Remove(fakecluster.KubeletClientPair)
			s.cp1.Write(fakecluster.KubeletClientPair, pair)
			s.seen = func(h *audit.Host) { h.SeenAt = h.SeenAt.Add(-time.Hour) }
		}, finds("clock cp-1", "unhealthy cp-1", "kubelet-link cp-1 kubelet-client-current.pem"), "kube-scheduler: it fails its health check"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := siteOf(t, foreign.Kubeadm(t, 1, ""))
			c.plant(s)
			faults := s.running("cp-1").Faults
			fixture.Equal(t, "the faults ("+told(faults)+")", brief(faults), c.finds)
			fixture.Says(t, told(faults), c.says)
		})
	}
}

func TestAdviceIsNoFault(t *testing.T) {
	t.Parallel()
	s := siteOf(t, foreign.Kubeadm(t, 1, ""))
	s.selfSign(days(-400, -35))
	s.chmod(s.cp1, fakecluster.KubeletConfig, 0o600)
	report := s.files()
	fixture.Equal(t, "the faults", told(report.Faults), "")
	fixture.Equal(t, "the advice", brief(report.Advice), finds(
		"unencrypted-secrets cp-1", "unverified-kubelets cp-1", "super-admin cp-1 super-admin.conf", "kubelet-self-signed w-1 kubelet.crt", "kubelet-config-mode w-1 "+fakecluster.KubeletConfig))

	s.worker.Remove(layout.KubeletPKIDir + "/kubelet.crt")
	s.cp1.Remove(layout.KubeletPKIDir + "/kubelet.crt")
	s.chmod(s.worker, fakecluster.KubeletConfig, 0o600)
	s.cp1.Remove(confDir + "super-admin.conf")
	s.cp1.Edit(apiManifest, "--enable-bootstrap-token-auth=true", "--encryption-provider-config=/etc/encryption.yaml")
	addFlag(s.cp1, "--kubelet-certificate-authority="+pkiDir+"ca.crt")
	for _, file := range []string{"cert-file=" + pkiDir + "ca.crt", "key-file=" + pkiDir + "ca.key"} {
		name, _, _ := strings.Cut(file, "=")
		s.cp1.Edit(layout.ManifestDir+"/kube-controller-manager.yaml", "signing-"+file, "signing-"+name+"=")
	}
	report = s.files()
	fixture.Equal(t, "the faults without a signer", told(report.Faults), "")
	fixture.Equal(t, "the advice without a signer", brief(report.Advice), finds("no-signer cp-1", "no-signer w-1"))
}

func TestNoKeyLeavesANode(t *testing.T) {
	t.Parallel()
	c := foreign.Kubespray(t, 1)
	var answers string
	fixture.Must(audit.Observe(t.Context(), func(ctx context.Context, script string) (string, error) {
		answer, err := c.Shell("cp-1")(ctx, script)
		answers += string(fixture.Must(base64.StdEncoding.DecodeString(answer[:strings.LastIndex(strings.TrimSpace(answer), "\n")])))
		return answer, err
	}))
	fixture.Says(t, answers, "BEGIN CERTIFICATE", "ca-key.pem")
	fixture.Omits(t, answers, append(c.Secrets(), "PRIVATE KEY")...)
}

type ownerless struct{ fstest.MapFS }

func (ownerless) Owner(string) string { return "" }

func TestAHostThatShowsNothingIsNotSound(t *testing.T) {
	t.Parallel()
	_, err := audit.Read(ownerless{fstest.MapFS{"etc/hostname": {}}})
	fixture.Refused(t, err, "none of the files of a Kubernetes node")
	report := audit.Run([]audit.Host{{Name: "gone", Err: errors.New("no route")}}, audit.Options{Now: fixture.Now})
	fixture.Equal(t, "its row", report.Hosts[0].Error, "no route")
	fixture.Equal(t, "whether the report is incomplete", report.Incomplete(), true)
}
