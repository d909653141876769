package credential

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// checks is the whole policy. Each check looks at one checkInput, and changes nothing.
func checks() []func(checkInput) findings {
	return []func(checkInput) findings{
		// Is what is stored still what is wanted?
		kindChanged,
		damaged,
		identityChanged,
		adoptedAnotherCA,
		keyChanged,
		algorithmChanged,
		issuerChanged,
		storeRenewedCA,
		generationChanged,
		lifeChanged,
		dueForRenewal,

		// Could another be issued?
		storeKeyUnfit,
		windowTooWide,
		nameIsEmpty,
		parentIsMissing,
		issuerCannotSign,
		issuerCutsShort,

		// Would verifiers accept it?
		chainHasFaults,
		chainIsIncomplete,
		limitsOutOfSight,

		// What would it cost?
		keyHangsOnUnknown,
		protected,
		rootChanges,
		accountKeysGo,
		endIsKept,
	}
}

// Action is what happens to a credential.
type Action int

// The actions.
const (
	// Create makes a credential where none is stored.
	Create Action = iota
	Keep
	// Update makes a new certificate or request for the stored key, or a new credential with the stored end.
	Update
	Replace
)

func (a Action) String() string { return [...]string{"create", "keep", "update", "replace"}[a] }

// Message is something that the user must be told.
type Message struct {
	// Arguments are those that it is about.
	Arguments []string
	// Summary is empty for a reason, and for a refusal that only finds fault with its argument.
	Summary, Text string
	// Cause is what it has in common with the like message about another credential, where its
	// Summary or a reason's Text has a name or a time in it.
	Cause string
}

// Decision is what a plan does to one credential.
type Decision struct {
	Action Action
	// Reasons say why a stored credential is not kept, and Notes what else comes with that.
	Reasons, Notes []Message
	// Refusals stop the plan. Warnings end with the one that explains an Update or a Replace.
	Refusals, Warnings []Message
	// Material is what is known of the result: all of it if the credential is kept.
	Material Material
	// NearlyDue says that the stored credential is due, or will be soon. Only then does Wanted.OtherChange matter.
	NearlyDue bool
}

// Decide runs every check. Without a stored credential, stored is nil.
func Decide(wanted Wanted, stored *Stored, now time.Time) Decision {
	s := newCheckInput(wanted, stored, now)
	var found findings
	for _, check := range checks() {
		found = append(found, check(s)...)
	}
	pick := func(kind findingKind, action Action) []Message {
		var messages []Message
		for _, f := range found {
			if f.kind == kind && (f.actions == nil || slices.Contains(f.actions, action)) {
				messages = append(messages, f.Message)
			}
		}
		return messages
	}

	d := Decision{Action: Replace, Reasons: pick(reasonKind, Replace), NearlyDue: s.nearlyDue()}
	switch {
	case stored == nil:
		d.Action = Create
	case d.Reasons == nil, s.staysEnded():
		d.Action, d.Reasons = Keep, nil
	case s.keepsKey(), s.keepsEnd():
		d.Action = Update
	}
	d.Refusals, d.Warnings = pick(refusalKind, d.Action), pick(warningKind, d.Action)
	switch {
	case d.Refusals != nil && d.Reasons != nil:
		for i := range d.Refusals {
			d.Refusals[i].Text += fmt.Sprintf(".\n\nThe plan would reissue it because: %s", joinTexts(d.Reasons, "; "))
		}
	case d.Refusals != nil:
	case d.Reasons != nil:
		d.Notes = pick(noteKind, d.Action)
		d.Warnings = append(d.Warnings, s.explain(d))
		fallthrough
	default:
		d.Material = s.known(d.Action)
	}
	return d
}

// explain has one summary for all credentials of a sort that go for the same reasons, since
// Terraform folds warnings with equal summaries. A root's is its own, so that none hides behind another.
func (s checkInput) explain(d Decision) Message {
	verb := map[Action]string{Update: "Renewing in place ", Replace: "Replacing "}[d.Action]
	if s.keepsEnd() {
		verb = "Reissuing in place "
	}
	summary, text := verb+s.label(), joinTexts(d.Reasons, "\n")
	if !s.isRoot() {
		causes := make([]string, len(d.Reasons))
		for i, reason := range d.Reasons {
			causes[i] = cmp.Or(reason.Cause, reason.Text)
		}
		summary, text = verb+s.want.sort()+": "+strings.Join(causes, "; "), s.label()+": "+joinTexts(d.Reasons, "; ")
	}
	return Message{Summary: summary, Text: strings.TrimSpace(text + "\n\n" + joinTexts(d.Notes, "\n\n"))}
}

func joinTexts(messages []Message, separator string) string {
	texts := make([]string, len(messages))
	for i, message := range messages {
		texts[i] = message.Text
	}
	return strings.Join(texts, separator)
}
