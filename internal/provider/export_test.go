package provider

import "github.com/hashicorp/terraform-plugin-go/tfprotov6"

// Behind returns the framework's server that stands behind the shortcuts, and a copy of the
// shortcuts that passes calls on to another.
func Behind(server, other tfprotov6.ProviderServer) (framework, rewired tfprotov6.ProviderServer) {
	s, _ := server.(shortcuts)
	return s.ProviderServer, shortcuts{ProviderServer: other, lifecycles: s.lifecycles}
}
