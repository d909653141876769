terraform {
  required_version = ">= 1.11"

  required_providers {
    k8spki = {
      source = "k8spki/k8spki"
    }
  }
}
