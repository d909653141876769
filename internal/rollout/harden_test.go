package rollout_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/cluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kubeconfig"
	"github.com/k8spki/terraform-provider-k8spki/internal/revocation"
	"github.com/k8spki/terraform-provider-k8spki/internal/rollout"
)

func (w *world) encrypts(fill byte, retain *int) (head string) {
	key := fixture.Must(encryption.NewKey(encryption.Secretbox, encode(strings.Repeat(string(rune(fill)), 32))))
	w.options.Encryption.Value = &encryption.Wanted{Key: key, Resources: []string{"secrets"}, Retain: retain}
	return "k8s:enc:secretbox:v1:" + key.Name + ":"
}

func (w *world) hasSecretsUnder(head string) {
	w.t.Helper()
	fixture.Equal(w.t, "how the Secrets are stored", input.Set(append(slices.Collect(maps.Values(w.StoredSecrets())), head)), input.Set([]string{head}))
	fixture.OK(w.t, w.SecretsReadable())
}

// runsMinor gives the API servers' images a version.
func (w *world) runsMinor(minor int) *world {
	for name := range w.settings.ControlPlanes {
		n, path := w.Nodes[name], "/etc/kubernetes/manifests/kube-apiserver.yaml"
		n.Write(path, regexp.MustCompile(`image: .*`).ReplaceAllString(n.Read(path), fmt.Sprintf("image: registry.k8s.io/kube-apiserver:v1.%d.1", minor)))
	}
	fixture.OK(w.t, w.Works())
	w.Events()
	return w
}

func TestSecretsStayReadableWhereverAnApplyStops(t *testing.T) {
	t.Parallel()
	for minor, restarts := range map[int]int{31: 4, 34: 0} {
		t.Run(fmt.Sprint("1.", minor), func(t *testing.T) {
			t.Parallel()
			w := settled(t, 2, 0).runsMinor(minor)
			w.Put("/api/v1/namespaces/default/secrets/early", "{}")
			head := w.encrypts('a', nil)
			fixture.Says(t, w.preview().Summary, "etcd will hold all secrets under the secretbox key k8spki-", "kube-apiserver restarts on cp-1, cp-2, one at a time")

			// Each apply gets one change further, and then is killed without a write to its state.
			for saved, done := w.state, false; !done; {
				changes := 0
				w.Intercept = func(_ *fakecluster.Node, script fakecluster.Script) (*rollout.Result, error) {
					fixture.OK(t, w.SecretsReadable())
					if script.Name == "apply" || script.Name == "rewrite" {
						if changes++; changes > 1 {
							return nil, errors.New("killed")
						}
					}
					return nil, nil
				}
				_, err := w.try(t.Context())
				if done = err == nil; !done {
					fixture.Refused(t, err, "killed")
					w.state = saved
				}
			}
			w.Intercept = nil
			w.hasSecretsUnder(head)
			fixture.Says(t, w.ConfigMap(fakecluster.KubeadmConfig)["ClusterConfiguration"], "encryption-provider-config")

			w.Events()
			head = w.encrypts('b', nil)
			w.InterceptAPI = func(request fakecluster.Request) *fakecluster.Response {
				if request.Method == "PATCH" && strings.HasSuffix(request.URL.Path, "/early") {
					return &fakecluster.Response{Status: 400, Body: `{"message": "admission webhook guard denied the request"}`}
				}
				return nil
			}
			w.fails("1 secrets are not yet under", "default/early", "admission webhook guard denied")
			fixture.Equal(t, "the restarts for a second key", len(w.restarts()), restarts)
			w.InterceptAPI = nil
			w.apply()
			w.hasSecretsUnder(head)

			w.options.Encryption.Value = nil
			w.apply()
			w.hasSecretsUnder("")
			fixture.Omits(t, w.ConfigMap(fakecluster.KubeadmConfig)["ClusterConfiguration"]+w.Nodes["cp-2"].Read("/etc/kubernetes/manifests/kube-apiserver.yaml"), "encryption")
			fixture.Says(t, w.Nodes["cp-2"].Read(pkiDir+"k8spki-encryption.yaml"), encode(strings.Repeat("a", 32)), encode(strings.Repeat("b", 32)))

			head = w.encrypts('c', new(1))
			w.apply()
			w.hasSecretsUnder(head)
			fixture.Says(t, w.Nodes["cp-2"].Read(pkiDir+"k8spki-encryption.yaml"), encode(strings.Repeat("b", 32)))
			fixture.Omits(t, w.Nodes["cp-2"].Read(pkiDir+"k8spki-encryption.yaml"), encode(strings.Repeat("a", 32)))
		})
	}
}

