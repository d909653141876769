// Package modules holds the cluster module's files for `k8spki adopt`, which puts a copy beside the
// configuration that it writes. The provider does not import it.
package modules

import "embed"

// Files has the module in the directory "cluster".
//
//go:embed cluster/*.tf
var Files embed.FS
