package kubeadm

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// validator asks the real `kubeadm config validate`, once for each distinct file.
type validator struct {
	*testing.T
	dir      string
	verdicts map[string]error
}

func newValidator(t *testing.T) validator { return validator{t, t.TempDir(), map[string]error{}} }

// validate takes the first control plane's documents, and another node's: kubeadm reads one of each kind.
func (v validator) validate(files Files, joining string) error {
	documents := []string{show(files.Cluster), show(files.own(joining))}
	if first := files.own("cp-1"); first.Get("kind").Text() == "InitConfiguration" {
		documents = append(documents, show(first))
	} else {
		// Or kubeadm would look for this machine's address.
		documents = append(documents, show(document("InitConfiguration", input.Fields{"localAPIEndpoint": parse("advertiseAddress: 192.0.2.1")})))
	}
	// The kubeconfig for discovery only has to exist.
	path := filepath.Join(v.dir, "kubeadm.yaml")
	config := "# YAML\n" + strings.NewReplacer(adminConfig, path, kubeletConfig, path).Replace(strings.Join(documents, "\n---\n# YAML\n"))
	if verdict, asked := v.verdicts[config]; asked {
		return verdict
	}
	fixture.OK(v, os.WriteFile(path, []byte(config), 0o600))
	command := exec.CommandContext(v.Context(), fixture.Program(v, "kubeadm"), "config", "validate", "--config", path)
	// No setting here holds a label for kubeadm to look up. If one did, it would meet a proxy that does not exist.
	command.Env = []string{"HTTPS_PROXY=http://127.0.0.1:1", "HTTP_PROXY=http://127.0.0.1:1"}
	said, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s\n%s", err, said, config)
	}
	v.verdicts[config] = err
	return err
}

// compare holds that we call a fault fatal exactly where kubeadm refuses the files, and that
// whatever we let through, kubeadm takes. It returns whether kubeadm took them.
func (v validator) compare(t fixture.T, changes ...string) bool {
	t.Helper()
	c, files := render(settings(changes...))
	joining := files.Nodes.Names()
	verdict := v.validate(files, joining[len(joining)-1])
	if verdict == nil && len(joining) != 3 {
		verdict = v.validate(files, joining[len(joining)-2])
	}
	if stops := c.messages(fatal, fatal); (stops != nil) != (verdict != nil) {
		t.Errorf("%q:\nwe say %q\nkubeadm says %v", changes, stops, verdict)
	}
	return verdict == nil
}

func TestKubeadmAgreesOnEveryListedSetting(t *testing.T) {
	t.Parallel()
	v := newValidator(t)
	for _, change := range slices.Concat(slices.Collect(maps.Keys(harmfulSettings())), slices.Collect(maps.Keys(fatalSettings()))) {
		v.compare(t, change, "files_revision: 1")
	}
	for _, change := range soundSettings() {
		v.compare(t, change)
	}
	// Revision 2 converts what kubeadm cannot read.
	for _, change := range []string{`CC.apiServer.extraArgs: [{name: v, value: 2}]`, `NR.imagePullSerial: "true"`} {
		v.compare(t, change, "files_revision: 1")
		v.compare(t, change)
	}
	// At boot, kubeadm only warns of a field that it does not know.
	for change := range unheardOfSettings() {
		_, files := render(settings(change))
		fixture.Refused(t, v.validate(files, "w-1"), map[bool]string{false: "unknown field", true: "not a valid feature name"}[strings.Contains(change, "featureGates")])
	}
}

func TestKubeadmAgreesOnRandomSettings(t *testing.T) {
	t.Parallel()
	// Near each limit, on both sides.
	ranges := func(v4, v6 []int) *rapid.Generator[string] {
		return rapid.Custom(func(t *rapid.T) string {
			both := []string{
				fmt.Sprintf(`"10.0.0.0/%d"`, rapid.SampledFrom(v4).Draw(t, "IPv4")), fmt.Sprintf(`"FD00::/%d"`, rapid.SampledFrom(v6).Draw(t, "IPv6")),
			}
			return "[" + strings.Join(rapid.Permutation(both).Draw(t, "order")[:rapid.IntRange(1, 2).Draw(t, "count")], ", ") + "]"
		})
	}
	word := func(pattern string) *rapid.Generator[string] {
		return rapid.Map(rapid.StringMatching(pattern), func(s string) string { return fmt.Sprintf("%q", s) })
	}
	values := map[string]*rapid.Generator[string]{
		"service_cidrs": ranges([]int{12, 16, 28, 11, 29, 33}, []int{108, 112, 124, 107, 125, 64}),
		"pod_cidrs":     ranges([]int{8, 16, 24, 7, 25, 1}, []int{48, 56, 64, 47, 65, 120}),
		"api_port":      rapid.SampledFrom([]string{"443", "1", "65535", "65536", "-1"}),
		"CC.controllerManager.extraArgs": rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf(`[{name: node-cidr-mask-size-ipv%s, value: %s}]`, rapid.SampledFrom([]string{"4", "6"}).Draw(t, "family"), rapid.SampledFrom([]string{`"25"`, `"23"`, `"65"`, "120", `""`, "x"}).Draw(t, "size"))
		}),
		"cluster_domain":               word(`[a-cA.]{1,3}[-_.]?[a-c1]{0,2}`),
		"CC.imageRepository":           word(`([a-cA]{1,2}[-._]?[a-c](:50)?)(/[a-cA]([-._]{1,2}[a-c])?){0,2}/?`),
		"CC.certificateValidityPeriod": word(`[0-9]{1,3}[hmd]?([0-9]s)?`),
		"CC.etcd.local.peerCertSANs":   rapid.Map(word(`(\*\.)?[a-c1]{1,2}[-_.*]?[a-c]{0,2}|fd00::?1`), func(s string) string { return "[" + s + "]" }),
		"NR.criSocket":                 word(`(unix|unix://|tcp://)?/?[a-c %:]{1,4}`),
		"issue_on_node":                rapid.SampledFrom([]string{"true", "false"}),
		"deliver_ca_keys":              rapid.SampledFrom([]string{"true", "false"}),
		"key_algorithm":                rapid.SampledFrom([]string{"rsa-3072", "ECDSA-P384", "ED25519"}),
		"workers.w-1.addresses":        rapid.SampledFrom([]string{`[]`, `["fd00::21", 192.0.2.21]`, `[w1.example.com]`}),
	}
	v, taken := newValidator(t), map[bool]int{}
	fixture.Property(t, func(t *rapid.T) {
		changes := []string{fmt.Sprint("files_revision: ", rapid.IntRange(1, LatestRevision).Draw(t, "revision"))}
		for _, path := range rapid.Permutation(slices.Sorted(maps.Keys(values))).Draw(t, "settings")[:3] {
			changes = append(changes, path+": "+values[path].Draw(t, path))
		}
		taken[v.compare(t, changes...)]++
	})
	if min(taken[true], taken[false]) < (taken[true]+taken[false])/5 {
		t.Errorf("kubeadm took %d and refused %d; want at least a fifth of each", taken[true], taken[false])
	}
	t.Logf("kubeadm took %d and refused %d", taken[true], taken[false])
}
