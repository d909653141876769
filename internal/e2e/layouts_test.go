package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const oneControlPlane = `{ cp-1 = { addresses = ["192.0.2.11"] } }`

// override changes the arguments of an example's module.
func override(c *acctest.Case, current, change arguments) {
	all := maps.Clone(current)
	maps.Copy(all, change)
	c.File("test_override.tf", block(all))
}

// filesNamed lists a node's files whose paths hold a text, without their directories.
func filesNamed(files map[string]string, text string) string {
	var names []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if strings.Contains(path, text) {
			names = append(names, path[strings.LastIndex(path, "/")+1:])
		}
	}
	return strings.Join(names, " ")
}

// anchored reports whether a file of trusted CAs accepts a leaf.
func anchored(trusted, leaf string) bool {
	return fixture.Must(pki.ParseCAs(trusted)).Anchor(fixture.Must(pki.ParseCertificates(leaf))) != nil
}

func TestEtcdOnHostsOfItsOwn(t *testing.T) {
	t.Parallel()
	c, store := acctest.New(t, tfrun.Terraform), storetest.NewAWS(t)
	// The control planes get the other CAs' keys, and still etcd's may stay in a store.
	current := arguments{
		"control_planes": oneControlPlane, "kubernetes_version": acctest.Quote(kubeadmVersion(t)), "deliver_ca_keys": "true",
		"ca_key_uris": hclMap(map[string]string{"etcd": store.NewKey("etcd", pki.ECDSAP256)}),
		"etcd_nodes":  `{ etcd-1 = { addresses = ["192.0.2.5"] }, etcd-2 = { addresses = ["192.0.2.6"] }, etcd-3 = { addresses = ["192.0.2.7"] } }`,
	}
	c.Example("external-etcd", map[string]string{"more.tf": acctest.ExposeModule + tfrun.Requirements + store.ProviderBlock()})
	use := func(change arguments) { override(c, current, change) }
	use(nil)
	c.Must("apply", "-auto-approve")
	module := c.Module()
	fixture.Equal(t, "a control plane's etcd files", filesNamed(module.Files["cp-1"], "etcd"), "apiserver-etcd-client.crt apiserver-etcd-client.key ca.crt")
	fixture.Equal(t, "an etcd host's files", filesNamed(module.Files["etcd-2"], "/"),
		"kubeadm.sh kubeadm.yaml ca.crt healthcheck-client.crt healthcheck-client.key peer.crt peer.key server.crt server.key")

	host := rootWith(t, module.Files["etcd-2"])
	host.must(t, "config", "validate", kubeadmConfig)
	host.must(t, "init", "phase", "etcd", "local", kubeadmConfig)
	host.must(t, "init", "phase", "kubelet-start", kubeadmConfig)
	written := consumer.Read(t, host.root)
	fixture.Says(t, written["/etc/kubernetes/manifests/etcd.yaml"].Content, "--name=etcd-2", "--data-dir=/srv/etcd", "--initial-advertise-peer-urls=https://192.0.2.6:2380",
		"--initial-cluster=etcd-1=https://192.0.2.5:2380,etcd-2=https://192.0.2.6:2380,etcd-3=https://192.0.2.7:2380")
	fixture.Says(t, written["/var/lib/kubelet/kubeadm-flags.env"].Content, "--kubeconfig= ", "--client-ca-file= ")
	fixture.Says(t, written["/var/lib/kubelet/config.yaml"].Content, "address: 127.0.0.1", "mode: AlwaysAllow", "staticPodPath: /etc/kubernetes/manifests")

	first := rootWith(t, module.Files["cp-1"])
	after, _ := first.generate(t)
	fixture.SameSecrets(t, "the files after kubeadm", after, module.Files["cp-1"])
	first.must(t, "init", "phase", "control-plane", "apiserver", kubeadmConfig)
	fixture.Says(t, consumer.Read(t, first.root)["/etc/kubernetes/manifests/kube-apiserver.yaml"].Content,
		"--etcd-servers=https://192.0.2.5:2379,https://192.0.2.6:2379,https://192.0.2.7:2379", "--etcd-certfile="+pkiDir+"apiserver-etcd-client.crt")

	current["init_node"] = "null"
	use(arguments{"etcd_nodes": "{}", "deliver_ca_keys": "false"})
	c.RefusesWith([]string{"-target=module.cluster.k8spki_leaf_cert.etcd"}, "etcd would move from etcd_nodes to the control planes", "allow_layout_change")

	current["issue_on_node"] = "true"
	for _, phase := range []string{"trust", "sign", "finish"} {
		use(arguments{"ca_rotation": fmt.Sprintf("{ generation = 1, phase = %q, new_keys_in_state = true }", phase)})
		c.Must("apply", "-auto-approve")
		last, next := module.Files, c.Module()
		for _, pair := range [][2]map[string]map[string]string{{last, next.Files}, {next.Files, last}} {
			fixture.Equal(t, "etcd takes a client one phase from "+phase, anchored(pair[0]["etcd-1"][pkiDir+"etcd/ca.crt"], pair[1]["cp-1"][pkiDir+"apiserver-etcd-client.crt"]), true)
			fixture.Equal(t, "a client takes etcd one phase from "+phase, anchored(pair[0]["cp-1"][pkiDir+"etcd/ca.crt"], pair[1]["etcd-1"][pkiDir+"etcd/server.crt"]), true)
		}
		fixture.Differs(t, "an etcd host's trust", next.Files["etcd-1"][pkiDir+"etcd/ca.crt"], last["etcd-1"][pkiDir+"etcd/ca.crt"])
		module = next
	}
}

