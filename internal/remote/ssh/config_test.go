package ssh_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/ssh"
)

func TestAKeyAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, sshtest.InProcess)
	clean := n.user.PEM()
	for name, text := range map[string]string{
		"Windows":                       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"indented":                      "\n  " + strings.ReplaceAll(clean, "\n", "\n  "),
		"on one line":                   strings.ReplaceAll(clean, "\n", " "),
		"escaped breaks":                strings.ReplaceAll(clean, "\n", `\n`),
		"before its .pub":               clean + n.user.Public() + " ann@laptop\n",
		"after its .pub":                n.user.Public() + " ann@laptop\n" + clean,
		"before its public half in PEM": clean + string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: fixture.Must(x509.MarshalPKIXPublicKey(n.user.Private.Public()))})),
		"base64":                        base64.StdEncoding.EncodeToString([]byte(clean)),
		"PKCS#8":                        string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: fixture.Must(x509.MarshalPKCS8PrivateKey(n.user.Private))})),
	} {
		t.Run(name, func(t *testing.T) {
			n.PrivateKey.Value, n.User.Value = text, " ubuntu\n"
			n.works(t)
		})
	}
}

func TestBadInputIsBlamed(t *testing.T) {
	t.Parallel()
	key, other, unknown := sshtest.Ed25519(), sshtest.Ed25519(), input.Unknown[string]()
	known := "cp-1 " + other.Public() + "\n"
	certificate := func(subject sshtest.Key, kind uint32) string {
		return sshtest.Line(other.Certify(subject, kind, "root", gossh.CertTimeInfinity))
	}
	lines := strings.Split(key.PEM(), "\n")
	locked := string(pem.EncodeToMemory(fixture.Must(gossh.MarshalPrivateKeyWithPassphrase(key.Private, "", []byte("phrase")))))
	for _, c := range []struct {
		blamed, says string
		change       func(*ssh.Config)
	}{
		{"ssh", "no key to log in with", func(c *ssh.Config) { c.PrivateKey.Value = "" }},
		{"ssh.user", "not a user's name", func(c *ssh.Config) { c.User.Value = "-oProxyCommand=x" }},
		{"ssh.user", "not shown", func(c *ssh.Config) { c.User.Value = key.PEM() }},
		{"ssh.user", "not a user's name", func(c *ssh.Config) { c.User.Value = strings.Repeat("a", 257) }},
		{"ssh.port", "from 1 to 65535", func(c *ssh.Config) { c.Port = 65536 }},
		{"ssh.private_key_pem", "is a public key", func(c *ssh.Config) { c.PrivateKey.Value = key.Public() + " ann@laptop\n" }},
		{"ssh.private_key_pem", "ssh-add", func(c *ssh.Config) { c.PrivateKey.Value = locked }},
		{"ssh.private_key_pem", "damaged", func(c *ssh.Config) { c.PrivateKey.Value = strings.Replace(key.PEM(), lines[2], "", 1) }},
		{"ssh.private_key_pem", "file(", func(c *ssh.Config) { c.PrivateKey.Value = "~/.ssh/id_ed25519" }},
		{"ssh.private_key_pem", "puttygen", func(c *ssh.Config) { c.PrivateKey.Value = "PuTTY-User-Key-File-3: ssh-ed25519\n" }},
		{"ssh.certificate", "not an SSH certificate", func(c *ssh.Config) { c.Certificate.Value = key.Public() }},
		{"ssh.certificate", "not an SSH certificate", func(c *ssh.Config) { c.Certificate.Value = key.PEM() }},
		{"ssh.certificate", "is a host's", func(c *ssh.Config) { c.Certificate.Value = certificate(key, gossh.HostCert) }},
		{"ssh.certificate", "belongs together", func(c *ssh.Config) { c.Certificate.Value = certificate(other, gossh.UserCert) }},
		{"ssh.known_hosts", "no host key is given", func(c *ssh.Config) { c.KnownHosts.Value = "# empty\n" }},
		{"ssh.known_hosts", "line 1 is a key without a host", func(c *ssh.Config) { c.KnownHosts.Value = other.Public() }},
		{"ssh.known_hosts", "line 1 is not a host", func(c *ssh.Config) { c.KnownHosts.Value, c.AcceptNewHostKeys = known[:40], new(true) }},
		{"ssh.known_hosts", "line 2 is to revoke a key, but is not a host", func(c *ssh.Config) { c.KnownHosts.Value += "@revoked " + known[:40] }},
		{"ssh.known_hosts", "line 2 is to revoke a key", func(c *ssh.Config) { c.KnownHosts.Value += "@revoke " + known }},
		{"ssh.known_hosts", "line 2 is to revoke a key", func(c *ssh.Config) { c.KnownHosts.Value += strings.TrimSpace(known) + " @Revoked " + known }},
		{"ssh.private_key_pem", "2 private keys", func(c *ssh.Config) { c.PrivateKey.Value += other.PEM() }},
		{"ssh.private_key_pem", "is a public key", func(c *ssh.Config) { c.PrivateKey.Value = "---- BEGIN SSH2 PUBLIC KEY ----\nAAAA\n" }},
		{"ssh.private_key_pem", "cut short", func(c *ssh.Config) { c.PrivateKey.Value = lines[0] + "\n" + key.Public() }},
		{"ssh.known_hosts", "line 1 is not a host", func(c *ssh.Config) { c.KnownHosts.Value = "@cert-authority" }},
		{"ssh.known_hosts", "line 1 has a damaged host", func(c *ssh.Config) { c.KnownHosts.Value = "[cp-2] " + other.Public() }},
		{"ssh.known_hosts", "line 1 has a damaged host", func(c *ssh.Config) { c.KnownHosts.Value = "|1|abc " + other.Public() }},
		{"ssh.known_hosts", "file(", func(c *ssh.Config) { c.KnownHosts.Value = "~/.ssh/known_hosts" }},
		{"ssh.known_hosts", "swapped arguments", func(c *ssh.Config) { c.KnownHosts.Value = key.PEM() }},
		{"ssh.known_hosts", "limit of 4 MiB", func(c *ssh.Config) { c.KnownHosts.Value = strings.Repeat("#", ssh.MaxKnownHosts+1) }},
		{"ssh.bastion.host", "is empty", func(c *ssh.Config) { c.Bastion = &ssh.Bastion{} }},
		{"ssh.bastion.host", "more than an address", func(c *ssh.Config) { c.Bastion = &ssh.Bastion{Host: input.Known("ann@gate")} }},
		{"ssh.bastion.port", "from 1 to 65535", func(c *ssh.Config) { c.Bastion = &ssh.Bastion{Host: input.Known("gate"), Login: ssh.Login{Port: -1}} }},
		{"ssh.known_hosts", "no host key is given", func(c *ssh.Config) { c.User, c.PrivateKey, c.KnownHosts.Value = unknown, unknown, "" }},
	} {
		config := ssh.Config{Login: ssh.Login{PrivateKey: input.Known(key.PEM()), KnownHosts: input.Known(known)}}
		c.change(&config)
		_, err := ssh.New(config)
		fixture.Refused(t, err, c.says)
		fixture.Omits(t, err.Error(), lines[1:len(lines)-2]...)
		if blamed, _ := errors.AsType[*input.Error](err); blamed == nil || blamed.Input != c.blamed {
			t.Errorf("got %#v, want it blamed on %s", err, c.blamed)
		}
	}
}

