# Workload identity: the issuer of pods' tokens, and the documents by which others verify them.

variable "service_account_issuer" {
  description = "The https URL at which you publish the output `oidc`, for [workload identity](integrations.md#workload-identity). It becomes the tokens' issuer exactly as written. Tokens under the API's own name stay valid."
  type        = string
  default     = null
}

variable "other_service_account_issuers" {
  description = "Further issuers whose tokens the API servers accept, such as the former `service_account_issuer`."
  type        = list(string)
  default     = []
  nullable    = false
}

# It depends on no node, so that a kubeconfig made from the output service_account_key can be among a node's extra_files.
locals {
  token_issuer = provider::k8spki::token_issuer({
    cluster_domain                = var.cluster_domain
    cluster_configuration         = var.cluster_configuration
    service_account_issuer        = var.service_account_issuer
    other_service_account_issuers = var.other_service_account_issuers
  })
}

output "oidc" {
  description = "The JSON documents `discovery` and `jwks`, the `discovery_path` and `jwks_path` at which to publish them, and the `issuer`. Null without `service_account_issuer`. Also null with `keys_on_nodes`, where the rollout has this output."
  value = nonsensitive(var.service_account_issuer == null || var.keys_on_nodes ? null : provider::k8spki::oidc_documents({
    issuer      = var.service_account_issuer
    public_keys = local.account_public_keys
  }))
}

output "issuer_flags" {
  description = "The API servers' flags about their tokens' issuers, in order, as `NAME=VALUE`. Empty while they are kubeadm's default."
  value       = nonsensitive(local.kubeadm.issuer_flags)
}
