# What k8spki_rollout needs to know. Each node's entry depends on that node alone, so that it stays
# known in a plan that changes another.

locals {
  # Each credential's digest stays known while the bundle as a whole is unknown, so that a plan can say what restarts.
  credential_digests = {
    for name, _ in merge(local.control_planes, local.etcd_nodes) : name => merge(
      { for leaf in local.certificates[name] : leaf.profile => sha256(leaf.cert_pem) },
      { for config in local.kubeconfigs[name] : config.profile => sha256(config.kubeconfig_raw) },
    ) if !var.keys_on_nodes
  }

  # What each renewal script is made from. The scripts themselves are ten times the size, and would
  # all go to the provider several times in every plan.
  packed_bundles = { for name, contents in local.bundle_contents : name => base64gzip(jsonencode(contents)) }
}

output "rollout" {
  description = "The `cluster` argument of `k8spki_rollout`."
  sensitive   = true
  value = {
    # Taken from k8spki_rotation, so that -target on a rollout still runs that guard.
    generation = k8spki_rotation.this.generation
    phase      = k8spki_rotation.this.phase

    endpoint        = local.authority
    sans            = provider::k8spki::parse_sans(var.extra_sans)
    cas             = local.trusted
    account_key_ids = local.account_key_ids
    ca_keys         = local.ca_keys
    issue_on_node   = var.issue_on_node
    init_node       = var.init_node
    layout          = local.cluster.layout
    issuer_flags    = local.kubeadm.issuer_flags
    external_etcd   = local.external_etcd
    service_cidrs   = local.service_cidrs
    cluster_domain  = var.cluster_domain
    api_port        = var.api_port

    settings = local.kubeadm.running_settings
    first_boot = merge(
      { format = lower(trimspace(coalesce(var.format, "cloud-init"))), platform = var.platform },
      { for name, node in local.settings : "base_config.${name}" => sha256(node.base_config) if node.base_config != null },
      { for name, node in local.bundled_nodes : "addresses.${name}" => node.address },
    )

    nodes = {
      for name, node in local.bundled_nodes : name => {
        role        = node.role
        address     = node.address
        fingerprint = local.bundles[name].fingerprint
        bundle      = local.packed_bundles[name]
        parts       = node.role == "worker" ? null : local.credential_digests[name]
        names       = node.names
      }
    }

    keys_on_nodes = [null, local.keys_on_nodes][var.keys_on_nodes ? 1 : 0]

    pools = {
      for name, token in k8spki_bootstrap_token.pool : name => {
        fingerprint = local.bundles[name].fingerprint
        bundle      = local.packed_bundles[name]
        token_data  = token.secret_data
      }
    }
  }
}
