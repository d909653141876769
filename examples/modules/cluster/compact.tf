# With compact_workers, one resource holds what two for each named worker would.

variable "compact_workers" {
  description = "Keep all named workers' credentials in one resource, which nearly halves the time of a plan with a hundred workers. Changing it reissues them once, and touches no control plane. `keys_on_nodes` does not need it."
  type        = bool
  default     = false
  nullable    = false
}

resource "k8spki_worker_certs" "this" {
  count = length(local.cluster.compact_workers) > 0 ? 1 : 0

  ca                   = local.issuers.cluster
  trusted_ca_pem       = local.rotating_trust
  cluster_name         = var.cluster_name
  server               = local.authority
  nodes                = { for name, sources in local.cluster.compact_workers : name => { addresses = flatten([for source in sources : local.hosts[source]]) } }
  serving_certificates = local.cluster.workers_serve

  key_algorithm   = var.key_algorithm
  validity_period = var.validity_period
  early_renewal   = var.early_renewal

  lifecycle {
    create_before_destroy = true
  }
}

locals {
  compact_credentials = { for name, _ in local.cluster.compact_workers : name => k8spki_worker_certs.this[0].credentials[name] }

  compact_certificates = {
    for name, held in local.compact_credentials : name => [{ profile = "kubelet-server", cert_pem = held.cert_pem, private_key_pem = held.private_key_pem }]
    if local.cluster.workers_serve
  }
  compact_kubeconfigs = { for name, held in local.compact_credentials : name => [{ profile = "kubelet", kubeconfig_raw = held.kubeconfig_raw }] }
}
