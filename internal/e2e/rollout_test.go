package e2e

import (
	"archive/zip"
	"context"
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// These tests prove the rollout's wiring. Package rollout tests its order and gates, and package
// nodes its outcome.

const theRollout = "k8spki_rollout.this"

// site is nodes that answer from memory, behind a bastion on loopback.
type site struct {
	*fakecluster.Cluster
	bastion       *sshtest.Host
	user, hostKey sshtest.Key
}

// emptySite has no server yet.
func emptySite() site {
	s := site{Cluster: fakecluster.New(), user: sshtest.Ed25519(), hostKey: sshtest.Ed25519()}
	s.Adopting = true
	return s
}

// newSite names the node at each host, and sets the variables ssh_key and bastion.
func newSite(t *testing.T, c *acctest.Case, names map[string]string) site {
	t.Helper()
	s := emptySite()
	s.bastion = s.serve(t, names)
	c.Env = append(c.Env, "TF_VAR_ssh_key="+s.user.PEM(), "TF_VAR_bastion="+s.bastion.Address)
	return s
}

func (s site) serve(t *testing.T, names map[string]string) *sshtest.Host {
	t.Helper()
	return sshtest.Fleet(t, sshtest.Settings{HostKeys: []sshtest.Key{s.hostKey}, Users: []sshtest.Key{s.user}}, s.Cluster, names)
}

// fail has one node's renewal fail and print log, or none's if name is empty.
func (s site) fail(name string, log func(fakecluster.Script) string) {
	s.Intercept = func(n *fakecluster.Node, script fakecluster.Script) (*rollout.Result, error) {
		if n.Name != name || script.Name != "renew" {
			return nil, nil
		}
		return &rollout.Result{ExitCode: 1, Stderr: log(script)}, nil
	}
}

func diskFull(fakecluster.Script) string { return "No space left on device" }

func siteNames() map[string]string {
	return map[string]string{"192.0.2.11": "cp-1", "192.0.2.21": "w-1", "w-2.example.com": "w-2", "192.0.2.31": "general/192.0.2.31"}
}

// rolledOut is a small cluster and its rollout, with changes to each.
func rolledOut(module, resource arguments) string {
	cluster := arguments{
		"source": "MODULE", "cluster_name": `"prod"`, "endpoint": `"api.example.com"`, "init_node": "null",
		"allow_trust_change": "true", // the first apply makes the roots of a cluster that runs already
		"control_planes":     `{ cp-1 = { addresses = ["192.0.2.11"] } }`, "workers": `{ w-1 = { addresses = ["192.0.2.21"] } }`,
	}
	all := arguments{
		"cluster": "module.cluster.rollout",
		"ssh":     "{ private_key_pem = var.ssh_key, accept_new_host_keys = true, bastion = { host = var.bastion } }",
	}
	maps.Copy(cluster, module)
	maps.Copy(all, resource)
	text := strings.Replace(block(all), `module "cluster"`, `resource "k8spki_rollout" "this"`, 1)
	return `variable "bastion" {}` + "\n" + `variable "ssh_key" { ephemeral = true }` + "\n" + block(cluster) + strings.Replace(text, "lifecycle =", "lifecycle", 1)
}

func fails(t *testing.T, c *acctest.Case, command string, phrases ...string) string {
	t.Helper()
	text, err := c.Run(t.Context(), strings.Fields(command)...)
	fixture.Refused(t, err, phrases...)
	return text
}

func deliveredTo(c *acctest.Case) []string {
	var nodes map[string]json.RawMessage
	_ = json.Unmarshal([]byte(c.Attributes("nodes")[theRollout]), &nodes) // none if there is no rollout
	return slices.Sorted(maps.Keys(nodes))
}

func TestARolloutFromItsFirstApplyToItsEnd(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		s := newSite(t, c, siteNames())
		const vms = `resource "terraform_data" "vms" { input = { named = "w-2.example.com", pool = ["192.0.2.31"] } }`
		module := arguments{"deliver_ca_keys": "true", "worker_pools": "{ general = {} }", "workers": `{ w-1 = { addresses = ["192.0.2.21"] }, w-2 = {} }`}
		resource := arguments{
			"addresses": "{ w-2 = terraform_data.vms.output.named }", "pool_addresses": "{ general = terraform_data.vms.output.pool }", "max_parallel": "1",
		}
		c.Config(vms, rolledOut(module, resource))
		s.fail("w-1", diskFull)
		fails(t, c, "apply -auto-approve", "node w-1 (192.0.2.21)", "No space left on device", "the next apply goes on")
		fixture.Equal(t, "the record of a first apply that failed", deliveredTo(c), nil)
		s.fail("", nil)
		c.Must("apply", "-auto-approve")
		fixture.Equal(t, "the record", deliveredTo(c), []string{"cp-1", "general/192.0.2.31", "w-1", "w-2"})
		connections := s.bastion.Connections.Load()
		fixture.Omits(t, c.Settled(), "Warning")
		s.Events()

		module["extra_sans"] = `["lb.example.com"]`
		c.Config(vms, rolledOut(module, resource))
		plan := c.Plan()
		fixture.Says(t, plan.Text, "cp-1: new files, no restart", "3 unchanged elements hidden")
		fixture.Equal(t, "connections after an idle plan and another", s.bastion.Connections.Load(), connections)
		c.Must("apply", acctest.PlanFile)
		fixture.Equal(t, "deliveries for a new name", s.Deliveries(), []string{"cp-1"})

		module["ca_rotation"] = `{ generation = 1, phase = "trust" }`
		c.Config(vms, rolledOut(module, resource))
		s.fail("w-2", diskFull)
		fixture.Says(t, fails(t, c, "apply -auto-approve", "node w-2"), "cp-1: restarts etcd, kube-apiserver", "short outage")
		s.Events()
		s.fail("", nil)
		c.Must("apply", "-auto-approve")
		fixture.Equal(t, "deliveries after a failure", s.Deliveries(), []string{"w-2", "general/192.0.2.31"})

		module["ca_rotation"] = `{ generation = 1, phase = "sign" }`
		c.Config(vms, rolledOut(module, resource))
		s.fail("w-1", diskFull)
		fails(t, c, "apply -auto-approve", "node w-1")
		keys := c.Attributes("private_key_pem")
		module["ca_rotation"] = `{ generation = 1, phase = "finish" }`
		c.Config(vms, rolledOut(module, resource))
		fails(t, c, "apply -auto-approve -target="+theRollout, "has not reached every node", "terraform destroy -refresh=false")
		fixture.SameSecrets(t, "the keys after an apply that was refused", c.Attributes("private_key_pem"), keys)
		s.Events()
		c.Must("destroy", "-auto-approve", "-refresh=false")
		fixture.Equal(t, "what the destroy did to nodes", s.Events(), nil)
	})
}

