package credential_test

import (
	"crypto/x509"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/k8spki/terraform-provider-k8spki/internal/credential"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const storedKey, writeOnlyKey = credential.StoredKeyArgument, credential.WriteOnlyKeyArgument

func everyKind() map[string]func() credential.Wanted {
	return map[string]func() credential.Wanted{
		"leaf": leaf, "CA": ca, "kept CA": keptCA, "intermediate": intermediate, "request": request, "CA request": caRequest, "account key": accountKey,
		"account token": accountToken, "bootstrap token": bootstrapToken, "given token": givenToken, "given certificate": givenCertificate,
	}
}

func TestWithoutAChangeEverythingIsKeptInSilence(t *testing.T) {
	var rows []row
	for name, start := range everyKind() {
		rows = append(rows, row{name, start, func(w *world) { w.wait(100 * day) }, keep, ""})
	}
	check(t, rows)
}

func TestIdentity(t *testing.T) {
	check(t, []row{
		{"names", leaf, func(w *world) { w.Spec.Value.Names = names("b.example") }, replace, "Replacing leaf: SANs changed: + b.example, - a.example: leaf (serial"},
		{"every reason", leaf, func(w *world) {
			w.Spec.Value.Usage, w.Key.Algorithm.Value, w.Life.Value = pki.Client, pki.ECDSAP384, 30*day
			w.wait(300 * day)
		}, replace, "usages changed|ECDSA-P256 to ECDSA-P384|validity changed: 365d to 30d|due for renewal"},
		{"unknown names", leaf, func(w *world) { w.await("sans") }, replace, "sans is not known until apply"},
		{"unknown kind", leaf, func(w *world) { w.Wanted = credential.Wanted{Kind: input.Unknown[credential.Kind]()} }, replace, "the identity is not known"},
		{"certificate to token", leaf, func(w *world) { w.Wanted = givenToken() }, replace, "the identity changed to token"},
		{"token to certificate", accountToken, func(w *world) { w.Wanted = leaf() }, replace, "the identity changed to profile"},
		{"given to minted token", givenToken, func(w *world) { w.Wanted = accountToken() }, replace, "cannot be kept"},
		{"another token", givenToken, func(w *world) { w.Token.Value = "secret" }, replace, "the token changed|!secret"},
		{"another certificate", givenCertificate, func(w *world) { w.Wanted = givenCertificate() }, replace, "client certificate changed"},
		{"another account", accountToken, func(w *world) { w.Account.Value.Name = "flux" }, replace, "service account changed"},
		{"another signing key", accountToken, func(w *world) { w.AccountPublicKey = fixture.Key().Public() }, replace, "not signed by this signing key"},
		{"unknown account", accountToken, func(w *world) { w.Account.Unknown, w.AccountPublicKey = true, nil }, replace, "service_account is not known"},
		{"a request's names", request, func(w *world) { w.Spec.Value.CommonName = "other" }, replace, `"leaf" to "other"`},
		{"a CA's name", ca, func(w *world) { w.Spec.Value = pki.CASpec("other", nil) }, replace, "This makes a new CA|Remove keep_key = false"},
		{"a kept CA's name", keptCA, func(w *world) { w.Spec.Value = pki.CASpec("other", nil) }, update, "Renewing in place|under a new subject"},
		{"an empty name", keptCA, func(w *world) { w.Spec.Value = pki.CASpec("", nil) }, refused, "the name is empty"},
	})
}

func TestKeys(t *testing.T) {
	p384 := func() credential.Wanted { w := leaf(); w.Key.Algorithm.Value = pki.ECDSAP384; return w }
	check(t, []row{
		{"no opinion on the algorithm", p384, func(w *world) { w.Key.Algorithm.Value = "" }, keep, ""},
		{"the default at the next issue", p384, func(w *world) { w.Key.Algorithm.Value = ""; w.wait(year) }, replace, "from ECDSA-P384 to the default of ECDSA-P256"},
		{"unknown algorithm", leaf, func(w *world) { w.Key.Algorithm.Unknown = true }, replace, "key_algorithm is not known"},
		{"a kept CA's algorithm", keptCA, func(w *world) { w.Key.Algorithm.Value = pki.ECDSAP384 }, replace, "despite keep_key|rotate it instead"},
		{"the stored key, given", keptCA, func(w *world) { w.give(storedKey, w.storedKey()) }, keep, ""},
		{"another key", keptCA, func(w *world) { w.give(storedKey, fixture.Key()) }, replace, "private_key_pem is another key"},
		{"another account key", accountKey, func(w *world) { w.give(storedKey, fixture.Key()) }, replace, "Every token that the old key signed"},
		{"an unknown key", keptCA, func(w *world) { w.give(storedKey, pki.Key{}) }, replace, "private_key_pem is not known|with a key that is not known yet"},
		{"an unknown write-only key", keptCA, func(w *world) { w.give(writeOnlyKey, pki.Key{}) }, keep, ""},
		{"another write-only key", keptCA, func(w *world) { w.give(writeOnlyKey, fixture.Key()) }, refused, "not the key whose public half is in state"},
		{"renewal with a write-only key", keptCA, func(w *world) { w.give(writeOnlyKey, w.storedKey()); w.stored.KeyPEM = nil; w.wait(9 * year) }, update, "The key stays"},
		{"no key anywhere", accountKey, func(w *world) { w.stored.KeyPEM = nil }, refused, "neither in state nor in the configuration"},
	})
}

func TestRootsSurvive(t *testing.T) {
	const hangs = "is not known until apply, and whether the key stays depends on it"
	check(t, []row{
		{"a CA request's name", caRequest, func(w *world) { w.Spec.Value = pki.CASpec("other", nil) }, update, "The key stays"},
		{"a CA request's unknown name", caRequest, func(w *world) { w.await("common_name") }, update, "The key stays"},
		{"a CA request's algorithm", caRequest, func(w *world) { w.Key.Algorithm.Value = pki.ECDSAP384 }, replace, "can then issue nothing"},
		{"a CA request's profile", caRequest, func(w *world) { w.Spec = leaf().Spec }, replace, "can then issue nothing"},
		{"a leaf's request becomes a CA's", request, func(w *world) { w.Spec = ca().Spec }, replace, "!The key stays"},
		{"a CA request's unknown profile", caRequest, func(w *world) { w.Spec.Value = pki.Spec{}; w.await("profile") }, refused, "profile " + hangs},
		{"a CA request's unknown algorithm", caRequest, func(w *world) { w.Key.Algorithm.Unknown = true }, refused, "key_algorithm " + hangs},
		{"a kept CA's unknown algorithm", keptCA, func(w *world) { w.Key.Algorithm.Unknown = true }, refused, "key_algorithm " + hangs},
		{"the account key's unknown algorithm", accountKey, func(w *world) { w.Key.Algorithm.Unknown = true }, refused, "key_algorithm " + hangs},
		{"unknown keep_key, idle", keptCA, func(w *world) { w.Key.Keep.Value, w.Key.Keep.Unknown = false, true }, keep, ""},
		{"unknown keep_key, due", keptCA, func(w *world) { w.Key.Keep.Value, w.Key.Keep.Unknown = false, true; w.wait(9 * year) }, refused, "keep_key " + hangs},
		{"a CA's unknown window", ca, func(w *world) { w.Early.Unknown = true }, refused, "early_renewal " + hangs},
		{"a kept CA's unknown window", keptCA, func(w *world) { w.Early.Unknown = true }, update, "The key stays"},
		{"protected and due", ca, func(w *world) { w.Protected = true; w.wait(9 * year) }, refused, "deletion_protection forbids|remove keep_key = false|due for renewal"},
		{"protected and renewed in place", keptCA, func(w *world) { w.Protected = true; w.wait(9 * year) }, update, "The key stays"},
		{"protection lifted in the same plan", accountKey, func(w *world) { w.stored.Protected, w.Key.Algorithm.Value = true, pki.ECDSAP384 }, refused, "on its own"},
	})
}

func TestAnUpdateNeverMakesAKey(t *testing.T) {
	for name, change := range map[string]func(*world){
		"another algorithm":      func(w *world) { w.Key.Algorithm.Value = pki.ECDSAP384 },
		"another key":            func(w *world) { w.give(storedKey, fixture.Key()) },
		"another write-only key": func(w *world) { w.give(writeOnlyKey, fixture.Key()) },
		"no keep_key":            func(w *world) { w.Key.Keep.Value = false },
		"a damaged key":          func(w *world) { w.stored.KeyPEM = new("garbage") },
	} {
		t.Run(name, func(t *testing.T) {
			w := apply(keptCA(), nil, fixture.Now)
			change(w)
			_, err := credential.Issue(w.Wanted, &w.stored, w.now)
			fixture.Refused(t, err, "plan again")
		})
	}
}

func TestDamage(t *testing.T) {
	const ways = " in state|Restore an earlier version|terraform state rm|terraform taint"
	otherKey := func(w *world) { w.stored.KeyPEM = new(fixture.Key().PEM()) }
	signature := func(w *world) { w.stored.CertPEM = flip(w.stored.CertPEM) }
	brokenRequest := func(w *world) { w.stored.RequestPEM = flip(w.stored.RequestPEM) }
	check(t, []row{
		{"a leaf", leaf, func(w *world) { w.stored.CertPEM = "garbage" }, replace, "the certificate in state is damaged"},
		{"a leaf's signature", leaf, signature, replace, "signature does not verify"},
		{"a leaf's key", leaf, otherKey, replace, "does not match"},
		{"a request", request, brokenRequest, replace, "request in state is damaged"},
		{"a token", bootstrapToken, func(w *world) { w.stored.Token = new("garbage") }, replace, "token in state is damaged"},
		{"a token's end", bootstrapToken, func(w *world) { w.stored.End = "" }, replace, "token in state is damaged"},
		{"a CA", keptCA, func(w *world) { w.stored.CertPEM = "garbage" }, refused, "Damaged cert_pem" + ways},
		{"a CA's signature", ca, signature, refused, "Damaged cert_pem" + ways},
		{"an intermediate's signature", intermediate, signature, refused, "Damaged cert_pem" + ways},
		{"a CA's key", ca, otherKey, refused, "Damaged private_key_pem" + ways},
		{"a CA's key, from a backup", ca, func(w *world) { w.give(storedKey, w.storedKey()); otherKey(w) }, keep, ""},
		{"a CA request", caRequest, brokenRequest, refused, "Damaged cert_request_pem" + ways},
		{"a CA request's key", caRequest, otherKey, refused, "Damaged private_key_pem" + ways},
		{"the account key", accountKey, otherKey, refused, "Damaged private_key_pem" + ways},
		{"its public half", accountKey, func(w *world) { w.stored.PublicKeyPEM = "garbage" }, refused, "Damaged public_key_pem" + ways},
	})
}

func TestIssuers(t *testing.T) {
	expiring := fixture.ThirdPartyCA(func(cert *x509.Certificate) { cert.NotAfter = fixture.Now.Add(30 * day) })
	cutShort := func() credential.Wanted { w := leaf(); w.Issuer.Value = new(expiring.Issuer()); return w }
	check(t, []row{
		{"another CA", leaf, func(w *world) { w.Issuer.Value = new(fixture.CA("kubernetes").Issuer()) }, replace, "issuer changed"},
		{"the CA renewed", leaf, func(w *world) { w.Issuer.Value = new(fixture.CAWithKey("kubernetes", theCA.Key).Issuer()) }, keep, ""},
		{"an unknown CA", leaf, func(w *world) { w.Issuer.Value, w.Issuer.Unknown = &pki.Issuer{}, true }, replace, "ca.cert_pem is not known"},
		{"a hidden key", leaf, func(w *world) { w.Issuer.Value.Authority = nil }, keep, ""},
		{"another parent", intermediate, func(w *world) { w.Issuer.Value = new(fixture.CA("other").Issuer()) }, update, "issuer changed"},
		{"no parent any more", intermediate, func(w *world) { w.Issuer.Value = nil }, update, "sign itself"},
		{"a CA that ends sooner", leaf, func(w *world) { w.Issuer.Value = new(expiring.Issuer()) }, replace, `CA "CN=third party" needs renewing`},
		{"cut short and due", cutShort, func(w *world) { w.wait(29 * day) }, keep, "needs renewing"},
		{"cut short, with a longer life", cutShort, func(w *world) { w.Life.Value = 2 * year }, keep, "needs renewing"},
		{"an expired CA", cutShort, func(w *world) { w.wait(31 * day) }, refused, "expired on|issues nothing"},
		{"an expired CA, renewed", cutShort, func(w *world) {
			w.wait(31 * day)
			w.Issuer.Value = new(fixture.CAWithKey("third party", expiring.Key).Issuer())
		}, replace, "it expired at"},
		{"a constrained CA", leaf, func(w *world) {
			w.Issuer.Value = new(fixture.ThirdPartyCA(func(cert *x509.Certificate) { cert.PermittedDNSDomains = []string{"other"} }).Issuer())
		}, refused, "name constraints"},
	})
}

func TestAdoption(t *testing.T) {
	adopted := func(change func(*world)) func(*world) {
		return func(w *world) {
			w.give(storedKey, w.storedKey())
			w.stored = credential.Stored{CertPEM: w.stored.CertPEM, PublicKeyPEM: w.stored.PublicKeyPEM, Adopted: true}
			change(w)
		}
	}
	orphan := func(w *world) { w.Issuer.Value, w.stored.IssuerPEM = nil, nil }
	check(t, []row{
		{"as it is", intermediate, adopted(func(*world) {}), keep, ""},
		{"with everything unknown", ca, adopted(func(w *world) {
			w.give(storedKey, pki.Key{})
			w.await("common_name")
			w.Key.Algorithm.Unknown, w.Life.Unknown, w.Early.Unknown = true, true, true
		}), keep, ""},
		{"another life", ca, adopted(func(w *world) { w.Life.Value = 20 * year }), keep, "keeps its life of 10y"},
		{"due", ca, adopted(func(w *world) { w.wait(9 * year) }), keep, "only takes it over"},
		{"expired", keptCA, adopted(func(w *world) { w.wait(11 * year); w.Life.Value = 20 * year }), update, "it expired at|The key stays|!keeps its life"},
		{"expired, and not to keep its key", ca, adopted(func(w *world) { w.wait(11 * year) }), keep, "only takes it over"},
		{"another key", accountKey, adopted(func(w *world) { w.give(storedKey, fixture.Key()) }), refused, "not the key of what was imported"},
		{"another name", ca, adopted(func(w *world) { w.Spec.Value = pki.CASpec("other", nil) }), refused, `set common_name = "kubernetes"`},
		{"another algorithm", ca, adopted(func(w *world) { w.Key.Algorithm.Value = pki.RSA2048 }), refused, "remove key_algorithm"},
		{"another parent", intermediate, adopted(func(w *world) { w.Issuer.Value = new(fixture.CA("other").Issuer()) }), refused, "did not sign the imported"},
		{"no parent, due", intermediate, func(w *world) { orphan(w); w.wait(360 * day) }, keep, "Not renewing|parent is not given"},
		{"no parent, another life", intermediate, func(w *world) { orphan(w); w.Life.Value = 2 * year }, refused, "parent is not given|validity changed"},
	})
}

func TestTheClock(t *testing.T) {
	const due = year * 2 / 3
	unrefreshed := func(other credential.OtherChange) func(*world) {
		return func(w *world) { w.now, w.OtherChange = w.now.Add(due), other }
	}
	check(t, []row{
		{"just before", leaf, func(w *world) { w.wait(due - time.Second) }, keep, ""},
		{"due", leaf, func(w *world) { w.wait(due) }, replace, "has been due for renewal since"},
		{"expired", accountToken, func(w *world) { w.wait(year) }, replace, "it expired at"},
		{"a bootstrap token", bootstrapToken, func(w *world) { w.wait(due) }, replace, "Replacing token: due for renewal: token (ID"},
		{"without a refresh", leaf, unrefreshed(credential.NoOtherChange), replace, "due for renewal"},
		{"without a refresh, beside a change", leaf, unrefreshed(credential.CertainOtherChange), keep, "the next plan renews it"},
		{"soon, beside an unknown", leaf, func(w *world) { w.wait(due - 7*day); w.OtherChange = credential.PossibleOtherChange }, replace, "perhaps before this plan is applied"},
		{"later, beside an unknown", leaf, func(w *world) { w.wait(due - 8*day); w.OtherChange = credential.PossibleOtherChange }, keep, ""},
		{"a wider window", leaf, func(w *world) { w.wait(100 * day); w.Early.Value = new(266 * day) }, replace, "due for renewal"},
		{"not wide enough", leaf, func(w *world) { w.wait(100 * day); w.Early.Value = new(264 * day) }, keep, ""},
		{"as wide as the life", leaf, func(w *world) { w.Early.Value = new(year) }, refused, "not shorter than the life (365d)"},
		{"an unknown window", leaf, func(w *world) { w.Early.Unknown = true }, replace, "early_renewal is not known"},
		{"an unknown window, running out", leaf, func(w *world) { w.Early.Unknown, w.RunsOut = true, true }, keep, ""},
		{"an unknown life", leaf, func(w *world) { w.Life.Unknown = true }, replace, "validity_period is not known"},
		{"the life that it has", leaf, func(w *world) { w.Life.Value = year }, keep, ""},
		{"running out", leaf, func(w *world) { w.RunsOut = true; w.wait(year) }, keep, "Not renewing|auto_renew is false"},
		{"signed elsewhere", givenCertificate, func(w *world) { w.wait(due) }, keep, "Not renewing|signed elsewhere"},
		{"a CA", ca, func(w *world) { w.wait(9 * year) }, replace, "every node's trust changes"},
		{"a kept CA", keptCA, func(w *world) { w.wait(9 * year) }, update, "verify against the old and the new CA alike"},
	})
}

// Terraform decides again during an apply, with nothing unknown and a later clock, and fails
// if a plan that kept the credential no longer does.
func TestAPlanThatKeepsStillDoesAtApply(t *testing.T) {
	issued := []*world{apply(leaf(), nil, fixture.Now), apply(keptCA(), nil, fixture.Now), apply(bootstrapToken(), nil, fixture.Now)}
	fixture.Property(t, func(t *rapid.T) {
		days := func(name string, least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(t, name)) * day
		}
		w := *rapid.SampledFrom(issued).Draw(t, "credential")
		life := w.Defaults.Life
		w.wait(life - life/w.Defaults.Share - days("days before it is due", 0, 10))
		w.now = w.now.Add(days("days since the refresh", 0, 2))
		atApply := w.Wanted
		w.OtherChange = rapid.SampledFrom([]credential.OtherChange{credential.PossibleOtherChange, credential.CertainOtherChange}).Draw(t, "other change")
		if w.OtherChange == credential.CertainOtherChange || rapid.Bool().Draw(t, "the unknown differs") {
			atApply.OtherChange = credential.CertainOtherChange
		}
		if w.Early.Unknown = rapid.IntRange(0, 4).Draw(t, "unknown window") == 3; w.Early.Unknown {
			atApply.Early.Value = new(days("window", 0, 364))
		}
		if credential.Decide(w.Wanted, &w.stored, w.now).Action == keep {
			fixture.Equal(t, "the action at apply", credential.Decide(atApply, &w.stored, w.now.Add(days("days until the apply", 0, 7))).Action.String(), "keep")
		}
	})
}

