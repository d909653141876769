package audit

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// machine is an observed host, and the certificates that it uses.
type machine struct {
	Options
	host   string
	seenAt time.Time
	s      *node.State
	// roles are never none. A worker may run etcd too.
	roles []layout.Role
	uses  []use
}

type machines []*machine

func newMachine(s *node.State) *machine {
	m := &machine{s: s, roles: RolesOf(s)}
	m.findUses()
	return m
}

// RolesOf lists what a machine does, and is never empty. It goes by what is set up to run there, since
// files may have been copied to where they do not belong.
func RolesOf(s *node.State) []layout.Role {
	runs := func(components ...layout.Component) bool {
		return slices.ContainsFunc(components, func(c layout.Component) bool { return s.Service(c).Exists() })
	}
	switch hasNode := runs(layout.Kubelet) && s.Has(node.KubeletKubeconfig); {
	case runs(layout.APIServer, layout.ControllerManager, layout.Scheduler):
		return []layout.Role{layout.ControlPlane}
	case hasNode && runs(layout.Etcd):
		return []layout.Role{layout.Worker, layout.EtcdNode}
	case hasNode:
		return []layout.Role{layout.Worker}
	case runs(layout.Etcd):
		return []layout.Role{layout.EtcdNode}
	}
	return []layout.Role{cmp.Or(s.Role(), layout.Worker)}
}

func (m *machine) is(roles ...layout.Role) bool {
	return slices.ContainsFunc(roles, func(role layout.Role) bool { return slices.Contains(m.roles, role) })
}

func (all machines) controlPlanes() machines {
	return slices.DeleteFunc(slices.Clone(all), func(m *machine) bool { return !m.is(layout.ControlPlane) })
}

// managed reports whether Terraform has given the machine its files.
func (m *machine) managed() bool { return m.s.Fingerprint() != "" || m.s.Has(kubeadm.ScriptPath) }

// trust is the CAs in all the files that the machine has for one of the three. It is empty if those are missing or wrong.
func (m *machine) trust(ca profile.CAName) (certs pki.Certificates) {
	for _, u := range m.uses {
		if u.kind == trusted && u.ca == ca {
			certs = append(certs, u.certs...)
		}
	}
	return slices.DeleteFunc(certs, func(cert *x509.Certificate) bool { return !pki.IsCA(cert) })
}

// useOf is the first use of a profile, or zero.
func (m *machine) useOf(name string) use {
	for _, u := range m.uses {
		if u.name == name {
			return u
		}
	}
	return use{}
}

// named lists the files that the flags of a place name. Without any of their components, it is the place's own if that is there.
func (m *machine) named(place layout.File) (paths []string, flags map[string][]layout.Flag) {
	flags, hasReader := map[string][]layout.Flag{}, false
	for _, flag := range place.Flags {
		reader := m.s.Service(flag.Component)
		if !reader.Exists() || reader.Name == layout.Kubelet && !m.is(layout.ControlPlane, layout.Worker) {
			continue
		}
		// Its flags are in a file that was not read.
		hasReader = hasReader || reader.Name != layout.Etcd || reader.Flag("config-file") == ""
		for _, file := range reader.Reads(flag.Name) {
			if flags[file] == nil {
				paths = append(paths, file)
			}
			flags[file] = append(flags[file], flag)
		}
	}
	if !hasReader && paths == nil && m.s.Has(place.Path) {
		paths = []string{place.Path}
	}
	return paths, flags
}

// pair is a private key, and the public keys of which it must have one.
type pair struct {
	key, publicPath string
	publics         []crypto.PublicKey
}

// pairs lists those of which both halves are there.
func (m *machine) pairs() []pair {
	var pairs []pair
	add := func(key, publicPath string, publics ...crypto.PublicKey) {
		if m.s.Has(key) && len(publics) > 0 {
			pairs = append(pairs, pair{key, publicPath, publics})
		}
	}
	for _, u := range m.uses {
		if u.certs != nil {
			add(u.keyPath, u.path, u.certs[0].PublicKey)
		}
	}
	for _, ca := range m.s.Layout.CAs {
		var publics []crypto.PublicKey
		for _, cert := range m.s.Trust(ca.Name) {
			publics = append(publics, cert.PublicKey)
		}
		if !slices.ContainsFunc(pairs, func(p pair) bool { return p.key == ca.Key.Path }) {
			add(ca.Key.Path, ca.Cert.Path, publics...)
		}
	}
	keys, _ := m.named(m.s.Layout.AccountKey)
	for _, key := range keys {
		file, publics := m.tokenKeys()
		add(key, file, publics...)
	}
	return pairs
}

// tokenKeys are those whose service-account tokens the machine accepts, and the first file that holds them. They are
// nil if one of the files has no public key: the API server also takes a private one, which a survey does not read.
func (m *machine) tokenKeys() (file string, keys []crypto.PublicKey) {
	paths, _ := m.named(m.s.Layout.AccountPublicKeys)
	for _, path := range paths {
		inFile := m.s.PublicKeys(path)
		if inFile == nil {
			return path, nil
		}
		file, keys = cmp.Or(file, path), append(keys, inFile...)
	}
	return file, keys
}

// fits reports whether the private key at a path belongs to a public one.
func (m *machine) fits(key string, public crypto.PublicKey) bool {
	half := m.s.PublicHalf(key)
	return slices.Contains(m.s.Fits[key], node.KeyTail(public)) || half != nil && pki.SameKey(half, public)
}

func (m *machine) unfitPairs() []pair {
	return slices.DeleteFunc(m.pairs(), func(p pair) bool {
		// Without openssl, an Ed25519 key shows nothing of its public half.
		cannotTell := m.s.LacksOpenSSL && pki.AlgorithmOf(p.publics[0]) == pki.Ed25519
		return cannotTell || slices.ContainsFunc(p.publics, func(public crypto.PublicKey) bool { return m.fits(p.key, public) })
	})
}

func namesOf(cert *x509.Certificate) []string {
	return input.NamesOf(cert.DNSNames, cert.IPAddresses).Strings()
}
