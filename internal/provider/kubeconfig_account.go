package provider

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

func accountAttribute(stored bool) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		Optional:            true,
		MarkdownDescription: "Identity: a service-account token, minted offline. It renews like a certificate, and deleting the account revokes it.",
		Attributes: merge(accountMistakes(), attributes{
			"namespace": required("The account's namespace."),
			"name":      required("The account's name."),
			"uid":       required("The account's `metadata.uid`, which the API server picks when the account is created."),
			"issuer":    argument("The API server's `--service-account-issuer`. Default: that of `signing_key`, or else `" + token.DefaultIssuer + "`, which is kubeadm's for the default cluster domain."),
			"audiences": listArgument("The token's audiences, of which one must be in the API server's `--api-audiences`. Default: the issuer."),
			"signing_key": schema.SingleNestedAttribute{
				Required:            true,
				MarkdownDescription: "The cluster's service-account key. A whole `k8spki_service_account_key` fits.",
				Attributes: merge(mistakesFor("private_key_pem", "private_key"), mistakesFor("issuer", "issuer_url"), attributes{
					"public_key_pem": required("The public key."),
					// It is write-only so that a token which names its issuer already has nothing to update.
					"issuer": schema.StringAttribute{
						Optional: true, WriteOnly: stored,
						MarkdownDescription: "The issuer under which the cluster accepts this key's tokens. The cluster module's output `service_account_key` brings it where it is not the default.",
					},
					"private_key_pem": signingKey("The private key. It is checked against the public key and used to sign, and never stored.", stored),
				}),
			},
		}),
	}
}

// accountMistakes would each give a token that no API server takes, or one that lives too long.
func accountMistakes() attributes {
	life := misplaced("set validity_period beside service_account, not within it")
	return merge(mistakesFor("issuer", "iss", "issuer_url", "service_account_issuer"), mistakesFor("audiences", "aud", "audience", "api_audiences"),
		attributes{"validity_period": life, "expiration_seconds": life})
}

var uidForm = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func readAccount(w *credential.Wanted, object types.Object, r *report) {
	var pending bool
	in := &w.Account.Value
	field := func(name string, valid func(string) bool, form string) string {
		value := childString(object, name)
		text := input.Trim(value.ValueString())
		pending = pending || value.IsUnknown()
		if given(value) && !valid(text) {
			r.refuse("service_account."+name, "%s is not %s", input.Quote(text), form)
		}
		return text
	}
	in.Namespace = field("namespace", input.IsLabel, "a namespace; use lower-case letters, digits and hyphens")
	in.Name = field("name", input.IsSubdomain, "an account's name; use lower-case letters, digits, hyphens and dots")
	in.UID = strings.ToLower(field("uid", func(uid string) bool { return uidForm.MatchString(strings.ToLower(uid)) },
		"a UID, and the API server refuses a token without the right one; use the account's metadata.uid"))
	if in.Issuer = field("issuer", func(string) bool { return true }, ""); in.Issuer == "" {
		ofKey := childString(signingKeyObject(object), "issuer")
		in.Issuer, pending = cmp.Or(input.Trim(ofKey.ValueString()), token.DefaultIssuer), pending || ofKey.IsUnknown()
	}
	audiences, moreAudiences := items(child(object, "audiences", types.ListNull(types.StringType), types.ListUnknown(types.StringType)))
	if in.Audiences = input.Set(audiences); in.Audiences == nil {
		in.Audiences = []string{in.Issuer}
	}
	public, private := signingKeyOf(object)
	if pending || moreAudiences || public.IsUnknown() {
		w.Account.Unknown = true
	}
	// Older keys may follow the one that signs.
	if given(public) {
		keys, err := pki.ParsePublicKeys(public.ValueString())
		if err == nil {
			w.AccountPublicKey, err = keys[0], token.CheckAlgorithm(pki.AlgorithmOf(keys[0]))
		}
		r.check("service_account.signing_key.public_key_pem", err)
	}
	if !given(private) {
		return
	}
	keys, err := pki.ParseKeys(private.ValueString())
	if !r.check(accountKeyAttribute, err) {
		return
	}
	if w.SigningKey = keys[0]; w.AccountPublicKey != nil && !w.SigningKey.Fits(w.AccountPublicKey) {
		r.refuse(accountKeyAttribute, "the private key does not match public_key_pem; give the cluster's sa.key and sa.pub, each with the key that signs first")
	}
}

const accountKeyAttribute = "service_account.signing_key.private_key_pem"

func signingKeyObject(account types.Object) types.Object {
	return child(account, "signing_key", types.ObjectNull(nil), types.ObjectUnknown(nil))
}

func signingKeyOf(account types.Object) (public, private types.String) {
	key := signingKeyObject(account)
	return childString(key, "public_key_pem"), childString(key, "private_key_pem")
}

func requireAccountKey(r *report, account types.Object) {
	if _, private := signingKeyOf(account); private.IsNull() {
		r.refuse(accountKeyAttribute, "signing needs the private key, which is not given; a k8spki_service_account_key with private_key_pem_wo does not store it, "+
			"so write signing_key = { public_key_pem = …, private_key_pem = … }")
	}
}
