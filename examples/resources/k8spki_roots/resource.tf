resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_roots" "this" {
  roots   = { cluster = k8spki_ca.cluster }
  running = false # true if nodes hold the CA before the first apply
}

resource "k8spki_leaf_cert" "apiserver" {
  ca      = k8spki_ca.cluster
  profile = "apiserver"

  depends_on = [k8spki_roots.this]
}
