package layout

import (
	"io/fs"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// Kubespray's directories.
const (
	KubesprayPKIDir  = ConfigDir + "/ssl"
	KubesprayEtcdDir = "/etc/ssl/etcd/ssl"
)

// Kubespray builds the layout of Kubespray with its default etcd, a systemd unit whose files are
// named after the node. The rest is kubeadm's, in another directory.
func Kubespray(node Node) Layout {
	const etcdMode fs.FileMode = 0o640
	pem := func(name string, flags ...Flag) File {
		return File{Path: KubesprayEtcdDir + "/" + name + ".pem", Mode: etcdMode, Owner: "etcd:root", Flags: flags}
	}
	l := kubeadmIn(KubesprayPKIDir)
	l.ServiceCIDR, l.Naming = "10.233.0.0/18", Naming{EtcdFilesByNode: true, SharedSANs: true, LocalBalancer: true}
	l.Name, l.Node, l.EtcdUnit, l.Running = KubesprayName, node.Name, true, runByKubespray()
	l.Inventory = kubesprayInventory()
	for i, ca := range l.CAs {
		if ca.Name == profile.EtcdCA {
			l.CAs[i].Cert, l.CAs[i].Key = pem("ca", ca.Cert.Flags...), pem("ca-key")
		}
	}

	client := Slot{
		Profile: profile.EtcdNodeCert, Roles: []Role{ControlPlane},
		File: pem("node-"+node.Name, Flag{APIServer, "etcd-certfile"}), Key: pem("node-"+node.Name+"-key", Flag{APIServer, "etcd-keyfile"}),
	}
	// kubeadm gives every API server the paths of the control plane that last uploaded its configuration.
	for _, other := range node.ControlPlanes {
		if other != node.Name {
			client.File.Copies, client.Key.Copies = append(client.File.Copies, pem("node-"+other).Path), append(client.Key.Copies, pem("node-"+other+"-key").Path)
		}
	}
	members := []Role{ControlPlane, EtcdNode}
	l.Slots = append(
		slices.DeleteFunc(l.Slots, func(s Slot) bool { return s.EtcdMember || s.Profile == profile.EtcdClientCert }),
		Slot{
			Profile: profile.EtcdMemberCert, Roles: members, EtcdMember: true,
			File: pem("member-"+node.Name, Flag{Etcd, "cert-file"}, Flag{Etcd, "peer-cert-file"}),
			Key:  pem("member-"+node.Name+"-key", Flag{Etcd, "key-file"}, Flag{Etcd, "peer-key-file"}),
		},
		Slot{Profile: profile.EtcdAdminCert, Roles: members, EtcdMember: true, File: pem("admin-" + node.Name), Key: pem("admin-" + node.Name + "-key")},
		client,
	)
	return l
}
