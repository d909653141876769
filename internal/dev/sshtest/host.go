package sshtest

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/skeema/knownhosts"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// Host is a server, and the network that leads to it.
type Host struct {
	// Address is a loopback address and a port.
	Address string
	// Connections counts all that were made, and Open those that have not ended.
	Connections, Open atomic.Int64

	frozen atomic.Bool
	live   sync.Map
	stop   func()
	fleet  *server
}

// behind puts a server behind a relay, which is where faults happen.
func behind(t T, serve func(*net.TCPConn)) *Host {
	t.Helper()
	h := &Host{}
	inner := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { serve(conn.(*net.TCPConn)) }) //nolint:forcetypeassert // it is TCP
	listener := listen(t, "tcp", "127.0.0.1:0", func(client net.Conn) {
		h.Connections.Add(1)
		h.Open.Add(1)
		defer h.Open.Add(-1)
		h.live.Store(client, nil)
		defer h.live.Delete(client)
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", inner.Addr().String())
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() {
			_, _ = io.Copy(unlessFrozen{client, h}, server)
			_ = client.Close()
		}()
		_, _ = io.Copy(unlessFrozen{server, h}, client)
	})
	h.Address, h.stop = listener.Addr().String(), func() { _ = listener.Close() }
	return h
}

type unlessFrozen struct {
	to   io.Writer
	host *Host
}

func (w unlessFrozen) Write(data []byte) (int, error) {
	if w.host.frozen.Load() {
		return len(data), nil
	}
	return w.to.Write(data)
}

// KnownAs is a line for known_hosts.
func (h *Host) KnownAs(key Key) string {
	return knownhosts.Normalize(h.Address) + " " + key.Public() + "\n"
}

// Cut closes every connection.
func (h *Host) Cut() {
	for conn := range h.live.Range {
		_ = conn.(net.Conn).Close() //nolint:forcetypeassert // nothing else is stored
	}
}

// Freeze loses all traffic from now on, and closes nothing.
func (h *Host) Freeze() { h.frozen.Store(true) }

// Stop closes the port and every connection.
func (h *Host) Stop() {
	h.stop()
	h.Cut()
}

// listen serves each connection in a goroutine, and closes it afterwards or when the test ends.
func listen(t T, network, address string, serve func(net.Conn)) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
	fixture.OK(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer func() { _ = conn.Close() }()
				defer context.AfterFunc(t.Context(), func() { _ = conn.Close() })()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return listener
}

// shortTempDir is for sockets, whose paths t.TempDir would make too long.
func shortTempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "ssh")
	fixture.OK(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// T is a test, a benchmark, or whatever else ends its Context before it cleans up.
type T interface {
	fixture.T
	Cleanup(func())
	Context() context.Context
}
