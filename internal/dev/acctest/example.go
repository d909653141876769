package acctest

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// ExposeWholeModule makes module.cluster the output "cluster".
const ExposeWholeModule = `
output "cluster" {
  value     = module.cluster
  sensitive = true
}
`

// ExposeModule leaves out the renewal scripts. They would be a third of the state, which every command reads several times.
const ExposeModule = `
output "cluster" {
  value     = { for name, value in module.cluster : name => value if name != "renew_scripts" }
  sensitive = true
}
`

// Example copies a directory of examples/ into the working directory, replaces or adds the
// given files, and runs `init`. Only the module's source is changed.
func (c *Case) Example(name string, files map[string]string) {
	c.t.Helper()
	for _, path := range fixture.Must(filepath.Glob(checkout.Path("examples", name, "*"))) {
		text := string(fixture.Must(os.ReadFile(path)))
		c.File(filepath.Base(path), strings.ReplaceAll(text, `"../modules/cluster"`, Quote(checkout.Module())))
	}
	for name, text := range files {
		c.File(name, strings.ReplaceAll(text, "= MODULE", "= "+Quote(checkout.Module())))
	}
	c.Init()
}
