terraform {
  required_providers {
    k8spki     = { source = "k8spki/k8spki" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.37" }
  }
}

variable "management" {
  description = "The management cluster's API and CA."
  type        = object({ server = string, ca_cert_pem = string })
}

variable "keys" {
  description = "PEM keys from your secret store: management (that cluster's CA), cluster, etcd, front-proxy and sa."
  type        = map(string)
  sensitive   = true
  ephemeral   = true
}

ephemeral "k8spki_kubeconfig" "management" {
  ca      = { cert_pem = var.management.ca_cert_pem, private_key_pem = var.keys.management }
  server  = var.management.server
  profile = "admin"
}

provider "kubernetes" {
  host                   = ephemeral.k8spki_kubeconfig.management.host
  cluster_ca_certificate = ephemeral.k8spki_kubeconfig.management.ca_cert_pem
  client_certificate     = ephemeral.k8spki_kubeconfig.management.cert_pem
  client_key             = ephemeral.k8spki_kubeconfig.management.private_key_pem
}

resource "k8spki_ca" "this" {
  for_each = { cluster = "kubernetes", etcd = "etcd-ca", front-proxy = "front-proxy-ca" }

  common_name        = each.value
  private_key_pem_wo = var.keys[each.key]
}

ephemeral "k8spki_cluster_secrets" "prod" {
  target       = "cluster-api"
  cluster_name = "prod"

  ca_certs                = { for name, ca in k8spki_ca.this : name => ca.cert_pem }
  ca_keys                 = { for name in keys(k8spki_ca.this) : name => var.keys[name] }
  service_account_key_pem = var.keys.sa
}

resource "kubernetes_secret_v1" "pki" {
  for_each = toset(["ca", "etcd", "proxy", "sa"])

  # Only a write-only argument can take an ephemeral value, so the rest is written out.
  metadata {
    name   = "prod-${each.key}"
    labels = { "cluster.x-k8s.io/cluster-name" = "prod", "clusterctl.cluster.x-k8s.io/move" = "" }
  }
  type    = "kubernetes.io/tls"
  data_wo = ephemeral.k8spki_cluster_secrets.prod.secrets[each.key].data

  # Terraform cannot see a write-only value change. This number changes when a CA renews.
  data_wo_revision = parseint(substr(sha256(join(",", [for ca in k8spki_ca.this : ca.serial_number])), 0, 7), 16) + 1
}
