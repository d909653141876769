ephemeral "k8spki_kubeconfig" "terraform" {
  ca             = module.cluster.cas.cluster
  trusted_ca_pem = module.cluster.cas.cluster.trusted_ca_pem
  server         = module.cluster.server
  profile        = "admin"
}

provider "kubernetes" {
  host                   = ephemeral.k8spki_kubeconfig.terraform.host
  cluster_ca_certificate = ephemeral.k8spki_kubeconfig.terraform.ca_cert_pem
  client_certificate     = ephemeral.k8spki_kubeconfig.terraform.cert_pem
  client_key             = ephemeral.k8spki_kubeconfig.terraform.private_key_pem
}

resource "kubernetes_secret_v1" "token" {
  count = var.cluster_exists ? 1 : 0

  metadata {
    name      = module.cluster.bootstrap_tokens.general.secret_name
    namespace = "kube-system"
  }
  type = "bootstrap.kubernetes.io/token"
  data = module.cluster.bootstrap_tokens.general.secret_data

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_launch_template" "general" {
  count = var.cluster_exists ? 1 : 0

  name_prefix            = "prod-general-"
  image_id               = var.ami
  instance_type          = "t3.large"
  vpc_security_group_ids = [aws_security_group.nodes.id]
  user_data              = module.cluster.user_data_base64["general"]

  metadata_options {
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  # A renewed token must be in the cluster before any node boots with it.
  depends_on = [kubernetes_secret_v1.token]
}

resource "aws_autoscaling_group" "general" {
  count = var.cluster_exists ? 1 : 0

  name_prefix         = "prod-general-"
  min_size            = 1
  max_size            = 10
  vpc_zone_identifier = local.subnet_ids

  launch_template {
    id      = aws_launch_template.general[0].id
    version = aws_launch_template.general[0].latest_version
  }
}
