// Package consumer judges user-data with the programs that will read it: cloud-init,
// Ignition's own parser, and a shell.
package consumer

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ignition "github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
)

//go:embed write_files.py
var writeFiles string

// File is a file as it arrived.
type File struct {
	Content string
	Mode    fs.FileMode
}

// Files are keyed by their absolute paths on the node.
type Files map[string]File

// Read collects the files below root.
func Read(t *testing.T, root string) Files {
	t.Helper()
	files := Files{}
	fixture.OK(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, root)] = File{string(content), fixture.Must(entry.Info()).Mode()}
		return err
	}))
	return files
}

// Run runs a program, which must succeed, and returns its standard output.
func Run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	text, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", filepath.Base(program), err, text, &stderr)
	}
	return string(text)
}

// CheckSchema has `cloud-init schema` validate a cloud-config.
func CheckSchema(t *testing.T, userData string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "user-data")
	fixture.OK(t, os.WriteFile(path, []byte(userData), 0o600))
	fixture.Says(t, Run(t, "", fixture.Program(t, "cloud-init"), "schema", "--config-file", path), "Valid")
}

// CloudInit has cloud-init write the files, and also returns the rest of the config as JSON.
func CloudInit(t *testing.T, userData string) (Files, string) {
	t.Helper()
	python, err := toolbox.CloudInitPython()
	fixture.OK(t, err)
	root := t.TempDir()
	rest := Run(t, userData, python[0], append(python[1:], "-c", writeFiles, root)...)
	return Read(t, root), rest
}

// Ignition validates a config, follows it if it replaces itself, and returns its files.
func Ignition(t *testing.T, userData string) (Files, types.Config) {
	t.Helper()
	config, report, err := ignition.ParseCompatibleVersion([]byte(userData))
	if err != nil || len(report.Entries) > 0 {
		t.Fatalf("Ignition's validator: %v\n%s", err, report)
	}
	if replacement := config.Ignition.Config.Replace; replacement.Source != nil {
		return Ignition(t, fetch(replacement))
	}
	files := Files{}
	for _, file := range config.Storage.Files {
		files[file.Path] = File{fetch(file.Contents), fs.FileMode(*file.Mode)}
	}
	return files, config
}

func fetch(resource types.Resource) string {
	data := fixture.Must(dataurl.DecodeString(*resource.Source)).Data
	if resource.Compression != nil {
		return Gunzip(data)
	}
	return string(data)
}

// Gunzip unpacks with the standard library, which did not pack.
func Gunzip(packed []byte) string {
	return string(fixture.Must(io.ReadAll(fixture.Must(gzip.NewReader(bytes.NewReader(packed))))))
}

// Shellcheck must find nothing in a script.
func Shellcheck(t *testing.T, script string) {
	t.Helper()
	Run(t, script, fixture.Program(t, "shellcheck"), "--norc", "-")
}

// Shell runs a script, and returns the files that it wrote and what it printed.
func Shell(t *testing.T, script string) (Files, string) {
	t.Helper()
	root, path := t.TempDir(), filepath.Join(t.TempDir(), "user-data")
	fixture.OK(t, os.WriteFile(path, []byte(script), 0o600))
	interpreter := strings.Fields(strings.TrimPrefix(strings.SplitN(script, "\n", 2)[0], "#!"))
	command := exec.CommandContext(t.Context(), interpreter[0], append(interpreter[1:], path)...)
	command.Dir, command.Env = root, append(os.Environ(), "K8SPKI_ROOT="+root)
	text, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("the script failed: %v\n%s", err, text)
	}
	return Read(t, root), string(text)
}
