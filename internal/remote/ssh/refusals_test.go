package ssh_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/ssh"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func withConfig(line string) server {
	return func(t testing.TB, s sshtest.Settings) *sshtest.Host { return sshtest.OpenSSH(t, s, line) }
}

// awaitLogin tries as the rollout does for a new node.
func (n *node) awaitLogin(t *testing.T, transport *ssh.Transport) {
	t.Helper()
	await(t, func() error {
		_, err := transport.Run(t.Context(), n.target(), "")
		if err != nil && !errors.Is(err, rollout.ErrUnreachable) {
			t.Fatalf("got %q, want an error that may pass", err)
		}
		return err
	})
}

func TestANodeWhoseKeysArriveLate(t *testing.T) {
	t.Parallel()
	keys := filepath.Join(t.TempDir(), "authorized_keys")
	n := newNode(t, withConfig("AuthorizedKeysFile "+keys))
	n.isUnreachable(t, "refused the login", "authorized_keys")
	n.ConnectTimeout = 10 * time.Second
	transport := n.transport(t)
	_, err := transport.Run(t.Context(), n.target(), "")
	fixture.Refused(t, err, "refused the login")
	fixture.OK(t, os.WriteFile(keys, []byte(n.user.Public()), 0o600))
	n.awaitLogin(t, transport)

	n.Stop()
	_, err = transport.Run(t.Context(), n.target(), "")
	fixture.Refused(t, err, "cannot connect")
	fixture.Omits(t, err.Error(), "refused the login")
}

// No test may write the machine's /etc/nologin, so a forced command does what sshd would with it.
func TestANodeThatStillRefusesLogins(t *testing.T) {
	t.Parallel()
	nologin := filepath.Join(t.TempDir(), "nologin")
	fixture.OK(t, os.WriteFile(nologin, []byte("System is booting up.\n"), 0o600))
	n := newNode(t, withConfig(fmt.Sprintf(`ForceCommand if [ -e '%[1]s' ]; then cat '%[1]s' >&2; exit 254; fi; sh`, nologin)))
	n.isUnreachable(t, "System is booting up", "/etc/nologin")
	fixture.OK(t, os.Remove(nologin))
	n.works(t)
}

func TestARefusalQuotesTheHost(t *testing.T) {
	t.Parallel()
	banner := filepath.Join(t.TempDir(), "banner")
	fixture.OK(t, os.WriteFile(banner, []byte("System is booting up.\n\x1b[0m"), 0o600))
	n := newNode(t, withConfig("Banner "+banner))
	n.works(t)
	n.PrivateKey.Value = sshtest.Ed25519().PEM()
	n.isUnreachable(t, "refused the login", `the host said: "System is booting up. \x1b[0m"`)
}

func TestANodeThatRefusedIsNotAskedAgainAtOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	n.PrivateKey.Value, n.ConnectTimeout = sshtest.Ed25519().PEM(), time.Hour
	transport := n.transport(t)
	for range 5 {
		_, err := transport.Run(t.Context(), n.target(), "")
		fixture.Refused(t, err, "refused the login")
	}
	fixture.Equal(t, "connections", n.Connections.Load(), 1)
}

func TestAnAttemptThatIsCutShortStillNamesTheRefusal(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	n.PrivateKey.Value, n.ConnectTimeout = sshtest.Ed25519().PEM(), 5*time.Second
	transport := n.transport(t)
	_, first := transport.Run(t.Context(), n.target(), "")
	fixture.Refused(t, first, "refused the login")
	over, stop := context.WithTimeout(t.Context(), 0)
	defer stop()
	await(t, func() error {
		_, err := transport.Run(over, n.target(), "")
		if fixture.Refused(t, err, "refused the login"); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		return nil
	})
}
