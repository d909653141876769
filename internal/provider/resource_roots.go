package provider

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// rootsResource remembers which roots of trust a cluster has, wherever their keys come from.
type rootsResource struct{ environment }

func newRoots(env environment) resource.Resource { return rootsResource{env} }

type rootsModel struct {
	Roots            types.Dynamic `tfsdk:"roots"`
	Running          types.Bool    `tfsdk:"running"`
	AllowTrustChange types.Bool    `tfsdk:"allow_trust_change"`
	Protected        types.Bool    `tfsdk:"deletion_protection"`
	KeyHashes        types.Map     `tfsdk:"key_hashes"`
	Subjects         types.Map     `tfsdk:"subjects"`
	rootsMemory
	guardModel
}

func (rootsResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + "roots"
}

func (rootsResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version: 1,
		MarkdownDescription: "Remembers a cluster's roots of trust, which are its CAs' keys and its service-account key, and stops a plan that would give running nodes others. " +
			"It stores no key. The cluster module has one; with resources of your own, let whatever reaches a node depend on it, so that `-target` cannot leave it out.",
		Attributes: merge(guardAttributes(), rootsMemoryAttributes(), protectionAttribute("Refuses `terraform destroy` too. A plan whose configuration no longer has this resource is always refused."), attributes{
			"roots":              strict(rootsDeclaration()),
			"running":            schema.BoolAttribute{Required: true, MarkdownDescription: "Whether the cluster is running already. If so, the first plan warns of each new CA or key. Once they are in the state, they are guarded either way."},
			"allow_trust_change": writeOnlyFlag("Turns the refusal of a change into a warning. Default `false`."),
			"key_hashes":         mapOutput("By root: `sha256:` and the hash of its public key. Those of older service-account keys follow, after spaces."),
			"subjects":           mapOutput("By root: a CA's subject, or else the empty string."),
		}),
	}
}

// UpgradeState drops allow_trust_change, which format 0 stored. Today's schema reads that format.
func (c rootsResource) UpgradeState(ctx context.Context) map[int64]resource.StateUpgrader {
	var today resource.SchemaResponse
	c.Schema(ctx, resource.SchemaRequest{}, &today)
	return map[int64]resource.StateUpgrader{0: {PriorSchema: &today.Schema, StateUpgrader: func(_ context.Context, req resource.UpgradeStateRequest, resp *resource.UpgradeStateResponse) {
		resp.State.Raw = withoutWriteOnly(req.State.Raw, today.Schema.Attributes)
	}}}
}

func rootsDeclaration() schema.Attribute {
	return schema.MapNestedAttribute{
		Required: true, WriteOnly: true, Sensitive: true,
		MarkdownDescription: "The roots, keyed `PURPOSE` or `PURPOSE/GENERATION`. A generation may be added or removed only while another one with the same `PURPOSE` stays. " +
			"A whole `k8spki_ca` or `k8spki_service_account_key` fits. Any one attribute that is known is enough to identify the key.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"cert_pem": writeOnlyText("A CA's certificate."), "public_key_pem": writeOnlyText("The public key."), "private_key_pem": writeOnlyText("The private key."),
			keyURIArgument:    writeOnlyText("With `module`: the key in a key store."),
			"signing_key_pem": writeOnlyText("With `module`: its entry in `signing_keys`."),
			"own":             writeOnlyFlag("With `module`: whether a resource of the module holds the root."),
		}},
	}
}

// wanted parses the roots, and sets the outputs that record them.
func (m *rootsModel) wanted(r *report) credential.Roots {
	declared := readStrictly[types.Map](r, "roots", rootsDeclaration(), m.Roots)
	if declared.IsUnknown() {
		r.refuse("roots", "the names of the roots must be known at plan time; write them out")
	}
	roots, hashes, subjects := credential.Roots{}, map[string]attr.Value{}, map[string]attr.Value{}
	for name, element := range declared.Elements() {
		object, _ := element.(types.Object)
		root, err := readRoot(object)
		if err != nil {
			r.refuse("roots", "%s: %w", input.Quote(name), err)
		}
		roots[name], hashes[name], subjects[name] = root, types.StringValue(strings.Join(append([]string{root.KeyHash.Value}, root.Further...), " ")), plannedText(root.Subject)
		if root.KeyHash.Unknown {
			hashes[name] = types.StringUnknown()
		}
	}
	m.KeyHashes, m.Subjects = types.MapValueMust(types.StringType, hashes), types.MapValueMust(types.StringType, subjects)
	return roots
}

func readRoot(object types.Object) (root credential.Root, err error) {
	cert, public, private := childString(object, "cert_pem"), childString(object, "public_key_pem"), childString(object, "private_key_pem")
	// A CA that is yet to be made or renewed has the key from signing_keys, if there is one.
	if ephemeral := childString(object, "signing_key_pem"); !given(private) && given(ephemeral) {
		private = ephemeral
	}
	root.Subject.Unknown = cert.IsUnknown()
	var keys []crypto.PublicKey
	switch {
	case given(cert):
		var certs pki.Certificates
		if certs, err = pki.ParseCAs(cert.ValueString()); err == nil {
			keys, root.Subject.Value = []crypto.PublicKey{certs[0].PublicKey}, certs[0].Subject.String()
		}
	case given(public):
		keys, err = pki.ParsePublicKeys(public.ValueString())
	case given(private):
		var parsed []pki.Key
		parsed, err = pki.ParseKeys(private.ValueString())
		keys = pki.PublicKeys(parsed)
	case anyUnknown(cert, public, private):
		root.KeyHash.Unknown = true
		return root, nil
	default:
		err = errors.New("nothing identifies its key; set cert_pem, public_key_pem or private_key_pem")
	}
	if err != nil {
		return root, err
	}
	hashes := make([]string, len(keys))
	for i, key := range keys {
		if hashes[i], err = pki.KeyHash(key); err != nil {
			return root, err
		}
	}
	root.KeyHash, root.Further = input.Known(hashes[0]), hashes[1:]
	return root, nil
}

