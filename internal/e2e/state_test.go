package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// releases lists the commits whose state every later build must open.
func releases(t *testing.T) []string {
	t.Helper()
	marked := shell(t, checkout.Path(), nil, "git log --format=%H -- internal/e2e/testdata/releases.txt")
	tagged := shell(t, checkout.Path(), nil, "git rev-list --no-walk --tags='v[0-9]*' --ignore-missing no-such-commit")
	commits := slices.Compact(slices.Sorted(strings.FieldsSeq(marked + tagged)))
	if len(commits) == 0 {
		t.Fatal("git's history holds no release; run the tests in a clone")
	}
	return commits
}

func TestEveryReleasesStateOpensWithAnEmptyPlan(t *testing.T) {
	t.Parallel()
	today := build(t, checkout.Path(), "0.0.2")
	for _, commit := range releases(t) {
		source := t.TempDir()
		shell(t, checkout.Path(), nil, fmt.Sprintf("git archive %s | tar -x -C '%s'", commit, source))
		then := build(t, source, "0.0.1")
		config := string(fixture.Must(os.ReadFile(filepath.Join(source, "internal/e2e/testdata/state/main.tf"))))
		for _, engine := range acctest.Engines() {
			t.Run(fmt.Sprintf("%.8s/%s", commit, engine), func(t *testing.T) {
				c := acctest.Installed(t, engine)
				use := func(provider, version, modules string) {
					fixture.OK(t, c.UseMirrors(provider))
					c.File("main.tf", strings.ReplaceAll(config, "../../../..", modules))
					fixture.Says(t, c.Must("init", "-upgrade"), "k8spki/k8spki v"+version)
				}
				use(then, "0.0.1", source)
				c.Must("apply", "-auto-approve")
				// Users upgrade the provider and the module apart.
				for _, modules := range []string{source, checkout.Path()} {
					use(today, "0.0.2", modules)
					c.Settled()
				}
				c.Settled("-refresh=false")
			})
		}
	}
}
