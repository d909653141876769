package credential

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// Member is one of many credentials that one resource holds.
type Member struct {
	Node   string
	Wanted Wanted
	// Stored is nil for a new one.
	Stored   *Stored
	Decision Decision
}

// Decide goes by the last refresh and not by the clock: a change to any member has Terraform
// plan them all again during the apply, and what was kept must still be kept then.
func (m *Member) Decide(now time.Time) {
	m.Wanted.OtherChange = CertainOtherChange
	m.Decision = Decide(m.Wanted, m.Stored, now)
}

// RenewAt is when a credential that is kept comes due.
func (m *Member) RenewAt() time.Time { return m.Wanted.Policy().RenewAt(m.Decision.Material.Span) }

// Keep takes over a credential that a plan kept, without judging it again.
func (m *Member) Keep(planned Stored) error {
	have, err := parse(m.Wanted, planned)
	if err != nil {
		return err
	}
	m.Decision = Decision{Action: Keep, Material: have.Material}
	m.Decision.Material.Complete = true
	return have.keyDamage
}

// Group is the members of one resource, each of which has been decided.
type Group []*Member

// RenewOverdue is for a plan that would otherwise be empty, and reports whether it no longer is.
// Of the members that came due after the last refresh it renews those that did so first, since
// a later clock finds the same ones. The next plan renews the others.
func (g Group) RenewOverdue(now time.Time) bool {
	var first time.Time
	overdue := slices.DeleteFunc(slices.Clone(g), func(m *Member) bool { return !renewal.Passed(m.RenewAt(), now) })
	slices.SortStableFunc(overdue, func(a, b *Member) int { return a.RenewAt().Compare(b.RenewAt()) })
	for _, m := range overdue {
		if !first.IsZero() && m.RenewAt().After(first) {
			break
		}
		m.Wanted.OtherChange = NoOtherChange
		if decision := Decide(m.Wanted, m.Stored, now); decision.Action != Keep {
			first, m.Decision = m.RenewAt(), decision
		}
	}
	return !first.IsZero()
}

// Fold is all that the user must be told: one message for each reason, which lists its nodes.
func (g Group) Fold() Decision {
	var refusals, warnings folds
	for _, m := range g {
		d := m.Decision
		for _, refusal := range d.Refusals {
			refusals.add(refusal.Arguments[0]+refusal.Summary, m, refusal)
		}
		if d.Refusals == nil && d.Reasons != nil {
			d.Warnings = d.Warnings[:len(d.Warnings)-1]
			for _, reason := range d.Reasons {
				summary := "Reissuing workers' credentials: " + cmp.Or(reason.Cause, reason.Text)
				warnings.add(summary, m, Message{Summary: summary, Text: strings.TrimSpace(reason.Text + "\n\n" + joinTexts(d.Notes, "\n\n"))})
			}
		}
		for _, warning := range d.Warnings {
			warning.Summary = cmp.Or(warning.Cause, warning.Summary)
			warnings.add(warning.Summary, m, warning)
		}
	}
	return Decision{Refusals: refusals.messages(), Warnings: warnings.messages()}
}

// fold is the members that draw one message.
type fold struct {
	// Message is that of the first.
	Message
	nodes []string
	// sorts are the sorts of credential, by node.
	sorts map[string][]string
}

// folds are in the order in which they were found.
type folds struct {
	list  []*fold
	byKey map[string]*fold
}

func (all *folds) add(key string, m *Member, message Message) {
	if all.byKey == nil {
		all.byKey = map[string]*fold{}
	}
	f := all.byKey[key]
	if f == nil {
		f = &fold{Message: message, sorts: map[string][]string{}}
		all.list, all.byKey[key] = append(all.list, f), f
	}
	if f.sorts[m.Node] == nil {
		f.nodes = append(f.nodes, m.Node)
	}
	if sort := m.Wanted.sort(); !slices.Contains(f.sorts[m.Node], sort) {
		f.sorts[m.Node] = append(f.sorts[m.Node], sort)
	}
}

func (all *folds) messages() []Message {
	var messages []Message
	for _, f := range all.list {
		var (
			headings []string
			nodes    = map[string][]string{}
			text     strings.Builder
		)
		for _, node := range f.nodes {
			heading := strings.Join(f.sorts[node], " and ")
			if nodes[heading] == nil {
				headings = append(headings, heading)
			}
			nodes[heading] = append(nodes[heading], node)
		}
		for _, heading := range headings {
			fmt.Fprintf(&text, "The %s of: %s.\n\n", heading, strings.Join(nodes[heading], ", "))
		}
		f.Text = fmt.Sprintf("%sFor %s: %s", &text, input.Quote(f.nodes[0]), f.Text)
		messages = append(messages, f.Message)
	}
	return messages
}
