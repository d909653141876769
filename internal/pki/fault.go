package pki

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// Verifiers is a set of the programs that verify a chain.
type Verifiers uint8

// The verifiers. What OpenSSL rejects, it also rejects when it is strict.
const (
	Go Verifiers = 1 << iota
	OpenSSL
	// Strict is OpenSSL with X509_V_FLAG_X509_STRICT, which Python sets from 3.13.
	Strict

	anyOpenSSL  = OpenSSL | Strict
	anyVerifier = Go | anyOpenSSL
)

func (v Verifiers) String() string {
	switch {
	case v == anyVerifier:
		return "Go programs, such as Kubernetes and etcd, and OpenSSL"
	case v&Go != 0:
		return "Go programs, such as Kubernetes and etcd,"
	case v&OpenSSL != 0:
		return "Programs that use OpenSSL, such as curl and Python,"
	}
	return "Strict verifiers, such as Python from 3.13,"
}

// Fault is something in a path for which verifiers reject the certificate at its foot.
type Fault struct {
	Rejects Verifiers
	// Direct is set if they do even when they trust the signing CA itself, as a cluster's nodes do.
	Direct bool
	// Fatal is set if the certificate is not to be issued at all.
	Fatal         bool
	Cause, Remedy string
}

func (f Fault) String() string {
	where := " if they trust only a CA further up"
	if f.Direct {
		where = ""
	}
	return fmt.Sprintf("%s. %s reject it%s; %s.", f.Cause, f.Rejects, where, f.Remedy)
}

// link is one CA on a path, with what it vouches for.
type link struct {
	ca *x509.Certificate
	// below are the CAs between it and the new certificate, and spec is that.
	below Path
	spec  Spec
	// namedAs is the key identifier by which the next certificate down names it.
	namedAs []byte
}

// linkChecks is all that a chain can forbid (RFC 5280, 6.1), and what strict verifiers add.
func linkChecks() []func(link) []Fault {
	return []func(link) []Fault{pathLength, usageLimit, nameLimits, criticalExtensions, policyLimit, weakSignature, otherKeyID, strictForm}
}

func (p Paths) faultsOn(path Path, spec Spec) []Fault {
	var faults []Fault
	namedAs := p[0][0].SubjectKeyId
	for i, ca := range path {
		for _, check := range linkChecks() {
			faults = append(faults, check(link{ca: ca, below: path[:i], spec: spec, namedAs: namedAs})...)
		}
		namedAs = ca.AuthorityKeyId
	}
	return faults
}

// depth counts the CAs that there will be between this one and a leaf.
func (l link) depth() int {
	if l.spec.Usage&CA != 0 {
		return len(l.below) + 1
	}
	return len(l.below)
}

const reissueCA = "have the CA's certificate issued again for the same key"

// fault is fatal if it leaves the certificate of no use to anyone.
func (l link) fault(rejects Verifiers, cause, remedy string) Fault {
	direct := l.depth() == 0
	return Fault{Rejects: rejects, Direct: direct, Fatal: direct && rejects == anyVerifier, Cause: "CA " + Name(l.ca) + " " + cause, Remedy: remedy}
}

// aboveOnly is a fault that no verifier looks for in a certificate that it trusts.
func (l link) aboveOnly(rejects Verifiers, cause, remedy string) []Fault {
	if IsRoot(l.ca) {
		return nil
	}
	fault := l.fault(rejects, cause, remedy)
	fault.Direct, fault.Fatal = false, false
	return []Fault{fault}
}

func pathLength(l link) []Fault {
	if limited := l.ca.MaxPathLen > 0 || l.ca.MaxPathLenZero; !limited || l.depth() <= l.ca.MaxPathLen {
		return nil
	}
	fault := l.fault(anyVerifier, fmt.Sprintf("has a path length of %d, which allows fewer CAs below it than the %d here", l.ca.MaxPathLen, l.depth()),
		"sign leaves with a CA further up, or "+reissueCA+" with a greater path length")
	fault.Fatal = l.spec.Usage&CA != 0
	return []Fault{fault}
}

func usageLimit(l link) []Fault {
	cause := "has an extended key usage that rules out " + strings.Join(l.spec.Usage.Strings(), " and ") + " certificates"
	if !Allows(l.ca, l.spec.Usage) {
		fault := l.fault(anyVerifier, cause, "use a CA without that limit")
		fault.Fatal = true
		return []Fault{fault}
	}
	if len(l.ca.ExtKeyUsage) > 0 && !lists(l.ca, l.spec.Usage) {
		return []Fault{l.fault(anyOpenSSL, cause+" unless anyExtendedKeyUsage counts", reissueCA+" with serverAuth and clientAuth")}
	}
	return nil
}

