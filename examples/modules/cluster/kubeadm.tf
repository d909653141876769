# Each node's kubeadm configuration, and the script that runs kubeadm on it. The provider checks
# the settings and makes both, from the same values as the certificates.

locals {
  latest_files_revision = 2

  ca_hashes = [for g in local.generations : provider::k8spki::ca_cert_hash(local.all_cas["cluster/${g}"].cert_pem)]

  shared_settings = {
    files_revision        = local.files_revision
    cluster_name          = var.cluster_name
    endpoint              = var.endpoint
    init_node             = var.init_node
    layout                = var.layout
    etcd_endpoints        = var.etcd_endpoints
    deliver_ca_keys       = var.deliver_ca_keys
    issue_on_node         = var.issue_on_node
    keys_on_nodes         = var.keys_on_nodes
    extra_sans            = var.extra_sans
    service_cidrs         = local.service_cidrs
    pod_cidrs             = var.pod_cidrs
    cluster_domain        = var.cluster_domain
    api_port              = var.api_port
    key_algorithm         = var.key_algorithm
    kubernetes_version    = var.kubernetes_version
    kubelet_extra_args    = var.kubelet_extra_args
    node_registration     = var.node_registration
    cluster_configuration = var.cluster_configuration

    kubelet_configuration         = var.kubelet_configuration
    kube_proxy_configuration      = var.kube_proxy_configuration
    service_account_issuer        = var.service_account_issuer
    other_service_account_issuers = var.other_service_account_issuers
  }

  kubeadm_settings = merge(local.shared_settings, {
    control_planes = { for name, node in local.control_planes : name => { addresses = node.addresses, kubelet_extra_args = node.kubelet_extra_args, labels = node.labels, taints = node.taints } }
    etcd_nodes     = { for name, node in local.etcd_nodes : name => { addresses = node.addresses, kubelet_extra_args = node.kubelet_extra_args, labels = node.labels, taints = node.taints } }
    workers        = { for name, node in local.workers : name => { addresses = node.addresses, kubelet_extra_args = node.kubelet_extra_args, labels = node.labels, taints = node.taints } }
    worker_pools   = { for name, node in local.pools : name => { token = k8spki_bootstrap_token.pool[name].token, kubelet_extra_args = node.kubelet_extra_args, labels = node.labels, taints = node.taints } }
    ca_cert_hashes = local.ca_hashes
  })

  # Only the parts that depend on an unknown setting are unknown.
  kubeadm = provider::k8spki::kubeadm_files(local.kubeadm_settings)

  config_path   = "/etc/kubernetes/kubeadm.yaml"
  script_path   = "/etc/kubernetes/kubeadm.sh"
  kubeadm_modes = { for path, mode in { (local.config_path) = "0600", (local.script_path) = "0755" } : path => mode if local.cluster.kubeadm_files }

  kubeadm_files = {
    for name, node in local.kubeadm.nodes : name => {
      for path in keys(local.kubeadm_modes) : path => path == local.script_path ? node.script : join("---\n", [for document in node.documents : yamlencode(document)])
    }
  }
}

check "kubeadm_settings" {
  assert {
    condition     = length(nonsensitive(local.kubeadm.warnings)) == 0
    error_message = "${join(".\n", nonsensitive(local.kubeadm.warnings))}."
  }
}
