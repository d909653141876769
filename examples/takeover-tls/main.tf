terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

moved {
  from = tls_self_signed_cert.ca
  to   = k8spki_ca.ca
}

resource "k8spki_ca" "ca" {
  common_name = "kubernetes"
}

moved {
  from = tls_private_key.sa
  to   = k8spki_service_account_key.key
}

resource "k8spki_service_account_key" "key" {}
