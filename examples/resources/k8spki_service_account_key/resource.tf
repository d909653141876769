resource "k8spki_service_account_key" "cluster" {}

# For a cloud that federates with the cluster's tokens.
output "jwks" {
  value = k8spki_service_account_key.cluster.jwks
}
