package e2e

import (
	"crypto/x509"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// Each test here meets a refusal, does what it says, and applies. Package cluster has the matrix of refusals.

func rotationTo(generation int, phase string, more ...string) string {
	return fmt.Sprintf("{ generation = %d, phase = %q, %s }", generation, phase, strings.Join(more, ", "))
}

// edits keeps each change of the module's arguments for the next one.
type edits struct {
	*acctest.Case
	before  string
	current arguments
}

func (e edits) use(change arguments) {
	maps.Copy(e.current, change)
	e.Config(e.before, oneNode(e.current))
}

func (e edits) refuses(change arguments, phrases ...string) {
	e.use(change)
	e.Refuses(phrases...)
}

func (e edits) apply(change arguments) string {
	e.use(change)
	return e.Must("apply", "-auto-approve")
}

func TestAKeyLeavesTheStateOnlyForAPlaceThatSignsWithIt(t *testing.T) {
	t.Parallel()
	store := storetest.NewAWS(t)
	e := edits{acctest.New(t, tfrun.Terraform), store.ProviderBlock(), arguments{}}
	e.apply(nil)
	// In trust, nothing that the new CA signs would show that its key is wrong.
	e.apply(arguments{"ca_rotation": rotationTo(1, "trust")})
	const address = `module.cluster.k8spki_ca.this["etcd/1"]`
	cert, key := e.Attribute(address, "cert_pem"), e.Attribute(address, "private_key_pem")
	moved := func(place string) arguments {
		return arguments{"existing_cas": fmt.Sprintf(`{ "etcd/1" = { cert_pem = %s, %s } }`, acctest.Quote(cert), place)}
	}
	e.refuses(moved(""), "the only key of etcd/1 would leave the state")
	e.refuses(moved("private_key_pem = "+acctest.Quote(fixture.Key().PEM())), "does not match the certificate")
	e.refuses(moved(`keyuri = "awskms:///alias/etcd"`), `existing_cas["etcd/1"].keyuri`, "write key_uri")
	e.refuses(moved(fmt.Sprintf("key_uri = %q", store.NewKey("other", pki.ECDSAP256))), "etcd/1 cannot sign", "name the key that the CA's certificate was made with")

	right := moved(fmt.Sprintf("key_uri = %q", store.ImportKey("etcd", fixture.Must(pki.ParseKey(key)))))
	store.Break(storetest.Corrupting)
	e.refuses(right, "signature does not fit")
	e.Must("plan", "-destroy")
	store.Break(storetest.Healthy)
	e.apply(right)
	fixture.Omits(t, e.Read(acctest.StateFile), fixture.Traces(key)...)
	requests := store.Requests()
	e.Settled()
	fixture.Equal(t, "requests of an idle plan", store.Requests()-requests, 0)

	e.use(arguments{"ca_rotation": rotationTo(1, "sign")})
	store.Break(storetest.Denying)
	fails(t, e.Case, "destroy -auto-approve", "`terraform destroy -refresh=false`")
	e.Must("destroy", "-auto-approve", "-refresh=false")
}

func TestARotationBringsNewKeysWhereTheOldOnesWere(t *testing.T) {
	t.Parallel()
	store := storetest.NewAWS(t)
	e := edits{acctest.New(t, tfrun.OpenTofu), store.ProviderBlock(), arguments{}}
	uris := map[string]string{"cluster/1": store.NewKey("cluster", pki.ECDSAP256)}
	withURIs := func() arguments { return arguments{"ca_key_uris": hclMap(uris)} }
	e.refuses(withURIs(), `ca_key_uris has "cluster/1"`, `rename the entry to "cluster"`)

	uris = map[string]string{"cluster": uris["cluster/1"], "etcd": uris["cluster/1"], "front-proxy": store.NewKey("proxy", pki.ECDSAP256)}
	e.refuses(withURIs(), "cluster/0 and etcd/0 have the same key", `give "etcd" a CA of its own`)
	uris["etcd"] = store.NewKey("etcd", pki.ECDSAP256)
	e.apply(withURIs())

	e.refuses(arguments{"ca_rotation": rotationTo(1, "trust")}, `add the entry "cluster/1" to ca_key_uris`, `"etcd/1"`, `"front-proxy/1"`)
	uris["cluster/1"], uris["etcd/1"] = store.ImportKey("copy", store.Key("cluster")), uris["etcd"]
	e.refuses(withURIs(), "cluster/1 has the key of cluster/0", `keep = ["etcd"]`, "new_keys_in_state = true")
	uris["cluster/1"] = store.NewKey("cluster-1", pki.ECDSAP256)
	e.use(withURIs())
	before := rootsOf(e.Case)
	for _, phase := range []string{"trust", "sign", "finish"} {
		e.apply(arguments{"ca_rotation": rotationTo(1, phase, `keep = ["etcd"]`, "new_keys_in_state = true")})
	}
	for name, key := range rootsOf(e.Case) {
		fixture.Equal(t, "whether "+name+" stays", key == before[name], name == "etcd")
	}
	fixture.Equal(t, "CA keys in state", caKeysInState(e.Case), []string{`module.cluster.k8spki_ca.this["front-proxy/1"]`})

	uris["cluster/2"], uris["etcd/2"] = uris["cluster"], store.NewKey("etcd-2", pki.ECDSAP256)
	e.use(withURIs())
	e.refuses(arguments{"ca_rotation": rotationTo(2, "trust")}, "cluster/2 has a key that an earlier rotation retired")
}

func TestSignCanBeReachedAgainFromFinish(t *testing.T) {
	t.Parallel()
	e := edits{acctest.New(t, tfrun.Terraform), "", arguments{"deliver_ca_keys": "true", "worker_pools": "{ general = {} }", "validity_period": `"90d"`}}
	const pool = `module.cluster.k8spki_bootstrap_token.pool["general"]`
	e.apply(nil)
	for _, name := range []string{"validity_end_time", "renew_at"} {
		fixture.Equal(t, "the token's "+name, e.Attribute(pool, name), e.Attribute("module.cluster.k8spki_kubeconfig.admin", name))
	}
	token := e.Attribute(pool, "token")
	e.apply(arguments{"ca_rotation": rotationTo(1, "trust")})
	fixture.Omits(t, e.Read(acctest.StateFile), token)
	e.apply(arguments{"ca_rotation": rotationTo(1, "sign")})
	signing := e.Module().Fingerprints

	e.use(arguments{"ca_rotation": rotationTo(1, "finish")})
	e.Must("apply", "-auto-approve", "-target=module.cluster")
	e.refuses(arguments{"ca_rotation": rotationTo(1, "trust")}, "were destroyed at finish", `apply { generation = 1, phase = "sign" } instead`)
	fixture.Says(t, e.apply(arguments{"ca_rotation": rotationTo(1, "sign")}), "Going back from finish to sign")
	e.Settled()
	fixture.Equal(t, "the nodes' files", e.Module().Fingerprints, signing)
	fixture.Equal(t, "CA keys in state", len(caKeysInState(e.Case)), 3)
}

func TestATakeoverOfExpiredCAsThatShareAKey(t *testing.T) {
	t.Parallel()
	c, shared, account := acctest.New(t, tfrun.Terraform), fixture.Key(), fixture.Key()
	ended := func(cert *x509.Certificate) {
		cert.NotBefore, cert.NotAfter = c.Clock.Now().Add(-3653*day), c.Clock.Now().Add(-3*day)
	}
	files := map[string]string{"expose.tf": acctest.ExposeModule, "pki/sa.key": account.PEM(), "test_override.tf": block(arguments{"service_account_key_pem": "null"})}
	for stem, name := range map[string]string{"ca": "kubernetes", "etcd/ca": "etcd-ca", "front-proxy-ca": "front-proxy-ca"} {
		files["pki/"+stem+".crt"], files["pki/"+stem+".key"] = fixture.ThirdPartyChild(pki.Pair{}, name, shared, ended).Certs.PEM(), shared.PEM()
	}
	c.Example("takeover", files)
	c.Refuses("give its sa.key in service_account_key_pem")
	c.File("test_override.tf", "")
	fixture.Says(t, c.Apply(), `Renewing in place CA "kubernetes"`, "One key serves as two CAs", "A rotation ends that")
	public := fixture.Must(pki.EncodePublicKeys(shared.Public()))
	fixture.Equal(t, "roots", rootsOf(c), map[string]string{
		"cluster": public, "etcd": public, "front-proxy": public, "service-account": fixture.Must(pki.EncodePublicKeys(account.Public())),
	})
	fixture.Equal(t, "the end of a leaf", c.Cert("module.cluster.k8spki_kubeconfig.admin").NotAfter, c.Clock.Now().Add(365*day))

	c.File("test_override.tf", block(arguments{"ca_rotation": rotationTo(1, "trust", "new_keys_in_state = true")}))
	fixture.Omits(t, c.Must("apply", "-auto-approve"), "One key serves as two CAs")
}
