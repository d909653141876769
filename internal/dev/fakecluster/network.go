package fakecluster

import (
	"cmp"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Request is one of HTTP.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   string

	// shown is the client's chain.
	shown string
}

// Certificate is the client's, or nil.
func (r Request) Certificate() *x509.Certificate {
	if r.shown == "" {
		return nil
	}
	return certificates(r.shown)[0]
}

// Response is a server's answer.
type Response struct {
	Status int
	Body   string
}

// connectionError has curl's exit status for it.
type connectionError struct {
	status int
	text   string
}

func (e *connectionError) Error() string { return e.text }

// listener is an open port.
type listener struct {
	// host is empty for every address.
	host string
	// serves is its chain, or empty without TLS.
	serves string
	// demands is the CAs of which a client must show a certificate to end the handshake, if any.
	demands string
	handle  func(Request) Response
}

// client is a program that makes requests.
type client struct {
	node     *Node
	trust    string
	insecure bool
	pins     []string
	pair     pair
	token    string
	// connectTo is dialled in place of the URL's host, and serverName verified in its place.
	connectTo, serverName string
}

func (from client) send(target string, request Request) (Response, error) {
	address, err := url.Parse(target)
	if err != nil || address.Host == "" {
		return Response{}, &connectionError{3, "URL using bad/illegal format or missing URL"}
	}
	server, err := from.node.dial(cmp.Or(from.connectTo, hostPort(address)))
	if err != nil {
		return Response{}, err
	}
	if (address.Scheme == "https") != (server.serves != "") {
		return Response{}, &connectionError{curlBadHandshake, "the two sides do not agree on TLS"}
	}
	if server.serves != "" {
		if err := from.handshake(server, cmp.Or(from.serverName, address.Hostname())); err != nil {
			return Response{}, err
		}
		request.shown = from.pair.chain
	}
	if request.URL = address; from.token != "" {
		request.Header = http.Header{"Authorization": {"Bearer " + from.token}}
	}
	return server.handle(request), nil
}

func (from client) handshake(server listener, name string) error {
	c := from.node.cluster
	if !from.insecure {
		if err := c.verify(server.serves, from.trust, x509.ExtKeyUsageServerAuth, name); err != nil {
			return &connectionError{curlUntrusted, "SSL certificate problem: " + err.Error()}
		}
	}
	if from.pins != nil && !slices.Contains(from.pins, pin(server.serves)) {
		return &connectionError{curlOtherKey, "SSL: public key does not match pinned public key"}
	}
	if server.demands != "" {
		if err := c.verify(from.pair.chain, server.demands, x509.ExtKeyUsageClientAuth, ""); err != nil {
			return &connectionError{curlRejected, "alert bad certificate: " + err.Error()}
		}
	}
	return nil
}

func isLoopback(host string) bool {
	return host == "localhost" || host == "127.0.0.1" || host == "::1"
}

// dial finds what answers at a host and port, seen from the node.
func (n *Node) dial(address string) (listener, error) {
	c := n.cluster
	host, port, _ := net.SplitHostPort(address)
	_, notAnAddress := netip.ParseAddr(host)
	known, candidates := notAnAddress == nil || isLoopback(host), []*Node{n}
	if !isLoopback(host) {
		candidates = c.machines()
	}
	for _, other := range candidates {
		if !isLoopback(host) && host != other.Address && host != other.Name {
			continue
		}
		known = true
		reached := cmp.Or(map[string]string{other.Name: other.Address, "localhost": "127.0.0.1"}[host], host)
		for _, p := range other.processes {
			for _, l := range p.listeners(port) {
				if l.host == "" || l.host == reached {
					return l, nil
				}
			}
		}
	}
	if slices.Contains(c.Balancer, address) {
		if server := c.balance(); server != nil {
			return server.apiListener(), nil
		}
	}
	if known || slices.ContainsFunc(c.Balancer, func(own string) bool { return strings.HasPrefix(own, host+":") }) {
		return listener{}, &connectionError{curlNoConnection, "Failed to connect to " + host + " port " + port}
	}
	return listener{}, &connectionError{curlUnresolved, "Could not resolve host: " + host}
}

// balance picks the first API server that is ready, or else the first that runs.
func (c *Cluster) balance() (server *process) {
	for _, n := range c.machines() {
		p := n.processes[apiServer]
		if !p.runs() || c.BalancerPod != "" && n.processes[c.BalancerPod].works() != nil {
			continue
		}
		if p.reachesEtcd() == nil {
			return p
		}
		server = cmp.Or(server, p)
	}
	return server
}
