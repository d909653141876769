package audit

import (
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// Advice is about what plain kubeadm leaves as it is, so none of it is a fault.

func (m *machine) apiServerLacks(flag string) bool {
	server := m.s.Service(layout.APIServer)
	return server.Exists() && server.Flag(flag) == ""
}

func unencryptedSecrets(m *machine) []Finding {
	if !m.apiServerLacks(change.EncryptionFileFlag) {
		return nil
	}
	return []Finding{m.finding("", m.inRollout("secrets_encryption"), "Secrets are not encrypted in etcd, nor in its snapshots (CIS 1.2.27)")}
}

func unverifiedKubelets(m *machine) []Finding {
	if !m.apiServerLacks(node.KubeletCAFlag) {
		return nil
	}
	return []Finding{m.finding("", m.inRollout("verify_kubelets = true"), "the API server takes any certificate from a kubelet (CIS 1.2.5)")}
}

func superAdminOnDisk(m *machine) []Finding {
	u := m.useOf(superAdminProfile)
	if u.certs == nil || len(m.readers(u)) > 1 {
		return nil // a static pod needs it
	}
	return []Finding{m.finding(u.path, "move it off the node, to where you keep what is for emergencies", "it is allowed everything whatever RBAC says, and cannot be revoked")}
}

// expiredSelfSigned is about the certificate that a kubelet makes once, and never renews (kubernetes/kubeadm#2660).
func expiredSelfSigned(m *machine) []Finding {
	u := m.useOf(node.KubeletServerProfile)
	if u.kind != selfSigned || u.certs == nil || m.isUnexpired(u.certs[0]) {
		return nil
	}
	return []Finding{m.finding(u.path, m.reissue(u), "the certificate that the kubelet signed for itself expired on %s, which matters only to clients that verify it", day(u.certs[0].NotAfter))}
}

func readableKubeletConfig(m *machine) []Finding {
	path := m.s.KubeletConfigPath()
	if file := m.s.Files[path]; file.Mode&0o066 != 0 && file.Owner != "" {
		return []Finding{m.finding(path, "run `chmod 600` on it, also after each `kubeadm upgrade`", "its mode is %o, where the benchmark wants 600 (CIS 4.1.9)", file.Mode)}
	}
	return nil
}

// rotationWithoutSigner is no fault, since a signer may run elsewhere than in the controller managers.
func rotationWithoutSigner(all machines) (found []Finding) {
	servers := all.controlPlanes()
	signs := func(m *machine) bool {
		manager := m.s.Service(layout.ControllerManager)
		return !manager.Exists() || manager.Flag("cluster-signing-kubelet-client-key-file") != "" || m.s.Has(m.useOf(signerName).keyPath)
	}
	if len(servers) == 0 || slices.ContainsFunc(servers, signs) {
		return nil
	}
	for _, m := range all {
		if slices.ContainsFunc(m.uses, func(u use) bool { return u.name == profile.KubeletConfig && u.kind == rotated }) {
			found = append(found, m.finding("", "unless another signer runs, give the control planes the CA's key, or have a rollout renew the kubelets",
				"the kubelet asks the cluster for its certificates, and no controller manager has a key to sign them with"))
		}
	}
	return found
}
