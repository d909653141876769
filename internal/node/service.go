package node

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// Runner is what starts a service.
type Runner string

// The runners. A service has none if the machine is not set up to run it.
const (
	StaticPod Runner = "kubelet"
	Unit      Runner = "systemd"
)

// Service is a component of Kubernetes, or another static pod.
type Service struct {
	Name   layout.Component
	Runner Runner
	// Running says that it has a process. That is not known for other static pods.
	Running bool
	// Started is when that process began, on the machine's clock, or zero.
	Started time.Time
	// Flags are those of its process, or else those that it would start with. They begin with what
	// a kubelet's configuration and etcd's environment say, under the flags' names.
	Flags Flags
	// Manifest is nil unless it is a static pod whose manifest can be read.
	Manifest *Manifest
}

// process is a running program.
type process struct {
	program     string
	words       []string
	environment string
	started     time.Time
}

// otherPodPrefix begins the name of a static pod that is no component of Kubernetes.
const otherPodPrefix = "pod."

// IsOtherPod reports whether the service is a static pod that is no component of Kubernetes.
func (v *Service) IsOtherPod() bool { return strings.HasPrefix(string(v.Name), otherPodPrefix) }

// Title is what messages call it.
func (v *Service) Title() string {
	if v.IsOtherPod() && v.Manifest != nil {
		return v.Manifest.Name
	}
	return string(v.Name)
}

// Service returns one that does not run if the machine does not have it.
func (s *State) Service(name layout.Component) *Service {
	return cmp.Or(s.Services[name], &Service{Name: name})
}

// InOrder lists the components and the other static pods as they restart. The kubelet comes after the
// static pods, and so forgets that they have ended: it would hold that against them at their next restart.
func (s *State) InOrder() []*Service {
	var services []*Service
	for _, component := range layout.Components() {
		if component == layout.Kubelet {
			for _, name := range slices.Sorted(maps.Keys(s.Services)) {
				if s.Services[name].IsOtherPod() {
					services = append(services, s.Services[name])
				}
			}
		}
		services = append(services, s.Service(component))
		if events := s.Service(layout.EtcdEvents); component == layout.Etcd && events.Exists() {
			services = append(services, events)
		}
	}
	return services
}

// Exists reports whether the machine runs it, or is set up to.
func (v *Service) Exists() bool { return v.Running || v.Runner != "" }

// Flag is the value that counts, or empty.
func (v *Service) Flag(name string) string { return v.Flags.Last(name) }

// FirstOf is the first item of a flag that takes a list.
func (v *Service) FirstOf(name string) string {
	first, _, _ := strings.Cut(v.Flag(name), ",")
	return first
}

// HostPath is where a file that the service names is on the host.
func (v *Service) HostPath(file string) string {
	if file == "" {
		return ""
	}
	file = path.Clean(file)
	onHost, longest := file, -1
	if v.Manifest != nil {
		for _, mount := range v.Manifest.Mounts {
			if rest, found := within(file, mount.Container); found && len(mount.Container) > longest {
				onHost, longest = path.Join(mount.Host, rest), len(mount.Container)
			}
		}
	}
	return onHost
}

// Reads lists the files on the host that a flag names. Only the API server's keys for tokens add up;
// of any other flag the last value counts.
func (v *Service) Reads(flag string) []string {
	values := []string{v.Flag(flag)}
	if flag == "service-account-key-file" {
		values = v.Flags.All(flag)
	}
	var files []string
	for _, value := range values {
		if value != "" {
			files = append(files, v.HostPath(value))
		}
	}
	return files
}

// findServices joins the machine's manifests, settings, units and processes.
func (s *State) findServices(processes []process, units map[string]string) {
	s.Services = map[layout.Component]*Service{}
	components, etcdSettings := layout.Components(), map[layout.Component]string{layout.Etcd: layout.EtcdSettings}
	// Its settings stay behind when someone turns it off.
	if s.Has(layout.EtcdEventsSettings) && units[string(layout.EtcdEvents)] != "" {
		components, etcdSettings[layout.EtcdEvents] = append(components, layout.EtcdEvents), layout.EtcdEventsSettings
	}
	for _, component := range components {
		v, program := &Service{Name: component}, string(component.Program())
		var words []string
		switch file := manifestPath(component); {
		case s.Has(file):
			v.Runner = StaticPod
			if v.Manifest, _ = ParseManifest(file, s.Files[file].Public); v.Manifest != nil {
				words = v.Manifest.Words()
			}
		case units[string(component)] == "active":
			v.Runner = Unit
		// The kubelet's unit is enabled long before the node joins.
		case component == layout.Kubelet && (s.Has(layout.KubeletConfig) || s.joinedWithoutKubeadm()), component != layout.Kubelet && units[string(component)] != "":
			v.Runner = Unit
		}
		if v.Flags = ParseFlags(words); etcdSettings[component] != "" && v.Runner != StaticPod {
			v.Flags = etcdFlags(s.Files[etcdSettings[component]].Public)
		}
		for _, p := range processes {
			flags := append(etcdFlags(p.environment), ParseFlags(p.words)...)
			dataDir := v.Flag("data-dir")
			// The kernel keeps 15 bytes of a program's name. Another etcd may run beside the cluster's.
			if p.program == program[:min(15, len(program))] && len(p.words) > 0 && (dataDir == "" || flags.Last("data-dir") == dataDir) {
				v.Running, v.Flags, v.Started = true, flags, p.started
				break
			}
		}
		if component == layout.Kubelet {
			v.Flags = s.kubeletFlags(v)
		}
		s.Services[component] = v
	}
	s.findOtherPods()
	s.KubeadmRuns = slices.ContainsFunc(processes, func(p process) bool { return p.program == "kubeadm" })
}

func (s *State) findOtherPods() {
	for file, content := range s.Files {
		if path.Dir(file) != layout.ManifestDir {
			continue
		}
		if slices.ContainsFunc(layout.Components(), func(c layout.Component) bool { return file == manifestPath(c) }) {
			continue
		}
		// The kubelet passes over what it cannot read. A component's name is on a copy that someone left here.
		m, err := ParseManifest(file, content.Public)
		if err != nil || !input.IsSubdomain(m.Name) || !input.IsLabel(m.Namespace) || slices.Contains(layout.Components(), layout.Component(m.Name)) {
			continue
		}
		name := layout.Component(otherPodPrefix + m.Namespace + "." + m.Name)
		if other := s.Services[name]; other == nil || file < other.Manifest.Path {
			s.Services[name] = &Service{Name: name, Runner: StaticPod, Flags: ParseFlags(m.Words()), Manifest: m}
		}
	}
}
