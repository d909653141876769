package pki

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Request is a certificate request from someone who keeps the key. It can be an Order's Key, and
// then only its public half reaches the certificate.
type Request struct{ parsed *x509.CertificateRequest }

// ParseRequests reads requests, each of which must prove a key of the algorithm at its index.
func ParseRequests(text string, algorithms []Algorithm) ([]Request, error) {
	var requests []Request
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := x509.ParseCertificateRequest(block.Bytes)
		if err != nil {
			return nil, errors.New("a certificate request is damaged")
		}
		requests = append(requests, Request{parsed})
	}
	if len(requests) != len(algorithms) {
		return nil, fmt.Errorf("there are %d certificate requests in place of %d", len(requests), len(algorithms))
	}
	for i, request := range requests {
		if err := CheckMadeKey(request.Public(), algorithms[i]); err != nil {
			return nil, err
		}
		if request.parsed.CheckSignature() != nil {
			return nil, errors.New("a certificate request is not signed by its own key")
		}
	}
	return requests, nil
}

// CheckMadeKey refuses a key that someone else made, unless it is what they were asked for.
func CheckMadeKey(key crypto.PublicKey, wanted Algorithm) error {
	const usualExponent = 65537
	if made := AlgorithmOf(key); made != wanted {
		return fmt.Errorf("the new key is %s, and %s was asked for", made, wanted)
	}
	if key, isRSA := key.(*rsa.PublicKey); isRSA && key.E < usualExponent {
		return fmt.Errorf("the new key is weak, with the exponent %d", key.E)
	}
	return nil
}

// Public is the key that the request proves.
func (r Request) Public() crypto.PublicKey { return r.parsed.PublicKey }

// Sign always fails, since the key is elsewhere.
func (Request) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.New("the key of a certificate request is not at hand")
}

// AsksFor returns the request in PEM if it asks for nothing but spec. That is for a CA which copies what is asked.
func (r Request) AsksFor(spec Spec) (string, error) {
	asked := specOfRequest(r.parsed)
	more := asked.Drift(spec)
	if len(r.parsed.Subject.Names) != 1+len(asked.Organizations) {
		more = append(more, "its subject has further parts")
	}
	for _, extension := range r.parsed.Extensions {
		if !slices.Contains([]string{oidKeyUsage.String(), oidExtKeyUsage.String(), oidSubjectAltName.String()}, extension.Id.String()) {
			more = append(more, "it has the extension "+extension.Id.String())
		}
	}
	if more != nil {
		return "", fmt.Errorf("the request is not for its profile alone (%s)", strings.Join(more, "; "))
	}
	return encodePEM("CERTIFICATE REQUEST", r.parsed.Raw), nil
}
