package kubeadm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

const userRegistration = "node_registration"

// The files by which a node finds the cluster. `kubeadm join` objects to the last three.
const (
	adminConfig     = layout.ConfigDir + "/admin.conf"
	kubeletConfig   = layout.ConfigDir + "/kubelet.conf"
	bootstrapConfig = layout.ConfigDir + "/bootstrap-kubelet.conf"
	clusterCA       = layout.PKIDir + "/ca.crt"
)

const etcdCA = layout.PKIDir + "/etcd/ca.crt"

// nodes returns the files of every node and pool. Each depends on its own entry and on the
// cluster's settings, never on another node, unless that is an etcd host.
func (c *cluster) nodes(clusterDocument, etcdHosts input.Value) input.Value {
	controlPlanes, workers, pools := c.settings.Get("control_planes"), c.settings.Get("workers"), c.settings.Get("worker_pools")
	all := input.Fields{}
	for _, name := range controlPlanes.Names() {
		given := controlPlanes.Get(name, "addresses")
		found := c.readNode("control_planes", name, given)
		c.checkAdvertised(name, given, found)
		c.add(all, "control_planes", name, c.controlPlane(name, found, c.namedKubelet("control_planes", name, found), clusterDocument))
	}
	for _, name := range etcdHosts.Names() {
		c.add(all, "etcd_nodes", name, etcdHosts.Get(name))
	}
	for _, name := range workers.Names() {
		found := c.readNode("workers", name, workers.Get(name, "addresses"))
		c.add(all, "workers", name, c.worker(name, c.namedKubelet("workers", name, found)))
	}
	for _, name := range pools.Names() {
		c.add(all, "worker_pools", name, c.pool(name, pools.Get(name, "token")))
	}
	if controlPlanes.IsUnknown() || workers.IsUnknown() || pools.IsUnknown() {
		return input.UnknownValue()
	}
	if founder := c.settings.Get("init_node"); founder.IsGiven() && !slices.Contains(controlPlanes.Names(), founder.Text()) {
		c.refuse("init_node", "it must be the name of one of control_planes, or null once the cluster exists")
	}
	return input.MapValue(all)
}

func (c *cluster) add(all input.Fields, group, name string, files input.Value) {
	if _, exists := all[name]; exists {
		c.refuse(entry(group, name), "a node has this name already; give every node and pool a name of its own")
	}
	all[name] = files
}

func (c *cluster) readNode(group, name string, given input.Value) addresses {
	where, registered := entry(group, name), strings.ToLower(strings.TrimSpace(name))
	switch {
	case registered != "" && !isSubdomain(registered, false):
		c.refuse(where, "this is not a valid node name; use lower-case letters, digits, hyphens and dots")
	case registered != name || name == "":
		c.refuse(where, "the kubelet would register under another name; use %s", input.Quote(cmp.Or(registered, "node-1")))
	}
	found := c.readAddresses(where+".addresses", given)
	c.namedNodes = append(c.namedNodes, namedNode{group, name, found})
	return found
}

func nodeFiles(script input.Value, documents ...input.Value) input.Value {
	return input.MapValue(input.Fields{"script": script, "documents": input.ListValue(documents...)})
}

func document(kind string, content input.Fields) input.Value {
	content["apiVersion"], content["kind"] = input.TextValue(apiVersion), input.TextValue(kind)
	return input.MapValue(content)
}

// joinThrough has a named node find the cluster through a kubeconfig of its own, so that it needs no token.
func joinThrough(kubeconfig string, registration input.Value) input.Value {
	return document("JoinConfiguration", input.Fields{"nodeRegistration": registration}).With(input.TextValue(kubeconfig), "discovery", "file", "kubeConfigPath")
}

