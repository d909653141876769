//go:build !linux

package controlplane

import "os/exec"

// dieWithParent has no means outside Linux.
func dieWithParent(*exec.Cmd) {}
