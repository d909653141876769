# Finds the pool's members by a tag, because the Auto Scaling group is made only after the rollout.
data "aws_instances" "general" {
  instance_tags = { Pool = "prod-general" }
}

locals {
  instance_ids = { for name, instance in aws_instance.control_plane : name => instance.id }
}

resource "k8spki_rollout" "this" {
  cluster        = module.cluster.rollout
  command        = ["sh", "${path.module}/ssm.sh"]
  addresses      = local.instance_ids
  pool_addresses = { general = data.aws_instances.general.ids }
  triggers       = local.instance_ids
  bootstrap      = true

  # kubeadm reaches the API through the load balancer, and SSM needs the nodes' role.
  depends_on = [aws_lb_listener.api, aws_lb_target_group_attachment.api, aws_iam_role_policy_attachment.ssm]
}
