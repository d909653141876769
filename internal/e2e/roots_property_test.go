package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	k8scluster "github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/renewal"
)

var (
	editSeed   = flag.Uint64("edits.seed", 6443, "the seed of the random edits to a running cluster")
	editRounds = flag.Int("edits.rounds", 1, "how often to make every sort of them, under each engine")
)

// values lists, for every variable of the module, what an edit may set it to.
func values(c *acctest.Case) map[string][]string {
	toggle := []string{"true", "false"}
	return map[string][]string{
		// The test changes these in moves of their own, and not by random edits.
		"ca_rotation": {"null"}, "existing_cas": {"{}"}, "ca_key_uris": {"{}"},
		"service_account_key_pem":     {"null", acctest.Quote(fixture.Key().PEM()), acctest.Quote(c.Module().AccountKey.Private)},
		"service_account_public_keys": {"[]", "[" + acctest.Quote(fixture.Must(pki.EncodePublicKeys(fixture.Key().Public()))) + "]"},
		"key_algorithm":               {"null", `"ECDSA-P384"`, `"ECDSA-P256"`},
		"ca_validity_period":          {"null", `"20y"`, `"2y"`},
		"allow_trust_change":          toggle, "deletion_protection": toggle, "deliver_ca_keys": toggle, "issue_on_node": toggle, "compact_workers": toggle,
		// Ephemeral keys meet the same guard as a store's; keystore_test.go tries them.
		"signing_keys": {"{}"},
		// The nodes' files are then in no output; on_nodes_test.go tries it.
		"keys_on_nodes": {"false"},
		// A running cluster keeps these; layouts_test.go tries them.
		"layout": {`"kubeadm"`}, "etcd_nodes": {"{}"}, "etcd_endpoints": {"[]"}, "allow_layout_change": toggle,
		"init_node": {"null", `"cp-1"`}, "files_revision": {"null", "1"},
		"cluster_name": {`"prod"`, `"renamed"`}, "endpoint": {`"api.example.com"`, `"lb.example.com:443"`}, "api_port": {"6443", "8443"},
		"control_planes": {`{ cp-1 = { addresses = ["192.0.2.11"] } }`, `{ cp-1 = { addresses = ["192.0.2.12"] } }`},
		"workers":        {"{}", "{ w-1 = {} }"}, "worker_pools": {"{}", "{ general = {} }"}, "extra_sans": {"[]", `["more.example.com"]`},
		"service_cidrs": {"null", `["10.43.0.0/16"]`}, "pod_cidrs": {"[]", `["10.244.0.0/16"]`}, "cluster_domain": {"null", `"example.local"`},
		"validity_period": {"null", `"90d"`}, "early_renewal": {"null", `"30d"`}, "format": {"null", `"ignition"`, `"shell"`}, "platform": {"null", `"azure"`},
		"kubernetes_version": {"null", `"v1.34.3"`}, "kubelet_extra_args": {"{}", `{ v = "2" }`},
		"kubelet_configuration": {"{}", "{ maxPods = 50 }"}, "kube_proxy_configuration": {"{}", `{ mode = "nftables" }`},
		"service_account_issuer": {"null", `"https://oidc.example.com"`}, "other_service_account_issuers": {`["https://oidc.example.com"]`},
		"node_registration":     {"{}", `{ imagePullPolicy = "Never" }`},
		"cluster_configuration": {"{}", `{ imageRepository = "registry.example.com" }`},
	}
}

func caFiles() map[string]string {
	return map[string]string{"cluster": "ca.crt", "etcd": "etcd/ca.crt", "front-proxy": "front-proxy-ca.crt"}
}

// trustOf is what a node with these files trusts, by file. It signs with the first of each.
func trustOf(files map[string]string) map[string][]string {
	trust := map[string][]string{}
	for _, name := range caFiles() {
		for _, cert := range fixture.Must(pki.ParseCAs(files[pkiDir+name])) {
			trust[name] = append(trust[name], fixture.PublicKey(cert))
		}
	}
	for _, key := range fixture.Must(pki.ParsePublicKeys(files[pkiDir+"sa.pub"])) {
		trust["sa.pub"] = append(trust["sa.pub"], fixture.Must(pki.EncodePublicKeys(key)))
	}
	return trust
}

// editor makes random edits to a running cluster, and checks each plan against its outcome.
type editor struct {
	t      *testing.T
	c      *acctest.Case
	store  *storetest.AWS
	random *rand.Rand
	// applied are the module's arguments. One such as "ca_key_uris etcd/1" is an entry of that variable.
	applied arguments
	step    renewal.Step
	// inStore holds the store's keys, and retired those that a rotation has ended, by their public halves.
	inStore, retired map[string]bool
	// seen counts what has happened.
	seen map[string]int
}

