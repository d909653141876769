package credential

import "github.com/k8spki/terraform-provider-k8spki/internal/pki"

const startOver = "to start over with a new key on purpose, run `terraform taint` on the resource"

// keyChanged compares the key that would be used with the stored public half. A root's key is
// never made anew because something is wrong with it.
func keyChanged(s checkInput) findings {
	if !s.holds(Leaf, CA, Request, AccountKey) {
		return nil
	}
	key := s.want.Key
	switch wrong := key.public() != nil && !pki.SameKey(key.public(), s.have.Public); {
	case wrong && s.stored.Adopted:
		return refusal(key.Argument, "this is not the key of what was imported or moved; give the key that belongs to it")
	case wrong && key.Argument == WriteOnlyKeyArgument:
		return refusal(key.Argument, "this is not the key whose public half is in state; give that key, or %s", startOver)
	case wrong:
		return reason(key.Argument, "%s is another key", key.Argument)
	case key.IsUnknown() && key.Argument != WriteOnlyKeyArgument && !s.stored.Adopted:
		return unknown(key.Argument)
	case key.Argument != "" || s.have.keyDamage == nil:
		return nil
	case s.stored.KeyURI != "" && s.isRoot():
		return refusal(KeyURIArgument, "the key is in %s, and nothing else gives it; put key_uri back, or %s", s.stored.KeyURI, startOver)
	case s.stored.KeyURI != "":
		return reason(KeyURIArgument, "the key is no longer to be in a key store")
	case !s.isRoot():
		return reason(StoredKeyArgument, "%s", s.have.keyDamage)
	case s.stored.KeyPEM == nil && !s.is(Request):
		return refusal(StoredKeyArgument, "the key is neither in state nor in the configuration; set %s or %s to the key that is in use, "+
			"and let no ignore_changes cover it", StoredKeyArgument, WriteOnlyKeyArgument)
	}
	return damagedRoot(StoredKeyArgument, s.have.keyDamage)
}

func damagedRoot(attribute string, err error) findings {
	return refusal(attribute, "%s.\n\nIt is not replaced, because nothing in the cluster would trust a new one. Restore an earlier version of the state; "+
		"or run `terraform state rm` on the resource and import it again, with the files from a control plane or a backup; or, %s", err, startOver).
		titled("Damaged " + attribute + " in state")
}

func algorithmChanged(s checkInput) findings {
	if !s.holds(Leaf, CA, Request, AccountKey) {
		return nil
	}
	key, have := s.want.Key, pki.AlgorithmOf(s.have.Public)
	switch differs := key.Algorithm.Value != "" && key.Algorithm.Value != have; {
	case differs && s.stored.Adopted:
		return refusal(algorithmArgument, "the imported key is %s, not %s; remove key_algorithm, or set it to %[1]q", have, key.Algorithm.Value)
	case key.Argument != "" || s.stored.Adopted:
		return nil
	case s.want.Key.Algorithm.Unknown:
		return unknown(algorithmArgument)
	case differs:
		return reason(algorithmArgument, "key algorithm changed: %s to %s", have, key.Algorithm.Value)
	case key.Algorithm.Value == "" && have != key.DefaultAlgorithm:
		return note("key_algorithm is not set, so the key changes from %s to the default of %s.", have, key.DefaultAlgorithm).on(Replace)
	}
	return nil
}
