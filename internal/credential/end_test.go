package credential_test

import (
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

func TestWhatIsMeantToEndKeepsItsEnd(t *testing.T) {
	for name, test := range map[string]struct {
		start  func() credential.Wanted
		change func(*world)
	}{
		"its CA rotates":    {leaf, func(w *world) { w.Issuer.Value = new(fixture.CA("kubernetes").Issuer()) }},
		"another algorithm": {leaf, func(w *world) { w.Key.Algorithm.Value = pki.ECDSAP384 }},
		"another name":      {leaf, func(w *world) { w.Spec.Value.Names = names("b.example") }},
		"its signing key rotates": {accountToken, func(w *world) {
			w.SigningKey = fixture.Key()
			w.AccountPublicKey = w.SigningKey.Public()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := apply(test.start(), nil, fixture.Now)
			w.RunsOut = true
			test.change(w)
			w.wait(100 * day)
			fixture.Equal(t, "the action before its end", credential.Decide(w.Wanted, &w.stored, w.now).Action.String(), "update")
			next := apply(w.Wanted, &w.stored, w.now).stored
			fixture.Differs(t, "its start", next.Start, w.stored.Start)
			fixture.Equal(t, "its end", next.End, w.stored.End)

			w.wait(year)
			d := credential.Decide(w.Wanted, &w.stored, w.now)
			fixture.Equal(t, "the action after its end", d.Action.String(), "keep")
			fixture.Equal(t, "what is kept ends", d.Material.Span.End, fixture.Now.Add(year))

			w.Life.Value = 2 * year
			fixture.Equal(t, "the action for another life", credential.Decide(w.Wanted, &w.stored, w.now).Action.String(), "replace")
		})
	}
}

func TestAPoolsToken(t *testing.T) {
	daily := func() credential.Wanted { w := bootstrapToken(); w.Defaults.Life = day; return w }
	inherit := func(w *world) {
		w.InheritsLife, w.MayBeCut, w.Life.Value, w.Early.Value = true, true, 90*day, new(30*day)
	}
	check(t, []row{
		{"of a day is kept until it is due", daily, inherit, keep, ""},
		{"follows the leaves' life", bootstrapToken, func(w *world) { w.Defaults.Life = day; inherit(w) }, replace, "validity changed: 365d to 90d"},
		{"in a rotation", bootstrapToken, func(w *world) { w.Generation = input.Known[int64](1) }, replace, "a rotation replaces it"},
	})
}
