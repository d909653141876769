//go:build nodes

package nodes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// No playbook runs here, since it downloads. These scripts set up what it would, as far as that
// bears on certificates. Both follow assignments of their variables.
const (
	sprayEtcd = `useradd --system etcd; chown -R etcd $ssl
cat >/etc/etcd.env <<END
ETCD_NAME=$member
ETCD_DATA_DIR=/var/lib/etcd
ETCD_INITIAL_CLUSTER=$peers
ETCD_ADVERTISE_CLIENT_URLS=https://$address:2379
ETCD_LISTEN_CLIENT_URLS=https://$address:2379,https://127.0.0.1:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://$address:2380
ETCD_LISTEN_PEER_URLS=https://$address:2380
END
for prefix in ETCD ETCD_PEER; do
	printf "${prefix}_%s\n" CLIENT_CERT_AUTH=true TRUSTED_CA_FILE=$ssl/ca.pem CERT_FILE=$ssl/member-$(hostname).pem KEY_FILE=$ssl/member-$(hostname)-key.pem
done >>/etc/etcd.env
printf '%s\n' [Service] Type=notify EnvironmentFile=/etc/etcd.env ExecStart=/usr/bin/etcd Restart=always RestartSec=10 [Install] WantedBy=multi-user.target >/etc/systemd/system/etcd.service
systemctl enable --now --no-block etcd`

	sprayKubeadm = `cd /etc/kubernetes; ln -s ssl pki
flags='[{name: rotate-certificates, value: "false"}, {name: tls-cert-file, value: /etc/kubernetes/ssl/kubelet.crt}, {name: tls-private-key-file, value: /etc/kubernetes/ssl/kubelet.key}]'
cat >/root/init.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {kubeletExtraArgs: $flags}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $version
controlPlaneEndpoint: $endpoint:6443
certificatesDir: /etc/kubernetes/ssl
networking: {serviceSubnet: 10.233.0.0/18}
dns: {disabled: true}
etcd: {external: {endpoints: [$clients], caFile: $ssl/ca.pem, certFile: $ssl/node-cp-1.pem, keyFile: $ssl/node-cp-1-key.pem}}
END
cat >/root/join.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
nodeRegistration: {kubeletExtraArgs: $flags}
caCertPath: /etc/kubernetes/ssl/ca.crt
discovery: {file: {kubeConfigPath: /etc/kubernetes/kubelet.conf}}
END
kubeadm $verb --config /root/$verb.yaml --ignore-preflight-errors=FileAvailable--etc-kubernetes-kubelet.conf,FileAvailable--etc-kubernetes-ssl-ca.crt`
)

func (r *rolled) standInForPlaybook(members addresses) {
	r.t.Helper()
	var peers, clients []string
	names := slices.Sorted(maps.Keys(members))
	for i, name := range names {
		peers, clients = append(peers, fmt.Sprintf("etcd%d=https://%s:2380", i+1, members[name])), append(clients, `"https://`+members[name]+`:2379"`)
	}
	shared := fmt.Sprintf("ssl=%s peers=%s clients='%s' version=%s endpoint=%s ", layout.KubesprayEtcdDir, strings.Join(peers, ","), strings.Join(clients, ","), lab.KubernetesVersion, lab.APIName)
	for i, name := range names {
		r.node(name).Run(fmt.Sprintf("%smember=etcd%d address=%s\n%s", shared, i+1, members[name], sprayEtcd))
	}
	for _, name := range names {
		r.eventually("etcd on "+name, func() error { return r.node(name).Try("systemctl is-active etcd").Err() })
	}
	r.node("cp-1").Run(shared + "verb=init\n" + sprayKubeadm)
	r.node("w-1").Run(shared + "verb=join\n" + sprayKubeadm)
}

// startAsKubespray has the rollout give empty nodes their files, and then renews them.
func (r *rolled) startAsKubespray(members addresses) {
	r.stage("the files arrive before the playbook", func(t *testing.T) {
		r.startEmpty()
		r.rollout["bootstrap"] = "true"
		delete(r.arguments, "kubernetes_version")
		delete(r.arguments, "cluster_configuration")
		fixture.Says(t, r.roll("the delivery", arguments{"layout": `"kubespray"`}), "run Kubespray's playbook")
		r.standInForPlaybook(members)
		r.waitUntilReady()
		r.provesFiles()
	})
	r.stage("a renewal reaches the running members", func(t *testing.T) {
		processes := r.onEach("pidof etcd || :")
		r.roll("a renewal of everything", arguments{"validity_period": `"300d"`, "init_node": "null"})
		fixture.Equal(t, "etcd's processes", r.onEach("pidof etcd || :"), processes)
		for name, address := range members {
			path := layout.KubesprayEtcdDir + "/member-" + name
			served := r.node(name).Run(fmt.Sprintf("openssl s_client -connect %s:2379 -cert %[2]s.pem -key %[2]s-key.pem 2>/dev/null | openssl x509", address, path))
			fixture.Equal(t, name+" serves", served+"\n", r.module.Files[name][path+".pem"])
			fixture.Equal(t, "the key's owner and mode", r.node(name).Run("stat -c '%U:%G %a' "+path+"-key.pem"), "etcd:root 640")
		}
	})
}

func TestKubespraysLayoutWithEtcdOnTheControlPlane(t *testing.T) {
	r := withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"}))
	r.startAsKubespray(r.controlPlanes)
	r.stage("the script alone restarts the unit for a renewed CA", func(t *testing.T) {
		r.write(arguments{"ca_validity_period": `"9y"`})
		r.tf.Must("apply", "-auto-approve", "-target=module.cluster")
		r.readOutputs()
		fixture.Equal(t, "restarted", r.mustRenew("cp-1"), allComponents)
	})
	old := r.module
	for _, name := range []string{"trust", "sign", "finish"} {
		r.stage(name, func(*testing.T) { r.roll(name, inPhase(name)) })
	}
	r.stage("the old CAs are gone", func(*testing.T) {
		r.provesFiles()
		r.provePods("w-1")
		r.provesAbsent(old)
	})
}

func TestKubespraysLayoutWithEtcdHosts(t *testing.T) {
	r := withEtcdHosts(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"})
	r.startAsKubespray(r.etcdNodes)
	r.stage("one host refuses another's script", func(*testing.T) {
		r.mustRefuse("etcd-1", r.module.RenewScripts["etcd-2"], "member-etcd-1.pem")
	})
	r.stage("renewed CAs restart the members in turn", func(*testing.T) {
		r.roll("a renewal of the CAs", arguments{"ca_validity_period": `"9y"`})
		r.provesFiles()
	})
	r.outlivesExpiry(arguments{"validity_period": `"2m0s"`}, arguments{"validity_period": `"365d"`})
}
