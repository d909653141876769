package acctest

import (
	"os"
	"path/filepath"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
)

// ApplyAsRunning is the first apply of a module "cluster" whose init_node is null. It makes the
// roots that such a cluster would have had already, which the module otherwise refuses.
func (c *Case) ApplyAsRunning() string {
	c.t.Helper()
	const name = "as_running_override.tf"
	c.File(name, "module \"cluster\" {\n  allow_trust_change = true\n}\n")
	text := c.Must("apply", "-auto-approve")
	fixture.OK(c.t, os.Remove(filepath.Join(c.Dir, name)))
	return text
}
