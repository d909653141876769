# The nodes, and what the provider says that each one needs.

locals {
  # This is sensitive if any setting is.
  described = provider::k8spki::cluster_nodes({
    control_planes     = var.control_planes
    etcd_nodes         = var.etcd_nodes
    workers            = var.workers
    worker_pools       = var.worker_pools
    init_node          = var.init_node
    layout             = var.layout
    etcd_endpoints     = var.etcd_endpoints
    endpoint           = var.endpoint
    api_port           = var.api_port
    extra_sans         = var.extra_sans
    service_cidrs      = var.service_cidrs
    cluster_domain     = var.cluster_domain
    deliver_ca_keys    = var.deliver_ca_keys
    issue_on_node      = var.issue_on_node
    keys_on_nodes      = var.keys_on_nodes
    compact_workers    = var.compact_workers
    kubelet_extra_args = var.kubelet_extra_args
  })

  # The rest of the module takes the description from here. It holds no secret, and for_each refuses sensitive values. The
  # list names the guard k8spki_layout only to depend on it, so that -target cannot skip the guard.
  cluster = [nonsensitive(local.described), k8spki_layout.this.objection][0]

  # A function's result is sensitive as a whole or not at all. So what users wrote comes from the
  # variables, where each value has its own sensitivity.
  control_planes = { for name in nonsensitive(keys(var.control_planes)) : name => merge(local.cluster.node_defaults, var.control_planes[name]) }
  etcd_nodes     = { for name in nonsensitive(keys(var.etcd_nodes)) : name => merge(local.cluster.node_defaults, var.etcd_nodes[name]) }
  workers        = { for name in nonsensitive(keys(var.workers)) : name => merge(local.cluster.node_defaults, var.workers[name]) }
  pools          = { for name in nonsensitive(keys(var.worker_pools)) : name => merge(local.cluster.node_defaults, var.worker_pools[name]) }
  nodes          = merge(local.control_planes, local.etcd_nodes, local.workers)

  # These are worked out from one value each, and are sensitive if that is.
  authority = [local.cluster.endpoint, sensitive(local.cluster.endpoint)][issensitive(var.endpoint) ? 1 : 0]
  local_servers = {
    for name, server in local.cluster.local_servers : "local/${name}" =>
    [server, sensitive(server)][issensitive([for address in local.control_planes[name].addresses : address][0]) ? 1 : 0]
  }

  # What a credential's `sans` and `server` refer to.
  hosts = merge(
    { endpoint = local.authority, extra_sans = var.extra_sans },
    { for name, node in local.nodes : "addresses/${name}" => node.addresses if !var.keys_on_nodes },
    local.local_servers,
    local.cluster.installer_hosts,
  )

  service_cidrs = var.service_cidrs == null ? tolist(nonsensitive(local.described.default_service_cidrs)) : var.service_cidrs
}
