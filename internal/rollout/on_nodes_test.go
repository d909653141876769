package rollout_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/change"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func TestNodesThatMakeTheirKeysFormAClusterAndRenewIt(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 2, 1).ownKeys()
	w.settings.InitNode, w.life = "cp-1", 30*day
	w.isRefused("with keys_on_nodes no user-data brings them; set bootstrap = true")
	w.options.Bootstrap, w.Nodes["cp-2"].Down = true, true
	w.failsUntouched("cp-2", "cannot be reached")
	w.Nodes["cp-2"].Down = false
	w.Intercept = func(n *fakecluster.Node, script fakecluster.Script) (*rollout.Result, error) {
		if script.Name == "join" && !w.Nodes["cp-2"].Has(pkiDir+"sa.key") {
			t.Errorf("%s runs kubeadm while cp-2 lacks the service-account key", n.Name)
		}
		if script.Name == "apply" && n.Name == "w-1" && strings.Contains(script.Text, "PRIVATE KEY") {
			t.Error("w-1 was sent a key")
		}
		return nil, nil
	}
	w.apply()
	fixture.Equal(t, "the joins", w.joins(), []string{"join cp-1", "join cp-2", "add-member https://10.0.0.2:2380", "join w-1"})
	fixture.Equal(t, "whether super-admin.conf stays", w.Nodes["cp-1"].Has("/etc/kubernetes/super-admin.conf"), false)
	tokenKeys, first := w.trustedTokenKeys(), w.privateKeys()
	renewAt, expiresAt := w.state.Times()
	fixture.Equal(t, "the days to the renewal and the end", []time.Duration{renewAt.Sub(fixture.Now) / day, expiresAt.Sub(fixture.Now) / day}, []time.Duration{20, 30})

	w.settings.ExtraSANs.Value = []string{"lb.example.com"}
	fixture.Says(t, w.preview().Summary, "cp-1, cp-2 apiserver: SANs changed: + lb.example.com nothing")
	w.Nodes["cp-2"].Down = true
	fixture.Says(t, w.preview().Summary, "cp-2 apiserver: SANs changed: + lb.example.com (known at apply)")
	w.Nodes["cp-2"].Down = false
	w.apply()
	fixture.Equal(t, "the keys that changed for a name", changedKeys(first, w.privateKeys()), []string{"cp-1:" + pkiDir + "apiserver.key", "cp-2:" + pkiDir + "apiserver.key"})

	w.Advance(19 * day)
	checkIdle(t, w.plan())
	w.Advance(2 * day)
	fixture.Says(t, w.preview().Summary, "w-1 kubelet-server, kubelet: renewed kubelet")
	w.apply()
	fixture.Equal(t, "the keys that a renewal leaves", len(first)-len(changedKeys(first, w.privateKeys())), 2)

	w.Advance(31 * day)
	fixture.Refused(t, w.Works())
	fixture.Says(t, w.preview().Summary, "kubelet-server, kubelet: expired")
	w.apply()
	fixture.Equal(t, "the token keys", w.trustedTokenKeys(), tokenKeys)

	// The state is lost, and with it the CAs' certificates.
	renewed := w.privateKeys()
	w.state = rollout.State{}
	w.renewCA()
	w.apply()
	fixture.Equal(t, "the keys that changed with a new state", changedKeys(renewed, w.privateKeys()), []string{
		"cp-1:" + adminConf, "cp-1:/etc/kubernetes/controller-manager.conf", "cp-1:" + kubeletConf, "cp-1:" + schedulerConf,
		"cp-2:" + adminConf, "cp-2:/etc/kubernetes/controller-manager.conf", "cp-2:" + kubeletConf, "cp-2:" + schedulerConf, "w-1:" + kubeletConf,
	})
	fixture.Equal(t, "w-1's inventory", len(w.state.Listed()["w-1"]), 3)
	for i := range rollout.MostListed {
		w.state.Inventory[fmt.Sprint("more-", i)] = w.state.Inventory["w-1"]
	}
	fixture.Equal(t, "what a large cluster lists of w-1", len(w.state.Listed()["w-1"]), 0)
	fixture.Equal(t, "what it lists of cp-1", len(w.state.Listed()["cp-1"]), len(w.state.Inventory["cp-1"]))
}

