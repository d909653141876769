//go:build nodes

package nodes

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// adopter is someone with a cluster that others' tools have made, and the command k8spki.
type adopter struct {
	*rolled
	program string
}

func newAdopter(r *rolled) adopter {
	build := install.Build{Source: checkout.Path(), Version: "0.0.1", Platform: install.Platform}
	return adopter{r, fixture.Must(build.CommandInto(r.t.Context(), r.t.TempDir()))}
}

// k8spki returns the command's output and its status.
func (a adopter) k8spki(args ...string) (string, int) {
	a.t.Helper()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(a.t.Context(), a.program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		fixture.OK(a.t, err)
	}
	fixture.Omits(a.t, stdout.String()+stderr.String(), "PRIVATE KEY", "LS0tLS1")
	if stdout.Len() == 0 {
		a.t.Fatalf("k8spki %q printed only: %s", args, &stderr)
	}
	return stdout.String(), command.ProcessState.ExitCode()
}

// hosts are the nodes' addresses, with a user who needs sudo.
func (a adopter) hosts() (hosts []string) {
	for _, n := range a.Nodes() {
		hosts = append(hosts, lab.SudoUser+"@"+n.Address())
	}
	return slices.Sorted(slices.Values(hosts))
}

// findsNothing also asserts that the command has changed no file.
func (a adopter) findsNothing() {
	a.t.Helper()
	const files = "find /etc/kubernetes /etc/ssl/etcd /var/lib/k8spki /var/lib/kubelet/pki /run/k8spki-rollout -printf '%p %m %T@\n' 2>/dev/null | sort"
	before, start := a.onEach(files), time.Now()
	table, status := a.k8spki(append([]string{"check"}, a.hosts()...)...)
	a.t.Logf("check took %s:\n%s", time.Since(start).Round(100*time.Millisecond), table)
	fixture.Equal(a.t, "the status", status, 0)
	fixture.Equal(a.t, "the nodes' files", a.onEach(files), before)
}

// faults are "CHECK NODE PATH" for each.
func (a adopter) faults() (lines []string) {
	a.t.Helper()
	var report audit.Report
	text, _ := a.k8spki(append([]string{"check", "--output=json"}, a.hosts()...)...)
	fixture.OK(a.t, json.Unmarshal([]byte(text), &report))
	for _, fault := range report.Faults {
		at := slices.IndexFunc(report.Hosts, func(host audit.HostReport) bool { return host.Host == fault.Host })
		lines = append(lines, fault.Check+" "+report.Hosts[at].Node+" "+fault.Path)
	}
	return lines
}

// settles waits until what the installer has started works, and becomes its administrator.
func (a adopter) settles() {
	a.module.Admin = a.node("cp-1").Run("cat /etc/kubernetes/admin.conf")
	a.admin = acctest.SaveKubeconfig(a.root, a.module.Admin)
	a.waitUntilReady()
}

// adopts runs what adopt prints, with no edit. It returns the configuration.
func (a adopter) adopts() string {
	a.t.Helper()
	start := time.Now()
	printed, status := a.k8spki("adopt", lab.SudoUser+"@"+a.controlPlanes["cp-1"], "--out", a.tf.Dir)
	a.t.Logf("adopt took %s:\n%s\n%s", time.Since(start).Round(100*time.Millisecond), printed, a.tf.Read("main.tf"))
	fixture.Equal(a.t, "the status", status, 0)
	for _, args := range [][]string{{"init"}, {"apply", "-auto-approve"}, {"plan", "-detailed-exitcode"}} {
		_, err := a.try(args...)
		fixture.OK(a.t, err)
		a.t.Logf("terraform %s had ended after %s", args[0], time.Since(start).Round(time.Second))
	}
	fixture.Omits(a.t, a.tf.Read(acctest.StateFile), "PRIVATE KEY")
	for name, record := range a.onEach("cat /var/lib/k8spki/own-keys") {
		fixture.Differs(a.t, "the keys that "+name+" has made", record, "")
	}
	return a.tf.Read("main.tf")
}

// initWith founds a cluster on cp-1 with plain kubeadm, and returns the command that joins it. more goes on with the ClusterConfiguration.
func (a adopter) initWith(more string) (join string) {
	first := a.node("cp-1")
	first.Run(fmt.Sprintf(`cat >/root/init.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
controlPlaneEndpoint: %s:6443
dns: {disabled: true}
%s
END
kubeadm init --config /root/init.yaml`, lab.KubernetesVersion, lab.APIName, more))
	return first.Run("kubeadm token create --print-join-command")
}