func TestARotationLeavesTheCAOfAnEtcdThatOthersRun(t *testing.T) {
	t.Parallel()
	c, theirs := acctest.New(t, tfrun.OpenTofu), fixture.CA("their etcd")
	given := func(keys ...string) string {
		return fmt.Sprintf(`{ for key in ["%s"] : key => %s.ca }`, strings.Join(keys, `", "`), existing("ca", theirs))
	}
	use := func(cas, rotation string) {
		c.Config(running(arguments{"etcd_endpoints": `["etcd.example.com"]`, "existing_cas": cas, "ca_rotation": rotation}))
	}
	use("{}", "null")
	c.Refuses("would not trust a CA that the module makes")
	use(given("etcd"), "null")
	c.Must("apply", "-auto-approve")
	before := c.Module().Files["cp-1"]
	use(given("etcd"), `{ generation = 1, phase = "trust" }`)
	c.Refuses(`"etcd/1"`, "give the same one again")
	for _, phase := range []string{"trust", "sign", "finish"} {
		use(given("etcd", "etcd/1"), fmt.Sprintf("{ generation = 1, phase = %q }", phase))
		c.Must("apply", "-auto-approve")
	}
	after := c.Module().Files["cp-1"]
	fixture.Equal(t, "etcd's files", filesNamed(after, "etcd"), "apiserver-etcd-client.crt apiserver-etcd-client.key ca.crt")
	fixture.Equal(t, "etcd's CA", after[pkiDir+"etcd/ca.crt"], theirs.Certs.PEM())
	fixture.SameSecret(t, "the client certificate", after[pkiDir+"apiserver-etcd-client.crt"], before[pkiDir+"apiserver-etcd-client.crt"])
	fixture.Differs(t, "the cluster's CA", after[pkiDir+"ca.crt"], before[pkiDir+"ca.crt"])
}

const (
	sslDir  = "/etc/kubernetes/ssl/"
	etcdDir = "/etc/ssl/etcd/ssl/"
)

