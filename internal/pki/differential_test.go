package pki_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

type change = func(*x509.Certificate)

// extra sets an extension as crypto/x509 would not write it.
func extra(critical bool, value []byte, id ...int) change {
	return func(c *x509.Certificate) {
		c.ExtraExtensions = slices.DeleteFunc(c.ExtraExtensions, func(e pkix.Extension) bool { return e.Id.Equal(id) })
		c.ExtraExtensions = append(c.ExtraExtensions, pkix.Extension{Id: id, Critical: critical, Value: value})
	}
}

func nest(class, tag int, content []byte) []byte {
	return fixture.Must(asn1.Marshal(asn1.RawValue{Class: class, Tag: tag, IsCompound: true, Bytes: content}))
}

func sequence(content []byte) []byte { return nest(asn1.ClassUniversal, asn1.TagSequence, content) }

// directory permits (0) or excludes (1) the subjects of one organization.
func directory(critical bool, kind int, organization string) change {
	name := fixture.Must(asn1.Marshal(pkix.Name{Organization: []string{organization}}.ToRDNSequence()))
	return extra(critical, sequence(nest(asn1.ClassContextSpecific, kind, sequence(nest(asn1.ClassContextSpecific, 4, name)))), 2, 5, 29, 30)
}

func ranges(cidr string) []*net.IPNet {
	_, network, _ := net.ParseCIDR(cidr)
	return []*net.IPNet{network}
}

// oddities are what companies' CAs have.
func oddities() map[string]change {
	isCA := sequence([]byte{1, 1, 0xff})
	explicitPolicy := func(skip byte) change { return extra(true, sequence([]byte{0x80, 1, skip}), 2, 5, 29, 36) }
	usages := func(all ...x509.ExtKeyUsage) change { return func(c *x509.Certificate) { c.ExtKeyUsage = all } }
	return map[string]change{
		"expired":                     fixture.EndsIn(-1),
		"ends soon":                   fixture.EndsIn(30),
		"not yet valid":               func(c *x509.Certificate) { c.NotBefore = fixture.Now.Add(renewal.Day) },
		"path length 0":               func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = 0, true },
		"path length 1":               func(c *x509.Certificate) { c.MaxPathLen = 1 },
		"servers only":                usages(x509.ExtKeyUsageServerAuth),
		"clients only":                usages(x509.ExtKeyUsageClientAuth),
		"any usage":                   usages(x509.ExtKeyUsageAny),
		"a private usage":             func(c *x509.Certificate) { c.UnknownExtKeyUsage = []asn1.ObjectIdentifier{{1, 3, 9999, 1}} },
		"a domain":                    func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"Example.com"} },
		"below a domain":              func(c *x509.Certificate) { c.PermittedDNSDomains = []string{".example.com"} },
		"an excluded host":            func(c *x509.Certificate) { c.ExcludedDNSDomains = []string{"db.example.com"} },
		"a range":                     func(c *x509.Certificate) { c.PermittedIPRanges = ranges("10.0.0.0/8") },
		"no IPv4":                     func(c *x509.Certificate) { c.ExcludedIPRanges = ranges("0.0.0.0/0") },
		"URIs of a host":              func(c *x509.Certificate) { c.PermittedURIDomains = []string{"example.com"} },
		"no URIs below a domain":      func(c *x509.Certificate) { c.ExcludedURIDomains = []string{".example.com"} },
		"mail of a host":              func(c *x509.Certificate) { c.PermittedEmailAddresses = []string{"example.com"} },
		"an excluded mailbox":         func(c *x509.Certificate) { c.ExcludedEmailAddresses = []string{"ops@example.com"} },
		"a directory":                 directory(false, 0, "ACME"),
		"a critical directory":        directory(true, 0, "acme"),
		"an excluded directory":       directory(false, 1, "system:masters"),
		"a name of its own":           func(c *x509.Certificate) { c.DNSNames = []string{"ca.corp"} },
		"an unknown extension":        extra(false, []byte{5, 0}, 1, 3, 9999, 2),
		"a critical extension":        extra(true, []byte{5, 0}, 1, 3, 9999, 2),
		"Netscape's type":             extra(true, []byte{3, 2, 2, 4}, 2, 16, 840, 1, 113730, 1, 1),
		"an explicit policy":          explicitPolicy(0),
		"an explicit policy, later":   explicitPolicy(2),
		"no anyPolicy":                extra(true, []byte{2, 1, 0}, 2, 5, 29, 54),
		"SHA-1":                       func(c *x509.Certificate) { c.SignatureAlgorithm = x509.ECDSAWithSHA1 },
		"no key usage":                func(c *x509.Certificate) { c.KeyUsage = 0 },
		"uncritical constraints":      extra(false, isCA, 2, 5, 29, 19),
		"no authority key identifier": func(c *x509.Certificate) { c.AuthorityKeyId = nil },
		"no subject key identifier": func(c *x509.Certificate) {
			c.IsCA, c.BasicConstraintsValid = false, false
			extra(true, isCA, 2, 5, 29, 19)(c)
		},
	}
}

