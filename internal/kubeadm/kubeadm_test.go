package kubeadm

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// harmfulSettings pass `kubeadm config validate` in revision 1, and yet do not do what they say.
// Each has the phrase that its message must hold.
func harmfulSettings() map[string]string {
	return map[string]string{
		`CC.apiServer.certSANs: [lb.example.com]`:                                  "cluster_configuration.apiServer.certSANs: it would reach neither kubeadm nor the certificates; move the names to extra_sans",
		`CC.controlPlaneEndpoint: "api.example.com:443"`:                           "set endpoint",
		`CC.clusterName: other`:                                                    "set cluster_name",
		`CC.networking.serviceSubnet: 10.43.0.0/16`:                                "set service_cidrs",
		`CC.networking.dnsDomain: k8s.example`:                                     "set cluster_domain",
		`CC.networking.podSubnet: 10.1.0.0/16; pod_cidrs: [10.2.0.0/16]`:           "override pod_cidrs",
		`CC.kubernetesVersion: v1.34.1`:                                            "override kubernetes_version",
		`CC.apiVersion: kubeadm.k8s.io/v1beta3`:                                    "as kubeadm.k8s.io/v1beta4 has them",
		`CC.kind: InitConfiguration`:                                               "only a ClusterConfiguration's fields",
		`CC.certificatesDir: /srv/pki`:                                             "would make its own",
		`CC.etcd.local.peerCertSANs: [etcd.example.com]`:                           "addresses in control_planes",
		`CC.etcd.external: {endpoints: []}`:                                        "list an etcd that others run in etcd_endpoints",
		`CC.apiServer.extraArgs: [{name: client-ca-file, value: /srv/ca.crt}]`:     "must name /etc/kubernetes/pki/ca.crt",
		`CC.apiServer.extraArgs: [{name: service-account-key-file, value: /k}]`:    "must name /etc/kubernetes/pki/sa.pub",
		`CC.etcd.local.extraArgs: [{name: peer-key-file, value: /k}]`:              "must name /etc/kubernetes/pki/etcd/peer.key",
		`CC.apiServer.extraArgs: [{name: secure-port, value: "443"}]`:              "use api_port",
		`CC.apiServer.extraArgs: [{name: advertise-address, value: 192.0.2.1}]`:    "use the addresses in control_planes",
		`CC.apiServer.extraArgs: [{name: requestheader-allowed-names, value: me}]`: "add front-proxy-client",
		`CC.scheduler.extraArgs: [{name: --v, value: "2"}]`:                        "without dashes",
		`CC.scheduler.extraVolumes: [{name: a, hostPath: /a}]`:                     "extraVolumes[0].mountPath: it is missing",
		`CC.scheduler.extraEnvs: [{name: A, valueFrom: {secretKeyRef: {key: a}}}]`: "refuses a static pod",
		`CC.controllerManager.extraArgs: [{name: cluster-signing-cert-file, value: /etc/kubernetes/pki/ca.crt}]; deliver_ca_keys: true`: "ca-signing.crt",

		`NR.kubeletExtraArgs: [{name: v, value: "2"}]`:                          "move the flags to kubelet_extra_args",
		`NR.kubeletExtraArgs: {v: "2"}`:                                         "move the flags to kubelet_extra_args",
		`NR.name: node`:                                                         "name the nodes in control_planes and workers",
		`NR.taints: [{key: a, effect: noschedule}]`:                             "use one of NoSchedule",
		`kubelet_extra_args.hostname-override: node`:                            "the names in control_planes and workers",
		`kubelet_extra_args.tls-cert-file: /k`:                                  "must name /etc/kubernetes/pki/kubelet.crt",
		`kubelet_extra_args.node-labels: "a=b, c=d"`:                            "split the value",
		`kubelet_extra_args.node-labels: "a=b,node-role.kubernetes.io/worker="`: "may not set",
		`NR.taints: [{key: "a b", effect: NoSchedule}]`:                         "is not a key",
		`kubelet_extra_args.--max-pods: "50"`:                                   "without dashes",

		`api_port: 0`:                    "from 1 to 65535",
		`service_cidrs: []`:              "the list is empty",
		`service_cidrs: [010.96.0.0/12]`: `write "10.96.0.0/12"`,
		`cluster_domain: ""`:             "not a DNS domain",
		`workers.W-2: {}`:                `use "w-2"`,
		`issue_on_node: true; workers.w-1.addresses: [192.0.2.256]`:                         "not a valid IP address",
		`issue_on_node: true; control_planes.cp-2.addresses: [192.0.2.12, cp2.example.com]`: "move the others to extra_sans",
	}
}

