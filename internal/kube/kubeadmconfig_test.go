package kube_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

func TestAnEditOfTheClusterConfigurationKeepsWhatIsNotOurs(t *testing.T) {
	const v1beta3 = "apiVersion: kubeadm.k8s.io/v1beta3\n"
	setArg := func(component kube.Component, name string, values ...string) func(kube.ClusterConfiguration) error {
		return func(c kube.ClusterConfiguration) error { return c.SetArg(component, name, values...) }
	}
	list := func(pairs ...string) string {
		text := "apiServer:\n  extraArgs:\n"
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			text += "    - name: " + name + "\n      value: " + value + "\n"
		}
		return text
	}
	for name, test := range map[string]struct {
		have          string
		edit          func(kube.ClusterConfiguration) error
		want, refusal string
	}{
		"endpoint and names": {
			have: "# theirs\napiServer: {}\ndns: {disabled: true}\n",
			edit: func(c kube.ClusterConfiguration) error {
				c.SetEndpoint("[fd00::1]:443")
				c.SetCertSANs([]string{"b", "*.example.com"})
				return nil
			},
			want: "# theirs\napiServer:\n  certSANs:\n    - '*.example.com'\n    - b\ndns: {disabled: true}\ncontrolPlaneEndpoint: '[fd00::1]:443'\n",
		},
		"no change keeps the bytes": {
			have: "controlPlaneEndpoint:   'a:1'\napiServer: {certSANs: [b, a],   extraArgs: [{name: v, value: '2'}]}",
			edit: func(c kube.ClusterConfiguration) error {
				c.SetEndpoint("a:1")
				c.SetCertSANs([]string{"a", "b"})
				c.Remove("scheduler", "extraArgs")
				return c.SetArg(kube.APIServer, "v", c.Arg(kube.APIServer, "v")...)
			},
			want: "controlPlaneEndpoint:   'a:1'\napiServer: {certSANs: [b, a],   extraArgs: [{name: v, value: '2'}]}",
		},
		"a value stays text":       {have: "apiServer:\n", edit: setArg(kube.APIServer, "profiling", "false"), want: list(`profiling="false"`)},
		"a change keeps its place": {have: list("a=x", "b=x", "c=x", "b=z"), edit: setArg(kube.APIServer, "b", "z", "w"), want: list("a=x", "b=z", "b=w", "c=x")},
		"a removal":                {have: list("a=x", "b=x", "b=z"), edit: setArg(kube.APIServer, "b"), want: list("a=x")},
		"the last removal":         {have: list("b=x"), edit: setArg(kube.APIServer, "b"), want: "apiServer: {}\n"},
		"a family of flags": {
			have: list("our-a=x", "theirs=x", "our-b=x"),
			edit: func(c kube.ClusterConfiguration) error {
				return c.ReplaceArgs(kube.APIServer, func(name string) bool { return strings.HasPrefix(name, "our-") }, []kube.Arg{{Name: "our-c", Value: "z"}})
			},
			want: list("our-c=z", "theirs=x"),
		},
		"v1beta3": {
			have: v1beta3 + "etcd:\n  local:\n    dataDir: /d\n    extraArgs:\n      a: \"\"\n", edit: setArg(kube.Etcd, "b", "1"),
			want: v1beta3 + "etcd:\n  local:\n    dataDir: /d\n    extraArgs:\n      a: \"\"\n      b: \"1\"\n",
		},
		"v1beta3 repeats nothing": {have: v1beta3, edit: setArg(kube.APIServer, "a", "x", "z"), refusal: "v1beta3, which cannot hold --a more than once"},
	} {
		config := kube.ClusterConfiguration{Document: fixture.Must(yamldoc.Parse(test.have))}
		if err := test.edit(config); test.refusal != "" {
			fixture.Refused(t, err, test.refusal)
		} else {
			fixture.OK(t, err)
			fixture.Equal(t, name, fixture.Must(config.Text()), test.want)
		}
	}
}
