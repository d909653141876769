# Every resource, function, mode of the module and output that the release that this directory is
# named after brought, but for the rollout. The renewal scripts are left out,
# since they improve for everyone.

terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

variable "phase" {
  default = "sign"
}

# By name: keys in Vault's two engines, and in each cloud's store.
variable "key_uris" {
  type = map(string)
}

variable "signing_keys" {
  type      = map(string)
  ephemeral = true
}

# The CA whose key is signing_keys.etcd.
variable "etcd_ca_pem" {
  type = string
}

locals {
  etcd_nodes = { for i in [1, 2, 3] : "etcd-${i}" => { addresses = ["192.0.2.${i}"] } }
  settings = {
    labels             = { tier = "web" }
    taints             = [{ key = "dedicated", value = "web", effect = "NoSchedule" }]
    kubelet_extra_args = { v = "2" }
  }
}

module "cluster" {
  source = "MODULE"
  for_each = {
    defaults   = { init_node = "cp-1" }
    revision-1 = { revision = 1, format = "shell" }
    settings   = { settings = true, keys = true, platform = "aws", issuer = "https://oidc.example.com/prod" }
    etcd-hosts = { etcd_nodes = local.etcd_nodes, format = "ignition" }
    etcd-given = { etcd_endpoints = ["etcd.example.com"], keys = true, on_node = true }
    kubespray  = { layout = "kubespray", init_node = "cp-1" }
    stores     = { uris = { cluster = var.key_uris.transit, etcd = var.key_uris.issuer, front-proxy = var.key_uris.aws }, protected = true }
    ephemeral  = { rotation = { generation = 1, phase = "finish" } }
    trusting   = { keys = true, rotation = { generation = 1, phase = "trust" } }
    signing    = { compact = true, rotation = { generation = 1, phase = var.phase } }
  }

  cluster_name   = each.key
  endpoint       = "api.example.com"
  init_node      = try(each.value.init_node, null)
  layout         = try(each.value.layout, null)
  files_revision = try(each.value.revision, null)
  format         = try(each.value.format, null)
  platform       = try(each.value.platform, null)

  control_planes  = { cp-1 = { addresses = ["192.0.2.11"] }, cp-2 = { addresses = ["192.0.2.12"] } }
  workers         = { w-1 = merge({ addresses = ["192.0.2.21"] }, [for s in [local.settings] : s if can(each.value.settings)]...) }
  worker_pools    = { for name in ["general"] : name => local.settings if can(each.value.keys) }
  compact_workers = try(each.value.compact, false)
  etcd_nodes      = try(each.value.etcd_nodes, {})
  etcd_endpoints  = try(each.value.etcd_endpoints, [])

  deliver_ca_keys     = try(each.value.keys, false)
  issue_on_node       = try(each.value.on_node, false)
  ca_rotation         = try(each.value.rotation, null)
  deletion_protection = try(each.value.protected, false)
  ca_key_uris         = try(each.value.uris, {})
  signing_keys        = { for name, key in var.signing_keys : "${name}/1" => key if each.key == "ephemeral" }
  existing_cas = merge(
    { for name in ["etcd"] : name => k8spki_ca.etcd if each.key == "etcd-given" },
    { for name in ["cluster"] : name => k8spki_ca.stored["gcp"] if each.key == "etcd-hosts" },
    { for name in ["etcd/1"] : name => { cert_pem = var.etcd_ca_pem } if each.key == "ephemeral" },
  )
  service_account_key_pem = each.key == "settings" ? join("", k8spki_service_account_key.older[*].private_key_pem) : null

  service_account_issuer        = try(each.value.issuer, null)
  other_service_account_issuers = can(each.value.issuer) ? ["https://old.example.com"] : []
  kubernetes_version            = can(each.value.settings) ? "v1.34.3" : null
  pod_cidrs                     = can(each.value.settings) ? ["10.244.0.0/16"] : []
  service_cidrs                 = can(each.value.settings) ? ["172.20.0.0/16"] : null
  kubelet_configuration         = { for name, value in { maxPods = 50 } : name => value if can(each.value.settings) }
  kube_proxy_configuration      = { for name, value in { mode = "nftables" } : name => value if can(each.value.settings) }
  cluster_configuration = {
    for name, value in { apiServer = { extraArgs = [{ name = "audit-log-maxage", value = "7" }] } } : name => value if can(each.value.settings)
  }
}

resource "k8spki_service_account_key" "older" {
  count = 2

  deletion_protection = true
}

