package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

func TestARotationRetiresOlderServiceAccountKeys(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	current, older, oldest := fixture.Key(), fixture.Key(), fixture.Must(pki.EncodePublicKeys(fixture.Key().Public()))
	keys := arguments{"service_account_key_pem": acctest.Quote(current.PEM() + older.PEM()), "service_account_issuer": `"https://oidc.example.com"`}
	// trusted returns the IDs of the keys in sa.pub, which the rollout must know too.
	trusted := func(changes ...arguments) (ids []string) {
		c.Config(running(append(changes, keys)...), `output "ids" { value = nonsensitive(module.cluster.rollout.account_key_ids) }`)
		c.Must("apply", "-auto-approve")
		for _, key := range fixture.Must(pki.ParsePublicKeys(c.Module().Files["cp-1"][pkiDir+"sa.pub"])) {
			id, _, err := token.Publish(key)
			fixture.OK(t, err)
			ids = append(ids, id)
		}
		fixture.Says(t, c.Module().OIDC.JWKS, ids...)
		known := acctest.Output[[]string](c, "ids")
		fixture.Equal(t, "the signer that the rollout knows", known[0], ids[0])
		fixture.Equal(t, "the keys that the rollout knows", slices.Sorted(slices.Values(known)), slices.Sorted(slices.Values(ids)))
		return ids
	}
	phase := func(name string) arguments {
		return arguments{"ca_rotation": fmt.Sprintf("{ generation = 1, phase = %q }", name)}
	}

	trusted()
	files := c.Module().Files["cp-1"]
	fixture.SameSecret(t, "sa.key", files[pkiDir+"sa.key"], current.PEM())
	fixture.Equal(t, "sa.pub", files[pkiDir+"sa.pub"], fixture.Must(pki.EncodePublicKeys(current.Public(), older.Public())))

	// As people do, this pastes the whole of sa.pub, with the signer's own key.
	keys["service_account_public_keys"] = "[" + acctest.Quote(files[pkiDir+"sa.pub"]+oldest) + "]"
	fixture.Equal(t, "keys with a public half", len(trusted()), 3)
	fixture.Equal(t, "keys in trust", len(trusted(phase("trust"))), 4)
	signing := trusted(phase("sign"))
	fixture.Equal(t, "keys in sign", len(signing), 4)
	fixture.Equal(t, "keys after finish", trusted(phase("finish")), signing[:1])
	fixture.Equal(t, "keys back in sign", trusted(phase("sign")), signing)
}
