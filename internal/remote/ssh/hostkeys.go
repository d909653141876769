package ssh

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	gossh "golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

// pins are the keys that were accepted on first use, by address, as authorized_keys spells them.
type pins struct {
	mutex sync.Mutex
	keys  map[string]string
}

func (p *pins) all() map[string]string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return maps.Clone(p.keys)
}

func (p *pins) get(address string) string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.keys[address]
}

// pin returns the key that holds for address from now on: an earlier one, or else this one.
func (p *pins) pin(address, key string) string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if _, pinned := p.keys[address]; !pinned {
		p.keys[address] = key
	}
	return p.keys[address]
}

// hostKeyError is a host that could not be verified.
type hostKeyError struct{ error }

// verifier checks the key of the host at one address. known_hosts outranks a pin.
type verifier struct {
	account
	address string
	known   *knownhosts.HostKeyDB
	pins    *pins
}

// withoutPort is an entry that OpenSSH also accepts for a host on another port.
func (v verifier) withoutPort() string {
	host, _, _ := net.SplitHostPort(v.address)
	return net.JoinHostPort(host, "22")
}

// algorithms puts those of the known keys first. Otherwise the host might show another of its
// keys, which would look like a change. The rest follow, so that a real change is reported as one.
func (v verifier) algorithms() []string {
	var keyTypes []string
	certified := false
	for _, key := range append(v.known.HostKeys(v.address), v.known.HostKeys(v.withoutPort())...) {
		if certified = certified || key.Cert; !key.Cert {
			keyTypes = append(keyTypes, key.Type())
		}
	}
	if pinned, _, found := strings.Cut(v.pins.get(v.address), " "); found && len(v.known.HostKeys(v.address)) == 0 {
		keyTypes = []string{pinned}
	}
	const ofKnownKey, ofCertificate, ofEd25519, other, unwanted = 0, 1, 2, 3, 4
	rank := func(algorithm string) int {
		switch isCertificate := strings.Contains(algorithm, "-cert-"); {
		case isCertificate && certified: // an authority signs keys of any type
			return ofCertificate
		case isCertificate:
			return unwanted
		case slices.Contains(keyTypes, algorithm), strings.HasPrefix(algorithm, "rsa-sha2-") && slices.Contains(keyTypes, gossh.KeyAlgoRSA):
			return ofKnownKey
		case algorithm == gossh.KeyAlgoED25519:
			return ofEd25519
		}
		return other
	}
	all := slices.DeleteFunc(gossh.SupportedAlgorithms().HostKeys, func(algorithm string) bool { return rank(algorithm) == unwanted })
	slices.SortStableFunc(all, func(a, b string) int { return rank(a) - rank(b) })
	return all
}

// verify is a gossh.HostKeyCallback.
func (v verifier) verify(_ string, _ net.Addr, key gossh.PublicKey) error {
	lookUp := func(key gossh.PublicKey) error {
		err := v.known.HostKeyCallback()(v.address, &net.TCPAddr{}, key)
		if err != nil && len(v.known.HostKeys(v.address)) == 0 && v.known.HostKeyCallback()(v.withoutPort(), &net.TCPAddr{}, key) == nil {
			return nil
		}
		return err
	}
	err, uncertified := lookUp(key), "it shows no certificate"
	if certificate, ok := key.(*gossh.Certificate); ok && err != nil {
		key, uncertified = certificate.Key, strings.TrimPrefix(err.Error(), "ssh: ")
		err = lookUp(key)
	}
	if err == nil {
		return nil
	}
	refuse := func(format string, args ...any) error {
		return hostKeyError{fmt.Errorf("the host key of %s (%s %s) %s", v.address, key.Type(), gossh.FingerprintSHA256(key), fmt.Sprintf(format, args...))}
	}
	const changed = "so this is another machine, or someone is in between"
	known, shown := v.known.HostKeys(v.address), strings.TrimSpace(string(gossh.MarshalAuthorizedKey(key)))
	_, revoked := errors.AsType[*xknownhosts.RevokedError](err)
	switch {
	case revoked:
		return refuse("is marked @revoked in %s.known_hosts; give the host a new key", v.argument)
	case slices.ContainsFunc(known, func(k knownhosts.PublicKey) bool { return !k.Cert }):
		return refuse("differs from the one in %s.known_hosts, %s; check the address, and if the machine was replaced, put its new key there", v.argument, changed)
	case len(known) > 0:
		return refuse("is not certified by the @cert-authority in %s.known_hosts (%s); sign it for this address, or add the key itself", v.argument, uncertified)
	case v.hosts.unreadable != nil:
		return refuse("is unknown, and may be in a line of %s.known_hosts that cannot be read; correct or remove that line: %v", v.argument, v.hosts.unreadable)
	case !v.hosts.acceptNew:
		return refuse("is unknown; once you have checked it, add the line %q to %s.known_hosts, or set accept_new_host_keys = true", knownhosts.Normalize(v.address)+" "+shown, v.argument)
	case v.pins.pin(v.address, shown) != shown:
		return refuse("differs from the one pinned on first use, %s; check the address, and if the machine was replaced, change a node's entry in triggers or put the new key in %s.known_hosts", changed, v.argument)
	}
	return nil
}
