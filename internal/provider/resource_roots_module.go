package provider

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// rootsMemory is what k8spki_roots keeps for the cluster module alone: where each key is, and what rotations have ended.
type rootsMemory struct {
	Module        types.Dynamic `tfsdk:"module"`
	KeyPlaces     types.Map     `tfsdk:"key_places"`
	PublicHalves  types.Map     `tfsdk:"public_halves"`
	Retired       types.Map     `tfsdk:"retired"`
	RetiredKeyIDs types.List    `tfsdk:"retired_key_ids"`
	RetiredHashes types.List    `tfsdk:"retired_key_hashes"`
}

type rootsModule struct {
	Generation     types.Int64  `tfsdk:"generation"`
	Phase          types.String `tfsdk:"phase"`
	Keep           types.List   `tfsdk:"keep"`
	NewKeysInState types.Bool   `tfsdk:"new_keys_in_state"`
	OldKeysGone    types.Bool   `tfsdk:"old_keys_gone"`
	IsNewCluster   types.Bool   `tfsdk:"new_cluster"`
	KeysOnNodes    types.Bool   `tfsdk:"keys_on_nodes"`
	OthersRunEtcd  types.Bool   `tfsdk:"others_run_etcd"`
}

func rootsMemoryAttributes() attributes {
	return attributes{
		"module":             strict(rootsModuleDeclaration()),
		"key_places":         mapOutput("With `module`, by root: `state`, `existing_cas`, `signing_keys`, `nowhere` or a key store's URI."),
		"public_halves":      mapOutput("With `module`, by root: a CA's certificate, or else the public keys."),
		"retired":            mapOutput("With `module`: the `public_halves` of the generation that the last rotation ended, until the next one begins."),
		"retired_key_ids":    listOutput("With `module`: the IDs of the service-account keys in `retired`."),
		"retired_key_hashes": listOutput("With `module`: the hashes of all keys that rotations have ended."),
	}
}

func rootsModuleDeclaration() schema.Attribute {
	const asRotation = "As in the module's `ca_rotation`."
	return schema.SingleNestedAttribute{
		Optional: true, WriteOnly: true,
		MarkdownDescription: "Set by the cluster module alone. With it, a key that moves must prove that it signs, and a rotation must bring new keys.",
		Attributes: attributes{
			"generation": schema.Int64Attribute{Optional: true, WriteOnly: true, MarkdownDescription: asRotation},
			"phase":      writeOnlyText(asRotation), "keep": writeOnlyList(asRotation), "new_keys_in_state": writeOnlyFlag(asRotation),
			"old_keys_gone":   writeOnlyFlag("As in `k8spki_rotation`."),
			"new_cluster":     writeOnlyFlag("Whether the first apply founds the cluster, and does not take it over."),
			"keys_on_nodes":   writeOnlyFlag("As the module's input."),
			"others_run_etcd": writeOnlyFlag("Whether `etcd_endpoints` is set."),
		},
	}
}

func (m *rootsModel) module(ctx context.Context, r *report) (module rootsModule) {
	if given(m.Module) {
		r.Append(readStrictly[types.Object](r, "module", rootsModuleDeclaration(), m.Module).As(ctx, &module, basetypes.ObjectAsOptions{})...)
	}
	return module
}

// passedOver are the recorded roots that a rollout with keys on nodes retires by itself, through every phase. They
// count as staying for this plan, although no step of the module may have had them beside their successors.
func (module rootsModule) passedOver(recorded, wanted credential.Roots) credential.Roots {
	passed := credential.Roots{}
	for id, root := range recorded {
		name, _ := cluster.ParseRootName(id)
		if _, stays := wanted[id]; !stays && module.KeysOnNodes.ValueBool() && name.Generation == module.Generation.ValueInt64()-1 {
			passed[id] = root
		}
	}
	return passed
}

// planMemory sets the outputs of rootsMemory, and returns the objections. asked reports whether a store was.
func (c rootsResource) planMemory(ctx context.Context, m, prior *rootsModel, wanted credential.Roots, r *report) (objections []string, asked bool) {
	module := m.module(ctx, r)
	step, err := renewal.NewStep(module.Generation.ValueInt64(), module.Phase.ValueString())
	if !r.check("module", err) {
		return nil, false
	}
	plan := cluster.RootsPlan{
		Rotation: cluster.Rotation{Step: step, NewKeysInState: module.NewKeysInState.ValueBool()},
		Wanted:   map[cluster.RootName]cluster.RootKey{}, Recorded: prior.recordedKeys(),
		IsNewCluster: module.IsNewCluster.ValueBool(), OthersRunEtcd: module.OthersRunEtcd.ValueBool(), AllowTrustChange: m.AllowTrustChange.ValueBool(),
	}
	plan.Rotation.Keep, _ = items(module.Keep)
	plan.RetiredHashes, _ = items(prior.RetiredHashes)

	places, halves := map[string]attr.Value{}, map[string]attr.Value{}
	declared := readStrictly[types.Map](r, "roots", rootsDeclaration(), m.Roots).Elements()
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		name, _ := cluster.ParseRootName(id)
		root, _ := declared[id].(types.Object)
		place := keyPlace(root, r)
		plan.Wanted[name] = cluster.RootKey{Hash: wanted[id].KeyHash, Place: place}
		places[id], halves[id] = plannedText(place), publicHalf(root)
		// The module's own k8spki_ca has already checked its key in the store.
		askStore := plan.NeedsProof(name) && !isOwnRoot(root) && given(childString(root, keyURIArgument))
		if err := c.proveKey(ctx, root, askStore); err != nil {
			objections = append(objections, fmt.Sprintf("the key that is given for %s cannot sign for that CA: %s", name, err))
		}
		asked = asked || askStore
	}
	for id := range module.passedOver(prior.recorded(), wanted) {
		name, _ := cluster.ParseRootName(id)
		plan.Wanted[name] = plan.Recorded[name]
	}
	m.KeyPlaces, m.PublicHalves = types.MapValueMust(types.StringType, places), types.MapValueMust(types.StringType, halves)
	if m.planRetired(prior, plan); module.OldKeysGone.ValueBool() && len(m.Retired.Elements()) == 0 {
		objections = append(objections, fmt.Sprintf("the state no longer has the public halves of generation %d, so sign cannot be reached again; set phase back to \"finish\"", step.Generation()-1))
	}
	refusals, warnings := plan.Check()
	for _, warning := range warnings {
		r.AddWarning("One key serves as two CAs", warning+".")
	}
	return append(objections, refusals...), asked
}

