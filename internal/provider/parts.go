package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
)

// partsAttributes are the inputs that a bundle and a set of cluster Secrets share. The
// children of the lists are optional because Terraform holds required ones against an
// object that is still unknown; package bundle checks them. The lists are sensitive as a
// whole because Terraform and OpenTofu crash on a null item that has a sensitive child.
func partsAttributes() attributes {
	caCerts := mapArgument("CA certificates, keyed `cluster`, `etcd` and `front-proxy`. Every certificate in a value is trusted, and the first one signs.")
	caCerts.Optional, caCerts.Required = false, true
	return attributes{
		"etcd":                        argument("`stacked` (default) or `external`."),
		"ca_certs":                    caCerts,
		"ca_keys":                     secretMap(mapArgument("CA keys, keyed like `ca_certs`. A key is delivered only where it is named here.")),
		"service_account_key_pem":     secret(argument("The key that signs service-account tokens. Its public half is always delivered with it, and so are those of older private keys that follow it.")),
		"service_account_public_keys": listArgument("Further public keys whose tokens are accepted, during a rotation."),
		"allow_shared_cas":            schema.BoolAttribute{Optional: true, MarkdownDescription: "Only warn if the front-proxy CA is the cluster CA, for a running cluster that is so already. Default `false`."},
		"certificates": schema.ListNestedAttribute{
			Optional: true, Sensitive: true, MarkdownDescription: "Leaves, one for each profile. Whole `k8spki_leaf_cert` resources fit.",
			NestedObject: schema.NestedAttributeObject{Attributes: merge(mistakesFor("cert_pem", "cert"), mistakesFor("private_key_pem", "private_key"), placeMistake(), attributes{
				"profile":         argument("The profile, which says what file it is. Required."),
				"cert_pem":        argument("The certificate, and any intermediates after it. Required."),
				"private_key_pem": argument("Its key. Required."),
			}), Validators: []validator.Object{neededAttributes{"cert_pem", "private_key_pem"}}},
		},
		"kubeconfigs": schema.ListNestedAttribute{
			Optional: true, Sensitive: true, MarkdownDescription: "Kubeconfigs, one for each profile. Whole `k8spki_kubeconfig` resources fit.",
			NestedObject: schema.NestedAttributeObject{Attributes: merge(mistakesFor("kubeconfig_raw", "kubeconfig"), placeMistake(), attributes{
				"profile":        argument("The profile, which says what file it is. Required."),
				"kubeconfig_raw": argument("The file. Required."),
			}), Validators: []validator.Object{neededAttributes{"kubeconfig_raw"}}},
		},
	}
}

func placeMistake() attributes {
	return attributes{"path": misplaced("the profile decides the path, and extra_files takes other files")}
}

type partsModel struct {
	Etcd                     types.String `tfsdk:"etcd"`
	CACerts                  types.Map    `tfsdk:"ca_certs"`
	CAKeys                   types.Map    `tfsdk:"ca_keys"`
	ServiceAccountKey        types.String `tfsdk:"service_account_key_pem"`
	ServiceAccountPublicKeys types.List   `tfsdk:"service_account_public_keys"`
	AllowSharedCAs           types.Bool   `tfsdk:"allow_shared_cas"`
	Certificates             types.List   `tfsdk:"certificates"`
	Kubeconfigs              types.List   `tfsdk:"kubeconfigs"`
}

func (m *partsModel) parts() bundle.Parts {
	parts := bundle.Parts{
		Etcd:              m.Etcd.ValueString(),
		AllowSharedCAs:    m.AllowSharedCAs.ValueBool() || m.AllowSharedCAs.IsUnknown(),
		CACerts:           entries(m.CACerts),
		CAKeys:            entries(m.CAKeys),
		ServiceAccountKey: m.ServiceAccountKey.ValueString(),
	}
	parts.ServiceAccountPublicKeys, _ = items(m.ServiceAccountPublicKeys)
	text := func(object types.Object, name string) string { return childString(object, name).ValueString() }
	for _, item := range objects(m.Certificates) {
		parts.Certificates = append(parts.Certificates,
			bundle.Certificate{Profile: text(item, "profile"), CertPEM: text(item, "cert_pem"), KeyPEM: text(item, "private_key_pem")})
	}
	for _, item := range objects(m.Kubeconfigs) {
		parts.Kubeconfigs = append(parts.Kubeconfigs, bundle.Kubeconfig{Profile: text(item, "profile"), Raw: text(item, "kubeconfig_raw")})
	}
	return parts
}
