terraform {
  required_providers {
    k8spki     = { source = "k8spki/k8spki" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.37" }
  }
}

variable "kubeconfig" {
  description = "The path of the management cluster's kubeconfig."
  type        = string
}

provider "kubernetes" {
  config_path = var.kubeconfig
}

resource "k8spki_ca" "this" {
  for_each = { cluster = "kubernetes", front-proxy = "front-proxy-ca" }

  common_name = each.value
  keep_key    = true
}

resource "k8spki_service_account_key" "this" {}

data "k8spki_cluster_secrets" "this" {
  target       = "kamaji"
  cluster_name = "tenant-1"

  ca_certs                = { for name, ca in k8spki_ca.this : name => ca.cert_pem }
  ca_keys                 = { for name, ca in k8spki_ca.this : name => ca.private_key_pem }
  service_account_key_pem = k8spki_service_account_key.this.private_key_pem
}

# Create the TenantControlPlane after these, or Kamaji makes CAs of its own.
resource "kubernetes_secret_v1" "pki" {
  for_each = toset(["ca", "front-proxy-ca-certificate", "sa-certificate"])

  # The name is written out: while a renewal leaves the data source unknown, an unknown
  # name would replace every Secret, and Kamaji would fill the gap with a new CA.
  metadata {
    name      = "tenant-1-${each.key}"
    namespace = "default"
    labels    = data.k8spki_cluster_secrets.this.secrets[each.key].labels
  }
  data = data.k8spki_cluster_secrets.this.secrets[each.key].data
}
