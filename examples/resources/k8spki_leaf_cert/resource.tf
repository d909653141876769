resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_leaf_cert" "apiserver" {
  ca            = k8spki_ca.cluster
  profile       = "apiserver"
  node_name     = "cp-1"
  service_cidrs = ["10.96.0.0/12"]
  sans          = ["api.example.com", "10.0.0.11"]
}
