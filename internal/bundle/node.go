package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// checkNode refuses material that a node of this role must not hold, or cannot start with.
func (m *Material) checkNode(role profile.Role) error {
	for _, ca := range profile.CAs() {
		if m.hasKey(ca.Name) {
			if err := checkKeyHolder(ca, role); err != nil {
				return err
			}
		}
		if slices.Contains(ca.Roles, role) && m.CAs[ca.Name].Certs == nil {
			return refuse(InputCACerts, ca.Path+".crt", fmt.Errorf("role %q needs the %s CA; set ca_certs[%q]", role, ca.Name, ca.Name))
		}
	}
	if role != profile.ControlPlane && !m.ServiceAccountKey.IsZero() {
		return refuse(InputSAKey, profile.ServiceAccountKey().Path, fmt.Errorf("role %q must not hold the key that signs every token; remove it", role))
	}
	for _, c := range m.Credentials {
		if !slices.Contains(c.Profile.Roles, role) {
			return refuse(c.Input(), c.Profile.File(), fmt.Errorf("profile %q belongs to role %s, not %q; remove it, or correct the role", c.Profile.Name, pki.List(c.Profile.Roles), role))
		}
		if m.runsNoEtcd(c.Profile, role) {
			return refuse(c.Input(), c.Profile.File(), fmt.Errorf(`profile %q belongs to an etcd member, and etcd is external; move it to a bundle with role = "etcd"`, c.Profile.Name))
		}
	}
	return m.checkComplete(role)
}

func checkKeyHolder(ca profile.CA, role profile.Role) error {
	if role == profile.Worker || !slices.Contains(ca.Roles, role) {
		return refuse(InputCAKeys, ca.Path+".key", fmt.Errorf("role %q must not hold the %s CA's key, with which it could be anyone; remove it from ca_keys", role, ca.Name))
	}
	return nil
}

func (m *Material) hasKey(name profile.CAName) bool { return !m.CAs[name].Key.IsZero() }

func (m *Material) runsNoEtcd(p profile.Profile, role profile.Role) bool {
	return p.EtcdMember && m.ExternalEtcd && role == profile.ControlPlane
}

// checkComplete lists everything that the node lacks and kubeadm could not make.
func (m *Material) checkComplete(role profile.Role) error {
	var input string
	var lacks []string
	lack := func(blamed, file, remedy string) {
		if input == "" {
			input = blamed
		}
		lacks = append(lacks, fmt.Sprintf("\n  %s: %s", file, remedy))
	}
	for _, p := range profile.All(profile.Leaf | profile.Kubeconfig) {
		if _, given := m.Credential(p.Name); given || p.Optional || !slices.Contains(p.Roles, role) || m.runsNoEtcd(p, role) {
			continue
		}
		remedy := fmt.Sprintf("add profile %q to %s", p.Name, inputFor(p))
		_, bootstraps := m.Credential(profile.BootstrapKubelet)
		switch {
		case p.Name == profile.KubeletConfig && bootstraps:
		case p.Name == profile.EtcdClientCert && m.ExternalEtcd:
			lack(inputFor(p), p.File(), remedy+"; kubeadm never makes it for external etcd")
		case role == profile.Worker:
			lack(inputFor(p), p.File(), fmt.Sprintf("%s, or %q with a token", remedy, profile.BootstrapKubelet))
		case !m.hasKey(p.Signer):
			lack(inputFor(p), p.File(), fmt.Sprintf("%s, or set ca_keys[%q]", remedy, p.Signer))
		}
	}
	// Without the cluster CA's key, kubeadm does not make a service-account key either.
	if role == profile.ControlPlane && m.ServiceAccountKey.IsZero() && !m.hasKey(profile.ClusterCA) {
		lack(InputSAKey, profile.ServiceAccountKey().Path, "set "+InputSAKey)
	}
	if lacks != nil {
		return pki.Blame(input, "the node lacks files that kubeadm could not make from the CA keys it has:%s", strings.Join(lacks, ""))
	}
	return nil
}

// remedies lists what would make the user-data smaller.
func (m *Material) remedies(request Request) string {
	var remedies []string
	size := len(request.BaseConfig)
	for _, content := range request.ExtraFiles {
		size += len(content)
	}
	if size > 0 {
		remedies = append(remedies, fmt.Sprintf("shorten base_config and extra_files (%d bytes before compression) by having the node download what is large", size))
	}
	if slices.ContainsFunc(m.Credentials, func(c Credential) bool {
		return !c.Key.IsZero() && strings.HasPrefix(string(pki.AlgorithmOf(c.Key.Public())), "RSA")
	}) {
		remedies = append(remedies, fmt.Sprintf("use key_algorithm = %q, whose keys are a fraction of the size", pki.ECDSAP256))
	}
	if len(m.Credentials) > 2 {
		remedies = append(remedies, "deliver only the CAs with their keys, and let kubeadm issue the rest (the module's issue_on_node)")
	}
	return strings.Join(append(remedies, "deliver the files output by another route"), "; or ")
}