var oddNames = []string{
	"api.example.com", "example.com", "db.example.com", "*.example.com", "kubernetes", "10.0.0.1", "192.0.2.1", "fd00::1",
	"spiffe://example.com/a", "spiffe://prod.example.com/a", "URI:https://192.0.2.1/a", "urn:uuid:1", "email:ops@example.com", "email:dev@eu.example.com",
}

// verifiers asks the real ones about a chain.
type verifiers struct{ openssl, dir string }

// reject returns those that do not accept chain from one who trusts anchor alone, and what they said.
func (v verifiers) reject(t fixture.T, chain pki.Certificates, anchor *x509.Certificate, usage pki.Usage, at time.Time) (rejects pki.Verifiers, said string) {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(), CurrentTime: at, KeyUsages: chain[0].ExtKeyUsage}
	options.Roots.AddCert(anchor)
	for _, ca := range chain[1:] {
		options.Intermediates.AddCert(ca)
	}
	if _, err := chain[0].Verify(options); err != nil {
		rejects, said = pki.Go, err.Error()+"\n"
	}
	trusted, sent := filepath.Join(v.dir, "trusted.pem"), filepath.Join(v.dir, "sent.pem")
	fixture.OK(t, os.WriteFile(trusted, []byte(pki.Certificates{anchor}.PEM()), 0o600))
	fixture.OK(t, os.WriteFile(sent, []byte(chain.PEM()), 0o600))
	// Level 2 is the default of TLS in Debian, Fedora and Python.
	args := []string{"verify", "-auth_level", "2", "-attime", fmt.Sprint(at.Unix()), "-partial_chain", "-purpose", "ssl" + usage.Strings()[0], "-trusted", trusted, "-untrusted", sent}
	for _, verifier := range []pki.Verifiers{pki.Strict, pki.OpenSSL} {
		flags := map[pki.Verifiers][]string{pki.Strict: {"-x509_strict"}}[verifier]
		text, err := exec.Command(v.openssl, slices.Concat(args, flags, []string{sent})...).CombinedOutput() //nolint:noctx // rapid.T has no context
		if err == nil {
			break // what passes strictly passes
		}
		fixture.Says(t, string(text), "verification failed")
		rejects, said = rejects|verifier, said+string(text)
	}
	return rejects, said
}

