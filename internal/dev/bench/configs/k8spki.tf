module "cluster" {
  source         = "MODULE"
  cluster_name   = "bench"
  endpoint       = local.endpoint
  init_node      = "cp-1"
  key_algorithm  = var.rsa ? "RSA-2048" : "ECDSA-P256"
  control_planes = { for name, address in local.control_planes : name => { addresses = [address] } }
  workers        = { for name, address in local.workers : name => { addresses = [address] } }

  keys_on_nodes   = var.on_nodes
  compact_workers = var.compact
  early_renewal   = var.due ? "364d23h59m59s" : null
}

output "user_data" {
  value     = module.cluster.user_data_base64
  sensitive = true
}
