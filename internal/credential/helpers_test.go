package credential_test

import (
	"crypto"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

const (
	day, year = renewal.Day, renewal.Year

	keep, update, replace = credential.Keep, credential.Update, credential.Replace
)

// world is a credential that was issued at fixture.Now, and what is wanted of it later.
type world struct {
	credential.Wanted
	stored credential.Stored
	now    time.Time
}

// wait lets time pass, and refreshes.
func (w *world) wait(d time.Duration) { w.now, w.stored.RefreshedAt = w.now.Add(d), w.now.Add(d) }

// give takes the zero Key for one that is not known yet.
func (w *world) give(argument string, key pki.Key) {
	w.Key.Argument, w.Key.Given = argument, input.Maybe[pki.Key]{Value: key, Unknown: key.IsZero()}
}

func (w *world) await(argument string) {
	w.Spec.Unknown, w.IdentityArguments = true, []string{argument}
}

func (w *world) storedKey() pki.Key { return fixture.Must(pki.ParseKey(*w.stored.KeyPEM)) }

// apply issues what is wanted, and stores it as the provider does.
func apply(wanted credential.Wanted, prior *credential.Stored, now time.Time) *world {
	m := fixture.Must(credential.Issue(wanted, prior, now))
	stored := credential.Stored{
		CertPEM: m.Chain.PEM(), RequestPEM: m.RequestPEM, Start: renewal.FormatTime(m.Span.Start), End: renewal.FormatTime(m.Span.End),
		HasOrganization: !wanted.AnyOrganization, KeepKey: wanted.Key.Keep.Value, Protected: wanted.Protected, RefreshedAt: now, KeyURI: wanted.Key.URI.Value,
	}
	if !m.Key.IsZero() && wanted.Key.Argument != credential.WriteOnlyKeyArgument {
		stored.KeyPEM = new(m.Key.PEM())
	}
	if m.Public != nil {
		stored.PublicKeyPEM = fixture.Must(pki.EncodePublicKeys(append([]crypto.PublicKey{m.Public}, m.Further...)...))
	}
	if m.Token != "" {
		stored.Token = &m.Token
	}
	if wanted.Issuer.Value != nil {
		stored.IssuerPEM = new(wanted.Issuer.Value.Certs.PEM())
	}
	if wanted.Life.Value > 0 {
		stored.ValidityPeriod = renewal.FormatDuration(wanted.Life.Value)
	}
	return &world{Wanted: wanted, stored: stored, now: now}
}

var (
	theCA, signingKey = fixture.CA("kubernetes"), fixture.Key()

	usualKey = credential.KeyChoice{DefaultAlgorithm: pki.ECDSAP256}
	yearly   = renewal.Defaults{Life: year, Share: 3}
)

func names(entries ...string) input.Names { return fixture.Must(input.ParseNames(entries)) }

func leaf() credential.Wanted {
	return credential.Wanted{
		Kind: input.Known(credential.Leaf), Title: "leaf", Issuer: input.Known(new(theCA.Issuer())), Key: usualKey, Defaults: yearly, IdentityArguments: []string{"profile"},
		Spec: input.Known(pki.Spec{CommonName: "leaf", Usage: pki.Server, Names: names("a.example")}),
	}
}

func ca() credential.Wanted {
	return credential.Wanted{
		Kind: input.Known(credential.CA), Title: "CA", Spec: input.Known(pki.CASpec("kubernetes", nil)), AnyOrganization: true, Key: usualKey,
		Defaults: renewal.Defaults{Life: 10 * year, Share: 10},
	}
}

func keptCA() credential.Wanted {
	wanted := ca()
	wanted.Key.Keep.Value = true
	return wanted
}

func intermediate() credential.Wanted {
	wanted := keptCA()
	wanted.Spec.Value, wanted.Issuer.Value, wanted.Life.Value = pki.CASpec("below", nil), new(theCA.Issuer()), year
	return wanted
}

func request() credential.Wanted {
	return credential.Wanted{Kind: input.Known(credential.Request), Title: "request", Spec: leaf().Spec, Key: usualKey}
}

func caRequest() credential.Wanted {
	return credential.Wanted{Kind: input.Known(credential.Request), Title: "request", Spec: ca().Spec, Key: usualKey}
}

func accountKey() credential.Wanted {
	return credential.Wanted{Kind: input.Known(credential.AccountKey), Title: "key", Key: usualKey}
}

func accountToken() credential.Wanted {
	return credential.Wanted{
		Kind: input.Known(credential.AccountToken), Title: "token", Defaults: yearly, IdentityArguments: []string{"service_account"}, SigningKey: signingKey, AccountPublicKey: signingKey.Public(),
		Account: input.Known(token.Account{Namespace: "hubs", Name: "argocd", UID: "1", Issuer: token.DefaultIssuer, Audiences: []string{"api"}}),
	}
}

func bootstrapToken() credential.Wanted {
	return credential.Wanted{Kind: input.Known(credential.BootstrapToken), Title: "token", Defaults: yearly}
}

func givenToken() credential.Wanted {
	return credential.Wanted{Kind: input.Known(credential.GivenToken), Title: "token", Token: input.Known("abc"), Defaults: yearly, IdentityArguments: []string{"token"}}
}

func givenCertificate() credential.Wanted {
	return credential.Wanted{Kind: input.Known(credential.GivenCertificate), Title: "kubeconfig", Defaults: yearly, Certificate: input.Known(fixture.Sign(theCA, leaf().Spec.Value))}
}

// refused stands in a row for a plan that stops.
const refused credential.Action = -1

// row is a change to a credential, and what must be decided and said. Phrases are separated by
// "|", and one that begins with "!" must not be said. Without any, nothing may be said.
type row struct {
	name    string
	start   func() credential.Wanted
	change  func(*world)
	action  credential.Action
	phrases string
}

func check(t *testing.T, rows []row) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			w := apply(row.start(), nil, fixture.Now)
			row.change(w)
			d := credential.Decide(w.Wanted, &w.stored, w.now)
			messages := d.Warnings
			if row.action == refused {
				messages = d.Refusals
			} else {
				fixture.Equal(t, "refusals", d.Refusals, nil)
				fixture.Equal(t, "action", d.Action.String(), row.action.String())
			}
			var said string
			for _, message := range messages {
				said += message.Summary + ": " + message.Text + "\n"
			}
			if row.phrases == "" {
				fixture.Equal(t, "what is said", said, "")
			}
			for phrase := range strings.SplitSeq(row.phrases, "|") {
				if absent, negated := strings.CutPrefix(phrase, "!"); negated {
					fixture.Omits(t, said, absent)
				} else {
					fixture.Says(t, said, phrase)
				}
			}
			if row.action == update && !slices.Contains([]bool{w.Spec.Unknown, w.Life.Unknown, w.Early.Unknown}, true) {
				fixture.Equal(t, "the key after the update", apply(w.Wanted, &w.stored, w.now).stored.PublicKeyPEM, w.stored.PublicKeyPEM)
			}
		})
	}
}

// flip changes one character near the end of a PEM's body, where the signature is.
func flip(text string) string {
	at := len(text) - 50
	if text[at] == '\n' {
		at--
	}
	return text[:at] + map[bool]string{true: "B", false: "A"}[text[at] == 'A'] + text[at+1:]
}
