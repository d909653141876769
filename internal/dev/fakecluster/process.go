package fakecluster

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	// firstPID is above Linux's limit, so that no number here is a real process's.
	firstPID    = 5_000_000
	hostNetwork = "net:[4026531840]"
)

// process is a static pod's container or a systemd unit, whether it runs or has ended.
type process struct {
	node *Node
	// name is the pod's or the unit's. pod is nil for a unit.
	name string
	pod  *pod
	// pid is zero once it has ended, for the reason in exit.
	pid        int
	exit       string
	args, env  []string
	everRan    bool
	kubeconfig kubeconfig
	// loaded holds the files as it read them at its start, by path.
	loaded map[string]string
	// settings are a kubelet's.
	settings kubeletSettings
	// selfSigned is what it serves if it was given no certificate.
	selfSigned string
}

func (p *process) runs() bool { return p != nil && p.pid != 0 }

// program is the component, whatever the pod is called.
func (p *process) program() string { return path.Base(p.args[0]) }

// flags lists a flag's values. etcd takes them from its environment too.
func (p *process) flags(name string) (values []string) {
	for _, arg := range p.args[1:] {
		if given, value, _ := strings.Cut(arg, "="); strings.ReplaceAll(given, "_", "-") == "--"+name {
			values = append(values, value)
		}
	}
	for _, variable := range p.env {
		if value, found := strings.CutPrefix(variable, "ETCD_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="); found {
			values = append(values, value)
		}
	}
	return values
}

