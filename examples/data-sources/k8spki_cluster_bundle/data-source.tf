resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_kubeconfig" "kubelet" {
  ca        = k8spki_ca.cluster
  server    = "https://api.example.com:6443"
  profile   = "kubelet"
  node_name = "worker-1"
}

data "k8spki_cluster_bundle" "worker" {
  role        = "worker"
  platform    = "aws"
  ca_certs    = { cluster = k8spki_ca.cluster.cert_pem }
  kubeconfigs = [k8spki_kubeconfig.kubelet]
  extra_files = { "/etc/motd" = "Managed by Terraform\n" }
  base_config = yamlencode({ packages = ["containerd"] })
}
