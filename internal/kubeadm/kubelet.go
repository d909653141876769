package kubeadm

import (
	"regexp"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// kubelet is what one node or pool registers with. Null taints leave those to node_registration and kubeadm.
type kubelet struct{ flags, taints input.Value }

// namedKubelet has kubelet_extra_args win, even over the node's address.
func (c *cluster) namedKubelet(group, name string, found addresses) kubelet {
	own := c.ownKubelet(group, name, c.kubeletFlags)
	own.flags = own.flags.WithDefault(found.own, "node-ip")
	return own
}

// ownKubelet lays a node's or a pool's settings over the flags that it shares with others.
func (c *cluster) ownKubelet(group, name string, shared input.Value) kubelet {
	node, own := c.settings.Get(group, name), kubelet{flags: shared}
	flags, labels, taints := node.Get("kubelet_extra_args"), node.Get("labels"), node.Get("taints")
	if flags.IsNull() && labels.IsNull() && taints.IsNull() {
		return own
	}
	where := entry(group, name)
	own.flags = c.withLabels(c.withKubeletFlags(shared, where+".kubelet_extra_args", flags), where+".labels", labels)
	own.taints = c.conform(taints, taintsSchema(), where+".taints", converted)
	if len(taints.Items()) > 0 && own.flags.Get("register-with-taints").IsGiven() {
		c.refuse(where+".taints", "the flag register-with-taints would override them; remove the flag")
	}
	return own
}

// withLabels adds to the flag, in which the last of a key wins.
func (c *cluster) withLabels(flags input.Value, setting string, labels input.Value) input.Value {
	var pairs []string
	for _, key := range labels.Names() {
		if value := labels.Fields()[key]; !value.IsNull() {
			c.checkOwnLabel(entry(setting, key), input.Trim(key), input.Trim(value.Text()))
			pairs = append(pairs, input.Trim(key)+"="+input.Trim(value.Text()))
		}
	}
	before := flags.Get(LabelsFlag)
	switch {
	case !labels.IsWhollyKnown() || pairs != nil && before.IsUnknown():
		return flags.With(input.UnknownValue(), LabelsFlag)
	case pairs == nil:
		return flags
	case before.Text() != "":
		pairs = append([]string{before.Text()}, pairs...)
	}
	return flags.With(input.TextValue(strings.Join(pairs, ",")), LabelsFlag)
}

func (c *cluster) checkLabelsFlag(where string, flag input.Value) {
	for pair := range input.SplitList(flag.Text()) {
		key, value, _ := strings.Cut(pair, "=")
		c.checkOwnLabel(where, key, value)
	}
}

// checkOwnLabel refuses what makes a kubelet exit at once. The reserved keys would let a node that
// is taken over attract pods that are meant for others.
func (c *cluster) checkOwnLabel(where, key, value string) {
	if key == "" {
		c.refuse(where, "a label has no key; give it one")
	}
	checkLabelKey(c, where, input.TextValue(key))
	checkLabelValue(c, where, input.TextValue(value))
	prefix, _, hasPrefix := strings.Cut(key, "/")
	within := func(domains ...string) bool {
		return hasPrefix && slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) })
	}
	allowed := []string{
		"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch", "topology.kubernetes.io/zone", "topology.kubernetes.io/region",
		"beta.kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type",
		"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
	}
	if within("kubernetes.io", "k8s.io") && !within("kubelet.kubernetes.io", "node.kubernetes.io") && !slices.Contains(allowed, key) {
		c.refuse(where, "a kubelet may not set %s on itself, and would not start; use a key below node.kubernetes.io/ or a domain of your own, or set it with `kubectl label`", input.Quote(key))
	}
}

var labelWord = regexp.MustCompile(`^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$`)

// checkLabelKey and checkLabelValue are for taints too.
func checkLabelKey(c *cluster, where string, key input.Value) {
	prefix, name, hasPrefix := strings.Cut(key.Text(), "/")
	if !hasPrefix {
		name = prefix
	}
	if key.Text() != "" && (!labelWord.MatchString(name) || hasPrefix && !isSubdomain(prefix, false)) {
		c.refuse(where, `%s is not a key; write up to 63 letters, digits, hyphens, underscores and dots, perhaps after a domain, as in "example.com/tier"`, input.Quote(key.Text()))
	}
}

func checkLabelValue(c *cluster, where string, value input.Value) {
	if hasPlaceholder(value) {
		c.refuse(where, unrendered)
	} else if value.Text() != "" && !labelWord.MatchString(value.Text()) {
		c.refuse(where, "%s is not a value; write up to 63 letters, digits, hyphens, underscores and dots, with a letter or a digit at each end", input.Quote(value.Text()))
	}
}

func checkTaintsDiffer(c *cluster, where string, taints input.Value) {
	var seen []string
	for _, taint := range taints.Items() {
		key, effect := taint.Get("key"), taint.Get("effect")
		if id := key.Text() + ":" + effect.Text(); key.IsGiven() && effect.IsGiven() && slices.Contains(seen, id) {
			c.refuse(where, "%s is given twice, and the API server would refuse the Node; keep one", input.Quote(id))
		} else {
			seen = append(seen, id)
		}
	}
}
