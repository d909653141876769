package kubeadm

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

// output runs a program that is expected to exit by itself.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	said, _ := exec.CommandContext(t.Context(), fixture.Program(t, program), args...).CombinedOutput()
	return string(said)
}

func TestTheListsOfFlagsAreTheComponentsOwn(t *testing.T) {
	t.Parallel()
	line := regexp.MustCompile(`(?m)^ +(?:-\w, )?--([a-z0-9-]+)(?: (\S+)|  )`)
	kinds := map[string]string{"": "bool", "duration": "duration", "float": "float", "float32": "float", "int": "int", "int32": "int", "int64": "int", "uint": "int", "uint32": "int", "uint64": "int"}
	fixture.Equal(t, "components", len(knownFlags()), 4)
	for component, listed := range knownFlags() {
		want := map[string]string{}
		for _, match := range line.FindAllStringSubmatch(output(t, string(component), "--help"), -1) {
			if want[match[1]] = kinds[match[2]]; want[match[1]] == "" {
				want[match[1]] = "text"
			}
		}
		fixture.Equal(t, "flags/"+string(component)+".txt", listed, want)
	}
}

// agrees asserts that a program reports a further fault for each faulty case, and none for the sound one. The test
// plants one fault of its own in every run, on which the program exits before it listens or touches the machine.
func agrees(t *testing.T, cases []ruleCase, complaint func(changes string) string) {
	t.Helper()
	least := complaint("")
	for _, test := range cases {
		if complaint(test.faulty) == least {
			t.Errorf("we refuse %s, and the program does not", test.faulty)
		}
		if test.sound != "" {
			fixture.Equal(t, test.sound, complaint(test.sound), least)
		}
	}
}

// lastError is the last line of a program's output that holds a phrase, from there on.
func lastError(said, phrase string) string {
	return said[max(0, strings.LastIndex(said, phrase)):]
}

func TestTheAPIServerAgreesOnItsFlags(t *testing.T) {
	t.Parallel()
	dir, ca := t.TempDir(), fixture.CA("any")
	pair := filepath.Join(dir, "pair.pem")
	fixture.OK(t, os.WriteFile(pair, []byte(ca.Certs.PEM()+ca.Key.PEM()), 0o600))
	run := func(changes string, more ...string) string {
		flags := input.Fields{
			"authorization-mode": input.TextValue("Node,RBAC"), "enable-admission-plugins": input.TextValue("NodeRestriction"),
		}
		for _, item := range settings(expand(changes)).Get(userCluster, "apiServer", "extraArgs").Items() {
			flags[item.Get("name").Text()] = item.Get("value")
		}
		args := []string{
			"--bind-address=127.0.0.1", "--advertise-address=192.0.2.11", "--service-cluster-ip-range=" + defaultServiceRange, "--service-account-issuer=https://a",
			"--tls-cert-file=" + pair, "--tls-private-key-file=" + pair, "--service-account-key-file=" + pair, "--service-account-signing-key-file=" + pair,
		}
		for name, value := range flags {
			args = append(args, "--"+name+"="+value.Text())
		}
		// The API server gets no etcd. That is the planted fault on which it exits.
		return lastError(output(t, "kube-apiserver", slices.Concat(args, more)...), " err=")
	}
	fixture.Says(t, run(""), "--etcd-servers must be specified")
	agrees(t, apiServerCases(), func(changes string) string { return run(changes) })
	fixture.Says(t, run("", "--advertise-address=fd00::11"), "must match public address family")
	fixture.Omits(t, run("api: endpoint-reconciler-type=none", "--advertise-address=fd00::11"), "address family")
}

func TestTheKubeletAgreesOnItsConfiguration(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "config.yaml")
	run := func(changes string) string {
		document := kubeletKind.on(settings(expand(changes)).Get(userKubelet)).With(input.NumberValue("-2"), "nodeStatusMaxImages")
		fixture.OK(t, os.WriteFile(path, []byte(show(document)), 0o600))
		// It goes on to print the whole configuration.
		complaint, _, _ := strings.Cut(lastError(output(t, "kubelet", "--config="+path), " err="), ", path: ")
		return complaint
	}
	fixture.Says(t, run(""), "nodeStatusMaxImages")
	agrees(t, kubeletCases(), run)
}
