package node_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func TestALeaseHasOneHolderUntilItLapses(t *testing.T) {
	t.Parallel()
	n := newMachine(t, nil)
	try := func(owner string, verb node.LeaseVerb, want bool) {
		t.Helper()
		fixture.Equal(t, fmt.Sprint(owner, "'s ", verb), n.ends(0, node.LeaseScript(verb, owner, 30*time.Second)).stdout == node.LeaseIsYours, want)
	}
	try("a", node.TakeLease, true)
	try("b", node.LookAtLease, false)
	try("b", node.TakeLease, false)
	try("b", node.ReleaseLease, false)
	try("a", node.RenewLease, true)
	past := time.Now().Add(-time.Minute)
	fixture.OK(t, os.Chtimes(n.root+"/run/k8spki-rollout/owner", past, past))
	try("b", node.LookAtLease, true)
	try("b", node.RenewLease, false)
	try("b", node.TakeLease, true)
	try("a", node.RenewLease, false)
	try("b", node.ReleaseLease, true)
	try("a", node.RenewLease, false)
	try("a", node.TakeLease, true)
}

// The real curl runs here, against a server on loopback.
func TestRequestsAndChecksArriveAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	n, cluster := newMachine(t, nil), fixture.NewCluster()
	serving := fixture.Sign(cluster[profile.ClusterCA], pki.Spec{CommonName: "server", Usage: pki.Server, Names: fixture.Must(input.ParseSANs([]string{"127.0.0.1", "fd00::1", fixture.Host}))})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.WriteHeader(http.StatusConflict)
		for _, client := range request.TLS.PeerCertificates[:min(1, len(request.TLS.PeerCertificates))] {
			_, _ = fmt.Fprintf(w, "%s|%s|%s|%s", client.Subject.CommonName, request.RequestURI, request.Header.Get("Content-Type"), fixture.Must(io.ReadAll(request.Body)))
		}
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert, Certificates: []tls.Certificate{fixture.Must(tls.X509KeyPair([]byte(serving.Certs.PEM()), []byte(serving.Key.PEM())))}}
	server.StartTLS()
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	n.put(pkiDir+"ca.crt", cluster[profile.ClusterCA].Certs.PEM())
	n.put(node.AdminKubeconfig, cluster.Kubeconfig("admin").Raw)
	n.withStaticPod("kube-apiserver", "advertise-address=127.0.0.1", "secure-port="+port)
	fixture.OK(t, os.Remove(n.bin+"/curl"))
	_, s := n.observe(controlPlaneQuestions())

	const path, body = "/api/{a,b}?c=[1]&d=$HOME", "@file {{ '$(id)' `id` \\n %s }}\n"
	request := s.APIRequest("PATCH", path)
	request.Body, request.ContentType = body, "application/merge-patch+json"
	status, got, _, err := node.ParseResponse(n.ends(0, request.Script()).stdout)
	fixture.OK(t, err)
	fixture.Equal(t, "the answer", fmt.Sprint(status, " ", got), "409 kubernetes-admin|"+path+"|application/merge-patch+json|"+body+"\n")

	api, other := s.Service("kube-apiserver"), node.Pin(cluster[profile.ClusterCA].Certs[0])
	either := api.ServedCheck("tls-cert-file", other)
	either.Pins = append(either.Pins, node.Pin(serving.Certs[0]))
	checks := []node.Check{s.NameCheck(fixture.Host), s.NameCheck("fd00::1"), s.NameCheck("other.example.com"), either, api.ServedCheck("tls-cert-file", other), s.AdminCheck()}
	fixture.OK(t, s.Complete(n.ends(0, s.FollowUp(checks)).stdout))
	var outcomes []int
	for _, check := range checks {
		outcomes = append(outcomes, s.Outcomes[check.ID()])
	}
	fixture.Equal(t, "the outcomes", outcomes, []int{node.Passed, node.Passed, 60, node.Passed, node.OtherKey, 22})
	fixture.Equal(t, "the files left behind", len(fixture.Must(os.ReadDir(n.root+"/run/k8spki-rollout"))), 0)
}
