package kubeadm

import (
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// rules lists what settings of the right form must also obey, if the cluster is to work. A new rule is a new row.
func rules() []rule {
	const api, manager, scheduler, etcd, kubelet = layout.APIServer, layout.ControllerManager, layout.Scheduler, layout.Etcd, layout.Kubelet
	on := func(components ...layout.Component) flagsOn { return components }
	servers, controllers := on(api, manager, scheduler, kubelet), on(manager, scheduler)

	return []rule{
		// The network.
		{refused, addressesDiffer},
		{refused, serviceFamilyFitsControlPlanes},
		{refused, podsAreNotWithinServices},
		{refusedIfNew, podsDoNotContainServices},
		{refusedIfNew, podsHaveTheServicesFamily},
		{refusedIfNew, podsHaveRoomForEveryNode},
		{refusedIfNew, nodesAreOutsideTheRanges},
		{refused, apiPortIsFree},
		{refused, on(manager).flag("allocate-node-cidrs", hasPodRange)},
		{refused, on(manager).flag("node-cidr-mask-size node-cidr-mask-size-ipv4 node-cidr-mask-size-ipv6", fitsPodRanges)},
		{refused, on(kubelet).flag("node-ip", isNodeIP)},
		{refused, on(kubelet).flag("cluster-domain", isClusterDomain)},

		// What would turn away a certificate or a token that we issue.
		{refused, on(api, manager, scheduler).flag("requestheader-allowed-names", allowsFrontProxy)},
		{refused, on(api).flag("authorization-mode", authorizesOurSubjects)},
		{refused, on(api).flag("kubelet-certificate-authority", trustsKubelets)},
		{refused, on(api).flag("peer-ca-file", namesClusterCA)},
		{refused, on(api).flag("etcd-servers", namesOurEtcd)},
		{refused, on(api).flag("enable-bootstrap-token-auth", onForPools)},
		{refused, on(api).flag("anonymous-auth", onForPools)},
		{doubtful, on(api).flag("anonymous-auth", notSetTo(false, "kubeadm's probes of the API server have no credentials, so the kubelet would restart it again and again; allow their paths in an authentication-config instead"))},
		{refused, controllers.flag("master", namesOurAPI)},
		{refused, on(manager).flag("controllers", runsOurSigners)},
		{refused, on(manager).flag("use-service-account-credentials", notSetTo(false, "the controller manager's own certificate has too few rights to run its controllers; remove it"))},
		{refused, servers.flag("tls-cipher-suites", fitsOurKeys)},
		{refused, on(etcd).flag("cipher-suites", fitsOurKeys)},
		{refused, on(etcd).flag("client-cert-allowed-hostname", never("etcd would turn away the API server, whose client certificate has no host name; remove it"))},
		{refused, on(etcd).flag("peer-cert-allowed-cn peer-cert-allowed-hostname", allowsEveryMember)},
		{refusedIfNew, on(etcd).flag("client-crl-file peer-crl-file", never("Terraform delivers no revocation list, and etcd turns away every certificate while it cannot read one; remove it"))},
		{refused, on(etcd).flag("listen-client-urls advertise-client-urls listen-peer-urls initial-advertise-peer-urls", hasHTTPS)},
		{refused, on(etcd).flag("advertise-client-urls initial-advertise-peer-urls", namesOurEtcd)},

		// What would make a component read other files than ours. checkFlag has the flags that name one of them.
		{refused, on(api).flag("service-account-signing-endpoint", never("tokens would no longer be signed with the key that Terraform rotates; remove it"))},
		{refused, on(api).flag("tls-sni-cert-key", leavesOurNames)},
		{refused, on(manager).flag(separateSigners(), leavesOurSigner)},
		{refused, on(etcd).flag("config-file", never("etcd would ignore every flag, those that name its certificates too; give the file's settings as flags"))},
		{refused, on(etcd).flag("client-cert-file client-key-file peer-client-cert-file peer-client-key-file", namesEtcdsOwnPair)},
		{refused, on(kubelet).flag("config", onlyPath(layout.KubeletConfig, "in which kubeadm names the CA; move the fields to kubelet_configuration"))},
		{refused, on(kubelet).flag("cert-dir", onlyPath(layout.KubeletPKIDir, "where a renewal and a rotation look for the kubelet's own certificate; remove it"))},
		{refused, on(kubelet).flag("rotate-certificates rotate-server-certificates", hasSigner)},
		{refused, on(kubelet).flag("pod-manifest-path", findsStaticPods)},
		{refused, volumesLeaveOurFiles},

		// What stops the API server, the controller manager or the scheduler.
		{refused, servers.flag("tls-min-version", among("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"))},
		{refused, on(api).flag(oidcFlags, requires("oidc-issuer-url", "oidc-client-id"))},
		{refused, on(api).flag(oidcFlags, excludes("authentication-config"))},
		{refused, on(api).flag("oidc-issuer-url service-account-jwks-uri", hasHTTPS)},
		{refused, on(api).flag("authorization-mode authorization-webhook-config-file", excludes("authorization-config"))},
		{refused, on(api).flag("authorization-mode", itemRequires("Webhook", "authorization-webhook-config-file"))},
		{refused, on(api).flag("authorization-mode", itemRequires("ABAC", "authorization-policy-file"))},
		{refused, on(api).flag("authorization-webhook-config-file", requiresItem("authorization-mode", "Webhook"))},
		{refused, on(api).flag("authorization-policy-file", requiresItem("authorization-mode", "ABAC"))},
		{refused, on(api).flag("disable-admission-plugins", disablesNoEnabledPlugin)},
		{refused, on(api).flag("service-account-max-token-expiration", zeroOrAtLeast("1h"))},
		{refused, on(api).flag("goaway-chance", between("0", "0.02"))},
		{refused, on(api).flag("max-requests-inflight max-mutating-requests-inflight request-timeout min-request-timeout", zeroOrAtLeast("0"))},
		{refused, on(api).flag("audit-log-format", among("json", "legacy"))},
		{refused, on(api).flag("audit-log-mode audit-webhook-mode", among("batch", "blocking", "blocking-strict"))},
		{refused, on(api).flag("service-node-port-range", isPortRange)},
		{refused, controllers.flag("leader-elect-renew-deadline leader-elect-lease-duration", ordered(bound{"leader-elect-renew-deadline", "10s"}, bound{"leader-elect-lease-duration", "15s"}))},
		{refusedIfNew, on(api, manager, scheduler).flag(fileFlags, isMounted)},

		// What stops etcd.
		{refused, on(etcd).flag("peer-cert-allowed-cn", excludes("peer-cert-allowed-hostname"))},
		{refused, on(etcd).flag("name advertise-client-urls initial-advertise-peer-urls", isForOneMember)},
		{refused, etcdEnvironmentRepeatsNoFlag},

		// What stops the kubelet. A field of kubelet_configuration counts as its flag.
		{refused, on(kubelet).flag("register-node", notSetTo(false, "kubeadm would wait in vain for the Node; remove it"))},
		{refused, on(kubelet).flag("max-pods max-open-files pods-per-core event-burst event-qps kube-api-burst kube-api-qps registry-burst registry-qps", zeroOrAtLeast("0"))},
		{refused, on(kubelet).flag("port healthz-port read-only-port", between("0", "65535"))},
		{refused, on(kubelet).flag("oom-score-adj", between("-1000", "1000"))},
		{refused, on(kubelet).flag("container-log-max-files", atLeast("2"))},
		{refused, on(kubelet).flag("maxParallelImagePulls", atLeast("1"))},
		{refused, on(kubelet).flag("maxParallelImagePulls", pullsInParallel)},
		{refused, on(kubelet).flag("image-gc-low-threshold image-gc-high-threshold", between("0", "100"))},
		{refused, on(kubelet).flag("image-gc-low-threshold image-gc-high-threshold", ordered(bound{"image-gc-low-threshold", "80"}, bound{"image-gc-high-threshold", "85"}))},
		{refused, on(kubelet).flag("imageMaximumGCAge", unlessZero(ordered(bound{"minimum-image-ttl-duration", "2m"}, bound{"imageMaximumGCAge", ""})))},
		{refused, on(kubelet).flag("shutdownGracePeriod shutdownGracePeriodCriticalPods", zeroOrAtLeast("1s"))},
		{refused, on(kubelet).flag("shutdownGracePeriodCriticalPods", fitsGracePeriod)},
		{refused, on(kubelet).flag("shutdownGracePeriod", unlessZero(excludes("shutdownGracePeriodByPodPriority")))},
		{refused, on(kubelet).flag("cgroup-driver", among("systemd", "cgroupfs"))},
		{refused, on(kubelet).flag("authorization-mode", among("Webhook", "AlwaysAllow"))},
		{refused, on(kubelet).flag("hairpin-mode", among("promiscuous-bridge", "hairpin-veth", "none"))},
		{refused, on(kubelet).flag("topology-manager-policy", among("none", "best-effort", "restricted", "single-numa-node"))},
		{refused, on(kubelet).flag("topology-manager-scope", among("container", "pod"))},
		{refused, on(kubelet).flag("cpu-manager-policy", among("none", "static"))},
		{refused, on(kubelet).flag("cpu-manager-policy", reservesCPU)},
		{refused, on(kubelet).flag("system-cgroups", requires("cgroup-root"))},
		{refused, on(kubelet).flag("enforce-node-allocatable", itemRequires("system-reserved", "system-reserved-cgroup"))},
		{refused, on(kubelet).flag("enforce-node-allocatable", itemRequires("kube-reserved", "kube-reserved-cgroup"))},
		{refused, on(kubelet).flag("reserved-cpus", excludes("system-reserved-cgroup", "kube-reserved-cgroup"))},
		{refused, on(kubelet).flag("eviction-soft", hasGracePeriods)},
	}
}

const (
	oidcFlags = "oidc-issuer-url oidc-client-id oidc-ca-file oidc-username-claim oidc-username-prefix oidc-groups-claim oidc-groups-prefix oidc-required-claim oidc-signing-algs"
	// fileFlags name a file without which their component exits.
	fileFlags = `admission-control-config-file audit-policy-file audit-webhook-config-file authentication-config authentication-token-webhook-config-file
		authorization-config authorization-policy-file authorization-webhook-config-file config egress-selector-config-file encryption-provider-config
		oidc-ca-file token-auth-file tracing-config-file`
)

// rule is a check, and what comes of a fault that it finds.
type rule struct {
	outcome outcome
	check   check
}

// check says nothing about what is unknown: the apply checks again.
type check func(c *cluster, report reporter)

type reporter func(where, format string, args ...any)

type outcome int

const (
	refused outcome = iota
	// refusedIfNew is for a fault that a cluster can live with, through luck or through what we cannot see, and
	// that may be past mending. Once init_node is null it is a warning, so that it holds up no renewal.
	refusedIfNew
	doubtful
)

func (c *cluster) checkRules() {
	c.flagSets = c.readFlagSets()
	for _, rule := range rules() {
		switch {
		case rule.outcome == refused:
			rule.check(c, c.refuse)
		case rule.outcome == refusedIfNew && c.settings.Get("init_node").IsGiven():
			rule.check(c, func(where, format string, args ...any) {
				c.refuse(where, format+". If the cluster runs already, set init_node = null, which makes this a warning", args...)
			})
		default:
			rule.check(c, c.warn)
		}
	}
}

// flagUse is a flag that has a known value, which is not empty, beside the other flags of its process.
type flagUse struct {
	flagSet
	cluster    *cluster
	name, text string
}

// flagCheck returns a fault with its remedy, or nothing. It never quotes the value, which could be a secret.
type flagCheck func(flagUse) string

// flagsOn lists the components whose flags a row is about.
type flagsOn []layout.Component

// flag checks those flags that are set, of some names with spaces between them.
func (components flagsOn) flag(names string, problem flagCheck) check {
	return func(c *cluster, report reporter) {
		for _, set := range c.flagSets {
			if !slices.Contains(components, set.component) {
				continue
			}
			for name := range strings.FieldsSeq(names) {
				uses := set.given[name]
				if !set.has(name) || slices.ContainsFunc(uses, func(use givenFlag) bool { return use.value.IsUnknown() }) {
					continue
				}
				last := uses[len(uses)-1]
				if found := problem(flagUse{set, c, name, last.value.Text()}); found != "" {
					report(last.where, "%s", found)
				}
			}
		}
	}
}
