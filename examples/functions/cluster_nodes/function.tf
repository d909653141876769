locals {
  cluster = provider::k8spki::cluster_nodes({
    endpoint       = "api.example.com"
    init_node      = "cp-1"
    control_planes = { cp-1 = { addresses = ["10.0.0.11"] } }
  })
}

output "api_server_names" {
  value = local.cluster.nodes["cp-1"].names.apiserver
}
