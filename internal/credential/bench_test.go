package credential_test

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Every plan decides about every leaf.
func BenchmarkDecideToKeep(b *testing.B) {
	for name, ca := range map[string]pki.Pair{"root": theCA, "chain of three": fixture.ThirdPartyChild(fixture.ThirdPartyChild(theCA, "policy", fixture.Key()), "issuing", fixture.Key())} {
		w := apply(under(ca, leaf)(), nil, fixture.Now)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				credential.Decide(w.Wanted, &w.stored, w.now)
			}
		})
	}
}
