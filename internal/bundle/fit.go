package bundle

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// checkFit holds the rules between parts, which apply wherever the parts are going.
func (m *Material) checkFit() error {
	if err := m.checkCAs(); err != nil {
		return err
	}
	for _, credential := range m.Credentials {
		if err := m.checkCredential(credential); err != nil {
			return refuse(credential.Input(), credential.Slot.File.Path, err)
		}
	}
	return nil
}

func (m *Material) warn(file, format string, args ...any) {
	m.Warnings = append(m.Warnings, file+": "+fmt.Sprintf(format, args...))
}

func (m *Material) checkCAs() error {
	cluster := m.CAs[profile.ClusterCA].Certs
	for _, ca := range m.layout.CAs {
		certs, file := m.CAs[ca.Name].Certs, ca.Cert.Path
		for _, cert := range certs {
			if parent := slices.IndexFunc(certs, func(other *x509.Certificate) bool { return isParent(other, cert) }); parent >= 0 {
				m.warn(file, "%s is the parent of %s, and every certificate in the file is trusted, so whatever that parent signs could log in; give only the intermediate",
					pki.Name(certs[parent]), pki.Name(cert))
			}
			if ca.Name == profile.ClusterCA {
				continue
			}
			shared := slices.ContainsFunc(cluster, func(other *x509.Certificate) bool { return pki.SameKey(other.PublicKey, cert.PublicKey) })
			switch {
			case shared && ca.Name == profile.FrontProxyCA && m.allowSharedCAs:
				m.warn(file, "%s is also the cluster CA, so a client's certificate could pass for the proxy's; rotate to a CA of its own", pki.Name(cert))
			case shared && ca.Name == profile.FrontProxyCA:
				return refuse(InputCACerts, file, fmt.Errorf("%s is also the cluster CA, so the API server could not tell a proxy, which may speak for any user, from an ordinary client; give front-proxy a CA of its own", pki.Name(cert)))
			case shared:
				m.warn(file, "%s is also the cluster CA, so every kubelet and user could read and write etcd; give etcd a CA of its own", pki.Name(cert))
			}
		}
	}
	return nil
}

func isParent(parent, child *x509.Certificate) bool {
	return !pki.IsRoot(child) && !pki.SameCA(parent, child) && pki.IssuedBy(child, parent)
}

func (m *Material) checkCredential(c Credential) error {
	signers := m.CAs[c.Profile.Signer].Certs
	if signers == nil {
		return fmt.Errorf("its CA is missing; set ca_certs[%q]", c.Profile.Signer)
	}
	var err error
	switch {
	case c.Profile.Token && c.Chain != nil:
		err = fmt.Errorf("profile %q holds a bootstrap token, not a certificate; set token on the kubeconfig", c.Profile.Name)
	case c.Profile.Token:
		_, err = token.ParseBootstrap(c.Config.Token)
	case c.Chain == nil:
		err = fmt.Errorf("profile %q needs a client certificate, not a token; issue the kubeconfig with that profile", c.Profile.Name)
	default:
		err = m.checkLeaf(c, signers)
	}
	if err != nil || c.Config == nil {
		return err
	}
	return m.checkServer(c)
}

func (m *Material) checkLeaf(c Credential, signers pki.Certificates) error {
	if err := errors.Join(checkKubeadmAlgorithms(c.Chain), c.Profile.Check(c.Chain[0])); err != nil {
		return err
	}
	root := signers.Anchor(c.Chain)
	if root == nil {
		return fmt.Errorf("certificate %s was not signed by the %s CA %s, but by %s; issue it from the %s CA",
			pki.Name(c.Chain[0]), c.Profile.Signer, pki.Name(signers[0]), m.describeIssuer(c.Chain), c.Profile.Signer)
	}
	if root != signers[0] {
		m.warn(c.Slot.File.Path, "it was signed by a later certificate of the %s CA's file; a running node accepts that, but `kubeadm init` and `join` check against the first only", c.Profile.Signer)
	}
	if node, isNode := profile.NodeOf(c.Chain[0]); isNode {
		if kubelet, found := m.Credential(profile.KubeletConfig); found && kubelet.Chain != nil {
			if registers, isNode := profile.NodeOf(kubelet.Chain[0]); isNode && registers != node {
				return fmt.Errorf("it is for node %q, but the kubelet's kubeconfig is for %q; give both the same node_name", node, registers)
			}
		}
	}
	return nil
}

func (m *Material) describeIssuer(chain pki.Certificates) string {
	for _, ca := range m.layout.CAs {
		if m.CAs[ca.Name].Certs.Anchor(chain) != nil {
			return fmt.Sprintf("the %s CA", ca.Name)
		}
	}
	return fmt.Sprintf("another CA named %q", chain[0].Issuer.String())
}

// checkServer refuses a kubeconfig with which a client would not accept the API server.
func (m *Material) checkServer(c Credential) error {
	cluster := m.CAs[profile.ClusterCA].Certs
	server, hasServer := m.Credential(profile.APIServerCert)
	presented := server.Chain
	if !hasServer {
		presented = cluster[:1]
	}
	if c.Config.Trusted.Anchor(presented) == nil {
		return fmt.Errorf("it does not trust the cluster CA %s that signs the API server's certificate; issue it from that CA, or set its trusted_ca_pem", pki.Name(cluster[0]))
	}
	if host := c.Config.VerifiedHost(); hasServer && server.Chain[0].VerifyHostname(host) != nil {
		return fmt.Errorf("it connects to %q, which the API server's certificate lacks (it has %s); add %q to that certificate's sans, or correct the kubeconfig's server",
			host, input.List(pki.SpecOf(server.Chain[0]).Names.Strings()), host)
	}
	return nil
}

func checkKubeadmAlgorithms(certs pki.Certificates) error {
	for _, cert := range certs {
		if err := checkKubeadmAlgorithm(cert.PublicKey); err != nil {
			return err
		}
	}
	return nil
}

func checkKubeadmAlgorithm(key crypto.PublicKey) error {
	if pki.AlgorithmOf(key) == pki.Ed25519 {
		return fmt.Errorf("the key is Ed25519, which kubeadm refuses to load; set key_algorithm to %s or %s", pki.ECDSAP256, pki.RSA2048)
	}
	return nil
}
