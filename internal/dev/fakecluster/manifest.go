package fakecluster

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"strings"

	"sigs.k8s.io/yaml"
)

// pod is a static pod's manifest.
type pod struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		HostNetwork bool
		Containers  []struct {
			Name          string
			Command, Args []string
			Env           []argument
			VolumeMounts  []struct{ Name, MountPath string }
		}
		Volumes []struct {
			Name     string
			HostPath struct{ Path string }
		}
	}
	uid string
}

// parsePod is nil for a manifest that the kubelet would pass over. The UID follows the content, and not its spelling.
var parsePod = remembered(func(text string) *pod {
	var p pod
	content, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || yaml.Unmarshal(content, &p) != nil || len(p.Spec.Containers) == 0 {
		return nil
	}
	p.uid = fmt.Sprintf("%.16x", sha256.Sum256(content))
	p.Metadata.Namespace = cmp.Or(p.Metadata.Namespace, "default")
	return &p
})

// staticPods reads every file that does not begin with a dot, a forgotten backup too.
func (n *Node) staticPods() map[string]*pod {
	pods := map[string]*pod{}
	entries, _ := os.ReadDir(n.Root + manifestDir)
	for _, entry := range entries {
		if p := parsePod(n.Read(manifestDir + "/" + entry.Name())); p != nil && !strings.HasPrefix(entry.Name(), ".") {
			pods[p.Metadata.Name] = p
		}
	}
	return pods
}

// mounts maps each path in the container to the host's.
func (p *pod) mounts() map[string]string {
	mounts := map[string]string{}
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		for _, volume := range p.Spec.Volumes {
			if volume.Name == mount.Name {
				mounts[path.Clean(mount.MountPath)] = volume.HostPath.Path
			}
		}
	}
	return mounts
}

// hostPath is empty for a file that no mount leads to.
func (p *pod) hostPath(file string) string {
	mounts := p.mounts()
	for dir := path.Clean(file); len(dir) > 1; dir = path.Dir(dir) {
		if host, found := mounts[dir]; found {
			return host + strings.TrimPrefix(path.Clean(file), dir)
		}
	}
	return ""
}

// Mount is one of kubeadm's extraVolumes.
type Mount struct{ Name, HostPath, MountPath, PathType string }

// StaticPod writes a manifest in the form that kubeadm gives its own.
func (n *Node) StaticPod(name string, command []string, mounts ...Mount) {
	text := fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata:\n  labels:\n    component: %s\n    tier: control-plane\n  name: %[1]s\n  namespace: kube-system\nspec:\n  containers:\n  - command:\n", name)
	for _, word := range command {
		item, err := yaml.Marshal([]string{word})
		must(err)
		text += "    " + string(item)
	}
	text += fmt.Sprintf("    image: registry.k8s.io/%s:%s\n    imagePullPolicy: IfNotPresent\n    name: %[1]s\n    volumeMounts:\n", name, version)
	volumes := ""
	for _, m := range mounts {
		text += fmt.Sprintf("    - mountPath: %s\n      name: %s\n      readOnly: true\n", cmp.Or(m.MountPath, m.HostPath), m.Name)
		volumes += fmt.Sprintf("  - hostPath:\n      path: %s\n      type: %s\n    name: %s\n", m.HostPath, cmp.Or(m.PathType, "DirectoryOrCreate"), m.Name)
	}
	n.Write(Manifest(name), text+"  hostNetwork: true\n  priorityClassName: system-node-critical\n  volumes:\n"+volumes+"status: {}\n")
}

// Manifest is the path of a static pod's.
func Manifest(name string) string { return manifestDir + "/" + name + ".yaml" }
