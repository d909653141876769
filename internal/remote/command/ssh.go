package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// asRoot is what a node's login shell runs, whichever shell that is. Only ssh's configuration knows the user.
const asRoot = `sh -c '[ $(id -u) = 0 ] && exec sh; exec sudo -n sh'`

// SSH is a way to a node through the system's ssh, and so through the user's own configuration of it.
type SSH struct {
	// User and Port are empty unless they were typed.
	User, Host, Port string
}

// ParseSSH reads [USER@]HOST[:PORT], with or without ssh:// before it. HOST may be a name in ssh's configuration.
func ParseSSH(text string) (SSH, error) {
	var to SSH
	to.Host = strings.TrimSuffix(strings.TrimPrefix(input.Trim(text), "ssh://"), "/")
	if at := strings.LastIndexByte(to.Host, '@'); at >= 0 {
		to.User, to.Host = to.Host[:at], to.Host[at+1:]
	}
	if host, port, err := net.SplitHostPort(to.Host); err == nil {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return SSH{}, fmt.Errorf("%s has no port after its colon; use a number from 1 to 65535", input.Quote(text))
		}
		to.Host, to.Port = host, port
	}
	to.Host = strings.TrimSuffix(strings.TrimPrefix(to.Host, "["), "]")
	if err := to.check(); err != nil {
		return SSH{}, fmt.Errorf("%s %w", input.Quote(text), err)
	}
	return to, nil
}

// check keeps out what ssh would take for an option, or hand to a ProxyCommand's shell. A cluster's objects name hosts too.
func (s SSH) check() error {
	if !regexp.MustCompile(`^([\w][\w.@\\-]*)? [\w:][\w.:%+-]*$`).MatchString(s.User + " " + s.Host) {
		return errors.New(`is not a host; write one such as "cp-1", "10.0.0.11" or "ubuntu@10.0.0.11:2222"`)
	}
	return nil
}

// To is the same login on another host.
func (s SSH) To(host string) SSH {
	s.Host = host
	return s
}

// String is what ParseSSH reads.
func (s SSH) String() string {
	text := s.Host
	if s.Port != "" {
		text = net.JoinHostPort(s.Host, s.Port)
	}
	return strings.TrimPrefix(s.User+"@"+text, "@")
}

// options end with the mark after which the host follows. Nobody could answer the prompts of many hosts at once.
func (s SSH) options() []string {
	words := []string{"ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20"}
	if s.User != "" {
		words = append(words, "-l", s.User)
	}
	if s.Port != "" {
		words = append(words, "-p", s.Port)
	}
	return append(words, "--")
}

// ForRollout is the argument `command` by which a rollout reaches each node with this login.
func (s SSH) ForRollout() []string {
	line := "exec"
	for _, word := range s.options() {
		if strings.Contains(word, `\`) {
			word = userdata.QuoteShell(word)
		}
		line += " " + word
	}
	return []string{"sh", "-c", line + ` "$K8SPKI_ADDRESS" "$0"`, asRoot}
}

// Output runs a script that changes nothing, as root, and returns what it printed.
func (s SSH) Output(ctx context.Context, script string) (string, error) {
	if err := s.check(); err != nil {
		return "", fmt.Errorf("%s %w", input.Quote(s.Host), err)
	}
	if _, err := exec.LookPath("ssh"); err != nil {
		return "", errors.New("there is no ssh on the PATH; install OpenSSH's client")
	}
	transport := Transport{append(s.options(), s.Host, asRoot)}
	var result rollout.Result
	err := poll.Clock{Now: time.Now}.Until(ctx, 10*time.Second, func() (err error) {
		result, err = transport.Run(ctx, rollout.Target{Name: s.Host, Address: s.Host}, script)
		// A bastion drops some of many logins that come at once (MaxStartups).
		if errors.Is(err, rollout.ErrUnreachable) && strings.Contains(err.Error(), "kex_exchange_identification") {
			return poll.NotYet("%w", err)
		}
		return err
	})
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", errors.New("it did not answer in time; check that it is up, or raise --timeout")
	case ctx.Err() != nil:
		return "", remote.Ended(ctx)
	case errors.Is(err, rollout.ErrUnreachable):
		return "", fmt.Errorf("ssh did not log in%s; see that `ssh %s` works without a prompt", lastOutput(err), s.destination())
	case errors.Is(err, remote.ErrNotStarted):
		return "", fmt.Errorf("no shell started as root%s; log in as root, or as a user with sudo and NOPASSWD", lastOutput(err))
	case errors.Is(err, rollout.ErrTooLarge):
		return "", err
	case err != nil:
		return "", fmt.Errorf("its answer did not arrive whole%s; try again", lastOutput(err))
	case result.ExitCode != 0:
		said := strings.Join(strings.Fields(input.Redact(result.Stderr)), " ")
		return "", fmt.Errorf("the script ended with status %d: %s", result.ExitCode, strings.ToValidUTF8(said[max(0, len(said)-400):], ""))
	}
	return result.Stdout, nil
}

// destination is as ssh itself takes it.
func (s SSH) destination() string {
	if s.Port != "" {
		return "ssh://" + s.String()
	}
	return s.String()
}

// lastOutput takes ssh's own words out of an Exchange's error, whose remedies are a rollout's.
func lastOutput(err error) string {
	return regexp.MustCompile(` \(last output: ".*"\)`).FindString(err.Error())
}
