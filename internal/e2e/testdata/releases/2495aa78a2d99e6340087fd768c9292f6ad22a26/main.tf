# Every resource, every mode of the module and every output of the release that this directory
# is named after. Only the renewal scripts are left out, since they improve for everyone.

terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

variable "phase" {
  default = "sign"
}

module "cluster" {
  source = "MODULE"
  for_each = {
    defaults = { init_node = "cp-1" }
    running  = { format = "shell" }
    pool     = { format = "cloud-init", platform = "aws", keys = true }
    on-node  = { format = "shell", platform = "aws", keys = true, on_node = true, init_node = "cp-1" }
    trusting = { format = "ignition", rotation = { generation = 1, phase = "trust" } }
    signing  = { format = "ignition", platform = "azure", keys = true, rotation = { generation = 1, phase = var.phase } }
  }

  cluster_name    = each.key
  endpoint        = "api.example.com"
  init_node       = try(each.value.init_node, null)
  extra_sans      = ["bücher.example", "fd00::1"]
  control_planes  = { cp-1 = { addresses = ["192.0.2.11"] }, cp-2 = { addresses = ["192.0.2.12"] } }
  workers         = { w-1 = { extra_files = { "/etc/motd" = "{{ grüß }}\n" } } }
  worker_pools    = { for name in ["general"] : name => {} if try(each.value.keys, false) }
  format          = try(each.value.format, null)
  platform        = try(each.value.platform, null)
  deliver_ca_keys = try(each.value.keys, false)
  issue_on_node   = try(each.value.on_node, false)
  existing_cas    = { for name in ["cluster"] : name => k8spki_ca.intermediate if each.key == "running" }
  ca_rotation     = try(each.value.rotation, null)
}

resource "k8spki_ca" "root" {
  common_name     = "Wurzel für Tests"
  organization    = "Example"
  key_algorithm   = "RSA-2048"
  validity_period = "20y"
}

resource "k8spki_ca" "intermediate" {
  ca          = k8spki_ca.root
  common_name = "kubernetes"
  keep_key    = true
}

resource "k8spki_cert_request" "request" {
  profile   = "apiserver"
  node_name = "cp-1"
}

resource "k8spki_ca" "write_only" {
  common_name        = "front-proxy-ca"
  private_key_pem_wo = k8spki_cert_request.request.private_key_pem
}

resource "k8spki_leaf_cert" "peer" {
  ca            = k8spki_ca.intermediate
  profile       = "peer"
  sans          = ["*.example.com", "192.0.2.1"]
  groups        = ["b", "a"]
  key_algorithm = "ED25519"
  early_renewal = "30d"
  auto_renew    = false
}

resource "k8spki_kubeconfig" "user" {
  ca              = k8spki_ca.intermediate
  server          = "[fd00::1]:6443"
  user            = "user"
  groups          = ["developers"]
  namespace       = "team"
  tls_server_name = "kubernetes"
  proxy_url       = "http://proxy.example.com:3128"
}

resource "k8spki_kubeconfig" "signed_elsewhere" {
  ca                 = k8spki_ca.intermediate
  server             = "api.example.com"
  client_certificate = k8spki_kubeconfig.user
}

resource "k8spki_kubeconfig" "account" {
  ca     = k8spki_ca.intermediate
  server = "api.example.com"
  service_account = {
    namespace   = "kube-system"
    name        = "hub"
    uid         = "11111111-2222-3333-4444-555555555555"
    signing_key = module.cluster["defaults"].service_account_key
  }
}

data "k8spki_cluster_bundle" "merged" {
  platform    = "hetzner"
  ca_certs    = { for name, ca in module.cluster["defaults"].cas : name => ca.cert_pem }
  ca_keys     = { for name, ca in module.cluster["defaults"].cas : name => ca.private_key_pem }
  base_config = "## template: jinja\n#cloud-config\nwrite_files:\n  - path: /etc/host\n    content: {{ v1.local_hostname }}\n"
}

data "k8spki_cluster_secrets" "this" {
  for_each = { cluster-api = ["cluster", "etcd", "front-proxy"], kamaji = ["cluster", "front-proxy"] }

  target                  = each.key
  cluster_name            = "prod-eu"
  ca_certs                = { for name in each.value : name => module.cluster["defaults"].cas[name].cert_pem }
  ca_keys                 = { for name in each.value : name => module.cluster["defaults"].cas[name].private_key_pem }
  service_account_key_pem = module.cluster["defaults"].service_account_key.private_key_pem
}

data "k8spki_hub_registration" "this" {
  for_each = toset(["argocd", "flux", "kubefed"])

  target         = each.key
  cluster_name   = "edge"
  kubeconfig_raw = k8spki_kubeconfig.account.kubeconfig_raw
}

output "delivered" {
  sensitive = true
  value = {
    clusters = {
      for name, c in module.cluster : name => [
        c.user_data, c.user_data_base64, c.files, c.fingerprints, c.ignore_preflight_errors, c.flags, c.inventory, c.admin_kubeconfig,
        c.cas, c.service_account_key, c.bootstrap_tokens, c.server, c.ca_cert_hash, c.next_renew_at, c.expires_at,
      ]
    }
    bundle  = data.k8spki_cluster_bundle.merged.user_data
    secrets = [for objects in merge(data.k8spki_cluster_secrets.this, data.k8spki_hub_registration.this) : objects.manifests]
  }
}
