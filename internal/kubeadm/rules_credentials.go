package kubeadm

// The checks that a component takes the credentials that we issue, and reads the files that we deliver.

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// issued describes the certificate that a flag names on a node. It is empty if the node's settings are refused.
func (c *cluster) issued(flag layout.Flag, in profile.Inputs) pki.Spec {
	for _, slot := range c.layout.Slots {
		if slices.Contains(slot.File.Flags, flag) {
			row, _ := profile.Lookup(slot.Profile, profile.Leaf)
			spec, _ := row.Spec(in)
			return spec
		}
	}
	return pki.Spec{}
}

// etcdCerts describes each member's certificate, by its node. With issue_on_node, kubeadm adds the names in a field.
func (c *cluster) etcdCerts(flag, field string) input.Maybe[map[string]pki.Spec] {
	nodes, further := c.settings.Get(c.etcdGroup()), c.settings.Get(userCluster, "etcd", "local", field)
	certs := input.Maybe[map[string]pki.Spec]{Value: map[string]pki.Spec{}, Unknown: nodes.IsUnknown() || !further.IsWhollyKnown()}
	for _, name := range nodes.Names() {
		addresses := nodes.Get(name, "addresses")
		// Without an address, kubeadm takes the one that the node gets at boot.
		certs.Unknown = certs.Unknown || !addresses.IsWhollyKnown() || len(addresses.Items()) == 0
		in := profile.Inputs{NodeName: input.Known(&name), SANs: input.Known(append(addresses.Texts(), further.Texts()...))}
		certs.Value[name] = c.issued(layout.Flag{Component: layout.Etcd, Name: flag}, in)
	}
	return certs
}

// isValidFor reports whether one of a certificate's names, which may be wildcards, fits a host.
func isValidFor(names []string, host string) bool {
	_, parent, _ := strings.Cut(strings.ToLower(host), ".")
	return covers(names, []string{host}) || slices.Contains(names, "*."+parent)
}

func hostOf(address string) string {
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" {
		return parsed.Hostname()
	}
	return address
}

func allowsFrontProxy(f flagUse) string {
	name := f.cluster.issued(layout.Flag{Component: layout.APIServer, Name: "proxy-client-cert-file"}, profile.Inputs{}).CommonName
	return faultIf(!slices.Contains(f.items(f.name), name), "aggregated APIs would refuse the API server's certificate; add %s to %s", name, f.name)
}

func authorizesOurSubjects(f flagUse) string {
	modes, known := f.items(f.name), []string{"Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"}
	for i, mode := range modes {
		if !slices.Contains(known, mode) {
			return fmt.Sprintf("kubeadm would drop the mode %s; %s", input.Quote(mode), input.Suggest(mode, known))
		}
		if slices.Contains(modes[:i], mode) {
			return f.exitsIf(true, "%s is given twice; keep one", mode)
		}
	}
	return faultIf(!slices.Contains(modes, "AlwaysAllow") && (!slices.Contains(modes, "Node") || !slices.Contains(modes, "RBAC")),
		"the kubelets' certificates get their rights from Node, and the controllers' and the administrator's from RBAC; list both")
}

func namesClusterCA(f flagUse) string {
	return onlyPath(clusterCA, "the CA that Terraform rotates, and that signs the certificates which this flag is to verify; correct it")(f)
}

func trustsKubelets(f flagUse) string {
	c, kubelets := f.cluster, f.cluster.flagsOf(layout.Kubelet)
	const bootstrap = "rotate-server-certificates"
	if path.Clean(f.text) != clusterCA {
		// Otherwise the user gives the kubelets their certificates, from a CA of their own.
		ours := !c.issueOnNode && c.kubeletFlags.Get("tls-cert-file").IsGiven() || c.caKeys && kubelets.is(bootstrap, true)
		return faultIf(ours, "%s", namesClusterCA(f))
	}
	signOwn := (kubelets.lacks(bootstrap) || kubelets.is(bootstrap, false)) && kubelets.lacks("tls-cert-file")
	return faultIf(signOwn && (c.issueOnNode || len(c.poolNames()) > 0),
		"in a pool, and with issue_on_node, a kubelet signs its own serving certificate, so `kubectl logs` and `exec` would fail; set serverTLSBootstrap in kubelet_configuration, or remove the flag")
}

// namesOurEtcd is for the URLs at which one of our components dials the cluster's own etcd.
func namesOurEtcd(f flagUse) string {
	flag, field := "cert-file", "serverCertSANs"
	if strings.Contains(f.name, "peer") {
		flag, field = "peer-cert-file", "peerCertSANs"
	}
	certs, known := f.cluster.etcdCerts(flag, field).Get()
	var served []string
	for _, cert := range certs {
		served = append(served, cert.Names.Strings()...)
	}
	unserved := slices.ContainsFunc(f.items(f.name), func(address string) bool { return !isValidFor(served, hostOf(address)) })
	return faultIf(known && unserved, "%s has a host that no certificate of etcd's names; add it to its node's addresses, or set etcd_endpoints for an etcd that others run", f.name)
}

