package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// KeyPlace is where a root's private key is: one of these, or a key store's URI.
type KeyPlace string

// The places that are no store. A record from before places were kept has the empty one.
const (
	KeyInState       KeyPlace = "state"
	KeyInExistingCAs KeyPlace = "existing_cas"
	KeyInSigningKeys KeyPlace = "signing_keys"
	KeyNowhere       KeyPlace = "nowhere"
)

func (p KeyPlace) isOutsideState() bool { return p != "" && p != KeyInState && p != KeyNowhere }

// RootKey is the key of a root of trust.
type RootKey struct {
	// Hash is that of its public half.
	Hash  input.Maybe[string]
	Place input.Maybe[KeyPlace]
}

// RootsPlan is the roots that the module is to have, beside those of its last apply.
type RootsPlan struct {
	Rotation Rotation
	Wanted   map[RootName]RootKey
	// Recorded is empty on a first apply.
	Recorded map[RootName]RootKey
	// RetiredHashes are the keys of all generations that rotations have ended.
	RetiredHashes []string
	// IsNewCluster matters only without a record, where it tells a new cluster from a takeover.
	IsNewCluster bool
	// OthersRunEtcd keeps the etcd CA through every rotation, unless they change it.
	OthersRunEtcd    bool
	AllowTrustChange bool
}

// Check says what the plan would do wrong with the roots' keys. That no key changes outside a
// rotation is for credential.CompareRoots to say.
func (p RootsPlan) Check() (refusals, warnings []string) {
	for _, name := range p.names() {
		for _, check := range []func(RootName) string{p.keyLeavesState, p.keyEntersState, p.keyIsReused, p.keptKeyDiffers} {
			if refusal := check(name); refusal != "" {
				refusals = append(refusals, refusal)
			}
		}
		switch refusal, warning := p.keyServesTwice(name); {
		case refusal != "":
			refusals = append(refusals, refusal)
		case warning != "":
			warnings = append(warnings, warning)
		}
	}
	return refusals, warnings
}

// NeedsProof reports whether the place of a root's key has yet to show that it signs with that key.
func (p RootsPlan) NeedsProof(name RootName) bool { return p.Wanted[name] != p.Recorded[name] }

// Retiring lists the recorded roots that a rotation ends with this plan. A generation that is
// given up by going back from trust is not among them: it has signed nothing, and may come again.
func (p RootsPlan) Retiring() []RootName {
	return slices.DeleteFunc(sortedRootNames(p.Recorded), func(name RootName) bool { return name.Generation >= oldestGeneration(p.Rotation.Step) })
}

func (p RootsPlan) names() []RootName { return sortedRootNames(p.Wanted) }

func sortedRootNames(roots map[RootName]RootKey) []RootName {
	return slices.SortedFunc(maps.Keys(roots), func(a, b RootName) int {
		return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Purpose, b.Purpose))
	})
}

// isNew reports whether no apply has accepted the root's key under that name.
func (p RootsPlan) isNew(name RootName) bool {
	recorded, found := p.Recorded[name]
	return !found || recorded.Hash != p.Wanted[name].Hash
}

// joinsRotation reports whether the root is new, and is to follow one that nodes have.
func (p RootsPlan) joinsRotation(name RootName) bool {
	_, follows := p.Wanted[name.predecessor()]
	return follows && p.isNew(name)
}

func (p RootsPlan) sameKey(a, b RootName) bool {
	hash, known := p.Wanted[a].Hash.Get()
	return known && p.Wanted[b].Hash == input.Known(hash)
}

func (p RootsPlan) keyLeavesState(name RootName) string {
	if p.Recorded[name].Place.Value != KeyInState {
		return ""
	}
	switch place, known := p.Wanted[name].Place.Get(); {
	case !known:
		return fmt.Sprintf("the key of %s would leave the state for a place that is not known until apply, so the plan cannot check that it is there; first apply what its entry comes from with -target", name)
	case place == KeyNowhere && !p.AllowTrustChange:
		return fmt.Sprintf("the only key of %s would leave the state, and existing_cas[%q] gives no other; add its private_key_pem or key_uri there", name, name.Entry())
	}
	return ""
}

