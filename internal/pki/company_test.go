package pki_test

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func openssl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	return consumer.Run(t, stdin, fixture.Program(t, "openssl"), args...)
}

func block(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func TestACrossSignedCAVerifiesAgainstEitherRoot(t *testing.T) {
	ca, oldRoot, newRoot := fixture.CrossSigned(fixture.EndsIn(30))
	copies := ca.Certs
	for _, given := range []pki.Certificates{copies, {copies[0], oldRoot, copies[1], newRoot}} {
		ca.Certs = given
		leaf := fixture.Sign(ca, peerSpec())
		fixture.Equal(t, "what follows the leaf", leaf.Certs[1:].PEM(), copies.PEM())
		fixture.Equal(t, "its end, which the new root allows", leaf.Certs[0].NotAfter, fixture.Now.Add(renewal.Year))
		for _, root := range []*x509.Certificate{oldRoot, newRoot} {
			verifyInGo(t, leaf, root)
			fixture.Equal(t, "who vouches", pki.Certificates{root}.Anchor(leaf.Certs), root)
		}
		verify(t, leaf, oldRoot, "-x509_strict")
		rejects, _ := verifiers{fixture.Program(t, "openssl"), t.TempDir()}.reject(t, leaf.Certs, newRoot, pki.Server, fixture.Now)
		faults := ca.Issuer().Paths().Faults(peerSpec())
		fixture.Equal(t, "faults", len(faults), 1)
		fixture.Equal(t, "who does not find the second copy", faults[0].Rejects, rejects)
		verify(t, fixture.Sign(pki.Pair{Certs: pki.Certificates{copies[1], copies[0]}, Key: ca.Key}, peerSpec()), newRoot, "-x509_strict")
	}
	fixture.Says(t, strings.Join(ca.Issuer().Paths().Gaps(fixture.Now, fixture.Now.Add(renewal.Year)), "|"), `only "CN=old root" reject it from `+oldRoot.NotAfter.Format(time.RFC3339))

	later := pki.Order{Spec: peerSpec(), Key: fixture.Key(), Now: fixture.Now.Add(31 * renewal.Day), Life: renewal.Year}
	fixture.Equal(t, "once the old root has expired", ca.Issuer().Chain(fixture.Must(ca.Issuer().Issue(later)))[1:].PEM(), copies[1:].PEM())
}

func TestACrossSignedRootFollowsTheLeaf(t *testing.T) {
	oldRoot, key := fixture.CA("old root"), fixture.Key()
	newRoot, cross := fixture.ThirdPartyChild(pki.Pair{}, "new root", key), fixture.ThirdPartyChild(oldRoot, "new root", key)
	ca := fixture.ThirdPartyChild(newRoot, "issuing", fixture.Key())
	ca.Certs = append(ca.Certs, cross.Certs[0])
	leaf := fixture.Sign(ca, peerSpec())
	verify(t, leaf, oldRoot.Certs[0], "-x509_strict")
	verify(t, leaf, newRoot.Certs[0], "-x509_strict")
}

func TestACopyWithAnotherKeyIdentifier(t *testing.T) {
	key, root := fixture.Key(), fixture.CA("new root")
	other := fixture.ThirdPartyChild(root, "issuing", key, func(c *x509.Certificate) { c.SubjectKeyId = []byte{1} })
	ca := fixture.ThirdPartyChild(fixture.CA("old root"), "issuing", key)
	ca.Certs = append(ca.Certs, other.Certs...)
	faults := ca.Issuer().Paths().Faults(peerSpec())
	leaf := fixture.Sign(ca, peerSpec()).Certs[0]
	rejects, _ := verifiers{fixture.Program(t, "openssl"), t.TempDir()}.reject(t, pki.Certificates{leaf, other.Certs[0]}, root.Certs[0], pki.Server, fixture.Now)
	fixture.Says(t, faults[0].Cause, "a key identifier that differs")
	fixture.Equal(t, "who rejects it", faults[0].Rejects, rejects)
}

func TestCertificatesThatAllSignEachOtherEndTheSearch(t *testing.T) {
	ca := fixture.CA("ca")
	var copies pki.Certificates
	for range 20 {
		copies = append(copies, fixture.ThirdPartyChild(ca, "ca", ca.Key, func(c *x509.Certificate) { c.SubjectKeyId = []byte{1} }).Certs[0])
	}
	if paths := (pki.Issuer{Certs: copies}).Paths(); len(paths) > 200 {
		t.Errorf("found %d paths, want the search to stop sooner", len(paths))
	}
}

func TestAnIntermediateLeavesOutItsForbiddenName(t *testing.T) {
	root := fixture.ThirdPartyCA(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} })
	verify(t, fixture.Sign(fixture.Sign(root, pki.CASpec("kubernetes", nil)), peerSpec()), root.Certs[0], "-x509_strict")
}

