package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
)

const identitiesDescription = " It has exactly one identity: `profile`, `user`, `token`, `client_certificate` or `service_account`."

func newKubeconfig(env environment) resource.Resource {
	return omittable{newLifecycle[kubeconfigModel]("kubeconfig", env, []string{"cert_pem", "token", "validity_end_time"}, schema.Schema{
		MarkdownDescription: "A kubeconfig and its credential." + identitiesDescription +
			" A change of identity replaces it, and so does a renewal; any other change rewrites the file in place and keeps the credential.",
		Attributes: merge(kubeconfigAttributes(true), timingAttributes(leafDefaults()), attributes{
			omittedArgument: flag("For the cluster module: with `true` it holds no credential, and its outputs are null."),
		}),
	})}
}

type kubeconfigModel struct {
	kubeconfigFile
	timing
	Omitted types.Bool `tfsdk:"omitted"`
}

func (m *kubeconfigModel) wanted(r *report) credential.Wanted {
	w := m.kubeconfigFile.wanted(m.ValidityPeriod, r)
	m.wantTiming(&w, leafDefaults(), r)
	if w.Kind.Value == credential.GivenToken && given(m.EarlyRenewal) {
		tokenIdentity.refuseUnused(r, "early_renewal")
	}
	if w.Kind.Value == credential.GivenToken && w.RunsOut {
		r.AddAttributeWarning(attributePath("auto_renew"), "auto_renew has no effect on a token that is passed through", "Set it on the resource that makes the token, and remove it here.")
	}
	return w
}

func (m *kubeconfigModel) stored() credential.Stored {
	stored := m.withTimes(m.storedLeaf())
	stored.Token = optional(m.Token)
	return stored
}
