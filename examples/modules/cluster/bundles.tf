# One bundle for each node and pool.
#
# The data sources read resources only through locals. Terraform puts off a data source that
# names a resource directly whenever any instance of that resource has a pending change,
# which would make every node's user-data unknown when one node is added.

locals {
  control_plane_leaves      = k8spki_leaf_cert.control_plane
  control_plane_kubeconfigs = k8spki_kubeconfig.control_plane
  kubelet_leaves            = { for name, leaf in k8spki_leaf_cert.kubelet : name => [{ profile = leaf.profile, cert_pem = leaf.cert_pem, private_key_pem = leaf.private_key_pem }] }
  kubelet_kubeconfigs       = { for name, config in k8spki_kubeconfig.kubelet : name => [{ profile = config.profile, kubeconfig_raw = config.kubeconfig_raw }] }
  pool_kubeconfigs          = k8spki_kubeconfig.pool

  bundles = merge(data.k8spki_cluster_bundle.control_plane, local.worker_bundles, data.k8spki_cluster_bundle.pool)
}

data "k8spki_cluster_bundle" "control_plane" {
  for_each = toset(nonsensitive(keys(var.control_planes)))

  ca_certs                    = local.trusted
  ca_keys                     = local.ca_keys ? { for name, ca in local.signers : name => ca.private_key_pem } : null
  service_account_key_pem     = local.account_key.private_key_pem
  service_account_public_keys = local.account_public_keys

  certificates = concat(
    [for profile in keys(local.leaf_signers) : local.control_plane_leaves["${each.key}/${profile}"] if !var.issue_on_node],
    lookup(local.kubelet_leaves, each.key, []),
  )
  kubeconfigs = concat(
    [for profile in lookup(local.kubeconfig_profiles, each.key, []) : local.control_plane_kubeconfigs["${each.key}/${profile}"]],
    lookup(local.kubelet_kubeconfigs, each.key, []),
  )

  format      = var.format
  platform    = var.platform
  base_config = var.control_planes[each.key].base_config
  extra_files = merge(local.control_plane_files[each.key], var.control_planes[each.key].extra_files)
  file_modes  = merge(local.kubeadm_modes, var.control_planes[each.key].file_modes)
}

# Workers can be many, so their bundles come from the function, which is not stored.
locals {
  worker_bundles = {
    for name in nonsensitive(keys(var.workers)) : name => provider::k8spki::cluster_bundle({
      role         = "worker"
      ca_certs     = { cluster = local.trusted.cluster }
      certificates = var.issue_on_node ? null : local.kubelet_leaves[name]
      kubeconfigs  = local.kubelet_kubeconfigs[name]

      etcd                        = null
      ca_keys                     = null
      service_account_key_pem     = null
      service_account_public_keys = null

      format      = var.format
      platform    = var.platform
      base_config = var.workers[name].base_config
      extra_files = merge(local.worker_files[name], var.workers[name].extra_files)
      file_modes  = merge(local.kubeadm_modes, var.workers[name].file_modes)
    })
  }
}

data "k8spki_cluster_bundle" "pool" {
  for_each = toset(nonsensitive(keys(var.worker_pools)))

  role        = "worker"
  ca_certs    = { cluster = local.trusted.cluster }
  kubeconfigs = [local.pool_kubeconfigs[each.key]]

  format      = var.format
  platform    = var.platform
  base_config = var.worker_pools[each.key].base_config
  extra_files = merge(local.pool_files[each.key], var.worker_pools[each.key].extra_files)
  file_modes  = merge(local.kubeadm_modes, var.worker_pools[each.key].file_modes)
}
