package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func onLoopback(port int) arguments {
	return arguments{"endpoint": fmt.Sprintf(`"127.0.0.1:%d"`, port), "api_port": fmt.Sprint(port), "control_planes": `{ cp-1 = { addresses = ["127.0.0.1"] } }`}
}

func TestTakeoverOfAPKIMadeByKubeadm(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		port := fixture.Must(controlplane.FreePort(t.Context()))
		k := rootWith(t, map[string]string{"/etc/kubernetes/kubeadm.yaml": fmt.Sprintf(`
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {name: cp-1}
localAPIEndpoint: {advertiseAddress: 192.0.2.11, bindPort: %d}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
controlPlaneEndpoint: 127.0.0.1:%[1]d
`, port, kubeadmVersion(t))})
		made, _ := k.generate(t)
		files := map[string]string{"expose.tf": acctest.ExposeWholeModule, "test_override.tf": block(onLoopback(port))}
		for path, content := range made {
			files[strings.TrimPrefix(path, "/etc/kubernetes/")] = content
		}
		c.Clock.Advance(time.Minute) // past the moment at which kubeadm finished
		c.Example("takeover", files)
		c.Apply()
		module := c.Module()
		for _, name := range []string{"ca.crt", "etcd/ca.crt", "front-proxy-ca.crt", "sa.key", "sa.pub"} {
			fixture.SameSecret(t, name, module.Files["cp-1"][pkiDir+name], made[pkiDir+name])
		}

		// The node runs on kubeadm's own files, until the script renews it.
		node := &controlplane.Node{Name: "cp-1", Address: "127.0.0.1", Root: k.root, Flags: module.Flags["cp-1"]}
		acctest.Boot(t, port, []*controlplane.Node{node}, controlplane.Etcd, controlplane.APIServer)
		fixture.OK(t, node.GrantAdmins(t.Context()))
		oldAdmin := acctest.SaveKubeconfig(t, made["/etc/kubernetes/admin.conf"])
		oldAdmin.Must(t, "", "create", "serviceaccount", "old")
		oldToken := oldAdmin.Must(t, "", "create", "token", "old")

		c.File("extend_override.tf", `resource "k8spki_ca" "this" { validity_period = "20y" }`)
		plan := c.Plan()
		fixture.Equal(t, "CAs", only(plan.Actions, "k8spki_ca"), acctest.Actions{`k8spki_ca.this["cluster"]`: "update", `k8spki_ca.this["etcd"]`: "update", `k8spki_ca.this["front-proxy"]`: "update"})
		plan.Apply()
		module = c.Module()
		fixture.Equal(t, "the new expiry", c.Cert(`k8spki_ca.this["cluster"]`).NotAfter, c.Clock.Now().Add(20*365*day))
		_, err := node.Renew(t.Context(), module.RenewScripts["cp-1"])
		fixture.OK(t, err)
		checkServes(t, node, module)
		for _, config := range []acctest.Kubeconfig{oldAdmin, acctest.SaveKubeconfig(t, module.Admin)} {
			config.Must(t, "", "get", "serviceaccount", "old")
		}
		fixture.Equal(t, "the old token", fixture.Must(withToken(t, module, oldToken).WhoAmI(t)), "system:serviceaccount:default:old")
	})
}

