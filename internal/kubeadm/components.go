package kubeadm

import (
	"math"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

const (
	userKubelet = "kubelet_configuration"
	userProxy   = "kube_proxy_configuration"
)

// componentKind is the apiVersion and the kind of a component's document, with a space between.
type componentKind string

const (
	kubeletKind componentKind = "kubelet.config.k8s.io/v1beta1 KubeletConfiguration"
	proxyKind   componentKind = "kubeproxy.config.k8s.io/v1alpha1 KubeProxyConfiguration"
)

func (k componentKind) on(document input.Value) input.Value {
	version, kind, _ := strings.Cut(string(k), " ")
	return document.With(input.TextValue(version), "apiVersion").With(input.TextValue(kind), "kind")
}

// readComponents checks the user's fields for the kubelets and kube-proxy.
func (c *cluster) readComponents() {
	c.kubelet, c.proxy = c.componentDocument(userKubelet, kubeletKind, kubeletSchema), c.componentDocument(userProxy, proxyKind, proxySchema)
	c.checkKubelet(c.kubelet)
	c.checkProxy(c.proxy, c.settings.Get(userCluster, "proxy", "disabled"))
}

// componentDocument is null without fields, since kubeadm then writes its own.
func (c *cluster) componentDocument(setting string, kind componentKind, fieldsOf func() schema) input.Value {
	given := c.settings.Get(setting)
	if given.IsNull() || given.Kind() == input.KindMap && len(given.Fields()) == 0 {
		return input.Value{}
	}
	meant := c.conform(given, fieldsOf(), setting, converted)
	document := kind.on(meant)
	for _, field := range []string{"apiVersion", "kind"} {
		if meant.Get(field).Differs(document.Get(field)) {
			c.refuse(setting+"."+field, "it would not reach kubeadm; remove it, and write the fields of %s", kind)
		}
	}
	return document
}

func (c *cluster) checkKubelet(document input.Value) {
	refuse := func(field, format string, args ...any) { c.refuse(userKubelet+"."+field, format, args...) }
	for _, own := range [][2]string{{"authentication.x509.clientCAFile", "client-ca-file"}, {"tlsCertFile", "tls-cert-file"}, {"tlsPrivateKeyFile", "tls-private-key-file"}} {
		given := document.Get(splitPath(own[0])...).Text()
		if ours, delivered := c.flagFiles[layout.Flag{Component: layout.Kubelet, Name: own[1]}]; delivered && given != "" && given != ours {
			refuse(own[0], "it must name %s, the file that Terraform renews and rotates; remove it", ours)
		}
	}
	if document.Get("rotateCertificates").Differs(input.BoolValue(c.caKeys)) {
		refuse("rotateCertificates", "it would be overridden; remove it. Kubelets rotate their certificates with deliver_ca_keys, unless kubelet_extra_args sets rotate-certificates")
	}
	if document.Get("containerRuntimeEndpoint").Text() != "" {
		refuse("containerRuntimeEndpoint", "kubeadm overrides it on each node; remove it, and set criSocket in node_registration")
	}
}

func (c *cluster) checkProxy(document, disabled input.Value) {
	if document.IsGiven() && disabled.IsTrue() {
		c.refuse(userProxy, "cluster_configuration.proxy.disabled turns kube-proxy off; remove one of the two")
	}
	if given := document.Get("clientConnection", "kubeconfig").Text(); given != "" && given != "/var/lib/kube-proxy/kubeconfig.conf" {
		c.refuse(userProxy+".clientConnection.kubeconfig", "kube-proxy's pod has no such file; remove it")
	}
	if document.Get("hostnameOverride").Text() != "" {
		c.refuse(userProxy+".hostnameOverride", "kubeadm overrides it with each node's name; remove it")
	}
}

// withFields adds members of one form, whose names have spaces between them.
func withFields(all members, form schema, names string) members {
	for name := range strings.FieldsSeq(names) {
		all[name] = form
	}
	return all
}

// scalars is an object's members that are of the four usual forms.
func scalars(strs, booleans, integers, durations string) members {
	all := withFields(withFields(members{}, schema{kind: input.KindText}, strs), schema{kind: input.KindBool}, booleans)
	return withFields(withFields(all, integer(math.MinInt32, math.MaxInt32), integers), schema{kind: input.KindText}.checked(checkDuration), durations)
}

// integer takes the whole numbers in a range.
func integer(least, most int64) schema {
	return schema{kind: input.KindNumber, check: func(c *cluster, where string, value input.Value) {
		if number, err := strconv.ParseInt(value.Text(), 10, 64); err != nil || number < least || number > most {
			c.refuse(where, "%s is not a whole number from %d to %d; give one", input.Quote(value.Text()), least, most)
		}
	}}
}

// kubeletSchema is v1beta1's KubeletConfiguration, as of newestMinor.
func kubeletSchema() schema {
	str := schema{kind: input.KindText}
	all := scalars(
		`apiVersion kind address cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxSize containerRuntimeEndpoint contentType
		cpuManagerPolicy hairpinMode healthzBindAddress imagePullCredentialsVerificationPolicy imageServiceEndpoint kubeReservedCgroup kubeletCgroups
		memoryManagerPolicy podCIDR podLogsDir providerID reservedSystemCPUs resolvConf showHiddenMetricsForVersion staticPodPath staticPodURL systemCgroups
		systemReservedCgroup tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope volumePluginDir`,
		`cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler
		enableServer enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn kernelMemcgNotification localStorageCapacityIsolation
		makeIPTablesUtilChains mergeDefaultEvictionSettings protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault serializeImagePulls
		serverTLSBootstrap singleProcessOOMKill`,
		`containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort imageGCHighThresholdPercent
		imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS maxParallelImagePulls maxPods
		nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podsPerCore port readOnlyPort registryBurst registryPullQPS`,
		`containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod evictionPressureTransitionPeriod fileCheckFrequency httpCheckFrequency
		imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod
		shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod`)
	long := integer(math.MinInt64, math.MaxInt64)
	withFields(all, long, "maxOpenFiles podPidsLimit")
	withFields(all, listOf(str), "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist tlsCipherSuites")
	withFields(all, mapOf(str), "cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod kubeReserved qosReserved systemReserved topologyManagerPolicyOptions")
	all["cgroupDriver"], all["memoryThrottlingFactor"] = str, schema{kind: input.KindNumber}
	all["featureGates"], all["staticPodURLHeader"], all["registerWithTaints"] = mapOf(schema{kind: input.KindBool}), mapOf(listOf(str)), taintsSchema()
	all["logging"], all["tracing"] = loggingSchema(), objectOf(scalars("endpoint", "", "samplingRatePerMillion", ""))
	all["memorySwap"], all["userNamespaces"] = objectOf(members{"swapBehavior": oneOf("NoSwap", "LimitedSwap")}), objectOf(members{"idsPerPod": long})
	all["crashLoopBackOff"] = objectOf(scalars("", "", "", "maxContainerRestartPeriod"))
	all["shutdownGracePeriodByPodPriority"] = listOf(objectOf(scalars("", "", "priority shutdownGracePeriodSeconds", "")))
	all["reservedMemory"] = listOf(objectOf(withFields(scalars("", "", "numaNode", ""), mapOf(schema{}), "limits")))
	all["authentication"] = objectOf(members{
		"x509": objectOf(scalars("clientCAFile", "", "", "")), "webhook": objectOf(scalars("", "enabled", "", "cacheTTL")), "anonymous": objectOf(scalars("", "enabled", "", "")),
	})
	all["authorization"] = objectOf(members{
		"mode": oneOf("Webhook", "AlwaysAllow"), "webhook": objectOf(scalars("", "", "", "cacheAuthorizedTTL cacheUnauthorizedTTL")),
	})
	return objectOf(all)
}

// proxySchema is v1alpha1's KubeProxyConfiguration, as of newestMinor.
func proxySchema() schema {
	const periods = "syncPeriod minSyncPeriod"
	strs := listOf(schema{kind: input.KindText})
	all := scalars("apiVersion kind bindAddress clusterCIDR detectLocalMode healthzBindAddress hostnameOverride metricsBindAddress portRange showHiddenMetricsForVersion",
		"bindAddressHardFail enableProfiling windowsRunAsService", "oomScoreAdj", "configSyncPeriod")
	all["mode"], all["nodePortAddresses"] = oneOf("iptables", "ipvs", "nftables"), strs
	all["featureGates"], all["logging"] = mapOf(schema{kind: input.KindBool}), loggingSchema()
	all["clientConnection"] = objectOf(withFields(scalars("kubeconfig acceptContentTypes contentType", "", "burst", ""), schema{kind: input.KindNumber}, "qps"))
	all["iptables"] = objectOf(scalars("", "masqueradeAll localhostNodePorts", "masqueradeBit", periods))
	all["nftables"] = objectOf(scalars("", "masqueradeAll", "masqueradeBit", periods))
	all["ipvs"] = objectOf(withFields(scalars("scheduler", "strictARP", "", periods+" tcpTimeout tcpFinTimeout udpTimeout"), strs, "excludeCIDRs"))
	all["conntrack"] = objectOf(scalars("", "tcpBeLiberal", "maxPerCore min", "tcpEstablishedTimeout tcpCloseWaitTimeout udpTimeout udpStreamTimeout"))
	all["detectLocal"] = objectOf(scalars("bridgeInterface interfaceNamePrefix", "", "", ""))
	all["winkernel"] = objectOf(scalars("networkName sourceVip rootHnsEndpointName", "enableDSR forwardHealthCheckVip", "", ""))
	return objectOf(all).without("udpIdleTimeout resourceContainer", "it belongs to an earlier release; remove it")
}

// loggingSchema leaves unchecked the fields that take several forms.
func loggingSchema() schema {
	return objectOf(withFields(members{"format": {kind: input.KindText}, "verbosity": integer(0, math.MaxInt32)}, schema{}, "flushFrequency vmodule options"))
}
