package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// rotationMemory is what k8spki_rotation keeps about the roots for the cluster module alone. The
// roots depend on that resource, so no -target can leave out what is decided here.
type rotationMemory struct {
	Module              types.Dynamic `tfsdk:"module"`
	CreatedAt           types.String  `tfsdk:"created_at"`
	OldKeysGone         types.Bool    `tfsdk:"old_keys_gone"`
	RotatedTo           types.Int64   `tfsdk:"rotated_to"`
	LastAccountKey      types.Int64   `tfsdk:"last_account_key"`
	OlderKeys           types.Map     `tfsdk:"older_keys"`
	OlderKeyGenerations types.Map     `tfsdk:"older_key_generations"`
}

type rotationModule struct {
	PlannedAt        types.String `tfsdk:"planned_at"`
	Running          types.Bool   `tfsdk:"running"`
	AllowTrustChange types.Bool   `tfsdk:"allow_trust_change"`
	Entries          types.Map    `tfsdk:"entries"`
	HasAccountKey    types.Bool   `tfsdk:"has_service_account_key"`
	HasIssuer        types.Bool   `tfsdk:"has_service_account_issuer"`
	PublicKeys       types.List   `tfsdk:"service_account_public_keys"`
}

func writeOnlyFlag(description string) schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, WriteOnly: true, MarkdownDescription: description}
}

func writeOnlyList(description string) schema.ListAttribute {
	return schema.ListAttribute{ElementType: types.StringType, Optional: true, WriteOnly: true, MarkdownDescription: description}
}

func rotationMemoryAttributes() attributes {
	return attributes{
		"module":           strict(rotationModuleDeclaration()),
		"created_at":       output("With `module`: the `planned_at` of the first apply."),
		"old_keys_gone":    schema.BoolAttribute{Computed: true, MarkdownDescription: "With `module`: `true` in a phase `sign` that was reached from `finish`, and otherwise null."},
		"rotated_to":       schema.Int64Attribute{Computed: true, MarkdownDescription: "With `module`: the generation, once an apply has changed the step. Null until then."},
		"last_account_key": schema.Int64Attribute{Computed: true, MarkdownDescription: "With `keys_on_nodes`: the last generation whose service-account key is in the state, if any is."},
		"older_keys":       mapOutput("With `module`: those of `service_account_public_keys` that are still trusted, by their key IDs."),
		"older_key_generations": schema.MapAttribute{
			ElementType: types.Int64Type, Computed: true,
			MarkdownDescription: "With `module`: by key ID, the generation with which each of `service_account_public_keys` stops being trusted.",
		},
	}
}

func rotationModuleDeclaration() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true, WriteOnly: true,
		MarkdownDescription: "Set by the cluster module alone. With it, a first apply is checked, and `sign` can be reached again from `finish`.",
		Attributes: attributes{
			"planned_at":         writeOnlyText("`plantimestamp()`."),
			"running":            writeOnlyFlag("Whether `init_node` is null."),
			"allow_trust_change": writeOnlyFlag("As the module's input."),
			"entries": schema.MapAttribute{
				ElementType: types.ListType{ElemType: types.StringType}, Optional: true, WriteOnly: true,
				MarkdownDescription: "The keys of `existing_cas`, `ca_key_uris` and `signing_keys`, by those names.",
			},
			"has_service_account_key":     writeOnlyFlag("Whether `service_account_key_pem` is set."),
			"has_service_account_issuer":  writeOnlyFlag("Whether `service_account_issuer` is set."),
			"service_account_public_keys": writeOnlyList("As the module's input."),
		},
	}
}

