# ["api.example.com", "10.0.0.1"]
output "sans" {
  value = provider::k8spki::parse_sans(["10.0.0.1, https://API.example.com:6443", "IP:10.0.0.1"])
}
