variable "encryption_key" {
  description = "32 random bytes in base64, from your secret store."
  type        = string
  sensitive   = true
  ephemeral   = true # so that no saved plan holds it
}

resource "k8spki_rollout" "this" {
  cluster   = module.cluster.rollout
  bootstrap = true
  ssh       = { user = "ubuntu", agent = true, accept_new_host_keys = true }

  revocation         = { users = ["mallory"] }
  secrets_encryption = { key = var.encryption_key }
  verify_kubelets    = true
}
