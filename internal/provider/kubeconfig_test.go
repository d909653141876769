package provider_test

import (
	"fmt"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

// load has client-go read the kubeconfig, and build a TLS configuration from it.
func load(t *testing.T, c *testCase) *rest.Config {
	t.Helper()
	loaded, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.Attribute(theConfig, "kubeconfig_raw")))
	fixture.OK(t, err)
	_, err = rest.TLSConfigFor(loaded)
	fixture.OK(t, err)
	return loaded
}

func TestOnlyAChangeOfIdentityReplacesAKubeconfig(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		use := func(body string) { c.Config(ca(""), accountKey, config(body)) }
		use(server + admin)
		c.Apply()
		first := load(t, c)
		fixture.Equal(t, "host", []string{first.Host, c.Attribute(theConfig, "host")}, []string{"https://api.example.com:6443", "https://api.example.com:6443"})

		next := fixture.CA("next").Certs.PEM()
		use(admin + `server = "[FD00::A]:443"
			cluster_name = "no"
			namespace = "team"
			tls_server_name = "Kubernetes"
			proxy_url = "socks5://proxy.example:1080"
			trusted_ca_pem = join("", [k8spki_ca.ca.cert_pem, ` + acctest.Quote(next) + `])`)
		c.Plan().Does(actions{theConfig: "update"}).Apply()
		second := load(t, c)
		fixture.Equal(t, "credential", second.CertData, first.CertData)
		fixture.Equal(t, "settings", []string{second.Host, second.ServerName, string(second.CAData)}, []string{"https://[fd00::a]:443", "kubernetes", string(first.CAData) + next})

		use(server + "user = \"zoe\"\ngroups = [\"system:masters\", \"dev\"]\nnamespace = \"\"")
		c.Plan().Does(actions{theConfig: "replace"}, `"kubernetes-admin" to "zoe"`, "cannot be revoked").Apply()
		use(server + "user = \"zoe\"\ngroups = [\"dev\", \"system:masters\", \"dev\"]")
		c.Plan().Does(actions{theConfig: "update"}).Apply()

		use(server + `token = "passed-through\r\n"`)
		c.Plan().Does(actions{theConfig: "replace"}, "identity changed").Apply()
		fixture.Equal(t, "token", load(t, c).BearerToken, "passed-through")
		fixture.Equal(t, "certificate", c.Attribute(theConfig, "cert_pem"), "null")
		use(server + "profile = \"bootstrap-kubelet\"\ntoken = sensitive(\"abcdef.0123456789abcdef\")")
		fixture.Omits(t, c.Plan().Does(actions{theConfig: "replace"}, "the token changed").Text, "0123456789abcdef", "passed-through")

		use(server + account("argocd"))
		c.Plan().Does(actions{theConfig: "replace"}).Apply()
		minted, _, err := token.Verify(load(t, c).BearerToken, fixture.Must(pki.ParsePublicKey(c.Attribute(theKey, "public_key_pem"))))
		fixture.OK(t, err)
		fixture.Equal(t, "account", minted, token.Account{Namespace: "hubs", Name: "argocd", UID: testUID, Issuer: token.DefaultIssuer, Audiences: []string{token.DefaultIssuer}})
		c.Plan("-replace=" + theCA).Does(actions{theCA: "replace", theConfig: "update"}).Apply()
		c.Plan("-replace=" + theKey).Does(actions{theKey: "replace", theConfig: "replace"}).Apply()
		use(server + account("flux"))
		c.Plan().Does(actions{theConfig: "replace"}, "service account changed").Apply()
	})
}

// openssl plays a signer whose key the provider never sees.
func TestACertificateSignedElsewhere(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		openssl, signer := fixture.Program(t, "openssl"), fixture.CA("vault")
		c.File("signer.pem", signer.Certs.PEM()+signer.Key.PEM())
		sign := func(address string) string {
			return consumer.Run(t, c.Attribute(address, "cert_request_pem"), openssl, "x509", "-req", "-CA", c.Dir+"/signer.pem", "-copy_extensions", "copy", "-days", "30")
		}
		const kubelet, sub = "k8spki_cert_request.kubelet", "k8spki_cert_request.sub"
		requests := func(node string) string {
			return resource("cert_request", "kubelet", fmt.Sprintf("profile = \"kubelet\"\nnode_name = %q", node)) + resource("cert_request", "sub", "profile = \"ca\"\ncommon_name = \"sub\"")
		}
		c.Config(requests("w-1"))
		c.Apply()
		signed := sign(kubelet)
		use := func(profile, cert string) {
			c.Config(requests("w-1"), resource("kubeconfig", "config", fmt.Sprintf("%sprofile = %q\nca = { cert_pem = %s }\nclient_certificate = { cert_pem = %s, private_key_pem = %s.private_key_pem }",
				server, profile, acctest.Quote(signer.Certs.PEM()), acctest.Quote(cert), kubelet)))
		}
		use("admin", signed)
		c.Refuses(`does not have the common name of profile "admin"`)
		use("kubelet", signed)
		c.Plan().Does(actions{theConfig: "create"}).Apply()
		fixture.Equal(t, "certificate", string(load(t, c).CertData), signed)
		c.Clock.Advance(25 * day)
		fixture.Says(t, c.Settled(), "Not renewing", "signed elsewhere")
		use("kubelet", sign(kubelet))
		c.Plan().Does(actions{theConfig: "replace"}, "client certificate changed").Apply()

		c.Config(requests("w-2"), resource("leaf_cert", "leaf", fmt.Sprintf("profile = \"apiserver\"\nca = { cert_pem = %s, private_key_pem = %s.private_key_pem }", acctest.Quote(sign(sub)), sub)))
		c.Plan().Does(actions{kubelet: "replace", theLeaf: "create", theConfig: "delete"}, `"system:node:w-1" to "system:node:w-2"`).Apply()
		chain := fixture.Must(pki.ParseCertificates(c.Attribute(theLeaf, "cert_pem")))
		fixture.SignedBy(t, chain[0], chain[1])
		fixture.SignedBy(t, chain[1], signer.Certs[0])
	})
}

func TestAKubeconfigFromAnotherOfTheClustersCAsDrawsAWarning(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		for name, check := range map[string]func(fixture.T, string, ...string){"etcd-ca": fixture.Says, "front-proxy-ca": fixture.Says, "kubernetes": fixture.Omits, "company": fixture.Omits} {
			c.Config(resource("kubeconfig", "config", server+admin+"ca = "+pair(fixture.CA(name))))
			check(t, c.Must("plan"), "seems to have the wrong CA")
		}
	})
}