resource "k8spki_ca" "etcd" {
  common_name         = "their etcd"
  deletion_protection = true
}

resource "k8spki_ca" "stored" {
  for_each = toset(["gcp", "azure"])

  common_name = each.key
  key_uri     = var.key_uris[each.key]
}

resource "k8spki_ca" "issuer" {
  key_uri = var.key_uris.issuer
}

resource "k8spki_cert_request" "stored" {
  profile     = "ca"
  common_name = "azure"
  key_uri     = var.key_uris.azure
}

resource "k8spki_roots" "this" {
  roots               = { cluster = k8spki_ca.stored["azure"], etcd = k8spki_ca.etcd }
  running             = true
  deletion_protection = true
}

resource "k8spki_layout" "this" {
  layout                 = "kubespray"
  etcd_nodes             = { for name, node in local.etcd_nodes : name => node.addresses[0] }
  service_account_issuer = "https://oidc.example.com/prod"
}

resource "k8spki_leaf_cert" "names" {
  ca      = k8spki_ca.issuer
  profile = "peer"
  sans    = ["peer.example.com", "spiffe://example.com/peer", "email:ops@example.com"]
}

resource "k8spki_worker_certs" "this" {
  for_each = toset(["serving", "client"])

  ca                   = k8spki_ca.stored["azure"]
  server               = "api.example.com:6443"
  nodes                = { w-1 = { addresses = ["192.0.2.21"] }, w-2 = {} }
  serving_certificates = each.key == "serving"
}

resource "k8spki_kubeconfig" "karmada" {
  for_each = toset(["karmada-edge", "karmada-impersonator"])

  ca     = k8spki_ca.stored["gcp"]
  server = "edge.example.com"
  service_account = {
    namespace   = "karmada-cluster"
    name        = each.key
    uid         = "11111111-2222-3333-4444-555555555555"
    signing_key = k8spki_service_account_key.older[0]
  }
}

data "k8spki_hub_registration" "karmada" {
  target                      = "karmada"
  cluster_name                = "edge"
  kubeconfig_raw              = k8spki_kubeconfig.karmada["karmada-edge"].kubeconfig_raw
  impersonator_kubeconfig_raw = k8spki_kubeconfig.karmada["karmada-impersonator"].kubeconfig_raw
}

locals {
  worker = {
    role        = "worker"
    layout      = "kubespray"
    ca_certs    = { cluster = k8spki_ca.stored["azure"].cert_pem }
    kubeconfigs = [{ profile = "kubelet", kubeconfig_raw = k8spki_worker_certs.this["client"].credentials["w-1"].kubeconfig_raw }]
  }
  kubeadm = [
    for revision in [1, 2] : provider::k8spki::kubeadm_files({
      files_revision = revision
      cluster_name   = "prod"
      endpoint       = "api.example.com"
      init_node      = "cp-1"
      control_planes = { cp-1 = { addresses = ["192.0.2.11"] } }
      workers        = { w-1 = local.settings }
    })
  ]
}

output "delivered" {
  sensitive = true
  value = {
    for name, c in module.cluster : name => [
      c.user_data, c.user_data_base64, c.files, c.paths, c.fingerprints, c.ignore_preflight_errors, c.flags, c.inventory, c.admin_kubeconfig,
      c.cas, c.service_account_key, c.bootstrap_tokens, c.server, c.ca_cert_hash, c.next_renew_at, c.expires_at,
      c.oidc, c.issuer_flags,
      # Later releases add variables, without which the playbook fails. None that was released may change.
      { for key, value in try(merge(c.kubespray_vars), {}) : key => value if !contains(["etcd_secret_changed", "kubelet_systemd_wants_dependencies"], key) },
    ]
  }
}

output "karmada" {
  sensitive = true
  value     = data.k8spki_hub_registration.karmada.manifests
}

output "functions" {
  sensitive = true
  value = {
    bundle_paths   = provider::k8spki::bundle_paths(local.worker)
    cluster_bundle = provider::k8spki::cluster_bundle(local.worker).user_data
    ca_warnings    = length(provider::k8spki::ca_warnings({ cluster = k8spki_ca.etcd.cert_pem, etcd = k8spki_ca.etcd.cert_pem }))
    kubeadm_files  = [for files in local.kubeadm : { for name, node in files.nodes : name => node.documents }]
    oidc_documents = provider::k8spki::oidc_documents({ issuer = "https://oidc.example.com", public_keys = k8spki_service_account_key.older[*].public_key_pem })
  }
}
