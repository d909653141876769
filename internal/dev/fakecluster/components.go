package fakecluster

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

const (
	etcd              = "etcd"
	etcdEvents        = "etcd-events"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubelet           = "kubelet"
)

// fileFlags says how a component reads its files. It is kept apart from package layout's, so that
// the two can disagree.
type fileFlags struct {
	// pairs maps a certificate's flag to its key's. All are reloaded.
	pairs map[string]string
	// reloaded and once are its other files.
	reloaded, once []string
}

var filesOf = map[string]fileFlags{
	etcd: {
		pairs: map[string]string{"cert-file": "key-file", "peer-cert-file": "peer-key-file"},
		once:  []string{"trusted-ca-file", "peer-trusted-ca-file"},
	},
	apiServer: {
		pairs: map[string]string{
			"tls-cert-file": "tls-private-key-file", "etcd-certfile": "etcd-keyfile",
			"kubelet-client-certificate": "kubelet-client-key", "proxy-client-cert-file": "proxy-client-key-file",
		},
		reloaded: []string{"client-ca-file", "requestheader-client-ca-file", "authorization-config"},
		once:     []string{"etcd-cafile", "service-account-key-file", "service-account-signing-key-file", "audit-policy-file", "encryption-provider-config"},
	},
	controllerManager: {
		pairs:    map[string]string{"cluster-signing-cert-file": "cluster-signing-key-file"},
		reloaded: []string{"client-ca-file", "requestheader-client-ca-file"},
		once:     []string{"root-ca-file", "service-account-private-key-file", "kubeconfig"},
	},
	scheduler: {once: []string{"kubeconfig"}},
}

// load is what a component does before it opens a port.
func (p *process) load() error {
	for _, bad := range p.node.cluster.BadFlags {
		if at := slices.IndexFunc(p.args, func(arg string) bool { return strings.HasPrefix(arg, bad) }); at >= 0 {
			return fmt.Errorf("unknown flag: %s", p.args[at])
		}
	}
	if p.flag("authorization-config") != "" && p.flag("authorization-mode") != "" {
		return errors.New("--authorization-config can not be specified when --authorization-mode is")
	}
	reads, known := filesOf[p.program()]
	switch {
	case p.name == kubelet:
		return p.loadKubelet()
	case !known:
		return p.loadMounts()
	}
	names := slices.Concat(reads.once, reads.reloaded)
	for cert, key := range reads.pairs {
		names = append(names, cert, key)
	}
	slices.Sort(names)
	for _, name := range names {
		for _, file := range p.flags(name) {
			if p.loaded[file] = p.read(file); file != "" && p.loaded[file] == "" {
				return fmt.Errorf("open %s: no such file or directory", file)
			}
		}
	}
	for cert := range reads.pairs {
		if err := p.pair(cert).check(); err != nil && p.flag(cert) != "" {
			return fmt.Errorf("loading %s: %w", p.flag(cert), err)
		}
	}
	if count := len(certificates(p.pair("cluster-signing-cert-file").chain)); count > 1 {
		return fmt.Errorf("error reading CA cert file %q: expected 1 certificate, found %d", p.flag("cluster-signing-cert-file"), count)
	}
	if p.flag("kubeconfig") == "" {
		return nil
	}
	var err error
	p.kubeconfig, err = p.node.loadKubeconfig(p.file("kubeconfig"))
	return err
}

// loadMounts is for a pod of the user's. It uses a kubeconfig that it mounts, as kube-vip does.
func (p *process) loadMounts() error {
	for _, file := range p.pod.mounts() {
		p.loaded[file] = p.node.Read(file)
		if config, err := p.node.loadKubeconfig(p.loaded[file]); err == nil {
			p.kubeconfig = config
			p.kubeconfig.connectTo = p.node.processes[apiServer].loopbackAddress()
		}
	}
	return nil
}

func (p *process) loopbackAddress() string {
	if p == nil {
		return "127.0.0.1:6443"
	}
	return "127.0.0.1:" + p.flag("secure-port", "6443")
}

// file is what the process now holds of the file that a flag names.
func (p *process) file(flag string) string {
	path := p.flag(flag)
	if now := p.read(path); now != "" && slices.Contains(filesOf[p.program()].reloaded, flag) {
		p.loaded[path] = now
	}
	return p.loaded[path]
}

// pair reloads a certificate and its key if they fit each other.
func (p *process) pair(certFlag string) pair {
	cert, key := p.flag(certFlag), p.flag(filesOf[p.program()].pairs[certFlag])
	if now := (pair{p.read(cert), p.read(key)}); now.check() == nil {
		p.loaded[cert], p.loaded[key] = now.chain, now.key
	}
	return pair{p.loaded[cert], p.loaded[key]}
}

// works is nil if the component does its job.
func (p *process) works() error {
	switch {
	case p == nil:
		return errNotRunning
	case !p.runs():
		return fmt.Errorf("%w: %s", errNotRunning, p.exit)
	case p.program() == etcd && !p.inQuorum():
		return errors.New("it is in no quorum")
	case p.program() == apiServer:
		return p.reachesEtcd()
	case p.kubeconfig.server == "":
		return nil
	case p.name == kubelet:
		return errors.Join(p.kubeconfig.reachesAPI(), p.admitsAPIServers())
	}
	return p.kubeconfig.reachesAPI()
}

