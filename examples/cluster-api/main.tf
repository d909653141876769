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

variable "cluster_name" {
  type    = string
  default = "prod-eu"
}

resource "k8spki_ca" "this" {
  for_each = { cluster = "kubernetes", etcd = "etcd-ca", front-proxy = "front-proxy-ca" }

  common_name = each.value
}

resource "k8spki_service_account_key" "this" {}

# Only for external etcd. For stacked etcd, drop it and deliver the etcd CA's key instead.
resource "k8spki_leaf_cert" "etcd_client" {
  ca      = k8spki_ca.this["etcd"]
  profile = "apiserver-etcd-client"
}

data "k8spki_cluster_secrets" "this" {
  target       = "cluster-api"
  cluster_name = var.cluster_name
  etcd         = "external"

  ca_certs                = { for name, ca in k8spki_ca.this : name => ca.cert_pem }
  ca_keys                 = { for name, ca in k8spki_ca.this : name => ca.private_key_pem if name != "etcd" }
  service_account_key_pem = k8spki_service_account_key.this.private_key_pem
  certificates            = [k8spki_leaf_cert.etcd_client]
}

# Create the Cluster after these, or Cluster API makes CAs of its own.
resource "kubernetes_secret_v1" "pki" {
  for_each = toset(["ca", "etcd", "proxy", "sa", "apiserver-etcd-client"])

  # The name and type are written out: while a renewal leaves the data source unknown, an
  # unknown name would replace every Secret.
  metadata {
    name      = "${var.cluster_name}-${each.key}"
    namespace = "default"
    labels    = data.k8spki_cluster_secrets.this.secrets[each.key].labels
  }
  type = each.key == "etcd" ? "Opaque" : "kubernetes.io/tls"
  data = data.k8spki_cluster_secrets.this.secrets[each.key].data
}
