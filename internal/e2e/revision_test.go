package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// firstRelease wrote revision 1 of the kubeadm files, in its module's own expressions.
const firstRelease = "2495aa7"

// releasedSettings lists, for each variable, values with which a released cluster may be running.
func releasedSettings() map[string][]string {
	return map[string][]string{
		"cluster_name": {`"prod"`, `" Prod: é\n"`, `"007"`},
		"endpoint":     {`"api.example.com"`, `"https://API.example.com:443/"`, `"[FD00::A]"`, `"192.0.2.1:8443"`},
		"init_node":    {`"cp-1"`, `"cp-2"`, "null"},
		"workers": {
			"{}", `{ w-1 = {}, w-2 = { addresses = ["w2.example.com", "192.0.2.22"] } }`,
			`{ "10.0.0.1" = { addresses = ["192.0.2.21, fd00::21"] }, w-2 = { addresses = ["[fd00::22]"] }, w-3 = { addresses = [null, "192.0.2.23"] } }`,
		},
		"issue_on_node":      {"false", "true"},
		"deliver_ca_keys":    {"false", "true"},
		"extra_sans":         {"[]", `["Bücher.example, https://b.example:443", null, "FD00::1"]`},
		"cluster_domain":     {`"cluster.local"`, `" .K8s.Example. "`},
		"api_port":           {"6443", `"8443"`},
		"key_algorithm":      {"null", `""`, `" rsa-2048"`, `"ecdsa-p384"`},
		"kubelet_extra_args": {"{}", `{ max-pods = 50, node-ip = "::", tls-cert-file = null }`, `{ node-ip = null, v = "2", rotate-certificates = false, node-labels = "a=b,c=d" }`},
		"node_registration": {
			"{}", `{ criSocket = "/run/crio/crio.sock", taints = [], imagePullSerial = false, imagePullPolicy = null }`, `tomap({ imagePullPolicy = "Never" })`,
			`{ ignorePreflightErrors = tolist(["Swap"]), kubeletExtraArgs = [], taints = [{ key = "k", effect = "NoSchedule" }] }`,
		},
	}
}

// releasedTogether lists the choices for variables that have to fit each other.
func releasedTogether() [][]arguments {
	network := func(first, second, services, pods string) arguments {
		return arguments{"control_planes": fmt.Sprintf("{ cp-1 = { addresses = [%q] }, cp-2 = { addresses = [%q] } }", first, second), "service_cidrs": services, "pod_cidrs": pods}
	}
	fields := func(version, fields string) arguments {
		return arguments{"kubernetes_version": version, "cluster_configuration": fields}
	}
	return [][]arguments{{
		network("192.0.2.11", " 192.0.2.12 ", `["10.96.0.0/12"]`, "[]"),
		network("192.0.2.11", "192.0.2.12", `["10.96.0.1/12"]`, "[null]"),
		network("::ffff:192.0.2.11", "192.0.2.12", `["10.43.0.0/16", "fd01::/108"]`, `[""]`),
		network(" FD00:0::11 ", "fd00::12", `[" FD01::/108, 10.43.0.1/16", null, "fd01::/108"]`, `["10.244.0.1/16 FD02::/56"]`),
	}, {
		fields("null", "{}"),
		fields(`"1.34.3"`, `tomap({ imageRepository = "registry.example.com/k8s", certificatesDir = "/etc/kubernetes/pki/", kind = "ClusterConfiguration" })`),
		fields(`"stable-1.34"`, `{ apiServer = { certSANs = [], extraArgs = [{ name = "v", value = "2" }] } }`),
		fields(`"1.34.3"`, `{ apiServer = null, networking = null, controllerManager = null, kubernetesVersion = null, encryptionAlgorithm = null }`),
		fields("null", `{ kubernetesVersion = "v1.34.1", encryptionAlgorithm = "RSA-3072" }`),
		fields("null", `{ controllerManager = { extraArgs = tolist([{ name = "v", value = 2 }, { name = "kube-api-qps", value = 0.1 }]) } }`),
		fields("null", `{ controllerManager = { extraArgs = tolist([tomap({ name = "profiling", value = false })]), extraEnvs = toset([{ name = "B" }, { name = "A" }]) } }`),
		fields(`"v1.36.0-rc.1"`, `{ controllerManager = { extraArgs = [{ name = "v", value = "2" }] }, featureGates = tomap({ Later = true }), etcd = { local = { extraArgs = tolist([]) } } }`),
		fields(`"v1.36.0-rc.1"`, `{ later = { numbers = [0.1, 1e30, -1 / 3], texts = ["two\nlines", "", "null"], empty = tomap({}), nothing = tolist(null) } }`),
	}}
}

