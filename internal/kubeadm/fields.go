package kubeadm

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// settingsType is that of Render's argument. What goes into a document is checked later, as kubeadm reads it.
func settingsType() input.Type {
	str, boolean, free := input.String().Optional(), input.Bool().Optional(), input.Any().Optional()
	strs, flags := input.ListOf(str).Optional(), input.MapOf(str).Optional()
	nodes := input.MapOf(input.Object(input.Attributes{"addresses": strs, "kubelet_extra_args": flags, "labels": flags, "taints": free}))
	pools := input.MapOf(input.Object(input.Attributes{"token": str, "kubelet_extra_args": flags, "labels": flags, "taints": free}))
	return input.Object(input.Attributes{
		"files_revision": input.Number(), "cluster_name": input.String(), "endpoint": input.String(), "control_planes": nodes,
		"api_port":       input.Number().Default(input.NumberValue(strconv.Itoa(defaultPort))),
		"service_cidrs":  strs.Default(input.TextsValue(defaultServiceRange)),
		"cluster_domain": str.Default(input.TextValue(defaultDomain)),

		"init_node": str, "layout": str, "etcd_nodes": nodes.Optional(), "etcd_endpoints": strs,
		"workers": nodes.Optional(), "worker_pools": pools.Optional(), "ca_cert_hashes": strs,
		"deliver_ca_keys": boolean, "issue_on_node": boolean, "keys_on_nodes": boolean, "key_algorithm": str, "kubernetes_version": str,
		"extra_sans": strs, "pod_cidrs": strs, "kubelet_extra_args": flags, userRegistration: free, userCluster: free,
		userKubelet: free, userProxy: free, userIssuer: str, userOtherIssuers: strs,
	})
}

// clusterSchema is v1beta4's ClusterConfiguration, as of newestMinor.
func clusterSchema() schema {
	str, boolean := schema{kind: input.KindText}, schema{kind: input.KindBool}
	path, repository, duration := str.checked(checkPath), str.checked(checkRepository), str.checked(checkDuration)
	volume := objectOf(members{
		"name": str.checked(checkVolumeName), "hostPath": str, "mountPath": str, "readOnly": boolean,
		"pathType": oneOf("DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"),
	}).checked(needs("name", "hostPath", "mountPath"))
	component := func(name layout.Component) members {
		return members{"extraArgs": argumentsSchema(name), "extraVolumes": listOf(volume), "extraEnvs": environmentSchema()}
	}
	apiServer := component(layout.APIServer)
	apiServer["certSANs"] = listOf(str)
	etcdNames := listOf(str.checked(checkSAN))

	return objectOf(members{
		"apiVersion": str, "kind": str, "clusterName": str, "controlPlaneEndpoint": str, "kubernetesVersion": str,
		"certificatesDir": path, "imageRepository": repository, "encryptionAlgorithm": str,
		"certificateValidityPeriod": duration, "caCertificateValidityPeriod": duration,
		"featureGates":      mapOf(boolean).checked(checkFeatureGates),
		"networking":        objectOf(members{"serviceSubnet": str, "podSubnet": str, "dnsDomain": str}),
		"apiServer":         objectOf(apiServer).without("timeoutForControlPlane", "it belongs to v1beta3, and v1beta4 has dropped it; remove it. kubeadm waits four minutes for the control plane"),
		"controllerManager": objectOf(component(layout.ControllerManager)),
		"scheduler":         objectOf(component(layout.Scheduler)),
		"dns":               objectOf(members{"imageRepository": repository, "imageTag": str, "disabled": boolean}).without("type", "it belongs to v1beta2, and CoreDNS has been the only choice since; remove it"),
		"proxy":             objectOf(members{"disabled": boolean}),
		"etcd": objectOf(members{
			"local": objectOf(members{
				"imageRepository": repository, "imageTag": str, "dataDir": path, "serverCertSANs": etcdNames, "peerCertSANs": etcdNames,
				"extraArgs": argumentsSchema(layout.Etcd), "extraEnvs": environmentSchema(),
			}),
			// checkEtcdFields refuses it, whatever its form.
			"external": {},
		}),
	}).
		without("useHyperKubeImage", "it belongs to v1beta2, and that image is gone; remove it").
		without("apiServerCertSANs", "it belongs to v1alpha3; move the names to extra_sans").
		without("apiServerExtraArgs controllerManagerExtraArgs schedulerExtraArgs", "it belongs to v1alpha3; move the flags to the component's extraArgs").
		without("nodeRegistration", "it belongs to a node's own document; set node_registration").
		without("localAPIEndpoint", "it belongs to a node's own document; set the node's addresses, and api_port").
		without("skipPhases", "it belongs to a node's own document, which the module writes; set proxy.disabled or dns.disabled here to leave out an add-on").
		without("timeouts patches bootstrapTokens certificateKey discovery", "it belongs to a node's own document, which the module writes; remove it")
}

// registrationSchema is v1beta4's NodeRegistrationOptions.
func registrationSchema() schema {
	str := schema{kind: input.KindText}
	return objectOf(members{
		// These two are the module's to set, whatever their form.
		"name": {}, "kubeletExtraArgs": {},
		"criSocket": str.checked(checkSocket), "taints": taintsSchema(), "ignorePreflightErrors": listOf(str),
		"imagePullPolicy": oneOf("Always", "IfNotPresent", "Never"), "imagePullSerial": {kind: input.KindBool},
	})
}

