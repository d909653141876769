package fakecluster

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Member is an entry of etcd's list.
type Member struct {
	ID         string   `json:"ID"`
	Name       string   `json:"name,omitempty"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs,omitempty"`
	IsLearner  bool     `json:"isLearner,omitempty"`

	// host is the machine that has its data, once it has started.
	host *Node
}

// AddMember adds one that votes, and has not started.
func (c *Cluster) AddMember(name, peerURL string) *Member {
	m := &Member{ID: fmt.Sprint(c.next()), Name: name, PeerURLs: []string{peerURL}}
	c.Members = append(c.Members, m)
	return m
}

// startMember gives the node the data of the member at its peer URL, which must never have run elsewhere.
func (n *Node) startMember(dataDir string) error {
	c := n.cluster
	at := slices.IndexFunc(c.Members, func(m *Member) bool { return m.PeerURLs[0] == n.url("2380") })
	switch {
	case at < 0:
		return fmt.Errorf("etcd has no member at %s", n.url("2380"))
	case c.Members[at].host != nil && c.Members[at].host != n:
		return fmt.Errorf("etcd cluster is not healthy: member %s has already been bootstrapped", c.Members[at].Name)
	}
	m := c.Members[at]
	m.Name, m.ClientURLs, m.host = n.Name, []string{n.url("2379")}, n
	n.Write(dataDir+"/member/snap/db", "")
	return nil
}

// process is nil unless the member runs.
func (m *Member) process() *process { return m.processOf(etcd) }

// processOf finds the member's process in the main etcd, or in the etcd for events, which runs on the same hosts.
func (m *Member) processOf(name string) *process {
	if m.host == nil || !m.host.isUp() || !m.host.processes[name].runs() {
		return nil
	}
	return m.host.processes[name]
}

// inQuorum reports whether most members that vote run, and trust this one as it trusts them.
func (p *process) inQuorum() bool {
	c := p.node.cluster
	accepts := func(server, client *process) bool {
		return c.verify(client.pair("peer-cert-file").chain, server.file("peer-trusted-ca-file"), x509.ExtKeyUsageClientAuth, "") == nil
	}
	member, voters, reached := false, 0, 0
	for _, m := range c.Members {
		other := m.processOf(p.name)
		if member = member || other == p; m.IsLearner {
			continue
		}
		if voters++; other == p || other != nil && accepts(p, other) && accepts(other, p) {
			reached++
		}
	}
	return member && reached > voters/2
}

func (c *Cluster) hasQuorum(name string) bool {
	return slices.ContainsFunc(c.Members, func(m *Member) bool { return m.processOf(name) != nil && m.processOf(name).inQuorum() })
}

func (p *process) etcdListeners(port string) (found []listener) {
	for flag, files := range map[string]string{"listen-client-urls": "", "listen-metrics-urls": "", "listen-peer-urls": "peer-"} {
		for text := range strings.SplitSeq(p.flag(flag), ",") {
			address, err := url.Parse(text)
			if err != nil || address.Port() != port {
				continue
			}
			l := listener{host: bound(address.Hostname()), handle: p.serveEtcd}
			if address.Scheme == "https" {
				l.serves, l.demands = p.pair(files+"cert-file").chain, p.file(files+"trusted-ca-file")
			}
			found = append(found, l)
		}
	}
	return found
}

func (p *process) serveEtcd(request Request) Response {
	switch at := request.URL.Path; {
	case at == "/version":
		return Response{http.StatusOK, `{"etcdserver":"3.6.5"}`}
	case !p.inQuorum():
		return Response{http.StatusServiceUnavailable, `{"health":"false","message":"etcdserver: no leader"}`}
	case at == "/health" || isProbe(request.URL):
		return Response{http.StatusOK, `{"health":"true","reason":""}`}
	case at == "/v3/kv/range":
		return p.node.cluster.serveRange(request.Body)
	case path.Dir(at) == "/v3/cluster/member":
		var asked Member
		_ = json.Unmarshal([]byte(request.Body), &asked)
		if refusal := p.node.cluster.changeMembers(path.Base(at), asked); refusal != "" {
			return Response{http.StatusBadRequest, toJSON(map[string]string{"message": "etcdserver: " + refusal})}
		}
		return Response{http.StatusOK, toJSON(map[string][]*Member{"members": p.node.cluster.Members})}
	}
	return Response{http.StatusNotFound, "404 page not found"}
}

// changeMembers returns etcd's error message if etcd would refuse the change.
func (c *Cluster) changeMembers(verb string, asked Member) (refusal string) {
	at := slices.IndexFunc(c.Members, func(m *Member) bool { return m.ID == asked.ID || slices.Equal(m.PeerURLs, asked.PeerURLs) })
	switch {
	case verb == "list":
	case verb == "add" && at >= 0:
		return "Peer URLs already exists"
	case verb == "add" && slices.ContainsFunc(c.Members, func(m *Member) bool { return !m.IsLearner && m.process() == nil }):
		return "unhealthy cluster"
	case verb == "add":
		c.AddMember("", asked.PeerURLs[0]).IsLearner = asked.IsLearner
		c.note("add-member", asked.PeerURLs[0])
	case at < 0:
		return "member not found"
	case verb == "remove":
		c.note("remove-member", cmp.Or(c.Members[at].Name, c.Members[at].PeerURLs[0]))
		c.Members = slices.Delete(c.Members, at, at+1)
	case !c.Members[at].IsLearner:
		return "can only promote a learner member"
	case c.Members[at].process() == nil:
		return "can only promote a learner member which is in sync with leader"
	default:
		c.Members[at].IsLearner = false
		c.note("promote-member", c.Members[at].Name)
	}
	return ""
}
