package change

import (
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// The steps edit manifests and the kubelet's flags through these, so that each file is written once,
// and goes back like any other.

// manifestOf returns the component's manifest for editing, or nil if it is no static pod that can be read.
func (d *draft) manifestOf(component layout.Component) *node.Manifest {
	observed := d.s.Service(component).Manifest
	if observed != nil && d.manifests[component] == nil {
		d.manifests[component], _ = node.ParseManifest(observed.Path, d.s.Files[observed.Path].Public) // it parsed when the node was observed
	}
	return d.manifests[component]
}

// manifestFlags are those that a static pod will start with.
func (d *draft) manifestFlags(component layout.Component) node.Flags {
	if m := d.after(d.s.Service(component)).Manifest; m != nil {
		return node.ParseFlags(m.Words())
	}
	return nil
}

// setFlags puts flags in the place of those of a static pod that match, unless they are so already.
func (d *draft) setFlags(component layout.Component, why string, match func(node.Flag) bool, flags node.Flags) {
	have := slices.DeleteFunc(d.manifestFlags(component), func(flag node.Flag) bool { return !match(flag) })
	if d.s.Service(component).Manifest == nil || slices.Equal(have, flags) {
		return
	}
	d.manifestOf(component).SetFlags(match, flags)
	d.change(string(component)+"'s flags", why)
}

func (d *draft) setKubeletFlags(what, why string, flags ...node.Flag) {
	for _, flag := range flags {
		d.kubeletNames, d.kubeletFlags = append(d.kubeletNames, flag.Name), append(d.kubeletFlags, flag)
	}
	d.change(what, why)
}

// after is the service as it will run.
func (d *draft) after(service *node.Service) *node.Service {
	after := *service
	if m := d.manifests[service.Name]; m != nil {
		after.Manifest, after.Flags = m, node.ParseFlags(m.Words())
	}
	if service.Name == layout.Kubelet {
		after.Flags = d.s.KubeletFlagsAfter(service, d.kubeletConfig, d.isKubeletFlagReplaced, d.kubeletFlags)
	}
	return &after
}

func (d *draft) isKubeletFlagReplaced(flag node.Flag) bool {
	return slices.Contains(d.kubeletNames, strings.ReplaceAll(flag.Name, "_", "-"))
}

// writeSettings turns the edits into orders.
func (d *draft) writeSettings() {
	for _, component := range slices.Sorted(maps.Keys(d.manifests)) {
		m := d.manifests[component]
		text, err := m.Text()
		d.rewrite(m.Path, text, err)
		d.order(component, node.Replace)
		// The kubelet expands $(NAME) and $$, so that the process shows other words.
		if words := m.Words(); len(words) > 0 && !strings.HasPrefix(words[0], "-") && !strings.ContainsAny(strings.Join(words, ""), "$\n") {
			d.Orders.Arguments[component] = words[1:]
		}
	}
	if len(d.kubeletNames) > 0 {
		d.rewrite(d.s.WithKubeletFlags(d.isKubeletFlagReplaced, d.kubeletFlags))
		d.order(layout.Kubelet, node.Restart)
		// Its unit may give it further flags, which beat these.
		d.Recheck = true
	}
}

// rewrite orders new content for a file that the node owns, and notes the digest of the content from which it was made.
func (d *draft) rewrite(path, content string, err error) {
	have := d.s.Files[path]
	if err != nil {
		d.refuse("%s has to change, and %v; mend it", path, err)
	} else if node.Digest(content) != have.Digest {
		d.Orders.Writes = append(d.Orders.Writes, userdata.File{Path: path, Content: content, Mode: have.Mode})
		d.Orders.Expected[path] = have.Digest
	}
}
