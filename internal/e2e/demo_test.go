package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/demo"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func TestDemo(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var story strings.Builder
	err := demo.Run(t.Context(), &story)
	t.Log(story.String())
	fixture.OK(t, err)
	fixture.Says(t, story.String(),
		"Username kubernetes-admin", "kube-system Active", "Username system:node:cp-1", "node/cp-1 created",
		`["cp-1/apiserver"] must be replaced`, "Plan: 1 to add, 0 to change, 1 to destroy", "SANs changed: + localhost",
		"k8spki: restarting kube-apiserver k8spki: renewed", "get --raw=/readyz ok")
	fixture.Equal(t, "files left behind", len(fixture.Must(os.ReadDir(scratch))), 0)
}
