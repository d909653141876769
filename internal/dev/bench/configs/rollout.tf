# Beside k8spki.tf, where the nodes make their keys.

terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

variable "ssh_key" {
  type      = string
  ephemeral = true
}

variable "bastion" {
  type = string
}

resource "k8spki_rollout" "this" {
  cluster      = module.cluster.rollout
  bootstrap    = true
  max_parallel = 50
  ssh          = { private_key_pem = var.ssh_key, accept_new_host_keys = true, bastion = { host = var.bastion } }
}
