package userdata_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

var awkward = []string{
	"'", `"`, `\`, "$(touch run)", "`touch run`", "${HOME}", "\n", "\r\n", "\t", " ", "{{ v1.local_hostname }}", "{% endif %}", "{#", "EOF", "\nEOF\n",
	"---\n", "#", ": ", "%41", "+", "é", "“", "😀", "\u2028", "\u0085", "\ufeff", "\x7f", "-n", "line\n", "*", ")\n",
}

// awkwardFiles has each piece alone in a path and in a content, and then seeded mixtures.
func awkwardFiles() []userdata.File {
	files := []userdata.File{{Path: "/empty", Mode: 0o644}, {Path: "/etc/nul", Content: "a\x00b", Mode: 0o755}}
	mixture := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(awkward), 1, 6), func(pieces []string) string { return strings.Join(pieces, "") })
	for i := range 100 {
		name, content := mixture.Example(i), mixture.Example(-i-1)
		if i < len(awkward) {
			name, content = awkward[i], awkward[i]+"text\n"
		}
		files = append(files, userdata.File{Path: fmt.Sprintf("/etc/d%d%s/f%[2]s", i, name), Content: content, Mode: 0o600})
	}
	return files
}

func arrived(files []userdata.File) consumer.Files {
	want := consumer.Files{}
	for _, file := range files {
		want[file.Path] = consumer.File{Content: file.Content, Mode: file.Mode}
	}
	return want
}

func render(t *testing.T, format userdata.Format, base string, files []userdata.File) string {
	t.Helper()
	result, err := userdata.Render(userdata.Request{Format: format, Base: base, Files: files})
	fixture.OK(t, err)
	return result.Text
}

func TestFilesArriveByteForByte(t *testing.T) {
	files := awkwardFiles()
	for name, base := range map[string]string{"block": "", "flow": "{}", "Jinja": "## template: jinja\n#cloud-config\n", "flow in Jinja": "## template: jinja\nwrite_files: []\n"} {
		t.Run("cloud-init/"+name, func(t *testing.T) {
			got, _ := consumer.CloudInit(t, render(t, userdata.CloudInit, base, files))
			fixture.Equal(t, "files", got, arrived(files))
		})
	}
	t.Run("schema", func(t *testing.T) { consumer.CheckSchema(t, render(t, userdata.CloudInit, "", files)) })
	t.Run("ignition", func(t *testing.T) {
		got, _ := consumer.Ignition(t, render(t, userdata.Ignition, "", files))
		fixture.Equal(t, "files", got, arrived(files))
	})
	for _, base := range []string{"", "#!" + fixture.Program(t, "bash") + "\n"} {
		t.Run("shell", func(t *testing.T) {
			script := render(t, userdata.Shell, base, files)
			consumer.Shellcheck(t, script)
			fixture.Omits(t, script, "{{", "{%", "{#")
			got, _ := consumer.Shell(t, script)
			fixture.Equal(t, "files", got, arrived(files))
		})
	}
}

var ours = []userdata.File{{Path: "/etc/kubernetes/pki/ca.key", Content: "ours\n", Mode: 0o600}}

func TestMergingKeepsTheUsersCloudConfig(t *testing.T) {
	const plain = "#cloud-config\nwrite_files:\n- path: /mine\n  content: rendered\n  permissions: 0644\nruncmd: [[echo, 'yes', no]]\n"
	for name, base := range map[string]string{
		"plain":          plain,
		"from Windows":   "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"indented":       "\n    " + strings.ReplaceAll(plain, "\n", "\n    "),
		"yamlencode":     "\"runcmd\":\n- - \"echo\"\n  - \"yes\"\n  - false\n\"write_files\":\n- \"content\": \"rendered\"\n  \"path\": \"/mine\"\n",
		"jsonencode":     `{"runcmd":[["echo","yes",false]],"write_files":[{"content":"rendered","path":"/mine"}]}`,
		"document marks": "#cloud-config\n# é\n---\nruncmd: [[echo, 'yes', no]]\nwrite_files: # mine\n\n    # first\n    -   path: /mine\n        content: |-\n          rendered\n...\n",
		"Jinja": "## template: jinja\n#cloud-config\n{% set word = 'yes' %}\nwrite_files:\n{% if v1.local_hostname %}\n  - path: /mine\n    content: {{ v1.local_hostname }}\n{% endif %}\n" +
			"runcmd: [[echo, '{{ word }}', no]]\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, rest := consumer.CloudInit(t, render(t, userdata.CloudInit, base, ours))
			want := arrived(ours)
			maps.Copy(want, consumer.Files{"/mine": {Content: "rendered", Mode: 0o644}})
			fixture.Equal(t, "files", got, want)
			fixture.Equal(t, "the rest", rest, `{"runcmd": [["echo", "yes", false]]}`)
		})
	}
	for _, base := range []string{"runcmd:\n- |\n  a", "---\nruncmd: [a]", "write_files:\nruncmd: [a]", "write_files: ~ # none\nruncmd: [a]", `{runcmd: [a]}`,
		"## template: jinja\n{% if true %}\nruncmd: [a]\n{% endif %}\n"} {
		got, rest := consumer.CloudInit(t, render(t, userdata.CloudInit, base, ours))
		fixture.Equal(t, base, got, arrived(ours))
		fixture.Equal(t, base, rest, `{"runcmd": ["a"]}`)
	}
}

func TestMergingChangesNoFile(t *testing.T) {
	const deep, mine = "            ", "- path: /mine\n  content: rendered\n"
	want := arrived(ours)
	want["/mine"] = consumer.File{Content: "rendered", Mode: 0o644}
	for name, base := range map[string]string{
		"a deep comment":       "write_files:\n" + deep + "# mine\n" + mine,
		"a deep blank line":    "write_files:\n" + deep + "\n" + mine,
		"a deep Jinja comment": "## template: jinja\nwrite_files:\n{% if true %}\n" + deep + "# mine\n" + mine + "{% endif %}\n",
	} {
		got, _ := consumer.CloudInit(t, render(t, userdata.CloudInit, base, ours))
		fixture.Equal(t, name, got, want)
	}
	got, _ := consumer.CloudInit(t, render(t, userdata.CloudInit, "#cloud-config\n"+deep+"# mine\nruncmd: [a]\n", ours))
	fixture.Equal(t, "a deep comment at the top", got, arrived(ours))

	// What merged well before must keep its bytes.
	const entry = "- path: \"/etc/kubernetes/pki/ca.key\"\n  permissions: '0600'\n  content: |\n    ours\n"
	for _, rest := range []string{"  # mine\n" + mine, "\n" + mine, "{% if v1.local_hostname %}\n" + mine + "{% endif %}\n", "{# a long comment #}\n" + mine} {
		const header = "## template: jinja\n#cloud-config\nwrite_files:\n"
		fixture.Equal(t, rest, render(t, userdata.CloudInit, header+rest, ours), header+entry+rest)
	}
}

func TestTheExampleGivesTheKubeletARenderedFlag(t *testing.T) {
	base := string(fixture.Must(os.ReadFile(checkout.Path("examples/user-data/provider-id.yaml"))))
	got, _ := consumer.CloudInit(t, render(t, userdata.CloudInit, base, ours))
	fixture.Equal(t, "the kubelet's file", got["/etc/default/kubelet"].Content, "KUBELET_EXTRA_ARGS=--provider-id=metal://rendered")
}

func TestScriptsThatResembleYAMLAreScripts(t *testing.T) {
	for _, base := range []string{"echo note: done", ": nothing", "{ true; }", "[ -f a ]", "a=b:c", "# packages: none\ncat <<EOF\na: b\nEOF", "#include the rest\ntrue", "true", "#!/bin/sh\nnote: a"} {
		fixture.Says(t, render(t, userdata.Shell, base, ours), strings.TrimPrefix(base, "#!/bin/sh"))
	}
}

func TestMergingKeepsTheUsersIgnition(t *testing.T) {
	base := `{"ignition": {"version": "3.4.0"}, "systemd": {"units": [{"name": "a.service", "contents": "[Unit]\nDescription=<&>"}]},
		"storage": {"directories": [{"path": "/etc/kubernetes"}], "files": [{"path": "/mine", "mode": 420, "contents": {"source": "data:,mine"}}]}}`
	text := render(t, userdata.Ignition, base, ours)
	files, config := consumer.Ignition(t, text)
	fixture.Equal(t, "files", files, consumer.Files{"/mine": {Content: "mine", Mode: 0o644}, ours[0].Path: {Content: "ours\n", Mode: 0o600}})
	fixture.Equal(t, "unit", *config.Systemd.Units[0].Contents, "[Unit]\nDescription=<&>")
	fixture.Says(t, text, `"version":"3.4.0"`, `"directories"`)
}

func TestTheUsersScriptRunsAfterTheFiles(t *testing.T) {
	files := []userdata.File{{Path: "/key", Content: "a secret\n", Mode: 0o600}}
	_, printed := consumer.Shell(t, render(t, userdata.Shell, "#!"+fixture.Program(t, "bash")+" -x\r\nfalse\r\n[[ -s key ]] && echo \"found$unset\"\r\n", files))
	fixture.Says(t, printed, "\nfound\n")
	fixture.Omits(t, printed, "a secret")
}

func TestAScriptsLinesMayEndInCRAlone(t *testing.T) {
	fixture.Equal(t, "the script", render(t, userdata.Shell, "#!/bin/bash\rset -e\rtrue\r", nil), render(t, userdata.Shell, "#!/bin/bash\nset -e\ntrue\n", nil))
}

func TestBaseRefusals(t *testing.T) {
	for _, test := range []struct {
		format       userdata.Format
		base, phrase string
	}{
		{userdata.CloudInit, "write_files:\n- path: /etc/kubernetes//pki/ca.key", "clashes"},
		{userdata.CloudInit, "write_files:\n- path: /etc/kubernetes", "clashes"},
		{userdata.CloudInit, "write_files: []\nwrite_files: []", "twice"},
		{userdata.CloudInit, "write_files: none", "not a list"},
		{userdata.CloudInit, "a: &a {write_files: []}\n<<: *a", "merge key"},
		{userdata.CloudInit, "a: 1\n---\nb: 2", "several YAML documents"},
		{userdata.CloudInit, "runcmd:\n\t- hunter2", "spaces, not tabs"},
		{userdata.CloudInit, "a: 1\nb:\u00a0hunter2\nc: 2", "non-breaking spaces"},
		{userdata.CloudInit, "```yaml\na: hunter2\n```", "remove the lines with ```"},
		{userdata.Ignition, "{\n\"hunter2\": 1,\n}", "not valid JSON (line 3)"},
		{userdata.Ignition, `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "/hunter2", "mode": "0644"}]}}`, "a mode in the configuration is not a whole number"},
		{userdata.CloudInit, "a: 1\n b: *hunter2", "not valid YAML (line 2"},
		{userdata.CloudInit, "./cloud-config.yaml", "file(PATH)"},
		{userdata.CloudInit, "#!/bin/sh\ntrue", `format = "shell"`},
		{userdata.CloudInit, `{"ignition": {"version": "3.3.0"}}`, `format = "ignition"`},
		{userdata.CloudInit, "Content-Type: multipart/mixed", "MIME"},
		{userdata.CloudInit, "## template: jinja\n{% if x %}\nwrite_files:\n- path: /a\n{% endif %}", "inside a Jinja block"},
		{userdata.CloudInit, strings.Repeat("#", userdata.MaxInput+1), "limit of 1 MiB"},
		{userdata.Ignition, "variant: flatcar", "butane"},
		{userdata.Ignition, `{"ignition": {"version": "2.2.0"}}`, "spec 3"},
		{userdata.Ignition, `{"ignition": {"version": "3.3.0", "config": {"replace": {"source": "https://example.com"}}}}`, "ignition.config.merge"},
		{userdata.Ignition, `{"ignition": {"version": "3.3.0"}, "storage": {"links": [{"path": "/etc/kubernetes/pki/ca.key"}]}}`, "clashes"},
		{userdata.Shell, "#!/usr/bin/env python3\n", "POSIX shell"},
		{userdata.Shell, "#cloud-config\n", `format = "cloud-init"`},
		{userdata.Shell, "# mine\n\npackages: [jq]\n", `format = "cloud-init"`},
		{userdata.Shell, "\"runcmd\":\n- \"hunter2\"\n", `format = "cloud-init"`},
		{userdata.Shell, `{"runcmd":["true"]}`, `format = "cloud-init"`},
		{userdata.Shell, "---\nruncmd: [a]", `format = "cloud-init"`},
		{userdata.Shell, "## template: jinja\n{% set a = 1 %}\nruncmd: [a]", `format = "cloud-init"`},
		{userdata.Shell, "{\n  \"ignition\": {}\n}", `format = "ignition"`},
		{userdata.Shell, "variant: flatcar\nversion: 1.0.0", "butane"},
		{userdata.Shell, "Content-Type: multipart/mixed", "MIME"},
		{userdata.Shell, "#include\nhttps://example.com/a", "cloud-init part"},
		{userdata.Shell, "<powershell>\n</powershell>", "Windows"},
		{userdata.Shell, "IyEvYmluL3NoCg==", "base64"},
		{userdata.CloudInit, "variant: fcos\nversion: 1.5.0", "butane"},
	} {
		_, err := userdata.Render(userdata.Request{Format: test.format, Base: test.base, Files: ours})
		fixture.Refused(t, err, test.phrase)
		fixture.Omits(t, err.Error(), "hunter2")
	}
}

