package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
)

func tokenIssuerFunction() function.Function {
	return pureFunction[types.Dynamic, types.String]{
		name:        "token_issuer",
		summary:     "Find the issuer that a cluster's API servers accept",
		description: "Returns the issuer that a service-account token must name if it is minted outside the cluster, or null where `k8spki_kubeconfig`'s default is accepted.",
		parameter: function.DynamicParameter{
			Name: "settings", AllowUnknownValues: true,
			MarkdownDescription: "An object with any of these [inputs of the cluster module](../guides/module-reference.md#inputs): " + codeList(kubeadm.TokenIssuerType().Names()) + ".",
		},
		result: function.StringReturn{},
		call: func(_ context.Context, settings types.Dynamic) (types.String, error) {
			issuer, err := kubeadm.TokenIssuer(toInputValue(settings))
			if issuer.IsUnknown() {
				return types.StringUnknown(), err
			}
			return stringOrNull(issuer.Text()), err
		},
	}
}
