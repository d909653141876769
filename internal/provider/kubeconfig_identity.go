package provider

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// identity is the argument that says who a kubeconfig logs in as. It is empty while that
// depends on values that are not known yet.
type identity string

const (
	profileIdentity     identity = "profile"
	userIdentity        identity = "user"
	tokenIdentity       identity = "token"
	certificateIdentity identity = "client_certificate"
	accountIdentity     identity = "service_account"
)

// kubeconfigIdentity is a kubeconfig's credential.
type kubeconfigIdentity struct {
	Profile           types.String `tfsdk:"profile"`
	NodeName          types.String `tfsdk:"node_name"`
	User              types.String `tfsdk:"user"`
	Groups            types.List   `tfsdk:"groups"`
	Token             types.String `tfsdk:"token"`
	ClientCertificate types.Object `tfsdk:"client_certificate"`
	ServiceAccount    types.Object `tfsdk:"service_account"`
	leaf
}

// row is the zero Profile unless one is given.
func (k *kubeconfigIdentity) row(r *report) profile.Profile {
	if !given(k.Profile) {
		return profile.Profile{}
	}
	row, err := profile.Lookup(k.Profile.ValueString(), profile.Kubeconfig)
	r.check("profile", err)
	return row
}

func (k *kubeconfigIdentity) wanted(validityPeriod types.String, r *report) credential.Wanted {
	who, row := k.identity(r), k.row(r)
	w := credential.Wanted{Kind: input.Unknown[credential.Kind](), Title: k.title(), IdentityArguments: []string{string(who)}}
	k.wantKey(&w, pki.ECDSAP256, r)
	wantIssuer(&w, k.CA, r)
	issuer := w.Issuer.Value
	if !who.signs() {
		w.Issuer, w.IssuerURI, w.MayBeCut = input.Maybe[*pki.Issuer]{}, "", false
	}
	if r.HasError() || who == "" {
		return w
	}
	if who.signs() {
		w.Kind, w.IdentityArguments = input.Known(credential.Leaf), append(w.IdentityArguments, "profile", "node_name", "user", "groups")
	}
	hasProfile := !k.Profile.IsNull()
	for _, argument := range []struct {
		name          string
		given, isUsed bool
	}{
		{"key_algorithm", given(k.KeyAlgorithm), who.signs()},
		{"validity_period", given(validityPeriod), who.signs() || who == accountIdentity},
		{"node_name", given(k.NodeName), hasProfile},
		{"groups", len(k.Groups.Elements()) > 0, who == userIdentity},
	} {
		if argument.given && !argument.isUsed {
			who.refuseUnused(r, argument.name)
		}
	}
	switch who {
	case profileIdentity:
		k.readProfile(&w, row, r)
	case userIdentity:
		k.readUser(&w, r)
	case tokenIdentity:
		w.Kind = input.Known(credential.GivenToken)
		k.readToken(&w, row, r)
	case certificateIdentity:
		w.Kind = input.Known(credential.GivenCertificate)
		k.readCertificate(&w, row, issuer, r)
	case accountIdentity:
		w.Kind = input.Known(credential.AccountToken)
		readAccount(&w, k.ServiceAccount, r)
	}
	return w
}

func (k *kubeconfigIdentity) validateAsWritten(r *report) {
	switch who := k.identity(r); {
	case who.signs():
		requireIssuerKey(r, k.CA)
	case who == accountIdentity && given(k.Token):
		refuseIdentities(r, tokenIdentity, accountIdentity)
	case who == accountIdentity:
		requireAccountKey(r, k.ServiceAccount)
	}
}

// signs reports whether the CA is to sign a certificate for the identity.
func (i identity) signs() bool { return i == profileIdentity || i == userIdentity }

func (i identity) refuseUnused(r *report, argument string) {
	r.refuse(argument, "a kubeconfig with the identity %s does not use %s; remove it", i, argument)
}

func refuseIdentities(r *report, several ...identity) {
	r.refuse(string(several[1]), "a kubeconfig has one identity, and this one has %s; keep one of them", input.List(several))
}

// identity finds the one identity. An unknown argument may still turn out to be null, so it
// conflicts with nothing.
func (k *kubeconfigIdentity) identity(r *report) identity {
	var certain, possible []identity
	note := func(name identity, value attr.Value) {
		if given(value) {
			certain = append(certain, name)
		}
		if !value.IsNull() {
			possible = append(possible, name)
		}
	}
	// Beside a token or a certificate, a profile only says which file this is.
	if k.Token.IsNull() && k.ClientCertificate.IsNull() {
		note(profileIdentity, k.Profile)
	}
	note(userIdentity, k.User)
	// Under ignore_changes = all, a minted token comes back as if it were the argument.
	if !given(k.ServiceAccount) || !given(k.Token) {
		note(tokenIdentity, k.Token)
	}
	note(certificateIdentity, k.ClientCertificate)
	note(accountIdentity, k.ServiceAccount)
	mayBeProfile := !k.Profile.IsNull() && k.ClientCertificate.IsUnknown() || k.Token.IsUnknown() && !k.Profile.IsNull() &&
		!strings.EqualFold(input.Trim(k.Profile.ValueString()), profile.BootstrapKubelet)
	switch {
	case len(certain) > 1:
		refuseIdentities(r, certain...)
	case len(possible) == 0:
		r.refuse("profile", `the kubeconfig has no identity; set one of profile (such as "admin"), user, token, client_certificate and service_account`)
	case len(possible) == 1 && !mayBeProfile:
		return possible[0]
	}
	return ""
}

