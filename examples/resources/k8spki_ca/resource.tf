resource "k8spki_ca" "root" {
  common_name     = "Example Root"
  organization    = "Example"
  validity_period = "20y"
  keep_key        = true
}

resource "k8spki_ca" "cluster" {
  ca          = k8spki_ca.root
  common_name = "kubernetes"
  keep_key    = true
}
