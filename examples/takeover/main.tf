terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

# pki/ is a copy of /etc/kubernetes/pki from a control plane.
locals {
  cas = {
    cluster     = { common_name = "kubernetes", file = "pki/ca" }
    etcd        = { common_name = "etcd-ca", file = "pki/etcd/ca" }
    front-proxy = { common_name = "front-proxy-ca", file = "pki/front-proxy-ca" }
  }
}

import {
  for_each = local.cas
  to       = k8spki_ca.this[each.key]
  id       = file("${each.value.file}.crt")
}

resource "k8spki_ca" "this" {
  for_each = local.cas

  common_name     = each.value.common_name
  private_key_pem = file("${each.value.file}.key")
}

module "cluster" {
  source         = "../modules/cluster"
  cluster_name   = "kubernetes"
  endpoint       = "api.example.com"
  control_planes = { cp-1 = { addresses = ["10.0.0.11"] } }
  init_node      = null

  existing_cas            = k8spki_ca.this
  service_account_key_pem = file("pki/sa.key")
}
