package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/ssh"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

type server func(testing.TB, sshtest.Settings) *sshtest.Host

func openSSH(t testing.TB, s sshtest.Settings) *sshtest.Host { return sshtest.OpenSSH(t, s) }

// eachServer runs a test against our server and OpenSSH's.
func eachServer(t *testing.T, test func(*testing.T, server)) {
	t.Helper()
	t.Parallel()
	for name, start := range map[string]server{"in process": sshtest.InProcess, "OpenSSH": openSSH} {
		t.Run(name, func(t *testing.T) { test(t, start) })
	}
}

// node is a host, and a configuration that gets into it.
type node struct {
	*sshtest.Host
	ssh.Config
	user, hostKey sshtest.Key
}

func newNode(t *testing.T, start server, changes ...func(*sshtest.Settings)) *node {
	t.Helper()
	n := &node{user: sshtest.Ed25519(), hostKey: sshtest.Ed25519()}
	settings := sshtest.Settings{HostKeys: []sshtest.Key{n.hostKey}, Users: []sshtest.Key{n.user}}
	for _, change := range changes {
		change(&settings)
	}
	n.Host = start(t, settings)
	n.Login = ssh.Login{User: input.Known(sshtest.Me()), PrivateKey: input.Known(n.user.PEM()), KnownHosts: input.Known(n.KnownAs(n.hostKey))}
	return n
}

func (n *node) through(bastion *node) {
	n.Bastion = &ssh.Bastion{Host: input.Known(bastion.Address), Login: bastion.Login}
}

func (n *node) transport(t *testing.T) *ssh.Transport {
	t.Helper()
	transport, err := ssh.New(n.Config)
	fixture.OK(t, err)
	t.Cleanup(transport.Close)
	return transport
}

func (n *node) target() rollout.Target { return rollout.Target{Name: "cp-1", Address: n.Address} }

func (n *node) worksWith(t *testing.T, transport *ssh.Transport) {
	t.Helper()
	got, err := transport.Run(t.Context(), n.target(), "echo out; echo err >&2; exit 5")
	fixture.OK(t, err)
	fixture.Equal(t, "the result", got, rollout.Result{Stdout: "out\n", Stderr: "err\n", ExitCode: 5})
}

func (n *node) works(t *testing.T) {
	t.Helper()
	n.worksWith(t, n.transport(t))
}

// refuses asserts a fault that waiting cannot mend, and that nothing ran.
func (n *node) refuses(t *testing.T, phrases ...string) {
	t.Helper()
	if err := n.fails(t, phrases...); errors.Is(err, rollout.ErrUnreachable) {
		t.Errorf("got %q as ErrUnreachable, want a final error", err)
	}
}

func (n *node) isUnreachable(t *testing.T, phrases ...string) {
	t.Helper()
	if err := n.fails(t, phrases...); !errors.Is(err, rollout.ErrUnreachable) {
		t.Errorf("got %q, want ErrUnreachable", err)
	}
}

func (n *node) hasNoRoute(t *testing.T, phrases ...string) {
	t.Helper()
	if err := n.fails(t, phrases...); !errors.Is(err, rollout.ErrNoRoute) || errors.Is(err, rollout.ErrUnreachable) {
		t.Errorf("got %q, want ErrNoRoute alone", err)
	}
}

func (n *node) fails(t *testing.T, phrases ...string) error {
	t.Helper()
	dir := t.TempDir()
	_, err := n.transport(t).Run(t.Context(), n.target(), ": >"+userdata.QuoteShell(dir+"/ran"))
	fixture.Refused(t, err, phrases...)
	fixture.Equal(t, "files that the script made", len(fixture.Must(os.ReadDir(dir))), 0)
	return err
}

func await(t *testing.T, condition func() error) {
	t.Helper()
	fixture.OK(t, controlplane.Poll(t.Context(), time.Minute, condition))
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	await(t, func() error { _, err := os.Stat(path); return err })
}

