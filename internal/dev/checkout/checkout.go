// Package checkout finds the project's own files, for tests and development commands.
package checkout

import (
	"os"
	"path/filepath"
	"sync"
)

// root is found on first use, before any test can change the working directory.
var root = sync.OnceValue(func() string {
	dir, err := os.Getwd()
	for err == nil {
		if _, err := os.Stat(filepath.Join(dir, "terraform-registry-manifest.json")); err == nil {
			return dir
		}
		if filepath.Dir(dir) == dir {
			break
		}
		dir = filepath.Dir(dir)
	}
	panic("run this from inside a checkout of terraform-provider-k8spki")
})

// Path is the absolute path of a file in the checkout.
func Path(elements ...string) string { return filepath.Join(append([]string{root()}, elements...)...) }

// Module is the directory of the cluster module.
func Module() string { return Path("examples", "modules", "cluster") }
