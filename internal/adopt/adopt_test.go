package adopt_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/k8spki/terraform-provider-k8spki/examples/modules"
	"github.com/k8spki/terraform-provider-k8spki/internal/adopt"
	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/foreign"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

const (
	pkiDir      = layout.PKIDir + "/"
	apiManifest = layout.ManifestDir + "/kube-apiserver.yaml"
)

func try(t *testing.T, c foreign.Cluster, host string, shell func(string) audit.Shell) (adopt.Result, error) {
	t.Helper()
	return adopt.Run(t.Context(), adopt.Options{
		Host: host, Shell: shell, Command: []string{"ssh"}, Parallel: 4, Progress: func(int, int) {},
		Clock: poll.Clock{Now: c.Now, Pause: c.Env().Sleep}, Module: modules.Files, Version: "1.2.3",
	})
}

// adopted is a result, with main.tf apart from its comments.
type adopted struct {
	adopt.Result
	code, left, obstacles string
}

// run asserts what holds for every cluster: no node changes, main.tf is formatted HCL, and only the keys' own files hold a key.
func run(t *testing.T, c foreign.Cluster, host string) adopted {
	t.Helper()
	before := c.Files("/etc", "/var/lib")
	result, err := try(t, c, host, c.Shell)
	fixture.OK(t, err)
	fixture.SameSecrets(t, "the nodes' files", c.Files("/etc", "/var/lib"), before)
	a := adopted{Result: result, left: strings.Join(result.Left, "\n"), obstacles: strings.Join(result.Obstacles, "\n")}
	public := a.left + a.obstacles
	for _, file := range result.Files {
		if !file.IsKey && !strings.HasPrefix(file.Path, adopt.ModuleDir) {
			public += file.Content
		}
	}
	fixture.Omits(t, public, append(c.Secrets(), "%!")...)

	main := a.file(adopt.MainFile)
	if _, diagnostics := hclsyntax.ParseConfig([]byte(main), adopt.MainFile, hcl.InitialPos); diagnostics.HasErrors() {
		t.Fatalf("%v:\n%s", diagnostics, main)
	}
	fixture.Equal(t, "main.tf beside its formatted self", main, string(hclwrite.Format([]byte(main))))
	for line := range strings.Lines(main) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			a.code += line
		}
	}
	return a
}

func (a adopted) file(path string) string {
	if at := slices.IndexFunc(a.Files, func(f adopt.File) bool { return f.Path == path }); at >= 0 {
		return a.Files[at].Content
	}
	return ""
}

// addNames reissues the leaf at a stem with more names.
func addNames(n *fakecluster.Node, stem, caStem string, names ...string) {
	ca := pki.Pair{Certs: fixture.Must(pki.ParseCertificates(n.Read(pkiDir + caStem + ".crt"))), Key: fixture.Must(pki.ParseKey(n.Read(pkiDir + caStem + ".key")))}
	spec := pki.SpecOf(fixture.Must(pki.ParseCertificates(n.Read(pkiDir + stem + ".crt")))[0])
	for _, name := range names {
		spec.Names = spec.Names.With(input.Host{DNS: name})
	}
	pair := fixture.Sign(ca, spec)
	n.WriteAll(map[string]string{pkiDir + stem + ".crt": pair.Certs.PEM(), pkiDir + stem + ".key": pair.Key.PEM()})
}

