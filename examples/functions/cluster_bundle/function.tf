resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_kubeconfig" "kubelet" {
  ca        = k8spki_ca.cluster
  server    = "https://api.example.com:6443"
  profile   = "kubelet"
  node_name = "worker-1"
}

output "user_data" {
  sensitive = true
  value = provider::k8spki::cluster_bundle({
    role        = "worker"
    ca_certs    = { cluster = k8spki_ca.cluster.cert_pem }
    kubeconfigs = [k8spki_kubeconfig.kubelet]
  }).user_data
}
