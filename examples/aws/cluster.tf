module "cluster" {
  source          = "../modules/cluster"
  cluster_name    = "prod"
  platform        = "aws"
  endpoint        = aws_lb.api.dns_name # not known until apply
  init_node       = keys(var.control_planes)[0]
  keys_on_nodes   = true
  deliver_ca_keys = true # for the pool
  pod_cidrs       = ["10.244.0.0/16"]

  service_account_issuer = local.issuer

  control_planes = { for name, node in var.control_planes : name => { addresses = [node.address] } }

  worker_pools = {
    general = { base_config = yamlencode({ runcmd = [["/etc/kubernetes/kubeadm.sh"]] }), token_validity = "30d" }
  }
}

# No user-data: each node makes its own keys, and the rollout brings the rest.
resource "aws_instance" "control_plane" {
  for_each = var.control_planes

  ami                    = var.ami
  instance_type          = "t3.medium"
  subnet_id              = each.value.subnet_id
  private_ip             = each.value.address
  vpc_security_group_ids = [aws_security_group.nodes.id]
  iam_instance_profile   = aws_iam_instance_profile.nodes.name
  key_name               = var.key_name
  tags                   = { Name = each.key }

  metadata_options {
    http_tokens = "required"
  }

  lifecycle {
    # A new image would replace all three control planes at once.
    ignore_changes = [ami]
  }
}

output "admin_kubeconfig" {
  value     = module.cluster.admin_kubeconfig
  sensitive = true
}
