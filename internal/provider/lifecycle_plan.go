package provider

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
)

func (l lifecycle[M, P]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var r report
	defer func() { resp.Diagnostics = r.Diagnostics }()
	stored := l.readStored(ctx, req.State, req.Private, &r)
	if req.Plan.Raw.IsNull() {
		if root, isRoot := any(P(new(M))).(rootModel); isRoot && stored != nil {
			r.Append(req.State.Get(ctx, root)...)
			planRootDeletion(root, *stored, getPrivate[bool](ctx, req.Private, soleKeyMark) && l.refreshed.has(req.State.Raw), &r)
		}
		return
	}
	m, wanted := l.readWanted(ctx, req.Config, &r)
	if r.HasError() {
		return
	}
	// Publishing changes the model, so each attempt starts from a copy.
	plan := func(material credential.Material, at time.Time) {
		planned := *m
		l.publish(&planned, wanted, material, at, &r)
		r.Append(setPlan(ctx, &resp.Plan, planned)...)
	}

	// Whether anything else changes shows only once the outputs of a kept credential are derived.
	now := l.clock()
	wanted.OtherChange = credential.CertainOtherChange
	decision := credential.Decide(wanted, stored, now)
	if decision.Action == credential.Keep && decision.Refusals == nil {
		plan(decision.Material, stored.RefreshedAt)
		wanted.OtherChange = otherChange(resp.Plan.Raw, req.State.Raw)
		if decision.NearlyDue {
			decision = credential.Decide(wanted, stored, now)
		}
	}
	// Where nothing is replaced, settings that are not known yet can wait for the apply.
	if decision.NeedsStore(wanted, stored) && (stored != nil || l.stores.Load() != nil) {
		if l.openKeys(ctx, &wanted, stored, &r); r.HasError() {
			return
		}
		if decision = credential.Decide(wanted, stored, now); decision.Action == credential.Keep && decision.Refusals == nil {
			plan(decision.Material, stored.RefreshedAt)
		}
		l.checkIssuerGives(ctx, wanted, decision.LifeToAsk(wanted, stored, now), &r)
	}
	r.addDecision(withDestroyAdvice(decision))
	if root, isRoot := any(m).(rootModel); isRoot && !r.HasError() {
		planRoot(ctx, root, wanted, stored, decision, resp.Private, &r)
	}
	if r.HasError() {
		return
	}
	if decision.Action != credential.Keep {
		plan(decision.Material, time.Time{})
	}
	if decision.Action == credential.Replace {
		causes := slices.Clone(l.changingOutputs)
		for _, reason := range decision.Reasons {
			causes = append(causes, reason.Arguments...)
		}
		for _, attribute := range causes {
			resp.RequiresReplace.Append(attributePath(attribute))
		}
	}
}

// withDestroyAdvice is for refusals that time alone can bring about, such as that of an expired CA.
func withDestroyAdvice(d credential.Decision) credential.Decision {
	for i, refusal := range d.Refusals {
		if refusal.Arguments[0] != protectionArgument {
			d.Refusals[i].Text += ".\n\n" + strings.TrimSuffix(destroyAdvice, ".")
		}
	}
	return d
}

func otherChange(planned, prior tftypes.Value) credential.OtherChange {
	var next, before map[string]tftypes.Value
	_, _ = planned.As(&next), prior.As(&before) // both are objects
	change := credential.NoOtherChange
	for name, value := range next {
		switch {
		case !value.IsFullyKnown():
			change = credential.PossibleOtherChange
		case !value.Equal(before[name]):
			return credential.CertainOtherChange
		}
	}
	return change
}
