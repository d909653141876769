package cluster

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// checker holds settings, the variables that they came from, and what is wrong with them.
// What only kubeadm or a component would refuse is package kubeadm's to find.
type checker struct {
	Settings
	variables input.Value
	faults    []string
}

// maxFaultsShown keeps one slip in a `for` over a thousand nodes readable.
const maxFaultsShown = 10

func check(settings Settings, variables input.Value) []string {
	c := checker{Settings: settings, variables: variables}
	for _, rule := range []func(){c.checkNames, c.checkInitNode, c.checkMode, c.checkPools, c.checkPort, c.checkEndpoint, c.checkAdvertised, c.checkNodeIPs, c.checkExtraFiles} {
		rule()
	}
	if more := len(c.faults) - maxFaultsShown; more > 0 {
		return append(c.faults[:maxFaultsShown], fmt.Sprintf("and %d more", more))
	}
	return c.faults
}

func (c *checker) refuse(where, format string, args ...any) {
	c.faults = append(c.faults, where+": "+fmt.Sprintf(format, args...))
}

func entryOf(variable, name string) string { return variable + "[" + input.Quote(name) + "]" }

func nodesAndPools() []string {
	return []string{controlPlanesVariable, etcdNodesVariable, workersVariable, poolsVariable}
}

func (c *checker) checkNames() {
	if len(c.ControlPlanes) == 0 {
		c.refuse(controlPlanesVariable, `a cluster needs a control plane; add one, such as { cp-1 = { addresses = ["10.0.0.11"] } }`)
	}
	taken := map[string]string{}
	for _, variable := range nodesAndPools() {
		for _, name := range c.variables.Get(variable).Names() {
			switch other, isTaken := taken[name]; {
			case isTaken && variable == etcdNodesVariable:
				c.refuse(entryOf(variable, name), "%s has this name too; give every node a name of its own, or for etcd on the control planes leave %s out", other, variable)
			case isTaken:
				c.refuse(entryOf(variable, name), "%s has this name too, and the outputs hold both by name; give every node and pool a name of its own", other)
			}
			taken[name] = variable
		}
	}
}

func (c *checker) checkInitNode() {
	if _, exists := c.ControlPlanes[c.InitNode]; !exists && len(c.ControlPlanes) > 0 && c.variables.Get("init_node").IsGiven() {
		c.refuse("init_node", "it must be the name of one of control_planes, or null once the cluster exists; %s", input.Suggest(c.InitNode, c.variables.Get(controlPlanesVariable).Names()))
	}
}

func (c *checker) checkMode() {
	if c.KeysOnNodes && c.IssueOnNode {
		c.refuse("issue_on_node", "with keys_on_nodes the rollout issues every certificate, and not kubeadm; remove issue_on_node, and give each control plane its addresses, which may be unknown until apply")
	}
}

func (c *checker) checkPools() {
	if len(c.variables.Get(poolsVariable).Fields()) > 0 && !c.caKeys() {
		c.refuse(poolsVariable, "a pool's nodes get their certificates from the controller manager, which needs the CA's key; set deliver_ca_keys = true")
	}
}

func (c *checker) checkPort() {
	given := c.variables.Get("api_port")
	if port, err := strconv.ParseUint(given.Text(), 10, 16); given.IsGiven() && (err != nil || port == 0) {
		c.refuse("api_port", "%s is not a port; use a whole number from 1 to 65535", input.Quote(given.Text()))
	}
}

