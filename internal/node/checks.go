package node

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// CheckKind says when the library makes a check.
type CheckKind string

// The kinds of check.
const (
	// Health, Served and Peer must pass before the next component restarts. Served is that a server shows
	// the right certificate, and Peer the same for etcd's port for its peers, which answers without a quorum.
	Health CheckKind = "health"
	Served CheckKind = "served"
	Peer   CheckKind = "peer"
	// Proof must pass once all have restarted.
	Proof CheckKind = "proof"
	// Restored is Health, once the old files are back.
	Restored CheckKind = "restored"
)

// The statuses of curl that mean something here.
const (
	Passed   = 0
	OtherKey = 90
)

// Login is a client certificate and its key on a machine. Without Key, Cert is a kubeconfig that holds both.
type Login struct{ Cert, Key string }

// Check is a request that a machine makes.
type Check struct {
	Component layout.Component
	Kind      CheckKind
	// Fault says what is wrong with the component if it fails.
	Fault string
	URL   string
	// ConnectTo is a host and port to connect to, in place of the URL's.
	ConnectTo string
	// CA is the file that must verify the server. Without one, the server must show one of Pins, if there are any.
	CA    string
	Pins  []string
	Login Login
	// Statuses are those of HTTP that pass, as in "200 403". If there are none, any answer does.
	Statuses string
	// Header is sent if it is not empty. With Says, an answer passes only if it holds that text.
	Header, Says string
}

// ID is the same for two checks that ask the same thing.
func (c Check) ID() string {
	return strings.Join([]string{c.URL, c.ConnectTo, c.CA, spaced(c.Pins), c.Statuses, c.Header, c.Says}, "|")
}

// arguments are those of probe in shell/fetch.sh.
func (c Check) arguments() string {
	text := words(c.Statuses, c.Login.Cert, c.Login.Key, c.URL)
	if c.Says != "" {
		text = words("="+c.Says, c.Login.Cert, c.Login.Key, c.URL)
	}
	if c.Header != "" {
		text += " --header " + words(c.Header)
	}
	if c.CA != "" {
		text += " --cacert " + onNode(c.CA)
	} else {
		text += " --insecure"
	}
	if c.Pins != nil {
		text += " --pinnedpubkey " + words("sha256//"+strings.Join(c.Pins, ";sha256//"))
	}
	if c.ConnectTo != "" {
		text += " --connect-to " + words("::"+c.ConnectTo)
	}
	return text
}

// Passes reports whether the check was made, and passed.
func (s *State) Passes(c Check) bool {
	outcome, made := s.Outcomes[c.ID()]
	return made && outcome == Passed
}

// Explain says why a check failed.
func (s *State) Explain(c Check) string {
	outcome := s.Outcomes[c.ID()]
	return cmp.Or(map[int]string{
		6: "the name does not resolve", 7: "the connection is refused, or there is no route", 22: "it gives an error or a wrong answer", 28: "nothing answers in time",
		35: "the TLS handshake fails", 60: "its certificate does not verify", OtherKey: "what answers shows another certificate",
	}[outcome], fmt.Sprintf("curl ends with status %d", outcome))
}

