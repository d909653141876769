package provider

import (
	"cmp"
	"crypto"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// keyPair is a key that the provider makes, and makes anew whenever it must.
type keyPair struct {
	KeyAlgorithm  types.String `tfsdk:"key_algorithm"`
	PrivateKeyPEM types.String `tfsdk:"private_key_pem"`

	// algorithm is empty unless the user chose one; usual is the default.
	algorithm, usual pki.Algorithm
	key              pki.Key
}

func algorithmAttribute(choices []pki.Algorithm, usual pki.Algorithm) attributes {
	return attributes{"key_algorithm": argument(fmt.Sprintf(
		"One of %s, in any letter case. Default `%s`. Another algorithm means a new key; left unset, it has no opinion on a key that exists.", codeList(choices), usual))}
}

func keyPairAttributes() attributes {
	return merge(algorithmAttribute(pki.Algorithms(), pki.ECDSAP256), attributes{
		"private_key_pem": secret(output("The private key: PKCS#1 for RSA and SEC 1 for ECDSA, as kubeadm writes them, and PKCS#8 for Ed25519.")),
	})
}

func (k *keyPair) read(r *report, usual pki.Algorithm) {
	k.usual = usual
	if given(k.KeyAlgorithm) {
		var err error
		k.algorithm, err = pki.ParseAlgorithm(k.KeyAlgorithm.ValueString())
		r.check("key_algorithm", err)
	}
}

// load takes the key from a prior state, if it is sound and belongs to public.
func (k *keyPair) load(prior *keyPair, public crypto.PublicKey) error {
	key, err := pki.ParseKey(prior.PrivateKeyPEM.ValueString())
	if err != nil {
		return fmt.Errorf("the private key in state is damaged: %w", err)
	}
	if !key.Fits(public) {
		return fmt.Errorf("the private key in state does not match its %s public half", pki.AlgorithmOf(public))
	}
	k.key = key
	return nil
}

// compare records what is wrong with the stored key, whose public half is given.
func (k *keyPair) compare(prior *keyPair, public crypto.PublicKey, v *review) {
	if err := k.load(prior, public); err != nil {
		v.because("private_key_pem", "%s", err)
	}
	k.compareAlgorithm(public, v)
}

func (k *keyPair) compareAlgorithm(public crypto.PublicKey, v *review) {
	switch have := pki.AlgorithmOf(public); {
	case k.KeyAlgorithm.IsUnknown():
		v.unknown("key_algorithm")
	case k.algorithm != "" && k.algorithm != have:
		v.because("key_algorithm", "key algorithm changed: %s to %s", have, k.algorithm)
	case k.algorithm == "" && have != k.usual:
		v.notes = append(v.notes, fmt.Sprintf("key_algorithm is not set, so the key changes from %s to the default of %s.", have, k.usual))
	}
}

func (k *keyPair) generate(r *report) bool {
	var err error
	k.key, err = cmp.Or(k.algorithm, k.usual).Generate()
	k.publish()
	return r.check("key_algorithm", err)
}

func (k *keyPair) publish() { k.PrivateKeyPEM = stringOrNull(k.key.PEM()) }
