package kubeadm

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

const withIssuer = `service_account_issuer: " https://oidc.example.com/prod/"`

func TestEveryRevisionRefusesAFaultInALaterSetting(t *testing.T) {
	for change, phrase := range map[string]string{
		`workers.w-1.labels: {node-role.kubernetes.io/worker: ""}`:                                                   `workers["w-1"].labels["node-role.kubernetes.io/worker"]: a kubelet may not set`,
		withPool + `; worker_pools.pool.labels: {a: "b,c=d"}`:                                                        "is not a value",
		`workers.w-1.kubelet_extra_args: {node-labels: "k8s.io/a=b"}`:                                                "may not set",
		`workers.w-1.kubelet_extra_args: {provider-id: "{{ v1.instance_id }}"}`:                                      "unrendered",
		`workers.w-1.taints: [{key: zone, value: "{{ds.zone}}", effect: NoSchedule}]`:                                "unrendered",
		`workers.w-1.kubelet_extra_args: {tls-cert-file: /k}`:                                                        "must name /etc/kubernetes/pki/kubelet.crt",
		`control_planes.cp-1.taints: [{key: a, effect: noschedule}]`:                                                 "use one of NoSchedule",
		`workers.w-1.taints: [{key: a, effect: NoExecute}, {key: a, effect: NoExecute}]`:                             "is given twice",
		`workers.w-1.taints: [{key: a, effect: NoExecute}]; kubelet_extra_args.register-with-taints: "b:NoSchedule"`: "would override them",
		withEtcd + `; etcd_nodes.etcd-1.labels: {a: b}`:                                                              "no Node of the cluster",
		kubespray + `; workers.w-1.labels: {a: b}`:                                                                   "set node_labels in the inventory",
		kubespray + `; kubelet_configuration.maxPods: 1`:                                                             "set kubelet_config_extra_args",

		`kubelet_configuration.max_pods: 50`:                           "write maxPods",
		`kubelet_configuration.maxPods: 1.5`:                           "not a whole number",
		`kubelet_configuration.imageMinimumGCAge: 2d`:                  "no unit above the hour",
		`kubelet_configuration.kind: KubeProxyConfiguration`:           "write the fields of",
		`kubelet_configuration.authentication.x509.clientCAFile: /ca`:  "must name /etc/kubernetes/pki/ca.crt",
		`kubelet_configuration.clusterDomain: k8s.example`:             "set cluster_domain",
		`kubelet_configuration.staticPodPath: /srv`:                    "the control plane's pods",
		`kubelet_configuration.rotateCertificates: true`:               "would be overridden",
		`kubelet_configuration.serverTLSBootstrap: true`:               "set deliver_ca_keys",
		`kubelet_configuration.containerRuntimeEndpoint: /s`:           "set criSocket",
		`kubelet_configuration: "maxPods: 50"`:                         "an object in braces",
		`kube_proxy_configuration.mode: IPVS`:                          "use one of iptables",
		`kube_proxy_configuration.mode: ipvs; CC.proxy.disabled: true`: "turns kube-proxy off",
		`kube_proxy_configuration.clientConnection.kubeconfig: /k`:     "no such file",

		`service_account_issuer: oidc.example.com`:                                            "does not begin with https://",
		`service_account_issuer: "https://oidc.example.com/?a=b"`:                             "without a login, a query",
		`service_account_issuer: "https://oidc.example.com/.well-known/openid-configuration"`: "the URL of a document",
		`other_service_account_issuers: ["a b"]`:                                              "is not an issuer",
		withIssuer + `; CC.apiServer.extraArgs: [{name: service-account-issuer, value: a}]`:   "name further issuers in",
		withIssuer + `; other_service_account_issuers: [a, b, c]; ` + kubespray:               "four issuers",
	} {
		for _, revision := range []string{"files_revision: 2", "files_revision: 1; init_node: null"} {
			_, err := Render(settings(change, revision))
			fixture.Refused(t, err, phrase)
		}
	}
}

const tuned = withPool + `; kubelet_extra_args: {v: "2", node-labels: all=yes}; NR.taints: [{key: shared, effect: NoSchedule}]; ` +
	`workers.w-1.kubelet_extra_args: {v: null, node-ip: 192.0.2.99}; workers.w-1.labels: {b: 2, " a": "1 "}; workers.w-1.taints: []; ` +
	`worker_pools.pool.labels: {topology.kubernetes.io/zone: z}; worker_pools.pool.taints: [{key: gpu, value: null, effect: NoExecute}]`

func TestANodesOwnSettingsAreItsAlone(t *testing.T) {
	files := mustRender(t, tuned)
	for node, want := range map[string]string{
		"w-1":  `[all=yes,a=1,b=2] [] [192.0.2.99] []`,
		"pool": `[all=yes,topology.kubernetes.io/zone=z] [2] [] [{"effect": "NoExecute", "key": "gpu"}]`,
		"cp-2": `[all=yes] [2] [192.0.2.12] [{"effect": "NoSchedule", "key": "shared"}]`,
	} {
		registration := files.own(node).Get("nodeRegistration")
		flags := registration.Get("kubeletExtraArgs")
		fixture.Equal(t, node, fmt.Sprint(valuesOf(flags, LabelsFlag), " ", valuesOf(flags, "v"), " ", valuesOf(flags, "node-ip"), " ", show(registration.Get("taints"))), want)
	}
	fixture.Says(t, files.Nodes.Get("w-1", "script").Text(), "addresses='192.0.2.99'")
	v := newValidator(t)
	fixture.OK(t, v.validate(files, "w-1"))
	fixture.OK(t, v.validate(files, "pool"))
}

