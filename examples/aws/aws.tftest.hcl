mock_provider "aws" {
  mock_resource "aws_lb" {
    defaults = {
      dns_name = "prod-api-1a2b3c.elb.eu-west-1.amazonaws.com"
      arn      = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:loadbalancer/net/prod-api/1a2b3c"
    }
  }
  mock_resource "aws_lb_target_group" {
    defaults = { arn = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/prod-api/1a2b3c" }
  }
  mock_resource "aws_launch_template" {
    defaults = { id = "lt-0123456789abcdef0" }
  }
}

mock_provider "kubernetes" {}

variables {
  ami = "ami-0123456789abcdef0"
  vpc = { id = "vpc-1", cidr = "10.0.0.0/16" }
  control_planes = {
    cp-1 = { subnet_id = "subnet-a", address = "10.0.1.11" }
    cp-2 = { subnet_id = "subnet-b", address = "10.0.2.11" }
    cp-3 = { subnet_id = "subnet-c", address = "10.0.3.11" }
  }
}

run "first_boot" {
  assert {
    condition = alltrue([
      for name in keys(var.control_planes) :
      contains(provider::k8spki::parse_certificate(module.cluster.files[name]["/etc/kubernetes/pki/apiserver.crt"]).dns_names, aws_lb.api.dns_name)
    ])
    error_message = "An API server's certificate lacks the load balancer's name."
  }

  assert {
    condition     = [for name in keys(var.control_planes) : nonsensitive(yamldecode(module.cluster.user_data[name]).runcmd[0][1])] == ["init", "join", "join"]
    error_message = "Exactly the first node must run kubeadm init."
  }
}

run "with_the_pool" {
  variables {
    cluster_exists = true
  }

  assert {
    condition     = aws_instance.control_plane["cp-1"].user_data_base64 != module.cluster.user_data_base64["cp-1"]
    error_message = "New user-data must not reach a running control plane."
  }

  assert {
    condition     = strcontains(module.cluster.user_data["general"], kubernetes_secret_v1.token[0].data["token-secret"])
    error_message = "The pool must boot with the token that is in the cluster."
  }
}
