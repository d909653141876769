package kubeadm

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// The parts of kubeadm.sh from revision 2. A node gets the first, and one of the others.
var (
	//go:embed script/prepare.sh
	prepareScript string
	//go:embed script/init.sh
	initScript string
	//go:embed script/join.sh
	joinScript string
	//go:embed script/etcd.sh
	etcdScript string
)

// scriptBodies are without comments and indentation, for which a first control plane on AWS has no room.
var scriptBodies = sync.OnceValue(func() (bodies struct{ founding, joining, etcd string }) {
	unneeded := regexp.MustCompile(`(?m)^ *(#.*)?\n|^ +`)
	body := func(rest string) string { return unneeded.ReplaceAllString(prepareScript+rest, "") }
	bodies.founding, bodies.joining, bodies.etcd = body(initScript), body(joinScript), body(etcdScript)
	return bodies
})

// start is what one node's script has to know.
type start struct {
	founds bool
	// needs lists the files without which kubeadm must not run.
	needs []string
	// addresses lists those to wait for. An item may hold two, with a comma between.
	addresses input.Value
	// makesAdmin is for a control plane that has only the CAs, and so must first issue the
	// kubeconfig through which it finds the cluster. advertised is that node's address.
	makesAdmin bool
	advertised input.Value
}

// roots lists the files that kubeadm would replace with its own, were they missing on a control plane.
func (c *cluster) roots() []string {
	places := c.layout
	paths := []string{places.AccountKey.Path}
	for _, ca := range places.CAs {
		if paths = append(paths, ca.Cert.Path); c.caKeys && (ca.Name != profile.EtcdCA || !c.externalEtcd) {
			paths = append(paths, ca.Key.Path)
		}
	}
	return paths
}

// script writes kubeadm.sh. What goes into it is a path of ours, or a host or an address in
// canonical form, so none of it means anything to a shell.
func (c *cluster) script(s start) input.Value {
	if c.revision == 1 {
		return c.firstScript(s)
	}
	if !s.addresses.IsWhollyKnown() || !c.endpoint.IsWhollyKnown() {
		return input.UnknownValue()
	}
	head := s.head(c.endpoint.Text())
	if s.founds {
		return input.TextValue(head + scriptBodies().founding)
	}
	prelude := ":"
	if s.makesAdmin {
		if prelude = c.adminCommand(); s.advertised.IsGiven() {
			// Without it, kubeadm wants a default route.
			prelude += " --apiserver-advertise-address " + s.advertised.Text()
		}
	}
	return input.TextValue(head + "issue_admin() { " + prelude + "; }\n" + scriptBodies().joining)
}

// head sets the variables that prepare.sh reads.
func (s start) head(endpoint string) string {
	var awaited, needs []string
	for item := range strings.SplitSeq(strings.Join(s.addresses.Texts(), ","), ",") {
		if address := sloppyAddress(strings.TrimSpace(item)); address.IsGlobalUnicast() && !slices.Contains(awaited, address.String()) {
			awaited = append(awaited, address.String())
		}
	}
	for _, path := range s.needs {
		needs = append(needs, strings.TrimPrefix(path, layout.ConfigDir+"/"))
	}
	return fmt.Sprintf("#!/bin/sh\nendpoint='%s' addresses='%s' files='%s'\n", endpoint, strings.Join(awaited, " "), strings.Join(needs, " "))
}

func (c *cluster) adminCommand() string {
	return "kubeadm init phase kubeconfig admin --control-plane-endpoint '" + c.endpoint.Text() + `' --kubernetes-version "$(kubeadm version -o short)"`
}

// firstScript is that of revision 1, which runs kubeadm once and checks nothing.
func (c *cluster) firstScript(s start) input.Value {
	const run = "exec kubeadm %s --config " + ConfigPath + " \"$@\"\n"
	switch {
	case s.founds:
		return input.TextValue("#!/bin/sh\n" + fmt.Sprintf(run, "init"))
	case !s.makesAdmin:
		return input.TextValue("#!/bin/sh\n" + fmt.Sprintf(run, "join"))
	case !c.endpoint.IsWhollyKnown():
		return input.UnknownValue()
	}
	return input.TextValue("#!/bin/sh\nset -e\n" + c.adminCommand() + "\n" + fmt.Sprintf(run, "join"))
}
