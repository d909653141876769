package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Progress is how far a cluster's rotations have come.
type Progress struct {
	Step renewal.Step
	// OldKeysGone is set in a phase sign that was reached from finish, which destroyed the older
	// generation's keys. Nodes then trust that generation by its recorded public halves.
	OldKeysGone bool
	// Walks says that a rollout takes the nodes through the phases between two steps, as it does with keys on nodes.
	Walks bool
}

// To is the progress after a step, and an error if that step cannot follow.
func (p Progress) To(step renewal.Step) (Progress, error) {
	distance := step.After(p.Step)
	next := Progress{Step: step}
	// Set this even if the step is refused, so that the plan does not create the older generation again.
	next.OldKeysGone = step.Rotating() && step.Generation() == p.Step.Generation() && (p.OldKeysGone || !p.Step.Rotating())
	switch {
	// The nodes may be at any phase of the rotation, and the rollout refuses one that they have passed.
	case p.Walks && step.Generation() == p.Step.Generation(), p.Walks && !p.Step.Rotating() && step.Generation() == p.Step.Generation()+1:
		return next, nil
	case next.OldKeysGone && step.BeginsRotation():
		return next, fmt.Errorf("the keys of generation %d were destroyed at finish, and in phase trust they would have to sign; apply %s instead", step.Generation()-1, step.Towards(finishOf(step)))
	case next.OldKeysGone && distance == -1:
		return next, nil
	}
	return next, step.CheckAfter(p.Step)
}

// CheckWalk refuses to skip a phase if the nodes could be left with keys that nobody has, or others with old keys for tokens.
// entries are as in FirstApply.
func (p Progress) CheckWalk(step renewal.Step, entries map[string][]string, hasIssuer bool) error {
	next := p.Step.Towards(step)
	if step.After(p.Step) <= 1 {
		return nil
	}
	if hasIssuer {
		return fmt.Errorf("with service_account_issuer, others must have fetched the new key before it signs, so a rotation cannot be one apply; apply %s first, and publish the rollout's oidc", next)
	}
	var unsaved []string
	for _, ca := range profile.CAs() {
		if name := (RootName{string(ca.Name), step.Generation()}); next.BeginsRotation() && !(FirstApply{Entries: entries}).gives(name) {
			unsaved = append(unsaved, name.Entry())
		}
	}
	if unsaved != nil {
		return fmt.Errorf("the keys of %s would be made in this apply, and would be lost if Terraform were killed after the nodes had begun to use them; apply %s first, which saves them, or give them in ca_key_uris or signing_keys",
			input.List(unsaved), next)
	}
	return nil
}

func finishOf(step renewal.Step) renewal.Step {
	finish, _ := renewal.NewStep(step.Generation(), renewal.Step{}.Phase()) // the step's generation is a valid one
	return finish
}

// DateOlderKeys gives each of service_account_public_keys, by its ID, the generation with which
// it stops being trusted. A key that is new to recorded joins the oldest that is trusted now.
func DateOlderKeys(ids []string, recorded map[string]int64, step renewal.Step) (generations map[string]int64, trusted []string) {
	generations = map[string]int64{}
	for _, id := range ids {
		generation, known := recorded[id]
		if !known {
			generation = oldestGeneration(step)
		}
		if generations[id] = generation; generation >= oldestGeneration(step) {
			trusted = append(trusted, id)
		}
	}
	return generations, trusted
}

// FirstApply is what the module is given on a state that does not have it yet.
type FirstApply struct {
	Step renewal.Step
	// Running says that init_node is null, so that nodes have their roots already.
	Running          bool
	AllowTrustChange bool
	// Entries are the keys of the variables that give CAs or their keys, by the variable's name.
	Entries       map[string][]string
	HasAccountKey bool
	// KeysOnNodes says that the nodes' own service-account key serves.
	KeysOnNodes bool
}

// NewRootsSummary is the phrase under which the runbooks list a lost state.
const NewRootsSummary = "No running node will trust the new roots"

// Check refuses a first apply that would pass over a root which the user gave, or make one that nodes have already.
func (f FirstApply) Check() error {
	if err := f.checkUnusedEntries(); err != nil {
		return err
	}
	if !f.Running || f.AllowTrustChange {
		return nil
	}
	oldest := oldestGeneration(f.Step)
	var missing []string
	for _, ca := range profile.CAs() {
		if name := (RootName{string(ca.Name), oldest}); !f.gives(name) {
			missing = append(missing, name.Entry())
		}
	}
	// Nothing gives a later generation's service-account key, so no takeover begins at one.
	isTakeover := (oldest == 0 || f.KeysOnNodes) && len(f.Entries["existing_cas"]) > 0
	const cause = "init_node is null, so the cluster counts as running, but the state has none of its roots. " + NewRootsSummary
	const otherwise = "If the module was renamed, add a moved block from its old address. If the state is lost, follow the runbook \"The state is lost\". " +
		"For a new cluster, set init_node. To go ahead all the same, set allow_trust_change = true for one apply"
	switch {
	case missing == nil && (oldest == 0 && f.HasAccountKey || f.KeysOnNodes):
		return nil
	case isTakeover && missing == nil:
		return errors.New(cause + ": this plan would make a service-account key, and every pod's token would stop working. " +
			"To take the cluster over, give its sa.key in service_account_key_pem.\n\n" + otherwise)
	case isTakeover && f.KeysOnNodes:
		return fmt.Errorf("%s: this plan would make the CAs %s. To take the cluster over, give them in existing_cas.\n\n%s", cause, input.List(missing), otherwise)
	case isTakeover:
		return fmt.Errorf("%s: this plan would make the CAs %s. To take the cluster over, give them in existing_cas, and its sa.key in service_account_key_pem.\n\n%s", cause, input.List(missing), otherwise)
	}
	return errors.New(cause + " that this plan would make.\n\n" + otherwise)
}

func (f FirstApply) gives(name RootName) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.Entries)), func(keys []string) bool { return slices.Contains(keys, name.Entry()) })
}

// checkUnusedEntries allows an entry for a later generation only if the current generation has one too.
func (f FirstApply) checkUnusedEntries() error {
	trusted := TrustedGenerations(f.Step)
	for _, variable := range slices.Sorted(maps.Keys(f.Entries)) {
		for _, key := range f.Entries[variable] {
			name, _ := ParseRootName(key)
			if newest := (RootName{name.Purpose, f.Step.Generation()}); !slices.Contains(trusted, name.Generation) && !f.gives(newest) {
				return fmt.Errorf("%s has %q, but this cluster begins at generation %d, so that entry would be ignored and the CA's key made in the state; rename the entry to %q",
					variable, key, newest.Generation, newest.Entry())
			}
		}
	}
	if f.HasAccountKey && !slices.Contains(trusted, 0) {
		return fmt.Errorf("service_account_key_pem is the key of generation 0, but this cluster begins at generation %d, so that key would be ignored; "+
			"remove ca_rotation, and the generations' numbers from the CAs' entries", f.Step.Generation())
	}
	return nil
}
