package provider

import (
	"fmt"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/revocation"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func hardeningAttributes() attributes {
	return attributes{
		"revocation":         strict(revocationDeclaration()),
		"secrets_encryption": strict(encryptionDeclaration()),
		"verify_kubelets":    flag("Default `false`. With `true`, the API servers [check each kubelet's certificate](../guides/hardening.md#verify-kubelets). It is refused while a Node could not pass."),
	}
}

func revocationDeclaration() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "What [the API servers refuse](../guides/hardening.md#revoke-access). Once it is set, even to `{}`, they also refuse each named node that leaves the module.",
		Attributes: attributes{
			"users":        listArgument("Names of users, as in a certificate's common name."),
			"certificates": listArgument("Certificates in PEM, or their SHA-256 fingerprints. They need Kubernetes 1.32."),
		},
	}
}

func encryptionDeclaration() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "[Encrypts Secrets in etcd](../guides/hardening.md#encrypt-secrets). Another key rotates, and removing the argument decrypts, each in one apply. The state keeps only a digest of the key.",
		Attributes: attributes{
			"key":       schema.StringAttribute{Required: true, WriteOnly: true, Sensitive: true, MarkdownDescription: "32 random bytes in base64. Give an ephemeral value, or a saved plan will hold it."},
			"provider":  argument("`secretbox` (default) or `aescbc`."),
			"resources": listArgument("What to encrypt: plurals with their groups, such as `configmaps` or `widgets.example.com`, and no wildcards. Default `[\"secrets\"]`."),
			"retain":    schema.Int64Attribute{Optional: true, MarkdownDescription: "How many earlier keys stay on the control planes, to read old snapshots. Default: all."},
		},
	}
}

// hardening checks whatever is known.
func (m rolloutModel) hardening(r *report) rollout.Hardening {
	return rollout.Hardening{
		Revocation:     readRevocation(m.Revocation, r),
		Encryption:     readEncryption(m.Encryption, r),
		VerifyKubelets: input.Maybe[bool]{Value: m.VerifyKubelets.ValueBool(), Unknown: m.VerifyKubelets.IsUnknown()},
	}
}

func readRevocation(argument types.Dynamic, r *report) (wanted input.Maybe[*revocation.Wanted]) {
	value, err := typeOf(revocationDeclaration()).Decode("revocation", toInputValue(argument))
	if wanted.Unknown = !value.IsWhollyKnown(); err != nil || !value.IsGiven() { // the argument's validator reports that
		return wanted
	}
	list, err := revocation.ParseWanted(value.Get("users").Texts(), value.Get("certificates").Texts())
	if r.check("revocation", withBlame(err)) && !wanted.Unknown {
		wanted.Value = &list
	}
	return wanted
}

func readEncryption(argument types.Dynamic, r *report) (wanted input.Maybe[*encryption.Wanted]) {
	value, err := typeOf(encryptionDeclaration()).Decode("secrets_encryption", toInputValue(argument))
	if wanted.Unknown = !value.IsWhollyKnown(); err != nil || !value.IsGiven() { // the argument's validator reports that
		return wanted
	}
	check := func(attribute string, err error) {
		if err != nil && value.Get(attribute).IsWhollyKnown() {
			r.refuse("secrets_encryption", "%s: %w", attribute, err)
		}
	}
	var (
		w         encryption.Wanted
		resources []string
	)
	provider, err := encryption.ParseProvider(value.Get("provider").Text())
	check("provider", err)
	w.Key, err = encryption.NewKey(provider, value.Get("key").Text())
	check("key", err)
	if value.Get("resources").IsGiven() {
		resources = append([]string{}, value.Get("resources").Texts()...)
	}
	w.Resources, err = encryption.ParseResources(resources)
	check("resources", err)
	if retain := value.Get("retain"); retain.IsGiven() {
		count, err := strconv.ParseUint(retain.Text(), 10, 31)
		if w.Retain = new(int(count)); err != nil {
			check("retain", fmt.Errorf("%s is not a number of keys; give a whole number from 0, or leave it out to keep all", retain.Text()))
		}
	}
	if !wanted.Unknown {
		wanted.Value = &w
	}
	return wanted
}
