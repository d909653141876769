package cluster

import (
	"cmp"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// The profiles for which this package has a rule of their own.
const (
	adminProfile         = "admin"
	superAdminProfile    = "super-admin"
	kubeletServerProfile = "kubelet-server"
)

// Credential is a certificate with its key, or a kubeconfig that holds the two.
type Credential struct {
	// Profile says which of the two it is, and which CA signs it.
	Profile profile.Profile
	// NodeName is the name that it bears, if any.
	NodeName string
	// SANs are its names beside the profile's own.
	SANs []Hosts
	// Server is a kubeconfig's.
	Server Server
}

// IsKubelets reports whether the credential is one of those that every kubelet has.
func (c Credential) IsKubelets() bool {
	return c.Profile.Name == profile.KubeletConfig || c.Profile.Name == kubeletServerProfile
}

// Spec describes a credential's certificate. While a name is unknown it has the others. Its errors
// are input.Errors, and blame one of profile's arguments.
func (c *Cluster) Spec(credential Credential) (input.Maybe[pki.Spec], error) {
	var in profile.Inputs
	if credential.NodeName != "" {
		in.NodeName.Value = &credential.NodeName
	}
	for _, hosts := range credential.SANs {
		in.SANs.Value, in.SANs.Unknown = append(in.SANs.Value, hosts.List.Value...), in.SANs.Unknown || hosts.List.Unknown
	}
	if credential.Profile.Takes(profile.ServiceCIDRs) {
		domain := c.clusterDomain()
		in.ServiceCIDRs, in.ClusterDomain = c.ServiceCIDRs, ifKnown(&domain.Value, !domain.Unknown)
	}
	spec, err := credential.Profile.Spec(in)
	return input.Maybe[pki.Spec]{Value: spec, Unknown: len(credential.Profile.Awaits(in)) > 0}, err
}

func (c *Cluster) clusterDomain() input.Maybe[string] {
	domain := c.settings.ClusterDomain
	return ifKnown(cmp.Or(domain.Value, profile.DefaultClusterDomain), !domain.Unknown)
}

func profilesByName() map[string]profile.Profile {
	profiles := map[string]profile.Profile{}
	for _, row := range profile.All(profile.Leaf | profile.Kubeconfig) {
		profiles[row.Name] = row
	}
	return profiles
}

// credentials fills the layout's slots, so that another installer needs no rule here.
func (c *Cluster) credentials(node Node, profiles map[string]profile.Profile) []Credential {
	var all []Credential
	for _, slot := range c.Layout.Slots {
		row := profiles[slot.Profile]
		if !c.holds(node, slot) || c.leftToKubeadm(node, row) {
			continue
		}
		credential := Credential{Profile: row, SANs: c.sans(node, row)}
		if row.Takes(profile.NodeName) {
			credential.NodeName = node.Name
			if row.Signer == profile.EtcdCA && c.Layout.Naming.EtcdFilesByNode {
				credential.NodeName = firstLabel(node.Name)
			}
		}
		if row.Kind == profile.Kubeconfig {
			credential.Server = c.server(node, row)
		}
		all = append(all, credential)
	}
	return all
}

func (c *Cluster) holds(node Node, slot layout.Slot) bool {
	switch {
	case !slices.Contains(slot.Roles, node.Role):
		return false
	case slot.EtcdMember:
		return node.Role == layout.EtcdNode || !c.ExternalEtcd
	case slot.Profile == superAdminProfile:
		return node.Name == c.settings.InitNode
	case slot.Profile == kubeletServerProfile:
		// With addresses that are known only after boot, each kubelet makes its own.
		return !c.settings.IssueOnNode
	}
	return !slot.Optional
}

// leftToKubeadm is true of all that a control plane can sign, which an external etcd's client certificate is not.
func (c *Cluster) leftToKubeadm(node Node, row profile.Profile) bool {
	return c.settings.IssueOnNode && node.Role == layout.ControlPlane && slices.Contains(c.deliveredCAKeys(), row.Signer)
}

func (c *Cluster) sans(node Node, row profile.Profile) []Hosts {
	var all []Hosts
	switch {
	case !row.Takes(profile.SANs):
	case row.Name == profile.APIServerCert:
		all = append([]Hosts{node.Addresses}, c.apiHosts()...)
	case row.Signer == profile.EtcdCA && c.Layout.Naming.SharedSANs:
		all = c.sharedEtcdHosts()
	default:
		all = []Hosts{node.Addresses}
	}
	return slices.DeleteFunc(all, Hosts.IsEmpty)
}

// server is what kubeadm would write into the same kubeconfig.
func (c *Cluster) server(node Node, row profile.Profile) Server {
	switch row.Name {
	case adminProfile, superAdminProfile:
		return c.Endpoint
	case profile.KubeletConfig:
		// With the CA keys, `kubeadm init` expects its own kubelet to use the API server beside it.
		if node.Name != c.settings.InitNode || !c.settings.caKeys() {
			return c.Endpoint
		}
	}
	return c.serverOn(node.Name)
}