func namesOurAPI(f flagUse) string {
	c := f.cluster
	served := input.ListValue(c.endpoint, c.settings.Get("extra_sans"), c.settings.Get("control_planes"))
	for _, name := range c.settings.Get("control_planes").Names() {
		sans := slices.Concat([]string{c.endpoint.Text(), name}, c.settings.Get("extra_sans").Texts(), c.settings.Get("control_planes", name, "addresses").Texts())
		if isValidFor(sans, hostOf(f.text)) {
			return ""
		}
	}
	return faultIf(served.IsWhollyKnown(), "the API's certificate lacks this host; add it to extra_sans, or remove the flag")
}

func (c *cluster) poolNames() []string { return c.settings.Get("worker_pools").Names() }

func onForPools(f flagUse) string {
	return faultIf(f.is(f.name, false) && len(f.cluster.poolNames()) > 0, "a pool's members could not join with their token; remove the flag, or name each node in workers")
}

func runsOurSigners(f flagUse) string {
	items := f.items(f.name)
	// The first mention of a controller decides. Each has an old name and a new one.
	runs := func(byDefault bool, names ...string) bool {
		for _, item := range items {
			if slices.Contains(names, strings.TrimPrefix(item, "-")) {
				return !strings.HasPrefix(item, "-")
			}
		}
		return byDefault && slices.Contains(items, "*")
	}
	if len(f.cluster.poolNames()) > 0 && !runs(false, "bootstrapsigner", "bootstrap-signer-controller") {
		return `a pool's members could not join with their token; add bootstrapsigner, as in kubeadm's "*,bootstrapsigner,tokencleaner"`
	}
	return faultIf(f.cluster.caKeys && !runs(true, "csrsigning", "certificatesigningrequest-signing-controller"), "nothing would sign the kubelets' requests; leave csrsigning on")
}

// servingKey is "RSA" or "ECDSA" for a component that serves with a key of a known kind.
func (c *cluster) servingKey(component layout.Component) string {
	flag := layout.Flag{Component: component, Name: "tls-cert-file"}
	if component == layout.Etcd {
		flag.Name = "cert-file"
	}
	algorithm := c.keyAlgorithm()
	switch _, ours := c.flagFiles[flag]; {
	case component == layout.Kubelet && c.kubeletFlags.Get(flag.Name).IsNull():
		return ""
	case ours && (component != layout.Kubelet || !c.issueOnNode):
	case component == layout.APIServer || component == layout.Etcd:
		if own := c.settings.Get(userCluster, "encryptionAlgorithm"); !own.IsNull() {
			algorithm = own
		}
	default:
		return ""
	}
	kind, _, _ := strings.Cut(algorithm.Text(), "-")
	return kind
}

func fitsOurKeys(f flagUse) string {
	var known []string
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		known = append(known, suite.Name)
	}
	suites := f.items(f.name)
	for i, suite := range suites {
		suites[i] = strings.TrimSpace(suite)
		// ChaCha20's suites also go by names without their hash.
		if !slices.Contains(known, suites[i]) && (!strings.Contains(suite, "CHACHA20") || !slices.Contains(known, suites[i]+"_SHA256")) {
			return f.exitsIf(true, "it does not know the suite %s; give Go's names, such as %s", input.Quote(suite), http2Suite("ECDSA"))
		}
	}
	if version := f.value("tls-min-version"); version.IsUnknown() || version.Text() == "VersionTLS13" {
		return "" // TLS 1.3 has suites of its own, which cannot be chosen
	}
	key := f.cluster.servingKey(f.component)
	if key != "" && !slices.ContainsFunc(suites, func(suite string) bool { return strings.Contains(suite, "_"+key+"_") }) {
		return fmt.Sprintf("no suite fits %s's key, which is %s, so every client with TLS 1.2 would be turned away; add %s", f.component, key, http2Suite(key))
	}
	return f.exitsIf(f.component != layout.Kubelet && f.component != layout.Etcd && !slices.Contains(suites, http2Suite("RSA")) && !slices.Contains(suites, http2Suite("ECDSA")),
		"HTTP/2 needs %s or %s; add one", http2Suite("ECDSA"), http2Suite("RSA"))
}

func http2Suite(key string) string { return "TLS_ECDHE_" + key + "_WITH_AES_128_GCM_SHA256" }

