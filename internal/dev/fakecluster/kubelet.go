package fakecluster

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const (
	kubeletKubeconfig   = configDir + "/kubelet.conf"
	bootstrapKubeconfig = configDir + "/bootstrap-kubelet.conf"
	// selfSignedKubelet is the pair that a kubelet makes if it is given none.
	selfSignedKubelet = "/var/lib/kubelet/pki/kubelet"
)

// kubeletSettings are a KubeletConfiguration, with the flags laid over it.
type kubeletSettings struct {
	Address, TLSCertFile, TLSPrivateKeyFile string
	RotateCertificates, ServerTLSBootstrap  bool
	Authentication                          struct{ X509 struct{ ClientCAFile string } }

	// serving is its chain, and enrolled says that its client certificate is one that it asked for.
	serving  string
	enrolled bool
}

// kubeletCommand is what kubeadm's drop-in for the unit makes of the node's files.
func (n *Node) kubeletCommand() []string {
	command := []string{"/usr/bin/kubelet", "--bootstrap-kubeconfig=" + bootstrapKubeconfig, "--kubeconfig=" + kubeletKubeconfig, "--config=" + KubeletConfig}
	// Kubespray's unit reads neither of kubeadm's files.
	if n.Has(sprayedKubeletConfig) {
		return append(command[:3], "--config="+sprayedKubeletConfig)
	}
	for _, file := range []string{KubeletFlags, "/etc/default/kubelet"} {
		_, flags, _ := strings.Cut(n.Read(file), "_ARGS=")
		command = append(command, strings.Fields(strings.ReplaceAll(flags, `"`, ""))...)
	}
	return command
}

func (p *process) loadKubelet() error {
	n, s := p.node, &p.settings
	p.loaded[p.flag("config")] = n.Read(p.flag("config"))
	if err := yaml.Unmarshal([]byte(p.loaded[p.flag("config")]), s); err != nil {
		return fmt.Errorf("failed to load the kubelet's config file: %w", err)
	}
	s.TLSCertFile, s.TLSPrivateKeyFile = p.flag("tls-cert-file", s.TLSCertFile), p.flag("tls-private-key-file", s.TLSPrivateKeyFile)
	s.RotateCertificates = p.flag("rotate-certificates", strconv.FormatBool(s.RotateCertificates)) != "false"
	s.ServerTLSBootstrap = p.flag("rotate-server-certificates", strconv.FormatBool(s.ServerTLSBootstrap)) != "false"
	s.Authentication.X509.ClientCAFile = p.flag("client-ca-file", s.Authentication.X509.ClientCAFile)
	if file := s.Authentication.X509.ClientCAFile; file != "" && !n.Has(file) {
		return fmt.Errorf("unable to load client CA file %s", file)
	}
	return cmp.Or(p.loadServingPair(), p.loadClientPair())
}

func (p *process) loadServingPair() error {
	n, s := p.node, &p.settings
	serving := pair{n.Read(s.TLSCertFile), n.Read(s.TLSPrivateKeyFile)}
	switch {
	case s.TLSCertFile != "":
	case s.ServerTLSBootstrap:
		if own := n.ownPair(KubeletServingPair); own.validAt(n.cluster.Now()) {
			s.serving = own.chain
		}
		return nil
	case n.Has(selfSignedKubelet + ".crt"):
		serving = n.readPair(selfSignedKubelet)
	default:
		serving = fixture.Must(n.cluster.issue(pair{}, subject{name: n.Name + "@1", usages: asServer, hosts: []string{n.Name}}, year))
		n.writePair(selfSignedKubelet, serving)
	}
	s.serving = serving.chain
	return serving.check()
}

func (n *Node) ownPair(link string) pair { return pair{n.Read(link), n.Read(link)} }

// loadClientPair prefers a certificate of its own, whatever its issuer, then that in its kubeconfig, and then bootstraps.
func (p *process) loadClientPair() error {
	n, now, file := p.node, p.node.cluster.Now(), p.flag("kubeconfig")
	if file == "" {
		return nil // it runs only static pods
	}
	p.loaded[file] = n.Read(file)
	config, err := n.loadKubeconfig(p.loaded[file])
	if err != nil || !config.pair.validAt(now) {
		bootstrap, unusable := n.loadKubeconfig(n.Read(p.flag("bootstrap-kubeconfig")))
		if unusable != nil {
			return fmt.Errorf("failed to run Kubelet: %s has no valid certificate, and unable to load bootstrap kubeconfig", file)
		}
		config = bootstrap
		n.Write(file, kubeconfigText(config.server, config.trust, "default-auth", ownPair))
	}
	if own := n.ownPair(KubeletClientPair); p.settings.RotateCertificates && own.validAt(now) {
		config.pair, config.token, p.settings.enrolled = own, "", true
	}
	p.kubeconfig = config
	return nil
}

func (p *process) nodeName() string { return cmp.Or(p.flag("hostname-override"), p.node.Name) }

