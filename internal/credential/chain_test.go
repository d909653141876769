package credential_test

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func under(ca pki.Pair, start func() credential.Wanted) func() credential.Wanted {
	return func() credential.Wanted {
		wanted := start()
		wanted.Issuer.Value = new(ca.Issuer())
		return wanted
	}
}

func signWith(ca pki.Pair) func(*world) { return func(w *world) { w.Issuer.Value = new(ca.Issuer()) } }

func idle(*world) {}

func TestALifeEndsWithItsChain(t *testing.T) {
	root := fixture.ThirdPartyCA(fixture.EndsIn(30))
	chain := fixture.ThirdPartyChild(root, "issuing", fixture.Key())
	alone := pki.Pair{Certs: chain.Certs[:1], Key: chain.Key}
	renewed := pki.Pair{Certs: pki.Certificates{chain.Certs[0], fixture.ThirdPartyChild(pki.Pair{}, "third party", root.Key).Certs[0]}, Key: chain.Key}
	fixture.Equal(t, "the end", fixture.Must(credential.Issue(under(chain, leaf)(), nil, fixture.Now)).Span.End, root.Certs[0].NotAfter)
	const warns = `CA "CN=third party" needs renewing|stands above "CN=issuing"`
	check(t, []row{
		{"new", leaf, signWith(chain), replace, warns},
		{"idle", under(chain, leaf), idle, keep, warns},
		{"due", under(chain, leaf), func(w *world) { w.wait(29 * day) }, keep, warns},
		{"due from the start", under(chain, leaf), func(w *world) { w.Early.Value = new(100 * day) }, keep, warns},
		{"with the life that was asked for", under(chain, leaf), func(w *world) { w.Life.Value = year }, keep, warns},
		{"an intermediate", under(chain, intermediate), func(w *world) { w.wait(29 * day) }, keep, warns},
		{"due, under a renewed root", under(chain, leaf), func(w *world) { w.wait(29 * day); signWith(renewed)(w) }, replace, "due for renewal|!needs renewing|!the life changes"},
		{"issued to outlive it", under(alone, leaf), signWith(chain), keep, warns},
		{"expired", under(chain, leaf), func(w *world) { w.wait(31 * day) }, refused, `"CN=third party" expired on|leave it out`},
		{"expired, and left out", under(chain, leaf), func(w *world) { w.wait(31 * day); signWith(alone)(w) }, replace, "it expired at"},
	})
}

func TestWhatVerifiersReject(t *testing.T) {
	critical := func(id ...int) func(*x509.Certificate) {
		return func(c *x509.Certificate) {
			c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier(id), Critical: true, Value: []byte{3, 2, 2, 4}}}
		}
	}
	key := fixture.Key()
	issuing := func(parent pki.Pair, changes ...func(*x509.Certificate)) pki.Pair {
		return fixture.ThirdPartyChild(parent, "issuing", key, changes...)
	}
	unknown, notGo := critical(1, 3, 9999), critical(2, 16, 840, 1, 113730, 1, 1)
	constrained := func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"corp"} }
	lax := fixture.ThirdPartyCA(func(c *x509.Certificate) { c.KeyUsage = 0 })
	plain := under(issuing(theCA), leaf)
	check(t, []row{
		{"no verifier", leaf, signWith(issuing(theCA, unknown)), refused, "critical extension 1.3.9999"},
		{"not Kubernetes", leaf, signWith(issuing(theCA, notGo)), refused, "which Go cannot process"},
		{"not Go, for another program", leaf, func(w *world) { signWith(issuing(theCA, notGo))(w); w.FreeForm = true }, replace, "Go programs, such as Kubernetes and etcd, reject it"},
		{"only from further up", leaf, signWith(issuing(fixture.ThirdPartyCA(unknown))), replace, "reject it if they trust only a CA further up"},
		{"a path length", leaf, signWith(issuing(fixture.ThirdPartyCA(func(c *x509.Certificate) { c.MaxPathLenZero = true }))), replace, "path length of 0"},
		{"a stored leaf stays", plain, signWith(issuing(theCA, unknown)), keep, "critical extension 1.3.9999"},
		{"a stored leaf's names", plain, signWith(issuing(theCA, constrained)), keep, `rule out "a.example"`},
		{"a CA from the future", plain, signWith(issuing(theCA, func(c *x509.Certificate) { c.NotBefore = fixture.Now.Add(day) })), keep, "reject it until"},
		{"strict verifiers", under(lax, leaf), idle, keep, "lacks the keyUsage extension|Python from 3.13"},
		{"an imported CA", keptCA, func(w *world) {
			w.Spec.Value = pki.CASpec("third party", nil)
			w.give(storedKey, lax.Key)
			w.stored = credential.Stored{CertPEM: lax.Certs.PEM(), Adopted: true}
		}, keep, "lacks the keyUsage extension"},
		{"limits above an intermediate", under(fixture.ThirdPartyCA(constrained), intermediate), idle, keep, "limits what the CAs below it may sign|!reject"},
	})
}

