locals {
  boot = yamlencode({ runcmd = ["/etc/kubernetes/kubeadm.sh"] })
}

module "cluster" {
  source       = "../modules/cluster"
  cluster_name = "prod"
  endpoint     = "api.example.com"
  init_node    = "cp-1"

  control_planes = {
    cp-1 = { addresses = ["10.0.0.11"], base_config = local.boot }
    cp-2 = { addresses = ["10.0.0.12"], base_config = local.boot }
    cp-3 = { addresses = ["10.0.0.13"], base_config = local.boot }
  }

  workers = {
    worker-1 = { addresses = ["10.0.0.21"], base_config = local.boot }
  }
}

output "user_data" {
  value     = module.cluster.user_data
  sensitive = true
}
