terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
    hcloud = { source = "hetznercloud/hcloud", version = "~> 1.50" }
  }
}

variable "image" {
  description = "A snapshot with cloud-init, openssl, containerd, the kubelet and kubeadm 1.31 or later."
  type        = string
}

variable "ssh_public_key" {
  description = "The key that root accepts on every server."
  type        = string
}

variable "ssh_sources" {
  description = "The address ranges from which Terraform connects."
  type        = list(string)
}

locals {
  endpoint = hcloud_load_balancer.api.ipv4
  api      = [hcloud_load_balancer_service.api, hcloud_load_balancer_target.api]
  servers  = hcloud_server.node
}

resource "hcloud_ssh_key" "terraform" {
  name       = "prod-terraform"
  public_key = var.ssh_public_key
}

resource "hcloud_network" "prod" {
  name     = "prod"
  ip_range = "10.0.0.0/16"
}

resource "hcloud_network_subnet" "nodes" {
  network_id   = hcloud_network.prod.id
  type         = "cloud"
  network_zone = "eu-central"
  ip_range     = "10.0.0.0/24"
}

resource "hcloud_load_balancer" "api" {
  name               = "prod-api"
  load_balancer_type = "lb11"
  location           = "fsn1"
}

resource "hcloud_load_balancer_network" "api" {
  load_balancer_id = hcloud_load_balancer.api.id
  subnet_id        = hcloud_network_subnet.nodes.id
  ip               = "10.0.0.10"
}

resource "hcloud_load_balancer_service" "api" {
  load_balancer_id = hcloud_load_balancer.api.id
  protocol         = "tcp"
  listen_port      = 6443
  destination_port = 6443
}

resource "hcloud_load_balancer_target" "api" {
  for_each = local.control_planes

  load_balancer_id = hcloud_load_balancer.api.id
  type             = "server"
  server_id        = hcloud_server.node[each.key].id
  use_private_ip   = true
  depends_on       = [hcloud_load_balancer_network.api]
}

# Nothing else comes in on the nodes' public addresses.
resource "hcloud_firewall" "nodes" {
  name = "prod-nodes"

  rule {
    direction  = "in"
    protocol   = "tcp"
    port       = "22"
    source_ips = var.ssh_sources
  }
}

# No user-data: each node makes its own keys, and the rollout brings the rest.
resource "hcloud_server" "node" {
  for_each = merge(local.control_planes, local.workers)

  name         = each.key
  image        = var.image
  server_type  = "cpx32"
  location     = "fsn1"
  firewall_ids = [hcloud_firewall.nodes.id]
  ssh_keys     = [hcloud_ssh_key.terraform.id]
  depends_on   = [hcloud_network_subnet.nodes]

  network {
    network_id = hcloud_network.prod.id
    ip         = each.value
    alias_ips  = []
  }

  lifecycle {
    # A change of either would replace every server at once.
    ignore_changes = [image, ssh_keys]
  }
}
