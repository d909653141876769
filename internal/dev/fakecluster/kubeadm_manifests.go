package fakecluster

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

func (n *Node) writeControlPlane(cluster clusterConfiguration, port string) {
	dir := cluster.CertificatesDir
	fill := strings.NewReplacer("PKI", dir, "ADDRESS", n.Address, "PORT", port, "DOMAIN", cluster.Networking.DNSDomain, "SERVICES", cluster.Networking.ServiceSubnet).Replace
	mounts := []Mount{{Name: "ca-certs", HostPath: "/etc/ssl/certs"}, {Name: "k8s-certs", HostPath: dir}}

	store, storeMounts := "etcd-cafile=PKI/etcd/ca.crt etcd-certfile=PKI/apiserver-etcd-client.crt etcd-keyfile=PKI/apiserver-etcd-client.key etcd-servers=https://127.0.0.1:2379", []Mount{}
	if external := cluster.Etcd.External; external != nil {
		store = "etcd-cafile=" + external.CAFile + " etcd-certfile=" + external.CertFile + " etcd-keyfile=" + external.KeyFile + " etcd-servers=" + strings.Join(external.Endpoints, ",")
		if !strings.HasPrefix(external.CAFile, dir) {
			storeMounts = []Mount{{Name: "etcd-certs-0", HostPath: path.Dir(external.CAFile)}}
		}
	}
	if !slices.ContainsFunc(cluster.APIServer.ExtraArgs, func(a argument) bool { return a.Name == "authorization-config" }) {
		store += " authorization-mode=Node,RBAC"
	}
	n.StaticPod(apiServer, command(apiServer, fill(store+` advertise-address=ADDRESS allow-privileged=true
		client-ca-file=PKI/ca.crt enable-admission-plugins=NodeRestriction enable-bootstrap-token-auth=true
		kubelet-client-certificate=PKI/apiserver-kubelet-client.crt kubelet-client-key=PKI/apiserver-kubelet-client.key
		kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
		proxy-client-cert-file=PKI/front-proxy-client.crt proxy-client-key-file=PKI/front-proxy-client.key
		requestheader-allowed-names=front-proxy-client requestheader-client-ca-file=PKI/front-proxy-ca.crt
		requestheader-extra-headers-prefix=X-Remote-Extra- requestheader-group-headers=X-Remote-Group requestheader-username-headers=X-Remote-User
		secure-port=PORT service-account-issuer=https://kubernetes.default.svc.DOMAIN service-account-key-file=PKI/sa.pub
		service-account-signing-key-file=PKI/sa.key service-cluster-ip-range=SERVICES tls-cert-file=PKI/apiserver.crt tls-private-key-file=PKI/apiserver.key`),
		cluster.APIServer.ExtraArgs), append(append(storeMounts, mounts...), cluster.APIServer.ExtraVolumes...)...)

	controller := func(name, file, flags string, settings componentSettings, mounts []Mount) {
		file = configDir + "/" + file
		flags += " bind-address=127.0.0.1 leader-elect=true kubeconfig=" + file + " authentication-kubeconfig=" + file + " authorization-kubeconfig=" + file
		mounts = append(mounts, Mount{Name: "kubeconfig", HostPath: file, PathType: "FileOrCreate"})
		n.StaticPod(name, command(name, fill(flags), settings.ExtraArgs), append(mounts, settings.ExtraVolumes...)...)
	}
	signer := "cluster-signing-cert-file= cluster-signing-key-file="
	if n.Has(dir + "/ca.key") {
		signer = "cluster-signing-cert-file=PKI/ca.crt cluster-signing-key-file=PKI/ca.key"
	}
	if pods := cluster.Networking.PodSubnet; pods != "" {
		signer += " allocate-node-cidrs=true cluster-cidr=" + pods + " service-cluster-ip-range=SERVICES"
	}
	controller(controllerManager, "controller-manager.conf", signer+" cluster-name="+cluster.ClusterName+` client-ca-file=PKI/ca.crt
		controllers=*,bootstrapsigner,tokencleaner requestheader-client-ca-file=PKI/front-proxy-ca.crt root-ca-file=PKI/ca.crt
		service-account-private-key-file=PKI/sa.key use-service-account-credentials=true`, cluster.ControllerManager, mounts)
	controller(scheduler, "scheduler.conf", "", cluster.Scheduler, nil)
}

func (n *Node) writeEtcd(cluster clusterConfiguration) error {
	dir, data := cluster.CertificatesDir+"/etcd", cmp.Or(cluster.Etcd.Local.DataDir, "/var/lib/etcd")
	flags := strings.NewReplacer("PKI", dir, "CLIENT", n.url("2379"), "PEER", n.url("2380"), "NAME", n.Name, "DATA", data).Replace(`
		advertise-client-urls=CLIENT cert-file=PKI/server.crt client-cert-auth=true data-dir=DATA initial-advertise-peer-urls=PEER
		initial-cluster=NAME=PEER key-file=PKI/server.key listen-client-urls=https://127.0.0.1:2379,CLIENT
		listen-metrics-urls=http://127.0.0.1:2381 listen-peer-urls=PEER name=NAME peer-cert-file=PKI/peer.crt peer-client-cert-auth=true
		peer-key-file=PKI/peer.key peer-trusted-ca-file=PKI/ca.crt snapshot-count=10000 trusted-ca-file=PKI/ca.crt`)
	if err := n.startMember(data); err != nil {
		return err
	}
	n.StaticPod(etcd, command(etcd, flags, cluster.Etcd.Local.ExtraArgs), Mount{Name: "etcd-data", HostPath: data}, Mount{Name: "etcd-certs", HostPath: dir})
	return nil
}
