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
		"stand in", "get nodes --output=name node/cp-1", "has made 9 key files, and the state holds none",
		"not localhost", "apiserver: SANs changed: + localhost", "0 added, 1 changed, 0 destroyed", "get --raw=/readyz ok",
		"with 7 days left", "validity changed: 7d to 365d", "with 365 days left",
		"is a leaf", "cluster/0 would get another key")
	fixture.Equal(t, "files left behind", len(fixture.Must(os.ReadDir(scratch))), 0)
}
