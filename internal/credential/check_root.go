package credential

import (
	"crypto"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// keyHangsOnUnknown refuses a plan that could not say whether a root's key stays. A
// replacement would destroy the key before the value is known, perhaps for nothing.
func keyHangsOnUnknown(s checkInput) findings {
	refuse := func(argument string) findings {
		return refusal(argument, "%s is not known until apply, and whether the key stays depends on it; write the value out, "+
			"or first apply what it comes from with -target", argument).on(Update, Replace)
	}
	switch {
	case s.holdsCARequest() && s.want.awaits("profile"):
		return refuse("profile")
	case s.want.Key.Algorithm.Unknown && s.want.Key.Argument == "" && (s.meansToKeepKey() || s.holds(AccountKey)):
		return refuse(algorithmArgument)
	case s.want.Key.Keep.Unknown && s.holds(CA):
		return refuse("keep_key")
	case s.want.Early.Unknown && s.holds(CA) && !s.meansToKeepKey():
		return refuse("early_renewal")
	}
	return nil
}

// protected goes by the stored value too, so that lifting the protection takes an apply of its own.
func protected(s checkInput) findings {
	if !s.want.Protected && !s.stored.Protected {
		return nil
	}
	remedy := "undo the change"
	if s.is(CA) && !s.want.Key.Keep.Value {
		remedy = "remove keep_key = false to renew in place, " + remedy
	}
	return refusal("deletion_protection", "deletion_protection forbids replacing the %s; %s, or first apply deletion_protection = false on its own", s.label(), remedy).
		titled("Protected " + s.want.Title).on(Replace)
}

// rootChanges tells the user what a new certificate or key would mean for the cluster.
func rootChanges(s checkInput) findings {
	const newTrust = "every node's trust changes, and every certificate under it is replaced"
	switch {
	case s.holds(AccountKey):
		return note("Every token that the old key signed stops working. To change a running cluster's key, rotate it instead.")
	case s.holdsCARequest() && s.keepsKey():
		return note("The key stays, so a CA certificate that was signed for the old request keeps working.")
	case s.holdsCARequest():
		return note("This makes a new key: a CA certificate that was signed for the old request can then issue nothing.")
	case !s.holds(CA):
		return nil
	case s.keepsKey() && len(s.subjectDrift()) > 0:
		return note("The key stays, but certificates name their issuer: under a new subject, every node's trust changes.")
	case s.keepsKey():
		return note("The key stays, so old and new certificates verify against the old and the new CA alike.")
	case s.want.Key.Keep.Value && s.want.Key.IsUnknown():
		return note("This makes a new CA despite keep_key, with a key that is not known yet. If that key differs from the present one, %s. "+
			"To see the key first, apply what it comes from with -target.", newTrust)
	case s.want.Key.Keep.Value:
		return note("This makes a new CA despite keep_key: %s. To change a running cluster's CA, rotate it instead.", newTrust)
	}
	return note("This makes a new CA: %s. Remove keep_key = false to renew it in place with the same key.", newTrust)
}

// accountKeysGo warns when the key that signs stays, and one that only verified does not.
func accountKeysGo(s checkInput) findings {
	if !s.holds(AccountKey) || s.want.Key.Given.Value.IsZero() {
		return nil
	}
	for _, old := range s.have.Further {
		if !slices.ContainsFunc(s.want.Key.Further, func(key crypto.PublicKey) bool { return pki.SameKey(key, old) }) {
			return warning("An older key leaves the "+s.label(), "%s no longer holds it, so every token that it signed stops working.", s.want.Key.Argument).on(Keep)
		}
	}
	return nil
}
