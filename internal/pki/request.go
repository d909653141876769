package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

var (
	oidServerAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	oidClientAuth = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 2}
)

type basicConstraints struct {
	IsCA bool `asn1:"optional"`
}

// NewRequest returns a PEM certificate request. It asks for the usages as well as the
// names, so that a signer which copies extensions issues the right certificate.
func NewRequest(spec Spec, key crypto.Signer) (string, error) {
	extensions, err := usageExtensions(spec, key)
	if err != nil {
		return "", err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject:         spec.subject(),
		DNSNames:        spec.Names.DNS,
		IPAddresses:     spec.Names.NetIPs(),
		URIs:            spec.Names.URLs(),
		EmailAddresses:  spec.Names.Emails,
		ExtraExtensions: extensions,
	}, key)
	if err != nil {
		return "", fmt.Errorf("signing the request: %w", err)
	}
	return encodePEM("CERTIFICATE REQUEST", der), nil
}

// usageExtensions has crypto/x509 encode the usages, which it does only for certificates.
func usageExtensions(spec Spec, key crypto.Signer) ([]pkix.Extension, error) {
	model, err := SelfSign(Order{Spec: spec, Key: key})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(model.Extensions, func(e pkix.Extension) bool {
		return !e.Id.Equal(oidKeyUsage) && !e.Id.Equal(oidExtKeyUsage) && !e.Id.Equal(oidBasicConstraints)
	}), nil
}

// ParseRequest reads a request that NewRequest made.
func ParseRequest(text string) (Spec, crypto.PublicKey, error) {
	blocks, err := input.DecodePublicPEM(text, "certificate request")
	if err != nil {
		return Spec{}, nil, err
	}
	request, err := x509.ParseCertificateRequest(blocks[0].Bytes)
	if err != nil || request.CheckSignature() != nil {
		return Spec{}, nil, errors.New("the certificate request is damaged")
	}
	return specOfRequest(request), request.PublicKey, nil
}

func specOfRequest(request *x509.CertificateRequest) Spec {
	spec := Spec{
		CommonName:    request.Subject.CommonName,
		Organizations: request.Subject.Organization,
		Names:         namesOf(request.DNSNames, request.IPAddresses, request.URIs, request.EmailAddresses),
	}
	for _, extension := range request.Extensions {
		spec.Usage |= requestedUsage(extension)
	}
	return spec
}

func requestedUsage(extension pkix.Extension) Usage {
	var usage Usage
	switch {
	case extension.Id.Equal(oidBasicConstraints):
		var constraints basicConstraints
		if _, err := asn1.Unmarshal(extension.Value, &constraints); err == nil && constraints.IsCA {
			usage = CA
		}
	case extension.Id.Equal(oidExtKeyUsage):
		var oids []asn1.ObjectIdentifier
		if _, err := asn1.Unmarshal(extension.Value, &oids); err != nil {
			break
		}
		if slices.ContainsFunc(oids, oidServerAuth.Equal) {
			usage |= Server
		}
		if slices.ContainsFunc(oids, oidClientAuth.Equal) {
			usage |= Client
		}
	}
	return usage
}
