//go:build linux

package workload_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/kubetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

const (
	// trip stands for the SSH session and the curl that each request costs on a node.
	trip     = 100 * time.Millisecond
	replicas = 10
)

// BenchmarkPlan reads and decides on a real API server, which has Deployments of ten pods. Memory is
// the peak of this whole process, as Linux counts it.
func BenchmarkPlan(b *testing.B) {
	cluster := kubetest.Start(b, controlplane.Etcd, controlplane.APIServer)
	cluster.Create("/api/v1/namespaces/default/serviceaccounts", "{metadata: {name: default}}")
	made := 0
	for _, pods := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(pods, "-pods"), func(b *testing.B) {
			var makers errgroup.Group
			makers.SetLimit(8)
			for ; made < pods/replicas; made++ {
				name := fmt.Sprint("app-", made)
				makers.Go(func() error { return addDeployment(b.Context(), cluster.Client(), name) })
			}
			fixture.OK(b, makers.Wait())
			measurePlan(b, cluster, pods)
		})
	}
}

func measurePlan(b *testing.B, cluster *kubetest.Cluster, pods int) {
	c, requests, received := cluster.Client(), 0, 0
	c.Servers = func() []kube.Server {
		return []kube.Server{{Send: func(ctx context.Context, request kube.Request) (kube.Response, error) {
			time.Sleep(trip)
			answer, err := cluster.Send(ctx, request)
			requests, received = requests+1, received+len(answer.Body)
			return answer, err
		}}}
	}
	peak, cpuBefore := fixture.WatchMemory(b), cpuTime()
	for b.Loop() {
		state, err := workload.Observe(b.Context(), c)
		fixture.OK(b, err)
		text := workload.Decide(state, workload.Wanted{Mode: workload.RestartMode}).Text()
		fixture.Says(b, text, "These workloads restart", fmt.Sprintf("and %d more.", pods/replicas-30))
	}
	b.ReportMetric((cpuTime()-cpuBefore).Seconds()/float64(b.N), "cpu-s")
	b.ReportMetric(peak(), "peak-MiB")
	b.ReportMetric(float64(requests/b.N), "requests")
	b.ReportMetric(float64(received/b.N)/(1<<20), "MiB-read")
	if took := b.Elapsed() / time.Duration(b.N); took > 30*time.Second || peak() > 200 {
		b.Errorf("a plan took %s for %d requests, and %.0f MiB; want under 30s and 200 MiB", took, requests/b.N, peak())
	}
}

// cpuTime is this process's own, which other work on the machine does not stretch.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for another argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// addDeployment does the controller manager's work too. Each pod is some 9 KB of JSON, and each Deployment has two earlier revisions.
func addDeployment(ctx context.Context, c *kube.Client, name string) error {
	var variables []string
	for i := range 25 {
		variables = append(variables, fmt.Sprintf("{name: SETTING_%d, value: %s}", i, strings.Repeat("x", 60)))
	}
	container := "image: registry.example.com/app, env: [" + strings.Join(variables, ",") + "]"
	labels, spec := "{app: "+name+"}", "containers: [{name: app, "+container+"}, {name: sidecar, "+container+"}]"
	controller := func(count int) string {
		return fmt.Sprintf("replicas: %d, selector: {matchLabels: %s}, template: {metadata: {labels: %[2]s}, spec: {%s}}", count, labels, spec)
	}
	var failed error
	// create returns a reference to the new object, for those that it owns.
	create := func(path, kind, name, owner, spec string) string {
		body := fixture.Must(yaml.YAMLToJSON(fmt.Appendf(nil, "{metadata: {name: %s, labels: %s, ownerReferences: [%s]}, spec: {%s}}", name, labels, owner, spec)))
		answer, err := c.Do(ctx, kube.Request{Method: "POST", Path: path, Body: string(body), ContentType: kube.JSON})
		var object kube.Object
		failed = cmp.Or(failed, err, json.Unmarshal([]byte(answer.Body), &object))
		return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, name: %s, uid: %q, controller: true}", kind, name, object.Metadata.UID)
	}
	const apps = "/apis/apps/v1/namespaces/default/"
	deployment, set := create(apps+"deployments", "Deployment", name, "", controller(replicas)), ""
	for revision, count := range []int{0, 0, replicas} {
		set = create(apps+"replicasets", "ReplicaSet", fmt.Sprint(name, "-", revision), deployment, controller(count))
	}
	for i := range replicas {
		create("/api/v1/namespaces/default/pods", "Pod", fmt.Sprint(name, "-", i), set, "nodeName: w-1, "+spec)
	}
	_, err := c.Patch(ctx, apps+"deployments/"+name+"/status",
		fmt.Sprintf(`{"status":{"observedGeneration":1,"replicas":%d,"updatedReplicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d}}`, replicas))
	return cmp.Or(failed, err)
}
