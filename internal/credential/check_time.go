package credential

import (
	"fmt"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// lifeChanged finds a length that neither the credential has, nor was asked for before: its
// issuer may have cut it short, or it was imported.
func lifeChanged(s checkInput) findings {
	if !s.expires() {
		return nil
	}
	span, want := s.have.Span, s.want.Life.Value
	have := renewal.FormatDuration(span.Life())
	before, _ := input.ParseDuration(s.stored.ValidityPeriod)
	switch {
	case s.want.Life.Unknown && !s.stored.Adopted:
		return unknown("validity_period")
	case want == 0:
		if usual := s.want.Defaults.Life; s.renewedElsewhere() == "" && !s.want.MayBeCut && !s.wasCutShort() && !span.Lasts(usual) {
			return note("validity_period is not set, so the life changes from %s to the default of %s.", have, renewal.FormatDuration(usual)).on(Replace)
		}
		return nil
	case want == before, span.Lasts(want), before == 0 && s.wasCutShort() && want > span.Life():
		return nil
	case s.stored.Adopted:
		return warning("The imported certificate keeps its life of "+have,
			"validity_period takes effect at its next renewal. To renew it sooner, apply this plan and then change validity_period.").on(Keep)
	case s.want.InheritsLife && before == 0 && span.Lasts(s.want.Defaults.Life):
		return nil
	}
	return reason("validity_period", "validity changed: %s to %s", have, renewal.FormatDuration(want))
}

func windowTooWide(s checkInput) findings {
	if s.want.Life.Unknown || s.renewedElsewhere() != "" || s.keepsEnd() {
		return nil
	}
	return refusalFor("early_renewal", s.want.Policy().Check(s.nextLife()))
}

// savedPlanLife is how long after it was made a plan is taken to be applied, at most.
const savedPlanLife = 7 * renewal.Day

// dueForRenewal must give the same action again when Terraform plans during the apply, with
// a later clock and nothing unknown. A renewal always does, so in doubt it renews.
func dueForRenewal(s checkInput) findings {
	if !s.expires() {
		return nil
	}
	if s.endsWithIssuer() && s.renewedElsewhere() == "" && !s.want.RunsOut {
		// A new certificate would end no later, and be due again at once.
		if s.renewAtPassed() {
			return s.issuerOutOfTime().on(Keep)
		}
		return nil
	}
	renewAt, summary, advice := s.renewAt(), "Not renewing "+s.label(), s.whyNotRenewed()
	switch {
	case advice != "":
	case s.want.Early.Unknown:
		return reason("early_renewal", "early_renewal is not known until apply, and may make it due")
	case renewal.Due(renewAt, s.stored.RefreshedAt, s.now, s.want.OtherChange == CertainOtherChange):
		return reason("renew_at", "%s", s.expiry()).caused("due for renewal")
	case s.want.OtherChange == PossibleOtherChange && s.nearlyDue():
		return reason("renew_at", "it comes due at %s, perhaps before this plan is applied, and an argument is not known until then", renewal.FormatTime(renewAt)).
			caused("nearly due for renewal")
	default:
		summary = "Not yet renewing " + s.want.sort()
		advice = "It came due after the last refresh while another change is pending, so the next plan renews it."
	}
	if !s.renewAtPassed() {
		return nil
	}
	return warning(summary, "%s. %s", s.expiry(), advice).caused("Not renewing what is due").on(Keep)
}

// whyNotRenewed is empty for a credential that a plan may renew.
func (s checkInput) whyNotRenewed() string {
	switch {
	case s.renewedElsewhere() != "":
		return s.renewedElsewhere()
	case s.want.RunsOut:
		return "auto_renew is false; set it to true to renew, or remove the resource."
	// Under a CA that has expired no leaf can be planned, so there would be no next plan. This
	// goes by the refresh, which the plan that Terraform makes during the apply shares.
	case s.stored.Adopted && (!s.keepsKey() || !renewal.Passed(s.have.Span.End, s.stored.RefreshedAt)):
		return "This plan only takes it over, and the next one renews it."
	}
	return ""
}

func (s checkInput) endsWithIssuer() bool {
	return s.expires() && s.issuerEndsBy(s.have.Span.End.Add(s.endSlack()))
}

func (s checkInput) renewAt() time.Time { return s.want.Policy().RenewAt(s.have.Span) }

// nearlyDue reports whether the credential may come due before a saved plan is applied.
func (s checkInput) nearlyDue() bool {
	return s.expires() && renewal.Passed(s.renewAt(), s.now.Add(savedPlanLife))
}

func (s checkInput) renewAtPassed() bool {
	return !s.want.Early.Unknown && (renewal.Passed(s.renewAt(), s.now) || renewal.Passed(s.renewAt(), s.stored.RefreshedAt))
}

func (s checkInput) expiry() string {
	end := s.have.Span.End
	if renewal.Passed(end, s.now) {
		return "it expired at " + renewal.FormatTime(end)
	}
	return fmt.Sprintf("it expires at %s, and has been due for renewal since %s", renewal.FormatTime(end), renewal.FormatTime(s.renewAt()))
}

// generationChanged lets a rotation take back a token, which no CA signs.
func generationChanged(s checkInput) findings {
	switch {
	case !s.holds(BootstrapToken) || !input.MayDiffer(s.want.Generation, s.stored.Generation):
		return nil
	case s.want.Generation.Unknown:
		return unknown("generation")
	}
	return reason("generation", "a rotation replaces it")
}
