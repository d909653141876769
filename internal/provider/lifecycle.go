package provider

import (
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
)

// credentialModel is a pointer to the model M of a resource that holds a credential. It
// translates, and package credential decides.
type credentialModel[M any] interface {
	*M
	// wanted parses what is known of the arguments.
	wanted(*report) credential.Wanted
	// stored reads a model that came from state.
	stored() credential.Stored
	// publish sets the outputs, but for those of timing. What the material lacks is unknown.
	publish(credential.Wanted, credential.Material, *report)
}

// validatingModel has checks that only validation can make. A plan gets the configuration as
// ignore_changes leaves it: without write-only keys, and with outputs in the place of arguments.
type validatingModel interface {
	validateAsWritten(*report)
}

// expiringModel embeds timing.
type expiringModel interface {
	publishTimes(wanted credential.Wanted, material credential.Material, at time.Time)
}

// lifecycle is a managed resource that lives only in state. Its plan is in lifecycle_plan.go.
type lifecycle[M any, P credentialModel[M]] struct {
	name   string
	schema schema.Schema
	// changingOutputs are those of which at least one changes with every new credential.
	// Terraform replaces a resource only for the sake of an attribute that changes.
	changingOutputs []string
	environment
}

func newLifecycle[M any, P credentialModel[M]](name string, env environment, changingOutputs []string, s schema.Schema) lifecycle[M, P] {
	return lifecycle[M, P]{name: name, schema: s, changingOutputs: changingOutputs, environment: env}
}

func (l lifecycle[M, P]) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + l.name
}

func (l lifecycle[M, P]) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = l.schema
}

// ValidateConfig leaves warnings to the plan, which would only repeat them.
func (l lifecycle[M, P]) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var r report
	m, _ := l.readWanted(ctx, req.Config, &r)
	if more, has := any(m).(validatingModel); has && !r.HasError() {
		more.validateAsWritten(&r)
	}
	resp.Diagnostics = r.Errors()
}

func (lifecycle[M, P]) readWanted(ctx context.Context, config tfsdk.Config, r *report) (P, credential.Wanted) {
	m := P(new(M))
	if r.Append(config.Get(ctx, m)...); r.HasError() {
		return m, credential.Wanted{}
	}
	return m, m.wanted(r)
}

// readStored is nil where there is no state.
func (lifecycle[M, P]) readStored(ctx context.Context, state tfsdk.State, private privateState, r *report) *credential.Stored {
	if state.Raw.IsNull() {
		return nil
	}
	prior := P(new(M))
	r.Append(state.Get(ctx, prior)...)
	stored := prior.stored()
	stored.RefreshedAt = refreshedAt(ctx, private)
	return &stored
}

// publish sets every output, as it is at a given time. That is zero in the plan of a new credential.
func (lifecycle[M, P]) publish(m P, wanted credential.Wanted, material credential.Material, at time.Time, r *report) {
	m.publish(wanted, material, r)
	if expiring, expires := any(m).(expiringModel); expires {
		expiring.publishTimes(wanted, material, at)
	}
}

// Create makes a new credential. It also serves as the second half of a replacement.
func (l lifecycle[M, P]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.Diagnostics = l.issue(ctx, req.Plan, req.Config, nil, &resp.State, resp.Private)
	resp.Diagnostics.Append(l.markSoleKey(ctx, req.Config, resp.State, resp.Private)...)
}

// Update carries out what the plan decided, without asking the clock again: a plan with
// nothing unknown keeps the credential, and any other renews it in place.
func (l lifecycle[M, P]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var r report
	if req.Plan.Raw.IsFullyKnown() {
		resp.State.Raw = req.Plan.Raw
	} else if stored := l.readStored(ctx, req.State, req.Private, &r); !r.HasError() {
		r.Append(l.issue(ctx, req.Plan, req.Config, stored, &resp.State, resp.Private)...)
	}
	r.Append(l.markSoleKey(ctx, req.Config, resp.State, resp.Private)...)
	resp.Diagnostics = r.Diagnostics
}

func (l lifecycle[M, P]) issue(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, stored *credential.Stored, next *tfsdk.State, private privateState) diag.Diagnostics {
	var r report
	arguments, err := plannedArguments(ctx, plan, config)
	r.checkBlamed(err)
	m, wanted := l.readWanted(ctx, arguments, &r)
	if !r.HasError() {
		l.openKeys(ctx, &wanted, stored, &r)
	}
	if r.HasError() {
		return r.Errors()
	}
	now := l.clock()
	material, err := credential.Issue(wanted, stored, now)
	if r.checkBlamed(err) {
		l.publish(m, wanted, material, now, &r)
	}
	if !r.HasError() {
		tflog.Debug(ctx, "issued "+wanted.Title)
		r.Append(recordRefresh(ctx, private, now)...)
		r.Append(next.Set(ctx, m)...)
	}
	// The plan has given its warnings already.
	return r.Errors()
}

func (l lifecycle[M, P]) Read(ctx context.Context, _ resource.ReadRequest, resp *resource.ReadResponse) {
	if _, expires := any(P(new(M))).(expiringModel); expires {
		refreshReady(ctx, resp, l.clock())
	}
	if _, isRoot := any(P(new(M))).(rootModel); isRoot {
		l.refreshed.record(resp.State.Raw)
	}
}

// Delete has nothing to do, since the credential exists only in state. It is the last chance to
// protect one that is tainted, which no plan shows to the provider.
func (l lifecycle[M, P]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var r report
	if l.readStored(ctx, req.State, req.Private, &r).Protected {
		refuseDeletion(&r, "destroying this key. If it is tainted, run `terraform untaint`. To give it up on purpose")
	}
	resp.Diagnostics = r.Diagnostics
}