func TestARolloutsOtherArguments(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		s := newSite(t, c, siteNames())
		c.Config(rolledOut(nil, arguments{"detect_drift": "true"}))
		c.Apply()

		s.Nodes["w-1"].Drift = "/etc/kubernetes/kubelet.conf"
		c.Plan().Does(acctest.Actions{theRollout: "update"}, "w-1: /etc/kubernetes/kubelet.conf")
		s.Nodes["cp-1"].Drift = "/etc/kubernetes/admin.conf" // between the plan and its apply
		s.Events()
		c.Must("apply", acctest.PlanFile)
		fixture.Equal(t, "deliveries", s.Deliveries(), []string{"cp-1", "w-1"})

		renamed := arguments{"extra_sans": `["lb.example.com"]`}
		c.Config(rolledOut(renamed, arguments{"timeout": `"5m"`, "lifecycle": "{ ignore_changes = [cluster] }"}))
		fixture.Says(t, c.Must("apply", "-auto-approve"), "The rollout is paused")
		fixture.Equal(t, "what a paused rollout did", s.Events(), nil)

		c.Config(rolledOut(renamed, arguments{"lifecycle": "{ ignore_changes = [ssh] }", "detect_drift": "true"}))
		c.Must("apply", "-auto-approve")
		fixture.Equal(t, "deliveries by a route that the plan did not see", s.Deliveries(), []string{"cp-1"})

		c.Config(rolledOut(renamed, arguments{
			"ssh": "null", "command": `["sh", "-c", "echo no way to $K8SPKI_NODE at $K8SPKI_ADDRESS"]`,
			"addresses": `{ w-1 = "i-0; $(true)" }`, "triggers": `{ w-1 = "again" }`,
		}))
		fails(t, c, "apply -auto-approve", "no way to w-1 at i-0; $(true)")

		s.bastion.Stop()
		c.Config(rolledOut(renamed, arguments{"detect_drift": "true"}))
		fixture.Says(t, c.Must("destroy", "-auto-approve"), "Destroy complete")
	})
}

func TestAnInterruptedRolloutKeepsWhatItDid(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	s := newSite(t, c, siteNames())
	c.Config(rolledOut(nil, nil))
	c.Must("apply", "-auto-approve")

	// w-1 is new to the rollout and does not answer, so the rollout is waiting when the interrupt comes.
	c.Config(rolledOut(nil, arguments{"triggers": `{ cp-1 = "again", w-1 = "again" }`}))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s.Intercept = func(n *fakecluster.Node, _ fakecluster.Script) (*rollout.Result, error) {
		if n.Name == "w-1" {
			interrupt()
		}
		return nil, nil
	}
	s.Nodes["w-1"].Facts["busy"] = "yes"
	s.Events()
	text, _ := c.Run(ctx, "apply", "-auto-approve")
	fixture.Says(t, text, "the rollout was interrupted")
	fixture.Equal(t, "deliveries", s.Deliveries(), []string{"cp-1"})
	delete(s.Nodes["w-1"].Facts, "busy")
	c.Must("apply", "-auto-approve")
	fixture.Equal(t, "deliveries of the next apply", s.Deliveries(), []string{"w-1"})
}