func awaitOpen(t *testing.T, host *sshtest.Host, most int64) {
	t.Helper()
	await(t, func() error {
		if open := host.Open.Load(); open > most {
			return fmt.Errorf("%d connections are open, want at most %d", open, most)
		}
		return nil
	})
}

func TestAConnectionIsReusedAndReplaced(t *testing.T) {
	eachServer(t, func(t *testing.T, start server) {
		n := newNode(t, start)
		transport := n.transport(t)
		fixture.Equal(t, "connections before any script", n.Connections.Load(), 0)
		n.worksWith(t, transport)
		large := strings.Repeat("0123456789abcde\n", 3<<16) // more than SSH's window
		got, err := transport.Run(t.Context(), n.target(), "printf %s '"+large+"'")
		fixture.OK(t, err)
		fixture.Equal(t, "the length of the output", len(got.Stdout), len(large))
		fixture.Equal(t, "connections", n.Connections.Load(), 1)
		n.Cut()
		n.worksWith(t, transport)
		transport.Close()
		awaitOpen(t, n.Host, 0)
	})
}

func TestFewConnectionsStayOpen(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	transport, gate := n.transport(t), filepath.Join(t.TempDir(), "gate")
	var running sync.WaitGroup
	for range 40 {
		running.Go(func() {
			if _, err := transport.Run(t.Context(), n.target(), "until [ -e "+userdata.QuoteShell(gate)+" ]; do sleep 0.5; done"); err != nil {
				t.Error(err)
			}
		})
	}
	await(t, func() error {
		if open := n.Open.Load(); open < 40 {
			return fmt.Errorf("%d connections are open, want 40", open)
		}
		return nil
	})
	fixture.OK(t, os.WriteFile(gate, nil, 0o600))
	running.Wait()
	awaitOpen(t, n.Host, 32)
}

func TestLogins(t *testing.T) {
	eachServer(t, func(t *testing.T, start server) {
		authority, certified, stranger, ecdsa := sshtest.Ed25519(), sshtest.Ed25519(), sshtest.Ed25519(), sshtest.ECDSA()
		n := newNode(t, start, func(s *sshtest.Settings) {
			s.UserAuthority, s.Users = &authority, append(s.Users, ecdsa, sshtest.RSA())
		})
		certificate := func(principal string, until uint64) string {
			return sshtest.Line(authority.Certify(certified, gossh.UserCert, principal, until))
		}
		valid := certificate(sshtest.Me(), gossh.CertTimeInfinity)
		var many []sshtest.Key
		for range 8 {
			many = append(many, sshtest.Ed25519())
		}
		for name, c := range map[string]struct {
			key, certificate, agent string
			says                    []string
		}{
			"ECDSA":                    {key: ecdsa.PEM()},
			"RSA":                      {key: sshtest.RSA().PEM()},
			"agent":                    {agent: sshtest.Agent(t, stranger, n.user)},
			"agent after a wrong key":  {key: stranger.PEM(), agent: sshtest.Agent(t, n.user)},
			"key before a full agent":  {key: n.user.PEM(), agent: sshtest.Agent(t, many...)},
			"certificate":              {key: certified.PEM(), certificate: "\ufeff" + valid + " ann@laptop\r\n"},
			"certificate in the agent": {agent: sshtest.Agent(t, append(many, certified)...), certificate: valid},
			"wrong key":                {key: stranger.PEM(), says: []string{"refused the login", gossh.FingerprintSHA256(stranger.PublicKey()), "authorized_keys"}},
			"expired certificate":      {key: certified.PEM(), certificate: certificate(sshtest.Me(), 86400), says: []string{"valid until 1970-01-02T00:00:00Z"}},
			"another's certificate":    {key: certified.PEM(), certificate: certificate("ann", gossh.CertTimeInfinity), says: []string{`a certificate for ["ann"]`, "ssh.user"}},
			"certificate without key":  {agent: sshtest.Agent(t, stranger), certificate: valid, says: []string{"does not hold the certificate's key", "ssh-add"}},
			"empty agent":              {agent: sshtest.Agent(t), says: []string{"holds no key", "ssh-add"}},
			"agent gone":               {agent: sshtest.Agent(t) + "-gone", says: []string{"does not answer", "start ssh-agent"}},
		} {
			t.Run(name, func(t *testing.T) {
				n.PrivateKey.Value, n.Certificate.Value, n.Agent, n.AgentSocket = c.key, c.certificate, c.agent != "", c.agent
				switch {
				case c.says == nil:
					n.works(t)
				case c.key != "":
					n.isUnreachable(t, c.says...)
				default:
					n.hasNoRoute(t, c.says...)
				}
			})
		}
		n.PrivateKey.Value, n.Certificate.Value, n.Agent, n.AgentSocket = "", "", true, ""
		n.hasNoRoute(t, "SSH_AUTH_SOCK is not set")
	})
}

