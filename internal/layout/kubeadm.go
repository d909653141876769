package layout

import "github.com/k8spki/terraform-provider-k8spki/internal/profile"

// kubeadm's directories.
const (
	ConfigDir = "/etc/kubernetes"
	PKIDir    = ConfigDir + "/pki"
)

// Kubeadm builds kubeadm's layout afresh, so that concurrent callers share nothing.
func Kubeadm() Layout { return kubeadmIn(PKIDir) }

// kubeadmIn is kubeadm's layout with another certificatesDir.
func kubeadmIn(dir string) Layout {
	const requestHeader = "requestheader-client-ca-file"
	controlPlane, etcdMembers, kubelets := []Role{ControlPlane}, []Role{ControlPlane, EtcdNode}, []Role{ControlPlane, Worker}
	crt := func(name string, flags ...Flag) File {
		return File{Path: dir + "/" + name + ".crt", Mode: PublicMode, Flags: flags}
	}
	key := func(name string, flags ...Flag) File {
		return File{Path: dir + "/" + name + ".key", Mode: SecretMode, Flags: flags}
	}
	conf := func(name string, flags ...Flag) File {
		return File{Path: ConfigDir + "/" + name + ".conf", Mode: SecretMode, Flags: flags}
	}
	controller := func(c Component) []Flag {
		return []Flag{{c, "kubeconfig"}, {c, "authentication-kubeconfig"}, {c, "authorization-kubeconfig"}}
	}

	return Layout{
		Name: KubeadmName, ServiceCIDR: profile.DefaultServiceCIDR, PKIDir: dir, Running: runByKubeadm(),
		CAs: []CA{
			{
				Name: profile.ClusterCA, Roles: kubelets,
				Cert: crt("ca", []Flag{{APIServer, "client-ca-file"}, {ControllerManager, "client-ca-file"}, {ControllerManager, "root-ca-file"}, {Kubelet, "client-ca-file"}}...),
				Key:  key("ca", Flag{ControllerManager, "cluster-signing-key-file"}),
			},
			{
				Name: profile.EtcdCA, Roles: etcdMembers,
				Cert: crt("etcd/ca", []Flag{{APIServer, "etcd-cafile"}, {Etcd, "trusted-ca-file"}, {Etcd, "peer-trusted-ca-file"}}...), Key: key("etcd/ca"),
			},
			{
				Name: profile.FrontProxyCA, Roles: controlPlane,
				Cert: crt("front-proxy-ca", []Flag{{APIServer, requestHeader}, {ControllerManager, requestHeader}}...), Key: key("front-proxy-ca"),
			},
		},
		SigningCert:       crt("ca-signing", Flag{ControllerManager, "cluster-signing-cert-file"}),
		AccountKey:        key("sa", Flag{APIServer, "service-account-signing-key-file"}, Flag{ControllerManager, "service-account-private-key-file"}),
		AccountPublicKeys: File{Path: dir + "/sa.pub", Mode: PublicMode, Flags: []Flag{{APIServer, "service-account-key-file"}}},
		Slots: []Slot{
			{
				Profile: profile.APIServerCert, Roles: controlPlane,
				File: crt("apiserver", Flag{APIServer, "tls-cert-file"}), Key: key("apiserver", Flag{APIServer, "tls-private-key-file"}),
			},
			{
				Profile: "apiserver-kubelet-client", Roles: controlPlane,
				File: crt("apiserver-kubelet-client", Flag{APIServer, "kubelet-client-certificate"}), Key: key("apiserver-kubelet-client", Flag{APIServer, "kubelet-client-key"}),
			},
			{
				Profile: profile.EtcdClientCert, Roles: controlPlane,
				File: crt("apiserver-etcd-client", Flag{APIServer, "etcd-certfile"}), Key: key("apiserver-etcd-client", Flag{APIServer, "etcd-keyfile"}),
			},
			{
				Profile: "front-proxy-client", Roles: controlPlane,
				File: crt("front-proxy-client", Flag{APIServer, "proxy-client-cert-file"}), Key: key("front-proxy-client", Flag{APIServer, "proxy-client-key-file"}),
			},
			{
				Profile: "etcd-server", Roles: etcdMembers, EtcdMember: true,
				File: crt("etcd/server", Flag{Etcd, "cert-file"}), Key: key("etcd/server", Flag{Etcd, "key-file"}),
			},
			{
				Profile: "etcd-peer", Roles: etcdMembers, EtcdMember: true,
				File: crt("etcd/peer", Flag{Etcd, "peer-cert-file"}), Key: key("etcd/peer", Flag{Etcd, "peer-key-file"}),
			},
			{Profile: "etcd-healthcheck-client", Roles: etcdMembers, EtcdMember: true, File: crt("etcd/healthcheck-client"), Key: key("etcd/healthcheck-client")},
			{
				Profile: "kubelet-server", Roles: kubelets, Optional: true,
				File: crt("kubelet", Flag{Kubelet, "tls-cert-file"}), Key: key("kubelet", Flag{Kubelet, "tls-private-key-file"}),
			},

			{Profile: "admin", Roles: controlPlane, File: conf("admin")},
			// Only the node that runs `kubeadm init` has it.
			{Profile: "super-admin", Roles: controlPlane, Optional: true, File: conf("super-admin")},
			{Profile: "controller-manager", Roles: controlPlane, File: conf("controller-manager", controller(ControllerManager)...)},
			{Profile: "scheduler", Roles: controlPlane, File: conf("scheduler", controller(Scheduler)...)},
			{Profile: "kube-proxy", Roles: kubelets, Optional: true, File: conf("kube-proxy", Flag{KubeProxy, "kubeconfig"})},
			{Profile: profile.KubeletConfig, Roles: kubelets, File: conf("kubelet", Flag{Kubelet, "kubeconfig"})},
			{Profile: profile.BootstrapKubelet, Roles: kubelets, Optional: true, File: conf("bootstrap-kubelet", Flag{Kubelet, "bootstrap-kubeconfig"})},
		},
	}
}
