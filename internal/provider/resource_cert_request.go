package provider

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const requestKinds = profile.Leaf | profile.Kubeconfig | profile.Authority

func newCertRequest(env environment) resource.Resource {
	names := slices.DeleteFunc(profile.Names(requestKinds), func(name string) bool { return name == profile.BootstrapKubelet })
	return newLifecycle[certRequestModel]("cert_request", env, []string{"cert_request_pem"}, schema.Schema{
		MarkdownDescription: "A key and a certificate request, for a signer whose key never leaves Vault, a cloud CA or an HSM. " +
			"It is replaced when its names, subject or algorithm change, but a request for a CA keeps its key under new names. Renewing the certificate is up to the signer.",
		Attributes: merge(keyPairAttributes(), keyProtectionAttribute(), profileAttributes(names), attributes{
			keyURIArgument:     argument("Signs the request with a key in a key store (" + keyURIForms + ") instead of making one. `private_key_pem` is then null."),
			"cert_request_pem": output("The request (PKCS#10). It asks for the profile's usages as well as its names."),
		}),
	})
}

type certRequestModel struct {
	profileArguments
	keyPair
	storeKey
	RequestPEM types.String `tfsdk:"cert_request_pem"`
	Protected  types.Bool   `tfsdk:"deletion_protection"`
}

func (m *certRequestModel) title() string {
	return describe(m.Profile.ValueString(), "request", m.NodeName, m.CommonName)
}

func (m *certRequestModel) wanted(r *report) credential.Wanted {
	w := credential.Wanted{Kind: input.Known(credential.Request), Title: m.title(), Protected: m.Protected.ValueBool()}
	m.wantSpec(&w, requestKinds, r)
	m.wantKey(&w, pki.ECDSAP256, r)
	if m.wantKeyURI(&w, r); w.Key.IsIssuer {
		r.refuse(keyURIArgument, "%s is a CA that signs certificates, and cannot sign a request; give a key, such as hashivault://NAME", w.Key.URI.Value)
	}
	return w
}

func (m *certRequestModel) stored() credential.Stored {
	return m.withSANs(credential.Stored{RequestPEM: m.RequestPEM.ValueString(), KeyPEM: optional(m.PrivateKeyPEM), KeyURI: m.storedURI(), Protected: m.Protected.ValueBool()})
}

func (m *certRequestModel) publish(w credential.Wanted, material credential.Material, _ *report) {
	m.publishNames(w, material)
	if m.publishKey(material); w.Key.URI.Value != "" {
		m.PrivateKeyPEM = types.StringNull()
	}
	m.RequestPEM = outputOf(material, material.RequestPEM)
}

func (m *certRequestModel) rootName() string {
	if _, err := profile.Lookup(m.Profile.ValueString(), profile.Authority); err != nil {
		return ""
	}
	return m.title()
}

func (*certRequestModel) guard() (inUse types.Bool, guard *guardModel) {
	return types.BoolNull(), &guardModel{}
}
