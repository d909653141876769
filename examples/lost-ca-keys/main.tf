module "cluster" {
  source         = "../modules/cluster"
  cluster_name   = "prod"
  endpoint       = "api.example.com"
  control_planes = { cp-1 = { addresses = ["10.0.0.11"] } }
  init_node      = null

  # New CAs sign, and the old ones are still trusted, which takes no key.
  ca_rotation = { generation = 1, phase = "sign", new_keys_in_state = true }
  existing_cas = {
    cluster     = { cert_pem = file("pki/ca.crt") }
    etcd        = { cert_pem = file("pki/etcd/ca.crt") }
    front-proxy = { cert_pem = file("pki/front-proxy-ca.crt") }
  }
  service_account_key_pem = file("pki/sa.key")
}
