package credential

import (
	"cmp"
	"crypto"
	"errors"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// known is as much of an action's result as a plan can tell.
func (s checkInput) known(action Action) Material {
	var m Material
	switch want := s.want; {
	case s.is(GivenCertificate) && !want.identityUnknown():
		pair := want.Certificate.Value
		return Material{Complete: true, Chain: pair.Certs, Key: pair.Key, KeyPEM: pair.Key.PEM(), Span: pki.SpanOf(pair.Certs[0])}
	case s.is(GivenToken) && !want.identityUnknown():
		return Material{Complete: true, Token: want.Token.Value}
	case want.Key.Certificate != nil:
		cert := want.Key.Certificate
		return Material{Complete: true, Chain: pki.Certificates{cert}, Public: cert.PublicKey, Span: pki.SpanOf(cert)}
	case action == Keep && s.staysEnded() && s.is(AccountToken):
		return Material{Complete: true, Token: input.Trim(*s.stored.Token), Span: s.storedSpan()}
	case action == Keep:
		m = s.have.Material
		m.Complete, m.Names = true, &s.have.spec.Names
		if s.is(Leaf) && !s.staysEnded() && !s.keepsFirstPath() { // an intermediate may have been renewed with its key
			m.Chain = s.paths.Chain(m.Chain[0])
		}
	case action == Update && s.keepsKey():
		m = Material{Public: s.have.Public, Key: s.have.Key, KeyPEM: s.have.KeyPEM}
	case want.Key.Argument != WriteOnlyKeyArgument: // a write-only key may be another at apply
		m.Public = want.Key.public()
	}
	if s.want.Key.Argument != "" {
		m.Key, m.KeyPEM = s.want.Key.Given.Value, ""
	}
	if !s.want.Key.Given.Value.IsZero() {
		m.Further = s.want.Key.Further
	}
	return m
}

// Issue carries out a decision, once nothing of wanted is unknown. With stored that is an
// Update, which keeps the key or else the end; without, it makes a whole new credential. An error that
// an argument is to blame for is an input.Error.
func Issue(wanted Wanted, stored *Stored, now time.Time) (Material, error) {
	s, action := newCheckInput(wanted, stored, now), Create
	if stored != nil {
		if action = Update; !s.keepsKey() && (!s.keepsEnd() || s.staysEnded()) {
			return Material{}, errors.New("the plan was to keep the key or the expiry date, and that is no longer possible; nothing was changed, so plan again")
		}
	}
	if wanted.Kind.Unknown || wanted.identityUnknown() {
		return Material{}, errors.New("the identity is still not known")
	}
	m := s.known(action)
	if m.Complete {
		return m, nil
	}
	var (
		key crypto.Signer
		err error
	)
	if s.is(Leaf, CA, Request, AccountKey) {
		if key, err = s.obtainKey(&m); err != nil {
			return Material{}, err
		}
	}
	switch span := renewal.NewSpan(now, s.nextLife()); wanted.Kind.Value {
	case Leaf, CA:
		if m.Chain, err = s.sign(key); err == nil {
			m.Span = pki.SpanOf(m.Chain[0])
			err = s.cutByStore(m.Span)
		}
	case Request:
		m.RequestPEM, err = pki.NewRequest(wanted.Spec.Value, key)
	case AccountToken:
		m.Span = span
		m.Token, err = wanted.Account.Value.Mint(wanted.SigningKey, span)
	case BootstrapToken:
		m.Token, m.Span = token.NewBootstrap().Token(), span
	}
	m.Complete = err == nil
	return m, err
}

// obtainKey makes a key only for a new credential, or a leaf, whose user gives none.
func (s checkInput) obtainKey(m *Material) (key crypto.Signer, err error) {
	if (!s.exists || s.is(Leaf)) && s.want.Key.Argument == "" {
		if m.Key, err = cmp.Or(s.want.Key.Algorithm.Value, s.want.Key.DefaultAlgorithm).Generate(); err != nil {
			return nil, input.Blame(algorithmArgument, "%w", err)
		}
		m.KeyPEM = m.Key.PEM()
	}
	if key = s.want.Key.Signer; !m.Key.IsZero() {
		key = m.Key
	}
	if key == nil || m.Public != nil && !pki.SameKey(key.Public(), m.Public) {
		return nil, input.Blame(cmp.Or(s.want.Key.Argument, StoredKeyArgument), "the key that the plan counted on is not at hand; give that key, and plan again")
	}
	m.Public = key.Public()
	return key, nil
}

func (s checkInput) sign(key crypto.Signer) (pki.Certificates, error) {
	order, sign := pki.Order{Spec: s.want.Spec.Value, Key: key, Now: s.now, Life: s.nextLife()}, pki.SelfSign
	if s.holds(CA) {
		order.Renews = s.have.Chain[0]
	}
	if s.want.Issuer.Value != nil {
		sign = s.want.Issuer.Value.Issue
	}
	cert, err := sign(order)
	switch {
	case err != nil:
		return nil, input.Blame("ca", "%w", err)
	case s.is(Leaf):
		return s.paths.Chain(cert), nil
	}
	return pki.Certificates{cert}, nil
}
