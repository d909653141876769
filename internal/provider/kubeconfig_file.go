package provider

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func kubeconfigAttributes(stored bool) attributes {
	return merge(leafAttributes(stored), attributes{
		"ca":              issuerAttribute("The cluster's CA. Only the identities `profile` and `user` need its key.", stored),
		"server":          required("The API server's address, such as `https://api.example.com:6443`. `https://` may be left out; without a port, clients use 443."),
		"cluster_name":    argument("The cluster's name in the file. Default `" + kubeconfig.DefaultClusterName + "`."),
		"namespace":       argument("The context's default namespace."),
		"tls_server_name": argument("The name to verify the server's certificate against, if not the host of `server`."),
		"proxy_url":       secret(argument("An `http`, `https` or `socks5` proxy. Sensitive, since it may hold a password.")),
		"trusted_ca_pem":  argument("What the client trusts, if not `ca`: the old and the new CA during a rotation."),

		"profile": argument("Identity: one of kubeadm's, " + codeList(profile.Names(profile.Kubeconfig)) +
			". `bootstrap-kubelet` goes with `token`. Beside `client_certificate`, the certificate is checked against it."),
		"node_name": argument("For profile `kubelet`: the node's name, in lower case."),
		"user":      argument("Identity: a certificate for this user name."),
		"groups":    listArgument("The groups of `user`. `system:masters` draws a warning, because its members cannot be revoked."),
		"token": schema.StringAttribute{
			Optional: true, Computed: true, Sensitive: true,
			MarkdownDescription: "Identity: a bearer token, passed through. With `service_account`, the token that was minted.",
		},
		"client_certificate": schema.SingleNestedAttribute{
			Optional:            true,
			MarkdownDescription: "Identity: a certificate that `ca` signed elsewhere. Renewing it is up to that signer.",
			Attributes: attributes{
				"cert_pem":        required("The certificate, and any intermediates after it."),
				"private_key_pem": secret(required("Its key.")),
			},
		},
		"service_account": accountAttribute(stored),

		"kubeconfig_raw": secret(output("The kubeconfig file.")),
		"host":           output("The server's URL, for a provider's `host` argument."),
		"ca_cert_pem":    output("The CAs that the client trusts."),
	})
}

// kubeconfigFile is what the managed and the ephemeral kubeconfig share: the file around
// the credential. The credential itself is in kubeconfig_identity.go.
type kubeconfigFile struct {
	Server        types.String `tfsdk:"server"`
	ClusterName   types.String `tfsdk:"cluster_name"`
	Namespace     types.String `tfsdk:"namespace"`
	TLSServerName types.String `tfsdk:"tls_server_name"`
	ProxyURL      types.String `tfsdk:"proxy_url"`
	TrustedCAPEM  types.String `tfsdk:"trusted_ca_pem"`
	Raw           types.String `tfsdk:"kubeconfig_raw"`
	Host          types.String `tfsdk:"host"`
	CACertPEM     types.String `tfsdk:"ca_cert_pem"`
	kubeconfigIdentity
}

// wanted also checks the settings of the file.
func (f *kubeconfigFile) wanted(validityPeriod types.String, r *report) credential.Wanted {
	f.settings(r)
	return f.kubeconfigIdentity.wanted(validityPeriod, r)
}

// settings is the file without its credential. It takes an empty optional setting for one that is left out.
func (f *kubeconfigFile) settings(r *report) kubeconfig.Config {
	var c kubeconfig.Config
	var err error
	if given(f.Server) {
		c.Server, err = input.ParseEndpoint(f.Server.ValueString())
		r.check("server", err)
	}
	if c.ClusterName = cmp.Or(input.Trim(f.ClusterName.ValueString()), kubeconfig.DefaultClusterName); strings.ContainsFunc(c.ClusterName, unicode.IsControl) {
		r.refuse("cluster_name", "%s holds a line break or another control character; remove it", input.Quote(c.ClusterName))
	}
	if c.Namespace = input.Trim(f.Namespace.ValueString()); c.Namespace != "" && !input.IsLabel(c.Namespace) {
		r.refuse("namespace", "%s is not a namespace; use lower-case letters, digits and hyphens", input.Quote(c.Namespace))
	}
	if name := input.Trim(f.TLSServerName.ValueString()); name != "" {
		host, err := input.ParseHost(name)
		r.check("tls_server_name", err)
		c.TLSServerName = host.String()
	}
	if proxy := input.Trim(f.ProxyURL.ValueString()); proxy != "" {
		c.ProxyURL, err = kubeconfig.ParseProxyURL(proxy)
		r.check("proxy_url", err)
	}
	issuer := readIssuerCerts(r, f.CA)
	f.checkIssuer(issuer, r)
	switch {
	case given(f.TrustedCAPEM):
		c.Trusted, err = pki.ParseCAs(f.TrustedCAPEM.ValueString())
		r.check("trusted_ca_pem", err)
	case f.TrustedCAPEM.IsNull():
		c.Trusted = issuer
	}
	return c
}

// checkIssuer can only go by the CA's name: a kubeconfig outside a bundle meets no API server's certificate.
func (f *kubeconfigFile) checkIssuer(issuer pki.Certificates, r *report) {
	for _, ca := range profile.CAs() {
		if issuer != nil && ca.Name != profile.ClusterCA && issuer[0].Subject.CommonName == ca.CommonName {
			r.AddAttributeWarning(attributePath("ca"), "The "+f.title()+" seems to have the wrong CA",
				"Its CA is named "+ca.CommonName+", and an API server accepts only the cluster CA; give that one as ca.")
		}
	}
}

func (f *kubeconfigFile) publish(w credential.Wanted, m credential.Material, r *report) {
	f.publishCredential(w, m)
	config := f.settings(r)
	makeUnknown(&f.Raw, &f.Host, &f.CACertPEM)
	if given(f.Server) {
		f.Host = types.StringValue(config.Server.URL())
	}
	if config.Trusted != nil {
		f.CACertPEM = types.StringValue(config.Trusted.PEM())
	}
	if !m.Complete || anyUnknown(f.Host, f.CACertPEM, f.ClusterName, f.Namespace, f.TLSServerName, f.ProxyURL, f.Profile) {
		return
	}
	config.UserName, config.Chain, config.Key, config.Token = f.userName(w, m, r), m.Chain, m.Key, m.Token
	text, err := config.Encode()
	r.checkBlamed(err)
	f.Raw = types.StringValue(text)
}

// publishCredential leaves a token that the user gave as it was typed.
func (f *kubeconfigFile) publishCredential(w credential.Wanted, m credential.Material) {
	if !given(f.Token) {
		f.Token = outputOf(m, m.Token)
	}
	f.publishCertificate(m)
	f.publishKey(m)
	switch w.Kind {
	case input.Known(credential.Leaf):
		f.Token = types.StringNull()
	case input.Known(credential.AccountToken):
		f.CertPEM, f.Serial, f.PrivateKeyPEM = types.StringNull(), types.StringNull(), types.StringNull()
	}
}

// userName is the user's name in the file.
func (f *kubeconfigFile) userName(w credential.Wanted, m credential.Material, r *report) string {
	switch {
	case w.Kind.Value == credential.AccountToken:
		return w.Account.Value.User()
	case f.row(r).Token:
		return "tls-bootstrap-token-user" // as kubeadm names it
	case m.Chain != nil && m.Chain[0].Subject.CommonName != "":
		return m.Chain[0].Subject.CommonName
	}
	return "user"
}
