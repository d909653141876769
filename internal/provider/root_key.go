package provider

import (
	"crypto"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// rootKey is the key of a CA or the service-account key. The user may supply it.
type rootKey struct {
	keyPair
	PrivateKeyWO types.String `tfsdk:"private_key_pem_wo"`
	PublicKeyPEM types.String `tfsdk:"public_key_pem"`
	Protected    types.Bool   `tfsdk:"deletion_protection"`
	InUse        types.Bool   `tfsdk:"in_use"`
	guardModel
}

const (
	storedKey    = credential.StoredKeyArgument
	writeOnlyKey = credential.WriteOnlyKeyArgument
)

func rootKeyAttributes(choices []pki.Algorithm, usual pki.Algorithm, publicKey string) attributes {
	return merge(algorithmAttribute(choices, usual), keyProtectionAttribute(), attributes{
		storedKey: schema.StringAttribute{
			Optional: true, Computed: true, Sensitive: true,
			MarkdownDescription: "The private key. Give it to use a key of your own, which is stored as typed; another key, or one that is not known until apply, " +
				"means a replacement. Null with `private_key_pem_wo`.",
		},
		writeOnlyKey:     signingKey("Gives the key without storing it. It is only checked against its public half, so it never causes a change.", true),
		"public_key_pem": output(publicKey),
		"in_use": writeOnlyFlag("Set by the cluster module, to say that nodes trust the key. A plan that would make another key is then refused. " +
			"Once this is set, to either value, the resource no longer refuses its own removal; the module's `k8spki_roots` does that instead."),
		"enforce":   writeOnlyFlag(guardAttributes()["enforce"].GetMarkdownDescription()),
		"objection": guardAttributes()["objection"],
	})
}

func (k *rootKey) guard() (inUse types.Bool, guard *guardModel) { return k.InUse, &k.guardModel }

func (k *rootKey) wantRootKey(w *credential.Wanted, usual pki.Algorithm, r *report) {
	k.wantKey(w, usual, r)
	w.Protected = k.Protected.ValueBool()
	key, text := &w.Key, k.PrivateKeyPEM
	switch {
	case given(k.PrivateKeyPEM) && given(k.PrivateKeyWO):
		r.refuse(writeOnlyKey, "the key is given twice; remove %s to keep it out of state, or %s to store it", storedKey, writeOnlyKey)
		return
	case !k.PrivateKeyPEM.IsNull():
		key.Argument = storedKey
	case !k.PrivateKeyWO.IsNull():
		key.Argument, text = writeOnlyKey, k.PrivateKeyWO
	}
	if key.Given.Unknown = text.IsUnknown(); !given(text) {
		return
	}
	keys, err := pki.ParseKeys(text.ValueString())
	switch {
	case !r.check(key.Argument, err):
		return
	case w.Kind.Value != credential.AccountKey && len(keys) > 1:
		r.refuse(key.Argument, "the value holds %d private keys; give exactly one", len(keys))
		return
	case w.Kind.Value == credential.AccountKey && pki.HasStrayPublicKey(text.ValueString(), keys):
		r.AddAttributeWarning(attributePath(key.Argument), "A public key in "+key.Argument+" is not trusted",
			"Only private keys count there. To keep an older key's tokens valid, put its private key after the one that signs, or give a bundle its public key in service_account_public_keys.")
	}
	key.Given.Value, key.Further = keys[0], pki.PublicKeys(keys[1:])
	if have := pki.AlgorithmOf(key.Given.Value.Public()); key.Algorithm.Value != "" && key.Algorithm.Value != have {
		r.refuse("key_algorithm", "the key in %s is %s, not %s; remove key_algorithm, or give another key", key.Argument, have, key.Algorithm.Value)
	}
}

func (k *rootKey) stored() credential.Stored {
	return credential.Stored{KeyPEM: optional(k.PrivateKeyPEM), PublicKeyPEM: k.PublicKeyPEM.ValueString(), Protected: k.Protected.ValueBool()}
}

// publishKey leaves a key that the user gave as it was typed.
func (k *rootKey) publishKey(w credential.Wanted, m credential.Material, r *report) {
	// Without a config value the output is the key that is made, also if an unknown argument turns out null.
	if w.Key.Argument == "" || w.Key.IsUnknown() && k.PrivateKeyPEM.IsNull() && m.Public == nil {
		k.keyPair.publishKey(m)
	}
	k.PublicKeyPEM = types.StringUnknown()
	if m.Public != nil {
		k.publishPublicKey(m.Public, r, m.Further...)
	}
}

func (k *rootKey) publishPublicKey(public crypto.PublicKey, r *report, further ...crypto.PublicKey) {
	text, err := pki.EncodePublicKeys(append([]crypto.PublicKey{public}, further...)...)
	r.checkBlamed(err)
	k.PublicKeyPEM = types.StringValue(text)
}
