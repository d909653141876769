package fakecluster

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const (
	// TokenType is that of a Secret with a service account's token.
	TokenType = "kubernetes.io/service-account-token"
	// Authentication is the ConfigMap in which API servers publish their client CAs.
	Authentication = "kube-system/extension-apiserver-authentication"
)

// leadingController is the controller manager that leads. It stays the leader for as long as it works.
func (c *Cluster) leadingController() *process {
	if c.leader.works() == nil && c.leader.node.isUp() {
		return c.leader
	}
	// A leader that restarts loses the lease to a controller manager that was waiting for it.
	c.leader = nil
	for _, n := range c.machines() {
		if p := n.processes[controllerManager]; p.works() == nil && (c.leader == nil || p.pid < c.leader.pid) {
			c.leader = p
		}
	}
	return c.leader
}

// runControllers brings up to date the kind of object at a path. They act at once, but only when someone looks.
func (c *Cluster) runControllers(at string) {
	switch kind := objectPath.FindStringSubmatch(at); {
	case kind == nil:
	case kind[3] == "nodes":
		c.updateNodes()
	case kind[3] == "configmaps":
		c.publishClientCAs()
		c.publishRootCA()
	case kind[3] == "secrets":
		c.signTokens()
	default:
		c.updateWorkloads()
	}
}

// updateNodes takes a Node for Ready while its kubelet reaches the API. One that no machine ever reported for stays as it is.
func (c *Cluster) updateNodes() {
	reported := map[string]bool{}
	for _, n := range c.machines() {
		p := n.processes[kubelet]
		if !p.runs() || p.kubeconfig.server == "" || p.kubeconfig.token != "" || p.kubeconfig.reachesAPI() != nil {
			continue
		}
		p.register()
		p.reportStatus()
		reported[nodePath(p.nodeName())] = true
	}
	for _, path := range c.List("/api/v1/nodes") {
		if !reported[path] && c.objects[path].Text("status", "nodeInfo", "kubeletVersion") != "" {
			c.Patch(path, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
		}
	}
}

// publishClientCAs adds CAs to the ConfigMap and never removes one, as real API servers do.
func (c *Cluster) publishClientCAs() {
	for _, n := range c.machines() {
		if p := n.processes[apiServer]; p.runs() {
			for _, flag := range []string{"client-ca-file", "requestheader-client-ca-file"} {
				published := c.objects[pathOf("configmaps", Authentication)].Text("data", flag)
				for _, ca := range certificates(p.file(flag)) {
					if !slices.ContainsFunc(certificates(published), ca.Equal) {
						published += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw}))
						c.SetConfigMap(Authentication, flag, published)
					}
				}
			}
		}
	}
}

func (c *Cluster) publishRootCA() {
	if leader := c.leadingController(); leader != nil {
		for _, namespace := range c.List("/api/v1/namespaces") {
			c.SetConfigMap(path.Base(namespace)+"/kube-root-ca.crt", "ca.crt", leader.file("root-ca-file"))
		}
	}
}

// signTokens never replaces a token, unless it was emptied.
func (c *Cluster) signTokens() {
	leader := c.leadingController()
	for _, path := range c.List("/api/v1/secrets") {
		if object := c.objects[path]; leader != nil && object.Text("type") == TokenType {
			data := map[string]string{"ca.crt": encode(leader.file("root-ca-file"))}
			if object.Text("data", "token") == "" {
				data["token"] = encode(Token(leader.file("service-account-private-key-file")))
			}
			c.Patch(path, `{"data": `+toJSON(data)+`}`)
		}
	}
}

// Token is a service account's, as far as to name the key in PEM that signs it.
func Token(key string) string {
	id := sha256.Sum256(fixture.Must(x509.MarshalPKIXPublicKey(fixture.Must(pki.ParseKey(key)).Public())))
	encode := base64.RawURLEncoding.EncodeToString
	return strings.Join([]string{encode(fmt.Appendf(nil, `{"kid":%q}`, encode(id[:]))), "e30", "signature"}, ".")
}