func (c *cluster) controlPlane(name string, found addresses, own kubelet, clusterDocument input.Value) input.Value {
	var present []string
	if !c.issueOnNode {
		present = []string{kubeletConfig}
	}
	registration, endpoint := c.registrationWith(own, present).With(input.TextValue(name), "name"), input.MapValue(input.Fields{"bindPort": c.settings.Get("api_port")})
	if !found.first.IsNull() {
		endpoint = endpoint.With(found.first, "advertiseAddress")
	}
	start := start{needs: c.roots(), addresses: input.ListValue(found.first, own.flags.Get("node-ip"))}
	switch founder := c.settings.Get("init_node"); {
	case founder.IsUnknown():
		return input.UnknownValue()
	case founder.IsGiven() && founder.Text() == name:
		start.founds = true
		// kubeadm publishes the components' documents, and every join reads them from the cluster.
		documents := slices.DeleteFunc([]input.Value{clusterDocument, c.kubelet, c.proxy}, func(v input.Value) bool { return v.IsNull() })
		return nodeFiles(c.script(start), append(documents, document("InitConfiguration", input.Fields{"nodeRegistration": registration, "localAPIEndpoint": endpoint}))...)
	}
	start.makesAdmin, start.advertised = c.issueOnNode, found.first
	return nodeFiles(c.script(start), joinThrough(adminConfig, registration).With(endpoint, "controlPlane", "localAPIEndpoint"))
}

func (c *cluster) worker(name string, own kubelet) input.Value {
	present := []string{kubeletConfig, clusterCA}
	return nodeFiles(c.script(start{needs: present, addresses: input.ListValue(own.flags.Get("node-ip"))}), joinThrough(kubeletConfig, c.registrationWith(own, present).With(input.TextValue(name), "name")))
}

// pool needs no file: the token and the hashes are enough to join, also after a reset.
func (c *cluster) pool(name string, token input.Value) input.Value {
	hashes := c.settings.Get("ca_cert_hashes")
	if token.IsNull() || !hashes.IsUnknown() && len(hashes.Items()) == 0 {
		c.refuse(entry("worker_pools", name), "a pool joins with its token and with ca_cert_hashes; give both")
	}
	registration := c.registrationWith(c.ownKubelet("worker_pools", name, c.settings.Get("kubelet_extra_args")), []string{bootstrapConfig, clusterCA})
	discovery := input.MapValue(input.Fields{"apiServerEndpoint": c.endpoint, "token": token, "caCertHashes": hashes})
	return nodeFiles(c.script(start{}), document("JoinConfiguration", input.Fields{"nodeRegistration": registration}).With(discovery, "discovery", "bootstrapToken"))
}

// sharedRegistration is the user's fields for every node's nodeRegistration.
func (c *cluster) sharedRegistration() input.Value {
	written, meant := c.userFields(userRegistration, c.settings.Get(userRegistration), registrationSchema())
	c.meantRegistration = meant
	if meant.Get("name").IsGiven() {
		c.refuse(userRegistration+".name", "every node has a name of its own; remove it, and name the nodes in control_planes and workers")
	}
	if flags := meant.Get("kubeletExtraArgs"); flags.IsGiven() && (flags.Kind() != input.KindList || len(flags.Items()) > 0) {
		c.refuse(userRegistration+".kubeletExtraArgs", "it would not reach kubeadm; move the flags to kubelet_extra_args")
	}
	return written
}

// registrationWith takes the kubelet's settings, and the files of ours to which kubeadm would object.
func (c *cluster) registrationWith(own kubelet, present []string) input.Value {
	var checks []input.Value
	for _, path := range present {
		checks = append(checks, input.TextValue(layout.FileCheck(path)))
	}
	ignored := concat(checks, c.registration.Get("ignorePreflightErrors"))
	isAll := func(check string) bool { return strings.EqualFold(check, "all") }
	if names := ignored.Texts(); slices.ContainsFunc(names, isAll) {
		if c.revision > 1 {
			ignored = input.TextsValue("all")
		} else if len(slices.DeleteFunc(names, isAll)) > 0 {
			c.refuse(userRegistration+".ignorePreflightErrors", `kubeadm refuses "all" beside the checks that the module lists; name the checks, or set files_revision = 2`)
		}
	}
	registration := c.registration.With(ignored, "ignorePreflightErrors").With(arguments(own.flags), "kubeletExtraArgs")
	if own.taints.IsNull() {
		return registration
	}
	return registration.With(own.taints, "taints")
}
