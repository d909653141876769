# The rollout of the release that the directory above is named after.

terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

variable "ssh_key" {
  ephemeral = true
}

variable "bastion" {}

# "formed" is by the rollout, from empty machines and with etcd on hosts of its own. "on-node" is
# too, with kubeadm issuing. "taken-over" was made by plain kubeadm, whose pki/ is beside this file.
variable "origin" {}

variable "init_node" {
  default = null
}

variable "life" {
  default = "365d"
}

variable "phase" {
  default = null
}

locals {
  taken_over = var.origin == "taken-over"
}

module "cluster" {
  source = "MODULE"

  cluster_name    = "kubernetes"
  endpoint        = "api.example.com"
  extra_sans      = ["lb.example.com"]
  init_node       = var.init_node
  validity_period = var.life
  ca_rotation     = var.phase == null ? null : { generation = 1, phase = var.phase }

  control_planes = { for i in [1, 2] : "cp-${i}" => { addresses = ["192.0.2.1${i}"] } }
  etcd_nodes     = { for i in [1, 2, 3] : "etcd-${i}" => { addresses = ["192.0.2.${i}"] } if var.origin == "formed" }
  workers        = { w-1 = { addresses = ["192.0.2.21"], extra_files = { "/etc/motd" = "grüß\n" } } }
  worker_pools   = { for name in ["general"] : name => {} if var.origin != "formed" }

  deliver_ca_keys         = var.origin != "formed"
  issue_on_node           = var.origin == "on-node"
  service_account_issuer  = var.origin == "formed" ? "https://oidc.example.com" : null
  service_account_key_pem = local.taken_over ? file("pki/sa.key") : null
  existing_cas = {
    for name, stem in { cluster = "ca", etcd = "etcd/ca", front-proxy = "front-proxy-ca" } :
    name => { cert_pem = file("pki/${stem}.crt"), private_key_pem = file("pki/${stem}.key") } if local.taken_over
  }
}

resource "k8spki_rollout" "this" {
  cluster        = module.cluster.rollout
  bootstrap      = !local.taken_over
  pool_addresses = { for name in ["general"] : name => ["192.0.2.31"] if var.origin != "formed" }
  triggers       = { cp-1 = "vm-1" }
  max_parallel   = 2
  timeout        = "9m0s"
  ssh            = { private_key_pem = var.ssh_key, accept_new_host_keys = true, bastion = { host = var.bastion } }
}
