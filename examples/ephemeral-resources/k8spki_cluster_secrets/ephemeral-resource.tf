resource "k8spki_ca" "this" {
  for_each = { cluster = "kubernetes", etcd = "etcd-ca", front-proxy = "front-proxy-ca" }

  common_name = each.value
}

resource "k8spki_service_account_key" "this" {}

ephemeral "k8spki_cluster_secrets" "prod" {
  target       = "cluster-api"
  cluster_name = "prod"

  ca_certs                = { for name, ca in k8spki_ca.this : name => ca.cert_pem }
  ca_keys                 = { for name, ca in k8spki_ca.this : name => ca.private_key_pem }
  service_account_key_pem = k8spki_service_account_key.this.private_key_pem
}
