package change

import (
	"cmp"
	"crypto"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// With keys on nodes, the control planes alone hold the service-account keys. During a rotation each has
// the old and the new one in a file named after its generation, and the one that signs in sa.key too.
// So the nodes always say which key is which, whatever the state has lost.

// GivenTokenKeys are the service-account keys that the module has.
type GivenTokenKeys struct {
	// ByGeneration are the public halves of those that may sign.
	ByGeneration map[int64]input.Maybe[crypto.PublicKey]
	// Older ones only verify.
	Older input.Maybe[[]crypto.PublicKey]
}

// TokenKeyPlan is what every control plane should hold at a step. In the zero plan nothing is known.
type TokenKeyPlan struct {
	// ByGeneration has an entry for each generation that is trusted. It is nil for a key that is yet to be made, or to be known.
	ByGeneration map[int64]crypto.PublicKey
	// ToMake are the generations whose keys a control plane has to make.
	ToMake []int64
	// Trusted begins with the one that signs. It is nil while any is missing.
	Trusted []crypto.PublicKey
	// Abandoned are the IDs of keys from a rotation that was given up before they signed.
	Abandoned []string
}

// IDs are those of Trusted.
func (p TokenKeyPlan) IDs() input.Maybe[[]string] {
	return input.Maybe[[]string]{Value: tokenKeyIDs(p.Trusted), Unknown: p.Trusted == nil}
}

func generationPath(l layout.Layout, generation int64) string {
	return fmt.Sprintf("%s-generation-%d.key", strings.TrimSuffix(l.AccountKey.Path, ".key"), generation)
}

// TokenKeyPaths are the files in which a control plane may have a service-account key, around a step.
func TokenKeyPaths(l layout.Layout, step renewal.Step) []string {
	paths := []string{l.AccountKey.Path}
	for generation := max(0, step.Generation()-1); generation <= step.Generation()+1; generation++ {
		paths = append(paths, generationPath(l, generation))
	}
	return paths
}

// tokenKeySurvey is what the control planes hold.
type tokenKeySurvey struct {
	Cluster
	layout layout.Layout
	states []*node.State
}

// halves lists the different keys that they have at a path.
func (s tokenKeySurvey) halves(path string) []crypto.PublicKey {
	var keys []crypto.PublicKey
	for _, state := range s.states {
		if key := state.PublicHalf(path); key != nil && !hasKey(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func hasKey(keys []crypto.PublicKey, key crypto.PublicKey) bool {
	return slices.ContainsFunc(keys, func(other crypto.PublicKey) bool { return pki.SameKey(other, key) })
}

// trustedByAll lists the keys in every sa.pub.
func (s tokenKeySurvey) trustedByAll() (common []crypto.PublicKey) {
	seen := false
	for _, state := range s.states {
		switch keys := state.PublicKeys(s.layout.AccountPublicKeys.Path); {
		case keys != nil && !seen:
			common, seen = keys, true
		case keys != nil:
			common = slices.DeleteFunc(common, func(key crypto.PublicKey) bool { return !hasKey(keys, key) })
		}
	}
	return common
}

// PlanTokenKeys goes by the control planes that have joined, or by all while none has. With formed, a cluster
// has existed, so that a key which none of them has is lost.
func PlanTokenKeys(c Cluster, given GivenTokenKeys, controlPlanes []*node.State, formed bool) (TokenKeyPlan, Refusals) {
	survey := tokenKeySurvey{Cluster: c, layout: controlPlanes[0].Layout, states: controlPlanes}
	plan, generations := TokenKeyPlan{ByGeneration: map[int64]crypto.PublicKey{}}, cluster.TrustedGenerations(c.Step)
	complete := !given.Older.Unknown
	for _, generation := range generations {
		key, found := given.ByGeneration[generation]
		if !found {
			var refusals Refusals
			if key.Value, refusals = survey.find(generation, generations, formed); refusals != nil {
				return TokenKeyPlan{}, refusals
			}
		}
		switch {
		case key.Value != nil || key.Unknown:
		// A cluster that begins in the phase sign has no older key.
		case generation != generations[0] && !c.Step.BeginsRotation():
			continue
		default:
			plan.ToMake = append(plan.ToMake, generation)
		}
		plan.ByGeneration[generation], complete = key.Value, complete && key.Value != nil
	}
	further, newest := survey.trustedByAll(), c.Step.Generation()
	if !c.Step.Rotating() && survey.halves(generationPath(survey.layout, newest-1)) != nil {
		further = nil // a rotation ends
	}
	abandoned := survey.halves(generationPath(survey.layout, newest+1))
	plan.Abandoned = tokenKeyIDs(abandoned)
	if complete {
		further = slices.DeleteFunc(further, func(key crypto.PublicKey) bool { return hasKey(abandoned, key) })
		plan.Trusted = inOrder(plan.ByGeneration[generations[0]], slices.Concat(further, given.Older.Value, slices.Collect(maps.Values(plan.ByGeneration))))
	}
	return plan, nil
}

// find is nil for a generation whose key has to be made.
func (s tokenKeySurvey) find(generation int64, generations []int64, formed bool) (crypto.PublicKey, Refusals) {
	path := generationPath(s.layout, generation)
	keys := s.halves(path)
	if keys == nil && generation == generations[0] {
		if s.Step.Rotating() && !s.Step.BeginsRotation() && s.halves(generationPath(s.layout, generations[1])) != nil {
			return nil, Refusals{{Cause: fmt.Sprintf(`no control plane has the new service-account key in %s any more; apply phase = "trust" again, which makes another`, path)}}
		}
		if path, keys = s.layout.AccountKey.Path, s.halves(s.layout.AccountKey.Path); keys == nil && formed {
			return nil, s.lost()
		}
	}
	if len(keys) > 1 {
		return nil, Refusals{{Cause: fmt.Sprintf("the control planes have different keys in %s, so that some would refuse the others' tokens; copy the right one to all", path)}}
	}
	return append(keys, nil)[0], nil
}

// lost returns the refusal about a lost key, or nil once the user has accepted a new key.
func (s tokenKeySurvey) lost() Refusals {
	id := TokenKeyKind.Of(cmp.Or(append(tokenKeyIDs(s.trustedByAll()), "lost")...))
	if s.Accept.Allows(id) {
		return nil
	}
	return Refusals{{ID: id, Cause: fmt.Sprintf("every copy of the service-account key is lost: no control plane has a %s that openssl can read, and the state never had it. "+
		"Put it back on one control plane from a backup. Or have the rollout make a new one; if %s is gone too, every pod must then be restarted", s.layout.AccountKey.Path, s.layout.AccountPublicKeys.Path)}}
}

// inOrder sorts the keys as a bundle does: the signer first, and then the others by their PEM.
func inOrder(signer crypto.PublicKey, others []crypto.PublicKey) []crypto.PublicKey {
	byText := map[string]crypto.PublicKey{}
	for _, key := range others {
		if text, err := pki.EncodePublicKeys(key); err == nil && !pki.SameKey(key, signer) {
			byText[text] = key
		}
	}
	keys := []crypto.PublicKey{signer}
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		keys = append(keys, byText[text])
	}
	return keys
}

// tokenKeyFiles are a control plane's. What the plan does not know yet has an unknown Digest.
func (w Wanted) tokenKeyFiles(places map[string]File) []File {
	plan, generations := w.TokenKeyPlan, cluster.TrustedGenerations(w.Step)
	public, signer := places[w.Layout.AccountPublicKeys.Path], places[w.Layout.AccountKey.Path]
	public.Digest, signer.Digest, signer.tokenKey = input.Unknown[string](), input.Unknown[string](), plan.ByGeneration[generations[0]]
	if plan.Trusted != nil {
		public.Content, _ = pki.EncodePublicKeys(plan.Trusted...) // they were read from PEM
		public.Digest = input.Known(node.Digest(public.Content))
	}
	files := []File{public, signer}
	for _, generation := range generations {
		if key, held := plan.ByGeneration[generation]; held && w.Step.Rotating() {
			spare := signer
			spare.File, spare.tokenKey, spare.isSpare = layout.File{Path: generationPath(w.Layout, generation), Mode: layout.SecretMode}, key, true
			files = append(files, spare)
		}
	}
	return files
}

// SpreadTokenKeys gives a control plane the service-account keys, and has it trust none that it did not.
// Carried out on all of them first, it leaves no moment at which a trusted key has one copy.
func SpreadTokenKeys(w Wanted, s *node.State) Decision {
	d := newDraft(w, s)
	for _, file := range d.Files {
		if file.isSpare || file.tokenKey != nil && !s.Joined(w.Role) {
			d.writeFile(file)
		}
	}
	if d.TokenKeyWrites == nil {
		return Decision{}
	}
	d.change("token keys", "missing")
	return d.partial()
}
