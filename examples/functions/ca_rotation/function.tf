# [1, 0]: both generations are trusted, and the new one signs.
output "generations" {
  value = provider::k8spki::ca_rotation({ ca_rotation = { generation = 1, phase = "sign" } }).generations
}
