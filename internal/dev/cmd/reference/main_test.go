package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

func pageOf(t *testing.T, module string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	fixture.OK(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(module), 0o600))
	var page strings.Builder
	taints := input.ListOf(input.Object(input.Attributes{"key": input.String(), "effect": input.String()})).Default(input.ListValue())
	err := write(&page, dir, objectTypes{"nodes": input.MapOf(input.Object(input.Attributes{"taints": taints, "labels": input.MapOf(input.String())}))})
	return page.String(), err
}

func TestThePage(t *testing.T) {
	page, err := pageOf(t, `
variable "nodes" {
  description = "The nodes."
  type        = any
}
variable "ranges" {
  description = "The ranges."
  type        = list(string)
  default     = ["10.96.0.0/12"]
}
variable "key" {
  description = "The key."
  type        = string
  default     = null
  sensitive   = true
}
output "files" {
  description = "The files."
  value       = {}
  sensitive   = true
}`)
	fixture.OK(t, err)
	fixture.Says(t, strings.ReplaceAll(page, "`", "'"), `### Required
		- 'nodes' ('map(object)') The nodes.
		  - 'labels' ('map(string)')
		  - 'taints' ('optional(list(object({ effect = string, key = string })), [])')
		### Optional
		- 'key' ('string', sensitive) The key.
		- 'ranges' ('list(string)', default '["10.96.0.0/12"]') The ranges.
		## Outputs
		- 'files' (sensitive) The files.`)

	_, err = pageOf(t, `output "files" { value = {} }`)
	fixture.Refused(t, err, "files has no description")
}
