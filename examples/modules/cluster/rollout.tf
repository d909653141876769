# What k8spki_rollout needs to know. Each node's entry depends on that node alone, so that it stays
# known in a plan that changes another.

locals {
  # These stay known, profile by profile, while a bundle as a whole is not; so a plan can say what restarts.
  credential_digests = {
    for name, parts in merge(local.control_plane_parts, local.etcd_parts) : name => merge(
      { for leaf in parts.certificates : leaf.profile => sha256(leaf.cert_pem) },
      { for config in parts.kubeconfigs : config.profile => sha256(config.kubeconfig_raw) },
    )
  }

  # Known before the certificates are, so that a plan can refuse to drop a name that a node serves.
  served_names = {
    for name in concat(local.control_plane_names, local.etcd_names) : name => {
      for key, leaf in merge(k8spki_leaf_cert.control_plane, k8spki_leaf_cert.etcd, { for node, leaf in k8spki_leaf_cert.kubelet : "${node}/kubelet-server" => leaf if node == name }) :
      leaf.profile => concat(leaf.dns_names, leaf.ip_addresses)
      if key == "${name}/${leaf.profile}" && contains(["apiserver", "etcd-server", "etcd-peer", "etcd-member", "kubelet-server"], leaf.profile)
    }
  }

  # What each renewal script is made from. The scripts themselves are ten times the size, and would
  # all go to the provider several times in every plan.
  packed_bundles = { for name, contents in local.bundle_contents : name => base64gzip(jsonencode(contents)) }
}

output "rollout" {
  description = "The `cluster` argument of `k8spki_rollout`."
  sensitive   = true
  value = {
    # From the resource, so that -target on a rollout passes its guard.
    generation = k8spki_rotation.this.generation
    phase      = k8spki_rotation.this.phase

    endpoint        = local.authority
    sans            = provider::k8spki::parse_sans(var.extra_sans)
    cas             = local.trusted
    account_key_ids = flatten([for g in local.generations : jsondecode(k8spki_service_account_key.this[tostring(g)].jwks).keys[*].kid])
    ca_keys         = local.ca_keys
    issue_on_node   = var.issue_on_node
    init_node       = var.init_node
    layout          = local.layout
    issuer_flags    = local.kubeadm.issuer_flags
    external_etcd   = local.external_etcd
    service_cidrs   = local.service_cidrs
    cluster_domain  = var.cluster_domain
    api_port        = var.api_port

    nodes = {
      for name, address in local.addresses : name => {
        role        = contains(local.control_plane_names, name) ? "control-plane" : contains(local.etcd_names, name) ? "etcd" : "worker"
        address     = try(coalesce(address, local.nodes[name].addresses[0]), null)
        fingerprint = local.bundles[name].fingerprint
        bundle      = local.packed_bundles[name]
        parts       = lookup(local.credential_digests, name, null)
        names       = lookup(local.served_names, name, null)
      }
    }

    pools = {
      for name, token in k8spki_bootstrap_token.pool : name => {
        fingerprint = local.bundles[name].fingerprint
        bundle      = local.packed_bundles[name]
        token_data  = token.secret_data
      }
    }
  }
}
