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

variable "address" {
  description = "The TenantControlPlane's spec.networkProfile.address."
  type        = string
}

locals {
  tenant    = "tenant-1"
  namespace = "default"
}

# Every key is RSA, which is all that older releases of Kamaji read.
resource "k8spki_ca" "this" {
  for_each = { cluster = "kubernetes", front-proxy = "front-proxy-ca" }

  common_name   = each.value
  key_algorithm = "RSA-2048"
}

resource "k8spki_service_account_key" "this" {}

# Optional: Kamaji issues this one if it finds none. Add the tenant's certSANs, if it has any.
resource "k8spki_leaf_cert" "apiserver" {
  ca            = k8spki_ca.this["cluster"]
  profile       = "apiserver"
  key_algorithm = "RSA-2048"
  service_cidrs = ["10.96.0.0/16"] # the tenant's

  sans = [
    var.address,
    "127.0.0.1",
    "localhost",
    local.tenant,
    "${local.tenant}.${local.namespace}.svc",
    "${local.tenant}.${local.namespace}.svc.cluster.local",
  ]
}

data "k8spki_cluster_secrets" "this" {
  target       = "kamaji"
  cluster_name = local.tenant
  namespace    = local.namespace

  ca_certs                = { for name, ca in k8spki_ca.this : name => ca.cert_pem }
  ca_keys                 = { for name, ca in k8spki_ca.this : name => ca.private_key_pem }
  service_account_key_pem = k8spki_service_account_key.this.private_key_pem
  certificates            = [k8spki_leaf_cert.apiserver]
}

# Create the TenantControlPlane after these, or Kamaji makes CAs of its own.
resource "kubernetes_secret_v1" "pki" {
  for_each = toset(["ca", "front-proxy-ca-certificate", "sa-certificate", "api-server-certificate"])

  # The name is written out: while a renewal leaves the data source unknown, an unknown
  # name would replace every Secret, and Kamaji would fill the gap with a new CA.
  metadata {
    name      = "${local.tenant}-${each.key}"
    namespace = local.namespace
    labels    = data.k8spki_cluster_secrets.this.secrets[each.key].labels
  }
  data = data.k8spki_cluster_secrets.this.secrets[each.key].data
}
