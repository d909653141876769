package fakecluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
)

// authorizes is false for a user or a certificate that the API server's authorization file names. Real servers judge its expressions, in package revocation.
func (p *process) authorizes(request Request, who subject) bool {
	file := p.file("authorization-config")
	name := `\"` + cmp.Or(request.Header.Get("Impersonate-User"), who.name) + `\"`
	return !strings.Contains(file, name) && (request.shown == "" || !strings.Contains(file, fmt.Sprintf("%x", sha256.Sum256(certificates(request.shown)[0].Raw))))
}

// reloadEncryption is what the API server does once a minute, if it is told to.
func (p *process) reloadEncryption() {
	if path := p.flag("encryption-provider-config"); p.flag("encryption-provider-config-automatic-reload") == "true" && p.read(path) != "" {
		p.loaded[path] = p.read(path)
	}
}

func (p *process) metrics() Response {
	p.reloadEncryption()
	return Response{http.StatusOK, fmt.Sprintf("apiserver_encryption_config_controller_last_config_info{hash=\"sha256:%x\"} 1\n", sha256.Sum256([]byte(p.file("encryption-provider-config"))))}
}

func (p *process) secretKeys() []encryption.Key {
	return fixture.Must(encryption.Parse(p.file("encryption-provider-config"))).Keys("secrets")
}

// headOf begins a value in etcd that is under a key.
func headOf(key encryption.Key) string {
	if key.Name == "" {
		return ""
	}
	return "k8s:enc:" + key.Kind + ":v1:" + key.Name + ":"
}

// StoredSecrets has, by path, how each Secret begins in etcd. That is empty for plain text.
func (c *Cluster) StoredSecrets() map[string]string {
	stored := map[string]string{}
	for _, path := range c.List("/api/v1/secrets") {
		stored[path] = c.heads[path]
	}
	return stored
}

// SecretsReadable names an API server that cannot read a Secret, or what another server would write.
func (c *Cluster) SecretsReadable() error {
	heads := slices.Collect(maps.Values(c.StoredSecrets()))
	servers := slices.DeleteFunc(c.machines(), func(n *Node) bool { return !n.processes[apiServer].runs() })
	for _, n := range servers {
		heads = append(heads, headOf(n.processes[apiServer].secretKeys()[0]))
	}
	for _, n := range servers {
		for _, head := range heads {
			if !slices.ContainsFunc(n.processes[apiServer].secretKeys(), func(key encryption.Key) bool { return headOf(key) == head }) {
				return fmt.Errorf("%s cannot read a Secret that begins with %q", n.Name, head)
			}
		}
	}
	return nil
}

// serveRange is etcd's, for Secrets.
func (c *Cluster) serveRange(body string) Response {
	type pair struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	var (
		asked struct {
			Key   []byte
			Limit int
		}
		pairs []pair
	)
	must(json.Unmarshal([]byte(body), &asked))
	for _, path := range c.List("/api/v1/secrets") {
		parts := objectPath.FindStringSubmatch(path)
		if key := "/registry/secrets/" + parts[2] + "/" + parts[4]; key >= string(asked.Key) && len(pairs) < asked.Limit {
			pairs = append(pairs, pair{[]byte(key), []byte(c.heads[path] + "k8s\x00data")})
		}
	}
	return Response{http.StatusOK, `{"header":{},"kvs":` + toJSON(pairs) + "}"}
}