func allowsEveryMember(f flagUse) string {
	certs, known := f.cluster.etcdCerts("peer-cert-file", "peerCertSANs").Get()
	for _, node := range slices.Sorted(maps.Keys(certs)) {
		if strings.HasSuffix(f.name, "-cn") {
			if !slices.Contains(f.items(f.name), certs[node].CommonName) {
				return fmt.Sprintf("etcd would turn away the member %q, whose certificate has its node's name as common name; remove the flag", node)
			}
		} else if known && !slices.ContainsFunc(f.items(f.name), func(host string) bool { return isValidFor(certs[node].Names.Strings(), host) }) {
			return fmt.Sprintf("etcd would turn away the member %q, whose certificate lacks this name; add it to that node's addresses, or remove the flag", node)
		}
	}
	return ""
}

// leavesOurNames reads CERT,KEY:NAME,NAME. Without names the API server takes the certificate's, which we cannot see.
func leavesOurNames(f flagUse) string {
	endpoint, _ := input.ParseEndpoint(f.cluster.endpoint.Text())
	ours := f.cluster.flagFiles[layout.Flag{Component: layout.APIServer, Name: "tls-cert-file"}]
	for _, use := range f.given[f.name] {
		files, patterns, _ := strings.Cut(use.value.Text(), ":")
		for _, name := range []string{endpoint.Host.DNS, "kubernetes.default.svc"} {
			if name != "" && !strings.HasPrefix(files, ours+",") && isValidFor(strings.Split(patterns, ","), name) {
				return fmt.Sprintf("the API would serve that certificate in place of ours for %s, and its clients trust only the cluster's CA; give that certificate a name of its own", name)
			}
		}
	}
	return ""
}

// separateSigners are the flags that give one of the controller manager's four signers files of its own.
func separateSigners() string {
	var flags []string
	for _, signer := range []string{"kube-apiserver-client", "kubelet-client", "kubelet-serving", "legacy-unknown"} {
		flags = append(flags, "cluster-signing-"+signer+"-cert-file", "cluster-signing-"+signer+"-key-file")
	}
	return strings.Join(flags, " ")
}

func leavesOurSigner(f flagUse) string {
	return f.exitsIf(f.cluster.caKeys, "with the CA keys on the control planes it signs everything with the cluster's CA; remove the flag")
}

// namesEtcdsOwnPair is for the files that etcd shows when it dials, which default to those with which it serves.
func namesEtcdsOwnPair(f flagUse) string {
	ours, delivered := f.cluster.flagFiles[layout.Flag{Component: layout.Etcd, Name: strings.Replace(f.name, "client-", "", 1)}]
	if !delivered {
		return ""
	}
	return onlyPath(ours, renewedFile)(f)
}

func hasSigner(f flagUse) string {
	manager := f.cluster.flagsOf(layout.ControllerManager)
	ownSigner := slices.ContainsFunc(append(strings.Fields(separateSigners()), "cluster-signing-key-file"), func(flag string) bool { return !manager.lacks(flag) })
	return faultIf(f.is(f.name, true) && !f.cluster.caKeys && !ownSigner,
		"nothing would sign the kubelets' requests; remove it, since Terraform issues those certificates, or set deliver_ca_keys = true")
}

func findsStaticPods(f flagUse) string {
	return faultIf(!f.onWorker && path.Clean(f.text) != layout.ManifestDir, "the kubelet would not find the control plane's pods; remove it")
}

// volumesLeaveOurFiles refuses a volume that hides a file of ours, or takes the place of kubeadm's volume with that file.
func volumesLeaveOurFiles(c *cluster, report reporter) {
	for _, pod := range []layout.Component{layout.APIServer, layout.ControllerManager, layout.Scheduler} {
		var files []string
		for flag, file := range c.flagFiles {
			if flag.Component == pod {
				files = append(files, file)
			}
		}
		slices.Sort(files)
		for i, volume := range c.flagsOf(pod).volumes.Items() {
			host, mount := volume.Get("hostPath").Text(), volume.Get("mountPath").Text()
			for _, file := range files {
				name, mounted := "kubeconfig", file
				if isWithin(file, c.layout.PKIDir) {
					name, mounted = "k8s-certs", c.layout.PKIDir
				}
				replaces, covers := volume.Get("name").Text() == name, isWithin(file, mount)
				shows := covers && path.Clean(host) == path.Clean(mount)
				if host != "" && mount != "" && !shows && (replaces || covers && isWithin(mount, mounted)) {
					report(fmt.Sprintf("%s.%s.extraVolumes[%d]", userCluster, strings.Join(sectionOf(pod), "."), i),
						"%s would not see %s, which Terraform renews and rotates; give the volume a mountPath of its own, and do not name it %s", pod, file, name)
				}
			}
		}
	}
}
