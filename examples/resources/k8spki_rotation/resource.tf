# The next plan may change the phase to "sign", but not to "finish".
resource "k8spki_rotation" "cas" {
  generation = 1
  phase      = "trust"
}
