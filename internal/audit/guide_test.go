package audit

import (
	"os"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

func TestTheGuideNamesEveryCheck(t *testing.T) {
	guide := string(fixture.Must(os.ReadFile(checkout.Path("templates/guides/command-line.md.tmpl"))))
	for _, c := range checks() {
		fixture.Says(t, guide, "`"+c.name+"`")
	}
}
