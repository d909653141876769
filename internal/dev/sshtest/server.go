package sshtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// command is a command that a client has asked for.
type command struct {
	// Host is the address that a client asked a Fleet for.
	Host, Command  string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// handler runs a session, and returns its exit status.
type handler func(context.Context, command) int

// lingering is how long a command's streams may stay open after it has ended.
const lingering = 5 * time.Second

type server struct {
	config *ssh.ServerConfig
	// rekeyed holds, by host, the configurations that have other host keys.
	rekeyed sync.Map
	handle  handler
	// forward connects a channel to an address, or returns nil if that cannot be reached.
	forward func(ctx context.Context, address string) net.Conn
}

func newServer(s Settings, handle handler) *server {
	users := ssh.CertChecker{
		IsUserAuthority: func(key ssh.PublicKey) bool { return s.UserAuthority != nil && Line(key) == s.UserAuthority.Public() },
		UserKeyFallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if !slices.ContainsFunc(s.Users, func(user Key) bool { return user.Public() == Line(key) }) {
				return nil, errors.New("not authorized")
			}
			return &ssh.Permissions{}, nil
		},
	}
	config := &ssh.ServerConfig{PublicKeyCallback: users.Authenticate}
	for _, key := range s.HostKeys {
		config.AddHostKey(key.Signer)
	}
	if s.HostCertificate != nil {
		config.AddHostKey(fixture.Must(ssh.NewCertSigner(s.HostCertificate, s.HostKeys[0].Signer)))
	}
	return &server{config: config, handle: handle}
}

// InProcess lets in any user's name, runs commands with the real sh, and forwards to loopback.
func InProcess(t testing.TB, s Settings) *Host {
	t.Helper()
	path := s.path(t)
	server := newServer(s, func(ctx context.Context, session command) int {
		sh := exec.CommandContext(ctx, "sh", "-c", session.Command)
		sh.Env, sh.Stdin, sh.Stdout, sh.Stderr = []string{"PATH=" + path}, session.Stdin, session.Stdout, session.Stderr
		sh.WaitDelay = lingering
		_ = sh.Run()
		return sh.ProcessState.ExitCode()
	})
	server.forward = func(ctx context.Context, address string) net.Conn {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			return nil
		}
		conn, _ := new(net.Dialer).DialContext(ctx, "tcp", address)
		return conn
	}
	return behind(t, func(conn *net.TCPConn) { server.serve(t.Context(), conn, "") })
}

// Fleet is a bastion, behind which every address is a node that has the same Settings. No packet
// goes to those addresses: nodes answers each script. names has the name of the
// node at each host, if that is not the host itself; the bastion's own is under "".
func Fleet(t T, s Settings, nodes rollout.Transport, names map[string]string) *Host {
	t.Helper()
	server := newServer(s, func(ctx context.Context, session command) int {
		return answer(ctx, session, nodes, rollout.Target{Name: cmp.Or(names[session.Host], session.Host), Address: session.Host})
	})
	server.forward = func(ctx context.Context, address string) net.Conn {
		near, far := net.Pipe()
		host, _, _ := net.SplitHostPort(address)
		go server.serve(ctx, far, host)
		return near
	}
	bastion := behind(t, func(conn *net.TCPConn) { server.serve(t.Context(), conn, "") })
	bastion.fleet = server
	return bastion
}

// SetHostKey has the node at a host behind a Fleet's bastion show another key, as a reinstalled one does.
func (h *Host) SetHostKey(host string, key Key) {
	config := &ssh.ServerConfig{PublicKeyCallback: h.fleet.config.PublicKeyCallback}
	config.AddHostKey(key.Signer)
	h.fleet.rekeyed.Store(host, config)
}

// answer does what sh would do with the input of a remote.Exchange.
func answer(ctx context.Context, session command, nodes rollout.Transport, target rollout.Target) int {
	data, _ := io.ReadAll(session.Stdin)
	_, rest, _ := strings.Cut(string(data), "k8spki_nonce=")
	nonce, rest, _ := strings.Cut(rest, "\n")
	_, rest, _ = strings.Cut(rest, "(eval '")
	end := strings.LastIndex(rest, "') </dev/null")
	if end < 0 {
		return 2
	}
	_, _ = fmt.Fprintf(session.Stdout, "%s:out\n", nonce)
	result, err := nodes.Run(ctx, target, strings.NewReplacer(`'\''`, `'`, "{''", "{").Replace(rest[:end]))
	if err != nil {
		_, _ = fmt.Fprint(session.Stderr, err)
		return 1
	}
	_, _ = fmt.Fprintf(session.Stderr, "%s:err\n%s", nonce, result.Stderr)
	_, _ = fmt.Fprintf(session.Stdout, "%s%s:exit:%d.\n", result.Stdout, nonce, result.ExitCode)
	return 0
}

func (s *server) serve(ctx context.Context, conn net.Conn, host string) {
	defer func() { _ = conn.Close() }()
	stored, _ := s.rekeyed.Load(host)
	own, _ := stored.(*ssh.ServerConfig)
	_, channels, requests, err := ssh.NewServerConn(conn, cmp.Or(own, s.config))
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for asked := range channels {
		if asked.ChannelType() == "session" {
			go s.session(ctx, asked, host)
		} else {
			go s.tunnel(ctx, asked)
		}
	}
}

func (s *server) session(ctx context.Context, asked ssh.NewChannel, host string) {
	channel, requests, err := asked.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	request, open := <-requests
	var wanted struct{ Command string }
	if !open || request.Type != "exec" || ssh.Unmarshal(request.Payload, &wanted) != nil {
		return
	}
	_ = request.Reply(true, nil)
	go ssh.DiscardRequests(requests)
	status := s.handle(ctx, command{Host: host, Command: wanted.Command, Stdin: channel, Stdout: channel, Stderr: channel.Stderr()})
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
}

// tunnel serves a direct-tcpip channel (RFC 4254, 7.2).
func (s *server) tunnel(ctx context.Context, asked ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	var conn net.Conn
	if ssh.Unmarshal(asked.ExtraData(), &to) == nil {
		conn = s.forward(ctx, net.JoinHostPort(to.Host, fmt.Sprint(to.Port)))
	}
	if conn == nil {
		_ = asked.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer func() { _ = conn.Close() }()
	channel, requests, err := asked.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(channel, conn)
		_ = channel.Close()
	}()
	_, _ = io.Copy(conn, channel)
}
