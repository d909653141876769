package controlplane

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	runDir       = "/run"
	pollInterval = 100 * time.Millisecond
	startTimeout = 2 * time.Minute
	// A component is killed if it has not ended this long after SIGTERM.
	gracePeriod = 2 * time.Second
)

// process is one component of one node. It talks to renewal scripts through two files:
// it restarts when NAME.restart appears, and makes NAME.healthy once it has come up.
type process struct {
	node               *Node
	component, program string
	args               []string
}

func (n *Node) runFile(component, suffix string) string {
	return n.Path(runDir + "/" + component + suffix)
}

func (p process) supervise(ctx context.Context) {
	if os.MkdirAll(p.node.Path(runDir), 0o700) != nil {
		return // Await reports that it never came up
	}
	log, err := os.Create(p.node.runFile(p.component, ".log"))
	if err != nil {
		return
	}
	defer func() { _ = log.Close() }()
	for ctx.Err() == nil {
		_, _ = fmt.Fprintln(log, "exited:", p.runOnce(ctx, log))
		time.Sleep(pollInterval)
	}
}

func (p process) runOnce(ctx context.Context, log *os.File) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	restart, healthy := p.node.runFile(p.component, ".restart"), p.node.runFile(p.component, ".healthy")
	_ = os.Remove(healthy)
	_ = os.Remove(restart)
	command := exec.CommandContext(ctx, p.program, p.args...)
	command.Stdout, command.Stderr, command.WaitDelay = log, log, gracePeriod
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	dieWithParent(command)
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	for up := false; ; {
		select {
		case err := <-exited:
			return err
		case <-time.After(pollInterval):
		}
		if exists(restart) {
			stop()
		} else if !up && p.probe(ctx) {
			up = os.WriteFile(healthy, nil, 0o600) == nil
		}
	}
}

func (p process) probe(ctx context.Context) bool {
	path := cmp.Or(map[string]string{Etcd: "/health", APIServer: "/readyz"}[p.component], "/healthz")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.node.healthURL(p.component, path), nil)
	if err != nil {
		return false
	}
	// Like the kubelet's probes, this one verifies no certificate. The tests' own clients do.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: 3 * time.Second}).Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Await waits until a component has come up.
func (n *Node) Await(ctx context.Context, component string) error {
	err := Poll(ctx, startTimeout, func() error {
		_, err := os.Stat(n.runFile(component, ".healthy"))
		return err
	})
	if err != nil {
		log, _ := os.ReadFile(n.runFile(component, ".log"))
		return fmt.Errorf("%s on %s did not come up; its log ends:\n%s", component, n.Name, log[max(0, len(log)-3000):])
	}
	return nil
}

// RenewEnv is the environment in which a renewal script acts on this node. A component
// that was never started, such as the kubelet, counts as healthy.
func (n *Node) RenewEnv() []string {
	const file = `"$K8SPKI_ROOT` + runDir + `/$1"`
	return []string{
		"K8SPKI_ROOT=" + n.Root,
		"K8SPKI_RESTART=: >" + file + ".restart",
		"K8SPKI_HEALTH=[ ! -e " + file + ".log ] || { [ ! -e " + file + ".restart ] && [ -e " + file + ".healthy ]; }",
	}
}

// Poll calls try until it succeeds, or returns its last error once the time is up.
func Poll(ctx context.Context, limit time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(pollInterval) {
		if err := try(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
