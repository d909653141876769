//go:build nodes

package nodes

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// Kubespray itself is no part of this project. These scripts do what its playbooks were seen to do on
// these nodes, as far as that bears on certificates. Each follows assignments of its variables.
const (
	// sprayEtcd starts the unit $unit, which is etcd unless it is set.
	sprayEtcd = `: ${unit:=etcd} ${client_port:=2379} ${peer_port:=2380}
id etcd || useradd --system etcd
cat >/etc/$unit.env <<END
ETCD_NAME=$member
ETCD_DATA_DIR=/var/lib/$unit
ETCD_INITIAL_CLUSTER=$peers
ETCD_ADVERTISE_CLIENT_URLS=https://$address:$client_port
ETCD_LISTEN_CLIENT_URLS=https://$address:$client_port,https://127.0.0.1:$client_port
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://$address:$peer_port
ETCD_LISTEN_PEER_URLS=https://$address:$peer_port
END
for prefix in ETCD ETCD_PEER; do
	printf "${prefix}_%s\n" CLIENT_CERT_AUTH=true TRUSTED_CA_FILE=$ssl/ca.pem CERT_FILE=$ssl/member-$(hostname).pem KEY_FILE=$ssl/member-$(hostname)-key.pem
done >>/etc/$unit.env
printf '%s\n' [Service] Type=notify EnvironmentFile=/etc/$unit.env ExecStart=/usr/bin/etcd Restart=always RestartSec=10 [Install] WantedBy=multi-user.target >/etc/systemd/system/$unit.service
systemctl enable --now --no-block $unit`

	// sprayKubelet starts every node's kubelet before kubeadm has run anywhere, with a unit and settings that are not kubeadm's.
	sprayKubelet = `cd /etc/kubernetes; ln -s ssl pki; mkdir -p manifests
cat >kubelet-config.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /etc/kubernetes/ssl/ca.crt}}
cgroupDriver: systemd
staticPodPath: /etc/kubernetes/manifests
$kubelet_settings
END
cat >/etc/systemd/system/kubelet.service <<END
[Unit]
After=containerd.service
$wants
[Service]
ExecStart=kubelet --config=$PWD/kubelet-config.yaml --config-dir=/etc/kubelet.d --kubeconfig=$PWD/kubelet.conf --bootstrap-kubeconfig=$PWD/bootstrap-kubelet.conf
Restart=always
RestartSec=10
END
systemctl daemon-reload; systemctl restart kubelet`

	// sprayConfig is the same on every control plane, but for the name in the path of its client certificate for etcd.
	sprayConfig = `cat >/root/init.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $version
controlPlaneEndpoint: $endpoint:6443
certificatesDir: /etc/kubernetes/ssl
networking: {serviceSubnet: 10.233.0.0/18}
dns: {disabled: true}
etcd: {external: {endpoints: [$clients], caFile: $ssl/ca.pem, certFile: $ssl/node-$(hostname).pem, keyFile: $ssl/node-$(hostname)-key.pem}}
END
`

	sprayAdminCopy = "\ninstall -D -m 600 /etc/kubernetes/admin.conf /root/.kube/config"

	// sprayAgain is from scale.yml and upgrade-cluster.yml. Neither names a kubeconfig, so kubeadm takes root's.
	sprayAgain = `unset KUBECONFIG; cd /etc/kubernetes
for file in ssl/apiserver.crt ssl/apiserver.key admin.conf kubelet.conf; do cp -p $file $file.old; done
kubeadm token create >/dev/null
kubeadm init phase control-plane all --config /root/init.yaml --dry-run >/dev/null`
)

// sprayVars are those of kubespray_vars that the stand-in goes by.
type sprayVars struct {
	SecretChanged *bool             `json:"etcd_secret_changed"`
	Ignored       []string          `json:"kubeadm_ignore_preflight_errors"`
	Wants         []string          `json:"kubelet_systemd_wants_dependencies"`
	Rotates       bool              `json:"kubelet_rotate_certificates"`
	Kubelet       map[string]string `json:"kubelet_config_extra_args"`
}

func (v sprayVars) assignments() string {
	wants, settings := "", fmt.Sprintf("rotateCertificates: %t\n", v.Rotates)
	for _, unit := range v.Wants {
		wants += "Wants=" + unit + "\n"
	}
	for _, field := range slices.Sorted(maps.Keys(v.Kubelet)) {
		settings += field + ": " + v.Kubelet[field] + "\n"
	}
	return fmt.Sprintf("wants='%s' kubelet_settings='%s'\n", wants, settings)
}

