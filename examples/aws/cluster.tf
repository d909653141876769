locals {
  init_node = var.cluster_exists ? null : keys(var.control_planes)[0]
  kubeadm = {
    for command in ["init", "join"] :
    command => yamlencode({ runcmd = [["kubeadm", command, "--config", "/etc/kubernetes/kubeadm.yaml"]] })
  }
}

module "cluster" {
  source          = "../modules/cluster"
  cluster_name    = "prod"
  platform        = "aws"
  endpoint        = aws_lb.api.dns_name # not known until apply
  init_node       = local.init_node
  deliver_ca_keys = true # for the pool
  pod_cidrs       = ["10.244.0.0/16"]

  control_planes = {
    for name, node in var.control_planes : name => {
      addresses   = [node.address]
      base_config = local.kubeadm[name == local.init_node ? "init" : "join"]
    }
  }

  worker_pools = {
    general = { base_config = local.kubeadm.join, token_validity = "30d" }
  }
}

resource "aws_instance" "control_plane" {
  for_each = var.control_planes

  ami                    = var.ami
  instance_type          = "t3.medium"
  subnet_id              = each.value.subnet_id
  private_ip             = each.value.address
  vpc_security_group_ids = [aws_security_group.nodes.id]
  user_data_base64       = module.cluster.user_data_base64[each.key]
  tags                   = { Name = each.key }

  # User-data holds keys. One hop keeps pods on the pod network from fetching it.
  metadata_options {
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  lifecycle {
    # New user-data would stop and start all three at once, and keep the old files.
    ignore_changes = [user_data_base64, ami]
  }
}

output "admin_kubeconfig" {
  value     = module.cluster.admin_kubeconfig
  sensitive = true
}
