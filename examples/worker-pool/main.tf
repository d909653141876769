terraform {
  required_providers {
    k8spki     = { source = "k8spki/k8spki" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.37" }
  }
}

variable "cluster_exists" {
  description = "Set to true, and apply again, once the first boot has formed the cluster."
  type        = bool
  default     = false
}

module "cluster" {
  source          = "../modules/cluster"
  cluster_name    = "prod"
  endpoint        = "api.example.com"
  control_planes  = { cp-1 = { addresses = ["10.0.0.11"] } }
  init_node       = var.cluster_exists ? null : "cp-1"
  deliver_ca_keys = true

  worker_pools = {
    general = {
      token_validity = "30d"
      base_config    = yamlencode({ runcmd = ["/etc/kubernetes/kubeadm.sh"] })
    }
  }
}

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

# Stands for your launch template. With depends_on and create_before_destroy, a renewal
# makes the new Secret, then updates the template, and only then deletes the old Secret.
resource "terraform_data" "launch_template" {
  count      = var.cluster_exists ? 1 : 0
  input      = module.cluster.user_data["general"]
  depends_on = [kubernetes_secret_v1.token]
}
