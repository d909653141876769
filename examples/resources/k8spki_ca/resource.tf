resource "k8spki_ca" "root" {
  common_name     = "Example Root"
  organization    = "Example"
  validity_period = "20y"
}

resource "k8spki_ca" "cluster" {
  ca          = k8spki_ca.root
  common_name = "kubernetes"
}
