package bench

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// quickWorkers is a cluster whose control planes run the rollout's real scripts. Real workers run theirs on
// their own processors, so here they only answer: each looks like one that has joined and lacks its files.
type quickWorkers struct {
	*fakecluster.Cluster
	algorithm pki.Algorithm
	answers   sync.Map
}

const anyWorker = "any worker"

func (q *quickWorkers) Run(ctx context.Context, target rollout.Target, script string) (rollout.Result, error) {
	if q.Nodes[target.Name] != nil {
		return q.Cluster.Run(ctx, target, script)
	}
	switch title, _, _ := strings.Cut(script, "\n"); strings.TrimPrefix(title, "# k8spki rollout: ") {
	case "apply":
		return rollout.Result{}, nil
	case "keys":
		var answer strings.Builder
		for range strings.Count(script, "[req]") {
			answer.WriteString(fixture.Must(pki.NewRequest(pki.Spec{CommonName: target.Name}, fixture.Must(q.algorithm.Generate()))))
		}
		return rollout.Result{Stdout: answer.String() + fmt.Sprintln(q.Now().Unix())}, nil
	}
	answer, _ := q.answers.LoadOrStore(script, sync.OnceValues(func() (rollout.Result, error) {
		return q.Cluster.Run(ctx, rollout.Target{Name: anyWorker}, script)
	}))
	once, _ := answer.(func() (rollout.Result, error))
	return once()
}

// serveNodes puts empty machines behind an SSH server in this process, and tells the workspace how to reach them.
func serveNodes(ctx context.Context, w *tfrun.Workspace, size Size) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	t := &scope{ctx: ctx}
	nodes, names := &quickWorkers{Cluster: fakecluster.New(t), algorithm: pki.ECDSAP256}, map[string]string{}
	if nodes.Clock = time.Now; size.RSA {
		nodes.algorithm = pki.RSA2048
	}
	for i := 1; i <= 3; i++ {
		name, address := fmt.Sprint("cp-", i), fmt.Sprint("10.0.0.", i)
		names[address] = nodes.Machine(name, address).Name
	}
	nodes.Machine(anyWorker, "10.2.0.1").Write(fakecluster.KubeletFlags, "")
	user := sshtest.Ed25519()
	bastion := sshtest.Fleet(t, sshtest.Settings{HostKeys: []sshtest.Key{sshtest.Ed25519()}, Users: []sshtest.Key{user}}, nodes, names)
	w.Env = append(w.Env, "TF_VAR_ssh_key="+user.PEM(), "TF_VAR_bastion="+bastion.Address)
	return func() {
		cancel()
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
	}
}

// scope stands in for a test, which the helpers of tests ask for.
type scope struct {
	ctx      context.Context
	cleanups []func()
}

func (*scope) Helper()                           {}
func (*scope) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (*scope) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (s *scope) Cleanup(do func())               { s.cleanups = append(s.cleanups, do) }
func (s *scope) Context() context.Context        { return s.ctx }
