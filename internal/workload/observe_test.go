package workload_test

import (
	"context"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
	"github.com/k8spki/terraform-provider-k8spki/internal/workload"
)

// observe reads an API that has these items, in YAML, under each resource's name.
func observe(t *testing.T, items map[string]string) []workload.Workload {
	t.Helper()
	send := func(_ context.Context, request kube.Request) (kube.Response, error) {
		collection, _, _ := strings.Cut(request.Path, "?")
		body, err := yaml.YAMLToJSON([]byte("{items: [" + items[path.Base(collection)] + "]}"))
		return kube.Response{Status: 200, Body: string(body), At: since}, err
	}
	state, err := workload.Observe(t.Context(), &kube.Client{Servers: func() []kube.Server { return []kube.Server{{Send: send}} }, Clock: poll.Clock{Now: time.Now}})
	fixture.OK(t, err)
	return state.Workloads
}

func TestWhatIsReadOfAPod(t *testing.T) {
	const annotation = "annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict"
	holds := workload.Pod{HoldsCredentials: true}
	hostPath := func(dir, mount string) string {
		return "volumes: [{name: v, hostPath: {path: " + dir + "}}], containers: [{volumeMounts: [{name: v, " + mount + "}]}]"
	}
	for name, test := range map[string]struct {
		metadata, spec string
		want           workload.Pod
	}{
		"nothing":                 {"", "volumes: [{secret: {secretName: other}}, {configMap: {name: other}}]", workload.Pod{}},
		"a projected token":       {"", "volumes: [{projected: {sources: [{serviceAccountToken: {}}]}}]", holds},
		"a projected Secret":      {"", "volumes: [{projected: {sources: [{secret: {name: token}}]}}]", holds},
		"the CA":                  {"", "volumes: [{configMap: {name: kube-root-ca.crt}}]", holds},
		"the CA in a variable":    {"", "containers: [{env: [{valueFrom: {configMapKeyRef: {name: kube-root-ca.crt}}}]}]", holds},
		"a token Secret":          {"", "volumes: [{secret: {secretName: token}}]", holds},
		"a token in a variable":   {"", "initContainers: [{envFrom: [{secretRef: {name: token}}]}]", holds},
		"the kubelet's config":    {"", hostPath("/etc/kubernetes/kubelet.conf", ""), holds},
		"above the kubelet's PKI": {"", hostPath("/var/lib/kubelet/", ""), holds},
		"the whole node":          {"", hostPath("/", "readOnly: true"), holds},
		"the system's CAs":        {"", hostPath("/etc/ssl/certs", ""), workload.Pod{}},
		"a like name":             {"", hostPath("/etc/kubernetes-notes", ""), workload.Pod{}},
		"data on the node":        {"", hostPath("/srv/db", ""), workload.Pod{NodeData: "/srv/db"}},
		"data that it only reads": {"", hostPath("/srv/db", "readOnly: true"), workload.Pod{}},
		"a network plugin":        {"", "hostNetwork: true, priorityClassName: system-node-critical, " + hostPath("/etc/cni/net.d", ""), workload.Pod{Critical: true, Network: true, InstallsCNI: true}},
		"an emptyDir in memory":   {"", "volumes: [{name: a, emptyDir: {medium: Memory}}]", workload.Pod{Scratch: "a"}},
		"an ephemeral volume":     {"", "volumes: [{name: a, ephemeral: {}}]", workload.Pod{Scratch: "a"}},
		"some volumes given up":   {annotation + "-local-volumes: 'a, b'}", "volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}, {name: c, emptyDir: {}}]", workload.Pod{Scratch: "c"}},
		"all volumes given up":    {annotation + "-local-volumes: v}", hostPath("/srv/db", ""), workload.Pod{}},
		"safe to evict":           {annotation + ": 'true'}", "", workload.Pod{SafeToEvict: true}},
		"not safe to evict":       {annotation + ": 'False'}", "", workload.Pod{NotSafeToEvict: true}},
		"a claim for one node":    {"", "volumes: [{persistentVolumeClaim: {claimName: once}}]", workload.Pod{ExclusiveClaim: "once"}},
		"a claim for many":        {"", "volumes: [{persistentVolumeClaim: {claimName: many}}]", workload.Pod{}},
		"a host port":             {"", "containers: [{ports: [{containerPort: 80}, {hostPort: 80}]}]", workload.Pod{HostPort: true}},
		"a task":                  {"", "restartPolicy: OnFailure, nodeName: w-1", workload.Pod{RunsToEnd: true, Scheduled: true}},
		"in its grace period":     {"deletionTimestamp: '2030-01-01T00:00:30Z'", "", workload.Pod{Ending: true}},
		"a budget":                {"labels: {app: db, tier: a}", "", workload.Pod{Budgets: []workload.Budget{{Name: "db", Forbids: true}, {Name: "tiers", Allowed: 2}}}},
		"another's budget":        {"labels: {app: web, tier: a, canary: x}", "", workload.Pod{}},
	} {
		workloads := observe(t, map[string]string{
			"pods":                   "{metadata: {namespace: a, " + test.metadata + "}, spec: {" + test.spec + "}}",
			"secrets":                "{metadata: {namespace: a, name: token}}, {metadata: {namespace: b, name: other}}",
			"persistentvolumeclaims": "{metadata: {namespace: a, name: once}, spec: {accessModes: [ReadWriteOnce]}}, {metadata: {namespace: a, name: many}, spec: {accessModes: [ReadWriteMany]}}",
			"poddisruptionbudgets": `{metadata: {namespace: a, name: none}}, {metadata: {namespace: b, name: all}, spec: {selector: {}}},
 {metadata: {namespace: a, name: db}, spec: {selector: {matchLabels: {app: db}}}, status: {desiredHealthy: 3, expectedPods: 3}},
 {metadata: {namespace: a, name: tiers}, spec: {selector: {matchExpressions: [{key: tier, operator: In, values: [a]}, {key: canary, operator: DoesNotExist}]}}, status: {disruptionsAllowed: 2}}`,
		})
		fixture.Equal(t, name, workloads[0].Pods, []workload.Pod{test.want})
	}
}

