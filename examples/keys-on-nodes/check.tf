check "certificates" {
  assert {
    condition     = timecmp(plantimestamp(), k8spki_rollout.this.next_renew_at) < 0
    error_message = "Certificates are due, and the first expires at ${k8spki_rollout.this.expires_at}. Run an apply."
  }
}
