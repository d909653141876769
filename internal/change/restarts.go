package change

import (
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// The files by which a node joins, and which nothing reads afterwards.
const (
	startScript   = kubeadm.ScriptPath
	startSettings = kubeadm.ConfigPath
)

func (d *draft) order(component layout.Component, action node.Action) {
	if action != 0 {
		d.Orders.Actions[component] = max(d.Orders.Actions[component], action)
	}
}

// orderRestarts goes through all that reads or mounts a file which changes.
func (d *draft) orderRestarts() {
	unfinished, resumes := d.s.Unfinished()
	if resumes {
		d.change("an earlier run", "unfinished")
	}
	// The node's own marks say which of these are still to be restarted.
	for _, component := range unfinished {
		d.order(component, node.Verify)
	}
	for _, service := range d.s.InOrder() {
		for file, flags := range d.replaced {
			d.order(service.Name, d.reaction(service, file, flags))
		}
		d.checkServed(service)
	}
	if d.FilesOnly {
		clear(d.Orders.Actions)
	}
	for _, service := range d.s.InOrder() {
		switch action := d.Orders.Actions[service.Name]; {
		case action != 0 && service.Running && service.Runner == "" && service.Name != layout.KubeProxy:
			d.refuse("%s runs, but neither as a static pod nor as a systemd unit of that name, so the rollout cannot restart it; make it one of the two, or, without keys_on_nodes, run the node's renewal script with K8SPKI_RESTART", service.Name)
		case (action >= node.Restart || action != 0 && d.s.MustRestart(service.Name)) && service.Exists():
			d.Restarts = append(d.Restarts, service.Title())
		}
	}
}

// reaction is what a service needs when a file gets other content.
func (d *draft) reaction(service *node.Service, file string, expected []layout.Flag) (action node.Action) {
	react := func(flag layout.Flag) {
		if action = max(action, node.Verify); !flag.Reloads() {
			action = node.Restart
		}
	}
	if !service.Exists() {
		// The service does not run here as far as we can see. Order its restart anyway, for a K8SPKI_RESTART command of the user's.
		for _, flag := range expected {
			if flag.Component == service.Name {
				react(flag)
			}
		}
		return action
	}
	for _, flag := range service.Flags {
		name := strings.ReplaceAll(flag.Name, "_", "-")
		if path.IsAbs(flag.Value) && !service.IsOtherPod() && (d.s.Leads(service.HostPath(flag.Value), file) || slices.Contains(d.places[file].Copies, flag.Value)) {
			react(layout.Flag{Component: service.Name, Name: name})
		}
	}
	if service.Manifest == nil || file == startScript || file == startSettings {
		return action
	}
	_, isCredential := d.places[file]
	for _, mount := range service.Manifest.Mounts {
		// A mount of one file goes on showing the old one. A component reads our credentials only by
		// its flags, and a pod that mounts a whole system folder, as an exporter does, is after something else.
		wide := slices.Contains([]string{"/", "/etc", "/var", "/var/lib"}, mount.Host)
		if mount.Host == file || mount.Shows(file) && !wide && (service.IsOtherPod() || !isCredential) {
			return node.Restart
		}
	}
	return action
}

// checkServed is about a server whose file is right and that shows another key, and about a new
// certificate for the same key, whose arrival no handshake would show.
func (d *draft) checkServed(service *node.Service) {
	for _, served := range d.servedFiles(service) {
		old := d.s.Certificates(served.Path)
		_, replaced := d.replaced[served.Path]
		switch {
		case old == nil:
		case replaced && served.Certs != nil && node.Pin(old[0]) == node.Pin(served.Certs[0]):
			d.order(service.Name, node.Restart)
		case !replaced && d.s.Outcomes[service.ServedCheck(served.flag, node.Pin(old[0])).ID()] == node.OtherKey:
			d.change(served.Title, string(service.Name)+" does not serve it")
			d.order(service.Name, node.Verify)
			if !(layout.Flag{Component: service.Name, Name: served.flag}).Reloads() {
				d.order(service.Name, node.Restart)
			}
		}
	}
}

// servedFile is one of our certificates, and the flag by which a server shows it.
type servedFile struct {
	File
	flag string
}

func (w Wanted) servedFiles(service *node.Service) []servedFile {
	var served []servedFile
	for _, file := range w.Files {
		for _, flag := range file.Flags {
			// A kubelet that asks the cluster for its certificate may show that one instead.
			if flag.Component == service.Name.Program() && flag.Serves() && service.Exists() && slices.Contains(service.Reads(flag.Name), file.Path) && !service.IsOn(bootstrapsServing) {
				served = append(served, servedFile{file, flag.Name})
			}
		}
	}
	return served
}
