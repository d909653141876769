//go:build linux

package command_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/sshtest"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/command"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func TestHostsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"cp-1": "cp-1", "\tubuntu@10.0.0.11\r\n": "ubuntu@10.0.0.11", "ssh://ubuntu@cp-1:2222/": "ubuntu@cp-1:2222", "My_Alias": "My_Alias",
		"fd00::1": "fd00::1", "[fd00::1]": "fd00::1", "me@[fd00::1]:22": "me@[fd00::1]:22", "me@example.com@cp-1": "me@example.com@cp-1",
	} {
		fixture.Equal(t, text, fixture.Must(command.ParseSSH(text)).String(), want)
	}
	for _, text := range []string{"", "-v", "-x@cp-1", "me@", "cp 1", "cp-1;true", "$(true)", "cp-1:ssh", "cp-1:0", "/mnt/node", "https://cp-1"} {
		_, err := command.ParseSSH(text)
		fixture.Refused(t, err)
	}
}

// withSSH puts a script on the PATH in the place of ssh.
func withSSH(t *testing.T, script string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	fixture.OK(t, os.WriteFile(dir+"/ssh", []byte("#!/bin/sh\ncd "+dir+"\n"+script+"\n"), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

func TestTheSystemsSSHRunsAScript(t *testing.T) {
	user, hostKey := sshtest.Ed25519(), sshtest.Ed25519()
	server := sshtest.OpenSSH(t, sshtest.Settings{HostKeys: []sshtest.Key{hostKey}, Users: []sshtest.Key{user}})
	dir := withSSH(t, "exec "+fixture.Program(t, "ssh")+` -F /dev/null -i id -o IdentityAgent=none -o UserKnownHostsFile=known_hosts "$@"`)
	fixture.OK(t, os.WriteFile(dir+"/id", []byte(user.PEM()), 0o600))
	to := fixture.Must(command.ParseSSH(sshtest.Me() + "@" + server.Address))

	_, err := to.Output(t.Context(), "echo hello")
	fixture.Refused(t, err, "ssh did not log in", "Host key verification failed", "`ssh ssh://"+to.String()+"` works without a prompt")

	fixture.OK(t, os.WriteFile(dir+"/known_hosts", []byte(server.KnownAs(hostKey)), 0o600))
	fixture.Equal(t, "the output", fixture.Must(to.Output(t.Context(), "echo hello")), "hello\n")
	transport := fixture.Must(command.New(to.ForRollout()))
	fixture.Equal(t, "the output for a rollout", fixture.Must(transport.Run(t.Context(), rollout.Target{Address: to.Host}, "echo hello")).Stdout, "hello\n")
}

func TestWhatGoesWrongWithSSH(t *testing.T) {
	// Each stand-in ends by running ssh's last argument, as the node's login shell would.
	const logIn = `for last; do :; done; PATH=$PWD:$PATH; exec sh -c "$last"`
	const asUser = `printf '#!/bin/sh\necho 1000' >id; printf '#!/bin/sh\n%s' "$sudo" >sudo; chmod +x id sudo; ` + logIn
	for name, c := range map[string]struct{ ssh, script, want string }{
		"sudo":                {`sudo='shift; HOW=sudo exec "$@"'; ` + asUser, "echo by $HOW", "by sudo"},
		"sudo with a prompt":  {`sudo='echo sudo: a password is required >&2; exit 1'; ` + asUser, "", `no shell started as root (last output: "sudo: a password is required"); log in as root`},
		"a busy bastion":      {`[ -e tried ] || { : >tried; echo kex_exchange_identification: read: Connection reset by peer >&2; exit 255; }; exec sh`, "echo again", "again"},
		"a script that fails": {"exec sh", "echo this node lacks curl >&2; exit 2", "status 2: this node lacks curl"},
	} {
		t.Run(name, func(t *testing.T) {
			withSSH(t, c.ssh)
			got, err := command.SSH{Host: "node"}.Output(t.Context(), c.script)
			if err != nil {
				got = err.Error()
			}
			fixture.Says(t, got, c.want)
			fixture.Omits(t, strings.ToLower(got), "k8spki_node", "apply")
		})
	}
	withSSH(t, "exec sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := command.SSH{Host: "node"}.Output(ctx, "")
	fixture.Refused(t, err, "did not answer in time", "--timeout")
	_, err = command.SSH{Host: "-node"}.Output(t.Context(), "")
	fixture.Refused(t, err, "is not a host")
}
