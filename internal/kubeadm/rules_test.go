package kubeadm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// expand turns "api: a=1 b=2", and the like for the other components, into a change of settings.
func expand(changes string) string {
	fields := map[string]string{"api": "apiServer", "manager": "controllerManager", "scheduler": "scheduler", "etcd": "etcd.local"}
	all := strings.Split(changes, "; ")
	for i, change := range all {
		component, flags, _ := strings.Cut(change, ": ")
		if field, isPod := fields[component]; isPod {
			var items []string
			for flag := range strings.FieldsSeq(flags) {
				name, value, _ := strings.Cut(flag, "=")
				items = append(items, fmt.Sprintf("{name: %q, value: %q}", name, value))
			}
			all[i] = "CC." + field + ".extraArgs: [" + strings.Join(items, ", ") + "]"
		}
	}
	return strings.ReplaceAll(strings.Join(all, "; "), "KC.", userKubelet+".")
}

const (
	mounted  = "/etc/kubernetes/pki/"
	rsaSuite = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
	oidc     = "oidc-issuer-url=https://id.example.com oidc-client-id=k"
	onlyCP1  = "control_planes: {cp-1: {addresses: [192.0.2.11]}}"
)

// ruleCase is settings that a rule refuses, a phrase of its message, and the nearest settings that are sound.
type ruleCase struct{ faulty, phrase, sound string }

func networkCases() []ruleCase {
	return []ruleCase{
		{`workers.w-2.addresses: [192.0.2.21]`, `workers["w-2"].addresses: "w-1" has the same first address`, `workers.w-2.addresses: [192.0.2.22, 192.0.2.21]`},
		{`workers.w-1.addresses: [192.0.2.11]`, `"cp-1" has the same`, `workers.w-1: {addresses: [192.0.2.11], kubelet_extra_args: {node-ip: null}}`},
		{withEtcd + `; workers.w-1.addresses: [192.0.2.5]`, `"etcd-1" has the same`, withEtcd},
		{`workers.w-1.addresses: [192.0.2.21, "fd00::1"]; workers.w-2.addresses: [192.0.2.22, "FD00::1"]`, "would report fd00::1", `workers.w-1.addresses: [192.0.2.21, "fd00::1"]`},
		{`kubelet_extra_args.node-ip: 192.0.2.99`, "also in node-ip", `kubelet_extra_args.node-ip: "::"`},
		{kubespray + `; workers.w-2.addresses: [192.0.2.21]`, "the same first address", kubespray},
		{`control_planes.cp-2.addresses: ["fd00::12"]`, "service_cidrs: the API server on cp-2 would exit", `control_planes.cp-2.addresses: ["fd00::12"]; api: endpoint-reconciler-type=none`},
		{`control_planes: {cp-1: {addresses: ["fd00::11"]}}`, `"fd00:96::/108"`, `control_planes: {cp-1: {addresses: ["fd00::11"]}}; service_cidrs: ["fd00:96::/108"]`},
		{`pod_cidrs: [10.100.0.0/16]`, "pod_cidrs: 10.100.0.0/16 overlaps the service range 10.96.0.0/12", `pod_cidrs: [10.112.0.0/16]`},
		{`CC.networking.podSubnet: 10.96.0.0/12`, "podSubnet: 10.96.0.0/12 overlaps", `CC.networking.podSubnet: 10.80.0.0/12`},
		{`manager: cluster-cidr=10.96.0.0/16`, "overlaps", `manager: cluster-cidr=10.1.0.0/16 allocate-node-cidrs=true`},
		{`api_port: 2379`, "etcd listens on 2379", withEtcd + `; api_port: 2379`},
		{`api_port: 10250`, "kubelet listens", `api_port: 10250; KC.port: 10251`},
		{`manager: allocate-node-cidrs=true`, "set pod_cidrs", `manager: allocate-node-cidrs=false`},
		{`pod_cidrs: [10.1.0.0/16, "fd02::/56"]; manager: node-cidr-mask-size=25`, "only with one IP family", `pod_cidrs: [10.1.0.0/16]; manager: node-cidr-mask-size=25`},
		{`pod_cidrs: [10.1.0.0/16]; manager: node-cidr-mask-size=15`, "from 16 to 32", ``},
		{`pod_cidrs: [10.1.0.0/16]; manager: node-cidr-mask-size-ipv6=64`, "this flag's family", `pod_cidrs: [10.1.0.0/16, "fd02::/104"]; manager: node-cidr-mask-size-ipv6=120`},
		{`workers.w-1.kubelet_extra_args.node-ip: "192.0.2.21,192.0.2.22"`, "an IPv4 and an IPv6", `workers.w-1.kubelet_extra_args.node-ip: "192.0.2.21,fd00::21"`},
		{`kubelet_extra_args.cluster-domain: k8s.example`, "set cluster_domain", `kubelet_extra_args.cluster-domain: k8s.example; cluster_domain: K8s.Example.`},
	}
}

