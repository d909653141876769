//go:build !linux

package storetest

import "os/exec"

// dieWithParent does nothing outside Linux.
func dieWithParent(*exec.Cmd) {}