func TestCompareRoots(t *testing.T) {
	type roots = credential.Roots
	a, b := credential.Root{KeyHash: input.Known("a"), Subject: input.Known("CN=a")}, credential.Root{KeyHash: input.Known("b"), Subject: input.Known("CN=a")}
	for name, test := range map[string]struct {
		recorded, wanted roots
		want             []string
	}{
		"the same":           {roots{"ca/0": a}, roots{"ca/0": a}, nil},
		"a renewal":          {roots{"ca/0": a}, roots{"ca/0": {KeyHash: input.Known("a")}}, nil},
		"a generation comes": {roots{"ca/0": a}, roots{"ca/0": a, "ca/1": {}}, nil},
		"a generation goes":  {roots{"ca/0": a, "ca/1": b}, roots{"ca/1": b}, nil},
		"a jump":             {roots{"ca/0": a, "sa/0": a}, roots{"ca/1": b, "sa/0": a}, []string{"ca/0 would be removed, and no node trusts its successor"}},
		"another key":        {roots{"ca/0": a, "ca/1": b}, roots{"ca/0": a, "ca/1": a}, []string{"ca/1 would get another key"}},
		"an unknown key":     {roots{"ca": a}, roots{"ca": {KeyHash: input.Unknown[string]()}}, []string{"ca would get a key that is not known until apply"}},
		"another subject": {roots{"ca": a}, roots{"ca": {KeyHash: input.Known("a"), Subject: input.Known("CN=b")}},
			[]string{`ca would keep its key, but its subject "CN=a" would become "CN=b", which no certificate names as its issuer`}},
	} {
		fixture.Equal(t, name, credential.CompareRoots(test.recorded, test.wanted), test.want)
	}
}
