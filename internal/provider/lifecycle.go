package provider

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// credential is the model M of a managed resource, filled from its configuration. The
// lifecycle calls read, then compare if there is a prior state, and then one of keep,
// forecast and issue, each of which sets every output.
type credential[M any] interface {
	*M
	// read parses what is known of the configuration.
	read(*report)
	// compare parses the stored credential, and records how it differs from what is wanted.
	compare(prior *M, v *review)
	// keep derives the outputs from the stored credential.
	keep(*report)
	// forecast plans a new credential, and refuses one that could not be issued.
	forecast(*review)
	// issue makes the credential that was forecast, and returns when it is valid.
	issue(*review) renewal.Span
	// title names the credential in a message.
	title() string
	// schedule is nil for a credential that does not expire.
	schedule() *timing
}

// lifecycle is a managed resource that lives only in state.
type lifecycle[M any, P credential[M]] struct {
	name   string
	schema func() schema.Schema
	// anchors are outputs of which at least one changes with every new credential. Terraform
	// replaces a resource only for the sake of an attribute that changes.
	anchors []string
	clock   Clock
}

func (l lifecycle[M, P]) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + l.name
}

func (l lifecycle[M, P]) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = l.schema()
}

// ValidateConfig leaves warnings to the plan, which would only repeat them.
func (l lifecycle[M, P]) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	_, v := l.examine(ctx, req.Config, nil)
	resp.Diagnostics = v.Errors()
}

// examine reads the configuration and compares it with the state, if there is any.
func (l lifecycle[M, P]) examine(ctx context.Context, config tfsdk.Config, state *tfsdk.State) (P, *review) {
	m, v := P(new(M)), &review{now: l.clock()}
	if v.Append(config.Get(ctx, m)...); v.HasError() {
		return m, v
	}
	m.read(&v.report)
	if !v.HasError() && state != nil && !state.Raw.IsNull() {
		prior := P(new(M))
		if v.Append(state.Get(ctx, prior)...); v.HasError() {
			return m, v
		}
		v.exists = true
		m.compare(prior, v)
		if t := m.schedule(); t != nil && !v.HasError() {
			t.compare(prior.schedule(), v)
		}
	}
	v.title = m.title()
	if t := m.schedule(); t != nil {
		v.life = t.nextLife(v)
	}
	return m, v
}

// Create makes a new credential. It also serves as the second half of a replacement.
func (l lifecycle[M, P]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	resp.Diagnostics = l.issue(ctx, req.Config, nil, &resp.State, resp.Private)
}

// Update carries out what the plan decided, without asking the clock again: a plan with
// nothing unknown keeps the credential, and any other renews it in place.
func (l lifecycle[M, P]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if req.Plan.Raw.IsFullyKnown() {
		resp.State.Raw = req.Plan.Raw
		return
	}
	resp.Diagnostics = l.issue(ctx, req.Config, &req.State, &resp.State, resp.Private)
}

func (l lifecycle[M, P]) issue(ctx context.Context, config tfsdk.Config, prior, next *tfsdk.State, private privateState) diag.Diagnostics {
	m, v := l.examine(ctx, config, prior)
	if v.HasError() {
		return v.Errors()
	}
	span := m.issue(v)
	if v.HasError() {
		return v.Errors()
	}
	if t := m.schedule(); t != nil {
		t.set(span, v.now)
		v.Append(recordTime(ctx, private, v.now)...)
	}
	tflog.Debug(ctx, "issued "+m.title())
	return append(v.Errors(), next.Set(ctx, m)...)
}

// Read brings ready_for_renewal up to date, and records when it did.
func (l lifecycle[M, P]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if P(new(M)).schedule() == nil {
		return
	}
	now := l.clock()
	var stored types.String
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("renew_at"), &stored)...)
	resp.Diagnostics.Append(recordTime(ctx, resp.Private, now)...)
	// A renew_at that is null or damaged is left to the plan, which derives it afresh.
	if renewAt, err := time.Parse(time.RFC3339, stored.ValueString()); err == nil {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("ready_for_renewal"), renewal.Passed(renewAt, now))...)
	}
}

// Delete has nothing to do: the credential exists only in state.
func (lifecycle[M, P]) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

// privateState is the framework's, whose type is not exported.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// recordedKey holds, as JSON, the Unix time at which ready_for_renewal was last judged.
const recordedKey = "judged_at"

func recordTime(ctx context.Context, private privateState, now time.Time) diag.Diagnostics {
	value, _ := json.Marshal(now.Unix()) // a number always encodes
	return private.SetKey(ctx, recordedKey, value)
}

// recordedTime is the start of 1970 if nothing is recorded, and so before any renewal.
func recordedTime(ctx context.Context, private privateState) time.Time {
	var seconds int64
	value, _ := private.GetKey(ctx, recordedKey)
	_ = json.Unmarshal(value, &seconds)
	return time.Unix(seconds, 0)
}
