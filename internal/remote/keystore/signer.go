package keystore

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// version is what an adapter finds: one version of a key, and the way to use it.
type version struct {
	public crypto.PublicKey
	// sign returns a signature as X.509 holds it: PKCS#1 v1.5, or ECDSA in DER. The digest was made
	// with hashFor(public); for Ed25519 it is the message itself.
	sign func(ctx context.Context, digest []byte) ([]byte, error)

	// An issuer has these three in place of sign.
	certs      pki.Certificates
	certify    func(ctx context.Context, model *x509.Certificate, request string) (*x509.Certificate, error)
	refusesCAs error
	// trials are the certificates that it was asked for on trial, by their life.
	trials memo[time.Duration, *x509.Certificate]

	// stalled is set once a call has run out of time, so that a hundred certificates do not each wait as long.
	stalled atomic.Pointer[timeoutError]
}

// hashFor is the hash that crypto/x509 pairs with a key.
func hashFor(public crypto.PublicKey) crypto.Hash {
	switch pki.AlgorithmOf(public) {
	case pki.Ed25519:
		return 0
	case pki.ECDSAP384:
		return crypto.SHA384
	case "ECDSA-P521":
		return crypto.SHA512
	}
	return crypto.SHA256
}

// checkType refuses a key that package pki would refuse in a certificate.
func checkType(public crypto.PublicKey) error {
	text, err := pki.EncodePublicKeys(public)
	if err == nil {
		_, err = pki.ParsePublicKey(text)
	}
	return err
}

func wrongType(name string) error {
	return fmt.Errorf("the key is of type %s, which cannot sign for a Kubernetes CA; %s", name, remedyType)
}

// prove signs a text that is no certificate. No store can be asked, with the rights of a signer
// alone, whether it would sign.
func (v *version) prove(ctx context.Context) error {
	digest := []byte("k8spki checks that it may sign with this key")
	if hash := hashFor(v.public); hash != 0 {
		state := hash.New()
		state.Write(digest)
		digest = state.Sum(nil)
	}
	_, err := v.signAndVerify(ctx, digest)
	return err
}

func (v *version) signAndVerify(ctx context.Context, digest []byte) ([]byte, error) {
	signature, err := v.sign(ctx, digest)
	if err != nil {
		return nil, err
	}
	var valid bool
	switch public := v.public.(type) {
	case *rsa.PublicKey:
		valid = rsa.VerifyPKCS1v15(public, hashFor(public), digest, signature) == nil
	case *ecdsa.PublicKey:
		valid = ecdsa.VerifyASN1(public, digest, signature)
	case ed25519.PublicKey:
		valid = ed25519.Verify(public, digest, signature)
	}
	if !valid {
		return nil, errors.New("the store's signature does not fit the key's public half; check whether the key was replaced during the run, and run again")
	}
	return signature, nil
}

// session is a version in the hands of one caller. It holds a context because crypto.Signer takes none.
type session struct {
	ctx     context.Context
	stores  *Stores
	uri     URI
	version *version
}

func (s session) Public() crypto.PublicKey { return s.version.public }

// call does one piece of work with the store, within the time limit.
func call[V any](s session, work func(context.Context) (V, error)) (V, error) {
	if stalled := s.version.stalled.Load(); stalled != nil {
		var none V
		return none, s.stores.report(s.uri, *stalled)
	}
	value, err := within(s.ctx, s.stores.settings.Timeout, work)
	if stalled, timedOut := errors.AsType[timeoutError](err); timedOut {
		s.version.stalled.Store(&stalled)
	}
	return value, s.stores.report(s.uri, err)
}

type signer struct{ session }

// Sign implements crypto.Signer, for the one algorithm that crypto/x509 picks for the key.
func (s signer) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	if _, pss := options.(*rsa.PSSOptions); pss || options.HashFunc() != hashFor(s.Public()) {
		return nil, fmt.Errorf("key %s signs only as crypto/x509 does by default: with no PSS, and the usual hash for %s", s.uri, pki.AlgorithmOf(s.Public()))
	}
	return call(s.session, func(ctx context.Context) ([]byte, error) { return s.version.signAndVerify(ctx, digest) })
}
