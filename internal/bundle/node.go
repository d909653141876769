package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// checkNode refuses material that a node of this role must not hold.
func (m *Material) checkNode(role layout.Role) error {
	for _, ca := range m.layout.CAs {
		if m.hasKey(ca.Name) {
			if err := checkKeyHolder(ca, role); err != nil {
				return err
			}
		}
		kubeadmLoads := role == layout.ControlPlane && (ca.Name != profile.EtcdCA || !m.ExternalEtcd)
		if certs := m.CAs[ca.Name].Certs; kubeadmLoads && certs != nil && !certs[0].IsCA {
			return refuse(InputCACerts, ca.Cert.Path, fmt.Errorf("%s is X.509 version 1 and lacks the basicConstraints extension, without which kubeadm does not take it for a CA; "+
				"import it as a k8spki_ca with keep_key = true and renew it, which changes no node's trust", pki.Name(certs[0])))
		}
		if slices.Contains(ca.Roles, role) && m.CAs[ca.Name].Certs == nil {
			return refuse(InputCACerts, ca.Cert.Path, fmt.Errorf("role %q needs the %s CA; set ca_certs[%q]", role, ca.Name, ca.Name))
		}
	}
	if role != layout.ControlPlane && !m.ServiceAccountKey.IsZero() {
		return refuse(InputSAKey, m.layout.AccountKey.Path, fmt.Errorf("role %q must not hold the key that signs every token; remove it", role))
	}
	for _, c := range m.Credentials {
		if !slices.Contains(c.Slot.Roles, role) {
			return refuse(c.Input(), c.Slot.File.Path, fmt.Errorf("profile %q belongs to role %s, not %q; remove it, or correct the role", c.Profile.Name, input.List(c.Slot.Roles), role))
		}
		if m.runsNoEtcd(c.Slot, role) {
			return refuse(c.Input(), c.Slot.File.Path, fmt.Errorf(`profile %q belongs to an etcd member, and etcd is external; move it to a bundle with role = "etcd"`, c.Profile.Name))
		}
	}
	return nil
}

func checkKeyHolder(ca layout.CA, role layout.Role) error {
	if role == layout.Worker || !slices.Contains(ca.Roles, role) {
		return refuse(InputCAKeys, ca.Key.Path, fmt.Errorf("role %q must not hold the %s CA's key, with which it could be anyone; remove it from ca_keys", role, ca.Name))
	}
	return nil
}

func (m *Material) hasKey(name profile.CAName) bool { return !m.CAs[name].Key.IsZero() }

func (m *Material) runsNoEtcd(slot layout.Slot, role layout.Role) bool {
	return slot.EtcdMember && m.ExternalEtcd && role == layout.ControlPlane
}

// checkComplete lists everything that the node lacks and kubeadm could not make.
func (m *Material) checkComplete(role layout.Role) error {
	var first string
	var lacks []string
	lack := func(blamed, file, remedy string) {
		if first == "" {
			first = blamed
		}
		lacks = append(lacks, fmt.Sprintf("\n  %s: %s", file, remedy))
	}
	for _, p := range profile.All(profile.Leaf | profile.Kubeconfig) {
		slot, _ := m.layout.Slot(p.Name)
		if _, given := m.Credential(p.Name); given || slot.Optional || !slices.Contains(slot.Roles, role) || m.runsNoEtcd(slot, role) {
			continue
		}
		remedy := fmt.Sprintf("add profile %q to %s", p.Name, inputFor(p))
		_, bootstraps := m.Credential(profile.BootstrapKubelet)
		switch {
		case p.Name == profile.KubeletConfig && bootstraps:
		case p.Name == profile.EtcdClientCert && m.ExternalEtcd:
			lack(inputFor(p), slot.File.Path, remedy+"; kubeadm never makes it for external etcd")
		case p.Signer == profile.EtcdCA && m.layout.EtcdUnit:
			lack(inputFor(p), slot.File.Path, remedy)
		case role == layout.Worker:
			lack(inputFor(p), slot.File.Path, fmt.Sprintf("%s, or %q with a token", remedy, profile.BootstrapKubelet))
		case !m.hasKey(p.Signer):
			lack(inputFor(p), slot.File.Path, fmt.Sprintf("%s, or set ca_keys[%q]", remedy, p.Signer))
		}
	}
	// Without the cluster CA's key, kubeadm does not make a service-account key either.
	if role == layout.ControlPlane && m.ServiceAccountKey.IsZero() && !m.hasKey(profile.ClusterCA) {
		lack(InputSAKey, m.layout.AccountKey.Path, "set "+InputSAKey)
	}
	if lacks != nil {
		return input.Blame(first, "the node lacks files that kubeadm could not make from the CA keys it has:%s", strings.Join(lacks, ""))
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
