package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func leafDefaults() renewal.Defaults  { return renewal.LeafDefaults() }
func caDefaults() renewal.Defaults    { return renewal.CADefaults() }
func tokenDefaults() renewal.Defaults { return renewal.Defaults{Life: renewal.Day, Share: 3} }

// validity is the life of a credential.
type validity struct {
	ValidityPeriod types.String `tfsdk:"validity_period"`
	Start          types.String `tfsdk:"validity_start_time"`
	End            types.String `tfsdk:"validity_end_time"`
}

func validityAttributes(defaults renewal.Defaults, onChange string) attributes {
	return attributes{
		"validity_period": argument(fmt.Sprintf("How long it is valid, in `s`, `m`, `h`, `d` or `y` (365 days), such as `\"90d\"` or `\"1h30m\"`. "+
			"Minutes alone could be taken for months, so write them as `\"12m0s\"`. Default `%s`.%s",
			renewal.FormatDuration(defaults.Life), onChange)),
		"validity_start_time": output("Start of the validity (RFC 3339), five minutes before it was issued."),
		"validity_end_time":   output("End of the validity (RFC 3339). A certificate never outlives its issuer."),
	}
}

func (l *validity) wantLife(w *credential.Wanted, defaults renewal.Defaults, r *report) {
	w.Defaults, w.Life.Unknown = defaults, l.ValidityPeriod.IsUnknown()
	if !given(l.ValidityPeriod) {
		return
	}
	life, err := input.ParseLife(l.ValidityPeriod.ValueString())
	if r.check("validity_period", err) && life == 0 {
		r.refuse("validity_period", "a life of zero has expired when it starts; give a longer one, or leave the argument out")
	}
	w.Life.Value = life
}

func (l *validity) setSpan(span renewal.Span) {
	l.Start, l.End = timeValue(span.Start), timeValue(span.End)
}

// timing is the life of a stored credential, and when it renews.
type timing struct {
	validity
	EarlyRenewal types.String `tfsdk:"early_renewal"`
	AutoRenew    types.Bool   `tfsdk:"auto_renew"`
	RenewAt      types.String `tfsdk:"renew_at"`
	Ready        types.Bool   `tfsdk:"ready_for_renewal"`
}

func timingAttributes(defaults renewal.Defaults) attributes {
	return merge(validityAttributes(defaults, " Another length reissues; removing the argument does not."), attributes{
		"early_renewal": argument(fmt.Sprintf("Renew when this much life is left. Default 1/%d of the life; must be shorter than the life. "+
			"A change moves `renew_at`, and reissues only if that has passed.", defaults.Share)),
		"auto_renew": schema.BoolAttribute{
			Optional: true, Computed: true, Default: booldefault.StaticBool(true),
			MarkdownDescription: "Whether a plan renews once `renew_at` has passed. Default `true`. With `false` it runs out, and the plan only warns. " +
				"A leaf or a kubeconfig then keeps its end when it is reissued, and once that has passed is not reissued at all, until `validity_period` changes.",
		},
		"renew_at": output("When it comes due for renewal (RFC 3339)."),
		"ready_for_renewal": schema.BoolAttribute{
			Computed:            true,
			MarkdownDescription: "Whether `renew_at` has passed. Every refresh recomputes it, so a `check` block can alert on it.",
		},
	})
}

func (t *timing) wantTiming(w *credential.Wanted, defaults renewal.Defaults, r *report) {
	t.wantLife(w, defaults, r)
	w.RunsOut, w.Early.Unknown = t.AutoRenew.Equal(types.BoolValue(false)), t.EarlyRenewal.IsUnknown()
	if !given(t.EarlyRenewal) {
		return
	}
	early, err := input.ParseLife(t.EarlyRenewal.ValueString())
	if r.check("early_renewal", err) {
		w.Early.Value = &early
	}
	if w.Life.Value > 0 {
		r.check("early_renewal", w.Policy().Check(w.Life.Value))
	}
}

func (t *timing) withTimes(stored credential.Stored) credential.Stored {
	stored.ValidityPeriod, stored.Start, stored.End = t.ValidityPeriod.ValueString(), t.Start.ValueString(), t.End.ValueString()
	return stored
}

func (t *timing) publishTimes(w credential.Wanted, m credential.Material, at time.Time) {
	if t.AutoRenew.IsNull() {
		t.AutoRenew = types.BoolValue(true)
	}
	t.setSpan(m.Span)
	switch {
	case !m.Complete:
		makeUnknown(&t.Start, &t.End, &t.RenewAt)
		t.Ready = types.BoolUnknown()
	case m.Span.End.IsZero():
		t.RenewAt, t.Ready = types.StringNull(), types.BoolValue(false)
	case w.Early.Unknown || w.Life.Unknown || at.IsZero():
		t.RenewAt, t.Ready = types.StringUnknown(), types.BoolUnknown()
	default:
		renewAt := w.Policy().RenewAt(m.Span)
		t.RenewAt, t.Ready = timeValue(renewAt), types.BoolValue(renewal.Passed(renewAt, at))
	}
}

// refreshReady brings ready_for_renewal up to date, and records when it did. It leaves a renew_at
// that is null or damaged to the plan, which derives it afresh.
func refreshReady(ctx context.Context, resp *resource.ReadResponse, now time.Time) {
	var t timing
	ready := path.Root("ready_for_renewal")
	resp.Diagnostics.Append(resp.State.GetAttribute(ctx, path.Root("renew_at"), &t.RenewAt)...)
	resp.Diagnostics.Append(resp.State.GetAttribute(ctx, ready, &t.Ready)...)
	resp.Diagnostics.Append(recordRefresh(ctx, resp.Private, now)...)
	renewAt, err := time.Parse(time.RFC3339, t.RenewAt.ValueString())
	if passed := types.BoolValue(renewal.Passed(renewAt, now)); err == nil && !passed.Equal(t.Ready) {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, ready, passed)...)
	}
}
