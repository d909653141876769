package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

var (
	editSeed  = flag.Uint64("edits.seed", 6443, "the seed of the random edits to a running cluster")
	editSteps = flag.Int("edits.steps", 16, "how many of them to make under each engine")
)

// values lists, for every variable of the module, what an edit may set it to.
func values(c *acctest.Case, step int) map[string][]string {
	rotation := func(step int) string {
		if step <= 0 {
			return "null"
		}
		return fmt.Sprintf("{ generation = %d, phase = %q }", (step+2)/3, []string{"finish", "trust", "sign"}[step%3])
	}
	own, generation := c.Module().CAs["cluster"], (step+1)/3
	signer := strings.TrimSuffix(fmt.Sprint("cluster/", generation), "/0")
	toggle := []string{"true", "false"}
	return map[string][]string{
		"ca_rotation": {rotation(step + 1), rotation(step + 1), rotation(step - 1), rotation(step + 3)},
		"existing_cas": {
			"{}", existing("etcd", fixture.CA("etcd-ca")), existing(signer, fixture.CA("kubernetes")),
			existing(signer, pki.Pair{Certs: fixture.Must(pki.ParseCAs(own.Cert)), Key: fixture.Must(pki.ParseKey(own.Key))}),
		},
		"service_account_key_pem":     {"null", acctest.Quote(fixture.Key().PEM()), acctest.Quote(c.Module().AccountKey.Private)},
		"service_account_public_keys": {"[]"},
		"key_algorithm":               {"null", `"ECDSA-P384"`, `"ECDSA-P256"`},
		"ca_validity_period":          {"null", `"20y"`, `"2y"`},
		"allow_trust_change":          toggle, "deletion_protection": toggle, "deliver_ca_keys": toggle, "issue_on_node": toggle, "compact_workers": toggle,
		// Keys from elsewhere meet the same guard as existing_cas; keystore_test.go tries them.
		"ca_key_uris": {"{}"}, "signing_keys": {"{}"},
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

// trustOf is what a node with these files trusts, by file. It signs with the first of each.
func trustOf(files map[string]string) map[string][]string {
	trust := map[string][]string{}
	for _, name := range []string{"ca.crt", "etcd/ca.crt", "front-proxy-ca.crt"} {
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
	random *rand.Rand
	// applied are the module's arguments, and step counts the phases of rotations so far.
	applied arguments
	step    int
}

func pick[T any](e *editor, choices []T) T { return choices[e.random.IntN(len(choices))] }

// edit changes one variable that bears on the roots, and perhaps any other.
func (e *editor) edit() arguments {
	all, change := values(e.c, e.step), arguments{}
	for _, names := range [][]string{
		{"ca_rotation", "ca_rotation", "ca_rotation", "existing_cas", "service_account_key_pem", "key_algorithm", "ca_validity_period", "allow_trust_change"},
		slices.Sorted(maps.Keys(all)),
	} {
		if name := pick(e, names); e.random.IntN(4) > 0 {
			change[name] = pick(e, all[name])
		}
	}
	return change
}

func (e *editor) options() []string {
	var options []string
	roots := slices.Sorted(maps.Keys(e.c.Attributes("public_key_pem")))
	if e.random.IntN(5) == 0 {
		options = append(options, "-replace="+pick(e, append(roots, "module.cluster.k8spki_roots.this", theRotation)))
	}
	if e.random.IntN(4) == 0 {
		options = append(options, "-target="+pick(e, []string{theVM, theVM, "module.cluster.k8spki_kubeconfig.admin", pick(e, roots)}))
	}
	return options
}

// try reports whether the plan passed. It then applies it.
func (e *editor) try(change arguments, options ...string) bool {
	t, c := e.t, e.c
	c.Config(running(e.applied, change))
	what := fmt.Sprint(slices.Sorted(maps.Keys(change)), " ", change["ca_rotation"], " ", options)
	plan, err := c.TryPlan(options...)
	if err != nil {
		t.Logf("%s: refused", what)
		if !slices.ContainsFunc([]string{"allow_trust_change", "allow_layout_change", "ca_rotation is refused", "set deliver_ca_keys", "revision"}, func(remedy string) bool { return strings.Contains(err.Error(), remedy) }) {
			t.Fatalf("%s is refused, and not by a guard: %v", what, err)
		}
		return false
	}
	t.Logf("%s: %d changes", what, len(plan.Actions))
	keysBefore, trustBefore := c.Attributes("public_key_pem"), e.trust()
	c.Clock.Advance(time.Duration(e.random.IntN(72)) * time.Hour)
	c.Must("apply", acctest.PlanFile)
	// These two lift the guards, and so hold for one apply.
	lifted := change["allow_trust_change"] == "true" || change["init_node"] == `"cp-1"`
	maps.Copy(e.applied, change)
	delete(e.applied, "allow_trust_change")
	delete(e.applied, "init_node")
	e.step = 3*acctest.Decode[int](c, theRotation, "generation") - slices.Index([]string{"finish", "sign", "trust"}, c.Attribute(theRotation, "phase"))

	keys := c.Attributes("public_key_pem")
	for address, before := range keysBefore {
		switch action := plan.Actions[address]; {
		case keys[address] == before:
		case action == "delete":
			fixture.Says(t, plan.Text, "Destroying a private key")
		case action != "replace":
			t.Errorf("%s: the plan was to %q %s, and its key changed", what, action, address)
		case !slices.Contains(options, "-replace="+address):
			fixture.Says(t, plan.Text, "Warning: Replacing")
		}
	}
	for file, now := range e.trust() {
		if slices.Contains(now, trustBefore[file][0]) && slices.Contains(trustBefore[file], now[0]) {
			continue
		}
		fixture.Says(t, plan.Text, "Running nodes lose their roots of trust")
		if !lifted {
			t.Errorf("%s: with the guards in force, a node with the old %s and one with the new do not trust each other", what, file)
		}
	}
	return true
}

// trust is the VM's.
func (e *editor) trust() map[string][]string {
	return trustOf(acctest.Decode[struct{ Value map[string]string }](e.c, theVM, "triggers_replace").Value)
}

func TestNoSequenceOfEditsLosesARootUnannounced(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *acctest.Case) {
		engine := uint64(len(t.Name())) // so that the two make different edits
		e := &editor{t: t, c: c, random: rand.New(rand.NewPCG(*editSeed, engine)), applied: arguments{}}
		c.Config(running())
		c.Must("apply", "-auto-approve")
		declared := captures(`(?m)^variable "(\w+)"`, text("examples/modules/cluster/*.tf"))
		fixture.Equal(t, "the variables that are edited", slices.Sorted(maps.Keys(values(c, 0))), slices.Sorted(slices.Values(declared)))

		passed := 0
		for range *editSteps {
			// No jump outlasts the shortest life of a CA, which would refuse every plan.
			c.Clock.Advance(time.Duration(pick(e, []int{0, 0, 1, 100, 250})) * day)
			options := e.options()
			if !e.try(e.edit(), options...) {
				continue
			}
			passed++
			// After -target the rest follows. It needs permission only if the target was a root itself.
			if strings.Contains(fmt.Sprint(options), "-target") && !e.try(nil) && !e.try(arguments{"allow_trust_change": "true"}) {
				t.Fatal("no plan passes any more")
			}
		}
		c.Config(running(e.applied))
		c.Apply()
		if passed < *editSteps/4 || passed == *editSteps {
			t.Errorf("%d of %d edits passed, so this seed tries too little of one kind", passed, *editSteps)
		}
	})
}
