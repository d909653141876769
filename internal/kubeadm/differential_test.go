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
		// Without this document, kubeadm would look for this machine's address.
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

// verdict is kubeadm's on the files of some settings, which are written even if we refuse them.
func (v validator) verdict(changes ...string) error {
	_, files := renderAnyway(changes...)
	joining := files.Nodes.Names()
	verdict := v.validate(files, joining[len(joining)-1])
	if verdict == nil && len(joining) != 3 {
		verdict = v.validate(files, joining[len(joining)-2])
	}
	return verdict
}

func TestKubeadmAgreesOnEveryListedSetting(t *testing.T) {
	t.Parallel()
	v := newValidator(t)
	expect := func(taken bool, changes ...string) {
		if verdict := v.verdict(changes...); (verdict == nil) != taken {
			t.Errorf("%q: kubeadm says %v; want it taken: %t", changes, verdict, taken)
		}
	}
	for change := range harmfulSettings() {
		expect(true, change, "files_revision: 1")
	}
	for change := range fatalSettings() {
		expect(false, change, "files_revision: 1")
	}
	for _, change := range soundSettings() {
		expect(true, change)
	}
	// Revision 2 converts what kubeadm cannot read.
	for _, change := range []string{`CC.apiServer.extraArgs: [{name: v, value: 2}]`, `NR.imagePullSerial: "true"`} {
		expect(false, change, "files_revision: 1")
		_, err := Render(settings(change, "files_revision: 1"))
		fixture.Refused(t, err, "kubeadm cannot read it")
		expect(true, change)
	}
	// At boot, kubeadm only warns of a field that it does not know.
	for change := range unheardOfSettings() {
		_, files := renderAnyway(change)
		fixture.Refused(t, v.validate(files, "w-1"), map[bool]string{false: "unknown field", true: "not a valid feature name"}[strings.Contains(change, "featureGates")])
	}
}