// register asks for the certificates that the kubelet lacks, and makes its Node.
func (p *process) register() {
	n, c, s := p.node, p.node.cluster, &p.settings
	if p.kubeconfig.server == "" {
		return
	}
	who := subject{name: "system:node:" + p.nodeName(), groups: []string{"system:nodes"}, usages: asClient}
	needsClient := s.RotateCertificates && (!s.enrolled || !p.kubeconfig.pair.validAt(c.Now()))
	needsServing := s.ServerTLSBootstrap && s.serving == ""
	if !needsClient && !needsServing && c.objects[nodePath(p.nodeName())] != nil || p.kubeconfig.reachesAPI() != nil {
		return
	}
	if needsClient {
		if own, signed := p.enrol(who, KubeletClientPair); signed {
			p.kubeconfig.pair, p.kubeconfig.token, s.enrolled = own, "", true
		}
	}
	if who.usages, who.hosts = asServer, []string{p.nodeName(), n.Address}; needsServing {
		own, _ := p.enrol(who, KubeletServingPair)
		s.serving = own.chain
	}
	if p.kubeconfig.token == "" && c.objects[nodePath(p.nodeName())] == nil {
		c.Put(nodePath(p.nodeName()), `{"metadata": {"labels": `+toJSON(p.labels())+`}, "spec": {}}`)
		p.reportStatus()
	}
}

func (p *process) labels() map[string]string {
	labels := map[string]string{"kubernetes.io/hostname": p.nodeName()}
	if p.node.Has(Manifest(apiServer)) {
		labels["node-role.kubernetes.io/control-plane"] = ""
	}
	for label := range strings.SplitSeq(p.flag("node-labels"), ",") {
		if key, value, found := strings.Cut(label, "="); found {
			labels[key] = value
		}
	}
	return labels
}

// enrol has the leading controller manager sign, if it has a signer. Every request is approved.
func (p *process) enrol(who subject, link string) (own pair, signed bool) {
	n, c := p.node, p.node.cluster
	leader := c.leadingController()
	if leader == nil || leader.flag("cluster-signing-cert-file") == "" {
		return pair{}, false
	}
	issued := fixture.Must(c.issue(leader.pair("cluster-signing-cert-file"), who, year))
	file := strings.Replace(link, "current", fmt.Sprint(c.Now().Format("2006-01-02-15-04-"), c.next()), 1)
	n.Write(file, issued.chain+issued.key)
	n.link(link, path.Base(file))
	return n.ownPair(link), true
}

func (p *process) reportStatus() {
	n := p.node
	n.cluster.Patch(nodePath(p.nodeName()), fmt.Sprintf(`{"status": {
		"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"machineID": %q, "kubeletVersion": %q},
		"addresses": [{"type": "InternalIP", "address": %q}, {"type": "Hostname", "address": %q}]
	}}`, strings.TrimSpace(n.Read("/etc/machine-id")), version, n.Address, p.nodeName()))
}

func (p *process) kubeletListeners(port string) []listener {
	switch {
	case port == "10248":
		return []listener{{host: "127.0.0.1", handle: func(Request) Response { return Response{http.StatusOK, "ok"} }}}
	case port == "10250" && p.settings.serving != "":
		return []listener{{host: bound(p.settings.Address), serves: p.settings.serving, handle: p.serveKubelet}}
	}
	return nil
}

// serveKubelet lets nobody in without a certificate, as kubeadm sets it up, and asks the API about everyone else.
func (p *process) serveKubelet(request Request) Response {
	who, authentic := p.user(request, p.node.Read(p.settings.Authentication.X509.ClientCAFile))
	switch {
	case !authentic || request.shown == "":
		return Response{http.StatusUnauthorized, "Unauthorized"}
	case p.kubeconfig.server == "" || p.kubeconfig.reachesAPI() != nil:
		return Response{http.StatusInternalServerError, "Authorization error"}
	case who.isAdmin():
		return Response{http.StatusOK, "ok"}
	}
	return Response{http.StatusForbidden, "Forbidden"}
}

// admitsAPIServers is nil if `kubectl logs` would work through each of them.
func (p *process) admitsAPIServers() error {
	c := p.node.cluster
	if p.settings.serving == "" {
		return errors.New("it has no serving certificate")
	}
	for _, n := range c.machines() {
		server := n.processes[apiServer]
		if !server.runs() {
			continue
		}
		if err := c.verify(server.pair("kubelet-client-certificate").chain, p.node.Read(p.settings.Authentication.X509.ClientCAFile), x509.ExtKeyUsageClientAuth, ""); err != nil {
			return fmt.Errorf("it refuses the API server on %s: %w", n.Name, err)
		}
	}
	return nil
}

// KubeletCertificates are the client's and the server's with which the node's kubelet runs.
func (n *Node) KubeletCertificates() (client, serving *x509.Certificate) {
	p := n.processes[kubelet]
	return certificates(p.kubeconfig.pair.chain)[0], certificates(p.settings.serving)[0]
}
