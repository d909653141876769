resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

output "expires" {
  value = provider::k8spki::parse_certificate(k8spki_ca.cluster.cert_pem).validity_end_time
}
