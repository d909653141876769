package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

// rotationStep reads a step such as "1 trust".
func rotationStep(text string) (step renewal.Step) {
	return *fixture.Must(&step, step.UnmarshalText([]byte(text)))
}

// saysOnly asserts that a text has the phrase, or is empty if the phrase is.
func saysOnly(t *testing.T, text, phrase string) {
	t.Helper()
	if fixture.Says(t, text, phrase); phrase == "" {
		fixture.Equal(t, "what is said", text, "")
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestWhatEachPhaseTrusts(t *testing.T) {
	for step, want := range map[string]string{"0 finish": "[0] [0]", "1 trust": "[0 1] [0]", "1 sign": "[1 0] [1 0]", "1 finish": "[1] [1]", "2 trust": "[1 2] [1]"} {
		fixture.Equal(t, step, fmt.Sprint(cluster.TrustedGenerations(rotationStep(step)), cluster.EarlierGenerations(rotationStep(step))), want)
	}
}

func TestReadRotation(t *testing.T) {
	with := func(name string, value input.Value) (input.Maybe[cluster.Rotation], error) {
		return cluster.ReadRotation(input.MapValue(input.Fields{"generation": input.TextValue("2"), "phase": input.TextValue(" Sign")}).With(value, name))
	}
	read := fixture.Must(with("keep", input.TextsValue("ETCD"))).Value
	fixture.Equal(t, "as people type it", fmt.Sprint(read.Step, read.Keep), `{ generation = 2, phase = "sign" } [etcd]`)
	fixture.Equal(t, "with an unknown part", fixture.Must(with("phase", input.UnknownValue())).Unknown, true)
	for _, test := range []struct {
		name   string
		value  input.Value
		phrase string
	}{
		{"generation", input.NumberValue("0"), "a whole number from 1"},
		{"generation", input.NumberValue("1.5"), "a whole number from 1"},
		{"phase", input.TextValue("done"), "is not a phase"},
		{"keep", input.TextsValue("service-account"), "is not a CA"},
		{"cas", input.TextsValue("etcd"), "ca_rotation.cas: there is no such attribute"},
	} {
		_, err := with(test.name, test.value)
		fixture.Refused(t, err, test.phrase)
	}
}

func TestAnExistingCAIsTrustedWithoutItsIssuers(t *testing.T) {
	read := func(key, pem string) (input.Value, error) {
		return cluster.ReadExistingCAs(input.Value{}.With(input.TextValue(pem), key, "cert_pem"))
	}
	chain := fixture.ThirdPartyChild(fixture.ThirdPartyChild(fixture.CA("root"), "policy", fixture.Key()), "issuing", fixture.Key()).Certs
	crossSigned, oldRoot, newRoot := fixture.CrossSigned()
	unrelated := fixture.CA("another cluster").Certs
	for name, test := range map[string]struct{ given, trusted string }{
		"a chain":         {chain.PEM(), chain[:1].PEM()},
		"cross-signed":    {crossSigned.Certs.PEM() + pki.Certificates{oldRoot, newRoot}.PEM(), crossSigned.Certs.PEM()},
		"an unrelated CA": {chain.PEM() + unrelated.PEM(), chain[:1].PEM() + unrelated.PEM()},
	} {
		entry := fixture.Must(read("cluster/1", test.given)).Get("cluster/1")
		fixture.Equal(t, name+": trusted", entry.Get("trusted_ca_pem").Text(), test.trusted)
		fixture.Equal(t, name+": presented", entry.Get("cert_pem").Text(), test.given)
	}
	for _, key := range []string{"ca", "cluster/0", "cluster/01", "cluster/-1", "service-account"} {
		_, err := read(key, chain.PEM())
		fixture.Refused(t, err, "the keys of existing_cas are")
	}
}

func TestTheStepsThatCanFollowEachOther(t *testing.T) {
	// Each sequence begins at finish of generation 1. Its last step has the outcome.
	for steps, want := range map[string]string{
		"2 trust,2 sign,2 trust,1 finish": "", "2 trust,2 sign": "", "1 sign,1 finish": "",
		"1 sign": "old keys gone", "1 sign,1 sign": "old keys gone",
		"1 trust": "were destroyed at finish", "1 sign,1 trust": `apply { generation = 1, phase = "sign" } instead`,
		"0 finish": "older CAs are gone", "2 sign": "skips a phase", "1 sign,2 trust": "skips a phase",
	} {
		progress, said := cluster.Progress{Step: rotationStep("1 finish")}, ""
		for step := range strings.SplitSeq(steps, ",") {
			var err error
			progress, err = progress.To(rotationStep(step))
			said += errorText(err)
		}
		if progress.OldKeysGone && said == "" {
			said = "old keys gone"
		}
		t.Run(steps, func(t *testing.T) { saysOnly(t, said, want) })
	}
}

func TestAnOlderKeyIsTrustedUntilTheNextRotationFinishes(t *testing.T) {
	recorded, _ := cluster.DateOlderKeys([]string{"early"}, nil, rotationStep("1 finish"))
	recorded, trusted := cluster.DateOlderKeys([]string{"early", "in sign"}, recorded, rotationStep("2 sign"))
	fixture.Equal(t, "in sign", trusted, []string{"early", "in sign"})
	_, trusted = cluster.DateOlderKeys([]string{"early", "in sign", "late"}, recorded, rotationStep("2 finish"))
	fixture.Equal(t, "after finish", trusted, []string{"late"})
}

func TestAFirstApply(t *testing.T) {
	type entries = map[string][]string
	all := entries{"existing_cas": {"cluster", "etcd", "front-proxy"}}
	for name, test := range map[string]struct {
		first  cluster.FirstApply
		phrase string
	}{
		"a new cluster":             {cluster.FirstApply{}, ""},
		"a new one under given CAs": {cluster.FirstApply{Entries: all}, ""},
		"a lost state":              {cluster.FirstApply{Running: true}, "moved block"},
		"a lost state, allowed":     {cluster.FirstApply{Running: true, AllowTrustChange: true}, ""},
		"a takeover":                {cluster.FirstApply{Running: true, Entries: all, HasAccountKey: true}, ""},
		"without sa.key":            {cluster.FirstApply{Running: true, Entries: all}, "give its sa.key in service_account_key_pem"},
		"without two CAs":           {cluster.FirstApply{Running: true, Entries: entries{"existing_cas": {"cluster"}}, HasAccountKey: true}, "would make the CAs etcd, front-proxy"},
		"without the CAs' keys":     {cluster.FirstApply{Running: true, Entries: all, HasAccountKey: true, Step: rotationStep("1 sign")}, ""},
		"only a later entry":        {cluster.FirstApply{Entries: entries{"signing_keys": {"etcd/1"}}}, `signing_keys has "etcd/1"`},
		"only an earlier entry":     {cluster.FirstApply{Entries: all, Step: rotationStep("1 finish")}, `rename the entry to "cluster/1"`},
		"an entry made ready":       {cluster.FirstApply{Entries: entries{"existing_cas": {"etcd"}, "ca_key_uris": {"etcd/1"}}}, ""},
		"sa.key passed over":        {cluster.FirstApply{HasAccountKey: true, Step: rotationStep("1 finish")}, "remove ca_rotation"},
	} {
		t.Run(name, func(t *testing.T) { saysOnly(t, errorText(test.first.Check()), test.phrase) })
	}
}

// rootKeys reads roots such as "etcd/0=HASH@PLACE". A question mark is not known yet.
func rootKeys(text string) map[cluster.RootName]cluster.RootKey {
	keys := map[cluster.RootName]cluster.RootKey{}
	for root := range strings.FieldsSeq(text) {
		id, key, _ := strings.Cut(root, "=")
		hash, place, _ := strings.Cut(key, "@")
		name, _ := cluster.ParseRootName(id)
		keys[name] = cluster.RootKey{
			Hash: input.Maybe[string]{Value: hash, Unknown: hash == "?"}, Place: input.Maybe[cluster.KeyPlace]{Value: cluster.KeyPlace(place), Unknown: place == "?"},
		}
	}
	return keys
}

func TestWhatAPlanMayDoWithTheRootsKeys(t *testing.T) {
	type plan = cluster.RootsPlan
	const inState, inStore, shared = "etcd/0=a@state ", "etcd/0=a@store ", "cluster/0=a@store front-proxy/0=a@store "
	keep := func(p *plan) { p.Rotation.Keep = []string{"etcd"} }
	for name, test := range map[string]struct {
		recorded, wanted string
		change           func(*plan)
		refusal, warning string
	}{
		"to a store":          {recorded: inState, wanted: inStore},
		"to nowhere":          {recorded: inState, wanted: "etcd/0=a@nowhere", refusal: "the only key of etcd/0"},
		"to an unknown place": {recorded: inState, wanted: "etcd/0=a@?", refusal: "not known until apply"},

		"state follows state":        {recorded: inState, wanted: inState + "etcd/1=?@state"},
		"state follows a store":      {recorded: inStore, wanted: inStore + "etcd/1=?@state", refusal: `"etcd/1" to ca_key_uris`},
		"and was made with -target":  {recorded: inStore, wanted: inStore + "etcd/1=b@state", refusal: `"etcd/1" to ca_key_uris`},
		"and is asked for":           {recorded: inStore, wanted: inStore + "etcd/1=?@state", change: func(p *plan) { p.Rotation.NewKeysInState = true }},
		"and was accepted before":    {recorded: inStore + "etcd/1=b@state", wanted: inStore + "etcd/1=b@state"},
		"and the release kept none":  {wanted: inStore + "etcd/1=b@state"},
		"state follows signing_keys": {recorded: "etcd/0=a@", wanted: "etcd/0=a@signing_keys etcd/1=?@state", refusal: `"etcd/1" to signing_keys`},
		"state follows existing_cas": {wanted: "etcd/0=a@existing_cas etcd/1=?@state", refusal: `"etcd/1" to existing_cas`},
		"state follows a lost key":   {wanted: "etcd/0=a@nowhere etcd/1=?@state"},

		"the same key elsewhere": {recorded: inStore, wanted: inStore + "etcd/1=a@other", refusal: `keep = ["etcd"]`},
		"kept":                   {recorded: inStore, wanted: inStore + "etcd/1=a@store", change: keep},
		"an etcd of others":      {recorded: inStore, wanted: inStore + "etcd/1=a@store", change: func(p *plan) { p.OthersRunEtcd = true }},
		"another CA's old key":   {recorded: inStore, wanted: inStore + "cluster/0=b@store cluster/1=a@store", refusal: "cluster/1 has the key of etcd/0"},
		"a retired key":          {recorded: inStore, wanted: inStore + "etcd/1=r@store", change: func(p *plan) { p.RetiredHashes = []string{"r"} }, refusal: "an earlier rotation"},
		"kept, with another key": {recorded: inStore, wanted: inStore + "etcd/1=b@store", change: keep, refusal: `give the entry "etcd/1" what "etcd" has`},
		"kept, with no entry":    {recorded: inState, wanted: inState + "etcd/1=?@state", change: keep, refusal: `as existing_cas["etcd/1"]`},

		"shared in a new cluster":    {wanted: shared, change: func(p *plan) { p.IsNewCluster = true }, refusal: "speak for any user"},
		"shared in a takeover":       {wanted: shared, warning: "A rotation ends that"},
		"shared already":             {recorded: shared, wanted: shared, change: func(p *plan) { p.IsNewCluster = true }, warning: "A rotation ends that"},
		"shared, and being ended":    {recorded: shared, wanted: shared + "cluster/1=b@store front-proxy/1=c@store"},
		"shared in a new generation": {recorded: inStore, wanted: inStore + "etcd/1=b@store front-proxy/1=b@store", refusal: "all of etcd"},
	} {
		t.Run(name, func(t *testing.T) {
			p := plan{Recorded: rootKeys(test.recorded), Wanted: rootKeys(test.wanted)}
			if strings.Contains(test.wanted, "/1") {
				p.Rotation.Step = rotationStep("1 trust")
			}
			if test.change != nil {
				test.change(&p)
			}
			refusals, warnings := p.Check()
			saysOnly(t, strings.Join(refusals, "\n"), test.refusal)
			saysOnly(t, strings.Join(warnings, "\n"), test.warning)
		})
	}
}
