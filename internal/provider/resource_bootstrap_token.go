package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/manifest"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

func newBootstrapToken(env environment) resource.Resource {
	return newLifecycle[bootstrapTokenModel]("bootstrap_token", env, []string{"token"}, schema.Schema{
		MarkdownDescription: "A token with which new nodes find a cluster and get their kubelets' certificates signed. " +
			"It works once its Secret exists in `kube-system`, so apply that before any user-data that holds the token.",
		Attributes: merge(timingAttributes(tokenDefaults()), attributes{
			"description":     argument("Shown by `kubeadm token list`."),
			"groups":          listArgument("Groups of those who log in with it; each begins with `system:bootstrappers:`. Default `" + token.DefaultBootstrapGroup + "`."),
			"generation":      schema.Int64Attribute{Optional: true, MarkdownDescription: "Another number replaces the token. The cluster module changes it in a rotation."},
			"leaves":          strict(leavesDeclaration()),
			"token":           secret(output("The token, as `kubeadm join` takes it.")),
			"token_id":        output("The token's public part."),
			"secret_name":     output("The name of its Secret, whose type is `" + token.BootstrapSecretType + "`."),
			"secret_data":     secretMap(mapOutput("The Secret's data, not encoded.")),
			"secret_manifest": secret(output("The Secret as YAML, for `kubectl apply`.")),
		}),
	})
}

func leavesDeclaration() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true, WriteOnly: true,
		MarkdownDescription: "The timing of the cluster's certificates. While `validity_period` is unset, the token lives as long as they do and renews with them. An existing token with the default life is kept until it is due.",
		Attributes:          attributes{"validity_period": writeOnlyText("As a leaf's."), "early_renewal": writeOnlyText("As a leaf's.")},
	}
}

type bootstrapTokenModel struct {
	Description    types.String  `tfsdk:"description"`
	Groups         types.List    `tfsdk:"groups"`
	Generation     types.Int64   `tfsdk:"generation"`
	Leaves         types.Dynamic `tfsdk:"leaves"`
	Token          types.String  `tfsdk:"token"`
	TokenID        types.String  `tfsdk:"token_id"`
	SecretName     types.String  `tfsdk:"secret_name"`
	SecretData     types.Map     `tfsdk:"secret_data"`
	SecretManifest types.String  `tfsdk:"secret_manifest"`
	timing
}

// groups are those that are known, and whether more are to come.
func (m *bootstrapTokenModel) groups() (known []string, pending bool) {
	if m.Groups.IsNull() {
		return []string{token.DefaultBootstrapGroup}, false
	}
	known, pending = items(m.Groups)
	return input.Set(known), pending
}

func (m *bootstrapTokenModel) wanted(r *report) credential.Wanted {
	w := credential.Wanted{Kind: input.Known(credential.BootstrapToken), Title: "bootstrap token"}
	w.Generation = input.Maybe[int64]{Value: m.Generation.ValueInt64(), Unknown: m.Generation.IsUnknown()}
	times, leaves := m.timing, readStrictly[types.Object](r, "leaves", leavesDeclaration(), m.Leaves)
	if w.InheritsLife = m.ValidityPeriod.IsNull() && !leaves.IsNull(); w.InheritsLife {
		if times.ValidityPeriod = childString(leaves, "validity_period"); times.ValidityPeriod.IsNull() {
			times.ValidityPeriod = types.StringValue(renewal.FormatDuration(leafDefaults().Life))
		}
		if times.EarlyRenewal.IsNull() {
			times.EarlyRenewal = childString(leaves, "early_renewal")
		}
		w.MayBeCut = true // the leaves' window may cover all of a token of the default life
	}
	times.wantTiming(&w, tokenDefaults(), r)
	groups, _ := m.groups()
	for _, group := range groups {
		r.check("groups", token.CheckBootstrapGroup(group))
	}
	return w
}

func (m *bootstrapTokenModel) stored() credential.Stored {
	return m.withTimes(credential.Stored{Token: optional(m.Token), Generation: m.Generation.ValueInt64()})
}

func (m *bootstrapTokenModel) publish(_ credential.Wanted, material credential.Material, r *report) {
	makeUnknown(&m.Token, &m.TokenID, &m.SecretName, &m.SecretManifest)
	m.SecretData = types.MapUnknown(types.StringType)
	if !material.Complete {
		return
	}
	bootstrap, err := token.ParseBootstrap(material.Token)
	r.checkBlamed(err)
	m.Token, m.TokenID, m.SecretName = types.StringValue(material.Token), types.StringValue(bootstrap.ID), types.StringValue(bootstrap.SecretName())
	groups, pending := m.groups()
	if pending || m.Description.IsUnknown() {
		return
	}
	secret := manifest.Secret{
		Name: bootstrap.SecretName(), Namespace: token.BootstrapNamespace, Type: token.BootstrapSecretType,
		Data: bootstrap.SecretData(material.Span.End, groups, m.Description.ValueString()),
	}
	text, err := secret.YAML()
	r.checkBlamed(err)
	m.SecretData, m.SecretManifest = mapValue(secret.Data), types.StringValue(text)
}
