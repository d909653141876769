package encryption_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
)

func secret(fill byte) string {
	return base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{fill}, 32))
}

func key(fill byte) encryption.Key {
	return fixture.Must(encryption.NewKey(encryption.Secretbox, secret(fill)))
}

func file(resources, providers string) encryption.Config {
	return fixture.Must(encryption.Parse(fmt.Sprintf("kind: EncryptionConfiguration\nresources: [{resources: [%s], providers: [%s]}]", resources, providers)))
}

const plugin = "{kms: {apiVersion: v2, name: vault, endpoint: 'unix:///run/kms.sock'}}"

// kubesprays is the provider that Kubespray writes.
func kubesprays() string {
	return "{secretbox: {keys: [{name: key, secret: " + secret(9) + "}]}}, {identity: {}}"
}

// through takes one file through a stage, and through its text.
func through(wanted encryption.Wanted, stage encryption.Stage, own encryption.Config) encryption.Config {
	return fixture.Must(encryption.Parse(fixture.Must(encryption.NewPlan(wanted, []encryption.Config{own})).At(stage, own).Text()))
}

func TestAKeyIsReadAsPeoplePasteIt(t *testing.T) {
	text := secret(0xfb)
	for _, spelling := range []string{" " + text + "\r\n", strings.TrimRight(text, "="), text[:20] + "\n" + text[20:], strings.NewReplacer("+", "-", "/", "_").Replace(text)} {
		fixture.Equal(t, "the key", fixture.Must(encryption.NewKey(encryption.Secretbox, spelling)) == key(0xfb), true)
	}
	for bad, phrase := range map[string]string{text[:22] + "==": "holds 16 bytes", strings.Repeat("ab", 32): "holds 48 bytes", "my pass phrase!": "not base64", "": "holds 0 bytes"} {
		_, err := encryption.NewKey(encryption.Secretbox, bad)
		fixture.Refused(t, err, phrase, "32 random bytes")
	}
	fixture.Omits(t, fmt.Sprintf("%v %s %+v", key(0xfb), key(0xfb), encryption.Wanted{Key: key(0xfb)}), text)
}

func TestResourcesAreNamedOneByOne(t *testing.T) {
	fixture.Equal(t, "the resources", fixture.Must(encryption.ParseResources([]string{"Secrets, configmaps", " secrets"})), []string{"configmaps", "secrets"})
	for phrase, entries := range map[string][]string{"is a wildcard": {"*.*"}, "is not a resource": {"v1/secrets"}, "the list is empty": {}} {
		_, err := encryption.ParseResources(entries)
		fixture.Refused(t, err, phrase)
	}
}

func TestAClustersOwnKeysAllStay(t *testing.T) {
	wanted := encryption.Wanted{Key: key(1), Resources: []string{"secrets"}, Retain: new(0)}
	for name, test := range map[string]struct {
		own               encryption.Config
		secrets, theOther string
	}{
		"none":         {encryption.Config{}, "plain text", "[plain text]"},
		"Kubespray's":  {file("secrets, configmaps", kubesprays()), "the secretbox key key plain text", "[the secretbox key key plain text]"},
		"a wildcard":   {file("'*.*'", kubesprays()), "the secretbox key key plain text", "[the secretbox key key plain text]"},
		"a KMS plugin": {file("secrets", plugin), "the kms key vault", "[plain text]"},
	} {
		encrypted := through(wanted, encryption.Pruned, test.own)
		fixture.Equal(t, name, fmt.Sprint(encrypted.Keys("secrets")), fmt.Sprintf("[%s %s]", key(1), test.secrets))
		fixture.Equal(t, name+", for ConfigMaps", fmt.Sprint(encrypted.Keys("configmaps")), test.theOther)
		fixture.Equal(t, name+", once it is unset", through(encryption.Wanted{}, encryption.Writing, encrypted).Keys("secrets")[0] == test.own.Keys("secrets")[0], true)
	}
	fixture.Says(t, through(wanted, encryption.Pruned, file("secrets", plugin)).Text(), "endpoint: unix:///run/kms.sock")

	shared := []encryption.Config{file("secrets, configmaps", plugin)}
	_, err := encryption.NewPlan(wanted, shared)
	fixture.Refused(t, err, "one KMS plugin for secrets, configmaps", "list all of those")
	wanted.Resources = []string{"configmaps", "secrets"}
	fixture.Equal(t, "how often the plugin is named", strings.Count(through(wanted, encryption.Pruned, shared[0]).Text(), "name: vault"), 1)

	_, err = encryption.NewPlan(wanted, []encryption.Config{file("secrets", kubesprays()), file("secrets", strings.Replace(kubesprays(), secret(9), secret(8), 1))})
	fixture.Refused(t, err, "different keys under the name of the secretbox key key")
	_, err = encryption.Parse("resources: [{resources: [secrets], providers: [{aescbc: " + secret(1) + "}]}]")
	fixture.Refused(t, err, "not an EncryptionConfiguration")
	fixture.Omits(t, err.Error(), secret(1))
}

func TestRetainKeepsTheLatestKeys(t *testing.T) {
	var config encryption.Config
	for fill := range byte(4) {
		config = through(encryption.Wanted{Key: key(fill), Resources: []string{"secrets"}, Retain: new(2)}, encryption.Pruned, config)
	}
	fixture.Equal(t, "the keys", fmt.Sprint(config.Keys("secrets")), fmt.Sprint([]any{key(3), key(2), key(1), "plain text"}))
}

// Applies with any arguments stop anywhere, and any server writes at any time.
func TestNoObjectEverBecomesUnreadable(t *testing.T) {
	resources := []string{"configmaps", "secrets"}
	fixture.Property(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]encryption.Config{{}, file("secrets, configmaps", kubesprays()), file("secrets", plugin)}).Draw(t, "start")
		servers, stored := []encryption.Config{start, start, start}, map[string][]encryption.Key{}
		write := func() {
			for _, resource := range resources {
				for _, server := range servers {
					stored[resource] = append(stored[resource], server.Keys(resource)[0])
				}
				for i, server := range servers {
					if at := slices.IndexFunc(stored[resource], func(k encryption.Key) bool { return !slices.Contains(server.Keys(resource), k) }); at >= 0 {
						t.Fatalf("server %d cannot read %s under %s", i, resource, stored[resource][at])
					}
				}
			}
		}
		for range rapid.IntRange(1, 5).Draw(t, "applies") {
			var wanted encryption.Wanted
			if names := rapid.SampledFrom([][]string{nil, {"secrets"}, {"configmaps"}, resources}).Draw(t, "resources"); names != nil {
				wanted = encryption.Wanted{Key: key(rapid.ByteMax(2).Draw(t, "key")), Resources: names, Retain: rapid.Ptr(rapid.IntRange(0, 1), true).Draw(t, "retain")}
			}
			before, steps := slices.Clone(servers), rapid.IntRange(0, 12).Draw(t, "steps")
			plan := fixture.Must(encryption.NewPlan(wanted, before))
			for step := range min(steps, 9) {
				stage, at := encryption.Stage(step/3), step%3
				for _, resource := range plan.Resources() {
					if stage == encryption.Pruned && at == 0 {
						stored[resource] = []encryption.Key{plan.Writer(resource)}
					}
				}
				if next := plan.At(stage, before[at]); plan.Resources() != nil {
					servers[at] = fixture.Must(encryption.Parse(next.Text()))
				}
				write()
			}
		}
	})
}