// listeners are those that it has on a port.
func (p *process) listeners(port string) (found []listener) {
	if !p.runs() {
		return nil
	}
	switch p.program() {
	case etcd:
		return p.etcdListeners(port)
	case kubelet:
		return p.kubeletListeners(port)
	case apiServer:
		if port == p.flag("secure-port", "6443") {
			return []listener{p.apiListener()}
		}
	case controllerManager, scheduler:
		if port == p.flag("secure-port", map[string]string{controllerManager: "10257", scheduler: "10259"}[p.program()]) {
			return []listener{{host: bound(p.flag("bind-address")), serves: p.ownCertificate(), handle: p.serveController}}
		}
	}
	return nil
}

// bound turns a bind address into a listener's host, which is empty for every address.
func bound(address string) string {
	if address == "0.0.0.0" || address == "::" {
		return ""
	}
	return address
}

func (p *process) ownCertificate() string {
	if p.selfSigned == "" {
		p.selfSigned = fixture.Must(p.node.cluster.issue(pair{}, subject{name: "localhost", usages: asServer, hosts: []string{"localhost"}}, year)).chain
	}
	return p.selfSigned
}

func isProbe(address *url.URL) bool {
	return slices.Contains([]string{"/healthz", "/livez", "/readyz"}, address.Path)
}

// serveController is healthy whatever the API says. For any other path it asks the API who may read it.
func (p *process) serveController(request Request) Response {
	switch {
	case isProbe(request.URL):
		return Response{http.StatusOK, "ok"}
	case p.kubeconfig.reachesAPI() != nil:
		return status(http.StatusInternalServerError, "Internal Server Error")
	}
	return status(http.StatusForbidden, `forbidden: User "system:anonymous" cannot get path "`+request.URL.Path+`"`)
}

func (p *process) apiListener() listener {
	return listener{host: bound(p.flag("bind-address")), serves: p.pair("tls-cert-file").chain, handle: p.serveAPI}
}

func (p *process) reachesEtcd() (err error) {
	from := client{node: p.node, trust: p.file("etcd-cafile"), pair: p.pair("etcd-certfile")}
	for server := range strings.SplitSeq(p.flag("etcd-servers"), ",") {
		if len(p.node.cluster.Members) == 0 && !strings.Contains(server, "127.0.0.1") {
			return nil
		}
		var answer Response
		if answer, err = from.send(server+"/health", Request{}); err == nil && answer.Status == http.StatusOK {
			return nil
		}
	}
	return errors.Join(errors.New("it has no etcd"), err)
}

// user is who a request is from. A certificate or token that is shown must be good.
func (p *process) user(request Request, clientCAs string) (who subject, ok bool) {
	c := p.node.cluster
	if request.shown != "" {
		return subjectOf(request.shown), c.verify(request.shown, clientCAs, x509.ExtKeyUsageClientAuth, "") == nil
	}
	if token, found := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer "); found {
		id, secret, _ := strings.Cut(token, ".")
		stored := c.Secret("kube-system/bootstrap-token-" + id)["token-secret"]
		return subject{name: "system:bootstrap:" + id}, stored != "" && stored == secret
	}
	return subject{}, true
}

func (s subject) isAdmin() bool {
	return slices.Contains(s.groups, "system:masters") || slices.Contains(s.groups, "kubeadm:cluster-admins")
}

func (p *process) serveAPI(request Request) Response {
	c, path := p.node.cluster, request.URL.Path
	who, authentic := p.user(request, p.file("client-ca-file"))
	switch {
	case !authentic, who.name == "" && p.flag("anonymous-auth") == "false":
		return status(http.StatusUnauthorized, "Unauthorized")
	case path == "/version":
		return Response{http.StatusOK, `{"gitVersion": "` + version + `"}`}
	case p.reachesEtcd() != nil:
		return status(http.StatusInternalServerError, "[-]etcd failed: reason withheld")
	case isProbe(request.URL):
		return Response{http.StatusOK, "ok"}
	}
	if c.InterceptAPI != nil {
		if answer := c.InterceptAPI(request); answer != nil {
			return *answer
		}
	}
	switch {
	case !p.authorizes(request, who):
		return status(http.StatusInternalServerError, "https://127.0.0.1:1/revoked-by-k8spki: connection refused")
	case path == "/metrics" && who.isAdmin():
		return p.metrics()
	case path == "/api" && who.name != "":
		return Response{http.StatusOK, `{"versions": ["v1"]}`}
	case !who.isAdmin():
		return status(http.StatusForbidden, fmt.Sprintf("forbidden: User %q cannot %s path %q", who.name, request.Method, path))
	}
	c.runControllers(path)
	answer := c.serveObjects(request)
	if request.Method == http.MethodPatch && answer.Status == http.StatusOK && strings.Contains(path, "/secrets/") {
		c.heads[path] = headOf(p.secretKeys()[0])
	}
	return answer
}
