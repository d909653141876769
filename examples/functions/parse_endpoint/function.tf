# { host = "fd00::a", port = 6443, path = "" }
output "endpoint" {
  value = provider::k8spki::parse_endpoint("https://[FD00::A]:6443")
}
