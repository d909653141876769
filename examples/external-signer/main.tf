terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

variable "signed_ca_pem" {
  description = "What your signer made of the output \"request\"."
  type        = string
  default     = null
}

resource "k8spki_cert_request" "cluster" {
  profile     = "ca"
  common_name = "kubernetes"
}

output "request" {
  value = k8spki_cert_request.cluster.cert_request_pem
}

module "cluster" {
  source = "../modules/cluster"
  count  = var.signed_ca_pem == null ? 0 : 1

  cluster_name   = "prod"
  endpoint       = "api.example.com"
  control_planes = { cp-1 = { addresses = ["10.0.0.11"] } }
  init_node      = "cp-1"

  existing_cas = {
    cluster = { cert_pem = var.signed_ca_pem, private_key_pem = k8spki_cert_request.cluster.private_key_pem }
  }
}