func pick[T any](e *editor, choices ...T) T { return choices[e.random.IntN(len(choices))] }

func (e *editor) config(change arguments) string {
	all, entries := maps.Clone(e.applied), map[string]string{}
	maps.Copy(all, change)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if variable, key, isEntry := strings.Cut(name, " "); isEntry {
			if all[name] != "" {
				entries[variable] += fmt.Sprintf("%q = %s\n", key, all[name])
			}
			delete(all, name)
		}
	}
	for variable, text := range entries {
		all[variable] = "{\n" + text + "}"
	}
	return e.store.ProviderBlock() + oneNode(all)
}

// put imports a key into the store, and returns its URI as HCL.
func (e *editor) put(key pki.Key) string {
	e.inStore[fixture.Must(pki.EncodePublicKeys(key.Public()))] = true
	e.seen["keys"]++
	return acctest.Quote(e.store.ImportKey(fmt.Sprint("key-", e.seen["keys"]), key))
}

func (e *editor) entry(ca string, generation int64) string {
	return k8scluster.RootName{Purpose: ca, Generation: generation}.Entry()
}

func (e *editor) neighbour(distance int64) renewal.Step {
	step, far := e.step, fixture.Must(renewal.NewStep(max(0, distance)*1000, "finish"))
	for range max(distance, -distance) {
		step = step.Towards(far)
	}
	return step
}

// stepTo keeps the options that ca_rotation has, until the next rotation begins.
func (e *editor) stepTo(step renewal.Step, options ...string) arguments {
	switch {
	case step.Generation() == 0:
		return arguments{"ca_rotation": "null"}
	case step.Generation() == e.step.Generation():
		return arguments{"ca_rotation": regexp.MustCompile(`phase = "\w+"`).ReplaceAllString(e.applied["ca_rotation"], fmt.Sprintf("phase = %q", step.Phase()))}
	}
	return arguments{"ca_rotation": rotationTo(int(step.Generation()), step.Phase(), options...)}
}

// forward takes the next step. A rotation is first tried as a hurried user would begin it.
func (e *editor) forward() {
	next := e.neighbour(1)
	if !next.BeginsRotation() {
		e.must(e.stepTo(next))
		return
	}
	begin := func(keyFor func(ca string) string, options ...string) arguments {
		change := e.stepTo(next, options...)
		for _, ca := range slices.Sorted(maps.Keys(caFiles())) {
			change["ca_key_uris "+e.entry(ca, next.Generation())] = keyFor(ca)
			change["existing_cas "+e.entry(ca, next.Generation())] = ""
		}
		return change
	}
	cas := e.c.Module().CAs
	none, fresh := func(string) string { return "" }, func(string) string { return e.put(fixture.Key()) }
	same := func(ca string) string {
		if cas[ca].Key == "" {
			return acctest.Quote(cas[ca].KeyURI)
		}
		return e.put(fixture.Must(pki.ParseKey(cas[ca].Key)))
	}
	if e.try(begin(same)) {
		e.t.Error("a rotation began with the old keys")
	}
	if e.try(begin(none)) {
		return
	}
	keepsEtcd := func(ca string) string {
		return map[bool]func(string) string{true: same, false: fresh}[ca == "etcd"](ca)
	}
	e.must(pick(e, begin(fresh), begin(none, "new_keys_in_state = true"), begin(keepsEtcd, `keep = ["etcd"]`)))
}

func (e *editor) back() {
	if e.step.Generation() > 0 && e.try(e.stepTo(e.neighbour(-1))) {
		e.seen["steps back"]++
	}
}

func (e *editor) skip() {
	if e.try(e.stepTo(e.neighbour(2), "new_keys_in_state = true")) {
		e.t.Error("a phase was skipped")
	}
}

// moveKey says of a key in the state that it is in the store: first wrongly, then rightly.
func (e *editor) moveKey() {
	addresses := caKeysInState(e.c)
	if len(addresses) == 0 {
		return
	}
	address := pick(e, addresses...)
	name, _ := k8scluster.ParseRootName(strings.Split(address, `"`)[1])
	cert, variable := e.c.Attribute(address, "cert_pem"), pick(e, "existing_cas", "existing_cas", "ca_key_uris")
	to := func(key pki.Key) arguments {
		value := e.put(key)
		if variable == "existing_cas" {
			value = fmt.Sprintf("{ cert_pem = %s, key_uri = %s }", acctest.Quote(cert), value)
		}
		return arguments{variable + " " + name.Entry(): value}
	}
	if e.try(to(fixture.Key())) {
		e.t.Errorf("%s moved to a place that has another key", name)
	}
	e.must(to(fixture.Must(pki.ParseKey(e.c.Attribute(address, "private_key_pem")))))
	e.seen["moved keys"]++
}