func (a adopter) startMachines() {
	a.startEmpty()
	for _, n := range a.Nodes() {
		n.WaitForCloudInit()
	}
}

func TestAdoptOfPlainKubeadm(t *testing.T) {
	a := newAdopter(newRolled(t))
	a.stage("plain kubeadm", func(*testing.T) {
		a.startMachines()
		join := a.initWith(`clusterName: theirs
networking: {serviceSubnet: ` + theirServices + `}
apiServer:
  certSANs: [` + lab.OtherAPIName + `]
  extraArgs: [{name: event-ttl, value: 2h}]
  extraVolumes: [{name: logs, hostPath: /var/log/audit, mountPath: /var/log/audit, pathType: DirectoryOrCreate}]
controllerManager: {extraArgs: [{name: terminated-pod-gc-threshold, value: "100"}]}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 42`)
		key := a.node("cp-1").Run("kubeadm init phase upload-certs --upload-certs --config /root/init.yaml | tail -n 1")
		a.node("w-1").Run(join)
		for _, name := range []string{"cp-2", "cp-3"} {
			a.node(name).Run(join + " --control-plane --certificate-key=" + key)
		}
		a.settles()
	})
	a.stage("check finds nothing", func(*testing.T) { a.findsNothing() })
	// The takeover should mend these faults, so a failure here does not end the test.
	t.Run("check finds what only a running node shows", func(t *testing.T) {
		a.node("cp-2").Run("kubeadm certs renew all; chmod 644 /etc/kubernetes/pki/apiserver.key")
		a.node("w-1").Run("cd /var/lib/kubelet/pki; openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=w-1 -keyout kubelet.key -out kubelet.crt")
		fixture.Equal(t, "the faults", a.faults(), []string{
			"not-loaded cp-2 /etc/kubernetes/controller-manager.conf", "not-loaded cp-2 /etc/kubernetes/scheduler.conf",
			"not-loaded w-1 /var/lib/kubelet/pki/kubelet.crt", "mode cp-2 /etc/kubernetes/pki/apiserver.key",
		})
	})
	a.stage("the takeover", func(t *testing.T) {
		const settings = "cat /etc/kubernetes/manifests/*.yaml /var/lib/kubelet/config.yaml 2>/dev/null | grep -e ' --' -e maxPods -e audit"
		before := a.onEach(settings)
		a.startTraffic()
		fixture.Says(t, a.adopts(), `cluster_name = "theirs"`, `extra_sans = ["`+lab.OtherAPIName+`"]`, `service_cidrs = ["`+theirServices+`"]`, `{ name = "event-ttl", value = "2h" }`, "maxPods = 42")
		a.provesTraffic()
		fixture.Equal(t, "the components' settings", a.onEach(settings), before)
		fixture.Equal(t, "kubeadm's administrator", fixture.Must(a.admin.WhoAmI(t, "--server=https://"+lab.OtherAPIName+":6443")), "kubernetes-admin")
		a.findsNothing()
	})
}

// etcdByTheGuide sets a host up as kubeadm's guide to external etcd does. It follows assignments of its variables.
const etcdByTheGuide = `mkdir -p /etc/systemd/system/kubelet.service.d; cd /etc/systemd/system/kubelet.service.d
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: systemd
address: 127.0.0.1
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
staticPodPath: /etc/kubernetes/manifests
END
printf '%s\n' [Unit] ConditionPathExists= [Service] ExecStart= "ExecStart=kubelet --config=$PWD/kubelet.yaml --config-dir=/etc/kubelet.d" >20-etcd-service-manager.conf
cat >/root/etcd.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $address}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $version
etcd: {local: {serverCertSANs: [$(hostname).lab.test], extraArgs: [{name: initial-cluster, value: "$peers"}]}}
END
for name in etcd-server etcd-peer etcd-healthcheck-client apiserver-etcd-client; do kubeadm init phase certs $name --config /root/etcd.yaml; done
[ "$(hostname)" = etcd-1 ] || rm /etc/kubernetes/pki/etcd/ca.key
kubeadm init phase etcd local --config /root/etcd.yaml
systemctl daemon-reload; systemctl restart kubelet`

// copyFiles brings some from one node to another, with their modes.
func (a adopter) copyFiles(from, to string, paths ...string) {
	a.node(to).Run("echo " + a.node(from).Run("tar -cP "+strings.Join(paths, " ")+" | base64 -w0") + " | base64 -d | tar -xP")
}

