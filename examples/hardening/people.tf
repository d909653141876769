resource "k8spki_kubeconfig" "colleague" {
  ca              = module.cluster.cas.cluster
  trusted_ca_pem  = module.cluster.cas.cluster.trusted_ca_pem
  server          = module.cluster.server
  user            = "colleague"
  groups          = ["developers"] # to which a RoleBinding gives its rights
  validity_period = "7d"
  auto_renew      = false
}

output "colleague" {
  value     = k8spki_kubeconfig.colleague.kubeconfig_raw
  sensitive = true
}
