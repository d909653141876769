package profile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"

	zx509 "github.com/zmap/zcrypto/x509"
	"github.com/zmap/zlint/v3"
	"github.com/zmap/zlint/v3/lint"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

const anyKind = profile.Leaf | profile.Kubeconfig | profile.Authority

func spec(name string, in profile.Inputs) (pki.Spec, error) {
	return fixture.Must(profile.Lookup(name, anyKind)).Spec(in)
}

// The profiles that kubeadm has are compared with real kubeadm in internal/e2e.
func TestSpecs(t *testing.T) {
	const service = "kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc."
	for _, test := range []struct {
		profile string
		in      profile.Inputs
		want    string
	}{
		{"apiserver", profile.Inputs{}, "kube-apiserver||" + service + "cluster.local 10.96.0.1|server"},
		{"apiserver", profile.Inputs{ServiceCIDRs: input.Known([]string{"fd01::/108, 10.43.0.0/16"}), ClusterDomain: input.Known(new("K8s.Example."))}, "kube-apiserver||" + service + "k8s.example fd01::1|server"},
		{" APIServer ", profile.Inputs{ServiceCIDRs: input.Known([]string{"10.43.7.7/16", "fd01::/108"})}, "kube-apiserver||" + service + "cluster.local 10.43.0.1|server"},
		{"apiserver-kubelet-client", profile.Inputs{Groups: input.Known([]string{})}, "kube-apiserver-kubelet-client|||client"},
		{"front-proxy-client", profile.Inputs{SANs: input.Known([]string{""}), Groups: input.Known([]string{})}, "front-proxy-client|||client"},
		{"kubelet-server", profile.Inputs{NodeName: input.Known(new(" w-1\n")), SANs: input.Known([]string{"10.0.0.5"})}, "system:node:w-1|system:nodes|w-1 10.0.0.5|server"},
		{"kubelet-server", profile.Inputs{NodeName: input.Known(new("10.0.0.5"))}, "system:node:10.0.0.5|system:nodes|10.0.0.5|server"},
		{"kube-proxy", profile.Inputs{}, "system:kube-proxy|||client"},
		{"server", profile.Inputs{SANs: input.Known([]string{"b.example", "a.example"})}, "a.example||a.example b.example|server"},
		{"peer", profile.Inputs{CommonName: input.Known(new("p")), SANs: input.Known([]string{"::1"})}, "p||::1|server client"},
		{"client", profile.Inputs{CommonName: input.Known(new("Zoë")), Groups: input.Known([]string{"b", " a", "b", ""})}, "Zoë|a b||client"},
		{"ca", profile.Inputs{CommonName: input.Known(new("Team CA"))}, "Team CA|||ca"},
	} {
		got, err := spec(test.profile, test.in)
		fixture.OK(t, err)
		fields := []string{got.CommonName, strings.Join(got.Organizations, " "), strings.Join(got.Names.Strings(), " "), strings.Join(got.Usage.Strings(), " ")}
		fixture.Equal(t, test.profile, strings.Join(fields, "|"), test.want)
	}
}

func TestRefusalsBlameTheirArgument(t *testing.T) {
	for _, test := range []struct {
		profile, argument, phrase string
		in                        profile.Inputs
	}{
		{"kubelet", "node_name", `use "worker-1"`, profile.Inputs{NodeName: input.Known(new("Worker-1"))}},
		{"client", "common_name", `use "worker-1"`, profile.Inputs{CommonName: input.Known(new("system:node:Worker-1"))}},
		{"kubelet", "node_name", "needs node_name", profile.Inputs{}},
		{"kubelet", "node_name", "empty", profile.Inputs{NodeName: input.Known(new(""))}},
		{"etcd-peer", "node_name", "not a valid node name", profile.Inputs{NodeName: input.Known(new("a_b"))}},
		{"front-proxy-client", "sans", "does not use sans", profile.Inputs{SANs: input.Known([]string{"a.example"})}},
		{"apiserver", "common_name", "does not use common_name", profile.Inputs{CommonName: input.Known(new("x"))}},
		{"apiserver", "groups", "does not use groups", profile.Inputs{Groups: input.Known([]string{profile.Masters})}},
		{"peer", "groups", "must not carry system:masters", profile.Inputs{SANs: input.Known([]string{"a.example"}), Groups: input.Known([]string{profile.Masters})}},
		{"server", "sans", "needs sans", profile.Inputs{SANs: input.Known([]string{" , "})}},
		{"apiserver", "service_cidrs", "empty", profile.Inputs{ServiceCIDRs: input.Known([]string{})}},
		{"apiserver", "service_cidrs", "not a range", profile.Inputs{ServiceCIDRs: input.Known([]string{"10.96.0.1"})}},
		{"apiserver", "service_cidrs", "not a range", profile.Inputs{ServiceCIDRs: input.Known([]string{"10.96.0.1/32"})}},
		{"apiserver", "service_cidrs", "same family", profile.Inputs{ServiceCIDRs: input.Known([]string{"10.96.0.0/12", "10.0.0.0/16"})}},
		{"apiserver", "cluster_domain", "not a DNS domain", profile.Inputs{ClusterDomain: input.Known(new(""))}},
		{"apiserver", "sans", "glued", profile.Inputs{SANs: input.Maybe[[]string]{Value: []string{"10.1.2.3api.example.com"}, Unknown: true}}},
	} {
		_, err := spec(test.profile, test.in)
		fixture.Refused(t, err, test.phrase)
		blamed, _ := errors.AsType[*input.Error](err)
		fixture.Equal(t, test.phrase, blamed.Input, test.argument)
	}
	_, err := profile.Lookup("admin", profile.Leaf)
	fixture.Refused(t, err, "k8spki_kubeconfig")
	_, err = profile.Lookup("api-server", profile.Leaf)
	fixture.Refused(t, err, "use one of apiserver,")
}

func TestCallersShareNoRows(t *testing.T) {
	fixture.Must(spec("admin", profile.Inputs{})).Organizations[0] = "changed"
	fixture.Equal(t, "groups", fixture.Must(spec("admin", profile.Inputs{})).Organizations, []string{"kubeadm:cluster-admins"})
}

func TestCertificatesPassRFC5280Lints(t *testing.T) {
	registry := fixture.Must(lint.GlobalRegistry().Filter(lint.FilterOptions{
		IncludeSources: lint.SourceList{lint.RFC5280},
		// kubeadm gives client certificates keyEncipherment too, and ours equal kubeadm's.
		ExcludeNames: []string{"e_key_usage_and_extended_key_usage_inconsistent"},
	}))
	cluster := fixture.NewCluster()
	certs := cluster[profile.ClusterCA].Certs
	for _, row := range profile.All(anyKind) {
		if row.Signer != "" && !row.Token {
			certs = append(certs, cluster.Issue(row.Name).Certs[0])
			fixture.OK(t, row.Check(certs[len(certs)-1]))
		}
	}
	for _, cert := range certs {
		for name, result := range zlint.LintCertificateEx(fixture.Must(zx509.ParseCertificate(cert.Raw)), registry).Results {
			if result.Status >= lint.Warn {
				t.Errorf("%s: %s %s", cert.Subject, name, result.Details)
			}
		}
	}
}
