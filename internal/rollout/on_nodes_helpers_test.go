package rollout_test

import (
	"context"
	"crypto"
	"crypto/x509"
	"maps"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// keysOnNodes is the module's output of that name. At finish it has only the public half of the older generation, unless that is in a store.
func (m *module) keysOnNodes(variables input.Fields) *rollout.KeysOnNodes {
	k := &rollout.KeysOnNodes{Roots: map[cluster.RootName]rollout.Root{}, TokenKeys: map[int64]input.Maybe[pki.Key]{}}
	k.Issuing.Value = change.Issuing{ClusterName: "kubernetes", Algorithm: m.algorithm, Policy: renewal.Policy{Defaults: renewal.Defaults{Life: renewal.Year, Share: 3}, Life: m.life}}
	newest := (m.step + 2) / 3
	for generation := max(0, newest-1); generation <= newest; generation++ {
		retired := generation < newest && m.step%3 == 0
		for ca, pair := range m.generation(generation).cas {
			root := rollout.Root{Certs: input.Known(pair.Certs), Trusted: input.Known(pair.Certs)}
			if m.store != nil {
				root.Open = func(context.Context) (pki.Authority, error) { return storedKey{pair.Issuer().Authority, m.store}, nil }
			} else if !retired {
				root.Key.Value = pair.Key
			}
			k.Roots[cluster.RootName{Purpose: string(ca), Generation: int64(generation)}] = root
		}
		if generation == 0 && !retired && m.hasTokenKey {
			k.TokenKeys[0] = input.Known(m.generation(0).tokenKey)
		}
	}
	if err := k.Describe(input.MapValue(variables)); err != nil {
		panic(err)
	}
	return k
}

// storedKey asks before each signature whether its store fails.
type storedKey struct {
	pki.Authority
	fault func() error
}

func (s storedKey) Certify(template, ca *x509.Certificate, subject crypto.Signer) (*x509.Certificate, error) {
	if err := s.fault(); err != nil {
		return nil, err
	}
	return s.Authority.Certify(template, ca, subject)
}

// ownKeys turns keys on nodes on, with the CA keys in a store.
func (w *world) ownKeys() *world {
	w.settings.KeysOnNodes, w.store = true, func() error { return nil }
	return w
}

// founded is a cluster that a rollout has formed from empty machines.
func founded(t *testing.T, controlPlanes, workers int) *world {
	t.Helper()
	w := emptyWorld(t, controlPlanes, workers).ownKeys()
	w.settings.InitNode, w.options.Bootstrap = "cp-1", true
	w.apply()
	w.Events()
	return w
}

// privateKeys are the texts of all on the nodes, wherever they are, by node and path.
func (w *world) privateKeys() map[string]string {
	keys := w.Files("/etc", "/run", "/var", "/tmp")
	maps.DeleteFunc(keys, func(_, content string) bool {
		return !strings.Contains(content, "PRIVATE KEY") && !strings.Contains(content, "client-key-data")
	})
	return keys
}

func (w *world) certificate(name, path string) *x509.Certificate {
	return fixture.Must(pki.ParseCertificates(w.Nodes[name].Read(path)))[0]
}

// tokenKeys are those that every control plane trusts. Each must sign with the first.
func (w *world) trustedTokenKeys() (ids []string) {
	w.t.Helper()
	trusted := w.Nodes["cp-1"].Read(pkiDir + "sa.pub")
	keys := fixture.Must(pki.ParsePublicKeys(trusted))
	for name := range w.settings.ControlPlanes {
		fixture.Equal(w.t, "sa.pub on "+name, w.Nodes[name].Read(pkiDir+"sa.pub"), trusted)
		fixture.Equal(w.t, "the signer on "+name, change.KeyID(fixture.Must(pki.ParseKey(w.Nodes[name].Read(pkiDir+"sa.key"))).Public()), change.KeyID(keys[0]))
	}
	for _, key := range keys {
		ids = append(ids, change.KeyID(key))
	}
	return ids
}
