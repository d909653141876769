resource "k8spki_ca" "this" {
  for_each = { cluster = "kubernetes", etcd = "etcd-ca", front-proxy = "front-proxy-ca" }

  common_name = each.value
}

# For a write-only argument or a provisioner. The CA keys are not stored a second time.
ephemeral "k8spki_cluster_bundle" "control_plane" {
  format   = "shell"
  ca_certs = { for name, ca in k8spki_ca.this : name => ca.cert_pem }
  ca_keys  = { for name, ca in k8spki_ca.this : name => ca.private_key_pem }
}
