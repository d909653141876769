package layout

import (
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// Inventory describes an installer that writes kubeadm's files itself, from variables of its own.
type Inventory struct {
	// Installer is its name in messages.
	Installer string
	// Instead holds, for each of the module's settings that would go only into kubeadm's files, the variable to set.
	Instead map[string]string
	// Unsupported holds, for each setting that cannot work with the installer, the reason and the remedy.
	Unsupported map[string]string
	// Variables make the installer leave our files alone, and agree with them. An error is an input.Error.
	Variables func(InventorySettings) (input.Value, error)
}

// InventorySettings are those of a cluster on which an installer and the certificates must agree.
// They are in canonical form, and any Value may be unknown.
type InventorySettings struct {
	// Endpoint is a host and a port, and ServiceRanges has a comma between two.
	Endpoint, APIPort, ServiceRanges, Domain input.Value
	// SANs lists the API's further names, and APIServerFlags maps the flags that it needs to their values.
	SANs, APIServerFlags input.Value
	// CAKeys says that the control planes hold the CAs' keys.
	CAKeys bool
}

// FileCheck names the preflight check by which kubeadm objects to a file.
func FileCheck(path string) string { return "FileAvailable-" + strings.ReplaceAll(path, "/", "-") }
