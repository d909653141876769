locals {
  boot = yamlencode({ runcmd = ["/etc/kubernetes/kubeadm.sh"] })
}

module "cluster" {
  source       = "../modules/cluster"
  cluster_name = "prod"
  endpoint     = "api.example.com"
  init_node    = "cp-1"

  etcd_nodes = {
    etcd-1 = { addresses = ["10.0.0.5"], base_config = local.boot }
    etcd-2 = { addresses = ["10.0.0.6"], base_config = local.boot }
    etcd-3 = { addresses = ["10.0.0.7"], base_config = local.boot }
  }

  control_planes = {
    cp-1 = { addresses = ["10.0.0.11"], base_config = local.boot }
    cp-2 = { addresses = ["10.0.0.12"], base_config = local.boot }
  }

  # The module passes these settings on to the etcd hosts.
  cluster_configuration = {
    etcd = { local = { dataDir = "/srv/etcd" } }
  }
}
