package kubeadm

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// What kubeadm gives a component unless a setting overrides it, and so what comes back when that
// setting goes. The tests hold all of it against the real kubeadm.

// Basis is the cluster's settings from which kubeadm's own values follow. Services and Pods are ranges with commas between them.
type Basis struct{ Name, Domain, Services, Pods string }

// OwnFlags are a static pod's on a node with an address. Those that a running cluster cannot change are left out.
func (b Basis) OwnFlags(component layout.Component, address string) map[string]string {
	const controller = `bind-address=127.0.0.1 leader-elect=true kubeconfig=CONF authentication-kubeconfig=CONF authorization-kubeconfig=CONF `
	text := map[layout.Component]string{
		layout.APIServer: `allow-privileged=true authorization-mode=Node,RBAC client-ca-file=PKI/ca.crt enable-admission-plugins=NodeRestriction
			enable-bootstrap-token-auth=true etcd-cafile=PKI/etcd/ca.crt etcd-certfile=PKI/apiserver-etcd-client.crt etcd-keyfile=PKI/apiserver-etcd-client.key
			kubelet-client-certificate=PKI/apiserver-kubelet-client.crt kubelet-client-key=PKI/apiserver-kubelet-client.key
			kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname proxy-client-cert-file=PKI/front-proxy-client.crt proxy-client-key-file=PKI/front-proxy-client.key
			requestheader-allowed-names=front-proxy-client requestheader-client-ca-file=PKI/front-proxy-ca.crt requestheader-extra-headers-prefix=X-Remote-Extra-
			requestheader-group-headers=X-Remote-Group requestheader-username-headers=X-Remote-User service-account-key-file=PKI/sa.pub
			service-account-signing-key-file=PKI/sa.key tls-cert-file=PKI/apiserver.crt tls-private-key-file=PKI/apiserver.key`,
		// The signer's flags are empty on a node without the CA's key.
		layout.ControllerManager: controller + `client-ca-file=PKI/ca.crt cluster-signing-cert-file= cluster-signing-key-file= controllers=*,bootstrapsigner,tokencleaner
			requestheader-client-ca-file=PKI/front-proxy-ca.crt root-ca-file=PKI/ca.crt service-account-private-key-file=PKI/sa.key use-service-account-credentials=true`,
		layout.Scheduler: controller,
		// etcd 3.5 has the last two in place of the two before them.
		layout.Etcd: `cert-file=PKI/etcd/server.crt client-cert-auth=true key-file=PKI/etcd/server.key listen-client-urls=https://LOOPBACK:2379,https://HOST:2379
			listen-metrics-urls=http://LOOPBACK:2381 listen-peer-urls=https://HOST:2380 peer-cert-file=PKI/etcd/peer.crt peer-client-cert-auth=true peer-key-file=PKI/etcd/peer.key
			peer-trusted-ca-file=PKI/etcd/ca.crt snapshot-count=10000 trusted-ca-file=PKI/etcd/ca.crt
			feature-gates=InitialCorruptCheck=true watch-progress-notify-interval=5s experimental-initial-corrupt-check=true experimental-watch-progress-notify-interval=5s`,
	}[component]
	host, loopback := address, "127.0.0.1"
	if strings.Contains(address, ":") {
		host, loopback = "["+address+"]", "[::1]"
	}
	flags := map[string]string{}
	for flag := range strings.FieldsSeq(strings.NewReplacer("PKI", layout.PKIDir, "CONF", kubeconfigOf(component), "HOST", host, "LOOPBACK", loopback).Replace(text)) {
		name, value, _ := strings.Cut(flag, "=")
		flags[name] = value
	}
	if component == layout.ControllerManager {
		if flags["cluster-name"] = b.Name; b.Pods != "" {
			flags["allocate-node-cidrs"], flags["cluster-cidr"] = "true", b.Pods
		}
	}
	return flags
}

func kubeconfigOf(controller layout.Component) string {
	return layout.ConfigDir + "/" + strings.TrimPrefix(string(controller), "kube-") + ".conf"
}

