package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// clusterNodesFunction takes the whole cluster in one call, since Terraform makes calls one after
// another. Its result repeats nothing that could be a secret, so that the module can make it
// non-sensitive, as for_each needs.
func clusterNodesFunction() function.Function {
	return pureFunction[types.Dynamic, types.Dynamic]{
		name:    "cluster_nodes",
		summary: "Check a cluster's nodes, and list each one's credentials",
		description: "The cluster module wires its resources from this function's result. It refuses an attribute that a node or a pool does not have, and names the one that was probably meant.\n\n" +
			"- `nodes` has each node's `role`, first `address`, the `node_name` of its bundle, and for a control plane or an etcd host the `names` of each serving certificate. " +
			"`roles` has what a role's bundles share.\n" +
			"- `control_plane_certificates`, `etcd_certificates` and `control_plane_kubeconfigs` are keyed `NODE/PROFILE`; `kubelet_certificates` and `kubelet_kubeconfigs` are keyed by node. " +
			"Each has its `profile`, its `ca` and its `node_name`. With `compact_workers`, named workers are in the map of that name instead. " +
			"With `keys_on_nodes` all of these are empty, and `nodes` lacks the workers.\n" +
			"- A certificate's `sans` and a kubeconfig's `server` are references, so that the caller's values keep their own sensitivity: " +
			"`endpoint`, `extra_sans`, `addresses/NODE`, `local/NODE` for an entry of `local_servers`, or a key of `installer_hosts`.\n\n" +
			"Only what depends on an unknown address or name is unknown. The whole result is sensitive if any setting is, but it holds none of the nodes' files.",
		parameter: function.DynamicParameter{
			Name: "settings", AllowUnknownValues: true,
			MarkdownDescription: "An object with these [inputs of the cluster module](../guides/module-reference.md#inputs), of which `endpoint` and `control_planes` are required: " +
				codeList(cluster.SettingsType().Names()) + ".",
		},
		result: function.DynamicReturn{},
		call: func(ctx context.Context, given types.Dynamic) (types.Dynamic, error) {
			settings, err := cluster.ReadSettings(toInputValue(given))
			if err != nil || settings.Unknown {
				return types.DynamicUnknown(), err
			}
			c, err := cluster.New(settings.Value)
			if err != nil {
				return types.DynamicUnknown(), withBlame(err)
			}
			result, err := clusterValue(c, settings.Value)
			return types.DynamicValue(fromInputValue(ctx, result)), err
		},
	}
}

// clusterValue groups the credentials as the module's resources hold them.
func clusterValue(c *cluster.Cluster, settings cluster.Settings) (input.Value, error) {
	groups := map[string]input.Fields{}
	for _, name := range []string{
		"nodes", "control_plane_certificates", "etcd_certificates", "kubelet_certificates", "control_plane_kubeconfigs", "kubelet_kubeconfigs",
		"compact_workers", "installer_hosts", "local_servers",
	} {
		groups[name] = input.Fields{}
	}
	// The module's administrator may have a control plane's own server.
	if own := c.Admin.Server; own.ControlPlane != "" {
		groups["local_servers"][own.ControlPlane] = maybeTextValue(own.Authority)
	}
	workersServe := false
	for _, node := range c.Nodes {
		if settings.KeysOnNodes && node.Role == layout.Worker {
			continue
		}
		value, err := nodeValue(c, node)
		if err != nil {
			return input.Value{}, err
		}
		groups["nodes"][node.Name] = value
		if settings.KeysOnNodes {
			continue
		}
		if settings.CompactWorkers && node.Role == layout.Worker {
			groups["compact_workers"][node.Name] = sourcesValue(slices.DeleteFunc([]cluster.Hosts{node.Addresses}, cluster.Hosts.IsEmpty))
			workersServe = slices.ContainsFunc(node.Credentials, func(given cluster.Credential) bool { return given.Profile.Kind == profile.Leaf })
			continue
		}
		for _, given := range node.Credentials {
			group, key := placeOf(node, given)
			groups[group][key] = credentialValue(given)
			if given.Server.ControlPlane != "" {
				groups["local_servers"][given.Server.ControlPlane] = maybeTextValue(given.Server.Authority)
			}
			for _, hosts := range given.SANs {
				if !hosts.Given {
					groups["installer_hosts"][hosts.Source] = maybeTextsValue(hosts.List)
				}
			}
		}
	}

	result := input.Fields{
		"layout":                input.TextValue(c.Layout.Name),
		"kubeadm_files":         input.BoolValue(c.Layout.Inventory == nil),
		"default_service_cidrs": input.TextsValue(c.Layout.ServiceCIDR),
		"endpoint":              maybeTextValue(c.Endpoint.Authority),
		"roles":                 rolesValue(c),
		"admin_kubeconfig":      credentialValue(c.Admin),
		"workers_serve":         input.BoolValue(workersServe),
		"node_defaults":         cluster.NodeDefaults(),
	}
	for name, fields := range groups {
		result[name] = input.MapValue(fields)
	}
	return input.MapValue(result), nil
}

