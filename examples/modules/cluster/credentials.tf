# Every certificate, kubeconfig and token. Each instance depends on its own node alone, so
# that adding or removing a node touches no other. An old credential stays in the state
# until its successor exists, since a key store can fail halfway through an apply.

resource "k8spki_leaf_cert" "control_plane" {
  for_each = local.cluster.control_plane_certificates

  ca             = local.issuers[each.value.ca]
  profile        = each.value.profile
  node_name      = each.value.node_name
  sans           = flatten([for source in each.value.sans : local.hosts[source]])
  service_cidrs  = each.value.names_service ? local.service_cidrs : null
  cluster_domain = each.value.names_service ? var.cluster_domain : null

  key_algorithm   = var.key_algorithm
  validity_period = var.validity_period
  early_renewal   = var.early_renewal

  lifecycle {
    create_before_destroy = true
  }
}

resource "k8spki_leaf_cert" "etcd" {
  for_each = local.cluster.etcd_certificates

  ca        = local.issuers[each.value.ca]
  profile   = each.value.profile
  node_name = each.value.node_name
  sans      = flatten([for source in each.value.sans : local.hosts[source]])

  key_algorithm   = var.key_algorithm
  validity_period = var.validity_period
  early_renewal   = var.early_renewal

  lifecycle {
    create_before_destroy = true
  }
}

resource "k8spki_kubeconfig" "control_plane" {
  for_each = local.cluster.control_plane_kubeconfigs

  ca             = local.issuers[each.value.ca]
  trusted_ca_pem = local.rotating_trust
  cluster_name   = var.cluster_name
  server         = local.hosts[each.value.server]
  profile        = each.value.profile
  node_name      = each.value.node_name

  key_algorithm   = var.key_algorithm
  validity_period = var.validity_period
  early_renewal   = var.early_renewal

  lifecycle {
    create_before_destroy = true
  }
}

resource "k8spki_leaf_cert" "kubelet" {
  for_each = local.cluster.kubelet_certificates

  ca        = local.issuers[each.value.ca]
  profile   = each.value.profile
  node_name = each.value.node_name
  sans      = flatten([for source in each.value.sans : local.hosts[source]])

  key_algorithm   = var.key_algorithm
  validity_period = var.validity_period
  early_renewal   = var.early_renewal

  lifecycle {
    create_before_destroy = true
  }
}

resource "k8spki_kubeconfig" "kubelet" {
  for_each = local.cluster.kubelet_kubeconfigs

  ca             = local.issuers[each.value.ca]
  trusted_ca_pem = local.rotating_trust
  cluster_name   = var.cluster_name
  server         = local.hosts[each.value.server]
  profile        = each.value.profile
  node_name      = each.value.node_name

  key_algorithm   = var.key_algorithm
  validity_period = var.validity_period
  early_renewal   = var.early_renewal

  lifecycle {
    create_before_destroy = true
  }
}

# For people. It is on no node, so renewing or replacing it changes no user-data.
resource "k8spki_kubeconfig" "admin" {
  # A state that holds the CA's key loses nothing by holding this too.
  omitted = var.keys_on_nodes ? lookup(k8spki_roots.this.key_places, "cluster/${local.generations[0]}", "") != "state" : null

  ca             = local.issuers[local.cluster.admin_kubeconfig.ca]
  trusted_ca_pem = local.rotating_trust
  cluster_name   = var.cluster_name
  server         = local.hosts[local.cluster.admin_kubeconfig.server]
  profile        = local.cluster.admin_kubeconfig.profile

  key_algorithm   = var.key_algorithm
  validity_period = var.validity_period
  early_renewal   = var.early_renewal

  lifecycle {
    create_before_destroy = true
  }
}

# A token depends on no node, so that its Secret can be among a control plane's extra_files.
resource "k8spki_bootstrap_token" "pool" {
  for_each = toset(nonsensitive(keys(var.worker_pools)))

  description     = "Joins the nodes of pool ${each.key}"
  validity_period = merge({ token_validity = null }, var.worker_pools[each.key]).token_validity
  leaves          = { validity_period = var.validity_period, early_renewal = var.early_renewal }
  generation      = k8spki_rotation.this.rotated_to
}

resource "k8spki_kubeconfig" "pool" {
  for_each = toset(nonsensitive(keys(var.worker_pools)))

  ca           = { cert_pem = local.trusted.cluster }
  cluster_name = var.cluster_name
  server       = local.authority
  profile      = "bootstrap-kubelet"
  token        = k8spki_bootstrap_token.pool[each.key].token
}
