package rollout

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// machine is a directory in which the real scripts run.
type machine struct {
	t     *testing.T
	root  string
	files layout.Layout
}

func newMachine(t *testing.T) machine { return machine{t, t.TempDir(), layout.Kubeadm()} }

func (m machine) put(path, content string) {
	m.t.Helper()
	fixture.OK(m.t, os.MkdirAll(filepath.Dir(m.root+path), 0o700))
	fixture.OK(m.t, os.WriteFile(m.root+path, []byte(content), 0o600))
}

func (m machine) run(name string, values vars) string {
	m.t.Helper()
	command := exec.CommandContext(m.t.Context(), "sh")
	command.Env, command.Stdin = append(os.Environ(), "K8SPKI_ROOT="+m.root), strings.NewReader(compose(name, (&wanted{files: m.files}).withPaths(values), "common", name))
	output, err := command.CombinedOutput()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return string(output)
}

func TestALeaseHasOneHolderUntilItLapses(t *testing.T) {
	m := newMachine(t)
	try := func(owner, verb, want string) {
		t.Helper()
		fixture.Equal(t, owner+"'s "+verb, strings.TrimSpace(m.run("lease", vars{"verb": verb, "owner": owner, "life": "30"})), want)
	}
	try("a", "take", "held")
	try("b", "look", "")
	try("b", "take", "")
	try("b", "release", "")
	try("a", "renew", "held")
	past := time.Now().Add(-time.Minute)
	fixture.OK(t, os.Chtimes(m.root+"/run/k8spki-rollout/owner", past, past))
	try("b", "look", "held")
	try("b", "renew", "")
	try("b", "take", "held")
	try("a", "renew", "")
	try("b", "release", "held")
	try("a", "renew", "")
	try("a", "take", "held")
}

func TestASurveyTellsWhoANodeIsAndPrintsNoKey(t *testing.T) {
	m, cluster := newMachine(t), fixture.NewCluster()
	if found := parseFacts(m.run("survey", vars{"role": "worker"})); !found.empty() || found.name() != "" {
		t.Errorf("an empty machine has the facts %v", found.values)
	}

	embedded, own := cluster.Config(profile.KubeletConfig), cluster.Issue(profile.KubeletConfig)
	m.put("/etc/kubernetes/pki/ca.crt", embedded.Trusted.PEM())
	m.put("/etc/kubernetes/kubelet.conf", fixture.Must(embedded.Encode()))
	m.put("/var/lib/kubelet/pki/kubelet-client-current.pem", own.Certs.PEM()+own.Key.PEM())
	for flags, want := range map[string]pki.Certificates{"": own.Certs, "--rotate-certificates=false": embedded.Chain} {
		m.put("/var/lib/kubelet/kubeadm-flags.env", flags)
		output := m.run("survey", vars{"role": "worker"})
		found := parseFacts(output)
		fixture.Equal(t, "the kubelet's certificate", found.certs("kubelet").PEM(), want.PEM())
		fixture.Equal(t, "the name", found.name(), "node-1")
		fixture.Equal(t, "the trust", found.trust().PEM(), embedded.Trusted.PEM())
		fixture.Omits(t, output, append(fixture.Traces(own.Key.PEM()), fixture.Traces(embedded.Key.PEM())...)...)
	}
}

func TestARequestArrivesAsItWasWritten(t *testing.T) {
	m, cluster := newMachine(t), fixture.NewCluster()
	serving := fixture.Sign(cluster[profile.ClusterCA], fixture.Must(fixture.Must(profile.Lookup("server", profile.Leaf)).Spec(profile.Inputs{SANs: input.Known([]string{"127.0.0.1"})})))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.WriteHeader(http.StatusConflict)
		_, _ = fmt.Fprintf(w, "%s|%s|%s|%s", request.TLS.PeerCertificates[0].Subject.CommonName, request.RequestURI, request.Header.Get("Content-Type"), fixture.Must(io.ReadAll(request.Body)))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, Certificates: []tls.Certificate{fixture.Must(tls.X509KeyPair([]byte(serving.Certs.PEM()), []byte(serving.Key.PEM())))}}
	server.StartTLS()
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	m.put("/etc/kubernetes/pki/ca.crt", cluster[profile.ClusterCA].Certs.PEM())
	m.put("/etc/kubernetes/admin.conf", cluster.Kubeconfig("admin").Raw)
	m.put("/etc/kubernetes/manifests/kube-apiserver.yaml", "    - --advertise-address=127.0.0.1\n    - \"--secure-port="+port+"\"\n")

	const path, body = "/api/{a,b}?c=[1]&d=$HOME", "@file {{ '$(id)' `id` \\n %s }}\n"
	output := m.run("api", vars{"method": "PATCH", "path": path, "body": body})
	got, _, _ := strings.Cut(output, "\nk8spki 409 ")
	fixture.Equal(t, "the request", got, "kubernetes-admin|"+path+"|application/merge-patch+json|"+body)
	fixture.Equal(t, "the files left behind", len(fixture.Must(os.ReadDir(m.root+"/run/k8spki-rollout"))), 0)
}

func TestASurveyReadsAnEtcdThatIsKubespraysUnit(t *testing.T) {
	m, cluster := newMachine(t), fixture.NewCluster()
	m.files = layout.Kubespray(layout.Node{})
	const dir = layout.KubesprayEtcdDir
	survey := func() *facts { return parseFacts(m.run("survey", vars{"role": "etcd"})) }
	m.put(dir+"/ca.pem", cluster[profile.EtcdCA].Certs.PEM())
	fixture.Equal(t, "joined before the playbook", survey().joined(), false)

	member := cluster.Issue(profile.EtcdMemberCert).Certs
	m.put(dir+"/member-a.example.com.pem", member.PEM())
	m.put("/etc/etcd.env", "ETCD_NAME=etcd1\nETCD_PEER_CERT_FILE="+dir+"/member-a.example.com.pem\n")
	found := survey()
	fixture.Equal(t, "joined", found.joined(), true)
	fixture.Equal(t, "the name", found.name(), "a.example.com")
	fixture.Equal(t, "the trust", found.trust().PEM(), cluster[profile.EtcdCA].Certs.PEM())
	fixture.Equal(t, "the member's certificate", found.certs("etcd_peer").PEM(), member.PEM())
	fixture.Equal(t, "the member", m.run("etcd", vars{"verb": "list"}), "name etcd1\n")
}
