# The CAs and the service-account key, in the one or two generations that are in use.

locals {
  rotation = provider::k8spki::ca_rotation({ ca_rotation = var.ca_rotation })

  # The generations that nodes trust. The first one signs.
  generations = local.rotation.generations

  # By CA and generation, as in cluster/0. The variables leave the first generation's number out.
  cas_in_use = local.rotation.cas
  ca_names   = distinct([for ca in local.cas_in_use : ca.name])

  # After a step back from finish, the older generation's keys are gone, and must not be made again. The resource is
  # consulted only in those cases, because `terraform import` plans no resource and needs a known for_each.
  old_keys_gone    = local.rotation.phase == "sign" || var.keys_on_nodes && local.rotation.phase == "trust" ? k8spki_rotation.this.old_keys_gone == true : false
  live_generations = local.old_keys_gone ? [local.rotation.generation] : local.generations
  live_cas         = { for id, ca in local.cas_in_use : id => ca if contains(local.live_generations, ca.generation) }

  existing_cas = provider::k8spki::existing_cas({ existing_cas = var.existing_cas })
  given_cas = {
    for id, ca in local.live_cas : id => {
      cert_pem        = nonsensitive(local.existing_cas[ca.key].cert_pem)
      trusted_ca_pem  = nonsensitive(local.existing_cas[ca.key].trusted_ca_pem)
      public_key_pem  = nonsensitive(local.existing_cas[ca.key].public_key_pem)
      private_key_pem = local.existing_cas[ca.key].private_key_pem
      key_uri         = nonsensitive(local.existing_cas[ca.key].key_uri)
    } if contains(nonsensitive(keys(local.existing_cas)), ca.key)
  }

  # An issuer of Vault's PKI engine has its name and its life from Vault.
  vault_issuers = { for id, ca in local.cas_in_use : id => startswith(lower(trimspace(lookup(var.ca_key_uris, ca.key, ""))), "vaultpki:") }

  # The rest of the module takes the CAs from here. The list names the guard k8spki_roots only to depend on it, so that
  # -target cannot skip the guard. The values do not come from it.
  all_cas = [
    merge(
      { for id in keys(local.cas_in_use) : id => { cert_pem = lookup(local.retired, id, ""), trusted_ca_pem = lookup(local.retired, id, ""), private_key_pem = null, key_uri = null } },
      local.given_cas,
      { for id, ca in k8spki_ca.this : id => { cert_pem = ca.cert_pem, trusted_ca_pem = ca.cert_pem, private_key_pem = ca.private_key_pem, key_uri = ca.key_uri } },
    ),
    k8spki_roots.this.running,
  ][0]
  account_keys = [k8spki_service_account_key.this, k8spki_roots.this.running][0]
  retired      = local.old_keys_gone ? k8spki_roots.this.retired : {}

  signers = { for name in local.ca_names : name => local.all_cas["${name}/${local.generations[0]}"] }
  trusted = { for name in local.ca_names : name => join("", [for g in local.generations : local.all_cas["${name}/${g}"].trusted_ca_pem]) }

  # For `ca` arguments alone: the key is ephemeral here, which only a write-only argument takes.
  issuers = {
    for name, ca in local.signers : name => {
      cert_pem        = ca.cert_pem
      key_uri         = ca.key_uri
      private_key_pem = try(coalesce(var.signing_keys[local.cas_in_use["${name}/${local.generations[0]}"].key]), ca.private_key_pem)
    }
  }

  # A kubeconfig trusts its issuer by default. It needs a list of its own only if it is to trust other CAs than that one.
  rotating_trust = length(local.generations) > 1 || try(local.given_cas["cluster/${local.generations[0]}"].trusted_ca_pem != local.signers.cluster.cert_pem, false) ? local.trusted.cluster : null

  running = var.init_node == null

  # The generations whose keys nodes may hold. k8spki_rotation guards the first apply.
  in_use = var.allow_trust_change || k8spki_rotation.this.created_at == plantimestamp() ? [] : local.rotation.earlier_generations

  # A state from before files_revision existed has no value for it, and its nodes have the files of revision 1.
  files_revision = coalesce(k8spki_rotation.this.files_revision, 1)

  ca_keys = var.deliver_ca_keys || var.issue_on_node

  # With keys_on_nodes the state gets no new service-account key, and keeps the one that it has until a rotation ends it.
  last_account_key    = var.keys_on_nodes ? coalesce(k8spki_rotation.this.last_account_key, -1) : local.rotation.generation
  account_generations = [for g in local.live_generations : g if g <= local.last_account_key]

  account_key = merge({ (local.generations[0]) = { public_key_pem = null, private_key_pem = null, key_id = null, jwks = null } }, local.account_keys)[local.generations[0]]
  older_keys  = coalesce(k8spki_rotation.this.older_keys, {})
  account_public_keys = concat(
    [for g in local.account_generations : local.account_keys[tostring(g)].public_key_pem],
    [for id, pem in local.retired : pem if !contains(keys(local.cas_in_use), id)],
    values(local.older_keys),
  )

  # The first ID is that of the key that signs.
  account_key_ids = distinct(compact(concat(
    flatten([for g in local.account_generations : jsondecode(local.account_keys[tostring(g)].jwks).keys[*].kid]),
    local.old_keys_gone ? k8spki_roots.this.retired_key_ids : [],
    keys(local.older_keys),
  )))
}

