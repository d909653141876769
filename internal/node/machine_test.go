package node_test

import (
	"crypto/rand"
	"crypto/x509"
	"errors"
	"maps"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const (
	configDir = "/etc/kubernetes/"
	pkiDir    = configDir + "pki/"
	stateDir  = "/var/lib/k8spki/"
)

// machine is a scratch directory that holds a bundle, and stand-ins for the programs around it.
type machine struct {
	t         *testing.T
	root, bin string
	// env has the variables of every run. At first they replace the default commands.
	env []string
}

// newMachine is as if booted from the bundle's user-data, or from none.
func newMachine(t *testing.T, b *bundle.Bundle) *machine {
	t.Helper()
	n := &machine{t: t, root: t.TempDir(), bin: t.TempDir(), env: []string{`K8SPKI_RESTART=echo "$1" >>"$LOG"`, "K8SPKI_HEALTH=true"}}
	// No test may reach this machine's own services.
	n.standIn("systemctl", "exit 1")
	n.standIn("journalctl", `echo "the journal of $2"`)
	n.standIn("curl", "exit 7")
	n.standIn("sync", "") // which would wait for the disk
	if b != nil {
		for _, file := range b.Files {
			n.put(file.Path, file.Content)
			fixture.OK(t, os.Chmod(n.root+file.Path, file.Mode))
		}
	}
	return n
}

func (n *machine) put(path, content string) {
	fixture.OK(n.t, os.MkdirAll(filepath.Dir(n.root+path), 0o755))
	fixture.OK(n.t, os.WriteFile(n.root+path, []byte(content), 0o600))
}

// read is empty for a file that does not exist.
func (n *machine) read(path string) string {
	text, _ := os.ReadFile(n.root + path)
	return string(text)
}

func (n *machine) standIn(name, body string) {
	fixture.OK(n.t, os.WriteFile(filepath.Join(n.bin, name), []byte("#!/bin/sh\n"+body+"\n"), 0o755))
}

// outcome is how a run ended. Its code is -1 if it was killed, and log has what stand-ins wrote to $LOG.
type outcome struct {
	code                int
	stdout, stderr, log string
}

func (n *machine) run(script string, env ...string) outcome {
	n.t.Helper()
	logPath := filepath.Join(n.bin, "log")
	_ = os.Remove(logPath)
	var stdout, stderr strings.Builder
	command := exec.CommandContext(n.t.Context(), "sh", "-s")
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(script), &stdout, &stderr
	command.Env = slices.Concat([]string{"PATH=" + n.bin + ":" + os.Getenv("PATH"), "LOG=" + logPath, "K8SPKI_ROOT=" + n.root, "K8SPKI_TIMEOUT=0"}, n.env, env)
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		fixture.OK(n.t, err)
	}
	fixture.Omits(n.t, stdout.String()+stderr.String(), "PRIVATE KEY", "client-key-data")
	log, _ := os.ReadFile(logPath)
	return outcome{command.ProcessState.ExitCode(), stdout.String(), stderr.String(), strings.Join(strings.Fields(string(log)), " ")}
}

// ends runs a script that has to end with this status.
func (n *machine) ends(code int, script string, env ...string) outcome {
	n.t.Helper()
	got := n.run(script, env...)
	if got.code != code {
		n.t.Fatalf("got status %d, want %d:\n%s%s", got.code, code, got.stdout, got.stderr)
	}
	return got
}

// renew returns the log of a run that succeeds.
func (n *machine) renew(b *bundle.Bundle, env ...string) string {
	n.t.Helper()
	log := n.ends(0, node.RenewScript(b), env...).log
	fixture.Equal(n.t, "the fingerprint", n.read(stateDir+"fingerprint"), b.Fingerprint()+"\n")
	return log
}

// refuses asserts that a script ends with status 2, says why, and changes nothing at all.
func (n *machine) refuses(b *bundle.Bundle, phrases ...string) {
	n.t.Helper()
	before := consumer.Read(n.t, n.root)
	got := n.ends(2, node.RenewScript(b))
	fixture.Says(n.t, got.stderr, append(phrases, "K8SPKI_FORCE")...)
	fixture.Equal(n.t, "changed files", differences(consumer.Read(n.t, n.root), before), nil)
	fixture.Equal(n.t, "restarted", got.log, "")
}

func filesOf(b *bundle.Bundle) consumer.Files {
	files := consumer.Files{}
	for _, file := range b.Files {
		files[file.Path] = consumer.File{Content: file.Content, Mode: file.Mode}
	}
	return files
}

// differences lists paths, so that a failure prints no key.
func differences(got, want consumer.Files) []string {
	var paths []string
	all := maps.Clone(got)
	maps.Copy(all, want)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if got[path] != want[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

// holds asserts that the node has exactly these files and its records, and so nothing left over.
func (n *machine) holds(what string, want consumer.Files) {
	n.t.Helper()
	got := consumer.Read(n.t, n.root)
	for _, record := range []string{"files", "fingerprint", "signers"} {
		delete(got, stateDir+record)
	}
	fixture.Equal(n.t, what+": files that differ", differences(got, want), nil)
}

// reissued is a certificate for the same key, as change leaves it.
func reissued(cert *x509.Certificate, ca pki.Pair, change func(*x509.Certificate)) pki.Certificates {
	template := *cert
	change(&template)
	der := fixture.Must(x509.CreateCertificate(rand.Reader, &template, ca.Certs[0], cert.PublicKey, ca.Key.Signer()))
	return pki.Certificates{fixture.Must(x509.ParseCertificate(der))}
}

// valid moves a certificate's life, counted from now.
func valid(from, to time.Duration) func(*x509.Certificate) {
	return func(cert *x509.Certificate) {
		cert.NotBefore, cert.NotAfter = fixture.Now.Add(from), fixture.Now.Add(to)
	}
}

// byKubeadm gives a certificate a serial number of 63 bits, and a later start than any fixture's.
func byKubeadm(cert *x509.Certificate) {
	cert.SerialNumber, cert.NotBefore = big.NewInt(1<<63-1), fixture.Now
}

// alter reissues the certificate in one of the node's files.
func (n *machine) alter(path string, ca pki.Pair, change func(*x509.Certificate)) {
	n.put(path, reissued(fixture.Must(pki.ParseCertificates(n.read(path)))[0], ca, change).PEM())
}

func build(t *testing.T, request bundle.Request) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Build(request)
	fixture.OK(t, err)
	return b
}

// content is that of the bundle's file whose path ends in name.
func content(b *bundle.Bundle, name string) string {
	return b.Files[slices.IndexFunc(b.Files, func(f bundle.File) bool { return strings.HasSuffix(f.Path, name) })].Content
}
