//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/adopt"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/foreign"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// servedNames are those of every server's certificate on the nodes, by its node and path.
func servedNames(c foreign.Cluster) map[string][]string {
	names := map[string][]string{}
	for path, content := range c.Files("/etc") {
		base := filepath.Base(path)
		if certs, err := pki.ParseCertificates(content); err == nil && (strings.HasSuffix(base, "server.crt") || base == "peer.crt" || strings.HasPrefix(base, "member-")) {
			names[path] = input.NamesOf(certs[0].DNSNames, certs[0].IPAddresses).Strings()
		}
	}
	return names
}

// takesOver follows what adopt prints, with no edit, and returns that.
func takesOver(t *testing.T, c foreign.Cluster, host string) (*acctest.Case, string) {
	t.Helper()
	overSSH(t, c)
	tf, names, secrets := acctest.New(t, tfrun.Terraform), servedNames(c), c.Secrets()
	tokenKey := c.Nodes["cp-1"].Read(pkiDir + "sa.key")
	printed := exits(t, statusSound, "adopt", host, "--out", tf.Dir).stdout
	fixture.Says(t, printed, "terraform -chdir="+tf.Dir+" init", "terraform -chdir="+tf.Dir+" apply")
	tf.Must("init")
	applied := tf.Apply()
	fixture.Omits(t, printed+applied+tf.Read(acctest.StateFile), append(secrets, "PRIVATE KEY")...)

	fixture.OK(t, c.Works())
	fixture.SameSecret(t, "the service-account key", c.Nodes["cp-1"].Read(pkiDir+"sa.key"), tokenKey)
	for path, now := range servedNames(c) {
		fixture.Equal(t, "the names of "+path+", with those that it had", input.Set(append(names[path], now...)), input.Set(now))
	}
	for name, n := range c.Nodes {
		fixture.Equal(t, "whether the rollout has reached "+name, n.Has("/var/lib/k8spki/fingerprint"), true)
	}
	_, hosts, _ := strings.Cut(printed, "  k8spki check ")
	fixture.Equal(t, "how many hosts are to be checked", len(strings.Fields(hosts)), len(c.Nodes))
	fixture.Says(t, runAt(t, c.Now, append([]string{"check"}, strings.Fields(hosts)...)...).stdout, "no faults.")
	return tf, printed
}

func TestAdoptOfKubeadmsCluster(t *testing.T) {
	c := foreign.Kubeadm(t, 1, "networking: {serviceSubnet: 172.20.0.0/16}\napiServer: {certSANs: [lb.example.com], extraArgs: [{name: event-ttl, value: 2h}]}\n---\nkind: KubeletConfiguration\nmaxPods: 42")
	tf, printed := takesOver(t, c, "admin@192.0.2.11")
	fixture.Says(t, printed, "for 1 control plane and 1 worker", "They have mode 0600, and git ignores them", tf.Dir+"/keys/cluster.key", "k8spki check admin@192.0.2.11 admin@192.0.2.21")
	fixture.Says(t, c.Nodes["cp-1"].Read("/etc/kubernetes/manifests/kube-apiserver.yaml"), "--event-ttl=2h")
	tf.Must("fmt", "-check")

	for path, want := range map[string]fs.FileMode{"keys": 0o700, "keys/cluster.key": 0o600, "keys/etcd.key": 0o600, "keys/front-proxy.key": 0o600} {
		fixture.Equal(t, "the mode of "+path, fixture.Must(os.Stat(tf.Dir+"/"+path)).Mode().Perm(), want)
	}
	git := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git status --porcelain --untracked-files=all")
	git.Dir = tf.Dir
	untracked := string(fixture.Must(git.Output()))
	fixture.Says(t, untracked, "main.tf", "cas/cluster.crt", "modules/cluster/variables.tf")
	fixture.Omits(t, untracked, "keys/")
	fixture.Says(t, exits(t, statusFailed, "adopt", "cp-1", "--out", tf.Dir).stderr, "overwrites nothing")
}