func TestALaterSettingThatIsUnknownTakesNothingBack(t *testing.T) {
	for _, change := range []string{tuned, expand("api: service-account-issuer=a v=2"), withEtcd + "; kubelet_configuration.maxPods: 50; kube_proxy_configuration.mode: ipvs", withIssuer + "; etcd_endpoints: [e]", withIssuer + "; " + kubespray} {
		fixture.Property(t, func(t *rapid.T) {
			whole := settings(change)
			partial := hide(t, whole)
			planned, err := Render(partial)
			fixture.OK(t, err)
			applied := fixture.Must(Render(whole))
			pairs := [][2]input.Value{{planned.InventoryVars, applied.InventoryVars}, {planned.IssuerFlags, applied.IssuerFlags}, {tokenIssuerOf(partial), tokenIssuerOf(whole)}}
			for _, name := range planned.Nodes.Names() {
				for _, file := range []string{"documents", "script"} {
					pairs = append(pairs, [2]input.Value{planned.Nodes.Get(name, file), applied.Nodes.Get(name, file)})
				}
			}
			for _, pair := range pairs {
				if pair[0].IsWhollyKnown() {
					fixture.Equal(t, show(partial), show(pair[0]), show(pair[1]))
				}
			}
		})
	}
}

func TestKubesprayIsToldWhatTheCertificatesSay(t *testing.T) {
	for change, phrases := range map[string][]string{
		`endpoint: "[FD00::A]:443"; service_cidrs: ["10.1.0.1/16, FD01::/108"]; cluster_domain: K8s.Example.`: {
			`"loadbalancer_apiserver": {"address": "fd00::a", "port": 443}`, `"ipv6_stack": true`, `"kube_service_addresses": "10.1.0.0/16"`,
			`"kube_service_addresses_ipv6": "fd01::/108"`, `"dns_domain": "k8s.example"`, `"kubelet_rotate_certificates": false`, `"kubeadm_certificate_key": ""`,
			`"etcd_secret_changed": false`,
		},
		`endpoint: "localhost:8443"; api_port: 8443`: {`"loadbalancer_apiserver_port": 8443`, `"loadbalancer_apiserver_localhost": true`, `"kube_apiserver_port": 8443`},
		`deliver_ca_keys: true`:                      {`{"cluster-signing-cert-file": "/etc/kubernetes/ssl/ca-signing.crt"}`, `"kubelet_rotate_certificates": true`},
		withIssuer + `; other_service_account_issuers: [old]`: {
			`"service-account-issuer": "https://oidc.example.com/prod/"`, `"service-account_issuer": "https://kubernetes.default.svc.cluster.local"`, `"service_account-issuer": "old"`,
		},
	} {
		fixture.Says(t, show(mustRender(t, kubespray, change).InventoryVars), phrases...)
	}
	fixture.Omits(t, show(mustRender(t, kubespray, "endpoint: localhost").InventoryVars), `"loadbalancer_apiserver"`, "apiserver_loadbalancer_domain_name")
}

// sample is a value of a schema's form, with every field.
func sample(form schema) input.Value {
	switch {
	case form.kind == input.KindList:
		return input.ListValue(sample(*form.each))
	case form.each != nil:
		return input.MapValue(input.Fields{"key": sample(*form.each)})
	case form.kind == input.KindMap:
		all := input.Fields{}
		for name, member := range form.fields {
			all[name] = sample(member)
		}
		return input.MapValue(all)
	}
	// The text is a duration, and as good as any other.
	return map[input.Kind]input.Value{input.KindText: input.TextValue("1s"), input.KindNumber: parse("1"), input.KindBool: input.BoolValue(true)}[form.kind]
}

func TestKubeadmReadsEveryFieldOfTheComponentsAsWeDo(t *testing.T) {
	t.Parallel()
	v, files := newValidator(t), mustRender(t)
	validate := func(document input.Value) error {
		files.Cluster = document
		return v.validate(files, "w-1")
	}
	// show writes a Number's text as it is, which gives the file a further document.
	with := func(kind componentKind, document input.Value) error {
		return validate(input.NumberValue(show(mustRender(t).Cluster) + "\n---\n# YAML\n" + show(kind.on(document))))
	}
	fixture.OK(t, with(kubeletKind, sample(kubeletSchema()).With(input.Value{}, "registerWithTaints").With(input.Value{}, "reservedMemory")))
	fixture.OK(t, with(proxyKind, sample(proxySchema())))
	fixture.Refused(t, with(kubeletKind, parse("maxPods: many")), "maxPods")
	fixture.Refused(t, with(proxyKind, parse("modus: ipvs")), "unknown field")
}

// The kubelet checks its flags, and then gives up on a configuration file that does not exist.
func TestTheKubeletAgreesOnWhichLabelsItMaySet(t *testing.T) {
	t.Parallel()
	for _, label := range []string{
		"tier=a", "example.com/tier=", "node.kubernetes.io/pool=a", "a.kubelet.kubernetes.io/b=c", "topology.kubernetes.io/zone=a", "notkubernetes.io/a=b", "kubernetes.io=a",
		"node-role.kubernetes.io/worker=", "kubernetes.io/role=a", "a.k8s.io/b=c", "xnode.kubernetes.io/a=b", "Example.com/a=b", "a/b/c=d", "a=-b", "a=" + strings.Repeat("b", 64),
	} {
		key, value, _ := strings.Cut(label, "=")
		_, err := Render(settings().With(input.MapValue(input.Fields{key: input.TextValue(value)}), "workers", "w-1", "labels"))
		said, _ := exec.CommandContext(t.Context(), fixture.Program(t, "kubelet"), "--node-labels="+label, "--config="+t.TempDir()+"/none").CombinedOutput()
		fixture.Says(t, string(said), map[bool]string{true: "failed to load kubelet config file", false: "failed to validate kubelet flags"}[err == nil])
	}
}