// filesOnly stands in for the resources, so that a module's kubeadm.tf runs at once.
const filesOnly = `
locals {
  files_revision = 1
  generations    = [0]
  all_cas        = { "cluster/0" = { cert_pem = file("${path.root}/ca.crt") } }
  ca_keys        = var.deliver_ca_keys || var.issue_on_node
  tokens         = { for name in ["pool"] : name => { token = "abcdef.0123456789abcdef" } if local.ca_keys }
}
`

// laterInputs are at their defaults what today's kubeadm.tf reads, and the first release did not have.
const laterInputs = `
variable "layout" { default = "kubeadm" }
variable "keys_on_nodes" { default = false }
variable "etcd_nodes" { default = {} }
variable "etcd_endpoints" { default = [] }
variable "kubelet_configuration" { default = {} }
variable "kube_proxy_configuration" { default = {} }
variable "service_account_issuer" { default = null }
variable "other_service_account_issuers" { default = [] }
locals {
  cluster        = { kubeadm_files = true }
  service_cidrs  = var.service_cidrs
  control_planes = var.control_planes
  etcd_nodes     = var.etcd_nodes
  workers        = var.workers
  pools          = { for name, _ in local.tokens : name => { kubelet_extra_args = null, labels = null, taints = null } }
}
`

func TestRevision1IsWhatTheFirstReleaseWrote(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	c.File("ca.crt", fixture.CA("kubernetes").Certs.PEM())
	released := func(name string) string {
		return shell(t, checkout.Path(), nil, "git show "+firstRelease+":examples/modules/cluster/"+name)
	}
	addresses, _, _ := strings.Cut(released("credentials.tf"), "  # Control planes whose")
	variables := strings.ReplaceAll(released("variables.tf"), "    file_modes ", "kubelet_extra_args = optional(string)\nlabels = optional(string)\ntaints = optional(string)\nfile_modes ")
	for dir, parts := range map[string][]string{
		"released": {released("kubeadm.tf"), addresses + "}", `output "files" { value = merge(local.control_plane_files, local.worker_files, local.pool_files) }`},
		"today": {text("examples/modules/cluster/kubeadm.tf"), laterInputs, `output "files" { value = local.kubeadm_files }`,
			"locals { cluster_document = yamlencode(local.kubeadm.cluster_configuration) }"},
	} {
		parts = append(parts, tfrun.Requirements, filesOnly, variables, `output "cluster" { value = local.cluster_document }`)
		c.File(filepath.Join(dir, "main.tf"), strings.ReplaceAll(strings.Join(parts, "\n"), "k8spki_bootstrap_token.pool", "local.tokens"))
	}
	c.File("released/join-from-ca.sh.tftpl", released("join-from-ca.sh.tftpl"))

	const clusters = 40
	choices, inputs := releasedSettings(), make([]arguments, clusters)
	var config, results []string
	for i := range inputs {
		inputs[i] = arguments{}
		for n, name := range slices.Sorted(maps.Keys(choices)) {
			// Each variable goes through all its values, in an order of its own.
			order := rapid.Permutation(choices[name]).Example(i/len(choices[name])*len(choices) + n)
			inputs[i][name] = order[i%len(order)]
		}
		for _, together := range releasedTogether() {
			maps.Copy(inputs[i], together[i%len(together)])
		}
		for _, dir := range []string{"released", "today"} {
			inputs[i]["source"] = fmt.Sprintf(`"./%s"`, dir)
			config = append(config, strings.Replace(block(inputs[i]), `"cluster"`, fmt.Sprintf(`"%s_%d"`, dir, i), 1))
		}
		results = append(results, fmt.Sprintf("{ released = module.released_%d, today = module.today_%[1]d }", i))
	}
	c.Config(append(config, `output "results" { value = [`+strings.Join(results, ",")+"] }")...)
	c.Must("apply", "-auto-approve")

	type written struct {
		Files   map[string]map[string]string
		Cluster string
	}
	pairs := acctest.Output[[]struct{ Released, Today written }](c, "results")
	fixture.Equal(t, "clusters", len(pairs), clusters)
	for i, pair := range pairs {
		fixture.Says(t, pair.Released.Files["cp-1"]["/etc/kubernetes/kubeadm.yaml"], "nodeRegistration")
		fixture.Equal(t, block(inputs[i]), pair.Today, pair.Released)
	}
}