// randomSettings makes, for each setting, values of which some are sound.
func randomSettings() map[string]*rapid.Generator[string] {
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
	pick := func(choices ...string) *rapid.Generator[string] { return rapid.SampledFrom(choices) }
	return map[string]*rapid.Generator[string]{
		"service_cidrs": ranges([]int{12, 16, 28, 11, 29, 33}, []int{108, 112, 124, 107, 125, 64}),
		"pod_cidrs":     ranges([]int{8, 16, 24, 7, 25, 1}, []int{48, 56, 64, 47, 65, 120}),
		"api_port":      pick("443", "1", "65535", "65536", "-1"),
		"CC.controllerManager.extraArgs": rapid.Custom(func(t *rapid.T) string {
			return fmt.Sprintf(`[{name: node-cidr-mask-size-ipv%s, value: %s}]`, rapid.SampledFrom([]string{"4", "6"}).Draw(t, "family"), rapid.SampledFrom([]string{`"25"`, `"23"`, `"65"`, "120", `""`, "x"}).Draw(t, "size"))
		}),
		"cluster_domain":               word(`[a-cA.]{1,3}[-_.]?[a-c1]{0,2}`),
		"CC.imageRepository":           word(`([a-cA]{1,2}[-._]?[a-c](:50)?)(/[a-cA]([-._]{1,2}[a-c])?){0,2}/?`),
		"CC.certificateValidityPeriod": word(`[0-9]{1,3}[hmd]?([0-9]s)?`),
		"CC.etcd.local.peerCertSANs":   rapid.Map(word(`(\*\.)?[a-c1]{1,2}[-_.*]?[a-c]{0,2}|fd00::?1`), func(s string) string { return "[" + s + "]" }),
		"NR.criSocket":                 word(`(unix|unix://|tcp://)?/?[a-c %:]{1,4}`),
		"issue_on_node":                pick("true", "false"),
		"deliver_ca_keys":              pick("true", "false"),
		"key_algorithm":                pick("rsa-3072", "ECDSA-P384", "ED25519"),
		"workers.w-1.addresses":        pick(`[]`, `["fd00::21", 192.0.2.21]`, `[w1.example.com]`),

		"endpoint":                      word(`(https://)?([a-cA]{1,2}[-_.]?[a-c]\.?|192\.0\.2\.[0-9]|\[?fd00::[1a]\]?)(:(443|0|65536))?`),
		"cluster_name":                  word(`[ a-cA._:-]{0,4}`),
		"extra_sans":                    rapid.Map(word(`(\*\.|DNS:|URI:)?[a-cAü1]{1,2}[-_.*]?[a-c]{0,2}|fd00::?1|0?10\.0\.0\.1`), func(s string) string { return "[" + s + "]" }),
		"kubernetes_version":            word(`v?1\.(29|33|34)(\.0?[12])?(-rc\.0?1)?`),
		"control_planes.cp-1.addresses": pick(`[192.0.2.11, "fd00::11"]`, `["fd00::11"]`, `[cp1.example.com]`, `[" 192.0.2.011"]`, `["::ffff:192.0.2.11"]`, `[0.0.0.0]`, `[224.0.0.1]`),
		"workers.w-1.taints":            pick(`[]`, `[{key: a, value: 1, effect: NoSchedule}]`, `[{key: a}]`, `[a]`),
		"kubelet_extra_args":            pick(`{v: 2}`, `{"": a}`, `{max-pods: null}`, `{node-labels: "a=b"}`),
		"etcd_endpoints":                pick(`[e.example.com]`, `["https://[fd00::5]:2379", 192.0.2.5]`, `["http://e"]`),
		"service_account_issuer":        pick(`"https://oidc.example.com/a"`, `oidc`),
		"kubelet_configuration":         pick(`{maxPods: "50"}`, `{maxPods: 3000000000}`, `{syncFrequency: 1m}`, `{syncFrequency: 1}`, `{logging: {verbosity: -1}}`, `{podPidsLimit: 3000000000}`),
		"kube_proxy_configuration":      pick(`{mode: nftables}`, `{conntrack: {min: "1"}}`, `{oomScoreAdj: 3000000000}`, `{ipvs: {excludeCIDRs: a}}`),
		"CC.featureGates":               pick(`{NodeLocalCRISocket: "true"}`, `{PublicKeysECDSA: true}`, `{EtcdLearnerMode: true}`, `{RootlessControlPlane: 1}`),
		"CC.encryptionAlgorithm":        pick("RSA-4096", "ECDSA-P384", "ecdsa-p256", `""`),
		"CC.etcd.local.dataDir":         pick("/srv/etcd", "etcd", `""`),
		"CC.dns.imageRepository":        word(`[a-cA]{1,2}(/[a-cA])?/?`),
		"NR.ignorePreflightErrors":      pick("[all]", "[Swap, ALL]", "[Swap, null]"),
		"NR.imagePullPolicy":            pick("Never", "never", `""`),
	}
}

func TestKubeadmTakesEverySetOfSettingsThatWeTake(t *testing.T) {
	t.Parallel()
	v, values, tried, kept := newValidator(t), randomSettings(), 0, 0
	fixture.Property(t, func(t *rapid.T) {
		// Add each setting that our checks accept beside the others, so that one run of kubeadm judges many.
		changes := []string{fmt.Sprint("files_revision: ", rapid.IntRange(1, LatestRevision).Draw(t, "revision"))}
		for _, path := range rapid.Permutation(slices.Sorted(maps.Keys(values))).Draw(t, "settings") {
			more := append(slices.Clip(changes), path+": "+values[path].Draw(t, path))
			if _, err := Render(settings(more...)); err == nil {
				changes = more
			}
		}
		tried, kept = tried+len(values), kept+len(changes)-1
		if verdict := v.verdict(changes...); verdict != nil {
			t.Fatalf("we take %q, and kubeadm says %v", changes, verdict)
		}
	})
	if min(kept, tried-kept) < tried/5 {
		t.Errorf("we took %d of %d settings; want at least a fifth taken, and a fifth refused", kept, tried)
	}
	t.Logf("we took %d of %d settings", kept, tried)
}
