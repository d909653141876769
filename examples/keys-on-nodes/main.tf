terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

module "cluster" {
  source        = "../modules/cluster"
  cluster_name  = "prod"
  endpoint      = "api.example.com"
  init_node     = "cp-1" # runs `kubeadm init`
  keys_on_nodes = true

  control_planes = {
    cp-1 = { addresses = ["10.0.0.11"] }
    cp-2 = { addresses = ["10.0.0.12"] }
    cp-3 = { addresses = ["10.0.0.13"] }
  }
  workers = {
    worker-1 = { addresses = ["10.0.0.21"] }
  }

  # Without this, the module makes the CA keys and keeps them in the state.
  ca_key_uris = {
    cluster     = "hashivault://prod-cluster"
    etcd        = "hashivault://prod-etcd"
    front-proxy = "hashivault://prod-front-proxy"
  }
}

resource "k8spki_rollout" "this" {
  cluster   = module.cluster.rollout
  bootstrap = true # run kubeadm on the nodes that have not joined
  ssh       = { user = "ubuntu", agent = true, known_hosts = file("known_hosts") }
}

output "ca_cert" {
  value = nonsensitive(module.cluster.cas.cluster.trusted_ca_pem)
}
