// Package credential decides when a certificate, a key or a token is issued anew, and issues it.
//
// Describe what a configuration asks for as a Wanted and what state holds as a Stored, and
// call Decide; the whole policy is the list in decide.go. Issue carries a decision out.
// CompareRoots does the like for a cluster's roots of trust as a whole. Nothing here knows
// Terraform or reads the clock, but findings name arguments as users write them.
package credential

import (
	"crypto"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// Kind is what a credential is.
type Kind int

// The kinds of credential.
const (
	// Leaf is a certificate that a CA signs for a key of its own.
	Leaf Kind = iota
	CA
	// Request is a key and a certificate request.
	Request
	// AccountKey signs service-account tokens, and AccountToken is one of those.
	AccountKey
	AccountToken
	BootstrapToken
	// GivenCertificate and GivenToken were made elsewhere, and are only passed on.
	GivenCertificate
	GivenToken
)

// The arguments that findings are about, where more than one check names them.
const (
	StoredKeyArgument    = "private_key_pem"
	WriteOnlyKeyArgument = "private_key_pem_wo"
	KeyURIArgument       = "key_uri"
	algorithmArgument    = "key_algorithm"
	issuerArgument       = "ca.cert_pem"
)

// Wanted is what a configuration asks for. Each kind uses only the fields that concern it.
type Wanted struct {
	// Kind is unknown for a kubeconfig whose identity is.
	Kind input.Maybe[Kind]
	// Title names the credential in a message: its sort, and then any owner, as in `kubeconfig of "zoe"`.
	Title string

	// Spec is who a certificate or a request is, and IdentityArguments are what says so.
	// While the identity is unknown, they are only those that it waits for.
	Spec              input.Maybe[pki.Spec]
	IdentityArguments []string
	// FreeForm is set for a certificate that may serve other programs than Kubernetes.
	FreeForm bool
	// AnyOrganization is set for a CA whose organization is left out.
	AnyOrganization bool
	// Issuer is nil for a root.
	Issuer input.Maybe[*pki.Issuer]
	// IssuerURI names the issuer's key in a store. The Issuer has no Authority until that is asked.
	IssuerURI string
	Key       KeyChoice

	// Account is what an AccountToken says, and AccountPublicKey verifies it.
	Account          input.Maybe[token.Account]
	AccountPublicKey crypto.PublicKey
	// SigningKey signs an AccountToken. Only Issue needs it.
	SigningKey pki.Key
	// Certificate and Token are what is passed on.
	Certificate input.Maybe[pki.Pair]
	Token       input.Maybe[string]

	// These four are the parts of Policy.
	Defaults renewal.Defaults
	Life     input.Maybe[time.Duration]
	Early    input.Maybe[*time.Duration]
	MayBeCut bool
	// InheritsLife is set where the Policy is that of other credentials. One that has the default life keeps it until it is due.
	InheritsLife bool
	// Generation is that of the CAs with which a BootstrapToken comes and goes.
	Generation input.Maybe[int64]
	// RunsOut is set where the user turned renewal off.
	RunsOut bool
	// Protected forbids a replacement.
	Protected bool

	OtherChange OtherChange
}

// Policy is as much as is known of how long the credential lives, and when it renews.
func (w Wanted) Policy() renewal.Policy {
	return renewal.Policy{Defaults: w.Defaults, Life: w.Life.Value, Early: w.Early.Value, MayBeCut: w.MayBeCut}
}

func (w Wanted) identityUnknown() bool {
	return w.Spec.Unknown || w.Account.Unknown || w.Certificate.Unknown || w.Token.Unknown
}

// awaits reports whether the identity is unknown for the sake of an argument.
func (w Wanted) awaits(argument string) bool {
	return w.identityUnknown() && slices.Contains(w.IdentityArguments, argument)
}

func (w Wanted) sort() string {
	sort, _, _ := strings.Cut(w.Title, ` of "`)
	return sort
}

// KeyChoice is where a credential's own key comes from.
type KeyChoice struct {
	// Algorithm is empty unless the user chose one.
	Algorithm        input.Maybe[pki.Algorithm]
	DefaultAlgorithm pki.Algorithm
	// Argument names the one that gives the key, if any does.
	Argument string
	Given    input.Maybe[pki.Key]
	// Further are the keys that follow Given in an AccountKey's argument. They verify, and sign no more.
	Further []crypto.PublicKey
	// Keep has a CA renew with the key that it has.
	Keep input.Maybe[bool]

	// URI names the key in a store. With IsIssuer it names a whole CA that runs there.
	URI      input.Maybe[string]
	IsIssuer bool
	// Signer is the store's key, or Certificate its CA's. Both are nil until the store is asked.
	Signer      crypto.Signer
	Certificate *x509.Certificate
}

// signer is the key that the user gives, or nil while that is not at hand.
func (k KeyChoice) signer() crypto.Signer {
	if k.Given.Value.IsZero() {
		return k.Signer
	}
	return k.Given.Value
}

// public is nil unless the user gives the key, and it is at hand.
func (k KeyChoice) public() crypto.PublicKey {
	switch {
	case k.Certificate != nil:
		return k.Certificate.PublicKey
	case k.signer() != nil:
		return k.signer().Public()
	}
	return nil
}

// IsUnknown reports whether an argument gives the key, and is not known until apply.
func (k KeyChoice) IsUnknown() bool { return k.Given.Unknown || k.URI.Unknown }

// OtherChange says whether the plan updates the resource for the sake of something that is no
// part of its credential. Terraform then plans again during the apply, with a later clock.
type OtherChange int

// The answers.
const (
	NoOtherChange OtherChange = iota
	// PossibleOtherChange is an unknown argument, which may turn out to be what it was.
	PossibleOtherChange
	CertainOtherChange
)

// Stored is what state holds of a credential. Any of it may be damaged.
type Stored struct {
	CertPEM, RequestPEM, PublicKeyPEM string
	// KeyPEM is nil where the key is kept out of state.
	KeyPEM *string
	// Token is nil for a credential that is no token.
	Token *string
	// Start and End are a token's, in RFC 3339.
	Start, End string

	// These are the arguments of the last apply. IssuerPEM is nil for a root.
	IssuerPEM                           *string
	ValidityPeriod, KeyURI              string
	HasOrganization, KeepKey, Protected bool
	Generation                          int64
	// SANs is nil where there is no such argument.
	SANs []string

	// Adopted is set from an import or a move until the next apply.
	Adopted bool
	// RefreshedAt is when the state last met the clock.
	RefreshedAt time.Time
}

// Material is a credential, or as much of one as is known before it is issued.
type Material struct {
	Complete bool

	Chain  pki.Certificates
	Public crypto.PublicKey
	// Further are an AccountKey's other trusted keys.
	Further []crypto.PublicKey
	// Names are those of a certificate or a request that is kept, and otherwise nil.
	Names *input.Names
	Key   pki.Key
	// KeyPEM is Key as it is to be stored. It is empty where the user gives a root's key.
	KeyPEM            string
	RequestPEM, Token string
	Span              renewal.Span
}
