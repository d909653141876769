check "certificates" {
  assert {
    condition     = timecmp(plantimestamp(), module.cluster.next_renew_at) < 0
    error_message = "Certificates are due since ${module.cluster.next_renew_at}, and the first expires at ${module.cluster.expires_at}. Run an apply."
  }
}
