package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func rolloutSchema() schema.Schema {
	return schema.Schema{
		Version: 1,
		MarkdownDescription: "Takes each change from the cluster module to the running nodes. With it a renewal, a new API name " +
			"and each phase of a rotation are one apply. It looks at the nodes before it acts, touches only those whose files changed, and destroying it touches none. " +
			"See the [rollout guide](../guides/rollout.md).",
		Attributes: merge(rolloutOutputs(), hardeningAttributes(), attributes{
			"cluster": schema.SingleNestedAttribute{
				Required: true, Sensitive: true, WriteOnly: true, Attributes: clusterAttributes(),
				MarkdownDescription: "The module's `rollout` output. The state keeps only digests of it.",
			},
			"addresses": mapArgument("By node: the host, or host and port, at which to reach it. Default: the node's first address. May be unknown until apply."),
			"pool_addresses": schema.MapAttribute{
				ElementType: types.ListType{ElemType: types.StringType}, Optional: true,
				MarkdownDescription: "By pool: the hosts of its present members. A member is called `POOL/HOST`.",
			},
			"ssh": sshAttribute(),
			"command": listArgument("In place of `ssh`: a program and its arguments, which run their standard input with `sh`, as root, on a node. " +
				"The program gets `K8SPKI_NODE` and `K8SPKI_ADDRESS` in its environment."),
			"bootstrap": flag("Default `false`. With `true`, the rollout gives a node that has not joined its files, and runs kubeadm there. With Kubespray it only delivers the files."),
			"triggers":  mapArgument("By node or pool: any text, such as the VM's id. A change says that the machine is a new one: it gets its files again, and its pinned host key is forgotten."),
			"workloads": argument("In a rotation, what happens to pods that hold the old CA or an old token: `restart` (default; only where that loses nothing), " +
				"`wait` (the next phase is refused while they remain) or `ignore`."),
			"accept":       listArgument("The ids of [refusals](../guides/rollout.md#refusals) to overrule, such as `name:old.example.com`. `*` matches any text after the colon."),
			"max_parallel": schema.Int64Attribute{Optional: true, MarkdownDescription: "How many workers are renewed at a time. Default 10."},
			"timeout":      argument("The limit for each script on a node, and for each wait, as for a node to boot or a workload to restart. Default `10m`."),
			"detect_drift": flag("Default `false`. With `true`, every plan compares each node's files, and the certificates that it serves, with what is wanted. " +
				"A node that cannot be reached is a warning."),
			"signing_keys": schema.MapAttribute{
				ElementType: types.StringType, Optional: true, WriteOnly: true, Sensitive: true,
				MarkdownDescription: "With `keys_on_nodes`, give this the same value as the module's `signing_keys`. An ephemeral value cannot travel in the module's output. It is never stored.",
			},
		}),
	}
}

func flag(description string) schema.BoolAttribute {
	return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
}

func deliveryAttributes() attributes {
	return attributes{
		"fingerprint":  output("A hash of the node's files, as in the module's `fingerprints`."),
		"delivered_at": output("When the node was found to have those files (RFC 3339)."),
	}
}

func writeOnlyText(description string) schema.StringAttribute {
	return schema.StringAttribute{Optional: true, WriteOnly: true, MarkdownDescription: description}
}

// clusterAttributes are all optional, so that the output of an older module still fits.
func clusterAttributes() attributes {
	texts := func(description string) schema.Attribute {
		return schema.ListAttribute{ElementType: types.StringType, Optional: true, WriteOnly: true, MarkdownDescription: description}
	}
	named := func(description string) schema.Attribute {
		return schema.MapAttribute{ElementType: types.StringType, Optional: true, WriteOnly: true, MarkdownDescription: description}
	}
	truth := func(description string) schema.Attribute {
		return schema.BoolAttribute{Optional: true, WriteOnly: true, MarkdownDescription: description}
	}
	bundles := func(description string, more attributes) schema.Attribute {
		return schema.MapNestedAttribute{
			Optional: true, WriteOnly: true, MarkdownDescription: description,
			NestedObject: schema.NestedAttributeObject{Attributes: merge(more, attributes{
				"fingerprint": writeOnlyText("The bundle's `fingerprint`."),
				"bundle":      writeOnlyText("The argument of the function `cluster_bundle`, through `jsonencode` and `base64gzip`."),
			})},
		}
	}
	return attributes{
		"generation":      schema.Int64Attribute{Optional: true, WriteOnly: true, MarkdownDescription: "The generation of `k8spki_rotation`."},
		"phase":           writeOnlyText("Its phase."),
		"endpoint":        writeOnlyText("The API's host and port."),
		"sans":            texts("kubeadm's `certSANs`."),
		"api_port":        schema.Int64Attribute{Optional: true, WriteOnly: true, MarkdownDescription: "The port on which each API server listens."},
		"cas":             named("By CA: the trusted certificates, the signer's first."),
		"account_key_ids": texts("The `key_id` of each trusted service-account key, the signer's first."),
		"ca_keys":         truth("Whether control planes hold the CAs' keys."),
		"issue_on_node":   truth("Whether kubeadm issues the control planes' certificates."),
		"issuer_flags":    texts("The API servers' flags about their tokens' issuers, as `NAME=VALUE`."),
		"settings":        named("The `running_settings` of the function `kubeadm_files`. Without them, the nodes' settings are left alone."),
		"first_boot":      named("The inputs that only a new machine takes, or their digests, so that a plan can say that a change reaches no running node."),
		"external_etcd":   truth("Whether etcd runs elsewhere than on the control planes."),
		"layout":          writeOnlyText("The installer: `kubeadm` or `kubespray`."),
		"init_node":       writeOnlyText("The control plane that may found the cluster."),
		"keys_on_nodes":   keysOnNodesAttribute(),
		"nodes": bundles("The named nodes.", attributes{
			"role":    writeOnlyText("`etcd`, `control-plane` or `worker`."),
			"address": writeOnlyText("Its first address."),
			"parts":   named("For a control plane or an etcd host, by profile: a digest of that credential, from which the plan tells what changes."),
			"names": schema.MapAttribute{
				ElementType: types.ListType{ElemType: types.StringType}, Optional: true, WriteOnly: true,
				MarkdownDescription: "For a control plane or an etcd host, by profile: that certificate's SANs, so that the plan can refuse to drop one.",
			},
		}),
		"pools": bundles("The worker pools.", attributes{"token_data": named("The `secret_data` of its bootstrap token.")}),
	}
}