// OwnVolume finds the one of a static pod's that has this name.
func OwnVolume(component layout.Component, name string) (Volume, bool) {
	const flexVolumes = "/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
	certs := map[string]string{
		"ca-certs": "/etc/ssl/certs", "k8s-certs": layout.PKIDir, "etc-ca-certificates": "/etc/ca-certificates",
		"etc-pki-ca-trust": "/etc/pki/ca-trust", "etc-pki-tls-certs": "/etc/pki/tls/certs",
		"usr-share-ca-certificates": "/usr/share/ca-certificates", "usr-local-share-ca-certificates": "/usr/local/share/ca-certificates",
	}
	switch dir := certs[name]; {
	case dir != "" && component != layout.Scheduler:
		return Volume{name, dir, dir, true, "DirectoryOrCreate"}, true
	case name == "kubeconfig" && component != layout.APIServer:
		return Volume{name, kubeconfigOf(component), kubeconfigOf(component), true, "FileOrCreate"}, true
	case name == "flexvolume-dir" && component == layout.ControllerManager:
		return Volume{name, flexVolumes, flexVolumes, false, "DirectoryOrCreate"}, true
	}
	return Volume{}, false
}

// ResolvedConf exists where systemd-resolved runs, and kubeadm then gives it to the kubelet.
const ResolvedConf = "/run/systemd/resolve/resolv.conf"

// OwnKubeletFields are those of a node's configuration.
func (b Basis) OwnKubeletFields(hasResolvedConf bool) Fields {
	fields := Fields{
		"authentication anonymous enabled": false, "authentication webhook enabled": true, "authentication x509 clientCAFile": clusterCA,
		"authorization mode": "Webhook", "cgroupDriver": "systemd", "clusterDomain": b.Domain, "healthzBindAddress": "127.0.0.1", "healthzPort": 10248,
		"rotateCertificates": true, "staticPodPath": layout.ManifestDir,
	}
	if services, err := netip.ParsePrefix(b.firstServiceRange()); err == nil {
		address := services.Masked().Addr()
		for range 10 {
			address = address.Next()
		}
		fields["clusterDNS"] = []string{address.String()}
	}
	if hasResolvedConf {
		fields["resolvConf"] = ResolvedConf
	}
	return fields
}

func (b Basis) firstServiceRange() string {
	first, _, _ := strings.Cut(b.Services, ",")
	return first
}

// OwnProxyFields are those of kube-proxy's configuration.
func (b Basis) OwnProxyFields() Fields {
	fields := Fields{"bindAddress": "0.0.0.0", "clusterCIDR": b.Pods, "clientConnection kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf"}
	if strings.Contains(b.firstServiceRange(), ":") {
		fields["bindAddress"] = "::"
	}
	return fields
}

// KubeletFlagsIn are those that a node's ConfigPath gives its kubelet, the module's own among them.
func KubeletFlagsIn(config string) map[string]string {
	flags := map[string]string{}
	for decoder := yaml.NewDecoder(strings.NewReader(config)); ; {
		var document struct {
			Registration struct {
				Args []Arg `yaml:"kubeletExtraArgs"`
			} `yaml:"nodeRegistration"`
		}
		if decoder.Decode(&document) != nil {
			return flags
		}
		for _, arg := range document.Registration.Args {
			flags[arg.Name] = arg.Value
		}
	}
}

// Probe is where the kubelet probes a static pod. Without a Host that is the node's address.
type Probe struct{ Scheme, Host, Port string }

// ProbeOf follows a static pod's flags as kubeadm does. It also follows a controller's secure-port and
// the API server's bind-address, where kubeadm leaves probes that fail.
func ProbeOf(component layout.Component, flag func(name string) string) Probe {
	p := Probe{"HTTPS", flag("bind-address"), flag("secure-port")}
	switch component {
	case layout.APIServer:
		p.Port = cmp.Or(p.Port, "6443")
	case layout.ControllerManager:
		p.Port = cmp.Or(p.Port, "10257")
	case layout.Scheduler:
		p.Port = cmp.Or(p.Port, "10259")
	default:
		first, _, _ := strings.Cut(flag("listen-metrics-urls"), ",")
		if p = (Probe{"HTTP", "127.0.0.1", "2381"}); first != "" {
			if metrics, err := url.Parse(first); err == nil {
				p = Probe{strings.ToUpper(metrics.Scheme), metrics.Hostname(), cmp.Or(metrics.Port(), p.Port)}
			}
		}
	}
	if component != layout.Etcd && net.ParseIP(p.Host).IsUnspecified() {
		p.Host = ""
	}
	if component == layout.APIServer {
		p.Host = cmp.Or(p.Host, flag("advertise-address"))
	}
	return p
}
