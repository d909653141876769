// Package e2e holds the tests that put the provider, the module, the examples and the docs
// before real programs: Terraform, OpenTofu, kubeadm, etcd and the Kubernetes control plane.
package e2e
