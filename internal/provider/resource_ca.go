package provider

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/attr"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func newCA(env environment) resource.Resource {
	return caResource{adoptable[caModel, *caModel]{
		lifecycle: newLifecycle[caModel]("ca", env, []string{"cert_pem"}, caSchema()),
		movesFrom: []string{"tls_self_signed_cert", "tls_locally_signed_cert"},
		adopt:     adoptCA,
	}}
}

type caResource struct{ adoptable[caModel, *caModel] }

func caSchema() schema.Schema {
	parent := issuerAttribute("The parent CA, for an intermediate. Without it the CA signs itself.", true)
	parent.Required, parent.Optional = false, true
	return schema.Schema{
		Version:             1,
		MarkdownDescription: "A certificate authority: a root, or with `ca` an intermediate. It renews in place, with the same key.",
		Attributes: merge(rootKeyAttributes(pki.Algorithms(), pki.ECDSAP256, "The public key. It stays known in the plan of a renewal in place."),
			timingAttributes(caDefaults()),
			certificateAttributes("The CA's own certificate, without its parents."), attributes{
				"common_name": argument("The subject's common name. kubeadm's CAs are `kubernetes`, `etcd-ca` and `front-proxy-ca`. Required, unless `key_uri` names an issuer."),
				keyURIArgument: argument("In place of a private key: a key in a key store (" + keyURIForms + "). If the store has several versions of the key, the CA keeps using the one in its certificate. " +
					"With `vaultpki://`, the CA is that issuer of Vault's PKI engine, and takes its certificate."),
				"organization": argument("The subject's organization. An imported CA keeps its own while this is unset."),
				"ca":           parent,
				"keep_key": schema.BoolAttribute{Optional: true, MarkdownDescription: "Renew in place, with the same key, subject bytes and key identifier, " +
					"so that old and new certificates verify against old and new CA alike. Only `-replace`, or another key or algorithm, then makes a new key. " +
					"Default `true`. With `false` a renewal replaces the CA, and with it every node's trust."},
			}),
	}
}

type caModel struct {
	CommonName   types.String `tfsdk:"common_name"`
	Organization types.String `tfsdk:"organization"`
	CA           types.Object `tfsdk:"ca"`
	KeepKey      types.Bool   `tfsdk:"keep_key"`
	rootKey
	storeKey
	certificate
	timing
}

func (m *caModel) rootName() string {
	return fmt.Sprintf("CA %q", input.Trim(cmp.Or(m.CommonName.ValueString(), m.storedURI())))
}

func (m *caModel) wanted(r *report) credential.Wanted {
	w := credential.Wanted{
		Kind: input.Known(credential.CA), Title: m.rootName(), IdentityArguments: []string{"common_name", "organization"},
		AnyOrganization: m.Organization.IsNull(),
	}
	wantIssuer(&w, m.CA, r)
	var awaited []string
	subjectPart := func(attribute string, value types.String) string {
		text := input.Trim(value.ValueString())
		if value.IsUnknown() {
			awaited = append(awaited, attribute)
		} else if strings.ContainsFunc(text, unicode.IsControl) {
			r.refuse(attribute, "%s holds a line break or another control character; remove it", input.Quote(text))
		}
		return text
	}
	w.Spec.Value = pki.CASpec(subjectPart("common_name", m.CommonName), input.Set([]string{subjectPart("organization", m.Organization)}))
	awaitSpec(&w, awaited...)
	w.Key.Keep.Value, w.Key.Keep.Unknown = m.keepsKey(), m.KeepKey.IsUnknown()
	m.wantRootKey(&w, pki.ECDSAP256, r)
	m.wantKeyURI(&w, r)
	m.wantTiming(&w, caDefaults(), r)
	for name, value := range map[string]attr.Value{"organization": m.Organization, "ca": m.CA, "validity_period": m.ValidityPeriod} {
		if w.Key.IsIssuer && given(value) {
			r.refuse(name, "the CA's certificate is that of %s, so %s would have no effect; remove it", w.Key.URI.Value, name)
		}
	}
	if m.CommonName.IsNull() && !w.Key.IsIssuer && !m.KeyURI.IsUnknown() && !r.HasError() {
		r.refuse("common_name", "the argument common_name is required; give one such as %q", "kubernetes")
	}
	return w
}

func (m *caModel) keepsKey() bool { return m.KeepKey.ValueBool() || m.KeepKey.IsNull() }

func (m *caModel) validateAsWritten(r *report) { requireIssuerKey(r, m.CA) }

func (m *caModel) stored() credential.Stored {
	stored := m.withTimes(m.rootKey.stored())
	stored.CertPEM, stored.IssuerPEM = m.CertPEM.ValueString(), storedIssuer(m.CA)
	stored.HasOrganization, stored.KeepKey = !m.Organization.IsNull(), m.keepsKey()
	stored.KeyURI = m.storedURI()
	stored.Adopted = m.AutoRenew.IsNull() // only adoptCA leaves it null; an apply always sets it
	return stored
}

func (m *caModel) publish(w credential.Wanted, material credential.Material, r *report) {
	m.publishCertificate(material)
	m.publishKey(w, material, r)
}

// UpgradeState adds public_key_pem to format 0, so that a plan is empty also without a refresh.
// Today's schema reads that format, since it only has more attributes.
func (c caResource) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{0: {PriorSchema: &c.schema, StateUpgrader: func(ctx context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
		var m caModel
		r := report{req.State.Get(ctx, &m)}
		// A damaged certificate is left to the plan, which says how to recover.
		if certs, err := pki.ParseCertificates(m.CertPEM.ValueString()); err == nil {
			m.publishPublicKey(certs[0].PublicKey, &r)
		}
		r.Append(resp.State.Set(ctx, m)...)
		resp.Diagnostics = r.Diagnostics
	}}}
}

// adoptCA returns the state of a CA that was imported or moved.
func adoptCA(from adoptionSource) (map[string]string, error) {
	certs, err := pki.ParseCAs(from.public(from.CertPEM))
	if err != nil {
		return nil, fmt.Errorf(`%w (a CA is imported by its certificate, as in id = file("ca.crt"))`, err)
	}
	if len(certs) > 1 {
		return nil, fmt.Errorf("the value holds %d certificates; give only the CA's own", len(certs))
	}
	cert, span := certs[0], pki.SpanOf(certs[0])
	public, err := pki.EncodePublicKeys(cert.PublicKey)
	return map[string]string{
		"public_key_pem":      public,
		"cert_pem":            certs.PEM(),
		"serial_number":       cert.SerialNumber.String(),
		"common_name":         cert.Subject.CommonName,
		"validity_start_time": renewal.FormatTime(span.Start),
		"validity_end_time":   renewal.FormatTime(span.End),
		"renew_at":            renewal.FormatTime(renewal.Policy{Defaults: caDefaults()}.RenewAt(span)),
	}, err
}