// authority is where a machine reaches a server that listens on host.
func authority(host, port string) string {
	return net.JoinHostPort(cmp.Or(map[string]string{"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}[host], host), port)
}

// Authority is the host and port at which its own machine reaches a component of Kubernetes.
func (v *Service) Authority() string {
	host, port := v.Flag("bind-address"), v.Flag("secure-port")
	switch v.Name {
	case layout.APIServer:
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = cmp.Or(v.Flag("advertise-address"), host)
		}
		return authority(host, cmp.Or(port, "6443"))
	case layout.ControllerManager:
		return authority(host, cmp.Or(port, "10257"))
	case layout.Scheduler:
		return authority(host, cmp.Or(port, "10259"))
	}
	return authority(v.Flag("address"), cmp.Or(v.Flag("port"), "10250"))
}

// MemberLogin is etcd's peer certificate, which every installer makes fit for clients.
func (v *Service) MemberLogin() Login {
	return Login{v.HostPath(v.Flag("peer-cert-file")), v.HostPath(v.Flag("peer-key-file"))}
}

// HealthCheck is the one that the kubelet would make, and like that one verifies no certificate.
// etcd passes only as part of a quorum. It reports false for a service that has none.
func (s *State) HealthCheck(v *Service) (Check, bool) {
	c := Check{Component: v.Name, Kind: Health, Statuses: "200"}
	switch v.Name.Program() {
	case layout.Etcd:
		c.URL = cmp.Or(v.FirstOf("listen-metrics-urls"), v.FirstOf("listen-client-urls"), "http://127.0.0.1:2381") + "/health"
		c.Login = v.MemberLogin()
	case layout.APIServer:
		// In case anonymous requests are off.
		client, _ := s.Layout.Slot("apiserver-kubelet-client")
		c.URL, c.Login = "https://"+v.Authority()+"/readyz", Login{client.File.Path, client.Key.Path}
	case layout.ControllerManager, layout.Scheduler:
		c.URL = "https://" + v.Authority() + "/healthz"
	case layout.Kubelet:
		if port := v.Flag("healthz-port"); port != "0" {
			c.URL = "http://" + authority(v.Flag("healthz-bind-address"), cmp.Or(port, "10248")) + "/healthz"
		}
	}
	c.Fault = "it fails its health check at " + c.URL
	return c, c.URL != "" && v.Exists()
}

// ServedCheck is that a service shows the key that pin names, where it serves the certificate of a flag.
func (v *Service) ServedCheck(flag, pin string) Check {
	c := Check{Component: v.Name, Kind: Served, Fault: "it does not serve " + v.HostPath(v.Flag(flag)), URL: "https://" + v.Authority(), Pins: []string{pin}}
	if v.Name.Program() == layout.Etcd {
		c.URL, c.Login = v.FirstOf("listen-client-urls"), v.MemberLogin()
		if flag == "peer-cert-file" {
			c.URL, c.Kind = v.FirstOf("listen-peer-urls"), Peer
		}
	}
	c.URL += "/version"
	return c
}

// NameCheck is that the API server beside it answers by a name, with a certificate that the cluster's CA verifies.
func (s *State) NameCheck(name string) Check {
	return Check{
		Component: layout.APIServer, Kind: Proof, Fault: "it does not answer by the name " + name,
		URL: "https://" + net.JoinHostPort(name, "443") + "/version", ConnectTo: s.Service(layout.APIServer).Authority(), CA: s.Layout.CA(profile.ClusterCA).Cert.Path,
	}
}

// ServerCheck is that the machine reaches an API server of its cluster at a URL.
func (s *State) ServerCheck(server string) Check {
	return Check{
		Component: layout.APIServer, Kind: Proof, Fault: "the node does not reach the API at " + server,
		URL: server + "/version", CA: s.Layout.CA(profile.ClusterCA).Cert.Path,
	}
}

// AdminCheck is that the API server beside it lets admin.conf read from etcd.
func (s *State) AdminCheck() Check {
	request := s.APIRequest("GET", "/api/v1/namespaces/kube-system")
	return Check{Component: layout.APIServer, Kind: Proof, Fault: "it does not serve admin.conf", URL: request.URL, CA: request.CA, Login: request.Login, Statuses: "200"}
}

// AnswerCheck is that the API server beside it says something when admin.conf asks for a path.
func (s *State) AnswerCheck(path, header, says, fault string) Check {
	request := s.APIRequest("GET", path)
	return Check{Component: layout.APIServer, Kind: Proof, Fault: fault, URL: request.URL, CA: request.CA, Login: request.Login, Header: header, Says: says}
}

// KubeletCheck is that a kubelet anywhere shows a certificate which the cluster's CA verifies.
func (s *State) KubeletCheck(address string, port int) Check {
	return Check{Kind: Proof, URL: "https://" + net.JoinHostPort(address, strconv.Itoa(cmp.Or(port, 10250))) + "/healthz", CA: s.Layout.CA(profile.ClusterCA).Cert.Path}
}

// ReachesAPICheck is that a controller or a kubelet has reached the API with its own credential, which
// its health does not show. It asks the API who may read its metrics, and answers 500 if it cannot. A
// kubelet turns strangers away without asking, so it is shown login. It reports false for other services.
func (v *Service) ReachesAPICheck(login Login) (Check, bool) {
	c := Check{Component: v.Name, Kind: Proof, Fault: "it has not reached the API", URL: "https://" + v.Authority() + "/metrics", Statuses: "200 403"}
	switch v.Name {
	case layout.Kubelet:
		c.Login = login
		return c, v.Exists()
	case layout.ControllerManager, layout.Scheduler:
		return c, v.Exists() && v.Flag("authorization-kubeconfig") != ""
	}
	return c, false
}

// LoginOf is the credential of a kubeconfig on the machine.
func (s *State) LoginOf(kubeconfig string) Login {
	if config := s.Kubeconfig(kubeconfig); config.CertPath != "" {
		return Login{config.CertPath, cmp.Or(config.KeyPath, config.CertPath)}
	}
	return Login{Cert: kubeconfig}
}
