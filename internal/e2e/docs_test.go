package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	source "github.com/yuin/goldmark/text"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// find lists the checkout's files that match any of the patterns.
func find(patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		paths = append(paths, fixture.Must(fs.Glob(os.DirFS(checkout.Path()), pattern))...)
	}
	return paths
}

// text is the content of those files, one after another.
func text(patterns ...string) string {
	var all strings.Builder
	for _, path := range find(patterns...) {
		all.Write(fixture.Must(os.ReadFile(checkout.Path(path))))
	}
	return all.String()
}

// captures returns the first group of every match.
func captures(pattern, text string) []string {
	var all []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func pages() []string { return find("*.md", "docs/*.md", "docs/*/*.md") }

var frontMatter = regexp.MustCompile(`(?s)\A---\n.*?\n---\n`)

// walk visits each node of a page of Markdown, along with the text that its segments index.
func walk(page string, visit func(node ast.Node, content []byte)) {
	content := []byte(frontMatter.ReplaceAllString(page, ""))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(source.NewReader(content))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			visit(node, content)
		}
		return ast.WalkContinue, nil
	})
}

// snippet is a block of code, under the heading that comes last before it.
type snippet struct{ heading, language, text string }

func snippets(page string) []snippet {
	var (
		all     []snippet
		heading string
	)
	walk(text(page), func(node ast.Node, content []byte) {
		switch node := node.(type) {
		case *ast.Heading:
			heading = string(node.Lines().Value(content))
		case *ast.FencedCodeBlock:
			all = append(all, snippet{heading, string(node.Language(content)), string(node.Lines().Value(content))})
		}
	})
	return all
}

// The README's snippets are run by TestInstallingAReleaseOrAClone. All others must come from examples/.
func TestEverySnippetIsAnExampleOrAValidCommand(t *testing.T) {
	t.Parallel()
	examples, targets := text("examples/*/*.tf", "examples/*/*/*.tf"), captures(`(?m)^([\w-]+):`, text("GNUmakefile"))
	for _, page := range pages() {
		for _, s := range snippets(page) {
			switch {
			case s.language == "shell":
				consumer.Shellcheck(t, "#!/bin/sh\n"+strings.TrimPrefix(s.text, "#!/bin/sh\n"))
			case page == "README.md":
			case s.language == "terraform" && strings.Contains(examples, s.text):
			case s.language == "yaml" && strings.Contains(text("examples/*/*.yaml"), s.text):
			case s.language == "text" && strings.HasPrefix(page, "docs/functions/"): // a generated signature
			case s.language == "hcl" && page == "docs/guides/key-stores.md": // package storetest gives these policies to Vault
			case s.language == "text" && page == "docs/guides/concepts.md": // a drawing
			case s.language == "text" && page == "docs/guides/rollout.md":
				if printed := rolloutSamples(); !strings.Contains(printed, s.text) {
					t.Errorf("%s shows:\n%s\nwant a part of:\n%s", page, s.text, printed)
				}
			default:
				t.Errorf("%s has a snippet that nothing runs:\n%s", page, s.text)
			}
		}
		for _, target := range captures("(?m)(?:^|`)make ([\\w-]+)", text(page)) {
			if !slices.Contains(targets, target) {
				t.Errorf("%s names `make %s`, want one of %q", page, target, targets)
			}
		}
	}
}

// rolloutSamples are a plan's table and a refusal, as the rollout prints them.
func rolloutSamples() string {
	var (
		rows     []change.Row
		refusals change.Refusals
	)
	for _, name := range []string{"cp-1", "cp-2", "cp-3"} {
		rows = append(rows, change.Row{Node: name, Changes: []change.Change{{What: "apiserver", Why: "SANs changed: + lb.example.com"}}})
		refusals = append(refusals, change.Refusal{
			Node: name, Cause: "kube-apiserver would lose the name 172.20.0.1, by which pods reach it", ID: change.NameKind.Of("172.20.0.1"),
			Setting: change.Setting{Variable: "service_cidrs", Items: []string{"172.20.0.0/16"}},
		})
	}
	rows = append(rows, change.Row{Node: "w-1", Changes: []change.Change{{What: "kubelet-server", Why: "renewed"}}, Restarts: []string{"kubelet"}})
	return change.Table(rows) + "\n" + refusals.Error() + "\n"
}

const newRoots = "No running node will trust the new roots"

func unaligned(hcl string) string { return strings.Join(strings.Fields(hcl), " ") }

// This applies each example that no other test takes up.
func TestEveryExampleRuns(t *testing.T) {
	t.Parallel()
	tests, ca, key := text("internal/e2e/*_test.go", "internal/e2e/*/*_test.go"), fixture.CA("kubernetes"), fixture.Key()
	var dirs []string
	for _, path := range find("examples/*/*.tf", "examples/*/*/*.tf") {
		if dir := strings.TrimPrefix(filepath.Dir(path), "examples/"); dir != "modules/cluster" && !strings.Contains(tests, `.Example("`+dir+`"`) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range slices.Compact(dirs) {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			if strings.Contains(text("examples/"+dir+"/*.tf"), `resource "k8spki_rollout"`) {
				t.Fatal("this example would connect to its nodes; give it a test of its own, with a site")
			}
			files := map[string]string{
				"pki/ca.crt": ca.Certs.PEM(), "pki/ca.key": ca.Key.PEM(), "pki/sa.key": key.PEM(), "pki/sa.pub": fixture.Must(pki.EncodePublicKeys(key.Public())),
			}
			if !strings.Contains(text("examples/"+dir+"/*.tf"), "required_providers") {
				files["provider.tf"] = text("examples/provider/provider.tf")
			}
			c := acctest.New(t, tfrun.Terraform, "kubernetes")
			c.Example(dir, files)
			if !strings.Contains(unaligned(text("examples/"+dir+"/*.tf")), "init_node = null") {
				fixture.Omits(t, c.Apply(), "Warning:")
				return
			}
			// An example of a running cluster begins on an empty state here, and is rightly told so.
			c.Refuses(newRoots)
			c.ApplyAsRunning()
			fixture.Omits(t, c.Settled(), "Warning:")
		})
	}
}

func TestTheGuidesTablesAreComplete(t *testing.T) {
	t.Parallel()
	rows := func(page, section string) []string {
		_, rest, _ := strings.Cut(text("docs/guides/"+page), "## "+section+"\n")
		rest, _, _ = strings.Cut(rest, "\n## ")
		return slices.Sorted(slices.Values(captures("(?m)^\\| `([\\w-]+)`", rest)))
	}
	for _, platform := range userdata.Platforms() {
		if listed := rows("user-data.md", "Platforms"); !slices.Contains(listed, platform.Name) {
			t.Errorf("the guide lists the platforms %q, want %q too", listed, platform.Name)
		}
	}
	for _, name := range profile.Names(profile.Leaf | profile.Kubeconfig) {
		fixture.Says(t, text("docs/guides/certificates.md"), "`"+name+"`")
	}
}