func (m *rootsModel) recordedKeys() map[cluster.RootName]cluster.RootKey {
	keys, places := map[cluster.RootName]cluster.RootKey{}, entries(m.KeyPlaces)
	for id, root := range m.recorded() {
		name, _ := cluster.ParseRootName(id)
		keys[name] = cluster.RootKey{Hash: root.KeyHash, Place: input.Known(cluster.KeyPlace(places[id]))}
	}
	return keys
}

func (m *rootsModel) planRetired(prior *rootsModel, plan cluster.RootsPlan) {
	retired, hashes, halves := entries(prior.Retired), slices.Clone(plan.RetiredHashes), entries(prior.PublicHalves)
	for _, name := range plan.Retiring() {
		hashes = append(hashes, plan.Recorded[name].Hash.Value)
		if half, recorded := halves[name.String()]; recorded {
			retired[name.String()] = half
		}
	}
	maps.DeleteFunc(retired, func(id, _ string) bool {
		name, _ := cluster.ParseRootName(id)
		return name.Generation != plan.Rotation.Step.Generation()-1
	})
	var ids []string
	keys, _ := pki.ParsePublicKeys(retired[cluster.RootName{Purpose: cluster.AccountKeyPurpose, Generation: plan.Rotation.Step.Generation() - 1}.String()])
	for _, key := range keys {
		if id, _, err := token.Publish(key); err == nil {
			ids = append(ids, id)
		}
	}
	m.Retired, m.RetiredKeyIDs, m.RetiredHashes = mapValue(retired), listValue(ids), listValue(input.Set(hashes))
}

func isOwnRoot(root types.Object) bool {
	return child(root, "own", types.BoolNull(), types.BoolUnknown()).ValueBool()
}

func keyPlace(root types.Object, r *report) input.Maybe[cluster.KeyPlace] {
	uri, ephemeral, inline := childString(root, keyURIArgument), childString(root, "signing_key_pem"), childString(root, storedKey)
	switch {
	case given(uri):
		canonical, _ := readKeyURI(uri, "roots."+keyURIArgument, r)
		return input.Known(cluster.KeyPlace(canonical))
	case anyUnknown(uri, ephemeral):
		return input.Unknown[cluster.KeyPlace]()
	case given(ephemeral):
		return input.Known(cluster.KeyInSigningKeys)
	case inline.IsUnknown():
		return input.Unknown[cluster.KeyPlace]()
	case given(inline):
		return input.Known(cluster.KeyInExistingCAs)
	case isOwnRoot(root):
		return input.Known(cluster.KeyInState)
	}
	return input.Known(cluster.KeyNowhere)
}

func publicHalf(root types.Object) types.String {
	if cert := childString(root, "cert_pem"); !cert.IsNull() {
		return cert
	}
	return childString(root, "public_key_pem")
}

// proveKey checks every key that is given for a root against its public half. While that is
// unknown there is nothing to check, and the plan that Terraform makes during the apply does it.
func (c rootsResource) proveKey(ctx context.Context, root types.Object, askStore bool) error {
	public := statedKey(root)
	if public == nil {
		return nil
	}
	for _, attribute := range []string{storedKey, "signing_key_pem"} {
		if text := childString(root, attribute); given(text) {
			key, err := pki.ParseKey(text.ValueString())
			if err != nil {
				return err
			}
			if !key.Fits(public) {
				return errors.New("its private key does not match the certificate; give the key that belongs to it")
			}
		}
	}
	if !askStore {
		return nil
	}
	key, err := c.open(ctx, childString(root, keyURIArgument).ValueString(), public)
	if err != nil {
		return err
	}
	return key.Prove()
}

// statedKey is the public key that a root's certificate or public_key_pem has, or nil.
func statedKey(root types.Object) crypto.PublicKey {
	if certs, err := pki.ParseCAs(childString(root, "cert_pem").ValueString()); err == nil {
		return certs[0].PublicKey
	}
	public, _ := pki.ParsePublicKey(childString(root, "public_key_pem").ValueString())
	return public
}

func plannedText[S ~string](text input.Maybe[S]) types.String {
	if text.Unknown {
		return types.StringUnknown()
	}
	return types.StringValue(string(text.Value))
}