func (p RootsPlan) keyEntersState(name RootName) string {
	key, old := p.Wanted[name], name.predecessor()
	// If there is no record but the key is known, an earlier release made it, which kept no record.
	isMade := len(p.Recorded) > 0 || key.Hash.Unknown
	if _, recorded := p.Recorded[name]; recorded || !isMade || !p.joinsRotation(name) || key.Place != input.Known(KeyInState) || p.Rotation.NewKeysInState {
		return ""
	}
	for _, place := range []KeyPlace{p.Wanted[old].Place.Value, p.Recorded[old].Place.Value} {
		if !place.isOutsideState() {
			continue
		}
		variable := "ca_key_uris"
		if place == KeyInExistingCAs || place == KeyInSigningKeys {
			variable = string(place)
		}
		return fmt.Sprintf("the key of %s is in %s, and that of %s would be made in the state; add the entry %q to %s, with a new key. "+
			"If the state is where you want it, set new_keys_in_state = true in ca_rotation", old, place, name, name.Entry(), variable)
	}
	return ""
}

func (p RootsPlan) keyIsReused(name RootName) string {
	hash, known := p.Wanted[name].Hash.Get()
	isKept := slices.Contains(p.Rotation.Keep, name.Purpose) || p.OthersRunEtcd && name.Purpose == string(profile.EtcdCA)
	if !known || !p.joinsRotation(name) || isKept && p.sameKey(name, name.predecessor()) {
		return ""
	}
	const harm = "so the rotation would not retire that key; give the entry %q a new key"
	if p.sameKey(name, name.predecessor()) {
		return fmt.Sprintf("%s has the key of %s, "+harm+". If that CA is meant to stay, add keep = [%q] to ca_rotation", name, name.predecessor(), name.Entry(), name.Purpose)
	}
	for _, other := range p.names() {
		if other.Generation < name.Generation && p.sameKey(name, other) {
			return fmt.Sprintf("%s has the key of %s, "+harm, name, other, name.Entry())
		}
	}
	if slices.Contains(p.RetiredHashes, hash) {
		return fmt.Sprintf("%s has a key that an earlier rotation retired, and all that it signed would be valid again; give the entry %q a new key", name, name.Entry())
	}
	return ""
}

func (p RootsPlan) keptKeyDiffers(name RootName) string {
	key, old := p.Wanted[name], name.predecessor()
	// A key that the module is about to make is unknown, but certain to differ.
	mayBeSame := p.sameKey(name, old) || p.Wanted[old].Hash.Unknown || key.Hash.Unknown && key.Place != input.Known(KeyInState)
	switch {
	case !slices.Contains(p.Rotation.Keep, name.Purpose) || !p.joinsRotation(name) || mayBeSame:
		return ""
	case p.Wanted[old].Place == input.Known(KeyInState):
		return fmt.Sprintf("ca_rotation keeps %q, but %s would get a new key; give the cert_pem and private_key_pem of %s, from the output cas, as existing_cas[%q]", name.Purpose, name, old, name.Entry())
	}
	return fmt.Sprintf("ca_rotation keeps %q, but %s would get another key than %s; give the entry %q what %q has", name.Purpose, name, old, name.Entry(), old.Entry())
}

// keyServesTwice refuses two CAs that share a key. For a running cluster it only warns, since that needs the module to rotate them apart.
func (p RootsPlan) keyServesTwice(name RootName) (refusal, warning string) {
	for _, ca := range profile.CAs() {
		other := RootName{string(ca.Name), name.Generation}
		if other == name {
			break
		}
		if name.Purpose == AccountKeyPurpose || !p.sameKey(name, other) {
			continue
		}
		harm := "whoever has a certificate of either can read and write all of etcd"
		if other.Purpose == string(profile.ClusterCA) && name.Purpose == string(profile.FrontProxyCA) {
			harm = "an ordinary client's certificate can pass for the proxy's, which may speak for any user"
		}
		fault := fmt.Sprintf("%s and %s have the same key, so %s", other, name, harm)
		isTakenOver := len(p.Recorded) == 0 && !p.IsNewCluster && name.Generation == oldestGeneration(p.Rotation.Step)
		switch {
		case (p.isNew(name) || p.isNew(other)) && !isTakenOver:
			return fmt.Sprintf("%s; give %q a CA of its own", fault, name.Entry()), ""
		case name.Generation == p.Rotation.Step.Generation():
			return "", fault + ". A rotation ends that, since it gives each CA a key of its own; set ca_rotation"
		}
	}
	return "", ""
}
