package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func newLeafCert(env environment) resource.Resource {
	return newLifecycle[leafCertModel]("leaf_cert", env, []string{"cert_pem"}, schema.Schema{
		MarkdownDescription: "A key and a certificate for one Kubernetes component. It is replaced, with the reason in the plan, " +
			"when its names, subject, algorithm or issuer change, and when it is due for renewal.",
		Attributes: merge(leafAttributes(true), profileAttributes(profile.Names(profile.Leaf)), timingAttributes(leafDefaults())),
	})
}

type leafCertModel struct {
	profileArguments
	leaf
	timing
}

func (m *leafCertModel) wanted(r *report) credential.Wanted {
	w := credential.Wanted{Kind: input.Known(credential.Leaf), Title: describe(m.Profile.ValueString(), "certificate", m.NodeName, m.CommonName)}
	m.wantSpec(&w, profile.Leaf, r)
	wantIssuer(&w, m.CA, r)
	m.wantKey(&w, pki.ECDSAP256, r)
	m.wantTiming(&w, leafDefaults(), r)
	return w
}

func (m *leafCertModel) validateAsWritten(r *report) { requireIssuerKey(r, m.CA) }

func (m *leafCertModel) stored() credential.Stored { return m.withSANs(m.withTimes(m.storedLeaf())) }

func (m *leafCertModel) publish(w credential.Wanted, material credential.Material, _ *report) {
	m.publishNames(w, material)
	m.publishCertificate(material)
	m.publishKey(material)
}
