resource "k8spki_cert_request" "apiserver" {
  profile   = "apiserver"
  node_name = "cp-1"
  sans      = ["api.example.com", "10.0.0.11"]
}

output "request" {
  value = k8spki_cert_request.apiserver.cert_request_pem
}