func TestAdoptWithExternalEtcd(t *testing.T) {
	const dir = layout.PKIDir + "/"
	a := newAdopter(withEtcdHosts(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"}))
	a.stage("kubeadm's guide", func(*testing.T) {
		a.startMachines()
		var peers, clients []string
		members := slices.Sorted(maps.Keys(a.etcdNodes))
		for _, name := range members {
			peers, clients = append(peers, name+"=https://"+a.etcdNodes[name]+":2380"), append(clients, `"https://`+a.etcdNodes[name]+`:2379"`)
		}
		a.node("etcd-1").Run("kubeadm init phase certs etcd-ca --kubernetes-version " + lab.KubernetesVersion)
		for _, name := range members {
			a.copyFiles("etcd-1", name, dir+"etcd/ca.crt", dir+"etcd/ca.key")
			a.node(name).Run(fmt.Sprintf("address=%s peers=%s version=%s\n%s", a.etcdNodes[name], strings.Join(peers, ","), lab.KubernetesVersion, etcdByTheGuide))
		}
		a.eventually("etcd", func() error { return a.node("etcd-3").Try("curl -fs http://127.0.0.1:2381/health").Err() })
		a.copyFiles("etcd-1", "cp-1", dir+"etcd/ca.crt", dir+"apiserver-etcd-client.crt", dir+"apiserver-etcd-client.key")
		a.node("w-1").Run(a.initWith(fmt.Sprintf("etcd: {external: {endpoints: [%s], caFile: %setcd/ca.crt, certFile: %[2]sapiserver-etcd-client.crt, keyFile: %[2]sapiserver-etcd-client.key}}", strings.Join(clients, ","), dir)))
		a.settles()
	})
	a.stage("the takeover", func(t *testing.T) {
		a.findsNothing()
		a.startTraffic()
		fixture.Says(t, a.adopts(), `etcd-2 = { addresses = ["10.0.0.42", "etcd-2.lab.test"] }`)
		a.provesTraffic()
		a.provesMembers("etcd-2")
		a.findsNothing()
	})
}

// sprayCerts makes etcd's files with openssl, in the names and forms that Kubespray gives them.
const sprayCerts = `mkdir -p $ssl; cd $ssl
openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj /CN=etcd-ca -keyout ca-key.pem -out ca.pem
for kind in member admin node; do
	openssl req -x509 -newkey rsa:2048 -nodes -days 36500 -subj /CN=etcd-$kind-cp-1 -CA ca.pem -CAkey ca-key.pem -keyout $kind-cp-1-key.pem -out $kind-cp-1.pem \
		-addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth,serverAuth -addext subjectAltName=DNS:localhost,DNS:cp-1,DNS:lb-apiserver.kubernetes.local,IP:$address,IP:127.0.0.1
done
chmod 640 *.pem
mkdir -p /etc/kubernetes/ssl; ln -s ssl /etc/kubernetes/pki
`

func TestAdoptOfKubespraysLayout(t *testing.T) {
	const dir = layout.KubesprayEtcdDir
	a := newAdopter(withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"})))
	a.stage("in the playbook's place", func(*testing.T) {
		a.startMachines()
		a.node("cp-1").Run("ssl=" + dir + " address=10.0.0.11 member=etcd1 peers=etcd1=https://10.0.0.11:2380\n" + sprayCerts + sprayEtcd + "\nchown -R etcd $ssl")
		a.eventually("etcd", func() error { return a.node("cp-1").Try("systemctl is-active etcd").Err() })
		join := a.initWith(fmt.Sprintf(`clusterName: cluster.local
certificatesDir: /etc/kubernetes/ssl
networking: {serviceSubnet: 10.233.0.0/18}
apiServer: {certSANs: [localhost, 127.0.0.1, lb-apiserver.kubernetes.local]}
etcd: {external: {endpoints: ["https://10.0.0.11:2379"], caFile: %s/ca.pem, certFile: %[1]s/node-cp-1.pem, keyFile: %[1]s/node-cp-1-key.pem}}`, dir))
		a.node("w-1").Run("mkdir -p /etc/kubernetes/ssl; ln -s ssl /etc/kubernetes/pki; " + join)
		a.settles()
	})
	a.stage("the takeover", func(t *testing.T) {
		a.findsNothing()
		a.startTraffic()
		fixture.Says(t, a.adopts(), `layout = "kubespray"`, "lb-apiserver.kubernetes.local")
		a.provesTraffic()
		fixture.Equal(t, "the member's key", a.node("cp-1").Run("stat -c '%U:%G %a' "+dir+"/member-cp-1-key.pem"), "etcd:root 640")
		a.findsNothing()
	})
}
