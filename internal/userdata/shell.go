package userdata

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// The files are written in a subshell, so that its settings do not reach the user's script,
// and with tracing off, so that `sh -x` prints no key. Its failure is tested on a line of
// its own because `( ... ) || exit` would switch off `set -e` inside.
const (
	shellPrologue = `# shellcheck disable=SC1003,SC1078,SC1079,SC1112,SC2016,SC2030,SC2031
(
set -eu +xv
put() {
  file=${K8SPKI_ROOT:-}$1
  (umask 022; mkdir -p "${file%/*}/")
  rm -f "$file.k8spki"
  (umask 077; printf %s "$4" | if [ "$3" = base64 ]; then base64 -d; else cat; fi >"$file.k8spki")
  chmod "$2" "$file.k8spki"
  mv -f "$file.k8spki" "$file"
}
`
	shellEpilogue = `)
case $? in 0) ;; *) exit 1 ;; esac
`
)

var shellNames = regexp.MustCompile(`^(a|ba|da|k|z)?sh$`)

// shellScript writes the files and then runs the user's script, under the user's shell.
func shellScript(base string, files []File) (string, error) {
	if !strings.Contains(base, "\n") { // a shell would take lines that end in CR alone for one
		base = strings.ReplaceAll(base, "\r", "\n")
	}
	base = strings.TrimLeft(base, "\n")
	if strings.HasPrefix(base, " ") {
		base = dedent(base)
	}
	var script strings.Builder
	if template := jinjaHeader.FindString(base); template != "" {
		script.WriteString("## template: jinja\n")
		base = base[len(template):]
	}
	interpreter := "#!/bin/sh"
	if first, rest, _ := strings.Cut(base, "\n"); strings.HasPrefix(first, "#!") {
		if !runsShell(first) {
			return "", errors.New("the script's #! line does not name a POSIX shell; give an sh or bash script, and run other programs from it")
		}
		interpreter, base = first, rest
	} else if err := checkIsScript(base); err != nil {
		return "", err
	}
	script.WriteString(interpreter + "\n" + shellPrologue)
	for _, file := range files {
		fmt.Fprintf(&script, "put %s\n", ShellArguments(file))
	}
	return script.String() + ChownCommands(files) + shellEpilogue + base, nil
}

func runsShell(interpreter string) bool {
	for word := range strings.FieldsSeq(strings.TrimPrefix(interpreter, "#!")) {
		if name := path.Base(word); name != "env" && !strings.HasPrefix(word, "-") {
			return shellNames.MatchString(name)
		}
	}
	return false
}

// ShellArguments writes a file as four shell words: its path, its mode, "text" or
// "base64", and its content in that encoding.
func ShellArguments(file File) string {
	encoding, content := "text", file.Content
	if !isPlain(content) {
		encoding, content = "base64", toBase64(content)
	}
	return fmt.Sprintf("%s %o %s %s", QuoteShell(file.Path), uint32(file.Mode), encoding, QuoteShell(content))
}

// Jinja's tags are broken up with an empty pair of quotes.
var shellEscapes = strings.NewReplacer(`'`, `'\''`, "{", "{''")

// QuoteShell writes text as one shell word in which nothing is expanded.
func QuoteShell(text string) string { return "'" + shellEscapes.Replace(text) + "'" }
