package e2e

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// These tests prove the rollout's wiring. Package rollout tests its order and gates, and package
// nodes its outcome.

const (
	theRollout     = "k8spki_rollout.this"
	routeVariables = "variable \"bastion\" {}\nvariable \"ssh_key\" { ephemeral = true }\n"
)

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
	return routeVariables + block(cluster) + strings.Replace(text, "lifecycle =", "lifecycle", 1)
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
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		s := newSite(t, c, map[string]string{"192.0.2.11": "cp-1", "192.0.2.21": "w-1", "w-2.example.com": "w-2", "192.0.2.31": "general/192.0.2.31"})
		const vms = `resource "terraform_data" "vms" { input = { named = "w-2.example.com", pool = ["192.0.2.31"] } }`
		module := arguments{"deliver_ca_keys": "true", "worker_pools": "{ general = {} }", "workers": `{ w-1 = { addresses = ["192.0.2.21"] }, w-2 = {} }`}
		resource := arguments{
			"addresses": "{ w-2 = terraform_data.vms.output.named }", "pool_addresses": "{ general = terraform_data.vms.output.pool }", "max_parallel": "1",
		}
		c.Config(vms, rolledOut(module, resource))
		s.fail("w-1", diskFull)
		fails(t, c, "apply -auto-approve", "node w-1 (192.0.2.21)", "No space left on device", "the next apply goes on")
		fixture.Equal(t, "the record of a first apply that failed", deliveredTo(c), []string{"cp-1"})
		s.fail("", nil)
		c.Must("apply", "-auto-approve")
		fixture.Equal(t, "the record", deliveredTo(c), []string{"cp-1", "general/192.0.2.31", "w-1", "w-2"})
		connections := s.bastion.Connections.Load()
		fixture.Omits(t, c.Settled(), "Warning")
		fixture.Equal(t, "connections after an idle plan", s.bastion.Connections.Load(), connections)
		s.Events()

		module["extra_sans"] = `["lb.example.com"]`
		c.Config(vms, rolledOut(module, resource))
		plan := c.Plan()
		fixture.Says(t, plan.Text, "cp-1 apiserver: SANs changed: + lb.example.com nothing", "3 unchanged elements hidden")
		fixture.Equal(t, "deliveries of a plan", s.Deliveries(), nil)
		c.Must("apply", acctest.PlanFile)
		fixture.Equal(t, "deliveries for a new name", s.Deliveries(), []string{"cp-1"})

		module["ca_rotation"] = `{ generation = 1, phase = "trust" }`
		c.Config(vms, rolledOut(module, resource))
		s.fail("w-2", diskFull)
		fixture.Says(t, fails(t, c, "apply -auto-approve", "node w-2"), "old and new CAs are trusted", "etcd restarts on cp-1", "short outage")
		s.Events()
		s.fail("", nil)
		c.Must("apply", "-auto-approve")
		fixture.Equal(t, "deliveries after a failure", s.Deliveries(), []string{"w-2", "general/192.0.2.31"})
		fixture.OK(t, s.Works())

		module["ca_rotation"] = `{ generation = 1, phase = "sign" }`
		c.Config(vms, rolledOut(module, resource))
		s.fail("w-1", diskFull)
		fails(t, c, "apply -auto-approve", "node w-1")
		keys := c.Attributes("private_key_pem")
		module["ca_rotation"] = `{ generation = 1, phase = "finish" }`
		c.Config(vms, rolledOut(module, resource))
		fails(t, c, "apply -auto-approve -target="+theRollout, "has not reached every node", "behind: w-1, w-2, general/192.0.2.31", "terraform destroy -refresh=false")
		fixture.SameSecrets(t, "the keys after an apply that was refused", c.Attributes("private_key_pem"), keys)
		s.Events()
		c.Must("destroy", "-auto-approve", "-refresh=false")
		fixture.Equal(t, "what the destroy did to nodes", s.Events(), nil)
	})
}

func TestARolloutsOtherArguments(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		s := newSite(t, c, twoNodes())
		c.Config(rolledOut(nil, arguments{"detect_drift": "true"}))
		c.Apply()

		s.Nodes["w-1"].Remove(pkiDir + "kubelet.crt")
		c.Plan().Does(acctest.Actions{theRollout: "update"}, "w-1 kubelet-server: missing kubelet")
		s.Nodes["cp-1"].Remove("/etc/kubernetes/kubeadm.yaml") // between the plan and its apply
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
	s := newSite(t, c, twoNodes())
	c.Config(rolledOut(nil, nil))
	c.Must("apply", "-auto-approve")

	// w-1 is a new machine that is still booting, so the rollout is waiting when the interrupt comes.
	c.Config(rolledOut(arguments{"validity_period": `"300d"`}, arguments{"triggers": `{ w-1 = "again" }`}))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	delivered := false
	s.intercept = func(n *fakecluster.Node, script fakecluster.Script) *rollout.Result {
		if delivered = delivered || script.Name == "apply"; delivered && n.Name == "w-1" {
			interrupt()
		}
		return nil
	}
	booted := s.Nodes["w-1"].Run("kubeadm", "join")
	s.Events()
	text, _ := c.Run(ctx, "apply", "-auto-approve")
	fixture.Says(t, text, "the rollout was interrupted")
	fixture.Equal(t, "deliveries", s.Deliveries(), []string{"cp-1"})
	booted()
	c.Must("apply", "-auto-approve")
	fixture.Equal(t, "deliveries of the next apply", s.Deliveries(), []string{"w-1"})
}

