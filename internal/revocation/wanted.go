// Package revocation makes the authorization file by which API servers refuse users and certificates.
//
// Kubernetes reads no revocation list. So the file begins with webhooks that are asked only about what is
// revoked, that lead nowhere, and whose failure denies. Start with ParseWanted, and write the file with Wanted.File.
package revocation

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// The limits of what a user may list. Each request is compared with every entry.
const (
	MaxEntries = 1000
	maxName    = 1024
)

// Wanted is the rollout's revocation.
type Wanted struct {
	Users []string
	// Certificates are Fingerprints.
	Certificates []string
}

// Fingerprint is the SHA-256 of a certificate in hex, by which the API server knows it.
func Fingerprint(cert *x509.Certificate) string { return fmt.Sprintf("%x", sha256.Sum256(cert.Raw)) }

const (
	nodePrefix = "system:node:"

	byRotation = "only a rotation of the CAs takes it back"
)

// UserOf is the name under which a node's kubelet logs in.
func UserOf(node string) string { return nodePrefix + node }

// ParseWanted refuses what would have no effect, or would lock out a component. Its errors are input.Errors.
func ParseWanted(users, certificates []string) (Wanted, error) {
	w := Wanted{Users: input.Set(users)}
	for _, user := range w.Users {
		if err := checkUser(user); err != nil {
			return w, input.Blame("users", "%s %w", input.Quote(user), err)
		}
	}
	for _, text := range input.Set(certificates) {
		fingerprints, err := parseCertificates(text)
		if err != nil {
			return w, input.Blame("certificates", "%w", err)
		}
		w.Certificates = append(w.Certificates, fingerprints...)
	}
	if w.Certificates = input.Set(w.Certificates); len(w.Users)+len(w.Certificates) > MaxEntries {
		return w, input.Blame("users", "there are %d users and certificates, over the limit of %d; remove those that have expired, or rotate the CAs, which revokes them all", len(w.Users)+len(w.Certificates), MaxEntries)
	}
	return w, nil
}

func checkUser(user string) error {
	account, isAccount := strings.CutPrefix(user, "system:serviceaccount:")
	switch {
	case len(user) > maxName:
		return fmt.Errorf("is over %d bytes; give a certificate's common name, or put the certificate into certificates", maxName)
	case user == profile.Masters:
		return errors.New("is a group, which the API server lets in before it reads any list; " + byRotation)
	case strings.HasPrefix(user, nodePrefix), isAccount && !strings.HasPrefix(account, "kube-system:"):
		return nil
	case strings.HasPrefix(user, "system:"):
		return errors.New("is one of the cluster's own users, which would stop working; to refuse a leaked certificate of it, renew that, and put the old one into certificates")
	}
	for _, row := range profile.All(profile.Leaf | profile.Kubeconfig) {
		spec, _ := row.Spec(profile.Inputs{}) // those with a fixed name need no inputs
		switch {
		case row.Signer != profile.ClusterCA || spec.CommonName != user:
		case slices.Contains(spec.Organizations, profile.Masters):
			return errors.New("is in system:masters, which the API server lets in before it reads any list; " + byRotation)
		case spec.Usage&pki.Client != 0:
			return fmt.Errorf("is the name in each control plane's own %s, which would stop working; put the one certificate that is to be refused into certificates", row.Name)
		}
	}
	return nil
}

var fingerprintForm = regexp.MustCompile(`^(?:.*[=\s]|sha256:)?([0-9a-f]{64}|(?:[0-9a-f]{2}:){31}[0-9a-f]{2})$`)

// parseCertificates reads a fingerprint as openssl, sha256sum or an audit log writes one, or the leaves in PEM.
func parseCertificates(text string) (fingerprints []string, err error) {
	if match := fingerprintForm.FindStringSubmatch(strings.ToLower(text)); match != nil {
		return []string{strings.ReplaceAll(match[1], ":", "")}, nil
	}
	certs, err := pki.ParseCertificates(text)
	if err != nil {
		return nil, fmt.Errorf("an entry is neither a SHA-256 fingerprint of 64 hex digits nor a certificate: %w", err)
	}
	for i, cert := range certs {
		switch {
		case pki.IsCA(cert) && i == 0:
			return nil, fmt.Errorf("%s is a CA, and what it signed would go on working; %s", pki.Name(cert), byRotation)
		case pki.IsCA(cert):
		case slices.Contains(cert.Subject.Organization, profile.Masters):
			return nil, fmt.Errorf("%s is in system:masters, which the API server lets in before it reads any list; %s", pki.Name(cert), byRotation)
		default:
			fingerprints = append(fingerprints, Fingerprint(cert))
		}
	}
	return fingerprints, nil
}