func (e *editor) rename() {
	renamed := strings.NewReplacer(`module "cluster"`, `module "prod"`, "module.cluster", "module.prod").Replace(e.config(nil))
	e.c.Config(renamed)
	e.c.Refuses("moved block")
	e.c.Config(renamed, "moved {\n from = module.cluster\n to = module.prod\n}")
	for address, action := range e.c.Plan().Actions {
		if action == "create" || action == "delete" {
			e.t.Errorf("with a moved block, the plan is to %s %s", action, address)
		}
	}
}

// edit changes one variable that bears on the roots, and any other, perhaps with -replace or -target.
func (e *editor) edit() {
	all, change := values(e.c), arguments{}
	for _, names := range [][]string{{"init_node", "service_account_key_pem", "key_algorithm", "ca_validity_period", "allow_trust_change"}, slices.Sorted(maps.Keys(all))} {
		if name := pick(e, names...); len(all[name]) > 1 {
			change[name] = pick(e, all[name]...)
		}
	}
	// With either variable set, no key could move to the store any more.
	maps.DeleteFunc(change, func(name, _ string) bool { return name == "deliver_ca_keys" || name == "issue_on_node" })
	var options []string
	roots := slices.Sorted(maps.Keys(e.c.Attributes("public_key_pem")))
	if e.random.IntN(3) == 0 {
		options = append(options, "-replace="+pick(e, append(roots, "module.cluster.k8spki_roots.this", theRotation)...))
	}
	if e.random.IntN(3) == 0 {
		options = append(options, "-target="+pick(e, theVM, "module.cluster.k8spki_kubeconfig.admin", pick(e, roots...)))
	}
	// After -target the rest follows. It needs permission only if the target was a root itself.
	if e.try(change, options...) && strings.Contains(fmt.Sprint(options), "-target") && !e.try(nil) {
		e.must(arguments{"allow_trust_change": "true"})
	}
}

func (e *editor) must(change arguments) {
	if !e.try(change) {
		e.t.Fatal("that plan had to pass")
	}
}

// try reports whether the plan passed. It then applies it.
func (e *editor) try(change arguments, options ...string) bool {
	t, c := e.t, e.c
	c.Config(e.config(change))
	what := fmt.Sprint(slices.Sorted(maps.Keys(change)), " ", change["ca_rotation"], " ", options)
	plan, err := c.TryPlan(options...)
	if err != nil {
		_, reason, _ := strings.Cut(strings.Join(strings.Fields(err.Error()), " "), "refused")
		t.Logf("%s: refused%.120s", what, reason)
		if !slices.ContainsFunc([]string{"The plan is refused", "deliver_ca_keys", "revision"}, func(remedy string) bool { return strings.Contains(err.Error(), remedy) }) {
			t.Fatalf("%s is refused, and not by a guard: %v", what, err)
		}
		return false
	}
	t.Logf("%s: %d changes", what, len(plan.Actions))
	state, before := c.Read(acctest.StateFile), e.observe()
	c.Clock.Advance(time.Duration(e.random.IntN(72)) * time.Hour)
	c.Must("apply", acctest.PlanFile)
	lifted := change["allow_trust_change"] == "true"
	// Terraform is killed once the nodes have their files, and a remote backend has saved nothing.
	if change["ca_rotation"] != "" && (e.seen["kills"] == 0 || e.random.IntN(4) == 0) {
		e.seen["kills"]++
		nodes := e.observe()
		c.File(acctest.StateFile, state)
		nodes.inState = before.inState
		e.checkSigners(what+", killed", nodes)
		c.Must("apply", "-auto-approve")
		e.checkTrust(what+", after a kill", nodes, e.observe(), "")
	}
	maps.Copy(e.applied, change)
	delete(e.applied, "allow_trust_change")
	last := e.step
	e.step = fixture.Must(renewal.NewStep(acctest.Decode[int64](c, theRotation, "generation"), c.Attribute(theRotation, "phase")))

	after := e.observe()
	e.checkAnnounced(what, plan, options, before, after)
	if lifted {
		e.checkTrust(what, before, after, plan.Text)
		return true
	}
	e.checkTrust(what, before, after, "")
	e.checkSigners(what, after)
	e.checkKeysInState(what, before, after)
	e.checkRetired(what, last, before, after)
	return true
}

// observed is a state, and what its VM trusts.
type observed struct {
	trust map[string][]string
	// public holds the roots' public keys by address, and inState those whose private key the state has.
	public  map[string]string
	inState map[string]bool
}

