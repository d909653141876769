package layout

// Running is how an installer runs a node, as far as a change to a running node must know.
type Running struct {
	// Playbook names what joins the nodes, and owns their settings and the endpoint in the cluster's
	// objects. It is empty where the bundle's kubeadm.sh joins them, and those are the rollout's to set.
	Playbook string
}

func runByKubeadm() Running { return Running{} }

func runByKubespray() Running { return Running{Playbook: "Kubespray's playbook"} }
