package ssh_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
)

func TestKnownHostsAsPeopleJoinThem(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	const remark = "# 192.0.2.1:22 SSH-2.0-OpenSSH_9.9p1 Debian-3"
	other := "192.0.2.1 " + sshtest.Ed25519().Public()
	own, wrong := strings.TrimSpace(n.KnownAs(n.hostKey)), strings.TrimSpace(n.KnownAs(sshtest.Ed25519()))
	for name, join := range map[string]func(entry string) string{
		"spaces":           func(entry string) string { return other + " " + entry + " " + other },
		"keys' comments":   func(entry string) string { return other + " root@cp-2 " + entry + " root@cp-1" },
		"a scan's remarks": func(entry string) string { return remark + " " + remark + " " + other + " " + remark + " " + entry },
		"escaped breaks":   func(entry string) string { return `# hosts\n` + other + `\r\n` + entry + `\n` },
		"carriage returns": func(entry string) string { return "# hosts\r" + other + "\r" + entry },
	} {
		t.Run(name, func(t *testing.T) {
			n.KnownHosts.Value, n.AcceptNewHostKeys = join(own), nil
			n.works(t)
			n.KnownHosts.Value, n.AcceptNewHostKeys = join(wrong), new(true)
			n.refuses(t, "differs from the one in ssh.known_hosts")
		})
	}
	n.KnownHosts.Value = own + " @revoked * " + n.hostKey.Public()
	n.refuses(t, "is marked @revoked")
	n.KnownHosts.Value = wrong + " # until May: " + own
	n.refuses(t, "differs from the one in ssh.known_hosts")
	n.KnownHosts.Value = "# " + wrong
	n.works(t)
}

func TestAKnownHostInAnotherSpelling(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	_, port, _ := strings.Cut(n.Address, ":")
	for _, host := range []string{"[127.0.0.1.]:" + port, "[::FFFF:127.0.0.1]:" + port, "127.0.0.1:" + port, "2001:DB8:0::1,[127.0.0.*]:" + port} {
		n.KnownHosts.Value, n.AcceptNewHostKeys = host+" "+n.hostKey.Public(), nil
		n.works(t)
		n.KnownHosts.Value, n.AcceptNewHostKeys = host+" "+sshtest.Ed25519().Public(), new(true)
		n.refuses(t, "differs from the one in ssh.known_hosts")
	}
	n.KnownHosts.Value, n.AcceptNewHostKeys = "[*]:"+port+",![127.0.0.1.]:"+port+" "+n.hostKey.Public(), nil
	n.refuses(t, "is unknown")
}

func TestALineThatCannotBeRead(t *testing.T) {
	t.Parallel()
	n := newNode(t, openSSH)
	other := "192.0.2.1 " + sshtest.Ed25519().Public()
	own := strings.TrimSpace(n.KnownAs(n.hostKey))
	lines := map[string]string{
		"cut short":            own[:len(own)-9],
		"of SSH 1":             "192.0.2.9 1024 35 1234567890",
		"of a type to come":    strings.Replace(own, "ssh-ed25519", "ssh-mldsa44", 1),
		"without a host":       n.hostKey.Public(),
		"in quotes":            `"` + own + ` "`,
		"glued to the last":    other + own,
		"joined and cut short": other + " " + own[:len(own)-9],
		"joined to a comment":  "# hosts " + other + " " + own,
		"a conflict's mark":    "=======",
	}
	var all []string
	for name, line := range lines {
		all = append(all, line)
		t.Run(name, func(t *testing.T) {
			n.KnownHosts.Value, n.AcceptNewHostKeys = other+"\n"+line, new(true)
			transport := n.transport(t)
			_, err := transport.Run(t.Context(), n.target(), "")
			fixture.Refused(t, err, "is unknown", "cannot be read", "line 2 ")
			fixture.Equal(t, "pins", len(transport.Pins()), 0)
		})
	}
	n.KnownHosts.Value, n.AcceptNewHostKeys = strings.Join(append(all, own), "\n"), nil
	n.works(t)
}
