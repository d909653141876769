package kubeadm

import (
	"embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// flagLists has a file for each component, with the name and the type of each flag in its help, as of newestMinor.
//
//go:embed flags/*.txt
var flagLists embed.FS

// knownFlags holds the types by component and name. etcd's releases are not tied to those of Kubernetes, so it has none.
var knownFlags = sync.OnceValue(func() map[layout.Component]map[string]string {
	all := map[layout.Component]map[string]string{}
	for _, component := range layout.Components() {
		if list, err := flagLists.ReadFile("flags/" + string(component) + ".txt"); err == nil {
			all[component] = map[string]string{}
			for line := range strings.Lines(string(list)) {
				name, kind, _ := strings.Cut(strings.TrimSpace(line), " ")
				all[component][name] = kind
			}
		}
	}
	return all
})

// removedFlags were gone before oldestMinor from every component that does not list them, and live on in guides.
const removedFlags = `address alsologtostderr basic-auth-file cni-bin-dir cni-conf-dir container-runtime insecure-bind-address insecure-port
	kubelet-https log-dir log-file logtostderr network-plugin pod-eviction-timeout port`

// checkKnownFlag refuses what a component's parser of flags would exit on.
func (c *cluster) checkKnownFlag(where string, flag layout.Flag, value input.Value) {
	known := knownFlags()[flag.Component]
	kind, listed := known[flag.Name]
	if known != nil && !listed {
		// Help leaves out deprecated flags, and those that the last few releases had. So of the rest only a near miss is sure to be a mistake.
		if slices.Contains(strings.Fields(removedFlags), flag.Name) {
			c.refuse(where, "%s would exit, since the flag %s belongs to an earlier release; remove it", flag.Component, flag.Name)
		} else if meant := input.Meant(flag.Name, slices.Collect(maps.Keys(known))); meant != "" {
			c.reportUnheardOf(where, flag.Component, "has no flag of this name, and would exit", "write "+meant)
		} else if c.minor.Value <= newestMinor {
			c.warn(where, "%s 1.%d lists no flag %s, and exits on one that it lacks; check the name", flag.Component, newestMinor, input.Quote(flag.Name))
		}
	}
	var err error
	var form string
	// The kubelet's unit splits its flags at spaces, which drops those at the end.
	switch text := strings.TrimRight(value.Text(), " \n"); kind {
	case "bool":
		_, err = strconv.ParseBool(text)
		form = "true or false"
	case "int":
		_, err = strconv.ParseInt(text, 0, 64)
		form = "a whole number"
	case "float":
		_, err = strconv.ParseFloat(text, 64)
		form = "a number"
	case "duration":
		_, err = time.ParseDuration(text)
		form = `a duration with no unit above the hour, such as "24h"`
	}
	if err != nil && !value.IsUnknown() {
		c.refuse(where, "%s cannot read this value of %s, and would exit; give %s", flag.Component, flag.Name, form)
	}
}
