package controlplane

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// AdmitRollout leaves on each node what a rollout reads of kubeadm's work: the mark of a join, and
// the manifests of etcd and the API server, which name their files as the node sees them.
func (c *Cluster) AdmitRollout() error {
	type container struct {
		Command []string `json:"command"`
	}
	for _, n := range c.Nodes {
		files := map[string]string{"/var/lib/kubelet/kubeadm-flags.env": `KUBELET_KUBEADM_ARGS="--hostname-override=` + n.Name + "\"\n"}
		for _, component := range []string{Etcd, APIServer} {
			command := []string{component}
			for _, arg := range c.args(n, component) {
				command = append(command, strings.Replace(arg, n.Root, "", 1))
			}
			manifest, err := yaml.Marshal(map[string]map[string][]container{"spec": {"containers": {{command}}}})
			if err != nil {
				return err
			}
			files["/etc/kubernetes/manifests/"+component+".yaml"] = string(manifest)
		}
		for path, content := range files {
			if err := os.MkdirAll(filepath.Dir(n.Path(path)), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(n.Path(path), []byte(content), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

// Command is a rollout's `command` that leads to this node.
func (n *Node) Command() []string {
	return slices.Concat([]string{"env"}, n.RenewEnv(), []string{"sh"})
}
