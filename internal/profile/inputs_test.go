package profile_test

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

func TestNoProfileIgnoresAnArgument(t *testing.T) {
	for _, row := range profile.All(profile.Leaf | profile.Kubeconfig | profile.Authority) {
		var least profile.Inputs
		for _, in := range []profile.Inputs{{NodeName: input.Known(new("a"))}, {SANs: input.Known([]string{"a"})}, {CommonName: input.Known(new("a"))}, {}} {
			if _, err := row.Spec(in); err == nil {
				least = in
			}
		}
		before := fixture.Must(row.Spec(least))
		for argument, set := range map[profile.Argument]func(*profile.Inputs){
			profile.NodeName:      func(in *profile.Inputs) { in.NodeName = input.Known(new("b")) },
			profile.SANs:          func(in *profile.Inputs) { in.SANs = input.Known(append(in.SANs.Value, "spiffe://a/b")) },
			profile.ServiceCIDRs:  func(in *profile.Inputs) { in.ServiceCIDRs = input.Known([]string{"10.1.0.0/16"}) },
			profile.ClusterDomain: func(in *profile.Inputs) { in.ClusterDomain = input.Known(new("b")) },
			profile.CommonName:    func(in *profile.Inputs) { in.CommonName = input.Known(new("b")) },
			profile.Groups:        func(in *profile.Inputs) { in.Groups = input.Known([]string{"b"}) },
		} {
			in := least
			set(&in)
			if after, err := row.Spec(in); err != nil {
				fixture.Refused(t, err, "does not use "+string(argument))
			} else if after.Drift(before) == nil {
				t.Errorf("profile %s takes %s, and its certificate stays the same", row.Name, argument)
			}
		}
	}
}

func TestTheCommonNameOfACertificateWithoutHosts(t *testing.T) {
	row := fixture.Must(profile.Lookup("peer", profile.Leaf))
	for typed, want := range map[string]string{"spiffe://cluster.local/a, z.example": "cluster.local", "email:ops@example.com": "ops@example.com", "urn:uuid:1": "urn:uuid:1"} {
		fixture.Equal(t, typed, fixture.Must(row.Spec(profile.Inputs{SANs: input.Known([]string{typed})})).CommonName, want)
	}
}
