package kubeadm

// The checks of a flag's value by itself, or beside another flag of the same process.

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
)

// faultIf is a flagCheck's result.
func faultIf(wrong bool, format string, args ...any) string {
	if !wrong {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

// exitsIf is faultIf for what stops the flag's component at its start.
func (f flagUse) exitsIf(wrong bool, format string, args ...any) string {
	return faultIf(wrong, string(f.component)+" would exit, since "+format, args...)
}

// called names a flag as the user would write it beside this one: as a field, if this is one.
func (f flagUse) called(name string) string {
	if strings.HasPrefix(f.given[f.name][0].where, userKubelet) {
		for field, flag := range kubeletFieldFlags {
			if flag == name {
				return field
			}
		}
	}
	return name
}

func never(problem string) flagCheck { return func(flagUse) string { return problem } }

func notSetTo(value bool, problem string) flagCheck {
	return func(f flagUse) string { return faultIf(f.is(f.name, value), "%s", problem) }
}

func onlyPath(wanted, reason string) flagCheck {
	return func(f flagUse) string {
		return faultIf(path.Clean(f.text) != wanted, "%s must name %s, %s", f.name, wanted, reason)
	}
}

func among(choices ...string) flagCheck {
	return func(f flagUse) string {
		return f.exitsIf(!slices.Contains(choices, f.text), "it does not know this value; use one of %s", input.List(choices))
	}
}

func between(least, most string) flagCheck {
	return func(f flagUse) string {
		return f.exitsIf(f.isBelow(least) || f.isAbove(most), "the value is out of range; give one from %s to %s", least, most)
	}
}

func atLeast(least string) flagCheck {
	return func(f flagUse) string {
		return f.exitsIf(f.isBelow(least), "the value is too low; give %s or more", least)
	}
}

func zeroOrAtLeast(least string) flagCheck { return unlessZero(atLeast(least)) }

// unlessZero is for a flag that zero turns off.
func unlessZero(check flagCheck) flagCheck {
	return func(f flagUse) string {
		if amount, _ := amountOf(f.text); amount == 0 {
			return ""
		}
		return check(f)
	}
}

func (f flagUse) isBelow(limit string) bool { return isLess(f.text, limit) }
func (f flagUse) isAbove(limit string) bool { return isLess(limit, f.text) }

func isLess(a, b string) bool {
	first, firstOK := amountOf(a)
	second, secondOK := amountOf(b)
	return firstOK && secondOK && first < second
}

// bound is a flag, with the component's default for it.
type bound struct{ name, fallback string }

// ordered holds the first below the second.
func ordered(lower, upper bound) flagCheck {
	return func(f flagUse) string {
		low, lowKnown := f.amount(lower.name, lower.fallback)
		high, highKnown := f.amount(upper.name, upper.fallback)
		describe := func(b bound) string {
			if f.lacks(b.name) {
				return f.called(b.name) + ", by default " + b.fallback + ","
			}
			return f.called(b.name)
		}
		return f.exitsIf(lowKnown && highKnown && low >= high, "%s is not below %s as it must be; set both", describe(lower), describe(upper))
	}
}

func requires(others ...string) flagCheck {
	return func(f flagUse) string {
		if at := slices.IndexFunc(others, f.lacks); at >= 0 {
			return f.exitsIf(true, "%s needs %s; set that too", f.called(f.name), f.called(others[at]))
		}
		return ""
	}
}

func excludes(others ...string) flagCheck {
	return func(f flagUse) string {
		if at := slices.IndexFunc(others, f.has); at >= 0 {
			return f.exitsIf(true, "%s and %s exclude each other; keep one", f.called(f.name), f.called(others[at]))
		}
		return ""
	}
}

// itemRequires is for a list, one of whose items needs another flag.
func itemRequires(item, other string) flagCheck {
	return func(f flagUse) string {
		return f.exitsIf(slices.Contains(f.items(f.name), item) && f.lacks(other), "%s needs %s; set that too", item, f.called(other))
	}
}

// requiresItem is for the other flag of itemRequires.
func requiresItem(list, item string) flagCheck {
	return func(f flagUse) string {
		return f.exitsIf(!f.value(list).IsUnknown() && !slices.Contains(f.items(list), item), "nothing would use %s; add %s to %s", f.name, item, list)
	}
}

func hasHTTPS(f flagUse) string {
	isHTTPS := func(url string) bool { return strings.HasPrefix(url, "https://") }
	return faultIf(!slices.ContainsFunc(f.items(f.name), isHTTPS), "%s needs a URL with TLS here; begin it with https://", f.component)
}

// portRange is FIRST, FIRST-LAST or FIRST+COUNT.
var portRange = regexp.MustCompile(`^\s*(\d+)(?:([-+])(\d+))?\s*$`)

func isPortRange(f flagUse) string {
	valid := false
	if match := portRange.FindStringSubmatch(f.text); match != nil {
		first, _ := strconv.Atoi(match[1])
		last, _ := strconv.Atoi(match[3])
		if match[2] != "-" {
			last += first
		}
		valid = first <= last && last <= 65535
	}
	return f.exitsIf(!valid, `this is no range of ports; write one such as "30000-32767"`)
}

func disablesNoEnabledPlugin(f flagUse) string {
	const enable = "enable-admission-plugins"
	enabled := f.items(enable)
	if f.given[enable] == nil {
		enabled = []string{"NodeRestriction"} // kubeadm's
	}
	for _, plugin := range f.items(f.name) {
		if slices.Contains(enabled, plugin) {
			return f.exitsIf(true, "%s is in %s too; set that flag without it", input.Quote(plugin), enable)
		}
	}
	return ""
}

// isMounted looks for a file in the directories that kubeadm gives a pod, and in the user's volumes.
func isMounted(f flagUse) string {
	var mounts []string
	if f.component != layout.Scheduler {
		mounts = []string{f.cluster.layout.PKIDir, "/etc/ssl/certs", "/etc/pki", "/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates"}
	}
	for _, volume := range f.volumes.Items() {
		mounts = append(mounts, volume.Get("mountPath").Text())
	}
	mounted := slices.ContainsFunc(mounts, func(mount string) bool { return isWithin(f.text, mount) })
	return f.exitsIf(!mounted && f.volumes.IsWhollyKnown(), "its pod has no volume with the file of %s; add the file's directory to extraVolumes", f.name)
}

// isWithin reports whether a path is another, or below it. A pod's working directory is the root.
func isWithin(file, dir string) bool {
	return strings.HasPrefix(path.Clean("/"+file)+"/", strings.TrimSuffix(path.Clean("/"+dir), "/")+"/")
}

func isForOneMember(f flagUse) string {
	return faultIf(len(f.cluster.settings.Get(f.cluster.etcdGroup()).Fields()) > 1, "every member of etcd would get this %s, and each needs its own; remove it", f.name)
}

// etcdEnvironmentRepeatsNoFlag holds because etcd takes a setting as a flag or as a variable, and never as both.
func etcdEnvironmentRepeatsNoFlag(c *cluster, report reporter) {
	kubeadmSets := strings.Fields(`name data-dir listen-client-urls advertise-client-urls listen-peer-urls initial-advertise-peer-urls initial-cluster
		listen-metrics-urls snapshot-count client-cert-auth peer-client-cert-auth cert-file key-file trusted-ca-file peer-cert-file peer-key-file peer-trusted-ca-file`)
	local := c.settings.Get(userCluster, "etcd", "local")
	for i, variable := range local.Get("extraEnvs").Items() {
		name, isFlag := etcdFlagOf(variable.Get("name").Text())
		if isFlag && (slices.Contains(kubeadmSets, name) || valuesOf(local.Get("extraArgs"), name) != nil) {
			report(fmt.Sprintf("%s.local.extraEnvs[%d]", userEtcd, i), "etcd would exit, since it also gets the flag %s; remove the variable, and use extraArgs", name)
		}
	}
}

func pullsInParallel(f flagUse) string {
	return f.exitsIf(f.isAbove("1") && f.is("serialize-image-pulls", true), "it is also told to pull one image at a time; set serializeImagePulls = false")
}

func fitsGracePeriod(f flagUse) string {
	critical, _ := amountOf(f.text)
	whole, known := f.amount("shutdownGracePeriod", "0")
	return f.exitsIf(known && critical > whole, "this is a part of shutdownGracePeriod; set that to as much or more")
}

func reservesCPU(f flagUse) string {
	lacksCPU := func(name string) bool {
		return !f.value(name).IsUnknown() && !strings.Contains(f.value(name).Text(), "cpu=")
	}
	return f.exitsIf(f.text == "static" && f.lacks("reserved-cpus") && lacksCPU("kube-reserved") && lacksCPU("system-reserved"),
		"the static policy needs a reserved CPU; set %s, or cpu in %s", f.called("reserved-cpus"), f.called("kube-reserved"))
}

func hasGracePeriods(f flagUse) string {
	const periods = "eviction-soft-grace-period"
	for _, threshold := range f.items(f.name) {
		signal, limit, _ := strings.Cut(strings.Replace(threshold, "<", "=", 1), "=")
		if limit == "0%" || limit == "100%" {
			continue // these turn the signal off
		}
		if !f.value(periods).IsUnknown() && !strings.Contains(f.value(periods).Text(), signal+"=") {
			return f.exitsIf(true, "%s has no grace period; add it to %s", input.Quote(signal), f.called(periods))
		}
	}
	return ""
}
