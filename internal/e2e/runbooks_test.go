package e2e

import (
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// unlucky is a live control plane and a worker's files, to which everything happens in turn.
type unlucky struct {
	operator
	port          int
	plane, worker *controlplane.Node
	// inputs are the module's.
	inputs arguments
}

func TestTheRunbooksOnALiveCluster(t *testing.T) {
	t.Parallel()
	u := &unlucky{operator: newOperator(t), port: fixture.Must(controlplane.FreePort(t.Context()))}
	u.inputs = onLoopback(u.port)
	u.expires()
	u.getsAnOldStateBack()
	u.losesItsCAKeys()
	u.stopsARollout()
	fixture.Equal(t, "the data", u.admin().Must(t, "", "get", "configmap", "precious", "--output=name"), "configmap/precious")
	replacesAControlPlane(t, u.admin())
}

func (u *unlucky) edit(change arguments) {
	maps.Copy(u.inputs, change)
	u.Config(cluster(u.inputs), u.rollout())
}

// awaitRefusal waits, since an API server loads its files a moment after they change.
func (u *unlucky) awaitRefusal(config acctest.Kubeconfig, reason string) {
	u.t.Helper()
	fixture.OK(u.t, controlplane.Poll(u.t.Context(), 2*time.Minute, func() error {
		if _, err := config.WhoAmI(u.t); err == nil || !strings.Contains(err.Error(), reason) {
			return fmt.Errorf("got %v, want an error that says %q", err, reason) //nolint:errorlint // it may be nil
		}
		return nil
	}))
}

// Servers do not start on expired files. So they start on good ones, and then get files from eleven years ago.
func (u *unlucky) expires() {
	t := u.t
	u.Config(cluster(u.inputs))
	u.Clock.Advance(-11 * 365 * day)
	u.Must("apply", "-auto-approve")
	expired, state, oldAdmin := u.Module(), u.Read(acctest.StateFile), u.admin()
	u.Clock.Set(time.Now())
	u.Must("apply", "-auto-approve")
	u.plane = u.place(u.Module(), "cp-1", "127.0.0.1")
	running, err := controlplane.Start(t.Context(), u.port, []*controlplane.Node{u.plane}, controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager)
	t.Cleanup(running.Stop)
	fixture.OK(t, err)
	fixture.OK(t, running.AdmitRollout())
	fixture.OK(t, u.plane.GrantAdmins(t.Context()))
	u.admin().Must(t, "", "create", "configmap", "precious")

	u.place(expired, "cp-1", "127.0.0.1")
	u.worker = u.place(expired, "w-1", "")
	shell(t, u.worker.Root, nil, "mkdir -p run var/lib/kubelet && : >var/lib/kubelet/kubeadm-flags.env")
	u.File(acctest.StateFile, state)
	u.File("outputs.tf", text("examples/lost-ca-keys/outputs.tf"))
	u.edit(arguments{"init_node": "null"})
	u.awaitRefusal(oldAdmin, "x509: certificate has expired or is not yet valid")

	fixture.Says(t, u.follows("Certificates have expired", 0), "it expired at", "\nok")
	checkServes(t, u.plane, u.Module())
	fixture.SameSecret(t, "the CA's key", u.Module().CAs["cluster"].Key, expired.CAs["cluster"].Key)
}

func (u *unlucky) workerHas(module acctest.Module) {
	u.t.Helper()
	const path = pkiDir + "kubelet.crt"
	fixture.Equal(u.t, "the worker's certificate", string(fixture.Must(os.ReadFile(u.worker.Path(path)))), module.Files["w-1"][path])
}

const workersCertificate = `-replace=module.cluster.k8spki_leaf_cert.kubelet["w-1"]`

func (u *unlucky) getsAnOldStateBack() {
	old := u.Module()
	u.File("backup.tfstate", u.Read(acctest.StateFile))
	u.Clock.Set(time.Now())
	u.Must("apply", "-auto-approve", workersCertificate)
	u.workerHas(u.Module())
	u.losesTheState()
	u.Refuses(newRoots)
	u.follows("From a copy", 0)
	u.workerHas(old)
}

// forge signs an administrator's certificate with the cluster CA's key.
func forge(module acctest.Module) pki.Pair {
	ca := module.CAs["cluster"]
	return fixture.Sign(pki.Pair{Certs: fixture.Must(pki.ParseCAs(ca.Cert)), Key: fixture.Must(pki.ParseKey(ca.Key))},
		pki.Spec{CommonName: "stranger", Organizations: []string{"system:masters"}, Usage: pki.Client})
}

// A stranger has the keys that are lost, so this also shows what a rotation does about a leak.
func (u *unlucky) losesItsCAKeys() {
	t, old := u.t, u.Module()
	stranger := func() acctest.Kubeconfig {
		config, forged := fixture.Must(kubeconfig.Parse(u.Module().Admin)), forge(old)
		config.Chain, config.Key = forged.Certs, forged.Key
		return acctest.SaveKubeconfig(t, fixture.Must(config.Encode()))
	}
	stranger().Must(t, `
apiVersion: v1
kind: ServiceAccount
metadata: {name: left}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {name: left-token, annotations: {kubernetes.io/service-account.name: left}}
`, "create", "--filename=-")
	stranger().Must(t, "", "create", "clusterrolebinding", "left-binding", "--clusterrole=cluster-admin", "--serviceaccount=default:left")
	u.admin().Must(t, "", "create", "configmap", "--namespace=kube-system", "k8spki-rollout")
	u.losesTheState()
	fixture.Omits(t, u.follows("From the nodes", 0), "ca.key")
	fixture.Says(t, u.follows("From the nodes", 1), "deleted")

	u.Clock.Set(time.Now())
	u.Example("lost-ca-keys", map[string]string{
		"rest.tf":          tfrun.Requirements + acctest.ExposeModule + u.rollout(),
		"test_override.tf": strings.TrimSuffix(cluster(u.inputs), acctest.ExposeModule),
	})
	names := []string{"cp-1 cp-2 cp-3", "cp-1", "worker-1 worker-2", "w-1"}
	fixture.Says(t, u.follows("Without the CA keys", 0, names...), "k8spki: renewed")
	u.follows("Without the CA keys", 1, names...)
	module := u.Module()
	checkServes(t, u.plane, module)
	u.workerHas(module)
	fixture.Differs(t, "the CA", module.CAHash, old.CAHash)
	fixture.Equal(t, "the old key before finish", fixture.Must(stranger().WhoAmI(t)), "stranger")

	shell(t, u.Dir, nil, "rm -r pki rest.tf test_override.tf")
	u.edit(arguments{"ca_rotation": `{ generation = 1, phase = "finish" }`})
	u.follows(leak, 0)
	worker := acctest.SaveKubeconfig(t, string(fixture.Must(os.ReadFile(u.worker.Path("/etc/kubernetes/kubelet.conf")))))
	fixture.Equal(t, "the worker's kubeconfig", fixture.Must(worker.WhoAmI(t)), "system:node:w-1")
	u.awaitRefusal(stranger(), "Unauthorized")
	fixture.Says(t, u.follows(leak, 1), "left-binding", "left-token")
	token := u.admin().Must(t, "", "get", "secret", "left-token", "--output=go-template={{base64decode .data.token}}")
	fixture.Equal(t, "the token that was left", fixture.Must(withToken(t, u.Module(), token).WhoAmI(t)), "system:serviceaccount:default:left")
}

func (u *unlucky) stopsARollout() {
	t := u.t
	shell(t, u.worker.Path("/var/lib/k8spki"), nil, ": >pending") // where the script needs a directory
	u.File("outputs.tf", "")
	fails(t, u.Case, "apply -auto-approve "+workersCertificate, "The rollout stopped", "node w-1", "pending")
	u.File("outputs.tf", text("examples/lost-ca-keys/outputs.tf"))
	fixture.Says(t, u.follows("A rollout has stopped", 0, "cp-2", "w-1"), pkiDir+"kubelet.crt", "status 3")
	shell(t, u.worker.Path("/var/lib/k8spki"), nil, "rm pending")
	u.follows("A rollout has stopped", 1)
	u.workerHas(u.Module())
	u.Settled()
}

// The rollout's example gets three real etcd members. Its rollout reaches fake nodes, and the Node to
// delete is in the cluster that admin leads to.
func replacesAControlPlane(t *testing.T, admin acctest.Kubeconfig) {
	const heading = "A control plane must be replaced"
	o := newOperator(t)
	names := map[string]string{"127.0.0.11": "cp-1", "127.0.0.12": "cp-2", "127.0.0.13": "cp-3", "10.0.0.21": "worker-1"}
	s := newSite(t, o.Case, names)
	o.Example("rollout", map[string]string{
		"rest.tf":          tfrun.Requirements + acctest.ExposeModule,
		"test_override.tf": block(arguments{"control_planes": `{ for i in [1, 2, 3] : "cp-${i}" => { addresses = ["127.0.0.1${i}"] } }`}),
		"admin.conf":       string(fixture.Must(os.ReadFile(string(admin)))),
	})
	o.ApplyAsRunning()
	module := o.Module()
	var members []*controlplane.Node
	for _, address := range []string{"127.0.0.11", "127.0.0.12", "127.0.0.13"} {
		members = append(members, o.place(module, names[address], address))
	}
	running, err := controlplane.Start(t.Context(), 0, members, controlplane.Etcd)
	t.Cleanup(running.Stop)
	fixture.OK(t, err)
	fixture.OK(t, running.AdmitRollout())
	admin.Must(t, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "cp-2"}}`, "create", "--filename=-")

	first, again := o.follows(heading, 0), o.follows(heading, 0)
	fixture.Says(t, first, `node "cp-2" deleted`)
	fixture.Says(t, again, `"name":"cp-1"`, `"name":"cp-3"`)
	fixture.Omits(t, first+again, `"name":"cp-2"`)

	// The VM that is replaced has an empty disk, and its old member and Node are gone as above.
	s.Members = slices.DeleteFunc(s.Members, func(m *fakecluster.Member) bool { return m.Name == "cp-2" })
	s.Delete("/api/v1/nodes/cp-2")
	s.Machine("cp-2", "127.0.0.12")
	s.Events()
	fixture.Says(t, o.follows(heading, 1), "1 added, 1 changed, 1 destroyed")
	fixture.Equal(t, "deliveries", s.Deliveries(), []string{"cp-2"})
	fixture.OK(t, s.Works())
}

const leak = "A CA key has leaked"

func TestTheRunbookForALeakLeavesNoOldSecret(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	s := newSite(t, o.Case, twoNodes())
	o.File("outputs.tf", text("examples/lost-ca-keys/outputs.tf")+acctest.ExposeModule)
	inputs := arguments{"deliver_ca_keys": "true", "worker_pools": "{ general = {} }"}
	o.Config(rolledOut(inputs, nil))
	o.Must("apply", "-auto-approve")
	forged, keys := forge(o.Module()), slices.Collect(maps.Values(o.Attributes("private_key_pem")))
	token := o.Attribute(`module.cluster.k8spki_bootstrap_token.pool["general"]`, "token")
	for _, phase := range []string{"trust", "sign", "finish"} {
		inputs["ca_rotation"] = fmt.Sprintf("{ generation = 1, phase = %q }", phase)
		o.Config(rolledOut(inputs, nil))
		o.follows(leak, 0)
		trusted := fixture.Must(pki.ParseCAs(s.Nodes["cp-1"].Read(pkiDir + "ca.crt")))
		fixture.Equal(t, "whether the old key works after "+phase,
			slices.ContainsFunc(trusted, func(ca *x509.Certificate) bool { return pki.IssuedBy(forged.Certs[0], ca) }), phase != "finish")
	}
	state := o.Read(acctest.StateFile)
	fixture.Omits(t, state, token)
	for _, key := range keys {
		if key != "null" {
			fixture.Omits(t, state, fixture.Traces(key)...)
		}
	}
}

// The state is lost in the middle of a rotation.
func TestTheRunbookForALostStateKeepsCAsWhoseKeysExist(t *testing.T) {
	t.Parallel()
	recovers := func(t *testing.T, provider string, before, after arguments, ca string) {
		o := newOperator(t)
		o.Config(provider, cluster(before, arguments{"ca_rotation": `{ generation = 1, phase = "sign" }`}))
		o.Must("apply", "-auto-approve")
		old := o.Module()
		node := o.place(old, "cp-1", "")
		fixture.OK(t, os.Mkdir(node.Path("/run"), 0o700))
		o.losesTheState()

		o.follows("From the nodes", 0)
		o.Example("takeover", map[string]string{
			"rest.tf":          provider + acctest.ExposeWholeModule,
			"test_override.tf": strings.TrimSuffix(cluster(after, arguments{"init_node": "null"}), acctest.ExposeModule) + ca,
		})
		o.Must("apply", "-auto-approve")
		module := o.Module()
		for name, ca := range old.CAs {
			fixture.Equal(t, name, module.CAs[name].Trusted, ca.Cert)
		}
		fixture.SameSecret(t, "sa.key", module.AccountKey.Private, old.AccountKey.Private)
		said, err := node.Renew(t.Context(), module.RenewScripts["cp-1"])
		fixture.OK(t, err)
		fixture.Says(t, said, "k8spki: renewed")

		// First remove what refers to the copied files, and then the files.
		o.File("main.tf", namesTheFiles.ReplaceAllString(o.Read("main.tf"), ""))
		shell(t, o.Dir, nil, "rm -r pki")
		o.Settled()
	}
	t.Run("on the nodes", func(t *testing.T) {
		t.Parallel()
		recovers(t, "", arguments{"deliver_ca_keys": "true"}, arguments{"deliver_ca_keys": "true"}, "")
	})
	t.Run("in a key store", func(t *testing.T) {
		t.Parallel()
		vault, uris := storetest.NewVault(t), map[string]string{}
		for _, name := range []string{"cluster", "etcd", "front-proxy"} {
			uris[name+"/1"] = vault.NewKey(name, pki.ECDSAP256)
		}
		recovers(t, vault.ProviderBlock(), arguments{"ca_key_uris": hclMap(uris)}, nil, `resource "k8spki_ca" "this" {
			private_key_pem = null
			key_uri         = "hashivault://${each.key}"
		}`)
	})
}

var namesTheFiles = regexp.MustCompile(`(?ms)^import \{.*?^\}|^ *\w+_key_pem *= file[^\n]*`)
