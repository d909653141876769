resource "k8spki_ca" "cluster" {
  common_name = "kubernetes"
}

resource "k8spki_kubeconfig" "kubelet" {
  ca        = k8spki_ca.cluster
  server    = "https://api.example.com:6443"
  profile   = "kubelet"
  node_name = "worker-1"
}

locals {
  node = {
    role        = "worker"
    ca_certs    = { cluster = k8spki_ca.cluster.cert_pem }
    kubeconfigs = [k8spki_kubeconfig.kubelet]
  }
}

data "k8spki_cluster_bundle" "worker" {
  role        = local.node.role
  ca_certs    = local.node.ca_certs
  kubeconfigs = local.node.kubeconfigs
}

# Stands for a resource that stores or copies one file.
resource "terraform_data" "file" {
  for_each = toset(nonsensitive(provider::k8spki::bundle_paths(local.node)))

  triggers_replace = data.k8spki_cluster_bundle.worker.files[each.key]
}
