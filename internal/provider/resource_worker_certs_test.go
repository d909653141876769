package provider_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const theWorkers = "k8spki_worker_certs.workers"

func workers(body string) string {
	return ca("keep_key = true") + resource("worker_certs", "workers", "ca = k8spki_ca.ca\n"+body)
}

// workerValues are by node and attribute, as in "a/cert_pem".
func workerValues(c *testCase) map[string]string {
	values := map[string]string{}
	for node, entry := range acctest.Decode[map[string]map[string]string](c, theWorkers, "credentials") {
		for name, value := range entry {
			values[node+"/"+name] = value
		}
	}
	return values
}

// reissues applies a plan. It asserts that these values were unknown in the plan, and that no others change.
func reissues(t *testing.T, c *testCase, plan acctest.Plan, want string) {
	t.Helper()
	var parsed tfjson.Plan
	fixture.OK(t, json.Unmarshal([]byte(plan.JSON()), &parsed))
	at := slices.IndexFunc(parsed.ResourceChanges, func(change *tfjson.ResourceChange) bool { return change.Address == theWorkers })
	var unknown struct{ Credentials map[string]map[string]bool }
	fixture.OK(t, json.Unmarshal(fixture.Must(json.Marshal(parsed.ResourceChanges[at].Change.AfterUnknown)), &unknown))
	before := workerValues(c)
	c.Must("apply", acctest.PlanFile)
	after := workerValues(c)
	var planned, changed []string
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if node, name, _ := strings.Cut(key, "/"); unknown.Credentials[node][name] {
			planned = append(planned, key)
		}
		if after[key] != before[key] {
			changed = append(changed, key)
		}
	}
	fixture.Equal(t, "unknown in the plan", planned, strings.Fields(want))
	fixture.Equal(t, "changed", changed, strings.Fields(want))
}

func allOf(node string) string {
	return node + "/cert_pem " + node + "/kubeconfig_raw " + node + "/private_key_pem "
}

func TestAWorkersChangeTouchesNoOther(t *testing.T) {
	acctest.Either(t, func(t *testing.T, c *testCase) {
		c.Config(workers(server + `nodes = { a = { addresses = ["10.0.0.1"] }, b = {}, gone = {} }`))
		fixture.Omits(t, c.Apply(), "Warning")
		values := workerValues(c)
		serving, client := fixture.Must(pki.ParseCertificates(values["a/cert_pem"]))[0], fixture.Must(kubeconfig.Parse(values["a/kubeconfig_raw"]))
		fixture.OK(t, serving.VerifyHostname("10.0.0.1"))
		fixture.OK(t, serving.CheckSignatureFrom(c.Cert(theCA)))
		fixture.Equal(t, "the client", client.Chain[0].Subject.String(), "CN=system:node:a,O=system:nodes")
		issued := c.Clock.Now()

		c.Clock.Advance(10 * day)
		const nodes = `nodes = { a = { addresses = ["10.0.0.2"] }, b = { addresses = [] }, c = { addresses = [terraform_data.later.output] } }` + "\n"
		c.Config(workers(server+nodes), later(1, `"10.0.0.3"`))
		plan := c.Plan()
		fixture.Says(t, plan.Text, "Reissuing workers' credentials: SANs changed: + 10.0.0.2, - 10.0.0.1", "The kubelet-server certificate of: a.")
		reissues(t, c, plan, "a/cert_pem a/private_key_pem "+allOf("c"))
		fixture.Equal(t, "the first end", c.Attribute(theWorkers, "validity_end_time"), issued.Add(365*day).Format(time.RFC3339))

		// Another server rewrites the files. What comes due before the apply waits for the next plan.
		c.Config(workers("server = \"lb.example.com\"\n"+nodes), later(1, `"10.0.0.3"`))
		c.Plan().Does(actions{theWorkers: "update"})
		c.Clock.Advance(240 * day)
		c.Must("apply", acctest.PlanFile)
		moved := fixture.Must(kubeconfig.Parse(workerValues(c)["a/kubeconfig_raw"]))
		fixture.Equal(t, "the kubeconfig", []string{moved.Server.URL(), moved.Chain.PEM()}, []string{"https://lb.example.com", client.Chain.PEM()})

		// Without a refresh too, and although the others come due before the apply.
		plan = c.Plan("-refresh=false")
		fixture.Says(t, plan.Text, "due for renewal", "The kubelet kubeconfig of: a.", "The kubelet-server certificate and kubelet kubeconfig of: b.")
		fixture.Equal(t, "warnings", strings.Count(plan.Text, "Warning:"), 1)
		c.Clock.Advance(10 * day)
		reissues(t, c, plan, "a/kubeconfig_raw "+allOf("b"))
		reissues(t, c, c.Plan(), "a/cert_pem a/private_key_pem "+allOf("c"))
		c.Settled()
	})
}

func TestWorkersAreRefusedByName(t *testing.T) {
	t.Parallel()
	c := acctest.New(t, tfrun.Terraform)
	for nodes, phrase := range map[string]string{
		`{ a = {}, "not a name" = {} }`:                                       `node "not a name"`,
		`{ a = { addresses = ["10.0.0.256"] } }`:                              `node "a"`,
		`{ a = {}, "a " = {} }`:                                               "are one node",
		`{ for p in setproduct(range(51), range(100)) : join("-", p) => {} }`: "5100 nodes are over the limit of 5000",
	} {
		c.Config(workers(server + "nodes = " + nodes))
		c.Refuses(phrase)
	}
}

func TestWorkersUnderAKeyInAStore(t *testing.T) {
	t.Parallel()
	c, vault := acctest.New(t, tfrun.Terraform), storetest.NewVault(t)
	uri := vault.NewKey("cluster", pki.ECDSAP256)
	use := func(life string) {
		c.Config(vault.ProviderBlock(), ca("key_uri = "+acctest.Quote(uri)),
			resource("worker_certs", "workers", "ca = k8spki_ca.ca\n"+server+"nodes = { a = {}, b = {} }\nvalidity_period = "+acctest.Quote(life)))
	}
	use("90d")
	c.Must("apply", "-auto-approve")
	before := workerValues(c)
	fixture.SignedBy(t, fixture.Must(pki.ParseCertificates(before["a/cert_pem"]))[0], c.Cert(theCA))

	// The store fails halfway through an apply.
	use("60d")
	c.Plan()
	vault.BreakFrom(3, storetest.Denying)
	_, err := c.Run(t.Context(), "apply", acctest.PlanFile)
	fixture.Refused(t, err, uri)
	for key, value := range before {
		fixture.SameSecret(t, key, workerValues(c)[key], value)
	}
	c.Refuses("Cannot use the key in ca.key_uri", uri)
	vault.Break(storetest.Healthy)
	reissues(t, c, c.Plan(), allOf("a")+allOf("b"))

	requests := vault.Requests()
	c.Settled()
	fixture.Equal(t, "requests of an idle plan", vault.Requests()-requests, 0)
}
