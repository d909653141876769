import {
  to = k8spki_ca.kubeadm
  id = file("pki/ca.crt")
}

resource "k8spki_ca" "kubeadm" {
  common_name     = "kubernetes"
  private_key_pem = file("pki/ca.key")
}
