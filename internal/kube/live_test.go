package kube_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/token"
	"github.com/k8spki/terraform-provider-k8spki/internal/yamldoc"
)

const system = "/api/v1/namespaces/kube-system"

func TestTheClustersOwnObjectsOnARealAPIServer(t *testing.T) {
	cluster := kubetest.Start(t, controlplane.Etcd, controlplane.APIServer, controlplane.ControllerManager)
	for name, test := range map[string]func(*testing.T, *kubetest.Cluster){
		"ConfigMaps": testConfigMaps, "Nodes": testNodes, "endpoint": testEndpoint, "trust": testTrust, "pool tokens": testPoolTokens, "token Secrets": testTokenSecrets,
	} {
		t.Run(name, func(t *testing.T) { test(t, cluster) })
	}
}

func data(t *testing.T, c *kube.Client, name string) map[string]string {
	t.Helper()
	m, _, err := c.ReadConfigMap(t.Context(), kube.SystemNamespace, name)
	fixture.OK(t, err)
	return m.Data
}

func testConfigMaps(t *testing.T, cluster *kubetest.Cluster) {
	c, ctx := cluster.Client(), t.Context()
	fixture.OK(t, c.PutConfigMap(ctx, kube.SystemNamespace, "shared", map[string]string{"count": "x", "old": "x"}))
	raced := false
	fixture.OK(t, c.EditConfigMap(ctx, kube.SystemNamespace, "shared", func(m *kube.ConfigMap) error {
		if !raced {
			raced = true
			fixture.OK(t, c.PutConfigMap(ctx, kube.SystemNamespace, "shared", map[string]string{"count": "xx"}))
		}
		m.Data["count"] += "x"
		delete(m.Data, "old")
		return nil
	}))
	fixture.Equal(t, "the data", data(t, c, "shared"), map[string]string{"count": "xxx"})

	move := func(config kube.ClusterConfiguration) error { config.SetEndpoint("new:6443"); return nil }
	fixture.OK(t, c.EditKubeadmConfig(ctx, move))
	fixture.OK(t, c.PutConfigMap(ctx, kube.SystemNamespace, "kubeadm-config", map[string]string{"ClusterConfiguration": "- a list"}))
	fixture.Refused(t, c.EditKubeadmConfig(ctx, move), "its ClusterConfiguration is not a YAML mapping", "kubectl -n kube-system edit configmap kubeadm-config")
	fixture.OK(t, c.PutConfigMap(ctx, kube.SystemNamespace, "kubeadm-config", map[string]string{"ClusterConfiguration": "clusterName: a"}))
	fixture.OK(t, c.EditKubeadmConfig(ctx, move))
	config, _, err := c.KubeadmConfig(ctx)
	fixture.OK(t, err)
	fixture.Equal(t, "the endpoint", config.Endpoint(), "new:6443")
}

func testNodes(t *testing.T, cluster *kubetest.Cluster) {
	c, ctx := cluster.Client(), t.Context()
	cluster.Create("/api/v1/nodes", `{metadata: {name: w-1, labels: {theirs: a, old: b}}, spec: {taints: [{key: theirs, effect: NoSchedule}]},
 status: {nodeInfo: {machineID: abc}, conditions: [{type: Ready, status: "True"}]}}`)
	ours := kube.Taint{Key: "ours", Value: "x", Effect: "NoExecute"}
	fixture.OK(t, c.EditNode(ctx, "w-1", func(n *kube.Node) {
		delete(n.Labels, "old")
		n.Labels["new"], n.Taints = "", append(n.Taints, ours)
	}))
	node := fixture.Must(c.Nodes(ctx))[0]
	fixture.Equal(t, "the Node", fmt.Sprint(node.Name, " ", node.MachineID, " ", node.Ready, node.Labels), "w-1 abc true map[new: theirs:a]")
	fixture.Equal(t, "the taints", slices.DeleteFunc(node.Taints, func(taint kube.Taint) bool { return strings.HasPrefix(taint.Key, "node.") }),
		[]kube.Taint{{Key: "theirs", Effect: "NoSchedule"}, ours})
	fixture.OK(t, errors.Join(c.DeleteNode(ctx, "w-1"), c.DeleteNode(ctx, "w-1")))
	_, found, err := c.Node(ctx, "w-1")
	fixture.Equal(t, "the Node afterwards", fmt.Sprint(found, err), "false <nil>")
}