// flag is the value that counts, or the default if the flag is not given.
func (p *process) flag(name string, otherwise ...string) string {
	values := slices.Concat(otherwise, p.flags(name))
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// read sees a file as the process does, which in a pod is through its mounts.
func (p *process) read(file string) string {
	if p.pod != nil {
		file = p.pod.hostPath(file)
	}
	if file == "" {
		return ""
	}
	return p.node.Read(file)
}

// settle has systemd and the kubelet do what is due: start what has ended, and replace a pod whose manifest has changed.
func (n *Node) settle() {
	if n.Down {
		return
	}
	for _, p := range n.processes {
		if fault := n.fault(p); fault != "" && p.runs() {
			p.end(fault)
		}
	}
	for _, unit := range []string{etcd, etcdEvents} {
		if settings := "/etc/" + unit + ".env"; n.Has(settings) && !n.processes[unit].runs() {
			n.start(&process{name: unit, args: []string{"/usr/local/bin/etcd"}, env: strings.Fields(n.Read(settings))})
		}
	}
	if (n.Has(KubeletConfig) || n.Has(sprayedKubeletConfig)) && !n.processes[kubelet].runs() {
		n.start(&process{name: kubelet, args: n.kubeletCommand()})
	}
	if n.processes[kubelet].runs() {
		n.syncStaticPods()
		n.processes[kubelet].register()
	}
}

func (n *Node) syncStaticPods() {
	wanted := n.staticPods()
	for name, p := range n.processes {
		if p.pod != nil && (wanted[name] == nil || wanted[name].uid != p.pod.uid) {
			p.end("stopped by the kubelet")
			if wanted[name] == nil {
				delete(n.processes, name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if pod := wanted[name]; !n.processes[name].runs() {
			container := pod.Spec.Containers[0]
			p := &process{name: name, pod: pod, args: slices.Concat(container.Command, container.Args)}
			if container.Command == nil {
				p.args = append([]string{"/" + container.Name}, p.args...) // the image's entry point
			}
			for _, variable := range container.Env {
				p.env = append(p.env, variable.Name+"="+variable.Value)
			}
			n.start(p)
		}
	}
}

func (n *Node) fault(p *process) string {
	if n.Fault == nil {
		return ""
	}
	return n.Fault(p.name)
}

// start has the process load its files, which it may not survive.
func (n *Node) start(p *process) {
	c, last := n.cluster, cmp.Or(n.processes[p.name], &process{})
	p.node, p.everRan, p.loaded = n, last.everRan, map[string]string{}
	n.processes[p.name] = p
	if p.exit = n.fault(p); p.exit == "" {
		if err := p.load(); err != nil {
			p.exit = err.Error()
		}
	}
	if p.exit != "" {
		if p.exit != last.exit {
			p.log(p.exit)
		}
		return
	}
	if p.everRan {
		c.note("restart", n.Name, p.name)
	}
	p.pid, p.everRan = firstPID+c.next(), true
	group, network := "/system.slice/"+p.name+".service", hostNetwork
	if p.pod != nil {
		group = fmt.Sprintf("/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod%s.slice/cri-containerd-%x.scope", p.pod.uid, sha256.Sum256(fmt.Append(nil, p.pid)))
		if !p.pod.Spec.HostNetwork {
			network = fmt.Sprintf("net:[%d]", p.pid)
		}
	}
	n.showProcess(p.pid, p.args, p.env, group, network)
	p.log("started")
}

func (p *process) end(reason string) {
	if !p.runs() {
		return
	}
	c := p.node.cluster
	had := (p.name == etcd || p.name == etcdEvents) && c.hasQuorum(p.name)
	p.node.Remove(fmt.Sprint("/proc/", p.pid))
	p.pid, p.exit = 0, reason
	p.log(reason)
	if had && !c.hasQuorum(p.name) {
		c.QuorumsLost++
	}
}

// showProcess writes what Linux shows of a process.
func (n *Node) showProcess(pid int, args, env []string, group, network string) {
	dir := fmt.Sprint(n.Root, "/proc/", pid)
	must(os.MkdirAll(dir+"/ns", 0o755))
	for name, content := range map[string]string{
		"comm": fmt.Sprintf("%.15s\n", path.Base(args[0])), "cgroup": "0::" + group + "\n",
		"cmdline": strings.Join(args, "\x00") + "\x00", "environ": strings.Join(append([]string{"PATH=/usr/bin"}, env...), "\x00") + "\x00",
	} {
		must(os.WriteFile(dir+"/"+name, []byte(content), 0o644))
	}
	must(os.Symlink(network, dir+"/ns/net"))
}

// Run shows a process that is no component, until stop is called.
func (n *Node) Run(args ...string) (stop func()) {
	pid := firstPID + n.cluster.next()
	n.showProcess(pid, args, nil, "/user.slice", hostNetwork)
	return func() { n.Remove(fmt.Sprint("/proc/", pid)) }
}

func (p *process) log(text string) {
	n := p.node
	if p.pod == nil {
		n.journal[p.name] = append(n.journal[p.name], text+"\n")
		return
	}
	file := fmt.Sprintf("/var/log/pods/%s_%s-%s_%s/%s/0.log", p.pod.Metadata.Namespace, p.name, n.Name, p.pod.uid, p.pod.Spec.Containers[0].Name)
	log := n.Read(file)
	for line := range strings.Lines(text + "\n") {
		log += n.cluster.Now().Format("2006-01-02T15:04:05.000000000Z") + " stderr F " + line
	}
	n.WriteWithMode(file, log, 0o640)
	// A script finds the newest log by its time, and here many are written in one second.
	written := n.cluster.Now().Add(time.Duration(n.cluster.next()))
	must(os.Chtimes(n.Root+file, written, written))
}

// Restart ends a component's process, which is then started again. Events does not list it.
func (n *Node) Restart(component string) {
	events := n.cluster.events
	n.processes[component].end("restarted by hand")
	n.settle()
	n.cluster.events = events
}

// Flags lists the values of a flag with which a component runs.
func (n *Node) Flags(component, name string) []string {
	if p := n.processes[component]; p.runs() {
		return p.flags(name)
	}
	return nil
}

// Loaded is a file as a component read it when it started.
func (n *Node) Loaded(component, path string) string { return n.processes[component].loaded[path] }

var errNotRunning = errors.New("it does not run")
