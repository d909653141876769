package e2e

import (
	"archive/zip"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

type secret struct {
	Metadata struct{ Labels map[string]string }
	Data     map[string][]byte
}

func get[T any](t *testing.T, admin acctest.Kubeconfig, namespace, object string) T {
	t.Helper()
	var value T
	fixture.OK(t, json.Unmarshal([]byte(admin.Must(t, "", "--namespace="+namespace, "get", object, "--output=json")), &value))
	return value
}

// karmadaStandIn is Karmada's kind, and the rights that Karmada gives the impersonator on a
// member once the user "operator" may use its cluster proxy.
const karmadaStandIn = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.cluster.karmada.io}
spec:
  group: cluster.karmada.io
  scope: Cluster
  names: {kind: Cluster, plural: clusters}
  versions:
  - {name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {
      type: object, required: [syncMode], properties: {
      syncMode: {type: string, enum: [Push, Pull]}, apiEndpoint: {type: string}, proxyURL: {type: string},
      secretRef: &reference {type: object, required: [namespace, name], properties: {namespace: {type: string}, name: {type: string}}},
      impersonatorSecretRef: *reference}}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karmada-impersonator}
rules: [{apiGroups: [""], resources: [users], resourceNames: [operator], verbs: [impersonate]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karmada-impersonator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karmada-impersonator}
subjects: [{kind: ServiceAccount, namespace: karmada-cluster, name: karmada-impersonator}]
`

// One API server is the member, the hub and the management cluster for all of these.
func TestDestinations(t *testing.T) {
	t.Parallel()
	module, admin := acctest.LiveAPI(t)
	admin.Install(t, acctest.CRD{Group: "core.kubefed.io", Version: "v1beta1", Kind: "KubeFedCluster", Schema: `properties: {spec: {
		type: object, required: [apiEndpoint, secretRef], properties: {
		apiEndpoint: {type: string}, caBundle: {type: string, format: byte}, proxyURL: {type: string},
		secretRef: {type: object, required: [name], properties: {name: {type: string}}}}}}`})
	for _, namespace := range []string{"argocd", "flux-system", "kube-federation-system", "karmada-cluster"} {
		admin.Must(t, "", "create", "namespace", namespace)
	}
	admin.Must(t, karmadaStandIn, "create", "--filename=-")
	admin.Must(t, "", "wait", "--for=condition=Established", "crd/clusters.cluster.karmada.io")
	fixture.Equal(t, "jwks", module.AccountKey.JWKS, admin.Must(t, "", "get", "--raw=/openid/v1/jwks"))
	for name, test := range map[string]func(*testing.T, *acctest.Case, acctest.Module, acctest.Kubeconfig){
		"kamaji": testKamaji, "hubs": testHubs, "nothing in state": testNothingInState, "manifests": testManifests,
	} {
		for _, engine := range acctest.EnginesFor(name) {
			t.Run(string(engine)+"/"+name, func(t *testing.T) { test(t, acctest.New(t, engine, "kubernetes"), module, admin) })
		}
	}
}

// These are the rules of Kamaji's parser at their strictest: the first PEM block only, and RSA
// keys as PKCS#1. Package controllers runs the real one.
func testKamaji(t *testing.T, c *acctest.Case, _ acctest.Module, admin acctest.Kubeconfig) {
	acctest.Variables(c, map[string]string{"kubeconfig": string(admin), "address": "192.0.2.10"})
	c.Example("kamaji", nil)
	fixture.Omits(t, c.Apply(), "Warning:")
	first := func(text []byte) []byte { block, _ := pem.Decode(text); return block.Bytes }
	for name, stem := range map[string]string{"ca": "ca", "front-proxy-ca-certificate": "front-proxy-ca", "api-server-certificate": "apiserver"} {
		stored := get[secret](t, admin, "default", "secret/tenant-1-"+name)
		key, cert := fixture.Must(x509.ParsePKCS1PrivateKey(first(stored.Data[stem+".key"]))), fixture.Must(x509.ParseCertificate(first(stored.Data[stem+".crt"])))
		fixture.Equal(t, name, fixture.Must(pki.EncodePublicKeys(&key.PublicKey)), fixture.PublicKey(cert))
		fixture.Equal(t, "component", stored.Metadata.Labels["kamaji.clastix.io/component"], name)
	}
	account := get[secret](t, admin, "default", "secret/tenant-1-sa-certificate").Data
	public, _ := fixture.Must(x509.ParsePKIXPublicKey(first(account["sa.pub"]))).(*rsa.PublicKey)
	fixture.Equal(t, "service-account key", fixture.Must(pki.KeyHash(fixture.Must(x509.ParsePKCS1PrivateKey(first(account["sa.key"]))).Public())), fixture.Must(pki.KeyHash(public)))

	c.Clock.Advance(3400 * day)
	for address, action := range c.Plan().Actions {
		if address != "k8spki_leaf_cert.apiserver" {
			fixture.Equal(t, address+" at a CA's renewal", action, "update")
		}
	}
	c.Must("destroy", "-auto-approve")
}

// hubCredentials takes each credential back out of its hub's objects, as that hub does.
func hubCredentials(t *testing.T, admin acctest.Kubeconfig) map[string]acctest.Kubeconfig {
	t.Helper()
	save := func(server string, ca []byte, token string) acctest.Kubeconfig {
		config := kubeconfig.Config{ClusterName: "c", UserName: "u", Server: fixture.Must(input.ParseEndpoint(server)), Trusted: fixture.Must(pki.ParseCAs(string(ca))), Token: token}
		return acctest.SaveKubeconfig(t, fixture.Must(config.Encode()))
	}
	argo := get[struct{ Items []secret }](t, admin, "argocd", "secrets").Items[0]
	fixture.Equal(t, "Argo CD's label", argo.Metadata.Labels["argocd.argoproj.io/secret-type"], "cluster")
	var argoConfig struct {
		BearerToken     string
		TLSClientConfig struct{ CAData []byte }
	}
	fixture.OK(t, json.Unmarshal(argo.Data["config"], &argoConfig))
	federated := get[struct {
		Spec struct {
			APIEndpoint string
			CABundle    []byte
			SecretRef   struct{ Name string }
		}
	}](t, admin, "kube-federation-system", "kubefedcluster/edge").Spec
	type reference struct{ Namespace, Name string }
	karmada := get[struct {
		Spec struct {
			APIEndpoint                      string
			SecretRef, ImpersonatorSecretRef reference
		}
	}](t, admin, "", "cluster/edge").Spec
	data := func(r reference) map[string][]byte { return get[secret](t, admin, r.Namespace, "secret/"+r.Name).Data }
	controller := data(karmada.SecretRef)
	return map[string]acctest.Kubeconfig{
		"karmada":      save(karmada.APIEndpoint, controller["caBundle"], string(controller["token"])),
		"impersonator": save(karmada.APIEndpoint, controller["caBundle"], string(data(karmada.ImpersonatorSecretRef)["token"])),
		"argocd":       save(string(argo.Data["server"]), argoConfig.TLSClientConfig.CAData, argoConfig.BearerToken),
		"flux":         acctest.SaveKubeconfig(t, string(get[secret](t, admin, "flux-system", "secret/edge-flux").Data["value"])),
		"kubefed":      save(federated.APIEndpoint, federated.CABundle, string(get[secret](t, admin, "kube-federation-system", "secret/"+federated.SecretRef.Name).Data["token"])),
	}
}

func testHubs(t *testing.T, c *acctest.Case, module acctest.Module, admin acctest.Kubeconfig) {
	acctest.Variables(c, map[string]map[string]string{
		"kubeconfigs": {"hub": string(admin), "member": string(admin)},
		"member":      {"name": "edge", "server": module.Server, "ca_cert_pem": module.CAs["cluster"].Trusted},
		"signing_key": {"public_key_pem": module.AccountKey.Public, "private_key_pem": module.AccountKey.Private},
	})
	c.Clock.Advance(-70 * day)
	c.Example("hubs", nil)
	accounts := map[string]string{
		"argocd": "kube-system:argocd-edge", "flux": "kube-system:flux-edge", "kubefed": "kube-system:kubefed-edge",
		"karmada": "karmada-cluster:karmada-edge", "impersonator": "karmada-cluster:karmada-impersonator",
	}
	var issued []acctest.Kubeconfig
	var annotations string
	for range 2 {
		log := c.Apply()
		fixture.Omits(t, log, "kubernetes_secret_v1.registration[\"argocd\"] must be replaced")
		for hub, config := range hubCredentials(t, admin) {
			fixture.Equal(t, hub, fixture.Must(config.WhoAmI(t)), "system:serviceaccount:"+accounts[hub])
			if hub == "impersonator" {
				fixture.Equal(t, "the proxy's user", fixture.Must(config.WhoAmI(t, "--as=operator")), "operator")
				_, err := config.Try(t, "", "get", "namespaces")
				fixture.Refused(t, err, "Forbidden")
			} else {
				config.Must(t, "", "get", "namespaces")
			}
			issued = append(issued, config)
		}
		before := annotations
		annotations = admin.Must(t, "", "--namespace=kube-federation-system", "get", "kubefedcluster/edge", "--output=jsonpath={.metadata.annotations}")
		fixture.Differs(t, "the KubeFedCluster's annotation", annotations, before)
		fixture.Equal(t, "the token's expiry", c.Attribute(`k8spki_kubeconfig.hub["flux"]`, "validity_end_time"), c.Clock.Now().Add(90*day).Format(time.RFC3339))
		fixture.Says(t, string(get[secret](t, admin, "flux-system", "secret/edge-flux").Data["value"]), c.Attribute(`k8spki_kubeconfig.hub["flux"]`, "token"))
		c.Clock.Set(time.Now())
	}
	fixture.Omits(t, c.Read(acctest.StateFile), fixture.Traces(module.AccountKey.Private)...)
	c.Must("destroy", "-auto-approve")
	for _, config := range issued {
		// The API server remembers a good token for ten seconds.
		fixture.OK(t, controlplane.Poll(t.Context(), time.Minute, func() error {
			if _, err := config.WhoAmI(t); err != nil {
				fixture.Says(t, err.Error(), "Unauthorized")
				return nil
			}
			time.Sleep(time.Second)
			return fmt.Errorf("%s still logs in", config)
		}))
	}
}

func testNothingInState(t *testing.T, c *acctest.Case, module acctest.Module, admin acctest.Kubeconfig) {
	keys := map[string]string{"management": module.CAs["cluster"].Key}
	for _, name := range []string{"cluster", "etcd", "front-proxy", "sa"} {
		keys[name] = fixture.Key().PEM()
	}
	acctest.Variables(c, map[string]map[string]string{"keys": keys, "management": {"server": module.Server, "ca_cert_pem": module.CAs["cluster"].Cert}})
	c.Example("nothing-in-state", nil)
	var stored string
	for _, change := range []string{"", `resource "k8spki_ca" "this" { validity_period = "20y" }`} {
		c.File("renew_override.tf", change)
		plan := c.Plan()
		archive := fixture.Must(zip.OpenReader(c.Dir + "/" + acctest.PlanFile))
		for _, file := range archive.File {
			stored += string(fixture.Must(io.ReadAll(fixture.Must(file.Open()))))
		}
		fixture.OK(t, archive.Close())
		plan.Apply()
		stored += plan.Text + plan.JSON() + c.Read(acctest.StateFile)

		delivered := get[secret](t, admin, "default", "secret/prod-ca").Data
		pair := fixture.Must(tls.X509KeyPair(delivered["tls.crt"], delivered["tls.key"]))
		fixture.Equal(t, "the Secret's CA", pair.Leaf.Raw, c.Cert(`k8spki_ca.this["cluster"]`).Raw)
	}
	fixture.Says(t, stored, "BEGIN CERTIFICATE")
	// The ephemeral kubeconfig's key is never seen here, so no key at all may be there.
	fixture.Omits(t, stored, "PRIVATE KEY", "client-key-data")
	for _, key := range keys {
		fixture.Omits(t, stored, fixture.Traces(key)...)
	}
	c.Must("destroy", "-auto-approve")
}

// The API server checks each manifests output as strictly as if it were to store it.
func testManifests(t *testing.T, c *acctest.Case, _ acctest.Module, admin acctest.Kubeconfig) {
	c.Config(cluster(), `
		resource "k8spki_bootstrap_token" "token" {}
		data "k8spki_cluster_secrets" "all" {
			for_each                = { cluster-api = ["cluster", "etcd", "front-proxy"], kamaji = ["cluster", "front-proxy"] }
			target                  = each.key
			cluster_name            = "0123"
			labels                  = { "example.com/on" = "true" }
			ca_certs                = { for name in each.value : name => module.cluster.cas[name].cert_pem }
			ca_keys                 = { for name in each.value : name => module.cluster.cas[name].private_key_pem }
			service_account_key_pem = module.cluster.service_account_key.private_key_pem
		}
		resource "k8spki_kubeconfig" "hub" {
			ca     = module.cluster.cas.cluster
			server = "edge.example.com"
			token  = "a-token-from-somewhere-else"
		}
		data "k8spki_hub_registration" "all" {
			for_each       = toset(["kubefed", "karmada", "argocd", "flux"])
			target         = each.key
			cluster_name   = "no"
			kubeconfig_raw = k8spki_kubeconfig.hub.kubeconfig_raw
		}`)
	c.Apply()
	manifests := c.Attributes("manifests")
	manifests["token"] = c.Attribute("k8spki_bootstrap_token.token", "secret_manifest")
	var accepted string
	for _, text := range manifests {
		accepted += admin.Must(t, text, "create", "--dry-run=server", "--validate=strict", "--output=name", "--filename=-") + "\n"
	}
	fixture.Says(t, accepted, "secret/0123-proxy", "secret/0123-sa-certificate", "secret/no-argocd", "secret/no-flux", "secret/no-kubefed",
		"kubefedcluster.core.kubefed.io/no", "cluster.cluster.karmada.io/no", "secret/"+c.Attribute("k8spki_bootstrap_token.token", "secret_name"))
}
