package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// maxIdle is how many connections are kept for the next script, however many nodes there are.
const maxIdle = 32

// Transport runs each script on a connection of its own, and keeps the last few for reuse.
// Close it after use.
type Transport struct {
	nodes                     account
	bastion                   *bastion
	pins                      pins
	refusals                  refusals
	agentSocket               string
	connectTimeout, keepAlive time.Duration

	mutex sync.Mutex
	// idle has the oldest first.
	idle []*connection
}

// New checks a configuration. Its errors are blamed on "ssh" or an argument within it.
func New(config Config) (*Transport, error) {
	t := &Transport{
		pins: pins{keys: map[string]string{}}, agentSocket: config.AgentSocket,
		connectTimeout: cmp.Or(config.ConnectTimeout, defaultConnectTimeout), keepAlive: cmp.Or(config.KeepAlive, defaultKeepAlive),
	}
	maps.Copy(t.pins.keys, config.Pins)
	var err error
	if t.nodes, err = config.check("ssh"); err != nil {
		return nil, err
	}
	if config.Bastion == nil {
		return t, nil
	}
	t.bastion = &bastion{turn: make(chan struct{}, 1)}
	if t.bastion.account, err = config.Bastion.inheriting(config.Login).check("ssh.bastion"); err != nil {
		return nil, err
	}
	if config.Bastion.Host.Unknown {
		return t, nil
	}
	if t.bastion.address, err = ParseAddress(config.Bastion.Host.Value, t.bastion.port); err != nil {
		return nil, input.Blame("ssh.bastion.host", "%w", err)
	}
	return t, nil
}

// Pins returns the host keys that were accepted on first use, by the addresses of ParseAddress.
func (t *Transport) Pins() map[string]string { return t.pins.all() }

// Run implements rollout.Transport.
func (t *Transport) Run(ctx context.Context, target rollout.Target, script string) (rollout.Result, error) {
	address, err := ParseAddress(target.Address, t.nodes.port)
	if err != nil {
		return rollout.Result{}, err
	}
	if err := t.refusals.standing(address); err != nil {
		return rollout.Result{}, err
	}
	c, session, err := t.session(ctx, address)
	if refused, ok := errors.AsType[loginError](err); ok {
		return rollout.Result{}, t.refusals.note(address, refused, t.connectTimeout/loginsInTimeout)
	}
	if err != nil {
		return rollout.Result{}, t.refusals.explain(address, err)
	}
	earlier := t.refusals.take(address)
	shell, remedy := "sh", `check that root may run commands there; most cloud images want another ssh.user, such as "ubuntu"`
	if t.nodes.user != root {
		shell, remedy = "sudo -n sh", fmt.Sprintf("let %q run sh through sudo without a password or a terminal (NOPASSWD in sudoers), or log in as root", t.nodes.user)
	}
	exchange := remote.NewExchange(script)
	session.Stdin, session.Stdout, session.Stderr = exchange.Streams()
	keep := context.AfterFunc(ctx, func() { c.end(remote.Ended(ctx)) })
	err = session.Run(shell)
	_ = session.Close()
	interrupted := !keep()

	exit, failed := errors.AsType[*gossh.ExitError](err)
	switch {
	case interrupted:
		c.end(remote.Ended(ctx))
		result, err := exchange.CutOff(remote.Ended(ctx))
		return result, after(earlier, err)
	case err != nil && !failed:
		c.end(c.lost())
		return exchange.CutOff(context.Cause(c.open))
	}
	t.release(c)
	status := 0
	if failed {
		status = exit.ExitStatus()
	}
	result, err := exchange.Outcome(fmt.Errorf("`%s` ended with exit status %d", shell, status))
	switch {
	case !errors.Is(err, remote.ErrNotStarted):
	case status == remote.NoLoginStatus:
		err = fmt.Errorf("%w; sshd ends so while /etc/nologin exists, so let the node finish booting, or remove that file", err)
		err = t.refusals.note(address, err, t.connectTimeout/loginsInTimeout)
	default:
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return result, err
}

// session opens one, on an idle connection if that still works.
func (t *Transport) session(ctx context.Context, address string) (*connection, *gossh.Session, error) {
	for {
		c := t.takeIdle(address)
		reused := c != nil
		if !reused {
			var err error
			if c, err = t.connectNode(ctx, address); err != nil {
				return nil, nil, err
			}
		}
		keep := context.AfterFunc(ctx, func() { c.end(remote.Ended(ctx)) })
		session, err := c.NewSession()
		keep()
		if err == nil {
			return c, session, nil
		}
		c.end(err)
		if !reused {
			return nil, nil, remote.Unreachable(fmt.Errorf("%s opened no session (%w); look at the log of its sshd", address, context.Cause(c.open)))
		}
	}
}

func (t *Transport) connectNode(ctx context.Context, address string) (*connection, error) {
	if t.bastion == nil {
		return t.connect(ctx, new(net.Dialer).DialContext, t.nodes, address)
	}
	shared, err := t.connectBastion(ctx)
	if err != nil {
		// One that is down is not waited for as a node is: each node would wait in its turn.
		if err = fmt.Errorf("bastion: %w", err); ctx.Err() == nil {
			err = remote.NoRoute(err)
		}
		return nil, err
	}
	return t.connect(ctx, shared.tunnel, t.nodes, address)
}

func (t *Transport) takeIdle(address string) *connection {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	at := slices.IndexFunc(t.idle, func(c *connection) bool { return c.address == address })
	if at < 0 {
		return nil
	}
	c := t.idle[at]
	t.idle = slices.Delete(t.idle, at, at+1)
	return c
}

func (t *Transport) release(c *connection) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.idle = append(t.idle, c); len(t.idle) > maxIdle {
		t.idle[0].end(nil)
		t.idle = slices.Delete(t.idle, 0, 1)
	}
}

// Close ends all connections. No Run may be under way.
func (t *Transport) Close() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, c := range t.idle {
		c.end(nil)
	}
	t.idle = nil
	if t.bastion != nil {
		t.bastion.close()
	}
}
