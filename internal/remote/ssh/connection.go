package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	gossh "golang.org/x/crypto/ssh"

	"github.com/k8spki/terraform-provider-k8spki/internal/remote"
)

// connection is a login to a node or to the bastion. Nothing in x/crypto/ssh takes a context,
// so whatever has to be cut short is ended by closing the connection.
type connection struct {
	*gossh.Client
	address string
	// open ends with the connection, and its cause says why.
	open context.Context
	end  context.CancelCauseFunc
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// connect logs in to one host.
func (t *Transport) connect(ctx context.Context, dial dialer, as account, address string) (*connection, error) {
	known, err := as.hosts.known()
	if err != nil {
		return nil, remote.NoRoute(err)
	}
	limited, stop := context.WithTimeout(ctx, t.connectTimeout)
	defer stop()
	signers, err := as.identity.signers(limited, t.agentSocket)
	if err != nil {
		return nil, remote.NoRoute(err)
	}
	unreachable := func(err error) error {
		if ctx.Err() != nil {
			err = remote.Ended(ctx)
		} else if limited.Err() != nil {
			err = fmt.Errorf("no answer within %s", t.connectTimeout)
		}
		return remote.Unreachable(fmt.Errorf("cannot connect to %s (%w); check that the machine is up, and that sshd there can be reached on this port", address, err))
	}
	conn, err := dial(limited, "tcp", address)
	if refused, ok := errors.AsType[*gossh.OpenChannelError](err); ok && refused.Reason == gossh.Prohibited {
		return nil, fmt.Errorf("the bastion does not forward to %s; allow it in its sshd's AllowTcpForwarding and PermitOpen, and in the key's options", address)
	}
	if err != nil {
		return nil, unreachable(reason(err))
	}
	keep := context.AfterFunc(limited, func() { _ = conn.Close() })
	host := verifier{account: as, address: address, known: known, pins: &t.pins}
	var banner string
	inner, channels, requests, err := gossh.NewClientConn(conn, address, &gossh.ClientConfig{
		// One method, since only the first for public keys is tried.
		User: as.user, Auth: []gossh.AuthMethod{gossh.PublicKeys(signers...)},
		HostKeyCallback: host.verify, HostKeyAlgorithms: host.algorithms(),
		BannerCallback: func(text string) error { banner = text; return nil },
	})
	if !keep() {
		return nil, unreachable(limited.Err())
	}
	if refused, ok := errors.AsType[hostKeyError](err); ok {
		return nil, refused
	}
	if mismatch, ok := errors.AsType[*gossh.AlgorithmNegotiationError](err); ok {
		return nil, fmt.Errorf("%s offers no %s algorithm that is safe to use, only %q; update its sshd, or use command", address, mismatch.What, mismatch.RequestedAlgorithms)
	}
	switch {
	case err == nil:
	// The library has no types for these two.
	case strings.Contains(err.Error(), "unable to authenticate"), strings.Contains(strings.ToLower(err.Error()), "too many authentication"):
		return nil, loginError{withBanner(as.refusal(address, signers), banner)}
	case banner != "": // as when PAM finds /etc/nologin
		return nil, loginError{withBanner(fmt.Errorf("%s ended the login of %q (%w); look at the log of its sshd", address, as.user, err), banner)}
	default:
		return nil, unreachable(err)
	}
	c := &connection{Client: gossh.NewClient(inner, channels, requests), address: address}
	c.open, c.end = context.WithCancelCause(context.Background())
	context.AfterFunc(c.open, func() { _ = conn.Close() })
	go func() {
		_ = c.Wait()
		c.end(c.lost())
	}()
	go c.keepAlive(t.keepAlive)
	return c, nil
}

// withBanner adds the end of what a host said during the login, which is where PAM's reason stands.
func withBanner(err error, banner string) error {
	const mostShown = 200
	if banner = strings.Join(strings.Fields(banner), " "); banner == "" {
		return err
	}
	return fmt.Errorf("%w (the host said: %q)", err, strings.ToValidUTF8(banner[max(0, len(banner)-mostShown):], ""))
}

// reason drops the part of a dial's error that repeats the address.
func reason(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err
	}
	if refused, ok := errors.AsType[*gossh.OpenChannelError](err); ok {
		return fmt.Errorf("the bastion says: %s: %q", refused.Reason, refused.Message)
	}
	return err
}

func (c *connection) lost() error { return fmt.Errorf("the connection to %s was lost", c.address) }

// keepAlive ends a connection whose host has fallen silent, which TCP takes many minutes to notice.
func (c *connection) keepAlive(every time.Duration) {
	for {
		select {
		case <-c.open.Done():
			return
		case <-time.After(every):
		}
		silence := time.AfterFunc(3*every, func() { c.end(fmt.Errorf("%s stopped answering for %s", c.address, 3*every)) })
		_, _, _ = c.SendRequest("keepalive@openssh.com", true, nil) // a refusal is an answer too
		silence.Stop()
	}
}

// tunnel is a dialer through the connection. Closing a forwarded channel frees its readers only
// once the bastion has agreed, which one that hangs never does; so they read from a pipe instead.
func (c *connection) tunnel(ctx context.Context, network, address string) (net.Conn, error) {
	channel, err := c.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = far.Close()
		_ = channel.Close()
	}
	go relay(far, channel)
	go relay(channel, far)
	return near, nil
}
