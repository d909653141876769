terraform {
  required_providers {
    k8spki = { source = "k8spki/k8spki" }
  }
}