// These are the guide's steps. The cluster has no controlPlaneEndpoint, as after a bare `kubeadm init`.
func TestAnAdoptedClustersKeysMoveIntoVault(t *testing.T) {
	c, vault := foreign.Bare(t), storetest.NewVault(t)
	tf, _ := takesOver(t, c, "192.0.2.11")
	fixture.Equal(t, "the server", acctest.Output[string](tf, "server"), "https://192.0.2.11:6443")
	old := acctest.Output[string](tf, "ca_cert")
	edit := func(pattern, replacement string) {
		t.Helper()
		before := tf.Read("main.tf")
		tf.File("main.tf", regexp.MustCompile(pattern).ReplaceAllLiteralString(before, replacement))
		fixture.Differs(t, "main.tf", tf.Read("main.tf"), before)
	}
	edit(`deliver_ca_keys = true`, "deliver_ca_keys = false")
	tf.Apply()
	fixture.Equal(t, "whether cp-1 has ca.key", c.Nodes["cp-1"].Has(pkiDir+"ca.key"), false)

	rotation := "ca_rotation = { generation = 1, phase = \"finish\" }\nca_key_uris = {\n"
	for _, ca := range profile.CAs() {
		rotation += fmt.Sprintf("\"%s/1\" = %q\n", ca.Name, vault.NewKey(string(ca.Name), pki.ECDSAP256))
	}
	tf.File("vault.tf", vault.ProviderBlock())
	edit(`deliver_ca_keys = false`, rotation+"}")
	tf.Apply()
	fixture.OK(t, c.Works())
	fixture.Equal(t, "the CAs of w-1", c.Nodes["w-1"].Read(pkiDir+"ca.crt"), acctest.Output[string](tf, "ca_cert"))
	fixture.Omits(t, acctest.Output[string](tf, "ca_cert"), old)

	edit(`(?s)existing_cas = \{.*?\n  \}\n`, "")
	fixture.OK(t, errors.Join(os.RemoveAll(tf.Dir+"/keys"), os.RemoveAll(tf.Dir+"/cas")))
	tf.Apply()
	fixture.Omits(t, tf.Read(acctest.StateFile), "PRIVATE KEY")
}

func TestAdoptWithExternalEtcd(t *testing.T) {
	tf, printed := takesOver(t, foreign.ExternalEtcd(t, 1), "192.0.2.11")
	fixture.Says(t, printed, "1 control plane, 1 etcd host and 1 worker")
	fixture.Says(t, tf.Read("main.tf"), `etcd-1 = { addresses = ["192.0.2.41", "etcd-1.example.com"] }`)
}

func TestAdoptOfKubespraysCluster(t *testing.T) {
	tf, printed := takesOver(t, foreign.Kubespray(t, 1), "cp-1")
	fixture.Says(t, printed, "Give it the output kubespray_vars before its next run")
	fixture.Says(t, tf.Read("main.tf"), `layout = "kubespray"`, `endpoint = "localhost:6443"`, `addresses = { cp-1 = "cp-1", w-1 = "w-1" }`)
	fixture.Says(t, tf.Must("output", "kubespray_vars"), "lb-apiserver.kubernetes.local")
}

func TestAdoptWritesAllFilesOrNone(t *testing.T) {
	dir := t.TempDir()
	fixture.OK(t, os.WriteFile(dir+"/main.tf", []byte("theirs"), 0o600))
	fixture.Refused(t, save(dir, []adopt.File{{Path: "keys/cluster.key", Content: "key"}, {Path: "modules/cluster/a.tf"}, {Path: "main.tf", Content: "ours"}}), "file exists")
	fixture.Equal(t, "what is left", fixture.Must(filepath.Glob(dir+"/*")), []string{dir + "/main.tf"})
	fixture.Equal(t, "the file that was there", string(fixture.Must(os.ReadFile(dir+"/main.tf"))), "theirs")
}
