locals {
  # With keys_on_nodes only pools have bundles. If there is no pool, the outputs that are made from bundles are null.
  if_bundled = length(local.bundle_contents) > 0 ? 1 : 0
}

output "user_data" {
  description = "By node or pool: the user-data, for an argument that takes text."
  value       = merge({ for name, bundle in local.bundles : name => bundle.user_data }, { for name, _ in local.own_key_nodes : name => local.own_user_data.user_data[name] })
  sensitive   = true
}

output "user_data_base64" {
  description = "By node or pool: the user-data in base64, gzipped where the platform and the format allow."
  value       = merge({ for name, bundle in local.bundles : name => bundle.user_data_base64 }, { for name, _ in local.own_key_nodes : name => local.own_user_data.user_data_base64[name] })
  sensitive   = true
}

output "files" {
  description = "By node or pool: its files, as absolute path to content. With `keys_on_nodes`, [only pools have this and the like outputs](keys-on-nodes.md#outputs)."
  sensitive   = true
  value = [null, merge(
    { for name, bundle in local.bundles : name => bundle.files },
    { for name, paths in local.control_plane_paths : name => tomap({ for path in paths : path => local.bundles[name].files[path] }) },
  )][local.if_bundled]
}

output "paths" {
  description = "By node or pool: the keys of its `files`. They are known on a first plan and not sensitive, so `for_each` takes them."
  value       = [null, merge({ for name, bundle in local.bundles : name => nonsensitive(bundle.paths) }, local.control_plane_paths)][local.if_bundled]
}

output "renew_scripts" {
  description = "By node or pool: a script that [brings a running node up to date](renewing.md#without-a-rollout)."
  value       = [null, { for name, bundle in local.bundles : name => bundle.renew_script }][local.if_bundled]
  sensitive   = true
}

output "fingerprints" {
  description = "By node or pool: a hash that changes exactly when one of its files does."
  value       = [null, { for name, bundle in local.bundles : name => nonsensitive(bundle.fingerprint) }][local.if_bundled]
}

output "ignore_preflight_errors" {
  description = "By node or pool: the kubeadm checks that its files trip. Its kubeadm configuration lists them already."
  value       = [null, { for name, bundle in local.bundles : name => nonsensitive(bundle.ignore_preflight_errors) }][local.if_bundled]
}

output "flags" {
  description = "By node or pool: component to flag to path, for running the components without kubeadm."
  value       = [null, { for name, bundle in local.bundles : name => nonsensitive(bundle.flags) }][local.if_bundled]
}

output "inventory" {
  description = "By node or pool: the path, subject, issuer, names and expiry of each certificate. With `keys_on_nodes`, the rollout has this output."
  value       = [null, { for name, bundle in local.bundles : name => nonsensitive(bundle.inventory) }][local.if_bundled]
}

output "kubespray_vars" {
  description = "With `layout = \"kubespray\"`: the settings that make [Kubespray](layouts.md#kubespray) leave the files alone and agree with them, for `yamlencode`. Otherwise null."
  value       = nonsensitive(local.kubeadm.kubespray_vars)
}

output "admin_kubeconfig" {
  description = "An administrator's kubeconfig. No node has a copy, so replacing it changes none. With `keys_on_nodes` it is null, unless the cluster CA's key is in the state."
  value       = k8spki_kubeconfig.admin.kubeconfig_raw
  sensitive   = true
}

output "cas" {
  description = "The CAs `cluster`, `etcd` and `front-proxy`. Each fits a `ca` argument, with the `cert_pem` and the `private_key_pem` or `key_uri` of the generation that signs. `trusted_ca_pem` is what clients should trust: both generations during a rotation."
  sensitive   = true
  value = {
    for name, ca in local.signers : name => merge(
      { cert_pem = ca.cert_pem, private_key_pem = ca.private_key_pem, trusted_ca_pem = local.trusted[name] },
      { for field in ["key_uri"] : field => ca.key_uri if ca.key_uri != null },
    )
  }
}

output "service_account_key" {
  description = "The key that signs tokens, with its `key_id` and `jwks`, and the tokens' `issuer` unless the API servers accept the default one. It fits a `signing_key` argument. Null while only the nodes have it."
  value = [null, merge({
    public_key_pem  = local.account_key.public_key_pem
    private_key_pem = local.account_key.private_key_pem
    key_id          = local.account_key.key_id
    jwks            = local.account_key.jwks
  }, { for issuer in [local.token_issuer] : "issuer" => issuer if issuer != null })][contains(local.account_generations, local.generations[0]) ? 1 : 0]
  sensitive = true
}

output "bootstrap_tokens" {
  description = "By pool: the `secret_name`, `secret_data` and `secret_manifest` of the Secret that must exist in `kube-system` before the pool's user-data is used."
  value = {
    for name, token in k8spki_bootstrap_token.pool : name =>
    { secret_name = token.secret_name, secret_data = token.secret_data, secret_manifest = token.secret_manifest }
  }
  sensitive = true
}

output "server" {
  description = "The API's URL."
  value       = [k8spki_kubeconfig.admin.host, "https://${local.hosts[local.cluster.admin_kubeconfig.server]}"][var.keys_on_nodes ? 1 : 0]
}

output "ca_cert_hash" {
  description = "kubeadm's discovery hash of the cluster CA that signs."
  value       = local.ca_hashes[0]
}

locals {
  renewing = [
    k8spki_ca.this, k8spki_leaf_cert.control_plane, k8spki_leaf_cert.etcd, k8spki_leaf_cert.kubelet, k8spki_kubeconfig.control_plane,
    k8spki_kubeconfig.kubelet, { admin = k8spki_kubeconfig.admin }, k8spki_bootstrap_token.pool, k8spki_worker_certs.this,
  ]

  # The times are all in UTC, so the first in sorted order is the earliest. With keys_on_nodes there may be none.
  next_renew_at = concat(sort(compact(flatten([for group in local.renewing : [for item in group : item.renew_at]]))), [null])[0]
  expires_at = concat(sort(compact(flatten([
    [for group in local.renewing : [for item in group : item.validity_end_time]],
    [for bundle in local.bundles : nonsensitive(bundle.expires_at)],
    [for issued in terraform_data.kubeadm_issued : timeadd(issued.input, local.kubeadm_life)],
  ]))), [null])[0]
}

output "next_renew_at" {
  description = "When the first certificate or token comes due. A plan after that renews it. Null with `keys_on_nodes`, where the rollout has this output."
  value       = [local.next_renew_at, null][var.keys_on_nodes ? 1 : 0]
}

# The earliest time at which kubeadm can have issued the control planes' certificates. Terraform cannot see kubeadm
# renew them, so the time stays until other CAs sign, or until you replace this resource.
resource "terraform_data" "kubeadm_issued" {
  count = var.issue_on_node ? 1 : 0

  # A certificate starts five minutes before it is issued.
  input            = timeadd(k8spki_kubeconfig.admin.validity_start_time, "5m")
  triggers_replace = local.generations[0]

  lifecycle {
    ignore_changes = [input]
  }
}

locals {
  kubeadm_life = try(nonsensitive(coalesce(var.cluster_configuration.certificateValidityPeriod)), "8760h")
}

output "expires_at" {
  description = "When the first certificate or token expires, those of `existing_cas` included. With `issue_on_node` it counts [kubeadm's](user-data.md#addresses-that-are-known-only-after-boot) too. Null with `keys_on_nodes`, where the rollout has this output."
  value       = [local.expires_at, null][var.keys_on_nodes ? 1 : 0]
}
