package kubeadm

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// leaveToKubespray checks the settings of a cluster whose kubeadm files Kubespray writes. Its
// nodes get none of ours, so what would go only into those is refused.
func (c *cluster) leaveToKubespray() Files {
	for _, setting := range [][2]string{
		{"pod_cidrs", "kube_pods_subnet"},
		{"kubernetes_version", "kube_version"},
		{"kubelet_extra_args", "kubelet_custom_flags"},
		{"node_registration", "cri_socket or node_taints"},
		{userCluster, "kube_kubeadm_apiserver_extra_args and the like"},
		{userKubelet, "kubelet_config_extra_args"},
		{userProxy, "kube_proxy_mode and the like"},
	} {
		c.refuseUnread(setting[0], c.settings.Get(setting[0]), setting[1])
	}
	if c.issueOnNode {
		c.report(malformed, "issue_on_node", "Kubespray would issue etcd's certificates anew in every run; give each node its addresses, and remove it")
	}
	if len(c.settings.Get("worker_pools").Fields()) > 0 {
		c.report(malformed, "worker_pools", "Kubespray joins only the hosts of its inventory; name each in workers")
	}
	if len(c.settings.Get("etcd_endpoints").Items()) > 0 {
		c.report(malformed, "etcd_endpoints", "Kubespray runs etcd itself; name the hosts of its group etcd in etcd_nodes, or none if they are the control planes")
	}

	c.endpoint = c.readEndpoint()
	c.checkPort()
	c.members()
	services := c.joinRanges(c.settings.Get("service_cidrs"))
	c.checkServiceRanges(services)
	if ranges := c.readRanges("service_cidrs", services, defaultServiceRange); len(ranges) == 2 && ranges[0].Addr().Is6() {
		c.report(malformed, "service_cidrs", "Kubespray puts the IPv4 range first, and the API's certificate must agree; swap the two")
	}
	vars := c.kubesprayVars(services)
	all, taken := input.Fields{}, map[netip.Addr]string{}
	for _, group := range []string{"control_planes", "etcd_nodes", "workers"} {
		nodes := c.settings.Get(group)
		if nodes.IsUnknown() {
			return Files{Nodes: nodes, KubesprayVars: vars, IssuerFlags: c.issuerFlags()}
		}
		for _, name := range nodes.Names() {
			for _, setting := range [][2]string{{"kubelet_extra_args", "kubelet_custom_flags"}, {"labels", "node_labels"}, {"taints", "node_taints"}} {
				c.refuseUnread(entry(group, name)+"."+setting[0], nodes.Get(name, setting[0]), setting[1])
			}
			given := nodes.Get(name, "addresses")
			if found := c.readNode(group, name, given); group == "control_planes" {
				c.checkAdvertised(name, given, found, taken)
			}
			c.add(all, group, name, nodeFiles(input.Value{}))
		}
	}
	c.checkFamilies(taken, services)
	return Files{Nodes: input.MapValue(all), KubesprayVars: vars, IssuerFlags: c.issuerFlags()}
}

// kubesprayVars make Kubespray leave our files alone, and agree with them.
func (c *cluster) kubesprayVars(services input.Value) input.Value {
	places := layout.Kubespray(layout.Node{})
	client, _ := places.Slot("apiserver-kubelet-client")
	kubelet, _ := places.Slot("kubelet-server")
	vars := input.Fields{
		"cert_management": input.TextValue("none"), "kube_external_ca_mode": input.BoolValue(true), "etcd_deployment_type": input.TextValue("host"),
		"auto_renew_certificates": input.BoolValue(false), "kubeadm_upgrade_auto_cert_renewal": input.BoolValue(false),
		// Its waits for the API would load ca.key.
		"kube_apiserver_client_cert": input.TextValue(client.File.Path), "kube_apiserver_client_key": input.TextValue(client.Key.Path),
		// Its template for a join needs the variable, and with a key kubeadm would look for uploaded certificates.
		"kubeadm_certificate_key":         input.TextValue(""),
		"kubeadm_ignore_preflight_errors": input.TextsValue(fileCheck(kubeletConfig)),
		"kubelet_rotate_certificates":     input.BoolValue(c.caKeys),
		"kubelet_config_extra_args":       input.MapValue(input.Fields{"tlsCertFile": input.TextValue(kubelet.File.Path), "tlsPrivateKeyFile": input.TextValue(kubelet.Key.Path)}),

		"dns_domain": c.readDomain(), "kube_apiserver_port": c.settings.Get("api_port"), "supplementary_addresses_in_ssl_keys": c.readSANs(),
	}
	if c.caKeys {
		vars["kube_kubeadm_controller_extra_args"] = input.MapValue(input.Fields{places.SigningCert.Flags[0].Name: input.TextValue(places.SigningCert.Path)})
	}
	issuers := c.issuerArguments()
	if !input.ListValue(services, c.endpoint, issuers).IsWhollyKnown() {
		return input.UnknownValue()
	}
	if len(issuers.Items()) > 0 {
		vars["kube_kubeadm_apiserver_extra_args"] = c.issuerMap(issuers)
	}

	vars["ipv4_stack"], vars["ipv6_stack"] = input.BoolValue(false), input.BoolValue(false)
	for cidr := range strings.SplitSeq(services.Text(), ",") {
		if strings.Contains(cidr, ":") {
			vars["ipv6_stack"], vars["kube_service_addresses_ipv6"] = input.BoolValue(true), input.TextValue(cidr)
		} else {
			vars["ipv4_stack"], vars["kube_service_addresses"] = input.BoolValue(true), input.TextValue(cidr)
		}
	}
	endpoint, _ := input.ParseEndpoint(c.endpoint.Text())
	host, port := input.TextValue(endpoint.Host.String()), input.NumberValue(strconv.Itoa(endpoint.Port))
	if host.Text() != "localhost" {
		vars["apiserver_loadbalancer_domain_name"], vars["loadbalancer_apiserver"] = host, input.MapValue(input.Fields{"address": host, "port": port})
	} else if port.Differs(c.settings.Get("api_port")) {
		c.report(malformed, "endpoint", "on a control plane, localhost is its own API server; give it the port of api_port")
	}
	return input.MapValue(vars)
}

func (c *cluster) refuseUnread(where string, value input.Value, variable string) {
	if value.Text() != "" || len(value.Items())+len(value.Fields()) > 0 {
		c.report(malformed, where, "Kubespray writes kubeadm's files, so it would reach no node; remove it, and set %s in the inventory", variable)
	}
}
