package rollout_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fakecluster"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
)

const (
	clusterInfo = "kube-public/cluster-info"
	kubeProxy   = "kube-system/kube-proxy"
)

func (w *world) kubeadmConfig() string {
	return w.ConfigMap(fakecluster.KubeadmConfig)["ClusterConfiguration"]
}

func TestARotationKeepsTheClustersObjectsInStep(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 0)
	const secret = "/api/v1/namespaces/default/secrets/deploy"
	w.Put(secret, `{"type": "`+fakecluster.TokenType+`"}`)
	w.Get(secret)
	w.ConfigMap(fakecluster.Authentication)
	for _, want := range []struct{ step, authentication, key int }{{trust, trust, 0}, {sign, trust, 1}, {finish, finish, 1}} {
		w.rotate(want.step)
		fixture.Says(t, w.ConfigMap(clusterInfo)["kubeconfig"], "data: "+encode(w.trustedPEM(want.step))+" server")
		fixture.Equal(t, "the token", w.Secret("default/deploy")["token"], fakecluster.Token(w.generation(want.key).tokenKey.PEM()))
		authentication := w.ConfigMap(fakecluster.Authentication)
		fixture.Equal(t, "the client CAs", authentication["client-ca-file"], w.trustedPEM(want.authentication))
		fixture.Equal(t, "the proxy's CAs", authentication["requestheader-client-ca-file"], w.trusted(want.authentication, profile.FrontProxyCA).PEM())
	}
}

func TestANewEndpointReachesTheClustersObjects(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 1)
	w.Balancer = append(w.Balancer, "[fd00::1]:443")
	w.settings.Endpoint.Value, w.settings.ExtraSANs.Value = "[fd00::1]:443", []string{"api.example.com"}
	w.apply()
	fixture.Says(t, w.ConfigMap(clusterInfo)["kubeconfig"], "server: https://[fd00::1]:443")
	fixture.Says(t, w.ConfigMap(kubeProxy)["kubeconfig.conf"], "server: https://[fd00::1]:443")
	fixture.Says(t, w.kubeadmConfig(), "controlPlaneEndpoint: '[fd00::1]:443'")
	fixture.Says(t, strings.Join(w.changes(), "\n"), "PATCH /apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy")

	// A server that the user chose stays.
	w.SetConfigMap(kubeProxy, "kubeconfig.conf", "server: https://localhost:6443")
	w.settings.Endpoint.Value, w.settings.ExtraSANs.Value = "api.example.com", []string{"fd00::1"}
	w.apply()
	fixture.Omits(t, strings.Join(w.changes(), "\n"), "kube-proxy")
}

func TestAnEndpointThatLeadsNowhereReachesNoKubeconfig(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 1)
	w.settings.ExtraSANs.Value = []string{"api.example.com"}
	for endpoint, cause := range map[string]string{
		"api.exmaple.com":     "the name does not resolve",
		"api.example.com:443": "the connection is refused",
		"10.0.1.1:10250":      "what answers shows another certificate",
	} {
		w.settings.Endpoint.Value = endpoint
		w.isRefused("cp-1", "w-1", "https://"+endpoint, cause, "Correct endpoint")
	}
	w.settings.Endpoint.Value, w.Balancer = "lb.example.com", append(w.Balancer, "lb.example.com:6443")
	w.apply()
	w.Balancer = w.Balancer[1:]
	fixture.OK(t, w.Works())
}

func TestTheOldEndpointsNameStaysWhileNodesUseIt(t *testing.T) {
	t.Parallel()
	w := settled(t, 2, 1)
	w.settings.Endpoint.Value, w.Balancer = "lb.example.com", append(w.Balancer, "lb.example.com:6443")
	w.isRefused("would lose the name api.example.com", `extra_sans = ["api.example.com"]`)
	w.settings.ExtraSANs.Value = []string{"api.example.com"}
	w.apply()
	// We issued it, and nothing uses it any more.
	w.settings.ExtraSANs.Value = nil
	w.apply()
}

func TestKubeadmsConfigurationKeepsWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	const head = "controlPlaneEndpoint: api.example.com:6443\n"
	const names = "apiServer:\n  certSANs:\n    - '*.example.com'\n"
	w := emptyWorld(t, 1, 0)
	w.settings.ExtraSANs.Value, w.settings.DeliverCAKeys = []string{"*.example.com"}, true
	w.settle()
	for name, test := range map[string]struct{ have, want string }{
		"plain kubeadm": {
			head + "apiServer: {}\ncontrollerManager: {}\ndns: {disabled: true}\n",
			head + names + "controllerManager:\n  extraArgs:\n    - name: cluster-signing-cert-file\n      value: /etc/kubernetes/pki/ca-signing.crt\ndns: {disabled: true}\n",
		},
		"v1beta3, founded without the key": {
			head + "apiVersion: kubeadm.k8s.io/v1beta3\ncontrollerManager:\n  extraArgs:\n    cluster-signing-key-file: \"\"\n",
			head + "apiVersion: kubeadm.k8s.io/v1beta3\ncontrollerManager:\n  extraArgs:\n    cluster-signing-cert-file: /etc/kubernetes/pki/ca-signing.crt\n    cluster-signing-key-file: /etc/kubernetes/pki/ca.key\n" + names,
		},
		"a signer of the user's": {
			head + names + "controllerManager: {extraArgs: [{name: cluster-signing-cert-file, value: /own.crt}]}\n",
			head + names + "controllerManager: {extraArgs: [{name: cluster-signing-cert-file, value: /own.crt}]}\n",
		},
	} {
		w.SetConfigMap(fakecluster.KubeadmConfig, "ClusterConfiguration", test.have)
		w.state.Published = ""
		w.apply()
		fixture.Equal(t, name, w.kubeadmConfig(), test.want)
	}
}

func TestAPoolsTokenIsValidAndItsLastIsRevoked(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withPool().settle()
	const secrets = "/api/v1/namespaces/kube-system/secrets"
	w.Put(secrets+"/bootstrap-token-theirs", "{}")
	w.scaleUp("10.0.3.1")
	w.members = []string{" 10.0.3.1", "10.0.3.1"}
	w.apply()
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"general/10.0.3.1"})

	w.pools["general"] = token.NewBootstrap()
	w.apply()
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"general/10.0.3.1"})
	fixture.Equal(t, "the Secrets", w.List(secrets), slices.Sorted(slices.Values([]string{path.Join(secrets, w.pools["general"].SecretName()), secrets + "/bootstrap-token-theirs"})))
	w.scaleUp("10.0.3.2")
}

func TestAMachineThatWasRebuiltWithoutATriggerIsVisited(t *testing.T) {
	t.Parallel()
	w := settled(t, 1, 2)
	first := w.userData("w-1")
	w.renewals[""]++
	w.apply()

	// The VM ignores changes of its user-data, and comes back with the first.
	w.rebuild("w-1").Boot(first)
	w.renewals["cp-1"]++
	fixture.Equal(t, "the restarts in the plan", restartsIn(w.preview().Summary)["w-1"], "kubelet")
	w.apply()
	fixture.Equal(t, "the nodes served", w.Deliveries(), []string{"cp-1", "w-1"})

	// One that has another host key, or no files, stops the rollout before it changes anything.
	w.rebuild("w-2")
	w.renewals["cp-1"]++
	w.isRefused("node w-2", "set bootstrap = true")
	w.options.Bootstrap = true
	w.apply()
	fixture.Equal(t, "the joins", w.joins(), []string{"join w-2"})
}

func TestACARenewalIsRefusedWhileAPoolsMemberIsNotListed(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, 1, 0).withPool().settle()
	w.scaleUp("10.0.3.1")
	missed := w.scaleUp("10.0.3.2")
	w.members = []string{"10.0.3.1"}
	w.apply()

	w.renewCA()
	said := w.isRefused("the Node "+missed.Name, "pool_addresses", `accept = ["node:`+missed.Name+`"]`)
	fixture.Omits(t, said, "10-0-3-1")
	w.members = append(w.members, "10.0.3.2")
	w.apply()
	fixture.Equal(t, "the CA on the member", missed.Read(pkiDir+"ca.crt"), w.trustedPEM(0))
	fixture.Says(t, missed.Loaded("kubelet", kubeletConf), encode(w.trustedPEM(0)))
}
