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
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// rootsResource remembers which roots of trust a cluster has, wherever their keys come from.
type rootsResource struct{}

func newRoots() resource.Resource { return rootsResource{} }

type rootsModel struct {
	Roots            types.Dynamic `tfsdk:"roots"`
	Running          types.Bool    `tfsdk:"running"`
	AllowTrustChange types.Bool    `tfsdk:"allow_trust_change"`
	Protected        types.Bool    `tfsdk:"deletion_protection"`
	KeyHashes        types.Map     `tfsdk:"key_hashes"`
	Subjects         types.Map     `tfsdk:"subjects"`
	guardModel
}

func (rootsResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + "roots"
}

func (rootsResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Remembers a cluster's roots of trust, which are its CAs' keys and its service-account key, and stops a plan that would give running nodes others. " +
			"It stores no key. The cluster module has one; with resources of your own, let whatever reaches a node depend on it, so that `-target` cannot leave it out.",
		Attributes: merge(guardAttributes(), protectionAttribute("Refuses a plan that destroys or removes the resource, instead of warning."), attributes{
			"roots":              strict(rootsDeclaration()),
			"running":            schema.BoolAttribute{Required: true, MarkdownDescription: "Whether nodes run that hold these roots. Until then any change passes."},
			"allow_trust_change": schema.BoolAttribute{Optional: true, MarkdownDescription: "Turns the refusal of a change into a warning. Default `false`."},
			"key_hashes":         mapOutput("By root: `sha256:` and the hash of its public key. Those of older service-account keys follow, after spaces."),
			"subjects":           mapOutput("By root: a CA's subject, or else the empty string."),
		}),
	}
}

func rootsDeclaration() schema.Attribute {
	part := func(description string) schema.StringAttribute {
		return schema.StringAttribute{Optional: true, WriteOnly: true, MarkdownDescription: description}
	}
	return schema.MapNestedAttribute{
		Required: true, WriteOnly: true, Sensitive: true,
		MarkdownDescription: "The roots, keyed `PURPOSE` or `PURPOSE/GENERATION`. A generation may come or go while another of its purpose stays. " +
			"A whole `k8spki_ca` or `k8spki_service_account_key` fits, and any one known part is enough to tell the key.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"cert_pem": part("A CA's certificate."), "public_key_pem": part("The public key."), "private_key_pem": part("The private key."),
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
		roots[name], hashes[name], subjects[name] = root, types.StringValue(strings.Join(append([]string{root.KeyHash}, root.Further...), " ")), types.StringValue(root.Subject)
		if root.KeyHash == "" {
			hashes[name] = types.StringUnknown()
		}
		if childString(object, "cert_pem").IsUnknown() {
			subjects[name] = types.StringUnknown()
		}
	}
	m.KeyHashes, m.Subjects = types.MapValueMust(types.StringType, hashes), types.MapValueMust(types.StringType, subjects)
	return roots
}

func readRoot(object types.Object) (root credential.Root, err error) {
	cert, public, private := childString(object, "cert_pem"), childString(object, "public_key_pem"), childString(object, "private_key_pem")
	var keys []crypto.PublicKey
	switch {
	case given(cert):
		var certs pki.Certificates
		if certs, err = pki.ParseCAs(cert.ValueString()); err == nil {
			keys, root.Subject = []crypto.PublicKey{certs[0].PublicKey}, certs[0].Subject.String()
		}
	case given(public):
		keys, err = pki.ParsePublicKeys(public.ValueString())
	case given(private):
		var parsed []pki.Key
		parsed, err = pki.ParseKeys(private.ValueString())
		keys = pki.PublicKeys(parsed)
	case anyUnknown(cert, public, private):
		return root, nil
	default:
		err = errors.New("nothing tells its key; set cert_pem, public_key_pem or private_key_pem")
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
	root.KeyHash, root.Further = hashes[0], hashes[1:]
	return root, nil
}

func (m *rootsModel) recorded() credential.Roots {
	roots, subjects := credential.Roots{}, entries(m.Subjects)
	for name, hashes := range entries(m.KeyHashes) {
		first, further, _ := strings.Cut(hashes, " ")
		roots[name] = credential.Root{KeyHash: first, Further: strings.Fields(further), Subject: subjects[name]}
	}
	return roots
}

// mayRun takes a cluster for running while that is unknown.
func (m *rootsModel) mayRun() bool { return !m.Running.Equal(types.BoolValue(false)) }

func (rootsResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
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
		prior.planDeletion(&r)
		return
	}
	r.Append(req.Config.Get(ctx, &m)...)
	wanted := m.wanted(&r)
	if r.HasError() {
		return
	}
	var objection error
	changes := strings.Join(credential.CompareRoots(prior.recorded(), wanted), ";\n")
	switch {
	case !exists && m.mayRun():
		warnOfNewRoots(wanted, &r)
	case changes == "":
	case m.mayRun() && !m.AllowTrustChange.ValueBool():
		objection = fmt.Errorf("a running cluster would lose its roots of trust:\n%s.\n\n%s", changes, rotateInstead)
	case m.mayRun() || prior.mayRun():
		r.AddWarning("Running nodes lose their roots of trust", changes+".\n\nEvery node that runs must be replaced, or be given its new files by force. The safe way is ca_rotation.")
	}
	m.object(&r, "roots", objection)
	// What is unknown now may draw an objection when Terraform plans again during the apply.
	if exists && objection == nil && slices.ContainsFunc(slices.Collect(maps.Values(m.Subjects.Elements())), attr.Value.IsUnknown) {
		m.Objection = types.StringUnknown()
	}
	if !r.HasError() {
		r.Append(setPlan(ctx, &resp.Plan, m)...)
	}
}

func warnOfNewRoots(wanted credential.Roots, r *report) {
	made := maps.Clone(wanted)
	maps.DeleteFunc(made, func(_ string, root credential.Root) bool { return root.KeyHash != "" })
	if len(made) > 0 {
		r.AddWarning(newRootsSummary, "This plan makes new roots of trust: "+input.List(slices.Sorted(maps.Keys(made)))+". "+newRootsAdvice)
	}
}

func (m *rootsModel) planDeletion(r *report) {
	const lost = "the nodes of the cluster lose their roots of trust"
	switch {
	case m.Protected.ValueBool():
		refuseDeletion(r, "a plan in which "+lost+". If the module is renamed, add a moved block. To give the cluster up on purpose")
	case m.mayRun():
		r.AddWarning("Running nodes lose their roots of trust", "With this plan "+lost+", and nothing can renew their certificates. "+
			"If the module is only renamed, do not apply: add a moved block from its old address to the new one. deletion_protection = true refuses such a plan.")
	}
}

func (rootsResource) Create(_ context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.State.Raw = req.Plan.Raw
}

// Update records nothing that it objects to, which would make the next plan pass.
func (rootsResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m rootsModel
	r := report{req.Plan.Get(ctx, &m)}
	if given(m.Objection) {
		r.AddError("The roots of trust turned out to differ", m.Objection.ValueString())
	} else {
		resp.State.Raw = req.Plan.Raw
	}
	resp.Diagnostics = r.Diagnostics
}

func (rootsResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (rootsResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