func TestAFirstApplyThatFailsKeepsItsHostKeysForTheNext(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		s := newSite(t, c, twoNodes())
		c.Config(rolledOut(nil, nil))
		s.fail("w-1", diskFull)
		fails(t, c, "apply -auto-approve", "node w-1")
		s.fail("", nil)
		s.Events()

		s.bastion.SetHostKey("192.0.2.11", sshtest.Ed25519())
		fixture.Says(t, fails(t, c, "apply -auto-approve", "node cp-1", "host key"), "tainted")
		fixture.Omits(t, strings.Join(s.Events(), "\n"), "cp-1", "apply")
		// That failure must not lose them either.
		fails(t, c, "apply -auto-approve", "node cp-1", "host key")

		s.bastion.SetHostKey("192.0.2.11", s.hostKey)
		c.Apply()
	})
}

func TestATakeoverIsRefusedAtPlanWithTheLinesToPaste(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	s := newSite(t, c, map[string]string{"10.0.0.11": "cp-1"})
	n, older := s.Nodes["cp-1"], fixture.Must(pki.EncodePublicKeys(fixture.Key().Public()))
	n.KubeadmInit("kind: ClusterConfiguration\ncontrolPlaneEndpoint: api.example.com:6443\napiServer: {certSANs: [lb.example.com]}\nnetworking: {serviceSubnet: 172.20.0.0/16}")
	n.Write(pkiDir+"sa.pub", n.Read(pkiDir+"sa.pub")+older)
	n.Write(cloudInitEnded, "{}")
	fixture.OK(t, os.CopyFS(c.Dir+"/pki", os.DirFS(n.Root+pkiDir)))
	_, resource, _ := strings.Cut(rolledOut(nil, nil), `resource "k8spki_rollout"`)
	c.Example("takeover", map[string]string{"rollout.tf": routeVariables + `resource "k8spki_rollout"` + resource})

	refusal := c.Refuses("node cp-1", `extra_sans = ["lb.example.com"]`, `service_cidrs = ["172.20.0.0/16"]`, "service_account_public_keys = [")
	_, lines, _ := strings.Cut(refusal, "Put this into the module:")
	lines, _, _ = strings.Cut(lines, "To overrule")
	c.File("pasted_override.tf", "module \"cluster\" {"+lines+"}\n")
	c.Apply()
	fixture.OK(t, s.Works())
	fixture.Says(t, n.Read(pkiDir+"sa.pub"), older)
	served := fixture.Must(pki.ParseCertificates(n.Read(pkiDir + "apiserver.crt")))[0]
	fixture.Equal(t, "the certificate that is served", served.SerialNumber.String(), c.Cert(`module.cluster.k8spki_leaf_cert.control_plane["cp-1/apiserver"]`).SerialNumber.String())
	fixture.OK(t, errors.Join(served.VerifyHostname("lb.example.com"), served.VerifyHostname("172.20.0.1")))
}

// gzipped is how each bundle in the module's rollout output begins.
const gzipped = "H4sIAAAA"

// The real binary runs here, since only its log lines pass through Terraform.
func TestARolloutKeepsAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	mirror := buildToday(t)
	for _, engine := range acctest.AtLeast(tfrun.Terraform) {
		t.Run(string(engine), func(t *testing.T) {
			c := acctest.Installed(t, engine, mirror)
			s := newSite(t, c, twoNodes())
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
			s.Nodes["cp-1"].Remove(pkiDir + "etcd/ca.key")
			s.Nodes["cp-1"].Remove(pkiDir + "sa.key")
			s.fail("cp-1", func(script fakecluster.Script) string {
				return "a log that holds " + script.Text[:strings.LastIndex(script.Text, "PRIVATE KEY-----")]
			})
			shown += plan.Text + fails(t, c, "apply "+acctest.PlanFile, "node cp-1")

			log, sshKey := c.Read("trace.log"), strings.Split(s.user.PEM(), "\n")[3:5]
			fixture.Says(t, log, "rollout: cp-1: delivering its files", "rollout: w-1: done")
			fixture.Omits(t, shown+log+storedRollout(t, c), append(secrets, sshKey...)...)
			// The module's own keys are in both, so look for what would be a second copy.
			fixture.Omits(t, c.Read(acctest.StateFile)+unzip(t, filepath.Join(c.Dir, acctest.PlanFile)), append(sshKey, "K8SPKI_RESTART", "K8SPKI_ROOT", gzipped)...)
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
	s = bareSite(t, c, map[string]string{"192.0.2.11": "cp-1"})
	server := s.serve(map[string]string{"": "cp-1"})
	c.Env = append(c.Env, "TF_VAR_ssh_key="+s.user.PEM())
	c.Example("resources/k8spki_rollout", map[string]string{
		"provider.tf": text("examples/provider/provider.tf"), "known_hosts": server.KnownAs(s.hostKey),
		"cluster.tf":  strings.TrimSuffix(cluster(arguments{"control_planes": oneControlPlane, "workers": "{}"}), acctest.ExposeModule),
		"override.tf": `resource "k8spki_rollout" "this" { addresses = { cp-1 = "` + server.Address + `" } }`,
	})
	c.Must("apply", "-auto-approve")
	fixture.Equal(t, "deliveries", s.Deliveries(), []string{"cp-1"})
}