func TestAClustersOwnSettingsAreNamedOrListed(t *testing.T) {
	t.Parallel()
	c := foreign.Kubeadm(t, 2, `clusterName: prod
certificateValidityPeriod: 2160h0m0s
imageRepository: registry.example.com/k8s
networking: {serviceSubnet: 172.20.0.0/16, podSubnet: 10.244.0.0/16, dnsDomain: k8s.example}
apiServer:
  certSANs: [LB.example.com]
  extraArgs:
  - {name: audit-log-path, value: '/var/log/audit/${date} "a".log'}
  - {name: event-ttl, value: 2h}
  - {name: advertise-address, value: 192.0.2.11}
  extraVolumes: [{name: audit, hostPath: /var/log/audit, mountPath: /var/log/audit, readOnly: true, pathType: DirectoryOrCreate}]
controllerManager:
  extraArgs: [{name: bind-address, value: 0.0.0.0}, {name: cloud-token, value: hunter2}, {name: no-such-flag, value: a}, {name: cluster-signing-cert-file, value: /etc/kubernetes/pki/ca.crt}]
---
kind: KubeletConfiguration
maxPods: 42
failSwapOn: false
podPidsLimit: 1000
syncFrequency: 0s
evictionHard: {memory.available: 5%}
---
kind: KubeProxyConfiguration
mode: nftables
iptables: {masqueradeAll: false}
`)
	cp1, cp2, worker := c.Nodes["cp-1"], c.Nodes["cp-2"], c.Nodes["w-1"]
	cp2.Edit(apiManifest, "advertise-address=192.0.2.11", "advertise-address=192.0.2.12")
	cp2.Edit(apiManifest, "event-ttl=2h", "event-ttl=3h")
	cp1.Edit(apiManifest, "--allow-privileged=true", "--profiling=false")
	addNames(cp1, "apiserver", "ca", "old.example.com", "a.example.com,b.example.com")
	addNames(cp2, "apiserver", "ca", "old.example.com", "second.example.com")
	addNames(cp2, "etcd/peer", "etcd/ca", "etcd-2.example.com")
	cp1.StaticPod("kube-vip", []string{"kube-vip"})
	worker.Edit(fakecluster.KubeletConfig, "podPidsLimit: 1000", "podPidsLimit: 2000")
	worker.Edit(fakecluster.KubeletFlags, `="`, `="--max-open-files=5000 --node-ip=192.0.2.21 `)
	c.Patch("/api/v1/nodes/w-1", `{"metadata": {"labels": {"disk\nmodule \"x\" {}": "fast", "topology.kubernetes.io/zone": "a"}}}`)
	c.Put("/api/v1/nodes/win-1", `{"metadata": {"labels": {"kubernetes.io/os": "windows"}}}`)

	a := run(t, c, "192.0.2.11")
	fixture.Equal(t, "the obstacles", a.obstacles, "")
	fixture.Says(t, a.code,
		`k8spki = { source = "k8spki/k8spki", version = ">= 1.2.3" }`, `source = "./modules/cluster"`, `cluster_name = "prod"`, `endpoint = "api.example.com:6443"`,
		`extra_sans = ["lb.example.com", "old.example.com"]`, `service_cidrs = ["172.20.0.0/16"]`, `cluster_domain = "k8s.example"`, `pod_cidrs = ["10.244.0.0/16"]`,
		`cp-1 = { addresses = ["192.0.2.11"] } cp-2 = { addresses = ["192.0.2.12", "etcd-2.example.com", "second.example.com"] }`,
		`w-1 = { addresses = ["192.0.2.21"] kubelet_extra_args = { max-open-files = "5000" } }`,
		"init_node = null", "keys_on_nodes = true", "deliver_ca_keys = true", `validity_period = "90d"`, `imageRepository = "registry.example.com/k8s"`,
		`{ name = "audit-log-path", value = "/var/log/audit/$${date} \"a\".log" }`, `hostPath = "/var/log/audit"`, `{ name = "bind-address", value = "0.0.0.0" }`,
		`kubelet_configuration = { evictionHard = { "memory.available" = "5%" } failSwapOn = false maxPods = 42 }`, `kube_proxy_configuration = { mode = "nftables" }`,
		`accept = ["name:a.example.com,b.example.com"]`)
	fixture.Omits(t, a.code, "event-ttl", "profiling", "advertise-address", "cluster-signing", "podPidsLimit", "win-1", `module "x"`)
	fixture.Omits(t, a.file(adopt.MainFile), "hunter2")
	fixture.Says(t, a.left,
		"win-1: it is left out", `cp-1: the name "a.example.com,b.example.com" is not a host name`, "cp-2: kube-apiserver's --event-ttl is not as in the ConfigMap",
		"cp-1: only the manifest of kube-apiserver has --profiling.", "--cloud-token stays as it is", "--cluster-signing-cert-file stays as it is, and is not in the module, which would refuse it",
		"/var/log/audit, which kube-apiserver mounts", "w-1: its kubelet differs from the ConfigMap kubelet-config in podPidsLimit;", "cp-1: the static pod kube-vip stays", "w-1: its Node keeps the labels and taints disk")
	fixture.Omits(t, a.left, "topology")
	for name, stem := range map[string]string{"cluster": "ca", "etcd": "etcd/ca", "front-proxy": "front-proxy-ca"} {
		fixture.Equal(t, "the "+name+" CA", a.file("cas/"+name+".crt"), cp1.Read(pkiDir+stem+".crt"))
		fixture.SameSecret(t, "its key", a.file("keys/"+name+".key"), cp1.Read(pkiDir+stem+".key"))
	}
}

