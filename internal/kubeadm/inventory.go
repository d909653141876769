package kubeadm

import (
	"errors"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// leaveToInstaller checks the settings of a cluster whose installer writes kubeadm's files. Its
// nodes get none of ours, so what would go only into those is refused.
func (c *cluster) leaveToInstaller(inventory *layout.Inventory) Files {
	c.refuseUnread(inventory, "", c.settings)
	c.endpoint = c.readEndpoint()
	c.checkPort()
	services := c.joinRanges(c.settings.Get("service_cidrs"))
	c.checkServiceRanges(services)
	vars, err := inventory.Variables(layout.InventorySettings{
		Endpoint: c.endpoint, APIPort: c.settings.Get("api_port"), ServiceRanges: services, Domain: c.readDomain(),
		SANs: c.readSANs(), APIServerFlags: c.issuerMap(inventory.Installer), CAKeys: c.caKeys,
	})
	if blamed, ok := errors.AsType[*input.Error](err); ok {
		c.refuse(blamed.Input, "%v", err)
	}

	files, all := Files{InventoryVars: vars}, input.Fields{}
	for _, group := range []string{"control_planes", "etcd_nodes", "workers"} {
		nodes := c.settings.Get(group)
		if nodes.IsUnknown() {
			files.Nodes = nodes
			return files
		}
		for _, name := range nodes.Names() {
			c.refuseUnread(inventory, entry(group, name)+".", nodes.Get(name))
			switch given := nodes.Get(name, "addresses"); group {
			case "control_planes":
				c.checkAdvertised(name, given, c.readNode(group, name, given))
			case "workers":
				c.readNode(group, name, given)
			}
			c.add(all, group, name, nodeFiles(input.Value{}))
		}
	}
	files.Nodes = input.MapValue(all)
	return files
}

// refuseUnread looks at the cluster's settings, or at one node's.
func (c *cluster) refuseUnread(inventory *layout.Inventory, prefix string, settings input.Value) {
	for _, name := range settings.Names() {
		value := settings.Get(name)
		if value.Text() == "" && len(value.Items())+len(value.Fields()) == 0 || value.Kind() == input.KindBool && !value.IsTrue() {
			continue
		}
		if variable, unread := inventory.Instead[name]; unread {
			c.refuse(prefix+name, "%s writes kubeadm's files, so it would reach no node; remove it, and set %s in the inventory", inventory.Installer, variable)
		} else if reason, unsupported := inventory.Unsupported[name]; unsupported {
			c.refuse(prefix+name, "%s", reason)
		}
	}
}