func TestCrossSigning(t *testing.T) {
	both, oldRoot, _ := fixture.CrossSigned(fixture.EndsIn(30))
	first := pki.Pair{Certs: both.Certs[:1], Key: both.Key}
	withRoot := pki.Pair{Certs: append(pki.Certificates{both.Certs[0], oldRoot}, both.Certs[1]), Key: both.Key}
	// The first release took both copies, and wrote the first.
	released := func(w *world) { w.Issuer.Value, w.stored.IssuerPEM = new(both.Issuer()), new(both.Certs.PEM()) }
	check(t, []row{
		{"idle", under(both, leaf), idle, keep, "tries only the first|!lack a cross-signed copy"},
		{"from the first release", under(first, leaf), released, keep, "lack a cross-signed copy|-replace"},
		{"the old root ends", under(withRoot, leaf), idle, keep, `only "CN=old root" reject it from|!needs renewing`},
		{"the old root has ended", under(withRoot, leaf), func(w *world) { w.wait(300 * day) }, replace, "due for renewal"},
	})
	for name, test := range map[string]struct {
		change func(*world)
		want   pki.Certificates
	}{"a released file stays": {released, first.Certs}, "a copy is added": {signWith(both), both.Certs}} {
		w := apply(under(first, leaf)(), nil, fixture.Now)
		test.change(w)
		fixture.Equal(t, name, credential.Decide(w.Wanted, &w.stored, w.now).Material.Chain[1:].PEM(), test.want.PEM())
	}
}

func TestAHostThatWasIssuedForAURI(t *testing.T) {
	const id = "spiffe://a.example/app"
	typed := func(before, now string) func(*world) {
		return func(w *world) {
			w.stored.SANs, w.Spec.Value.Names = []string{before}, fixture.Must(input.ParseSANs([]string{now}))
		}
	}
	check(t, []row{
		{"a leaf", leaf, typed(id, id), keep, "lacks its URI|" + id},
		{"a request", request, typed(id, id), keep, "lacks its URI"},
		{"due", leaf, func(w *world) { typed(id, id)(w); w.wait(300 * day) }, replace, "due for renewal"},
		{"another subject", leaf, func(w *world) { typed(id, id)(w); w.Spec.Value.CommonName = "other" }, replace, "common name changed"},
		{"another URI", leaf, typed(id, id+"2"), replace, "+ URI:" + id + "2"},
		{"a host becomes a URI", leaf, typed("a.example", id), replace, "+ URI:" + id + ", - a.example"},
		{"one more name", leaf, typed(id, id+",b.example"), replace, "+ b.example"},
	})
}

func TestOlderAccountKeys(t *testing.T) {
	older := fixture.Key().Public()
	withOlder := func() credential.Wanted {
		w := accountKey()
		w.Key.Argument, w.Key.Given.Value, w.Key.Further = storedKey, signingKey, []crypto.PublicKey{older}
		return w
	}
	check(t, []row{
		{"idle", withOlder, idle, keep, ""},
		{"one comes", accountKey, func(w *world) { w.give(storedKey, w.storedKey()); w.Key.Further = []crypto.PublicKey{older} }, keep, ""},
		{"one goes", withOlder, func(w *world) { w.Key.Further = nil }, keep, "every token that it signed stops working"},
	})
	w := apply(withOlder(), nil, fixture.Now)
	w.Key = credential.KeyChoice{Argument: writeOnlyKey}
	fixture.Equal(t, "those that stay while the argument is unknown", len(credential.Decide(w.Wanted, &w.stored, w.now).Material.Further), 1)

	one, two := credential.Root{KeyHash: input.Known("a")}, credential.Root{KeyHash: input.Known("a"), Further: []string{"b"}}
	fixture.Equal(t, "one comes", credential.CompareRoots(credential.Roots{"sa/0": one}, credential.Roots{"sa/0": two}), nil)
	fixture.Equal(t, "a rotation retires both", credential.CompareRoots(credential.Roots{"sa/0": two, "sa/1": one}, credential.Roots{"sa/1": one}), nil)
	fixture.Equal(t, "one goes", credential.CompareRoots(credential.Roots{"sa/0": two}, credential.Roots{"sa/0": one}),
		[]string{"sa/0 would lose one of its older keys, and with it the tokens which that key signed"})
}
