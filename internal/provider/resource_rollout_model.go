package provider

import (
	"math"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

type rolloutModel struct {
	Cluster        types.Object  `tfsdk:"cluster"`
	Addresses      types.Map     `tfsdk:"addresses"`
	PoolAddresses  types.Map     `tfsdk:"pool_addresses"`
	SSH            types.Dynamic `tfsdk:"ssh"`
	Command        types.List    `tfsdk:"command"`
	Bootstrap      types.Bool    `tfsdk:"bootstrap"`
	Triggers       types.Map     `tfsdk:"triggers"`
	Workloads      types.String  `tfsdk:"workloads"`
	Accept         types.List    `tfsdk:"accept"`
	MaxParallel    types.Int64   `tfsdk:"max_parallel"`
	Timeout        types.String  `tfsdk:"timeout"`
	DetectDrift    types.Bool    `tfsdk:"detect_drift"`
	Revocation     types.Dynamic `tfsdk:"revocation"`
	Encryption     types.Dynamic `tfsdk:"secrets_encryption"`
	VerifyKubelets types.Bool    `tfsdk:"verify_kubelets"`
	SigningKeys    types.Map     `tfsdk:"signing_keys"`
	Inventory      types.Map     `tfsdk:"inventory"`
	ExpiresAt      types.String  `tfsdk:"expires_at"`
	NextRenewAt    types.String  `tfsdk:"next_renew_at"`
	OIDC           types.Object  `tfsdk:"oidc"`
	Nodes          types.Map     `tfsdk:"nodes"`
	FinishedAt     types.String  `tfsdk:"finished_at"`
}

// rollout translates the arguments. With keys on nodes it also returns the module's variables.
func (m rolloutModel) rollout(prior rollout.State, env environment, r *report) (work rollout.Rollout, variables input.Value) {
	work = rollout.Rollout{Cluster: m.cluster(r), Options: m.options(r), Prior: prior, Now: env.clock()}
	work.Cluster.KeysOnNodes, variables = m.keysOnNodes(env, r)
	return work, variables
}

func (m rolloutModel) options(r *report) rollout.Options {
	accept := maybeItems(m.Accept)
	options := rollout.Options{
		Addresses: maybeMap(m.Addresses), Triggers: maybeMap(m.Triggers), Accept: accept.Value,
		Workloads: maybeString(m.Workloads), MaxParallel: int(min(m.MaxParallel.ValueInt64(), math.MaxInt32)),
		// While one of these is unknown, assume the value with which the plan promises less.
		Bootstrap: trueOrUnknown(m.Bootstrap), DetectDrift: trueOrUnknown(m.DetectDrift),
		Hardening: m.hardening(r),
	}
	options.PoolAddresses.Value, options.PoolAddresses.Unknown = map[string]input.Maybe[[]string]{}, m.PoolAddresses.IsUnknown()
	for pool, element := range m.PoolAddresses.Elements() {
		if members, ok := element.(types.List); ok && !members.IsNull() {
			options.PoolAddresses.Value[pool] = maybeItems(members)
		}
	}
	if _, err := change.ParseAccept(options.Accept); err != nil {
		r.check("accept", err)
	}
	if given(m.MaxParallel) && options.MaxParallel < 1 {
		r.refuse("max_parallel", "%d workers at a time would renew none; use 1 or more", m.MaxParallel.ValueInt64())
	}
	if given(m.Timeout) {
		var err error
		if options.Timeout, err = input.ParseDuration(m.Timeout.ValueString()); r.check("timeout", err) && options.Timeout == 0 {
			r.refuse("timeout", `the limit is zero, in which no node can be renewed; give one such as "10m"`)
		}
	}
	return options
}

func (m rolloutModel) cluster(r *report) rollout.Cluster {
	generation, phase, initNode := childInt(m.Cluster, "generation"), childString(m.Cluster, "phase"), childString(m.Cluster, "init_node")
	caKeys, issueOnNode := childBool(m.Cluster, "ca_keys"), childBool(m.Cluster, "issue_on_node")
	externalEtcd, installer := childBool(m.Cluster, "external_etcd"), childString(m.Cluster, "layout")
	nodes, pools, port := childMap(m.Cluster, "nodes"), childMap(m.Cluster, "pools"), childInt(m.Cluster, "api_port")
	switch {
	case anyUnknown(generation, phase, initNode, caKeys, issueOnNode, externalEtcd, installer, nodes, pools):
		r.refuse("cluster", "the nodes' names, the layout and the step of the rotation must be known at plan time; pass module.NAME.rollout itself, not through a function or another resource")
	case phase.IsNull() || len(nodes.Elements()) == 0 && m.onNodes().IsNull():
		r.refuse("cluster", "the value has no phase or no nodes; give the cluster module's output, as in module.cluster.rollout")
	}
	cluster := rollout.Cluster{
		Generation: generation.ValueInt64(), Phase: phase.ValueString(), InitNode: initNode.ValueString(),
		CAKeys: caKeys.ValueBool(), IssueOnNode: issueOnNode.ValueBool(), ExternalEtcd: externalEtcd.ValueBool(), Layout: installer.ValueString(),
		Endpoint:      maybeString(childString(m.Cluster, "endpoint")),
		SANs:          maybeItems(childList(m.Cluster, "sans")),
		APIPort:       input.Maybe[int]{Value: int(port.ValueInt64()), Unknown: port.IsUnknown()},
		CAs:           maybeMap(childMap(m.Cluster, "cas")),
		IssuerFlags:   maybeItems(childList(m.Cluster, "issuer_flags")),
		FirstBoot:     maybeMap(childMap(m.Cluster, "first_boot")),
		AccountKeyIDs: maybeItems(childList(m.Cluster, "account_key_ids")),
		Nodes:         map[string]rollout.Node{},
		Pools:         map[string]rollout.Pool{},
	}
	if settings := childMap(m.Cluster, "settings"); !settings.IsNull() {
		cluster.Settings.Value, cluster.Settings.Unknown = maybeMap(settings).Value, settings.IsUnknown()
	}
	for name, element := range nodes.Elements() {
		node, _ := element.(types.Object)
		cluster.Nodes[name] = rollout.Node{
			Role:        rollout.Role(childString(node, "role").ValueString()),
			Address:     maybeString(childString(node, "address")),
			Fingerprint: maybeString(childString(node, "fingerprint")),
			Bundle:      lazyBundle(node),
			Credentials: plannedCredentials(node),
		}
	}
	for name, element := range pools.Elements() {
		pool, _ := element.(types.Object)
		cluster.Pools[name] = rollout.Pool{
			Fingerprint: maybeString(childString(pool, "fingerprint")),
			TokenData:   entries(childMap(pool, "token_data")),
			Bundle:      lazyBundle(pool),
		}
	}
	return cluster
}

func plannedCredentials(node types.Object) map[string]change.Planned {
	credentials, names := map[string]change.Planned{}, childMap(node, "names").Elements()
	for profile, digest := range maybeMap(childMap(node, "parts")).Value {
		planned := change.Planned{Digest: digest}
		if list, ok := names[profile].(types.List); ok {
			planned.Names = maybeItems(list)
		}
		credentials[profile] = planned
	}
	return credentials
}

func deliveriesValue(deliveries map[string]attr.Value) types.Map {
	return types.MapValueMust(objectType(deliveryAttributes()), deliveries)
}

func deliveryValue(fingerprint, deliveredAt types.String) attr.Value {
	return types.ObjectValueMust(objectType(deliveryAttributes()).AttrTypes, map[string]attr.Value{"fingerprint": fingerprint, "delivered_at": deliveredAt})
}

// deliveredNodes is the output `nodes`.
func deliveredNodes(state rollout.State) types.Map {
	nodes := map[string]attr.Value{}
	for name, delivery := range state.Nodes {
		nodes[name] = deliveryValue(stringOrNull(delivery.Fingerprint), timeValue(delivery.DeliveredAt))
	}
	return deliveriesValue(nodes)
}

// plannedNodes is the output `nodes` as far as a plan can promise it.
func plannedNodes(work rollout.Rollout, plan rollout.Plan) types.Map {
	// With DetectDrift the apply looks again, and may find more.
	if plan.OpenEnded || work.Options.DetectDrift {
		return types.MapUnknown(objectType(deliveryAttributes()))
	}
	nodes := deliveredNodes(work.Prior).Elements()
	for _, name := range plan.Touched {
		nodes[name] = deliveryValue(types.StringUnknown(), types.StringUnknown())
	}
	for _, name := range plan.Forgotten {
		delete(nodes, name)
	}
	return deliveriesValue(nodes)
}

func childBool(object types.Object, name string) types.Bool {
	return child(object, name, types.BoolNull(), types.BoolUnknown())
}

func childInt(object types.Object, name string) types.Int64 {
	return child(object, name, types.Int64Null(), types.Int64Unknown())
}

func childList(object types.Object, name string) types.List {
	return child(object, name, types.ListNull(types.StringType), types.ListUnknown(types.StringType))
}

func childMap(object types.Object, name string) types.Map {
	return child(object, name, types.MapNull(types.StringType), types.MapUnknown(types.StringType))
}

func trueOrUnknown(value types.Bool) bool { return value.IsUnknown() || value.ValueBool() }

func maybeString(value attr.Value) input.Maybe[string] {
	text, _ := value.(types.String)
	return input.Maybe[string]{Value: text.ValueString(), Unknown: value.IsUnknown()}
}

// maybeMap leaves out what is null.
func maybeMap(values types.Map) rollout.Texts {
	texts := rollout.Texts{Value: map[string]input.Maybe[string]{}, Unknown: values.IsUnknown()}
	for key, element := range values.Elements() {
		if !element.IsNull() {
			texts.Value[key] = maybeString(element)
		}
	}
	return texts
}
