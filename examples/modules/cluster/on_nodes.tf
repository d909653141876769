# With keys_on_nodes the module has no resource and no bundle for a named node. It hands its inputs to the rollout.

variable "keys_on_nodes" {
  description = "Have [each node make its own keys](keys-on-nodes.md). This needs a `k8spki_rollout`, which gets them signed. User-data then holds nothing of the cluster, and with the CA keys in a store the state holds no secret. It cannot be turned off."
  type        = bool
  default     = false
  nullable    = false
}

locals {
  own_key_nodes = { for name, node in local.nodes : name => node if var.keys_on_nodes }

  own_user_data = provider::k8spki::own_user_data({
    for name, node in local.own_key_nodes : name =>
    jsonencode({ format = var.format, platform = var.platform, base_config = node.base_config, extra_files = node.extra_files, file_modes = node.file_modes })
  })

  # Each variable is encoded by itself, so that an unknown one leaves the others known.
  rollout_variables = merge(concat(
    [{
      for name, value in merge(local.shared_settings, { validity_period = var.validity_period, early_renewal = var.early_renewal }) :
      name => jsonencode(value) if var.keys_on_nodes
    }],
    [
      for variable, nodes in { control_planes = local.control_planes, etcd_nodes = local.etcd_nodes, workers = local.workers } : {
        for name, node in nodes : "${variable}/${name}" => jsonencode({
          addresses = node.addresses, extra_files = node.extra_files, file_modes = node.file_modes, kubelet_extra_args = node.kubelet_extra_args, labels = node.labels, taints = node.taints
        })
      } if var.keys_on_nodes
    ],
  )...)

  # A rotation in one apply still needs the generation that it retires, whose key may still be in its store.
  retired_cas = {
    for id, pem in k8spki_roots.this.retired : id => merge(
      { cert_pem = pem, trusted_ca_pem = pem, private_key_pem = null, key_uri = lookup(var.ca_key_uris, trimsuffix(id, "/0"), null) },
      [
        for entry in nonsensitive(keys(local.existing_cas)) : { private_key_pem = local.existing_cas[entry].private_key_pem, key_uri = local.existing_cas[entry].key_uri }
        if entry == trimsuffix(id, "/0")
      ]...
    ) if var.keys_on_nodes && !startswith(id, "service-account/")
  }

  keys_on_nodes = {
    variables = local.rollout_variables
    signers = merge(local.retired_cas, {
      for id, _ in local.live_cas : id => {
        cert_pem = local.all_cas[id].cert_pem, trusted_ca_pem = local.all_cas[id].trusted_ca_pem, private_key_pem = local.all_cas[id].private_key_pem, key_uri = local.all_cas[id].key_uri
      }
    })
    service_account_keys        = { for generation, key in local.account_keys : generation => key.private_key_pem }
    service_account_public_keys = local.account_public_keys
    next_renew_at               = local.next_renew_at
    expires_at                  = local.expires_at
  }
}
