package rollout_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func TestKubespraysNodesOnlyGetTheirFilesAndItsSettingsStayInARotation(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 3, 1)
	w.settings.Layout, w.settings.Endpoint.Value = "kubespray", "localhost:6443"
	w.failsUntouched("set bootstrap = true")
	w.options.Bootstrap = true
	fixture.Says(t, w.apply(), "run Kubespray's playbook")
	fixture.Equal(t, "the changes before the playbook", w.changes(), []string{"apply cp-1", "apply cp-2", "apply cp-3", "apply w-1"})

	w.Founding = "controlPlaneEndpoint: 10.0.0.1:6443"
	w.Kubespray()
	w.Advance(day)
	published := func() []string { return []string{w.kubeadmConfig(), w.ConfigMap(kubeProxy)["kubeconfig.conf"]} }
	before := published()
	w.Events()
	w.step = trust
	w.apply()
	fixture.Says(t, strings.Join(fakecluster.Only(w.Events(), "restart"), "\n"), "cp-1 etcd", "cp-3 etcd", "w-1 kubelet")
	w.rotate(sign)
	fixture.Says(t, w.ConfigMap(clusterInfo)["kubeconfig"], encode(w.trustedPEM(sign))+" server: https://10.0.0.1:6443")
	fixture.Equal(t, "the playbook's ConfigMaps", published(), before)
}