// unheardOfSettings are mistakes unless a later kubeadm knows them.
func unheardOfSettings() map[string]string {
	return map[string]string{
		`CC.apiServer.certSans: [a]`:              "write certSANs",
		`NR.cri_socket: /run/crio.sock`:           "write criSocket",
		`CC.dns.replicas: 3`:                      "use one of disabled, imageRepository, imageTag",
		`CC.featureGates.SidecarContainers: true`: "feature-gates flag",
	}
}

// fatalSettings stop kubeadm in revision 1 and 2 alike.
func fatalSettings() map[string]string {
	return map[string]string{
		`service_cidrs: ["fd01::/64"]`:                                                `such as "fd01::/108"`,
		`service_cidrs: [10.0.0.0/11]`:                                                "use /12 or a longer prefix",
		`service_cidrs: [10.0.0.0/29]`:                                                "use /28 or a shorter prefix",
		`service_cidrs: [banana]; issue_on_node: true`:                                `service_cidrs: "banana" is not a range`,
		`service_cidrs: [10.1.0.0/16, 10.2.0.0/16]`:                                   "a second range of the same family",
		`pod_cidrs: [10.244.0.0]`:                                                     "10.244.0.0/16",
		`pod_cidrs: [10.244.0.0/25]`:                                                  "from /8 to /24, or set node-cidr-mask-size-ipv4",
		`pod_cidrs: ["fd02::/47"]`:                                                    "from /48 to /64",
		`CC.networking.podSubnet: "10.1.0.0/16, fd02::/56"`:                           "networking.podSubnet",
		`api_port: 70000; issue_on_node: true`:                                        `api_port: "70000" is not a port`,
		`api_port: 6443.5`:                                                            "a whole number",
		`cluster_domain: a_b`:                                                         "not a DNS domain",
		`kubernetes_version: "1.34"`:                                                  "a whole version",
		`kubernetes_version: v1.29.0`:                                                 "1.30 or later",
		`kubernetes_version: stable-next`:                                             "a label such as",
		`workers.w_2: {}`:                                                             "not a valid node name",
		`CC.apiServer.extraArgs: {v: "2"}`:                                            `such as [{ name = "v", value = "2" }]`,
		`CC.apiServer.extraArgs: [{value: "2"}]`:                                      "has no name",
		`CC.dns.disabled: maybe`:                                                      "true or false",
		`CC.imageRepository: "https://registry.example.com"`:                          "without a scheme",
		`CC.certificateValidityPeriod: 365d`:                                          "8760h",
		`CC.encryptionAlgorithm: rsa-2048`:                                            "RSA-2048",
		`CC.etcd.local.dataDir: etcd`:                                                 "begin it with a slash",
		`CC.etcd.local.serverCertSANs: [Etcd]; issue_on_node: true`:                   "in lower case",
		`CC.featureGates.EtcdLearnerMode: true`:                                       "after 1.32",
		`NR.imagePullPolicy: always`:                                                  "Always",
		`NR.criSocket: "unixgram:///run/c.sock"`:                                      "is not a socket",
		`NR.taints: ["a=b:NoSchedule"]`:                                               "an object",
		`key_algorithm: ecdsa-p384; issue_on_node: true; kubernetes_version: v1.32.0`: "only from 1.34",
		`pod_cidrs: [10.1.0.0/16]; CC.controllerManager.extraArgs: [{name: node-cidr-mask-size-ipv4, value: /24}]`: "not a whole number",
	}
}

