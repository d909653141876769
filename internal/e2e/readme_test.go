package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// followsTheREADME does what the README says, in an empty directory. Override files stand for its
// edits of the module block, and one leads its rollout to servers on loopback.
func (n newcomer) followsTheREADME(t *testing.T, engine tfrun.Engine) {
	c := acctest.Installed(t, engine)
	dir, bin, vault := c.Dir, t.TempDir(), storetest.NewVault(t)
	nodes := bareSite(t, c, map[string]string{"10.0.0.11": "cp-1", "10.0.0.21": "worker-1"})
	fixture.OK(t, vault.Root.Sys().Unmount("transit"))
	fixture.OK(t, os.Symlink(fixture.Program(t, string(engine)), filepath.Join(bin, "terraform")))
	fixture.OK(t, os.Symlink(fixture.Program(t, "vault"), filepath.Join(bin, "vault")))
	route := fmt.Sprintf(`resource "k8spki_rollout" "this" { addresses = { cp-1 = %q, worker-1 = %q } }`,
		nodes.addressOf("cp-1"), nodes.addressOf("worker-1"))
	// delivered has cp-1's certificates after each delivery to it.
	var delivered []string
	cp := nodes.Nodes["cp-1"]
	nodes.InterceptAnswer = func(n *fakecluster.Node, script fakecluster.Script, _ *rollout.Result) error {
		if n == cp && script.Name == "apply" {
			delivered = append(delivered, "")
			for path, content := range cp.Files(pkiDir) {
				if strings.HasSuffix(path, ".crt") {
					delivered[len(delivered)-1] += content
				}
			}
		}
		return nil
	}
	env := append(emptyHome(n.home), "PATH="+bin+":"+os.Getenv("PATH"), "TF_CLI_ARGS_apply=-auto-approve -no-color",
		"SSH_AUTH_SOCK="+sshtest.Agent(t, nodes.user), "VAULT_ADDR="+vault.Address, "VAULT_TOKEN="+vault.Root.Token(), "DBUS_SESSION_BUS_ADDRESS="+os.DevNull)

	var config, edit, commands, printed string
	for i, s := range snippets("README.md") {
		switch {
		case s.language == "terraform" && strings.HasPrefix(s.text, " "):
			edit = fmt.Sprintf("%02d_override.tf", i)
			c.File(edit, "module \"cluster\" {\n"+s.text+"}\n")
		case s.language == "terraform":
			config += strings.ReplaceAll(s.text, "/path/to/terraform-provider-k8spki/examples/modules/cluster", n.module)
			if c.File("main.tf", config); strings.Contains(s.text, "k8spki_rollout") {
				c.File("override.tf", route)
			}
		case s.language == "shell" && !strings.HasPrefix(s.text, "make "):
			commands, printed = s.text, shell(t, dir, env, s.text)
		case s.language == "text":
			fixture.Says(t, printed, strings.Split(s.text, "…")...)
		}
	}
	for _, step := range [][2]string{{"trust", "sign"}, {"sign", "finish"}} {
		c.File(edit, strings.Replace(c.Read(edit), step[0], step[1], 1))
		shell(t, dir, env, commands)
	}

	booted, rest := consumer.CloudInit(t, c.Read("cp-1.yaml"))
	fixture.Says(t, rest, "/etc/kubernetes/kubeadm.sh")
	if len(delivered) != 5 {
		t.Fatalf("cp-1 had %d deliveries, want a new name, a renewal and three phases", len(delivered))
	}
	renewed := delivered[1]
	fixture.Says(t, renewed, booted[pkiDir+"ca.crt"].Content, booted[pkiDir+"etcd/peer.crt"].Content)
	fixture.Omits(t, renewed, booted[pkiDir+"apiserver.crt"].Content, booted[pkiDir+"etcd/server.crt"].Content)
	var names []string
	for _, cert := range fixture.Must(pki.ParseCertificates(renewed)) {
		names = append(names, cert.DNSNames...)
	}
	fixture.Says(t, strings.Join(names, " "), "lb.example.com")
	for file, want := range map[string]string{"admin.conf": "kubernetes-admin 365", "colleague.conf": "colleague 7"} {
		cert := fixture.Must(kubeconfig.Parse(c.Read(file))).Chain[0]
		fixture.Equal(t, "user and days", fmt.Sprint(cert.Subject.CommonName, " ", int(time.Until(cert.NotAfter).Round(day)/day)), want)
	}
	fixture.Equal(t, "the worker's CA", nodes.Nodes["worker-1"].Read(pkiDir+"ca.crt"), fixture.Must(kubeconfig.Parse(c.Read("admin.conf"))).Trusted.PEM())
	fixture.OK(t, nodes.Works())
	fixture.Omits(t, delivered[4], booted[pkiDir+"ca.crt"].Content)
	fixture.Equal(t, "CA keys in state", caKeysInState(c), nil)
}