func testEndpoint(t *testing.T, cluster *kubetest.Cluster) {
	c, ctx := cluster.Client(), t.Context()
	fixture.OK(t, c.PutConfigMap(ctx, "kube-public", "cluster-info", map[string]string{"kubeconfig": "    certificate-authority-data: AAAA\n    server: https://old:6443\n"}))
	fixture.OK(t, c.PutConfigMap(ctx, kube.SystemNamespace, "kube-proxy", map[string]string{"kubeconfig.conf": "    server: https://old:6443\n", "config.conf": "mode: \"\"\n"}))
	cluster.Create("/apis/apps/v1/namespaces/kube-system/daemonsets", `{metadata: {name: kube-proxy}, spec: {selector: {matchLabels: {a: b}},
 template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {none: none}, containers: [{name: a, image: a}]}}}}`)
	publish := func(what, server string, edit func(*yamldoc.Document) error, want bool) {
		t.Helper()
		restarted, err := c.PublishKubeProxy(ctx, kube.Proxy{Server: server, Trust: cluster.Trust(), Edit: edit})
		fixture.OK(t, errors.Join(err, c.PublishClusterInfo(ctx, kube.ClusterInfo{Server: server, Trust: cluster.Trust()})))
		fixture.Equal(t, "a restart for "+what, restarted, want)
	}
	ipvs := func(d *yamldoc.Document) error { yamldoc.SetField(d, "ipvs", "mode"); return nil }
	publish("no endpoint", "", nil, false)
	publish("a new endpoint", "https://[fd00::1]:443", nil, true)
	publish("a new setting", "https://[fd00::1]:443", ipvs, true)
	publish("the same again", "https://[fd00::1]:443", ipvs, false)
	fixture.Equal(t, "kube-proxy's files", data(t, c, "kube-proxy"), map[string]string{"kubeconfig.conf": "    server: https://[fd00::1]:443\n", "config.conf": "mode: ipvs\n"})
	info := fixture.Must(c.ClusterInfo(ctx))
	fixture.Equal(t, "cluster-info", info.Server+info.Trust.PEM(), "https://[fd00::1]:443"+cluster.Trust().PEM())

	fixture.OK(t, c.PutConfigMap(ctx, kube.SystemNamespace, "kube-proxy", map[string]string{"kubeconfig.conf": "server: https://localhost:6443"}))
	publish("a server of the user's", "https://other:443", nil, false)

	var warnings []string
	c.Warn, c.Clock.Now = func(text string) { warnings = append(warnings, text) }, func() time.Time { return time.Now().AddDate(20, 0, 0) }
	publish("an expired CA", "https://other:443", nil, true)
	fixture.OK(t, c.AwaitKubeProxy(ctx))
	fixture.Equal(t, "the warnings", len(warnings), 1)
	fixture.Says(t, warnings[0], "The cluster's CA had expired")
}

func testTrust(t *testing.T, cluster *kubetest.Cluster) {
	c, ctx, other := cluster.Client(), t.Context(), fixture.CA("other").Certs
	fixture.OK(t, c.AwaitRootCAs(ctx, cluster.Trust()))

	const name = "extension-apiserver-authentication"
	fixture.OK(t, c.PutConfigMap(ctx, kube.SystemNamespace, name, map[string]string{"client-ca-file": other.PEM() + cluster.Trust().PEM()}))
	fixture.OK(t, c.PruneAuthentication(ctx, cluster.Trust(), cluster.CAs[profile.FrontProxyCA].Certs))
	fixture.Equal(t, "the client CAs", data(t, c, name)["client-ca-file"], cluster.Trust().PEM())

	cluster.Await(func() error {
		if data(t, c, kube.RootCAConfigMap) == nil {
			return errors.New("kube-system has no CAs")
		}
		return nil
	})
	c.Timeout = 0
	fixture.Refused(t, c.AwaitRootCAs(ctx, other), "does not hold the trusted CAs in the namespaces", "kube-system")
}

func testPoolTokens(t *testing.T, cluster *kubetest.Cluster) {
	c, ctx := cluster.Client(), t.Context()
	cluster.Create(system+"/secrets", `{metadata: {name: bootstrap-token-theirs}}`)
	first, second := token.NewBootstrap(), token.NewBootstrap()
	for _, current := range []token.Bootstrap{first, second, second} {
		fixture.OK(t, c.PublishPoolTokens(ctx, []map[string]string{current.SecretData(time.Now().Add(time.Hour), nil, "")}))
	}
	names := fixture.Must(kube.Collect(ctx, c, kube.Query{Path: system + "/secrets", MetadataOnly: true}, func(o kube.Object) (string, bool) { return o.Metadata.Name, true }))
	fixture.Equal(t, "the Secrets", names, slices.Sorted(slices.Values([]string{second.SecretName(), "bootstrap-token-theirs"})))
}

func testTokenSecrets(t *testing.T, cluster *kubetest.Cluster) {
	c, ctx := cluster.Client(), t.Context()
	old := base64.RawURLEncoding.EncodeToString([]byte(`{"kid":"old"}`)) + ".claims.signature"
	for _, namespace := range []string{"ci", "stuck"} {
		cluster.Create("/api/v1/namespaces", `{metadata: {name: `+namespace+`}, spec: {finalizers: [example.com/never]}}`)
		cluster.Create("/api/v1/namespaces/"+namespace+"/serviceaccounts", `{metadata: {name: deploy}}`)
		cluster.Create("/api/v1/namespaces/"+namespace+"/secrets", `{metadata: {name: deploy, finalizers: [example.com/never], annotations: {kubernetes.io/service-account.name: deploy}},
 type: kubernetes.io/service-account-token, stringData: {token: `+old+`}}`)
	}
	fixture.OK(t, c.Delete(ctx, "/api/v1/namespaces/stuck"))
	fixture.Equal(t, "the deleted namespaces", fixture.Must(c.DeletedNamespaces(ctx)), map[string]bool{"stuck": true})

	var warnings []string
	c.Warn = func(text string) { warnings = append(warnings, text) }
	signer, _, err := token.Publish(fixture.RSAKey().Public())
	fixture.OK(t, err)
	fixture.OK(t, c.ResignTokenSecrets(ctx, kube.Signing{KeyIDs: []string{"old", signer}, SignerUnchanged: true, Trust: cluster.Trust()}))
	fixture.Equal(t, "the warnings while the old key signs", warnings, nil)
	fixture.OK(t, c.ResignTokenSecrets(ctx, kube.Signing{KeyIDs: []string{signer, "old"}, Trust: cluster.Trust()}))
	fixture.Says(t, strings.Join(warnings, " "), "until the rotation ends: ci/deploy.")
	secret, _, err := kube.Get[struct{ Data map[string][]byte }](ctx, c, "/api/v1/namespaces/ci/secrets/deploy")
	fixture.OK(t, err)
	fixture.Differs(t, "the token", string(secret.Data["token"]), old)
}
