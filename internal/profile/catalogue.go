package profile

import (
	"net/netip"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// kubeadm's directories.
const (
	ConfigDir = "/etc/kubernetes"
	PKIDir    = ConfigDir + "/pki"
)

// Profiles that other packages treat in a way of their own.
const (
	APIServerCert    = "apiserver"
	EtcdClientCert   = "apiserver-etcd-client"
	KubeletConfig    = "kubelet"
	BootstrapKubelet = "bootstrap-kubelet"
	// FreeClient is the profile of a user's own identity.
	FreeClient = "client"
)

const (
	// Masters is the group that the API server lets past every authorizer.
	Masters       = "system:masters"
	clusterAdmins = "kubeadm:cluster-admins"
	nodes         = "system:nodes"
	nodePrefix    = "system:node:"
)

// catalogue builds the rows afresh, so that concurrent callers share nothing.
func catalogue() []Profile {
	controlPlane := []Role{ControlPlane}
	etcdMembers := []Role{ControlPlane, EtcdNode}
	kubelets := []Role{ControlPlane, Worker}
	loopback := []pki.Host{{DNS: "localhost"}, {IP: netip.AddrFrom4([4]byte{127, 0, 0, 1})}, {IP: netip.IPv6Loopback()}}
	node, nodeAndSANs := []Argument{NodeName}, []Argument{NodeName, SANs}
	freeForm := []Argument{CommonName, Groups, SANs}
	controller := func(c Component) []Flag {
		return []Flag{{c, "kubeconfig"}, {c, "authentication-kubeconfig"}, {c, "authorization-kubeconfig"}}
	}

	return []Profile{
		{
			Name: APIServerCert, Kind: Leaf, Signer: ClusterCA, Path: PKIDir + "/apiserver", Roles: controlPlane,
			commonName: "kube-apiserver", usage: pki.Server,
			hosts: []pki.Host{{DNS: "kubernetes"}, {DNS: "kubernetes.default"}, {DNS: "kubernetes.default.svc"}},
			takes: []Argument{NodeName, SANs, ServiceCIDRs, ClusterDomain},
			Flags: []Flag{{APIServer, "tls-cert-file"}}, KeyFlags: []Flag{{APIServer, "tls-private-key-file"}},
		},
		{
			// The newest kubeadm releases give it no group and bind its name instead. They
			// still accept the group, while older ones fail without it.
			Name: "apiserver-kubelet-client", Kind: Leaf, Signer: ClusterCA, Path: PKIDir + "/apiserver-kubelet-client", Roles: controlPlane,
			commonName: "kube-apiserver-kubelet-client", groups: []string{clusterAdmins}, usage: pki.Client,
			takes: []Argument{Groups},
			Flags: []Flag{{APIServer, "kubelet-client-certificate"}}, KeyFlags: []Flag{{APIServer, "kubelet-client-key"}},
		},
		{
			Name: EtcdClientCert, Kind: Leaf, Signer: EtcdCA, Path: PKIDir + "/apiserver-etcd-client", Roles: controlPlane,
			commonName: "kube-apiserver-etcd-client", usage: pki.Client,
			Flags: []Flag{{APIServer, "etcd-certfile"}}, KeyFlags: []Flag{{APIServer, "etcd-keyfile"}},
		},
		{
			Name: "front-proxy-client", Kind: Leaf, Signer: FrontProxyCA, Path: PKIDir + "/front-proxy-client", Roles: controlPlane,
			commonName: "front-proxy-client", usage: pki.Client, authorized: true,
			Flags: []Flag{{APIServer, "proxy-client-cert-file"}}, KeyFlags: []Flag{{APIServer, "proxy-client-key-file"}},
		},
		{
			// A client too, because etcd's gRPC gateway dials etcd with the serving certificate.
			Name: "etcd-server", Kind: Leaf, Signer: EtcdCA, Path: PKIDir + "/etcd/server", Roles: etcdMembers, EtcdMember: true,
			commonName: nodeMark, usage: pki.Server | pki.Client, hosts: loopback, takes: nodeAndSANs, needs: node,
			Flags: []Flag{{Etcd, "cert-file"}}, KeyFlags: []Flag{{Etcd, "key-file"}},
		},
		{
			Name: "etcd-peer", Kind: Leaf, Signer: EtcdCA, Path: PKIDir + "/etcd/peer", Roles: etcdMembers, EtcdMember: true,
			commonName: nodeMark, usage: pki.Server | pki.Client, hosts: loopback, takes: nodeAndSANs, needs: node,
			Flags: []Flag{{Etcd, "peer-cert-file"}}, KeyFlags: []Flag{{Etcd, "peer-key-file"}},
		},
		{
			Name: "etcd-healthcheck-client", Kind: Leaf, Signer: EtcdCA, Path: PKIDir + "/etcd/healthcheck-client", Roles: etcdMembers, EtcdMember: true,
			commonName: "kube-etcd-healthcheck-client", usage: pki.Client,
		},
		{
			// The subject that the signer kubernetes.io/kubelet-serving requires.
			Name: "kubelet-server", Kind: Leaf, Signer: ClusterCA, Path: PKIDir + "/kubelet", Roles: kubelets, Optional: true,
			commonName: nodePrefix + nodeMark, groups: []string{nodes}, usage: pki.Server, takes: nodeAndSANs, needs: node,
			Flags: []Flag{{Kubelet, "tls-cert-file"}}, KeyFlags: []Flag{{Kubelet, "tls-private-key-file"}},
		},
		{Name: "server", Kind: Leaf, usage: pki.Server, takes: freeForm, needs: []Argument{SANs}},
		{Name: FreeClient, Kind: Leaf, usage: pki.Client, takes: freeForm, needs: []Argument{CommonName}},
		{Name: "peer", Kind: Leaf, usage: pki.Server | pki.Client, takes: freeForm, needs: []Argument{SANs}},

		{
			Name: "admin", Kind: Kubeconfig, Signer: ClusterCA, Path: ConfigDir + "/admin.conf", Roles: controlPlane,
			commonName: "kubernetes-admin", groups: []string{clusterAdmins}, usage: pki.Client, authorized: true,
		},
		{
			// Optional, because only the node that runs `kubeadm init` has it.
			Name: "super-admin", Kind: Kubeconfig, Signer: ClusterCA, Path: ConfigDir + "/super-admin.conf", Roles: controlPlane, Optional: true,
			commonName: "kubernetes-super-admin", groups: []string{Masters}, usage: pki.Client, authorized: true,
		},
		{
			Name: "controller-manager", Kind: Kubeconfig, Signer: ClusterCA, Path: ConfigDir + "/controller-manager.conf", Roles: controlPlane,
			commonName: "system:kube-controller-manager", usage: pki.Client, authorized: true, Flags: controller(ControllerManager),
		},
		{
			Name: "scheduler", Kind: Kubeconfig, Signer: ClusterCA, Path: ConfigDir + "/scheduler.conf", Roles: controlPlane,
			commonName: "system:kube-scheduler", usage: pki.Client, authorized: true, Flags: controller(Scheduler),
		},
		{
			Name: "kube-proxy", Kind: Kubeconfig, Signer: ClusterCA, Path: ConfigDir + "/kube-proxy.conf", Roles: kubelets, Optional: true,
			commonName: "system:kube-proxy", usage: pki.Client, authorized: true, Flags: []Flag{{KubeProxy, "kubeconfig"}},
		},
		{
			Name: KubeletConfig, Kind: Kubeconfig, Signer: ClusterCA, Path: ConfigDir + "/kubelet.conf", Roles: kubelets,
			commonName: nodePrefix + nodeMark, groups: []string{nodes}, usage: pki.Client, authorized: true, takes: node, needs: node,
			Flags: []Flag{{Kubelet, "kubeconfig"}},
		},
		{
			Name: BootstrapKubelet, Kind: Kubeconfig, Signer: ClusterCA, Path: ConfigDir + "/bootstrap-kubelet.conf", Roles: kubelets, Optional: true,
			Token: true, Flags: []Flag{{Kubelet, "bootstrap-kubeconfig"}},
		},

		{Name: "ca", Kind: Authority, usage: pki.CA, takes: []Argument{CommonName, Groups}, needs: []Argument{CommonName}},
	}
}
