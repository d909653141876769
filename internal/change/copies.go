package change

import (
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// An installer may keep copies of a control plane's credentials, which would outlive them.

// copiesAdmin reports whether a file is to hold what admin.conf does. A kubeconfig that is someone's own is not.
func (d *draft) copiesAdmin(file string) bool {
	if d.Role != layout.ControlPlane || d.has(file) {
		return false
	}
	isFree := !d.s.Has(file) || slices.Contains(d.delivered(), file)
	return d.s.IsAdminCopy(file) || file == d.Layout.Running.AdminStandIn && !d.CAKeys && isFree
}

// followAdminCopies changes them together with admin.conf, since the installer logs in with them in a later run.
func (d *draft) followAdminCopies() {
	_, replaced := d.replaced[node.AdminKubeconfig]
	for _, file := range d.Layout.Running.AdminCopies {
		// A link to admin.conf follows by itself.
		if !d.copiesAdmin(file) || d.s.IsAdminCopy(file) && !replaced || d.s.Leads(file, node.AdminKubeconfig) {
			continue
		}
		d.change(strings.TrimPrefix(file, layout.ConfigDir+"/"), "a copy of admin.conf")
		d.replaced[file] = nil // so that a static pod which mounts it is restarted
		d.Orders.AdminCopies = append(d.Orders.AdminCopies, file)
	}
}

// removeBackups takes the installer's backup of a credential away with that credential, whose key would otherwise stay on the node.
func (d *draft) removeBackups() {
	backups := d.Layout.Running.Backups
	for _, file := range slices.Sorted(maps.Keys(backups)) {
		_, replaced := d.replaced[file]
		if backup := backups[file]; replaced && d.s.Has(backup) && !d.has(backup) && d.userOf(backup) == "" {
			d.change("the installer's backups", "removed")
			d.Orders.Removals = append(d.Orders.Removals, backup)
		}
	}
}
