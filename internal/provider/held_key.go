package provider

import (
	"crypto"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// heldKey is a key that a cluster's trust rests on. The user may supply it, and it is
// never made anew because something is wrong with it.
type heldKey struct {
	keyPair
	PrivateKeyWO types.String `tfsdk:"private_key_pem_wo"`

	// supplied names the argument that gives the key, if one does.
	supplied string
	// keeps is set while the stored key stays.
	keeps bool
}

const (
	storedKey    = "private_key_pem"
	writeOnlyKey = "private_key_pem_wo"

	startOver = "to start over with a new key on purpose, run `terraform taint` on the resource"
)

func heldKeyAttributes(choices []pki.Algorithm, usual pki.Algorithm) attributes {
	return merge(algorithmAttribute(choices, usual), attributes{
		storedKey: schema.StringAttribute{
			Optional: true, Computed: true, Sensitive: true,
			MarkdownDescription: "The private key. Give it to use a key of your own, which is stored as typed; another key means a replacement. Null with `private_key_pem_wo`.",
		},
		writeOnlyKey: signingKey("Gives the key without storing it. It is only checked against its public half, so it never causes a change.", true),
	})
}

func (k *heldKey) read(r *report, usual pki.Algorithm) {
	k.keyPair.read(r, usual)
	text := k.PrivateKeyPEM
	switch {
	case given(k.PrivateKeyPEM) && given(k.PrivateKeyWO):
		r.refuse(writeOnlyKey, "the key is given twice; remove %s to keep it out of state, or %s to store it", storedKey, writeOnlyKey)
		return
	case !k.PrivateKeyPEM.IsNull():
		k.supplied = storedKey
	case !k.PrivateKeyWO.IsNull():
		k.supplied, text = writeOnlyKey, k.PrivateKeyWO
	}
	if !given(text) {
		return
	}
	var err error
	if k.key, err = pki.ParseKey(text.ValueString()); !r.check(k.supplied, err) {
		return
	}
	if have := pki.AlgorithmOf(k.key.Public()); k.algorithm != "" && k.algorithm != have {
		r.refuse("key_algorithm", "the key in %s is %s, not %s; remove key_algorithm, or give another key", k.supplied, have, k.algorithm)
	}
}

// compare checks the key against its stored public half. With v.inPlace or v.adopting set,
// an unknown value is taken to leave the key as it is.
func (k *heldKey) compare(prior *heldKey, public crypto.PublicKey, v *review) {
	trusting, before := v.inPlace || v.adopting, len(v.reasons)
	switch wrong := !k.key.IsZero() && !k.key.Fits(public); {
	case wrong && v.adopting:
		v.refuse(k.supplied, "this is not the key of what was imported or moved; give the key that belongs to it")
	case wrong && k.supplied == writeOnlyKey:
		v.refuse(k.supplied, "this is not the key whose public half is in state; give that key, or %s", startOver)
	case wrong:
		v.because(storedKey, "%s is another key", storedKey)
	case k.PrivateKeyPEM.IsUnknown() && !trusting:
		v.unknown(storedKey)
	case k.supplied != "":
	case prior.PrivateKeyPEM.IsNull():
		v.refuse(storedKey, "the key is neither in state nor in the configuration; set %s or %s to the key that is in use", storedKey, writeOnlyKey)
	default:
		if err := k.load(&prior.keyPair, public); err != nil {
			v.refuseDamage(storedKey, err)
		}
	}

	have := pki.AlgorithmOf(public)
	switch {
	case v.adopting && k.algorithm != "" && k.algorithm != have:
		v.refuse("key_algorithm", "the imported key is %s, not %s; remove key_algorithm, or set it to %[1]q", have, k.algorithm)
	case k.supplied != "", trusting && k.algorithm == "":
	default:
		k.compareAlgorithm(public, v)
	}
	k.keeps = len(v.reasons) == before
}

// refuseDamage stops a plan over a damaged root of trust.
func (v *review) refuseDamage(attribute string, err error) {
	v.AddAttributeError(attributePath(attribute), "Damaged "+attribute+" in state", fmt.Sprintf(
		"%s.\n\nIt is not replaced, because nothing in the cluster would trust a new one. Restore an earlier version of the state; "+
			"or run `terraform state rm` on the resource and import it again, with the files from a control plane or a backup; or, %s.", err, startOver))
}

// keep sets the output for a key that stays. One that the user gave stays as typed.
func (k *heldKey) keep(prior types.String) {
	if k.supplied == "" {
		k.PrivateKeyPEM = prior
	}
}

// forecast sets the output for a key that may be new.
func (k *heldKey) forecast() {
	if k.supplied == "" {
		k.PrivateKeyPEM = types.StringUnknown()
	}
}

// obtain makes a key, unless the user gave one.
func (k *heldKey) obtain(r *report) bool { return k.supplied != "" || k.generate(r) }