// fatalAtBootSettings pass `kubeadm config validate`, which sees one node and starts nothing.
func fatalAtBootSettings() map[string]string {
	return map[string]string{
		`control_planes: {cp-1: {addresses: ["fd00::11"]}, cp-2: {addresses: ["FD00:0::11"]}}`: `"cp-1" has the same first address, fd00::11`,
		`control_planes.cp-1.addresses: ["fe80::1"]`:                                           "cannot advertise",
	}
}

// soundSettings are accepted without a word.
func soundSettings() []string {
	return slices.DeleteFunc(releasedSettings(), func(change string) bool {
		return strings.HasPrefix(change, "CC.etcd.external") || strings.Contains(change, "pod_cidrs: [10.0.0.0/8") || strings.HasPrefix(change, `pod_cidrs: ["fd02::/104"]`)
	})
}

// releasedSettings are those whose files TestNoRevisionChanges pins. The list never changes.
func releasedSettings() []string {
	return []string{
		"", withPool, `issue_on_node: true; key_algorithm: " ecdsa-p384"`, `init_node: null`, `endpoint: "https://[FD00::A]:443/"`, `api_port: 443`,
		`extra_sans: ["*.example.com, Bücher.example", null]`, `cluster_domain: K8s.Example.`, `workers.w-2: {}`, `workers.w-1.addresses: [w1.example.com]`,
		`service_cidrs: ["10.0.0.0/28 fd01::/108"]; pod_cidrs: [10.0.0.0/8, "fd02::/64"]`, `pod_cidrs: [""]`,
		`pod_cidrs: [10.1.0.0/26]; CC.controllerManager.extraArgs: [{name: allocate-node-cidrs, value: "false"}]`,
		`pod_cidrs: ["fd02::/104"]; CC.controllerManager.extraArgs: [{name: node-cidr-mask-size-ipv6, value: "120"}]`,
		`CC.controlPlaneEndpoint: API.example.com; CC.certificatesDir: /etc/kubernetes/pki/; CC.kubernetesVersion: 1.34.3; CC.networking.dnsDomain: cluster.local`,
		`CC.apiServer.certSANs: [LB.example.com, api.example.com]; extra_sans: [lb.example.com]`,
		`CC.apiServer.extraArgs: [{name: service-account-key-file, value: /k}, {name: service-account-key-file, value: /etc/kubernetes/pki/sa.pub}, {name: secure-port, value: "6443"}]`,
		`CC.apiServer.extraVolumes: [{name: audit, hostPath: /a, mountPath: /a, readOnly: true, pathType: File}]; CC.dns: {disabled: true, imageTag: v1}; CC.proxy.disabled: true`,
		`CC.scheduler.extraEnvs: [{name: A, value: b}, {name: B, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1}}}]`,
		`CC.controllerManager.extraArgs: [{name: cluster-signing-key-file, value: /k}]; deliver_ca_keys: false; issue_on_node: false`,
		`CC.imageRepository: "Registry.example.com:5000/a/b_c"; CC.certificateValidityPeriod: 720h; CC.caCertificateValidityPeriod: null; CC.featureGates.NodeLocalCRISocket: false`,
		`CC.etcd.external: {endpoints: ["https://e:2379"], caFile: /c, certFile: /d, keyFile: /k}`,
		`CC.etcd.local: {dataDir: /srv/etcd, serverCertSANs: ["*.example.com", "fd00::1"]}; issue_on_node: true`,
		`NR.criSocket: /run/crio/crio.sock; NR.taints: [{key: a, effect: NoExecute, timeAdded: "2030-01-01T00:00:00Z"}]; NR.imagePullSerial: false; NR.ignorePreflightErrors: [Swap]`,
		`kubelet_extra_args: {max-pods: 50, tls-cert-file: null, node-ip: "::"}`,
	}
}

