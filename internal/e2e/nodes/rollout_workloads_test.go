//go:build nodes

package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/lab"
)

// podSpec runs on the worker. Its arguments are more fields of the pod and of its container, each followed by a comma.
func podSpec(pod, container string) string {
	return fmt.Sprintf(`{%s terminationGracePeriodSeconds: 2, nodeSelector: {kubernetes.io/hostname: w-1},
  containers: [{%s name: app, image: %q, imagePullPolicy: Never}]}`, pod, container, lab.ToolsImage)
}

func app(kind, name, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: %[4]s}}}`, kind, name, spec, pod)
}

// workloads are one of each sort. A ConfigMap stands for an owner that the rollout does not know.
func workloads(ownerUID string) string {
	const emptyDir, mount = "volumes: [{name: data, emptyDir: {}}],", "volumeMounts: [{name: data, mountPath: /data}],"
	plain := podSpec("", "")
	return strings.Join([]string{
		app("Deployment", "slow", "", podSpec("", `readinessProbe: {exec: {command: [ls]}, initialDelaySeconds: 15, periodSeconds: 2, timeoutSeconds: 30},`)),
		app("Deployment", "no-surge", "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}},", plain),
		app("StatefulSet", "db", "replicas: 2,", plain),
		app("DaemonSet", "network", "", podSpec("hostNetwork: true, priorityClassName: system-node-critical, "+emptyDir, mount)),
		// Its new pod starts slowly, so that the GitOps controller undoes the edit first.
		app("Deployment", "gitops", "replicas: 2, minReadySeconds: 10,", plain),

		app("Deployment", "cache", "", podSpec(emptyDir, mount)),
		app("Deployment", "recreate", "strategy: {type: Recreate},", plain),
		app("Deployment", "paused", "replicas: 2,", plain),
		app("Deployment", "sick", "", podSpec("", "readinessProbe: {tcpSocket: {port: 1}},")),
		app("StatefulSet", "on-delete", "updateStrategy: {type: OnDelete},", plain),
		`{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {metadata: {labels: {app: job}}, spec: ` + podSpec("restartPolicy: Never,", "") + `}}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: bare, labels: {app: bare}}, spec: ` + plain + `}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: step, labels: {app: workflow},
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: workflow, uid: "` + ownerUID + `", controller: true}]}, spec: ` + plain + `}`,
	}, "\n---\n")
}

// podsByApp lists the UIDs of the pods that are not ending.
func (r *rolled) podsByApp() map[string][]string {
	r.t.Helper()
	pods := map[string][]string{}
	const template = `--output=jsonpath={range .items[*]}{.metadata.uid} {.metadata.labels.app}{.metadata.labels.k8s-app} {.metadata.deletionTimestamp}{"\n"}{end}`
	for line := range strings.Lines(r.kubectl("", "get", "pods", "--all-namespaces", template)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			pods[fields[1]] = append(pods[fields[1]], fields[0])
		}
	}
	return pods
}

// provesReplaced asserts that every pod of these apps is new, and no pod of any other.
func (r *rolled) provesReplaced(before map[string][]string, apps ...string) {
	r.t.Helper()
	after := r.podsByApp()
	for name, old := range before {
		if !slices.Contains(apps, name) {
			fixture.Equal(r.t, "the pods of "+name, after[name], old)
		} else if len(after[name]) < len(old) || slices.ContainsFunc(old, func(uid string) bool { return slices.Contains(after[name], uid) }) {
			r.t.Errorf("the pods of %s are %q, want new ones for %q", name, after[name], old)
		}
	}
}

// watchWorkloads plays a GitOps controller, and notes each time that an app has no ready pod. It works on
// the control plane, whose admin.conf follows the rotation.
func (r *rolled) watchWorkloads(apps ...string) (stop func() (looks, undone int, outages []string)) {
	var (
		looks, undone int
		outages       []string
		watcher       sync.WaitGroup
	)
	ctx, cancel := context.WithCancel(r.root.Context())
	r.root.Cleanup(watcher.Wait)
	controlPlane := r.node("cp-1")
	// A kubelet that restarts reports its pods as not ready until it has probed them again, though they run on.
	wasReady := map[string]bool{}
	watcher.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			result := controlPlane.Try(`kubectl --request-timeout=5s get pods --output 'jsonpath={range .items[*]}{.metadata.labels.app},{.metadata.uid},{.status.conditions[?(@.type=="Ready")].status},{.metadata.deletionTimestamp} {end}'`)
			if result.Err() != nil {
				continue // the only API server restarts in each phase
			}
			looks++
			serving := map[string]bool{}
			for pod := range strings.FieldsSeq(result.Stdout) {
				fields := strings.Split(pod, ",")
				name, uid, ready, ending := fields[0], fields[1], fields[2] == "True", fields[3] != ""
				wasReady[uid] = wasReady[uid] || ready
				serving[name] = serving[name] || wasReady[uid] && !ending
			}
			for _, name := range apps {
				if !serving[name] {
					outages = append(outages, time.Now().Format(time.TimeOnly)+" "+name)
				}
			}
			if controlPlane.Try(`kubectl --request-timeout=5s patch deployment gitops --type=json --patch '[{"op": "remove", "path": "/spec/template/metadata/annotations"}]'`).Err() == nil {
				undone++
			}
		}
	})
	return func() (int, int, []string) { cancel(); watcher.Wait(); return looks, undone, outages }
}

func TestRolloutHarmsNoWorkload(t *testing.T) {
	r := withRollout(newCluster(t, addresses{"cp-1": "10.0.0.11"}, addresses{"w-1": "10.0.0.21"}))
	r.bootFromUserData(nil)
	const acceptLine = `accept = ["pod:default/bare", "pod:default/cache", "pod:default/job", "pod:default/on-delete", "pod:default/paused", ` +
		`"pod:default/recreate", "pod:default/sick", "pod:default/workflow"]`
	var (
		restartable = []string{"kube-proxy", "network", "slow", "no-surge", "db", "gitops"}
		stop        func() (int, int, []string)
	)
	r.stage("workloads of every sort", func(*testing.T) {
		r.roll("the first rollout", arguments{"init_node": "null"})
		owner := r.kubectl("", "create", "configmap", "workflow", "--output=jsonpath={.metadata.uid}")
		r.kubectl(workloads(owner), "apply", "--filename=-")
		r.eventually("the workloads to run", func() error {
			if states := r.kubectl("", "get", "pods", "--selector=app!=sick", `--output=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`); strings.Count(states, "True") != 16 {
				return errors.New("their pods' readiness is " + states)
			}
			return nil
		})
		r.kubectl("", "rollout", "status", "deployment/gitops", "--timeout=20s")
		r.kubectl("", "rollout", "pause", "deployment/paused")
		r.kubectl("", "exec", "deployment/cache", "--", "sh", "-c", "echo precious >/data/file")
		stop = r.watchWorkloads("slow", "no-surge", "db", "gitops", "paused")
	})
	r.stage("trust restarts only what loses nothing", func(t *testing.T) {
		before := r.podsByApp()
		r.write(inPhase("trust"))
		plan, err := r.try("plan")
		fixture.OK(t, err)
		fixture.Says(t, plan, "These workloads restart", "kube-system/kube-proxy", "default/slow", `emptyDir or ephemeral volume "data"`, acceptLine)
		fixture.Says(t, r.roll("trust", nil), acceptLine)
		r.provesReplaced(before, restartable...)
		fixture.Equal(t, "the emptyDir's file", r.kubectl("", "exec", "deployment/cache", "--", "cat", "/data/file"), "precious")
	})
	r.stage("sign waits for the rest", func(*testing.T) {
		before, processes := r.podsByApp(), r.processes()
		r.fails(inPhase("sign"), "from before the last phase", acceptLine)
		r.provesReplaced(before)
		fixture.Equal(r.t, "the processes", r.processes(), processes)
	})
	r.stage("accepted workloads restart, and other pods keep running", func(*testing.T) {
		before := r.podsByApp()
		r.rollout["accept"] = strings.TrimPrefix(acceptLine, "accept = ")
		r.roll("sign", nil)
		r.provesReplaced(before, append(restartable, "cache", "recreate", "paused", "sick", "on-delete")...)
	})
	r.stage("finish restarts nothing", func(t *testing.T) {
		before := r.podsByApp()
		r.roll("finish", inPhase("finish"))
		r.provesReplaced(before)
		fixture.Equal(t, "whether the paused Deployment still is", r.kubectl("", "get", "deployment", "paused", "--output=jsonpath={.spec.paused}"), "true")
		r.provePods("w-1")
	})
	r.stage("each service always had a ready pod", func(t *testing.T) {
		looks, undone, outages := stop()
		fixture.Equal(t, "the times without a ready pod", outages, nil)
		if looks < 30 || undone < 2 {
			t.Errorf("the pods were looked at %d times and %d edits were undone, want at least 30 and 2", looks, undone)
		}
	})
}
