package provider

import (
	"context"
	"crypto"
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

const (
	keyURIArgument    = credential.KeyURIArgument
	issuerURIArgument = "ca." + keyURIArgument

	keyURIForms = "`hashivault://`, `openbao://`, `awskms://`, `gcpkms://` or `azurekms://`"
)

// environment is what resources take from outside their configuration.
type environment struct {
	clock Clock
	// stores is nil while the provider's settings are not known.
	stores    *atomic.Pointer[keystore.Stores]
	refreshed *refreshLog
}

// storeKey is the argument by which a resource's own key is in a store.
type storeKey struct {
	KeyURI types.String `tfsdk:"key_uri"`
}

// wantKeyURI comes after the other arguments that may give the key. An unknown one may still turn
// out to be null, so it conflicts with nothing.
func (k storeKey) wantKeyURI(w *credential.Wanted, r *report) {
	switch {
	case k.KeyURI.IsNull(), k.KeyURI.IsUnknown() && w.Key.Argument != "":
	case !w.Key.Given.Value.IsZero():
		r.refuse(keyURIArgument, "the key is given twice; remove %s to use the store's, or %s to use that one", w.Key.Argument, keyURIArgument)
	default:
		w.Key.Argument, w.Key.Given.Unknown, w.Key.URI.Unknown = keyURIArgument, false, k.KeyURI.IsUnknown()
		w.Key.URI.Value, w.Key.IsIssuer = readKeyURI(k.KeyURI, keyURIArgument, r)
	}
}

func (k storeKey) storedURI() string {
	uri, _ := readKeyURI(k.KeyURI, keyURIArgument, &report{})
	return uri
}

// readKeyURI returns the canonical form, which is empty while the value is null or unknown.
func readKeyURI(value types.String, attribute string, r *report) (canonical string, isIssuer bool) {
	if !given(value) {
		return "", false
	}
	uri, err := keystore.ParseURI(value.ValueString())
	if !r.check(attribute, err) {
		return "", false
	}
	return uri.String(), uri.IsIssuer()
}

// openKeys asks the stores for the keys that wanted names, and puts them into it.
func (e environment) openKeys(ctx context.Context, w *credential.Wanted, stored *credential.Stored, r *report) {
	if w.Key.URI.Value != "" {
		e.openOwnKey(ctx, w, stored, r)
	}
	if w.IssuerURI == "" {
		return
	}
	key, err := e.openIssuer(ctx, *w)
	if err == nil && w.Kind.Value == credential.CA {
		err = key.RefusesCAs
	}
	if r.checkStore(issuerURIArgument, err) {
		w.Issuer.Value = &pki.Issuer{Certs: w.Issuer.Value.Certs, Authority: key.Authority}
	}
}

func (e environment) openIssuer(ctx context.Context, w credential.Wanted) (keystore.Key, error) {
	var pin crypto.PublicKey
	if !w.Issuer.Unknown {
		pin = w.Issuer.Value.Certs[0].PublicKey
	}
	return e.open(ctx, w.IssuerURI, pin)
}

// checkIssuerGives refuses, in the plan, a life that an issuer in a store would cut short.
func (e environment) checkIssuerGives(ctx context.Context, w credential.Wanted, life time.Duration, r *report) {
	if w.IssuerURI == "" || life <= 0 {
		return
	}
	key, err := e.openIssuer(ctx, w)
	if err == nil {
		err = key.CheckLife(life)
	}
	r.checkStore(issuerURIArgument, err)
}

// openOwnKey stays with the version that is stored. Only another URI may mean another key.
func (e environment) openOwnKey(ctx context.Context, w *credential.Wanted, stored *credential.Stored, r *report) {
	pin := stored.Public()
	key, err := e.open(ctx, w.Key.URI.Value, pin)
	if errors.Is(err, keystore.ErrOtherKey) && w.Key.URI.Value != stored.KeyURI {
		key, err = e.open(ctx, w.Key.URI.Value, nil)
	}
	if r.checkStore(keyURIArgument, err) {
		w.Key.Signer = key.Signer
		if key.Certs != nil {
			w.Key.Certificate = key.Certs[0]
		}
	}
}

func (e environment) open(ctx context.Context, text string, pin crypto.PublicKey) (keystore.Key, error) {
	stores := e.stores.Load()
	if stores == nil {
		return keystore.Key{}, errors.New("the provider's settings are not known until apply, so the plan cannot check the key store before it replaces something; first apply what they come from with -target")
	}
	uri, err := keystore.ParseURI(text)
	if err != nil {
		return keystore.Key{}, err
	}
	return stores.Open(ctx, uri, pin)
}

// checkStore has one summary for all, since one fault of a store meets every certificate.
func (r *report) checkStore(attribute string, err error) bool {
	if err != nil {
		r.AddAttributeError(attributePath(attribute), "Cannot use the key in "+attribute, err.Error()+".\n\n"+
			"Nothing was changed for this resource. "+destroyAdvice)
	}
	return err == nil
}