func TestEveryRevisionRefusesEachFault(t *testing.T) {
	for _, class := range []map[string]string{harmfulSettings(), unheardOfSettings(), fatalSettings(), fatalAtBootSettings()} {
		for change, phrase := range class {
			t.Run(change, func(t *testing.T) {
				for _, cluster := range []string{"", "init_node: null", "files_revision: 1", "files_revision: 1; init_node: null"} {
					_, err := Render(settings(change, cluster))
					fixture.Refused(t, err, phrase)
				}
			})
		}
	}
}

func TestAFieldThatNoLaterReleaseBringsIsRefusedAsSuch(t *testing.T) {
	for change, phrase := range map[string]string{
		`CC.apiServer.timeoutForControlPlane: 8m`:                "belongs to v1beta3",
		`CC.apiServer.extraArgs: {v: "2"}`:                       "v1beta3 had a map",
		`CC.dns.type: CoreDNS`:                                   "belongs to v1beta2",
		`CC.apiServerCertSANs: [a]`:                              "move the names to extra_sans",
		`CC.timeouts.controlPlaneComponentHealthCheck: 8m`:       "a node's own document",
		`CC.featureGates.IPv6DualStack: true`:                    "an earlier release",
		`CC.featureGates.UpgradeAddonsBeforeControlPlane: false`: "after 1.30",
		`kube_proxy_configuration.udpIdleTimeout: 250ms`:         "an earlier release",
	} {
		for _, version := range []string{"null", "v1.34.3", "v1.36.0"} {
			_, err := Render(settings(change, "kubernetes_version: "+version))
			fixture.Refused(t, err, phrase)
			fixture.Omits(t, err.Error(), "later release")
		}
	}
}

func TestSoundSettingsPassInSilence(t *testing.T) {
	for _, change := range soundSettings() {
		for _, revision := range []string{"files_revision: 1", "files_revision: 2"} {
			fixture.Equal(t, change, mustRender(t, change, revision).Warnings, nil)
		}
	}
}

func TestALaterKubeadmMayKnowMore(t *testing.T) {
	for change, phrase := range unheardOfSettings() {
		for _, version := range []string{"v1.35.0", "stable-1.36", "UNKNOWN"} {
			fixture.Says(t, strings.Join(mustRender(t, change, "kubernetes_version: "+version).Warnings, "\n"), "passed on unchecked", phrase)
		}
	}
	fixture.Equal(t, "the field", show(mustRender(t, "CC.later: [1]; kubernetes_version: v1.35.0").Cluster.Get("later")), "[1]")
}

func TestTheFunctionsOwnArgumentIsChecked(t *testing.T) {
	for change, phrase := range map[string]string{
		`files_revision: null`:           "files_revision: it is required",
		`files_revision: 3`:              "revisions 1 to 2",
		`extra_san: []`:                  "there is no such attribute; write extra_sans",
		`workers.w-1.addresses: a`:       `workers["w-1"].addresses: it must be a list`,
		`workers.cp-1: {}`:               "a name of its own",
		`worker_pools.pool: {}`:          "give both",
		`init_node: w-1`:                 "one of control_planes",
		`endpoint: "http://example.com"`: "write https://",
		`extra_sans: [10.0.0.0/8]`:       "is a range",
	} {
		_, err := Render(settings("files_revision: 1; init_node: null", change))
		fixture.Refused(t, err, phrase)
	}
}

func TestMessagesAreFewAndHoldNoFlagsValue(t *testing.T) {
	changes := []string{`CC.apiServer.extraArgs: [{name: "a b", value: hush}, {name: v, value: [hush]}]`, `CC.imageRepository: "me:hush@example.com"`}
	for i := range 1000 {
		changes = append(changes, fmt.Sprintf("workers.w_%d: {}", i))
	}
	_, err := Render(settings(changes...))
	fixture.Refused(t, err, "extraArgs[0]", "extraArgs[1].value", "imageRepository", "and 993 more")
	fixture.Omits(t, err.Error(), "hush")
}