func TestWhatIsUnknownIsNotJudged(t *testing.T) {
	t.Parallel()
	key, unknown := sshtest.Ed25519(), input.Unknown[string]()
	for _, certificate := range []input.Maybe[string]{unknown, input.Known(sshtest.Line(key.Certify(key, gossh.UserCert, "root", 1)))} {
		login := ssh.Login{User: unknown, PrivateKey: unknown, Certificate: certificate, KnownHosts: unknown}
		_, err := ssh.New(ssh.Config{Login: login, Bastion: &ssh.Bastion{Host: unknown}})
		fixture.OK(t, err)
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\ufeff CP-1.Example.com.\n": "cp-1.example.com:2222", "192.0.2.1:22": "192.0.2.1:22", "2001:DB8:0::1": "[2001:db8::1]:2222",
		"[2001:db8::1]": "[2001:db8::1]:2222", "[2001:db8::1]:22": "[2001:db8::1]:22",
	} {
		got, err := ssh.ParseAddress(text, 2222)
		fixture.OK(t, err)
		fixture.Equal(t, text, got, want)
	}
	for _, text := range []string{"", "root@cp-1", "ssh://cp-1", "192.0.2.1/24", "cp-1:0", "cp-1:ssh", "a b", "-oProxyCommand=x", "$(id)", "*.example.com", "a:1:2"} {
		if got, err := ssh.ParseAddress(text, 0); err == nil {
			t.Errorf("%q: got %q, want an error", text, got)
		}
	}
	fixture.Property(t, func(r *rapid.T) {
		if once, err := ssh.ParseAddress(rapid.StringMatching(`[\[ ]?[aF0-2.:]{1,9}\]?(:22)?`).Draw(r, "address"), 0); err == nil {
			twice, err := ssh.ParseAddress(once, 2222)
			fixture.OK(r, err)
			fixture.Equal(r, "the address read again", twice, once)
		}
	})
}
