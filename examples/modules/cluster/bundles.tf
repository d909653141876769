# One bundle for each node and pool.
#
# The function cluster_bundle makes them. Unlike the data source, it keeps bundles out of the state, checks their
# settings in a first plan, and leaves one node's bundle known while another node's changes.

locals {
  settings = merge(local.nodes, local.pools)
  none     = { for name, _ in merge(local.bundled_nodes, local.pools) : name => [] }

  bundled_nodes = { for name, node in local.cluster.nodes : name => node if !var.keys_on_nodes }

  # For each node or pool, only the attributes that a bundle reads. With hundreds of nodes, whole resources would slow a plan.
  certificates = merge(local.none, local.compact_certificates, {
    for key, leaf in merge(k8spki_leaf_cert.control_plane, k8spki_leaf_cert.etcd, k8spki_leaf_cert.kubelet) :
    trimsuffix(key, "/${leaf.profile}") => { profile = leaf.profile, cert_pem = leaf.cert_pem, private_key_pem = leaf.private_key_pem }...
  })
  kubeconfigs = merge(local.none, local.compact_kubeconfigs, {
    for key, config in merge(k8spki_kubeconfig.control_plane, k8spki_kubeconfig.kubelet, k8spki_kubeconfig.pool) :
    trimsuffix(key, "/${config.profile}") => { profile = config.profile, kubeconfig_raw = config.kubeconfig_raw }...
  })

  # What all bundles of a role share.
  role_parts = {
    for role, needs in local.cluster.roles : role => merge(
      { role = role, layout = local.cluster.layout, etcd = needs.etcd, control_plane_names = needs.control_plane_names },
      { ca_certs = { for ca in needs.ca_certs : ca => local.trusted[ca] } },
      { allow_shared_cas = true }, # k8spki_roots refuses them, unless the cluster is so already
      { ca_keys = { for ca in needs.ca_keys : ca => local.signers[ca].private_key_pem } },
      {
        for name, value in { service_account_key_pem = local.account_key.private_key_pem, service_account_public_keys = local.account_public_keys } :
        name => value if needs.service_account_key
      },
    )
  }

  # What decides a node's files, whatever form they travel in. A pool's members are workers without a name.
  bundle_contents = {
    for name, node in merge(local.bundled_nodes, { for pool, _ in local.pools : pool => { role = "worker", node_name = null } }) :
    name => merge(local.role_parts[node.role], {
      node_name    = node.node_name
      certificates = local.certificates[name]
      kubeconfigs  = local.kubeconfigs[name]
      extra_files  = merge(local.kubeadm_files[name], local.settings[name].extra_files)
      file_modes   = merge(local.kubeadm_modes, local.settings[name].file_modes)
    })
  }

  bundle_requests = {
    for name, contents in local.bundle_contents : name => merge(contents, {
      format      = var.format
      platform    = var.platform
      base_config = local.settings[name].base_config
    })
  }

  # Two locals make half of the bundles each. Terraform evaluates locals in parallel, but the calls within one local in turn.
  even_bundles = { for i, name in keys(local.bundle_requests) : name => provider::k8spki::cluster_bundle(local.bundle_requests[name]) if i % 2 == 0 }
  odd_bundles  = { for i, name in keys(local.bundle_requests) : name => provider::k8spki::cluster_bundle(local.bundle_requests[name]) if i % 2 == 1 }
  bundles      = merge(local.even_bundles, local.odd_bundles)

  # While a control plane's keys are unknown, so are the paths in its bundle. Other nodes hold no key that decides a path.
  control_plane_paths = { for name, _ in local.control_planes : name => nonsensitive(provider::k8spki::bundle_paths(local.bundle_contents[name])) if !var.keys_on_nodes }
}
