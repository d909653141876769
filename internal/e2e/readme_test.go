package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/consumer"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

var serial = regexp.MustCompile(`serial \d+…`)

// followsTheREADME does what the README says, in an empty directory. A stand-in for ssh runs
// its command here, on a scratch root.
func (n newcomer) followsTheREADME(t *testing.T, engine tfrun.Engine) {
	dir, bin, root := t.TempDir(), t.TempDir(), t.TempDir()
	fixture.OK(t, os.Symlink(fixture.Program(t, string(engine)), filepath.Join(bin, "terraform")))
	fixture.OK(t, os.WriteFile(filepath.Join(bin, "ssh"), []byte("#!/bin/sh\nshift\nexec \"$@\"\n"), 0o700))
	env := append(emptyHome(n.home), "PATH="+bin+":"+os.Getenv("PATH"), "TF_CLI_ARGS_apply=-auto-approve -no-color",
		"K8SPKI_ROOT="+root, "K8SPKI_RESTART=true", "K8SPKI_HEALTH=true")

	var config, printed string
	for _, s := range snippets("README.md") {
		switch {
		case s.language == "terraform" && strings.HasPrefix(s.text, " "):
			config = strings.Replace(config, "{\n", "{\n"+s.text, 1)
		case s.language == "terraform":
			config += strings.ReplaceAll(s.text, "/path/to/terraform-provider-k8spki", n.clone)
		case s.language == "shell" && !strings.HasPrefix(s.text, "make "):
			fixture.OK(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(config), 0o600))
			printed = shell(t, dir, env, s.text)
		case s.language == "text":
			fixture.Says(t, serial.ReplaceAllString(printed, ""), strings.Split(serial.ReplaceAllString(s.text, ""), "…")...)
		}
	}

	read := func(name string) string { return string(fixture.Must(os.ReadFile(name))) }
	booted, _ := consumer.CloudInit(t, read(dir+"/cp-1.yaml"))
	for name, renewed := range map[string]bool{"ca.crt": false, "apiserver.crt": true, "etcd/server.crt": true, "etcd/peer.crt": false} {
		fixture.Equal(t, name+" is new", read(root+pkiDir+name) != booted[pkiDir+name].Content, renewed)
	}
	fixture.OK(t, fixture.Must(pki.ParseCertificates(read(root + pkiDir + "apiserver.crt")))[0].VerifyHostname("lb.example.com"))
	for file, want := range map[string]string{"admin.conf": "kubernetes-admin 365", "colleague.conf": "colleague 7"} {
		cert := fixture.Must(kubeconfig.Parse(read(filepath.Join(dir, file)))).Chain[0]
		fixture.Equal(t, "user and days", fmt.Sprint(cert.Subject.CommonName, " ", int(time.Until(cert.NotAfter).Round(day)/day)), want)
	}
}
