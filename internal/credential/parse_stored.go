package credential

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// parsedStored is a stored credential, parsed.
type parsedStored struct {
	// Its Key is zero unless state holds the one that belongs to Public.
	Material
	// keyDamage says why not.
	keyDamage error
	// id tells the credential from others with the same title.
	id      string
	spec    pki.Spec
	account token.Account
	// issuer is the CA that was given at the last apply, or nil, and issuers all that came with it.
	issuer  *x509.Certificate
	issuers pki.Certificates
}

// parse reads stored as the kind that is wanted. Its errors are input.Errors, which blame the
// damaged attribute.
func parse(wanted Wanted, stored Stored) (*parsedStored, error) {
	p := &parsedStored{}
	if stored.IssuerPEM != nil {
		if certs, err := pki.ParseCAs(*stored.IssuerPEM); err == nil {
			p.issuer, p.issuers = certs[0], certs
		}
	}
	if stored.Token != nil {
		p.Token = input.Trim(*stored.Token)
	}
	read := map[Kind]func(Wanted, Stored) error{
		Leaf: p.readLeaf, GivenCertificate: p.readLeaf, CA: p.readCA, Request: p.readRequest, AccountKey: p.readAccountKey,
		AccountToken: p.readAccountToken, BootstrapToken: p.readBootstrapToken,
	}[wanted.Kind.Value]
	if read != nil {
		if err := read(wanted, stored); err != nil {
			return nil, err
		}
	}
	if p.Public != nil {
		p.keyDamage = p.readKey(stored.KeyPEM)
	}
	return p, nil
}

func (p *parsedStored) setChain(chain pki.Certificates) {
	cert := chain[0]
	p.Chain, p.Public, p.Span, p.spec = chain, cert.PublicKey, pki.SpanOf(cert), pki.SpecOf(cert)
	p.id = fmt.Sprintf("serial %.8s…", cert.SerialNumber.String())
}

func (p *parsedStored) readLeaf(_ Wanted, stored Stored) error {
	chain, err := pki.ParseCertificates(stored.CertPEM)
	if err != nil {
		return input.Blame("cert_pem", "the certificate in state is damaged: %w", err)
	}
	p.setChain(chain)
	return nil
}

// readCA checks the signature too, where it can: no later check would refuse a damaged root.
func (p *parsedStored) readCA(wanted Wanted, stored Stored) error {
	certs, err := pki.ParseCAs(stored.CertPEM)
	parentFollows := stored.Adopted && wanted.Issuer.Value != nil
	switch {
	case err != nil:
	case p.issuer != nil && !pki.IssuedBy(certs[0], p.issuer):
		err = errors.New("its parent's signature does not verify")
	case stored.IssuerPEM == nil && !parentFollows:
		err = pki.CheckRoot(certs[0])
	}
	if err != nil {
		return input.Blame("cert_pem", "%w", err)
	}
	p.setChain(certs[:1])
	return nil
}

func (p *parsedStored) readRequest(_ Wanted, stored Stored) (err error) {
	if p.spec, p.Public, err = pki.ParseRequest(stored.RequestPEM); err != nil {
		return input.Blame("cert_request_pem", "the request in state is damaged")
	}
	p.RequestPEM = stored.RequestPEM
	return nil
}

func (p *parsedStored) readAccountKey(_ Wanted, stored Stored) error {
	keys, err := pki.ParsePublicKeys(stored.PublicKeyPEM)
	if err != nil {
		return input.Blame("public_key_pem", "%w", err)
	}
	p.Public, p.Further = keys[0], keys[1:]
	if id, _, err := token.Publish(p.Public); err == nil {
		p.id = fmt.Sprintf("key ID %.8s…", id)
	}
	return nil
}

func (p *parsedStored) readAccountToken(wanted Wanted, _ Stored) (err error) {
	if wanted.identityUnknown() { // the key that would verify it may be unknown
		return nil
	}
	if p.account, p.Span, err = token.Verify(p.Token, wanted.AccountPublicKey); err != nil {
		return input.Blame("service_account", "the token in state cannot be kept: %w", err)
	}
	p.id = "uid " + p.account.UID
	return nil
}

func (p *parsedStored) readBootstrapToken(_ Wanted, stored Stored) error {
	parsed, err := token.ParseBootstrap(p.Token)
	start, startErr := time.Parse(time.RFC3339, stored.Start)
	end, endErr := time.Parse(time.RFC3339, stored.End)
	if errors.Join(err, startErr, endErr) != nil {
		return input.Blame("token", "the token in state is damaged")
	}
	p.Span, p.id = renewal.Span{Start: start, End: end}, "ID "+parsed.ID
	return nil
}

func (p *parsedStored) readKey(text *string) error {
	if text == nil {
		return errors.New("the private key in state is damaged: it is gone")
	}
	keys, err := pki.ParseKeys(*text)
	if err != nil {
		return fmt.Errorf("the private key in state is damaged: %w", err)
	}
	if !keys[0].Fits(p.Public) {
		return fmt.Errorf("the private key in state does not match its %s public half", pki.AlgorithmOf(p.Public))
	}
	p.Key, p.KeyPEM = keys[0], *text
	return nil
}

// Public is the stored key of a CA, a request or an AccountKey, or nil if there is none that can be read.
func (s *Stored) Public() crypto.PublicKey {
	if s == nil {
		return nil
	}
	if certs, err := pki.ParseCertificates(s.CertPEM); err == nil {
		return certs[0].PublicKey
	}
	if keys, err := pki.ParsePublicKeys(s.PublicKeyPEM); err == nil {
		return keys[0]
	}
	_, public, _ := pki.ParseRequest(s.RequestPEM)
	return public
}
