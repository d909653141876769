package layout_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

type (
	fixed = layout.FixedSettings
	nodes = map[string]input.Maybe[string]
)

// listed reads nodes such as "a=192.0.2.1 b=? c", where ? is an unknown address.
func listed(text string) input.Maybe[nodes] {
	all := nodes{}
	for node := range strings.FieldsSeq(text) {
		name, address, _ := strings.Cut(node, "=")
		all[name] = input.Maybe[string]{Value: strings.Trim(address, "?"), Unknown: address == "?"}
	}
	return input.Known(all)
}

func TestEveryChangeOfAFixedSettingIsNamed(t *testing.T) {
	known, unknown := input.Known[string], input.Unknown[string]()
	at := func(urls ...string) fixed { return fixed{EtcdEndpoints: input.Known(urls)} }
	hosts := fixed{EtcdNodes: listed("etcd-1=192.0.2.5")}
	for _, test := range []struct {
		from, to fixed
		phrase   string
	}{
		{fixed{Layout: known("kubeadm")}, fixed{Layout: known("kubespray")}, "from kubeadm to kubespray"},
		{fixed{}, hosts, "from the control planes to etcd_nodes"},
		{hosts, at("https://a:2379"), "from etcd_nodes to etcd_endpoints"},
		{at("https://a:2379"), fixed{}, "from etcd_endpoints to the control planes"},
		{hosts, fixed{EtcdNodes: listed("etcd-1=?")}, "from [etcd-1 at 192.0.2.5] to [etcd-1 at (known after apply)]"},
		{hosts, fixed{EtcdNodes: input.Unknown[nodes]()}, "to [(known after apply)]"},
		{at("https://a:2379"), at("https://b:2379"), "k8spki_rollout tells the API servers"},
		{fixed{Issuer: known("https://a")}, fixed{Issuer: unknown}, `since "https://a" issued them`},
		{fixed{ServiceCIDR: known("10.96.0.0/12")}, fixed{ServiceCIDR: known("10.96.0.0/16")}, "service_cidrs would change from 10.96.0.0/12 to 10.96.0.0/16"},
		{fixed{Domain: known("cluster.local")}, fixed{Domain: unknown}, "cluster_domain would change from cluster.local to (known after apply)"},
		{fixed{APIPort: known("6443")}, fixed{APIPort: known("8443")}, "api_port would change from 6443 to 8443"},
	} {
		fixture.Says(t, strings.Join(test.to.Changes(test.from), "\n"), test.phrase)
		fixture.Equal(t, "changes to the same", test.from.Changes(test.from), nil)
	}
}

func TestWhatWasNotRecordedHasNotChanged(t *testing.T) {
	recorded := fixed{ControlPlanes: listed("a"), ServiceCIDR: input.Known("10.43.0.0/16"), Domain: input.Known("example"), APIPort: input.Known("8443")}
	fixture.Equal(t, "from an older state", recorded.Changes(fixed{}), nil)
	fixture.Equal(t, "to an older module", fixed{}.Changes(recorded), nil)
}

func TestAStackedEtcdKeepsItsMajority(t *testing.T) {
	const three = "a=192.0.2.1 b=192.0.2.2 c=192.0.2.3"
	for _, test := range []struct{ from, to, phrase string }{
		{three, "a=192.0.2.1", "keep 1 of etcd's 3 members (b goes, c goes)"},
		{three, "x=192.0.2.1 y=192.0.2.2 z=192.0.2.3", "keep 0 of etcd's 3 members"},
		{three, "a=192.0.2.1 w x y z", "keep 1 of etcd's 3 members"},
		{three, "a=192.0.2.1 b=192.0.2.9 c=?", "(b moves to 192.0.2.9, c moves to (known after apply))"},
		{"a b", "a", "keep 1 of etcd's 2 members"},
		{"a b c d", "a b", "keep 2 of etcd's 4 members"},
		{"a", "b", "keep 0 of etcd's 1 members"},

		{three, "a=192.0.2.1 b=192.0.2.2", ""},
		{three, "a=192.0.2.1 b=192.0.2.2 c=?", ""},
		{three, "a=192.0.2.1 b=192.0.2.2 z=192.0.2.3", ""},
		{"a b c d e", "a b c", ""},
		{"a=192.0.2.1", "a=192.0.2.1 b=? c=?", ""},
		// An address that is only told, or no longer told, has not changed.
		{"a b c", three, ""},
		{three, "a b c", ""},
	} {
		from, to := fixed{ControlPlanes: listed(test.from)}, fixed{ControlPlanes: listed(test.to)}
		if changes := to.Changes(from); test.phrase == "" {
			fixture.Equal(t, test.from+" to "+test.to, changes, nil)
		} else {
			fixture.Says(t, strings.Join(changes, "\n"), test.phrase, "kubeadm reset")
		}
		from.EtcdNodes, to.EtcdNodes = listed("e=192.0.2.5"), listed("e=192.0.2.5")
		fixture.Equal(t, "with external etcd, "+test.from+" to "+test.to, to.Changes(from), nil)
	}
}

func TestAnotherSpellingIsTheSameSetting(t *testing.T) {
	for _, typed := range [][]string{{"10.96.0.0/12"}, {" 10.96.0.1/12 "}, {"", "10.96.0.0/12,fd01::/108"}, {"10.96.0.0/12 fd01::/108"}} {
		fixture.Equal(t, strings.Join(typed, "|"), layout.FirstServiceCIDR(typed), "10.96.0.0/12")
	}
	fixture.Equal(t, "a domain", layout.CanonicalDomain(" .Cluster.Local. "), "cluster.local")
}

func TestWhatNoFileCarriesIsNoted(t *testing.T) {
	from := fixed{Issuer: input.Known("https://a"), Founding: map[string]string{"kubelet_configuration": "1", "kube_proxy_configuration": "2"}}
	to := fixed{Issuer: input.Known("https://b"), OtherIssuers: []string{"https://a"}, Founding: map[string]string{"kube_proxy_configuration": "2"}}
	fixture.Equal(t, "changes", to.Changes(from), nil)
	notes := strings.Join(to.Notes(from), "\n")
	fixture.Says(t, notes, "k8spki_rollout sets them", "brings kubelet_configuration")
	fixture.Omits(t, notes, "kube_proxy_configuration")
	fixture.Equal(t, "notes on the same", to.Notes(to), nil)
}
