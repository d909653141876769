package ssh_test

import (
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	gossh "golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
)

func TestKnownHosts(t *testing.T) {
	eachServer(t, func(t *testing.T, start server) {
		ecdsa, other, authority := sshtest.ECDSA(), sshtest.Ed25519(), sshtest.Ed25519()
		n := newNode(t, start, func(s *sshtest.Settings) {
			s.HostKeys = []sshtest.Key{ecdsa, s.HostKeys[0], sshtest.RSA()}
			s.HostCertificate = authority.Certify(ecdsa, gossh.HostCert, "127.0.0.1", gossh.CertTimeInfinity)
		})
		own, fingerprint := n.KnownAs(n.hostKey), gossh.FingerprintSHA256(n.hostKey.PublicKey())
		for name, c := range map[string]struct {
			known string
			says  []string
		}{
			"only Ed25519":           {known: own},
			"only RSA":               {known: n.KnownAs(sshtest.RSA())},
			"the certified key":      {known: n.KnownAs(ecdsa)},
			"an old key and the new": {known: n.KnownAs(other) + own},
			"hashed":                 {known: xknownhosts.HashHostname(knownhosts.Normalize(n.Address)) + " " + n.hostKey.Public()},
			"without the port":       {known: "other.example.com,127.0.0.1 " + n.hostKey.Public()},
			"as saved on Windows":    {known: "\ufeff# scanned\r\n\r\n  " + strings.ReplaceAll(strings.TrimSpace(own), " ", "\t") + " root@cp-1 of old\r\n"},
			"authority":              {known: "@cert-authority * " + authority.Public()},
			"another authority too":  {known: "@cert-authority * " + other.Public() + "\n" + n.KnownAs(ecdsa)},
			"authority and Ed25519":  {known: "@cert-authority * " + other.Public() + "\n" + own},
			"unknown":                {"other.example.com " + n.hostKey.Public(), []string{fingerprint, "is unknown", strings.TrimSpace(own), "accept_new_host_keys"}},
			"changed":                {n.KnownAs(other), []string{fingerprint, "differs from the one in ssh.known_hosts", "was replaced"}},
			"revoked":                {own + "@revoked * " + n.hostKey.Public(), []string{"@revoked"}},
			"another authority":      {"@cert-authority * " + other.Public(), []string{"is not certified", "sign it for this address"}},
		} {
			t.Run(name, func(t *testing.T) {
				if n.KnownHosts.Value, n.AcceptNewHostKeys = c.known, nil; c.says == nil {
					n.works(t)
					return
				}
				n.refuses(t, c.says...)
				if n.AcceptNewHostKeys = new(true); name != "unknown" {
					n.refuses(t, c.says...)
				}
			})
		}
	})
}

func TestAKeyOfAnotherTypeIsAChange(t *testing.T) {
	t.Parallel()
	n := newNode(t, openSSH)
	n.KnownHosts.Value = n.KnownAs(sshtest.ECDSA())
	n.refuses(t, "differs from the one in ssh.known_hosts")
}

func TestAHostCertificateMustNameTheAddressAndBeCurrent(t *testing.T) {
	t.Parallel()
	authority := sshtest.Ed25519()
	for says, c := range map[string]struct {
		principal string
		until     uint64
	}{"principal": {"other.example.com", gossh.CertTimeInfinity}, "expired": {"127.0.0.1", 1}} {
		n := newNode(t, sshtest.InProcess, func(s *sshtest.Settings) {
			s.HostCertificate = authority.Certify(s.HostKeys[0], gossh.HostCert, c.principal, c.until)
		})
		n.KnownHosts.Value = "@cert-authority * " + authority.Public()
		n.refuses(t, "is not certified", says)
	}
}

func TestPinningOnFirstUse(t *testing.T) {
	eachServer(t, func(t *testing.T, start server) {
		n := newNode(t, start, func(s *sshtest.Settings) { s.HostKeys = append(s.HostKeys, sshtest.RSA()) })
		n.KnownHosts.Value, n.AcceptNewHostKeys = "", new(true)
		transport := n.transport(t)
		n.worksWith(t, transport)
		fixture.Equal(t, "the pins", transport.Pins(), map[string]string{n.Address: n.hostKey.Public()})

		n.Pins = map[string]string{n.Address: sshtest.RSA().Public()}
		n.works(t)
		n.Pins[n.Address] = sshtest.Ed25519().Public()
		n.refuses(t, "differs from the one pinned on first use", "triggers")
		n.KnownHosts.Value = n.KnownAs(n.hostKey)
		n.works(t)
	})
}
