package manifest_test

import (
	"crypto/rand"
	"crypto/x509"
	"slices"
	"strconv"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/manifest"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// tenantNames are those that Kamaji wants for the tenant "t" in the namespace "n".
func tenantNames() []string {
	return []string{"127.0.0.1", "localhost", "t", "t.n.svc", "t.n.svc.cluster.local"}
}

func apiServer(ca pki.Pair, sans ...string) bundle.Certificate {
	row := fixture.Must(profile.Lookup(profile.APIServerCert, profile.Leaf))
	leaf := fixture.Sign(ca, fixture.Must(row.Spec(profile.Inputs{SANs: input.Known(sans)})))
	return bundle.Certificate{Profile: row.Name, CertPEM: leaf.Certs.PEM(), KeyPEM: leaf.Key.PEM()}
}

func forTenant(cluster fixture.Cluster, certificates ...bundle.Certificate) (manifest.Result, error) {
	parts := partsFor(cluster, "kamaji")
	parts.Certificates = certificates
	return manifest.ClusterSecrets(manifest.Destination{Target: "kamaji", ClusterName: " t", Namespace: "n\n"}, parts, fixture.Now)
}

func TestKamajiGetsEncodingsThatItParses(t *testing.T) {
	cluster := fixture.NewCluster()
	parts := partsFor(cluster, "kamaji")
	parts.CAKeys["cluster"], parts.ServiceAccountKey = fixture.PKCS8(cluster[profile.ClusterCA].Key), fixture.PKCS8(fixture.RSAKey())
	parts.Certificates = []bundle.Certificate{apiServer(cluster[profile.ClusterCA], tenantNames()...), cluster.Leaf("apiserver-kubelet-client"), cluster.Leaf("front-proxy-client")}
	result := fixture.Must(manifest.ClusterSecrets(manifest.Destination{Target: "kamaji", ClusterName: "t", Namespace: "n"}, parts, fixture.Now))
	fixture.Equal(t, "Secrets", shapes(result), map[string]string{
		"ca":                                    "n/t-ca Opaque ca.crt,ca.key,tls.crt,tls.key",
		"front-proxy-ca-certificate":            "n/t-front-proxy-ca-certificate Opaque front-proxy-ca.crt,front-proxy-ca.key",
		"sa-certificate":                        "n/t-sa-certificate Opaque sa.key,sa.pub",
		"api-server-certificate":                "n/t-api-server-certificate Opaque apiserver.crt,apiserver.key",
		"api-server-kubelet-client-certificate": "n/t-api-server-kubelet-client-certificate Opaque apiserver-kubelet-client.crt,apiserver-kubelet-client.key",
		"front-proxy-client-certificate":        "n/t-front-proxy-client-certificate Opaque front-proxy-client.crt,front-proxy-client.key",
	})
	fixture.SameSecret(t, "SEC 1", result.Secrets["ca"].Data["ca.key"], cluster[profile.ClusterCA].Key.PEM())
	fixture.SameSecret(t, "PKCS#1", result.Secrets["sa-certificate"].Data["sa.key"], fixture.RSAKey().PEM())
}

func TestKamajiWantsFiveNames(t *testing.T) {
	cluster := fixture.NewCluster()
	ca := cluster[profile.ClusterCA]
	for i, name := range tenantNames() {
		_, err := forTenant(cluster, apiServer(ca, slices.Delete(tenantNames(), i, i+1)...))
		fixture.Refused(t, err, "lacks "+strconv.Quote(name)+", so Kamaji would overwrite it", "sans")
	}
	_, err := forTenant(cluster, apiServer(ca, "::1", "t", "*.n.svc", "t.n.svc.example.com"))
	fixture.Refused(t, err, `lacks "127.0.0.1", "localhost", "t.n.svc", "t.n.svc.cluster.local", so`)
}

func TestKamajiVerifiesLeavesAgainstTheirCA(t *testing.T) {
	cluster := fixture.NewCluster()
	ca := cluster[profile.ClusterCA]
	leaf := apiServer(ca, tenantNames()...)
	for phrase, narrow := range map[string]func(*x509.Certificate){
		"not authorized to sign for this name": func(c *x509.Certificate) { c.ExcludedDNSDomains = []string{"localhost"} },
		"incompatible key usage":               func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} },
	} {
		template := *ca.Certs[0]
		narrow(&template)
		der := fixture.Must(x509.CreateCertificate(rand.Reader, &template, &template, ca.Key.Public(), ca.Key.Signer()))
		cluster[profile.ClusterCA] = pki.Pair{Certs: pki.Certificates{fixture.Must(x509.ParseCertificate(der))}, Key: ca.Key}
		_, err := forTenant(cluster, leaf)
		fixture.Refused(t, err, "would be overwritten", phrase)
	}
}

func TestKamajiWarnsOfKeysThatOlderReleasesCannotRead(t *testing.T) {
	cluster := fixture.NewCluster()
	cluster[profile.ClusterCA] = fixture.CAWithKey("kubernetes", fixture.RSAKey())
	result := fixture.Must(forTenant(cluster, cluster.Leaf("apiserver-kubelet-client")))
	fixture.Equal(t, "warnings", len(result.Warnings), 1)
	fixture.Says(t, result.Warnings[0], `not RSA: the front-proxy CA, profile "apiserver-kubelet-client".`, "RSA-2048")
}