func changedKeys(before, after map[string]string) (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if after[path] != before[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestANodesRequestIsInput(t *testing.T) {
	t.Parallel()
	w := founded(t, 1, 2)
	request := func(key crypto.Signer) string {
		return fixture.Must(pki.NewRequest(pki.Spec{CommonName: "root", Organizations: []string{"system:masters"}, Usage: pki.CA}, key))
	}
	fresh := func() string { return request(fixture.Must(pki.ECDSAP256.Generate())) }
	answers := func(text string) {
		w.InterceptAnswer = func(_ *fakecluster.Node, script fakecluster.Script, result *rollout.Result) error {
			if script.Name == "keys" {
				result.Stdout = text + fmt.Sprintln(w.Now().Unix())
			}
			return nil
		}
	}
	block, _ := pem.Decode([]byte(fresh()))
	block.Bytes[len(block.Bytes)-1]++
	keyOf := func(name string) string {
		return request(fixture.Must(pki.ParseKey(w.Nodes[name].Read(pkiDir + "kubelet.key"))))
	}
	keys := w.privateKeys()
	w.settings.Workers["w-1"] = append(w.settings.Workers["w-1"], input.Known("w-1.example.com"))
	for phrase, answer := range map[string]string{
		"the new key is RSA-1024, and ECDSA-P256 was asked for": request(fixture.Must(rsa.GenerateKey(rand.Reader, 1024))),
		"the new key is ECDSA-P384":                             request(fixture.Must(pki.ECDSAP384.Generate())),
		"not signed by its own key":                             string(pem.EncodeToMemory(block)),
		"not new, but belongs to node w-2":                      keyOf("w-2"),
		"not new, but belongs to node w-1":                      keyOf("w-1"),
		"not new, but belongs to the CA cluster/0":              request(w.signer().cas[profile.ClusterCA].Key),
		"2 certificate requests in place of 1":                  fresh() + fresh(),
		"0 certificate requests in place of 1":                  "",
	} {
		answers(answer)
		w.fails("node w-1", "nothing was signed", phrase)
		fixture.SameSecrets(t, "the keys after "+phrase, w.privateKeys(), keys)
	}

	// The node does not have the key of this request, and so puts the certificate back.
	answers(fresh())
	var issued *x509.Certificate
	w.Intercept = func(_ *fakecluster.Node, script fakecluster.Script) (*rollout.Result, error) {
		if script.Name == "apply" {
			issued = fixture.Must(pki.ParseCertificates(script.Text[strings.Index(script.Text, "-----BEGIN CERT") : strings.Index(script.Text, "-----END CERTIFICATE-----")+26]))[0]
		}
		return nil, nil
	}
	w.fails("putting the old files back")
	spec := pki.SpecOf(issued)
	fixture.Equal(t, "the certificate", fmt.Sprint(spec.CommonName, spec.Organizations, spec.Names.Strings(), spec.Usage.Strings()), "system:node:w-1[system:nodes] [w-1 w-1.example.com 10.0.1.1] [server]")
	w.Intercept, w.InterceptAnswer = nil, nil

	w.life = 100 * day
	signatures := 0
	w.store = func() error {
		if signatures++; signatures == 3 {
			return errors.New("the store is sealed")
		}
		return nil
	}
	w.fails("node cp-1", "the store is sealed")
	fixture.SameSecrets(t, "the keys after a store has failed halfway", w.privateKeys(), keys)

	restore := w.ReplaceProgram("base64", `case $(readlink /proc/$$/fd/0) in */keys.*) echo "No space left on device" >&2; exit 1 ;; esac`)
	w.fails("node cp-1", "No space left on device")
	restore()
	fixture.SameSecrets(t, "the keys after a failure among the files", w.privateKeys(), keys)

	restore = w.ReplaceProgram("openssl", "")
	w.isRefused("it has no openssl")
	restore()
	fixture.OK(t, w.Works())
	w.apply()
}

func TestAWholeRotationIsOneApplyAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	w := founded(t, 2, 1)
	old, saved := w.trustedTokenKeys(), w.state
	w.step = finish

	w.Deploy(fakecluster.Workload{Name: "bare"})
	w.Put("/api/v1/nodes/other", `{"status": {}}`)
	w.isRefused(`cannot reach { generation = 1, phase = "finish" } in one apply; set ca_rotation to { generation = 1, phase = "trust" }`, "(node:other)", "pod:default/bare")
	w.options.Accept = []string{"node:other", "pod:default/bare"}
	fixture.Says(t, w.preview().Summary, "old and new CAs are trusted", "The same apply goes on to sign and finish")

	// Each apply is killed on the second control plane, and nothing of it reaches the state. The new CAs' certificates are then made anew.
	trusts := func(n *fakecluster.Node, step int) bool {
		return slices.EqualFunc(fixture.Must(pki.ParseCAs(n.Read(pkiDir+"ca.crt"))), w.trusted(step, profile.ClusterCA), pki.SameCA)
	}
	for _, step := range []int{trust, sign, finish} {
		w.Intercept = func(n *fakecluster.Node, script fakecluster.Script) (*rollout.Result, error) {
			if script.Name != "apply" || n.Name != "cp-2" || !trusts(w.Nodes["cp-1"], step) {
				return nil, nil
			}
			if step == trust && !n.Has(pkiDir+"sa-generation-1.key") {
				t.Error("cp-1 trusts a service-account key that cp-2 does not have")
			}
			return nil, errors.New("killed")
		}
		w.fails("killed")
		fixture.OK(t, w.Works())
		w.state = saved
		w.renewCA()
	}
	w.Intercept = nil
	w.apply()
	for name, n := range w.Nodes {
		fixture.Equal(t, "whether "+name+" has finished", trusts(n, finish), true)
		fixture.SignedBy(t, w.certificate(name, pkiDir+"kubelet.crt"), w.signer().cas[profile.ClusterCA].Certs[0])
		fixture.Omits(t, strings.Join(slices.Collect(maps.Keys(n.Files(pkiDir))), " "), "sa-generation")
	}
	if now := w.trustedTokenKeys(); len(now) != 1 || now[0] == old[0] {
		t.Errorf("the token keys are %v, want one that is not %v", now, old)
	}
}

func TestAWalkThatStoppedCanBeSetBack(t *testing.T) {
	t.Parallel()
	w := founded(t, 1, 1)
	old := w.trustedTokenKeys()
	w.step, w.store = finish, nil
	w.settings.ExtraSANs.Value = []string{"lb.example.com"}
	w.isRefused("cluster/0 has to sign a certificate", `apply { generation = 1, phase = "trust" } first`)
	w.settings.ExtraSANs.Value = nil

	w.before("keys", "w-1", func() error { return errors.New("the connection was lost") })
	w.fails(`The nodes have reached { generation = 1, phase = "trust" }`)
	signing := w.trustedTokenKeys()
	w.Intercept = nil
	w.rotate(trust)
	fixture.Equal(t, "the token keys back at trust", w.trustedTokenKeys(), []string{old[0], signing[0]})
	w.rotate(0)
	fixture.Equal(t, "the token keys once the rotation is given up", w.trustedTokenKeys(), old)
}

func TestTheServiceAccountKeyLivesOnTheControlPlanes(t *testing.T) {
	t.Parallel()
	w := founded(t, 3, 0)
	keys := w.trustedTokenKeys()
	w.replace("cp-1")
	w.apply()
	fixture.Equal(t, "the token keys after the init node has rejoined", w.trustedTokenKeys(), keys)

	for _, n := range w.Nodes {
		n.Remove(pkiDir + "sa.key")
	}
	w.options.DetectDrift = true
	w.isRefused("every copy of the service-account key is lost", "from a backup", `accept = ["token-key:`+keys[0]+`"]`)
	w.options.Accept = []string{"token-key:" + keys[0]}
	w.apply()
	fixture.Equal(t, "the older token keys", w.trustedTokenKeys()[1:], keys)
}

func TestARunningClusterMovesToKeysOnNodes(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *world{
		"from user-data": func(t *testing.T) *world {
			w := settled(t, 1, 1)
			w.hasTokenKey = true
			return w
		},
		"from plain kubeadm, with a pool": func(t *testing.T) *world {
			w := byKubeadm(t, 1, 1, "").withPool()
			w.options.Bootstrap, w.members = true, []string{"10.0.2.1"}
			w.Machine("general/10.0.2.1", "10.0.2.1")
			return w
		},
		"with etcd hosts": func(t *testing.T) *world {
			w := emptyWorld(t, 1, 1)
			w.add(w.settings.EtcdNodes, "etcd", "10.0.3.", 1)
			return w.settle()
		},
		"under Kubespray": func(t *testing.T) *world {
			w := emptyWorld(t, 2, 1).ownKeys()
			w.settings.Layout, w.options.Bootstrap, w.Founding = "kubespray", true, "controlPlaneEndpoint: api.example.com:6443\n"
			w.apply()
			w.Kubespray()
			w.life = 100 * day
			return w
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := start(t)
			accountKey := func() string {
				return change.KeyID(fixture.Must(pki.ParseKey(w.Nodes["cp-1"].Read(fixture.Must(layout.Lookup(w.settings.Layout, layout.Node{})).AccountKey.Path))).Public())
			}
			before, key := w.privateKeys(), accountKey()
			w.settings.KeysOnNodes = true
			w.apply()
			for path, content := range w.privateKeys() {
				if content == before[path] && !strings.HasSuffix(path, "sa.key") && !strings.HasSuffix(path, "ca.key") && !strings.Contains(path, "/var/lib/kubelet") && !strings.HasSuffix(path, "super-admin.conf") {
					t.Errorf("%s has stayed", path)
				}
			}
			fixture.Equal(t, "the service-account key", accountKey(), key)
			// CA keys that the nodes hold cannot be in a store, and the older ones leave the module at finish.
			if w.step = finish; w.settings.DeliverCAKeys {
				w.isRefused("the control planes hold the key of cluster/0", `phase = "trust" } first`)
				w.rotate(trust)
			}
			w.rotate(finish)
			fixture.Differs(t, "the service-account key", accountKey(), key)
		})
	}
}
