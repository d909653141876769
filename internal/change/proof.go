package change

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// workingChecks are those that a node passes if it works: each service is healthy, and each of the API's clients has reached it.
func workingChecks(role layout.Role, s *node.State, services []*node.Service, kubelet node.Login) []node.Check {
	var checks []node.Check
	for _, service := range services {
		if !role.Runs(service.Name) || service.Name == layout.KubeProxy {
			continue
		}
		if check, found := s.HealthCheck(service); found {
			checks = append(checks, check)
		}
		if check, found := service.ReachesAPICheck(kubelet); found && role != layout.EtcdNode && s.Joined(role) {
			checks = append(checks, check)
		}
		if service.Name == layout.APIServer && service.Exists() && s.Has(node.AdminKubeconfig) {
			check := s.AdminCheck()
			check.URL = strings.Replace(check.URL, s.Service(layout.APIServer).Authority(), service.Authority(), 1)
			checks = append(checks, check)
		}
	}
	return checks
}

func kubeletLogin(s *node.State) node.Login {
	if own := s.KubeletFile(node.KubeletClientLink); s.KubeletCredential() == own {
		return node.Login{Cert: own, Key: own}
	}
	return s.LoginOf(node.KubeletKubeconfig)
}

// Baseline lists the checks whose outcomes Decide and Faults go by. Make them before either.
func Baseline(w Wanted, s *node.State) []node.Check {
	w = newDraft(w, s).Wanted
	checks := workingChecks(w.Role, s, s.InOrder(), kubeletLogin(s))
	if server := s.Kubeconfig(node.AdminKubeconfig).Server; server != "" && s.Service(layout.APIServer).Exists() {
		checks = append(checks, s.ServerCheck(server))
	}
	for _, service := range s.InOrder() {
		for _, served := range w.servedFiles(service) {
			if served.Certs != nil && served.Digest.Value == s.Files[served.Path].Digest {
				checks = append(checks, service.ServedCheck(served.flag, node.Pin(served.Certs[0])))
			}
		}
	}
	return checks
}

// Faults says what does not work on a node, by the outcomes of its Baseline.
func Faults(role layout.Role, s *node.State) []string {
	var faults []string
	for _, check := range workingChecks(role, s, s.InOrder(), kubeletLogin(s)) {
		if _, made := s.Outcomes[check.ID()]; made && !s.Passes(check) {
			faults = append(faults, fmt.Sprintf("%s: %s (%s)", check.Component, check.Fault, s.Explain(check)))
		}
	}
	return faults
}

// orderChecks has the node prove what worked before. What did not is for the rollout to look at
// when all nodes have had their turn, since putting old files back would not cure it.
func (d *draft) orderChecks() {
	d.orderPreconditions()
	if d.FilesOnly || d.Idle() {
		return
	}
	var after []*node.Service
	for _, service := range d.s.InOrder() {
		check, found := d.s.HealthCheck(service)
		// The etcd for events may need the other members' new files to find its quorum, and must not hold up the rest.
		if service.Name == layout.EtcdEvents && !d.s.Passes(check) {
			continue
		}
		after = append(after, d.after(service))
		if found {
			d.Orders.NoQuorum = d.Orders.NoQuorum || service.Name == layout.Etcd && !d.s.Passes(check)
			check.Kind = node.Restored
			d.Orders.Checks = append(d.Orders.Checks, check)
		}
		for _, served := range d.servedFiles(d.after(service)) {
			if served.Certs != nil {
				d.Orders.Checks = append(d.Orders.Checks, d.after(service).ServedCheck(served.flag, node.Pin(served.Certs[0])))
			}
		}
	}
	before := workingChecks(d.Role, d.s, d.s.InOrder(), kubeletLogin(d.s))
	for _, check := range workingChecks(d.Role, d.s, after, d.kubeletLoginAfter()) {
		worked := slices.ContainsFunc(before, func(old node.Check) bool {
			return old.Fault == check.Fault && old.Component == check.Component && d.s.Passes(old)
		})
		if check.Kind == node.Health || worked {
			d.Orders.Checks = append(d.Orders.Checks, check)
		}
	}
	d.Unproven = len(Faults(d.Role, d.s)) > 0
	d.orderNameChecks()
}

// kubeletLoginAfter is a certificate that the kubelet will trust, and that the node will have.
func (d *draft) kubeletLoginAfter() node.Login {
	if d.has(node.KubeletKubeconfig) && !d.keepsKubeletConf {
		return node.Login{Cert: node.KubeletKubeconfig}
	}
	if own := d.s.KubeletFile(node.KubeletClientLink); d.Orders.Enrol != "" {
		return node.Login{Cert: own, Key: own}
	}
	return kubeletLogin(d.s)
}

// orderNameChecks proves the API by each name that is in use or new, and through the endpoint, which a
// static pod such as kube-vip may have moved.
func (d *draft) orderNameChecks() {
	server := d.s.Service(layout.APIServer)
	slot, _ := d.Layout.Slot(profile.APIServerCert)
	if !server.Exists() || !slices.Contains(server.Reads("tls-cert-file"), slot.File.Path) {
		return
	}
	had, want := hostsOf(d.s.Certificates(slot.File.Path)), d.wantedNames(slot).Value
	names := slices.Concat(slices.Collect(maps.Keys(NamesInUse(d.s, server))), slices.Collect(maps.Keys(d.Peers.Clients)))
	const mostNew = 5 // the check of the served key covers the rest
	added := slices.DeleteFunc(slices.Clone(want), func(name string) bool { return slices.Contains(had, name) || strings.HasPrefix(name, "*") })
	names = append(names, added[:min(len(added), mostNew)]...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// With --tls-sni-cert-key another certificate may answer for a name, but never for an address.
		_, notAddress := netip.ParseAddr(name)
		if covers(want, name) && (notAddress == nil || server.Flag("tls-sni-cert-key") == "") && d.Touches(layout.APIServer) {
			check := d.s.NameCheck(name)
			check.ConnectTo = d.after(server).Authority()
			d.Orders.Checks = append(d.Orders.Checks, check)
		}
	}
	servers := d.servers
	if old := d.s.Kubeconfig(node.AdminKubeconfig).Server; servers == nil && d.s.Passes(d.s.ServerCheck(old)) && len(d.Restarts) > 0 {
		servers = []string{old}
	}
	for _, url := range servers {
		d.Orders.Checks = append(d.Orders.Checks, d.s.ServerCheck(url))
	}
}

// orderPreconditions has the node reach one of the cluster's API servers at each server that it is to be
// switched to. They may lack that name as yet, so it goes by their keys where it knows them.
func (d *draft) orderPreconditions() {
	for _, server := range d.servers {
		check := d.s.ServerCheck(server)
		if d.Peers.APIKeys != nil {
			check.CA, check.Pins = "", d.Peers.APIKeys
		}
		d.Preconditions = append(d.Preconditions, check)
	}
}

// Unmet is the refusal for each precondition that was made and failed.
func (d Decision) Unmet(s *node.State) Refusals {
	var refusals Refusals
	for _, check := range d.Preconditions {
		if _, made := s.Outcomes[check.ID()]; made && !s.Passes(check) {
			refusals = append(refusals, Refusal{Cause: fmt.Sprintf(
				"its kubeconfigs would lead to %s, where it reaches none of the cluster's API servers: %s. Correct endpoint, or api_port and the node's addresses; a new balancer must be up first",
				strings.TrimSuffix(check.URL, "/version"), s.Explain(check))})
		}
	}
	return refusals
}
