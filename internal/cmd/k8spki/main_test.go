//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/foreign"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
)

// TestMain lets the tests' binary be the command, where a link gives it that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "k8spki" {
		// Package storetest has cleared the stores' variables by now.
		for _, variable := range os.Environ() {
			if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TEST_VAULT_") {
				_ = os.Setenv(strings.TrimPrefix(name, "TEST_"), value)
			}
		}
		main()
	}
	os.Exit(m.Run())
}

// outcome is what a run of the command left behind.
type outcome struct {
	status         int
	stdout, stderr string
}

func runAt(t testing.TB, now func() time.Time, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := app{&stdout, &stderr, now}.run(t.Context(), args)
	return outcome{status, stdout.String(), stderr.String()}
}

// exits runs the command, and asserts its status.
func exits(t testing.TB, status int, args ...string) outcome {
	t.Helper()
	got := runAt(t, time.Now, args...)
	if got.status != status {
		t.Fatalf("k8spki %q ended with status %d, want %d:\n%s%s", args, got.status, status, got.stdout, got.stderr)
	}
	return got
}

// binDir is a new directory at the head of the PATH.
func binDir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

// overSSH has the real ssh lead every host to a node of the cluster. Each connection goes to a server on loopback, which passes none on.
func overSSH(t *testing.T, c foreign.Cluster) {
	t.Helper()
	user, hostKey, ssh := sshtest.Ed25519(), sshtest.Ed25519(), fixture.Program(t, "ssh")
	bastion := sshtest.Fleet(t, sshtest.Settings{HostKeys: []sshtest.Key{hostKey}, Users: []sshtest.Key{user}}, c, nil)
	dir, port := binDir(t), strings.TrimPrefix(bastion.Address, "127.0.0.1:")
	for name, content := range map[string]string{
		"id": user.PEM(), "known_hosts": "* " + hostKey.Public() + "\n", "ssh": fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", ssh, dir),
		"config": fmt.Sprintf("IdentityFile %s/id\nIdentityAgent none\nUserKnownHostsFile %[1]s/known_hosts\nKexAlgorithms ecdh-sha2-nistp256\nLogLevel ERROR\n"+
			"Host bastion\nHostName 127.0.0.1\nPort %s\nProxyJump none\nControlMaster auto\nControlPersist 60\nControlPath %[1]s/m\nHost *\nProxyJump bastion\n", dir, port),
	} {
		fixture.OK(t, os.WriteFile(dir+"/"+name, []byte(content), 0o700))
	}
}

func TestMistakesAreToldWithTheirRemedy(t *testing.T) {
	t.Setenv("PATH", "") // none of these may get as far as ssh
	dir := t.TempDir()
	ca, leaf := dir+"/ca.crt", dir+"/leaf.crt"
	fixture.OK(t, os.WriteFile(ca, []byte(fixture.CA("kubernetes").Certs.PEM()), 0o600))
	fixture.OK(t, os.WriteFile(leaf, []byte(fixture.NewCluster().Issue("admin").Certs.PEM()), 0o600))
	fixture.OK(t, os.WriteFile(dir+"/other.tf", nil, 0o600))
	const uri, server = " --key-uri hashivault://ca", " --server https://127.0.0.1:1"
	for line, want := range map[string]string{
		"chekc":                            "Did you mean this? check",
		"check":                            "name the cluster's hosts, or a directory with --root",
		"check --json a":                   "unknown flag: --json; see `k8spki check --help`",
		"check a --output yaml":            "use table, json or prometheus",
		"check /mnt/node":                  "a directory goes after --root",
		"check a --parallel 0":             "give 1 or more",
		"check a --timeout 0s":             "--timeout is not above zero",
		"check a --early-renewal 3m":       "--early-renewal:",
		"adopt a":                          "k8spki adopt HOST --out DIR",
		"adopt a b --out x":                "give one control plane",
		"adopt a --out " + dir:             "other.tf exists, and adopt overwrites nothing",
		"adopt a --out " + ca:              "give a directory",
		"kubeconfig --ca-cert " + ca + uri: `"server" not set`,
		"kubeconfig --ca-cert " + dir + "/none" + uri + server:           "give the path of the cluster's ca.crt",
		"kubeconfig --ca-cert " + leaf + uri + server:                    "--ca-cert:",
		"kubeconfig --ca-cert " + ca + " --key-uri ca.key" + server:      "--key-uri:",
		"kubeconfig --ca-cert " + ca + uri + " --server http://a":        "--server:",
		"kubeconfig --ca-cert " + ca + uri + server + " --user=":         "--user:",
		"kubeconfig --ca-cert " + ca + uri + server + " --cluster-name=": "--cluster-name is empty",
	} {
		got := exits(t, statusFailed, strings.Fields(line)...)
		fixture.Says(t, got.stderr, want)
		fixture.Equal(t, "the output of "+line, got.stdout, "")
	}
}

func TestHelpAndCompletions(t *testing.T) {
	for _, name := range []string{"check", "adopt", "kubeconfig", "credential"} {
		fixture.Says(t, exits(t, statusSound, name, "--help").stdout, "Examples:", "k8spki "+name+" ")
	}
	fixture.Says(t, exits(t, statusSound, "completion", "bash").stdout, "__start_k8spki")
	fixture.Says(t, exits(t, statusSound, "__complete", "check", "--output", "").stdout, "json prometheus table")

	t.Setenv("HOME", t.TempDir())
	fixture.OK(t, os.Mkdir(os.Getenv("HOME")+"/.ssh", 0o700))
	fixture.OK(t, os.WriteFile(os.Getenv("HOME")+"/.ssh/config", []byte("Host cp-1 cp-* db # cp-old\n  HostName cp-name\nhost=cp-2\n"), 0o600))
	fixture.Equal(t, "the hosts that are offered", exits(t, statusSound, "__complete", "adopt", "cp").stdout, "cp-1\ncp-2\n:4\n")
}
