resource "k8spki_bootstrap_token" "workers" {
  description     = "Joins the autoscaled workers"
  validity_period = "7d"
}

output "secret" {
  value     = k8spki_bootstrap_token.workers.secret_manifest
  sensitive = true
}
