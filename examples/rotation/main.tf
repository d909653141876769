module "cluster" {
  source         = "../modules/cluster"
  cluster_name   = "prod"
  endpoint       = "api.example.com"
  control_planes = { cp-1 = { addresses = ["10.0.0.11"] } }
  init_node      = null

  # Then "sign", then "finish". The next rotation is generation 2.
  ca_rotation = { generation = 1, phase = "trust" }
}