func credentialCases() []ruleCase {
	return []ruleCase{
		{`api: client_ca_file=/ca`, "must name /etc/kubernetes/pki/ca.crt", `api: service-account_key-file=/k`},
		{`kubelet_extra_args.tls_cert_file: /k`, "must name", ``},
		{`manager: requestheader-allowed-names=me`, "add front-proxy-client", `api: requestheader-allowed-names=me requestheader-allowed-names=front-proxy-client`},
		{`api: authorization-mode=RBAC`, "list both", `api: authorization-mode=RBAC,Node`},
		{`api: authorization-mode=Node,rbac`, "write RBAC", `api: authorization-mode=AlwaysAllow`},
		{`api: kubelet-certificate-authority=` + mounted + `own.crt`, "must name /etc/kubernetes/pki/ca.crt", `api: kubelet-certificate-authority=` + mounted + `ca.crt`},
		{withPool + `; api: kubelet-certificate-authority=` + mounted + `ca.crt`, "signs its own", withPool + `; KC.serverTLSBootstrap: true; api: kubelet-certificate-authority=` + mounted + `ca.crt`},
		{`api: peer-ca-file=/ca`, "must name", `api: peer-ca-file=` + mounted + `ca.crt`},
		{`api: etcd-servers=https://etcd.example.com:2379`, "set etcd_endpoints", `api: etcd-servers=https://127.0.0.1:2379,https://192.0.2.12:2379,https://cp-1:2379`},
		{withPool + `; api: enable-bootstrap-token-auth=false`, "could not join", `api: enable-bootstrap-token-auth=false`},
		{withPool + `; api: anonymous-auth=false`, "could not join", withPool + `; api: anonymous-auth=true`},
		{`scheduler: master=https://127.0.0.1:6443`, "add it to extra_sans", `scheduler: master=https://127.0.0.1:6443; extra_sans: [127.0.0.1]`},
		{withPool + `; manager: controllers=*`, "add bootstrapsigner", withPool + `; manager: controllers=*,bootstrap-signer-controller,-ttl`},
		{`deliver_ca_keys: true; manager: controllers=*,-csrsigning`, "leave csrsigning on", `manager: controllers=*,-csrsigning`},
		{`manager: use-service-account-credentials=false`, "too few rights", `manager: use-service-account-credentials=true`},
		{`api: tls-cipher-suites=` + rsaSuite, "add TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", `key_algorithm: rsa-2048; api: tls-cipher-suites=` + rsaSuite},
		{`KC.tlsCipherSuites: [` + rsaSuite + `]`, "no suite fits", `KC.tlsCipherSuites: [` + rsaSuite + `]; KC.tlsMinVersion: VersionTLS13`},
		{`etcd: cipher-suites=` + rsaSuite, "no suite fits", `issue_on_node: true; CC.encryptionAlgorithm: RSA-2048; etcd: cipher-suites=` + rsaSuite},
		{`scheduler: tls-cipher-suites=TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305`, "HTTP/2 needs", `scheduler: tls-cipher-suites=TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305,` + rsaSuite},
		{`api: tls-cipher-suites=ECDHE-ECDSA-AES128-GCM-SHA256`, "give Go's names", ``},
		{`etcd: client-cert-allowed-hostname=localhost`, "has no host name", `etcd: client-cert-allowed-hostname=`},
		{`etcd: peer-cert-allowed-cn=cp-1`, `the member "cp-2"`, `etcd: peer-cert-allowed-cn=cp-1,cp-2`},
		{withEtcd + `; etcd: peer-cert-allowed-hostname=etcd.example.com`, `the member "etcd-1"`, withEtcd + `; etcd: peer-cert-allowed-hostname=localhost`},
		{`CC.etcd.local.extraEnvs: [{name: ETCD_PEER_CERT_ALLOWED_CN, value: etcd}]`, `extraEnvs[0]: etcd would turn away`, `CC.etcd.local.extraEnvs: [{name: GOGC, value: "50"}]`},
		{`etcd: listen-client-urls=http://0.0.0.0:2379`, "with TLS", `etcd: listen-client-urls=https://0.0.0.0:2379`},
		{onlyCP1 + `; etcd: advertise-client-urls=https://192.0.2.99:2379`, "no certificate of etcd's", onlyCP1 + `; etcd: advertise-client-urls=https://192.0.2.11:2379`},
		{`api: service-account-signing-endpoint=/s`, "no longer be signed", ``},
		{`api: tls-sni-cert-key=/c,/k:*.example.com`, "for api.example.com", `api: tls-sni-cert-key=/c,/k:public.example.com`},
		{`deliver_ca_keys: true; manager: cluster-signing-kubelet-serving-cert-file=/c`, "signs everything", `manager: cluster-signing-kubelet-serving-cert-file=/c; KC.serverTLSBootstrap: true`},
		{`etcd: config-file=/etcd.yaml`, "ignore every flag", ``},
		{`etcd: peer-client-cert-file=/c`, "must name /etc/kubernetes/pki/etcd/peer.crt", `etcd: peer-client-cert-file=` + mounted + `etcd/peer.crt`},
		{`kubelet_extra_args.config: /k.yaml`, "move the fields", `kubelet_extra_args.config: /var/lib/kubelet/config.yaml`},
		{`workers.w-1.kubelet_extra_args.cert-dir: /srv`, "/var/lib/kubelet/pki", `kubelet_extra_args.cert-dir: /var/lib/kubelet/pki/`},
		{`kubelet_extra_args.rotate-certificates: true`, "nothing would sign", `kubelet_extra_args.rotate-certificates: true; deliver_ca_keys: true`},
		{`kubelet_extra_args.pod-manifest-path: /srv`, "control plane's pods", `workers.w-1.kubelet_extra_args.pod-manifest-path: /srv`},
		{`CC.apiServer.extraVolumes: [{name: a, hostPath: /srv, mountPath: ` + mounted + `etcd}]`, "would not see /etc/kubernetes/pki/etcd/ca.crt", `CC.apiServer.extraVolumes: [{name: a, hostPath: /srv, mountPath: ` + mounted + `oidc}]`},
		{`CC.scheduler.extraVolumes: [{name: kubeconfig, hostPath: /a, mountPath: /a}]`, "would not see /etc/kubernetes/scheduler.conf", `CC.scheduler.extraVolumes: [{name: kubeconfig, hostPath: /etc/kubernetes, mountPath: /etc/kubernetes}]`},
		{`etcd: name=etcd`, "each needs its own", onlyCP1 + `; etcd: name=etcd`},
	}
}

