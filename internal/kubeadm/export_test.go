package kubeadm

import "github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"

// WithPool and RunningSettings are for the tests that import package cluster, which imports this one.
const WithPool = withPool

func RunningSettings(t fixture.T, changes ...string) Settings {
	t.Helper()
	return mustRender(t, changes...).Running.Value
}
