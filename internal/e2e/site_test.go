package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// cloud hands the machines their user-data in the first apply, as making their VMs would.
const cloud = `
resource "terraform_data" "cloud" {
  provisioner "local-exec" {
    command     = "printf %s \"$FILES\" >user-data.new && mv user-data.new user-data.json"
    environment = { FILES = jsonencode(module.cluster.files) }
  }
}
`

const cloudInitEnded = "/run/cloud-init/result.json"

// site is machines that boot from module.cluster's first user-data, and are reached on loopback.
type site struct {
	*fakecluster.Cluster
	bastion       *sshtest.Host
	user, hostKey sshtest.Key
	// intercept is the test's own Intercept.
	intercept func(*fakecluster.Node, fakecluster.Script) *rollout.Result

	t   *testing.T
	dir string
}

// bareSite has the machine of a node at each host, and no SSH server yet.
func bareSite(t *testing.T, c *acctest.Case, names map[string]string) *site {
	t.Helper()
	s := &site{Cluster: fakecluster.New(t), user: sshtest.Ed25519(), hostKey: sshtest.Ed25519(), t: t, dir: c.Dir}
	s.Clock = time.Now
	for host, name := range names {
		s.Machine(name, host).Write("/run/cloud-init/status.json", "{}")
	}
	c.File("cloud.tf", cloud)
	s.Intercept = func(n *fakecluster.Node, script fakecluster.Script) (*rollout.Result, error) {
		if s.boot(); s.intercept == nil {
			return nil, nil
		}
		return s.intercept(n, script), nil
	}
	return s
}

// newSite is bareSite behind a bastion, and sets the variables ssh_key and bastion.
func newSite(t *testing.T, c *acctest.Case, names map[string]string) *site {
	t.Helper()
	s := bareSite(t, c, names)
	s.bastion = s.serve(names)
	c.Env = append(c.Env, "TF_VAR_ssh_key="+s.user.PEM(), "TF_VAR_bastion="+s.bastion.Address)
	return s
}

func (s *site) serve(names map[string]string) *sshtest.Host {
	s.t.Helper()
	return sshtest.Fleet(s.t, sshtest.Settings{HostKeys: []sshtest.Key{s.hostKey}, Users: []sshtest.Key{s.user}}, s.Cluster, names)
}

// addressOf is that of a server which leads to one node.
func (s *site) addressOf(name string) string { return s.serve(map[string]string{"": name}).Address }

// boot ends cloud-init once there is user-data, and on a pool's member once there is a token too.
func (s *site) boot() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Nodes)), func(name string) bool { return s.Nodes[name].Has(cloudInitEnded) })
	text, err := os.ReadFile(s.dir + "/user-data.json")
	if len(names) == 0 || err != nil {
		return
	}
	var files map[string]map[string]string
	fixture.OK(s.t, json.Unmarshal(text, &files))
	for _, name := range names {
		owner := name
		if strings.Contains(name, "/") {
			if owner = path.Dir(name); s.List("/api/v1/secrets") == nil {
				continue
			}
		}
		s.Nodes[name].Boot(files[owner])
		s.Nodes[name].Write(cloudInitEnded, "{}")
	}
}

// fail has one node's delivery fail and print log, or none's if name is empty.
func (s *site) fail(name string, log func(fakecluster.Script) string) {
	s.intercept = func(n *fakecluster.Node, script fakecluster.Script) *rollout.Result {
		if n.Name != name || script.Name != "apply" {
			return nil
		}
		return &rollout.Result{ExitCode: 1, Stderr: log(script)}
	}
}

func diskFull(fakecluster.Script) string { return "No space left on device" }

func twoNodes() map[string]string {
	return map[string]string{"192.0.2.11": "cp-1", "192.0.2.21": "w-1"}
}
