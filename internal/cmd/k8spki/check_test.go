//go:build linux

package main

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/foreign"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

const pkiDir = layout.PKIDir + "/"

func TestCheckOverSSH(t *testing.T) {
	c := foreign.Kubeadm(t, 1, "")
	overSSH(t, c)
	got := exits(t, statusSound, "check", "admin@192.0.2.11,w-1", "w-1")
	fixture.Says(t, got.stdout, "HOST CERTIFICATE COMMON NAME READ BY EXPIRES LEFT", "admin@192.0.2.11 cluster-ca kubernetes apiserver, controller-manager, kubelet",
		"w-1 kubelet system:node:w-1 kubelet ", "ADVICE unencrypted-secrets on admin@192.0.2.11", "19 certificates on 2 hosts: no faults.")
	fixture.Omits(t, got.stdout, append(c.Secrets(), "FAULTS", "\x1b", "Looked at")...)
	fixture.Equal(t, "the progress", got.stderr, "Looked at 2 of 2 hosts\n")

	fixture.OK(t, os.Chmod(c.Nodes["w-1"].Root+pkiDir+"ca.crt", 0o666))
	fixture.Says(t, exits(t, statusFailed, "check", "gone", "w-1").stdout, "gone not checked:", "w-1 cluster-ca",
		"FAULTS mode on w-1 In: "+pkiDir+"ca.crt Cause: its mode is 666, and should be 644 or stricter (CIS 4.1.7). Remedy: run `chmod 644` on it.", "on 1 host: 1 fault. 1 host could not be checked.")
}

func TestCheckOfDirectories(t *testing.T) {
	c := foreign.Kubeadm(t, 2, "")
	first, second := c.Nodes["cp-1"].Root, c.Nodes["cp-2"].Root
	exits(t, statusSound, "check", "--root", first, "--root", second)
	later := func() time.Time { return time.Now().Add(300*renewal.Day + time.Hour) }
	table := runAt(t, later, "check", "--root", first).stdout
	fixture.Says(t, table, "64d, due", "In: "+pkiDir+"apiserver.crt, "+pkiDir+"apiserver-kubelet-client.crt,", "run `kubeadm certs renew all`, and then restart kube-controller-manager, kube-scheduler.")
	fixture.Equal(t, "how often one remedy is told", strings.Count(table, "certs renew"), 1)
	fixture.Equal(t, "the status with a shorter window", runAt(t, later, "check", "--root", first, "--early-renewal", "30d").status, statusSound)
	fixture.Says(t, exits(t, statusFailed, "check", "--root", t.TempDir()).stdout, "none of the files of a Kubernetes node", "Nothing could be checked.")

	for _, root := range []string{first, second} {
		fixture.OK(t, os.Chmod(root+pkiDir+"sa.key", 0o640))
	}
	fixture.Says(t, exits(t, statusFaults, "check", "--root", first, "--root", second).stdout, "mode on "+first+", "+second+" In: "+pkiDir+"sa.key", "2 faults.")

	// script gives it a terminal.
	dir := binDir(t)
	fixture.OK(t, os.Symlink(fixture.Must(os.Executable()), dir+"/k8spki"))
	for variable, coloured := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false} {
		onTerminal := exec.CommandContext(t.Context(), fixture.Program(t, "script"), "-qc", "k8spki check --root "+first, "/dev/null")
		onTerminal.Env = append(os.Environ(), "TERM=xterm", variable)
		text := string(fixture.Must(onTerminal.Output()))
		fixture.Equal(t, "whether a terminal gets colour with "+variable, strings.Contains(text, "\x1b[31mmode\x1b[0m"), coloured)
	}
}

func TestAnOddSubjectStaysText(t *testing.T) {
	const name = "a\"b\\c\n# TYPE x\x1b[2J\u202e\x7f}"
	const spelt = `a"b\c\n# TYPE x\x1b[2J\u202e\x7f}`
	n, key := foreign.Kubeadm(t, 1, "").Nodes["cp-1"], fixture.Key()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: fixture.Now.Add(-renewal.Year), NotAfter: fixture.Now.Add(-renewal.Day)}
	cert := fixture.Must(x509.ParseCertificate(fixture.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key.Signer()))))
	n.WriteAll(map[string]string{pkiDir + "apiserver-kubelet-client.crt": pki.Certificates{cert}.PEM(), pkiDir + "apiserver-kubelet-client.key": key.PEM()})
	n.WriteWithMode(pkiDir+"\x1b[2J\n\xff.key", "", 0o644)
	output := func(format string) string {
		return exits(t, statusFaults, "check", "--root", n.Root, "-o", format).stdout
	}

	table, metrics, document := output("table"), output("prometheus"), output("JSON")
	fixture.Says(t, table, "apiserver-kubelet-client "+spelt+" apiserver", "expired on "+n.Root)
	if at := strings.IndexFunc(table+metrics+document, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }); at >= 0 {
		t.Errorf("the output has a character that is not printable, at %.40q", (table + metrics + document)[at:])
	}

	var report audit.Report
	fixture.OK(t, json.Unmarshal([]byte(document), &report))
	fixture.Equal(t, "the name in JSON", report.Hosts[0].Certificates[4].CommonName, name)

	parser := expfmt.NewTextParser(model.LegacyValidation)
	families := fixture.Must(parser.TextToMetricFamilies(strings.NewReader(metrics)))
	fixture.Equal(t, "the number of metrics", len(families), 7)
	ends := families["k8spki_certificate_expiration_timestamp_seconds"].GetMetric()
	fixture.Equal(t, "the number of certificates", len(ends), len(report.Hosts[0].Certificates))
	fixture.Equal(t, "the name as a label", ends[4].GetLabel()[3].GetValue(), spelt)
	fixture.Equal(t, "its end", int64(ends[4].GetGauge().GetValue()), cert.NotAfter.Unix())
	fixture.Equal(t, "the host's faults", int(families["k8spki_host_faults"].GetMetric()[0].GetGauge().GetValue()), len(report.Faults))
}