func criticalExtensions(l link) []Fault {
	var faults []Fault
	for _, id := range l.ca.UnhandledCriticalExtensions {
		rejects, cause := anyVerifier, "has the critical extension "+id.String()+", which verifiers do not know"
		switch id.String() {
		case oidNameConstraints.String():
			rejects, cause = Go, "has critical name constraints on a kind of name that Go does not know, such as a directory name"
		// Alternative names, Netscape's type, RFC 3779's two, and OCSP's no-check.
		case oidSubjectAltName.String(), "2.16.840.1.113730.1.1", "1.3.6.1.5.5.7.1.7", "1.3.6.1.5.5.7.1.8", "1.3.6.1.5.5.7.48.1.5":
			rejects, cause = Go, "has the critical extension "+id.String()+", which Go cannot process"
		}
		faults = append(faults, l.fault(rejects, cause, reissueCA+" with that extension not critical"))
	}
	return faults
}

// policyLimit knows that what is issued here names no policy. OpenSSL checks policies only on request.
func policyLimit(l link) []Fault {
	if required := l.ca.RequireExplicitPolicy > 0 || l.ca.RequireExplicitPolicyZero; required && l.ca.RequireExplicitPolicy <= l.depth()+1 {
		return l.aboveOnly(Go, "requires a certificate policy, and certificates issued here name none", reissueCA+" without requireExplicitPolicy")
	}
	return nil
}

// WeakSignature reports whether verifiers refuse the kind of signature that cert bears.
func WeakSignature(cert *x509.Certificate) bool {
	return slices.Contains([]x509.SignatureAlgorithm{x509.MD2WithRSA, x509.MD5WithRSA, x509.SHA1WithRSA, x509.DSAWithSHA1, x509.ECDSAWithSHA1}, cert.SignatureAlgorithm)
}

func weakSignature(l link) []Fault {
	const remedy = reissueCA + " with a usual signature over SHA-256"
	switch {
	case WeakSignature(l.ca):
		return l.aboveOnly(anyVerifier, "was signed with "+l.ca.SignatureAlgorithm.String()+", which is broken", remedy)
	case l.ca.SignatureAlgorithm == x509.UnknownSignatureAlgorithm:
		return l.aboveOnly(Go, "was signed with an algorithm that Go does not know, such as RSA-PSS with an unusual salt", remedy)
	}
	return nil
}

func otherKeyID(l link) []Fault {
	if len(l.namedAs) == 0 || len(l.ca.SubjectKeyId) == 0 || bytes.Equal(l.namedAs, l.ca.SubjectKeyId) {
		return nil
	}
	return []Fault{l.fault(anyOpenSSL, "has a key identifier that differs from the one which the certificates below it name", reissueCA+" with the subjectKeyIdentifier "+fmt.Sprintf("%X", l.namedAs))}
}

// strictForm is what RFC 5280 asks of a CA's certificate, and only strict verifiers insist on.
func strictForm(l link) []Fault {
	const remedy = reissueCA + ", as a k8spki_ca that imports it with keep_key = true does at its next renewal"
	if l.ca.Version == 1 {
		return []Fault{l.fault(Strict, "is X.509 version 1 and so lacks the basicConstraints extension, without which kubeadm does not take it for a CA either", remedy)}
	}
	var lacks []string
	if constraints := extension(l.ca, oidBasicConstraints); constraints == nil || !constraints.Critical {
		lacks = append(lacks, "the critical flag on basicConstraints")
	}
	if extension(l.ca, oidKeyUsage) == nil {
		lacks = append(lacks, "the keyUsage extension")
	}
	if len(l.ca.SubjectKeyId) == 0 {
		lacks = append(lacks, "the subjectKeyIdentifier extension")
	}
	if len(l.ca.Subject.Names) == 0 {
		lacks = append(lacks, "a subject")
	}
	var faults []Fault
	if lacks != nil {
		faults = append(faults, l.fault(Strict, "lacks "+strings.Join(lacks, " and "), remedy))
	}
	if extension(l.ca, oidAuthorityKeyID) == nil {
		faults = append(faults, l.aboveOnly(Strict, "lacks the authorityKeyIdentifier extension", remedy)...)
	}
	return faults
}

func extension(cert *x509.Certificate, id asn1.ObjectIdentifier) *pkix.Extension {
	at := slices.IndexFunc(cert.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(id) })
	if at < 0 {
		return nil
	}
	return &cert.Extensions[at]
}
