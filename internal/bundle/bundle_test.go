package bundle_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

func build(t *testing.T, request bundle.Request) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Build(request)
	fixture.OK(t, err)
	return b
}

func listing(b *bundle.Bundle) string {
	var names []string
	for _, file := range b.Files {
		names = append(names, fmt.Sprintf("%s:%o", strings.TrimPrefix(file.Path, "/etc/kubernetes/"), uint32(file.Mode)))
	}
	return strings.Join(names, " ")
}

func content(b *bundle.Bundle, name string) string {
	return b.Files[slices.IndexFunc(b.Files, func(f bundle.File) bool { return strings.HasSuffix(f.Path, name) })].Content
}

func without(r *bundle.Request, profiles ...string) {
	r.Certificates = slices.DeleteFunc(r.Certificates, func(c bundle.Certificate) bool { return slices.Contains(profiles, c.Profile) })
	r.Kubeconfigs = slices.DeleteFunc(r.Kubeconfigs, func(k bundle.Kubeconfig) bool { return slices.Contains(profiles, k.Profile) })
}

func TestLayouts(t *testing.T) {
	cluster := fixture.NewCluster()
	worker := build(t, cluster.Node(layout.Worker))
	fixture.Equal(t, "worker", listing(worker), "kubelet.conf:600 pki/ca.crt:644 pki/kubelet.crt:644 pki/kubelet.key:600")
	fixture.Equal(t, "its flags", worker.Flags(), map[string]map[string]string{"kubelet": {
		"kubeconfig": "/etc/kubernetes/kubelet.conf", "client-ca-file": "/etc/kubernetes/pki/ca.crt",
		"tls-cert-file": "/etc/kubernetes/pki/kubelet.crt", "tls-private-key-file": "/etc/kubernetes/pki/kubelet.key",
	}})
	fixture.Equal(t, "its preflight", worker.IgnorePreflightErrors, []string{"FileAvailable--etc-kubernetes-kubelet.conf", "FileAvailable--etc-kubernetes-pki-ca.crt"})
	fixture.Equal(t, "its expiry", worker.ExpiresAt(), fixture.Now.Add(renewal.Year))

	fixture.Equal(t, "etcd", listing(build(t, cluster.Node(layout.EtcdNode))), "pki/etcd/ca.crt:644 pki/etcd/healthcheck-client.crt:644 "+
		"pki/etcd/healthcheck-client.key:600 pki/etcd/peer.crt:644 pki/etcd/peer.key:600 pki/etcd/server.crt:644 pki/etcd/server.key:600")

	onlyCAs := bundle.Request{Parts: cluster.CAsOnly()}
	onlyCAs.ServiceAccountKey = ""
	fixture.Equal(t, "CAs alone", listing(build(t, onlyCAs)),
		"pki/ca-signing.crt:644 pki/ca.crt:644 pki/ca.key:600 pki/etcd/ca.crt:644 pki/etcd/ca.key:600 pki/front-proxy-ca.crt:644 pki/front-proxy-ca.key:600")
	fixture.Equal(t, "their preflight", build(t, onlyCAs).IgnorePreflightErrors, nil)

	external := cluster.Node(layout.ControlPlane)
	external.Etcd = "external"
	without(&external, "etcd-server", "etcd-peer", "etcd-healthcheck-client")
	flags := build(t, external).Flags()
	fixture.Equal(t, "external etcd's flags", flags["etcd"], nil)
	fixture.Equal(t, "the API server's", flags["kube-apiserver"]["etcd-cafile"], "/etc/kubernetes/pki/etcd/ca.crt")
	fixture.Equal(t, "no signer", flags["kube-controller-manager"]["cluster-signing-cert-file"], "")
}

