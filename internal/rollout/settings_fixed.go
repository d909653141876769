package rollout

import (
	"maps"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
)

// Some inputs reach no running cluster. The state has their digests, so that the plan which changes one can say so.

// fixedInputs holds their digests by name, and lacks those that are not set.
func (g *goal) fixedInputs() map[string]input.Maybe[string] {
	fixed := g.Settings.Value.Fixed()
	for name, text := range g.FirstBoot.Value {
		if text != input.Known("") {
			fixed[name] = digest(text)
		}
	}
	for name, n := range g.Nodes {
		if g.KeysOnNodes != nil && n.Address != input.Known("") {
			fixed["addresses."+name] = digest(n.Address)
		}
	}
	return fixed
}

func (g *goal) tellsFixedInputs() bool {
	return g.setsSettings() && !g.Settings.Unknown && !g.FirstBoot.Unknown
}

// fixedDigests is State.Fixed after an apply.
func (g *goal) fixedDigests() map[string]string {
	if !g.tellsFixedInputs() {
		return g.prior.Fixed
	}
	digests := map[string]string{}
	for name, text := range g.fixedInputs() {
		digests[name] = text.Value
	}
	return digests
}

func (g *goal) fixedInputsChange() bool {
	return g.FirstBoot.Unknown || !maps.Equal(g.fixedDigests(), g.prior.Fixed)
}

// warnOfFixedInputs leaves those that are unknown to the plan that Terraform makes during the apply.
func (r *run) warnOfFixedInputs() {
	if !r.tellsFixedInputs() || !r.prior.Formed || r.prior.Fixed == nil {
		return
	}
	now, changed := r.fixedInputs(), map[string][]string{}
	for _, name := range input.Set(slices.Concat(sortedKeys(now), sortedKeys(r.prior.Fixed))) {
		variable, owner, _ := strings.Cut(name, ".")
		if now[name].Unknown || now[name].Value == r.prior.Fixed[name] || now[variable].Unknown {
			continue
		}
		// These belong to a node or a pool, and a new machine takes them.
		if variable == "base_config" || variable == "addresses" {
			if !slices.ContainsFunc(r.machines(), func(m *machine) bool { return m.settings.key == owner && !m.isNew }) {
				continue
			}
			name = variable + " of " + owner
		}
		changed[variable] = append(changed[variable], name)
	}
	for variable, names := range changed {
		r.warn("The running cluster cannot take the change of %s. %s.", input.Some(names, 10), kubeadm.WhyInputIsFixed(variable))
	}
}
