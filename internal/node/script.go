package node

import (
	"embed"
	"strings"
	"sync"

	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

//go:embed shell
var shell embed.FS

// frame is a script before and after the part that Go writes.
type frame struct{ before, after string }

var frames sync.Map

// assemble puts given in the place of the file from shell/given that a script sources.
func assemble(entry string, given *shellText) string {
	found, built := frames.Load(entry)
	if !built {
		before, after, _ := strings.Cut(inline(entry), givenMark)
		found, _ = frames.LoadOrStore(entry, frame{before, after})
	}
	f, _ := found.(frame)
	return f.before + given.String() + f.after
}

const givenMark = ". ./given\n"

// inline returns a script with the files that it sources. It drops comments and indentation, since
// every node's renewal script may be stored in state.
func inline(name string) string {
	source, err := shell.ReadFile("shell/" + name)
	if err != nil {
		panic(err) // the names are in the embedded files
	}
	var script strings.Builder
	for line := range strings.Lines(string(source)) {
		line = strings.TrimSpace(line)
		sourced, sources := strings.CutPrefix(line, ". ./")
		isComment := line == "#" || strings.HasPrefix(line, "# ")
		switch {
		case sources && strings.HasPrefix(sourced, "given/"):
			script.WriteString(givenMark)
		case sources:
			script.WriteString(inline(sourced))
		case line != "" && (!isComment || strings.HasPrefix(line, "# shellcheck disable")):
			script.WriteString(line + "\n")
		}
	}
	return script.String()
}

// titled names a rollout's script in its first line, for whoever finds it on a node.
func titled(name, script string) string { return "# k8spki rollout: " + name + "\n" + script }

// shellText is the variables and functions that a file of shell/given describes.
type shellText struct{ strings.Builder }

func (t *shellText) variable(name, value string) {
	t.WriteString(name + "=" + userdata.QuoteShell(value) + "\n")
}

func (t *shellText) function(name string, lines []string) {
	t.WriteString(name + "() {\n:\n")
	for _, line := range lines {
		t.WriteString(line + "\n")
	}
	t.WriteString("}\n")
}

// list writes a function that runs its arguments once for each row of shell words.
func (t *shellText) list(name string, rows []string) {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = `"$@" ` + row
	}
	t.function(name, lines)
}

func words(texts ...string) string { return strings.Join(quotedRows(texts), " ") }

// quotedRows has a row for each text.
func quotedRows(texts []string) []string {
	rows := make([]string, len(texts))
	for i, text := range texts {
		rows[i] = userdata.QuoteShell(text)
	}
	return rows
}

// onNode is a path below K8SPKI_ROOT, as one shell word.
func onNode(path string) string { return `"$root"` + userdata.QuoteShell(path) }

func spaced[S ~string](names []S) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, " ")
}

var (
	escapePath   = strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	unescapePath = strings.NewReplacer(`\\`, `\`, `\n`, "\n")
)

// pathLines is a list of paths as the node's records hold it.
func pathLines(paths []string) string {
	lines := make([]string, len(paths))
	for i, path := range paths {
		lines[i] = escapePath.Replace(path)
	}
	return strings.Join(lines, "\n")
}

func readPathLines(text string) []string {
	var paths []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			paths = append(paths, unescapePath.Replace(line))
		}
	}
	return paths
}

func yesIf(condition bool) string {
	if condition {
		return "yes"
	}
	return ""
}
