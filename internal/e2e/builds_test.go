package e2e

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
)

// builds holds the real binaries, which the tests share.
var builds struct {
	sync.Mutex
	dir string
}

func TestMain(m *testing.M) {
	var err error
	if builds.dir, err = os.MkdirTemp("", "builds"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(builds.dir) }()
	m.Run()
}

// buildToday returns a mirror with the working tree's provider as version 0.0.2.
func buildToday(t *testing.T) string {
	t.Helper()
	return build(t, "today", "0.0.2", func() string { return checkout.Path() })
}

// buildRelease returns a mirror with a commit's provider as version 0.0.1, and the source of its module.
func buildRelease(t *testing.T, commit string) (mirror, module string) {
	t.Helper()
	source := filepath.Join(builds.dir, commit+".source")
	mirror = build(t, commit, "0.0.1", func() string {
		shell(t, checkout.Path(), nil, fmt.Sprintf("mkdir -p '%[2]s' && git archive %[1]s | tar -x -C '%[2]s'", commit, source))
		return source
	})
	return mirror, filepath.Join(source, "examples/modules/cluster")
}

// build returns the mirror of a name, and makes it if no test has.
func build(t *testing.T, name, version string, source func() string) string {
	t.Helper()
	builds.Lock()
	defer builds.Unlock()
	mirror := filepath.Join(builds.dir, name)
	if _, err := os.Stat(mirror); err != nil {
		fixture.OK(t, install.Build{Source: source(), Version: version, Platform: install.Platform}.Into(t.Context(), mirror))
	}
	return mirror
}

func TestTheProviderHoldsNothingOfTheCommand(t *testing.T) {
	t.Parallel()
	imports := shell(t, checkout.Path(), nil, "go list -deps .")
	fixture.Says(t, imports, "/internal/rollout")
	fixture.Omits(t, imports, "spf13/cobra", "hclwrite", "/examples/modules", "/internal/adopt", "/internal/audit", "/remote/login", "/remote/tree")
}
