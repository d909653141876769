variable "ssh_key" {
  description = "The private key that belongs to ssh_public_key."
  type        = string
  ephemeral   = true
}

# It waits for new servers to boot, and then forms the cluster or has them join.
resource "k8spki_rollout" "this" {
  cluster   = module.cluster.rollout
  addresses = { for name, server in local.servers : name => server.ipv4_address }
  triggers  = { for name, server in local.servers : name => server.id }
  bootstrap = true
  ssh       = { private_key_pem = var.ssh_key, accept_new_host_keys = true }

  # Nodes join through the load balancer.
  depends_on = [local.api]
}
