package adopt

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/etcd"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// findEtcd decides whether etcd is on the control planes, on hosts that the module can look after, or others' to run.
func (a *adoption) findEtcd(ctx context.Context) error {
	urls := slices.Collect(input.SplitList(a.first.Service(layout.APIServer).Flag("etcd-servers")))
	elsewhere := slices.DeleteFunc(slices.Clone(urls), a.isOnControlPlane)
	why := ""
	if len(elsewhere) == 0 {
		if why = a.whyNotOurs(a.first); why == "" {
			return nil
		}
	} else if len(elsewhere) < len(urls) {
		why = "only some of its members are on the control planes"
	}
	for _, member := range elsewhere {
		host, err := a.reachMember(ctx, member)
		if err != nil {
			why = cmp.Or(why, err.Error())
			continue
		}
		why, a.etcdHosts = cmp.Or(why, a.whyNoEtcdNode(host, member)), append(a.etcdHosts, host)
	}
	if why != "" {
		a.etcdEndpoints = urls
		a.left.add("", "etcd's own certificates stay with whoever runs it, because %s. The module renews only the API servers' certificates for it", why)
		return nil
	}
	a.nodes = append(a.nodes, a.etcdHosts...)
	a.listOtherMembers(ctx)
	return nil
}

func hostOf(text string) string {
	parsed, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func (a *adoption) isOnControlPlane(member string) bool {
	host := hostOf(member)
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback() || slices.ContainsFunc(a.nodes, func(n *Node) bool {
		return n.Role == layout.ControlPlane &&
			(host == n.Name || slices.Contains(n.addresses, host) || n.state != nil && slices.Contains(n.state.Addresses, address))
	})
}

func (a *adoption) reachMember(ctx context.Context, member string) (*Node, error) {
	host := hostOf(member)
	state, err := a.observe(ctx, host, profile.EtcdCA)
	if err != nil {
		return nil, fmt.Errorf("its member at %s was not reached (%w)", host, err)
	}
	peer := hostOf(state.Service(layout.Etcd).FirstOf("initial-advertise-peer-urls"))
	addresses := ipsAmong([]string{host, peer})
	return &Node{Name: state.Name(), Role: layout.EtcdNode, Host: host, addresses: addresses[:min(1, len(addresses))], state: state}, nil
}

// whyNotOurs is empty for an etcd that reads the files which the module would deliver.
func (a *adoption) whyNotOurs(s *node.State) string {
	if read := s.Service(layout.Etcd).Reads("trusted-ca-file"); read == nil || !s.Leads(read[0], a.first.Layout.CA(profile.EtcdCA).Cert.Path) {
		return "it does not keep them where " + a.first.Layout.Name + " does"
	}
	return ""
}

// whyNoEtcdNode is empty for a machine that can be one of etcd_nodes, with the API servers' URL for it unchanged.
func (a *adoption) whyNoEtcdNode(host *Node, member string) string {
	sameName := func(n *Node) bool { return n.Name == host.Name }
	switch {
	case a.whyNotOurs(host.state) != "":
		return a.whyNotOurs(host.state)
	case !input.IsSubdomain(host.Name) || slices.ContainsFunc(a.etcdHosts, sameName):
		return "its member at " + host.Host + " has no name that the module could take"
	case slices.ContainsFunc(a.nodes, sameName):
		return "its host " + host.Name + " is a Node too"
	case !isIP(host.Host) || !strings.HasSuffix(strings.TrimSuffix(member, "/"), ":"+strconv.Itoa(layout.EtcdPort)):
		return fmt.Sprintf("the API servers reach it at %s, and etcd_nodes are reached at an IP address and port %d", member, layout.EtcdPort)
	}
	return ""
}

// listOtherMembers finds those that the API server was never told of.
func (a *adoption) listOtherMembers(ctx context.Context) {
	host := a.etcdHosts[0]
	client := etcd.Client{Post: func(ctx context.Context, path, body string) (string, error) {
		request := host.state.EtcdRequest("POST", host.state.Service(layout.Etcd).FirstOf("advertise-client-urls")+path)
		request.Body = body
		output, err := a.Shell(host.Host)(ctx, request.Script())
		if err == nil {
			_, output, _, err = node.ParseResponse(output)
		}
		return output, err
	}}
	members, err := client.Members(ctx)
	if err != nil {
		a.left.add("", "etcd_nodes has the members that the API server knows, and there may be more: %v", err)
	}
	for _, member := range members {
		owns := func(n *Node) bool {
			return etcd.Machine{Name: n.state.Service(layout.Etcd).Flag("name"), Address: n.addresses[0]}.Owns(member)
		}
		if !slices.ContainsFunc(a.etcdHosts, owns) {
			a.left.add("", "etcd's member %s is not among the API server's --etcd-servers; add it to etcd_nodes, or nothing renews its certificates", member.Title())
		}
	}
}
