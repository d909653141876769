package provider

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/resource"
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

func (l lifecycle[M, P]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	planned, v := l.plan(ctx, req.Config.Raw, req.State.Raw, req.Private)
	if resp.Diagnostics = v.Diagnostics; v.HasError() {
		return
	}
	resp.Plan.Raw = planned
	if v.exists && len(v.reasons) > 0 && !v.inPlace {
		for _, attribute := range append(v.causes, l.anchors...) {
			resp.RequiresReplace.Append(attributePath(attribute))
		}
	}
}

// plan decides, for every resource, between keeping a credential and issuing another.
func (l lifecycle[M, P]) plan(ctx context.Context, config, state tftypes.Value, private privateState) (tftypes.Value, *review) {
	m, v := l.examine(ctx, config, state)
	t := m.schedule()
	if t != nil && !v.HasError() {
		t.checkWindow(v)
	}
	if v.HasError() {
		return state, v
	}

	if v.exists && len(v.reasons) == 0 {
		recorded := recordedTime(ctx, private)
		m.keep(&v.report)
		if t != nil {
			t.set(v.span, recorded)
		}
		kept := l.encode(ctx, m, &v.report)
		if t != nil && !v.HasError() {
			t.judge(v, recorded, !kept.Equal(state))
		}
		if len(v.reasons) == 0 {
			return kept, v
		}
	}

	m.forecast(v)
	if t != nil {
		t.forecast(v)
	}
	if v.exists && !v.HasError() {
		v.explain()
	}
	return l.encode(ctx, m, &v.report), v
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
