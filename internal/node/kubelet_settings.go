package node

import (
	"maps"
	"slices"
	"strings"
)

// SettingsRecord holds the kubeadm.Names of what the module has named for the machine.
const SettingsRecord = RecordDir + "/settings"

// EscapeKubeletValue writes a value so that the kubelet gets it as it is. systemd takes quotes and
// backslashes away twice: when it reads kubeadm's file of flags, and when it splits them into words.
func EscapeKubeletValue(value string) string {
	return strings.NewReplacer(`\`, `\\\\`, `"`, `\\\"`, `'`, `\\'`).Replace(value)
}

// KubeletFlagsAfter are the Flags that the kubelet will have with another text of its configuration, unless
// that is empty, and with flags in the place of those that match.
func (s *State) KubeletFlagsAfter(kubelet *Service, config string, match func(Flag) bool, flags Flags) Flags {
	// The kubelet's Flags begin with the values from the configuration files that these flags name.
	naming := kubelet.Flags.Named(func(name string) bool { return name == "config" || name == "config-dir" })
	given := slices.Clone(kubelet.Flags[min(len(kubelet.Flags), len(s.kubeletFlags(&Service{Running: true, Flags: naming}))-len(naming)):])
	after := *s
	if config != "" {
		after.Files = maps.Clone(s.Files)
		after.Files[s.KubeletConfigPath()] = File{Public: config}
	}
	return after.kubeletFlags(&Service{Running: true, Flags: append(slices.DeleteFunc(given, match), flags...)})
}
