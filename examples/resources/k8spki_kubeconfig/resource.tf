resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_kubeconfig" "admin" {
  ca      = k8spki_ca.cluster
  profile = "admin"
  server  = "https://api.example.com:6443"
}

# Runs out after a week.
resource "k8spki_kubeconfig" "colleague" {
  ca              = k8spki_ca.cluster
  server          = "https://api.example.com:6443"
  user            = "colleague"
  groups          = ["developers"]
  validity_period = "7d"
  auto_renew      = false
}
