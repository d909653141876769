package layout

import (
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// Where every installer keeps the settings of a node that runs.
const (
	ManifestDir = ConfigDir + "/manifests"
	// KubeletConfig and KubeletFlags are written by kubeadm, the second just before it starts the kubelet.
	KubeletConfig = "/var/lib/kubelet/config.yaml"
	KubeletFlags  = "/var/lib/kubelet/kubeadm-flags.env"
	// KubeletPKIDir holds the certificates that a kubelet got by itself.
	KubeletPKIDir = "/var/lib/kubelet/pki"
	// EtcdSettings holds etcd's flags as variables, where it is a systemd unit.
	EtcdSettings = "/etc/etcd.env"
	// EtcdEventsSettings is the same for a second etcd, which holds only events.
	EtcdEventsSettings = "/etc/etcd-events.env"
)

// Running is how an installer runs a node, as far as a change to a running node must know.
type Running struct {
	// Playbook names what joins the nodes, and owns their settings and the endpoint in the cluster's
	// objects. It is empty where the bundle's kubeadm.sh joins them, and those are the rollout's to set.
	Playbook string
	// KubeletConfig is the installer's own configuration for the kubelet, if it does not use kubeadm's.
	KubeletConfig string
	// JoinsWorkers is what people run to add a worker, where there is a Playbook.
	JoinsWorkers string

	// AdminCopies are where a control plane may have a copy of admin.conf that the installer uses later.
	AdminCopies []string
	// AdminStandIn is a path that kubeadm insists on in every `init phase` on a control plane without the CA's key,
	// if the installer runs those on a cluster that exists. A copy of admin.conf will do, and grants nothing more.
	AdminStandIn string
	// Backups maps a credential's path to where the installer saves a copy of it in each run.
	Backups map[string]string
}

func runByKubeadm() Running { return Running{} }

func runByKubespray() Running {
	const superAdmin = ConfigDir + "/super-admin.conf"
	backups := map[string]string{}
	for _, stem := range []string{"apiserver", "apiserver-kubelet-client", "front-proxy-client"} {
		for _, file := range []string{KubesprayPKIDir + "/" + stem + ".crt", KubesprayPKIDir + "/" + stem + ".key"} {
			backups[file] = file + ".old"
		}
	}
	for _, stem := range []string{"admin", "controller-manager", "kubelet", "scheduler"} {
		backups[ConfigDir+"/"+stem+".conf"] = ConfigDir + "/" + stem + ".conf.old"
	}
	return Running{
		Playbook: "Kubespray's playbook", KubeletConfig: ConfigDir + "/kubelet-config.yaml",
		// Without a limit it also has kubeadm upload the CA keys, and stops where there are none.
		JoinsWorkers: "Kubespray's playbook cluster.yml, or scale.yml with --limit set to the new workers",
		AdminCopies:  []string{"/root/.kube/config", superAdmin}, AdminStandIn: superAdmin, Backups: backups,
	}
}

// Others lists the other installers' layouts, by whose paths a wrong setting shows on a node.
func (l Layout) Others() []Layout {
	return slices.DeleteFunc([]Layout{Kubeadm(), Kubespray(Node{})}, func(other Layout) bool { return other.Name == l.Name })
}

// Advice is for a node that turns out to have this layout.
func (l Layout) Advice() string {
	if l.Name == KubeadmName {
		return "this node keeps its files where kubeadm does; leave layout out"
	}
	return fmt.Sprintf("this node keeps its files where %s does; set layout = %[1]q", l.Name)
}

// CA is the place of one of the three CAs.
func (l Layout) CA(name profile.CAName) CA {
	return l.CAs[slices.IndexFunc(l.CAs, func(ca CA) bool { return ca.Name == name })]
}

// Runs reports whether a node of this role can run the component.
func (r Role) Runs(component Component) bool {
	switch r {
	case Worker:
		return component == Kubelet || component == KubeProxy
	case EtcdNode:
		// Its kubelet only starts etcd.
		return component.Program() == Etcd || component == Kubelet
	}
	return true
}

// Files lists every place of the layout.
func (l Layout) Files() []File {
	files := []File{l.SigningCert, l.AccountKey, l.AccountPublicKeys}
	for _, ca := range l.CAs {
		files = append(files, ca.Cert, ca.Key)
	}
	for _, slot := range l.Slots {
		files = append(files, slot.File, slot.Key)
	}
	return slices.DeleteFunc(files, func(file File) bool { return file.Path == "" })
}