func TestTakeoverOfAStateMadeByHashicorpTLS(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		c.Config(`
			resource "tls_private_key" "ca" { algorithm = "RSA" }
			resource "tls_private_key" "sa" { algorithm = "RSA" }
			resource "tls_private_key" "admin" { algorithm = "RSA" }
			resource "tls_self_signed_cert" "ca" {
				private_key_pem       = tls_private_key.ca.private_key_pem
				is_ca_certificate     = true
				validity_period_hours = 8760
				allowed_uses          = ["cert_signing", "digital_signature"]
				subject {
					common_name  = "kubernetes"
					organization = "by hand"
				}
			}
			resource "tls_cert_request" "admin" {
				private_key_pem = tls_private_key.admin.private_key_pem
				subject { common_name = "old-admin" }
			}
			resource "tls_locally_signed_cert" "admin" {
				cert_request_pem      = tls_cert_request.admin.cert_request_pem
				ca_cert_pem           = tls_self_signed_cert.ca.cert_pem
				ca_private_key_pem    = tls_private_key.ca.private_key_pem
				validity_period_hours = 100
				allowed_uses          = ["client_auth"]
			}`)
		c.Apply()
		port, keys := fixture.Must(controlplane.FreePort(t.Context())), c.Attributes("private_key_pem")
		old := kubeconfig.Config{
			ClusterName: "old", UserName: "old", Server: fixture.Must(input.ParseEndpoint(fmt.Sprint("127.0.0.1:", port))),
			Trusted: pki.Certificates{c.Cert("tls_self_signed_cert.ca")},
			Chain:   pki.Certificates{c.Cert("tls_locally_signed_cert.admin")}, Key: fixture.Must(pki.ParseKey(keys["tls_private_key.admin"])),
		}

		const ca, key = "k8spki_ca.ca", "k8spki_service_account_key.key"
		c.Example("takeover-tls", nil)
		plan := c.Plan()
		fixture.Equal(t, "the takeover", only(plan.Actions, "k8spki_"), acctest.Actions{ca: "update", key: "update"})
		plan.Apply()
		fixture.Equal(t, "certificate", c.Cert(ca).Raw, old.Trusted[0].Raw)

		c.Clock.Advance(time.Minute)
		c.Example("takeover-tls", map[string]string{
			"extend_override.tf": `resource "k8spki_ca" "ca" { validity_period = "10y" }`,
			"cluster.tf":         cluster(onLoopback(port), arguments{"existing_cas": "{ cluster = " + ca + " }", "service_account_key_pem": key + ".private_key_pem"}),
		})
		fixture.Says(t, c.Apply(), "validity changed: 365d to 10y")
		module := c.Module()
		fixture.SameSecret(t, "the CA's key", module.CAs["cluster"].Key, keys["tls_private_key.ca"])
		fixture.SameSecret(t, "sa.key", module.Files["cp-1"][pkiDir+"sa.key"], keys["tls_private_key.sa"])
		acctest.Boot(t, port, []*controlplane.Node{module.Unpack(t, "cp-1", "127.0.0.1", t.TempDir())}, controlplane.Etcd, controlplane.APIServer)
		fixture.Equal(t, "the old kubeconfig", fixture.Must(acctest.SaveKubeconfig(t, fixture.Must(old.Encode())).WhoAmI(t)), "old-admin")
	}, "tls")
}

// openssl plays a signer whose key the provider never sees.
func TestAClusterUnderAnExternalSigner(t *testing.T) {
	t.Parallel()
	c, port := acctest.New(t, tfrun.Terraform), fixture.Must(controlplane.FreePort(t.Context()))
	root, openssl := fixture.CA("company"), fixture.Program(t, "openssl")
	c.Example("external-signer", map[string]string{"test_override.tf": block(onLoopback(port)), "root.pem": root.Certs.PEM() + root.Key.PEM()})
	c.Apply()
	signed := consumer.Run(t, acctest.Output[string](c, "request"), openssl, "x509", "-req", "-CA", c.Dir+"/root.pem", "-copy_extensions", "copy", "-days", "900")
	acctest.Variables(c, map[string]string{"signed_ca_pem": signed})
	c.File("expose.tf", strings.Replace(acctest.ExposeModule, "module.cluster", "module.cluster[0]", 1))
	c.Clock.Advance(time.Minute)
	c.Apply()
	module := c.Module()
	node := module.Unpack(t, "cp-1", "127.0.0.1", t.TempDir())
	leaf := node.Path(pkiDir + "apiserver.crt")
	consumer.Run(t, "", openssl, "verify", "-x509_strict", "-CAfile", c.Dir+"/root.pem", "-untrusted", leaf, leaf)

	acctest.Boot(t, port, []*controlplane.Node{node}, controlplane.Etcd, controlplane.APIServer)
	config := fixture.Must(kubeconfig.Parse(module.Admin))
	config.Trusted = root.Certs
	fixture.Equal(t, "a client that trusts only the root", fixture.Must(acctest.SaveKubeconfig(t, fixture.Must(config.Encode())).WhoAmI(t)), "kubernetes-admin")
	outsider := fixture.Sign(root, pki.Spec{CommonName: "outsider", Usage: pki.Client})
	config.Chain, config.Key = outsider.Certs, outsider.Key
	_, err := acctest.SaveKubeconfig(t, fixture.Must(config.Encode())).WhoAmI(t)
	fixture.Refused(t, err, "Unauthorized")
}
