package credential

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Root identifies a root of trust: a CA's key, or the service-account key.
type Root struct {
	KeyHash input.Maybe[string]
	// Further are the hashes of the keys that only verify.
	Further []string
	// Subject is a CA's, by which certificates name it.
	Subject input.Maybe[string]
}

// Roots are a cluster's by name, such as "cluster/0". What stands before the slash is the
// root's purpose, and what follows it its generation.
type Roots map[string]Root

// CompareRoots says, one sentence each, how nodes that hold the recorded roots would lose
// their trust in the wanted ones. A generation may come or go while another of its purpose stays.
func CompareRoots(recorded, wanted Roots) []string {
	purpose := func(name string) string {
		before, _, _ := strings.Cut(name, "/")
		return before
	}
	continues := map[string]bool{}
	for name := range recorded {
		if _, stays := wanted[name]; stays {
			continues[purpose(name)] = true
		}
	}
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		have := recorded[name]
		switch want, stays := wanted[name]; {
		case !stays && continues[purpose(name)]:
		case !stays:
			changes = append(changes, name+" would be removed, and no node trusts its successor")
		case want.KeyHash.Unknown:
			changes = append(changes, name+" would get a key that is not known until apply")
		case want.KeyHash != have.KeyHash:
			changes = append(changes, name+" would get another key")
		case slices.ContainsFunc(have.Further, func(hash string) bool { return !slices.Contains(want.Further, hash) }):
			changes = append(changes, name+" would lose one of its older keys, and with it the tokens which that key signed")
		case want.Subject.Value != "" && have.Subject.Value != "" && want.Subject != have.Subject:
			changes = append(changes, fmt.Sprintf("%s would keep its key, but its subject %q would become %q, which no certificate names as its issuer", name, have.Subject.Value, want.Subject.Value))
		}
	}
	return changes
}