// passesKubespraysCheck is the condition on which Kubespray keeps apiserver.crt.
func passesKubespraysCheck(t *testing.T, cert, name string) bool {
	option := "-checkhost"
	if _, err := netip.ParseAddr(name); err == nil {
		option = "-checkip"
	}
	said := shell(t, "", []string{"CERT=" + cert}, fmt.Sprintf(`echo "$CERT" | '%s' x509 -noout %s %s || :`, fixture.Program(t, "openssl"), option, name))
	return strings.Contains(said, "does match certificate")
}

// askEtcd makes a linearizable read with a pair of Kubespray's files, and returns the HTTP status.
func askEtcd(t *testing.T, member, client *controlplane.Node, stem string) int {
	t.Helper()
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(fixture.Must(os.ReadFile(client.Path(etcdDir + "ca.pem"))))
	pair := fixture.Must(tls.LoadX509KeyPair(client.Path(etcdDir+stem+".pem"), client.Path(etcdDir+stem+"-key.pem")))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted, Certificates: []tls.Certificate{pair}}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(fixture.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, member.EtcdURL()+"/v3/kv/range", strings.NewReader(`{"key": "YQ=="}`))))
	fixture.OK(t, err)
	fixture.OK(t, response.Body.Close())
	return response.StatusCode
}

