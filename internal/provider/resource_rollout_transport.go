package provider

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/command"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/ssh"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

// route is the transport that the arguments chose.
type route struct {
	rollout.Transport
	// pins are the host keys to remember.
	pins  func() map[string]string
	close func()
}

// route checks ssh or command, and connects to nothing. It passes over what is unknown, so the
// result is for use only if routeIsKnown.
func (m rolloutModel) route(pins map[string]string) (route, error) {
	config, err := m.sshConfig()
	switch {
	case err != nil:
		return route{}, err
	case toInputValue(m.SSH).IsNull() && m.Command.IsNull():
		return route{}, input.Blame("ssh", "there is no way to reach the nodes; set ssh, or command")
	case config != nil && given(m.Command):
		return route{}, input.Blame("command", "ssh is set too, and only one can be used; remove one")
	case config != nil:
		config.Pins, config.AgentSocket = pins, ssh.AgentSocket()
		transport, err := ssh.New(*config)
		return route{transport, transport.Pins, transport.Close}, err
	}
	other := route{pins: func() map[string]string { return pins }, close: func() {}}
	if slices.ContainsFunc(m.Command.Elements(), attr.Value.IsNull) {
		return other, input.Blame("command", "an item is null, and leaving it out would shift the arguments; give it a value, or use compact()")
	}
	if words, pending := items(m.Command); given(m.Command) && !pending {
		if other.Transport, err = command.New(words); err != nil {
			return other, input.Blame("command", "%w", err)
		}
	}
	return other, nil
}

func (m rolloutModel) routeIsKnown(ctx context.Context) bool {
	return !slices.ContainsFunc([]attr.Value{m.SSH, m.Command}, func(value attr.Value) bool {
		raw, err := value.ToTerraformValue(ctx)
		return err != nil || !raw.IsFullyKnown()
	})
}

// sshAddresses returns the node at each address that is known, in the form that ssh pins. A
// command's addresses are its own business.
func (m rolloutModel) sshAddresses(work rollout.Rollout) (map[string]string, error) {
	nodes := map[string]string{}
	config, err := m.sshConfig()
	if err != nil || config == nil || toInputValue(m.SSH).Get("port").IsUnknown() {
		return nodes, err
	}
	for _, target := range work.Targets() {
		argument := "addresses"
		if strings.Contains(target.Name, "/") {
			argument = "pool_addresses"
		}
		address, err := ssh.ParseAddress(target.Address, config.Port)
		switch other, taken := nodes[address]; {
		case target.Address == "":
			return nil, input.Blame(argument, "%s has no address in the module, nor here; add %[1]s = \"HOST\" to addresses", input.Quote(target.Name))
		case err != nil:
			return nil, input.Blame(argument, "the address of %s: %w", input.Quote(target.Name), err)
		case taken:
			return nil, input.Blame(argument, "%s and %s are both at %s, so one would get the other's keys; give each its own address", input.Quote(other), input.Quote(target.Name), address)
		}
		nodes[address] = target.Name
	}
	return nodes, nil
}

// bastionHost is the bastion's address in the form that ssh pins, or empty.
func (m rolloutModel) bastionHost() string {
	config, _ := m.sshConfig() // route reports the error
	if config == nil || config.Bastion == nil {
		return ""
	}
	address, _ := ssh.ParseAddress(config.Bastion.Host.Value, config.Bastion.Port)
	return address
}

// livePins drops the pins of addresses that are no longer used, and of machines that a changed
// trigger says are new.
func (m rolloutModel) livePins(work rollout.Rollout, last rolloutMemory) (map[string]string, error) {
	nodes, err := m.sshAddresses(work)
	config, _ := m.sshConfig() // sshAddresses has the error
	if config == nil || err != nil {
		return last.Pins, err
	}
	bastion := m.bastionHost()
	changed := func(name string) bool {
		trigger, set := work.Options.Triggers.Value[name]
		return set && input.MayDiffer(trigger, last.Triggers[name])
	}
	pins := maps.Clone(last.Pins)
	maps.DeleteFunc(pins, func(address, _ string) bool {
		name, used := nodes[address]
		pool, _, _ := strings.Cut(name, "/")
		return !used && address != bastion || used && (changed(name) || changed(pool))
	})
	return pins, nil
}

// unusable says why a route that is valid would not work on this machine.
func (r route) unusable() error {
	if checker, ok := r.Transport.(interface{ Check() error }); ok {
		return checker.Check()
	}
	return nil
}

// noRoute stands in for a route that a plan cannot use, so that each check reports what it left out.
type noRoute struct{ reason error }

func (n noRoute) Run(context.Context, rollout.Target, string) (rollout.Result, error) {
	return rollout.Result{}, remote.NoRoute(n.reason)
}