// agree builds a chain from the root down, and compares our verdict on a leaf with each verifier's.
func (v verifiers) agree(t fixture.T, levels [][]string, spec pki.Spec) {
	var ca pki.Pair
	for i, names := range levels {
		changes := []change{func(c *x509.Certificate) { c.Subject.Organization = []string{"acme"} }}
		for _, name := range names {
			changes = append(changes, oddities()[name])
		}
		ca = fixture.ThirdPartyChild(ca, fmt.Sprint("level ", i), fixture.Key(), changes...)
	}
	// A twin of the CA, with the same key and no odd extensions, signs the leaves that we refuse to sign with the CA.
	twin := fixture.ThirdPartyChild(pki.Pair{}, "", ca.Key, func(c *x509.Certificate) {
		c.RawSubject, c.SubjectKeyId = ca.Certs[0].RawSubject, ca.Certs[0].SubjectKeyId
	})
	order := pki.Order{Spec: spec, Key: fixture.Key(), Now: fixture.Now, Life: renewal.Year}
	leaf, refusal := ca.Issuer().Issue(order)
	at := fixture.Now
	if refusal != nil {
		leaf = fixture.Must(twin.Issuer().Issue(order))
	} else {
		at = leaf.NotAfter.Add(-time.Second) // the life that it claims must hold
	}

	var fromRoot, fromCA pki.Verifiers
	paths := ca.Issuer().Paths()
	for _, fault := range paths.Faults(spec) {
		if fromRoot |= fault.Rejects; fault.Direct {
			fromCA |= fault.Rejects
		}
	}
	const all = pki.Go | pki.OpenSSL | pki.Strict
	// No path leads past a signature that Go refuses, which is a fault already.
	if paths.CheckTime(at) != nil {
		fromRoot = all
	}
	if (pki.Issuer{Certs: ca.Certs[:1]}).Paths().CheckTime(at) != nil {
		fromCA = all
	}
	compare := func(ours pki.Verifiers, anchor *x509.Certificate) {
		if theirs, said := v.reject(t, ca.Issuer().Chain(leaf), anchor, spec.Usage, at); ours != theirs {
			t.Fatalf("%q for %+v, trusting %s: we expect %03b to reject it (strict, OpenSSL, Go), and %03b do.\nWe: %q\nThey: %s",
				levels, spec, pki.Name(anchor), ours, theirs, paths.Faults(spec), said)
		}
	}
	compare(fromRoot, ca.Certs[len(ca.Certs)-1])
	if len(levels) > 1 {
		compare(fromCA, ca.Certs[0])
	}
	if refusal != nil && fromRoot != all {
		t.Fatalf("%q for %+v is refused, though only %03b reject it: %v", levels, spec, fromRoot, refusal)
	}
}

func TestOurVerdictIsTheVerifiers(t *testing.T) {
	v := verifiers{fixture.Program(t, "openssl"), t.TempDir()}
	all := slices.Sorted(maps.Keys(oddities()))
	sans := func(entries ...string) input.Names { return fixture.Must(input.ParseSANs(entries)) }

	t.Run("each oddity", func(t *testing.T) {
		spec := pki.Spec{CommonName: "leaf", Organizations: []string{"system:masters"}, Usage: pki.Server, Names: sans("api.example.com", "10.0.0.1")}
		for _, name := range all {
			v.agree(t, [][]string{{name}, {}}, spec)
			v.agree(t, [][]string{{}, {name}}, spec)
		}
	})
	t.Run("each name", func(t *testing.T) {
		for oddity, names := range map[string]string{
			"a domain": "example.com kubernetes urn:uuid:1 URI:https://192.0.2.1/a 10.0.0.1", "below a domain": "example.com *.example.com", "an excluded host": "db.example.com *.example.com",
			"a range": "192.0.2.1 fd00::1", "URIs of a host": "spiffe://example.com/a spiffe://prod.example.com/a urn:uuid:1", "no URIs below a domain": "spiffe://example.com/a spiffe://prod.example.com/a",
			"mail of a host": "email:ops@example.com email:dev@eu.example.com", "an excluded mailbox": "email:ops@example.com email:dev@example.com",
		} {
			for name := range strings.FieldsSeq(names) {
				v.agree(t, [][]string{{oddity}}, pki.Spec{CommonName: "leaf", Usage: pki.Client, Names: sans(name)})
			}
		}
		v.agree(t, [][]string{{"a domain"}}, pki.Spec{CommonName: "zoe.smith", Usage: pki.Client})
		v.agree(t, [][]string{{"a domain"}, {"a name of its own"}}, pki.Spec{CommonName: "zoe", Usage: pki.Client})
	})
	t.Run("mixtures", func(t *testing.T) {
		fixture.Property(t, func(t *rapid.T) {
			v.agree(t, rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(all), 0, 2), 1, 4).Draw(t, "chain"), pki.Spec{
				CommonName:    rapid.SampledFrom([]string{"leaf", "zoe.smith", "api.example.com", "system:node:a.corp"}).Draw(t, "common name"),
				Organizations: rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"acme", "system:masters"}), 0, 2, rapid.ID).Draw(t, "groups"),
				Usage:         rapid.SampledFrom([]pki.Usage{pki.Server, pki.Client}).Draw(t, "usage"),
				Names:         sans(rapid.SliceOfN(rapid.SampledFrom(oddNames), 0, 2).Draw(t, "names")...),
			})
		})
	})
}