func TestKubespraysLayout(t *testing.T) {
	t.Parallel()
	c, store := acctest.New(t, tfrun.Terraform), storetest.NewAWS(t)
	c.Example("kubespray", map[string]string{"more.tf": acctest.ExposeModule + tfrun.Requirements + store.ProviderBlock()})
	current := arguments{
		"ca_key_uris": hclMap(map[string]string{"cluster": store.NewKey("cluster", pki.ECDSAP256), "etcd": store.NewKey("etcd", pki.ECDSAP256)}),
		"workers":     `{ w-1 = {} }`, "extra_sans": `["203.0.113.9"]`, "compact_workers": "true",
		"control_planes": `{ node1 = { addresses = ["127.0.0.21"] }, "node2.example.com" = { addresses = ["127.0.0.22", "fd00::22"] } }`,
	}
	override(c, current, nil)
	c.Apply()
	module := c.Module()
	files := module.Files["node2.example.com"]
	fixture.Equal(t, "etcd's files", filesNamed(files, etcdDir), "admin-node2.example.com-key.pem admin-node2.example.com.pem ca.pem "+
		"member-node2.example.com-key.pem member-node2.example.com.pem node-node1-key.pem node-node1.pem node-node2.example.com-key.pem node-node2.example.com.pem")
	fixture.Equal(t, "files below pki, or kubeadm's own", filesNamed(files, "/pki/")+filesNamed(files, "kubeadm"), "")
	fixture.Equal(t, "a worker's files", filesNamed(module.Files["w-1"], "/"), "kubelet.conf ca.crt kubelet.crt kubelet.key")
	for _, kind := range []string{"member", "admin", "node"} {
		fixture.Equal(t, "the subject", certificateIn(t, "", files[etcdDir+kind+"-node2.example.com.pem"])[0].Subject.String(), "CN=etcd-"+kind+"-node2")
	}
	fixture.Equal(t, "a member's names", pki.SpecOf(certificateIn(t, "", files[etcdDir+"member-node2.example.com.pem"])[0]).Names.DNS,
		strings.Fields("etcd etcd.kube-system etcd.kube-system.svc etcd.kube-system.svc.cluster.local localhost node1 node2 node2.example.com"))
	fixture.Says(t, module.UserData["node1"], "etcd:root")

	for _, name := range strings.Fields("kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc.cluster.local 10.233.0.1 localhost 127.0.0.1 ::1 " +
		"api.example.com 203.0.113.9 127.0.0.21 127.0.0.22 fd00::22 node1 node2 node2.example.com") {
		fixture.Equal(t, "apiserver.crt is kept for "+name, passesKubespraysCheck(t, module.Files["node1"][sslDir+"apiserver.crt"], name), true)
	}
	fixture.Equal(t, "apiserver.crt is kept for another name", passesKubespraysCheck(t, files[sslDir+"apiserver.crt"], "10.96.0.1"), false)
	// Kubespray rewrites this line of a worker's kubeconfig, unless it is as it would write it.
	fixture.Equal(t, "the server", regexp.MustCompile(`(?m)^.*server:.*$`).FindAllString(module.Files["w-1"]["/etc/kubernetes/kubelet.conf"], -1), []string{"    server: https://api.example.com:6443"})

	var vars struct {
		Management string `json:"cert_management"`
		External   bool   `json:"kube_external_ca_mode"`
		Cert       string `json:"kube_apiserver_client_cert"`
		Key        string `json:"kube_apiserver_client_key"`
		Services   string `json:"kube_service_addresses"`
	}
	fixture.OK(t, json.Unmarshal(module.KubesprayVars, &vars))
	fixture.Equal(t, "the inventory's settings", fmt.Sprint(vars.Management, " ", vars.External, " ", vars.Services), "none true 10.233.0.0/18")
	fixture.Must(tls.X509KeyPair([]byte(files[vars.Cert]), []byte(files[vars.Key])))

	// The fields of Kubespray's kubeadm configuration that bear on certificates.
	config := fmt.Sprintf(`{apiVersion: kubeadm.k8s.io/v1beta4, kind: InitConfiguration, localAPIEndpoint: {advertiseAddress: 192.0.2.11}, nodeRegistration: {name: node1}}
---
{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: %s, clusterName: cluster.local, certificatesDir: /etc/kubernetes/ssl, controlPlaneEndpoint: "api.example.com:6443",
 etcd: {external: {endpoints: ["https://127.0.0.21:2379"], caFile: %[2]sca.pem, certFile: %[2]snode-node1.pem, keyFile: %[2]snode-node1-key.pem}}}`, kubeadmVersion(t), etcdDir)
	given := maps.Clone(module.Files["node1"])
	given["/etc/kubernetes/kubeadm.yaml"] = "# YAML\n" + strings.Replace(config, "---", "---\n# YAML", 1)
	after, _ := rootWith(t, given).generate(t)
	fixture.SameSecrets(t, "the files after kubeadm", after, given)

	nodes := []*controlplane.Node{module.Unpack(t, "node1", "127.0.0.21", t.TempDir()), module.Unpack(t, "node2.example.com", "127.0.0.22", t.TempDir())}
	acctest.Boot(t, 0, nodes, controlplane.Etcd)
	for _, stem := range []string{"node-node1", "admin-node2.example.com"} {
		fixture.Equal(t, "a read with "+stem, askEtcd(t, nodes[0], nodes[1], stem), http.StatusOK)
	}

	current["init_node"] = "null"
	override(c, current, arguments{"layout": `"kubeadm"`})
	c.Refuses("layout would change from kubespray to kubeadm")
	override(c, current, arguments{
		"ca_rotation": `{ generation = 1, phase = "trust", new_keys_in_state = true }`, "etcd_nodes": `{ etcd1 = { addresses = ["192.0.2.5"] } }`, "allow_layout_change": "true", "endpoint": `"localhost"`,
	})
	fixture.Says(t, c.Must("apply", "-auto-approve"), "Running nodes do not follow this change")
	module = c.Module()
	fixture.Equal(t, "an etcd host's files", filesNamed(module.Files["etcd1"], "/"), "admin-etcd1-key.pem admin-etcd1.pem ca.pem member-etcd1-key.pem member-etcd1.pem")
	fixture.Equal(t, "a control plane's etcd files", filesNamed(module.Files["node1"], etcdDir), "ca.pem node-node1-key.pem node-node1.pem node-node2.example.com-key.pem node-node2.example.com.pem")
	fixture.Equal(t, "trusted CAs", strings.Count(module.Files["etcd1"][etcdDir+"ca.pem"], "BEGIN"), 2)
	fixture.Equal(t, "the server for people", module.Server, "https://127.0.0.21:6443")
}