func TestSpellingAndOrderChangeNothing(t *testing.T) {
	clean := fixture.NewCluster().Node(layout.ControlPlane)
	extra := []string{fixture.Must(pki.EncodePublicKeys(fixture.Key().Public())), fixture.Must(pki.EncodePublicKeys(fixture.Key().Public()))}
	clean.ServiceAccountPublicKeys = extra
	want := build(t, clean)
	for name, respell := range fixture.Respellings() {
		typed := bundle.Request{Role: " Control-Plane", Format: "Cloud-Init"}
		typed.CACerts, typed.ServiceAccountKey = map[string]string{}, respell(fixture.PKCS8(fixture.RSAKey()))
		typed.ServiceAccountPublicKeys = []string{respell(extra[1] + extra[0]), fixture.Must(pki.EncodePublicKeys(fixture.RSAKey().Public()))}
		for key, cert := range clean.CACerts {
			typed.CACerts[key] = respell(cert + cert)
		}
		for _, c := range slices.Backward(clean.Certificates) {
			typed.Certificates = append(typed.Certificates, bundle.Certificate{Profile: c.Profile, CertPEM: respell(c.CertPEM), KeyPEM: respell(c.KeyPEM)})
		}
		for _, k := range slices.Backward(clean.Kubeconfigs) {
			typed.Kubeconfigs = append(typed.Kubeconfigs, bundle.Kubeconfig{Profile: k.Profile, Raw: fixture.Respellings()["CRLF"](k.Raw)})
		}
		got := build(t, typed)
		fixture.SameSecret(t, name, got.UserData.Text+got.UserData.Base64, want.UserData.Text+want.UserData.Base64)
		fixture.Equal(t, name, got.Fingerprint(), want.Fingerprint())
	}
	clean.ExtraFiles = map[string]string{"/a": ""}
	fixture.Differs(t, "the fingerprint after a real change", build(t, clean).Fingerprint(), want.Fingerprint())
}

func TestTwoCAsAreTrustedAndOneSigns(t *testing.T) {
	cluster, next := fixture.NewCluster(), fixture.CA("kubernetes")
	request := cluster.Node(layout.ControlPlane)
	signer := cluster[profile.ClusterCA]
	request.CACerts["cluster"] += next.Certs.PEM()
	request.CAKeys["cluster"] = signer.Key.PEM()
	b := build(t, request)
	fixture.Equal(t, "trusted", content(b, "/pki/ca.crt"), signer.Certs.PEM()+next.Certs.PEM())
	fixture.Equal(t, "signs", content(b, b.Flags()["kube-controller-manager"]["cluster-signing-cert-file"]), signer.Certs.PEM())
	fixture.Equal(t, "hashes", b.CAHashes, []string{pki.DiscoveryHash(signer.Certs[0]), pki.DiscoveryHash(next.Certs[0])})
	fixture.Equal(t, "warnings", b.Warnings, nil)

	request.CACerts["cluster"], request.CAKeys["cluster"] = next.Certs.PEM()+signer.Certs.PEM(), next.Key.PEM()
	fixture.Says(t, build(t, request).Warnings[0], "apiserver.crt", "against the first only")
}

func TestWarnings(t *testing.T) {
	cluster, root := fixture.NewCluster(), fixture.CA("company")
	cluster[profile.ClusterCA] = fixture.Sign(root, pki.CASpec("kubernetes", nil))
	request := cluster.Node(layout.Worker)
	fixture.Equal(t, "an intermediate alone", build(t, request).Warnings, nil)
	request.CACerts["cluster"] += root.Certs.PEM()
	fixture.Says(t, build(t, request).Warnings[0], `"CN=company" is the parent of`, "could log in")

	cluster[profile.EtcdCA] = cluster[profile.ClusterCA]
	fixture.Says(t, build(t, cluster.Node(layout.ControlPlane)).Warnings[0], "could read and write etcd")
}

func TestExtraFileModes(t *testing.T) {
	request := fixture.NewCluster().Node(layout.Worker)
	request.ExtraFiles = map[string]string{"/a": "text", "/b": fixture.Key().PEM(), "/c": "#!/bin/sh"}
	request.FileModes = map[string]string{"/c": "0755"}
	fixture.Says(t, listing(build(t, request)), "/a:644 /b:600 /c:755")
}