# The guards refuse through postconditions, which unlike a provider's error let a destroy pass.
resource "k8spki_rotation" "this" {
  generation = local.rotation.generation
  phase      = local.rotation.phase
  enforce    = false

  module = {
    planned_at                  = plantimestamp()
    running                     = local.running
    allow_trust_change          = var.allow_trust_change
    entries                     = { existing_cas = keys(local.existing_cas), ca_key_uris = keys(var.ca_key_uris), signing_keys = keys(var.signing_keys) }
    has_service_account_key     = var.service_account_key_pem != null
    has_service_account_issuer  = var.service_account_issuer != null
    service_account_public_keys = var.service_account_public_keys
  }

  files_revision         = var.files_revision
  initial_files_revision = local.latest_files_revision
  compact_workers        = var.compact_workers ? true : null
  keys_on_nodes          = var.keys_on_nodes ? true : null

  lifecycle {
    postcondition {
      condition     = self.objection == null
      error_message = "The plan is refused: ${coalesce(self.objection, "none")}"
    }
  }
}

resource "k8spki_ca" "this" {
  for_each = { for id, ca in local.live_cas : id => ca if !contains(keys(local.given_cas), id) }

  common_name        = local.vault_issuers[each.key] ? null : each.value.common_name
  validity_period    = local.vault_issuers[each.key] ? null : var.ca_validity_period
  key_uri            = lookup(var.ca_key_uris, each.value.key, null)
  private_key_pem_wo = lookup(var.signing_keys, each.value.key, null)
  key_algorithm      = contains(keys(var.ca_key_uris), each.value.key) ? null : var.key_algorithm
  keep_key           = true
  in_use             = contains(local.in_use, each.value.generation)
  enforce            = false

  depends_on = [k8spki_rotation.this]

  lifecycle {
    # A new algorithm would mean a new key, and a running cluster survives that only through a rotation.
    ignore_changes = [key_algorithm]

    # An old key goes last, once everything that depends on the roots has been applied.
    create_before_destroy = true

    postcondition {
      condition     = self.objection == null
      error_message = "The plan is refused for ${each.key}: ${coalesce(self.objection, "none")}"
    }
  }
}

resource "k8spki_service_account_key" "this" {
  for_each = toset([for g in local.account_generations : tostring(g)])

  private_key_pem = each.key == "0" ? var.service_account_key_pem : null
  in_use          = contains(local.in_use, tonumber(each.key))
  enforce         = false

  depends_on = [k8spki_rotation.this]

  lifecycle {
    create_before_destroy = true

    postcondition {
      condition     = self.objection == null
      error_message = "The plan is refused for service-account/${each.key}: ${coalesce(self.objection, "none")}"
    }
  }
}

resource "k8spki_roots" "this" {
  roots = merge(
    {
      for id, ca in local.given_cas : id => {
        cert_pem        = ca.trusted_ca_pem
        public_key_pem  = ca.public_key_pem
        private_key_pem = ca.private_key_pem
        key_uri         = ca.key_uri
        signing_key_pem = lookup(var.signing_keys, local.cas_in_use[id].key, null)
      }
    },
    {
      for id, ca in k8spki_ca.this : id => {
        own             = true
        cert_pem        = ca.cert_pem
        public_key_pem  = ca.public_key_pem
        key_uri         = ca.key_uri
        signing_key_pem = lookup(var.signing_keys, local.cas_in_use[id].key, null)
      }
    },
    { for g, key in k8spki_service_account_key.this : "service-account/${g}" => { own = true, public_key_pem = key.public_key_pem } },
  )

  module = {
    generation        = k8spki_rotation.this.generation
    phase             = k8spki_rotation.this.phase
    keep              = local.rotation.keep
    new_keys_in_state = local.rotation.new_keys_in_state
    old_keys_gone     = local.old_keys_gone
    keys_on_nodes     = var.keys_on_nodes
    others_run_etcd   = length(var.etcd_endpoints) > 0

    # A state without created_at is from an earlier release, and so of a cluster that exists.
    new_cluster = !local.running && k8spki_rotation.this.created_at != null
  }

  running             = local.running
  allow_trust_change  = var.allow_trust_change
  deletion_protection = var.deletion_protection
  enforce             = false

  lifecycle {
    postcondition {
      condition     = self.objection == null
      error_message = "The plan is refused: ${coalesce(self.objection, "none")}"
    }
  }
}