// unprovenCases stop a component later than the tests run it.
func unprovenCases() []ruleCase {
	return []ruleCase{
		{`scheduler: leader-elect-renew-deadline=20s`, "by default 15s", `scheduler: leader-elect-renew-deadline=20s leader-elect-lease-duration=30s`},
		{`api: oidc-issuer-url=http://id.example.com oidc-client-id=k`, "https://", `api: ` + oidc},
		{`api: authorization-mode=Node,RBAC authorization-config=` + mounted + `a`, "exclude each other", `api: authorization-config=` + mounted + `a`},
		{`api: tls-min-version=1.2`, "VersionTLS12", `api: tls-min-version=VersionTLS12`},
		{`CC.apiServer.extraVolumes: [{name: Audit_Log, hostPath: /a, mountPath: /a}]`, "lower-case", ``},
		{`etcd: peer-cert-allowed-cn=cp-1,cp-2 peer-cert-allowed-hostname=localhost`, "exclude each other", ``},
		{`CC.etcd.local.extraEnvs: [{name: ETCD_SNAPSHOT_COUNT, value: "5"}]`, "also gets the flag snapshot-count", `CC.etcd.local.extraEnvs: [{name: ETCD_MAX_WALS, value: "5"}]`},
		{`KC.registerNode: false`, "wait in vain", `KC.registerNode: true`},
		{`KC.cgroupDriver: cgroup`, "use one of systemd", `KC.cgroupDriver: cgroupfs`},
		{`kubelet_extra_args.authorization-mode: RBAC`, "use one of Webhook", `kubelet_extra_args.authorization-mode: Webhook`},
		{`KC.cpuManagerPolicy: Static`, "use one of none, static", ``},
		{`KC.cpuManagerPolicy: static`, "set reservedSystemCPUs", `KC.cpuManagerPolicy: static; KC.kubeReserved: {cpu: 500m}`},
		{`KC.evictionSoft: {memory.available: 1Gi}`, "add it to evictionSoftGracePeriod", `KC.evictionSoft: {memory.available: 1Gi}; kubelet_extra_args.eviction-soft-grace-period: memory.available=1m`},
		{`KC.maxPods: -1; workers.w-1.kubelet_extra_args.max-pods: 5`, "too low", `KC.maxPods: -1; kubelet_extra_args.max-pods: 5`},
	}
}

