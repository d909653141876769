package userdata

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const cloudConfigHeader = "#cloud-config"

var jinjaHeader = regexp.MustCompile(`^(?i)## *template: *jinja *\n\s*`)

// cloudConfig writes one document: between MIME parts, cloud-init would let one
// write_files replace the other.
func cloudConfig(base string, files []File) (string, error) {
	header, body := cloudConfigHeader+"\n", strings.TrimLeft(dedent(base), "\n")
	template := jinjaHeader.FindString(body)
	if template != "" {
		header, body = "## template: jinja\n"+header, body[len(template):]
	}
	switch first, rest, _ := strings.Cut(body, "\n"); {
	case strings.TrimSpace(first) == cloudConfigHeader:
		body = rest
	case strings.HasPrefix(first, "#!"):
		return "", errors.New(`the configuration is a script, but the format is cloud-init; set format = "shell", or move its commands under runcmd`)
	case notCloudConfig.MatchString(first):
		return "", errors.New("the configuration is a MIME message or another kind of cloud-init part; give one #cloud-config document")
	}
	body, err := mergeWriteFiles(body, files, template != "")
	return header + body, err
}

var notCloudConfig = regexp.MustCompile(`^(?i)(content-type:|mime-version:|#include|#cloud-boothook|#cloud-config-|#part-handler)`)

// dedent removes the indentation that a plain heredoc leaves on every line.
func dedent(text string) string {
	lines := strings.Split(text, "\n")
	common := -1
	for _, line := range lines {
		if rest := strings.TrimLeft(line, " "); rest != "" && (common < 0 || len(line)-len(rest) < common) {
			common = len(line) - len(rest)
		}
	}
	for i, line := range lines {
		lines[i] = line[min(max(common, 0), len(line)):]
	}
	return strings.Join(lines, "\n")
}

// blockEntries writes files as items of a block sequence.
func blockEntries(files []File, indent string) string {
	var text strings.Builder
	for _, file := range files {
		// The mode is a string: cloud-init reads a bare 600 as decimal.
		fmt.Fprintf(&text, "%[1]s- path: %[2]s\n%[1]s  permissions: '%04[3]o'\n", indent, quoteYAML(file.Path), uint32(file.Mode))
		if !fitsLiteral(file.Content) {
			fmt.Fprintf(&text, "%[1]s  encoding: b64\n%[1]s  content: \"%[2]s\"\n", indent, toBase64(file.Content))
			continue
		}
		text.WriteString(indent + "  content: |\n")
		for line := range strings.Lines(file.Content) {
			text.WriteString(indent + "    " + line)
		}
	}
	return text.String()
}

// fitsLiteral reports whether a literal block with no indicators reads back as content.
func fitsLiteral(content string) bool {
	body, terminated := strings.CutSuffix(content, "\n")
	return terminated && body != "" && body == strings.TrimSpace(body) && isPlain(content)
}

// flowEntries writes files as items of a flow sequence, each followed by a comma.
func flowEntries(files []File) string {
	var text strings.Builder
	for _, file := range files {
		fmt.Fprintf(&text, `{"path": %s, "permissions": "%04o", `, quoteYAML(file.Path), uint32(file.Mode))
		if isPlain(file.Content) {
			fmt.Fprintf(&text, `"content": %s}, `, quoteYAML(file.Content))
		} else {
			fmt.Fprintf(&text, `"encoding": "b64", "content": "%s"}, `, toBase64(file.Content))
		}
	}
	return text.String()
}

// quoteYAML writes a double-quoted scalar in ASCII. Go's escapes are all YAML's too.
// Braces are escaped so that Jinja finds no tag in it.
func quoteYAML(text string) string {
	return strings.ReplaceAll(strconv.QuoteToASCII(text), "{", `\x7b`)
}
