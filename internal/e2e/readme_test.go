package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// followsTheREADME does what the README says, in an empty directory. Override files stand for its
// edits of the module block, and one leads its rollout to servers on loopback.
func (n newcomer) followsTheREADME(t *testing.T, engine tfrun.Engine) {
	c := acctest.Installed(t, engine)
	dir, bin, vault := c.Dir, t.TempDir(), storetest.NewVault(t)
	nodes := emptySite(t, c, map[string]string{"10.0.0.11": "cp-1", "10.0.0.21": "worker-1"})
	fixture.OK(t, vault.Root.Sys().Unmount("transit"))
	for name, program := range map[string]string{"terraform": fixture.Program(t, string(engine)), "vault": fixture.Program(t, "vault"), "k8spki": n.command} {
		fixture.OK(t, os.Symlink(program, filepath.Join(bin, name)))
	}
	c.File("override.tf", fmt.Sprintf(`resource "k8spki_rollout" "this" { addresses = { cp-1 = %q, worker-1 = %q } }`, nodes.addressOf("cp-1"), nodes.addressOf("worker-1")))
	env := append(emptyHome(n.home), "PATH="+bin+":"+os.Getenv("PATH"), "TF_CLI_ARGS_apply=-auto-approve -no-color", "XDG_CACHE_HOME="+t.TempDir(),
		"SSH_AUTH_SOCK="+sshtest.Agent(t, nodes.user), "VAULT_ADDR="+vault.Address, "VAULT_TOKEN="+vault.Root.Token(), "DBUS_SESSION_BUS_ADDRESS="+os.DevNull)

	var (
		printed string
		// after has cp-1's files after each apply.
		after []map[string]string
	)
	for i, s := range snippets("README.md") {
		switch {
		case s.language == "terraform" && strings.HasPrefix(s.text, " "):
			c.File(fmt.Sprintf("%02d_override.tf", i), "module \"cluster\" {\n"+s.text+"}\n")
		case s.language == "terraform":
			c.File("main.tf", strings.ReplaceAll(s.text, "/path/to/terraform-provider-k8spki/examples/modules/cluster", n.module))
		// These would run ssh, so they only have their flags read. The command's own tests and those on real nodes run them.
		case s.heading == "A cluster that runs already":
			for _, command := range captures(`(?m)^(k8spki [^#\n]*)`, s.text) {
				fixture.Says(t, shell(t, dir, env, command+" --help"), "Usage:")
			}
		case s.language == "shell" && !strings.HasPrefix(s.text, "make "):
			if printed = shell(t, dir, env, s.text); strings.Contains(s.text, "terraform apply") {
				fixture.OK(t, nodes.Works())
				after = append(after, nodes.Nodes["cp-1"].Files(pkiDir))
			}
		case s.language == "text":
			fixture.Says(t, printed, s.text)
		}
	}

	if len(after) != 3 {
		t.Fatalf("the README has %d applies, want the first, a new name and a rotation", len(after))
	}
	first, renamed, rotated := after[0], after[1], after[2]
	admin := fixture.Must(kubeconfig.Parse(c.Read("admin.conf")))
	fixture.Equal(t, "user and days", fmt.Sprint(admin.Chain[0].Subject.CommonName, " ", int(time.Until(admin.Chain[0].NotAfter).Round(day)/day)), "kubernetes-admin 365")
	fixture.Equal(t, "the first CA", first[pkiDir+"ca.crt"], admin.Trusted.PEM())
	fixture.Says(t, strings.Join(fixture.Must(pki.ParseCertificates(renamed[pkiDir+"apiserver.crt"]))[0].DNSNames, " "), "lb.example.com")
	fixture.Equal(t, "etcd's certificate after the new name", renamed[pkiDir+"etcd/server.crt"], first[pkiDir+"etcd/server.crt"])
	fixture.Omits(t, rotated[pkiDir+"ca.crt"], first[pkiDir+"ca.crt"])
	fixture.Equal(t, "the worker's CA", nodes.Nodes["worker-1"].Read(pkiDir+"ca.crt"), c.Read("ca.crt"))
	fixture.Omits(t, c.Read(acctest.StateFile), "PRIVATE KEY", "client-key-data")
	fixture.Says(t, c.Read("alice.conf"), "credential", "hashivault://prod-cluster")
}
