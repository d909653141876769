package provider

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// review is what a plan or an apply has found out about one credential.
type review struct {
	report
	now   time.Time
	title string
	// life is how long the next credential will live.
	life time.Duration

	// exists is set where there is a stored credential, and span is when that is valid.
	exists bool
	span   renewal.Span
	// id tells it from others with the same title.
	id string
	// adopting is set on the plan after an import or a move, which keeps what it was given.
	adopting bool
	// inPlace is set where a new certificate is to have the stored key.
	inPlace bool

	// reasons say why a new credential is needed, and causes name the attributes behind them.
	reasons, causes []string
	// notes are what else the user should know if it comes to that.
	notes []string

	// issuer is the CA that would sign, or nil.
	issuer *issuerInput
	// wasCutShort is set if the stored certificate ends with the CA that signed it.
	wasCutShort bool
	// cannotRenew says what to do about a credential that the provider cannot renew.
	cannotRenew string
}

// reissue records reasons for a new credential, which these attributes may have caused.
func (v *review) reissue(reasons []string, attributes ...string) {
	if len(reasons) > 0 {
		v.reasons, v.causes = append(v.reasons, reasons...), append(v.causes, attributes...)
	}
}

func (v *review) because(attribute, format string, args ...any) {
	v.reissue([]string{fmt.Sprintf(format, args...)}, attribute)
}

func (v *review) unknown(attribute string) {
	v.because(attribute, "%s is not known until apply", attribute)
}

// ModifyPlan decides, for every resource, between keeping a credential and issuing another.
func (l lifecycle[M, P]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	m, v := l.examine(ctx, req.Config, &req.State)
	defer func() { resp.Diagnostics = v.Diagnostics }()
	t := m.schedule()
	if t != nil && !v.HasError() {
		t.checkWindow(v)
	}
	if v.HasError() {
		return
	}

	if v.exists && len(v.reasons) == 0 {
		recorded := recordedTime(ctx, req.Private)
		m.keep(&v.report)
		if t != nil {
			t.set(v.span, recorded)
		}
		setPlan(ctx, &resp.Plan, (*M)(m), &v.report)
		if t != nil && !v.HasError() {
			t.judge(v, recorded, !resp.Plan.Raw.Equal(req.State.Raw))
		}
		if len(v.reasons) == 0 {
			return
		}
	}

	m.forecast(v)
	if t != nil {
		t.forecast(v)
	}
	if v.HasError() {
		return
	}
	setPlan(ctx, &resp.Plan, (*M)(m), &v.report)
	if !v.exists {
		return
	}
	v.explain()
	if !v.inPlace {
		for _, attribute := range append(v.causes, l.anchors...) {
			resp.RequiresReplace.Append(attributePath(attribute))
		}
	}
}

// label is unique to the credential, since Terraform folds warnings with equal summaries.
func (v *review) label() string {
	if v.id == "" {
		return v.title
	}
	return fmt.Sprintf("%s (%s)", v.title, v.id)
}

func (v *review) explain() {
	action := "Replacing "
	if v.inPlace {
		action = "Renewing in place "
	}
	detail := strings.Join(v.reasons, "\n")
	for _, note := range v.notes {
		detail += "\n\n" + note
	}
	v.AddWarning(action+v.label(), detail)
}

// setPlan stores a model as the plan, without the write-only values that it was read with.
func setPlan[M any](ctx context.Context, plan *tfsdk.Plan, model *M, r *report) {
	if r.Append(plan.Set(ctx, model)...); r.HasError() {
		return
	}
	var err error
	plan.Raw, err = tftypes.Transform(plan.Raw, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if attribute, err := plan.Schema.AttributeAtTerraformPath(ctx, at); err == nil && attribute.IsWriteOnly() {
			return tftypes.NewValue(value.Type(), nil), nil
		}
		return value, nil
	})
	r.checkBlamed(err)
}
