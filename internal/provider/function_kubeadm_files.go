package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
)

// kubeadmFilesFunction takes the whole cluster in one call, since Terraform makes calls one after
// another. So its result is unknown in parts, never as a whole.
func kubeadmFilesFunction() function.Function {
	return pureFunction[types.Dynamic, types.Dynamic]{
		name:    "kubeadm_files",
		summary: "Check a cluster's settings, and make each node's kubeadm files",
		description: "Refuses what kubeadm or a component would refuse or drop. Returns `nodes`, which holds for each node and pool the `documents` of its `kubeadm.yaml`, " +
			"as objects for `yamlencode`, and its `script`; the `cluster_configuration` document by itself; the API servers' `issuer_flags`, as `NAME=VALUE`; " +
			"the `running_settings`, for `k8spki_rollout`; and `warnings`, which are always known. " +
			"With `layout = \"kubespray\"` nodes get no files, and `kubespray_vars` holds the settings for its inventory. " +
			"Only what depends on an unknown setting is unknown. The whole result is sensitive if any setting is.",
		parameter: function.DynamicParameter{
			Name: "settings", AllowUnknownValues: true,
			MarkdownDescription: "An object with these [inputs of the cluster module](../guides/module-reference.md#inputs): `files_revision`, `cluster_name`, `endpoint` and " +
				"`control_planes`, which are required, and `init_node`, `layout`, `etcd_nodes`, `etcd_endpoints`, `workers`, `worker_pools`, " +
				"`deliver_ca_keys`, `issue_on_node`, `keys_on_nodes` (which leaves only pools in `nodes`), `extra_sans`, `service_cidrs`, " +
				"`pod_cidrs`, `cluster_domain`, `api_port`, `key_algorithm`, `kubernetes_version`, `kubelet_extra_args`, `node_registration`, `cluster_configuration`, " +
				"`kubelet_configuration`, `kube_proxy_configuration`, `service_account_issuer` and `other_service_account_issuers`. " +
				"A node has only `addresses`, `kubelet_extra_args`, `labels` and `taints`. A pool has its `token` in place of the first, and needs the list `ca_cert_hashes` beside it.",
		},
		result: function.DynamicReturn{},
		call: func(ctx context.Context, settings types.Dynamic) (types.Dynamic, error) {
			files, err := kubeadm.Render(toInputValue(settings))
			return types.DynamicValue(objectOfValues(ctx, map[string]attr.Value{
				"nodes":                 fromInputValue(ctx, files.Nodes),
				"cluster_configuration": fromInputValue(ctx, files.Cluster),
				"kubespray_vars":        fromInputValue(ctx, files.InventoryVars),
				"issuer_flags":          fromInputValue(ctx, files.IssuerFlags),
				"running_settings":      runningSettingsValue(files.Running),
				"warnings":              listValue(files.Warnings),
			})), err
		},
	}
}

func runningSettingsValue(settings input.Maybe[kubeadm.Settings]) types.Map {
	switch {
	case settings.Unknown:
		return types.MapUnknown(types.StringType)
	case settings.Value == nil:
		return types.MapNull(types.StringType)
	}
	parts := make(map[string]attr.Value, len(settings.Value))
	for name, text := range settings.Value {
		if parts[name] = types.StringValue(text.Value); text.Unknown {
			parts[name] = types.StringUnknown()
		}
	}
	return types.MapValueMust(types.StringType, parts)
}