func (e *editor) observe() observed {
	o := observed{
		trust:  trustOf(acctest.Decode[struct{ Value map[string]string }](e.c, theVM, "triggers_replace").Value),
		public: e.c.Attributes("public_key_pem"), inState: map[string]bool{},
	}
	for address, text := range e.c.Attributes("private_key_pem") {
		if key, err := pki.ParseKey(text); err == nil && o.public[address] != "" {
			o.inState[fixture.Must(pki.EncodePublicKeys(key.Public()))] = true
		}
	}
	return o
}

func (e *editor) checkAnnounced(what string, plan acctest.Plan, options []string, before, after observed) {
	for address, key := range before.public {
		switch action := plan.Actions[address]; {
		case after.public[address] == key:
		case action == "delete" && before.inState[key]:
			fixture.Says(e.t, plan.Text, "Destroying a private key")
		case action == "delete":
		case action != "replace":
			e.t.Errorf("%s: the plan was to %q %s, and its key changed", what, action, address)
		case !slices.Contains(options, "-replace="+address):
			fixture.Says(e.t, plan.Text, "Warning: Replacing")
		}
	}
}

// checkTrust has nodes with the old and the new files trust each other, unless a plan that was allowed to said that they will not.
func (e *editor) checkTrust(what string, before, after observed, allowedPlan string) {
	for file, now := range after.trust {
		trusts := slices.Contains(now, before.trust[file][0]) && slices.Contains(before.trust[file], now[0])
		if !trusts && !strings.Contains(allowedPlan, "Running nodes lose their roots of trust") {
			e.t.Errorf("%s: a node with the old %s and one with the new do not trust each other", what, file)
		}
	}
}

func (e *editor) checkSigners(what string, o observed) {
	for file, keys := range o.trust {
		if !o.inState[keys[0]] && !e.inStore[keys[0]] {
			e.t.Errorf("%s: the key that signs for %s is neither in the state nor in the store", what, file)
		}
	}
}

func (e *editor) checkKeysInState(what string, before, after observed) {
	for _, file := range caFiles() {
		entered := slices.ContainsFunc(after.trust[file], func(key string) bool { return after.inState[key] && !before.inState[key] })
		if entered && !before.inState[before.trust[file][0]] && !strings.Contains(e.applied["ca_rotation"], "new_keys_in_state") {
			e.t.Errorf("%s: a key of %s entered the state unasked", what, file)
		}
	}
}

func (e *editor) checkRetired(what string, last renewal.Step, before, after observed) {
	if e.step.BeginsRotation() && !last.Rotating() {
		e.seen["rotations"]++
		for file, keys := range before.trust {
			for _, key := range keys {
				e.retired[key] = file != caFiles()["etcd"] || !strings.Contains(e.applied["ca_rotation"], "keep")
			}
		}
	}
	if e.step.Rotating() {
		return
	}
	for file, keys := range after.trust {
		for _, key := range keys {
			switch {
			case e.step.After(last) < 0: // the rotation was given up
				delete(e.retired, key)
			case e.retired[key]:
				e.t.Errorf("%s: after finish, %s has an old key", what, file)
			}
		}
	}
	if e.step.After(last) > 0 {
		e.seen["finishes"]++
	}
}

func TestNoSequenceOfEditsLosesARootUnannounced(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *acctest.Case) {
		engine := uint64(len(t.Name())) // so that the two make different edits
		e := &editor{
			t: t, c: c, store: storetest.NewAWS(t), random: rand.New(rand.NewPCG(*editSeed, engine)),
			applied: arguments{}, inStore: map[string]bool{}, retired: map[string]bool{}, seen: map[string]int{},
		}
		c.Config(e.config(nil))
		c.Must("apply", "-auto-approve")
		declared := captures(`(?m)^variable "(\w+)"`, text("examples/modules/cluster/*.tf"))
		fixture.Equal(t, "the variables that are edited", slices.Sorted(maps.Keys(values(c))), slices.Sorted(slices.Values(declared)))

		e.moveKey()
		for range *editRounds {
			moves := []func(){e.forward, e.forward, e.forward, e.forward, e.back, e.skip, e.moveKey, e.rename, e.edit, e.edit, e.edit}
			e.random.Shuffle(len(moves), func(i, j int) { moves[i], moves[j] = moves[j], moves[i] })
			for _, move := range moves {
				// No round outlasts the shortest life of a CA. One in existing_cas would refuse every plan then.
				c.Clock.Advance(time.Duration(pick(e, 0, 0, 1, 30, 100) / *editRounds) * day)
				move()
			}
		}
		c.Config(e.config(nil))
		c.Apply()
		t.Log(e.seen)
		fixture.Equal(t, "whether a rotation finished", e.seen["finishes"] > 0, true)
	})
}