// apiServerCases and kubeletCases are judged by the real programs too.
func apiServerCases() []ruleCase {
	return []ruleCase{
		{`api: audit-log-max-age=7`, "write audit-log-maxage", `api: audit-log-maxage=7`},
		{`api: insecure-port=0`, "an earlier release", ``},
		{`api: event-ttl=1d`, "no unit above the hour", `api: event_ttl=24h`},
		{`api: profiling=no`, "true or false", `api: profiling=False`},
		{`api: oidc-groups-claim=g`, "needs oidc-issuer-url", `api: oidc-groups-claim=g ` + oidc},
		{`api: authentication-config=` + mounted + `a ` + oidc, "exclude each other", `api: authentication-config=` + mounted + `a`},
		{`api: service-account-jwks-uri=http://a`, "https://", `api: service-account-jwks-uri=https://a`},
		{`api: authorization-mode=Node,RBAC,Node`, "is given twice", ``},
		{`api: authorization-mode=Node,RBAC,Webhook`, "needs authorization-webhook-config-file", `api: authorization-mode=Node,RBAC,Webhook authorization-webhook-config-file=` + mounted + `a`},
		{`api: authorization-mode=Node,RBAC,ABAC`, "needs authorization-policy-file", `api: authorization-mode=Node,RBAC,ABAC authorization-policy-file=` + mounted + `a`},
		{`api: authorization-webhook-config-file=` + mounted + `a`, "add Webhook", ``},
		{`api: authorization-policy-file=` + mounted + `a`, "add ABAC", ``},
		{`api: disable-admission-plugins=NodeRestriction`, "enable-admission-plugins too", `api: disable-admission-plugins=NodeRestriction enable-admission-plugins=PodSecurity`},
		{`api: service-account-max-token-expiration=59m`, "1h or more", `api: service-account-max-token-expiration=1h`},
		{`api: goaway-chance=0.1`, "from 0 to 0.02", `api: goaway-chance=0.02`},
		{`api: max-requests-inflight=-1`, "0 or more", `api: max-requests-inflight=0`},
		{`api: audit-log-path=- audit-log-format=JSON`, "use one of json", `api: audit-log-path=- audit-log-format=legacy`},
		{`api: audit-log-path=- audit-log-mode=async`, "use one of batch", `api: audit-log-path=- audit-log-mode=blocking-strict`},
		{`api: service-node-port-range=30000:32767`, "no range of ports", `api: service-node-port-range=80+1000`},
		{`api: service-node-port-range=30000-70000`, "no range of ports", `api: service-node-port-range=1-65535`},
	}
}

