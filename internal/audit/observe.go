package audit

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

// Shell runs a script as root on one node, and returns what it printed.
type Shell func(ctx context.Context, script string) (string, error)

var errNoNode = errors.New("it has none of the files of a Kubernetes node, in " + layout.ConfigDir + " or elsewhere; check that it is the right one")

// Observe looks at a running node, usually with two scripts, and changes nothing there.
func Observe(ctx context.Context, shell Shell) (*node.State, error) {
	answer, err := shell(ctx, node.SurveyScript())
	if err != nil {
		return nil, err
	}
	s, err := node.ParseSurvey(answer)
	if err != nil {
		return nil, err
	}
	// A file that only a flag or a kubeconfig names raises questions of its own, once it has been read.
	for known := -1; known < len(s.Files); {
		known = len(s.Files)
		m := newMachine(s)
		if err := followUp(ctx, shell, s, s.SurveyFollowUp(m.probes(), m.keyQuestions(), nil)); err != nil {
			return nil, err
		}
	}
	// A key's file need not hold its public half, and then only openssl can tell whether it fits.
	var doubted []string
	for _, p := range newMachine(s).unfitPairs() {
		doubted = append(doubted, p.key)
	}
	if doubted != nil && !s.LacksOpenSSL {
		if err := followUp(ctx, shell, s, s.SurveyFollowUp(nil, nil, doubted)); err != nil {
			return nil, err
		}
	}
	return s, isNode(s)
}

func followUp(ctx context.Context, shell Shell, s *node.State, script string) error {
	answer, err := shell(ctx, script)
	if err != nil {
		return err
	}
	return s.Complete(answer)
}

// Read looks at a node's files.
func Read(root node.Tree) (*node.State, error) {
	s, err := node.ReadSurvey(root)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(newMachine(s).keyQuestions())) {
		if err := s.ReadFits(root, key); err != nil {
			return nil, err
		}
	}
	return s, isNode(s)
}

func isNode(s *node.State) error {
	if len(newMachine(s).uses) == 0 {
		return errNoNode
	}
	return nil
}

// keyQuestions holds, for each private key that is there, the public keys that it should belong to.
func (m *machine) keyQuestions() map[string][]string {
	questions := map[string][]string{}
	for _, p := range m.pairs() {
		for _, public := range p.publics {
			questions[p.key] = append(questions[p.key], node.KeyTail(public))
		}
	}
	return questions
}

// probes are the requests that the node has still to make: whether its components work, and which certificates they show.
func (m *machine) probes() []node.Check {
	checks := change.Baseline(change.Wanted{Role: m.roles[0]}, m.s)
	for _, u := range m.uses {
		checks = append(checks, m.servedChecks(u)...)
	}
	return slices.DeleteFunc(checks, func(c node.Check) bool {
		_, made := m.s.Outcomes[c.ID()]
		// To log in with a kubeconfig, the node would have to write its key to a file.
		return made || c.Login.Cert != "" && c.Login.Key == ""
	})
}

// servedChecks ask each running server of a certificate whether it shows that one.
func (m *machine) servedChecks(u use) (checks []node.Check) {
	for _, flag := range u.flags {
		if server := m.s.Service(flag.Component); flag.Serves() && server.Running && u.certs != nil {
			checks = append(checks, server.ServedCheck(flag.Name, node.Pin(u.certs[0])))
		}
	}
	return checks
}
