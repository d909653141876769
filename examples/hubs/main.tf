terraform {
  required_providers {
    k8spki     = { source = "k8spki/k8spki" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.37" }
  }
}

variable "kubeconfigs" {
  description = "The paths of the kubeconfigs with which Terraform reaches the hub and the member."
  type        = object({ hub = string, member = string })
}

variable "member" {
  description = "The member cluster. With the cluster module: its outputs server and cas.cluster.trusted_ca_pem."
  type        = object({ name = string, server = string, ca_cert_pem = string })
}

variable "signing_key" {
  description = "The member's service-account key. With the cluster module: its output service_account_key."
  type        = object({ public_key_pem = string, private_key_pem = string, issuer = optional(string) })
  sensitive   = true
}

provider "kubernetes" {
  config_path = var.kubeconfigs.member
}

provider "kubernetes" {
  alias       = "hub"
  config_path = var.kubeconfigs.hub
}

locals {
  hubs = {
    argocd  = { namespace = "argocd", purpose = "cluster" }
    flux    = { namespace = "flux-system", purpose = "kubeconfig" }
    kubefed = { namespace = "kube-federation-system", purpose = "token" }
  }
}

resource "kubernetes_service_account_v1" "hub" {
  for_each = local.hubs

  metadata {
    name      = "${each.key}-${var.member.name}"
    namespace = "kube-system"
  }
}

# These hubs apply anything. Bind a narrower role where yours does not.
resource "kubernetes_cluster_role_binding_v1" "hub" {
  for_each = kubernetes_service_account_v1.hub

  metadata {
    name = each.value.metadata[0].name
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "cluster-admin"
  }
  subject {
    kind      = "ServiceAccount"
    name      = each.value.metadata[0].name
    namespace = each.value.metadata[0].namespace
  }
}

resource "k8spki_kubeconfig" "hub" {
  for_each = kubernetes_service_account_v1.hub

  ca              = { cert_pem = var.member.ca_cert_pem }
  server          = var.member.server
  cluster_name    = var.member.name
  validity_period = "90d"

  service_account = {
    namespace   = each.value.metadata[0].namespace
    name        = each.value.metadata[0].name
    uid         = each.value.metadata[0].uid
    signing_key = var.signing_key
  }
}

data "k8spki_hub_registration" "member" {
  for_each = local.hubs

  target         = each.key
  cluster_name   = var.member.name
  kubeconfig_raw = k8spki_kubeconfig.hub[each.key].kubeconfig_raw
}

resource "kubernetes_secret_v1" "registration" {
  provider = kubernetes.hub
  for_each = local.hubs

  # The name is written out so that a renewal updates the Secret, and does not replace it.
  metadata {
    name      = "${var.member.name}-${each.key}"
    namespace = each.value.namespace
    labels    = data.k8spki_hub_registration.member[each.key].secrets[each.value.purpose].labels
  }
  data = data.k8spki_hub_registration.member[each.key].secrets[each.value.purpose].data
}

# kubefed needs an object beside its Secret. kubernetes_manifest must know each field's
# type at plan time, so the fields are written out.
locals {
  kubefed = yamldecode(data.k8spki_hub_registration.member["kubefed"].objects.cluster)
}

resource "kubernetes_manifest" "kubefed" {
  provider = kubernetes.hub

  manifest = {
    apiVersion = "core.kubefed.io/v1beta1"
    kind       = "KubeFedCluster"
    metadata = {
      name      = var.member.name
      namespace = local.hubs.kubefed.namespace
      # This changes with the token. Without it, kubefed goes on using the old one.
      annotations = { "k8spki/token-digest" = tostring(try(local.kubefed.metadata.annotations["k8spki/token-digest"], "")) }
    }
    spec = {
      apiEndpoint = tostring(local.kubefed.spec.apiEndpoint)
      caBundle    = tostring(local.kubefed.spec.caBundle)
      secretRef   = { name = kubernetes_secret_v1.registration["kubefed"].metadata[0].name }
    }
  }
}