func (m *rootsModel) recorded() credential.Roots {
	roots, subjects := credential.Roots{}, entries(m.Subjects)
	for name, hashes := range entries(m.KeyHashes) {
		first, further, _ := strings.Cut(hashes, " ")
		roots[name] = credential.Root{KeyHash: input.Known(first), Further: strings.Fields(further), Subject: input.Known(subjects[name])}
	}
	return roots
}

// mayRun takes a cluster for running while that is unknown.
func (m *rootsModel) mayRun() bool { return !m.Running.Equal(types.BoolValue(false)) }

func (c rootsResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var (
		r        report
		m, prior rootsModel
	)
	defer func() { resp.Diagnostics = r.Diagnostics }()
	exists := !req.State.Raw.IsNull()
	if exists {
		r.Append(req.State.Get(ctx, &prior)...)
	}
	if req.Plan.Raw.IsNull() {
		prior.planDeletion(c.refreshed.has(req.State.Raw), &r)
		return
	}
	r.Append(req.Config.Get(ctx, &m)...)
	wanted := m.wanted(&r)
	if r.HasError() {
		return
	}
	var (
		objections []string
		askedStore bool
		objection  error
	)
	staying := m.module(ctx, &r).passedOver(prior.recorded(), wanted)
	maps.Copy(staying, wanted)
	changes := strings.Join(credential.CompareRoots(prior.recorded(), staying), ";\n")
	switch {
	case !exists && m.mayRun():
		warnOfNewRoots(wanted, &r)
	case changes == "":
	case !m.AllowTrustChange.ValueBool():
		objections = append(objections, fmt.Sprintf("the cluster would lose its roots of trust:\n%s.\n\n%s", changes, rotateInstead))
	default:
		r.AddWarning("Running nodes lose their roots of trust", changes+".\n\nEvery node that runs must be replaced, or be given its new files by force. The safe way is ca_rotation.")
	}
	if given(m.Module) {
		var more []string
		more, askedStore = c.planMemory(ctx, &m, &prior, wanted, &r)
		objections = append(objections, more...)
	}
	if objections != nil {
		objection = errors.New(strings.Join(objections, ".\n\n"))
	}
	m.object(&r, "roots", objection)
	// When Terraform plans again during the apply, what is unknown now may draw an objection, and so may a store.
	if objection == nil && (askedStore || hasUnknownEntry(m.Subjects, m.KeyHashes, m.KeyPlaces)) {
		m.Objection = types.StringUnknown()
	}
	if !r.HasError() {
		r.Append(setPlan(ctx, &resp.Plan, m)...)
	}
}

func hasUnknownEntry(all ...types.Map) bool {
	return slices.ContainsFunc(all, func(m types.Map) bool { return anyUnknown(slices.Collect(maps.Values(m.Elements()))...) })
}

func warnOfNewRoots(wanted credential.Roots, r *report) {
	made := maps.Clone(wanted)
	maps.DeleteFunc(made, func(_ string, root credential.Root) bool { return !root.KeyHash.Unknown })
	if len(made) > 0 {
		r.AddWarning(cluster.NewRootsSummary, "The cluster counts as running, and these roots of trust are new or not known until apply: "+
			input.List(slices.Sorted(maps.Keys(made)))+". Unless they are the ones that its nodes have, do not apply.")
	}
}

// planDeletion refuses a removal, which is any deletion but that of `terraform destroy`.
func (m *rootsModel) planDeletion(isRemoval bool, r *report) {
	const lost = "the nodes of the cluster lose their roots of trust"
	switch {
	case m.Protected.ValueBool():
		refuseDeletion(r, "a plan in which "+lost+". If the module is renamed, add a moved block. To give the cluster up on purpose")
	case isRemoval:
		refuseRemoval(r, "The module that holds a cluster's roots, or a k8spki_roots of your own, is gone from the configuration. With this plan "+lost+", and nothing could renew their certificates.")
	case m.mayRun():
		r.AddWarning("Running nodes lose their roots of trust", "With this plan "+lost+", and nothing can renew their certificates.")
	}
}

func (rootsResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.Diagnostics = recordRoots(ctx, req.Plan, &resp.State)
}

func (rootsResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.Diagnostics = recordRoots(ctx, req.Plan, &resp.State)
}

// recordRoots does not record roots that the plan objected to, since the next plan would then accept them.
func recordRoots(ctx context.Context, plan tfsdk.Plan, state *tfsdk.State) diag.Diagnostics {
	var m rootsModel
	r := report{plan.Get(ctx, &m)}
	if given(m.Objection) {
		r.AddError("The roots of trust differ from those that were planned", m.Objection.ValueString())
		return r.Diagnostics
	}
	state.Raw = plan.Raw
	r.Append(state.SetAttribute(ctx, path.Root("objection"), types.StringNull())...)
	return r.Diagnostics
}

func (c rootsResource) Read(_ context.Context, req resource.ReadRequest, _ *resource.ReadResponse) {
	c.refreshed.record(req.State.Raw)
}

func (rootsResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