func TestTakingOverKubespraysCAs(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	files := map[string]string{"expose.tf": acctest.ExposeModule, "ssl/sa.key": fixture.RSAKey().PEM(), "etcd/ca-key.pem": fixture.PKCS8(fixture.RSAKey())}
	for name, ca := range map[string]pki.Pair{"ca": fixture.CA("kubernetes"), "front-proxy-ca": fixture.CA("front-proxy-ca")} {
		files["ssl/"+name+".crt"], files["ssl/"+name+".key"] = ca.Certs.PEM(), ca.Key.PEM()
	}
	c.Example("kubespray-takeover", files)
	// Kubespray's etcd CA is one of openssl's defaults, without key usages.
	openssl := fixture.Program(t, "openssl")
	shell(t, c.Dir, nil, openssl+" req -x509 -new -key etcd/ca-key.pem -days 36500 -subj /CN=etcd-ca -out etcd/ca.pem")
	c.Clock.Set(time.Now())
	fixture.Says(t, c.Must("apply", "-auto-approve"), "lacks the keyUsage extension")
	ours := c.Module().Files["node1"]
	fixture.Equal(t, "etcd's CA", ours[etcdDir+"ca.pem"], c.Read("etcd/ca.pem"))
	consumer.Run(t, ours[etcdDir+"member-node1.pem"], openssl, "verify", "-CAfile", c.Dir+"/etcd/ca.pem", "-purpose", "sslserver")
}

func TestEveryNodesPathsAreKnownOnAFirstPlan(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		c.Config(`resource "terraform_data" "late" { input = "192.0.2.21" }`, cluster(arguments{
			"endpoint": "terraform_data.late.output", "deliver_ca_keys": "true", "control_planes": oneControlPlane, "kubernetes_version": acctest.Quote(kubeadmVersion(t)),
			"workers":                  `{ w-1 = { addresses = [terraform_data.late.output], extra_files = { "/etc/late" = sensitive(terraform_data.late.id) }, labels = { tier = "a" } } }`,
			"worker_pools":             `{ pool = { taints = [{ key = "gpu", effect = "NoSchedule" }] } }`,
			"kubelet_configuration":    `{ maxPods = 50, evictionHard = { "memory.available" = "1Gi" } }`,
			"kube_proxy_configuration": `{ mode = "nftables" }`,
		}), `resource "terraform_data" "node" {
			for_each = toset([
				for name in ["cp-1", "w-1", "pool"] : join(" ", module.cluster.paths[name])
				if module.cluster.paths[name] == tolist(nonsensitive(keys(module.cluster.files[name])))
			])
		}`)
		c.Must("apply", "-auto-approve")
		module, planned := c.Module(), c.Attributes("id")
		for name, files := range module.Files {
			paths := slices.Sorted(maps.Keys(files))
			fixture.Equal(t, name, module.Paths[name], paths)
			fixture.Differs(t, "the id for "+name, planned[fmt.Sprintf("terraform_data.node[%q]", strings.Join(paths, " "))], "")
		}
		if !strings.HasSuffix(t.Name(), "/"+string(tfrun.Terraform)) {
			return
		}
		const config = "/etc/kubernetes/kubeadm.yaml"
		fixture.Says(t, module.Files["w-1"][config], `"tier=a"`)
		fixture.Says(t, module.Files["pool"][config], `"key": "gpu"`)
		first := rootWith(t, module.Files["cp-1"])
		first.must(t, "config", "validate", kubeadmConfig)
		first.must(t, "init", "phase", "kubelet-start", kubeadmConfig)
		fixture.Says(t, consumer.Read(t, first.root)["/var/lib/kubelet/config.yaml"].Content, "maxPods: 50", "memory.available: 1Gi")
		fixture.Says(t, first.must(t, "init", "phase", "addon", "kube-proxy", "--print-manifest", kubeadmConfig), "mode: nftables")
	})
}
