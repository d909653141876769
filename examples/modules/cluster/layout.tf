# The installer, where etcd runs, and the guard against changes that a running cluster cannot follow.

variable "layout" {
  description = "The installer whose paths, names, owners and default SANs the files have: `kubeadm` or [`kubespray`](layouts.md#kubespray)."
  type        = string
  default     = "kubeadm"
  nullable    = false
}

variable "etcd_nodes" {
  description = "Hosts that run [only etcd](layouts.md#external-etcd), in the form of `control_planes`. The first of `addresses` is the IP address at which a member is reached. An etcd host is no Node, so `labels` and `taints` are refused."
  type        = any
  default     = {}
  nullable    = false
}

variable "etcd_endpoints" {
  description = "The URLs of [an etcd that others run](layouts.md#an-etcd-that-others-run), under the CA in `existing_cas.etcd`. Their number must be known at plan time."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "allow_layout_change" {
  description = "Let a plan change [what a running cluster cannot follow](cluster-module.md#what-a-running-cluster-cannot-follow), such as `layout`, `service_cidrs` or most of etcd's members, with a warning instead of a refusal. Set it for one apply."
  type        = bool
  default     = false
  nullable    = false
}

resource "k8spki_layout" "this" {
  layout         = var.layout
  control_planes = { for name, node in local.described.nodes : name => node.address if node.role == "control-plane" }
  etcd_nodes     = { for name, node in local.described.nodes : name => node.address if node.role == "etcd" }
  etcd_endpoints = var.etcd_endpoints
  service_cidrs  = local.service_cidrs
  cluster_domain = var.cluster_domain
  api_port       = var.api_port

  deliver_ca_keys = var.deliver_ca_keys
  issue_on_node   = var.issue_on_node

  service_account_issuer        = var.service_account_issuer
  other_service_account_issuers = var.other_service_account_issuers
  founding_settings = {
    kubelet_configuration    = length(var.kubelet_configuration) == 0 ? null : nonsensitive(sha256(jsonencode(var.kubelet_configuration)))
    kube_proxy_configuration = length(var.kube_proxy_configuration) == 0 ? null : nonsensitive(sha256(jsonencode(var.kube_proxy_configuration)))
  }

  # Many users leave init_node set after the first apply, so it does not prove that the cluster is new.
  allow_layout_change = var.allow_layout_change
  enforce             = false

  # A state without a revision is from before there were layouts.
  had_defaults = k8spki_rotation.this.files_revision == null

  lifecycle {
    postcondition {
      condition     = self.objection == null
      error_message = "The plan is refused: ${coalesce(self.objection, "none")}"
    }
  }
}

# These locals must not depend on local.cluster, or there could be a cycle: the CAs depend on them, and a node's
# extra_files may depend on the CAs.
locals {
  external_etcd = nonsensitive(length(var.etcd_nodes) + length(var.etcd_endpoints) > 0)
  delivered_cas = [for ca in local.cas_in_use : ca if local.ca_keys && !(ca.name == "etcd" && local.external_etcd)]
}