func placeOf(node cluster.Node, given cluster.Credential) (group, key string) {
	kind := "certificates"
	if given.Profile.Kind == profile.Kubeconfig {
		kind = "kubeconfigs"
	}
	switch key = node.Name + "/" + given.Profile.Name; {
	case given.IsKubelets():
		return "kubelet_" + kind, node.Name
	case node.Role == layout.EtcdNode:
		return "etcd_" + kind, key
	}
	return "control_plane_" + kind, key
}

func rolesValue(c *cluster.Cluster) input.Value {
	caNames := func(names []profile.CAName) input.Value {
		var items []input.Value
		for _, name := range names {
			items = append(items, input.TextValue(string(name)))
		}
		return input.ListValue(items...)
	}
	roles := input.Fields{}
	for _, role := range cluster.Roles() {
		roots := c.Roots(role)
		fields := input.Fields{
			"ca_certs": caNames(roots.CAs), "ca_keys": caNames(roots.CAKeys), "service_account_key": input.BoolValue(roots.AccountKey),
			"etcd": {}, "control_plane_names": {},
		}
		if role == layout.ControlPlane && c.ExternalEtcd {
			fields["etcd"] = input.TextValue("external")
		}
		if role == layout.ControlPlane && c.Layout.Naming.EtcdFilesByNode {
			fields["control_plane_names"] = input.TextsValue(c.Names(role)...)
		}
		roles[string(role)] = input.MapValue(fields)
	}
	return input.MapValue(roles)
}

func nodeValue(c *cluster.Cluster, node cluster.Node) (input.Value, error) {
	fields := input.Fields{"role": input.TextValue(string(node.Role)), "address": maybeTextValue(node.Address), "node_name": {}, "names": input.MapValue(input.Fields{})}
	// Hundreds of workers' names would show in a plan's time.
	if node.Role == layout.Worker {
		return input.MapValue(fields), nil
	}
	if c.Layout.Naming.EtcdFilesByNode {
		fields["node_name"] = input.TextValue(node.Name)
	}
	names := input.Fields{}
	for _, given := range node.Credentials {
		if !given.Profile.Takes(profile.SANs) {
			continue
		}
		spec, err := c.Spec(given)
		if blamed, ok := errors.AsType[*input.Error](err); ok && (blamed.Input == string(profile.ServiceCIDRs) || blamed.Input == string(profile.ClusterDomain)) {
			return input.Value{}, withBlame(err)
		} else if err != nil {
			return input.Value{}, fmt.Errorf("the %s certificate of %s: %w", given.Profile.Name, input.Quote(node.Name), err)
		}
		names[given.Profile.Name] = maybeTextsValue(input.Maybe[[]string]{Value: spec.Value.Names.Strings(), Unknown: spec.Unknown})
	}
	fields["names"] = input.MapValue(names)
	return input.MapValue(fields), nil
}

func credentialValue(given cluster.Credential) input.Value {
	fields := input.Fields{
		"profile": input.TextValue(given.Profile.Name), "ca": input.TextValue(string(given.Profile.Signer)), "node_name": maybeTextValue(input.Known(given.NodeName)),
	}
	switch {
	case given.Profile.Kind == profile.Leaf:
		fields["sans"], fields["names_service"] = sourcesValue(given.SANs), input.BoolValue(given.Profile.Takes(profile.ServiceCIDRs))
	case given.Server.ControlPlane == "":
		fields["server"] = input.TextValue(cluster.EndpointSource)
	default:
		fields["server"] = input.TextValue("local/" + given.Server.ControlPlane)
	}
	return input.MapValue(fields)
}

func sourcesValue(all []cluster.Hosts) input.Value {
	sources := make([]string, len(all))
	for i, hosts := range all {
		sources[i] = hosts.Source
	}
	return input.TextsValue(sources...)
}

// maybeTextValue is null for the empty string.
func maybeTextValue(text input.Maybe[string]) input.Value {
	switch {
	case text.Unknown:
		return input.UnknownValue()
	case text.Value == "":
		return input.Value{}
	}
	return input.TextValue(text.Value)
}

func maybeTextsValue(texts input.Maybe[[]string]) input.Value {
	if texts.Unknown {
		return input.UnknownValue()
	}
	return input.TextsValue(texts.Value...)
}
