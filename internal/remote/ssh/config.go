// Package ssh reaches nodes with an SSH client of its own, directly or through a bastion.
//
// New checks a Config without connecting. It reads nothing of OpenSSH's: no ~/.ssh/config, no
// default keys, and no known_hosts but the given one. Host keys are always verified.
package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
)

const (
	defaultPort = 22
	root        = "root"

	defaultConnectTimeout = 30 * time.Second
	defaultKeepAlive      = 15 * time.Second
)

// Login is how to get into a host, and how to recognise it. Zero values stand for the defaults.
type Login struct {
	User input.Maybe[string]
	// Port applies to an address that has none.
	Port int
	// PrivateKey and Agent may both be given. Certificate is for one of their keys.
	PrivateKey, Certificate input.Maybe[string]
	Agent                   bool
	KnownHosts              input.Maybe[string]
	// AcceptNewHostKeys pins the key of a host that KnownHosts does not have.
	AcceptNewHostKeys *bool
}

// Bastion is a host through which all connections go. What its Login leaves out, but for the
// port, is as for the nodes.
type Bastion struct {
	Host input.Maybe[string]
	Login
}

// Config describes a Transport. New passes over whatever is unknown, so that a plan can check the
// rest; such a Transport is not for use.
type Config struct {
	Login
	Bastion *Bastion
	// Pins are what an earlier Transport's Pins returned.
	Pins map[string]string
	// AgentSocket is where the agent listens, if there is one.
	AgentSocket string
	// ConnectTimeout limits connecting and logging in to one host. KeepAlive is how often a host
	// is asked for a sign of life; it has three times as long to answer.
	ConnectTimeout, KeepAlive time.Duration
}

// AgentSocket is that of the user's agent, or empty.
func AgentSocket() string { return os.Getenv("SSH_AUTH_SOCK") }

// account is a Login that was checked.
type account struct {
	// argument is where users write it.
	argument string
	user     string
	port     int
	identity identity
	hosts    hostKeys
}

// userName is wide enough for directory accounts, such as ann@example.com and CORP\ann.
var userName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@\\$+-]*$`)

// maxUserName is Linux's LOGIN_NAME_MAX. As a count in the pattern it would slow every start of the provider.
const maxUserName = 256

func (l Login) check(argument string) (account, error) {
	a := account{argument: argument, user: cmp.Or(input.Trim(l.User.Value), root), port: cmp.Or(l.Port, defaultPort)}
	if len(a.user) > maxUserName || !userName.MatchString(a.user) {
		return a, input.Blame(argument+".user", "%s is not a user's name; give one such as \"ubuntu\"", input.Quote(l.User.Value))
	}
	if a.port < 1 || a.port > 65535 {
		return a, input.Blame(argument+".port", "%d is not a port; use a number from 1 to 65535", a.port)
	}
	var err error
	if a.identity, err = l.identity(argument); err != nil {
		return a, err
	}
	if l.KnownHosts.Unknown {
		return a, nil
	}
	if a.hosts, err = readHostKeys(l.KnownHosts.Value, l.AcceptNewHostKeys != nil && *l.AcceptNewHostKeys); err != nil {
		return a, input.Blame(argument+".known_hosts", "%w", err)
	}
	return a, nil
}

func (b Bastion) inheriting(nodes Login) Login {
	l := b.Login
	l.User.Value = input.Trim(l.User.Value)
	l.User, l.KnownHosts = cmp.Or(l.User, nodes.User), cmp.Or(l.KnownHosts, nodes.KnownHosts)
	l.AcceptNewHostKeys = cmp.Or(l.AcceptNewHostKeys, nodes.AcceptNewHostKeys)
	if !input.MayDiffer(l.PrivateKey, "") && !l.Agent {
		l.PrivateKey, l.Agent, l.Certificate = nodes.PrivateKey, nodes.Agent, cmp.Or(l.Certificate, nodes.Certificate)
	}
	return l
}

// ParseAddress reads a host, or a host and port, and returns both in the one form that is dialled
// and pinned. A port of 0 stands for 22.
func ParseAddress(text string, port int) (string, error) {
	text = input.Trim(text)
	switch {
	case text == "":
		return "", errors.New("the address is empty; give a host, or a host and port")
	case notAnAddress.MatchString(text):
		return "", fmt.Errorf("%s is more than an address; give a host, or a host and port, and the user in ssh.user", input.Quote(text))
	case bareIPv6.MatchString(text):
		text = "[" + text + "]"
	}
	endpoint, err := input.ParseEndpoint(text)
	if err != nil {
		return "", err
	}
	endpoint.Port = cmp.Or(endpoint.Port, port, defaultPort)
	return endpoint.Authority(), nil
}

var (
	notAnAddress = regexp.MustCompile(`[/@]`)
	bareIPv6     = regexp.MustCompile(`^[^\[]*:.*:`)
)
