package credential

import (
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// storedSpan is zero if it cannot be told. A token's is in the state even when no key verifies it.
func (s checkInput) storedSpan() renewal.Span {
	if s.expires() {
		return s.have.Span
	}
	start, _ := time.Parse(time.RFC3339, s.stored.Start)
	end, _ := time.Parse(time.RFC3339, s.stored.End)
	return renewal.Span{Start: start, End: end}
}

// keepsEnd reports whether the credential is meant to run out, so that a successor must end when
// it does. Only another validity_period asks for more time; a CA that renews or rotates does not.
func (s checkInput) keepsEnd() bool {
	storesToken := s.exists && s.is(AccountToken) && s.sameKind()
	if !s.want.RunsOut || !s.holds(Leaf) && !storesToken {
		return false
	}
	span, life := s.storedSpan(), s.want.Life.Value
	before, _ := input.ParseDuration(s.stored.ValidityPeriod)
	return !span.End.IsZero() && !s.want.Life.Unknown && (life == 0 || life == before || span.Lasts(life))
}

// staysEnded reports whether the credential has run out as it was meant to, so that nothing reissues it.
func (s checkInput) staysEnded() bool {
	// A token's file names its account, and so cannot be planned while that is unknown.
	mayDiffer := s.is(AccountToken) && s.want.identityUnknown()
	return s.keepsEnd() && renewal.Passed(s.storedSpan().End, s.now) && !mayDiffer
}

func endIsKept(s checkInput) findings {
	if !s.keepsEnd() {
		return nil
	}
	return note("auto_renew is false, so it still ends at %s. To give it a new life, change validity_period.", renewal.FormatTime(s.storedSpan().End))
}