// startEtcdUnits returns the members' URLs for clients.
func (r *rolled) startEtcdUnits(members addresses, unit string, clientPort, peerPort int) (clients []string) {
	r.t.Helper()
	var peers []string
	names := slices.Sorted(maps.Keys(members))
	for i, name := range names {
		peers, clients = append(peers, fmt.Sprintf("etcd%d=https://%s:%d", i+1, members[name], peerPort)), append(clients, fmt.Sprintf(`"https://%s:%d"`, members[name], clientPort))
	}
	for i, name := range names {
		r.node(name).Run(fmt.Sprintf("ssl=%s unit=%s client_port=%d peer_port=%d peers=%s member=etcd%d address=%s\n%s",
			layout.KubesprayEtcdDir, unit, clientPort, peerPort, strings.Join(peers, ","), i+1, members[name], sprayEtcd))
	}
	for _, name := range names {
		r.eventually(unit+" on "+name, func() error { return r.node(name).Try("systemctl is-active " + unit).Err() })
	}
	return clients
}

// standInForPlaybook is cluster.yml. It runs no kubeadm on a worker, since that has a kubelet.conf.
func (r *rolled) standInForPlaybook(members addresses) {
	r.t.Helper()
	var vars sprayVars
	fixture.OK(r.t, json.Unmarshal(r.module.KubesprayVars, &vars))
	if vars.SecretChanged == nil {
		r.t.Fatal("the etcd role would stop, since etcd_secret_changed is undefined")
	}
	clients := r.startEtcdUnits(members, "etcd", 2379, 2380)
	for _, n := range r.kubeNodes() {
		n.Run(vars.assignments() + sprayKubelet)
	}
	config := fmt.Sprintf("ssl=%s clients='%s' version=%s endpoint=%s\n%s", layout.KubesprayEtcdDir, strings.Join(clients, ","), lab.KubernetesVersion, lab.APIName, sprayConfig)
	ignored := " --ignore-preflight-errors=" + strings.Join(vars.Ignored, ",")
	join := r.node("cp-1").Run(config + "kubeadm init --config /root/init.yaml" + ignored + " >/dev/null" + sprayAdminCopy + "\nkubeadm token create --print-join-command")
	// By now any kubelet that runs has a Ready Node, which kubeadm would not join.
	r.kubectl("", "wait", "--for=condition=Ready", "--timeout=10s", "node/w-1")
	for name := range r.controlPlanes {
		if name != "cp-1" {
			r.node(name).Run(config + join + " --control-plane" + ignored + sprayAdminCopy)
		}
	}
}

func (r *rolled) standInForLaterPlaybooks() {
	r.t.Helper()
	for name := range r.controlPlanes {
		r.node(name).Run(sprayAgain)
	}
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
	})
	r.stage("a renewal reaches the running members", func(t *testing.T) {
		processes := r.onEach("pidof etcd || :")
		fixture.Omits(t, r.roll("a renewal of everything", arguments{"validity_period": `"300d"`, "init_node": "null"}), "have not joined")
		r.provesFiles()
		fixture.Equal(t, "etcd's processes", r.onEach("pidof etcd || :"), processes)
		for name, address := range members {
			path := layout.KubesprayEtcdDir + "/member-" + name
			served := r.node(name).Run(fmt.Sprintf("openssl s_client -connect %s:2379 -cert %[2]s.pem -key %[2]s-key.pem 2>/dev/null | openssl x509", address, path))
			fixture.Equal(t, name+" serves", served+"\n", r.module.Files[name][path+".pem"])
			fixture.Equal(t, "the key's owner and mode", r.node(name).Run("stat -c '%U:%G %a' "+path+"-key.pem"), "etcd:root 640")
		}
	})
	r.stage("the later playbooks find their logins", func(*testing.T) { r.standInForLaterPlaybooks() })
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
	r.stage("a second etcd for events", func(*testing.T) { r.startEtcdUnits(r.controlPlanes, "etcd-events", 2383, 2382) })
	for _, name := range []string{"trust", "sign", "finish"} {
		r.stage(name, func(*testing.T) { r.roll(name, inPhase(name)) })
	}
	r.stage("the old CAs are gone", func(*testing.T) {
		r.provesFiles()
		r.provePods("w-1")
		r.provesAbsent(old)
		r.node("cp-1").Run(fmt.Sprintf("cd %s; curl --fail --silent --cacert ca.pem --cert node-cp-1.pem --key node-cp-1-key.pem https://127.0.0.1:2383/health", layout.KubesprayEtcdDir))
		r.standInForLaterPlaybooks()
	})
}

func TestKubespraysLayoutWithEtcdHosts(t *testing.T) {
	r := withEtcdHosts(t, addresses{"cp-1": "10.0.0.11", "cp-2": "10.0.0.12"}, addresses{"w-1": "10.0.0.21"})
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
