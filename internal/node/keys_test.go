package node_test

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func TestOpenSSLMakesKeysAndTellsTheirPublicHalves(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []pki.Algorithm{pki.ECDSAP256, pki.RSA2048} {
		n := newMachine(t, nil)
		orders := []node.KeyOrder{{Algorithm: algorithm, Spec: pki.Spec{CommonName: "someone", Usage: pki.Client}}}
		_, _, err := node.ParseKeys(n.ends(0, node.KeysScript("first", orders)).stdout, orders)
		fixture.OK(t, err)
		const made, shared = "/run/k8spki-rollout/keys.first/0", pkiDir + "sa.key"
		n.put(shared, fixture.Must(node.ParseSecret(n.ends(0, node.NewSecretScript(algorithm)).stdout)))

		q := controlPlaneQuestions()
		q.PrivateKeys = []string{made, shared}
		_, state := n.observe(q)
		for _, path := range q.PrivateKeys {
			key := fixture.Must(pki.ParseKey(n.read(path)))
			fixture.Equal(t, "the algorithm of "+path, pki.AlgorithmOf(key.Public()), algorithm)
			fixture.Equal(t, "whether the half fits "+path, key.Fits(state.PublicHalf(path)), true)
		}
	}
}
