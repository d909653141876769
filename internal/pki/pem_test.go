package pki_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/smallstep/pkcs7"
	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func TestPEMAsPeopleKeepIt(t *testing.T) {
	certs := slices.Concat(fixture.CA("one").Certs, fixture.CA("two").Certs)
	keys := []pki.Key{fixture.Key(), fixture.RSAKey(), fixture.Must(pki.Ed25519.Generate())}
	fixture.Property(t, func(t *rapid.T) {
		// Base64 and escaping wrap the whole, so they come last.
		inner := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"CRLF", "byte-order mark", "indented", "text around", "no last newline"}), 0, 4, rapid.ID).Draw(t, "inner")
		outer := rapid.SampledFrom(fixture.RespellingNames()).Draw(t, "outer")
		respell := func(text string) string {
			for _, name := range append(inner, outer) {
				text = fixture.Respellings()[name](text)
			}
			return text
		}
		key := keys[rapid.IntRange(0, len(keys)-1).Draw(t, "key")]
		encoded, public := key.PEM(), fixture.Must(pki.EncodePublicKeys(key.Public()))
		if rapid.Bool().Draw(t, "PKCS#8") {
			encoded = fixture.PKCS8(key)
		}
		fixture.Equal(t, "certificates", fixture.Must(pki.ParseCAs(respell(certs.PEM()))).PEM(), certs.PEM())
		fixture.SameSecret(t, "key", fixture.Must(pki.ParseKey(respell(encoded))).PEM(), key.PEM())
		fixture.Equal(t, "public key", fixture.Must(pki.EncodePublicKeys(fixture.Must(pki.ParsePublicKey(respell(public))))), public)
	})
}

func TestKeysFromOpenSSL(t *testing.T) {
	openssl := fixture.Program(t, "openssl")
	withParameters := consumer.Run(t, "", openssl, "ecparam", "-name", "prime256v1", "-genkey")
	fixture.Says(t, withParameters, "EC PARAMETERS")
	_, sec1, _ := strings.Cut(withParameters, "-----END EC PARAMETERS-----\n")
	fixture.SameSecret(t, "SEC 1", fixture.Must(pki.ParseKey(withParameters)).PEM(), sec1)
	fixture.SameSecret(t, "PKCS#1", fixture.RSAKey().PEM(), consumer.Run(t, fixture.PKCS8(fixture.RSAKey()), openssl, "rsa", "-traditional"))
	for _, command := range []string{"pkey", "ec"} {
		_, err := pki.ParseKey(consumer.Run(t, withParameters, openssl, command, "-aes256", "-passout", "pass:test"))
		fixture.Refused(t, err, "encrypted", "openssl pkey")
	}
}

func TestPEMRefusals(t *testing.T) {
	ca := fixture.CA("ca")
	cert, key := ca.Certs.PEM(), ca.Key.PEM()
	weak := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(fixture.Must(rsa.GenerateKey(rand.Reader, 1024)))})
	for phrase, text := range map[string]string{
		"swapped":                cert,
		"empty":                  " \n",
		`file("./pki/ca.key")`:   "./pki/ca.key",
		`file("ca.key")`:         "ca.key",
		"1024 bits":              string(weak),
		"2 private keys":         key + fixture.Key().PEM(),
		"cut short":              key[:len(key)-40],
		"lost its BEGIN line":    key + key[20:],
		"not base64":             strings.Replace(key, "\nM", "\n!", 1),
		"private key is damaged": strings.Replace(key, "\nM", "\nA", 1),
		"no BEGIN line":          strings.Split(key, "\n")[1],
		"OpenSSH":                strings.ReplaceAll(key, " EC ", " OPENSSH "),
		"limit of 1 MiB":         key + strings.Repeat(" ", input.MaxPEM),
	} {
		_, err := pki.ParseKey(text)
		fixture.Refused(t, err, phrase)
		fixture.Omits(t, err.Error(), fixture.Traces(key)...)
	}
	for phrase, text := range map[string]string{
		"swapped":                   key,
		"split a combined file":     cert + key,
		"leaf (CA:FALSE)":           cert + fixture.Sign(ca, pki.Spec{CommonName: "leaf", Usage: pki.Server}).Certs.PEM(),
		"lacks keyCertSign":         fixture.ThirdPartyCA(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageDigitalSignature }).Certs.PEM(),
		"CERTIFICATE REQUEST block": fixture.Must(pki.NewRequest(pki.CASpec("x", nil), ca.Key)),
		"block 2 is cut short":      cert + cert[:100],
	} {
		_, err := pki.ParseCAs(text)
		fixture.Refused(t, err, phrase)
		fixture.Omits(t, err.Error(), fixture.Traces(key)...)
	}
}

func TestCheckKeyNamesTheCertificateThatFits(t *testing.T) {
	first, second := fixture.CA("first"), fixture.CA("second")
	both := slices.Concat(first.Certs, second.Certs)
	fixture.OK(t, both.CheckKey(first.Key))
	fixture.Refused(t, both.CheckKey(second.Key), `certificate 2 ("CN=second")`, "put that certificate first")
	fixture.Refused(t, both.CheckKey(fixture.Key()), "does not match")
}

func TestPrintingAKeyShowsNothing(t *testing.T) {
	key := fixture.Key()
	fixture.Equal(t, "printed", fmt.Sprintf("%v %#v %s", key, key, []pki.Key{key}), "(private key) (private key) [(private key)]")
}

func FuzzParsePEM(f *testing.F) {
	ca := fixture.CA("ca")
	for _, respell := range fixture.Respellings() {
		f.Add(respell(ca.Certs.PEM()))
		f.Add(respell(ca.Key.PEM()))
	}
	f.Add(block("PKCS7", fixture.Must(pkcs7.DegenerateCertificate(ca.Certs[0].Raw))))
	f.Add("-----BEGIN-----END")
	f.Add("-----BEGIN CERTIFICATE----------END")
	f.Fuzz(func(t *testing.T, text string) {
		if certs, err := pki.ParseCertificates(text); err == nil {
			fixture.Equal(t, "certificates", fixture.Must(pki.ParseCertificates(certs.PEM())).PEM(), certs.PEM())
		}
		if key, err := pki.ParseKey(text); err == nil {
			fixture.SameSecret(t, "key", fixture.Must(pki.ParseKey(key.PEM())).PEM(), key.PEM())
		}
		if keys, err := pki.ParsePublicKeys(text); err == nil && len(keys) == 0 {
			t.Fatal("no keys and no error")
		}
	})
}

// Mutations of base64 seldom reach the parser of PKCS#7.
func FuzzParseDER(f *testing.F) {
	f.Add(fixture.Must(pkcs7.DegenerateCertificate(fixture.CA("ca").Certs[0].Raw)))
	f.Fuzz(func(t *testing.T, der []byte) {
		if certs, err := pki.ParseCertificates(block("PKCS7", der)); err == nil && len(certs) == 0 {
			t.Fatal("no certificates and no error")
		}
	})
}