func TestAnAgentWithMoreKeysThanAttempts(t *testing.T) {
	t.Parallel()
	n := newNode(t, func(t testing.TB, s sshtest.Settings) *sshtest.Host { return sshtest.OpenSSH(t, s, "MaxAuthTries 2") })
	n.PrivateKey.Value, n.Agent, n.AgentSocket = "", true, sshtest.Agent(t, sshtest.Ed25519(), sshtest.Ed25519(), sshtest.Ed25519(), n.user)
	n.isUnreachable(t, "refused the login", "keep few keys in the agent")
}

func TestOnlyOthersThanRootUseSudo(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess, func(s *sshtest.Settings) { s.Sudo = `echo "sudo: a password is required ($*)" >&2; exit 1` })
	n.User.Value = ""
	n.works(t)
	n.User.Value = "ubuntu"
	n.refuses(t, "did not start", "a password is required (-n sh)", `let "ubuntu" run sh through sudo without a password`)
	n = newNode(t, sshtest.InProcess)
	n.User.Value = "ubuntu"
	n.works(t)
}

// Cloud images answer root's login with a forced command, and older ones let that succeed.
func TestAForcedCommandIsNoSuccess(t *testing.T) {
	t.Parallel()
	newNode(t, func(t testing.TB, s sshtest.Settings) *sshtest.Host {
		return sshtest.OpenSSH(t, s, "ForceCommand echo Please login as the user ubuntu")
	}).refuses(t, "did not start", "exit status 0", "Please login as the user ubuntu")
}

func TestAHostThatIsDownOrSilent(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	n.Freeze()
	n.ConnectTimeout = 50 * time.Millisecond
	n.isUnreachable(t, "cannot connect to "+n.Address, "no answer within 50ms", "check that the machine is up")
	n.Stop()
	n.ConnectTimeout = 0
	n.isUnreachable(t, "cannot connect to "+n.Address, "connection refused")
}

func TestABastion(t *testing.T) {
	eachServer(t, func(t *testing.T, start server) {
		bastion, first, second := newNode(t, start), newNode(t, start), newNode(t, start)
		first.through(bastion)
		first.KnownHosts.Value += second.KnownHosts.Value
		first.Agent, first.AgentSocket = true, sshtest.Agent(t, second.user)
		transport := first.transport(t)
		first.worksWith(t, transport)
		second.worksWith(t, transport)
		fixture.Equal(t, "connections to the bastion", bastion.Connections.Load(), 1)
		bastion.Cut()
		awaitOpen(t, first.Host, 0)
		first.worksWith(t, transport)
		transport.Close()
		awaitOpen(t, bastion.Host, 0)

		second.through(bastion)
		second.Bastion.KnownHosts.Value = bastion.KnownAs(second.hostKey)
		second.hasNoRoute(t, "bastion: the host key of "+bastion.Address, "ssh.bastion.known_hosts")
		second.Bastion.Login = ssh.Login{KnownHosts: bastion.KnownHosts}
		second.hasNoRoute(t, "bastion: "+bastion.Address+" refused the login", "ssh.bastion.user")
		first.Stop()
		first.isUnreachable(t, "cannot connect to "+first.Address, "the bastion says", "Connection refused")
		bastion.Stop()
		first.hasNoRoute(t, "bastion: cannot connect to "+bastion.Address)
	})
}

