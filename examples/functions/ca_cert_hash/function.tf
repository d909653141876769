resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

output "discovery_hash" {
  value = provider::k8spki::ca_cert_hash(k8spki_ca.cluster.cert_pem)
}
