package provider

import (
	"context"
	"crypto"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

func oidcDocumentsFunction() function.Function {
	return pureFunction[types.Dynamic, types.Object]{
		name:    "oidc_documents",
		summary: "Make the documents by which others verify pods' tokens",
		description: "Returns the JSON documents `discovery` and `jwks`, the `discovery_path` and `jwks_path` at which to publish them below the issuer's URL, " +
			"and that `issuer`. Only the documents are unknown while a key is. See [Workload identity](../guides/integrations.md#workload-identity).",
		parameter: function.DynamicParameter{
			Name: "tokens", AllowUnknownValues: true,
			MarkdownDescription: "An object with the `issuer`, an https URL, and `public_keys`, a list of PEM values such as the content of `sa.pub`. " +
				"Its type is `" + oidcTokensType().String() + "`.",
		},
		result: function.ObjectReturn{AttributeTypes: oidcTypes()},
		call: func(_ context.Context, argument types.Dynamic) (types.Object, error) {
			tokens, err := oidcTokensType().Decode("tokens", toInputValue(argument))
			if err != nil {
				return types.ObjectUnknown(oidcTypes()), err
			}
			return oidcValue(tokens.Get("issuer"), tokens.Get("public_keys"))
		},
	}
}

func oidcTypes() map[string]attr.Type {
	text := types.StringType
	return map[string]attr.Type{"issuer": text, "discovery": text, "jwks": text, "discovery_path": text, "jwks_path": text}
}

func oidcValue(givenIssuer, givenKeys input.Value) (types.Object, error) {
	issuer, discovery, jwks, err := oidcDocuments(givenIssuer, givenKeys)
	return types.ObjectValueMust(oidcTypes(), map[string]attr.Value{
		"issuer": issuer, "discovery": discovery, "jwks": jwks,
		"discovery_path": types.StringValue(token.DiscoveryPath), "jwks_path": types.StringValue(token.JWKSPath),
	}), err
}

func oidcTokensType() input.Type {
	return input.Object(input.Attributes{"issuer": input.String(), "public_keys": input.ListOf(input.String().Optional())})
}

func oidcDocuments(givenIssuer, givenKeys input.Value) (issuer, discovery, jwks types.String, err error) {
	if makeUnknown(&issuer, &discovery, &jwks); givenIssuer.IsUnknown() {
		return issuer, discovery, jwks, nil
	}
	url, err := token.ParseIssuerURL(givenIssuer.Text())
	if err != nil {
		return issuer, discovery, jwks, fmt.Errorf("issuer: %w", err)
	}
	issuer = types.StringValue(url)
	var keys []crypto.PublicKey
	for _, text := range input.Set(givenKeys.Texts()) {
		more, err := pki.ParsePublicKeys(text)
		if err != nil {
			return issuer, discovery, jwks, fmt.Errorf("public_keys: %w", err)
		}
		keys = append(keys, more...)
	}
	if !givenKeys.IsWhollyKnown() {
		return issuer, discovery, jwks, nil
	}
	document, set, err := token.Discovery(url, keys)
	return issuer, types.StringValue(document), types.StringValue(set), err
}
