locals {
  control_planes = { cp-1 = "10.0.0.11", cp-2 = "10.0.0.12", cp-3 = "10.0.0.13" }
  workers        = { worker-1 = "10.0.0.21", worker-2 = "10.0.0.22" }
}

module "cluster" {
  source         = "../modules/cluster"
  cluster_name   = "prod"
  endpoint       = local.endpoint # the load balancer's address, not known until apply
  init_node      = "cp-1"
  keys_on_nodes  = true
  control_planes = { for name, address in local.control_planes : name => { addresses = [address] } }
  workers        = { for name, address in local.workers : name => { addresses = [address] } }
  pod_cidrs      = ["10.244.0.0/16"]
}

output "admin_kubeconfig" {
  value     = module.cluster.admin_kubeconfig
  sensitive = true
}
