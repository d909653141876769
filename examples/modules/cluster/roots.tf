# The inputs about the roots of trust: the CAs and the service-account key.

variable "existing_cas" {
  description = "CAs to use instead of new ones, keyed `cluster`, `etcd` or `front-proxy`; a whole `k8spki_ca` fits. See [Taking over](taking-over.md). Each has its `private_key_pem`, a `key_uri`, or its key in `signing_keys`. Its issuers may follow it in `cert_pem`; nodes still trust the CA alone. The module does not renew these CAs. For a rotation, add the generation, as in `cluster/1`."
  type        = any
  default     = {}
  nullable    = false
  sensitive   = true

  validation {
    condition     = alltrue([for ca in local.delivered_cas : try(provider::k8spki::existing_cas({ existing_cas = var.existing_cas })[ca.key].private_key_pem != null, true)])
    error_message = "deliver_ca_keys, issue_on_node and worker pools need the CAs' keys on the control planes, and a CA in existing_cas has no private_key_pem; turn those off, or let the module keep the keys."
  }

  validation {
    condition     = length(var.etcd_endpoints) == 0 || alltrue([for ca in local.cas_in_use : try(contains(keys(var.existing_cas), ca.key), true) if ca.name == "etcd"])
    error_message = "The etcd at etcd_endpoints would not trust a CA that the module makes; give its CA in existing_cas, as ${join(" and ", [for ca in local.cas_in_use : "\"${ca.key}\"" if ca.name == "etcd"])}. To keep that CA through a rotation, give the same one again."
  }
}

variable "ca_key_uris" {
  description = "The URIs of keys in a [key store](key-stores.md), for CAs that the module makes and renews. Name them `cluster`, `etcd` and `front-proxy`; for a rotation, add the generation, as in `cluster/1`."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for key, uri in var.ca_key_uris : can(regex("^(cluster|etcd|front-proxy)(/[1-9][0-9]*)?$", key)) && uri != null])
    error_message = "The keys of ca_key_uris are cluster, etcd and front-proxy, or one of them with a generation, as in cluster/1, and each needs a URI."
  }

  validation {
    condition     = length(setintersection(keys(var.ca_key_uris), nonsensitive(keys(local.existing_cas)))) == 0
    error_message = "A CA is in both ca_key_uris and existing_cas; give an existing CA's URI as its key_uri."
  }

  validation {
    condition     = !anytrue([for ca in local.delivered_cas : contains(keys(var.ca_key_uris), ca.key)])
    error_message = "deliver_ca_keys, issue_on_node and worker pools need the CAs' keys on the control planes, and a key in ca_key_uris never leaves its store; turn those off, or let the module keep the keys."
  }
}

variable "signing_keys" {
  description = "CA keys in PEM that are [never stored](key-stores.md#ephemeral-keys), named as in `ca_key_uris`. Each serves for that CA in `existing_cas`, or else for one that the module makes. Every plan and apply needs them. With `keys_on_nodes`, give them to the rollout too."
  type        = map(string)
  default     = {}
  nullable    = false
  sensitive   = true
  ephemeral   = true

  validation {
    condition     = alltrue([for key in keys(var.signing_keys) : can(regex("^(cluster|etcd|front-proxy)(/[1-9][0-9]*)?$", key))])
    error_message = "The keys of signing_keys are cluster, etcd and front-proxy, or one of them with a generation, as in cluster/1."
  }

  validation {
    condition     = !anytrue([for ca in local.delivered_cas : contains(keys(var.signing_keys), ca.key)])
    error_message = "deliver_ca_keys, issue_on_node and worker pools need the CAs' keys on the control planes, and a key in signing_keys may not be stored, as user-data is; turn those off, or let the module keep the keys."
  }
}

variable "service_account_key_pem" {
  description = "A running cluster's `sa.key`, to use instead of a new key until the first rotation. Older private keys may follow it, whose tokens stay valid until then."
  type        = string
  default     = null
  sensitive   = true
}

variable "service_account_public_keys" {
  description = "Public halves of older service-account keys, in PEM, as from a running cluster's `sa.pub`. Their tokens stay valid until the next rotation finishes."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "ca_rotation" {
  description = "[Rotates](rotating.md) the three CAs and the service-account key to `generation` (1, then 2, …) through the phases `trust`, `sign` and `finish`. Keep the last value in place. `keep` lists the CAs that are meant to keep their keys. `new_keys_in_state` lets the module make a CA's new key although the old one was outside the state."
  type        = any
  default     = null
}

variable "allow_trust_change" {
  description = "Only warn, instead of refusing, if a plan gives a running cluster other CA keys or another service-account key without a rotation. Set it for one apply. See [What guards the roots](rotating.md#what-guards-the-roots)."
  type        = bool
  default     = false
  nullable    = false
}

variable "deletion_protection" {
  description = "Refuse `terraform destroy` too, and not only a plan that removes or renames the module. To lift it, apply `false` first."
  type        = bool
  default     = false
  nullable    = false
}

variable "ca_validity_period" {
  description = "The life of the CAs, which renew in place with their keys. Default `10y`."
  type        = string
  default     = null
}