func taintsSchema() schema {
	str := schema{kind: input.KindText}
	taints := listOf(objectOf(members{
		"key": str.checked(checkLabelKey), "value": str.checked(checkLabelValue), "timeAdded": str.checked(checkTime),
		"effect": oneOf("NoSchedule", "PreferNoSchedule", "NoExecute"),
	}).checked(needs("key", "effect"))).checked(checkTaintsDiffer)
	taints.example = `[{ key = "dedicated", value = "batch", effect = "NoSchedule" }]`
	return taints
}

func argumentsSchema(component layout.Component) schema {
	arguments := listOf(objectOf(members{"name": {kind: input.KindText}, "value": {kind: input.KindText}}))
	arguments.example = `[{ name = "v", value = "2" }], where v1beta3 had a map`
	return arguments.checked(func(c *cluster, where string, value input.Value) { c.checkArguments(component, where, value) })
}

func environmentSchema() schema {
	str := schema{kind: input.KindText}
	reference := objectOf(members{"name": str, "key": str, "optional": {kind: input.KindBool}})
	variables := listOf(objectOf(members{"name": str, "value": str, "valueFrom": objectOf(members{
		"fieldRef":         objectOf(members{"apiVersion": str, "fieldPath": str}),
		"resourceFieldRef": objectOf(members{"containerName": str, "resource": str, "divisor": {}}),
		"fileKeyRef":       objectOf(members{"volumeName": str, "path": str, "key": str, "optional": {kind: input.KindBool}}),
		"configMapKeyRef":  reference.checked(refuseReference), "secretKeyRef": reference.checked(refuseReference),
	})}).checked(needs("name")))
	variables.example = `[{ name = "GOGC", value = "50" }]`
	return variables
}

func refuseReference(c *cluster, where string, _ input.Value) {
	c.refuse(where, "the kubelet refuses a static pod that refers to another object; give a value")
}

// oneOf takes one of the choices, or the empty string for the default.
func oneOf(choices ...string) schema {
	return schema{kind: input.KindText, check: func(c *cluster, where string, value input.Value) {
		if value.Text() != "" && !slices.Contains(choices, value.Text()) {
			c.refuse(where, "%s is not allowed; use one of %s", input.Quote(value.Text()), input.List(choices))
		}
	}}
}

// needs is for fields that kubeadm passes on unchecked, to a component that does check.
func needs(names ...string) func(*cluster, string, input.Value) {
	return func(c *cluster, where string, value input.Value) {
		for _, name := range names {
			if isEmpty(value.Get(name)) {
				c.refuse(where+"."+name, "it is missing; set it")
			}
		}
	}
}

// isEmpty reports whether kubeadm will find no text.
func isEmpty(value input.Value) bool { return !value.IsUnknown() && value.Text() == "" }

func checkPath(c *cluster, where string, value input.Value) {
	if value.Text() != "" && !strings.HasPrefix(value.Text(), "/") {
		c.refuse(where, "%s is not an absolute path; begin it with a slash", input.Quote(value.Text()))
	}
}

func checkVolumeName(c *cluster, where string, value input.Value) {
	if value.Text() != "" && !input.IsLabel(value.Text()) {
		c.refuse(where, "the kubelet refuses a pod with a volume named %s; use lower-case letters, digits and hyphens", input.Quote(value.Text()))
	}
}

func checkDuration(c *cluster, where string, value input.Value) {
	if _, err := time.ParseDuration(value.Text()); err != nil {
		c.refuse(where, `kubeadm cannot read %s, and knows no unit above the hour; write one such as "8760h"`, input.Quote(value.Text()))
	}
}

func checkTime(c *cluster, where string, value input.Value) {
	if _, err := time.Parse(time.RFC3339, value.Text()); err != nil {
		c.refuse(where, "%s is not a time in RFC 3339; leave it out", input.Quote(value.Text()))
	}
}

// The grammar of an image's name, from the OCI distribution specification.
const (
	registryLabel = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	registryHost  = `(` + registryLabel + `(\.` + registryLabel + `)*|\[[a-fA-F0-9:]+\])(:[0-9]+)?`
	imageFolder   = `[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*`
)

func checkRepository(c *cluster, where string, value input.Value) {
	if value.Text() != "" && !regexp.MustCompile(`^(`+registryHost+`|`+imageFolder+`)(/`+imageFolder+`)*$`).MatchString(value.Text()) {
		c.refuse(where, `it is not the name of a repository; write one such as "registry.example.com/k8s", without a scheme, a login or a slash at the end`)
	}
}

func checkSocket(c *cluster, where string, value input.Value) {
	socket := value.Text()
	if !strings.HasPrefix(socket, "unix") {
		socket = "unix://" + socket
	}
	if parsed, err := url.Parse(socket); err != nil || parsed.Scheme != "unix" {
		c.refuse(where, `%s is not a socket; write one such as "unix:///run/containerd/containerd.sock"`, input.Quote(value.Text()))
	}
}

func checkSAN(c *cluster, where string, value input.Value) {
	if !isSubdomain(value.Text(), true) && !sloppyAddress(value.Text()).IsValid() {
		c.refuse(where, "%s is neither an IP address nor a host name in lower case; correct it", input.Quote(value.Text()))
	}
}
