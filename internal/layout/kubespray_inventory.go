package layout

import (
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func kubesprayInventory() *Inventory {
	return &Inventory{
		Installer: "Kubespray",
		Instead: map[string]string{
			"pod_cidrs":                "kube_pods_subnet",
			"kubernetes_version":       "kube_version",
			"kubelet_extra_args":       "kubelet_custom_flags",
			"node_registration":        "cri_socket or node_taints",
			"cluster_configuration":    "kube_kubeadm_apiserver_extra_args and the like",
			"kubelet_configuration":    "kubelet_config_extra_args",
			"kube_proxy_configuration": "kube_proxy_mode and the like",
			"labels":                   "node_labels",
			"taints":                   "node_taints",
		},
		Unsupported: map[string]string{
			"issue_on_node":  "Kubespray would issue etcd's certificates anew in every run; give each node its addresses, and remove it",
			"worker_pools":   "Kubespray joins only the hosts of its inventory; name each in workers",
			"etcd_endpoints": "Kubespray runs etcd itself; name the hosts of its group etcd in etcd_nodes, or none if they are the control planes",
		},
		Variables: kubesprayVariables,
	}
}

func kubesprayVariables(s InventorySettings) (input.Value, error) {
	if first, _, two := strings.Cut(s.ServiceRanges.Text(), ","); two && strings.Contains(first, ":") {
		return input.Value{}, input.Blame(profile.ServiceCIDRs, "Kubespray puts the IPv4 range first, and the API's certificate must agree; swap the two")
	}
	if !input.ListValue(s.ServiceRanges, s.Endpoint, s.APIServerFlags).IsWhollyKnown() {
		return input.UnknownValue(), nil
	}
	text, yes, no := input.TextValue, input.BoolValue(true), input.BoolValue(false)
	places := Kubespray(Node{})
	client, _ := places.Slot("apiserver-kubelet-client")
	serving, _ := places.Slot("kubelet-server")
	kubelet, _ := places.Slot(profile.KubeletConfig)
	vars := input.Fields{
		"cert_management": text("none"), "kube_external_ca_mode": yes, "etcd_deployment_type": text("host"),
		// Its etcd role reads this, and sets it only while it manages the certificates.
		"etcd_secret_changed":     no,
		"auto_renew_certificates": no, "kubeadm_upgrade_auto_cert_renewal": no,
		// Its waits for the API would load ca.key.
		"kube_apiserver_client_cert": text(client.File.Path), "kube_apiserver_client_key": text(client.Key.Path),
		// Its template for a join needs the variable, and with a key kubeadm would look for uploaded certificates.
		"kubeadm_certificate_key":            text(""),
		"kubeadm_ignore_preflight_errors":    input.TextsValue(FileCheck(kubelet.File.Path)),
		"kubelet_systemd_wants_dependencies": input.TextsValue(kubeletAwaitsKubeadm(places)),
		"kubelet_rotate_certificates":        input.BoolValue(s.CAKeys),
		"kubelet_config_extra_args":          input.MapValue(input.Fields{"tlsCertFile": text(serving.File.Path), "tlsPrivateKeyFile": text(serving.Key.Path)}),

		"dns_domain": s.Domain, "kube_apiserver_port": s.APIPort, "supplementary_addresses_in_ssl_keys": s.SANs,
		"ipv4_stack": no, "ipv6_stack": no,
	}
	if s.CAKeys {
		vars["kube_kubeadm_controller_extra_args"] = input.MapValue(input.Fields{places.SigningCert.Flags[0].Name: text(places.SigningCert.Path)})
	}
	if len(s.APIServerFlags.Fields()) > 0 {
		vars["kube_kubeadm_apiserver_extra_args"] = s.APIServerFlags
	}
	for cidr := range strings.SplitSeq(s.ServiceRanges.Text(), ",") {
		if strings.Contains(cidr, ":") {
			vars["ipv6_stack"], vars["kube_service_addresses_ipv6"] = yes, text(cidr)
		} else {
			vars["ipv4_stack"], vars["kube_service_addresses"] = yes, text(cidr)
		}
	}
	endpoint, _ := input.ParseEndpoint(s.Endpoint.Text())
	host, port := text(endpoint.Host.String()), input.NumberValue(strconv.Itoa(endpoint.Port))
	switch {
	case host.Text() != "localhost":
		vars["apiserver_loadbalancer_domain_name"], vars["loadbalancer_apiserver"] = host, input.MapValue(input.Fields{"address": host, "port": port})
	case port.Differs(s.APIPort):
		return input.Value{}, input.Blame("endpoint", "on a control plane, localhost is its own API server; give it the port of api_port")
	default:
		// It writes this balancer into each worker's kubelet.conf, and its sample inventory fixes the port at 6443.
		vars["loadbalancer_apiserver_localhost"], vars["loadbalancer_apiserver_port"] = yes, port
	}
	return input.MapValue(vars), nil
}

// kubeletAwaitsKubeadm keeps a control plane's kubelet from starting until kubeadm has configured it.
// Kubespray starts every kubelet early, and counts on it to exit for want of a kubeconfig. With ours it
// would take port 10250 and register a Ready Node. kubeadm refuses to join for either, and the playbook
// then resets the node, which deletes our files. A worker is not held, since kubeadm never runs there.
//
// No variable adds conditions to the kubelet's unit. The entries of this one each follow "Wants=" in
// the section [Unit], so the conditions ride on the lines after a harmless dependency.
func kubeletAwaitsKubeadm(l Layout) string {
	onlyOnControlPlanes, _ := l.Slot(profile.APIServerCert)
	return "network.target\nConditionPathExists=|" + KubeletConfig + "\nConditionPathExists=|!" + onlyOnControlPlanes.File.Path
}
