package provider

import (
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

func newServiceAccountKey(env environment) resource.Resource {
	return adoptable[accountKeyModel, *accountKeyModel]{
		lifecycle: newLifecycle[accountKeyModel]("service_account_key", env, []string{"public_key_pem"}, accountKeySchema()),
		movesFrom: []string{"tls_private_key"},
		adopt:     adoptAccountKey,
	}
}

func accountKeySchema() schema.Schema {
	algorithms := slices.DeleteFunc(pki.Algorithms(), func(a pki.Algorithm) bool { return token.CheckAlgorithm(a) != nil })
	return schema.Schema{
		MarkdownDescription: "The key that signs a cluster's service-account tokens (`sa.key` and `sa.pub`). It never renews by itself. " +
			"A private key that you give may be followed by older ones: the first signs, and the tokens of the others stay valid.",
		Attributes: merge(rootKeyAttributes(algorithms, pki.RSA2048, "The public key, followed by those of any older keys, as in `sa.pub`."), attributes{
			"key_id": output("The `kid` of the tokens that the key signs."),
			"jwks":   output("The JSON Web Key Set of all the keys, the signer's first, as the API server serves it at `/openid/v1/jwks`."),
		}),
	}
}

type accountKeyModel struct {
	rootKey
	KeyID types.String `tfsdk:"key_id"`
	JWKS  types.String `tfsdk:"jwks"`
}

func (*accountKeyModel) rootName() string { return "service-account key" }

func (m *accountKeyModel) wanted(r *report) credential.Wanted {
	w := credential.Wanted{Kind: input.Known(credential.AccountKey), Title: m.rootName()}
	m.wantRootKey(&w, pki.RSA2048, r)
	r.check("key_algorithm", token.CheckAlgorithm(w.Key.Algorithm.Value))
	if !w.Key.Given.Value.IsZero() {
		r.check(w.Key.Argument, token.CheckAlgorithm(pki.AlgorithmOf(w.Key.Given.Value.Public())))
	}
	for _, key := range w.Key.Further {
		r.check(w.Key.Argument, token.CheckAlgorithm(pki.AlgorithmOf(key)))
	}
	return w
}

func (m *accountKeyModel) stored() credential.Stored {
	stored := m.rootKey.stored()
	stored.Adopted = m.KeyID.IsNull() // only adoptAccountKey leaves it null; an apply always sets it
	return stored
}

func (m *accountKeyModel) publish(w credential.Wanted, material credential.Material, r *report) {
	m.publishKey(w, material, r)
	makeUnknown(&m.KeyID, &m.JWKS)
	if material.Public != nil {
		id, jwks, err := token.Publish(material.Public, material.Further...)
		r.checkBlamed(err)
		m.KeyID, m.JWKS = types.StringValue(id), types.StringValue(jwks)
	}
}

// adoptAccountKey returns the state of a key that was imported or moved.
func adoptAccountKey(from adoptionSource) (map[string]string, error) {
	public, err := pki.ParsePublicKey(from.public(from.PublicKeyPEM))
	if err != nil {
		return nil, fmt.Errorf(`%w (the key is imported by its public half, as in id = file("sa.pub"); older keys follow it in private_key_pem)`, err)
	}
	if err := token.CheckAlgorithm(pki.AlgorithmOf(public)); err != nil {
		return nil, err
	}
	text, err := pki.EncodePublicKeys(public)
	return map[string]string{"public_key_pem": text}, err
}