func (k *kubeconfigIdentity) readProfile(w *credential.Wanted, row profile.Profile, r *report) {
	if k.Profile.IsUnknown() {
		awaitSpec(w, "profile")
		return
	}
	if row.Token {
		r.refuse("token", "profile %q goes with a token; set token to a k8spki_bootstrap_token's", row.Name)
		return
	}
	r.checkBlamed(wantProfile(w, row, profile.Inputs{NodeName: maybeOptional(k.NodeName)}))
}

func (k *kubeconfigIdentity) readUser(w *credential.Wanted, r *report) {
	row, err := profile.Lookup(profile.FreeClient, profile.Leaf)
	if err == nil {
		err = wantProfile(w, row, profile.Inputs{CommonName: maybeOptional(k.User), Groups: maybeItems(k.Groups)})
	}
	// What the profile calls common_name is user here.
	if at := slices.Index(w.IdentityArguments, string(profile.CommonName)); at >= 0 {
		w.IdentityArguments[at] = "user"
	}
	if blamed, ok := errors.AsType[*input.Error](err); ok && blamed.Input == string(profile.CommonName) {
		blamed.Input = "user"
	}
	if r.checkBlamed(err) && slices.Contains(w.Spec.Value.Organizations, profile.Masters) {
		r.AddAttributeWarning(attributePath("groups"), "The "+k.title()+" cannot be revoked",
			profile.Masters+" passes every authorization check, and only a new CA takes a certificate back. Use a group of your own with a ClusterRoleBinding, which can be deleted.")
	}
}

func (k *kubeconfigIdentity) readToken(w *credential.Wanted, row profile.Profile, r *report) {
	w.Token.Value = input.Trim(k.Token.ValueString())
	switch {
	case given(k.Profile) && !row.Token:
		r.refuse("token", "profile %q logs in with a certificate, and only %q goes with a token; remove one of the two", row.Name, profile.BootstrapKubelet)
	case given(k.NodeName):
		tokenIdentity.refuseUnused(r, "node_name")
	case k.Token.IsUnknown():
		w.Token.Unknown = true
	case w.Token.Value == "" || strings.ContainsFunc(w.Token.Value, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }):
		r.refuse("token", `the token is empty, or has a space or a line break inside; give the token alone, without "Bearer"`)
	case row.Token:
		_, err := token.ParseBootstrap(w.Token.Value)
		r.check("token", err)
	}
}

func (k *kubeconfigIdentity) readCertificate(w *credential.Wanted, row profile.Profile, issuer *pki.Issuer, r *report) {
	const certAttribute, keyAttribute = "client_certificate.cert_pem", "client_certificate.private_key_pem"
	cert, key := childString(k.ClientCertificate, "cert_pem"), childString(k.ClientCertificate, "private_key_pem")
	pair := &w.Certificate.Value
	var err error
	if given(cert) {
		pair.Certs, err = pki.ParseCertificates(cert.ValueString())
		r.check(certAttribute, err)
	}
	if given(key) {
		if pair.Key, err = pki.ParseKey(key.ValueString()); err == nil && pair.Certs != nil {
			err = pair.Certs.CheckKey(pair.Key)
		}
		r.check(keyAttribute, err)
	}
	if anyUnknown(cert, key) {
		w.Certificate.Unknown = true
	}
	if pair.Certs != nil {
		r.check(certAttribute, k.checkCertificate(pair.Certs, row, issuer))
	}
}

func (k *kubeconfigIdentity) checkCertificate(chain pki.Certificates, row profile.Profile, issuer *pki.Issuer) error {
	if !given(k.Profile) {
		row, _ = profile.Lookup(profile.FreeClient, profile.Leaf)
	}
	if row.Token {
		return errors.New("profile " + row.Name + " goes with a token, not a certificate; remove one of the two")
	}
	if err := row.Check(chain[0]); err != nil {
		return err
	}
	if node, _ := profile.NodeOf(chain[0]); given(k.NodeName) && node != input.Trim(k.NodeName.ValueString()) {
		return errors.New("certificate " + pki.Name(chain[0]) + " is not that node's; correct node_name, or remove it")
	}
	if pki.WeakSignature(chain[0]) {
		return errors.New("certificate " + pki.Name(chain[0]) + " was signed with " + chain[0].SignatureAlgorithm.String() + ", which API servers reject; have it signed again over SHA-256")
	}
	if issuer != nil && issuer.Certs != nil && issuer.Certs.Anchor(chain) == nil {
		return errors.New("certificate " + pki.Name(chain[0]) + " was not signed by CA " + pki.Name(issuer.Certs[0]) +
			"; give its issuer as ca, append any intermediates to it, and set trusted_ca_pem if the server has another CA")
	}
	return nil
}

func (k *kubeconfigIdentity) title() string {
	return describe(k.Profile.ValueString(), "kubeconfig", k.NodeName, k.User, childString(k.ServiceAccount, "name"))
}
