package pki_test

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func peerSpec() pki.Spec {
	return pki.Spec{CommonName: "peer", Usage: pki.Server | pki.Client, Names: fixture.Must(input.ParseNames([]string{"peer.example.com", "10.0.0.1"}))}
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	fixture.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// verify has openssl check a chain, and both ends of a real handshake accept it.
func verify(t *testing.T, leaf pki.Pair, root *x509.Certificate, flags ...string) {
	t.Helper()
	chain := write(t, leaf.Certs.PEM())
	args := append(append([]string{"verify"}, flags...), "-CAfile", write(t, pki.Certificates{root}.PEM()), "-untrusted", chain, chain)
	consumer.Run(t, "", fixture.Program(t, "openssl"), args...)
	verifyInGo(t, leaf, root)
}

func verifyInGo(t *testing.T, leaf pki.Pair, root *x509.Certificate) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AddCert(root)
	config := &tls.Config{
		Certificates: []tls.Certificate{fixture.Must(tls.X509KeyPair([]byte(leaf.Certs.PEM()), []byte(leaf.Key.PEM())))},
		RootCAs:      roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert, ServerName: "peer.example.com", SessionTicketsDisabled: true,
	}
	client, server := net.Pipe()
	fixture.OK(t, client.SetDeadline(time.Now().Add(time.Minute)))
	served := make(chan error, 1)
	go func() { served <- tls.Server(server, config).HandshakeContext(t.Context()) }()
	fixture.OK(t, tls.Client(client, config).HandshakeContext(t.Context()))
	fixture.OK(t, <-served)
}

func TestEveryAlgorithmSignsAndServes(t *testing.T) {
	for _, algorithm := range pki.Algorithms() {
		t.Run(string(algorithm), func(t *testing.T) {
			key := fixture.Must(algorithm.Generate())
			fixture.Equal(t, "algorithm", pki.AlgorithmOf(key.Public()), algorithm)
			ca := fixture.CAWithKey("ca", key)
			cert := fixture.Must(ca.Issuer().Issue(pki.Order{Spec: peerSpec(), Key: key, Now: fixture.Now, Life: time.Hour}))
			fixture.Equal(t, "span", pki.SpanOf(cert), renewal.Span{Start: fixture.Now.Add(-5 * time.Minute), End: fixture.Now.Add(time.Hour)})
			fixture.Equal(t, "authority key identifier", cert.AuthorityKeyId, ca.Certs[0].SubjectKeyId)
			fixture.Equal(t, "bytes of the key identifier", len(cert.SubjectKeyId), 20)
			if bits := cert.SerialNumber.BitLen(); bits <= 100 {
				t.Errorf("the serial has %d bits, want over 100", bits)
			}
			verify(t, pki.Pair{Certs: pki.Certificates{cert}, Key: key}, ca.Certs[0], "-x509_strict")
		})
	}
}

func TestIntermediatesFollowTheLeaf(t *testing.T) {
	root := fixture.CA("root")
	upper := fixture.Sign(root, pki.CASpec("upper", nil))
	lower := fixture.Sign(upper, pki.CASpec("lower", nil))
	lower.Certs = pki.Certificates{lower.Certs[0], root.Certs[0], fixture.CA("unrelated").Certs[0], upper.Certs[0]}
	leaf := fixture.Sign(lower, peerSpec())
	fixture.Equal(t, "chain", leaf.Certs[1:].PEM(), lower.Certs[:1].PEM()+upper.Certs.PEM())
	verify(t, leaf, root.Certs[0], "-x509_strict")
	fixture.Equal(t, "who vouches for the chain", root.Certs.Anchor(leaf.Certs), root.Certs[0])
	fixture.Equal(t, "who vouches for the leaf alone", root.Certs.Anchor(leaf.Certs[:1]), nil)
	fixture.Equal(t, "which namesake vouches", fixture.CA("root").Certs.Anchor(leaf.Certs), nil)
}

// openssl encodes this subject differently from crypto/x509, and adds no key identifier.
func TestRenewingAThirdPartyCAKeepsEveryChain(t *testing.T) {
	key := fixture.Key()
	config := write(t, "[req]\ndistinguished_name=dn\nx509_extensions=ca\n[dn]\n[ca]\nbasicConstraints=critical,CA:TRUE,pathlen:1\nsubjectKeyIdentifier=none\nauthorityKeyIdentifier=none\n")
	text := consumer.Run(t, "", fixture.Program(t, "openssl"), "req", "-x509", "-config", config, "-key", write(t, key.PEM()),
		"-utf8", "-subj", "/CN=Zürich 根 CA/OU=ops/O=plain", "-days", "30")
	old := pki.Pair{Certs: fixture.Must(pki.ParseCAs(text)), Key: key}
	fixture.Equal(t, "key identifier", len(old.Certs[0].SubjectKeyId), 0)
	now := time.Now()
	cert := fixture.Must(pki.SelfSign(pki.Order{Spec: pki.SpecOf(old.Certs[0]), Key: key, Now: now, Life: renewal.Year, Renews: old.Certs[0]}))
	fixture.Equal(t, "subject bytes", cert.RawSubject, old.Certs[0].RawSubject)
	fixture.Equal(t, "path length", cert.MaxPathLen, 1)
	for _, signer := range []pki.Pair{old, {Certs: pki.Certificates{cert}, Key: key}} {
		leafKey := fixture.Key()
		leaf := fixture.Must(signer.Issuer().Issue(pki.Order{Spec: peerSpec(), Key: leafKey, Now: now, Life: 2 * renewal.Year}))
		fixture.Equal(t, "cut short", leaf.NotAfter, signer.Issuer().End())
		fixture.Equal(t, "authority key identifier", leaf.AuthorityKeyId, cert.SubjectKeyId)
		verify(t, pki.Pair{Certs: pki.Certificates{leaf}, Key: leafKey}, old.Certs[0])
		verify(t, pki.Pair{Certs: pki.Certificates{leaf}, Key: leafKey}, cert)
	}
}