func TestRefusals(t *testing.T) {
	cluster, other := fixture.NewCluster(), fixture.NewCluster()
	edKey := fixture.Must(pki.Ed25519.Generate())
	type request = bundle.Request
	admin := func(change func(*kubeconfig.Config)) func(*request) {
		return func(r *request) {
			config := cluster.Config("admin")
			change(&config)
			r.Kubeconfigs[0].Raw = fixture.Must(config.Encode())
		}
	}
	const cp, worker = layout.ControlPlane, layout.Worker
	for _, test := range []struct {
		role          layout.Role
		input, phrase string
		change        func(*request)
	}{
		{cp, "ca_certs", `pki/ca.crt: certificate "CN=kube-apiserver" is a leaf`, func(r *request) { r.CACerts["cluster"] = r.Certificates[0].CertPEM }},
		{cp, "ca_certs", `etcd/ca.crt: certificate "CN=kube-apiserver" is a leaf`, func(r *request) { r.CACerts["etcd"] += r.Certificates[0].CertPEM }},
		{cp, "ca_certs", `"front_proxy" is not a CA of a cluster`, func(r *request) { r.CACerts["front_proxy"] = "" }},
		{cp, "ca_certs", "front-proxy-ca.crt: \"CN=kubernetes\" is also the cluster CA", func(r *request) { r.CACerts["front-proxy"] = r.CACerts["cluster"] }},
		{cp, "ca_certs", "ca.crt: the key is Ed25519", func(r *request) { r.CACerts["etcd"] = fixture.CAWithKey("ed", edKey).Certs.PEM() }},
		{cp, "ca_certs", `needs the etcd CA`, func(r *request) {
			*r = request{Parts: cluster.CAsOnly()}
			delete(r.CACerts, "etcd")
			delete(r.CAKeys, "etcd")
		}},
		{cp, "ca_keys", "etcd/ca.key: the private key does not match", func(r *request) { r.CAKeys["etcd"] = fixture.Key().PEM() }},
		{worker, "ca_keys", `role "worker" must not hold`, func(r *request) { r.CAKeys["cluster"] = cluster[profile.ClusterCA].Key.PEM() }},
		{layout.EtcdNode, "ca_keys", `role "etcd" must not hold`, func(r *request) { r.CAKeys["cluster"] = cluster[profile.ClusterCA].Key.PEM() }},
		{cp, "service_account_key_pem", "sa.key: the key is Ed25519", func(r *request) { r.ServiceAccountKey = edKey.PEM() }},
		{cp, "service_account_key_pem", "sa.key: set service_account_key_pem", func(r *request) { r.ServiceAccountKey = "" }},
		{worker, "service_account_key_pem", "signs every token", func(r *request) { r.ServiceAccountKey = fixture.Key().PEM() }},
		{cp, "certificates", "apiserver.crt: certificate \"CN=kube-apiserver\" was not signed by the cluster CA", func(r *request) { r.Certificates[0] = other.Leaf("apiserver") }},
		{cp, "certificates", "but by the etcd CA", func(r *request) {
			r.Certificates[1] = r.Certificates[2]
			r.Certificates[1].Profile = "apiserver-kubelet-client"
		}},
		{cp, "certificates", "apiserver.key: the private key does not match", func(r *request) { r.Certificates[0].KeyPEM = fixture.Key().PEM() }},
		{cp, "certificates", "lacks the extended key usage", func(r *request) { r.Certificates[0] = r.Certificates[1]; r.Certificates[0].Profile = "apiserver" }},
		{cp, "certificates", `apiserver.crt: profile "apiserver" is given twice`, func(r *request) { r.Certificates = append(r.Certificates, r.Certificates[0]) }},
		{cp, "certificates", "free-form", func(r *request) { r.Certificates[0].Profile = "server" }},
		{cp, "certificates", `etcd/peer.crt: add profile "etcd-peer" to certificates, or set ca_keys["etcd"] /etc/kubernetes/scheduler.conf`, func(r *request) { without(r, "etcd-peer", "scheduler") }},
		{cp, "certificates", "etcd is external", func(r *request) { r.Etcd = "external" }},
		{cp, "certificates", "never makes it for external etcd", func(r *request) { *r = request{Parts: cluster.CAsOnly()}; r.Etcd = "external" }},
		{worker, "certificates", "belongs to role control-plane", func(r *request) { r.Certificates = append(r.Certificates, cluster.Leaf("apiserver")) }},
		{worker, "certificates", `it is for node "other"`, func(r *request) {
			leaf := fixture.Sign(cluster[profile.ClusterCA], pki.Spec{CommonName: "system:node:other", Usage: pki.Server})
			r.Certificates[0].CertPEM, r.Certificates[0].KeyPEM = leaf.Certs.PEM(), leaf.Key.PEM()
		}},
		{worker, "kubeconfigs", `or "bootstrap-kubelet" with a token`, func(r *request) { without(r, "kubelet") }},
		{cp, "kubeconfigs", "item 0 has no profile", func(r *request) { r.Kubeconfigs[0].Profile = "" }},
		{cp, "kubeconfigs", `does not have the common name of profile "admin"`, func(r *request) { r.Kubeconfigs[0].Raw = r.Kubeconfigs[1].Raw }},
		{cp, "kubeconfigs", "admin.conf: it does not trust the cluster CA", admin(func(c *kubeconfig.Config) { c.Trusted = other[profile.ClusterCA].Certs })},
		{cp, "kubeconfigs", `admin.conf: it connects to "lb.example.com"`, admin(func(c *kubeconfig.Config) { c.Server.Host.DNS = "lb.example.com" })},
		{cp, "kubeconfigs", `admin.conf: it connects to "sni.example.com"`, admin(func(c *kubeconfig.Config) { c.TLSServerName = "sni.example.com" })},
		{cp, "extra_files", "clashes", func(r *request) { r.ExtraFiles = map[string]string{"/etc/kubernetes/pki": ""} }},
		{cp, "extra_files", "not the absolute path", func(r *request) { r.ExtraFiles = map[string]string{"etc/a": ""} }},
		{cp, "extra_files", `write "/b"`, func(r *request) { r.ExtraFiles = map[string]string{"/a/../b": ""} }},
		{cp, "file_modes", "not a mode", func(r *request) {
			r.ExtraFiles, r.FileModes = map[string]string{"/a": ""}, map[string]string{"/a": "rwx"}
		}},
		{cp, "file_modes", "not a path in extra_files", func(r *request) { r.FileModes = map[string]string{"/a": "600"} }},
		{cp, "base_config", "clashes", func(r *request) { r.BaseConfig = "write_files: [{path: /etc/kubernetes/admin.conf}]" }},
		{cp, "role", "not a role", func(r *request) { r.Role = "master" }},
		{cp, "platform", "not a platform", func(r *request) { r.Platform = "gce" }},
		{cp, "platform", "limit of 65536 on digitalocean; to make it fit, shorten base_config", func(r *request) {
			r.Platform, r.BaseConfig = "digitalocean", "a: "+strings.Repeat("a", 60_000)
		}},
	} {
		r := cluster.Node(test.role)
		test.change(&r)
		_, err := bundle.Build(r)
		fixture.Refused(t, err, test.phrase)
		blamed, _ := errors.AsType[*input.Error](err)
		fixture.Equal(t, test.phrase, blamed.Input, test.input)
	}

	viaSNI := cluster.Node(cp)
	admin(func(c *kubeconfig.Config) { c.Server.Host.DNS, c.TLSServerName = "lb.example.com", fixture.Host })(&viaSNI)
	build(t, viaSNI)
}

func BenchmarkWorker(b *testing.B) {
	request := fixture.NewCluster().Node(layout.Worker)
	for b.Loop() {
		fixture.Must(bundle.Build(request))
	}
}
