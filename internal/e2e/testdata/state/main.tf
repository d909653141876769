# Every resource and every kind of output. A later release must plan no change on the state
# that this leaves behind.

terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

module "cluster" {
  source = "../../../../examples/modules/cluster"
  for_each = {
    defaults = { format = null, platform = null, keys = false, on_node = false, rotation = null }
    rotating = { format = "ignition", platform = "azure", keys = true, on_node = false, rotation = { generation = 1, phase = "sign" } }
    on-node  = { format = "shell", platform = "aws", keys = true, on_node = true, rotation = null }
  }

  cluster_name    = each.key
  endpoint        = "api.example.com"
  init_node       = "cp-1"
  extra_sans      = ["bücher.example", "fd00::1"]
  control_planes  = { cp-1 = { addresses = ["192.0.2.11"] }, cp-2 = { addresses = ["fd00::12"] } }
  workers         = { w-1 = { extra_files = { "/etc/motd" = "{{ grüß }}\n" } } }
  worker_pools    = { for name in ["general"] : name => {} if each.value.keys }
  format          = each.value.format
  platform        = each.value.platform
  deliver_ca_keys = each.value.keys
  issue_on_node   = each.value.on_node
  ca_rotation     = each.value.rotation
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
    clusters = { for name, c in module.cluster : name => [c.user_data, c.user_data_base64, c.fingerprints, c.admin_kubeconfig, c.ca_cert_hash] }
    bundle   = data.k8spki_cluster_bundle.merged.user_data
    secrets  = [for objects in merge(data.k8spki_cluster_secrets.this, data.k8spki_hub_registration.this) : objects.manifests]
  }
}