// planMemory returns the objection to a step, if there is one. On a first apply prior is nil.
func (m *rotationModel) planMemory(ctx context.Context, step renewal.Step, prior *rotationModel, r *report) error {
	var module rotationModule
	r.Append(readStrictly[types.Object](r, "module", rotationModuleDeclaration(), m.Module).As(ctx, &module, basetypes.ObjectAsOptions{})...)
	first := module.firstApply(step)
	if first.KeysOnNodes = m.KeysOnNodes.ValueBool(); first.KeysOnNodes && first.HasAccountKey {
		m.LastAccountKey = types.Int64Value(0)
	}
	if prior == nil {
		m.CreatedAt = module.PlannedAt
		m.planOlderKeys(ctx, module.PublicKeys, types.MapNull(types.Int64Type), step, r)
		return first.Check()
	}
	m.CreatedAt, m.RotatedTo = prior.CreatedAt, prior.RotatedTo
	m.planOlderKeys(ctx, module.PublicKeys, prior.OlderKeyGenerations, step, r)
	last, damaged := prior.step()
	if damaged != nil {
		last = step
	}
	if step != last {
		m.RotatedTo = m.Generation
	}
	before := cluster.Progress{Step: last, OldKeysGone: prior.OldKeysGone.ValueBool(), Walks: first.KeysOnNodes}
	progress, err := before.To(step)
	if err == nil && before.Walks && !progress.OldKeysGone && !before.OldKeysGone {
		err = before.CheckWalk(step, first.Entries, trueOrUnknown(module.HasIssuer))
	}
	err = cmp.Or(m.planMode(prior, last, r), err)
	if progress.OldKeysGone {
		m.OldKeysGone = types.BoolValue(true)
	}
	if err == nil && progress.OldKeysGone && step != last {
		r.AddWarning("Going back from finish to "+step.Phase(), "The older roots are trusted again, by the public halves that the state has kept, so that nodes which are behind can catch up. "+
			"A rollout takes no node back that has finished. Go on to finish as soon as every node has reached sign.")
	}
	return err
}

// planMode returns the objection to a change of keys_on_nodes.
func (m *rotationModel) planMode(prior *rotationModel, last renewal.Step, r *report) error {
	switch was, is := prior.KeysOnNodes.ValueBool(), m.KeysOnNodes.ValueBool(); {
	case was && !is:
		return errors.New("keys_on_nodes cannot be turned off: the state would get new keys for every node and a service-account key that no node trusts, and all user-data would change; set it to true again")
	case was && !prior.LastAccountKey.IsNull():
		m.LastAccountKey = prior.LastAccountKey
	case is && !was:
		if m.LastAccountKey = prior.Generation; last.Rotating() {
			return fmt.Errorf("keys_on_nodes cannot be turned on during a rotation, which is at %s; finish that first", last)
		}
		r.AddWarning("Every named node's user-data changes, this once",
			"With keys_on_nodes it holds only base_config and extra_files. See that this plan replaces no VM: each needs ignore_changes on its user-data. "+
				"The leaves' keys leave the state, and a k8spki_rollout must give each node its own in the same apply. The service-account key leaves with the next rotation.")
	}
	return nil
}

func (m rotationModule) firstApply(step renewal.Step) cluster.FirstApply {
	first := cluster.FirstApply{
		Step: step, Running: m.Running.ValueBool(), AllowTrustChange: m.AllowTrustChange.ValueBool(),
		HasAccountKey: m.HasAccountKey.ValueBool() || m.HasAccountKey.IsUnknown(), Entries: map[string][]string{},
	}
	for variable, element := range m.Entries.Elements() {
		keys, _ := element.(types.List)
		first.Entries[variable], _ = items(keys)
	}
	return first
}

func (m *rotationMemory) planOlderKeys(ctx context.Context, list types.List, recorded types.Map, step renewal.Step, r *report) {
	texts, pending := items(list)
	byID := map[string]string{}
	for _, text := range texts {
		keys, err := pki.ParsePublicKeys(text)
		r.check("module.service_account_public_keys", err)
		for _, key := range keys {
			id, _, err := token.Publish(key)
			if r.check("module.service_account_public_keys", err) {
				byID[id], err = pki.EncodePublicKeys(key)
				r.checkBlamed(err)
			}
		}
	}
	switch {
	case pending:
		m.OlderKeys, m.OlderKeyGenerations = types.MapUnknown(types.StringType), types.MapUnknown(types.Int64Type)
	case len(byID) > 0:
		var before map[string]int64
		r.Append(recorded.ElementsAs(ctx, &before, false)...)
		generations, trusted := cluster.DateOlderKeys(slices.Collect(maps.Keys(byID)), before, step)
		maps.DeleteFunc(byID, func(id, _ string) bool { return !slices.Contains(trusted, id) })
		value, diagnostics := types.MapValueFrom(ctx, types.Int64Type, generations)
		r.Append(diagnostics...)
		m.OlderKeys, m.OlderKeyGenerations = mapValue(byID), value
	}
}
