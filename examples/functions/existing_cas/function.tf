resource "k8spki_ca" "root" {
  common_name = "company"
}

resource "k8spki_ca" "cluster" {
  ca          = k8spki_ca.root
  common_name = "kubernetes"
}

# The intermediate alone.
output "trusted" {
  value = provider::k8spki::existing_cas({
    existing_cas = { cluster = { cert_pem = "${k8spki_ca.cluster.cert_pem}${k8spki_ca.root.cert_pem}" } }
  }).cluster.trusted_ca_pem
}