func TestWhatWouldStopTheFirstApplyIsAnObstacle(t *testing.T) {
	t.Parallel()
	c := foreign.Kubeadm(t, 1, "")
	cp1 := c.Nodes["cp-1"]
	cp1.Write(pkiDir+"front-proxy-ca.key", fixture.Key().PEM())
	cp1.Write(pkiDir+"etcd/ca.crt", cp1.Read(pkiDir+"etcd/ca.crt")+fixture.CA("backups").Certs.PEM())
	cp1.WriteAll(map[string]string{pkiDir + "own.crt": cp1.Read(pkiDir + "apiserver-kubelet-client.crt"), pkiDir + "own.key": cp1.Read(pkiDir + "apiserver-kubelet-client.key")})
	cp1.Edit(apiManifest, "apiserver-kubelet-client", "own")
	c.Nodes["w-1"].Down = true
	c.ReplaceProgram("openssl", "")

	a := run(t, c, "cp-1")
	fixture.Says(t, a.obstacles, "w-1: it was not reached", "cp-1: it lacks openssl", "the key of the front-proxy CA. Put it into keys/front-proxy.key", `cp-1: the rollout would refuse it: `+pkiDir+`etcd/ca.crt also trusts "CN=backups"`)
	fixture.Says(t, a.code, `w-1 = { addresses = ["192.0.2.21"] }`, `addresses = { cp-1 = "cp-1" }`, `"file:`+pkiDir+`own.crt"`)
	fixture.Says(t, a.left, "kube-apiserver reads "+pkiDir+"own.crt")
	fixture.Omits(t, a.code, "etcd/ca.crt")
	fixture.Equal(t, "the key that does not fit", a.file("keys/front-proxy.key"), "")
}

func TestAnEtcdThatTheModuleCannotLookAfterKeepsItsEndpoints(t *testing.T) {
	t.Parallel()
	c := foreign.ExternalEtcd(t, 2)
	result, err := try(t, c, "192.0.2.11", func(host string) audit.Shell {
		if host == "192.0.2.42" {
			return func(context.Context, string) (string, error) { return "", errors.New("no login") }
		}
		return c.Shell(host)
	})
	fixture.OK(t, err)
	a := adopted{Result: result}
	fixture.Says(t, a.file(adopt.MainFile), `etcd_endpoints = ["https://192.0.2.41:2379", "https://192.0.2.42:2379"]`)
	fixture.Says(t, strings.Join(a.Left, "\n"), "its member at 192.0.2.42 was not reached (no login)")
	fixture.Equal(t, "the obstacles", a.Obstacles, nil)
	fixture.SameSecret(t, "etcd's key", a.file("keys/etcd.key"), c.Nodes["etcd-1"].Read(pkiDir+"etcd/ca.key"))

	c.Nodes["cp-1"].Edit(apiManifest, ",https://192.0.2.42:2379", "")
	fixture.Says(t, run(t, c, "192.0.2.11").left, "etcd's member etcd-2 is not among the API server's --etcd-servers")
}

func TestOnlyTheClustersOwnMachinesCount(t *testing.T) {
	t.Parallel()
	c, other := foreign.Kubeadm(t, 1, ""), foreign.Kubeadm(t, 1, "")
	result, err := try(t, c, "cp-1", func(host string) audit.Shell {
		if host == "w-1" {
			return other.Shell(host)
		}
		return c.Shell(host)
	})
	fixture.OK(t, err)
	fixture.Equal(t, "where the worker is, whose name leads to another cluster's", result.Nodes[1].Host, "192.0.2.21")

	_, err = try(t, c, "w-1", c.Shell)
	fixture.Refused(t, err, "w-1 runs no API server; give one of the cluster's control planes")
}
