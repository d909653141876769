package profile

import (
	"fmt"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// CAName is one of a cluster's three CAs.
type CAName string

// The CAs, as they are keyed in ca_certs and ca_keys.
const (
	ClusterCA    CAName = "cluster"
	EtcdCA       CAName = "etcd"
	FrontProxyCA CAName = "front-proxy"
)

// CA is where a CA lives on a node, and who trusts it.
type CA struct {
	Name CAName
	// CommonName is the one that kubeadm gives it.
	CommonName string
	// Path lacks ".crt" and ".key".
	Path  string
	Roles []Role
	Flags []Flag
}

// CAs lists the CAs. Only these rows carry flags that grant trust, so that such a flag
// can only ever name a CA.
func CAs() []CA {
	const requestHeader = "requestheader-client-ca-file"
	return []CA{
		{
			Name: ClusterCA, CommonName: "kubernetes", Path: PKIDir + "/ca", Roles: []Role{ControlPlane, Worker},
			Flags: []Flag{{APIServer, "client-ca-file"}, {ControllerManager, "client-ca-file"}, {ControllerManager, "root-ca-file"}, {Kubelet, "client-ca-file"}},
		},
		{
			Name: EtcdCA, CommonName: "etcd-ca", Path: PKIDir + "/etcd/ca", Roles: []Role{ControlPlane, EtcdNode},
			Flags: []Flag{{APIServer, "etcd-cafile"}, {Etcd, "trusted-ca-file"}, {Etcd, "peer-trusted-ca-file"}},
		},
		{
			Name: FrontProxyCA, CommonName: "front-proxy-ca", Path: PKIDir + "/front-proxy-ca", Roles: []Role{ControlPlane},
			Flags: []Flag{{APIServer, requestHeader}, {ControllerManager, requestHeader}},
		},
	}
}

// LookupCA finds a CA by its name.
func LookupCA(name string) (CA, error) {
	for _, ca := range CAs() {
		if string(ca.Name) == name {
			return ca, nil
		}
	}
	return CA{}, fmt.Errorf("%s is not a CA of a cluster; use the keys %s, %s and %s", pki.Quote(name), ClusterCA, EtcdCA, FrontProxyCA)
}

// File is a file that every control plane shares and that is neither a CA's trust nor a leaf.
type File struct {
	Path  string
	Flags []Flag
}

// SigningCert holds the one certificate with which the controller manager signs. It
// cannot be ca.crt, which has two during a rotation: the signer exits on such a file.
func SigningCert() File {
	return File{PKIDir + "/ca-signing.crt", []Flag{{ControllerManager, "cluster-signing-cert-file"}}}
}

// SigningKey is the cluster CA's key.
func SigningKey() File {
	return File{PKIDir + "/ca.key", []Flag{{ControllerManager, "cluster-signing-key-file"}}}
}

// ServiceAccountKey signs tokens.
func ServiceAccountKey() File {
	return File{PKIDir + "/sa.key", []Flag{{APIServer, "service-account-signing-key-file"}, {ControllerManager, "service-account-private-key-file"}}}
}

// ServiceAccountPublicKeys verify tokens.
func ServiceAccountPublicKeys() File {
	return File{PKIDir + "/sa.pub", []Flag{{APIServer, "service-account-key-file"}}}
}