func kubeletCases() []ruleCase {
	return []ruleCase{
		{`KC.kubeAPIQPS: -1`, "0 or more", `KC.kubeAPIQPS: 0`},
		{`KC.readOnlyPort: 70000`, "to 65535", `KC.readOnlyPort: 0`},
		{`KC.oomScoreAdj: -1001`, "from -1000", `KC.oomScoreAdj: -1000`},
		{`KC.containerLogMaxFiles: 1`, "2 or more", `KC.containerLogMaxFiles: 2`},
		{`KC.maxParallelImagePulls: 0`, "1 or more", `KC.maxParallelImagePulls: 5`},
		{`KC.maxParallelImagePulls: 2; KC.serializeImagePulls: true`, "one image at a time", `KC.maxParallelImagePulls: 1; KC.serializeImagePulls: true`},
		{`KC.imageGCHighThresholdPercent: 101`, "to 100", `KC.imageGCHighThresholdPercent: 100`},
		{`KC.imageGCHighThresholdPercent: 80`, "imageGCLowThresholdPercent, by default 80, is not below", `KC.imageGCHighThresholdPercent: 80; KC.imageGCLowThresholdPercent: 79`},
		{`KC.imageMaximumGCAge: 2m`, "imageMinimumGCAge, by default 2m", `KC.imageMaximumGCAge: 0s`},
		{`KC.shutdownGracePeriod: 500ms`, "1s or more", `KC.shutdownGracePeriod: 0s`},
		{`KC.shutdownGracePeriodCriticalPods: 10s`, "a part of shutdownGracePeriod", `KC.shutdownGracePeriodCriticalPods: 10s; KC.shutdownGracePeriod: 10s`},
		{`KC.shutdownGracePeriod: 1m; KC.shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 5}]`, "exclude each other", `KC.shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 5}]`},
		{`KC.hairpinMode: veth`, "hairpin-veth", `KC.hairpinMode: none`},
		{`KC.topologyManagerPolicy: single`, "single-numa-node", `KC.topologyManagerPolicy: restricted`},
		{`KC.topologyManagerScope: Pod`, "container, pod", `KC.topologyManagerScope: pod`},
		{`KC.memorySwap.swapBehavior: UnlimitedSwap`, "LimitedSwap", `KC.memorySwap.swapBehavior: NoSwap`},
		{`KC.systemCgroups: /s`, "needs cgroupRoot", `KC.systemCgroups: /s; KC.cgroupRoot: /`},
		{`KC.enforceNodeAllocatable: [pods, system-reserved]`, "needs systemReservedCgroup", `KC.enforceNodeAllocatable: [system-reserved]; KC.systemReservedCgroup: /s`},
		{`KC.enforceNodeAllocatable: [kube-reserved]`, "needs kubeReservedCgroup", `KC.enforceNodeAllocatable: [pods]`},
		{`KC.reservedSystemCPUs: "0"; KC.kubeReservedCgroup: /k`, "exclude each other", `KC.reservedSystemCPUs: "0"`},
	}
}

// newClusterCases are only warnings for a cluster that runs.
func newClusterCases() []ruleCase {
	return []ruleCase{
		{`pod_cidrs: [10.0.0.0/8]`, "overlaps the service range", `pod_cidrs: [10.0.0.0/8]; service_cidrs: [172.20.0.0/16]`},
		{`pod_cidrs: ["fd02::/56"]`, "neither DNS nor the API", `pod_cidrs: ["fd02::/56", 10.1.0.0/16]`},
		{`pod_cidrs: [10.1.0.0/23]`, "only 2 of the 3 nodes", `pod_cidrs: [10.1.0.0/23]; manager: node-cidr-mask-size-ipv4=25`},
		{`workers.w-1.addresses: [10.100.0.21]`, `service_cidrs: 10.96.0.0/12 holds 10.100.0.21, the address of "w-1"`, `workers.w-1.addresses: [10.112.0.21]`},
		{`pod_cidrs: [192.0.0.0/16]`, `the address of "cp-1"`, `pod_cidrs: [192.168.0.0/16]`},
		{`endpoint: 10.96.0.1`, "the address of the endpoint", `endpoint: 10.0.0.1`},
		{`etcd: client-crl-file=` + mounted + `etcd/crl`, "no revocation list", ``},
		{`api: audit-policy-file=/etc/kubernetes/audit.yaml`, "extraVolumes", `api: audit-policy-file=/etc/audit/a.yaml; CC.apiServer.extraVolumes: [{name: a, hostPath: /a, mountPath: /etc/audit/}]`},
	}
}

func refusedCases() []ruleCase {
	return slices.Concat(networkCases(), credentialCases(), unprovenCases(), apiServerCases(), kubeletCases())
}

func doubtfulSettings() map[string]string {
	return map[string]string{
		`api: anonymous-auth=false`: "restart it again and again",
		// These flags are hidden from --help, or existed until 1.30.
		`api: apiserver-count=3 kubelet-port=10250 kubelet-read-only-port=0 default-watch-cache-size=0 cloud-provider=external cloud-config=/c`:                            "lists no flag",
		`manager: horizontal-pod-autoscaler-downscale-delay=1m horizontal-pod-autoscaler-upscale-delay=1m volume-host-allow-local-loopback=true`:                           "lists no flag",
		`kubelet_extra_args: {cloud-config: /c, register-schedulable: true, keep-terminated-pod-volumes: true, iptables-drop-bit: 15, docker-only: true, docker-root: /d}`: "lists no flag",
	}
}