func owned(uid, kind, owner, more string) string {
	return fmt.Sprintf("{metadata: {namespace: a, uid: %s, ownerReferences: [{kind: Other, uid: x}, {kind: %s, name: %s, uid: %[3]s, controller: true}], %s}},", uid, kind, owner, more)
}

func TestPodsGoByTheirOwners(t *testing.T) {
	var got []string
	for _, w := range observe(t, map[string]string{
		"pods": owned("p1", "ReplicaSet", "web-1", "") + owned("p2", "ReplicaSet", "web-2", "") + owned("p3", "ReplicaSet", "canary-1", "") +
			owned("p4", "Job", "backup-1", "") + owned("p5", "StatefulSet", "kruise", "") + owned("p6", "ReplicaSet", "alone", "") +
			owned("p7", "Node", "cp-1", "annotations: {kubernetes.io/config.mirror: x}") + owned("p8", "Job", "lost", "deletionTimestamp: '2029-01-01T00:00:00Z'") +
			"{metadata: {namespace: a, name: bare, uid: p9}}, {metadata: {namespace: deleted, name: bare, uid: p10}}",
		"replicasets": owned("web-1", "Deployment", "web", "") + owned("web-2", "Deployment", "web", "") + owned("canary-1", "Rollout", "canary", "") + "{metadata: {uid: alone}}",
		"jobs":        owned("backup-1", "CronJob", "backup", ""), "deployments": "{metadata: {uid: web}}", "namespaces": "{metadata: {name: deleted}}",
	}) {
		got = append(got, fmt.Sprint(w.ID(), " ", w.Kind, " ", len(w.Pods), w.Controller != nil))
	}
	fixture.Equal(t, "the workloads", got, []string{
		"pod:a/web Deployment 2 true", "pod:a/canary Rollout 1 false", "pod:a/backup CronJob 1 false",
		"pod:a/kruise StatefulSet 1 false", "pod:a/alone ReplicaSet 1 false", "pod:a/bare Pod 1 false",
	})
}

func TestAStrategyIsResolvedAsItsControllerDoes(t *testing.T) {
	for _, test := range []struct {
		resource, object   string
		surge, unavailable int
	}{
		{"deployments", "spec: {replicas: 1, strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}}", 1, 0},
		{"deployments", "spec: {replicas: 10, strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}}", 3, 2},
		{"deployments", "spec: {replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}}", 0, 1},
		{"deployments", "spec: {replicas: 3, strategy: {type: Recreate}}", 0, 3},
		{"daemonsets", "spec: {updateStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}}, status: {desiredNumberScheduled: 11}", 0, 2},
		{"daemonsets", "spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}, status: {desiredNumberScheduled: 1}", 1, 0},
		{"statefulsets", "spec: {replicas: 3, updateStrategy: {type: RollingUpdate}}", 0, 1},
	} {
		c := observe(t, map[string]string{"pods": owned("p", "Any", "web", ""), test.resource: "{metadata: {uid: web}, " + test.object + "}"})[0].Controller
		fixture.Equal(t, test.object, []int{c.Surge, c.Unavailable}, []int{test.surge, test.unavailable})
	}
}
