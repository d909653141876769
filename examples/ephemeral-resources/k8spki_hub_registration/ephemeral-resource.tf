resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_service_account_key" "cluster" {}

resource "k8spki_kubeconfig" "argocd" {
  ca     = k8spki_ca.cluster
  server = "https://edge.example.com:6443"

  service_account = {
    namespace   = "kube-system"
    name        = "argocd"
    uid         = "0b6f3c1e-5d0a-4b8e-9a57-3f2f6d1c7e90" # the account's metadata.uid
    signing_key = k8spki_service_account_key.cluster
  }
}

ephemeral "k8spki_hub_registration" "edge" {
  target         = "argocd"
  cluster_name   = "edge"
  kubeconfig_raw = k8spki_kubeconfig.argocd.kubeconfig_raw
}
