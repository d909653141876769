package e2e

import (
	"crypto/tls"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// shell runs commands that have to succeed, with further environment variables.
func shell(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	text, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, text[max(0, len(text)-3000):])
	}
	return string(text)
}

const (
	day    = 24 * time.Hour
	pkiDir = "/etc/kubernetes/pki/"
)

// arguments are a module block's, as HCL.
type arguments map[string]string

// cluster is two control planes and a worker, with changes.
func cluster(changes ...arguments) string {
	all := arguments{
		"source": "MODULE", "cluster_name": `"prod"`, "endpoint": `"api.example.com"`, "init_node": `"cp-1"`,
		"control_planes": `{ cp-1 = { addresses = ["192.0.2.11"] }, cp-2 = { addresses = ["192.0.2.12"] } }`,
		"workers":        `{ w-1 = { addresses = ["192.0.2.21"] } }`,
	}
	for _, change := range changes {
		maps.Copy(all, change)
	}
	return block(all) + acctest.ExposeModule
}

func block(all arguments) string {
	text := "module \"cluster\" {\n"
	for _, name := range slices.Sorted(maps.Keys(all)) {
		text += name + " = " + all[name] + "\n"
	}
	return text + "}\n"
}

// only keeps the actions whose address holds a text.
func only(actions acctest.Actions, text string) acctest.Actions {
	kept := maps.Clone(actions)
	maps.DeleteFunc(kept, func(address, _ string) bool { return !strings.Contains(address, text) })
	return kept
}

// checkServes asserts that a node has the module's files, and that its API server has loaded them.
func checkServes(t *testing.T, node *controlplane.Node, module acctest.Module) {
	t.Helper()
	onDisk := consumer.Read(t, node.Path("/etc"))
	for path, content := range module.Files[node.Name] {
		fixture.SameSecret(t, node.Name+path, onDisk[strings.TrimPrefix(path, "/etc")].Content, content)
	}
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} // the certificate is compared instead
	connection := fixture.Must(dialer.DialContext(t.Context(), "tcp", strings.TrimPrefix(node.Server(), "https://")))
	served, _ := connection.(*tls.Conn)
	fixture.Equal(t, node.Name+" serves", pki.Certificates(served.ConnectionState().PeerCertificates).PEM(), module.Files[node.Name][pkiDir+"apiserver.crt"])
	fixture.OK(t, connection.Close())
}
