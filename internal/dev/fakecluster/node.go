package fakecluster

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// Where kubeadm and the kubelet keep their files.
const (
	configDir     = "/etc/kubernetes"
	manifestDir   = configDir + "/manifests"
	kubeadmScript = configDir + "/kubeadm.sh"
	kubeadmFile   = configDir + "/kubeadm.yaml"
	etcdSettings  = "/etc/etcd.env"
	// These two are Kubespray's.
	eventsSettings       = "/etc/etcd-events.env"
	sprayedKubeletConfig = configDir + "/kubelet-config.yaml"

	// KubeletConfig and KubeletFlags are what kubeadm starts a kubelet with.
	KubeletConfig = "/var/lib/kubelet/config.yaml"
	KubeletFlags  = "/var/lib/kubelet/kubeadm-flags.env"
	// KubeletClientPair and KubeletServingPair link to the certificates that a kubelet asked for itself.
	KubeletClientPair  = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	KubeletServingPair = "/var/lib/kubelet/pki/kubelet-server-current.pem"
)

// Node is a machine.
type Node struct {
	// Name is its host name, and Address its IP address.
	Name, Address string
	// Root is the directory that stands for its /.
	Root string
	// Down is switched off.
	Down bool
	// Fault is asked whether a component exits, whatever its files say, and returns the last line of its log.
	Fault func(component string) string

	cluster *Cluster
	// processes are by the name of a static pod or a unit.
	processes map[string]*process
	journal   map[string][]string
}

// Machine adds an empty machine, in place of any other that has the name. A pool's member is POOL/HOST.
func (c *Cluster) Machine(name, address string) *Node {
	host := strings.NewReplacer("/", "-", ".", "-").Replace(name)
	n := &Node{Name: host, Address: address, Root: fmt.Sprintf("%s/%d", c.dir, c.next()), cluster: c, processes: map[string]*process{}, journal: map[string][]string{}}
	c.Nodes[name] = n
	n.Write("/proc/sys/kernel/hostname", host+"\n")
	n.Write("/etc/hostname", host+"\n")
	n.Write("/etc/machine-id", fmt.Sprintf("%032x\n", c.next()))
	n.Write("/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n")
	n.showProcess(1, []string{"/usr/lib/systemd/systemd"}, nil, "/init.scope", hostNetwork)
	return n
}

// Read is empty for a file that is missing. A link is followed inside the machine.
func (n *Node) Read(path string) string {
	if target, err := os.Readlink(n.Root + path); err == nil && filepath.IsAbs(target) && !strings.HasPrefix(target, n.Root) {
		path = target
	}
	content, _ := os.ReadFile(n.Root + path)
	return string(content)
}

// Has reports whether a file or a directory exists.
func (n *Node) Has(path string) bool {
	_, err := os.Stat(n.Root + path)
	return err == nil
}

// Mode is that of a file that exists.
func (n *Node) Mode(path string) fs.FileMode {
	n.cluster.t.Helper()
	info, err := os.Stat(n.Root + path)
	fixture.OK(n.cluster.t, err)
	return info.Mode().Perm()
}

// Write puts a file in place, with the mode that installers give one of its kind.
func (n *Node) Write(path, content string) {
	mode := fs.FileMode(0o644)
	switch {
	case strings.HasPrefix(path, "/etc/ssl/etcd/"):
		mode = 0o640
	case strings.HasSuffix(path, ".sh"):
		mode = 0o755
	case strings.Contains(content, "PRIVATE KEY"), strings.HasSuffix(path, ".conf"), strings.HasPrefix(path, configDir) && strings.HasSuffix(path, ".yaml"):
		mode = 0o600
	}
	n.WriteWithMode(path, content, mode)
}

// WriteWithMode is Write with a mode of the caller's.
func (n *Node) WriteWithMode(path, content string, mode fs.FileMode) {
	must(os.MkdirAll(filepath.Dir(n.Root+path), 0o755))
	must(os.WriteFile(n.Root+path, []byte(content), mode))
	must(os.Chmod(n.Root+path, mode))
	must(os.Chtimes(n.Root+path, n.cluster.Now(), n.cluster.Now()))
}

// WriteAll writes files by their paths.
func (n *Node) WriteAll(files map[string]string) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		n.Write(path, files[path])
	}
}

// Edit replaces a text that a file must hold.
func (n *Node) Edit(path, old, replacement string) {
	n.cluster.t.Helper()
	if !strings.Contains(n.Read(path), old) {
		n.cluster.t.Fatalf("%s on %s does not hold %q", path, n.Name, old)
	}
	n.WriteWithMode(path, strings.ReplaceAll(n.Read(path), old, replacement), n.Mode(path))
}

// Remove removes a file or a directory.
func (n *Node) Remove(path string) { must(os.RemoveAll(n.Root + path)) }

// link makes a relative link, which means the same to a script and inside the machine.
func (n *Node) link(path, target string) {
	n.Remove(path)
	must(os.MkdirAll(filepath.Dir(n.Root+path), 0o755))
	must(os.Symlink(target, n.Root+path))
}

// Files returns what is under some directories, by path.
func (n *Node) Files(dirs ...string) map[string]string {
	files := map[string]string{}
	n.walk(dirs, func(path string, _ fs.FileInfo) { files[path] = n.Read(path) })
	return files
}

// walk passes over what vanishes meanwhile, as under a script.
func (n *Node) walk(dirs []string, visit func(path string, info fs.FileInfo)) {
	for _, dir := range dirs {
		_ = filepath.Walk(n.Root+dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				visit(strings.TrimPrefix(path, n.Root), info)
			}
			return nil
		})
	}
}

// stampFiles gives the cluster's time to what a script has written. Only the real clock has fractions of a second.
func (n *Node) stampFiles() {
	n.walk([]string{"/etc", "/run", "/var/lib"}, func(path string, info fs.FileInfo) {
		if info.Mode().IsRegular() && info.ModTime().Nanosecond() != 0 {
			_ = os.Chtimes(n.Root+path, n.cluster.Now(), n.cluster.Now())
		}
	})
}

// must is for the test's own directory, and for goroutines in which a test may not be stopped.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