func TestPKCS7(t *testing.T) {
	chain := fixture.ThirdPartyChild(fixture.ThirdPartyChild(fixture.CA("root"), "policy", fixture.Key()), "issuing", fixture.Key())
	rootFirst := write(t, pki.Certificates{chain.Certs[2], chain.Certs[0], chain.Certs[1]}.PEM())
	labelled := openssl(t, "", "crl2pkcs7", "-nocrl", "-certfile", rootFirst)
	der := openssl(t, labelled, "pkcs7", "-outform", "der")
	streamed := openssl(t, "text", "cms", "-sign", "-stream", "-nodetach", "-outform", "der", "-signer", write(t, chain.Certs[:1].PEM()),
		"-inkey", write(t, chain.Key.PEM()), "-certfile", write(t, chain.Certs[1:].PEM()))
	fixture.Equal(t, "a length that only BER has", streamed[1], 0x80)
	for name, text := range map[string]string{
		"PKCS7":          labelled,
		"from Windows":   fixture.Respellings()["CRLF"](block("CERTIFICATE", []byte(der))),
		"from Netscape":  block("PKCS #7 SIGNED DATA", []byte(der)),
		"CMS in BER":     block("CMS", []byte(streamed)),
		"filebase64":     base64.StdEncoding.EncodeToString([]byte(der)),
		"BER in base64":  base64.StdEncoding.EncodeToString([]byte(streamed)),
		"after the CA":   chain.Certs[:1].PEM() + labelled,
		"UTF-16, base64": base64.StdEncoding.EncodeToString([]byte("\xff\xfe" + strings.Join(strings.Split(labelled, ""), "\x00") + "\x00")),
	} {
		certs, err := pki.ParseCAs(text)
		fixture.OK(t, err)
		fixture.Equal(t, name, certs.PEM(), chain.Certs.PEM())
	}
	_, err := pki.ParseCAs(openssl(t, "", "crl2pkcs7", "-nocrl"))
	fixture.Refused(t, err, "without a certificate")
	for length := range len(der) {
		_, err := pki.ParseCAs(block("PKCS7", []byte(der[:length])))
		fixture.Refused(t, err, "copy it again")
	}
}

func TestDERInBase64(t *testing.T) {
	ca := fixture.CA("ca")
	fixture.Equal(t, "certificate", fixture.Must(pki.ParseCAs(base64.StdEncoding.EncodeToString(ca.Certs[0].Raw))).PEM(), ca.Certs.PEM())
	key := base64.StdEncoding.EncodeToString([]byte(openssl(t, ca.Key.PEM(), "pkey", "-outform", "der")))
	fixture.SameSecret(t, "key", fixture.Must(pki.ParseKey(key)).PEM(), ca.Key.PEM())
	_, err := pki.ParseCAs(key)
	fixture.Refused(t, err, "swapped")
}

func TestAVersion1Root(t *testing.T) {
	key := fixture.Key()
	certs := fixture.Must(pki.ParseCAs(fixture.Version1(key).PEM()))
	fixture.Equal(t, "version", certs[0].Version, 1)
	ca, leafKey, now := pki.Pair{Certs: certs, Key: key}, fixture.Key(), time.Now()
	leaf := pki.Pair{Certs: ca.Issuer().Chain(fixture.Must(ca.Issuer().Issue(pki.Order{Spec: peerSpec(), Key: leafKey, Now: now, Life: time.Hour}))), Key: leafKey}
	verify(t, leaf, certs[0])
	faults := ca.Issuer().Paths().Faults(peerSpec())
	rejects, _ := verifiers{fixture.Program(t, "openssl"), t.TempDir()}.reject(t, leaf.Certs, certs[0], pki.Server, now)
	fixture.Equal(t, "who rejects it", faults[0].Rejects, rejects)
	fixture.Says(t, faults[0].String(), "version 1", "basicConstraints", "kubeadm")

	renewed := fixture.Must(pki.SelfSign(pki.Order{Spec: pki.SpecOf(certs[0]), Key: key, Now: now, Life: renewal.Year, Renews: certs[0]}))
	verify(t, leaf, renewed, "-x509_strict")
}

// A warning tells users that a renewal mends these faults, so a renewal must.
func TestARenewalSatisfiesStrictVerifiers(t *testing.T) {
	for _, name := range []string{"no key usage", "uncritical constraints", "no subject key identifier"} {
		old := fixture.ThirdPartyCA(oddities()[name])
		renewed := fixture.Must(pki.SelfSign(pki.Order{Spec: pki.SpecOf(old.Certs[0]), Key: old.Key, Now: fixture.Now, Life: renewal.Year, Renews: old.Certs[0]}))
		fixture.Equal(t, name, pki.Issuer{Certs: pki.Certificates{renewed}}.Paths().Faults(peerSpec()), nil)
		verify(t, fixture.Sign(old, peerSpec()), renewed, "-x509_strict")
	}
}

