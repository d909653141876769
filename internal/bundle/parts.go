package bundle

import (
	"crypto"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// The inputs that errors blame, as users write them.
const (
	InputCACerts      = "ca_certs"
	InputCAKeys       = "ca_keys"
	InputSAKey        = "service_account_key_pem"
	InputSAPublicKeys = "service_account_public_keys"
	InputCertificates = "certificates"
	InputKubeconfigs  = "kubeconfigs"
)

// Parts is a cluster's PKI as the user gave it.
type Parts struct {
	// Etcd is "stacked", the default, or "external".
	Etcd                     string
	CACerts, CAKeys          map[string]string
	ServiceAccountKey        string
	ServiceAccountPublicKeys []string
	Certificates             []Certificate
	Kubeconfigs              []Kubeconfig
	// AllowSharedCAs is for a running cluster whose front-proxy CA is its cluster CA, until a rotation ends that.
	AllowSharedCAs bool
}

// Certificate is a leaf and its key, in PEM.
type Certificate struct{ Profile, CertPEM, KeyPEM string }

// Kubeconfig is a kubeconfig file.
type Kubeconfig struct{ Profile, Raw string }

// Material is Parts parsed, and found to fit together. It need not be complete.
type Material struct {
	ExternalEtcd bool
	// A Pair's Key is zero unless it was given.
	CAs               map[profile.CAName]pki.Pair
	ServiceAccountKey pki.Key
	// ServiceAccountPublicKeys begins with the public half of ServiceAccountKey.
	ServiceAccountPublicKeys []crypto.PublicKey
	Credentials              []Credential
	Warnings                 []string

	layout         layout.Layout
	allowSharedCAs bool
}

// Credential is a leaf or a kubeconfig.
type Credential struct {
	Profile profile.Profile
	Slot    layout.Slot
	// Chain and Key are empty for a kubeconfig that holds a token.
	Chain pki.Certificates
	Key   pki.Key
	// Config is set for a kubeconfig.
	Config *kubeconfig.Config
}

// Input is the argument through which the credential came.
func (c Credential) Input() string { return inputFor(c.Profile) }

func inputFor(p profile.Profile) string {
	if p.Kind == profile.Kubeconfig {
		return InputKubeconfigs
	}
	return InputCertificates
}

// refuse blames an input for what is wrong with a file.
func refuse(argument, file string, err error) error {
	return input.Blame(argument, "%s: %w", file, err)
}

// Precheck reports the faults that show while some values, left empty, are not known yet.
func (p Parts) Precheck() error {
	if err := p.checkNames(); err != nil {
		return err
	}
	known := Parts{CACerts: maps.Clone(p.CACerts), AllowSharedCAs: p.AllowSharedCAs}
	maps.DeleteFunc(known.CACerts, func(_, pem string) bool { return pem == "" })
	_, err := known.Read()
	return err
}

func (p Parts) checkNames() error {
	if _, err := p.externalEtcd(); err != nil {
		return err
	}
	for _, slots := range []struct {
		input string
		pems  map[string]string
	}{{InputCACerts, p.CACerts}, {InputCAKeys, p.CAKeys}} {
		for _, name := range slices.Sorted(maps.Keys(slots.pems)) {
			if _, err := profile.LookupCA(name); err != nil {
				return input.Blame(slots.input, "%w", err)
			}
		}
	}
	return nil
}

func (p Parts) externalEtcd() (bool, error) {
	switch strings.ToLower(input.Trim(p.Etcd)) {
	case "", "stacked":
		return false, nil
	case "external":
		return true, nil
	}
	return false, input.Blame("etcd", "%s is not a way to run etcd; use stacked or external", input.Quote(p.Etcd))
}

// Read parses the parts, for kubeadm's layout, and checks them against each other.
func (p Parts) Read() (*Material, error) { return p.readInto(layout.Kubeadm()) }

func (p Parts) readInto(places layout.Layout) (*Material, error) {
	if err := p.checkNames(); err != nil {
		return nil, err
	}
	m := &Material{CAs: map[profile.CAName]pki.Pair{}, layout: places, allowSharedCAs: p.AllowSharedCAs}
	m.ExternalEtcd, _ = p.externalEtcd()
	for _, step := range []func(Parts) error{m.readCAs, m.readServiceAccount, m.readCertificates, m.readKubeconfigs} {
		if err := step(p); err != nil {
			return nil, err
		}
	}
	return m, m.checkFit()
}

func (m *Material) readCAs(p Parts) error {
	for _, ca := range m.layout.CAs {
		certPEM, hasCert := p.CACerts[string(ca.Name)]
		keyPEM, hasKey := p.CAKeys[string(ca.Name)]
		if !hasCert {
			if hasKey {
				return refuse(InputCAKeys, ca.Key.Path, fmt.Errorf("the key has no certificate; set ca_certs[%q]", ca.Name))
			}
			continue
		}
		certs, err := pki.ParseCAs(certPEM)
		if err == nil {
			err = checkKubeadmAlgorithms(certs)
		}
		if err != nil {
			return refuse(InputCACerts, ca.Cert.Path, err)
		}
		issuer := pki.Pair{Certs: certs}
		if hasKey {
			if issuer.Key, err = readKeyOf(certs, keyPEM); err != nil {
				return refuse(InputCAKeys, ca.Key.Path, err)
			}
		}
		m.CAs[ca.Name] = issuer
	}
	return nil
}

func readKeyOf(certs pki.Certificates, keyPEM string) (pki.Key, error) {
	key, err := pki.ParseKey(keyPEM)
	if err != nil {
		return key, err
	}
	return key, certs.CheckKey(key)
}

func (m *Material) readServiceAccount(p Parts) error {
	if p.ServiceAccountKey == "" {
		if len(input.Set(p.ServiceAccountPublicKeys)) > 0 {
			return refuse(InputSAPublicKeys, m.layout.AccountPublicKeys.Path, fmt.Errorf("further keys need the signing key beside them; set %s", InputSAKey))
		}
		return nil
	}
	further := map[string]crypto.PublicKey{}
	if err := m.readAccountKeys(further, p.ServiceAccountKey); err != nil {
		return refuse(InputSAKey, m.layout.AccountKey.Path, err)
	}
	for _, text := range input.Set(p.ServiceAccountPublicKeys) {
		if err := m.collectPublicKeys(further, text); err != nil {
			return refuse(InputSAPublicKeys, m.layout.AccountPublicKeys.Path, err)
		}
	}
	m.ServiceAccountPublicKeys = []crypto.PublicKey{m.ServiceAccountKey.Public()}
	for _, encoded := range slices.Sorted(maps.Keys(further)) {
		m.ServiceAccountPublicKeys = append(m.ServiceAccountPublicKeys, further[encoded])
	}
	return nil
}

// readAccountKeys takes the first key to sign. Those after it only verify.
func (m *Material) readAccountKeys(further map[string]crypto.PublicKey, text string) error {
	keys, err := pki.ParseKeys(text)
	if err != nil {
		return err
	}
	m.ServiceAccountKey = keys[0]
	if pki.HasStrayPublicKey(text, keys) {
		m.warn(m.layout.AccountPublicKeys.Path, "a public key in %s would not be delivered; give that key in %s", InputSAKey, InputSAPublicKeys)
	}
	public, err := pki.EncodePublicKeys(pki.PublicKeys(keys)...)
	if err != nil {
		return err
	}
	return m.collectPublicKeys(further, public)
}

// collectPublicKeys files each key under its clean PEM, so that neither order nor spelling matters.
func (m *Material) collectPublicKeys(into map[string]crypto.PublicKey, text string) error {
	keys, err := pki.ParsePublicKeys(text)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := checkKubeadmAlgorithm(key); err != nil {
			return err
		}
		encoded, err := pki.EncodePublicKeys(key)
		if err != nil {
			return err
		}
		if !m.ServiceAccountKey.Fits(key) {
			into[encoded] = key
		}
	}
	return nil
}