func TestWhatRevision2Writes(t *testing.T) {
	const nodeIP = `kubelet_extra_args: {tls-cert-file: null, tls-private-key-file: null, rotate-certificates: null}; workers.w-1.addresses: `
	onlyFlag := func(value string) string { return `[{"name": "node-ip", "value": "` + value + `"}]` }
	for _, c := range []struct{ change, path, want string }{
		{nodeIP + `[192.0.2.21, w1.example.com, 192.0.2.22, "::1", "FD00:0::21", "fd00::22"]`, "nodeRegistration.kubeletExtraArgs", onlyFlag("192.0.2.21,fd00::21")},
		{nodeIP + `["[fd00::21], 192.0.2.21"]`, "nodeRegistration.kubeletExtraArgs", onlyFlag("fd00::21,192.0.2.21")},
		{nodeIP + `[192.0.2.21, 192.0.2.22]`, "nodeRegistration.kubeletExtraArgs", onlyFlag("192.0.2.21")},
		{nodeIP + `[w1.example.com, 192.0.2.21, "fd00::21"]`, "nodeRegistration.kubeletExtraArgs", "[]"},
		{nodeIP + `[192.0.2.21]; kubelet_extra_args.node-ip: "::"`, "nodeRegistration.kubeletExtraArgs", onlyFlag("::")},
		{`NR.ignorePreflightErrors: [Swap, All]`, "nodeRegistration.ignorePreflightErrors", `["all"]`},
		{`CC.scheduler.extraArgs: [null, {name: v, value: 2}]`, "scheduler.extraArgs", `[{"name": "v", "value": "2"}]`},
		{`CC.dns: {disabled: "true", imageTag: null}`, "dns", `{"disabled": true}`},
		{`cluster_domain: "\uFEFFBücher.example."; service_cidrs: [10.96.0.1/12, "FD01:0::/108", 10.96.0.0/12]`, "networking", `{"dnsDomain": "xn--bcher-kva.example", "serviceSubnet": "10.96.0.0/12,fd01::/108"}`},
		{``, "encryptionAlgorithm", "null"},
		{`deliver_ca_keys: true`, "encryptionAlgorithm", `"ECDSA-P256"`},
		{`deliver_ca_keys: true; key_algorithm: ecdsa-p384`, "encryptionAlgorithm", `"ECDSA-P384"`},
		{`deliver_ca_keys: true; key_algorithm: ecdsa-p384; kubernetes_version: null`, "encryptionAlgorithm", `"ECDSA-P256"`},
		{`init_node: null`, "controlPlaneEndpoint", `"api.example.com:6443"`},
	} {
		files := mustRender(t, c.change)
		document := files.Cluster
		if strings.HasPrefix(c.path, "nodeRegistration") {
			document = files.own("w-1")
		}
		fixture.Equal(t, c.change, show(document.Get(splitPath(c.path)...)), c.want)
	}
	both := mustRender(t, `control_planes.cp-1.addresses: [192.0.2.11, "fd00::11"]`).own("cp-1")
	fixture.Says(t, show(both), `"advertiseAddress": "192.0.2.11"`, `"192.0.2.11,fd00::11"`)
}

// A released revision is someone's user-data. If this fails, make the change in a new one.
func TestNoRevisionChanges(t *testing.T) {
	for revision, want := range map[int]string{1: "b36c6cd582b372de", 2: "b44ad182250b2692"} {
		hash := sha256.New()
		for _, change := range releasedSettings() {
			_, files := renderAnyway(change, fmt.Sprint("files_revision: ", revision))
			_, _ = fmt.Fprintln(hash, show(files.Nodes))
		}
		fixture.Equal(t, fmt.Sprint("the digest of revision ", revision), fmt.Sprintf("%.8x", hash.Sum(nil)), want)

		// Hosts of etcd came later, and have the same files in both.
		host := sha256.Sum256([]byte(show(mustRender(t, withEtcd, fmt.Sprint("files_revision: ", revision)).Nodes.Get("etcd-2"))))
		fixture.Equal(t, fmt.Sprint("the digest of an etcd host in revision ", revision), fmt.Sprintf("%.8x", host), "1a8cb437b8bfe47c")
	}
}