func TestABastionThatFailedIsNotAskedOnceForEachNode(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	n.Bastion = &ssh.Bastion{Host: input.Known(n.Address), Login: ssh.Login{PrivateKey: input.Known(sshtest.Ed25519().PEM())}}
	n.ConnectTimeout = time.Hour
	transport := n.transport(t)
	for range 5 {
		_, err := transport.Run(t.Context(), n.target(), "")
		fixture.Refused(t, err, "bastion:", "refused the login")
	}
	fixture.Equal(t, "connections", n.Connections.Load(), 1)
}

func TestABastionThatWasSilentIsAskedAgain(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	n.Bastion, n.ConnectTimeout = &ssh.Bastion{Host: input.Known(n.Address)}, 30*time.Millisecond
	n.Freeze()
	transport := n.transport(t)
	await(t, func() error {
		if _, err := transport.Run(t.Context(), n.target(), ""); n.Connections.Load() < 2 {
			return fmt.Errorf("got %w and no second connection", err)
		}
		return nil
	})
}

func TestABastionTakesWhatItLacksFromTheNodes(t *testing.T) {
	t.Parallel()
	n := newNode(t, openSSH)
	n.Bastion = &ssh.Bastion{Host: input.Known(n.Address)}
	n.works(t)
	fixture.Equal(t, "connections", n.Connections.Load(), 2)
}

func TestABastionThatForwardsNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, func(t testing.TB, s sshtest.Settings) *sshtest.Host {
		return sshtest.OpenSSH(t, s, "AllowTcpForwarding no")
	})
	n.Bastion = &ssh.Bastion{Host: input.Known(n.Address)}
	n.refuses(t, "does not forward to "+n.Address, "AllowTcpForwarding")
}

func TestFaultsInMidScript(t *testing.T) {
	type scene struct {
		node, bastion *node
		interrupt     func()
	}
	eachServer(t, func(t *testing.T, start server) {
		for name, c := range map[string]struct {
			bastion, hangs bool
			fault          func(scene)
			says           string
		}{
			"drops":                    {false, false, func(s scene) { s.node.Cut() }, "was lost"},
			"hangs":                    {false, true, func(s scene) { s.node.Freeze() }, "stopped answering"},
			"interrupt":                {false, false, func(s scene) { s.node.Freeze(); s.interrupt() }, "interrupted"},
			"bastion drops":            {true, false, func(s scene) { s.bastion.Cut() }, "was lost"},
			"hangs behind a bastion":   {true, true, func(s scene) { s.node.Freeze() }, "stopped answering"},
			"interrupt, bastion hangs": {true, false, func(s scene) { s.bastion.Freeze(); s.interrupt() }, "interrupted"},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				s, dir := scene{node: newNode(t, start), interrupt: interrupt}, t.TempDir()
				if c.bastion {
					s.bastion = newNode(t, start)
					s.node.through(s.bastion)
				}
				if c.hangs {
					s.node.KeepAlive = 500 * time.Millisecond
				}
				transport, failed := s.node.transport(t), make(chan error)
				go func() {
					_, err := transport.Run(ctx, s.node.target(), "set -e; cd "+userdata.QuoteShell(dir)+`
						: >started; until [ -e go-on ] || [ ! -e started ]; do sleep 0.1; done; seq 50000; seq 50000 >&2; : >finished`)
					failed <- err
				}()
				awaitFile(t, dir+"/started")
				c.fault(s)
				err := <-failed
				fixture.Refused(t, err, c.says, "apply again")
				if errors.Is(err, rollout.ErrUnreachable) {
					t.Errorf("got %q as ErrUnreachable, which would have the script run twice", err)
				}
				fixture.OK(t, os.WriteFile(dir+"/go-on", nil, 0o600))
				awaitFile(t, dir+"/finished")
			})
		}
	})
}
