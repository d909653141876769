import {
  to = k8spki_service_account_key.kubeadm
  id = file("pki/sa.pub")
}

resource "k8spki_service_account_key" "kubeadm" {
  private_key_pem = file("pki/sa.key")
}