func TestALaterControlPlaneGetsTheFilesBeforeItJoins(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 0).runsMinor(34)
	head := w.encrypts('a', nil)
	w.options.Revocation.Value, w.options.Bootstrap = &revocation.Wanted{Users: []string{"zoe"}}, true
	fixture.Says(t, strings.Join(w.preview().Warnings, "\n"), "The only API server restarts")
	w.apply()
	w.add(w.settings.ControlPlanes, "later", "10.0.4.", 1)
	w.apply()
	w.hasSecretsUnder(head)
	fixture.Says(t, w.Nodes["later-1"].Read("/etc/kubernetes/manifests/kube-apiserver.yaml"), "--authorization-config=", "--encryption-provider-config=")

	w.Put("/api/v1/nodes/unknown", `{"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}`)
	w.encrypts('b', nil)
	w.isRefused("the Node unknown, which is a control plane, whose API server would not follow secrets_encryption")
}

func TestANodeThatLeavesIsRevokedAndItsNameCanReturn(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 2).runsMinor(31)
	inUse := revocation.Fingerprint(fixture.Must(kubeconfig.Parse(w.Nodes["w-1"].Read(kubeletConf))).Chain[0])
	w.options.Revocation.Value = &revocation.Wanted{Certificates: []string{inUse}}
	w.isRefused("cp-1: its API server's image is not tagged 1.32 or later", "node w-1 (10.0.1.1): revocation names the credential in "+kubeletConf)
	w.runsMinor(34).options.Revocation.Value = &revocation.Wanted{Users: []string{"system:node:w-1"}}
	w.isRefused("take it out of the module instead")
	w.options.Revocation.Value = &revocation.Wanted{}
	w.apply()
	fixture.Equal(t, "the restarts", w.restarts(), []string{"cp-1 kube-apiserver"})

	addresses, old := w.settings.Workers["w-2"], w.Nodes["w-2"].Read(kubeletConf)
	delete(w.settings.Workers, "w-2")
	fixture.Says(t, w.preview().Summary, "refuse the users and nodes [system:node:w-2]", "Nothing restarts for that")
	w.before("apply", "cp-1", func() error { return errors.New("the connection was lost") })
	w.fails("the connection was lost")
	w.Intercept = nil
	_, err := w.try(t.Context())
	fixture.OK(t, err)
	fixture.Refused(t, w.Works(), "kubelet on w-2")
	fixture.Equal(t, "the restarts", w.restarts(), nil)

	// The list outlives the state.
	w.state, w.settings.Workers["w-2"] = rollout.State{}, addresses
	w.renewals["w-2"]++
	w.apply()
	w.Nodes["w-2"].Write(kubeletConf, old)
	w.Nodes["w-2"].Restart("kubelet")
	fixture.Refused(t, w.Works(), "kubelet on w-2")

	w.options.Revocation.Value = nil
	w.apply()
	fixture.Says(t, w.Nodes["cp-1"].Read("/etc/kubernetes/manifests/kube-apiserver.yaml"), "--authorization-mode=Node,RBAC")

	w.Nodes["cp-1"].Edit("/etc/kubernetes/manifests/kube-apiserver.yaml", "Node,RBAC", "Node,RBAC,Webhook")
	w.options.Revocation.Value = &revocation.Wanted{}
	w.isRefused("an authorization file or webhook of its own")
}

func TestKubeletsAreVerifiedOnlyIfAllWouldPass(t *testing.T) {
	t.Parallel()
	w := byKubeadm(t, 1, 2, "")
	addresses := w.settings.Workers["w-2"]
	delete(w.settings.Workers, "w-2")
	w.options.VerifyKubelets.Value = true
	said := w.isRefused("node w-2: with verify_kubelets, logs and exec would fail there: at https://10.0.1.2:10250, its certificate does not verify", "(node:w-2)")
	fixture.Omits(t, said, "w-1")
	w.settings.Workers["w-2"] = cluster.Addresses{input.Known("w-2.example.com")}
	w.isRefused("reaches its kubelet at 10.0.1.2, which its certificate lacks")
	w.settings.Workers["w-2"] = addresses
	w.apply()
	const flag = "kubelet-certificate-authority"
	both := func() string {
		return w.Nodes["cp-1"].Read("/etc/kubernetes/manifests/kube-apiserver.yaml") + w.ConfigMap(fakecluster.KubeadmConfig)["ClusterConfiguration"]
	}
	fixture.Equal(t, "the places of the flag", strings.Count(both(), flag), 2)
	w.options.VerifyKubelets.Value = false
	w.apply()
	fixture.Omits(t, both(), flag)
}
