package kubeadm

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func TestWhatANodeReadsOtherwiseIsSaid(t *testing.T) {
	for _, revision := range []string{"files_revision: 1", "files_revision: 2"} {
		for change, phrase := range map[string]string{
			`NR.ignorePreflightErrors: ["{{ds.check}}"]`: "node_registration: a Jinja placeholder",
			`extra_sans: ["spiffe://cluster.local/api"]`: "kubeadm takes no URI",
		} {
			fixture.Says(t, strings.Join(mustRender(t, change, revision).Warnings, "\n"), phrase)
		}
		fixture.Equal(t, "a Go template", mustRender(t, `kubelet_extra_args: {provider-id: "{{.Name}}"}`, revision).Warnings, nil)
	}
	const flag, phrase = `kubelet_extra_args: {provider-id: "hcloud://{{ v1.instance_id }}"}`, `kubelet_extra_args["provider-id"]: a Jinja placeholder reaches the node unrendered`
	_, err := Render(settings(flag, "files_revision: 1"))
	fixture.Refused(t, err, phrase, "KUBELET_EXTRA_ARGS")
}
