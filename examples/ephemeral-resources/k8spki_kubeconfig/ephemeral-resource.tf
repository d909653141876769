resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

ephemeral "k8spki_kubeconfig" "terraform" {
  ca      = k8spki_ca.cluster
  profile = "admin"
  server  = "https://api.example.com:6443"
}

provider "kubernetes" {
  host                   = ephemeral.k8spki_kubeconfig.terraform.host
  cluster_ca_certificate = ephemeral.k8spki_kubeconfig.terraform.ca_cert_pem
  client_certificate     = ephemeral.k8spki_kubeconfig.terraform.cert_pem
  client_key             = ephemeral.k8spki_kubeconfig.terraform.private_key_pem
}
