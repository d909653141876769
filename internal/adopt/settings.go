package adopt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeadm"
)

// setting is one that the cluster has, and that the module is to name unless it refuses to.
type setting struct {
	// title is what a remark calls it.
	title string
	// path leads to it among the variables, or to the list of which it is an item.
	path   []string
	isItem bool
	value  input.Value
}

// nameSettings adds the components' settings to the variables.
func (a *adoption) nameSettings() {
	if playbook := a.first.Layout.Running.Playbook; playbook != "" {
		a.left.add("", "the components' settings stay with %s. Give it the output kubespray_vars before its next run, or it replaces the new certificates", playbook)
		return
	}
	settings := slices.Concat(a.clusterFields(), a.podSettings(), a.kubeletFields(), a.proxyFields(), a.kubeletFlags())
	a.listNodesOwn()
	for {
		variables, places := withSettings(a.variables, settings)
		refusals := refusalsOf(variables)
		var kept []setting
		for i, s := range settings {
			if at := slices.IndexFunc(refusals, func(r refusal) bool { return r.concerns(places[i]) }); at >= 0 {
				a.left.add("", "%s stays as it is, and is not in the module, which would refuse it (%s)", s.title, refusals[at].problem)
			} else {
				kept = append(kept, s)
			}
		}
		if len(kept) == len(settings) {
			a.variables = variables
			return
		}
		settings = kept
	}
}

// withSettings also returns the place of each, as a refusal would name it.
func withSettings(variables input.Value, settings []setting) (input.Value, []string) {
	places := make([]string, len(settings))
	for i, s := range settings {
		if places[i] = strings.Join(s.path, "."); s.isItem {
			items := variables.Get(s.path...).Items()
			places[i], s.value = fmt.Sprintf("%s[%d]", places[i], len(items)), input.ListValue(append(slices.Clone(items), s.value)...)
		}
		variables = variables.With(s.value, s.path...)
	}
	return variables, places
}

// refusal is a line of the module's answer to some variables.
type refusal struct{ where, problem string }

func refusalsOf(variables input.Value) (refusals []refusal) {
	names, _ := kubeadm.SettingNames()
	_, err := kubeadm.Render(input.MapValue(cluster.Only(variables, names)).With(input.NumberValue(fmt.Sprint(kubeadm.LatestRevision)), "files_revision"))
	if err == nil {
		return nil
	}
	for line := range strings.Lines(err.Error()) {
		where, problem, _ := strings.Cut(strings.TrimSuffix(line, ".\n"), ": ")
		refusals = append(refusals, refusal{where, problem})
	}
	return refusals
}

// concerns reports whether the refusal is about a place, a part of it, or what it is a part of.
func (r refusal) concerns(place string) bool {
	where := strings.NewReplacer(`["`, ".", `"]`, "").Replace(r.where)
	within := func(inner, outer string) bool {
		return strings.HasPrefix(inner+".", outer+".") || strings.HasPrefix(inner, outer+"[")
	}
	return within(where, place) || within(place, where)
}
