// Package login has a key store sign short-lived certificates for people, and keeps each for its owner until it ends.
//
// Start with Login.Credential. Speaking kubectl's protocol is left to the command.
package login

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

const (
	// Life is that of each certificate, and so how long access outlasts the right to sign.
	Life = time.Hour
	// Margin is how long before its end a certificate is replaced, so that none ends on its way to the server.
	Margin = time.Minute
)

// Login is who logs in to which cluster.
type Login struct {
	// Trust is the cluster's CAs, the signer's first. A rotation has two.
	Trust pki.Certificates
	// Keys are where the key of one of them is.
	Keys []keystore.URI
	Spec pki.Spec
	// CacheDir is made if need be. Without one, every call reaches the store.
	CacheDir string
	// Warn is told why a certificate was not cached.
	Warn func(error)
}

// Credential returns the cached certificate while that serves, and otherwise a new one with a new key.
func (l Login) Credential(ctx context.Context, stores *keystore.Stores, now time.Time) (pki.Pair, error) {
	if pair, found := l.cached(); found && l.serves(pair, now) {
		return pair, nil
	}
	pair, err := l.issue(ctx, stores, now)
	if err != nil {
		return pki.Pair{}, err
	}
	if err := l.cache(pair); err != nil {
		l.Warn(fmt.Errorf("the certificate was not cached, so each call will reach the key store: %w", err))
	}
	return pair, nil
}

// serves is false once a rotation has taken the certificate's CA out of the file.
func (l Login) serves(pair pki.Pair, now time.Time) bool {
	cert := pair.Certs[0]
	return !now.Before(cert.NotBefore) && now.Before(cert.NotAfter.Add(-Margin)) && l.Trust.Anchor(pair.Certs) != nil && len(l.Spec.SubjectDrift(pki.SpecOf(cert))) == 0
}

// issue signs with the first of the CAs whose key a store has. A store finds the version of a key by its public half.
func (l Login) issue(ctx context.Context, stores *keystore.Stores, now time.Time) (pki.Pair, error) {
	var failures, mismatches []error
	for _, ca := range l.Trust.WithoutIssuers() {
		for _, uri := range l.Keys {
			key, err := stores.Open(ctx, uri, ca.PublicKey)
			switch {
			case err == nil:
				others := slices.DeleteFunc(slices.Clone(l.Trust), func(other *x509.Certificate) bool { return other == ca })
				return l.sign(pki.Issuer{Certs: append(pki.Certificates{ca}, others...), Authority: key.Authority}, now)
			case errors.Is(err, keystore.ErrOtherKey):
				mismatches = append(mismatches, err)
			case !slices.ContainsFunc(failures, func(other error) bool { return other.Error() == err.Error() }):
				failures = append(failures, err)
			}
		}
	}
	if failures != nil {
		return pki.Pair{}, errors.Join(failures...)
	}
	return pki.Pair{}, fmt.Errorf("no --key-uri names the key of a CA in --ca-cert; after a rotation, bring both up to date: %w", mismatches[0])
}

func (l Login) sign(issuer pki.Issuer, now time.Time) (pki.Pair, error) {
	key, err := pki.ECDSAP256.Generate()
	if err != nil {
		return pki.Pair{}, err
	}
	cert, err := issuer.Issue(pki.Order{Spec: l.Spec, Key: key, Now: now, Life: Life})
	if err != nil {
		return pki.Pair{}, err
	}
	return pki.Pair{Certs: issuer.Chain(cert), Key: key}, nil
}
