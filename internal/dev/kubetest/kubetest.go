// Package kubetest gives tests of plain Go a real control plane on loopback, and a kube.Client for it.
package kubetest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const address = "127.0.0.1"

// Cluster is one control plane.
type Cluster struct {
	CAs  fixture.Cluster
	Node *controlplane.Node

	t     testing.TB
	admin *http.Client
}

// Start runs components, in their starting order, until the test ends.
func Start(t testing.TB, components ...string) *Cluster {
	t.Helper()
	return StartWith(t, func(*controlplane.Node) {}, components...)
}

// StartWith is Start for a node that prepare has changed, once it has its files.
func StartWith(t testing.TB, prepare func(*controlplane.Node), components ...string) *Cluster {
	t.Helper()
	c := &Cluster{CAs: fixture.NewCluster(), t: t}
	port := fixture.Must(controlplane.FreePort(t.Context()))
	files := fixture.Must(bundle.Build(c.request(port)))
	c.Node = &controlplane.Node{Name: "node-1", Address: address, Root: t.TempDir(), Flags: files.Flags()}
	for _, file := range files.Files {
		fixture.OK(t, os.MkdirAll(filepath.Dir(c.Node.Path(file.Path)), 0o700))
		fixture.OK(t, os.WriteFile(c.Node.Path(file.Path), []byte(file.Content), 0o600))
	}
	prepare(c.Node)
	running, err := controlplane.Start(context.WithoutCancel(t.Context()), port, []*controlplane.Node{c.Node}, components...)
	t.Cleanup(running.Stop)
	fixture.OK(t, err)
	c.admin = c.HTTP(profile.ClusterCA, "super-admin")
	return c
}

// request is a control plane's bundle, whose certificates and kubeconfigs lead to loopback.
func (c *Cluster) request(port int) bundle.Request {
	request := c.CAs.Node(layout.ControlPlane)
	for i, cert := range request.Certificates {
		if cert.Profile == profile.APIServerCert {
			row := fixture.Must(profile.Lookup(cert.Profile, profile.Leaf))
			leaf := fixture.Sign(c.CAs[row.Signer], fixture.Must(row.Spec(profile.Inputs{SANs: input.Known([]string{address})})))
			request.Certificates[i].CertPEM, request.Certificates[i].KeyPEM = leaf.Certs.PEM(), leaf.Key.PEM()
		}
	}
	for i, file := range request.Kubeconfigs {
		config := c.CAs.Config(file.Profile)
		config.Server = fixture.Must(input.ParseEndpoint(address + ":" + strconv.Itoa(port)))
		request.Kubeconfigs[i].Raw = fixture.Must(config.Encode())
	}
	return request
}

// Trust is the cluster CA.
func (c *Cluster) Trust() pki.Certificates { return c.CAs[profile.ClusterCA].Certs }

// HTTP is a client that trusts a CA, and has a profile's certificate.
func (c *Cluster) HTTP(ca profile.CAName, name string) *http.Client {
	return c.HTTPAs(ca, c.CAs.Issue(name))
}

// HTTPAs is HTTP with any certificate.
func (c *Cluster) HTTPAs(ca profile.CAName, leaf pki.Pair) *http.Client {
	roots := x509.NewCertPool()
	roots.AddCert(c.CAs[ca].Certs[0])
	pair := fixture.Must(tls.X509KeyPair([]byte(leaf.Certs.PEM()), []byte(leaf.Key.PEM())))
	return &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, MaxIdleConnsPerHost: 16,
	}}
}

// Send makes a request as an administrator.
func (c *Cluster) Send(ctx context.Context, request kube.Request) (kube.Response, error) {
	return Send(ctx, c.admin, c.Node.Server(), request)
}

// Send makes a request to the server at a URL.
func Send(ctx context.Context, client *http.Client, server string, request kube.Request) (kube.Response, error) {
	out, err := http.NewRequestWithContext(ctx, request.Method, server+request.Path, strings.NewReader(request.Body))
	if err != nil {
		return kube.Response{}, err
	}
	for name, value := range map[string]string{"Content-Type": request.ContentType, "Accept": request.Accept} {
		if value != "" {
			out.Header.Set(name, value)
		}
	}
	answer, err := client.Do(out)
	if err != nil {
		return kube.Response{}, err
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	return kube.Response{Status: answer.StatusCode, Body: string(body), At: time.Now().UTC().Truncate(time.Second)}, err
}

// Client is a new client, whose waits look again five times a second.
func (c *Cluster) Client() *kube.Client {
	return &kube.Client{
		Servers:  func() []kube.Server { return []kube.Server{{Name: c.Node.Name, Send: c.Send}} },
		Patience: time.Minute, Timeout: 10 * time.Minute,
		Clock: poll.Clock{Now: time.Now, Pause: func(ctx context.Context, d time.Duration) error {
			return poll.Clock{}.Sleep(ctx, d/5)
		}},
	}
}

// Create adds an object, given in YAML, to a collection.
func (c *Cluster) Create(collection, object string) {
	c.t.Helper()
	body := fixture.Must(yaml.YAMLToJSON([]byte(object)))
	_, err := c.Client().Do(c.t.Context(), kube.Request{Method: "POST", Path: collection, Body: string(body), ContentType: kube.JSON})
	fixture.OK(c.t, err)
}

// Await repeats try until it succeeds.
func (c *Cluster) Await(try func() error) {
	c.t.Helper()
	fixture.OK(c.t, controlplane.Poll(c.t.Context(), 2*time.Minute, try))
}