func FuzzCloudConfig(f *testing.F) {
	for _, seed := range []string{"write_files:\n- path: /a", "{write_files: }", "write_files: &a\n - {}", "## template: jinja\n{{", "? write_files\n: - a", "\u2028write_files: ~", "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, base string) {
		result, err := userdata.Render(userdata.Request{Format: userdata.CloudInit, Base: base, Files: ours})
		if err != nil {
			return
		}
		// The result must hold our file where a second merge finds it.
		_, err = userdata.Render(userdata.Request{Format: userdata.CloudInit, Base: result.Text, Files: ours})
		fixture.Refused(t, err, "clashes")
	})
}

// noise is seeded lines of base64, which gzip shrinks by a quarter, as it does keys.
func noise(size int) []userdata.File {
	random := rand.NewChaCha8([32]byte{})
	var text strings.Builder
	for text.Len() < size {
		line := make([]byte, 48)
		_, _ = random.Read(line)
		text.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
	}
	return []userdata.File{{Path: "/a", Content: text.String(), Mode: 0o600}, {Path: "/b", Content: text.String()[:size/2] + "{{é", Mode: 0o644}}
}

func TestPlatforms(t *testing.T) {
	for _, test := range []struct {
		platform  string
		size      int
		gzipped   bool
		counted   string
		overflows int
	}{
		{"aws", 10_000, true, "binary", 20_000},
		{"azure", 40_000, true, "binary", 80_000},
		{"gcp", 100_000, true, "text", 160_000},
		{"openstack", 20_000, false, "base64", 80_000},
		{"openstack", 35_000, true, "base64", 80_000},
		{"hetzner", 10_000, true, "text", 40_000},
		{"hetzner", 19_000, true, "text", 40_000},
		{"digitalocean", 30_000, false, "text", 40_000},
	} {
		t.Run(fmt.Sprint(test.platform, test.size), func(t *testing.T) {
			request := userdata.Request{Format: userdata.CloudInit, Platform: fixture.Must(userdata.LookupPlatform(test.platform)), Files: noise(test.size)}
			result, err := userdata.Render(request)
			fixture.OK(t, err)
			binary := string(fixture.Must(base64.StdEncoding.DecodeString(result.Base64)))
			sent := map[string]string{"binary": binary, "text": result.Text, "base64": result.Base64}[test.counted]
			fixture.Equal(t, "gzipped", strings.HasPrefix(binary, "\x1f\x8b"), test.gzipped)
			fixture.Equal(t, "size", result.Size, len(sent))
			got, _ := consumer.CloudInit(t, sent)
			fixture.Equal(t, "files", got, arrived(request.Files))

			request.Files = noise(test.overflows)
			_, err = userdata.Render(request)
			over, _ := errors.AsType[userdata.SizeError](err)
			fixture.Refused(t, err, fmt.Sprintf("has %d bytes", over.Size), fmt.Sprintf("limit of %d on %s", request.Platform.Limit, test.platform))
		})
	}
}

