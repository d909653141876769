package kubeadm

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

func argument(name string, value input.Value) input.Value {
	return input.MapValue(input.Fields{"name": input.TextValue(name), "value": value})
}

// arguments turns a map of flags into kubeadm's list. A null takes a flag out.
func arguments(flags input.Value) input.Value {
	if flags.IsUnknown() {
		return flags
	}
	var items []input.Value
	for _, name := range flags.Names() {
		if value := flags.Fields()[name]; !value.IsNull() {
			items = append(items, argument(name, value))
		}
	}
	return input.ListValue(items...)
}

// valuesOf lists what a list of arguments gives one flag.
func valuesOf(arguments input.Value, flag string) []string {
	var values []string
	for _, item := range arguments.Items() {
		if item.Get("name").Text() == flag {
			values = append(values, item.Get("value").Text())
		}
	}
	return values
}

func lastValue(arguments input.Value, flag string) string {
	values := append([]string{""}, valuesOf(arguments, flag)...)
	return values[len(values)-1]
}

// deliveredFiles lists the flags that must name a file of ours, or a renewal or a rotation
// would pass their component by.
func (c *cluster) deliveredFiles() map[layout.Flag]string {
	places := c.layout
	files := []layout.File{places.AccountKey, places.AccountPublicKeys}
	if c.caKeys {
		files = append(files, places.SigningCert)
	}
	for _, ca := range places.CAs {
		if files = append(files, ca.Cert); c.caKeys {
			files = append(files, ca.Key)
		}
	}
	for _, slot := range places.Slots {
		if !c.issueOnNode || slot.Profile == profile.KubeletConfig || slot.Profile == profile.BootstrapKubelet || c.externalEtcd && (slot.EtcdMember || slot.Profile == profile.EtcdClientCert) {
			files = append(files, slot.File, slot.Key)
		}
	}
	byFlag := map[layout.Flag]string{}
	for _, file := range files {
		for _, flag := range file.Flags {
			byFlag[flag] = file.Path
		}
	}
	return byFlag
}

// variableFor names the variable behind a flag that the certificates or kubeconfigs depend on.
func variableFor(flag layout.Flag) string {
	return map[layout.Flag]string{
		{Component: layout.APIServer, Name: "advertise-address"}:                "the addresses in control_planes",
		{Component: layout.APIServer, Name: "secure-port"}:                      "api_port",
		{Component: layout.APIServer, Name: "service-cluster-ip-range"}:         "service_cidrs",
		{Component: layout.ControllerManager, Name: "service-cluster-ip-range"}: "service_cidrs",
		{Component: layout.Kubelet, Name: "hostname-override"}:                  "the names in control_planes and workers",
	}[flag]
}

// checkArguments looks at one component's extraArgs.
func (c *cluster) checkArguments(component layout.Component, where string, arguments input.Value) {
	for i, item := range arguments.Items() {
		name, value := item.Get("name"), item.Get("value")
		if name.IsUnknown() || item.IsNull() {
			continue
		}
		// The API server takes this flag many times, so further keys may stand beside ours.
		flag := layout.Flag{Component: component, Name: canonicalFlag(component, name.Text())}
		// kubeadm drops its own only for a flag that is spelled as it spells it.
		if flag.Name == "service-account-key-file" && (!arguments.IsWhollyKnown() || name.Text() != flag.Name || slices.Contains(valuesOf(arguments, flag.Name), c.flagFiles[flag])) {
			continue
		}
		c.checkFlag(fmt.Sprintf("%s[%d]", where, i), flag, value)
	}
}

const renewedFile = "the file that Terraform renews and rotates; remove the flag"

func (c *cluster) checkFlag(where string, flag layout.Flag, value input.Value) {
	path, isOurs := c.flagFiles[flag]
	switch variable := variableFor(flag); {
	case flag.Name == "":
		c.refuse(where, "the flag has no name; give it one")
	case strings.HasPrefix(flag.Name, "-") || strings.ContainsFunc(flag.Name, func(r rune) bool { return r == '=' || unicode.IsSpace(r) }):
		c.refuse(where, "%s would not start with this flag; give the name without dashes or spaces, and the value apart from it", flag.Component)
	case value.IsUnknown():
	case variable != "" && !c.agrees(flag.Name, value.Text()):
		c.refuse(where, "%s would make %s disagree with the certificates and kubeconfigs; remove it, and use %s", flag.Name, flag.Component, variable)
	case isOurs && value.Text() != path:
		c.refuse(where, "%s must name %s, %s", flag.Name, path, renewedFile)
	}
	c.checkKnownFlag(where, flag, value)
}

// agrees reports whether a flag only repeats its variable.
func (c *cluster) agrees(flag, value string) bool {
	switch flag {
	case "secure-port":
		return !c.settings.Get("api_port").Differs(input.TextValue(value))
	case "service-cluster-ip-range":
		return !c.joinRanges(c.settings.Get("service_cidrs")).Differs(c.joinRanges(input.TextsValue(value)))
	}
	return false
}

// sharedKubeletFlags are those of every named node, but for its address.
func (c *cluster) sharedKubeletFlags() input.Value {
	flags := input.Fields{}
	for _, name := range []string{"tls-cert-file", "tls-private-key-file"} {
		if path, delivered := c.flagFiles[layout.Flag{Component: layout.Kubelet, Name: name}]; delivered {
			flags[name] = input.TextValue(path)
		}
	}
	// With no signer, a kubelet's requests would wait for ever. kubeadm overrides this setting
	// in the kubelet's configuration file, so it has to be a flag.
	if !c.caKeys {
		flags["rotate-certificates"] = input.TextValue("false")
	}
	return c.withKubeletFlags(input.MapValue(flags), "kubelet_extra_args", c.settings.Get("kubelet_extra_args"))
}

// withKubeletFlags checks the user's flags, and lays them over others.
func (c *cluster) withKubeletFlags(flags input.Value, setting string, given input.Value) input.Value {
	for _, name := range given.Names() {
		value, where := given.Fields()[name], entry(setting, name)
		if flags = flags.With(value, name); value.IsNull() {
			continue
		}
		if hasPlaceholder(value) {
			c.refuse(where, unrendered)
		}
		c.checkFlag(where, layout.Flag{Component: layout.Kubelet, Name: canonicalFlag(layout.Kubelet, name)}, value)
		if strings.ContainsFunc(strings.TrimSpace(value.Text()), unicode.IsSpace) {
			c.refuse(where, "the kubelet's unit would split the value at its space; write it without one")
		}
		if canonicalFlag(layout.Kubelet, name) == LabelsFlag {
			c.checkLabelsFlag(where, value)
		}
	}
	if given.IsUnknown() {
		return given
	}
	return flags
}