func TestAnUnknownSettingLeavesOtherNodesKnown(t *testing.T) {
	for change, want := range map[string]string{
		`workers.w-2.addresses: [UNKNOWN]`:           "w-2",
		`workers.w-2: UNKNOWN`:                       "w-2",
		`control_planes.cp-3.addresses: UNKNOWN`:     "cp-3",
		`worker_pools.pool.token: UNKNOWN`:           "pool",
		`ca_cert_hashes: [UNKNOWN]`:                  "pool",
		`extra_sans: [UNKNOWN]`:                      "cp-1",
		`cluster_configuration: UNKNOWN`:             "cp-1",
		`CC.apiServer.extraArgs: [UNKNOWN]`:          "cp-1",
		`pod_cidrs: UNKNOWN; key_algorithm: UNKNOWN`: "cp-1",
		`api_port: UNKNOWN`:                          "cp-1 cp-2",
		`init_node: UNKNOWN`:                         "cp-1 cp-2",
		`kubelet_extra_args.v: UNKNOWN`:              "cp-1 cp-2 pool w-1",
	} {
		for _, revision := range []string{"files_revision: 1", "files_revision: 2"} {
			files, before := mustRender(t, withPool, revision, change), mustRender(t, withPool, revision)
			var pending []string
			for _, name := range files.Nodes.Names() {
				if node := files.Nodes.Get(name); node.IsWhollyKnown() {
					fixture.Equal(t, change+": "+name, show(node), show(before.Nodes.Get(name)))
				} else {
					pending = append(pending, name)
				}
			}
			fixture.Equal(t, change, strings.Join(pending, " "), want)
		}
	}
}

// hide makes one part of a value unknown.
func hide(t *rapid.T, v input.Value) input.Value {
	switch deeper := rapid.IntRange(0, 5).Draw(t, "deeper") > 0; {
	case deeper && len(v.Fields()) > 0:
		name := rapid.SampledFrom(v.Names()).Draw(t, "field")
		return v.With(hide(t, v.Fields()[name]), name)
	case deeper && len(v.Items()) > 0:
		copied, at := concat(nil, v), rapid.IntRange(0, len(v.Items())-1).Draw(t, "item")
		copied.Items()[at] = hide(t, v.Items()[at])
		return copied
	}
	return input.UnknownValue()
}

// Terraform fails an apply that does not give what its plan knew.
func TestAPlanSaysNothingThatItsApplyTakesBack(t *testing.T) {
	for _, change := range soundSettings() {
		fixture.Property(t, func(t *rapid.T) {
			whole := settings(change, fmt.Sprint("files_revision: ", rapid.IntRange(1, LatestRevision).Draw(t, "revision")))
			partial := hide(t, whole)
			planned, err := Render(partial)
			if err != nil {
				t.Fatalf("%s: %v", show(partial), err)
			}
			applied := fixture.Must(Render(whole))
			for _, name := range planned.Nodes.Names() {
				for _, file := range []string{"documents", "script"} {
					if value := planned.Nodes.Get(name, file); value.IsWhollyKnown() {
						fixture.Equal(t, show(partial), show(value), show(applied.Nodes.Get(name, file)))
					}
				}
			}
		})
	}
}

func BenchmarkRender(b *testing.B) {
	for _, workers := range []int{100, 1000} {
		all := input.Fields{}
		for i := range workers {
			all[fmt.Sprint("w-", i)] = parse(fmt.Sprintf("addresses: [10.1.%d.%d]", i/250, i%250+1))
		}
		given := settings().With(input.MapValue(all), "workers")
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			for b.Loop() {
				fixture.Must(Render(given))
			}
		})
	}
}