func TestOnlyDamageIsToBeCopiedAgain(t *testing.T) {
	ca := fixture.CA("ca")
	file := write(t, ca.Key.PEM())
	selfSigned := func(key string, args ...string) string {
		return openssl(t, "", slices.Concat([]string{"req", "-x509", "-key", key, "-subj", "/CN=ca"}, args)...)
	}
	spelt := openssl(t, ca.Key.PEM(), "pkey", "-ec_param_enc", "explicit")
	brainpool := openssl(t, "", "ecparam", "-name", "brainpoolP256r1", "-genkey", "-noout")
	pfx := base64.StdEncoding.EncodeToString([]byte(openssl(t, ca.Key.PEM()+ca.Certs.PEM(), "pkcs12", "-export", "-passout", "pass:")))
	request, _ := pem.Decode([]byte(fixture.Must(pki.NewRequest(pki.CASpec("x", nil), ca.Key))))
	trusted := openssl(t, ca.Certs.PEM(), "x509", "-addtrust", "serverAuth")
	noCA := func(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = false, false }
	for phrase, text := range map[string]string{
		"negative serial":                  selfSigned(file, "-set_serial", "-5"),
		"invalid ECDSA parameters":         selfSigned(write(t, spelt)),
		"unsupported elliptic curve":       selfSigned(write(t, brainpool)),
		"PKCS#12":                          pfx,
		"is a certificate request":         block("CERTIFICATE", request.Bytes),
		"openssl x509 -in FILE":            trusted,
		"give certificates alone":          ca.Certs.PEM() + block("X509 CRL", []byte{0}),
		"lacks the basicConstraints":       fixture.ThirdPartyCA(noCA).Certs.PEM(),
		"or, if it is meant as a CA":       fixture.ThirdPartyChild(ca, "sub", fixture.Key(), noCA).Certs.PEM(),
		"signed itself, not a CA; reissue": fixture.ThirdPartyCA(func(c *x509.Certificate) { c.IsCA = false }).Certs.PEM(),
		`filebase64("chain.p7b")`:          "chain.p7b",
	} {
		_, err := pki.ParseCAs(text)
		fixture.Refused(t, err, phrase)
		fixture.Omits(t, err.Error(), "copy", "damaged")
	}
	_, err := pki.ParsePublicKey(openssl(t, brainpool, "pkey", "-pubout"))
	fixture.Refused(t, err, "Kubernetes cannot use")
	_, err = pki.ParseKey(pfx)
	fixture.Refused(t, err, "PKCS#12")
	_, err = pki.ParseKey(spelt)
	fixture.Refused(t, err, "-ec_param_enc named_curve")
	_, err = pki.ParseCAs(block("CERTIFICATE", slices.Delete(bytes.Clone(ca.Certs[0].Raw), 96, 144)))
	fixture.Refused(t, err, "damaged", "copy it again")

	// Follow each piece of advice that the errors give.
	binary := write(t, string(fixture.Must(base64.StdEncoding.DecodeString(pfx))))
	for _, text := range []string{openssl(t, trusted, "x509"), openssl(t, "", "pkcs12", "-in", binary, "-nokeys", "-passin", "pass:")} {
		fixture.Equal(t, "certificate", fixture.Must(pki.ParseCAs(text)).PEM(), ca.Certs.PEM())
	}
	for _, text := range []string{openssl(t, spelt, "pkey", "-ec_param_enc", "named_curve"), openssl(t, "", "pkcs12", "-in", binary, "-nocerts", "-nodes", "-passin", "pass:")} {
		fixture.SameSecret(t, "key", fixture.Must(pki.ParseKey(text)).PEM(), ca.Key.PEM())
	}
}

func TestURIsAndEmailAddressesReachCertificatesAndRequests(t *testing.T) {
	spec := peerSpec()
	spec.Names = fixture.Must(input.ParseSANs([]string{"peer.example.com", "spiffe://cluster.local/ns/a/sa/b", "urn:uuid:1", "email:ops@example.com"}))
	const printed = "DNS:peer.example.com, email:ops@example.com, URI:spiffe://cluster.local/ns/a/sa/b, URI:urn:uuid:1"
	leaf := fixture.Sign(fixture.CA("ca"), spec)
	fixture.Says(t, openssl(t, leaf.Certs.PEM(), "x509", "-noout", "-text"), printed)
	fixture.Equal(t, "the certificate's drift", spec.Drift(pki.SpecOf(leaf.Certs[0])), nil)
	request := fixture.Must(pki.NewRequest(spec, leaf.Key))
	fixture.Says(t, openssl(t, request, "req", "-noout", "-text"), printed)
	have, _, err := pki.ParseRequest(request)
	fixture.OK(t, err)
	fixture.Equal(t, "the request's drift", spec.Drift(have), nil)
}
