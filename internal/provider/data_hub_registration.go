package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/manifest"
)

func hubRegistration(env environment) computation[hubModel, *hubModel] {
	return computation[hubModel, *hubModel]{
		name: "hub_registration", environment: env,
		description: "The objects with which kubefed, Karmada, Argo CD or Flux reaches a member cluster. " +
			"It refuses a credential or a setting that the hub would drop, and warns of an administrator's certificate.",
		attributes: func() attributes {
			return merge(destinationAttributes(
				"`kubefed`, `karmada`, `argocd` or `flux`.",
				"The namespace on the hub. Default `kube-federation-system`, `karmada-cluster`, `argocd` or `flux-system`.",
				"For `kubefed`: `token`. For `karmada`: `token`, and where given `impersonator`. For `argocd`: `cluster`. For `flux`: `kubeconfig`."), attributes{
				"kubeconfig_raw": secret(required("The member's kubeconfig, best one with the `service_account` identity.")),
				"impersonator_kubeconfig_raw": secret(argument("For `karmada`: a kubeconfig of the member's service account `karmada-impersonator`, " +
					"whose namespace has the same name as the one on the hub. Without it, Karmada's cluster proxy does not reach the member.")),
				"objects": mapOutput("The YAML of whatever is not a Secret, by purpose. For `kubefed` and `karmada`: `cluster`, the KubeFedCluster or the Cluster. " +
					"Apply a KubeFedCluster after its Secret, and keep its annotations, which make kubefed read a new token."),
			})
		},
	}
}

type hubModel struct {
	destinationModel
	Kubeconfig   types.String `tfsdk:"kubeconfig_raw"`
	Impersonator types.String `tfsdk:"impersonator_kubeconfig_raw"`
	Objects      types.Map    `tfsdk:"objects"`
}

func (m *hubModel) precheck(r *report) { m.destinationModel.precheck(r, manifest.CheckHubTarget) }

func (m *hubModel) compute(_ context.Context, _ environment, r *report) {
	member := manifest.Member{Kubeconfig: m.Kubeconfig.ValueString(), Impersonator: m.Impersonator.ValueString()}
	if result, err := manifest.HubRegistration(m.destination(), member); r.checkBlamed(err) {
		m.publish(result, r)
		m.Objects = mapValue(result.Objects)
	}
}
