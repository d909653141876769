package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// workerCerts holds the credentials of many kubelets. It is never replaced, which would take
// them all: an update issues those that its plan left unknown.
type workerCerts struct{ environment }

func newWorkerCerts(env environment) resource.Resource { return workerCerts{env} }

func (workerCerts) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + "worker_certs"
}

func (workerCerts) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	file := kubeconfigAttributes(true)
	resp.Schema = schema.Schema{
		Version: 1,
		MarkdownDescription: "The credentials of many named workers in one resource, which plans far faster than two for each. Every node gets what a " +
			"`k8spki_leaf_cert` of profile `kubelet-server` and a `k8spki_kubeconfig` of profile `kubelet` would give it, and is reissued for the same reasons. " +
			"A change to one node leaves every other's values known and unchanged. The plan has one warning for each reason to reissue, which lists the nodes. " +
			"Where the reason is a value that is not known until apply, a credential that turns out to fit is kept.",
		Attributes: merge(algorithmAttribute(pki.Algorithms(), pki.ECDSAP256), timingAttributes(leafDefaults()), attributes{
			"ca":     issuerAttribute("The cluster's CA.", true),
			"server": file["server"], "cluster_name": file["cluster_name"], "trusted_ca_pem": file["trusted_ca_pem"],
			"nodes": workerNodesAttribute(),
			"serving_certificates": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(true),
				MarkdownDescription: "Whether nodes get a serving certificate. Default `true`. With `false`, `cert_pem` and `private_key_pem` are null.",
			},
			"credentials": schema.MapAttribute{
				Computed: true, Sensitive: true, ElementType: workerCredentialsType(),
				MarkdownDescription: "By node: the serving certificate as `cert_pem` and `private_key_pem`, and the kubelet's `kubeconfig_raw`.",
			},
			"validity_start_time": output("Start of the validity of the first credential to expire (RFC 3339)."),
			"validity_end_time":   output("When the first credential expires (RFC 3339). Null without nodes."),
			"renew_at":            output("When the first credential comes due for renewal (RFC 3339). Null without nodes."),
		}),
	}
}

func (workerCerts) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var r report
	if w := readWorkers(ctx, req.Config, &r); !r.HasError() {
		requireIssuerKey(&r, w.model.CA)
	}
	resp.Diagnostics = r.Errors()
}

func (c workerCerts) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var r report
	defer func() { resp.Diagnostics = r.Diagnostics }()
	var prior workerCertsModel
	if !req.State.Raw.IsNull() {
		r.Append(req.State.Get(ctx, &prior)...)
	}
	w := readWorkers(ctx, req.Config, &r)
	if r.HasError() {
		return
	}
	now, refreshed := c.clock(), refreshedAt(ctx, req.Private)
	r.checkBlamed(w.decide(ctx, prior, refreshed, now))
	plan := func() {
		if r.checkBlamed(w.publish(ctx, refreshed)) {
			r.Append(setPlan(ctx, &resp.Plan, w.model)...)
		}
	}
	group := w.group()
	if plan(); !r.HasError() && resp.Plan.Raw.Equal(req.State.Raw) && group.RenewOverdue(now) {
		plan()
	}
	r.addDecision(withDestroyAdvice(group.Fold()))
	if !req.State.Raw.IsNull() && w.model.Nodes.IsUnknown() {
		r.AddWarning("Reissuing workers' credentials: nodes is not known until apply",
			"So no node's credentials are known in this plan, although the apply keeps those that fit. Write the names out, or first apply what they come from with -target.")
	}
	needsStore := func(m *credential.Member) bool { return m.Decision.NeedsStore(m.Wanted, m.Stored) }
	if at := slices.IndexFunc(group, needsStore); !r.HasError() && at >= 0 && (!req.State.Raw.IsNull() || c.stores.Load() != nil) {
		if c.openKeys(ctx, &w.shared, nil, &r); !r.HasError() {
			c.checkIssuerGives(ctx, w.shared, group[at].Decision.LifeToAsk(group[at].Wanted, group[at].Stored, now), &r)
		}
	}
}

func (c workerCerts) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var r report
	c.issue(ctx, req.Plan, req.Config, workerCertsModel{}, &resp.State, resp.Private, &r)
	resp.Diagnostics = r.Diagnostics
}

func (c workerCerts) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if req.Plan.Raw.IsFullyKnown() {
		resp.State.Raw = req.Plan.Raw
		return
	}
	var prior workerCertsModel
	r := report{req.State.Get(ctx, &prior)}
	c.issue(ctx, req.Plan, req.Config, prior, &resp.State, resp.Private, &r)
	resp.Diagnostics = r.Diagnostics
}

// issue stores all or nothing. The state has one validity_period for all nodes, which must not
// claim a change that only some of them got.
func (c workerCerts) issue(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, prior workerCertsModel, next *tfsdk.State, private privateState, result *report) {
	var r report // the plan has given its warnings already
	defer func() { result.Append(r.Errors()...) }()
	arguments, err := plannedArguments(ctx, plan, config)
	if !r.checkBlamed(err) {
		return
	}
	w := readWorkers(ctx, arguments, &r)
	if r.HasError() {
		return
	}
	now := c.clock()
	if w.shared.RunsOut { // a successor keeps the stored end
		r.checkBlamed(w.decide(ctx, prior, now, now))
	}
	missing, err := w.takePlanned()
	if r.checkBlamed(err) && len(missing) > 0 {
		c.openKeys(ctx, &w.shared, nil, &r)
	}
	if r.HasError() || !r.checkBlamed(inParallel(ctx, missing, func(m *credential.Member) (err error) {
		m.Wanted.Issuer = w.shared.Issuer
		if m.Decision.Action != credential.Update {
			m.Stored = nil
		}
		m.Decision.Material, err = credential.Issue(m.Wanted, m.Stored, now)
		return err
	})) {
		return
	}
	if r.checkBlamed(w.publish(ctx, now)) {
		r.Append(recordRefresh(ctx, private, now)...)
		r.Append(next.Set(ctx, w.model)...)
	}
}

func (c workerCerts) Read(ctx context.Context, _ resource.ReadRequest, resp *resource.ReadResponse) {
	refreshReady(ctx, resp, c.clock())
}

// Delete has nothing to do, since the credentials exist only in state.
func (workerCerts) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}