func TestIssuerRefusals(t *testing.T) {
	for phrase, change := range map[string]func(*x509.Certificate){
		"expired on":                  func(c *x509.Certificate) { c.NotAfter = fixture.Now },
		"not valid until":             func(c *x509.Certificate) { c.NotBefore = fixture.Now.Add(time.Hour) },
		"rules out server and client": func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} },
		`rule out "peer.example.com"`: func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"ample.com"} },
		`rule out "10.0.0.1"`: func(c *x509.Certificate) {
			c.ExcludedIPRanges = []*net.IPNet{{IP: net.IP{10, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}}
		},
	} {
		_, err := fixture.ThirdPartyCA(change).Issuer().Issue(pki.Order{Spec: peerSpec(), Key: fixture.Key(), Now: fixture.Now, Life: time.Hour})
		fixture.Refused(t, err, phrase)
	}
	constrained := fixture.ThirdPartyCA(func(c *x509.Certificate) { c.MaxPathLenZero, c.PermittedDNSDomains = true, []string{"example.com"} })
	fixture.OK(t, constrained.Issuer().CheckSpec(peerSpec()))
	fixture.Refused(t, constrained.Issuer().CheckSpec(pki.CASpec("sub", nil)), "path length of 0")
}

func TestAnyDamageToARootIsFound(t *testing.T) {
	raw := fixture.CA("kubernetes").Certs[0].Raw
	for at := range raw {
		damaged := append([]byte(nil), raw...)
		damaged[at] ^= 0x04
		certs, err := pki.ParseCAs(pki.Certificates{{Raw: damaged}}.PEM())
		if err == nil && pki.CheckRoot(certs[0]) == nil {
			t.Errorf("damage to byte %d goes unnoticed", at)
		}
	}
}

func TestDrift(t *testing.T) {
	have := pki.Spec{CommonName: "a", Organizations: []string{"x", "y"}, Usage: pki.Server, Names: fixture.Must(input.ParseNames([]string{"10.0.0.9"}))}
	want := pki.Spec{CommonName: "b", Organizations: []string{"y"}, Usage: pki.Client, Names: fixture.Must(input.ParseNames([]string{"api2.example.com"}))}
	fixture.Equal(t, "drift", want.Drift(have), []string{
		`common name changed: "a" to "b"`, "groups (organization) changed: - x", "SANs changed: + api2.example.com, - 10.0.0.9", "usages changed: + client, - server",
	})
}

func TestRequestsCarryTheWholeSpec(t *testing.T) {
	for _, spec := range []pki.Spec{peerSpec(), pki.CASpec("sub", []string{"org"}), {CommonName: "user", Usage: pki.Client}} {
		key := fixture.Key()
		have, public, err := pki.ParseRequest(fixture.Must(pki.NewRequest(spec, key)))
		fixture.OK(t, err)
		fixture.Equal(t, "drift", spec.Drift(have), nil)
		fixture.Equal(t, "key", fixture.Must(pki.KeyHash(public)), fixture.Must(pki.KeyHash(key.Public())))
	}
}

// digestSigner shows nothing of its key, as one in a key store does.
type digestSigner struct{ crypto.Signer }

func TestAnAuthorityNeedsNoMoreThanASigner(t *testing.T) {
	key := digestSigner{fixture.RSAKey().Signer()}
	root := fixture.Must(pki.SelfSign(pki.Order{Spec: pki.CASpec("root", nil), Key: key, Now: fixture.Now, Life: renewal.Year}))
	issuer, leafKey := pki.Issuer{Certs: pki.Certificates{root}, Authority: pki.SignerAuthority{Signer: key}}, fixture.Key()
	order := pki.Order{Spec: peerSpec(), Key: leafKey, Now: fixture.Now, Life: renewal.Day}
	verify(t, pki.Pair{Certs: issuer.Chain(fixture.Must(issuer.Issue(order))), Key: leafKey}, root)

	issuer.Authority = pki.SignerAuthority{Signer: fixture.Key()}
	_, err := issuer.Issue(order)
	fixture.Refused(t, err, "does not match")
	issuer.Authority = nil
	_, err = issuer.Issue(order)
	fixture.Refused(t, err, "needs the key")
}
