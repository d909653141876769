package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func issuerAttribute(description string, stored bool) schema.SingleNestedAttribute {
	return schema.SingleNestedAttribute{
		Required:            true,
		MarkdownDescription: description + " A whole `k8spki_ca` fits, and so does a CA from elsewhere with its key from an ephemeral value.",
		Attributes: merge(mistakesFor("private_key_pem", "private_key"), mistakesFor(keyURIArgument, "key_url"), attributes{
			"cert_pem":        required("The CA's certificate. Its parents and cross-signed copies may follow it; all of them are checked."),
			"private_key_pem": signingKey("The CA's key. It is checked against the certificate and used to sign, and never stored.", stored),
			keyURIArgument:    argument("In place of `private_key_pem`: the CA's key in a key store (" + keyURIForms + "), or an issuer of Vault's PKI engine (`vaultpki://`)."),
			"profile": argument("Do not set this. It catches a leaf or a kubeconfig that is given in a CA's place, " +
				"even before that certificate exists."),
		}),
	}
}

// wantIssuer parses the ca argument, unless that is null. The certificates or the key are
// empty while they are unknown.
func wantIssuer(w *credential.Wanted, ca types.Object, r *report) {
	if ca.IsNull() {
		return
	}
	pair := pki.Pair{Certs: readIssuerCerts(r, ca)}
	if key := childString(ca, "private_key_pem"); given(key) {
		var err error
		if pair.Key, err = pki.ParseKey(key.ValueString()); err == nil && pair.Certs != nil {
			err = pair.Certs.CheckKey(pair.Key)
		}
		r.check("ca.private_key_pem", err)
	}
	w.Issuer = input.Maybe[*pki.Issuer]{Value: new(pair.Issuer()), Unknown: pair.Certs == nil}
	w.IssuerURI, w.MayBeCut = readKeyURI(childString(ca, keyURIArgument), issuerURIArgument, r)
	if w.IssuerURI != "" && !pair.Key.IsZero() {
		r.refuse(issuerURIArgument, "the CA's key is given twice; remove private_key_pem to use the store's, or key_uri to use that one")
	}
}

func readIssuerCerts(r *report, ca types.Object) pki.Certificates {
	if name := childString(ca, "profile"); given(name) {
		r.refuse("ca", "this is a leaf (CA:FALSE) of profile %s, not a CA; give the k8spki_ca that signs it", input.Quote(name.ValueString()))
		return nil
	}
	cert := childString(ca, "cert_pem")
	if !given(cert) {
		return nil
	}
	certs, err := pki.ParseCAs(cert.ValueString())
	r.check("ca.cert_pem", err)
	return certs
}

func requireIssuerKey(r *report, ca types.Object) {
	if !ca.IsNull() && childString(ca, "private_key_pem").IsNull() && childString(ca, keyURIArgument).IsNull() {
		r.refuse("ca.private_key_pem", "signing needs the CA's key, which is not given; a k8spki_ca with private_key_pem_wo does not store it, "+
			"so write ca = { cert_pem = …, private_key_pem = … }, or set key_uri for a key in a store. In the cluster module, give it in existing_cas or signing_keys. "+
			"If you gave it, check the spelling: Terraform drops an attribute of ca that it does not know")
	}
}

func storedIssuer(ca types.Object) *string { return optional(childString(ca, "cert_pem")) }
