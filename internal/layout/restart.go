package layout

import "slices"

// Components lists them in the order in which a renewal restarts them.
func Components() []Component {
	return []Component{Etcd, APIServer, ControllerManager, Scheduler, Kubelet, KubeProxy}
}

// Serves reports whether the flag names a certificate that its component shows to clients.
func (f Flag) Serves() bool {
	return slices.Contains([]string{"tls-cert-file", "cert-file", "peer-cert-file"}, f.Name)
}

// Reloads reports whether the component takes a change of the flag's file while it runs. None
// does for a kubeconfig. A kubelet watches its files, but goes on showing its old certificate to
// clients that dial an address, and before 1.36 goes on asking them for the old CA.
func (f Flag) Reloads() bool {
	return slices.Contains(map[Component][]string{
		Etcd: {"cert-file", "key-file", "peer-cert-file", "peer-key-file"},
		APIServer: {
			"tls-cert-file", "tls-private-key-file", "proxy-client-cert-file", "proxy-client-key-file",
			"kubelet-client-certificate", "kubelet-client-key", "etcd-certfile", "etcd-keyfile",
			"client-ca-file", "requestheader-client-ca-file",
		},
		ControllerManager: {"cluster-signing-cert-file", "cluster-signing-key-file", "client-ca-file", "requestheader-client-ca-file"},
	}[f.Component.Program()], f.Name)
}

// Readers sorts the components behind some flags into those that need a restart when the files
// change, and those that reload them all. Both are in the order of Components.
func Readers(flags []Flag) (restart, reload []Component) {
	for _, component := range Components() {
		switch {
		case slices.ContainsFunc(flags, func(f Flag) bool { return f.Component == component && !f.Reloads() }):
			restart = append(restart, component)
		case slices.ContainsFunc(flags, func(f Flag) bool { return f.Component == component }):
			reload = append(reload, component)
		}
	}
	return restart, reload
}
