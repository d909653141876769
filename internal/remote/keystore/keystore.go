// Package keystore signs with CA keys that stay in Vault, OpenBao or a cloud's KMS.
//
// ParseURI reads the name of a key, offline. New makes the Stores of one run, whose Open finds
// the key and proves that it signs. Each kind of store is a row in kinds and a file of its own.
// Nothing here creates, changes or deletes a key, and whatever a store returns is verified.
package keystore

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// kind is one sort of store.
type kind struct {
	scheme string
	// form shows how its URIs are written.
	form string
	// parse reads what follows "scheme://".
	parse func(rest string) (URI, error)
	// find returns the version of the key that pin, or else the URI, asks for.
	find func(s *Stores, ctx context.Context, uri URI, pin crypto.PublicKey) (*version, error)
}

func kinds() []kind {
	return []kind{
		{"hashivault", "hashivault://KEY", parseTransit, (*Stores).findTransit},
		{schemeOpenBao, "openbao://KEY", parseTransit, (*Stores).findTransit},
		{schemeIssuer, "vaultpki://MOUNT/ISSUER", parseIssuer, (*Stores).findIssuer},
		{"awskms", "awskms:///KEY-ID, awskms:///alias/NAME or awskms:///ARN", parseAWS, (*Stores).findAWS},
		{"gcpkms", "gcpkms://projects/P/locations/L/keyRings/R/cryptoKeys/K, with /cryptoKeyVersions/N if you wish", parseGCP, (*Stores).findGCP},
		{"azurekms", "azurekms://VAULT.vault.azure.net/KEY, with /VERSION if you wish", parseAzure, (*Stores).findAzure},
	}
}

// ErrOtherKey is wrapped by the error of a URI that does not lead to the pinned key.
var ErrOtherKey = errors.New("it is not the CA's key")

// Key is one version of a key in a store. Its calls end with the context given to Open.
type Key struct {
	Authority pki.Authority
	// Signer is nil for an issuer.
	Signer crypto.Signer
	// Certs is an issuer's own certificate, then its parents. It is nil for a plain key.
	Certs pki.Certificates
	// RefusesCAs says why an issuer will certify leaves only. It is nil if CAs can be signed too.
	RefusesCAs error
}

// Prove has the key sign, and checks the signature. Open has done so for a plain key. An issuer
// signs nothing but certificates, so it is asked for one that lives a minute.
func (k Key) Prove() error { return k.CheckLife(time.Minute) }

// CheckLife refuses a life that an issuer would cut short for another reason than its own end.
// No right of a signer shows that limit, so it asks for one certificate whose key is thrown away.
func (k Key) CheckLife(life time.Duration) error {
	if asked, isIssuer := k.Authority.(issuer); isIssuer {
		return asked.checkLife(life)
	}
	return nil
}

// Stores holds the clients of one run, and what they have found. It is safe for concurrent use.
type Stores struct {
	settings Settings
	secrets  secrets
	versions memo[lookup, *version]

	// Clients are keyed by what a URI can change in them: OpenBao or Vault, a region, a vault's host.
	vaultClients    memo[bool, *vaultClient]
	awsClients      memo[string, *awsClient]
	gcpClient       once[*gcpClient]
	azureCredential once[azureLogin]
	azureClients    memo[string, azureVault]
}

type lookup struct {
	uri URI
	// pin is a public key in DER, or empty.
	pin string
}

// New opens nothing and reads nothing.
func New(settings Settings) *Stores {
	settings.Timeout = cmp.Or(settings.Timeout, DefaultTimeout)
	return &Stores{settings: settings}
}

// Open finds the key, and proves that it may sign. With pin, it finds the version whose public
// half that is, or fails with an error that wraps ErrOtherKey; without, the version that the URI
// names, else the newest. The answer, good or bad, holds for the life of s.
func (s *Stores) Open(ctx context.Context, uri URI, pin crypto.PublicKey) (Key, error) {
	wanted, err := newLookup(uri, pin)
	if err != nil {
		return Key{}, err
	}
	found, err := s.versions.get(ctx, wanted, func() (*version, error) {
		// Others wait for this answer too, so it outlives the caller who happened to ask first.
		return within(context.WithoutCancel(ctx), s.settings.Timeout, func(ctx context.Context) (*version, error) { return s.find(ctx, uri, pin) })
	})
	if err != nil {
		return Key{}, s.report(uri, err)
	}
	// A CA that is made with this key will ask for it again, by its public half.
	if pinned, err := newLookup(uri, found.public); err == nil {
		s.versions.offer(pinned, found)
	}
	bound := session{ctx: ctx, stores: s, uri: uri, version: found}
	if uri.IsIssuer() {
		return Key{Authority: issuer{bound}, Certs: found.certs, RefusesCAs: s.report(uri, found.refusesCAs)}, nil
	}
	return Key{Authority: pki.SignerAuthority{Signer: signer{bound}}, Signer: signer{bound}}, nil
}

func newLookup(uri URI, pin crypto.PublicKey) (lookup, error) {
	if pin == nil {
		return lookup{uri: uri}, nil
	}
	der, err := x509.MarshalPKIXPublicKey(pin)
	if err != nil {
		return lookup{}, fmt.Errorf("encoding the public key that %s must have: %w", uri, err)
	}
	return lookup{uri, string(der)}, nil
}

func (s *Stores) find(ctx context.Context, uri URI, pin crypto.PublicKey) (*version, error) {
	kind, known := kindOf(uri.scheme)
	if !known {
		return nil, errors.New("the URI is empty")
	}
	found, err := kind.find(s, ctx, uri, pin)
	if err != nil {
		return nil, err
	}
	if err := checkType(found.public); err != nil {
		return nil, err
	}
	if uri.IsIssuer() {
		return found, nil
	}
	return found, found.prove(ctx)
}

// fits reports whether public is the pinned key. Any key fits where there is no pin.
func fits(public, pin crypto.PublicKey) bool { return pin == nil || pki.SameKey(pin, public) }
