package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// The release's own provider and scripts bring the nodes to where today's code finds them.
func TestNodesThatAReleaseRenewedAreTakenUpAsTheyAre(t *testing.T) {
	t.Parallel()
	const commit = "37c54779d7adfc20e4c27892906a5e5d815b93b9"
	config := string(fixture.Must(os.ReadFile(filepath.Join("testdata/releases", commit, "rollout/main.tf"))))
	today := buildToday(t)
	then, releasedModule := buildRelease(t, commit)
	for origin, step := range map[string]struct{ released, next string }{
		"formed":     {"life=300d", "phase=trust"},
		"on-node":    {"phase=trust", "phase=sign"},
		"taken-over": {"phase=trust", "phase=sign"},
	} {
		t.Run(origin, func(t *testing.T) {
			t.Parallel()
			c := acctest.Installed(t, tfrun.Terraform)
			nodes, bastion := releasedSite(t, c, origin)
			use := func(provider, module string) {
				fixture.OK(t, c.UseMirrors(provider))
				c.File("main.tf", strings.ReplaceAll(config, "MODULE", module))
				c.Init("-upgrade")
			}
			apply := func(args ...string) []string {
				t.Helper()
				nodes.Events()
				c.Must(append([]string{"apply", "-auto-approve"}, args...)...)
				fixture.OK(t, nodes.Works())
				return nodes.Events()
			}
			use(then, releasedModule)
			if origin == "taken-over" {
				apply()
			} else {
				apply("-var=init_node=cp-1")
			}
			c.Env = append(c.Env, "TF_VAR_"+step.released)
			fixture.Says(t, strings.Join(apply(), "\n"), "restart cp-2 kube-scheduler", "restart w-1 kubelet")
			files := func() map[string]string { return nodes.Files("/etc", "/var/lib/kubelet") }
			renewed := files()
			untouched := func(when string, events []string) {
				t.Helper()
				fixture.Equal(t, "restarts "+when, fakecluster.Only(events, "restart"), nil)
				fixture.SameSecrets(t, "the nodes' files "+when, files(), renewed)
			}

			use(today, releasedModule)
			connections := bastion.Connections.Load()
			c.Settled()
			fixture.Equal(t, "connections of an idle plan", bastion.Connections.Load(), connections)
			c.Must("state", "rm", theRollout)
			events := apply()
			fixture.Says(t, strings.Join(events, "\n"), "observe cp-1", "observe cp-2", "observe w-1")
			untouched("of a new rollout with the released module", events)

			use(today, checkout.Module())
			untouched("with today's module", apply())
			fixture.Says(t, strings.Join(apply("-var="+step.next), "\n"), "restart cp-2 kube-apiserver", "restart w-1 kubelet")
		})
	}
}

// releasedSite has the machines of the release's configuration, and sets its variables.
func releasedSite(t *testing.T, c *acctest.Case, origin string) (*fakecluster.Cluster, *sshtest.Host) {
	t.Helper()
	nodes, user := fakecluster.New(t), sshtest.Ed25519()
	nodes.Clock = time.Now
	names := map[string]string{
		"192.0.2.1": "etcd-1", "192.0.2.2": "etcd-2", "192.0.2.3": "etcd-3", "192.0.2.11": "cp-1", "192.0.2.12": "cp-2",
		"192.0.2.21": "w-1", "192.0.2.31": "general/192.0.2.31",
	}
	for address, name := range names {
		nodes.Machine(name, address)
	}
	if origin == "taken-over" {
		first := nodes.Nodes["cp-1"]
		first.KubeadmInit("kind: ClusterConfiguration\ncontrolPlaneEndpoint: api.example.com:6443\napiServer: {certSANs: [lb.example.com]}")
		nodes.Nodes["cp-2"].KubeadmJoinControlPlane(first)
		nodes.Nodes["w-1"].KubeadmJoin()
		nodes.Nodes["general/192.0.2.31"].KubeadmJoin()
		fixture.OK(t, os.CopyFS(c.Dir+"/pki", os.DirFS(first.Root+pkiDir)))
	}
	bastion := sshtest.Fleet(t, sshtest.Settings{HostKeys: []sshtest.Key{sshtest.Ed25519()}, Users: []sshtest.Key{user}}, nodes, names)
	c.Env = append(c.Env, "TF_VAR_ssh_key="+user.PEM(), "TF_VAR_bastion="+bastion.Address, "TF_VAR_origin="+origin)
	return nodes, bastion
}
