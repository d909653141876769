package provider

import (
	"math"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

type rolloutModel struct {
	Cluster       types.Object  `tfsdk:"cluster"`
	Addresses     types.Map     `tfsdk:"addresses"`
	PoolAddresses types.Map     `tfsdk:"pool_addresses"`
	SSH           types.Dynamic `tfsdk:"ssh"`
	Command       types.List    `tfsdk:"command"`
	Bootstrap     types.Bool    `tfsdk:"bootstrap"`
	Triggers      types.Map     `tfsdk:"triggers"`
	Workloads     types.String  `tfsdk:"workloads"`
	MaxParallel   types.Int64   `tfsdk:"max_parallel"`
	Timeout       types.String  `tfsdk:"timeout"`
	DetectDrift   types.Bool    `tfsdk:"detect_drift"`
	Nodes         types.Map     `tfsdk:"nodes"`
	FinishedAt    types.String  `tfsdk:"finished_at"`
}

// rollout translates the arguments, with rollout.Unknown for what is not known yet.
func (m rolloutModel) rollout(prior rollout.State, r *report) rollout.Rollout {
	return rollout.Rollout{Cluster: m.cluster(r), Options: m.options(r), Prior: prior}
}

func (m rolloutModel) options(r *report) rollout.Options {
	options := rollout.Options{
		Addresses: mapOrUnknown(m.Addresses), Triggers: mapOrUnknown(m.Triggers), PoolAddresses: map[string][]string{},
		Workloads: textOrUnknown(m.Workloads), MaxParallel: int(min(m.MaxParallel.ValueInt64(), math.MaxInt32)),
		// While unknown, each is taken for whatever promises less.
		Bootstrap: trueOrUnknown(m.Bootstrap), DetectDrift: trueOrUnknown(m.DetectDrift),
	}
	if m.PoolAddresses.IsUnknown() {
		options.PoolAddresses[rollout.Unknown] = []string{rollout.Unknown}
	}
	for pool, element := range m.PoolAddresses.Elements() {
		if members, ok := element.(types.List); ok && !members.IsNull() {
			options.PoolAddresses[pool] = listOrUnknown(members)
		}
	}
	if given(m.MaxParallel) && options.MaxParallel < 1 {
		r.refuse("max_parallel", "%d workers at a time would renew none; use 1 or more", m.MaxParallel.ValueInt64())
	}
	if given(m.Timeout) {
		var err error
		if options.Timeout, err = input.ParseDuration(m.Timeout.ValueString()); r.check("timeout", err) && options.Timeout == 0 {
			r.refuse("timeout", `no node can be renewed in no time; give a limit such as "10m"`)
		}
	}
	return options
}

func (m rolloutModel) cluster(r *report) rollout.Cluster {
	generation, phase, initNode := childInt(m.Cluster, "generation"), childString(m.Cluster, "phase"), childString(m.Cluster, "init_node")
	caKeys, issueOnNode := childBool(m.Cluster, "ca_keys"), childBool(m.Cluster, "issue_on_node")
	externalEtcd, installer := childBool(m.Cluster, "external_etcd"), childString(m.Cluster, "layout")
	nodes, pools := childMap(m.Cluster, "nodes"), childMap(m.Cluster, "pools")
	switch {
	case anyUnknown(generation, phase, initNode, caKeys, issueOnNode, externalEtcd, installer, nodes, pools):
		r.refuse("cluster", "the nodes' names, the layout and the step of the rotation must be known at plan time; pass module.NAME.rollout itself, not through a function or another resource")
	case phase.IsNull() || len(nodes.Elements()) == 0:
		r.refuse("cluster", "the value has no phase or no nodes; give the cluster module's output, as in module.cluster.rollout")
	}
	cluster := rollout.Cluster{
		Generation: generation.ValueInt64(), Phase: phase.ValueString(), InitNode: initNode.ValueString(),
		CAKeys: caKeys.ValueBool(), IssueOnNode: issueOnNode.ValueBool(), ExternalEtcd: externalEtcd.ValueBool(), Layout: installer.ValueString(),
		Endpoint:      textOrUnknown(childString(m.Cluster, "endpoint")),
		SANs:          listOrUnknown(childList(m.Cluster, "sans")),
		CAs:           mapOrUnknown(childMap(m.Cluster, "cas")),
		IssuerFlags:   listOrUnknown(childList(m.Cluster, "issuer_flags")),
		AccountKeyIDs: listOrUnknown(childList(m.Cluster, "account_key_ids")),
		Nodes:         map[string]rollout.Node{},
		Pools:         map[string]rollout.Pool{},
	}
	for name, element := range nodes.Elements() {
		node, _ := element.(types.Object)
		cluster.Nodes[name] = rollout.Node{
			Role:        rollout.Role(textOrUnknown(childString(node, "role"))),
			Address:     textOrUnknown(childString(node, "address")),
			Fingerprint: textOrUnknown(childString(node, "fingerprint")),
			Parts:       mapOrUnknown(childMap(node, "parts")),
			Script:      lazyScript(node),
		}
	}
	for name, element := range pools.Elements() {
		pool, _ := element.(types.Object)
		cluster.Pools[name] = rollout.Pool{
			Fingerprint: textOrUnknown(childString(pool, "fingerprint")),
			TokenData:   mapOrUnknown(childMap(pool, "token_data")),
			Script:      lazyScript(pool),
		}
	}
	return cluster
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

func textOrUnknown(value attr.Value) string {
	if value.IsUnknown() {
		return rollout.Unknown
	}
	text, _ := value.(types.String)
	return text.ValueString()
}

// listOrUnknown leaves out what is null, as does mapOrUnknown.
func listOrUnknown(list types.List) []string {
	if list.IsUnknown() {
		return []string{rollout.Unknown}
	}
	var texts []string
	for _, element := range list.Elements() {
		if !element.IsNull() {
			texts = append(texts, textOrUnknown(element))
		}
	}
	return texts
}

func mapOrUnknown(values types.Map) map[string]string {
	if values.IsUnknown() {
		return map[string]string{rollout.Unknown: rollout.Unknown}
	}
	texts := map[string]string{}
	for key, element := range values.Elements() {
		if !element.IsNull() {
			texts[key] = textOrUnknown(element)
		}
	}
	return texts
}
