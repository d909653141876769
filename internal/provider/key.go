package provider

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// keyPair is a key that the provider makes, and makes anew whenever it must.
type keyPair struct {
	KeyAlgorithm  types.String `tfsdk:"key_algorithm"`
	PrivateKeyPEM types.String `tfsdk:"private_key_pem"`
}

func algorithmAttribute(choices []pki.Algorithm, usual pki.Algorithm) attributes {
	return attributes{"key_algorithm": argument(fmt.Sprintf(
		"One of %s, in any letter case. Default `%s`. Another algorithm means a new key; removing the argument keeps the key.", codeList(choices), usual))}
}

func keyPairAttributes() attributes {
	return merge(algorithmAttribute(pki.Algorithms(), pki.ECDSAP256), attributes{
		"private_key_pem": secret(output("The private key: PKCS#1 for RSA and SEC 1 for ECDSA, as kubeadm writes them, and PKCS#8 for Ed25519.")),
	})
}

func (k *keyPair) wantKey(w *credential.Wanted, usual pki.Algorithm, r *report) {
	w.Key.DefaultAlgorithm, w.Key.Algorithm.Unknown = usual, k.KeyAlgorithm.IsUnknown()
	if given(k.KeyAlgorithm) {
		var err error
		w.Key.Algorithm.Value, err = pki.ParseAlgorithm(k.KeyAlgorithm.ValueString())
		r.check("key_algorithm", err)
	}
}

func (k *keyPair) publishKey(m credential.Material) { k.PrivateKeyPEM = outputOf(m, m.KeyPEM) }
