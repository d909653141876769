package rollout

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
)

// thisMachine runs scripts here, with a control plane's directory for their root.
type thisMachine struct {
	root    string
	answers *strings.Builder
}

func (m thisMachine) Run(ctx context.Context, _ Target, script string) (Result, error) {
	var stdout, stderr strings.Builder
	sh := exec.CommandContext(ctx, "sh")
	sh.Env, sh.Stdin, sh.Stdout, sh.Stderr = []string{"PATH=" + os.Getenv("PATH"), "K8SPKI_ROOT=" + m.root}, strings.NewReader(script), &stdout, &stderr
	if err := sh.Run(); sh.ProcessState == nil {
		return Result{}, err
	}
	if m.answers != nil {
		m.answers.WriteString(stdout.String())
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: sh.ProcessState.ExitCode()}, nil
}

// liveEncryption is a real API server and etcd on loopback, whose file has a key that it writes with from the start.
type liveEncryption struct {
	*kubetest.Cluster
	run  *run
	plan *encryptionRun
}

func startEncrypted(t testing.TB, answers *strings.Builder, resources ...string) liveEncryption {
	wanted := encryption.Wanted{Key: fixture.Must(encryption.NewKey(encryption.AESCBC, strings.Repeat("A", 43))), Resources: resources}
	plan := fixture.Must(encryption.NewPlan(wanted, []encryption.Config{{}}))
	c := kubetest.StartWith(t, func(n *controlplane.Node) {
		fixture.OK(t, os.WriteFile(n.Path("/encryption.yaml"), []byte(plan.At(encryption.Writing, encryption.Config{}).Text()), 0o600))
		n.APIArgs = []string{"--encryption-provider-config=" + n.Path("/encryption.yaml")}
	}, controlplane.Etcd, controlplane.APIServer)
	address := fixture.Must(url.Parse(c.Node.Server()))
	flags := node.Flags{{Name: "bind-address", Value: address.Hostname()}, {Name: "secure-port", Value: address.Port()}, {Name: "etcd-servers", Value: c.Node.EtcdURL()}}
	for name, value := range c.Node.Flags[controlplane.APIServer] {
		flags = append(flags, node.Flag{Name: name, Value: value})
	}
	// Nothing has bound kubeadm's group of administrators to a role here.
	fixture.OK(t, os.WriteFile(c.Node.Path(node.AdminKubeconfig), []byte(c.CAs.Kubeconfig("super-admin").Raw), 0o600))
	host := &machine{name: "cp-1", state: &node.State{Layout: layout.Kubeadm(), Services: map[layout.Component]*node.Service{layout.APIServer: {Name: layout.APIServer, Flags: flags}}}}
	r := &run{goal: &goal{}, api: c.Client(), clock: poll.Clock{Now: time.Now}, env: Env{Transport: thisMachine{c.Node.Root, answers}}}
	r.Timeout, r.Encryption.Value = 5*time.Minute, &wanted
	return liveEncryption{c, r, &encryptionRun{Plan: plan, targets: []*machine{host}}}
}

// putPlain writes an object straight into etcd, as a server without the key would have.
func (l liveEncryption) putPlain(ctx context.Context, etcd *http.Client, key, object string) error {
	body := fixture.Must(json.Marshal(map[string][]byte{"key": []byte(key), "value": []byte(object)}))
	_, err := kubetest.Send(ctx, etcd, l.Node.EtcdURL(), kube.Request{Method: "POST", Path: "/v3/kv/put", Body: string(body)})
	return err
}

func (l liveEncryption) addSecrets(t testing.TB, prefix string, count int) {
	var writers errgroup.Group
	writers.SetLimit(16)
	etcd := l.HTTP(profile.EtcdCA, "etcd-peer")
	for i := range count {
		name := fmt.Sprint(prefix, i)
		writers.Go(func() error {
			return l.putPlain(t.Context(), etcd, "/registry/secrets/default/"+name, fmt.Sprintf(
				`{"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": {"name": %q, "namespace": "default", "uid": %[1]q}, "data": {"text": "dG9wIHNlY3JldCEh"}}`, name))
		})
	}
	fixture.OK(t, writers.Wait())
}

func TestEveryObjectInARealEtcdIsWrittenAgain(t *testing.T) {
	t.Parallel()
	var answers strings.Builder
	l, ctx := startEncrypted(t, &answers, "secrets", "widgets.example.com"), t.Context()
	fixture.Refused(t, l.run.findResources(ctx, l.plan), `the cluster has no resource "widgets.example.com"`)
	l.Create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Cluster,
		names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	l.Await(func() error { return l.run.findResources(ctx, l.plan) })
	etcd := l.HTTP(profile.EtcdCA, "etcd-peer")
	fixture.OK(t, l.putPlain(ctx, etcd, "/registry/example.com/widgets/one", `{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "one", "uid": "one"}}`))
	l.addSecrets(t, "early-", node.StoredPage+1)

	fixture.OK(t, l.run.rewriteAll(ctx, l.plan))
	var stored struct{ KVs []struct{ Key, Value []byte } }
	all := fixture.Must(kubetest.Send(ctx, etcd, l.Node.EtcdURL(), kube.Request{Method: "POST", Path: "/v3/kv/range", Body: `{"key": "AA==", "range_end": "AA=="}`}))
	fixture.OK(t, json.Unmarshal([]byte(all.Body), &stored))
	encrypted := 0
	for _, pair := range stored.KVs {
		if bytes.HasPrefix(pair.Value, []byte("k8s:enc:aescbc:v1:k8spki-")) {
			encrypted++
		}
	}
	fixture.Equal(t, "the encrypted objects", encrypted, node.StoredPage+2)
	fixture.Omits(t, answers.String(), "dG9wIHNlY3JldCEh", "top secret", base64.StdEncoding.EncodeToString([]byte(`{"apiVersion"`))[:16])

	fixture.OK(t, l.putPlain(ctx, etcd, "/registry/secrets/default/lost", "k8s:enc:aescbc:v1:other:data"))
	fixture.Refused(t, l.run.rewriteAll(ctx, l.plan), "1 secrets are not yet under the aescbc key", "default/lost", "status 500")
}

// BenchmarkRewrite counts the peak memory of this whole process, as Linux does.
func BenchmarkRewrite(b *testing.B) {
	for _, count := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(count, "-secrets"), func(b *testing.B) {
			l := startEncrypted(b, nil, "secrets")
			fixture.OK(b, l.run.findResources(b.Context(), l.plan))
			for b.Loop() {
				b.StopTimer()
				l.addSecrets(b, "secret-", count)
				peak := fixture.WatchMemory(b)
				b.StartTimer()
				fixture.OK(b, l.run.rewriteAll(b.Context(), l.plan))
				b.ReportMetric(peak(), "peak-MiB")
			}
		})
	}
}
