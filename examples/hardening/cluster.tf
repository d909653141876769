terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}

module "cluster" {
  source         = "../modules/cluster"
  cluster_name   = "prod"
  endpoint       = "api.example.com"
  control_planes = { cp-1 = { addresses = ["10.0.0.11"] } }
  workers        = { worker-1 = { addresses = ["10.0.0.21"] } }
  init_node      = "cp-1"
  keys_on_nodes  = true
}