// checkEndpoint refuses an endpoint whose port could be either of two. Choosing the likelier one
// would move the clients of a cluster that runs with the other.
func (c *checker) checkEndpoint() {
	parsed, err := c.endpoint()
	endpoint := parsed.Value
	withPort := func(port int) string { return input.Endpoint{Host: endpoint.Host, Port: port}.Authority() }
	switch {
	case err != nil:
		c.refuse("endpoint", "%v", err)
	case endpoint.Path != "":
		c.refuse("endpoint", "kubeadm's control-plane endpoint cannot have a path; give a host, or a host and port")
	case parsed.Unknown || endpoint.Port != 0:
	case strings.Contains(c.Endpoint.Value, "://"):
		c.refuse("endpoint", "a URL without a port means 443, and a bare host %d; write %q, or %q, which a cluster that was made with this URL has",
			DefaultPort, withPort(443), withPort(DefaultPort))
	case c.APIPort.Value != 0 && c.APIPort.Value != DefaultPort:
		if name := c.controlPlaneAt(endpoint.Host); name != "" {
			c.refuse("endpoint", "without a port it means %d, but it leads to %q, whose API server listens on api_port; write %q, or %q if a balancer listens there",
				DefaultPort, name, withPort(c.APIPort.Value), withPort(DefaultPort))
		}
	}
}

// controlPlaneAt names a control plane that a host stands for, if there is one.
func (c *checker) controlPlaneAt(host input.Host) string {
	for _, name := range c.variables.Get(controlPlanesVariable).Names() {
		if host.DNS == name || host.DNS == "localhost" || host.IP.IsLoopback() || slices.Contains(c.ControlPlanes[name].parsed(), host) {
			return name
		}
	}
	return ""
}

func (c *checker) checkAdvertised() {
	for _, name := range c.variables.Get(controlPlanesVariable).Names() {
		where := entryOf(controlPlanesVariable, name) + ".addresses"
		first, known := c.ControlPlanes[name].First().Get()
		if _, err := netip.ParseAddr(first); !known || err == nil && !strings.Contains(first, "%") || first == "" && c.IssueOnNode {
			continue
		}
		if _, err := input.ParseHost(first); err != nil && first != "" {
			c.refuse(where, "%v", err)
		} else {
			c.refuse(where, `it must begin with the node's IP address, as in ["10.0.0.11"]; if that is known only after boot, set issue_on_node = true and leave it empty`)
		}
	}
}

// checkNodeIPs refuses a worker whose kubelet would not be told the IP address that it was given.
// Telling it after all would change the user-data of a worker that runs.
func (c *checker) checkNodeIPs() {
	const flag = "node-ip"
	decides := func(flags input.Value) bool {
		_, has := flags.Fields()[flag]
		return has || flags.IsUnknown()
	}
	if !c.runsOurKubeadm() || decides(c.variables.Get("kubelet_extra_args")) {
		return
	}
	for _, name := range c.variables.Get(workersVariable).Names() {
		hosts := c.Workers[name].parsed()
		at := slices.IndexFunc(hosts, func(host input.Host) bool { return host.IP.IsValid() })
		if at > 0 && !c.Workers[name].First().Unknown && !decides(c.variables.Get(workersVariable, name, "kubelet_extra_args")) {
			c.refuse(entryOf(workersVariable, name)+".addresses", "the kubelet is told its IP address only if that comes first in the list, so it could report a different one from %s; "+
				"put that first, or set kubelet_extra_args = { %s = null } to leave the choice to the kubelet", hosts[at], flag)
		}
	}
}

func (c *checker) checkExtraFiles() {
	if !c.runsOurKubeadm() {
		return
	}
	for _, variable := range nodesAndPools() {
		for _, name := range c.variables.Get(variable).Names() {
			for _, path := range []string{kubeadm.ConfigPath, kubeadm.ScriptPath} {
				if _, has := c.variables.Get(variable, name, "extra_files").Fields()[path]; has {
					c.refuse(entryOf(variable, name)+".extra_files", "it has %s, which the module writes; "+
						"use another path, or change the configuration through cluster_configuration and node_registration", path)
				}
			}
		}
	}
}

func (c *checker) runsOurKubeadm() bool {
	places, err := layout.Lookup(c.Layout, layout.Node{})
	return err == nil && places.Inventory == nil
}
