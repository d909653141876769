package kubeadm

import (
	"maps"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// Rendered at boot, kubeadm.yaml would no longer be the file that a renewal compares and writes.
const unrendered = "a Jinja placeholder reaches the node unrendered, since cloud-init renders base_config alone; for a kubelet flag, " +
	"have a base_config with a Jinja header write KUBELET_EXTRA_ARGS=--FLAG=… to /etc/default/kubelet (/etc/sysconfig/kubelet with RPM)"

// checkVerbatim finds settings that a node will not read as their author expects.
func (c *cluster) checkVerbatim() {
	for _, name := range c.settings.Names() {
		// A placeholder in a kubelet's flag is reported by withKubeletFlags instead.
		if name != "kubelet_extra_args" && hasPlaceholder(c.settings.Get(name)) {
			c.warn(name, unrendered)
		}
	}
	if names, _ := input.ParseSANs(c.settings.Get("extra_sans").Texts()); names.URIs != nil {
		c.warn("extra_sans", "kubeadm takes no URI, so a certificate that it issues or renews has only the host of %s; remove it", input.Quote(names.URIs[0]))
	}
}

func hasPlaceholder(v input.Value) bool {
	return userdata.HasPlaceholder(v.Text()) || slices.ContainsFunc(slices.AppendSeq(slices.Clone(v.Items()), maps.Values(v.Fields())), hasPlaceholder)
}
