package ssh

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// identity is what a login is proved with.
type identity struct {
	key         gossh.Signer
	certificate *gossh.Certificate
	agent       bool
}

func (l Login) identity(argument string) (identity, error) {
	id := identity{agent: l.Agent}
	var err error
	switch {
	case l.PrivateKey.Unknown:
	case l.PrivateKey.Value != "":
		if id.key, err = parseKey(l.PrivateKey.Value); err != nil {
			return id, input.Blame(argument+".private_key_pem", "%w", err)
		}
	case !l.Agent:
		return id, input.Blame(argument, "there is no key to log in with; set private_key_pem, or agent = true")
	}
	if l.Certificate.Unknown || l.Certificate.Value == "" {
		return id, nil
	}
	if id.certificate, err = parseCertificate(l.Certificate.Value); err != nil {
		return id, input.Blame(argument+".certificate", "%w", err)
	}
	if !l.Agent && id.key != nil && !sameKey(id.certificate.Key, id.key.PublicKey()) {
		return id, input.Blame(argument+".certificate", "the certificate is for the key %s, and private_key_pem is %s; give the pair that belongs together",
			gossh.FingerprintSHA256(id.certificate.Key), gossh.FingerprintSHA256(id.key.PublicKey()))
	}
	return id, nil
}

func sameKey(a, b gossh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

const openSSHKey = "OPENSSH PRIVATE KEY"

func parseKey(text string) (gossh.Signer, error) {
	if strings.Contains(text, "PuTTY-User-Key-File") {
		return nil, errors.New("the key is in PuTTY's format; convert it with `puttygen KEY.ppk -O private-openssh -o KEY`")
	}
	// Its public half may stand beside the key, as `cat id_ed25519*` leaves it.
	blocks, err := input.DecodePEM(text)
	_, _, _, _, notPublic := gossh.ParseAuthorizedKey([]byte(input.Trim(text)))
	switch blocks = slices.DeleteFunc(blocks, func(block pem.Block) bool { return !input.IsPrivateKey(block) }); {
	case !strings.Contains(text, "PRIVATE") && (notPublic == nil || strings.Contains(text, "PUBLIC KEY")):
		return nil, errors.New("the value is a public key; give the private one, whose file has no .pub")
	case err != nil:
		return nil, err
	case len(blocks) > 1 && slices.ContainsFunc(blocks, func(block pem.Block) bool { return block.Type == openSSHKey }):
		return nil, fmt.Errorf("the value holds %d private keys; give one, or load them with ssh-add and set agent = true", len(blocks))
	case len(blocks) != 1 || blocks[0].Type != openSSHKey:
		key, err := pki.ParseKey(text)
		if err != nil {
			return nil, err
		}
		return gossh.NewSignerFromSigner(key.Signer())
	}
	key, err := gossh.ParsePrivateKey(pem.EncodeToMemory(&blocks[0]))
	if _, locked := errors.AsType[*gossh.PassphraseMissingError](err); locked {
		return nil, errors.New("the key is encrypted, and the provider takes no passphrase; load it with ssh-add and set agent = true")
	}
	if err != nil {
		return nil, errors.New("the key is damaged, or lives on a security key; check it with `ssh-keygen -y -f KEY`, or load it with ssh-add and set agent = true")
	}
	return key, nil
}

func parseCertificate(text string) (*gossh.Certificate, error) {
	key, _, _, rest, _ := gossh.ParseAuthorizedKey([]byte(input.Trim(text)))
	certificate, ok := key.(*gossh.Certificate)
	switch {
	case !ok:
		return nil, errors.New("the value is not an SSH certificate; give the content of KEY-cert.pub, which `ssh-keygen -s` writes")
	case certificate.CertType != gossh.UserCert:
		return nil, errors.New("the certificate is a host's; give a user's, signed without -h")
	case len(rest) > 0:
		return nil, errors.New("the value has more than one line; give one certificate")
	}
	return certificate, nil
}

// signers returns the keys to offer, which work until ctx ends. The certificate comes first and
// the agent's keys last, because a server allows only a few attempts.
func (id identity) signers(ctx context.Context, agentSocket string) ([]gossh.Signer, error) {
	var signers []gossh.Signer
	if id.key != nil {
		signers = append(signers, id.key)
	}
	if id.agent {
		ofAgent, err := agentSigners(ctx, agentSocket)
		if err != nil && id.key == nil {
			return nil, err
		}
		signers = append(signers, ofAgent...)
	}
	if id.certificate == nil {
		return signers, nil
	}
	at := slices.IndexFunc(signers, func(s gossh.Signer) bool { return sameKey(s.PublicKey(), id.certificate.Key) })
	if at < 0 {
		return nil, fmt.Errorf("the agent does not hold the certificate's key, %s; load it with ssh-add", gossh.FingerprintSHA256(id.certificate.Key))
	}
	certified, err := gossh.NewCertSigner(id.certificate, signers[at])
	return append([]gossh.Signer{certified}, signers...), err
}

func agentSigners(ctx context.Context, socket string) ([]gossh.Signer, error) {
	const remedy = "start ssh-agent where Terraform runs, or set private_key_pem"
	if socket == "" {
		return nil, errors.New("agent is true, but SSH_AUTH_SOCK is not set; " + remedy)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	var signers []gossh.Signer
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		signers, err = agent.NewClient(conn).Signers()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the agent at SSH_AUTH_SOCK does not answer (%w); %s", err, remedy)
	case len(signers) == 0:
		return nil, errors.New("the agent holds no key; load one with ssh-add")
	}
	return signers, nil
}

// refusal explains a login that the host did not accept.
func (a account) refusal(address string, offered []gossh.Signer) error {
	const mostShown = 3
	var shown []string
	for _, signer := range offered {
		if _, certified := signer.PublicKey().(*gossh.Certificate); !certified && len(shown) < mostShown {
			shown = append(shown, gossh.FingerprintSHA256(signer.PublicKey()))
		}
	}
	what, remedy := input.List(shown), "check "+a.argument+".user, and that the key is in that user's authorized_keys"
	if len(offered) > mostShown {
		what += " and more"
		remedy += "; a server allows few attempts, so keep few keys in the agent"
	}
	if c := a.identity.certificate; c != nil {
		what += fmt.Sprintf(" and a certificate for %q", c.ValidPrincipals)
		if c.ValidBefore != gossh.CertTimeInfinity {
			what += " that is valid until " + time.Unix(int64(c.ValidBefore), 0).UTC().Format(time.RFC3339)
		}
		remedy = "check " + a.argument + ".user, and that the certificate is current and its signer in the host's TrustedUserCAKeys"
	}
	return fmt.Errorf("%s refused the login of %q with %s; %s", address, a.user, what, remedy)
}
