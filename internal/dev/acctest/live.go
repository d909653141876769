package acctest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// Module is the outputs of the cluster module.
type Module struct {
	UserData       map[string]string                `json:"user_data"`
	UserDataBase64 map[string]string                `json:"user_data_base64"`
	Files          map[string]map[string]string     `json:"files"`
	RenewScripts   map[string]string                `json:"renew_scripts"`
	Fingerprints   map[string]string                `json:"fingerprints"`
	Preflight      map[string][]string              `json:"ignore_preflight_errors"`
	Flags          map[string]controlplane.Flags    `json:"flags"`
	KubesprayVars  json.RawMessage                  `json:"kubespray_vars"`
	Paths          map[string][]string              `json:"paths"`
	IssuerFlags    []string                         `json:"issuer_flags"`
	OIDC           struct{ Discovery, JWKS string } `json:"oidc"`
	Admin          string                           `json:"admin_kubeconfig"`
	Server         string                           `json:"server"`
	CAHash         string                           `json:"ca_cert_hash"`
	NextRenewAt    string                           `json:"next_renew_at"`
	ExpiresAt      string                           `json:"expires_at"`
	CAs            map[string]struct {
		Cert    string `json:"cert_pem"`
		Key     string `json:"private_key_pem"`
		KeyURI  string `json:"key_uri"`
		Trusted string `json:"trusted_ca_pem"`
	} `json:"cas"`
	AccountKey struct {
		Public  string `json:"public_key_pem"`
		Private string `json:"private_key_pem"`
		JWKS    string `json:"jwks"`
	} `json:"service_account_key"`
}

// Module reads what ExposeModule or ExposeWholeModule exposes.
func (c *Case) Module() Module {
	c.t.Helper()
	return Output[Module](c, "cluster")
}

// Unpack writes a node's user-data into root.
func (m Module) Unpack(t *testing.T, name, address, root string) *controlplane.Node {
	t.Helper()
	fixture.OK(t, controlplane.Unpack(m.UserDataBase64[name], root))
	return &controlplane.Node{Name: name, Address: address, Root: root, Flags: m.Flags[name]}
}

// Boot starts components on nodes until the test ends.
func Boot(t *testing.T, port int, nodes []*controlplane.Node, components ...string) {
	t.Helper()
	cluster, err := controlplane.Start(t.Context(), port, nodes, components...)
	t.Cleanup(cluster.Stop)
	fixture.OK(t, err)
}

// Kubeconfig is the path of a kubeconfig file.
type Kubeconfig string

// SaveKubeconfig writes a kubeconfig to a scratch file.
func SaveKubeconfig(t *testing.T, text string) Kubeconfig {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	fixture.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return Kubeconfig(path)
}

// Try runs kubectl.
func (k Kubeconfig) Try(t *testing.T, input string, args ...string) (string, error) {
	t.Helper()
	return controlplane.Kubectl(t.Context(), string(k), input, args...)
}

// Must runs a kubectl command that has to succeed.
func (k Kubeconfig) Must(t *testing.T, input string, args ...string) string {
	t.Helper()
	text, err := k.Try(t, input, args...)
	fixture.OK(t, err)
	return text
}

// WhoAmI asks the API server for the user's name.
func (k Kubeconfig) WhoAmI(t *testing.T, args ...string) (string, error) {
	t.Helper()
	return k.Try(t, "", append(args, "auth", "whoami", "--output=jsonpath={.status.userInfo.username}")...)
}

// LiveAPI boots etcd and an API server from the module, for tests that need a cluster to apply to.
func LiveAPI(t *testing.T) (Module, Kubeconfig) {
	t.Helper()
	c, port := New(t, tfrun.Terraform), fixture.Must(controlplane.FreePort(t.Context()))
	c.Config(ExposeModule, fmt.Sprintf(`module "cluster" {
		source         = MODULE
		cluster_name   = "live"
		endpoint       = "127.0.0.1:%d"
		api_port       = %[1]d
		control_planes = { cp-1 = { addresses = ["127.0.0.1"] } }
		init_node      = "cp-1"
	}`, port))
	c.Must("apply", "-auto-approve")
	module := c.Module()
	node := module.Unpack(t, "cp-1", "127.0.0.1", t.TempDir())
	Boot(t, port, []*controlplane.Node{node}, controlplane.Etcd, controlplane.APIServer)
	fixture.OK(t, node.GrantAdmins(t.Context()))
	return module, SaveKubeconfig(t, module.Admin)
}

// CRD is a stand-in for the definition of a namespaced kind.
type CRD struct {
	Group, Version, Kind string
	// Labels and Schema are YAML flow mappings without their braces.
	Labels, Schema string
}

// Install creates the definition, and waits until it is served.
func (k Kubeconfig) Install(t *testing.T, crd CRD) {
	t.Helper()
	plural := strings.ToLower(crd.Kind) + "s"
	k.Must(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s, labels: {%[5]s}}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
  - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, %[6]s}}}
`, crd.Group, crd.Version, crd.Kind, plural, crd.Labels, crd.Schema), "create", "--filename=-")
	fixture.OK(t, controlplane.Poll(t.Context(), time.Minute, func() error {
		_, err := k.Try(t, "", "get", "--raw=/apis/"+crd.Group+"/"+crd.Version+"/"+plural)
		return err
	}))
}