func TestEachRuleRefusesItsFaultAndNoMore(t *testing.T) {
	warnings := func(t *testing.T, changes ...string) string {
		return strings.Join(mustRender(t, changes...).Warnings, "\n")
	}
	for _, test := range slices.Concat(refusedCases(), newClusterCases()) {
		t.Run(test.faulty, func(t *testing.T) {
			_, err := Render(settings(expand(test.faulty)))
			fixture.Refused(t, err, test.phrase)
			if slices.Contains(newClusterCases(), test) {
				fixture.Refused(t, err, "set init_node = null")
				fixture.Says(t, warnings(t, expand(test.faulty), "init_node: null"), test.phrase)
			} else {
				_, err = Render(settings(expand(test.faulty), "init_node: null"))
				fixture.Refused(t, err, test.phrase)
			}
			fixture.Equal(t, "warnings about "+test.sound, warnings(t, expand(test.sound)), "")
		})
	}
	for change, phrase := range doubtfulSettings() {
		fixture.Says(t, warnings(t, expand(change)), phrase)
	}
}

func TestEveryRuleHasACase(t *testing.T) {
	changes := slices.Collect(maps.Keys(doubtfulSettings()))
	for _, test := range slices.Concat(refusedCases(), newClusterCases()) {
		changes = append(changes, test.faulty)
	}
	all := rules()
	reached := make([]bool, len(all))
	for _, change := range changes {
		c, _ := renderAnyway(expand(change))
		for i, rule := range all {
			rule.check(c, func(string, string, ...any) { reached[i] = true })
		}
	}
	if at := slices.Index(reached, false); at >= 0 {
		t.Errorf("no case breaks row %d of rules(); add one", at+1)
	}
}

func TestNoRuleRefusesWhatIsNotKnownYet(t *testing.T) {
	cases := slices.Concat(refusedCases(), newClusterCases())
	fixture.Property(t, func(t *rapid.T) {
		for _, test := range cases {
			// The case hinges on the setting that makes it sound, so make a part of that setting unknown.
			whole := settings(expand(test.sound))
			path, _, _ := strings.Cut(rapid.SampledFrom(strings.Split(expand(test.sound), "; ")).Draw(t, "change"), ": ")
			name, _, _ := strings.Cut(strings.Replace(path, "CC", userCluster, 1), ".")
			if name == "" || rapid.IntRange(0, 3).Draw(t, "skipped") > 0 {
				continue
			}
			partial := whole.With(hide(t, whole.Get(name)), name)
			if _, err := Render(partial); err != nil {
				t.Fatalf("%s: %v", show(partial), err)
			}
		}
	})
}

func TestATokenMintedOfflineNamesAnIssuerThatTheAPIAccepts(t *testing.T) {
	const domain, own = "cluster_domain: Prod.Local.; ", `"https://kubernetes.default.svc.prod.local"`
	for change, want := range map[string]string{
		"":                  "null",
		withIssuer:          "null",
		domain:              own,
		domain + withIssuer: own,
		domain + kubespray:  own,
		domain + `other_service_account_issuers: ["https://kubernetes.default.svc.cluster.local"]`: "null",
		domain + `api: service-account-issuer=https://kubernetes.default.svc.cluster.local`:        "null",
		`api: service-account-issuer=https://a.example.com`:                                        `"https://a.example.com"`,
		`api: service-account_issuer=https://a.example.com`:                                        "null",
		`cluster_domain: UNKNOWN`: "UNKNOWN",
		domain + `endpoint: UNKNOWN; CC.apiServer.extraArgs: [{name: v, value: UNKNOWN}]`: own,
	} {
		fixture.Equal(t, change, show(tokenIssuerOf(settings(expand(change)))), want)
	}
}

// tokenIssuerOf takes all of Render's settings.
func tokenIssuerOf(all input.Value) input.Value {
	some := input.Fields{}
	for _, name := range TokenIssuerType().Names() {
		some[name] = all.Get(name)
	}
	return fixture.Must(TokenIssuer(input.MapValue(some)))
}
