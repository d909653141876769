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
  mock_resource "aws_s3_bucket" {
    defaults = { bucket_regional_domain_name = "prod-oidc-1a2b3c.s3.eu-west-1.amazonaws.com" }
  }
  mock_data "aws_instances" {
    defaults = { ids = ["i-0123456789abcdef0"] }
  }
}

# There are no nodes to reach.
override_resource {
  target = k8spki_rollout.this
  values = {
    oidc = { issuer = "", discovery_path = "discovery", jwks_path = "jwks", discovery = "the discovery document", jwks = "the keys" }
  }
}

variables {
  ami      = "ami-0123456789abcdef0"
  key_name = "terraform"
  vpc      = { id = "vpc-1", cidr = "10.0.0.0/16" }
  control_planes = {
    cp-1 = { subnet_id = "subnet-a", address = "10.0.1.11" }
    cp-2 = { subnet_id = "subnet-b", address = "10.0.2.11" }
    cp-3 = { subnet_id = "subnet-c", address = "10.0.3.11" }
  }
}

run "first_boot" {
  assert {
    condition     = module.cluster.rollout.endpoint == "${aws_lb.api.dns_name}:6443"
    error_message = "The rollout must issue the API servers' certificates for the load balancer's name."
  }

  assert {
    condition     = keys(module.cluster.files) == ["general"]
    error_message = "Only the pool may have files in its user-data."
  }

  assert {
    condition     = k8spki_rollout.this.addresses["cp-2"] == aws_instance.control_plane["cp-2"].id
    error_message = "SSM must be given a node's instance id."
  }

  assert {
    condition     = aws_s3_object.oidc["jwks"].content == "the keys"
    error_message = "The bucket must hold the keys that the rollout found on the nodes."
  }

  assert {
    condition     = k8spki_rollout.this.pool_addresses["general"] == tolist(["i-0123456789abcdef0"])
    error_message = "The rollout must know the pool's members."
  }

  assert {
    condition     = strcontains(module.cluster.user_data["general"], module.cluster.rollout.pools.general.token_data["token-secret"])
    error_message = "The pool must boot with the token that the rollout puts into the cluster."
  }
}
