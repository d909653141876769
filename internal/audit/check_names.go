package audit

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// serverNames is a certificate that a machine serves, and who uses each name by which it is reached.
type serverNames struct {
	*machine
	use
	inUse map[string]string
}

func (all machines) servers() (servers []serverNames) {
	shared := all.sharedAPINames()
	for _, m := range all {
		for _, u := range m.leaves() {
			inUse, serves := map[string]string{}, false
			for _, flag := range u.flags {
				if flag.Serves() {
					serves = true
					maps.Copy(inUse, m.namesInUse(flag, shared))
				}
			}
			if serves {
				servers = append(servers, serverNames{m, u, inUse})
			}
		}
	}
	return servers
}

// sharedAPINames are those that lead workers to any of the API servers, and not to a certain one.
func (all machines) sharedAPINames() map[string]string {
	names := map[string]string{}
	for _, m := range all {
		if m.is(layout.Worker) {
			maps.Copy(names, change.KubeconfigHosts(m.s))
		}
	}
	for _, m := range all.controlPlanes() {
		for _, own := range []string{m.s.Name(), m.s.Service(layout.APIServer).Flag("advertise-address")} {
			delete(names, own)
		}
	}
	return names
}

func (m *machine) namesInUse(flag layout.Flag, shared map[string]string) map[string]string {
	server := m.s.Service(flag.Component)
	names := change.NamesInUse(m.s, server)
	switch server.Name {
	case layout.APIServer:
		maps.Copy(names, shared)
		if server.Flag("tls-sni-cert-key") != "" { // with --tls-sni-cert-key another certificate may answer for a name, but never for an address
			maps.DeleteFunc(names, func(name, _ string) bool { return !isAddress(name) })
		}
	case layout.Etcd:
		urls := server.Flag("advertise-client-urls")
		if isPeerFlag(flag) {
			urls = server.Flag("initial-advertise-peer-urls")
		}
		maps.DeleteFunc(names, func(name, _ string) bool { return !slices.Contains(tlsHosts(urls), name) })
		for _, host := range tlsHosts(m.s.Service(layout.APIServer).Flag("etcd-servers")) {
			if address, _ := netip.ParseAddr(host); !isPeerFlag(flag) && (address.IsLoopback() || host == "localhost") {
				names[host] = "by which the API server reaches it"
			}
		}
	}
	return names
}

// tlsHosts are those of the https URLs in a list.
func tlsHosts(urls string) (hosts []string) {
	for url := range input.SplitList(urls) {
		if endpoint, err := input.ParseEndpoint(url); err == nil {
			hosts = append(hosts, endpoint.Host.String())
		}
	}
	return hosts
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

func (s serverNames) lacking() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.inUse)), func(name string) bool { return s.certs[0].VerifyHostname(name) == nil })
}

// renamed says how the certificate gets other names.
func (s serverNames) renamed(how string) string {
	setting := "etcd's serverCertSANs and peerCertSANs"
	switch isAPI := s.name == profile.APIServerCert; {
	case s.managed() && isAPI:
		setting = "extra_sans"
	case s.managed():
		setting = "the node's addresses"
	case s.s.Layout.Running.Playbook != "":
		setting = "the inventory"
	case isAPI:
		setting = "certSANs in kubeadm's configuration"
	}
	return how + " in " + setting + "; then " + s.makeAnew(s.use)
}

func missingName(all machines) (found []Finding) {
	for _, server := range all.servers() {
		for _, name := range server.lacking() {
			found = append(found, server.finding(server.path, server.renamed("put it"), "the certificate lacks the name %s, %s", name, server.inUse[name]))
		}
	}
	return found
}

// joinedNames finds what a template without a separator makes of two names (kubernetes-sigs/kubespray#2156 and #4013).
func joinedNames(all machines) (found []Finding) {
	for _, server := range all.servers() {
		known := slices.Concat(namesOf(server.certs[0]), slices.Collect(maps.Keys(server.inUse)), []string{"localhost", server.s.Name()})
		for _, name := range server.certs[0].DNSNames {
			if _, used := server.inUse[name]; !used && name != server.s.Name() && isJoined(strings.ToLower(name), known) {
				found = append(found, server.finding(server.path, server.renamed("part them"), "its name %q looks like two names run together, and serves as neither", name))
			}
		}
	}
	return found
}

var (
	separator = regexp.MustCompile(`[\s,;=]`)
	// A name may begin with an address, as in 10.0.0.1.nip.io or 10.0.0.1-node.
	afterAddress = regexp.MustCompile(`^(\d{1,3}\.){3}(\d{1,3}[a-z]|\d{2,6}(\.\d{1,3}){3}$)`)
)

func isJoined(name string, known []string) bool {
	if separator.MatchString(name) || afterAddress.MatchString(name) {
		return true
	}
	return slices.ContainsFunc(known, func(part string) bool {
		if part == "" || part == name {
			return false
		}
		// If a name that ends in digits is followed by an address, it is unclear where the one ends and the other begins.
		if head, found := strings.CutSuffix(name, part); found && isAddress(part) && !isAddress(name) && !strings.HasSuffix(head, "-") && !strings.HasSuffix(head, ".") {
			return true
		}
		rest, found := strings.CutPrefix(name, part)
		if !found || rest[0] == '.' || rest[0] == '-' {
			return false
		}
		return slices.Contains(known, rest) || isAddress(rest) || domainOf(part) != "" && domainOf(part) == domainOf(rest)
	})
}

// domainOf is the last two labels of a name that has more.
func domainOf(name string) string {
	if labels := strings.Split(name, "."); len(labels) > 2 {
		return strings.Join(labels[len(labels)-2:], ".")
	}
	return ""
}
