package layout

// Naming is how an installer names a cluster's files and certificates, where it departs from kubeadm.
type Naming struct {
	// EtcdFilesByNode says that etcd's files bear the node's name, and its certificates that name's first label.
	EtcdFilesByNode bool
	// SharedSANs says that each API server, and each etcd member, has the names and addresses of all.
	SharedSANs bool
	// LocalBalancer says that every node can reach the API through a balancer on its own localhost.
	LocalBalancer bool
}
