package provider

import (
	"math"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/ssh"
)

func sshAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Reach nodes with the provider's own SSH client. Give this or `command`.",
		Attributes: merge(loginAttributes(), attributes{"bastion": schema.SingleNestedAttribute{
			Optional: true, MarkdownDescription: "A host to go through. What it leaves out, but for `port`, is as for the nodes.",
			Attributes: merge(loginAttributes(), attributes{"host": argument("A host, or a host and port. Required.")}),
		}}),
	}
}

func loginAttributes() attributes {
	return attributes{
		"user":            argument("Default `root`. Anyone else goes through `sudo -n`."),
		"port":            schema.Int64Attribute{Optional: true, MarkdownDescription: "For an address that has none. Default 22."},
		"private_key_pem": signingKey("The key to log in with, in OpenSSH's format or as PEM, without a passphrase.", true),
		"agent":           flag("Log in with the keys of the agent at `SSH_AUTH_SOCK`."),
		// Write-only, so that a certificate which is made afresh for each run leaves the plan empty.
		"certificate":          writeOnlyText("An OpenSSH user certificate for the key, or for one of the agent's."),
		"known_hosts":          argument("The content of a `known_hosts` file. Hashed names, patterns, `@cert-authority` and `@revoked` work."),
		"accept_new_host_keys": flag("Default `false`. With `true`, the key of a host that `known_hosts` lacks is pinned in the state on first use."),
	}
}

func (m rolloutModel) bastion() types.Object {
	return child(m.SSH, "bastion", types.ObjectNull(nil), types.ObjectUnknown(nil))
}

func (m rolloutModel) sshConfig() (ssh.Config, error) {
	var (
		config ssh.Config
		err    error
	)
	if config.Login, err = readLogin(m.SSH, "ssh"); err == nil && given(m.bastion()) {
		config.Bastion = &ssh.Bastion{Host: maybeText(childString(m.bastion(), "host"))}
		config.Bastion.Login, err = readLogin(m.bastion(), "ssh.bastion")
	}
	return config, err
}

// readLogin takes an unknown flag for true, which is never what makes a login invalid.
func readLogin(object types.Object, argument string) (ssh.Login, error) {
	text := func(name string) input.Maybe[string] { return maybeText(childString(object, name)) }
	port := childInt(object, "port")
	login := ssh.Login{
		User: text("user"), Port: int(port.ValueInt64()), KnownHosts: text("known_hosts"),
		PrivateKey: text("private_key_pem"), Certificate: text("certificate"), Agent: mayBeTrue(childBool(object, "agent")),
	}
	if accept := childBool(object, "accept_new_host_keys"); !accept.IsNull() {
		login.AcceptNewHostKeys = new(mayBeTrue(accept))
	}
	if given(port) && (port.ValueInt64() < 1 || port.ValueInt64() > math.MaxUint16) {
		return login, input.Blame(argument+".port", "%d is not a port; use a number from 1 to 65535", port.ValueInt64())
	}
	return login, nil
}

func maybeText(value types.String) input.Maybe[string] {
	return input.Maybe[string]{Value: value.ValueString(), Unknown: value.IsUnknown()}
}

func mayBeTrue(value types.Bool) bool { return value.IsUnknown() || value.ValueBool() }