func TestIgnitionIsWrappedToFit(t *testing.T) {
	request := userdata.Request{Format: userdata.Ignition, Platform: fixture.Must(userdata.LookupPlatform("aws")), Files: noise(12_000)}
	result := fixture.Must(userdata.Render(request))
	fixture.Says(t, result.Text, `"compression":"gzip"`)
	fixture.Equal(t, "base64 is of the text", result.Base64, base64.StdEncoding.EncodeToString([]byte(result.Text)))
	got, _ := consumer.Ignition(t, result.Text)
	fixture.Equal(t, "files", got, arrived(request.Files))
}

// If this fails after an upgrade of Go or of github.com/klauspost/compress, do not update
// the hashes: every user's VMs would be replaced. Hold the encoder back instead.
func TestBytesNeverChange(t *testing.T) {
	for format, want := range map[userdata.Format]string{
		userdata.CloudInit: "d32a6081f1c23b2a1816e23b120e23ab8ea28ed01d4232ab0f666ad142e4695a",
		userdata.Ignition:  "bd6aac8479169e01a3538eedb00216dda95653819fad7ca1225edc58f8bc731e",
		userdata.Shell:     "d275af13ebe3352a1d2442fe903eead3a5198cdfb7bef062e64463eb7bc0fcfc",
	} {
		for range 2 { // the second run reuses a compressor
			result := fixture.Must(userdata.Render(userdata.Request{Format: format, Platform: fixture.Must(userdata.LookupPlatform("aws")), Files: noise(12_000)}))
			fixture.Equal(t, string(format), fmt.Sprintf("%x", sha256.Sum256([]byte(result.Base64))), want)
		}
	}
}
