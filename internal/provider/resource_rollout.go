package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// rolloutResource hands its arguments to package rollout. Its `cluster` is write-only and so
// causes no diff: a plan that has work to do shows it by making finished_at unknown, and an
// apply works only then.
type rolloutResource struct {
	environment
	// firstTry holds the pins of first applies that failed.
	firstTry *pinHandover
}

func newRollout(env environment, firstTry *pinHandover) resource.Resource {
	return rolloutResource{env, firstTry}
}

// rolloutMemory is kept in private state, where it does not crowd the plan.
type rolloutMemory struct {
	State rollout.State `json:"state"`
	// Pins are host keys that were accepted on first use, while the nodes had these Triggers.
	Pins     map[string]string `json:"pins,omitempty"`
	Triggers map[string]string `json:"triggers,omitempty"`
	// Bastion is the one behind which the pinned addresses are, if any.
	Bastion string `json:"bastion,omitempty"`
}

const rolloutMemoryKey = "rollout"

func recall(ctx context.Context, private privateState, r *report) (memory rolloutMemory) {
	value, diagnostics := private.GetKey(ctx, rolloutMemoryKey)
	r.Append(diagnostics...)
	if len(value) > 0 && json.Unmarshal(value, &memory) != nil {
		refuseDamagedState(r)
	}
	return memory
}

func refuseDamagedState(r *report) {
	r.AddError("The rollout's state is damaged", "Remove the rollout with `terraform state rm`. The next apply reads from the nodes what each has.")
}

func (memory rolloutMemory) store(ctx context.Context, private privateState, r *report) {
	r.Append(setPrivate(ctx, private, rolloutMemoryKey, memory)...)
}

func (rolloutResource) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = typePrefix + "rollout"
}

func (rolloutResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = rolloutSchema()
}

// ValidateConfig checks the route, because a plan under ignore_changes does not see its key.
func (rolloutResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m rolloutModel
	r := report{req.Config.Get(ctx, &m)}
	if !r.HasError() {
		m.options(&r)
		_, err := m.route(nil)
		r.checkBlamed(err)
	}
	resp.Diagnostics = r.Diagnostics
}

func (res rolloutResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var (
		m    rolloutModel
		last rolloutMemory
	)
	r := report{req.Config.Get(ctx, &m)}
	planned, prior := rawAttributes(req.Plan.Raw), rawAttributes(req.State.Raw)
	defer func() { resp.Diagnostics, resp.Plan.Raw = r.Diagnostics, planned.value(req.Plan.Raw) }()
	// The second plan of a replacement is handed the first one's private state.
	if !req.State.Raw.IsNull() {
		last = recall(ctx, req.Private, &r)
		for name := range rolloutOutputs() {
			planned[name] = prior[name]
		}
	}
	if r.HasError() {
		return
	}
	if req.State.Raw.IsNull() {
		// The deletion of a tainted rollout is given this plan's private state, and not its own.
		if last = res.firstTry.recall(m); len(last.Pins) > 0 {
			last.Bastion = m.bastionHost()
			last.store(ctx, resp.Private, &r)
		}
	}
	if m.Cluster.IsNull() {
		r.AddWarning("The rollout is paused", "ignore_changes covers cluster, so no node gets any change and nothing guards the next phase of a rotation. Remove it to go on.")
		return
	}
	work, variables := m.rollout(last.State, res.environment, &r)
	if r.HasError() {
		return
	}
	plan, err := res.plan(ctx, m, work, last, req.Private, &r)
	if err != nil {
		refusePlan(&r, err)
		return
	}
	// Terraform plans again at apply, and drift that is found only then, or a renewal that is due only then, must fit this plan.
	onNodes := work.Cluster.KeysOnNodes != nil
	mayFindMore := (work.Options.DetectDrift || onNodes) && argumentsDiffer(planned, prior)
	switch {
	case plan.Idle() && !mayFindMore && !req.State.Raw.IsNull() && (!onNodes || !m.summariesDiffer(ctx, prior, last.State, variables)):
	case onNodes:
		planned.makeNull("nodes")
		planned.makeUnknown("finished_at", "inventory", "expires_at", "next_renew_at")
		planned.set(ctx, "oidc", oidcOutput(variables, input.Maybe[string]{Value: last.State.TokenKeys, Unknown: plan.KeysMayChange}))
	default:
		planned.makeNull("inventory", "expires_at", "next_renew_at", "oidc")
		planned.makeUnknown("finished_at")
		planned.set(ctx, "nodes", plannedNodes(work, plan))
	}
}

func argumentsDiffer(planned, prior rawObject) bool {
	outputs := rolloutOutputs()
	for name, value := range planned {
		if before, found := prior[name]; outputs[name] == nil && (!found || !value.Equal(before)) {
			return true
		}
	}
	return false
}

// refusePlan names the way to destroy, since `terraform destroy` begins with an ordinary plan.
func refusePlan(r *report, err error) {
	argument := "cluster"
	if blamed, ok := errors.AsType[*input.Error](err); ok {
		argument = blamed.Input
	}
	r.AddAttributeError(attributePath(argument), "The rollout refuses this plan",
		sentence(err.Error())+"\n\nTo destroy everything instead, run `terraform destroy -refresh=false`.")
}

