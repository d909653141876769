resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_worker_certs" "all" {
  ca     = k8spki_ca.cluster
  server = "api.example.com:6443"
  nodes  = { for i in range(1, 51) : "worker-${i}" => { addresses = [cidrhost("10.0.1.0/24", i)] } }
}

output "first_kubeconfig" {
  value     = k8spki_worker_certs.all.credentials["worker-1"].kubeconfig_raw
  sensitive = true
}
