# https://kubernetes.default.svc.prod.local
output "issuer" {
  value = provider::k8spki::token_issuer({ cluster_domain = "prod.local" })
}
