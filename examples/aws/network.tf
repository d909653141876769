locals {
  subnet_ids = distinct([for node in var.control_planes : node.subnet_id])
}

resource "aws_security_group" "nodes" {
  name_prefix = "prod-"
  vpc_id      = var.vpc.id

  ingress {
    description = "Between nodes"
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    self        = true
  }

  ingress {
    description = "The API, from the VPC and its load balancer"
    protocol    = "tcp"
    from_port   = 6443
    to_port     = 6443
    cidr_blocks = [var.vpc.cidr]
  }

  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}

resource "aws_lb" "api" {
  name                             = "prod-api"
  load_balancer_type               = "network"
  internal                         = true
  subnets                          = local.subnet_ids
  enable_cross_zone_load_balancing = true
}

resource "aws_lb_target_group" "api" {
  name        = "prod-api"
  vpc_id      = var.vpc.id
  protocol    = "TCP"
  port        = 6443
  target_type = "ip"

  # Otherwise a control plane could not reach itself through the load balancer.
  preserve_client_ip = false
}

resource "aws_lb_target_group_attachment" "api" {
  for_each = var.control_planes

  target_group_arn = aws_lb_target_group.api.arn
  target_id        = each.value.address
}

resource "aws_lb_listener" "api" {
  load_balancer_arn = aws_lb.api.arn
  protocol          = "TCP"
  port              = 6443

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.api.arn
  }
}