func (m *Material) readCertificates(p Parts) error {
	for i, given := range p.Certificates {
		leaf, err := m.lookup(given.Profile, profile.Leaf, i)
		if err != nil {
			return input.Blame(InputCertificates, "%w", err)
		}
		if leaf.Chain, err = pki.ParseCertificates(given.CertPEM); err != nil {
			return refuse(InputCertificates, leaf.Slot.File.Path, err)
		}
		if leaf.Key, err = readKeyOf(leaf.Chain, given.KeyPEM); err != nil {
			return refuse(InputCertificates, leaf.Slot.Key.Path, err)
		}
		m.Credentials = append(m.Credentials, leaf)
	}
	return nil
}

func (m *Material) readKubeconfigs(p Parts) error {
	for i, given := range p.Kubeconfigs {
		c, err := m.lookup(given.Profile, profile.Kubeconfig, i)
		if err != nil {
			return input.Blame(InputKubeconfigs, "%w", err)
		}
		config, err := kubeconfig.Parse(given.Raw)
		if err != nil {
			return refuse(InputKubeconfigs, c.Slot.File.Path, err)
		}
		c.Chain, c.Key, c.Config = config.Chain, config.Key, &config
		m.Credentials = append(m.Credentials, c)
	}
	return nil
}

// lookup finds the profile and the place of a list's item, which must have a file that no earlier item took.
func (m *Material) lookup(name string, kind profile.Kind, index int) (Credential, error) {
	if name == "" {
		return Credential{}, fmt.Errorf("item %d has no profile, which says what file it is; set one, or deliver it through extra_files", index)
	}
	row, err := profile.Lookup(name, kind)
	if err != nil {
		return Credential{}, err
	}
	slot, placed := m.layout.Slot(row.Name)
	switch {
	case row.Signer == "":
		return Credential{}, fmt.Errorf("profile %q is free-form and has no place in %s's layout; deliver it through extra_files", row.Name, m.layout.Name)
	case !placed:
		return Credential{}, fmt.Errorf("profile %q is another installer's, and %s's layout has %s; use those, or correct the layout", row.Name, m.layout.Name, input.List(m.profilesUnder(row.Signer)))
	}
	if _, taken := m.Credential(row.Name); taken {
		return Credential{}, fmt.Errorf("%s: profile %q is given twice; give each profile once, and make one bundle per node", slot.File.Path, row.Name)
	}
	return Credential{Profile: row, Slot: slot}, nil
}

func (m *Material) profilesUnder(ca profile.CAName) []string {
	var names []string
	for _, row := range profile.All(profile.Leaf) {
		if _, placed := m.layout.Slot(row.Name); placed && row.Signer == ca {
			names = append(names, row.Name)
		}
	}
	return names
}

// Credential finds the credential of a profile.
func (m *Material) Credential(name string) (Credential, bool) {
	at := slices.IndexFunc(m.Credentials, func(c Credential) bool { return c.Profile.Name == name })
	if at < 0 {
		return Credential{}, false
	}
	return m.Credentials[at], true
}