// gzipped is how each bundle in the module's rollout output begins.
const gzipped = "H4sIAAAA"

// The real binary runs here, since only its log lines pass through Terraform.
func TestARolloutKeepsAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	mirror := build(t, checkout.Path(), "0.0.1")
	for _, engine := range acctest.Engines() {
		t.Run(string(engine), func(t *testing.T) {
			c := acctest.Installed(t, engine, mirror)
			s := newSite(t, c, siteNames())
			c.Env = append(c.Env, "TF_LOG=TRACE", "TF_LOG_PATH="+c.Dir+"/trace.log")
			module := arguments{"deliver_ca_keys": "true", "worker_pools": "{ general = {} }"}
			c.Config(rolledOut(module, nil))
			shown := c.Must("apply", "-auto-approve")
			secrets := []string{gzipped, "PRIVATE KEY-----", "client-key-data", strings.Split(c.Attribute(`module.cluster.k8spki_bootstrap_token.pool["general"]`, "token"), ".")[1]}
			for _, key := range c.Attributes("private_key_pem") {
				if key != "null" {
					secrets = append(secrets, fixture.Traces(key)...)
				}
			}

			c.Config(rolledOut(module, arguments{"triggers": `{ cp-1 = "again" }`}))
			plan := c.Plan().Does(acctest.Actions{theRollout: "update"})
			s.fail("cp-1", func(script fakecluster.Script) string {
				return "a log that holds " + script.Text[:strings.LastIndex(script.Text, "PRIVATE KEY-----")]
			})
			shown += plan.Text + fails(t, c, "apply "+acctest.PlanFile, "node cp-1")

			log, sshKey := c.Read("trace.log"), strings.Split(s.user.PEM(), "\n")[3:5]
			fixture.Says(t, log, "rollout: cp-1: delivering its files", "rollout: w-1: done")
			fixture.Omits(t, shown+log+storedRollout(t, c), append(secrets, sshKey...)...)
			// The module's own keys are in both, so look for what would be a second copy.
			fixture.Omits(t, c.Read(acctest.StateFile)+unzip(t, filepath.Join(c.Dir, acctest.PlanFile)), append(sshKey, "K8SPKI_RESTART", gzipped)...)
		})
	}
}

// storedRollout is the rollout's attributes and its private state, decoded.
func storedRollout(t *testing.T, c *acctest.Case) string {
	t.Helper()
	var state struct {
		Resources []struct {
			Type      string
			Instances []struct {
				Attributes json.RawMessage
				Private    []byte
			}
		}
	}
	fixture.OK(t, json.Unmarshal([]byte(c.Read(acctest.StateFile)), &state))
	var stored string
	for _, resource := range state.Resources {
		if resource.Type == "k8spki_rollout" {
			var private map[string][]byte
			fixture.OK(t, json.Unmarshal(resource.Instances[0].Private, &private))
			stored = string(resource.Instances[0].Attributes) + string(private["rollout"])
		}
	}
	fixture.Says(t, stored, "delivered_at", "ssh-ed25519")
	return stored
}

func unzip(t *testing.T, path string) string {
	t.Helper()
	archive := fixture.Must(zip.OpenReader(path))
	var all strings.Builder
	for _, file := range archive.File {
		if !strings.HasPrefix(file.Name, "tfconfig/") {
			fixture.Must(io.Copy(&all, fixture.Must(file.Open())))
		}
	}
	fixture.OK(t, archive.Close())
	return all.String()
}

func TestTheRolloutExamples(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	s := newSite(t, c, map[string]string{"10.0.0.11": "cp-1", "10.0.0.12": "cp-2", "10.0.0.13": "cp-3", "10.0.0.21": "worker-1"})
	c.Example("rollout", map[string]string{"provider.tf": text("examples/provider/provider.tf")})
	c.ApplyAsRunning()
	c.Settled()
	fixture.Equal(t, "deliveries", s.Deliveries(), []string{"cp-1", "cp-2", "cp-3", "worker-1"})

	c = acctest.New(t, tfrun.Terraform)
	s = newSite(t, c, map[string]string{"": "cp-1"})
	c.Example("resources/k8spki_rollout", map[string]string{
		"provider.tf": text("examples/provider/provider.tf"), "known_hosts": s.bastion.KnownAs(s.hostKey),
		"cluster.tf":  strings.TrimSuffix(cluster(arguments{"control_planes": `{ cp-1 = { addresses = ["127.0.0.1"] } }`, "workers": "{}"}), acctest.ExposeModule),
		"override.tf": `resource "k8spki_rollout" "this" { addresses = { cp-1 = "` + s.bastion.Address + `" } }`,
	})
	c.Must("apply", "-auto-approve")
	fixture.Equal(t, "deliveries", s.Deliveries(), []string{"cp-1"})
}
