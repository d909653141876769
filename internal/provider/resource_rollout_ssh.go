package provider

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/ssh"
)

// sshAttribute is strict, because an attribute that vanished could make a connection less safe.
// That makes it write-only as a whole, as its keys must be. The state has no use for the rest.
func sshAttribute() schema.Attribute { return strict(sshDeclaration()) }

func sshDeclaration() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true, MarkdownDescription: "Reach nodes with the provider's own SSH client. Give this or `command`. None of it is stored, so a change to it alone leaves the plan empty.",
		Attributes: merge(loginAttributes(), attributes{"bastion": schema.SingleNestedAttribute{
			Optional: true, MarkdownDescription: "A host to go through. Each argument that it leaves out, except `port`, is taken from `ssh`.",
			Attributes: merge(loginAttributes(), attributes{"host": required("A host, or a host and port.")}),
		}}),
	}
}

func loginAttributes() attributes {
	return attributes{
		"user":                 argument("The user to log in as. Default `root`. Any other user runs the scripts through `sudo -n`."),
		"port":                 schema.Int64Attribute{Optional: true, MarkdownDescription: "The port for an address that has none. Default 22."},
		"private_key_pem":      signingKey("The key to log in with, in OpenSSH's format or as PEM, without a passphrase.", true),
		"agent":                schema.BoolAttribute{Optional: true, MarkdownDescription: "Log in with the keys of the agent at `SSH_AUTH_SOCK`."},
		"certificate":          argument("An OpenSSH user certificate for the key, or for one of the agent's."),
		"known_hosts":          argument("The content of a `known_hosts` file. Hashed names, patterns, `@cert-authority` and `@revoked` work."),
		"accept_new_host_keys": schema.BoolAttribute{Optional: true, MarkdownDescription: "Default `false`. With `true`, the key of a host that `known_hosts` lacks is pinned in the state on first use."},
	}
}

// UpgradeState reads format 0, which stored ssh but for its keys.
func (rolloutResource) UpgradeState(context.Context) map[int64]resource.StateUpgrader {
	return map[int64]resource.StateUpgrader{0: upgradeAttribute("ssh", func(json.RawMessage) (json.RawMessage, error) { return json.RawMessage("null"), nil })}
}

// sshConfig is nil while ssh is null or unknown.
func (m rolloutModel) sshConfig() (*ssh.Config, error) {
	settings, err := typeOf(sshDeclaration()).Decode("ssh", toInputValue(m.SSH))
	if err != nil {
		return nil, input.Blame("ssh", "%w", err)
	}
	if !settings.IsGiven() {
		return nil, nil //nolint:nilnil // see above
	}
	config := new(ssh.Config)
	if config.Login, err = readLogin(settings, "ssh"); err == nil && settings.Get("bastion").IsGiven() {
		config.Bastion = &ssh.Bastion{Host: knownText(settings.Get("bastion", "host"))}
		config.Bastion.Login, err = readLogin(settings.Get("bastion"), "ssh.bastion")
	}
	return config, err
}

// readLogin takes an unknown flag for true, which is never what makes a login invalid.
func readLogin(settings input.Value, argument string) (ssh.Login, error) {
	mayBeTrue := func(name string) bool { return settings.Get(name).IsUnknown() || settings.Get(name).IsTrue() }
	login := ssh.Login{
		User: knownText(settings.Get("user")), KnownHosts: knownText(settings.Get("known_hosts")),
		PrivateKey: knownText(settings.Get("private_key_pem")), Certificate: knownText(settings.Get("certificate")), Agent: mayBeTrue("agent"),
	}
	if !settings.Get("accept_new_host_keys").IsNull() {
		login.AcceptNewHostKeys = new(mayBeTrue("accept_new_host_keys"))
	}
	if port := settings.Get("port"); port.IsGiven() {
		number, err := strconv.ParseUint(port.Text(), 10, 16)
		if err != nil || number == 0 {
			return login, input.Blame(argument+".port", "%s is not a port; use a number from 1 to 65535", port.Text())
		}
		login.Port = int(number)
	}
	return login, nil
}

func knownText(value input.Value) input.Maybe[string] {
	return input.Maybe[string]{Value: value.Text(), Unknown: value.IsUnknown()}
}
