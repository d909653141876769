package bench

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

const (
	fleetSize = 500
	// renewalTime is how long a node takes over its renewal script.
	renewalTime = 2 * time.Second
)

const fleetConfig = `
variable "ssh_key" { ephemeral = true }
variable "bastion" {}
variable "parallel" {}
variable "changed" {}

module "cluster" {
  source         = %q
  cluster_name   = "prod"
  endpoint       = "api.example.com"
  init_node      = "cp-0"
  control_planes = { for i in range(3) : "cp-${i}" => { addresses = ["192.0.2.1${i}"] } }
  workers        = { for i in range(%d) : "w-${i}" => { addresses = ["w-${i}"] } }
}

resource "k8spki_rollout" "this" {
  cluster      = module.cluster.rollout
  addresses    = { for i in range(3) : "cp-${i}" => "cp-${i}" }
  max_parallel = var.parallel
  triggers     = { for i in range(var.changed) : "w-${i}" => "${var.changed} by ${var.parallel}" }
  ssh          = { private_key_pem = var.ssh_key, accept_new_host_keys = true, bastion = { host = var.bastion } }
}
`

// slowNodes takes time over each renewal, and notes when it was first and last asked for anything.
//
// Real nodes run their scripts on their own processors, so these must not on the benchmark's. No
// renewal is carried out, and so a node gives the same answer whenever it is asked the same question.
type slowNodes struct {
	*fakecluster.Cluster
	renewalTime             time.Duration
	answers                 sync.Map
	first, last, deliveries atomic.Int64
	// observed counts the observations that really ran.
	observed atomic.Int64
}

func (s *slowNodes) Run(ctx context.Context, target rollout.Target, script string) (rollout.Result, error) {
	s.first.CompareAndSwap(0, time.Now().UnixNano())
	defer func() { s.last.Store(time.Now().UnixNano()) }()
	switch title, _, _ := strings.Cut(script, "\n"); strings.TrimPrefix(title, "# k8spki rollout: ") {
	case "apply":
		s.deliveries.Add(1)
		time.Sleep(s.renewalTime)
		return rollout.Result{}, nil
	case "observe", "probe":
		question := sha256.Sum256([]byte(target.Name + script))
		known, _ := s.answers.Load(question)
		if answer, found := known.(rollout.Result); found {
			return answer, nil
		}
		s.observed.Add(1)
		answer, err := s.Cluster.Run(ctx, target, script)
		if err == nil {
			s.answers.Store(question, answer)
		}
		return answer, err
	}
	return s.Cluster.Run(ctx, target, script)
}

// boot makes the machines. Each lacks its kubelet's certificate, so that every visit has something to deliver.
func (s *slowNodes) boot(files map[string]map[string]string) {
	s.Clock = time.Now
	for _, name := range slices.Sorted(maps.Keys(files)) {
		n := s.Machine(name, strings.Replace(name, "cp-", "192.0.2.1", 1))
		n.Boot(files[name])
		n.Remove("/etc/kubernetes/pki/kubelet.crt")
	}
}

// BenchmarkRollout runs Terraform and the provider's binary against an SSH server in this process.
// Each step builds on the one before, so run it whole, with -benchtime=1x.
func BenchmarkRollout(b *testing.B) {
	mirror, user, nodes := b.TempDir(), sshtest.Ed25519(), &slowNodes{Cluster: fakecluster.New(b)}
	bastion := sshtest.Fleet(b, sshtest.Settings{HostKeys: []sshtest.Key{sshtest.Ed25519()}, Users: []sshtest.Key{user}}, nodes, nil)
	fixture.OK(b, install.Build{Source: checkout.Path(), Version: "0.0.1", Platform: install.Platform}.Into(b.Context(), mirror))
	w := fixture.Must(tfrun.New(tfrun.Terraform, b.TempDir(), mirror))
	w.Env = append(w.Env, "TF_VAR_ssh_key="+user.PEM(), "TF_VAR_bastion="+bastion.Address)
	stop, err := w.UseRemoteState()
	defer stop()
	fixture.OK(b, err)
	fixture.OK(b, w.Write("main.tf", tfrun.Requirements+fmt.Sprintf(fleetConfig, checkout.Module(), fleetSize)))
	run := func(command string) string { return fixture.Must(w.Run(b.Context(), strings.Fields(command)...)) }
	run("init")
	fixture.OK(b, w.Write("files.tf", "output \"files\" {\n  value = module.cluster.files\n  sensitive = true\n}\n"))
	run("apply -auto-approve -target=module.cluster -var=changed=0 -var=parallel=50")
	var files map[string]map[string]string
	fixture.OK(b, json.Unmarshal([]byte(run("output -json files")), &files))
	nodes.boot(files)
	fixture.OK(b, w.Write("files.tf", ""))
	// This rehearsal has the nodes work out their answers.
	run("apply -auto-approve -var=changed=0 -var=parallel=10")
	run("state rm k8spki_rollout.this")
	nodes.renewalTime = renewalTime

	for _, step := range []struct {
		name, command                 string
		changed, parallel, deliveries int64
	}{
		{"first rollout, 50 at a time", "apply -auto-approve", 0, 50, fleetSize + 3},
		{"idle plan", "plan -detailed-exitcode", 0, 50, 0},
		{"100 workers in 10 batches", "apply -auto-approve", 100, 10, 100},
		{"500 workers in 50 batches", "apply -auto-approve", fleetSize, 10, fleetSize},
		{"500 workers in 10 batches", "apply -auto-approve", fleetSize, 50, fleetSize},
	} {
		b.Run(step.name, func(b *testing.B) {
			for _, counter := range []*atomic.Int64{&nodes.first, &nodes.last, &nodes.deliveries, &nodes.observed} {
				counter.Store(0)
			}
			used, err := watch(b.Context(), w, 15*time.Minute, strings.Fields(fmt.Sprintf("%s -var=changed=%d -var=parallel=%d", step.command, step.changed, step.parallel))...)
			fixture.OK(b, err)
			fixture.Equal(b, "deliveries", nodes.deliveries.Load(), step.deliveries)
			fixture.Equal(b, "observations that ran in the measure", nodes.observed.Load(), 0)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(used.wall.Seconds(), "command-s")
			b.ReportMetric(time.Duration(nodes.last.Load()-nodes.first.Load()).Seconds(), "rollout-s")
			b.ReportMetric(float64(used.providerPeakKiB)/1024, "provider-peak-MiB")
		})
	}
}