// plan asks the nodes if it has work to do. The apply asks too, but by then the module has moved on.
func (res rolloutResource) plan(ctx context.Context, m rolloutModel, work rollout.Rollout, last rolloutMemory, private privateState, r *report) (rollout.Plan, error) {
	plan, err := work.Plan()
	if err != nil {
		return plan, err
	}
	pins, err := m.livePins(work, last)
	if err != nil || plan.Idle() && !m.DetectDrift.ValueBool() {
		return plan, err
	}
	work.Prior.Inventory = recallInventory(ctx, private, r)
	env := res.env(ctx, noRoute{errors.New("ssh or command is not known until apply")})
	if way, err := m.route(pins); err != nil {
		env.Transport = noRoute{errors.New("ignore_changes hides ssh from a plan")}
	} else if m.routeIsKnown(ctx) {
		defer way.close()
		env.Transport = way
		if err := way.unusable(); err != nil { // the apply may run elsewhere
			r.AddAttributeWarning(path.Root("command"), "The rollout cannot run on this machine", sentence(err.Error()))
		}
	}
	keysMayChange := plan.KeysMayChange // whatever the nodes say now, since the plan at apply must agree
	plan, err = work.Preview(ctx, env)
	if plan.KeysMayChange = keysMayChange; err == nil && plan.Summary != "" {
		r.AddWarning("What the rollout will do", plan.Summary)
	}
	warnOfRollout(r, "Check the rollout", plan.Warnings)
	return plan, err
}

// warnOfRollout makes one warning of all, since Terraform shows only the first of several
// that have the same summary. For that reason an apply's must also differ from its plan's.
func warnOfRollout(r *report, summary string, warnings []string) {
	const most = 20
	var paragraphs []string
	for _, warning := range warnings[:min(len(warnings), most)] {
		paragraphs = append(paragraphs, sentence(warning))
	}
	if len(warnings) > most {
		paragraphs = append(paragraphs, fmt.Sprintf("There are %d more.", len(warnings)-most))
	}
	if paragraphs != nil {
		r.AddWarning(summary, strings.Join(paragraphs, "\n\n"))
	}
}

// sentence ends a text with a full stop, unless its last line is indented, as one to paste is.
func sentence(text string) string {
	text = strings.TrimRight(text, "\n")
	if strings.HasPrefix(text[strings.LastIndexByte(text, '\n')+1:], " ") {
		return text
	}
	return strings.TrimRight(text, ".") + "."
}

func (res rolloutResource) env(ctx context.Context, transport rollout.Transport) rollout.Env {
	return rollout.Env{Transport: transport, Now: res.clock, Progress: func(node, message string) {
		if node != "" {
			message = node + ": " + message
		}
		tflog.Info(ctx, "rollout: "+message)
	}}
}

// Create stores a failed rollout only to keep the host keys that it pinned. The next apply reads everything else from the nodes.
func (res rolloutResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m rolloutModel
	r := report{req.Config.Get(ctx, &m)}
	if !r.HasError() {
		res.apply(ctx, req.Plan, req.Config, res.firstTry.recall(m), &resp.State, resp.Private, &r)
	}
	if r.HasError() && (resp.State.Raw.IsNull() || len(recall(ctx, resp.Private, &r).Pins) == 0) {
		resp.State.RemoveResource(ctx)
	}
	resp.Diagnostics = r.Diagnostics
}

func (res rolloutResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var finishedAt types.String
	r := report{req.Plan.GetAttribute(ctx, path.Root("finished_at"), &finishedAt)}
	if last := recall(ctx, req.Private, &r); finishedAt.IsUnknown() && !r.HasError() {
		res.apply(ctx, req.Plan, req.Config, last, &resp.State, resp.Private, &r)
	} else if !r.HasError() {
		resp.State.Raw = req.Plan.Raw
	}
	resp.Diagnostics = r.Diagnostics
}

// apply stores in state and private whatever was done, also when the rollout fails.
func (res rolloutResource) apply(ctx context.Context, plan tfsdk.Plan, config tfsdk.Config, last rolloutMemory, state *tfsdk.State, private privateState, r *report) {
	var m rolloutModel
	arguments, err := plannedArguments(ctx, plan, config)
	if r.checkBlamed(err) {
		r.Append(arguments.Get(ctx, &m)...)
	}
	prior := rawAttributes(state.Raw)
	last.State.Inventory = recallInventory(ctx, private, r)
	work, variables := m.rollout(last.State, res.environment, r)
	pins, err := m.livePins(work, last)
	if r.HasError() || !r.checkBlamed(err) {
		return
	}
	way, err := m.route(pins)
	if !r.checkBlamed(err) {
		return
	}
	defer way.close()

	outcome, failure := work.Apply(ctx, res.env(ctx, way))
	warnOfRollout(r, "The rollout leaves something to you", outcome.Warnings)
	rolloutMemory{State: outcome.State, Pins: way.pins(), Triggers: entries(m.Triggers), Bastion: m.bastionHost()}.store(ctx, private, r)
	next := rawAttributes(plan.Raw)
	if next.set(ctx, "finished_at", timeValue(res.clock())); failure != nil {
		next.set(ctx, "finished_at", stringOrNull(prior.text("finished_at")))
	}
	if work.Cluster.KeysOnNodes == nil {
		next.set(ctx, "nodes", deliveredNodes(outcome.State))
	} else {
		storeInventory(ctx, private, outcome.State.Inventory, r)
		next.set(ctx, "inventory", inventoryValue(outcome.State.Listed()))
		for name, value := range m.summaries(outcome.State, variables) {
			if !next[name].IsFullyKnown() {
				next.set(ctx, name, value)
			}
		}
	}
	state.Raw = next.value(plan.Raw)
	if failure != nil {
		r.AddError("The rollout stopped", sentence(failure.Error()))
	}
}

// Read asks no node, since it is not given the key.
func (res rolloutResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	resp.Diagnostics = res.firstTry.keep(ctx, req.State, req.Private)
}

// Delete touches no node.
func (res rolloutResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	resp.Diagnostics = res.firstTry.keep(ctx, req.State, req.Private)
}
